"""Confidence intervals for a mean, a rate and a quantile."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdlsim.estimates.batches import Batches, Error, Series, correlation
from fdlsim.estimates.sample import Floats

# A run that was too slow also shows too much bunching, and a calm one too little, so the sizes behind a tail quantile's
# lower and upper bound are scaled. The factors were chosen by measuring each side's misses on queues at 80% load.
_LEAN = {0.95: (1.3, 0.5), 0.99: (1.4, 0.75)}


class Estimate(NamedTuple):
    """A figure, its interval, and how many executions it rests on. NaN is unknown; a ``high`` of inf is unbounded."""

    estimate: float
    low: float
    high: float
    n: int


def unknown(n: int) -> Estimate:
    """Return the estimate that says nothing."""
    return Estimate(math.nan, math.nan, math.nan, n)


def check_confidence(confidence: float) -> None:
    """Refuse a confidence level that is not a probability."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence is {confidence!r}, but must lie between 0 and 1, such as 0.95.")


class Spells(NamedTuple):
    """How slow executions bunch together: how many come at a time, and each batch's share of them."""

    size: float
    shares: Floats


@dataclass(frozen=True)
class Intervals:
    """Makes intervals for series that fall into the same batches. ``tail`` is the chance of missing on each side."""

    batches: Batches
    tail: float
    spells: Spells | None = None

    def mean(self, series: Series, unseen: float = 0.0) -> Estimate:
        """Return a mean, with Student's interval corrected for skewness, and room for an ``unseen`` event's size."""
        n = len(series.values)
        if not n:
            return unknown(0)
        mean = float(series.values.mean())
        below, above = self.margins(self.batches.error(self.batches.shares(series))) if n > 1 else (math.nan, math.nan)
        room = unseen * self.binomial(0, n / self.unseen_cluster(0))[1]
        below, above = np.maximum([below, above], room).tolist()
        low = 0.0 if mean < below and series.values.min() >= 0 else mean - below
        return Estimate(mean, low, mean + above, n)

    def rate(self, series: Series) -> Estimate:
        """Return the share of true values, with Clopper and Pearson's interval at the effective sample size."""
        n = len(series.values)
        if not n:
            return unknown(0)
        share = int(np.count_nonzero(series.values)) / n
        _, plain, wary = self._effective_sizes(series)
        # An effective size has caution built in, so the good side needs no more.
        high = self.binomial(share, plain, exact=self.batches.kind == "executions")[1]
        return Estimate(share, self.binomial(share, wary)[0], high, n)

    def quantile(self, series: Series, ordered: Floats, level: float) -> Estimate:
        """Return a quantile between two order statistics. ``ordered`` holds the series' values, sorted."""
        n = len(ordered)
        if max(level, 1 - level) ** n > self.tail:
            return unknown(n)
        estimate = float(ordered[math.ceil(round(level * n, 6)) - 1])
        if self.batches.kind == "one-off":
            return Estimate(estimate, math.nan, math.nan, n)
        first, last = self._ranks(Series(series.slot, series.values <= estimate), level)
        low = float(ordered[math.ceil(round(first * n, 6)) - 1]) if first > 0 else 0.0
        high = float(ordered[math.ceil(round(last * n, 6)) - 1]) if last <= 1 else math.inf
        return Estimate(estimate, min(low, estimate), max(high, estimate), n)

    def margins(self, error: Error) -> tuple[float, float]:
        """Return how far an interval reaches below and above a mean.

        A run that missed the long tail has both a low mean and a small spread, so that side needs more room.
        """
        t = self._student(error.freedom)
        lean = error.skew * (2 * t * t + 1) / 6
        return (t + max(-lean, 0)) * error.standard, (t + max(lean, 0)) * error.standard

    def binomial(self, share: float, size: float, *, exact: bool = True) -> tuple[float, float]:
        """Return Clopper and Pearson's bounds, or else Jeffreys's narrower ones, for a size that need not be whole."""
        return _binomial(share, size, self.tail, exact)

    def unseen_cluster(self, clusters: float) -> float:
        """Return how many events to expect at a time when only so many clusters of them were seen.

        Events too rare to show their own bunching are taken to bunch as slow executions do.
        """
        return 1 + (self.spells.size - 1) / (1 + (clusters / 10) ** 2) if self.spells else 1

    def _effective_sizes(self, series: Series) -> tuple[float, float, float]:
        """Return how many independent trials would tell as much (Korn and Graubard).

        The first size is as seen. The second allows for doubt about that, and the third is for the bad side.

        A run that missed the rare long spells looks both better and steadier than it is. So the bad side of
        whatever goes with slowness is sized by the spells of all slow executions, of which there are many more.
        """
        n, hits = len(series.values), int(np.count_nonzero(series.values))
        if self.batches.kind == "executions":
            return n, n, n
        if self.batches.kind == "one-off":
            return math.nan, math.nan, math.nan
        shares = self.batches.shares(series)
        error = self.batches.error(shares)
        seen = _cluster_size(error, hits, n)
        doubt = (self._student(error.freedom) / self._student(math.inf)) ** 2
        plain = max(seen * doubt, 1)
        wary = max(plain, self.unseen_cluster(min(hits, n - hits) / max(seen, 1)) * (doubt if hits in (0, n) else 1))
        if self.spells and correlation(shares, self.spells.shares) < -2 / math.sqrt(len(shares)):
            wary = max(wary, self.spells.size * doubt)
        return n / max(seen, 1), n / plain, n / wary

    def _ranks(self, below: Series, level: float) -> tuple[float, float]:
        """Return the ranks, as shares of the sample, between which a quantile lies (Woodruff)."""
        from scipy.special import bdtrik

        if self.batches.kind == "executions":
            n = len(below.values)
            first, last = bdtrik([self.tail, 1 - self.tail], n, level)
            return (math.floor(first) + 1) / n, min(math.ceil(last) + 1, n) / n
        seen, plain, wary = self._effective_sizes(below)
        lower, upper = _LEAN.get(level, (None, 1))
        size = plain if lower is None else min(seen * lower, len(below.values))
        first, last = self.binomial(level, size, exact=False)[0], self.binomial(level, wary * upper)[1]
        # The peak of a spell or two says little about how high the next will go.
        return first if first * plain >= 1 else 0, last if (1 - last) * wary >= 2 else math.inf

    def _student(self, freedom: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(min(freedom, 1e9), 1 - self.tail))


