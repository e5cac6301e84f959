from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, outputs, sampling, values
from fdlsim.cli.messages import with_options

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
@click.option("--patch", type=outputs.FILE, help="Write the diff, if the target is met.")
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
    outputs.check(out, report, patch)
    with quietly():
        best = fdlsim.tune(
            scenario,
            values.values_of(vary, scenario),
            minimize=minimize,
            **sampling.target_arguments(given),
            **arguments,
        )
    if as_json:
        tables = {name: sampling.records(getattr(best, name)) for name in ("assumptions", "front", "ties")}
        fields = {name: getattr(best, name) for name in _FIELDS}
        fields |= {"statement": with_options(best.statement), "notes": common.told(best.notes)}
        common.echo_json(
            {**fields, "summary": best.summary.to_dict("index"), "figures": best.figures.to_dict("index"), **tables}
        )
    else:
        common.show(best)
    outputs.write_table(best.table, out)
    outputs.write_report(best, report)
    if best.verdict != "met":
        raise SystemExit(common.NOT_MET)
    if patch is not None:
        outputs.write(patch, best.diff.encode())
