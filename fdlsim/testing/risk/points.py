"""One chosen run: a few faults, a few slow attempts, and everything else as usual."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

from fdlsim.results.execution import Execution
from fdlsim.testing.risk.draws import HIGHEST_SCORE, ChosenRuns, Course, Draw, Lane, Role, Spot, above, seconds_at

_JUST = 1e-4  # of a score
_FAR = HIGHEST_SCORE - _JUST
_MOST_RERUNS = 4


class Fault(NamedTuple):
    """An unusual option, or else running out of time: a score past ``limit``."""

    probability: float
    option: Hashable = None
    limit: float | None = None


Pattern = frozenset[tuple[Role, Hashable]]  # the faults of one lane


@dataclass(frozen=True, eq=False)
class Point:
    """``slow`` says how far each duration is from its usual one, in standard deviations. Below 0, it is quick."""

    faults: Mapping[Spot, Fault]
    slow: Mapping[Spot, float] = field(default_factory=dict)

    @property
    def distance(self) -> float:
        return math.hypot(*self.slow.values())

    @property
    def probability(self) -> float:
        """About how likely it is that these very attempts go so, or worse."""
        return math.prod(fault.probability for fault in self.faults.values()) * (
            above(self.distance) if self.slow else 1
        )

    def patterns(self) -> dict[Lane, Pattern]:
        lanes: defaultdict[Lane, set[tuple[Role, Hashable]]] = defaultdict(set)
        for spot, fault in self.faults.items():
            lanes[spot.lane].add((spot.role, fault.option if fault.limit is None else round(fault.limit, 2)))
        for spot, distance in self.slow.items():
            lanes[spot.lane].add((spot.role, "quick" if distance < 0 else "slow"))
        return {lane: frozenset(pattern) for lane, pattern in lanes.items()}

    def kind(self) -> frozenset[tuple[tuple[Hashable, Pattern], int]]:
        """Return what all the points share that differ only in which items or turns are struck."""
        return frozenset(Counter((lane.family, pattern) for lane, pattern in self.patterns().items()).items())

    def at(self, slow: Mapping[Spot, float], factor: float = 1.0) -> "Point":
        return Point(self.faults, {spot: factor * distance for spot, distance in slow.items()})


class Prober:
    """Runs points, and asks one invariant about them.

    Attributes:
        calm: The run in which nothing goes wrong.
    """

    def __init__(self, runs: ChosenRuns, is_broken: Callable[[Execution], bool]) -> None:
        self.runs, self.is_broken = runs, is_broken
        self._limits: dict[Hashable, float] = {}  # by spot, and for new spots by their role in any call
        self._usual_results: dict[str, Hashable] = {}
        self._point, self._everywhere = Point({}), 0.0
        self.calm = self.run(Point({}))
        self._end_loops()

    def run(self, point: Point, everywhere: float = 0.0) -> Course:
        """``everywhere`` is how slow each duration is that the point does not mention."""
        self._point, self._everywhere = point, everywhere
        for _ in range(_MOST_RERUNS):
            course = self.runs.run(self, with_limits=not point.slow and not everywhere)
            limited = [draw for draw in course.draws if draw.limit < math.inf]
            for draw in limited:
                self._limits[draw.spot] = self._limits[draw.spot.role[:3]] = draw.limit
            # One that ran out of time by accident, as its limit was not known yet, is kept within that next time.
            if not any(draw.score > draw.limit > -_FAR and draw.spot not in point.faults for draw in limited):
                break
        return course

    def breaks(self, point: Point) -> bool:
        return self.is_broken(self.run(point).execution)

    def usual_option(self, draw: Draw) -> Hashable:
        assert draw.options
        role = draw.spot.role
        usual = self._usual_results.get(role.state) if role.what == "result" else None
        return usual if usual is not None and usual in draw.options else next(iter(draw.options))

    def limit_of(self, spot: Spot) -> float:
        return self._limits.get(spot) or self._limits.get(spot.role[:3], math.inf)

    def score_at(self, point: Point, spot: Spot, distance: float) -> float:
        """A duration stays within its limit, unless passing that is one of the point's faults."""
        if (fault := point.faults.get(spot)) is not None:
            usual = -NormalDist().inv_cdf(fault.probability / 2)  # the median of those past the limit
            return usual + math.hypot(usual, max(distance, 0)) - abs(usual)
        limit = self.limit_of(spot)
        return distance if limit <= -_FAR else min(distance, limit - _JUST)

    def gain(self, point: Point, draw: Draw, low: float, high: float) -> float:
        """Return the seconds that a duration gains between two distances."""
        assert draw.distribution is not None
        first, second = (seconds_at(draw.distribution, self.score_at(point, draw.spot, each)) for each in (low, high))
        return second - first

    def _end_loops(self) -> None:
        """A poll's likeliest answer is "not yet". Its usual one must be that which gets it out of its loop."""
        polls = {
            d.spot.role.state: d for d in self.calm.draws if d.spot.role.what == "result" and d.site and d.site.loops
        }
        for state, draw in polls.items():
            lengths = {}
            for option in list(draw.options or ())[:20]:
                self._usual_results[state] = option
                course = self.run(Point({}))
                lengths[option] = not course.execution.succeeded, len(course.draws)
            self._usual_results[state] = min(lengths, key=lengths.__getitem__)
            self.calm = self.run(Point({}))

    # As a Chooser

    def pick(self, draw: Draw) -> Hashable:
        fault = self._point.faults.get(draw.spot)
        return fault.option if fault is not None and fault.option in (draw.options or ()) else self.usual_option(draw)

    def score(self, draw: Draw) -> float:
        return self.score_at(self._point, draw.spot, self._point.slow.get(draw.spot, self._everywhere))

    def share(self) -> float:
        return 0.5
