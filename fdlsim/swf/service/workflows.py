"""One SWF run: its history, how it starts and closes, and its ties to its parent and children."""

import base64
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from zlib import crc32

from fdlsim.common.values import Json, encode
from fdlsim.runtime import journal
from fdlsim.runtime.clock import EXECUTION_DEADLINE, Alarm
from fdlsim.runtime.journal import ABORTED, RUNNING, STOPPED, SUCCEEDED, CallSite, StoredEvent
from fdlsim.runtime.runs import Decider, Run
from fdlsim.scenario import draws
from fdlsim.swf.service.errors import Members, Refused, present
from fdlsim.swf.service.events import Event, decode
from fdlsim.swf.service.host import Host
from fdlsim.swf.service.registry import Domain, Type
from fdlsim.swf.service.rules import attributes_key
from fdlsim.swf.service.steps import VisitHandle

if TYPE_CHECKING:
    from fdlsim.swf.service.tasks import Task

# For each status in the tables: SWF's close status, and the last word of the closing event.
CLOSINGS = {
    SUCCEEDED: ("COMPLETED", "Completed"),
    journal.FAILED: ("FAILED", "Failed"),
    journal.CANCELED: ("CANCELED", "Canceled"),
    STOPPED: ("TERMINATED", "Terminated"),
    journal.CONTINUED_AS_NEW: ("CONTINUED_AS_NEW", "ContinuedAsNew"),
    journal.TIMED_OUT: ("TIMED_OUT", "TimedOut"),
}


class Runner(Protocol):
    """Makes the runs of one workflow type."""

    @property
    def decider(self) -> Decider:
        """What the runtime knows them by."""

    def workflow(self, run: Run, start: "Start") -> "Workflow": ...


@dataclass(eq=False)
class Link:
    """A parent's tie to a child, which passes to the child's next run if it continues as new."""

    parent: "Workflow"
    step: VisitHandle
    initiated_id: int
    started_id: int = 0
    child: "Workflow | None" = None


class Start(NamedTuple):
    """All that a run begins with.

    Attributes:
        settings: As settled, with ``input`` and ``tagList``.
        first: The first of the runs that it continues.
        hasty_ancestors: How many in a row started at this same instant.
    """

    domain: Domain
    type: Type
    workflow_id: str
    settings: Members
    link: Link | None = None
    first: "Workflow | None" = None
    hasty_ancestors: int = 0

    @property
    def runner(self) -> Runner:
        assert self.type.runner is not None
        return self.type.runner

    @property
    def input(self) -> Json:
        return decode(self.settings.get("input"))


