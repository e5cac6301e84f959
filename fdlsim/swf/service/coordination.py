"""The decision-task protocol: a run has at most one started decision task, and one scheduled behind it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from fdlsim.runtime.attempts import START_TO_CLOSE, Attempt, Limits, Performer
from fdlsim.runtime.clock import ARRIVAL, NEVER
from fdlsim.runtime.journal import (
    ABORTED,
    CANCELED,
    CONTINUED_AS_NEW,
    FAILED,
    STOPPED,
    SUCCEEDED,
    CallSite,
    Kind,
    Label,
)
from fdlsim.runtime.runs import Run
from fdlsim.swf.service.errors import Members
from fdlsim.swf.service.events import decode
from fdlsim.swf.service.host import Host
from fdlsim.swf.service.response import Response
from fdlsim.swf.service.rules import seconds_of
from fdlsim.swf.service.steps import MARKER, Steps, VisitHandle
from fdlsim.swf.service.tasks import ScheduledTask, Task
from fdlsim.swf.service.workflows import Link, Start, Workflow

# The type of each decision, with its attributes, which have been checked.
Decisions = Sequence[tuple[str, Members]]
Decide = Callable[["DecisionTaskState"], Decisions]


class DecisionTaskState(ScheduledTask):
    """A decision task as the service knows it."""

    def __init__(self, workflow: "Coordinated") -> None:
        self.workflow, settings = workflow, workflow.settings
        self.task_list: Members
        self.to_start: str | None
        self.task_list, self.to_start = workflow.redirect or (settings["taskList"], None)
        self.previous_id = 0
        self.attempt: Attempt | None = None
        scheduled_id = workflow.add(
            "DecisionTaskScheduled",
            taskList=self.task_list,
            taskPriority=settings.get("taskPriority"),
            startToCloseTimeout=settings["taskStartToCloseTimeout"],
            scheduleToStartTimeout=self.to_start or "NONE",
        )
        super().__init__(scheduled_id)

    def new_attempt(self, performer: Performer, limits: Limits) -> Attempt:
        run, site = self.workflow.run, self.workflow.steps.next_site("Decision", "(decision)", Kind.DECISION)
        attempt = Attempt(performer, run, run, site, limits)
        attempt.watcher = self
        return attempt

    def offer(self) -> None:
        """Put it where a decider can take it."""
        workflow = self.workflow
        if not workflow.live:
            return
        limits = Limits(seconds_of(self.to_start), NEVER, seconds_of(workflow.settings["taskStartToCloseTimeout"]))
        self.attempt = workflow.host.decision_attempt(self, limits)
        if self.attempt is not None:
            self.attempt.open()
        else:
            # After the rest of this instant, so that what happens together is heard of together.
            workflow.host.clock.deadline(workflow.host.clock.now, self._decide_at_once, ARRIVAL)

    def _decide_at_once(self) -> None:
        if self.workflow.live:
            self.began()
            self._decide()

    def _decide(self) -> None:
        """Have the run's Python decider answer, if it has one."""
        workflow = self.workflow
        if workflow.live and workflow.decide is not None:
            workflow.respond(self, workflow.decide(self))

    def began(self, identity: str | None = None) -> None:
        workflow = self.workflow
        workflow.started, workflow.scheduled = self, None
        self.previous_id = workflow.previous_id
        self.started_id = workflow.add("DecisionTaskStarted", identity=identity, scheduledEventId=self.scheduled_id)

    def closed(self) -> None:
        if not self.workflow.open or self.attempt is None:
            return
        if self.attempt.outcome == SUCCEEDED:
            self._decide()
        else:
            self._time_out(self.attempt.timeout or START_TO_CLOSE)

    def _time_out(self, timeout: str) -> None:
        workflow = self.workflow
        workflow.add(
            "DecisionTaskTimedOut",
            timeoutType=timeout,
            scheduledEventId=self.scheduled_id,
            startedEventId=self.started_id,
        )
        workflow.started = None
        if self.to_start is not None:  # back to the run's own list, which gets a new task
            workflow.redirect = workflow.scheduled = None
        if workflow.scheduled is None:
            workflow.wake()
        else:
            workflow.host.then(workflow.scheduled.offer)


