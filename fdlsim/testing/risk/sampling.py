"""The probability that an invariant breaks, by importance sampling from a mixture of tilts.

Each run that breaks it counts for its true probability over its probability under the whole mixture. So the estimate is
unbiased whichever tilts there are, and modes that overlap are not counted twice. Good tilts only make it precise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

import numpy as np
from numpy.typing import NDArray

from fdlsim.results.execution import Execution
from fdlsim.testing.risk.draws import ChosenRuns, Course
from fdlsim.testing.risk.points import Prober
from fdlsim.testing.risk.search import RAREST, Mode, Search
from fdlsim.testing.risk.tilts import Anywhere, Tilt, Towards, lanes_of

_PLAIN, _ANYWHERE = 0.05, 0.1  # the least shares of the runs that go to these two tilts
_MOST_MODES = 120
_PILOT = 400  # runs in the first
_FEW_PILOTS = 8  # if the answer would cost no more than so many, no better mixture is looked for
_FEWEST, _FEWEST_IN_VAIN = 1000, 3000
_AIM = 0.12  # for the interval's reach, as a share of the estimate
_Z = 2.0


@dataclass(frozen=True)
class Likelihood:
    """The probability of breaking one invariant, and its parts.

    Attributes:
        untried: The part of ``high`` that allows for what the search never came to.
        modes: The probability of each.
        strays: Runs that belong to no mode, each with the probability that it stands for.
    """

    estimate: float
    low: float
    high: float
    untried: float
    modes: dict[Mode, float]
    strays: list[tuple[Course, float]]


@dataclass
class _Tally:
    """The runs that broke the invariant, out of ``count``."""

    count: int = 0
    weights: list[float] = field(default_factory=list)
    modes: list[Mode | None] = field(default_factory=list)
    kept: dict[int, Course] = field(default_factory=dict)  # by position: those of no mode, and the heavy ones
    credit: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))  # of each tilt

    @property
    def estimate(self) -> float:
        return math.fsum(self.weights) / self.count

    @property
    def reach(self) -> float:
        """How far the interval reaches. It has room for one more run like the heaviest."""
        variance = max(math.fsum(weight**2 for weight in self.weights) / self.count - self.estimate**2, 0)
        return _Z * math.sqrt(variance / self.count) + max(self.weights, default=0) / self.count


def likelihood(runs: ChosenRuns, is_broken: Callable[[Execution], bool], budget: int, seed: int) -> Likelihood:
    """Spend at most about ``budget`` runs, and fewer if they are long."""
    prober = Prober(runs, is_broken)
    search = Search(prober)
    search.run(budget / 4)
    sampler = _Sampler(prober, search, Random(seed))
    # Runs that have had a say in the mixture must not count towards the answer, so each round starts afresh.
    size = min(_PILOT, budget // 4)
    while True:
        effort = runs.effort
        pilot = sampler.sample(_Tally(), size)
        has_learnt, each = sampler.learn(pilot), (runs.effort - effort) / size
        affordable = int((budget - runs.effort) / each)
        wanted = _wanted(pilot, search)
        if affordable < 8 * size or (wanted < _FEW_PILOTS * size and not has_learnt):
            break
        size *= 2
    tally = sampler.sample(_Tally(), max(min(_FEWEST, affordable), 10))
    while (more := min(min(_wanted(tally, search), 3 * tally.count) - tally.count, (budget - runs.effort) // each)) > 0:
        sampler.sample(tally, int(more))
    return sampler.conclude(tally)


def _wanted(tally: _Tally, search: Search) -> float:
    """Return how many runs in all would give the precision that is aimed at."""
    if not tally.weights:  # where the search was cut short, or found something, only more runs can lower the bound
        return math.inf if search.untried > 1e-5 or search.modes else _FEWEST_IN_VAIN
    excess = (tally.reach / (_AIM * tally.estimate)) ** 2
    return tally.count * 1.1 * excess if excess > 1 else 0


class _Sampler:
    def __init__(self, prober: Prober, search: Search, random: Random) -> None:
        self._prober, self._search, self._random = prober, search, random
        self._aim_at_modes()

    def _aim_at_modes(self) -> None:
        prober, random = self._prober, self._random
        ranked = sorted(self._search.modes.values(), key=lambda mode: -mode.guess)
        self._left_out = math.fsum(mode.guess for mode in ranked[_MOST_MODES:])
        # Many durations, each a little slow, add up to more than their medians suggest. So less is tried as well.
        towards = [
            Towards(random, prober, mode, slowness)
            for mode in ranked[:_MOST_MODES]
            for slowness in ((1, 0.8, 0.6) if len(mode.point.slow) > 3 else (1,))
        ]
        self._tilts: list[Tilt] = [Tilt(random), Anywhere(random, prober.calm), *towards]
        self._share_out(np.array([tilt.mode.guess for tilt in towards]))

    def _share_out(self, merits: NDArray[np.float64]) -> None:
        """Give each mode runs by its merit, and by the root of that, since a guess may be far too low."""
        if not merits.sum():
            self._shares = np.array([0.5, 0.5, *merits])
            return
        shares = 0.6 * merits / merits.sum() + 0.3 * np.sqrt(merits) / np.sqrt(merits).sum() + 0.1 / len(merits)
        self._shares = np.array([_PLAIN, _ANYWHERE, *(1 - _PLAIN - _ANYWHERE) * shares])

    def sample(self, tally: _Tally, count: int) -> _Tally:
        if not tally.count:
            tally.credit = np.zeros(len(self._tilts))
        heavy = 0.0
        for tilt in self._random.choices(self._tilts, self._shares.tolist(), k=count):
            tilt.begin()
            course = self._prober.runs.run(tilt)
            if self._prober.is_broken(course.execution):
                weight, mode = self._weigh(course, tally)
                if mode is None or weight > heavy:
                    tally.kept[len(tally.weights)] = course
                heavy += weight / 200
                tally.weights.append(weight)
                tally.modes.append(mode)
        tally.count += count
        return tally

    def _weigh(self, course: Course, tally: _Tally) -> tuple[float, Mode | None]:
        """Return what a run counts for, and the mode that explains it best."""
        lanes = lanes_of(course)
        ratios = np.array([tilt.ratio(course, lanes) for tilt in self._tilts]).clip(max=1e300)
        densities = self._shares * ratios
        weight = 1 / float(densities.sum())
        tally.credit += weight * weight * densities
        # A tilt whose faults were never reached is as likely to give this run as chance is, and explains nothing.
        fits = [
            (tilt.mode.guess * ratio, position)
            for position, (tilt, ratio) in enumerate(zip(self._tilts, ratios.tolist(), strict=True))
            if isinstance(tilt, Towards) and (ratio > 1 or not (tilt.mode.point.faults or tilt.mode.point.slow))
        ]
        best = self._tilts[max(fits)[1]] if fits else None
        return weight, best.mode if isinstance(best, Towards) else None

    def learn(self, pilot: _Tally) -> bool:
        """Improve the mixture, and tell whether the pilot came upon a new mode."""
        total = math.fsum(pilot.weights)
        heavy = sorted((at for at in pilot.kept if pilot.weights[at] > 0.02 * total), key=lambda at: -pilot.weights[at])
        if [at for at in heavy[:5] if self._search.learn_from(pilot.kept[at])]:
            self._aim_at_modes()
            return True
        if total and len(self._tilts) > 2 and pilot.credit[2:].sum():
            earlier, earned = self._shares[2:], pilot.credit[2:]
            self._share_out(earlier / earlier.sum() + 2 * earned / earned.sum())
        return False

    def conclude(self, tally: _Tally) -> Likelihood:
        estimate, reach, calm = tally.estimate, tally.reach, self._prober.calm
        # Whatever the search has not tried, the plain runs would have met if it were common.
        untried = min(self._search.untried + self._left_out, 3 / (self._shares[0] * tally.count))
        unseen = RAREST if calm.draws else 0.0
        if not tally.weights:  # a mode that no run came upon is known only by its guess
            unseen += math.fsum(mode.guess for mode in self._search.modes.values())
        modes: dict[Mode, float] = {}
        for weight, mode in zip(tally.weights, tally.modes, strict=True):
            if mode is not None:
                modes[mode] = modes.get(mode, 0) + weight / tally.count
        strays = [(course, tally.weights[at] / tally.count) for at, course in tally.kept.items() if not tally.modes[at]]
        # The errors of such an estimate are lopsided, so the interval is even in ratio and not in difference.
        factor = math.exp(reach / estimate) if estimate else 1.0
        high = min(estimate * factor + untried + unseen, 1.0)
        return Likelihood(min(estimate, 1.0), min(estimate / factor, 1.0), high, untried, modes, strays)
