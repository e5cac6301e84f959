"""Amazon SWF's events, matched up. An activity type stands for a state."""

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from typing import Any

from fdlsim.common.values import show
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.histories.model import Event, Recorded, Remarks
from fdlsim.histories.readers.pages import Page, in_order, payload, text_of, whole
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, STOPPED, SUCCEEDED, TIMED_OUT
from fdlsim.scenario.capacity import DECIDERS

_STATUSES = {
    "Completed": SUCCEEDED,
    "Failed": FAILED,
    "TimedOut": TIMED_OUT,
    "Terminated": STOPPED,
    "Canceled": "Canceled",
    "ContinuedAsNew": "ContinuedAsNew",
}
_OUTCOMES = {"Completed": SUCCEEDED, "Fired": SUCCEEDED, "Failed": FAILED, "TimedOut": TIMED_OUT}
_SCHEDULING = ("ActivityTaskScheduled", "LambdaFunctionScheduled", "StartChildWorkflowExecutionInitiated")
_PROGRESS = re.compile(
    r"(?:ActivityTask|DecisionTask|(?:Start)?LambdaFunction|(?:Start)?ChildWorkflowExecution|Timer)"
    r"(Started|Completed|Fired|Failed|TimedOut|Canceled|Terminated)"
)
# Known, and telling of nothing that has a length.
_INSTANT = re.compile(r"MarkerRecorded|\w+(Signaled|CancelRequested|Initiated)|(Schedule|Request|Start|Cancel|Record|"
                      r"Complete|Fail|Continue|Signal)\w+Failed")  # fmt: skip


def from_swf(page: Page, name: str, remarks: Remarks) -> Recorded:
    recorded = Recorded(name=name, source="SWF", start=page.events[0].time, end=0, events=page.events, has_parents=True)
    in_order(page, name, remarks)
    matcher = _Matcher(recorded)
    for event in page.events:
        if recorded.status != RUNNING:
            remark: str | None = "Events that follow the end of their execution are only in the events table"
        else:
            recorded.end = event.time
            attributes = event.fields.get(f"{event.type[:1].lower()}{event.type[1:]}EventAttributes")
            remark = matcher.take(event, attributes if isinstance(attributes, Mapping) else {})
        if remark:
            remarks.add(remark, f"{name}, event {event.id}")
    recorded.close_the_rest(page.events[-1].id)
    recorded.add_backoffs()
    return recorded


def _name(value: Any) -> str:
    return text_of(value.get("name") if isinstance(value, Mapping) else value)


class _Matcher:
    def __init__(self, recorded: Recorded) -> None:
        self.recorded = recorded
        self.open: dict[int | None, Visit | CallRecord] = {}  # timers and attempts, by the id of their first event
        self.keys: dict[int, object] = {}  # each task's type and input, by the same id
        self.failed: defaultdict[object, deque[CallRecord]] = defaultdict(deque)  # by key, to be retried
        self.counts: Counter[str] = Counter()

    def take(self, event: Event, fields: Mapping[str, Any]) -> str | None:
        """Apply an event, and return a remark if that cannot be done."""
        recorded, kind = self.recorded, event.type
        if kind == "WorkflowExecutionStarted":
            recorded.flow, recorded.input = _name(fields.get("workflowType")), payload(fields.get("input"))
        elif kind.startswith("WorkflowExecution") and (status := _STATUSES.get(kind.removeprefix("WorkflowExecution"))):
            recorded.status, recorded.output = status, payload(fields.get("result"))
            recorded.error, recorded.cause = text_of(fields.get("reason")) or None, text_of(fields.get("details"))
        elif kind in _SCHEDULING:
            self._schedule(event, fields)
        elif kind == "DecisionTaskScheduled":
            self._schedule_decision(event)
        elif kind == "TimerStarted":
            event.about = self.open[event.id] = self._enter(text_of(fields.get("timerId")) or "timer", "Wait", event)
        elif (progress := _PROGRESS.fullmatch(kind)) and self._advance(event, progress[1], fields):
            pass
        elif progress and not kind.startswith("Start"):
            return f"{kind} events that match nothing open are only in the events table"
        elif not _INSTANT.fullmatch(kind):
            return f"Events of the unknown type {show(kind)} are only in the events table"
        return None

    def _enter(self, state: str, kind: str, event: Event) -> Visit:
        self.counts[state] += 1
        visit = Visit(state=state, type=kind, visit=self.counts[state], entered=event.time, order=event.id)
        self.recorded.visits.append(visit)
        return visit

    def _schedule_decision(self, event: Event) -> None:
        decisions = self.recorded.decisions
        decision = CallRecord(state=DECIDERS, visit=len(decisions) + 1, scheduled=event.time, task_list=DECIDERS)
        decision.order = event.id
        decisions.append(decision)
        self.open[event.id] = decision

    def _schedule(self, event: Event, fields: Mapping[str, Any]) -> None:
        """SWF has no retries of its own. The same type with the same input, after a failure, is taken for one."""
        state = _name(fields.get("activityType") or fields.get("workflowType") or fields.get("name")) or "(unnamed)"
        key = self.keys[event.id] = state, text_of(fields.get("input"))
        if self.failed[key]:
            failed = self.failed[key].popleft()
            visit, attempt = failed.parent, failed.attempt + 1
            visit.exited, visit.outcome, visit.error = math.nan, RUNNING, None
        else:
            visit, attempt = self._enter(state, "Task", event), 1
        visit.input = payload(fields.get("input"))
        call = CallRecord(
            state=state,
            visit=visit.visit,
            attempt=attempt,
            input=visit.input,
            scheduled=event.time,
            task_list=_name(fields.get("taskList")),
        )
        call.parent, call.order = visit, event.id
        self.recorded.calls.append(call)
        event.about = self.open[event.id] = call

    def _advance(self, event: Event, step: str, fields: Mapping[str, Any]) -> bool:
        """Apply an event to the row that it names, and return whether that was open."""
        link = "startedEventId" if event.type.startswith("Timer") else "scheduledEventId"
        row = self.open.get(whole(fields.get(link, fields.get("initiatedEventId"))))
        if row is None:
            return False
        is_decision = isinstance(row, CallRecord) and row.parent is None
        event.about = None if is_decision else row
        if isinstance(row, CallRecord) and step == "Started":
            row.started, row.worker_name = event.time, text_of(fields.get("identity"))
            if event.type == "ChildWorkflowExecutionStarted":
                row.submitted = event.time
            return True
        del self.open[row.order]
        _end(row, _OUTCOMES.get(step, ABORTED), event, fields)
        if isinstance(row, CallRecord) and not is_decision:
            failed = row.outcome in (FAILED, TIMED_OUT)
            _end(row.parent, FAILED if failed else row.outcome, event, fields)
            if failed:
                self.failed[self.keys[row.order]].append(row)
        return True


def _end(row: Visit | CallRecord, outcome: str, event: Event, fields: Mapping[str, Any]) -> None:
    row.end, row.end_order, row.outcome = event.time, event.id, outcome
    row.error = text_of(fields.get("reason") or fields.get("cause")) or None
    row.cause = text_of(fields.get("details"))
    if isinstance(row, Visit):
        row.output = payload(fields.get("result"))
        return
    row.result = payload(fields.get("result"))
    if outcome == TIMED_OUT:
        row.timeout = text_of(fields.get("timeoutType")) or None
