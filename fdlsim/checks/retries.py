"""Retries that do harm, or no good."""

import math
from collections.abc import Iterator

from fdlsim.checks import durations
from fdlsim.checks.codes import PERMANENT, THROTTLES, TRANSIENT
from fdlsim.checks.model import Finding
from fdlsim.checks.survey import Reached, Survey, catches, retries_of, rule_for
from fdlsim.common.wording import duration, listed
from fdlsim.expressions import tree
from fdlsim.expressions.formula import Formula
from fdlsim.fdl.model import ANY_ERROR, TASK_TIMEOUT, RetryRule, State, Task

# Fewer retries than this, or a longer delay, put little load on a service even if the delay never grows.
_MANY_RETRIES, _SHORT_DELAY = 3, 10.0


def check(survey: Survey) -> Iterator[Finding]:
    for reached in survey.reached.values():
        yield from _too_long(survey, reached)
    for task in survey.tasks:
        yield from _fresh_ids(survey, task)
    yield from _nested(survey)
    yield from _without_backoff(survey)
    yield from _futile(survey)
    yield from _caught_late(survey)


def _too_long(survey: Survey, reached: Reached) -> Iterator[Finding]:
    state, left = reached.state, survey.flow.timeout - reached.earliest
    timeout = durations.task_timeout(state) if isinstance(state, Task) else math.inf
    on_timeout = rule_for(state, TASK_TIMEOUT)
    for rule in state.retry:
        needed, how = durations.backoff(rule), "the delays alone take"
        if needed <= left and rule is on_timeout and timeout < math.inf:
            needed, how = needed + (rule.max_retries + 1) * timeout, "attempts that time out and their delays take"
        if rule.max_retries and needed > left:
            message = (
                f"the {rule.max_retries} retries of {survey.called(state)} cannot all fit: {how} {duration(needed)}, "
                f"and the flow has at most {duration(max(left, 0))} left by then."
            )
            fix = "Retry less often or sooner, or give the flow a longer timeout."
            yield Finding(rule.place, "retries-exceed-timeout", "warning", message, state.name, fix)


def _fresh_ids(survey: Survey, task: Task) -> Iterator[Finding]:
    """Parameters are built for each attempt. The input is built once a visit, which a container's Retry repeats."""
    _, *containers = survey.reached[task].outwards()
    container = next((state for state in reversed(containers) if _repeats_work(state)), None)
    if container and (_calls_uuid(task.request.parameters) or _calls_uuid(task.shape_input)):
        fix = f"Make the id before {container.name!r} is entered, and read it here."
    elif _repeats_work(task) and _calls_uuid(task.request.parameters):
        fix = "Call uuid() in its InputConstructor, which is built once, and read the id from $Input."
    else:
        return
    message = (
        f"each retry of {survey.called(task)} sends a new uuid(), so the receiver cannot tell that it is a repeat."
    )
    key = "Parameters" if _calls_uuid(task.request.parameters) else "InputConstructor"
    yield Finding(survey.flow.place((*task.path, key)), "uuid-in-retry", "warning", message, task.name, fix)


def _calls_uuid(formula: Formula | None) -> bool:
    nodes = tree.walk(formula.tree) if formula else ()
    return any(isinstance(node, tree.Call) and node.name == "uuid" for node in nodes)


def _repeats_work(state: State) -> bool:
    """Tell whether a Retry can repeat work that was begun. One of a container repeats the other branches too."""
    harmless = {*THROTTLES, *PERMANENT} if isinstance(state, Task) else set()
    return any(rule.max_retries and not harmless.issuperset(rule.errors) for rule in state.retry)


