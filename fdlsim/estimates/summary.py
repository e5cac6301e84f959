"""The rows of one sample, and plain statements of what they cannot say."""

import math
from dataclasses import dataclass

import numpy as np

from fdlsim.common.wording import duration, listed
from fdlsim.estimates.batches import Batches, Series, lay_out
from fdlsim.estimates.intervals import Estimate, Intervals, check_confidence, find_spells, unknown
from fdlsim.estimates.sample import QUANTILES, Floats, Ints, Sample, check_seconds
from fdlsim.estimates.selection import Selection, select
from fdlsim.estimates.warmup import choose_warmup, keeps_rising

_UNSTABLE = (
    "The load does not settle: the system is overloaded, or the run is too short. Durations would depend on the length "
    "of the run, so none are given. The other figures describe this run only, and a longer one may be far worse."
)
_ONE_OFF = (
    "These figures describe this run only, and have no likely range. One run cannot give one where conditions change, "
    "as with a scheduled fault, a varying rate, given timestamps or a real history. "
    "In a simulation, give `replications=10` or more."
)


@dataclass(frozen=True)
class Summary:
    """Estimates in order, the sentences to show with them, the seconds of warm-up, and whether the system settled."""

    rows: dict[str, Estimate]
    notes: tuple[str, ...]
    warmup: float
    stable: bool

    def __getitem__(self, row: str) -> Estimate:
        return self.rows[row]


@dataclass(frozen=True)
class Workings:
    """A summary with what it was made from, for a comparison to build on."""

    summary: Summary
    sample: Sample
    selection: Selection
    intervals: Intervals


def rate_row(within: float | None) -> str:
    """Return the row that a target applies to."""
    return "success_rate" if within is None else "on_time"


def summarize(sample: Sample, *, within: float | None = None, confidence: float = 0.95) -> Summary:
    """Return success_rate, on_time (given ``within``), mean, p50, p95, p99, p99.9 and the means of the extras.

    ``on_time`` is the share of all arrivals that succeeded within so many seconds, leaving out those that came
    less than that before the horizon. Latency is over good executions. Whatever is NaN or unbounded has a note.
    """
    warmup = choose_warmup(sample)
    batches, (slot,) = lay_out([sample], warmup)
    return work_out(sample, slot, batches, warmup, within, confidence).summary


def work_out(
    sample: Sample, slot: Ints, batches: Batches, warmup: float, within: float | None, confidence: float
) -> Workings:
    """Summarize a sample whose batches and warm-up are already chosen."""
    check_confidence(confidence)
    check_seconds("within", within)
    chosen = select(sample, slot, warmup, within)
    ordered = np.sort(chosen.latency.values)
    spells = find_spells(batches, chosen.latency, ordered, sample.tolerance)
    intervals = Intervals(batches, (1 - confidence) / 2, spells)
    stable = not (sample.unstable or keeps_rising(sample, warmup))

    rates = {name: intervals.rate(series) for name, series in chosen.rates.items()}
    extras = {name: intervals.mean(series, sample.unseen.get(name, 0)) for name, series in chosen.extras.items()}
    for name, series in chosen.ceilings.items():
        highest = intervals.mean(series, sample.unseen.get(name, 0)).high
        extras[name] = extras[name]._replace(high=max(extras[name].high, highest))
    if len(chosen.ages):
        slots, good = chosen.rates["success_rate"]
        hopeful = intervals.rate(Series(slots, good | chosen.open))
        rates["success_rate"] = rates["success_rate"]._replace(high=hopeful.high)
        # They are still making attempts and running up costs.
        extras = {name: row._replace(high=math.inf) for name, row in extras.items()}
    if stable:
        latency = _latency(chosen, ordered, intervals, sample)
    else:
        # More time can only make an overloaded system's rates worse, so their upper bounds stand.
        rates = {name: row._replace(low=0.0) if row.n else row for name, row in rates.items()}
        latency = dict.fromkeys(["mean", *QUANTILES], unknown(len(ordered)))
        extras = {name: row._replace(low=math.nan, high=math.nan) for name, row in extras.items()}

    rows = rates | latency | extras
    notes = [f"Arrivals in the first {duration(warmup)} are a warm-up, and are left out."] if warmup else []
    notes += chosen.notes + _gaps(rows, chosen, intervals, stable)
    return Workings(Summary(rows, tuple(notes), warmup, stable), sample, chosen, intervals)


