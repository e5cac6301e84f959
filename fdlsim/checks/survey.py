"""What all the checks need to know of a flow: which states can run, within what, and what to call them."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property

from fdlsim.checks import durations
from fdlsim.checks.tracing import Tracer
from fdlsim.common.errors import Place
from fdlsim.common.wording import listed
from fdlsim.fdl import graph
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import RetryRule, Scope, State, Task

_MOST_NAMED = 4
_TRACING_BUDGET = 300_000  # steps, which is enough for every read of a few hundred states to cross them all

Silenced = Set[tuple[str, str]]  # each is a code, and a state that a finding about several must leave out


@dataclass(frozen=True, eq=False)
class Reached:
    """A state that can run.

    Attributes:
        outer: The Parallel, Map or Choice that its scope belongs to, or None at the top level.
        earliest: The fewest seconds from the execution's start to its own.
    """

    state: State
    scope: Scope
    outer: "Reached | None"
    earliest: float

    def outwards(self) -> Iterator[State]:
        """Yield the state and then each that encloses it, which is the way that an error goes."""
        reached: Reached | None = self
        while reached:
            yield reached.state
            reached = reached.outer


class Survey:
    """One flow, ready to be checked. ``reached`` has its states in file order, each container before its contents."""

    def __init__(self, flow: Flow, function_timeouts: Mapping[str, float | None], silenced: Silenced) -> None:
        self.flow, self.silenced = flow, silenced
        self.reached = {each.state: each for each in _reach(flow, flow.root, None)}
        self.scopes = list(dict.fromkeys(each.scope for each in self.reached.values()))
        self.tasks = [state for state in self.reached if isinstance(state, Task)]
        self._function_timeouts = function_timeouts

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.flow, _TRACING_BUDGET)

    def function_timeout(self, function: str) -> float | None:
        return self._function_timeouts.get(function) or self.flow.declared.limits.get(function, {}).get("timeout")

    def word(self, in_states: str, in_steps: str) -> str:
        """Spell a key as the flow's dialect does."""
        return in_steps if self.flow.dialect.accumulates else in_states

    def called(self, *states: State) -> str:
        """Return "state 'A'", or "steps 'a' and 'b'". A long list ends with a count."""
        names = [repr(state.name) for state in states]
        if len(names) > _MOST_NAMED + 1:
            names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED:,} more"]
        noun = self.flow.dialect.name
        return f"{noun if len(names) > 1 else noun[:-1]} {listed(names)}"

    def state_at(self, place: Place) -> str | None:
        """Name the last state that begins at or before a place."""
        index = bisect_right(self._in_file_order, place, key=lambda state: state.place)
        return self._in_file_order[index - 1].name if index else None

    @cached_property
    def _in_file_order(self) -> list[State]:
        return sorted(self.flow.root.walk(), key=lambda state: state.place)


def _reach(flow: Flow, scope: Scope, outer: Reached | None) -> Iterator[Reached]:
    names, entered = graph.reachable(scope, scope.start), durations.earliest(flow, scope)
    for name, state in scope.states.items():
        if name in names:
            yield (reached := Reached(state, scope, outer, (outer.earliest if outer else 0) + entered.get(name, 0.0)))
            for inner in state.scopes:
                yield from _reach(flow, inner, reached)


def rule_for(state: State, code: str) -> RetryRule | None:
    """Return the Retry rule that takes an error, which is the first that matches."""
    return next((rule for rule in state.retry if rule.matches(code)), None)


def retries_of(state: State, code: str) -> int:
    rule = rule_for(state, code)
    return rule.max_retries if rule else 0


def catches(state: State, code: str) -> bool:
    return any(rule.matches(code) for rule in state.catch)
