"""The operations that start, steer and do the work of runs, and the table of all operations."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fdlsim.runtime.journal import ABORTED, FAILED, SUCCEEDED
from fdlsim.swf.service import registration, visibility
from fdlsim.swf.service.errors import Fault, Members, present, unknown
from fdlsim.swf.service.events import decode
from fdlsim.swf.service.paging import Listing
from fdlsim.swf.service.polling import Poll, PolledAttempt, PolledHost
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, unknown_run
from fdlsim.swf.service.response import DECISIONS
from fdlsim.swf.service.rules import attributes_key, check_decision, check_members, check_order
from fdlsim.swf.service.shapes import check_request
from fdlsim.swf.service.tasks import TASK_CANCELED, ignore
from fdlsim.swf.service.workflows import Workflow, check_room, settle_run


def start(host: PolledHost, request: Members) -> Members:
    check_members(request)
    domain = host.domain(request["domain"])
    type = domain.usable(WORKFLOW, request["workflowType"])
    if request["workflowId"] in domain.open:
        raise Fault("WorkflowExecutionAlreadyStartedFault", "Already Started")
    settings = settle_run(type, request)
    check_room(host, domain)
    return {"runId": host.start(domain, type, request["workflowId"], settings).run_id}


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
        if self.attempt is None:
            return {"startedEventId": 0} | ({"previousStartedEventId": 0} if self._kind == WORKFLOW else {})
        task = self.attempt.watcher
        workflow: Workflow = task.workflow
        head = {"taskToken": self.attempt.token, "startedEventId": task.started_id}
        head["workflowExecution"] = workflow.execution
        if self._kind == ACTIVITY:
            return head | present(
                **{name: task.attributes.get(name) for name in ("activityId", "activityType", "input")}
            )
        first = max(task.previous_id - 1, 0) if self._request.get("startAtPreviousStartedEvent") else 0
        head |= {"workflowType": workflow.type.key, "previousStartedEventId": task.previous_id}
        return Listing("events", workflow.events[first : task.started_id], head)


def _check_open(host: PolledHost, attempt: PolledAttempt, noun: str) -> None:
    workflow = attempt.watcher.workflow
    if not workflow.open:
        raise unknown_run(workflow.workflow_id, workflow.run_id)
    if attempt.outcome is not None:
        raise unknown(f"Unknown {noun}, scheduledEventId = {attempt.watcher.scheduled_id}")
    host.ties += attempt.at_deadline


def _answered(host: PolledHost, request: Members, *, decision: bool, took_effect: bool) -> PolledAttempt:
    """Return the attempt that a response closes. Its work is over even if the response comes too late."""
    attempt = host.attempt_of(request["taskToken"], decision=decision)
    if attempt.working:
        attempt.took_effect = took_effect and not (decision and attempt.outcome)
        attempt.end_work()
    _check_open(host, attempt, "decision task" if decision else "activity")
    return attempt


def heartbeat(host: PolledHost, request: Members) -> Members:
    attempt = host.attempt_of(request["taskToken"], decision=False)
    _check_open(host, attempt, "activity")
    task = attempt.watcher
    task.details = request.get("details")
    task.workflow.latest["latestActivityTaskTimestamp"] = host.timestamp(host.clock._now)
    attempt.beat()
    return {"cancelRequested": bool(task.cancel_id)}


def respond_activity(outcome: str, host: PolledHost, request: Members) -> None:
    attempt: Any = _answered(host, request, decision=False, took_effect=outcome == SUCCEEDED)
    attempt.watcher.answer = {name: value for name, value in request.items() if name != "taskToken"}
    error, in_flow = None, attempt.on_close is not ignore
    if outcome == SUCCEEDED:
        attempt.result = attempt.mock.wrap(decode(request.get("result") or ("{}" if in_flow else None)))
    elif outcome == FAILED:
        error = request.get("reason") or "Sim.TaskFailed"
    elif in_flow:
        outcome, error = FAILED, TASK_CANCELED
    attempt.answer(outcome, error, request.get("details", ""))


def respond_decision(host: PolledHost, request: Members) -> None:
    check_members(request)
    decisions = [
        (each["decisionType"], each[attributes_key(each["decisionType"], "Decision")])
        for each in request.get("decisions", [])
    ]
    for kind, attributes in decisions:
        check_decision(kind, attributes)
    attempt = _answered(host, request, decision=True, took_effect=True)
    attempt.close(SUCCEEDED)
    attempt.watcher.workflow.respond(attempt.watcher, decisions, request)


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
    "RespondActivityTaskCompleted": partial(respond_activity, SUCCEEDED),
    "RespondActivityTaskFailed": partial(respond_activity, FAILED),
    "RespondActivityTaskCanceled": partial(respond_activity, ABORTED),
    "RespondDecisionTaskCompleted": respond_decision,
}
