"""Which arrivals count towards each row. They are chosen by when they arrived, never by how they fared."""

import math
from dataclasses import dataclass

import numpy as np

from fdlsim.common.wording import duration
from fdlsim.estimates.batches import Series
from fdlsim.estimates.sample import Floats, Ints, Mask, Sample


@dataclass(frozen=True)
class Selection:
    """The series behind the rows of one sample.

    Attributes:
        rates: ``success_rate``, and ``on_time`` if there is a deadline.
        latency: Durations of the good executions.
        open: Which entries of ``success_rate`` were running at the horizon, and might yet succeed.
        ages: How long each of those had been running.
        notes: What was left out, or is unfinished.
    """

    rates: dict[str, Series]
    latency: Series
    extras: dict[str, Series]
    ceilings: dict[str, Series]
    open: Mask
    ages: Floats
    notes: list[str]


def select(sample: Sample, slot: Ints, warmup: float, within: float | None) -> Selection:
    """Return the series of the arrivals after the warm-up that the horizon left time for."""
    horizon = math.inf if sample.horizon is None else sample.horizon
    warm = sample.started >= warmup
    cutoff = _cutoff(sample, horizon)
    counted = warm & (sample.started < cutoff)
    slots, good, running = slot[counted], counted & sample.good, sample.running[counted]

    rates = {"success_rate": Series(slots, sample.good[counted])}
    if within is not None:
        judged = warm & (sample.started + within <= horizon + sample.tolerance)
        rates["on_time"] = Series(slot[judged], sample.on_time(within)[judged])

    notes = []
    if late := np.count_nonzero(warm) - len(slots):
        left_out = "are left out" if within is None else "count only towards the share on time"
        notes.append(
            f"The {late:,} arrivals after the first {duration(cutoff)} {left_out}: "
            "only the quick ones among them could finish before the run stopped."
        )
    if unfinished := np.count_nonzero(running):
        notes.append(
            f"{unfinished:,} of {len(slots):,} executions never finish, and count as not succeeded."
            if horizon == math.inf
            else f"{unfinished:,} of {len(slots):,} executions were still running when the run stopped. "
            "They count as not succeeded and as the slowest, though the ranges allow that they may yet succeed."
        )
    undecided = running & (horizon < math.inf)
    return Selection(
        rates=rates,
        latency=Series(slot[good], sample.duration[good]),
        extras={name: _known(Series(slots, values[counted])) for name, values in sample.extras.items()},
        ceilings={name: _known(Series(slots, values[counted])) for name, values in sample.ceilings.items()},
        open=undecided,
        ages=horizon - sample.started[counted][undecided],
        notes=notes,
    )


def _cutoff(sample: Sample, horizon: float) -> float:
    """Return the start of the oldest execution that is running only because it arrived late.

    Dropping just the running ones would keep the quick and lose the slow, so all later arrivals go with it.
    """
    if horizon == math.inf or not sample.running.any():
        return math.inf
    longest = float(sample.duration[~sample.running].max(initial=0))
    # In a world that changes by plan, the end of the run may be the part that matters.
    allowed = min(longest + sample.tolerance, horizon * (0.5 if sample.steady else 0.02))
    started = sample.started[sample.running]
    return float(started[started >= horizon - allowed].min(initial=math.inf))


def _known(series: Series) -> Series:
    missing = np.isnan(series.values)
    return Series(series.slot[~missing], series.values[~missing]) if missing.any() else series
