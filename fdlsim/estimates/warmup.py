"""When a shared world that began empty has settled, and whether it does at all."""

import math

import numpy as np

from fdlsim.estimates.batches import likeness
from fdlsim.estimates.sample import Floats, Sample

_STEPS = 100
_FEWEST_ARRIVALS = 100


def choose_warmup(sample: Sample) -> float:
    """Return the seconds to leave out: those asked for, or else those that only the world's beginning explains."""
    if not sample.shared:
        return 0
    return max(sample.least_warmup, _while_rising(sample)) if sample.warmup is None else sample.warmup


def _while_rising(sample: Sample) -> float:
    """Return the seconds in which latency is still rising from empty.

    This is MSER with two restraints. An empty system is a fast one, so the cut never passes the point at which
    latency first reaches its average; and it never takes more than its share of failures.
    """
    if not sample.steady:
        return 0
    times, levels = _latency_over_time(sample.started[sample.good], sample.duration[sample.good], _STEPS)
    if not len(levels) or np.ptp(levels) <= sample.tolerance:
        return 0
    levels = levels - levels.mean()
    longest = min(int(np.argmax(levels >= 0)), len(levels) // 2)
    left = np.arange(len(levels), 0, -1)
    sums, squares = np.cumsum(levels[::-1])[::-1], np.cumsum(levels[::-1] ** 2)[::-1]
    cut = int(np.argmin(((squares - sums**2 / left) / left**2)[: longest + 1]))
    if not cut:
        return 0
    early, failed = sample.started < times[cut], ~(sample.good | sample.running)
    expected = failed[~early].mean() * np.count_nonzero(early)
    return 0 if np.count_nonzero(failed & early) > expected + 2 * math.sqrt(expected) else float(times[cut])


def keeps_rising(sample: Sample, warmup: float) -> bool:
    """Return whether latency climbs through the whole run, though nothing in the world changes."""
    if not (sample.shared and sample.steady):
        return False
    counted = sample.good & (sample.started >= warmup)
    _, levels = _latency_over_time(sample.started[counted], sample.duration[counted], 20)
    if len(levels) < 10 or likeness(levels) < 0.8:
        return False
    first, second, _, last = (float(part.mean()) for part in np.array_split(levels, 4))
    return last > 1.1 * max(first, second) + sample.tolerance


def _latency_over_time(started: Floats, duration: Floats, steps: int) -> tuple[Floats, Floats]:
    """Return the start and mean latency of each equal step of time that has arrivals, over all replications."""
    if len(started) < _FEWEST_ARRIVALS or not np.ptp(started):
        return np.empty(0), np.empty(0)
    first = started.min()
    width = (started.max() - first) / steps * (1 + 1e-12)
    step = ((started - first) / width).astype(np.intp)
    counts = np.bincount(step)
    filled = np.flatnonzero(counts)
    return first + filled * width, np.bincount(step, duration)[filled] / counts[filled]
