"""Whether a backlog recovers. It starts empty at second 0, and is given as its size after each change."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fdlsim.estimates.sample import Floats

# A backlog that formed in the last tenth of a run has had no chance to drain.
_SHORTEST_SHARE = 0.1
# How many standard deviations of a random walk count as more than chance.
_CHANCE = 3.0


def backlog_grows(times: ArrayLike, backlog: ArrayLike, end: float) -> float | None:
    """Return the growth per second of a backlog that is still growing at ``end``, or else None.

    ``end`` is the last arrival or the horizon: any backlog drains once arrivals stop.
    """
    stretch = _last_stretch(times, backlog, end)
    if stretch is None:
        return None
    at, size = stretch
    early, middle, late = _levels(at, size, end, [0.25, 0.5, 1])
    # Most of the growth must come after the first quarter, unlike a burst or a climb to a plateau.
    if late < _CHANCE * _noise(size) or late < 1.5 * early or late < 1.1 * middle or late < 0.8 * size.max():
        return None
    return float((late - early) / (0.75 * (end - at[0])))


def backlog_stuck_since(times: ArrayLike, backlog: ArrayLike, end: float) -> float | None:
    """Return when a backlog formed that has neither emptied since nor is draining at ``end``, or else None.

    Where timeouts take attempts off the queue, a retry storm levels off: it is stuck, but does not grow.
    """
    stretch = _last_stretch(times, backlog, end)
    if stretch is None:
        return None
    at, size = stretch
    middle, late = _levels(at, size, end, [0.5, 1])
    # An ordinary busy spell can be long too, but keeps coming close to empty.
    lowest = size[at >= (at[0] + end) / 2].min(initial=late)
    if end - at[0] < end / 4 or len(size) < 1000 or late < 0.8 * middle or lowest < 0.5 * max(middle, late):
        return None
    return float(at[0])


def _last_stretch(times: ArrayLike, backlog: ArrayLike, end: float) -> tuple[Floats, Floats] | None:
    """Return the changes since the backlog was last empty, if that was long enough before ``end`` to judge."""
    at, size = np.asarray(times, float), np.asarray(backlog, float)
    if at.shape != size.shape:
        raise ValueError(f"There are {at.size} times but {size.size} backlog sizes. Give one size for each time.")
    stop = int(np.searchsorted(at, end, side="right"))
    empty = np.flatnonzero(size[:stop] <= 0)
    start = int(empty[-1]) + 1 if len(empty) else 0
    if start >= stop or end - at[start] <= _SHORTEST_SHARE * end:
        return None
    return at[start:stop], size[start:stop]


def _levels(at: Floats, size: Floats, end: float, shares: list[float]) -> Floats:
    moments = end - (1 - np.array(shares)) * (end - at[0])
    return np.asarray(size[np.searchsorted(at, moments, side="right") - 1])


def _noise(size: Floats) -> float:
    """Return how far the same steps would carry a backlog if up and down were equally likely."""
    return math.sqrt(np.square(np.diff(size, prepend=0)).sum())
