"""Durations of which some are only known to be longer than they look: Kaplan-Meier, and fits by likelihood."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

from fdlsim.common.muting import muted
from fdlsim.scenario.distributions import Distribution, Empirical, Exponential, Floats, Lognormal, Scipy, Spliced

Mask = NDArray[np.bool_]

_MOST_FITTED = 6000  # evenly spaced ranks of more say as much
_SHORTEST = 0.0005  # seconds: half the step of a history's clock
_MISFIT = 3.5  # standard errors between a family and the data, anywhere along the curve
_FAR_TAIL, _UNLIKELY = 50, 0.003  # the slowest attempts, and the chance below which a family cannot explain them
_RIVAL = 6.0  # points of AIC within which another family is not ruled out


def rounded(number: float, digits: int = 5) -> float:
    return float(f"{number:.{digits}g}")


class KaplanMeier:
    """The share of attempts still at work after each time at which any ended."""

    def __init__(self, seconds: Floats, ended: Mask) -> None:
        self.times, ends = np.unique(seconds[ended], return_counts=True)
        self.at_risk = len(seconds) - np.sort(seconds).searchsorted(self.times)
        self.survival = np.cumprod(1 - ends / self.at_risk)
        self.before = np.append(1.0, self.survival[:-1])[: len(ends)]
        self.variance = np.cumsum(ends / (self.at_risk * (self.at_risk - ends).clip(min=1)))  # Greenwood's, of the log
        self.longest = float(seconds.max())
        self._last_at_risk = int((seconds == self.longest).sum())

    def at(self, seconds: Any, side: Any = "right") -> Any:
        return np.append(1.0, self.survival)[self.times.searchsorted(seconds, side)]

    def agrees_with(self, survival: Any, since: float = 0.0) -> bool:
        """Tell whether a survival function describes the attempts that lasted past ``since``, rare slow ones too."""
        return self._misfit(survival, since) <= _MISFIT and not self._has_outliers(survival, since)

    def _has_outliers(self, survival: Any, since: float) -> bool:
        """A few cold starts hardly move the curve, but are far more than a smooth family would put out there."""
        far = (self.times > since) & (self.at_risk <= _FAR_TAIL)
        times, seen = self.times[far], self.at_risk[far]
        # Just short of each time, since the clock's rounding makes ties.
        expected = np.nan_to_num(survival(times - _SHORTEST)) * seen * self.at(since) / self.before[far]
        if cut_off := self.at(self.longest):  # so are those that were still at work when the history gave up
            beyond = np.nan_to_num(survival(self.longest)) * self._last_at_risk * self.at(since) / cut_off
            seen, expected = np.append(seen, self._last_at_risk), np.append(expected, beyond)
        return bool((stats.poisson.sf(seen - 1, expected) < _UNLIKELY).any())

    def _misfit(self, survival: Any, since: float) -> float:
        """Return how far a survival function strays, in standard errors, so that a miss in the tail counts too."""
        later, base = self.times > since, self.at(since)
        times, low, high, at_risk = (each[later] for each in (self.times, self.survival, self.before, self.at_risk))
        if (last := self.at(self.longest)) > 0:
            times, low, high = np.append(times, self.longest), np.append(low, last), np.append(high, last)
            at_risk = np.append(at_risk, self._last_at_risk)
        fitted = np.nan_to_num(survival(times)).clip(0, 1)
        gaps = np.arcsin(np.sqrt(fitted)) - np.arcsin(np.sqrt(fitted.clip(low / base, high / base)))
        return float((2 * np.abs(gaps) * np.sqrt(at_risk * base / high)).max(initial=0))

    def scores(self, seconds: Floats, ended: Mask) -> Floats:
        """Return the rank that each duration is expected to have, from -0.5 to 0.5."""
        after = self.at(seconds)
        return np.asarray(0.5 - np.where(ended, (self.at(seconds, "left") + after) / 2, after / 2))


@dataclass(frozen=True)
class Fitted:
    """``rivals`` are the scipy distributions that fit about as well, the chosen one included."""

    duration: float | Distribution
    curve: KaplanMeier
    rivals: tuple[Any, ...] = ()


def fit_duration(seconds: Floats, ended: Mask) -> Fitted:
    """Choose among a few families by AIC, or take the data itself with a fitted tail if the best of them misfits."""
    curve, finished = KaplanMeier(seconds, ended), seconds[ended]
    unseen = curve.at(curve.longest) > 0
    if (
        len(finished)
        and np.ptp(finished) <= 0.0021
        and curve.longest <= finished.max() + 0.0021
        and (not unseen or np.ptp(seconds) > 0.0021 or ended.all())
    ):
        return Fitted(rounded(float(np.median(finished)), 7), curve)
    if len(finished) < 5:
        if ended.all():
            return Fitted(Empirical([rounded(each) for each in finished]), curve)
        return Fitted(Exponential(rounded(max(seconds.sum(), _SHORTEST) / max(len(finished), 0.5))), curve)
    order = np.argsort(seconds, kind="stable")
    kept = order[((np.arange(min(len(order), _MOST_FITTED)) + 0.5) * max(1, len(order) / _MOST_FITTED)).astype(int)]
    sample = seconds[kept].clip(min=_SHORTEST), ended[kept]
    with muted(Warning), np.errstate(all="ignore"):  # optimisers try wild parameters
        ranked = _families(*sample) if sample[1].sum() >= 5 else []
        if ranked and curve.agrees_with(ranked[0][1].sf):
            rivals = tuple(each for score, each in ranked if score < ranked[0][0] + _RIVAL)
            return Fitted(_written(ranked[0][1]), curve, rivals)
        return Fitted(_spliced(seconds.clip(min=_SHORTEST), ended), curve)


def _families(seconds: Floats, ended: Mask) -> list[tuple[float, Any]]:
    """Return each family's penalised score and its fit, best first."""
    data = stats.CensoredData.right_censored(seconds, ~ended)
    median, spread = float(np.median(seconds)), max(float(np.log(seconds).std()), 0.01)
    # Each with its first guess and its penalty. That is AIC's, but a tie goes to the usual shape of latency.
    candidates: list[tuple[Any, list[float], dict[str, float], float]] = [
        (stats.lognorm, [spread], {"floc": 0, "scale": median}, 2),
        (stats.expon, [], {"floc": 0, "scale": median}, 2),
        (stats.gamma, [spread**-2], {"floc": 0, "scale": median * spread**2}, 4),
        (stats.weibull_min, [1 / spread], {"floc": 0, "scale": median}, 4),
        (stats.fisk, [1.8 / spread], {"floc": 0, "scale": median}, 4),
        (stats.lomax, [3], {"floc": 0, "scale": 4 * median}, 5),
    ]
    if ended.sum() >= 100:  # a floor under the latency, which fewer samples cannot pin down
        floor = seconds.min() / 2
        candidates.append((stats.lognorm, [spread], {"loc": floor, "scale": median - floor}, 7))
    ranked = []
    for family, shapes, rest, penalty in candidates:
        try:
            fitted = family(*family.fit(data, *shapes, **rest))
        except (stats.FitError, ValueError):
            continue
        score = penalty - 2 * (fitted.logpdf(seconds[ended]).sum() + fitted.logsf(seconds[~ended]).sum())
        if math.isfinite(score) and fitted.args[-2] >= 0:
            ranked.append((float(score), fitted))
    return sorted(ranked, key=lambda each: each[0])


