import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fdlsim
from fdlsim.cli import common, histories, outputs

if TYPE_CHECKING:
    from fdlsim.scenario.activities import Activity


@click.command("fit")
@common.file_argument
@histories.options
@click.option("-o", "--out", type=outputs.FILE, help="[default: FLOW.fitted.scenario.yaml]")
@outputs.force_option
@click.option(
    "--keep-payloads",
    is_flag=True,
    help="Keep whole inputs and results, which may hold private data. By default only what decides the run is kept.",
)
@common.flow_options
def command(
    file: Path,
    history: list[str],
    out: Path | None,
    keep_payloads: bool,
    mode: str | None,
    name: str | None,
    variables: list[str],
    **layout: Any,
) -> None:
    """Fit mocks to a history, and write them as a scenario file.

    FILE is a flow, or a scenario that supplies what the history does not measure. Each HISTORY is a file, folder or
    pattern of CloudFlow's or SWF's JSON, a table of attempts
    (CSV, Excel, Parquet or JSON), or a request log of Function Compute.
    """
    from fdlsim.histories.fitting.requests import logged_requests

    out = out or common.scenario_beside(file, name, ".fitted.scenario.yaml")
    base = common.open_scenario(file, **common.load_options(mode, name, variables))
    outputs.note_history(history)
    outputs.check(out)
    results = histories.read(history, base.fdl, layout)
    scenario = fdlsim.fit(base, results, keep_payloads=keep_payloads)
    with outputs.writing(out):
        scenario.save(out)
    log = logged_requests(results, base)
    count, noun = (len(results), "execution") if log is None else (len(log), "request")
    common.echo(f"Read {count:,} {noun}{'s' * (count != 1)}.")
    for task in scenario.activities:
        common.echo(f"{task}: {_described(scenario.script(task)[0])}")
    for called, function in scenario.functions.items():
        if function.cold_start:
            released = f"released after {function.idle_timeout:g} s idle"
            common.echo(f"Function {called}: cold start {_shown(function.cold_start)}; {released}")
    if scenario.correlation:
        common.echo(f"The tasks of one execution are slow together, with a correlation of {scenario.correlation:g}.")
    common.tell(scenario.back_test)
    common.echo(f"Wrote {out}. Try: fdlsim simulate {shlex.quote(str(out))}")


def _shown(duration: Any) -> str:
    if isinstance(duration, float):
        return f"{duration:g} s"
    return "the data, with a tail" if duration.tag == "spliced" else repr(duration)


def _described(activity: "Activity") -> str:
    seen = activity.observed
    if seen is None or not seen.attempts:
        return "not fitted"
    parts = [f"{seen.attempts:,} first attempts, {seen.attempts - seen.finished:,} cut off"]
    parts.append(_shown(activity.duration))
    parts += [f"persistence {activity.persistence:g}"] if "persistence" in activity.model_fields_set else []
    return "; ".join([*parts, *(f"{code} {rate.probability:.2%}" for code, rate in activity.errors.items())])
