from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, outputs, sampling, values


@click.command("sweep")
@common.file_argument
@sampling.vary_option
@sampling.options
@sampling.table_option
def command(file: Path, vary: list[str], out: Path | None, report: Path | None, as_json: bool, **given: Any) -> None:
    """Run every combination of some settings. Ctrl-C gives the finished rows."""
    from fdlsim.studies.trials import quietly

    scenario, arguments = sampling.open_study(file, given)
    outputs.check(out, report)
    with quietly():
        sweep = fdlsim.sweep(scenario, values.values_of(vary, scenario), **arguments)
    # Printed first, so that a long run is not lost to a file that cannot be written.
    if as_json:
        common.echo_json(
            {"table": sampling.records(sweep.table), "complete": sweep.complete, "notes": common.told(sweep.notes)}
        )
    else:
        common.show(sweep)
    if len(sweep.table):
        outputs.write_table(sweep.table, out)
        outputs.write_report(sweep, report)
    if not sweep.complete:
        raise SystemExit(common.INTERRUPTED)
