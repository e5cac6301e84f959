"""Two scenarios on the same draws."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from fdlsim.analysis.trials import Question, open_bench
from fdlsim.estimates import Prices, Sample, paired
from fdlsim.estimates.pairing import Difference, by_side
from fdlsim.history.execution import Execution
from fdlsim.history.results import Good, Results, success_note
from fdlsim.history.summary import NotedTable
from fdlsim.language.flow import Flow
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import extent_of


class Comparison(NotedTable):
    """The summary's rows, with columns ``a``, ``b``, ``difference`` (b - a), and its interval ``low`` to ``high``.

    Attributes:
        changed: A row for each arrival whose outcome differs: ``replication``, ``execution``, then ``status``,
            ``error``, ``end_state``, ``duration``, ``good`` and ``on_time``, each as ``status_a`` and ``status_b``.
        results: The two runs.
    """

    _metadata: ClassVar[list[str]] = ["notes", "changed", "results", "within", "good"]
    changed: pd.DataFrame
    results: tuple[Results, Results]
    within: float | None
    good: Good

    def execution(self, number: int, replication: int = 0) -> tuple[Execution, Execution]:
        """Return one execution in full, as it went in a and as it went in b."""
        a, b = self.results
        return a.execution(number, replication), b.execution(number, replication)


def compare(
    a: Scenario | Flow,
    b: Scenario | Flow | Mapping[str, Any],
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
) -> Comparison:
    """Run two scenarios on the same draws, and return their paired differences.

    ``b`` may be settings to change in ``a``. A bare flow on one side runs in the other side's world.
    ``n`` is 10,000 unless something else ends the arrivals. The rest is as in ``simulate`` and ``summary``.
    """
    if isinstance(b, Mapping):
        b = as_scenario(a).vary(b)
    sides = _in_world_of(a, b), _in_world_of(b, a)
    question = Question(within, good, prices)
    extents = [extent_of(side, n, seed, replications, until, warmup) for side in sides]
    with open_bench(question, jobs, progress, sum(extent.executions or 0 for extent in extents) or None) as bench:
        first, second = map(bench.results, sides, extents)
    samples = first.sample(good, prices), second.sample(good, prices)
    differences = paired(*samples, within=question.within)
    changed, pairs = _changed(*(_outcomes(*each, question) for each in zip((first, second), samples, strict=True)))

    guesses = by_side(first.notes, second.notes)
    announce(sides[0], guesses)
    size = f"{len(changed):,} of {pairs:,} paired executions changed their outcome."
    rate = question.rate.replace("success_rate", "good")
    gained, lost = (int((changed[f"{rate}_{x}"] & ~changed[f"{rate}_{y}"]).sum()) for x, y in ("ba", "ab"))
    size += f" In {question.rate}, b gains {gained:,} and loses {lost:,}." * bool(len(changed))
    notes = [size, *success_note(good), *by_side(first.load_notes, second.load_notes), *differences.notes, *guesses]
    table = pd.DataFrame.from_dict(differences.rows, "index", float, list(Difference._fields))
    comparison: Comparison = Comparison.of(table, notes)
    comparison.changed, comparison.results, comparison.within = changed, (first, second), question.within
    comparison.good = good
    return comparison


def _in_world_of(side: Scenario | Flow, other: Scenario | Flow) -> Scenario:
    if isinstance(other, Scenario) and not isinstance(side, Scenario):
        return other.replace(flow=side)
    return as_scenario(side)


def _outcomes(results: Results, sample: Sample, question: Question) -> pd.DataFrame:
    executions = results.executions
    columns = ["replication", "execution", "status", "error", "end_state", "duration"]
    table = executions.loc[executions["parent"].isna(), columns].assign(good=sample.good)
    return table if question.within is None else table.assign(on_time=sample.on_time(question.within))


def _changed(a: pd.DataFrame, b: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Return the pairs whose outcomes differ, and how many pairs there are."""
    keys, facts = list(a.columns[:2]), list(a.columns[2:])
    both = a.merge(b, on=keys, suffixes=("_a", "_b"))
    differs = pd.Series(False, both.index)
    for name in set(facts) - {"duration"}:
        x, y = both[f"{name}_a"].astype(object), both[f"{name}_b"].astype(object)
        differs |= (x != y) & (x.notna() | y.notna())
    columns = [*keys, *(f"{name}_{side}" for name in facts for side in "ab")]
    return both.loc[differs, columns].reset_index(drop=True), len(both)
