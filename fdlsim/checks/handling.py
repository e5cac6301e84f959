"""Errors that a flow is not ready for. Each kind is one finding, however many tasks it applies to."""

from collections.abc import Iterator

from fdlsim.checks.codes import THROTTLES
from fdlsim.checks.model import Finding, Severity
from fdlsim.checks.survey import Reached, Survey, catches, retries_of
from fdlsim.fdl import graph
from fdlsim.fdl.model import ANY_ERROR, Choice, Map, Scope, State, Task


def check(survey: Survey) -> Iterator[Finding]:
    yield from _throttling(survey)
    yield from _unhandled(survey)


def _unsilenced(survey: Survey, code: str) -> list[Task]:
    return [task for task in survey.tasks if (code, task.name) not in survey.silenced]


def _throttling(survey: Survey) -> Iterator[Finding]:
    # Alibaba's pages on the step dialect name the second code, and its examples both.
    codes = THROTTLES if survey.flow.dialect.accumulates else THROTTLES[:1]
    exposed = [
        task
        for task in _unsilenced(survey, "no-throttle-retry")
        if _can_be_throttled(survey, task) and not any(_is_ready_for(survey.reached[task], code) for code in codes)
    ]
    if exposed:
        retry = survey.word("Retry", "retry")
        message = f"one throttled call fails {survey.called(*exposed)}, as no {retry} rule takes {THROTTLES[0]}."
        fix = f"Retry {' and '.join(THROTTLES)} with backoff, which is safe, since a throttled function has not run."
        yield Finding(exposed[0].place, "no-throttle-retry", "warning", message, exposed[0].name, fix)


def _can_be_throttled(survey: Survey, task: Task) -> bool:
    """The platform itself repeats an asynchronous call."""
    call = survey.flow.function_calls.get(task.name)
    return task.request.service == "FC" and call is not None and not call.is_async


def _is_ready_for(reached: Reached, code: str) -> bool:
    """Tell whether an error is retried, or else caught by name, which shows that its author thought of it."""
    for state in reached.outwards():
        if retries_of(state, code) or any(code in rule.errors for rule in state.catch):
            return True
        if catches(state, code):
            break
    return False


def _unhandled(survey: Survey) -> Iterator[Finding]:
    ordinary = set(_without_errors(survey.flow.root))  # a handler that fails ends a run that had failed already
    tasks = _unsilenced(survey, "unhandled-errors")
    chains = {task: list(survey.reached[task].outwards()) for task in tasks if task in ordinary}
    exposed = [task for task, chain in chains.items() if not any(map(_stops_any_error, chain))]
    if not exposed:
        return
    # To let the execution fail is a fair policy. In a flow that catches errors elsewhere, it looks like an oversight.
    bare = [task for task in exposed if not any(state.retry or state.catch for state in chains[task])]
    severity: Severity = "warning" if bare and any(state.catch for state in survey.reached) else "info"
    first, catch = (bare or exposed)[0], survey.word("Catch", "catch")
    message = f"an error in {survey.called(*exposed)} can end the execution there, as no {catch} takes {ANY_ERROR}."
    fix = f"If anything must be undone or reported, add a {catch} for {ANY_ERROR} that leads to it."
    yield Finding(first.place, "unhandled-errors", severity, message, first.name, fix)


def _stops_any_error(state: State) -> bool:
    tolerates = isinstance(state, Map) and bool(state.tolerated_count or state.tolerated_percent)
    return tolerates or catches(state, ANY_ERROR)


def _without_errors(scope: Scope) -> Iterator[State]:
    """Yield the states that can run without any Catch having been followed."""

    def onward(name: str) -> tuple[str, ...]:
        state = scope.states[name]
        return state.successors if isinstance(state, Choice) else tuple(filter(None, [state.next]))

    for name in graph.closure(filter(None, [scope.start]), onward):
        yield scope.states[name]
        for inner in scope.states[name].scopes:
            yield from _without_errors(inner)
