"""Arguments and output shared by the commands that run a scenario many times."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdlsim.cli import common

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.results.summary import NotedTable
    from fdlsim.scenario.scenario import Scenario
    from fdlsim.studies.assess import Assessment

options = common.stacked(
    click.option("-n", type=int, help="Executions in each replication.  [default: 10000, or enough for a target]"),
    click.option("--replications", type=int, help="[default: 1, or enough for a target]"),
    click.option("--until", type=float, help="The horizon, in seconds."),
    click.option("--warmup", type=float, help="Seconds of arrivals to leave out of estimates.  [default: automatic]"),
    click.option("--within", type=float, help="Give the share of all arrivals that succeed within so many seconds."),
    click.option("--good", multiple=True, metavar="STATE", help="An end state that counts as success."),
    click.option("--jobs", type=int, default=1, show_default=True, help="Processes to use; -1 is every core."),
    common.seed_option,
    common.set_option,
    common.flow_options,
    common.report_option,
    common.json_option,
)
vary_option = click.option(
    "--vary",
    multiple=True,
    required=True,
    metavar="ADDRESS=VALUES",
    help="Values to try: 2,5,null or 8..30 or 10..100:10.",
)
cap_option = click.option("--cap", type=int, help="The most executions in one run, where their number is not given.")
recovery_option = click.option("--no-recovery", is_flag=True, help="Do not ask that pools recover from a stall.")
target_options = common.stacked(
    click.option("--target", type=float, help="The share that must succeed, --within the time.  [default: the slo]"),
    cap_option,
    recovery_option,
)
table_option = click.option("--out", type=common.OUTPUT, metavar="FILE", help="Write the table as CSV or .parquet.")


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
    assumptions = records(answer.assumptions)
    return {"verdict": answer.verdict, "statement": answer.statement, "assumptions": assumptions, "cures": answer.cures}


def other_end_fields(table: "NotedTable") -> dict[str, Any]:
    return {} if table.other_end is None else {"other_end": table.other_end.to_dict("index")}


def values_of(texts: list[str]) -> dict[str, Iterable[Any]]:
    """Read each ``--vary``."""
    values: dict[str, Iterable[Any]] = {}
    for address, text in common.assignments(texts, "--vary").items():
        if span := re.fullmatch(r"\s*([0-9]{1,9})\.\.([0-9]{1,9})(?::([1-9][0-9]{0,8}))?\s*", text):
            values[address] = range(int(span[1]), int(span[2]) + 1, int(span[3] or 1))
        else:
            values[address] = common.value_of(text if text.lstrip().startswith("[") else f"[{text}]", "--vary")
    if len(values) < len(texts):
        raise click.BadParameter("an address is given twice. List its values together", param_hint="--vary")
    return values


def write_table(table: "pd.DataFrame", path: Path | None) -> None:
    if path is not None:
        from fdlsim.results import export

        export.write_table(table, path)


def records(table: "pd.DataFrame") -> Any:
    return table.to_dict("records")
