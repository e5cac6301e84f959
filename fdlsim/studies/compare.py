"""Two scenarios on the same draws."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from fdlsim.common.guesses import guess_notes
from fdlsim.common.wording import listed, percent
from fdlsim.estimates import Prices, Sample, paired, rate_row
from fdlsim.estimates.pairing import Difference, by_side
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.functions import Declared
from fdlsim.results.ends import Ends
from fdlsim.results.execution import Execution
from fdlsim.results.remarks import RATE_NAMES
from fdlsim.results.results import Good, Results, stated_within, success_note
from fdlsim.results.summary import NotedTable
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import extent_of
from fdlsim.studies.standing import withheld_from
from fdlsim.studies.trials import Question, open_runner


class Comparison(NotedTable):
    """The summary's rows, with columns ``a``, ``b``, ``difference`` (b - a), and its interval ``low`` to ``high``.

    Attributes:
        changed: A row for each arrival whose outcome differs: ``replication``, ``execution``, then ``status``,
            ``error``, ``end_state``, ``duration``, ``good`` and ``on_time``, each as ``status_a`` and ``status_b``.
        results: The two runs.
        other_end: The same table at the other end of what is unstated, or None if neither side leans on anything.
            Where a difference does not hold at both ends, this table's interval reaches over both.
        better: ``"a"`` or ``"b"`` if that side has the higher rate whatever is unstated, or else None.
        has_verdict: False if either side rests on placeholders, or on a fit that failed its back-test.
        is_stable: False if the load does not settle on either side.
        reversals: The rows whose difference does not hold at both ends.
        other_text: What is so at the other end, as a clause.
    """

    _metadata: ClassVar[list[str]] = [
        *NotedTable._metadata,
        *("changed", "results", "within", "good", "has_verdict", "is_stable", "reversals", "other_text"),
    ]
    changed: pd.DataFrame
    results: tuple[Results, Results]
    within: float | None
    good: Good
    has_verdict: bool
    is_stable: bool
    reversals: tuple[str, ...]
    other_text: str

    @property
    def better(self) -> str | None:
        rate = self.loc[rate_row(self.within)]
        if not self.has_verdict or not (rate["low"] > 0 or rate["high"] < 0):
            return None
        return "b" if rate["low"] > 0 else "a"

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
    """Say whether a change is better or worse, by running today's scenario and the proposed one on the same draws.

    Args:
        a: Today's scenario. A bare Flow on either side runs with the other side's mocks and load.
        b: The proposal: another scenario or flow, or settings to change in ``a``, such as ``{"workers.payments": 20}``.
        n: Executions on each side. Left out, 10,000, unless something else ends the arrivals.
        within: The seconds in which an execution must succeed to be on time. Left out, those of the scenario's ``slo``.
        good: The end states that count as success. Left out, the scenario's own ``good``, or else any success.
        prices: CloudFlow's prices, for the cost. Left out, the published ones.
        seed, replications, until, warmup, jobs, progress: As in ``simulate``.

    Returns:
        A Comparison: a DataFrame with a row for each figure, which prints as a sentence and today's figures beside the
        proposed ones.

    Raises:
        ScenarioError: If a setting or an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> print(fs.compare(orders, {"states.Charge.Timeout": 3}, 2000, within=10))
        Charge's timeout from 20 s to 3 s is worse: on time falls from ...
    """
    if isinstance(b, Mapping):
        b = as_scenario(a).vary(b)
    sides = _in_world_of(a, b), _in_world_of(b, a)
    question = Question(stated_within(sides[0], within), good, prices)
    extents = [extent_of(side, n, seed, replications, until, warmup) for side in sides]
    with open_runner(question, jobs, progress, sum(extent.executions or 0 for extent in extents) or None) as runner:
        ends = runner.ends(sides[0], extents[0]), runner.ends(sides[1], extents[1])
        table, other_end, reversals, remarks, is_stable = paired_ends(*ends, question.within)
    first, second = (each.results for each in ends)
    changed, pairs = _changed(*(_outcomes(each.results, each.usual.sample, question) for each in ends))
    leaning = [] if other_end is None else _on_leaning(ends, other_end, reversals, question.rate)

    cautions = by_side(first.cautions, second.cautions)
    announce(sides[0], cautions)
    notes = [_on_changes(changed, pairs, question.rate, first.shared), *leaning]
    notes += by_side(success_note(sides[0], good), success_note(sides[1], good))
    notes += [*by_side(first.load_notes, second.load_notes), *remarks]
    notes += [*guess_notes(first.guesses | second.guesses), *cautions]
    comparison = Comparison.of(table, notes)
    comparison.changed, comparison.results, comparison.within = changed, (first, second), question.within
    comparison.good, comparison.other_end = good, other_end
    comparison.has_verdict = not any(map(withheld_from, ends))
    comparison.is_stable, comparison.reversals = is_stable, tuple(reversals)
    comparison.other_text = _fullest(ends).other_text
    return comparison


class Pairing(NamedTuple):
    """Two runs' differences. Those in ``reversals`` do not hold at the other end, so their intervals cover both."""

    table: pd.DataFrame
    other_end: pd.DataFrame | None
    reversals: list[str]
    notes: tuple[str, ...]
    is_stable: bool


