"""A flow, with what we assume about its world."""

import os
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from fdlsim.common import values
from fdlsim.common.display import Shown
from fdlsim.common.errors import did_you_mean
from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Request
from fdlsim.scenario.activities import Activity, JsonValue, Script, as_mock, as_script
from fdlsim.scenario.arrivals import Arrivals, as_arrivals, as_moment
from fdlsim.scenario.capacity import DECIDERS, Deciders, Quotas, Workers, as_workers
from fdlsim.scenario.coded import CodedFlow
from fdlsim.scenario.faults import Fault, Windowed, WorkerLoss, as_fault
from fdlsim.scenario.schema import (
    Name,
    Path,
    Positive,
    Probability,
    ReadOnly,
    ScenarioError,
    Spec,
    as_json,
    convert_each,
)
from fdlsim.scenario.targets import BackTest, Slo
from fdlsim.scenario.varying import Variation
from fdlsim.scenario.writing import save_scenario

ANY_TASK = "*"
_Problem = tuple[Path, str]  # where a setting is, and what is wrong with it
_NONE: Any = Field(default_factory=dict, validate_default=True)


def as_input(value: object) -> Json:
    """Return a private copy of one execution's input, or raise ValueError."""
    if type(value) is not dict and not isinstance(value, Mapping):
        raise ValueError(f"an execution's input must be a JSON object, not {value!r:.60}")
    return as_json(dict(value))


def _as_inputs(value: Any) -> Any:
    if callable(value):
        return value
    if not isinstance(value, list | tuple):
        return as_input({} if value is None else value)
    if not value:
        raise ValueError("a list of inputs needs at least one")
    return convert_each(as_input, value)


def _as_flow(value: object) -> Flow | CodedFlow:
    if not isinstance(value, Flow | CodedFlow):
        hint = "Wrap it in swf.Decider(function, activities=[...])" if callable(value) else None
        raise ValueError(f"must be a Flow, not {value!r:.60}. {hint or 'Read one with fdlsim.load(path)'}")
    return value


def _as_names(value: object) -> object:
    return [value] if isinstance(value, str) else value


