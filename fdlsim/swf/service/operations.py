"""The operations that start, steer and do the work of runs, and the table of all operations."""

from collections.abc import Callable
from functools import partial

from fdlsim.runtime.journal import SUCCEEDED
from fdlsim.runtime.outcomes import Error
from fdlsim.swf.service import registration, visibility
from fdlsim.swf.service.coordination import DecisionTaskState
from fdlsim.swf.service.errors import Fault, Members, invalid_token, present, unknown
from fdlsim.swf.service.paging import Listing
from fdlsim.swf.service.polling import Handout, Poll, PolledHost
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, unknown_run
from fdlsim.swf.service.response import DECISIONS
from fdlsim.swf.service.rules import attributes_key, check_decision, check_members, check_order
from fdlsim.swf.service.shapes import check_request
from fdlsim.swf.service.tasks import Task
from fdlsim.swf.service.workflows import Start, Workflow, check_room, settle_run


def start(host: PolledHost, request: Members) -> Members:
    check_members(request)
    domain = host.domain(request["domain"])
    type = domain.usable(WORKFLOW, request["workflowType"])
    if request["workflowId"] in domain.open:
        raise Fault("WorkflowExecutionAlreadyStartedFault", "Already Started")
    settings = settle_run(type, request)
    check_room(host, domain)
    return {"runId": host.start(Start(domain, type, request["workflowId"], settings)).run_id}


def _open_run(host: PolledHost, request: Members) -> Workflow:
    workflow = host.domain(request["domain"]).open_run(request["workflowId"], request.get("runId"))
    if workflow is None:
        raise unknown_run(request["workflowId"], request.get("runId"))
    return workflow


def signal(host: PolledHost, request: Members) -> None:
    _open_run(host, request).signal(request["signalName"], request.get("input"))


def request_cancel(host: PolledHost, request: Members) -> None:
    _open_run(host, request).request_cancel()


def terminate(host: PolledHost, request: Members) -> None:
    given = {name: request.get(name) for name in ("reason", "details", "childPolicy")}
    _open_run(host, request).terminate(cause="OPERATOR_INITIATED", **given)


class LongPoll(Poll):
    """A poll that has joined its task list. Whoever made it waits if it has no task yet, and then leaves."""

    def __init__(self, kind: str, host: PolledHost, request: Members) -> None:
        super().__init__(host, request.get("identity"))
        check_members(request)
        self._kind, self._request = kind, request
        self._list = host.task_list(host.domain(request["domain"]), kind, request["taskList"])
        self._number = self._list.join(self)

    def leave(self) -> None:
        self._list.leave(self._number)

    def response(self) -> Members | Listing:
        if self.handout is None:
            return {"startedEventId": 0} | ({"previousStartedEventId": 0} if self._kind == WORKFLOW else {})
        task = self.handout.task
        workflow = task.workflow
        head = {"taskToken": self.handout.token, "startedEventId": task.started_id}
        head["workflowExecution"] = workflow.execution
        if isinstance(task, Task):
            return head | present(
                **{name: task.attributes.get(name) for name in ("activityId", "activityType", "input")}
            )
        events = workflow.events[: task.started_id]
        if task.previous_id and self._request.get("startAtPreviousStartedEvent"):
            since = events[task.previous_id - 1]["eventTimestamp"]
            events = [event for event in events if event["eventTimestamp"] >= since]
        head |= {"workflowType": workflow.type.key, "previousStartedEventId": task.previous_id}
        return Listing("events", events, head)


def _activity(host: PolledHost, request: Members) -> tuple[Handout, Task]:
    handout = host.handout(request["taskToken"])
    if not isinstance(handout.task, Task):
        raise invalid_token()
    return handout, handout.task