class Workflow:
    """A subclass says what a waking event leads to.

    Attributes:
        open: False from the moment that it begins to close, after which only the closing event is written.
        full: Its history has room only for the termination, which comes before time moves on.
    """

    def __init__(self, host: Host, run: Run, start: Start) -> None:
        self.host, self.run = host, run
        self.domain, self.type, self.settings = start.domain, start.type, start.settings
        self.workflow_id = start.workflow_id
        self.run_id = base64.b64encode(draws.entropy(run.key + run.salt, "run", 33), b"-_").decode()
        self.execution = {"workflowId": self.workflow_id, "runId": self.run_id}
        self.events: list[Event] = []
        self.open, self.full, self.cancel_requested = True, False, False
        self.link = start.link
        self.first: Workflow = start.first or self
        self.hasty_ancestors = start.hasty_ancestors
        self.activities: dict[str, Task] = {}
        self.lambdas: dict[str, Task] = {}
        self.timers: dict[str, tuple[int, VisitHandle, Alarm]] = {}
        self.children: dict[int, Link] = {}
        self.latest: Members = {}  # the members of that name in its description
        self._ending: Members | None = None
        self._deadline: Alarm | None = None
        run.on_close = self._closed

    @property
    def live(self) -> bool:
        return self.open and not self.full

    @property
    def open_decision_tasks(self) -> int:
        return 0

    def begin(self, continues: str | None = None, *, watched: bool = False) -> None:
        """Write the first event and set things going. ``watched`` says that the world keeps its deadline."""
        host, run, link = self.host, self.run, self.link
        self.domain.open[self.workflow_id] = self.domain.runs[self.run_id] = self
        if not watched:
            self._deadline = host.clock.deadline(run.started + self.timeout, self._time_out, EXECUTION_DEADLINE)
        self.add(
            "WorkflowExecutionStarted",
            **self.settings,
            workflowType=self.type.key,
            continuedExecutionRunId=continues,
            parentWorkflowExecution=link and link.parent.execution,
            parentInitiatedEventId=link.initiated_id if link else 0,
        )
        self.proceed()

    @property
    def timeout(self) -> float:
        return float(self.settings["executionStartToCloseTimeout"])

    def _time_out(self) -> None:
        self.open = False  # first, so that its open tasks get no closing events
        self.run.time_out(self.timeout)

    def proceed(self) -> None:
        self.wake()

    def wake(self) -> None:
        """Something has happened that the decider must hear of."""

    def add(self, type: str, about: CallSite | str | None = None, /, **attributes: Any) -> int:
        """Write an event, without the attributes that are None, and return its id."""
        if not self.live:
            return 0
        event_id = self._append(type, about, attributes)
        if event_id >= self.host.quotas.events - 1:
            self.full = True
            self.host.full.append(self)
            self.host.clock.call_first_at(self.host.clock.now, self.host.terminate_full)
        return event_id

    def tell(self, type: str, about: CallSite | str | None = None, /, **attributes: Any) -> int:
        """Write an event that wakes the decider."""
        event_id = self.add(type, about, **attributes)
        self.wake()
        return event_id

    def _append(self, type: str, about: CallSite | str | None, attributes: Members) -> int:
        host, event_id = self.host, len(self.events) + 1
        now = host.clock.now
        event = Event(eventId=event_id, eventType=type, eventTimestamp=host.timestamp(now))
        event[attributes_key(type, "Event")] = {name: value for name, value in attributes.items() if value is not None}
        event.name, site = (about.label.state, about.id) if isinstance(about, CallSite) else (about, -1)
        self.events.append(event)
        if type.startswith("ActivityTask"):
            self.latest["latestActivityTaskTimestamp"] = event["eventTimestamp"]
        host.world.journal.events.append(StoredEvent(self.run.number, event_id, now, type, site))
        return event_id

    def signal(self, name: str, input: str | None, sender: "Workflow | None" = None, initiated_id: int = 0) -> None:
        self.tell("WorkflowExecutionSignaled", name, signalName=name, input=input, **_sent_by(sender, initiated_id))

    def request_cancel(self, sender: "Workflow | None" = None, initiated_id: int = 0, cause: str | None = None) -> None:
        self.cancel_requested |= self.open
        self.tell("WorkflowExecutionCancelRequested", cause=cause, **_sent_by(sender, initiated_id))

    def terminate(self, *, cause: str, **attributes: Any) -> None:
        attributes["childPolicy"] = attributes.get("childPolicy") or self.settings["childPolicy"]
        self.finish(STOPPED, cause=cause, **attributes)

    def finish(self, status: str, **attributes: Any) -> None:
        """Close with an event that has these attributes, unless it has closed."""
        if self.open:
            self._ending, run = attributes, self.run
            error = attributes.get("reason") or attributes.get("cause")
            site = self.abort(ABORTED, status)
            run.digest = crc32((attributes.get("result") or "").encode(errors="replace"), run.digest)
            run.close(status, site, decode(attributes.get("result")), error, attributes.get("details") or "")

    def abort(self, outcome: str, status: str | None = None) -> CallSite | None:
        """Close whatever is open, and return where the run stood. ``status`` is given where the run closes itself."""
        raise NotImplementedError

    def standing(self) -> CallSite:
        """Return where the run stands."""
        raise NotImplementedError

    def write_open_visits(self) -> None:
        """Journal the visits that have no row yet, for a look at a run that goes on."""
        raise NotImplementedError

    def _closed(self, run: Run) -> None:
        self.open = False
        if self._deadline is not None:
            self._deadline.cancel()
        self.domain.retire(self)
        if run.status == RUNNING:  # the horizon
            return
        word, attributes = CLOSINGS[run.status][1], self._ending or self._implied_ending()
        self._append(f"WorkflowExecution{word}", None, attributes)
        if self.link is not None and run.status != journal.CONTINUED_AS_NEW:
            self.host.then(partial(self._report, self.link, word, attributes))
        if run.status in (STOPPED, journal.TIMED_OUT):
            for link in self.children.values():
                self.host.then(partial(_apply_policy, link, attributes["childPolicy"]))

    def _implied_ending(self) -> Members:
        """Return the closing event's attributes where the runtime, and not a decision or a call, closed the run."""
        run, policy = self.run, self.settings["childPolicy"]
        if run.status == journal.TIMED_OUT:
            return {"timeoutType": "START_TO_CLOSE", "childPolicy": policy}
        if run.status == SUCCEEDED:
            return {"result": encode(run.output).decode(), "decisionTaskCompletedEventId": 0}
        why = {"reason": run.error and run.error[:256], "details": run.cause or None}
        if run.status == STOPPED:
            return why | {"childPolicy": policy, "cause": "OPERATOR_INITIATED"}
        return why | {"decisionTaskCompletedEventId": 0}

    def _report(self, link: Link, word: str, attributes: Members) -> None:
        if link.parent.open:
            told = () if word == "Terminated" else ("result", "reason", "details", "timeoutType")
            link.parent.child_closed(link, self, word, {name: attributes.get(name) for name in told})

    def task_closed(self, task: "Task", type: str, attributes: Members) -> None:
        self.tell(type, task.attempt.site, **attributes)

    def child_closed(self, link: Link, child: "Workflow", word: str, attributes: Members) -> None:
        raise NotImplementedError


def _sent_by(sender: Workflow | None, initiated_id: int) -> Members:
    return {"externalWorkflowExecution": sender and sender.execution, "externalInitiatedEventId": initiated_id}


def _apply_policy(link: Link, policy: str) -> None:
    if link.child is not None and policy == "TERMINATE":
        link.child.terminate(cause="CHILD_POLICY_APPLIED")
    elif link.child is not None and policy == "REQUEST_CANCEL":
        link.child.request_cancel(cause="CHILD_POLICY_APPLIED")


def settle_run(type: Type, asked: Members) -> Members:
    """Return the settings of a run that is asked for, or raise Refused."""
    return type.settle(asked) | present(input=asked.get("input"), tagList=asked.get("tagList"))


def check_room(host: Host, domain: Domain, promised: int = 0) -> None:
    """Raise Refused if the domain can hold no further run beyond the ``promised`` ones."""
    if len(domain.open) + promised >= host.quotas.open_runs:
        message = f"Domain {domain.name} has its {host.quotas.open_runs} open executions"
        raise Refused("OPEN_WORKFLOWS_LIMIT_EXCEEDED", "LimitExceededFault", message)


def offspring(origin: Workflow, parent: Run, site: CallSite, start: Start) -> Workflow:
    """Return a child or a continuation of ``origin`` that has yet to begin. The tables show it under ``parent``."""
    host = origin.host
    run = host.world.open_child(parent, site, start.runner.decider, start.input)
    if origin.run.started == run.started:
        start = start._replace(hasty_ancestors=origin.hasty_ancestors + 1)
    workflow = host.new_workflow(run, start)
    host.descend(origin, workflow)
    return workflow
