"""Ways of drawing a run that make rare things common, each of which knows by how much."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from random import Random
from statistics import NormalDist

from fdlsim.testing.risk.draws import Course, Draw, Lane, Role, Spot, above
from fdlsim.testing.risk.points import Prober
from fdlsim.testing.risk.search import Mode

Lanes = Mapping[Hashable, Iterable[Mapping[Role, Draw]]]  # a run's draws, by family, lane and role

_NORMAL = NormalDist()


def lanes_of(course: Course) -> Lanes:
    families: defaultdict[Hashable, defaultdict[Lane, dict[Role, Draw]]] = defaultdict(lambda: defaultdict(dict))
    for draw in course.draws:
        families[draw.spot.lane.family][draw.spot.lane][draw.spot.role] = draw
    return {family: lanes.values() for family, lanes in families.items()}


@dataclass(frozen=True)
class Lean:
    """How one draw is made. By itself, as the scenario would make it."""

    def pick(self, draw: Draw, random: Random) -> Hashable:
        assert draw.options
        return random.choices(list(draw.options), list(draw.options.values()))[0]

    def score(self, random: Random) -> float:
        return random.gauss()

    def ratio(self, draw: Draw) -> float:
        """Return how many times as likely it makes what was drawn."""
        return 1.0


_FAIR = Lean()


@dataclass(frozen=True)
class Forced(Lean):
    option: Hashable

    def pick(self, draw: Draw, random: Random) -> Hashable:
        return self.option if self.option in (draw.options or ()) else super().pick(draw, random)

    def ratio(self, draw: Draw) -> float:
        if not draw.options or self.option not in draw.options:
            return 1.0
        return 1 / draw.options[self.option] if draw.option == self.option else 0.0


@dataclass(frozen=True)
class Shifted(Lean):
    mean: float

    def score(self, random: Random) -> float:
        return random.gauss(self.mean)

    def ratio(self, draw: Draw) -> float:
        return math.exp(self.mean * (draw.score - self.mean / 2))


@dataclass(frozen=True)
class Past(Shifted):
    """Mostly past a limit, which is its ``mean``. The rest allows for a limit that moves from run to run."""

    _STRICT = 0.85

    def score(self, random: Random) -> float:
        if random.random() < self._STRICT:
            return -_NORMAL.inv_cdf(above(self.mean) * (1 - random.random()) * (1 - 1e-16))
        return super().score(random)

    def ratio(self, draw: Draw) -> float:
        strict = 1 / above(self.mean) if draw.score >= self.mean else 0.0
        return self._STRICT * strict + (1 - self._STRICT) * super().ratio(draw)


@dataclass(frozen=True)
class Unlucky(Lean):
    """With the given ``chance``, any unusual option or any unusual score, which is mostly a slow one."""

    chance: float
    _SLOW, _QUICK = NormalDist(3, 1.5), 0.2

    def pick(self, draw: Draw, random: Random) -> Hashable:
        return (
            random.choice(list(draw.options or ())[1:]) if random.random() < self.chance else super().pick(draw, random)
        )

    def score(self, random: Random) -> float:
        if random.random() >= self.chance:
            return random.gauss()
        slow = random.gauss(self._SLOW.mean, self._SLOW.stdev)
        return -slow if random.random() < self._QUICK else slow

    def ratio(self, draw: Draw) -> float:
        if draw.options is None:
            density = (1 - self._QUICK) * self._SLOW.pdf(draw.score) + self._QUICK * self._SLOW.pdf(-draw.score)
            unlucky = density / _NORMAL.pdf(draw.score)
        else:
            is_usual = draw.option == next(iter(draw.options))
            unlucky = 0.0 if is_usual else 1 / ((len(draw.options) - 1) * draw.options[draw.option])
        return 1 - self.chance + self.chance * unlucky


class Tilt:
    """A way of drawing a whole run, and the Chooser that does. By itself, it is the scenario's own."""

    def __init__(self, random: Random) -> None:
        self._random = random

    def begin(self) -> None:
        """A new run is about to be drawn."""

    def lean(self, spot: Spot) -> Lean:
        return _FAIR

    def ratio(self, course: Course, lanes: Lanes) -> float:
        """Return how many times as likely it makes this run."""
        return 1.0

    def pick(self, draw: Draw) -> Hashable:
        return self.lean(draw.spot).pick(draw, self._random)

    def score(self, draw: Draw) -> float:
        return self.lean(draw.spot).score(self._random)

    def share(self) -> float:
        return self._random.random()