def _check_open(host: PolledHost, handout: Handout) -> None:
    task = handout.task
    if not task.workflow.open:
        raise unknown_run(task.workflow.workflow_id, task.workflow.run_id)
    if handout.attempt.outcome is not None:
        noun = "activity" if isinstance(task, Task) else "decision task"
        raise unknown(f"Unknown {noun}, scheduledEventId = {task.scheduled_id}")
    host.note_tie(handout.attempt)


def _accept_response(host: PolledHost, handout: Handout, *, took_effect: bool) -> None:
    """Raise if the response comes too late. The work is over all the same."""
    if handout.attempt.working:
        handout.attempt.took_effect = took_effect
        handout.attempt.end_work()
    _check_open(host, handout)


def heartbeat(host: PolledHost, request: Members) -> Members:
    handout, task = _activity(host, request)
    _check_open(host, handout)
    task.details = request.get("details")
    task.workflow.latest["latestActivityTaskTimestamp"] = host.timestamp(host.clock.now)
    handout.attempt.watch(host.clock.now)
    return {"cancelRequested": bool(task.cancel_id)}


def _answered_activity(host: PolledHost, request: Members, *, took_effect: bool) -> Handout:
    handout, task = _activity(host, request)
    _accept_response(host, handout, took_effect=took_effect)
    task.answer = {name: value for name, value in request.items() if name != "taskToken"}
    return handout


def complete_activity(host: PolledHost, request: Members) -> None:
    handout = _answered_activity(host, request, took_effect=True)
    handout.pollers.complete(handout.attempt, request.get("result"))


def fail_activity(host: PolledHost, request: Members) -> None:
    handout = _answered_activity(host, request, took_effect=False)
    handout.attempt.answer(Error(request.get("reason") or "Sim.TaskFailed", request.get("details") or ""))


def cancel_activity(host: PolledHost, request: Members) -> None:
    handout = _answered_activity(host, request, took_effect=False)
    handout.pollers.cancel(handout.attempt, request.get("details") or "")


def respond_decision(host: PolledHost, request: Members) -> None:
    check_members(request)
    decisions = [
        (each["decisionType"], each[attributes_key(each["decisionType"], "Decision")])
        for each in request.get("decisions", [])
    ]
    for kind, attributes in decisions:
        check_decision(kind, attributes)
    handout = host.handout(request["taskToken"])
    task, attempt = handout.task, handout.attempt
    if not isinstance(task, DecisionTaskState):
        raise invalid_token()
    _accept_response(host, handout, took_effect=attempt.outcome is None)  # late decisions are not carried out
    attempt.close(SUCCEEDED)
    task.workflow.respond(task, decisions, request)


def check(operation: str, request: Members) -> None:
    """Raise the Fault for a request that is malformed whatever the state of the service."""
    if operation not in OPERATIONS:
        raise Fault("UnknownOperationException", f"fdlsim does not know the operation {operation}")
    decisions = request.get("decisions")
    if isinstance(decisions, list):
        check_order(decisions)
        # With no attributes at all, it is the required ones that SWF reports as missing.
        for each in decisions:
            if isinstance(each, dict) and str(each.get("decisionType")) in DECISIONS:
                key = attributes_key(each["decisionType"], "Decision")
                each[key] = each.get(key) or {}
    check_request(operation, request)


OPERATIONS: dict[str, Callable[[PolledHost, Members], Members | Listing | LongPoll | None]] = {
    **registration.OPERATIONS,
    **visibility.OPERATIONS,
    "StartWorkflowExecution": start,
    "SignalWorkflowExecution": signal,
    "RequestCancelWorkflowExecution": request_cancel,
    "TerminateWorkflowExecution": terminate,
    "PollForActivityTask": partial(LongPoll, ACTIVITY),
    "PollForDecisionTask": partial(LongPoll, WORKFLOW),
    "RecordActivityTaskHeartbeat": heartbeat,
    "RespondActivityTaskCompleted": complete_activity,
    "RespondActivityTaskFailed": fail_activity,
    "RespondActivityTaskCanceled": cancel_activity,
    "RespondDecisionTaskCompleted": respond_decision,
}
