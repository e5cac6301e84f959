"""The settings of a scenario that cannot have the effect that their author may expect."""

from collections.abc import Iterator

from fdlsim.scenario.activities import ANY_TASK, Activity, as_script
from fdlsim.scenario.scenario import Scenario


def idle_settings(scenario: Scenario) -> Iterator[str]:
    """Yield a sentence for each."""
    tasks, pools = scenario.requests, scenario.pools
    for name, mock in scenario.activities.items():
        served = [task for task in tasks if task not in scenario.activities] if name == ANY_TASK else [name]
        for entry in as_script(mock):
            queues = entry.rate_limit is not None or any((entry.task_list or task) in pools for task in served)
            for sentence in _of_mock(scenario, entry, queues=queues):
                yield f"activities.{name}.{sentence}"
    yield from _of_platform(scenario)
    for position, neighbour in enumerate(scenario.background):
        for field in sorted(neighbour.model_fields_set & {"faults", "world", "deciders", "quotas"}):
            yield f"background[{position}].{field} is not used: a background flow meets those of the main scenario."


def _of_mock(scenario: Scenario, mock: Activity, *, queues: bool) -> Iterator[str]:
    if mock.priority and not queues:
        yield "priority has no effect: its task list has unlimited workers."
    if mock.timeouts and mock.timeouts.schedule_to_start is not None and not queues:
        yield "timeouts.schedule_to_start has no effect: its workers are unlimited."
    heartbeat_timeout = mock.timeouts.heartbeat if mock.timeouts else None
    # A Python decider may set the heartbeat timeout in its decision.
    if scenario.fdl and mock.heartbeat_every and heartbeat_timeout is None:
        yield "heartbeat_every has no effect without timeouts.heartbeat."
    if mock.persistence and not mock.varies:
        yield "persistence has no effect on a constant duration."


def _of_platform(scenario: Scenario) -> Iterator[str]:
    used = {mock.rate_limit for each in scenario.own_last for mock in each.mocks}
    for name in scenario.rate_limits:
        if name not in used:
            yield f"rate_limits.{name} has no effect: no mock has rate_limit: {name}."
    functions = scenario.all_functions
    calls = ((each, *call) for each in scenario.own_last for call in each.function_calls) if functions else ()
    for owner, task, call in calls:
        is_answered_by_function = call.is_async and owner.requests[task].mode == "WaitForSystemCallback"
        if (
            is_answered_by_function
            and call.function in functions
            and any(mock.callback_delay for mock in owner.script(task))
        ):
            yield (
                f"The callback_delay of {task} is outside its function {call.function}: it takes no instance, and does "
                "not count against the function's timeout. If it is the function's work, make it the duration."
            )
        if not call.awaited and call.function in functions:
            yield (
                f"{task} does not wait for its function {call.function}, and its duration is only that of the call. "
                "So it takes none of that function's instances here, though it does in production."
            )
