"""The search for the ways in which an invariant breaks: sets of faults, likeliest first, each with slow attempts."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from statistics import NormalDist

from fdlsim.testing.risk.draws import Course, Draw, Lane, Spot, above
from fdlsim.testing.risk.points import Fault, Pattern, Point, Prober
from fdlsim.testing.risk.sharpening import durations_of, nearest_on_ray, sharpened, steepest, without_needless_faults

RAREST = 1e-11  # below which nothing is looked for
_LEFT_OVER = 0.02  # of what was found, that may remain untried
_FINEST = 0.001  # of what was found, below which a slow run is not looked for
_THOROUGH = 12  # of the likeliest sets, in which every kind of slow attempt is tried


@dataclass(frozen=True, eq=False)
class Mode:
    """One way of breaking the invariant, with its likeliest run and a first guess at its probability."""

    point: Point
    course: Course
    guess: float


class Search:
    """Items of a Map, and turns of a loop, are taken to be alike, so that one stands for them all.

    Attributes:
        untried: At most how likely the sets of faults are that were never tried.
    """

    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self.modes: dict[Hashable, Mode] = {}
        self._waiting: list[tuple[float, int, Point]] = [(-1.0, 0, Point({}))]
        self._seen: set[Hashable] = set()
        self._sufficient: list[list[tuple[Hashable, Pattern]]] = []  # sets that break it with no slow attempt
        self._tried, self._found = 0, 0.0
        self.untried = 1.0

    def run(self, most_effort: float) -> None:
        while self._waiting and self.untried > max(_LEFT_OVER * self._found, RAREST):
            if self._prober.runs.effort >= most_effort:
                break
            negated, _, point = heapq.heappop(self._waiting)
            self.untried += negated
            if not self._holds_a_sufficient_set(point):
                self._try(point, -negated)
        self.untried = math.fsum(-negated for negated, _, point in self._waiting)

    def learn_from(self, course: Course) -> bool:
        """Add the mode of a run that sampling came upon, and tell whether it is new."""
        prober, faults, slow = self._prober, {}, {}
        for draw in course.draws:
            limit = prober.limit_of(draw.spot)
            if draw.options and draw.option != prober.usual_option(draw):
                faults[draw.spot] = Fault(draw.options[draw.option], draw.option)
            elif not draw.options and draw.score > limit:
                faults[draw.spot] = Fault(above(limit), limit=limit)
                slow[draw.spot] = math.sqrt(max(draw.score**2 - limit**2, 0))
            elif not draw.options:
                slow[draw.spot] = draw.score
        point = Point(faults, slow)
        return prober.breaks(point) and self._add(sharpened(prober, point), ways=1)

    def _try(self, point: Point, probability: float) -> None:
        course = self._prober.run(point)
        if not point.faults.keys() <= {draw.spot for draw in course.draws}:
            return  # one fault has kept another from being reached, so this is a smaller set
        self._tried += 1
        if self._prober.is_broken(course.execution):
            least = without_needless_faults(self._prober, point)
            self._add(least, probability / point.probability if least.faults == point.faults else 1)
            self._sufficient.append([(lane.family, pattern) for lane, pattern in least.patterns().items()])
            return
        finest = max(_FINEST * self._found, RAREST / 10)
        reach = -NormalDist().inv_cdf(finest / probability) if probability > 4 * finest else 0.0
        if reach and durations_of(course):
            self._try_slow(point, reach, probability / point.probability)
            self._try_quick(point, course, reach, probability / point.probability)
        for larger, chance in self._with_one_more(point, course, self._harmless_in_bulk(point, course, reach)):
            if (kind := larger.kind()) not in self._seen:
                self._seen.add(kind)
                heapq.heappush(self._waiting, (-probability * chance, len(self._seen), larger))
                self.untried += probability * chance

    def _add(self, point: Point, ways: float) -> bool:
        """Keep a point, and tell whether it is a new mode. ``ways`` counts the points that are like it."""
        if point.kind() in self.modes or not self._prober.is_broken((course := self._prober.run(point)).execution):
            return False
        mode = self.modes[point.kind()] = Mode(point, course, min(ways * point.probability, 1))
        self._found += mode.guess
        return True

    def _holds_a_sufficient_set(self, point: Point) -> bool:
        """Such a point belongs to a known mode, whose sampling lets any other fault happen as it will."""
        lanes = [(lane.family, pattern) for lane, pattern in point.patterns().items()]
        return any(_is_within(smaller, lanes) for smaller in self._sufficient)

    # Faults

    def _harmless_in_bulk(self, point: Point, course: Course, reach: float) -> set[Hashable]:
        """Return the families with one struck lane, whose faults do no harm even if all its lanes have them."""
        struck = Counter(lane.family for lane in point.patterns())
        harmless = set()
        for family in (family for family, count in struck.items() if count == 1):
            lanes = {draw.spot.lane for draw in course.draws if draw.spot.lane.family == family}
            own = [(spot.role, fault) for spot, fault in point.faults.items() if spot.lane.family == family]
            bulk = Point({**point.faults, **{Spot(lane, role): fault for lane in lanes for role, fault in own}})
            if len(lanes) > 2 and not self._prober.is_broken(self._prober.run(bulk, everywhere=reach).execution):
                harmless.add(family)
        return harmless

    def _with_one_more(self, point: Point, course: Course, harmless: set[Hashable]) -> Iterator[tuple[Point, float]]:
        """Yield each larger set, and how much less likely it is. That counts every lane that is alike."""
        patterns, nothing = point.patterns(), frozenset[tuple[Hashable, Hashable]]()
        first: dict[Hashable, tuple[Spot, Fault]] = {}
        alike: Counter[Hashable] = Counter()
        for draw in _after_the_last_fault(point, course):
            is_needless = draw.spot.lane.family in harmless and draw.spot.lane not in patterns
            for fault in () if is_needless else self._faults_of(draw):
                key: Hashable = draw.spot.lane.family, patterns.get(draw.spot.lane, nothing), draw.spot.role, fault
                first.setdefault(key, (draw.spot, fault))
                alike[key] += 1
        for key, (spot, fault) in first.items():
            larger = Point({**point.faults, spot: fault})
            # Of several lanes that end up the same, any might have been struck last.
            twins = _twins(larger, spot.lane) if alike[key] > 1 else 1
            yield larger, fault.probability * alike[key] / twins

    def _faults_of(self, draw: Draw) -> list[Fault]:
        if draw.options:
            return [Fault(chance, option) for option, chance in draw.options.items() if option != draw.option]
        return [Fault(above(draw.limit), limit=draw.limit)] if draw.score < draw.limit < math.inf else []

    # Slow and quick attempts

    def _try_slow(self, point: Point, reach: float, ways: float) -> None:
        """Look for slow attempts that break the invariant, out to the distance at which they cease to matter."""
        prober, is_thorough = self._prober, self._tried <= _THOROUGH
        # With every attempt that slow at once, anything breaks that a few of them could.
        corner = prober.run(point, everywhere=reach)
        corner_breaks = prober.is_broken(corner.execution)
        if not corner_breaks and not is_thorough:
            return
        draws = sorted(durations_of(corner).values(), key=lambda draw: -prober.gain(point, draw, 0, reach))
        culprits = self._try_one_slow(point, draws, reach, ways, most=20 if is_thorough else 3)
        if corner_breaks and is_thorough:
            self._try_many_slow(point, draws, reach, ways)
        elif corner_breaks and not culprits:
            several = point.at(steepest(prober, point, draws, {draw.spot: reach / 2 for draw in draws}), reach)
            if prober.breaks(several):
                self._add(sharpened(prober, several), ways)

    def _try_one_slow(self, point: Point, draws: list[Draw], reach: float, ways: float, most: int) -> int:
        found = 0
        for spots in _alike(point, draws)[:most]:
            slow = point.at({spots[0]: reach})
            if self._prober.breaks(slow):
                found += 1
                slow = nearest_on_ray(self._prober, slow)
                if without_needless_faults(self._prober, slow).faults == slow.faults:
                    self._add(slow, ways * len(spots))
        return found

    def _try_many_slow(self, point: Point, draws: list[Draw], reach: float, ways: float) -> None:
        """Each time, leave out the slowest of the last, so that another branch or another task gets its turn."""
        slow = {draw.spot: reach for draw in draws}
        for _ in range(4):
            # Light tails are slow all together, and heavy ones one at a time. Both are kept, for sampling to judge.
            evenly = sharpened(self._prober, point.at(slow), turns=0)
            found = sharpened(self._prober, evenly)
            self._add(found, ways)
            self._add(evenly, ways)
            if not found.slow:
                return
            slowest = max(found.slow, key=found.slow.__getitem__)
            slow = {spot: reach for spot in slow if spot.role.state != slowest.role.state}
            if not slow or not self._prober.breaks(point.at(slow)):
                return

    def _try_quick(self, point: Point, course: Course, reach: float, ways: float) -> None:
        """Look for races: every attempt quick, or one quick, or one slow against all the others quick."""
        draws = durations_of(course)
        all_quick = dict.fromkeys(draws, -reach)
        starts = [(all_quick, 1)]
        if self._tried <= _THOROUGH and len(draws) > 1:
            for spots in _alike(point, draws.values())[:20]:
                starts += ({spots[0]: -reach}, len(spots)), (all_quick | {spots[0]: reach}, len(spots))
        for start, count in starts:
            if self._prober.breaks(point.at(start)):
                race = nearest_on_ray(self._prober, point.at(start))
                if not self._prober.breaks(race.at({spot: each for spot, each in race.slow.items() if each > 0})):
                    self._add(sharpened(self._prober, race), ways * count)


def _alike(point: Point, draws: Iterable[Draw]) -> list[list[Spot]]:
    """Group the draws that differ only in their item or turn."""
    patterns, groups = point.patterns(), defaultdict[Hashable, list[Spot]](list)
    for spot in (draw.spot for draw in draws):
        groups[spot.lane.family, patterns.get(spot.lane), spot.role].append(spot)
    return list(groups.values())


def _after_the_last_fault(point: Point, course: Course) -> Iterator[Draw]:
    """Yield the draws that follow all the faults of their own lane, so that each set is built in one order."""
    left = Counter(spot.lane for spot in point.faults)
    for draw in course.draws:
        if draw.spot in point.faults:
            left[draw.spot.lane] -= 1
        elif not left[draw.spot.lane]:
            yield draw


def _twins(point: Point, lane: Lane) -> int:
    patterns = point.patterns()
    return sum(other.family == lane.family and pattern == patterns[lane] for other, pattern in patterns.items())


def _is_within(smaller: list[tuple[Hashable, Pattern]], larger: list[tuple[Hashable, Pattern]]) -> bool:
    """Tell whether each lane's faults are among those of a different lane of the larger set."""
    left = list(larger)
    for family, pattern in smaller:
        match = next((each for each in left if each[0] == family and pattern <= each[1]), None)
        if match is None:
            return False
        left.remove(match)
    return True
