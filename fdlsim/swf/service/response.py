"""The thirteen decisions. Those of pollers and of Python deciders all come here."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from fdlsim.runtime.attempts import Attempt, Limits, Performer
from fdlsim.runtime.journal import ABORTED, CANCELED, CONTINUED_AS_NEW, FAILED, SUCCEEDED
from fdlsim.swf.service.errors import Members, Refused, present
from fdlsim.swf.service.events import decode
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW
from fdlsim.swf.service.steps import CHILD, MARKER, TIMER
from fdlsim.swf.service.tasks import ACTIVITY_TASK, LAMBDA_FUNCTION, Task, durations_of, limits_of
from fdlsim.swf.service.workflows import Link, Start, Workflow, check_room, offspring, settle_run

if TYPE_CHECKING:
    from fdlsim.swf.service.coordination import Coordinated, Decisions


class Response:
    """One list of decisions. Its events are written in order, and only then does anything come of them."""

    def __init__(self, workflow: "Coordinated", completed_id: int, *, unhandled: bool) -> None:
        self.workflow, self.host, self.steps, self.unhandled = workflow, workflow.host, workflow.steps, unhandled
        self.completed_id = completed_id
        self.origin = {"decisionTaskCompletedEventId": completed_id}
        self._tasks: list[Task] = []
        self._children = 0

    def apply(self, decisions: "Decisions") -> None:
        for kind, asked in decisions:
            if not self.workflow.live:
                break
            decide, _ = DECISIONS[kind]
            try:
                decide(self, asked)
            except Refused as refusal:
                self._fail(kind, asked, refusal.cause)
        if self._tasks:
            self.host.then(self._open_tasks)

    def _fail(self, kind: str, asked: Members, cause: str, initiated_id: int = 0) -> None:
        _, members = DECISIONS[kind]
        echoed = {name: asked.get(name) for name in members}
        if "control" in members:  # the decisions that are about another run
            echoed["initiatedEventId"] = initiated_id
        name = (asked.get("activityType") or asked.get("workflowType") or asked).get("name") or asked.get("timerId")
        self.workflow.tell(f"{kind}Failed", name, cause=cause, **echoed, **self.origin)

    def schedule_activity(self, asked: Members) -> None:
        workflow, host = self.workflow, self.host
        type = host.usable_type(workflow.domain, ACTIVITY, asked["activityType"])
        _require(asked["activityId"] not in workflow.activities, "ACTIVITY_ID_ALREADY_IN_USE")
        _require(len(workflow.activities) < host.quotas.open_activities, "OPEN_ACTIVITIES_LIMIT_EXCEEDED")
        performer, settings = host.activity_performer(workflow, type, asked)
        host.spend("ScheduleActivityTask", "ACTIVITY_CREATION_RATE_EXCEEDED")
        limits = limits_of(settings, performer.limits)
        self._schedule(ACTIVITY_TASK, asked["activityId"], performer, limits, asked | durations_of(limits) | settings)

    def schedule_lambda(self, asked: Members) -> None:
        workflow, host = self.workflow, self.host
        _require(asked["id"] not in workflow.lambdas, "ID_ALREADY_IN_USE")
        _require(len(workflow.lambdas) < host.quotas.open_lambdas, "OPEN_LAMBDA_FUNCTIONS_LIMIT_EXCEEDED")
        host.spend("ScheduleLambdaFunction", "LAMBDA_FUNCTION_CREATION_RATE_EXCEEDED")
        asked = asked | {"startToCloseTimeout": asked.get("startToCloseTimeout") or "900"}
        if "lambdaRole" in workflow.settings:
            limits = Limits(start_to_close=float(asked["startToCloseTimeout"]))
            self._schedule(LAMBDA_FUNCTION, asked["id"], host.lambda_performer(workflow, asked["name"]), limits, asked)
            return
        workflow.tell(
            "StartLambdaFunctionFailed",
            asked["name"],
            scheduledEventId=workflow.add("LambdaFunctionScheduled", asked["name"], **asked, **self.origin),
            cause="ASSUME_ROLE_FAILED",
            message="The workflow execution has no lambdaRole",
        )

    def _schedule(self, kind: str, task_id: str, performer: Performer, limits: Limits, attributes: Members) -> None:
        workflow, run = self.workflow, self.workflow.run
        step = self.steps.enter_task(performer.task, task_id, decode(attributes.get("input")))
        attempt = Attempt(performer, run, run, step.site, limits, parameters=attributes)
        task = Task(workflow, kind, task_id, attempt, attributes | self.origin)
        workflow.task_steps[task] = step
        self._tasks.append(task)

    def _open_tasks(self) -> None:
        # They were scheduled together, so the most urgent gets a worker that is already waiting.
        for task in sorted(self._tasks, key=lambda task: -task.attempt.route.priority):
            if self.workflow.live and task.attempt.outcome is None:
                task.attempt.open()

    def cancel_activity(self, asked: Members) -> None:
        _require(asked["activityId"] in self.workflow.activities, "ACTIVITY_ID_UNKNOWN")
        self.workflow.activities[asked["activityId"]].request_cancel(self.completed_id)

    def start_timer(self, asked: Members) -> None:
        workflow, clock, timer_id = self.workflow, self.host.clock, asked["timerId"]
        _require(timer_id not in workflow.timers, "TIMER_ID_ALREADY_IN_USE")
        _require(len(workflow.timers) < self.host.quotas.open_timers, "OPEN_TIMERS_LIMIT_EXCEEDED")
        self.host.spend("StartTimer", "TIMER_CREATION_RATE_EXCEEDED")
        step = self.steps.enter(TIMER, timer_id)
        started_id = workflow.add("TimerStarted", step.site, **asked, **self.origin)

        def fire() -> None:
            del workflow.timers[timer_id]
            self.steps.leave(step)
            workflow.tell("TimerFired", step.site, timerId=timer_id, startedEventId=started_id)

        alarm = clock.call_at(clock.now + int(asked["startToFireTimeout"]), fire)
        workflow.timers[timer_id] = started_id, step, alarm

    def cancel_timer(self, asked: Members) -> None:
        _require(asked["timerId"] in self.workflow.timers, "TIMER_ID_UNKNOWN")
        started_id, step, alarm = self.workflow.timers.pop(asked["timerId"])
        alarm.cancel()
        self.steps.leave(step, ABORTED)
        self.workflow.add("TimerCanceled", step.site, **asked, startedEventId=started_id, **self.origin)

    def record_marker(self, asked: Members) -> None:
        step = self.steps.enter(MARKER, asked["markerName"], decode(asked.get("details")))
        self.workflow.add("MarkerRecorded", step.site, **asked, **self.origin)
        self.steps.leave(step)

    def close(self, asked: Members, status: str) -> None:
        _require(not self.unhandled, "UNHANDLED_DECISION")
        self.workflow.finish(status, **asked, **self.origin)

    def continue_as_new(self, asked: Members) -> None:
        old = self.workflow
        _require(not self.unhandled, "UNHANDLED_DECISION")
        key = {"name": old.type.name, "version": asked.get("workflowTypeVersion") or old.type.version}
        type = self.host.usable_type(old.domain, WORKFLOW, key)
        settings = settle_run(type, asked)
        self.host.spend("ContinueAsNewWorkflowExecution", "CONTINUE_AS_NEW_WORKFLOW_EXECUTION_RATE_EXCEEDED")
        start = Start(old.domain, type, old.workflow_id, settings, link=old.link, first=old.first)
        # Under the first run, not the last, or a long line of them would nest without limit.
        new = offspring(old, old.first.run, self.steps.next_site("Continuation", ""), start)
        old.finish(CONTINUED_AS_NEW, **settings, workflowType=type.key, newExecutionRunId=new.run_id, **self.origin)
        if new.link is not None:
            new.link.child = new
        new.begin(old.run_id)

    def start_child(self, asked: Members) -> None:
        workflow, host = self.workflow, self.host
        type = host.usable_type(workflow.domain, WORKFLOW, asked["workflowType"])
        settings = settle_run(type, asked)
        _require(len(workflow.children) < host.quotas.open_children, "OPEN_CHILDREN_LIMIT_EXCEEDED")
        check_room(host, workflow.domain, self._children)
        host.spend("StartChildWorkflowExecution", "CHILD_CREATION_RATE_EXCEEDED")
        self._children += 1
        step = self.steps.enter(CHILD, type.name, decode(asked.get("input")))
        named = present(workflowId=asked["workflowId"], workflowType=type.key, control=asked.get("control"))
        event_id = workflow.add("StartChildWorkflowExecutionInitiated", step.site, **settings, **named, **self.origin)
        link = workflow.children[event_id] = Link(workflow, step, event_id)
        start = Start(workflow.domain, type, asked["workflowId"], settings, link=link)
        host.then(partial(self._begin_child, link, start, asked))

    def _begin_child(self, link: Link, start: Start, asked: Members) -> None:
        workflow = self.workflow
        if start.workflow_id in workflow.domain.open:
            del workflow.children[link.initiated_id]
            if workflow.open:
                self.steps.leave(link.step, FAILED, None, "WORKFLOW_ALREADY_RUNNING")
            self._fail("StartChildWorkflowExecution", asked, "WORKFLOW_ALREADY_RUNNING", link.initiated_id)
            return
        child = link.child = offspring(workflow, workflow.run, link.step.site, start)
        link.started_id = workflow.tell(
            "ChildWorkflowExecutionStarted",
            link.step.site,
            workflowExecution=child.execution,
            workflowType=start.type.key,
            initiatedEventId=link.initiated_id,
        )
        child.begin()

    def signal_external(self, asked: Members) -> None:
        def deliver(target: Workflow, initiated_id: int) -> None:
            target.signal(asked["signalName"], asked.get("input"), self.workflow, initiated_id)

        rate = "SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_RATE_EXCEEDED"
        self._send("SignalExternalWorkflowExecution", "Signaled", rate, asked, deliver)

    def cancel_external(self, asked: Members) -> None:
        def deliver(target: Workflow, initiated_id: int) -> None:
            target.request_cancel(self.workflow, initiated_id)

        rate = "REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION_RATE_EXCEEDED"
        self._send("RequestCancelExternalWorkflowExecution", "CancelRequested", rate, asked, deliver)

    def _send(self, kind: str, word: str, rate: str, asked: Members, deliver: Callable[[Workflow, int], None]) -> None:
        workflow, name = self.workflow, asked.get("signalName")
        self.host.spend(kind, rate)
        initiated_id = workflow.add(f"{kind}Initiated", name, **asked, **self.origin)

        def arrive() -> None:
            target = workflow.domain.open_run(asked["workflowId"], asked.get("runId"))
            if target is None:
                self._fail(kind, asked, "UNKNOWN_EXTERNAL_WORKFLOW_EXECUTION", initiated_id)
                return
            deliver(target, initiated_id)
            sent = {"workflowExecution": target.execution, "initiatedEventId": initiated_id}
            workflow.tell(f"ExternalWorkflowExecution{word}", name, **sent)

        self.host.then(arrive)


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise Refused(cause)


_EXTERNAL = ("workflowId", "runId", "control")

# For each decision: what carries it out, and the members that its failure event repeats.
DECISIONS: dict[str, tuple[Callable[[Response, Members], None], tuple[str, ...]]] = {
    "ScheduleActivityTask": (Response.schedule_activity, ("activityType", "activityId")),
    "RequestCancelActivityTask": (Response.cancel_activity, ("activityId",)),
    "StartTimer": (Response.start_timer, ("timerId",)),
    "CancelTimer": (Response.cancel_timer, ("timerId",)),
    "RecordMarker": (Response.record_marker, ("markerName",)),
    "CompleteWorkflowExecution": (partial(Response.close, status=SUCCEEDED), ()),
    "FailWorkflowExecution": (partial(Response.close, status=FAILED), ()),
    "CancelWorkflowExecution": (partial(Response.close, status=CANCELED), ()),
    "ContinueAsNewWorkflowExecution": (Response.continue_as_new, ()),
    "StartChildWorkflowExecution": (Response.start_child, ("workflowType", "workflowId", "control")),
    "SignalExternalWorkflowExecution": (Response.signal_external, _EXTERNAL),
    "RequestCancelExternalWorkflowExecution": (Response.cancel_external, _EXTERNAL),
    "ScheduleLambdaFunction": (Response.schedule_lambda, ("id", "name")),
}
