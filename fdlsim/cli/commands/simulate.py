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
    """Run a scenario many times, and summarize."""
    from fdlsim.results.load_tables import limited_tables
    from fdlsim.results.results import TABLES
    from fdlsim.simulation.api import simulate
    from fdlsim.simulation.extent import usual_n
    from fdlsim.studies.assess import assess
    from fdlsim.studies.trials import quietly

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
            results, question["within"] = answer.results, answer.within
        elif precision is not None:
            results = simulate(scenario, precision=precision, **question, **arguments)
        else:
            results = simulate(scenario, arguments.pop("n", usual_n(scenario, given["until"])), **arguments)
    summary = results.summary(**question) if answer is None else answer.summary
    outputs.write_tables(results, out, format, TABLES)
    outputs.write_report(results, report, **question)
    show = _echo_json if as_json else _echo_text
    show(summary, {name: getattr(results, name) for name in limited_tables(scenario)}, answer)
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


def _echo_text(summary: "NotedTable", loads: dict[str, "pd.DataFrame"], answer: "Assessment | None") -> None:
    if answer is not None:
        common.tell(f"{answer}\n")
    common.tell(summary)
    for table in loads.values():
        common.echo(f"\n{table.to_string(float_format='{:.3g}'.format, na_rep='-')}")
