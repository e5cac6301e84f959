"""Whether a scenario's settings name things that exist, and suit one another."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from fdlsim.common.errors import did_you_mean
from fdlsim.scenario.activities import ANY_TASK, as_script
from fdlsim.scenario.faults import Windowed, WorkerLoss
from fdlsim.scenario.schema import Path, ScenarioError

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario

_Problem = tuple[Path, str]  # where a setting is, and what is wrong with it


def problems_of(scenario: "Scenario") -> Iterator[_Problem]:
    yield from _mock_problems(scenario, scenario.requests)
    yield from _flow_problems(scenario)
    yield from _platform_problems(scenario)
    tasks = [task for each in scenario.own_last for task in each.requests]
    lists = [name for each in scenario.own_last for name in each.task_lists]
    for name in scenario.workers:
        if name not in lists:
            yield ("workers", name), f"no task queues on {name!r}." + _hint(name, lists)
    yield from _fault_problems(scenario, tasks, lists)


def _platform_problems(scenario: "Scenario") -> Iterator[_Problem]:
    called = scenario.called_functions if scenario.functions else []
    for name in scenario.functions:
        if name not in called:
            hint = _hint(name, called) or " A mock can name its function."
            yield ("functions", name), f"no task calls a function {name!r}.{hint}"
    if scenario.background and scenario.arrivals is None:
        yield ("arrivals",), "is required beside background, since without it each execution is alone"
    if scenario.world is None and any(each.world for each in scenario.background):
        yield ("world",), "is required of the main scenario, since a background flow uses that one's"
    try:
        reserved = sum(function.reserved for function in scenario.all_functions.values())
        if (quota := scenario.quotas.instances) is not None and reserved > quota:
            yield ("quotas", "instances"), f"is {quota}, but the functions' own limits set {reserved} aside"
        if scenario.rate_limits:  # one that has none may be meant for the background of one that has
            check_rate_limits(scenario)
    except ScenarioError as error:
        yield from error.problems


def _mock_problems(scenario: "Scenario", tasks: Collection[str]) -> Iterator[_Problem]:
    for name, mock in scenario.activities.items():
        if name != ANY_TASK and name not in tasks:
            yield ("activities", name), _no_task(name, tasks)
        for entry in as_script(mock):
            if entry.job and entry.job.started_by not in (None, *tasks):
                yield ("activities", name, "job", "started_by"), _no_task(str(entry.job.started_by), tasks)
            if entry.undoes not in (None, *tasks):
                yield ("activities", name, "undoes"), _no_task(str(entry.undoes), tasks)
            if entry.undoes is not None and name in (ANY_TASK, entry.undoes):
                yield (
                    ("activities", name, "undoes"),
                    "must be on the mock of the task that does the undoing, by its name",
                )
            if entry.flow and scenario.fdl is None:
                yield ("activities", name, "flow"), "a Python decider starts children by its own decisions"
            elif entry.flow and name == ANY_TASK:
                yield ("activities", name, "flow"), "a child flow must be given to a task by name"


def _flow_problems(scenario: "Scenario") -> Iterator[_Problem]:
    """Yield the settings that do not suit the flow, or the Python decider in its place."""
    if scenario.fdl is None:
        for name in sorted(scenario.quotas.model_fields_set - {"events"}):
            yield ("quotas", name), "is CloudFlow's. Of these quotas, only events applies to a Python decider"
        return
    states = scenario.fdl.root.states
    for name in scenario.good or ():
        if name not in states:
            yield ("good",), f"the flow has no top-level state {name!r}." + _hint(name, list(states))


def _fault_problems(scenario: "Scenario", tasks: Collection[str], lists: list[str]) -> Iterator[_Problem]:
    for position, fault in enumerate(scenario.faults):
        if isinstance(fault, WorkerLoss):
            if fault.target not in scenario.pools:
                message = f"{fault.target!r} has no entry in workers, so it has none to lose."
                yield ("faults", position, "target"), message + _hint(fault.target, list(scenario.pools))
        elif isinstance(fault, Windowed) and fault.target not in (ANY_TASK, *tasks, *lists, *scenario.called_functions):
            message = f"{fault.target!r} is neither a task nor a task list, nor a function."
            yield ("faults", position, "target"), message + _hint(fault.target, list({*tasks, *lists}))


def check_rate_limits(scenario: "Scenario") -> None:
    """Raise ScenarioError if a mock names a rate limit that is not there."""
    limits = scenario.all_rate_limits
    places: list[tuple[Path, Scenario]] = [(("background", k), each) for k, each in enumerate(scenario.background)]
    problems = [
        ((*place, "activities", name, "rate_limit"), f"rate_limits has no {limit!r}." + _hint(limit, [*limits]))
        for place, each in [((), scenario), *places]
        for name, mock in each.activities.items()
        for limit in dict.fromkeys(entry.rate_limit for entry in as_script(mock))
        if limit is not None and limit not in limits
    ]
    if problems:
        raise ScenarioError(problems)


def _no_task(name: str, tasks: Collection[str]) -> str:
    return f"the flow has no task {name!r}." + _hint(name, list(tasks))


def _hint(name: str, choices: list[str]) -> str:
    return did_you_mean(name, choices) or (f" There are: {', '.join(sorted(choices)[:20])}." if choices else "")
