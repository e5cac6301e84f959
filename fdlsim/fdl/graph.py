"""Where control can go within one scope."""

from collections.abc import Callable, Iterable

from fdlsim.fdl.model import Choice, Fail, Scope, State


def closure(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """Return ``starts`` and everything that they lead to."""
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found


def reachable(scope: Scope, *starts: str | None) -> set[str]:
    return closure((name for name in starts if name is not None), lambda name: scope.states[name].successors)


def leading_to(scope: Scope, ends: Iterable[str]) -> set[str]:
    before: dict[str, list[str]] = {name: [] for name in scope.states}
    for state in scope.states.values():
        for name in state.successors:
            before[name].append(state.name)
    return closure(ends, before.__getitem__)


def completes(state: State) -> bool:
    """Tell whether a state can be the last of a scope that succeeds."""
    if isinstance(state, Choice):
        return any(option.next is None for option in state.options)
    return state.next is None and not isinstance(state, Fail)
