"""How an execution ended, where a table has only its attempts, and the flow leaves one way on from the last."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from fdlsim.checks.survey import retries_of
from fdlsim.common.visits import CallRecord
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import ANY_ERROR, TASK_TIMEOUT, Choice, Fail, Map, Parallel, Scope, State, Succeed, Task, Wait
from fdlsim.histories.model import Recorded
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, STOPPED, SUCCEEDED, TIMED_OUT

_UNNAMED = ""  # the error of an attempt whose row gives no code


class Ending(NamedTuple):
    status: str
    error: str | None = None
    state: str | None = None


_Ways = Iterator[Ending | None]  # None for a way on which something happens that the table does not show


class Endings:
    """``logged`` are the tasks that the table has, and so cannot have run without leaving a row."""

    def __init__(self, flow: Flow, logged: Set[str]) -> None:
        self._flow, self._logged = flow, logged
        self._scopes = dict.fromkeys(flow.root.states.values(), flow.root)
        self._outer: dict[Scope, State] = {}
        for state in flow.root.walk():
            for scope in state.scopes:
                self._outer[scope] = state
                self._scopes |= dict.fromkeys(scope.states.values(), scope)
        self._known: dict[object, Ending | None] = {}
        self._shows_starts = None not in _Walk(self, frozenset()).into(flow.root, flow.root.start)

    def of(self, recorded: Recorded) -> Ending | None:
        """Return the ending, or None if there could be several, or the attempts may not span the execution."""
        if not self._shows_starts or not recorded.calls or recorded.end - recorded.start >= self._flow.timeout:
            return None
        if any(call.outcome == RUNNING for call in recorded.calls):
            return Ending(RUNNING)
        last = last_attempt(recorded)
        state, error = self._flow.states.get(last.state), _error_of(last)
        if not isinstance(state, Task) or last.outcome == ABORTED:
            return None
        if error is not None and retries_of(state, error) >= last.attempt:  # the table lacks its retry
            return None
        failed = frozenset(v.state for v in recorded.visits if v.outcome != SUCCEEDED and v is not last.parent)
        if (key := (state, error, failed)) not in self._known:
            ways = set(_Walk(self, failed).after(state, error))
            self._known[key] = ways.pop() if len(ways) == 1 else None
        return self._known[key]

    def is_hidden(self, state: State) -> bool:
        """Tell whether a state may take time, or fail, and leave no row."""
        return isinstance(state, Wait) or (state.name in self._flow.requests and state.name not in self._logged)

    def scope_of(self, state: State) -> Scope:
        return self._scopes[state]

    def outer(self, scope: Scope) -> State | None:
        return self._outer.get(scope)


class _Walk:
    """Yields each way to an end that makes no further attempt. ``failed`` are the other tasks that went wrong."""

    def __init__(self, endings: Endings, failed: Set[str]) -> None:
        self._endings, self._failed = endings, failed
        self._entered: set[State] = set()

    def after(self, state: State, error: str | None) -> _Ways:
        scope = self._endings.scope_of(state)
        if error is None:
            return self.into(scope, state.next, state)
        rule = next((rule for rule in state.catch if rule.matches(error)), None)
        if error == _UNNAMED and any(ANY_ERROR not in each.errors for each in state.catch):
            return iter([None])
        return self.into(scope, rule.next, state) if rule else self._out_of(scope, state, error)

    def into(self, scope: Scope, name: str | None, before: State | None = None) -> _Ways:
        if name is None:
            yield from self._out_of(scope, before, None)
        elif (state := scope.states.get(name)) is None or self._endings.is_hidden(state):
            yield None
        elif not isinstance(state, Task) and state not in self._entered:
            self._entered.add(state)
            yield from self._through(scope, state)

    def _through(self, scope: Scope, state: State) -> _Ways:
        if isinstance(state, Fail):
            yield from self._out_of(scope, state, state.code)
        elif isinstance(state, Succeed):
            yield Ending(SUCCEEDED, state=state.name) if self._endings.outer(scope) is None else None
        elif isinstance(state, Choice):
            for option in state.options:
                way = (option.scope, option.scope.start) if option.scope else (scope, option.next)
                yield from self.into(*way, state)
        elif isinstance(state, Parallel):
            for branch in state.branches:
                yield from self.into(branch, branch.start, state)
        elif isinstance(state, Map):
            yield from self.into(state.processor, state.processor.start, state)
            yield from self.after(state, None)  # it may have no items
        else:
            yield from self.after(state, None)

    def _out_of(self, scope: Scope, last: State | None, error: str | None) -> _Ways:
        outer = self._endings.outer(scope)
        if outer is None:
            yield Ending(SUCCEEDED if error is None else FAILED, error or None, last.name if last else None)
        elif isinstance(outer, Choice) and error is None:
            option = next(each for each in outer.options if each.scope is scope)
            yield from self.into(self._endings.scope_of(outer), option.next, outer)
        elif self._may_end_otherwise(outer, error):
            yield None
        else:
            yield from self.after(outer, error)

    def _may_end_otherwise(self, container: State, error: str | None) -> bool:
        """Tell whether a Parallel or a Map may not end as this one of its branches or items did."""
        if error is not None:
            return isinstance(container, Map) and bool(container.tolerated_count or container.tolerated_percent)
        inside = (state for scope in container.scopes for state in scope.walk())
        return any(isinstance(s, Fail) or self._endings.is_hidden(s) or s.name in self._failed for s in inside)


def last_attempt(recorded: Recorded) -> CallRecord:
    """Of attempts that end together, one that was aborted did not decide the ending."""
    return max(reversed(recorded.calls), key=lambda call: (call.ended, call.outcome != ABORTED))


def as_last_attempt(recorded: Recorded) -> Ending:
    """Return a stand-in for an ending that is unknown."""
    if not recorded.calls or any(call.outcome == RUNNING for call in recorded.calls):
        return Ending(RUNNING)
    last = last_attempt(recorded)
    return Ending({SUCCEEDED: SUCCEEDED, ABORTED: STOPPED}.get(last.outcome, FAILED), last.error)


def _error_of(call: CallRecord) -> str | None:
    if call.outcome == SUCCEEDED:
        return None
    return TASK_TIMEOUT if call.outcome == TIMED_OUT else call.error or _UNNAMED
