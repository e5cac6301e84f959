"""The operations that describe, list and count runs and tasks."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from fdlsim.swf.service.errors import Members, invalid, present
from fdlsim.swf.service.paging import Listing
from fdlsim.swf.service.polling import PolledHost
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, unknown_run
from fdlsim.swf.service.workflows import CLOSINGS, Workflow

_FILTERS: dict[str, Callable[[Workflow, Members], bool]] = {
    "executionFilter": lambda workflow, wanted: workflow.workflow_id == wanted["workflowId"],
    "typeFilter": lambda workflow, wanted: (
        workflow.type.name == wanted["name"] and wanted.get("version") in (None, "", workflow.type.version)
    ),
    "tagFilter": lambda workflow, wanted: wanted["tag"] in workflow.settings.get("tagList", ()),
    "closeStatusFilter": lambda workflow, wanted: CLOSINGS[workflow.run.status][0] == wanted["status"],
}


def _find(host: PolledHost, request: Members) -> Workflow:
    workflow_id, run_id = request["execution"]["workflowId"], request["execution"]["runId"]
    workflow = host.domain(request["domain"]).runs.get(run_id)
    if workflow is None or workflow.workflow_id != workflow_id:
        raise unknown_run(workflow_id, run_id)
    return workflow


def _info(workflow: Workflow) -> Members:
    run, timestamp = workflow.run, workflow.host.timestamp
    return present(
        execution=workflow.execution,
        workflowType=workflow.type.key,
        startTimestamp=timestamp(run.started),
        closeTimestamp=None if workflow.open else timestamp(run.ended),
        executionStatus="OPEN" if workflow.open else "CLOSED",
        closeStatus=None if workflow.open else CLOSINGS[run.status][0],
        parent=workflow.link and workflow.link.parent.execution,
        tagList=workflow.settings.get("tagList"),
        cancelRequested=workflow.open and workflow.cancel_requested,
    )


def describe(host: PolledHost, request: Members) -> Members:
    workflow = _find(host, request)
    configuration = {name: value for name, value in workflow.settings.items() if name not in ("input", "tagList")}
    counts = {
        "openActivityTasks": len(workflow.activities),
        "openDecisionTasks": workflow.open_decision_tasks,
        "openTimers": len(workflow.timers),
        "openChildWorkflowExecutions": len(workflow.children),
        "openLambdaFunctions": len(workflow.lambdas),
    }
    described = {"executionInfo": _info(workflow), "executionConfiguration": configuration, "openCounts": counts}
    return described | workflow.latest


def history(host: PolledHost, request: Members) -> Listing:
    return Listing("events", _find(host, request).events[:])


def _select(open: bool, host: PolledHost, request: Members) -> list[Workflow]:
    """Return the runs that pass the request's filters, newest first by the time that it filters on."""
    domain = host.domain(request["domain"])
    if ("startTimeFilter" in request) == ("closeTimeFilter" in request):
        raise invalid("Exactly one of startTimeFilter and closeTimeFilter must be given")
    filters = [name for name in _FILTERS if name in request]
    if len(filters) > 1:
        raise invalid(f"At most one of {' and '.join(filters)} may be given")
    by_start = "startTimeFilter" in request
    window = request["startTimeFilter" if by_start else "closeTimeFilter"]

    def time_of(workflow: Workflow) -> float:
        return host.timestamp(workflow.run.started if by_start else workflow.run.ended)

    chosen = [
        workflow
        for workflow in domain.runs.values()
        if workflow.open == open
        and window["oldestDate"] <= time_of(workflow) <= window.get("latestDate", math.inf)
        and all(_FILTERS[name](workflow, request[name]) for name in filters)
    ]
    return sorted(chosen, key=time_of)[::-1]


def list_runs(open: bool, host: PolledHost, request: Members) -> Listing:
    return Listing("executionInfos", [*map(_info, _select(open, host, request))])


def count_runs(open: bool, host: PolledHost, request: Members) -> Members:
    return {"count": len(_select(open, host, request)), "truncated": False}


def count_pending(kind: str, host: PolledHost, request: Members) -> Members:
    task_list = host.task_list(host.domain(request["domain"]), kind, request["taskList"])
    return {"count": task_list.waiting, "truncated": False}


OPERATIONS: dict[str, Callable[[PolledHost, Members], Any]] = {
    "DescribeWorkflowExecution": describe,
    "GetWorkflowExecutionHistory": history,
    "ListOpenWorkflowExecutions": partial(list_runs, True),
    "ListClosedWorkflowExecutions": partial(list_runs, False),
    "CountOpenWorkflowExecutions": partial(count_runs, True),
    "CountClosedWorkflowExecutions": partial(count_runs, False),
    "CountPendingActivityTasks": partial(count_pending, ACTIVITY),
    "CountPendingDecisionTasks": partial(count_pending, WORKFLOW),
}
