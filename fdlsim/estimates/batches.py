"""Groups of executions that are nearly independent of each other, and the error that their totals reveal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdlsim.estimates.sample import Floats, Ints, Sample

_MOST_BATCHES = 64
_FEWEST_BATCHES = 8
# Neighbouring batches that are more alike than this are too short.
_ALIKE = 0.2


class Series(NamedTuple):
    """The values behind one row. ``slot`` rises, and is equal across samples for executions on the same draws."""

    slot: Ints
    values: NDArray[Any]


class Error(NamedTuple):
    """The standard error of a mean, its degrees of freedom, and the skewness of that mean."""

    standard: float
    freedom: int
    skew: float


@dataclass(frozen=True)
class Batches:
    """What counts as one independent observation.

    ``edges`` are the slots at which batches begin and end. A ``"one-off"`` is a single replication of a world
    that changes by plan: no part of it repeats another, so its error is unknown.
    """

    kind: Literal["executions", "stretches", "replications", "one-off"]
    edges: Ints

    def shares(self, series: Series) -> Floats:
        """Return what each batch adds to the error of the series' mean. They sum to zero."""
        slot, values = series
        mean = values.sum() / len(values)
        if self.kind == "executions":
            shares = np.zeros(self.edges[-1])
            shares[slot] = (values - mean) / len(values)
            return shares
        bounds = np.searchsorted(slot, self.edges)
        counts = bounds[1:] - bounds[:-1]
        filled = counts > 0
        totals = np.zeros(len(counts))
        totals[filled] = np.add.reduceat(values, bounds[:-1][filled], dtype=float)
        return np.asarray((totals - mean * counts) / len(values))

    def lengthen(self, shares: Floats) -> Floats:
        """Merge stretches in pairs until neighbours are unrelated, and once more. Several rows are merged alike."""
        while self.kind == "stretches" and shares.shape[-1] > _FEWEST_BATCHES:
            alike = any(likeness(row) > _ALIKE for row in np.atleast_2d(shares))
            shares = shares[..., ::2] + shares[..., 1::2]
            if not alike:
                break
        return shares

    def error(self, shares: Floats) -> Error:
        """Return the error of the mean to which these shares belong."""
        if self.kind == "one-off" or len(shares) < 2:
            return Error(math.nan, 1, 0)
        shares = self.lengthen(shares)
        count, squares = len(shares), shares * shares
        total = float(squares.sum())
        variance = total * count / (count - 1)
        if self.kind == "stretches" and count == _FEWEST_BATCHES:
            # They can grow no longer, so allow for the likeness that is left, as in a first-order autoregression.
            left = min(max(likeness(shares), 0), 0.7)
            variance *= (1 + left) / (1 - left)
        skew = float((squares * shares).sum()) / total**1.5 if total > 1e-100 else 0
        if self.kind == "stretches":
            # A run shows least skew when it missed the long spells, just when the correction is needed most.
            # The factor was chosen by measuring coverage on queues at 80% load.
            skew *= 3
        return Error(math.sqrt(variance), count - 1, skew)


def likeness(values: Floats) -> float:
    """Return von Neumann's correlation of neighbours: near 0 for independent values, near 1 for a trend."""
    centred, steps = values - values.sum() / len(values), values[1:] - values[:-1]
    spread = float(centred @ centred)
    return 1 - float(steps @ steps) / (2 * spread) if spread else 0


def correlation(a: Floats, b: Floats) -> float:
    """Return the correlation of two sets of shares, or 0 if either does not vary."""
    scale = math.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum()) / scale if scale else 0


def lay_out(samples: Sequence[Sample], warmup: float) -> tuple[Batches, list[Ints]]:
    """Return batches common to the samples, and the slot of each of their arrivals."""
    firsts = [np.flatnonzero(np.diff(sample.replication, prepend=-1)) for sample in samples]
    sizes = [np.diff(first, append=len(sample)) for sample, first in zip(samples, firsts, strict=True)]
    names = [sample.replication[first] for sample, first in zip(samples, firsts, strict=True)]
    replications = np.unique(np.concatenate(names))
    stride = max(int(size.max(initial=0)) for size in sizes)
    slots = [
        np.arange(len(sample)) + np.repeat(np.searchsorted(replications, name) * stride - first, size)
        for sample, name, first, size in zip(samples, names, firsts, sizes, strict=True)
    ]
    edges = np.arange(len(replications) + 1) * stride
    if not any(sample.shared for sample in samples):
        return Batches("executions", edges), slots
    if any(sample.shared and not sample.steady for sample in samples):
        # A world that one sample alone has been seen in twice is still a one-off for the other.
        return Batches("replications" if min(map(len, names)) > 1 else "one-off", edges), slots
    if len(replications) >= _FEWEST_BATCHES:
        return Batches("replications", edges), slots
    start = min(int(np.argmax(sample.started >= warmup)) if len(sample) else 0 for sample in samples)
    # A power of two, so that stretches can be merged in pairs.
    count = min(_MOST_BATCHES, 2 ** int(math.log2(max(edges[-1] - start, 1))))
    return Batches("stretches", np.linspace(start, edges[-1], count + 1).astype(np.intp)), slots
