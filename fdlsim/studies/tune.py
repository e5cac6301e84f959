"""The settings that meet a target best, and do no more harm than today's, confirmed on fresh draws."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from fdlsim.common.addresses import parse_address
from fdlsim.common.display import Shown
from fdlsim.common.wording import counted
from fdlsim.estimates import Prices, Verdict
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.patching import Patch, patch_for
from fdlsim.results.results import Good
from fdlsim.results.summary import SummaryTable
from fdlsim.scenario import draws
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import extent_of
from fdlsim.studies.assess import Assessment, Assessor, Sizes, target_of
from fdlsim.studies.choices import beside_today, candidates_table, on_passed_over, ties_and_front
from fdlsim.studies.grid import UNLISTED, Grid, Point, Values, settings_text
from fdlsim.studies.objectives import Minimize, Objective
from fdlsim.studies.search import SMALL_SPACE, CandidateSearch
from fdlsim.studies.trials import Question, open_runner

_MOST_CONFIRMATIONS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recommendation(Shown):
    """What ``tune`` found.

    Attributes:
        verdict: Whether ``settings`` meet the target on fresh draws. If not, they are the closest that were found.
        statement, assumptions: As ``assess`` gives them.
        keep: Whether ``settings`` are today's.
        scenario: The scenario with ``settings`` applied.
        summary: Its figures on the fresh draws, which ``seed`` repeats.
        figures: Those figures as the column ``recommended``, beside those of ``today`` on the same draws. They include
            each task's repeated effects, and the share of each ending.
        passed_over: A sentence about the best candidate that was turned down, and what would admit it. May be empty.
        table: A row for each candidate that was run, from the search's own draws: its settings, the column that
            ``objective`` names, ``verdict``, ``chosen``, ``today``, ``objection``, and the columns of a sweep.
        front: The rows that no other beats on both the objective and the lower bound of ``rate``, cheapest first.
        ties: The other rows that may meet the target, and whose objective is within 1% or within the intervals.
        diff: The change to the flow's file, as a unified diff. Empty if there is none.
        text: The whole of that file, changed. None if it cannot be rewritten, which a note explains.
        outside: The settings that FDL cannot express, and that are therefore not in the diff.
        executions: How many were run in all.
    """

    verdict: Verdict
    statement: str
    assumptions: pd.DataFrame
    keep: bool
    settings: dict[str, Any]
    scenario: Scenario
    summary: SummaryTable
    figures: pd.DataFrame
    passed_over: str
    table: pd.DataFrame
    front: pd.DataFrame
    ties: pd.DataFrame
    diff: str
    text: str | None
    outside: dict[str, Any]
    addresses: tuple[str, ...]
    objective: str
    rate: str
    within: float | None
    target: float
    seed: int
    executions: int
    notes: tuple[str, ...]
    _assess: Callable[[Scenario], Verdict]

    @cached_property
    def persistent_verdict(self) -> Verdict:
        """The verdict where every retry is as slow as its first attempt, even if the scenario says otherwise."""
        if all(mock.persistence == 1 or not mock.varies for mock in self.scenario.mocks):
            return self.verdict
        return self._assess(self.scenario.vary({"activities.*.persistence": 1}))


def tune(
    scenario: Scenario | Flow,
    values: Values,
    n: int | None = None,
    *,
    target: float | None = None,
    within: float | None = None,
    minimize: Minimize = "misses",
    good: Good = None,
    prices: Prices | None = None,
    recovery: bool = True,
    cap: int | None = None,
    seed: int = 0,
    replications: int | None = None,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Recommendation:
    """Recommend the settings that meet a target best, and do no more harm than today's. Today's always compete.

    A candidate is passed over if it repeats a task's effect measurably more often than today, unless the task is
    ``idempotent``; or if it sends measurably more executions through a Catch to a Succeed that is not ``good``.
    The winner is confirmed on fresh draws.

    Args:
        scenario: The flow with its mocks. A Flow that has no tasks may stand for one.
        values: What to try for each setting, as in ``sweep``. Beyond 256 combinations, only some are considered.
        n, recovery, cap: As in ``assess``.
        target: The least share of executions that must be on time, such as 0.99. Left out, that of the ``slo``.
        within: The seconds in which an execution must succeed to be on time. Left out, those of the scenario's ``slo``.
        minimize: ``"misses"``, ``"workers"``, ``"cost"`` for each good execution, a setting's address, a column such
            as ``"p99"``, or a function of a row. Ties go to the higher share on time, then the higher success rate,
            then to today's settings.
        good: The end states that count as success. Left out, the scenario's own ``good``, or else any success.
        prices: CloudFlow's prices, for the cost. Left out, the published ones.
        seed, replications, until, warmup, jobs, progress: As in ``simulate``.

    Returns:
        A Recommendation, with the ``settings`` and the ``diff`` that makes them in the flow's file.

    Raises:
        ScenarioError: If there is no target, or a setting or an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> hasty = orders.vary({"states.Charge.Timeout": 1})
        >>> fs.tune(hasty, {"states.Charge.Timeout": [2, 15]}, 1000, within=10, target=0.98).settings
        {'states.Charge.Timeout': 15}
    """
    scenario = as_scenario(scenario)
    target, within = target_of(scenario, target, within)
    question = Question(within, good, prices, competing=True)
    with open_runner(question, jobs, progress) as runner:
        grid = Grid(scenario, values)
        objective = Objective(minimize, grid, question)
        # One candidate in a world that changes by plan is enough for all to need replications.
        world = grid.scenario(next(iter(grid.unsteady), grid.first if scenario.steady else grid.today))
        extent = extent_of(world, n, seed, replications, until, warmup)
        sizes = Sizes(world, extent, target, cap, n_given=n is not None, replicated=replications is not None)
        search = CandidateSearch(grid, objective, Assessor(runner, target, sizes, recovery))
        fresh = draws.salt_of(extent.seed, "confirmation") % 10**9
        chosen, answer, failed = _confirmed(search, fresh)
        search.run_dearer(chosen)
        today = answer.ends if chosen == grid.today else runner.ends(scenario, answer.extent)
        table = candidates_table(search, chosen, failed | {chosen: answer})
        ties, front = ties_and_front(search, chosen, table)
        notes = [*_search_notes(search, chosen, answer, len(failed)), *grid.notes()]
        varied = grid.scenario(chosen)

    settings = grid.settings(chosen)
    patch = Patch(None, "", ())
    outside = {key: value for key, value in settings.items() if parse_address(key)[0] not in ("flow", "states")}
    if isinstance(varied.flow, Flow) and isinstance(scenario.flow, Flow):
        patch = patch_for(varied.flow, scenario.flow)
        if outside and chosen != grid.today:
            notes.append(f"FDL cannot express {settings_text(outside)}. Arrange that outside the flow.")
    announce(scenario, answer.results.cautions)
    return Recommendation(
        verdict=answer.verdict,
        statement=answer.statement,
        assumptions=answer.assumptions,
        keep=chosen == grid.today,
        settings=settings,
        scenario=varied,
        summary=answer.summary,
        figures=beside_today(today, answer.ends, question),
        passed_over=on_passed_over(search, chosen, answer.verdict),
        table=table,
        front=front,
        ties=ties,
        diff=patch.diff,
        text=patch.text,
        outside=outside,
        addresses=grid.addresses,
        objective=objective.name,
        rate=question.rate,
        within=question.within,
        target=target,
        seed=fresh,
        executions=runner.executions,
        notes=(*notes, *patch.notes, *answer.summary.notes[1:]),
        _assess=partial(_verdict_on, question, target, sizes, recovery, fresh),
    )


def _verdict_on(question: Question, target: float, sizes: Sizes, recovery: bool, seed: int, other: Scenario) -> Verdict:
    with open_runner(question, jobs=1, progress=False) as runner:
        return Assessor(runner, target, sizes, recovery).assess(other, seed).verdict


def _confirmed(search: CandidateSearch, seed: int) -> tuple[Point, Assessment, dict[Point, Assessment]]:
    """Return the first winner that holds up on fresh draws, or else the closest, and the winners that failed."""
    failed: dict[Point, Assessment] = {}
    while True:
        winner = search.best() if len(failed) < _MOST_CONFIRMATIONS else None
        point = search.closest() if winner is None else winner
        if point in failed:
            return point, failed[point], failed
        # Each further try gets half the chance of error, so that luck cannot be had by trying often.
        error = 0.05 / 2 ** len(failed)
        answer = search.assessor.assess(search.grid.scenario(point), seed, _size_to_confirm(search, point), error)
        if winner is None or answer or answer.standing.withheld:
            return point, answer, failed
        failed[point] = answer
        search.out.add(point)


def _size_to_confirm(search: CandidateSearch, point: Point) -> int:
    """Guess from the search how many executions will decide, so as to skip the looks that cannot."""
    rate = search.rate(point)
    gap = rate.estimate - search.target
    reach = rate.estimate - rate.low if gap > 0 else rate.high - rate.estimate
    return math.ceil(min(2.5 * rate.n * (reach / gap) ** 2, 4 * rate.n)) if gap and math.isfinite(reach) else 0


def _search_notes(search: CandidateSearch, chosen: Point, answer: Assessment, failures: int) -> Iterator[str]:
    grid, name, more = search.grid, search.objective.name, search.assessor.sizes.more
    listed = sum(UNLISTED not in point for point in search.trials)
    yield (
        f"{listed:,} of {grid.size:,} combinations were run beside today's, in {search.runner.executions:,} executions "
        f"with the checks on fresh draws. No run was to be longer than {search.growth.cap:,}."
    )
    if grid.size > SMALL_SPACE:
        yield "The search moved from each best to its neighbours. A better combination far from them may be missed."
    price = search.score(chosen).value
    cheaper = sorted(point for point in search.out - search.harmful.keys() if search.score(point).value < price)
    if collapsed := [point for point in cheaper if search.collapses.get(point)]:
        some = counted(len(collapsed), "cheaper candidate")
        yield f"{some} did not recover from a stall, such as {grid.label(collapsed[0])}."
    close = [point for point in cheaper if search.rate(point).high >= search.target and point not in collapsed]
    if close and answer:
        yield (
            f"{counted(len(close), 'cheaper candidate')} could not be shown either to meet the target or to miss it. "
            f"The likeliest is {grid.label(max(close, key=lambda point: search.rate(point).estimate))}. Try {more}."
        )
    if failures >= _MOST_CONFIRMATIONS:
        yield (
            f"{_MOST_CONFIRMATIONS} winners in a row did not hold up on fresh draws, so this is the candidate with the "
            f"highest rate, whatever its {name}. Try {more}."
        )
    if math.isnan(price):
        yield f"{name} could not be estimated, so it did not guide the choice."
    if name == "cost":
        yield "The objective is CloudFlow's own price for each good execution. Functions and workers are not in it."
