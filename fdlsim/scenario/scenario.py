"""A flow, with what we assume about its world."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from fdlsim.common import values
from fdlsim.common.addresses import format_address
from fdlsim.common.display import Shown
from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.functions import Declared, FunctionCall
from fdlsim.fdl.functions import function_calls as calls_of
from fdlsim.fdl.model import Request
from fdlsim.scenario import consistency
from fdlsim.scenario.activities import ANY_TASK as ANY_TASK
from fdlsim.scenario.activities import Activity, JsonValue, MockLike, Script, as_mock, as_script
from fdlsim.scenario.arrivals import Arrivals, ArrivalsLike, as_arrivals, as_moment
from fdlsim.scenario.capacity import DECIDERS, Deciders, Quotas, Workers, WorkersLike, as_workers
from fdlsim.scenario.coded import CodedFlow
from fdlsim.scenario.faults import Fault, Windowed, as_fault
from fdlsim.scenario.platform import Function, RateLimit
from fdlsim.scenario.schema import (
    EMPTY,
    Fields,
    Name,
    Positive,
    Probability,
    ReadOnly,
    ScenarioError,
    Spec,
    as_json,
    constructor,
    convert_each,
    within,
)
from fdlsim.scenario.targets import BackTest, Slo
from fdlsim.scenario.varying import Variation
from fdlsim.scenario.writing import save_scenario

_NO_MOCK = Activity()
_START = datetime(2025, 1, 1, tzinfo=UTC)
_NONE: Any = Field(default_factory=dict, validate_default=True)

InputLike = Mapping[str, Json] | Sequence[Mapping[str, Json]] | Callable[[Any], Mapping[str, Json]] | None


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


def _as_background(value: object) -> tuple["Scenario", ...]:
    return tuple(convert_each(_as_neighbour, value if isinstance(value, list | tuple) else [value]))


def _as_neighbour(value: object) -> "Scenario":
    scenario = Scenario(**value) if isinstance(value, Mapping) else value
    if not isinstance(scenario, Scenario):
        raise ValueError(f"must be a Scenario with its own flow, mocks and arrivals, not {value!r:.60}")
    if scenario.arrivals is None:
        raise ScenarioError([(("arrivals",), "is required of a background flow, to say when it runs")])
    if scenario.background:
        raise ScenarioError([(("background",), "a background flow cannot have its own. List them all side by side")])
    return scenario


class Scenario(Spec, Shown):
    """A flow, with what you assume about its world: a mock for each task, and the load and the faults around it.

    Whatever runs a flow takes one. It cannot be changed, but ``vary`` gives a changed copy. In place of an object
    such as an ``Activity``, you may give a dict of its fields, as a scenario file does.

    Args:
        flow: The flow, from ``load`` or ``loads``, or an ``swf.Decider``.
        input: Each execution's input: a JSON object, a list of them to take in turn, or a function that is given a
            NumPy ``Generator`` and returns one.
        input_weights: A weight for each of a list of inputs. Each execution then draws one, in place of taking turns.
        activities: An ``Activity`` for each task, by name. ``"*"`` serves any task that has none. With a list of
            them, each call of the task takes the next, and the last repeats.
        correlation: From 0 to 1, how far an execution that is slow in one task is slow in all of them.
        workers: The size of each pool of workers, by name: a count, counts from given seconds on, or ``Workers``.
            A pool that is left out is unlimited.
        functions: A ``Function`` for each function of Function Compute whose cold starts or limits matter, by name.
        rate_limits: Each ``RateLimit``, by the name that mocks use for it.
        world: A function that is given the SimPy environment, and builds what executions share, such as a pool of
            connections. Mocks find its result in ``call.world``.
        background: Other scenarios, each with its own arrivals, that use the same workers, functions and limits.
        deciders: The service's own overhead, as ``Deciders``. Left out, it has none.
        arrivals: When executions start: ``poisson``, ``constant``, ``bursts``, a list of those together, or a list
            of seconds or datetimes. Left out, each execution runs alone, and none waits for another.
        faults: What goes wrong, and when: a list of ``Outage``, ``Slowdown``, ``WorkerLoss`` and ``Stop``.
        quotas: CloudFlow's limits, as ``Quotas``, if yours are not the usual ones.
        start: The calendar time of second 0, as a datetime or its ISO text. One with no zone is in UTC.
        good: The end states that count as success. Left out, every execution that succeeds counts.
        slo: The target for ``assess`` and ``tune``. ``{"within": 10, "target": 0.99}`` says that 99% must succeed
            within 10 seconds.
        back_test: How well the scenario reproduced the history that it was fitted to. ``fit`` sets this.
        expect: The tests of a scenario file, which the pytest plugin runs.

    Raises:
        ScenarioError: With each argument that is wrong, such as a mock whose name matches no task.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/order.yaml"),
        ...     input={"order": "A-1001", "sku": "A7"},
        ...     activities={
        ...         "Label": fs.Activity(duration=2, returns={"label": "L-1"}),
        ...         "Ship": {"duration": "500ms", "returns": {"parcel": "P-1"}},
        ...         "*": fs.Activity(duration=1),
        ...     },
        ... )
        >>> execution = fs.run(scenario)
        >>> execution.output, execution.duration
        ({'shipped': True, 'parcel': 'P-1'}, 3.5)
    """

    positional = ("flow",)

    flow: Annotated[Flow | CodedFlow, PlainValidator(_as_flow)]
    input: Annotated[Any, PlainValidator(_as_inputs)] = Field(default_factory=dict)
    input_weights: Annotated[tuple[Positive, ...], Field(min_length=1)] | None = None
    activities: Annotated[dict[Name, Annotated[Activity | Script, PlainValidator(as_mock)]], ReadOnly] = _NONE
    correlation: Probability = 0
    workers: Annotated[dict[Name, Annotated[Workers, BeforeValidator(as_workers)]], ReadOnly] = _NONE
    functions: Annotated[dict[Name, Function], ReadOnly] = _NONE
    rate_limits: Annotated[dict[Name, RateLimit], ReadOnly] = _NONE
    world: Callable[..., Any] | None = None
    background: Annotated[tuple[Any, ...], PlainValidator(_as_background)] = ()
    deciders: Deciders | None = None
    arrivals: Annotated[Arrivals, PlainValidator(as_arrivals)] | None = None
    faults: tuple[Annotated[Fault, PlainValidator(as_fault)], ...] = ()
    quotas: Quotas = Field(default_factory=Quotas)
    start: Annotated[datetime, PlainValidator(as_moment)] = _START
    good: Annotated[tuple[Name, ...], Field(min_length=1), BeforeValidator(_as_names)] | None = None
    slo: Slo | None = None
    back_test: BackTest | None = None
    expect: JsonValue = None

    @constructor
    def __init__(
        self,
        flow: "Flow | CodedFlow",
        *,
        input: "InputLike" = EMPTY,
        input_weights: "Sequence[float] | None" = None,
        activities: "Mapping[str, MockLike]" = EMPTY,
        correlation: float | str = 0,
        workers: "Mapping[str, WorkersLike]" = EMPTY,
        functions: "Mapping[str, Function | Fields]" = EMPTY,
        rate_limits: "Mapping[str, RateLimit | Fields]" = EMPTY,
        world: "Callable[[Any], Any] | None" = None,
        background: "Scenario | Fields | Sequence[Scenario | Fields]" = (),
        deciders: "Deciders | Fields | None" = None,
        arrivals: "ArrivalsLike | None" = None,
        faults: "Sequence[Fault | Fields]" = (),
        quotas: "Quotas | Fields" = EMPTY,
        start: "datetime | str" = _START,
        good: "str | Sequence[str] | None" = None,
        slo: "Slo | Fields | None" = None,
        back_test: "BackTest | Fields | None" = None,
        expect: "Json" = None,
    ) -> None: ...

    def replace(self, **changes: Any) -> Self:
        """Return a copy with whole fields replaced. To change one setting within a field, use ``vary``.

        Args:
            **changes: New values, by the names that ``Scenario`` takes. None restores a field's default. A new
                ``input`` drops the weights of the old.

        Example:
            >>> import fdlsim as fs
            >>> fs.load_scenario("flows/order.scenario.yaml").replace(arrivals=fs.poisson(8)).arrivals
            poisson(rate=8.0)
        """
        return super().replace(**({"input_weights": None} if "input" in changes else {}) | changes)

    def alone(self, **changes: Any) -> Self:
        """Return a copy in which each execution has a world to itself: with no arrivals, and no background flows.

        Args:
            **changes: Further fields to change, as ``replace`` takes them.

        Example:
            >>> import fdlsim as fs
            >>> print(fs.load_scenario("flows/storm.scenario.yaml").alone().arrivals)
            None
        """
        tasks, lists, functions = self.requests, self.task_lists, {call.function for _, call in self.function_calls}
        targets = {ANY_TASK, DECIDERS, *tasks, *lists, *functions}
        own = {
            "workers": {name: pool for name, pool in self.pools.items() if name in lists},
            "functions": {name: function for name, function in self.all_functions.items() if name in functions},
            "rate_limits": self.all_rate_limits,
            "faults": [fault for fault in self.faults if getattr(fault, "target", ANY_TASK) in targets],
        }
        return self.replace(**(own if self.background else {}) | {"arrivals": None, "background": None} | changes)

    def vary(self, changes: Mapping[str, Any]) -> "Scenario":
        """Return a copy with some settings changed, in the flow or in the scenario.

        Only the place addressed changes, even where a YAML anchor or the ``"*"`` mock is shared.

        Args:
            changes: New values by address, such as ``"states.Charge.Timeout"``, ``"activities.Charge.duration"``,
                ``"workers.payments"`` or ``"arrivals.rate"``. What is absent is added, and None removes a setting.

        Raises:
            ScenarioError: If an address is misspelt, or its value cannot be used.

        Example:
            >>> import fdlsim as fs
            >>> today = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": fs.Activity(duration=5)})
            >>> proposed = today.vary({"states.Quote.Timeout": 8})
            >>> fs.run(today).status, fs.run(proposed).status
            ('Failed', 'Succeeded')
        """
        variation = Variation(self, tasks=self.requests, task_lists=self.task_lists, functions=self.called_functions)
        for address, value in changes.items():
            variation.set(address, value)
        varied: Scenario = variation.finish()
        return varied

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a scenario file, which ``load_scenario`` and the command line read.

        It refers to the flow's own file, unless the flow has been changed: then it holds the flow too.

        Args:
            path: The YAML file to write. One that exists is replaced, and its comments are not kept.

        Raises:
            ScenarioError: If the scenario holds a Python function, which a file cannot.

        Example:
            >>> import fdlsim as fs
            >>> busy = fs.load_scenario("flows/order.scenario.yaml").vary({"workers.payments": 12})
            >>> busy.save("busy.scenario.yaml")
            >>> fs.load_scenario("busy.scenario.yaml") == busy
            True
        """
        save_scenario(self, path)

    def without_templates(self) -> "Scenario":
        """Return a copy that states what its flows' templates say of their functions, and so has no need of them."""
        names = {name for flow in self.flows for name in flow.declared.limits}
        calls = [(task, call.function) for task, call in self.function_calls if call.function in names]
        functions = self.all_functions
        changes: dict[str, Any] = {format_address(("functions", name)): functions[name] for _, name in calls}
        # Only the template tells which function a reference such as ${resources.pay.output.functionArn} means.
        spelt_out = {
            task: call.function for flow in self.flows for task, call in calls_of(flow.requests, Declared()).items()
        }
        renamed = [(task, name) for task, name in calls if spelt_out.get(task) != name]
        changes |= {format_address(("activities", task, "function")): name for task, name in renamed}
        return self.vary(changes) if changes else self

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
        deciders = None if self.deciders is None else self.deciders.count
        workers = {name: pool for each in self.own_last for name, pool in each.workers.items()}
        return workers | ({} if deciders is None else {DECIDERS: Workers(deciders)})

    @property
    def own_last(self) -> list["Scenario"]:
        """The background scenarios and this one, in the order in which their limits override one another."""
        return [*reversed(self.background), self]

    @property
    def written_calls(self) -> dict[str, FunctionCall]:
        """By task, the function that its flow says it calls. ``Activity.call_of`` may name another."""
        return {task: call for flow in reversed(self.flows) for task, call in flow.function_calls.items()}

    @property
    def function_calls(self) -> list[tuple[str, FunctionCall]]:
        """Each task that calls a function, with its call."""
        written = self.written_calls
        mocks = ((task, mock) for task in self.requests for mock in self.script(task) or [_NO_MOCK])
        calls = ((task, mock.call_of(written.get(task))) for task, mock in mocks)
        return list(dict.fromkeys((task, call) for task, call in calls if call is not None))

    @property
    def called_functions(self) -> list[str]:
        """The functions that its own flow or a background flow calls."""
        return list(dict.fromkeys(call.function for each in self.own_last for _, call in each.function_calls))

    @property
    def all_functions(self) -> dict[str, Function]:
        """The functions that have limits: as their templates declare them, with the stated fields in their place."""
        declared = [flow.declared.limits for each in self.own_last for flow in reversed(each.flows)]
        stated = [{name: own.given() for name, own in each.functions.items()} for each in self.own_last]
        if not any([*declared, *stated]) and self.quotas.instances is None:
            return {}
        functions = {}
        for name in self.called_functions:
            layers = [layer[name] for layer in [*declared, *stated] if name in layer]
            # A function that nobody has described still runs on the account's instances.
            fields = {key: value for layer in layers for key, value in layer.items()}
            if layers or self.quotas.instances is not None:
                try:
                    functions[name] = Function(**(fields if layers else {"async_retries": 0}))
                except ScenarioError as error:
                    raise within(("functions", name), error) from None
        return functions

    @property
    def all_rate_limits(self) -> dict[str, RateLimit]:
        return {name: limit for each in self.own_last for name, limit in each.rate_limits.items()}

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
        mocks_vary |= any(not isinstance(function.cold_start, float) for function in self.all_functions.values())
        return bool(inputs_vary or mocks_vary or self.arrivals or self.faults or self.deciders or self.flows_draw)

    @property
    def steady(self) -> bool:
        """Whether the world is planned to be the same at all times, so that one long run has a steady state."""
        return (
            all(each.arrivals is None or each.arrivals.steady for each in self.own_last)
            and not any(isinstance(workers.count, dict) for workers in self.pools.values())
            and not any(map(_is_tied_to_a_time, self.faults))
        )

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if problems := list(consistency.problems_of(self)):
            raise ScenarioError(problems)
        return self

    @model_validator(mode="after")
    def _each_input_has_a_weight(self) -> Self:
        count = len(self.input) if isinstance(self.input, list) else 0
        if self.input_weights is not None and len(self.input_weights) != count:
            message = f"has {len(self.input_weights)} weights for a list of {count} inputs. Give one for each"
            raise ScenarioError([(("input_weights",), message)])
        return self


def _is_tied_to_a_time(fault: Fault) -> bool:
    """Tell whether a fault comes at a given moment, starts late, or ends without coming again."""
    if getattr(fault, "at", None) is not None:
        return True
    if not isinstance(fault, Windowed):
        return False
    return bool(fault.start) or (fault.duration is not None and fault.every is None)
