from pathlib import Path
from typing import Any

import click

from fdlsim.cli import common, values


@click.command("risk")
@common.file_argument
@click.option("--within", type=values.TIME, help="How likely is an execution to take longer than this?")
@click.option("--once", multiple=True, metavar="TASK", help="How likely is this task to take effect twice?")
@click.option("--compensated", nargs=2, multiple=True, metavar="TASK BY", help="... or BY not to undo TASK on failure?")
@click.option("--before", nargs=2, multiple=True, metavar="FIRST THEN", help="... or THEN to take effect before FIRST?")
@click.option("--max-runs", type=click.IntRange(min=100), help="For one question.  [default: 100000]")
@click.option("--show", type=click.IntRange(min=0), metavar="MODE", help="Print an example of this mode, and its test.")
@common.seed_option
@common.set_option
@common.flow_options
@common.json_option
@common.verbose_option
def command(
    file: Path,
    within: float | None,
    once: list[str],
    compensated: list[tuple[str, str]],
    before: list[tuple[str, str]],
    max_runs: int | None,
    show: int | None,
    seed: int,
    settings: list[str],
    as_json: bool,
    **flow: Any,
) -> None:
    """Say how likely a flow is to go wrong, and rank the ways, down to one in a billion.

    With no question, it explains why executions do not succeed.
    """
    from fdlsim.testing.explaining import story
    from fdlsim.testing.invariants import GENERAL, ready
    from fdlsim.testing.pasting import scenario_source
    from fdlsim.testing.risk.api import risk
    from fdlsim.views.answers.testing import risk_answer

    options = common.load_options(**flow)
    scenario = common.open_scenario(file, settings, **options)
    invariants = ready(within=within, once=once, undone=compensated, ordered=before, skip=GENERAL)
    changes = values.changes_of(settings)
    source = scenario_source(file.as_posix(), changes, None if common.is_scenario_file(file) else options)
    answer = risk(scenario, *invariants, seed=seed, max_runs=max_runs, source=source)
    if show is not None and show >= len(answer.modes):
        raise click.BadParameter(f"there are {len(answer.modes)} modes, numbered from 0", param_hint="--show")
    if as_json:
        example = {} if show is None else {"example": story(answer.execution(show)), "test": answer.tests[show]}
        tables = {"totals": answer.totals.to_dict("records"), "modes": answer.modes.to_dict("records")}
        common.echo_json(
            {"statements": answer.statements, **tables, "runs": answer.runs, "notes": answer.notes, **example}
        )
    else:
        common.show(risk_answer(answer, show))
