"""Timeouts that are missing, or that something else always beats."""

import math
from collections.abc import Iterator

from fdlsim.checks import durations
from fdlsim.checks.codes import FUNCTION_FAILED
from fdlsim.checks.model import Finding, Severity
from fdlsim.checks.survey import Survey
from fdlsim.common.wording import stated_duration
from fdlsim.fdl.model import TASK_TIMEOUT, Rule, Task

_ASYNC_RETRIES = 3  # Function Compute's default
_FIRST_ASYNC_DELAY = 0.5  # seconds, which double with each retry


def check(survey: Survey) -> Iterator[Finding]:
    for task in survey.tasks:
        yield from _callback(survey, task)
        yield from _flow_ends_first(survey, task)
        yield from _function_ends_first(survey, task)
    yield from _untimed(survey)


def _has_no_timeout(task: Task) -> bool:
    return task.request.timeout.constant and durations.task_timeout(task) == math.inf


def _callback(survey: Survey, task: Task) -> Iterator[Finding]:
    if task.request.mode != "RequestComplete" and _has_no_timeout(task):
        key = survey.flow.dialect.timeout_key
        awaited = "a callback" if task.request.mode == "WaitForCustomCallback" else "a job to end"
        message = (
            f"{survey.called(task)} waits for {awaited} with no {key}, "
            f"so it can hold the flow for {_span(survey.flow.timeout)}."
        )
        fix = f"Give it a {key}, and handle {TASK_TIMEOUT}."
        yield Finding(task.place, "callback-without-timeout", "warning", message, task.name, fix)


def _span(limit: float) -> str:
    return "a year" if limit == 365 * 86400 else stated_duration(limit)


def _untimed(survey: Survey) -> Iterator[Finding]:
    flow = survey.flow
    calls = [task for task in survey.tasks if task.request.mode == "RequestComplete"]
    untimed = [task for task in calls if _has_no_timeout(task) and _function_limit(survey, task) is None]
    if not untimed:
        return
    # One deadline for the whole flow is a fair policy, unless other calls show that these were forgotten.
    has_deadline = flow.declared_timeout is not None or flow.mode == "Express"
    severity: Severity = "info" if has_deadline and all(map(_has_no_timeout, calls)) else "warning"
    key, has = flow.dialect.timeout_key, "has" if len(untimed) == 1 else "have"
    message = (
        f"{survey.called(*untimed)} {has} no {key}, so a call that hangs is waited for until its service gives up."
    )
    fix = f"Give each call a {key} a little above the longest that it should take."
    yield Finding(untimed[0].place, "no-timeout", severity, message, untimed[0].name, fix)


def _flow_ends_first(survey: Survey, task: Task) -> Iterator[Finding]:
    flow, timeout = survey.flow, durations.task_timeout(task)
    if flow.timeout < timeout < math.inf:
        key = flow.dialect.timeout_key
        message = (
            f"the {key} of {survey.called(task)}, {stated_duration(timeout)}, never fires: "
            f"the flow ends after {stated_duration(flow.timeout)}."
        )
        fix = "Shorten the task's timeout, or lengthen the flow's."
        yield Finding(flow.place((*task.path, key)), "timeout-never-fires", "warning", message, task.name, fix)


def _function_limit(survey: Survey, task: Task) -> float | None:
    call = survey.flow.function_calls.get(task.name)
    return survey.function_timeout(call.function) if call else None


def _function_ends_first(survey: Survey, task: Task) -> Iterator[Finding]:
    flow, limit, timeout = survey.flow, _function_limit(survey, task), durations.task_timeout(task)
    # A custom callback may come from anyone, long after the function has returned.
    if limit is None or timeout == math.inf or task.request.mode == "WaitForCustomCallback":
        return
    call = flow.function_calls[task.name]
    retries = int(flow.declared.limits.get(call.function, {}).get("async_retries", _ASYNC_RETRIES)) * call.is_async
    longest = (retries + 1) * limit + _FIRST_ASYNC_DELAY * (2**retries - 1)
    if not call.awaited or timeout <= longest:
        return
    # Some room for a cold start is good practice, and an asynchronous call may also wait for hours if throttled.
    misleads = _misses_function_timeout(task.retry) or _misses_function_timeout(task.catch)
    severity: Severity = "warning" if misleads or (timeout >= 2 * longest and not call.is_async) else "info"
    key = flow.dialect.timeout_key
    delay = "cold starts and throttling add" if call.is_async else "a cold start adds"
    repeats = f", or {stated_duration(longest)} with the platform's retries" if retries else ""
    message = (
        f"function {call.function!r} is stopped with {FUNCTION_FAILED} after {stated_duration(limit)}{repeats}, "
        f"so the {key} of {survey.called(task)}, {stated_duration(timeout)}, fires only if "
        f"{delay} over {stated_duration(timeout - longest)}."
    )
    fix = f"Raise the function's timeout, or shorten the task's and handle {FUNCTION_FAILED} as you do {TASK_TIMEOUT}."
    yield Finding(flow.place((*task.path, key)), "function-timeout-first", severity, message, task.name, fix)


def _misses_function_timeout(rules: tuple[Rule, ...]) -> bool:
    """Tell whether rules that are meant for a slow call let the function's own timeout through."""
    return any(rule.matches(TASK_TIMEOUT) for rule in rules) and not any(
        rule.matches(FUNCTION_FAILED) for rule in rules
    )
