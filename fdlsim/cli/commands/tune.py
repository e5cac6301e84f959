from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, sampling
from fdlsim.common.saving import write_whole

_FIELDS = (
    "verdict",
    "statement",
    "keep",
    "settings",
    "passed_over",
    "persistent_verdict",
    "diff",
    "outside",
    "seed",
    "executions",
    "notes",
)


@click.command("tune")
@common.file_argument
@sampling.vary_option
@sampling.target_options
@click.option(
    "--minimize", default="misses", show_default=True, help="Or workers, cost, a column such as p99, or an address."
)
@sampling.options
@sampling.table_option
@click.option("--patch", type=common.OUTPUT, help="Write the diff, if the target is met.")
def command(
    file: Path,
    vary: list[str],
    minimize: str,
    out: Path | None,
    patch: Path | None,
    report: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Find the settings that meet a target best, and do no more harm than today's.

    Exit with 1 if none is shown to."""
    from fdlsim.studies.trials import quietly

    scenario, arguments = sampling.open_study(file, given)
    with quietly():
        best = fdlsim.tune(
            scenario, sampling.values_of(vary), minimize=minimize, **sampling.target_arguments(given), **arguments
        )
    if as_json:
        tables = {name: sampling.records(getattr(best, name)) for name in ("assumptions", "front", "ties")}
        fields = {name: getattr(best, name) for name in _FIELDS}
        common.echo_json(
            {**fields, "summary": best.summary.to_dict("index"), "figures": best.figures.to_dict("index"), **tables}
        )
    else:
        common.echo(best)
    sampling.write_table(best.table, out)
    common.write_report(best, report)
    if best.verdict != "met":
        raise SystemExit(common.NOT_MET)
    if patch is not None:
        write_whole(patch, best.diff.encode())
