"""Bounds on how long a flow can take, from its definition alone."""

import heapq
import math
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from fdlsim.fdl import graph, states, steps
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Choice, Map, Parallel, RetryRule, Scope, State, Task, Wait

_RETRIES_SUMMED = 10_000


class Bounds(NamedTuple):
    """Seconds, before the flow's own timeout cuts them short."""

    best: float  # of a success, if tasks take no time; infinite if it cannot succeed
    worst: float  # if every attempt runs to its timeout and every retry is used; infinite if nothing bounds it


def duration_bounds(flow: Flow) -> Bounds:
    return Bounds(shortest(flow, flow.root), longest(flow, flow.root))


def backoff(rule: RetryRule) -> float:
    """Return the sum of a rule's delays. Past 10,000 retries, the rest are taken at the largest that they can be."""
    summed = min(rule.max_retries, _RETRIES_SUMMED)
    rest = max(rule.delay_before(summed + 1), rule.delay_before(rule.max_retries + 1)) * (rule.max_retries - summed)
    return math.fsum(map(rule.delay_before, range(1, summed + 1))) + rest


def task_timeout(task: Task) -> float:
    timeout = task.request.timeout
    return timeout.tree.value if timeout.constant else math.inf


def earliest(flow: Flow, scope: Scope) -> dict[str | None, float]:
    """Return the soonest that each reachable state can be entered, and under None that the scope can succeed."""
    times: dict[str | None, float] = {}
    heap: list[tuple[float, int, str | None]] = [(0.0, 0, scope.start)]
    count = 0
    while heap:
        time, _, name = heapq.heappop(heap)
        if name in times:
            continue
        times[name] = time
        for target, seconds in _ways_out(flow, scope.states[name]) if name is not None else ():
            if seconds < math.inf:
                heapq.heappush(heap, (time + seconds, count := count + 1, target))
    return times


def shortest(flow: Flow, scope: Scope) -> float:
    return earliest(flow, scope).get(None, math.inf)


def _ways_out(flow: Flow, state: State) -> list[tuple[str | None, float]]:
    if isinstance(state, Choice):
        return [(option.next, shortest(flow, option.scope) if option.scope else 0.0) for option in state.options]
    onward = [(state.next, shortest_visit(flow, state))] if state.next or graph.completes(state) else []
    return [*onward, *((rule.next, 0.0) for rule in state.catch)]


def shortest_visit(flow: Flow, state: State) -> float:
    if isinstance(state, Wait):
        least = 0.0 if flow.dialect.accumulates else 1.0
        return state.seconds.tree.value if state.seconds.constant else least
    if isinstance(state, Parallel):
        return max(shortest(flow, branch) for branch in state.branches)
    return 0.0  # a Map too, since it may have no items


def longest(flow: Flow, scope: Scope) -> float:
    after = {name: scope.states[name].successors for name in graph.reachable(scope, scope.start)}
    remaining: dict[str | None, float] = {None: 0.0}
    try:
        for name in TopologicalSorter(after).static_order():
            state = scope.states[name]
            if isinstance(state, Choice):
                ways = [(longest(flow, way.scope) if way.scope else 0) + remaining[way.next] for way in state.options]
                remaining[name] = max(ways)
                continue
            attempts = 1 + sum(rule.max_retries for rule in state.retry)
            own = attempts * longest_attempt(flow, state) + sum(map(backoff, state.retry))
            remaining[name] = own + max((remaining[each] for each in after[name]), default=0.0)
    except CycleError:
        return math.inf
    return remaining[scope.start]


def longest_attempt(flow: Flow, state: State) -> float:
    if isinstance(state, Task):
        return task_timeout(state)
    if isinstance(state, Wait):
        limit = steps.LONGEST_WAIT if flow.dialect.accumulates else states.LONGEST_WAIT["Standard"]
        return float(state.seconds.tree.value if state.seconds.constant else limit)
    inside = max((longest(flow, scope) for scope in state.scopes), default=0.0)
    return _longest_map(state, per_item=inside) if isinstance(state, Map) else inside


def _longest_map(state: Map, per_item: float) -> float:
    if state.items is None:  # an ItemReader, which has no bound of its own
        return math.inf
    if not (state.items.constant and isinstance(state.items.tree.value, list)):
        return math.inf if per_item else 0.0
    # A distributed Map's quota belongs to the scenario, so only one at a time is sure.
    width = 1 if state.child_mode else state.concurrency or 1
    rounds = math.ceil(len(state.items.tree.value) / width)
    return rounds * per_item if rounds else 0.0  # 0 times infinity would be NaN