def _written(fitted: Any) -> Distribution:
    *shapes, floor, scale = map(rounded, fitted.args)
    if fitted.dist.name == "expon":
        return Exponential(scale)
    if fitted.dist.name == "lognorm" and not floor:
        return Lognormal(scale, sigma=shapes[0])
    return Scipy(name=fitted.dist.name, args=shapes, keywords={"scale": scale} | ({"loc": floor} if floor else {}))


def _spliced(seconds: Floats, ended: Mask) -> Spliced:
    curve = KaplanMeier(seconds, ended)
    # The data speaks up to its slowest attempt. If that one ended, a next has one chance in n + 1 of being slower.
    beyond = curve.longest
    body = 1 - (float(curve.at(beyond)) or 1 / (len(seconds) + 1))
    grid = [*np.linspace(0, body, 81), *(1 - np.geomspace(1, max(1 - body, 1e-6), 41))]
    # Each of the slowest is a point of its own, so that no straight line joins the cold starts to the rest.
    shares = np.unique(np.clip([*grid, *(1 - curve.before[-_FAR_TAIL // 2 :])], 0, body))
    points = curve.times[(1 - curve.survival).searchsorted(shares + 1e-12).clip(max=len(curve.times) - 1)]
    return Spliced(
        shares=shares.round(7).tolist(),
        seconds=[*map(rounded, points.clip(max=beyond))],
        beyond=rounded(beyond),
        tail=_tail(seconds, ended, curve),
    )


def _tail(seconds: Floats, ended: Mask, curve: KaplanMeier) -> Lognormal:
    """Fit a lognormal to the longest stretch at the slow end that it describes."""
    finished = np.sort(seconds[ended])
    for share in (0.7, 0.5, 0.3, 0.15, 0.05, 0.01):
        since = float(finished[-min(len(finished), max(5, int(share * len(finished))))]) * (1 - 1e-9)
        later = seconds >= since
        ends, cuts = (np.log(seconds[later & which] / since) for which in (ended, ~ended))

        def cost(guess: Floats, ends: Floats = ends, cuts: Floats = cuts) -> float:
            start, spread = guess[0], math.exp(guess[1])  # `since` lies `start` deviations above the median
            seen = -((start + ends / spread) ** 2).sum() / 2 - len(ends) * guess[1]
            unseen = special.log_ndtr(-start - cuts / spread).sum()
            return float(special.log_ndtr(-start) - (seen + unseen) / (len(ends) + len(cuts)))

        start, spread = optimize.minimize(cost, [0.0, -0.5], bounds=[(-8, 6), (-5, 1.1)]).x
        tail = stats.lognorm(math.exp(spread), scale=since * math.exp(-start * math.exp(spread)))
        if curve.agrees_with(lambda times, tail=tail, since=since: tail.sf(times) / tail.sf(since), since):
            break
    return Lognormal(rounded(float(tail.median())), sigma=rounded(math.exp(spread)))


def persistence_of(firsts: Floats, retries: Floats, correlation: float) -> tuple[float, float]:
    """Return how far retries' scores follow those of their first attempts, and the standard error of that.

    A mock repeats the first duration with that probability and draws afresh otherwise, so it is the slope.
    Even a fresh draw follows the first by the ``correlation`` within an execution, and that part is taken off.
    """
    normal = special.ndtri((firsts + 0.5).clip(1e-6, 1 - 1e-6))
    fresh = special.ndtr(correlation * normal / math.sqrt(2 - correlation**2)) - 0.5
    firsts, retries = firsts - fresh, retries - fresh
    weight = float(firsts @ firsts)
    if len(firsts) < 10 or weight < 1e-9:
        return 0.0, math.inf
    slope = float(firsts @ retries) / weight
    return slope, math.sqrt(float(((firsts * (retries - slope * firsts)) ** 2).sum())) / weight
