"""The search behind ``tune``: successive halving among candidates, and a pattern search where they are too many.

All candidates run on the same draws, at sizes that rise fourfold, and are ranked only against others of the same size.
Today's settings always compete, and run at every size, since each candidate's harms are measured against theirs.
"""

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fdlsim.estimates import Estimate, Verdict
from fdlsim.studies.assess import Assessor
from fdlsim.studies.grid import UNLISTED, Grid, Point, moved
from fdlsim.studies.harms import Objection, objections
from fdlsim.studies.objectives import Objective, Score
from fdlsim.studies.recovery import Collapse, first_collapse
from fdlsim.studies.trials import Merits, Trial

SMALL_SPACE = 256  # combinations that are all considered
MOST_TRIED = 1500
NEAR = 0.01  # the share by which objectives may differ and still be a tie
_SCATTERED = 48  # starting points in a larger space
_RANKING_SIZE = 16_000  # executions at which the order of the leaders is taken as known
_TELLING_MISSES = 30  # fewer expected misses than this are too few to give up on
_PATIENCE = 3  # candidates that may reach the cap undecided before the next ones are given up sooner


class CandidateSearch:
    """Finds the best candidate that seems to meet the target. What it has run is never run again.

    Attributes:
        trials: For each candidate, its runs at each level so far.
        out: The candidates that are ruled out.
        harmful: Those of them that do measurably more harm than today's settings, with the objections.
        collapses: What a stall did to each candidate that came far enough to be put to one.
    """

    def __init__(self, grid: Grid, objective: Objective, assessor: Assessor) -> None:
        self.grid, self.objective, self.assessor = grid, objective, assessor
        self.runner, self.target, self.growth = assessor.runner, assessor.target, assessor.sizes.growth
        self.trials: dict[Point, list[Trial]] = {}
        self.out: set[Point] = set()
        self.harmful: dict[Point, list[Objection]] = {}
        self.collapses: dict[Point, Collapse | None] = {}
        self._scores: dict[tuple[Point, int], Score] = {}
        self._pool = {grid.today, *(grid.points() if grid.size <= SMALL_SPACE else _scattered(grid))}
        for point in sorted(self._pool):
            grid.scenario(point)  # values that are each allowed may be refused together
        self._explored: set[Point] = set()
        self._at_the_cap = 0
        steps = (self.growth.glimpse * 4**k for k in range(16))
        self.sizes = [*(size for size in steps if size * 1.5 < self.growth.cap), self.growth.cap]
        # A rate below this would not be shown to meet the target even at the cap.
        self._provable = min(self.target + 1.96 * math.sqrt(self.target * (1 - self.target) / self.growth.cap), 1)
        self.ranking_level = sum(size < _RANKING_SIZE for size in self.sizes[:-1])

    def best(self) -> Point | None:
        """Return the winner among those that are not out, having looked around it for a better one."""
        while True:
            winner = self._winner()
            centres = {each for each in (winner, self._near_miss(winner)) if each and UNLISTED not in each}
            if self.grid.size <= SMALL_SPACE or centres <= self._explored or len(self.trials) >= MOST_TRIED:
                return self.grid.today if winner and self._today_is_as_good_as(winner) else winner
            for centre in centres - self._explored:
                self._explored.add(centre)
                self._pool.update(_around(self.grid, centre))

    def closest(self) -> Point:
        """Return the harmless candidate with the highest rate, for when none meets the target."""
        field: list[Point] = []
        for level in range(self.ranking_level + 1):
            self.run(field, level)
            field = [point for point, trials in self.trials.items() if len(trials) > level]
            field = sorted(set(field) - self.harmful.keys(), key=partial(self._by_rate, level))
            field = field[: _survivors(field)]
        return field[0]

    def run_dearer(self, winner: Point, count: int = 2) -> None:
        """Run the next dearer candidates, which the search had no need of, to show what more would buy."""
        known = self.objective.known
        dearer = [group for group in self._groups() if known(group[0]) > known(winner)][:count]
        nearest = [min(group, key=partial(math.dist, winner)) for group in dearer]
        for level in range(min(len(self.trials[winner]), self.ranking_level + 1)):
            self.run(nearest, level)

    def run(self, field: Iterable[Point], level: int) -> None:
        """Run those that have come as far as this level, and rule out the hopeless and the harmful."""
        today = self.grid.today
        points = [point for point in dict.fromkeys([today, *field]) if len(self.trials.get(point, ())) == level]
        extent = self.growth.at(self.sizes[level])
        for position, trial in self.runner.trials([(partial(self.grid.scenario, point), extent) for point in points]):
            self.trials.setdefault(points[position], []).append(trial)
        for point in points:
            merits = self.merits(point, level)
            if found := objections(merits.harms, self.merits(today, level).harms):
                self.harmful[point] = found
            if found or merits.wary.worst.high < self._provable or merits.wary.history_is_too_short(self.target):
                self.out.add(point)

    def merits(self, point: Point, level: int = -1) -> Merits:
        merits = self.trials[point][level].merits
        assert merits is not None
        return merits

    def rate(self, point: Point, level: int = -1) -> Estimate:
        """Return the rate at the worst end of what is unstated."""
        return self.merits(point, level).standing.worst

    def verdict(self, point: Point) -> Verdict:
        """Return what the search's own draws say of a candidate."""
        merits = self.merits(point)
        if point in self.collapses:
            return self.assessor.verdict(merits.standing, [self.collapses[point]])
        return self.assessor.verdict(merits.standing, None if merits.stalls and self.assessor.recovery else [])

    def score(self, point: Point, level: int = -1) -> Score:
        key = point, level % len(self.trials[point])
        if key not in self._scores:
            self._scores[key] = self.objective.score(point, self.trials[point][level])
        return self._scores[key]

    def _groups(self) -> list[list[Point]]:
        """Return the candidates in groups of equal known objective, cheapest first."""
        known = {point: _or(self.objective.known(point), math.inf) for point in sorted(self._pool)}
        if self.objective.measured:
            return [list(known)]
        return [list(group) for _, group in itertools.groupby(sorted(known, key=known.__getitem__), known.__getitem__)]

    def _winner(self) -> Point | None:
        for group in self._groups():
            while field := [point for point in group if point not in self.out]:
                if (leader := self._heat(field)) is not None:
                    return leader
        return None

    def _heat(self, field: list[Point]) -> Point | None:
        """Narrow a field to a leader that meets the target. Return None once any is out, since that frees a place."""
        for level in range(len(self.sizes)):
            self.run(field, level)
            if any(point in self.out for point in field):
                return None
            field = self._ranked(field, level)
            leader, score = field[0], self.score(field[0], level)
            standing = self.merits(leader, level).standing
            if standing.low >= self.target and not standing.unfilled and self._has_run_enough(field, level):
                return leader if self._recovers(leader) else None
            if level == len(self.sizes) - 1 or self._too_close(leader, level):
                self._at_the_cap += level == len(self.sizes) - 1
                self.out.add(leader)
                return None
            rivals = [point for point in field if not self.score(point, level).low > score.high]
            unranked = [point for point in field if self._unseen(point, level)]
            field = (
                list(dict.fromkeys(rivals[: _survivors(field)] + unranked)) if level < self.ranking_level else [leader]
            )
        raise AssertionError("the last level always decides")

    def _has_run_enough(self, field: list[Point], level: int) -> bool:
        """Whether the first of a ranked field may be taken as its leader."""
        leader = field[0]
        if level == len(self.sizes) - 1:
            return True
        if self.sizes[level] < self.growth.least / 2 or math.isnan(self.score(leader, level).value):
            return False
        # A rare harm takes as long a run to show as a close rival does.
        return level >= self.ranking_level or field == [self.grid.today]

    def _recovers(self, point: Point) -> bool:
        """Put a leader to one stall of each pool, and rule it out if it collapses. The confirmation tries more."""
        if self.assessor.recovery and point not in self.collapses:
            scenario, stalls = self.grid.scenario(point), self.merits(point).stalls
            self.collapses[point] = first_collapse(self.runner.results, scenario, stalls, [self.growth.extent.seed])
        if self.collapses.get(point):
            self.out.add(point)
        return point not in self.out

    def _today_is_as_good_as(self, winner: Point) -> bool:
        """Whether today's settings meet the target too, and a change would bring no gain that can be measured."""
        today, level = self.grid.today, len(self.trials[winner]) - 1
        now, then = self.merits(today, level), self.merits(winner, level)
        if today in self.out or not now.standing.low >= self.target or now.misses.exceed(then.misses):
            return False
        as_cheap = self.score(today, level).value <= self.score(winner, level).high
        return (as_cheap or self.objective.name == "misses") and self._recovers(today)

    def _unseen(self, point: Point, level: int) -> bool:
        """Whether a run was too short to show the objective: a high quantile, or something that seldom happens."""
        value = self.score(point, level).value
        return math.isnan(value) or (self.objective.measured and value == 0)

    def _too_close(self, point: Point, level: int) -> bool:
        """Whether to spare a candidate that looks bound to reach the cap undecided, as several have already."""
        target, trial = self.target, self.trials[point][level]
        if self._at_the_cap < _PATIENCE or trial.executions * (1 - target) < _TELLING_MISSES:
            return False
        rate = self.rate(point, level)
        return not rate.estimate - (rate.estimate - rate.low) * math.sqrt(self.sizes[level] / self.sizes[-1]) >= target

    def _near_miss(self, winner: Point | None) -> Point | None:
        """Return the best of those that would have won had they met the target. A better winner may lie near it."""
        price = math.inf if winner is None else self.score(winner, 0).value
        cheaper = [point for point in self.out if winner is None or self.score(point, 0).value < price]
        return min(cheaper, key=partial(self._by_rate, -1), default=None)

    def _ranked(self, field: list[Point], level: int) -> list[Point]:
        """Order by the objective. A saving that is both tiny and within the noise is not worth a lower rate."""
        price = {point: _or(self.score(point, level).value, math.inf) for point in field}
        best = self.score(min(field, key=price.__getitem__), level)
        tied = _or(best.value + min(best.high - best.value, NEAR * abs(best.value)), -math.inf)
        return sorted(field, key=lambda point: (max(price[point], tied), *self._by_rate(level, point)))

    def _by_rate(self, level: int, point: Point) -> tuple[Any, ...]:
        rows = self.trials[point][level].summary
        shares = self.rate(point, level).estimate, rows["success_rate"].estimate
        rest = rows["wasted_work"].estimate, self.score(point, level).value, rows["mean"].estimate
        return (
            *(-_or(share, 0) for share in shares),
            point != self.grid.today,
            *(_or(each, math.inf) for each in rest),
            point,
        )


