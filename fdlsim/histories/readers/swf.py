"""Amazon SWF's events, matched up. An activity type stands for a state."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from typing import Any

from fdlsim.common.values import show
from fdlsim.histories.model import Event, Recorded, Remarks, Span, Stay, Try
from fdlsim.histories.readers.pages import Page, in_order, payload, text_of, whole
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, STOPPED, SUCCEEDED, TIMED_OUT, Kind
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
    recorded = Recorded(name=name, source="SWF", start=page.events[0].time, end=0, events=page.events)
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
        self.open: dict[int | None, tuple[Span, Stay | None, object]] = {}  # by the id of the event that opened it
        self.failed: defaultdict[object, deque[Stay]] = defaultdict(deque)  # by type and input, to be retried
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
            decision = Try(kind=Kind.DECISION, state=DECIDERS, start=event.time, opened=event.id)
            decision.visit, decision.task_list = len(recorded.decisions) + 1, DECIDERS
            recorded.decisions.append(decision)
            self.open[event.id] = decision, None, None
        elif kind == "TimerStarted":
            event.about = self._stay(text_of(fields.get("timerId")) or "timer", "Wait", event)
            self.open[event.id] = event.about, None, None
        elif (progress := _PROGRESS.fullmatch(kind)) and self._advance(event, progress[1], fields):
            pass
        elif progress and not kind.startswith("Start"):
            return f"{kind} events that match nothing open are only in the events table"
        elif not _INSTANT.fullmatch(kind):
            return f"Events of the unknown type {show(kind)} are only in the events table"
        return None

    def _stay(self, state: str, kind: str, event: Event) -> Stay:
        self.counts[state] += 1
        stay = Stay(state=state, type=kind, visit=self.counts[state], start=event.time, opened=event.id)
        self.recorded.visits.append(stay)
        return stay

    def _schedule(self, event: Event, fields: Mapping[str, Any]) -> None:
        """SWF has no retries of its own. The same type with the same input, after a failure, is taken for one."""
        state = _name(fields.get("activityType") or fields.get("workflowType") or fields.get("name")) or "(unnamed)"
        key = state, text_of(fields.get("input"))
        stay = self.failed[key].popleft() if self.failed[key] else self._stay(state, "Task", event)
        stay.end, stay.outcome, stay.error, stay.input = float("nan"), RUNNING, None, payload(fields.get("input"))
        event.about = attempt = Try(
            state=state, visit=stay.visit, attempt=len(stay.tries) + 1, start=event.time, opened=event.id,
            input=stay.input, task_list=_name(fields.get("taskList")) or None,
        )  # fmt: skip
        stay.tries.append(attempt)
        self.open[event.id] = attempt, stay, key

    def _advance(self, event: Event, step: str, fields: Mapping[str, Any]) -> bool:
        link = "startedEventId" if event.type.startswith("Timer") else "scheduledEventId"
        opener = whole(fields.get(link, fields.get("initiatedEventId")))
        if opener not in self.open:
            return False
        row, stay, key = self.open[opener]
        event.about = None if row.kind == Kind.DECISION else row
        if isinstance(row, Try) and step == "Started":
            row.started, row.worker = event.time, text_of(fields.get("identity")) or None
            if event.type == "ChildWorkflowExecutionStarted":
                row.submitted = event.time
            return True
        del self.open[opener]
        outcome = _OUTCOMES.get(step, ABORTED)
        if isinstance(row, Try) and outcome == TIMED_OUT:
            row.timeout = text_of(fields.get("timeoutType")) or None
        for each in (row, stay) if stay else (row,):
            each.end, each.closed, each.output = event.time, event.id, payload(fields.get("result"))
            each.outcome = FAILED if each is stay and outcome == TIMED_OUT else outcome
            each.error = text_of(fields.get("reason") or fields.get("cause")) or None
            each.cause = text_of(fields.get("details"))
        if stay is not None and outcome in (FAILED, TIMED_OUT):
            self.failed[key].append(stay)
        return True
