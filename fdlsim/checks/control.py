"""States that control never gets to, and loops that it never leaves."""

from collections.abc import Iterator

from fdlsim.checks.loops import loops_among
from fdlsim.checks.model import Finding
from fdlsim.checks.survey import Survey, catches
from fdlsim.fdl import graph
from fdlsim.fdl.model import Fail, Scope, State


def check(survey: Survey) -> Iterator[Finding]:
    for scope in survey.scopes:
        for state in scope.states.values():
            if state not in survey.reached:
                message = f"nothing that can run leads to {survey.called(state)}."
                yield Finding(state.place, "unreachable", "warning", message, state.name, "Lead to it, or remove it.")
        for loop in loops_among(scope, trapped(scope)):
            state = scope.states[loop[0]]
            message = f"{survey.called(state)} is in a loop that has no way out."
            fix = f"Add a {survey.word('Choice', 'choice')} that leaves the loop."
            yield Finding(state.place, "endless-loop", "error", message, state.name, fix)


def trapped(scope: Scope) -> set[str]:
    """Return the states that can run, and from which no way leads to an end."""
    ends = (name for name, state in scope.states.items() if graph.completes(state) or _can_give_up(state))
    return graph.reachable(scope, scope.start) - graph.leading_to(scope, ends)


def _can_give_up(state: State) -> bool:
    """Tell whether a state is a Fail, or holds one that it does not catch."""
    inside = (each for scope in state.scopes for each in scope.walk() if isinstance(each, Fail))
    return isinstance(state, Fail) or any(not catches(state, each.code) for each in inside)
