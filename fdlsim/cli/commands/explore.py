from pathlib import Path
from typing import Any

import click

from fdlsim.cli import common, values

_COUNT = click.IntRange(min=0)


@click.command("explore")
@common.file_argument
@click.option("-k", "--max-faults", type=_COUNT, help="In one run.  [default: 2, and any number in ordinary runs]")
@click.option("--max-variations", type=_COUNT, default=1, show_default=True, help="Of input, results and orders.")
@click.option("--max-runs", type=click.IntRange(min=1), default=100_000, show_default=True)
@click.option("--ordinary-runs", type=_COUNT, default=1000, show_default=True, help="With the mocks' own chances.")
@click.option("--within", type=values.TIME, help="Every execution must end within so long.")
@click.option(
    "--once",
    multiple=True,
    metavar="TASK[:KEY]",
    help="This task must take effect at most once for each item. KEY is the field of its input that is its "
    "idempotency key.",
)
@click.option("--compensated", nargs=2, multiple=True, metavar="TASK BY", help="On failure, BY must undo TASK.")
@click.option("--before", nargs=2, multiple=True, metavar="FIRST THEN", help="THEN may take effect only after FIRST.")
@click.option("--skip", multiple=True, metavar="INVARIANT", help="Leave out one of the three that are always checked.")
@click.option("--reliable", multiple=True, metavar="TASK", help="Give this task no faults.")
@common.set_option
@common.flow_options
@common.json_option
@common.verbose_option
def command(
    file: Path,
    max_faults: int | None,
    max_variations: int,
    max_runs: int,
    ordinary_runs: int,
    within: float | None,
    once: list[str],
    compensated: list[tuple[str, str]],
    before: list[tuple[str, str]],
    skip: list[str],
    reliable: list[str],
    settings: list[str],
    as_json: bool,
    **flow: Any,
) -> None:
    """Try every combination of a few faults, and then ordinary runs, against the ready invariants.

    always_ends, no_expression_error and no_unhandled_error are checked unless skipped. The exit status is 1 if there
    is a counterexample, or if the runs were not enough to try everything.
    """
    from fdlsim.testing.exploring import explore
    from fdlsim.testing.invariants import at_most_once, ready
    from fdlsim.testing.pasting import scenario_source

    options = common.load_options(**flow)
    scenario = common.open_scenario(file, settings, **options)
    changes = values.changes_of(settings)
    keyed = {each: each.rpartition(":") for each in once if ":" in each and each not in scenario.requests}
    plain = [each for each in once if each not in keyed]
    invariants = ready(within=within, once=plain, undone=compensated, ordered=before, skip=skip)
    invariants += [at_most_once(task, idempotency_key=key) for task, _, key in keyed.values()]
    report = explore(
        scenario,
        *invariants,
        max_faults=max_faults,
        max_variations=max_variations,
        max_runs=max_runs,
        ordinary_runs=ordinary_runs,
        faults=dict.fromkeys(reliable, False),
        source=scenario_source(file.as_posix(), changes, None if common.is_scenario_file(file) else options),
    )
    checked, found = report.checked, report.counterexample
    if as_json:
        shown = found and {"input": found.input, "twists": [*map(str, found.twists)], "timeline": found.timeline()}
        fields = {name: getattr(report, name) for name in ("runs", "complete", "covered", "failure", "test")}
        missed = [*map(str, report.coverage.missed)]
        common.echo_json(
            {"holds": bool(report), "checked": checked, "counterexample": shown, **fields, "missed": missed}
        )
    else:
        common.show(report)
    if not report:
        raise click.exceptions.Exit(common.NOT_MET)