def _nested(survey: Survey) -> Iterator[Finding]:
    """For each outermost container whose Retry multiplies another's, name the task that is tried most often."""
    worst: dict[State, tuple[Task, list[int]]] = {}
    for task in survey.tasks:
        chain = list(survey.reached[task].outwards())
        if sum(bool(state.retry) for state in chain) < 2:
            continue
        for code in dict.fromkeys(code for state in chain for rule in state.retry for code in rule.errors):
            tries = _tries_at_each_level(chain, code)
            *inner, outermost = tries or [task]
            if inner and (outermost not in worst or math.prod(tries.values()) > math.prod(worst[outermost][1])):
                worst[outermost] = task, list(tries.values())
    for container, (task, factors) in worst.items():
        message = (
            f"the Retry of {survey.called(container)} multiplies those within it, so {task.name!r} can be tried "
            f"{math.prod(factors):,} times ({' x '.join(map(str, factors))})."
        )
        fix = "Retry each error at one level only."
        yield Finding(container.retry[0].place, "nested-retries", "warning", message, container.name, fix)


def _tries_at_each_level(chain: list[State], code: str) -> dict[State, int]:
    tries = {}
    for state in chain:
        if retries := retries_of(state, code):
            tries[state] = retries + 1
        if catches(state, code):
            break
    return tries


def _without_backoff(survey: Survey) -> Iterator[Finding]:
    eager = {state: rule for state in survey.reached for rule in reversed(state.retry) if _is_eager(rule)}
    if not eager:
        return
    state, rule = next(iter(eager.items()))
    message = f"the retries of {survey.called(*eager)} do not back off, so they keep up the load on a failing service."
    fix = survey.word(
        "Give the rule an IntervalSeconds of 1 or more, a BackoffRate such as 2, and room under MaxBackoffSeconds.",
        "Give the rule an intervalSeconds of 1 or more, a multiplier such as 2, and room under maxIntervalSeconds.",
    )
    yield Finding(rule.place, "retry-without-backoff", "warning", message, state.name, fix)


def _is_eager(rule: RetryRule) -> bool:
    first, last = rule.delay_before(1), rule.delay_before(max(rule.max_retries, 1))
    if not first:
        return rule.max_retries > 0
    # A steady retry of the function's own code, such as NotReady, is a way to poll.
    under_load = any(map(rule.matches, TRANSIENT))
    return under_load and rule.max_retries >= _MANY_RETRIES and last <= first < _SHORT_DELAY


def _futile(survey: Survey) -> Iterator[Finding]:
    named = {state: codes for state in survey.reached if (codes := _permanent_errors_retried(state))}
    if not named:
        return
    state, codes = next(iter(named.items()))
    rule = rule_for(state, codes[0])
    assert rule is not None
    errors = listed(sorted({code for each in named.values() for code in each}))
    message = f"retrying {errors} in {survey.called(*named)} only delays the failure, as the request stays the same."
    yield Finding(rule.place, "futile-retry", "warning", message, state.name, "Retry only errors that can pass.")


def _permanent_errors_retried(state: State) -> list[str]:
    """Return those that are retried by name. A rule for any error is taken as a choice to be safe."""
    rules = {code: rule_for(state, code) for code in PERMANENT}
    return [code for code, rule in rules.items() if rule and rule.max_retries and code in rule.errors]


def _caught_late(survey: Survey) -> Iterator[Finding]:
    """An error with a Catch of its own is mostly a final answer, such as CardDeclined, which a wildcard retries."""
    late: dict[State, tuple[str, RetryRule]] = {}
    for task in survey.tasks:
        for code in (code for catch in task.catch for code in catch.errors if code not in (ANY_ERROR, *TRANSIENT)):
            if (rule := rule_for(task, code)) and rule.max_retries and code not in rule.errors:
                late.setdefault(task, (code, rule))
    if not late:
        return
    state, (code, rule) = next(iter(late.items()))
    message = f"{ANY_ERROR} also retries errors that {survey.called(*late)} would catch by name, such as {code!r}."
    fix = f"If such an error is final, put a rule for it first, with {survey.word('MaxAttempts', 'maxAttempts')}: 0."
    yield Finding(rule.place, "futile-retry", "info", message, state.name, fix)