class Scenario(Spec, Shown):
    """A flow, with mocks for its tasks and the load and faults around it. docs/scenarios.md describes each field."""

    positional = ("flow",)

    flow: Annotated[Flow | CodedFlow, PlainValidator(_as_flow)]
    input: Annotated[Any, PlainValidator(_as_inputs)] = Field(default_factory=dict)
    input_weights: Annotated[tuple[Positive, ...], Field(min_length=1)] | None = None
    activities: Annotated[dict[Name, Annotated[Activity | Script, PlainValidator(as_mock)]], ReadOnly] = _NONE
    correlation: Probability = 0
    workers: Annotated[dict[Name, Annotated[Workers, BeforeValidator(as_workers)]], ReadOnly] = _NONE
    deciders: Deciders | None = None
    arrivals: Annotated[Arrivals, PlainValidator(as_arrivals)] | None = None
    faults: tuple[Annotated[Fault, PlainValidator(as_fault)], ...] = ()
    quotas: Quotas = Field(default_factory=Quotas)
    start: Annotated[datetime, PlainValidator(as_moment)] = datetime(2025, 1, 1, tzinfo=UTC)
    good: Annotated[tuple[Name, ...], Field(min_length=1), BeforeValidator(_as_names)] | None = None
    slo: Slo | None = None
    back_test: BackTest | None = None
    expect: JsonValue = None  # the file's tests, which the pytest plugin reads

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed. New inputs drop the weights of the old."""
        return super().replace(**({"input_weights": None} if "input" in changes else {}) | changes)

    def vary(self, changes: Mapping[str, Any]) -> "Scenario":
        """Return a copy with the addressed settings changed, as in ``{"states.Charge.Timeout": 8}``.

        A setting that is absent is added, and one given as None is removed. Only the place addressed changes, even
        where a YAML anchor or the ``"*"`` mock is shared.
        """
        variation = Variation(self, tasks=self.requests, task_lists=self.task_lists)
        for address, value in changes.items():
            variation.set(address, value)
        varied: Scenario = variation.finish()
        return varied

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a scenario file. Functions cannot be written, and are refused."""
        save_scenario(self, path)

    @property
    def fdl(self) -> Flow | None:
        """The flow, unless a Python decider stands in its place."""
        return self.flow if isinstance(self.flow, Flow) else None

    @property
    def flows(self) -> list[Flow]:
        """The FDL flow, then the children that its mocks start. Empty for a Python decider."""
        children = (entry.flow for entry in self.mocks)
        return list({id(flow): flow for flow in (self.fdl, *children) if flow is not None}.values())

    @property
    def requests(self) -> dict[str, Request]:
        """Everything that needs a mock, by name: each Task, and each Map that has an ItemReader."""
        flows: list[Flow | CodedFlow] = [*reversed(self.flows[1:]), self.flow]
        return {name: request for flow in flows for name, request in flow.requests.items()}

    def script(self, task: str) -> Script:
        """Return a task's mock as a script, which is empty if it has none."""
        return as_script(self.activities.get(task, self.activities.get(ANY_TASK, ())))

    @property
    def task_lists(self) -> list[str]:
        """The lists that tasks queue on. A task whose mock names none has a list of its own name."""
        return list(dict.fromkeys(entry.task_list or task for task in self.requests for entry in self.script(task)))

    @property
    def pools(self) -> dict[str, Workers]:
        """The task lists that have a limit, the deciders' included."""
        limited = self.deciders is not None and self.deciders.count is not None
        return self.workers | ({DECIDERS: Workers(self.deciders.count)} if self.deciders and limited else {})

    @property
    def mocks(self) -> list[Activity]:
        """Every entry of every script."""
        return [entry for mock in self.activities.values() for entry in as_script(mock)]

    @property
    def flows_draw(self) -> bool:
        """Whether a flow draws numbers of its own."""
        return any(b"randomInt" in values.encode(flow.definition) for flow in self.flows)

    @property
    def has_chance(self) -> bool:
        """Whether one execution may go differently from the next."""
        inputs_vary = callable(self.input) or isinstance(self.input, list)
        mocks_vary = any(mock.has_chance or mock.has_function for mock in self.mocks)
        return bool(inputs_vary or mocks_vary or self.arrivals or self.faults or self.deciders or self.flows_draw)

    @property
    def steady(self) -> bool:
        """Whether the world is planned to be the same at all times, so that one long run has a steady state."""
        return (
            (self.arrivals is None or self.arrivals.steady)
            and not any(isinstance(workers.count, dict) for workers in self.workers.values())
            and not any(map(_is_tied_to_a_time, self.faults))
        )

    def idle_settings(self) -> Iterator[str]:
        """Yield a sentence for each setting that cannot have any effect."""
        tasks = self.requests
        for name, mock in self.activities.items():
            served = [task for task in tasks if task not in self.activities] if name == ANY_TASK else [name]
            for entry in as_script(mock):
                queues = any((entry.task_list or task) in self.workers for task in served)
                for sentence in self._idle_fields(entry, queues=queues):
                    yield f"activities.{name}.{sentence}"

    def _idle_fields(self, mock: Activity, *, queues: bool) -> Iterator[str]:
        if not queues:
            yield from _idle_without_queue(mock)
        heartbeat_timeout = mock.timeouts.heartbeat if mock.timeouts else None
        # A Python decider may set the heartbeat timeout in its decision.
        if self.fdl and mock.heartbeat_every and heartbeat_timeout is None:
            yield "heartbeat_every has no effect without timeouts.heartbeat."
        if mock.persistence and not mock.varies:
            yield "persistence has no effect on a constant duration."

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if problems := list(self._unknown_names()):
            raise ScenarioError(problems)
        return self

    @model_validator(mode="after")
    def _each_input_has_a_weight(self) -> Self:
        count = len(self.input) if isinstance(self.input, list) else 0
        if self.input_weights is not None and len(self.input_weights) != count:
            message = f"has {len(self.input_weights)} weights for a list of {count} inputs. Give one for each"
            raise ScenarioError([(("input_weights",), message)])
        return self

    def _unknown_names(self) -> Iterator[_Problem]:
        tasks, lists = self.requests, self.task_lists
        yield from self._mock_problems(tasks)
        yield from self._flow_problems()
        for name in self.workers:
            if name not in lists:
                yield ("workers", name), f"no task queues on {name!r}." + _hint(name, lists)
        yield from self._fault_problems(tasks, lists)

    def _mock_problems(self, tasks: Collection[str]) -> Iterator[_Problem]:
        for name, mock in self.activities.items():
            if name != ANY_TASK and name not in tasks:
                yield ("activities", name), _no_task(name, tasks)
            for entry in as_script(mock):
                if entry.job and entry.job.started_by not in (None, *tasks):
                    yield ("activities", name, "job", "started_by"), _no_task(str(entry.job.started_by), tasks)
                if entry.flow and self.fdl is None:
                    yield ("activities", name, "flow"), "a Python decider starts children by its own decisions"
                elif entry.flow and name == ANY_TASK:
                    yield ("activities", name, "flow"), "a child flow must be given to a task by name"

    def _flow_problems(self) -> Iterator[_Problem]:
        """Yield the settings that do not suit the flow, or the Python decider in its place."""
        if self.fdl is None:
            for name in sorted(self.quotas.model_fields_set - {"events"}):
                yield ("quotas", name), "is CloudFlow's. Of these quotas, only events applies to a Python decider"
            return
        states = self.fdl.root.states
        for name in self.good or ():
            if name not in states:
                yield ("good",), f"the flow has no top-level state {name!r}." + _hint(name, list(states))

    def _fault_problems(self, tasks: Collection[str], lists: list[str]) -> Iterator[_Problem]:
        for position, fault in enumerate(self.faults):
            if isinstance(fault, WorkerLoss):
                if fault.target not in self.pools:
                    message = f"{fault.target!r} has no entry in workers, so it has none to lose."
                    yield ("faults", position, "target"), message + _hint(fault.target, list(self.pools))
            elif isinstance(fault, Windowed) and fault.target not in (ANY_TASK, *tasks, *lists):
                message = f"{fault.target!r} is neither a task nor a task list."
                yield ("faults", position, "target"), message + _hint(fault.target, list({*tasks, *lists}))


def _is_tied_to_a_time(fault: Fault) -> bool:
    """Tell whether a fault comes at a given moment, starts late, or ends without coming again."""
    if getattr(fault, "at", None) is not None:
        return True
    if not isinstance(fault, Windowed):
        return False
    return bool(fault.start) or (fault.duration is not None and fault.every is None)


def _idle_without_queue(mock: Activity) -> Iterator[str]:
    if mock.priority:
        yield "priority has no effect: its task list has unlimited workers."
    if mock.timeouts and mock.timeouts.schedule_to_start is not None:
        yield "timeouts.schedule_to_start has no effect: its workers are unlimited."


def _no_task(name: str, tasks: Collection[str]) -> str:
    return f"the flow has no task {name!r}." + _hint(name, list(tasks))


def _hint(name: str, choices: list[str]) -> str:
    return did_you_mean(name, choices) or (f" There are: {', '.join(sorted(choices)[:20])}." if choices else "")