def _or(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value


def _survivors(field: list[Point]) -> int:
    return max(2, math.ceil(len(field) / 4))


def _in_order(values: list[Any]) -> list[int]:
    """Return the positions of an axis so that neighbours are alike. None lifts a limit, so it comes last."""
    if not all(value is None or isinstance(value, numbers.Real) for value in values):
        return list(range(len(values)))
    return sorted(range(len(values)), key=lambda k: math.inf if values[k] is None else values[k])


def _scattered(grid: Grid) -> Iterator[Point]:
    """Yield a Latin hypercube, and the main diagonal, whose far end is often the surest to meet a target."""
    orders = [_in_order(values) for values in grid.axes.values()]
    rng = np.random.default_rng(0)
    shares = np.column_stack([(rng.permutation(_SCATTERED) + 0.5) / _SCATTERED for _ in orders]).tolist()
    for row in [*shares, *([share] * len(orders) for share in (0, 0.25, 0.5, 0.75, 1 - 1e-9))]:
        yield tuple(order[int(share * len(order))] for order, share in zip(orders, row, strict=True))


def _around(grid: Grid, centre: Point) -> Iterator[Point]:
    """Yield steps of every scale in one setting, and small trades between two."""
    orders = [_in_order(values) for values in grid.axes.values()]

    def stepped(point: Point, axis: int, by: int) -> Point:
        order = orders[axis]
        return moved(point, axis, order[min(max(order.index(point[axis]) + by, 0), len(order) - 1)])

    for axis, order in enumerate(orders):
        for by in {3, *(2**k for k in range(len(order).bit_length() + 1))}:
            yield from (stepped(centre, axis, by), stepped(centre, axis, -by))
    for one, other in itertools.permutations(range(len(orders)), 2):
        for far, near in itertools.product((-2, -1, 1, 2), (-1, 1)):
            yield stepped(stepped(centre, one, far), other, near)
