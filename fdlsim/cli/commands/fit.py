import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fdlsim
from fdlsim.cli import common, histories

if TYPE_CHECKING:
    from fdlsim.scenario.activities import Activity


@click.command("fit")
@common.file_argument
@histories.options
@click.option(
    "-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: FLOW.fitted.scenario.yaml]"
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@common.flow_options
def command(
    file: Path,
    history: list[str],
    out: Path | None,
    force: bool,
    mode: str | None,
    name: str | None,
    variables: list[str],
    **layout: Any,
) -> None:
    """Fit mocks to a history, and write them as a scenario file.

    FILE is a flow, or a scenario that supplies what the history does not measure. Each HISTORY is a file, folder or
    pattern of CloudFlow's or SWF's JSON, or a CSV or Parquet table of attempts.
    """
    out = out or file.with_name(f"{file.stem.removesuffix('.scenario')}.fitted.scenario.yaml")
    if os.path.lexists(out) and not force:
        raise click.UsageError(f"{out} exists already, and was left as it is. Give --force to replace it.")
    base = common.open_scenario(file, **common.load_options(mode, name, variables))
    results = histories.read(history, base.fdl, layout)
    scenario = fdlsim.fit(base, results)
    scenario.save(out)
    common.echo(f"Read {len(results):,} execution{'s' * (len(results) != 1)}.")
    for task in scenario.activities:
        common.echo(f"{task}: {_described(scenario.script(task)[0])}")
    if scenario.correlation:
        common.echo(f"The tasks of one execution are slow together, with a correlation of {scenario.correlation:g}.")
    common.echo(scenario.back_test)
    common.echo(f"Wrote {out}. Try: fdlsim simulate {shlex.quote(str(out))}")


def _described(activity: "Activity") -> str:
    seen, duration = activity.observed, activity.duration
    if seen is None or not seen.attempts:
        return "not fitted"
    parts = [f"{seen.attempts:,} first attempts, {seen.attempts - seen.finished:,} cut off"]
    parts.append(
        f"{duration:g} s"
        if isinstance(duration, float)
        else "the data, with a tail"
        if duration.tag == "spliced"
        else repr(duration)
    )
    parts += [f"persistence {activity.persistence:g}"] if "persistence" in activity.model_fields_set else []
    return "; ".join([*parts, *(f"{code} {rate.probability:.2%}" for code, rate in activity.errors.items())])
