from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, outputs, sampling


@click.command("sensitivity")
@common.file_argument
@click.option("--factor", type=float, default=1.25, show_default=True, help="How much worse each guess is made.")
@sampling.options
@sampling.table_option
def command(file: Path, factor: float, out: Path | None, report: Path | None, as_json: bool, **given: Any) -> None:
    """Rank the guessed durations, error rates, limits and arrivals by their effect: which must be measured?

    Without -n, each guess gets 20000 executions or more. --within defaults to that of the slo.
    """
    from fdlsim.studies.trials import quietly

    scenario, arguments = sampling.open_study(file, given)
    outputs.check(out, report)
    with quietly():
        result = fdlsim.sensitivity(scenario, factor=factor, **arguments)
    table = result.assign(reading=result["setting"].map(result.readings))
    if result.other_end is not None:
        table["other_end"] = result.other_end["difference"]
    if as_json:
        (statement,) = common.told([result.statement])
        figures = {name: getattr(result, name) for name in ("rate", "within", "has_verdict")}
        common.echo_json(
            {"statement": statement, **figures, "table": sampling.records(table), "notes": common.told(result.notes)}
        )
    else:
        common.show(result)
    outputs.write_table(table, out)
    outputs.write_report(result, report)
