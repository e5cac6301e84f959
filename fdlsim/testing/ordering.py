"""Making a container's branches or items finish in a chosen order. Tasks are hurried, as slowing one is a fault."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, permutations

from fdlsim.histories.starts import set_cold_start
from fdlsim.runtime.attempts import Attempt
from fdlsim.scenario.plans import Plan
from fdlsim.testing.outline import Container
from fdlsim.testing.twists import CallKey

ALL_ORDERS_UP_TO = 4  # lanes
MOST_INTERLEAVINGS = 100
_GAP = 1e-6  # seconds between ends that are put in order


def lane_of(container: Container, state: str, item: Sequence[int]) -> int | None:
    """Return the branch or the item in which a task runs, or None if it is outside the container."""
    if state not in container.branches:
        return None
    branch = container.branches[state]
    return item[container.depth] if branch is None and container.depth < len(item) else branch or 0


def orders_of(count: int) -> list[list[int]]:
    lanes = list(range(count))
    if count <= ALL_ORDERS_UP_TO:
        return [*map(list, permutations(lanes))]
    return [*(lanes[first:] + lanes[:first] for first in lanes), lanes[::-1]]


def tasks_by_lane(container: Container, width: int, reached: Iterable[CallKey]) -> tuple[int, ...]:
    """Count the tasks that each lane called. A Map's items are alike, so two of them stand for all."""
    is_map = None in container.branches.values()
    lanes = Counter(
        lane_of(container, state, item)
        for state, item, call in reached
        if call == 1 and not any(item[: container.depth])
    )
    return tuple(lanes[lane] for lane in range(min(width, 2) if is_map else width))


def interleavings(counts: Sequence[int]) -> list[list[int]]:
    """Return the ways in which lanes with so many tasks can take turns, or a fixed sample if there are too many.

    Those in which each lane runs whole are orders, and are left out.
    """
    turns = [lane for lane, count in enumerate(counts) for _ in range(count)]
    if math.factorial(len(turns)) <= MOST_INTERLEAVINGS * math.prod(map(math.factorial, counts)):
        found = list(_merges(list(counts)))
    else:
        in_step = [lane for turn in range(max(counts)) for lane, count in enumerate(counts) if turn < count]
        lots = random.Random(0)
        found = [in_step, *(lots.sample(turns, len(turns)) for _ in range(MOST_INTERLEAVINGS - 1))]
    return [each for each in found if len(list(groupby(each))) > len(set(each))]


def _merges(left: list[int]) -> Iterator[list[int]]:
    if sum(map(bool, left)) <= 1:
        yield [lane for lane, count in enumerate(left) for _ in range(count)]
        return
    for lane, count in enumerate(left):
        if count:
            yield from ([lane, *rest] for rest in _merges([*left[:lane], count - 1, *left[lane + 1 :]]))


class Pacer:
    """Changes how long the tasks in a container take."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self._called: set[object] = set()

    def pace(self, attempt: Attempt, plan: Plan) -> Plan:
        state, item = attempt.site.label.state, attempt.site.item
        lane, task = lane_of(self._container, state, item), (attempt.run, state, item)
        # A loop of hurried polls would use up the event quota, so only a task's first call is hurried.
        if lane is None or task in self._called:
            return plan
        self._called.add(task)
        return self._paced(attempt, plan, lane, (attempt.run, item[: self._container.depth]))

    def _paced(self, attempt: Attempt, plan: Plan, lane: int, fork: object) -> Plan:
        """``fork`` tells apart the instances of a container that is itself inside a Map."""
        raise NotImplementedError


class WholeLanes(Pacer):
    """Has the lanes finish one after another. All but the last are hurried."""

    def __init__(self, container: Container, order: Sequence[int]) -> None:
        super().__init__(container)
        self._ranks = {lane: rank for rank, lane in enumerate(order)}
        self._begun: set[object] = set()

    def _paced(self, attempt: Attempt, plan: Plan, lane: int, fork: object) -> Plan:
        rank = self._ranks.get(lane)
        if rank is None:
            return plan
        gap = 0.0 if (fork, lane) in self._begun else rank * _GAP
        self._begun.add((fork, lane))
        if rank == len(self._ranks) - 1:
            return plan if plan.duration >= gap else plan._replace(duration=gap)
        return _hurried(attempt, plan, gap)


class Turns(Pacer):
    """Has the lanes' tasks finish in turn: the nth mention of a lane stands for its nth task."""

    def __init__(self, container: Container, turns: Sequence[int]) -> None:
        super().__init__(container)
        self._turns = turns
        self._began: dict[object, float] = {}
        self._taken: Counter[object] = Counter()

    def _paced(self, attempt: Attempt, plan: Plan, lane: int, fork: object) -> Plan:
        own = [turn for turn, each in enumerate(self._turns, 1) if each == lane][self._taken[fork, lane] :]
        if not own:
            return plan
        self._taken[fork, lane] += 1
        began = self._began.setdefault(fork, attempt.started)
        return _hurried(attempt, plan, max(began + own[0] * _GAP - attempt.started, 0.0))


def _hurried(attempt: Attempt, plan: Plan, seconds: float) -> Plan:
    set_cold_start(attempt, 0.0)
    return Plan(seconds, plan.error, plan.cause, plan.takes_effect, raw_result=plan.raw_result)
