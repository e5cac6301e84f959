"""Python deciders: new events in, decisions out."""

import copy
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

from fdlsim.common.addresses import parse_address
from fdlsim.common.errors import did_you_mean
from fdlsim.common.values import Json
from fdlsim.expressions.compiler import constant
from fdlsim.fdl.integrations import unwrapped
from fdlsim.fdl.model import Mode, Request
from fdlsim.runtime.world import World
from fdlsim.scenario.schema import ScenarioError
from fdlsim.swf.service.coordination import Coordinator, Decisions, DecisionTaskState
from fdlsim.swf.service.decision_shapes import CHILD_POLICIES, checked
from fdlsim.swf.service.errors import Fault, Members
from fdlsim.swf.service.events import Event
from fdlsim.swf.service.mocking import MockedHost
from fdlsim.swf.service.quotas import YEAR
from fdlsim.swf.service.tasks import payload_of

_REQUEST = Request(
    action="SWF:ScheduleActivityTask",
    service="SWF",
    mode="RequestComplete",
    parameters=constant({}),
    payload=payload_of,
    wrap=unwrapped,
    timeout=constant(math.inf),
)


class DecisionTask:
    """What a Python decider is given each time that it must decide. fdlsim makes it.

    Attributes:
        events: The events that it has not yet decided on, oldest first.
        memory: A dict that it keeps from one task of a run to the next. It is called only for a task that completes,
            so this never runs ahead of the history.
        settings: The run's own copy of the Decider's, so that nothing passes from one run to the next.
        workflow_id: The run's workflow id.
        run_id: The run's own id.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim import swf
        >>> from fdlsim.swf import decisions
        >>> def double(task):
        ...     yield decisions.complete(task.input["n"] * 2)
        >>> fs.run(fs.Scenario(swf.Decider(double), input={"n": 21})).output
        42
    """

    def __init__(self, task: DecisionTaskState, settings: Mapping[str, Any]) -> None:
        workflow = self._workflow = task.workflow
        self._started_id = task.started_id
        if workflow.decider_settings is None:
            workflow.decider_settings = MappingProxyType(copy.deepcopy(settings))
        self.events: list[Event] = workflow.events[task.previous_id : task.started_id]
        self.memory = workflow.memory
        self.settings: Mapping[str, Any] = workflow.decider_settings
        self.workflow_id, self.run_id = workflow.workflow_id, workflow.run_id

    @property
    def history(self) -> list[Event]:
        """Every event up to the start of this task. Event ``n`` is ``history[n - 1]``."""
        return self._workflow.events[: self._started_id]

    @property
    def input(self) -> Json:
        """A copy of the run's input."""
        return self._workflow.events[0].payload

    @property
    def now(self) -> float:
        """The virtual time, in seconds."""
        return self._workflow.host.clock.now


