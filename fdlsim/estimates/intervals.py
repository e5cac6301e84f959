"""Confidence intervals for a mean, a rate and a quantile."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdlsim.estimates.batches import Batches, Error, Series
from fdlsim.estimates.sample import Floats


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


@dataclass(frozen=True)
class Intervals:
    """Makes intervals for series that fall into the same batches.

    ``tail`` is the chance of missing on each side. ``cluster`` is how many slow executions come together,
    which stands in for the clustering of events too rare to show their own.
    """

    batches: Batches
    tail: float
    cluster: float = 1

    def mean(self, series: Series) -> Estimate:
        """Return a mean, with Student's interval corrected for skewness."""
        n = len(series.values)
        if not n:
            return unknown(0)
        mean = float(series.values.mean())
        below, above = self.margins(self.batches.error(self.batches.shares(series))) if n > 1 else (math.nan, math.nan)
        return Estimate(mean, mean - below, mean + above, n)

    def rate(self, series: Series) -> Estimate:
        """Return the share of true values, with Clopper and Pearson's interval at the effective sample size."""
        n = len(series.values)
        if not n:
            return unknown(0)
        share = int(np.count_nonzero(series.values)) / n
        return Estimate(share, *self.binomial(share, self._effective_size(series)), n)

    def quantile(self, series: Series, ordered: Floats, level: float) -> Estimate:
        """Return a quantile between two order statistics. ``ordered`` holds the series' values, sorted."""
        n = len(ordered)
        if max(level, 1 - level) ** n > self.tail:
            return unknown(n)
        estimate = float(ordered[math.ceil(round(level * n, 6)) - 1])
        size = self._effective_size(Series(series.slot, series.values > estimate))
        if math.isnan(size):
            return Estimate(estimate, math.nan, math.nan, n)
        first, last = self._ranks(level, size)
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

    def binomial(self, share: float, size: float) -> tuple[float, float]:
        """Return Clopper and Pearson's bounds, for a size that need not be whole."""
        from scipy.special import betaincinv

        if math.isnan(size):
            return math.nan, math.nan
        hits, misses = share * size, (1 - share) * size
        low = float(betaincinv(hits, misses + 1, self.tail)) if hits else 0.0
        high = float(betaincinv(hits + 1, misses, 1 - self.tail)) if misses else 1.0
        return low, high

    def clustering(self, seen: float, clusters: float) -> float:
        """Return the cluster size to assume after seeing so many clusters of size ``seen``."""
        return seen + max(self.cluster - seen, 0) / (1 + (clusters / 10) ** 2)

    def _effective_size(self, series: Series) -> float:
        """Return how many independent trials would tell as much as these (Korn and Graubard)."""
        n = len(series.values)
        if self.batches.kind == "executions":
            return n
        seen, error = cluster_size(self.batches, series)
        hits = int(np.count_nonzero(series.values))
        cluster = self.clustering(seen, min(hits, n - hits) / seen)
        return n / cluster * (self._student(math.inf) / self._student(error.freedom)) ** 2

    def _ranks(self, level: float, size: float) -> tuple[float, float]:
        """Return the ranks, as shares of the sample, between which a quantile lies."""
        from scipy.special import bdtrik

        if self.batches.kind != "executions":
            low, high = self.binomial(level, size)
            return low if (1 - level) ** size <= self.tail else 0, high if level**size <= self.tail else math.inf
        n = int(size)
        first, last = bdtrik([self.tail, 1 - self.tail], n, level)
        return (math.floor(first) + 1) / n, min(math.ceil(last) + 1, n) / n

    def _student(self, freedom: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(min(freedom, 1e9), 1 - self.tail))


def cluster_size(batches: Batches, series: Series) -> tuple[float, Error]:
    """Return by what factor, 1 or more, dependence multiplies the variance of a rate, and that rate's error."""
    n = len(series.values)
    share = int(np.count_nonzero(series.values)) / n
    error = batches.error(batches.shares(series))
    return max(error.standard**2 * n / (share * (1 - share) or 1), 1), error
