"""The fewest events that a history can have, counted as the interpreter counts them."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from fdlsim.checks import durations
from fdlsim.checks.survey import Reached, retries_of, rule_for
from fdlsim.expressions.tree import Array, Literal
from fdlsim.fdl import edits, graph
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import CatchRule, Choice, Map, Parallel, Scope, State, Task

USUAL_QUOTA = 5000
EXECUTION_EVENTS = 2  # its first and its last
SCOPE_EVENTS = 2  # for each branch or iteration
_STATE_EVENTS = 4
_ATTEMPT_EVENTS = 3  # and one more if it waits for a callback


class Way(NamedTuple):
    """One visit of a state, and where it leads: None is the end of the scope."""

    state: State
    target: str | None
    events: float
    is_catch: bool = False
    backoff: float = 0.0  # the seconds of the retries that come before its Catch


def entry_events(state: State) -> int:
    """Return the events that are counted as a visit begins."""
    request = state.request if isinstance(state, Task) else state.reader if isinstance(state, Map) else None
    return _STATE_EVENTS + (0 if request is None else _ATTEMPT_EVENTS + (request.mode != "RequestComplete"))


class Counts:
    """Counts for one flow. A count is infinite where there is no such way."""

    def __init__(self, flow: Flow) -> None:
        self._definition = flow.definition
        self._ways: dict[State, list[Way]] = {}
        self._before: dict[Scope, dict[str | None, float]] = {}
        self._after: dict[Scope, dict[str | None, float]] = {}
        self._count(flow.root)

    def _count(self, scope: Scope) -> None:
        for state in scope.states.values():
            for inner in state.scopes:
                self._count(inner)
            self._ways[state] = self._ways_out(state)
        forwards: _Edges = defaultdict(list)
        backwards: _Edges = defaultdict(list)
        for name, state in scope.states.items():
            for way in self._ways[state]:
                if not way.is_catch:
                    forwards[name].append((way.target, way.events))
                    backwards[way.target].append((name, way.events))
        self._before[scope], self._after[scope] = _distances(scope.start, forwards), _distances(None, backwards)

    def _ways_out(self, state: State) -> list[Way]:
        entry = entry_events(state)
        if isinstance(state, Choice):
            return [Way(state, way.next, entry + (self.of(way.scope) if way.scope else 0)) for way in state.options]
        onward = [Way(state, state.next, entry + self._within(state))] if state.next or graph.completes(state) else []
        return [*onward, *(_caught(state, rule) for rule in state.catch)]

    def _within(self, state: State) -> float:
        if isinstance(state, Parallel):
            return sum(SCOPE_EVENTS + self.of(branch) for branch in state.branches)
        if isinstance(state, Map) and state.child_mode is None and (items := self.fixed_items(state)):
            return items * self.of_item(state)
        return 0

    def of(self, scope: Scope) -> float:
        """Return the fewest events with which a scope succeeds."""
        return self._before[scope].get(None, math.inf)

    def of_item(self, state: Map) -> float:
        return SCOPE_EVENTS + self.of(state.processor)

    def most_items(self, state: Map) -> float:
        """Return its MaxItems, or infinity."""
        written = edits.lookup(self._definition, (*state.path, "MaxItems"))
        return written if type(written) is int and written > 0 else math.inf

    def fixed_items(self, state: Map) -> int | None:
        """Return how many iterations a Map has, if its definition says."""
        match state.items.tree if state.items and not state.batched else None:
            case Literal(list(items)):
                return int(min(len(items), self.most_items(state)))
            case Array(operands):
                return int(min(len(operands), self.most_items(state)))
        return None

    def before(self, reached: Reached) -> float:
        """Return the fewest events that are counted before a state is entered."""
        own, outer = self._before[reached.scope].get(reached.state.name, 0), reached.outer
        if outer is None:
            return EXECUTION_EVENTS + own
        if _is_distributed(outer.state):
            return SCOPE_EVENTS + own
        opening = 0 if isinstance(outer.state, Choice) else SCOPE_EVENTS
        return self.before(outer) + entry_events(outer.state) + opening + own

    def through(self, reached: Reached, following: str | None) -> float:
        """Return the events of the shortest execution that runs a state, leaving out all that is within the state."""
        state, outer = reached.state, reached.outer
        # A state that only a Catch leads to, or that leads only to a Fail, is counted from there or up to there.
        own = self._before[reached.scope].get(state.name, 0) + entry_events(state)
        own += self._after[reached.scope].get(following, 0)
        if outer is None:
            return EXECUTION_EVENTS + own
        container = outer.state
        if isinstance(container, Choice):
            option = next(each for each in container.options if each.scope is reached.scope)
            return self.through(outer, option.next) + own
        if _is_distributed(container):
            return SCOPE_EVENTS + own
        if isinstance(container, Parallel):
            own += sum(SCOPE_EVENTS + self.of(branch) for branch in container.branches if branch is not reached.scope)
        return self.through(outer, container.next) + SCOPE_EVENTS + own

    def shortest_round(self, scope: Scope, loop: Collection[str], head: str) -> list[Way]:
        """Return the way round a loop from ``head`` with the fewest Catches and then events, or [] if there is none."""
        arrivals: dict[str | None, Way] = {}
        heap: list[tuple[int, float, int, Way | None]] = [(0, 0, 0, None)]
        pushed = 0
        while head not in arrivals:
            if not heap:
                return []
            caught, events, _, last = heapq.heappop(heap)
            if last is not None and arrivals.setdefault(last.target, last) is not last:
                continue
            for way in self._ways[scope.states[head if last is None else str(last.target)]]:
                if way.target in loop and way.events < math.inf:
                    heapq.heappush(heap, (caught + way.is_catch, events + way.events, pushed := pushed + 1, way))
        ways = [arrivals[head]]
        while ways[-1].state.name != head:
            ways.append(arrivals[ways[-1].state.name])
        return ways[::-1]


def _caught(state: State, rule: CatchRule) -> Way:
    """Return the way through a Catch, for the error of it that is retried least."""
    retry = rule_for(state, min(rule.errors, key=lambda code: retries_of(state, code)))
    entry = entry_events(state)
    if retry is None:
        return Way(state, rule.next, entry, is_catch=True)
    again = retry.max_retries * (entry - _STATE_EVENTS or 1)
    return Way(state, rule.next, entry + again, is_catch=True, backoff=durations.backoff(retry))


def _is_distributed(state: State) -> bool:
    """Each child of such a Map has a quota of its own."""
    return isinstance(state, Map) and state.child_mode is not None


_Edges = dict[str | None, list[tuple[str | None, float]]]


def _distances(start: str | None, edges: _Edges) -> dict[str | None, float]:
    found: dict[str | None, float] = {}
    heap: list[tuple[float, int, str | None]] = [(0, 0, start)]
    pushed = 0
    while heap:
        distance, _, name = heapq.heappop(heap)
        if name not in found:
            found[name] = distance
            for target, length in edges.get(name, ()):
                if length < math.inf:
                    heapq.heappush(heap, (distance + length, pushed := pushed + 1, target))
    return found