class Coordinated(Workflow):
    """A run whose decider answers decision tasks: a poller, or else ``decide``."""

    def __init__(self, host: Host, run: Run, start: Start, decide: Decide | None) -> None:
        super().__init__(host, run, start)
        run.course = self
        self.decide = decide
        self.steps = Steps(self.run, self.host.sites)
        self.task_steps: dict[Task, VisitHandle] = {}
        self.started: DecisionTaskState | None = None
        self.scheduled: DecisionTaskState | None = None
        self.previous_id = 0  # the start of the last decision task that was completed
        self.redirect: tuple[Members, str | None] | None = None
        self.memory: dict[Any, Any] = {}  # a Python decider's own
        self.decider_settings: Mapping[str, Any] | None = None  # its copy of them, from its first task on
        self._responding = self._woken = False

    @property
    def open_decision_tasks(self) -> int:
        return int(self.open and self.scheduled is not None)  # one that a decider holds does not count

    def _append(self, type: str, about: CallSite | str | None, attributes: Members) -> int:
        event_id = self.run.events = super()._append(type, about, attributes)
        return event_id

    def wake(self) -> None:
        if self._responding:
            self._woken = True
        elif self.live and self.scheduled is None:
            self.scheduled = DecisionTaskState(self)
            if self.started is None:
                self.host.then(self.scheduled.offer)

    def respond(self, task: DecisionTaskState, decisions: Decisions, request: Members | None = None) -> None:
        """Complete the started decision task. ``request`` holds the other members of a poller's response."""
        self.host.then(partial(self._respond, task, decisions, request or {}))

    def _respond(self, task: DecisionTaskState, decisions: Decisions, request: Members) -> None:
        task_list, to_start = request.get("taskList"), request.get("taskListScheduleToStartTimeout") or None
        completed_id = self.add(
            "DecisionTaskCompleted",
            scheduledEventId=task.scheduled_id,
            startedEventId=task.started_id,
            executionContext=request.get("executionContext"),
            taskList=task_list,
            taskListScheduleToStartTimeout=to_start,
        )
        if "executionContext" in request:
            self.latest["latestExecutionContext"] = request["executionContext"]
        if task_list:
            self.redirect = task_list, None if to_start == "NONE" else to_start
        self.previous_id = task.started_id

        self._responding, self._woken = True, False
        Response(self, completed_id, unhandled=self.scheduled is not None).apply(decisions)
        self._responding = False
        if self._woken:
            self.wake()
        # Last, so that the next task already shows the children and signals of this list.
        self.host.then(self._move_on)

    def _move_on(self) -> None:
        self.started = None
        if self.scheduled is not None:
            self.scheduled.offer()

    def task_closed(self, task: Task, type: str, attributes: Members) -> None:
        attempt = task.attempt
        self.add(type, attempt.site, **attributes)
        self.steps.leave(self.task_steps.pop(task), attempt.outcome or "", attempt.result, attempt.error, attempt.cause)
        self.wake()

    def child_closed(self, link: Link, child: Workflow, word: str, attributes: Members) -> None:
        del self.children[link.initiated_id]
        self.add(
            f"ChildWorkflowExecution{word}",
            link.step.site,
            workflowExecution=child.execution,
            workflowType=child.type.key,
            initiatedEventId=link.initiated_id,
            startedEventId=link.started_id,
            **attributes,
        )
        run = child.run
        outcome = ABORTED if run.status in (STOPPED, CANCELED) else run.status
        self.steps.leave(link.step, outcome, decode(attributes.get("result")), run.error, run.cause)
        self.wake()

    def abort(self, outcome: str, status: str | None = None) -> CallSite:
        self.open = False
        tasks: list[Task | DecisionTaskState | None]
        tasks = [*self.activities.values(), *self.lambdas.values(), self.started, self.scheduled]
        # Those in a queue leave it, and those that have started work on.
        for task in tasks:
            if task is not None and task.attempt is not None and task.attempt.outcome is None:
                task.attempt.close(outcome)
        for _, _, alarm in self.timers.values():
            alarm.cancel()
        self.steps.write(outcome)
        return self.standing(status)

    def standing(self, status: str | None = None) -> CallSite:
        last = self.steps.last
        label = last.first_site.label if last else self.run.decider.outset.label
        if status == FAILED and label.type == MARKER:  # a failure that was meant, as with a Fail state
            label = label._replace(type="Fail")
        if self.first is not self and self.first.run.parent is None and status != CONTINUED_AS_NEW:
            label = label._replace(continues=True)
        return self.host.sites.end(label)

    def write_open_visits(self) -> None:
        self.steps.write()


class Coordinator:
    """The Runner of a workflow type whose runs have decision tasks. It is their Decider too."""

    timeout_error: str | None = None

    def __init__(self, host: Host, name: str, timeout: float = NEVER, decide: Decide | None = None) -> None:
        self.host, self.name, self.timeout, self.decide = host, name, float(timeout), decide
        self.outset = host.sites.end(Label(name, "", ""))

    @property
    def decider(self) -> "Coordinator":
        return self

    def workflow(self, run: Run, start: Start) -> Workflow:
        return Coordinated(self.host, run, start, self.decide)

    def start(self, run: Run) -> None:
        _workflow_of(run).begin()

    def abort(self, run: Run, outcome: str) -> CallSite | None:
        return _workflow_of(run).abort(outcome)


def _workflow_of(run: Run) -> Coordinated:
    assert isinstance(run.course, Coordinated)
    return run.course
