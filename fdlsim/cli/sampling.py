"""Arguments and output shared by the commands that run a scenario many times."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdlsim.cli import common, outputs, values
from fdlsim.cli.messages import with_options

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.results.summary import NotedTable
    from fdlsim.scenario.scenario import Scenario
    from fdlsim.studies.assess import Assessment

options = common.stacked(
    click.option("-n", type=int, help="Executions in each replication.  [default: 10000, or enough for a target]"),
    click.option(
        "--replications", type=int, help="Times to repeat the run on other draws.  [default: 1, or enough for a target]"
    ),
    click.option("--until", type=values.TIME, help="When the run stops, such as 600 or 10min."),
    click.option(
        "--warmup", type=values.TIME, help="Leave arrivals before this out of estimates.  [default: automatic]"
    ),
    click.option("--within", type=values.TIME, help="Give the share of all arrivals that succeed within so long."),
    click.option("--good", multiple=True, metavar="STATE", help="An end state that counts as success."),
    click.option("--jobs", type=int, default=1, show_default=True, help="Processes to use; -1 is every core."),
    common.seed_option,
    common.set_option,
    common.flow_options,
    common.report_option,
    outputs.force_option,
    common.verbose_option,
    common.json_option,
)
vary_option = click.option(
    "--vary",
    multiple=True,
    required=True,
    metavar="ADDRESS=VALUES",
    help="Values to try: 2,5,null or 8..30 or 10..100:10 or 500ms..2s:250ms.",
)
cap_option = click.option("--cap", type=int, help="The most executions in one run, where their number is not given.")
recovery_option = click.option("--no-recovery", is_flag=True, help="Do not ask that pools recover from a stall.")
target_options = common.stacked(
    click.option(
        "--target", type=values.SHARE, help="The share that must succeed, --within the time.  [default: the slo]"
    ),
    cap_option,
    recovery_option,
)
table_option = click.option("--out", type=outputs.FILE, metavar="FILE", help="Write the table as CSV or .parquet.")


def open_study(file: Path, given: dict[str, Any]) -> tuple["Scenario", dict[str, Any]]:
    """Return the scenario, and the arguments that ``compare``, ``sweep`` and ``tune`` all take."""
    flow = common.load_options(given["mode"], given["name"], given["variables"])
    names = ("n", "replications", "until", "warmup", "within", "jobs", "seed")
    arguments = {name: given[name] for name in names if given[name] is not None}
    arguments |= {"good": given["good"] or None, "progress": sys.stderr.isatty()}
    return common.open_scenario(file, given["settings"], **flow), arguments


def target_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that ``assess`` and ``tune`` take beyond those."""
    return {"target": given["target"], "cap": given["cap"], "recovery": not given["no_recovery"]}


def answer_fields(answer: "Assessment") -> dict[str, Any]:
    return {
        "verdict": answer.verdict,
        "statement": with_options(answer.statement),
        "assumptions": records(answer.assumptions),
        "cures": answer.cures,
    }


def other_end_fields(table: "NotedTable") -> dict[str, Any]:
    return {} if table.other_end is None else {"other_end": table.other_end.to_dict("index")}


def records(table: "pd.DataFrame") -> Any:
    return table.to_dict("records")
