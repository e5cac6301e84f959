import sys
import warnings
from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common


@click.command("simulate")
@common.file_argument
@click.option("-n", type=int, help="Executions in each replication.  [default: 10000, unless something else ends them]")
@click.option("--replications", type=int, default=1, show_default=True)
@click.option("--until", type=float, help="The horizon, in seconds.")
@click.option("--warmup", type=float, help="Seconds of arrivals to leave out of the estimates.  [default: automatic]")
@click.option("--within", type=float, help="Also give the share of all arrivals that succeed within so many seconds.")
@click.option("--good", multiple=True, metavar="STATE", help="An end state that counts as success.")
@click.option("--jobs", type=int, default=1, show_default=True, help="Processes to use; -1 is every core.")
@common.seed_option
@common.set_option
@common.flow_options
@common.table_options
@common.report_option
@common.json_option
def command(
    file: Path,
    n: int | None,
    replications: int,
    until: float | None,
    warmup: float | None,
    within: float | None,
    good: list[str],
    jobs: int,
    seed: int,
    settings: list[str],
    out: Path | None,
    format: str,
    report: Path | None,
    as_json: bool,
    **flow: Any,
) -> None:
    """Run a scenario many times, and summarize."""
    scenario = common.open_scenario(file, settings, **common.load_options(**flow))
    if n is None and not (scenario.arrivals and (until is not None or scenario.arrivals.finite)):
        n = 10_000
    with warnings.catch_warnings(action="ignore", category=fdlsim.FlowWarning):  # the summary shows them
        results = fdlsim.simulate(
            scenario,
            n,
            seed=seed,
            replications=replications,
            until=until,
            warmup=warmup,
            jobs=jobs,
            progress=sys.stderr.isatty(),
        )
    summary = results.summary(within, good=good or None)
    if out is not None:
        results.export(out, format)
    common.write_report(results, report, within=within, good=good or None)
    lists = results.task_lists if scenario.pools else None
    if as_json:
        load = {} if lists is None else {"task_lists": lists.to_dict("index")}
        common.echo_json({"summary": summary.to_dict("index"), "notes": summary.notes, **load})
        return
    common.echo(summary)
    if lists is not None:
        common.echo(f"\n{lists.to_string(float_format='{:.3g}'.format, na_rep='-')}")
