from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdlsim.cli import common, outputs, sampling, values

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.results.summary import NotedTable
    from fdlsim.studies.assess import Assessment


@click.command("simulate")
@common.file_argument
@click.option(
    "--target", type=values.SHARE, help="Exit with 1 unless this share is shown to succeed, --within the time."
)
@click.option("--precision", type=values.SHARE, help="Run until that share is known to within this, such as 0.1%.")
@sampling.cap_option
@sampling.recovery_option
@sampling.options
@common.table_options
def command(
    file: Path,
    target: float | None,
    precision: float | None,
    cap: int | None,
    no_recovery: bool,
    out: Path | None,
    format: str,
    report: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Run a scenario many times: how many succeed, and how quickly?"""
    from fdlsim.results.load_tables import limited_tables
    from fdlsim.results.results import TABLES
    from fdlsim.simulation.api import simulate
    from fdlsim.simulation.extent import usual_n
    from fdlsim.studies.assess import assess
    from fdlsim.studies.trials import quietly
    from fdlsim.views.answers.runs import run_answer

    _check_options(target=target, precision=precision, cap=cap, no_recovery=no_recovery)
    scenario, arguments = sampling.open_study(file, given)
    outputs.check(report, folder=out, format=format, tables=TABLES)
    question = {"within": arguments.pop("within", None), "good": arguments.pop("good")}
    if cap is not None:
        arguments["cap"] = cap
    answer = None
    with quietly():  # the summary shows the notes
        if target is not None:
            answer = assess(scenario, target=target, recovery=not no_recovery, **question, **arguments)
            results = answer.results
        elif precision is not None:
            results = simulate(scenario, precision=precision, **question, **arguments)
        else:
            results = simulate(scenario, arguments.pop("n", usual_n(scenario, given["until"])), **arguments)
    summary = results.summary(**question) if answer is None else answer.summary
    outputs.write_tables(results, out, format, TABLES)
    if answer is None:
        outputs.write_report(results, report, **question)
    else:
        outputs.write_report(answer, report)
    if as_json:
        _echo_json(summary, {name: getattr(results, name) for name in limited_tables(scenario)}, answer)
    else:
        common.show(run_answer(results, summary) if answer is None else answer)
    if answer is not None and answer.verdict != "met":
        raise SystemExit(common.NOT_MET)


def _check_options(*, target: float | None, precision: float | None, cap: int | None, no_recovery: bool) -> None:
    if target is not None and precision is not None:
        raise click.UsageError("--target and --precision each choose how long to run: give one of them")
    if cap is not None and target is None and precision is None:
        raise click.UsageError("--cap needs --target or --precision. Otherwise give -n")
    if no_recovery and target is None:
        raise click.UsageError("--no-recovery needs --target")


def _echo_json(summary: "NotedTable", loads: dict[str, "pd.DataFrame"], answer: "Assessment | None") -> None:
    fields = {
        "summary": summary.to_dict("index"),
        **sampling.other_end_fields(summary),
        "notes": common.told(summary.notes),
    }
    fields |= {name: table.to_dict("index") for name, table in loads.items()}
    if answer is not None:
        fields |= sampling.answer_fields(answer)
    common.echo_json(fields)