@dataclass(frozen=True, eq=False, repr=False)
class Decider:
    """A workflow that is written as a Python function. It can stand in a ``Scenario`` in place of a flow.

    Args:
        decide: A function that is given a ``DecisionTask``, and yields decisions or returns a list of them. It must
            depend on nothing but that task.
        activities: The names of the activity types and Lambda functions that it may schedule.
        name: The name of its workflow type. Left out, it is the function's.
        settings: Its own parameters, which it reads from ``task.settings``. ``vary`` and ``sweep`` address them as
            ``flow.<name>``.
        timeout: The whole seconds that a run may take, addressed as ``flow.Timeout``. Left out, it is a year.
        child_policy: What happens to its children if it is terminated or times out: ``"TERMINATE"``,
            ``"REQUEST_CANCEL"`` or ``"ABANDON"``.
        children: The other deciders that it may start.
        markers: The markers that ``good=`` may name, even if no run has recorded them.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim import swf
        >>> from fdlsim.swf import decisions
        >>> def pay(task):
        ...     for event in task.events:
        ...         if event.type == "WorkflowExecutionStarted":
        ...             yield decisions.schedule("Charge", task.input)
        ...         elif event.type == "ActivityTaskCompleted":
        ...             yield decisions.complete(event.payload)
        >>> charge = fs.Activity(duration=2, returns={"paid": True})
        >>> execution = fs.run(fs.Scenario(swf.Decider(pay, activities=["Charge"]), activities={"Charge": charge}))
        >>> execution.output, execution.duration
        ({'paid': True}, 2.0)
    """

    decide: Callable[[DecisionTask], Iterable[Members] | None]
    activities: Collection[str] = field(default=(), kw_only=True)
    name: str = field(default="", kw_only=True)
    settings: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    timeout: int = field(default=YEAR, kw_only=True)
    child_policy: str = field(default="TERMINATE", kw_only=True)
    children: Collection["Decider"] = field(default=(), kw_only=True)
    markers: Collection[str] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if not callable(self.decide):
            raise ScenarioError(f"decide: must be a function of a decision task, not {self.decide!r:.60}")
        for name, kind in (("activities", str), ("markers", str), ("children", Decider)):
            given = getattr(self, name)
            listed = isinstance(given, Collection) and not isinstance(given, str)
            if not listed or not all(isinstance(each, kind) for each in given):
                raise ScenarioError(f"{name}: must be a list of {kind.__name__}, not {given!r:.60}")
            object.__setattr__(self, name, tuple(given))
        timeout: Any = self.timeout
        if not (isinstance(timeout, numbers.Real) and 0 <= float(timeout) <= YEAR and float(timeout).is_integer()):
            raise ScenarioError(f"timeout: must be whole seconds, at most a year's {YEAR:,}, not {timeout!r:.60}")
        if self.child_policy not in CHILD_POLICIES:
            raise ScenarioError(f"child_policy: must be one of {', '.join(CHILD_POLICIES)}, not {self.child_policy!r}")
        object.__setattr__(self, "timeout", int(self.timeout))
        object.__setattr__(self, "name", self.name or getattr(self.decide, "__name__", "decider").strip("<>"))
        object.__setattr__(self, "settings", copy.deepcopy(dict(self.settings)))
        names = [each.name for each in self.family]
        if len(set(names)) < len(names):
            raise ScenarioError(f"children: each decider needs a name of its own, but they are {', '.join(names)}")

    @property
    def mode(self) -> Mode:
        return "Standard"

    @property
    def family(self) -> list["Decider"]:
        """This decider, then all that descend from it."""
        return list(dict.fromkeys([self, *(each for child in self.children for each in child.family)]))

    @cached_property
    def _tasks(self) -> tuple[str, ...]:
        return tuple(name for each in self.family for name in each.activities)

    @property
    def requests(self) -> Mapping[str, Request]:
        return dict.fromkeys(self._tasks, _REQUEST)

    @property
    def end_states(self) -> Collection[str]:
        return {*self.activities, *self.markers, *(child.name for child in self.children)}

    def vary(self, settings: Mapping[str, Any]) -> "Decider":
        """Return a copy with some settings changed.

        Args:
            settings: New values by address: ``"flow.Timeout"``, or ``"flow.<name>"`` for one of its own settings.

        Example:
            >>> from fdlsim import swf
            >>> swf.Decider(lambda task: [], name="pay", settings={"retries": 2}).vary({"flow.retries": 5})
            <Decider 'pay', retries=5>
        """
        own, timeout = dict(self.settings), self.timeout
        known = {("flow", name): f"flow.{name}" for name in (*own, "Timeout")}
        for address, value in settings.items():
            path = parse_address(address)
            if path not in known:
                hint = did_you_mean(address, known.values()) or f" It has {', '.join(known.values())}."
                raise ScenarioError(f"{address}: decider {self.name!r} has no such setting.{hint}")
            if path[1] in own:
                own[str(path[1])] = value
            else:
                timeout = YEAR if value is None else value
        return replace(self, settings=own, timeout=timeout)

    def decider_in(self, world: World) -> Coordinator:
        return MockedHost(world, self.family).arrivals

    def answer(self, task: DecisionTaskState) -> Decisions:
        """Run the function on a task, and return its decisions, checked."""

        def where() -> str:
            return f"decider {self.name!r}, on event {task.started_id} of {task.workflow.workflow_id!r}"

        try:
            given = self.decide(DecisionTask(task, self.settings))
            decisions = list(given) if isinstance(given, Iterable) and not isinstance(given, dict | str) else given
        except Exception as bug:
            bug.add_note(f"Raised by {where()}.")
            raise
        if not isinstance(decisions, list | None):
            raise ScenarioError(f"{where()}: must return a list of decisions or yield them, not {given!r:.80}")
        try:
            return checked(decisions or [])
        except Fault as fault:
            raise ScenarioError(f"{where()}: {fault.message}") from None

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r:.40}" for name, value in self.settings.items())
        return f"<Decider {self.name!r}{settings}>"