class Anywhere(Tilt):
    """A little of everything goes wrong, which finds what the search has missed."""

    def __init__(self, random: Random, calm: Course) -> None:
        super().__init__(random)
        self._first = Unlucky(min(0.25, 2 / max(len(calm.draws), 1)))
        self._retry = Unlucky(0.35)

    def lean(self, spot: Spot) -> Lean:
        return self._first if spot.role.call == 1 else self._retry

    def ratio(self, course: Course, lanes: Lanes) -> float:
        return math.prod(self.lean(draw.spot).ratio(draw) for draw in course.draws)


class Towards(Tilt):
    """Leans towards one mode. Where that struck k of n lanes, it strikes each with probability k / n."""

    def __init__(self, random: Random, prober: Prober, mode: Mode, slowness: float = 1.0) -> None:
        super().__init__(random)
        self.mode = mode
        self._struck: dict[Lane, Mapping[Role, Lean]] = {}
        self._patterns: defaultdict[Hashable, list[tuple[float, dict[Role, Lean]]]] = defaultdict(list)
        counts = Counter((lane.family, tuple(leans.items())) for lane, leans in _leans(prober, mode, slowness).items())
        for (family, pattern), count in counts.items():
            lanes = max(_lanes_with(course, family, pattern[0][0]) for course in (mode.course, prober.calm))
            self._patterns[family].append((count / max(lanes, count), dict(pattern)))
        for family, patterns in self._patterns.items():
            total = max(sum(chance for chance, _ in patterns), 1)
            self._patterns[family] = [(chance / total, leans) for chance, leans in patterns]

    def begin(self) -> None:
        self._struck = {}

    def lean(self, spot: Spot) -> Lean:
        if spot.lane not in self._struck:
            self._struck[spot.lane], left = {}, self._random.random()
            for chance, leans in self._patterns.get(spot.lane.family, ()):
                if 0 <= left < chance:
                    self._struck[spot.lane] = leans
                left -= chance
        return self._struck[spot.lane].get(spot.role, _FAIR)

    def ratio(self, course: Course, lanes: Lanes) -> float:
        ratio = 1.0
        for family, patterns in self._patterns.items():
            spared = max(1 - sum(chance for chance, _ in patterns), 0.0)
            for draws in lanes.get(family, ()):
                ratio *= spared + sum(chance * _ratio_in(leans, draws) for chance, leans in patterns)
                if not ratio:
                    return 0.0
        return ratio


def _ratio_in(leans: Mapping[Role, Lean], draws: Mapping[Role, Draw]) -> float:
    ratio = 1.0
    for role, lean in leans.items():
        if role in draws and not (ratio := ratio * lean.ratio(draws[role])):
            break
    return ratio


def _leans(prober: Prober, mode: Mode, slowness: float) -> dict[Lane, dict[Role, Lean]]:
    point, lanes = mode.point, defaultdict[Lane, dict[Role, Lean]](dict)
    for spot in (draw.spot for draw in mode.course.draws):
        fault = point.faults.get(spot)
        if spot in point.slow:
            # Rounded, so that lanes which are nearly alike count as alike.
            lanes[spot.lane][spot.role] = Shifted(round(prober.score_at(point, spot, slowness * point.slow[spot]), 1))
        elif fault is not None:
            lanes[spot.lane][spot.role] = Forced(fault.option) if fault.limit is None else Past(fault.limit)
    return lanes


def _lanes_with(course: Course, family: Hashable, role: Role) -> int:
    return sum(draw.spot.role == role and draw.spot.lane.family == family for draw in course.draws)
