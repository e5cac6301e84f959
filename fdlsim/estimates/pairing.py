"""Differences between two samples that were run on the same draws."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdlsim.estimates.batches import Series, correlation, lay_out
from fdlsim.estimates.intervals import Estimate, Intervals
from fdlsim.estimates.sample import QUANTILES, Floats, Sample
from fdlsim.estimates.summary import Summary, Workings, work_out
from fdlsim.estimates.warmup import choose_warmup


class Difference(NamedTuple):
    """One row for two samples. ``low`` and ``high`` bound ``difference``, which is ``b - a``."""

    a: float
    b: float
    difference: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    """Differences in order, the sentences to show with them, and each side's summary after their common warm-up."""

    rows: dict[str, Difference]
    notes: tuple[str, ...]
    a: Summary
    b: Summary

    def __getitem__(self, row: str) -> Difference:
        return self.rows[row]


def paired(a: Sample, b: Sample, *, within: float | None = None, confidence: float = 0.95) -> Comparison:
    """Return ``b - a`` for each row that both summaries have.

    Executions are paired by replication and order of arrival. One with no partner still counts for its own side.
    """
    warmup = max(choose_warmup(a), choose_warmup(b))
    batches, slots = lay_out([a, b], warmup)
    first, second = (
        work_out(sample, slot, batches, warmup if sample.shared else 0, within, confidence)
        for sample, slot in zip((a, b), slots, strict=True)
    )
    rows = {name: _difference(name, first, second) for name in first.summary.rows if name in second.summary.rows}
    return Comparison(rows, by_side(first.summary.notes, second.summary.notes), first.summary, second.summary)


def by_side(of_a: Collection[str], of_b: Collection[str]) -> tuple[str, ...]:
    """Return two sides' notes, each said once, and marked with its side unless both have it."""
    only_b = [f"Proposed: {note}" for note in of_b if note not in of_a]
    return (*(note if note in of_b else f"Today: {note}" for note in of_a), *only_b)


def _difference(name: str, first: Workings, second: Workings) -> Difference:
    a, b = first.summary[name], second.summary[name]
    x, y = _series(name, first), _series(name, second)
    intervals = max(first.intervals, second.intervals, key=lambda side: side.unseen_cluster(0))
    is_rate = name in first.selection.rates
    censored = name in ("success_rate", "mean", *QUANTILES) and len(first.selection.ages) + len(second.selection.ages)
    if censored or not (first.summary.stable and second.summary.stable) or not np.isfinite([*a, *b]).all():
        # Bounds that allow for what was never seen, such as the fate of a running execution, do not cancel.
        below, above = _combine(a, b, 0)
    elif name in QUANTILES:
        below, above = _combine(a, b, _quantile_correlation(intervals, x, y, a, b))
    else:
        unseen = max(side.sample.unseen.get(name, 0) for side in (first, second))
        below, above = _mean_margins(intervals, x, y, 1 if is_rate else _size_of_a_change(x, y) or unseen)
        if name in first.selection.ceilings and name in second.selection.ceilings:
            x, y = first.selection.ceilings[name], second.selection.ceilings[name]
            shift = float(y.values.mean() - x.values.mean()) - (b.estimate - a.estimate)
            lower, higher = _mean_margins(intervals, x, y, _size_of_a_change(x, y) or unseen)
            below, above = max(below, lower - shift), max(above, higher + shift)
    difference = b.estimate - a.estimate
    limit = 1 if is_rate else math.inf
    low, high = np.clip([difference - below, difference + above], -limit, limit).tolist()
    return Difference(a.estimate, b.estimate, difference, low, high)


def _series(name: str, side: Workings) -> Series:
    return (side.selection.rates | side.selection.extras).get(name, side.selection.latency)


def _size_of_a_change(x: Series, y: Series) -> float:
    return float(max(x.values.std(), y.values.std()))


def _mean_margins(intervals: Intervals, x: Series, y: Series, change: float) -> tuple[float, float]:
    """Return margins from the differences within batches, with room for changes too rare to have been seen."""
    batches = intervals.batches
    shares = batches.shares(y) - batches.shares(x)
    below, above = intervals.margins(batches.error(shares))
    cluster = intervals.unseen_cluster(_spread_over(shares))
    unseen = change * intervals.binomial(0, min(len(x.values), len(y.values)) / cluster)[1]
    return math.hypot(below, unseen), math.hypot(above, unseen)


def _spread_over(shares: Floats) -> float:
    """Return over how many batches, in effect, a difference is spread."""
    squares = shares * shares
    fourths = float((squares * squares).sum())
    return float(squares.sum()) ** 2 / fourths if fourths else 0


def _quantile_correlation(intervals: Intervals, x: Series, y: Series, a: Estimate, b: Estimate) -> float:
    """Return how far two quantiles err together, which is how far the same executions exceed both."""
    batches = intervals.batches
    beyond = [Series(x.slot, x.values > a.estimate), Series(y.slot, y.values > b.estimate)]
    shares = batches.lengthen(np.array([batches.shares(series) for series in beyond]))
    # Shrunk as though one more pair had disagreed, since agreement so far is not certainty.
    evidence = min(shares.shape[1], *(int(np.count_nonzero(series.values)) for series in beyond))
    return correlation(*shares) * evidence / (evidence + 1)


def _combine(a: Estimate, b: Estimate, together: float) -> tuple[float, float]:
    """Return the margins of ``b - a`` from those of each side and their correlation (Zou and Donner)."""

    def margin(u: float, v: float) -> float:
        return math.sqrt((u - v) ** 2 + 2 * (1 - together) * u * v) if math.isfinite(u + v) else u + v

    return margin(b.estimate - b.low, a.high - a.estimate), margin(b.high - b.estimate, a.estimate - a.low)