def _latency(chosen: Selection, ordered: Floats, intervals: Intervals, sample: Sample) -> dict[str, Estimate]:
    n = len(ordered)
    if n > 1 and ordered[-1] - ordered[0] <= sample.tolerance and not sample.unseen:
        value = float(ordered[n // 2])
        rows = dict.fromkeys(["mean", *QUANTILES], Estimate(value, value, value, n))
    else:
        mean = intervals.mean(chosen.latency, sample.unseen.get("mean", 0))
        rows = {"mean": mean} | _quantiles(chosen.latency, ordered, intervals)
    return _allow_for_running(rows, chosen, intervals) if n and len(chosen.ages) else rows


def _allow_for_running(rows: dict[str, Estimate], chosen: Selection, intervals: Intervals) -> dict[str, Estimate]:
    """Widen latency rows for running executions, which may never succeed or may succeed last of all."""
    slots, good = chosen.rates["success_rate"]
    possible = good | chosen.open

    def quantiles_if_they_take(seconds: Floats | float) -> dict[str, Estimate]:
        values = np.empty(len(slots))
        values[good], values[chosen.open] = chosen.latency.values, seconds
        series = Series(slots[possible], values[possible])
        return _quantiles(series, np.sort(series.values), intervals)

    soonest, latest = quantiles_if_they_take(chosen.ages), quantiles_if_they_take(math.inf)
    mean = rows["mean"]
    so_far = float(chosen.latency.values.sum() + chosen.ages.sum()) / int(np.count_nonzero(possible))
    # A mean is given only if it hardly matters whether the time that they have taken so far is counted.
    widened = {"mean": mean._replace(estimate=so_far if mean.low <= so_far <= mean.high else math.nan, high=math.inf)}
    for name, worst in latest.items():
        estimate = worst.estimate if worst.estimate < math.inf else math.nan
        widened[name] = Estimate(estimate, min(rows[name].low, soonest[name].low), worst.high, mean.n)
    return widened


def _quantiles(series: Series, ordered: Floats, intervals: Intervals) -> dict[str, Estimate]:
    return {name: intervals.quantile(series, ordered, level) for name, level in QUANTILES.items()}


def _gaps(rows: dict[str, Estimate], chosen: Selection, intervals: Intervals, stable: bool) -> list[str]:
    """Return the reason for each figure that is missing."""
    arrivals, succeeded = rows["success_rate"].n, rows["mean"].n
    if not arrivals:
        return ["There are no executions to estimate from."]
    notes = [] if stable else [_UNSTABLE]
    if intervals.batches.kind == "one-off":
        notes.append(_ONE_OFF)
    if "on_time" in rows and not rows["on_time"].n:
        notes.append("No execution arrived early enough before the run stopped to tell whether it was on time.")
    notes += [_on_unknown(name, arrivals - rows[name].n, arrivals) for name in chosen.extras if rows[name].n < arrivals]
    if not succeeded:
        return [*notes, "No execution succeeded, so there are no durations."]
    if not stable:
        return notes
    if succeeded == 1:
        notes.append("One success gives no interval for the mean.")
    unbounded = []
    for name, level in QUANTILES.items():
        needed = math.ceil(math.log(intervals.tail) / math.log(level))
        if math.isnan(rows[name].estimate) and succeeded < needed:
            notes.append(
                f"Too few executions for {name}: it needs {needed:,} successes or more, and has {succeeded:,}."
            )
        elif rows[name].high == math.inf and not len(chosen.ages):
            unbounded.append(name)
    if unbounded:
        reason = "slow executions come in clusters, and this run saw too few"
        notes.append(f"There is no upper bound for {listed(unbounded)}: {reason}.")
    return notes


def _on_unknown(row: str, unknown_in: int, arrivals: int) -> str:
    name = row.replace("_", " ")
    if unknown_in == arrivals:
        return f"There is no figure for {name}, which the executions do not tell."
    return f"The figure for {name} leaves out {unknown_in:,} executions, where it is unknown."
