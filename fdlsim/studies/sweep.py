"""The figures of every combination of some settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from fdlsim.common.display import Shown
from fdlsim.estimates import Prices
from fdlsim.fdl.flow import Flow
from fdlsim.results.results import Good, stated_within, success_note
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import extent_of
from fdlsim.studies.grid import Grid, Point, Values, moved
from fdlsim.studies.tables import on_other_ends, table_of, with_other_ends
from fdlsim.studies.trials import Question, Trial, guesses_in, merged, open_runner, quietly

MOST_CONFIGURATIONS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Shown):
    """What ``sweep`` found.

    Attributes:
        table: A row for each configuration: its settings, then each row of the summary as ``on_time``,
            ``on_time_low``, ``on_time_high`` and so on, then ``stable`` and ``executions``. If any row leans on
            something unstated, ``on_time_other_end`` and its interval follow.
        addresses: The names of the settings' columns.
        rate: ``"on_time"``, or ``"success_rate"`` if there was no ``within``.
        complete: False if the sweep was interrupted, and holds only the rows that it finished.
    """

    table: pd.DataFrame
    addresses: tuple[str, ...]
    scenario: Scenario
    within: float | None
    rate: str
    notes: tuple[str, ...]
    complete: bool = True


def sweep(
    scenario: Scenario | Flow,
    values: Values,
    n: int | None = None,
    *,
    within: float | None = None,
    good: Good = None,
    prices: Prices | None = None,
    seed: int = 0,
    replications: int = 1,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Sweep:
    """Run every combination of some settings on the same draws. An interrupt returns the rows that were finished.

    Args:
        scenario: The flow with its mocks. A Flow that has no tasks may stand for one.
        values: What to try for each setting, such as ``{"states.Charge.Timeout": [2, 5, 8]}``. There may be up to
            10,000 combinations, and all are checked before any is run.
        n: Executions for each combination. Left out, 10,000, unless something else ends the arrivals.
        within: The seconds in which an execution must succeed to be on time. Left out, those of the scenario's ``slo``.
        good: The end states that count as success. Left out, the scenario's own ``good``, or else any success.
        prices: CloudFlow's prices, for the cost. Left out, the published ones.
        seed, replications, until, warmup, jobs, progress: As in ``simulate``.

    Returns:
        A Sweep, whose ``table`` has a row for each combination.

    Raises:
        ScenarioError: If a setting or an argument cannot be used, or there are too many combinations.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> swept = fs.sweep(orders, {"states.Charge.Timeout": [1, 20]}, 500, within=10)
        >>> swept.table.sort_values("on_time")["states.Charge.Timeout"].tolist()
        [1, 20]
    """
    scenario = as_scenario(scenario)
    question = Question(stated_within(scenario, within), good, prices)
    with quietly():
        grid = Grid(scenario, values)
        if grid.size > MOST_CONFIGURATIONS:
            raise ScenarioError(
                f"these values make {grid.size:,} combinations, and a sweep takes up to {MOST_CONFIGURATIONS:,}. "
                "Use fewer, or tune, which does not run them all."
            )
        points = list(grid.points())
        extents = [extent_of(grid.scenario(point), n, seed, replications, until, warmup) for point in points]
        notes = grid.notes()

    done: dict[Point, Trial] = {}
    runs = [(partial(grid.scenario, point), extent) for point, extent in zip(points, extents, strict=True)]
    try:
        with open_runner(question, jobs, progress, sum(extent.executions or 0 for extent in extents) or None) as runner:
            for position, trial in runner.trials(runs):
                done[points[position]] = trial
    except KeyboardInterrupt:
        notes.insert(0, f"Interrupted: {len(done):,} of {grid.size:,} configurations were finished.")

    done = dict(sorted(done.items()))
    complete = len(done) == grid.size
    cautions = merged({grid.label(point): trial.cautions for point, trial in done.items()})
    cautions += _without_effect(grid, done) if complete else []
    announce(scenario, [*notes, *cautions])
    notes += on_other_ends({grid.label(point): trial for point, trial in done.items()}, question.rate)
    notes += [
        *success_note(scenario, good),
        *merged({grid.label(point): trial.notes for point, trial in done.items()}),
        *guesses_in(done.values()),
        *cautions,
    ]
    table = table_of([grid.settings(point) | trial.figures() for point, trial in done.items()], grid.addresses)
    table = with_other_ends(table, list(done.values()), question.rate)
    return Sweep(table, grid.addresses, scenario, question.within, question.rate, tuple(notes), complete)


def _without_effect(grid: Grid, done: dict[Point, Trial]) -> Iterator[str]:
    # As text, since NaN is not equal to itself.
    figures = {
        point: repr((trial.summary.rows, trial.other_end and trial.other_end.rate)) for point, trial in done.items()
    }
    for axis, address in enumerate(grid.addresses):
        if grid.shape[axis] > 1 and all(own == figures[moved(point, axis, 0)] for point, own in figures.items()):
            yield f"{address} made no difference to any figure."