def _binomial(share: float, size: float, tail: float, exact: bool) -> tuple[float, float]:
    from scipy.special import betaincinv

    if math.isnan(size):
        return math.nan, math.nan
    hits, misses = share * size, (1 - share) * size
    near, far = (0, 1) if exact else (0.5, 0.5)
    low = float(betaincinv(hits + near, misses + far, tail)) if hits else 0.0
    high = float(betaincinv(hits + far, misses + near, 1 - tail)) if misses else 1.0
    return low, high


def with_sampling_error(rate: Estimate, size: float) -> Estimate:
    """Widen a simulated rate's interval, where the model itself was fitted to only ``size`` executions."""
    if size == math.inf or math.isnan(rate.estimate):
        return rate
    low, high = _binomial(rate.estimate, size, 0.025, exact=True)
    below = math.hypot(rate.estimate - rate.low, rate.estimate - low)
    above = math.hypot(rate.high - rate.estimate, high - rate.estimate)
    return rate._replace(low=max(rate.estimate - below, 0.0), high=min(rate.estimate + above, 1.0))


def find_spells(batches: Batches, latency: Series, ordered: Floats, tolerance: float) -> Spells | None:
    """Return how the slowest tenth of executions bunch together, where batches can show it."""
    if batches.kind in ("executions", "one-off") or not len(ordered):
        return None
    slow = latency.values > ordered[len(ordered) * 9 // 10] + tolerance
    shares = batches.shares(Series(latency.slot, slow))
    return Spells(max(_cluster_size(batches.error(shares), int(np.count_nonzero(slow)), len(slow)), 1), shares)


def _cluster_size(error: Error, hits: int, n: int) -> float:
    """Return by what factor dependence multiplies the variance of a rate."""
    return error.standard**2 * n**3 / (hits * (n - hits)) if 0 < hits < n else 1
