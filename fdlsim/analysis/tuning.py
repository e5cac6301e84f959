"""The settings that meet a target at least cost, confirmed on fresh draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fdlsim.analysis.deciding import Decision, Judge
from fdlsim.analysis.grid import Grid, Point, Values, settings_text
from fdlsim.analysis.objectives import Minimize, Objective
from fdlsim.analysis.patching import Patch, patch_for
from fdlsim.analysis.racing import NEAR, SMALL_SPACE, Race
from fdlsim.analysis.tabling import headline, table_of, table_text
from fdlsim.analysis.trials import Question, open_bench
from fdlsim.estimates import Prices, Verdict, verdict
from fdlsim.history.results import Good, success_note
from fdlsim.history.summary import NotedTable, number_text
from fdlsim.language.addresses import parse_address
from fdlsim.language.display import Shown
from fdlsim.language.flow import Flow
from fdlsim.scenario import draws
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import extent_of

_MOST_CONFIRMATIONS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recommendation(Shown):
    """What ``tune`` found.

    Attributes:
        verdict: Whether ``settings`` meet the target on fresh draws. If not, they are the closest that were found.
        statement: The verdict in a sentence, with its interval.
        scenario: The scenario with ``settings`` applied.
        summary: Its figures on the fresh draws, which ``seed`` repeats.
        persistent_verdict: The verdict where a retry is as slow as the first attempt.
        table: A row for each candidate that was run, from the search's own draws: its settings, the column that
            ``objective`` names, ``verdict``, ``chosen``, and the columns of a sweep. ``executions`` differ by row.
        front: The rows that no other beats on both the objective and the lower bound of ``rate``, cheapest first.
        ties: The other rows that may meet the target, and whose objective is within 1% or within the intervals.
        diff: The change to the flow's file, as a unified diff. Empty if there is none.
        text: The whole of that file, changed. None if it cannot be rewritten, which a note explains.
        outside: The settings that FDL cannot express, and that are therefore not in the diff.
        executions: How many were run in all.
    """

    verdict: Verdict
    statement: str
    settings: dict[str, Any]
    scenario: Scenario
    summary: NotedTable
    persistent_verdict: Verdict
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

    def __repr__(self) -> str:
        columns = [*self.addresses, self.objective, "verdict", *headline(self.rate)[:6], "executions"]
        title = "Recommended" if self.verdict == "met" else "Nothing was shown to meet the target. The closest"
        beside = [
            name for name in dict.fromkeys(["success_rate", "p50", "p99", self.objective]) if name in self.summary.index
        ]
        figures = ", ".join(f"{name} {number_text(self.summary['estimate'][name])}" for name in beside)
        parts = [f"{title}: {settings_text(self.settings)}\n{self.statement}\n{figures}", self.diff.replace("\r", "")]
        if len(self.ties):
            parts.append(f"Near ties:\n{table_text(self.ties, columns, 10)}")
        parts += [f"Trade-off front:\n{table_text(self.front, columns, 12)}", "\n".join(self.notes)]
        return "\n\n".join(part.rstrip("\n") for part in parts if part)


def tune(
    scenario: Scenario | Flow,
    values: Values,
    n: int | None = None,
    *,
    target: float,
    within: float | None = None,
    minimize: Minimize = "cost",
    good: Good = None,
    prices: Prices | None = None,
    cap: int | None = None,
    seed: int = 0,
    replications: int | None = None,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Recommendation:
    """Find the combination of ``values`` that meets the target and minimises something.

    Args:
        values: What to try for each setting, as in ``sweep``. Beyond 256 combinations, only some are considered.
        n: The size of the longest runs. Left out, samples grow until they decide. A world that changes by plan or
            has a horizon grows by replications, so there ``n`` is the length of one and ``replications`` the size.
        target: The least share of arrivals that must succeed, within ``within`` seconds if that is given.
        minimize: ``"workers"``, a setting's address, a column such as ``"cost"`` or ``"p99"``, or a function of a
            row. Ties go to the higher on-time share, then success rate, then less waste.
        cap: The most executions in one run. The default is 200,000, or more for targets above 0.999.
    """
    scenario, question = as_scenario(scenario), Question(within, good, prices, wary=True)
    with open_bench(question, jobs, progress) as bench:
        grid = Grid(scenario, values)
        objective = Objective(minimize, grid, question)
        # One candidate in a world that changes by plan is enough for all to need replications.
        world = grid.scenario(next(iter(grid.unsteady), grid.first))
        extent = extent_of(world, n, seed, replications, until, warmup)
        judge = Judge(world, extent, target, cap, n_given=n is not None, replicated=replications is not None)
        race = Race(grid, objective, judge, bench)
        fresh = draws.salt_of(extent.seed, "confirmation") % 10**9
        chosen, decision, failures = _confirmed(race, fresh)
        race.run_dearer(chosen)
        varied = grid.scenario(chosen)
        persistent = _with_persistence(race, varied, decision, fresh)
        table = _table(race, chosen, decision.verdict)
        ties, front = _ties_and_front(race, chosen, table)
        notes = [
            *_persistence_notes(decision, persistent),
            *_search_notes(race, chosen, decision, failures),
            *grid.notes(),
        ]

    settings = grid.settings(chosen)
    patch = Patch(None, "", ())
    outside = {key: value for key, value in settings.items() if parse_address(key)[0] not in ("flow", "states")}
    if isinstance(varied.flow, Flow) and isinstance(scenario.flow, Flow):
        patch = patch_for(varied.flow, scenario.flow)
        if outside:
            notes.append(f"FDL cannot express {settings_text(outside)}. Arrange that outside the flow.")
    summary = decision.results.summary(question.within, good=good, prices=prices)
    announce(scenario, decision.results.notes)
    return Recommendation(
        verdict=decision.verdict,
        statement=str(decision),
        settings=settings,
        scenario=varied,
        summary=summary,
        persistent_verdict=persistent.verdict,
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
        target=judge.target,
        seed=fresh,
        executions=bench.executions,
        notes=(*success_note(good), *notes, *patch.notes, *summary.notes[1:]),
    )


def _confirmed(race: Race, seed: int) -> tuple[Point, Decision, int]:
    """Return the first winner that holds up on fresh draws, or else the closest, and how many winners failed."""
    failed: dict[Point, Decision] = {}
    while True:
        winner = race.best() if len(failed) < _MOST_CONFIRMATIONS else None
        point = race.closest() if winner is None else winner
        if point in failed:
            return point, failed[point], len(failed)
        # Each further try gets half the chance of error, so that luck cannot be had by trying often.
        error = 0.05 / 2 ** len(failed)
        decision = race.judge.decide(race.bench, race.grid.scenario(point), seed, _size_to_confirm(race, point), error)
        if winner is None or decision.verdict == "met":
            return point, decision, len(failed)
        failed[point], race.out[point] = decision, decision.verdict


def _size_to_confirm(race: Race, point: Point) -> int:
    """Guess from the search how many executions will decide, so as to skip the looks that cannot."""
    rate = race.rate(point)
    gap = rate.estimate - race.judge.target
    reach = rate.estimate - rate.low if gap > 0 else rate.high - rate.estimate
    return math.ceil(min(2.5 * rate.n * (reach / gap) ** 2, 4 * rate.n)) if gap and math.isfinite(reach) else 0


def _with_persistence(race: Race, scenario: Scenario, decision: Decision, seed: int) -> Decision:
    mocks = [entry for task in scenario.activities for entry in scenario.script(task)]
    if decision.verdict == "not met" or all(mock.persistence == 1 or not mock.varies for mock in mocks):
        return decision
    return race.judge.decide(race.bench, scenario.vary({"activities.*.persistence": 1}), seed, len(decision.results))


def _persistence_notes(decision: Decision, persistent: Decision) -> Iterator[str]:
    if persistent.verdict != decision.verdict:
        yield (
            f"The verdict changes if a retry is as slow as the first attempt (persistence=1): {persistent}. "
            "To allow for that, tune with activities.*.persistence set to 1."
        )
    elif persistent is not decision:
        yield "The verdict is the same if what a Retry repeats is as slow as the first attempt (persistence=1)."


def _search_notes(race: Race, chosen: Point, decision: Decision, failures: int) -> Iterator[str]:
    grid, objective, cap = race.grid, race.objective, race.judge.growth.cap
    more = (
        "a higher cap"
        if not race.judge.fixed
        else "more replications"
        if race.judge.growth.replicates
        else "a larger n"
    )
    yield (
        f"{len(race.trials):,} of {grid.size:,} combinations were run, in {race.bench.executions:,} executions with "
        f"the checks on fresh draws. No run was to be longer than {cap:,}."
    )
    if grid.size > SMALL_SPACE:
        yield "The search moved from each best to its neighbours. A better combination far from them may be missed."
    if decision.verdict == "undecided" and not decision.too_short:
        yield f"The interval still holds the target. It may be decided by {more}."
    if cap < race.judge.fewest:
        yield f"Even with no miss at all, this target takes {race.judge.fewest:,} executions to show."
    price = race.score(chosen).value
    close = sorted(point for point, why in race.out.items() if why == "undecided" and race.score(point).value < price)
    if close and decision.verdict == "met":
        yield (
            f"{len(close):,} with lower {objective.name} could not be shown either to meet the target or to miss it. "
            f"The likeliest is {grid.label(max(close, key=lambda point: race.rate(point).estimate))}. Try {more}."
        )
    if failures >= _MOST_CONFIRMATIONS:
        yield (
            f"{_MOST_CONFIRMATIONS} winners in a row did not hold up on fresh draws, so this is the candidate with the "
            f"highest rate, whatever its {objective.name}. Try {more}."
        )
    if math.isnan(price):
        yield f"{objective.name} could not be estimated, so it did not guide the choice."
    if objective.name == "cost":
        yield "cost is CloudFlow's own price for an execution. Functions and workers are not in it."


def _table(race: Race, chosen: Point, confirmed: Verdict) -> pd.DataFrame:
    rows = []
    for point, trials in sorted(race.trials.items()):
        found = confirmed if point == chosen else race.out.get(point) or verdict(race.rate(point), race.judge.target)
        row = race.grid.settings(point)
        row.setdefault(race.objective.name, race.score(point).value)
        rows.append(row | {"verdict": found, "chosen": point == chosen} | trials[-1].figures())
    return table_of(rows, race.grid.addresses)


def _ties_and_front(race: Race, chosen: Point, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    def near(point: Point) -> bool:
        level = min(len(race.trials[point]), len(race.trials[chosen])) - 1
        own, best = race.score(point, level), race.score(chosen, level)
        # Intervals from a short run overlap everything, so only the winner's last, narrowest one widens the band.
        last = race.score(chosen)
        reach = last.high - last.low if math.isfinite(last.high - last.low) else 0
        return abs(own.value - best.value) <= max(NEAR * abs(best.value), reach)

    points, name = sorted(race.trials), race.objective.name
    tied = pd.Series([point != chosen and near(point) for point in points])
    # A near tie that was dropped early looks cheaper or dearer only by the noise of its short run.
    vague = tied & pd.Series([len(race.trials[point]) <= race.ranking_level for point in points])
    front = _front(table[~vague] if race.objective.measured else table, name, race.bench.question.rate)
    return table[tied & (table["verdict"] != "not met")].sort_values(name, key=pd.to_numeric, kind="stable"), front


def _front(table: pd.DataFrame, objective: str, rate: str) -> pd.DataFrame:
    # By the lower bound, or a short and lucky run would beat a long one.
    sure = table[f"{rate}_low"].fillna(table[rate])
    ordered = pd.DataFrame({"price": table[objective].astype(float).fillna(math.inf), "sure": sure})
    sure = ordered.sort_values(["price", "sure"], ascending=[True, False], kind="stable")["sure"]
    rows = table.loc[sure.index]
    return rows[(sure > sure.cummax().shift(fill_value=-1)) | rows["chosen"]]