def paired_ends(a: Ends, b: Ends, within: float | None) -> Pairing:
    differences, others = paired(a.usual.sample, b.usual.sample, within=within), _at_other_ends(a, b, within)
    table = _table(differences.rows)
    reversals = [row for row in table.index if not all(_holds(table.loc[row], each.loc[row]) for each in others)]
    for row in reversals:
        bounds = np.array([each.loc[row, ["low", "high"]] for each in (table, *others)])
        table.loc[row, ["low", "high"]] = bounds[:, 0].min(), bounds[:, 1].max()
    return Pairing(
        table,
        others[-1] if others else None,
        reversals,
        differences.notes,
        differences.a.stable and differences.b.stable,
    )


def _table(rows: Mapping[str, Difference]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(dict(rows), "index", float, list(Difference._fields))
    # Sums taken in another order differ in their last digits, which is no difference.
    for column in ("difference", "low", "high"):
        table.loc[table[column].abs() <= 1e-12 * table["a"].abs(), column] = 0.0
    return table


def _at_other_ends(a: Ends, b: Ends, within: float | None) -> list[pd.DataFrame]:
    """Return the comparison at each other end of what is unstated. In the last, everything is at its other end."""
    pairs = []
    if a.touched or b.touched:
        pairs.append((a.other.sample, b.other.sample))
    if a.leans_on_good or b.leans_on_good:
        pairs += [(a.usual.strict, b.usual.strict)] if pairs else []
        pairs.append((a.other.strict, b.other.strict))
    return [_table(paired(*pair, within=within).rows) for pair in pairs]


def _holds(usual: Any, other: Any) -> bool:
    """Tell whether the difference that a row shows as usual, if any, shows at another end too."""
    return bool(other["low"] > 0 if usual["low"] > 0 else other["high"] < 0 or not usual["high"] < 0)


def _fullest(ends: tuple[Ends, Ends]) -> Ends:
    return max(ends, key=lambda side: len(side.settings))


def _on_leaning(ends: tuple[Ends, Ends], other: pd.DataFrame, reversals: list[str], rate: str) -> list[str]:
    settings = list(dict.fromkeys([*ends[0].settings, *ends[1].settings]))
    a, b = (percent(other[side][rate]) for side in "ab")
    notes = [
        f"The other end: if {_fullest(ends).other_text}, {RATE_NAMES[rate]} is {a} today and {b} as proposed. "
        f"The scenario does not say which is so; state {listed(settings)}."
    ]
    if reversals:
        rows = listed(row.replace("_", " ") for row in reversals)
        notes.append(f"The change in {rows} depends on that, so its range covers both ends.")
    return notes


def _on_changes(changed: pd.DataFrame, pairs: int, rate: str, is_shared: bool) -> str:
    sentence = (
        f"{len(changed):,} of {pairs:,} executions went differently{', counting any warm-up' if is_shared else ''}."
    )
    if not len(changed):
        return sentence
    in_a, in_b = (changed[f"{rate.replace('success_rate', 'good')}_{side}"] for side in "ab")
    did_well = "On time" if rate == "on_time" else "Successful"
    return f"{sentence} {did_well} only as proposed: {(in_b & ~in_a).sum():,}. Only today: {(in_a & ~in_b).sum():,}."


def _in_world_of(side: Scenario | Flow, other: Scenario | Flow) -> Scenario:
    if isinstance(other, Scenario) and not isinstance(side, Scenario):
        # A bare flow has no template, and must not win by that alone.
        world = other if getattr(side, "declared", Declared()).limits else other.without_templates()
        bare = world.replace(flow=side, functions=None)
        return bare.replace(
            functions={name: own for name, own in world.functions.items() if name in bare.called_functions}
        )
    return as_scenario(side)


def _outcomes(results: Results, sample: Sample, question: Question) -> pd.DataFrame:
    executions = results.own.executions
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
