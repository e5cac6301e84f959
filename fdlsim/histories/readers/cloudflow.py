"""CloudFlow's events, matched up into visits, attempts, branches and iterations."""

import marshal
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from math import isnan
from typing import Any

from fdlsim.common.errors import HistoryError
from fdlsim.common.values import show
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.fdl.model import FLOW_TIMEOUT, TASK_TIMEOUT
from fdlsim.histories.model import Event, Recorded, Remarks, Row, Span
from fdlsim.histories.readers.pages import Page, in_order, payload, text_of, time_in, whole
from fdlsim.runtime.attempts import SCHEDULE_TO_CLOSE
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, STOPPED, SUCCEEDED, TIMED_OUT, Kind

_STATUSES = (SUCCEEDED, FAILED, TIMED_OUT, STOPPED)
_LEAST_BACKOFF = 0.5  # seconds; a shorter pause is the service's own
_WITHOUT_REFERENCES = 2  # the last version of marshal in which equal values give equal bytes
Detail = Mapping[str, Any]


@dataclass(eq=False)
class _Lane:
    """The top level, a branch, an iteration, or the steps inside a choice."""

    free_since: float  # when its last work ended
    container: "_Open | None" = None
    span: Span | None = None  # its row, which the top level and a choice's steps lack
    item: tuple[int, ...] = ()
    last: "_Open | None" = None
    as_parent: Span | None = None  # of the visits in it


@dataclass(eq=False)
class _Open:
    """A visit's ``row``, with what is needed to match its later events."""

    row: Visit
    lane: _Lane
    began: float
    worked: bool = False
    over: bool = False
    lanes: dict[int, _Lane] = field(default_factory=dict)  # of its present try
    failure: Span | None = None  # the last of those lanes to fail
    retries: int = 0
    calls: list[CallRecord] = field(default_factory=list)

    @property
    def attempt(self) -> CallRecord | None:
        """The attempt that is open."""
        return self.calls[-1] if self.calls and isnan(self.calls[-1].ended) else None


def from_cloudflow(page: Page, name: str, remarks: Remarks) -> Recorded:
    recorded = Recorded(name=name, source="CloudFlow", start=page.events[0].time, end=0, events=page.events)
    recorded.has_parents = True  # until a visit's lane has to be guessed
    _Matcher(recorded, remarks).read(in_order(page, name, remarks))
    return recorded


def described(page: Page, name: str) -> Recorded:
    """Return the execution that a reply of DescribeExecution tells of, with no states."""
    reply, start = page.reply, time_in(page.reply, "StartedTime", page.file)
    status = RUNNING if reply["Status"] == "Starting" else reply["Status"]
    if status not in (*_STATUSES, RUNNING):
        raise HistoryError(f"{page.file}: Status must be one of {', '.join(_STATUSES)} or Running, not {show(status)}.")
    end = start if status == RUNNING else time_in(reply, "StoppedTime", page.file)
    if end < start:
        raise HistoryError(f"{page.file}: StoppedTime is before StartedTime.")
    return Recorded(
        name=name, source="CloudFlow", start=start, end=end, status=status, input=payload(reply.get("Input")),
        output=payload(reply.get("Output")) if status == SUCCEEDED else None,
    )  # fmt: skip


class _Matcher:
    """An event belongs to the open visit of its name. Where there are several, its ScheduleEventId says which."""

    def __init__(self, recorded: Recorded, remarks: Remarks) -> None:
        self.recorded, self.remarks = recorded, remarks
        self.root = _Lane(recorded.start)
        self.led_to: dict[int | None, _Lane | _Open] = {}  # by event id
        self.open: defaultdict[str, dict[_Open, None]] = defaultdict(dict)
        self.lanes: dict[_Lane, None] = {self.root: None}  # the open ones
        self.counts: Counter[object] = Counter()
        self.payloads: dict[bytes, Any] = {}
        # Links that only ever name the event before say nothing once two lanes are open.
        self.straight = all(whole(each.fields.get("ScheduleEventId")) == each.id - 1 for each in recorded.events)

    def read(self, gaps: set[int]) -> None:
        recorded = self.recorded
        for event in recorded.events:
            if event.id in gaps:
                self._lose_track()
            fields = event.fields
            self.event, self.state = event, sys.intern(text_of(fields.get("StepName")))
            blind = self.straight and sum(lane.span is not None for lane in islice(reversed(self.lanes), 8)) > 1
            self.cause = None if blind else self.led_to.get(whole(fields.get("ScheduleEventId")))
            handler = _HANDLERS.get(event.type)
            if recorded.status != RUNNING:
                self._remark("Events that follow the end of their execution are only in the events table")
                continue
            recorded.end = event.time
            if handler is None:
                self._remark(f"Events of the unknown type {show(event.type)} are only in the events table")
                subject = self.cause
            elif (subject := handler(self, event, self._detail(fields.get("EventDetail")))) is None:
                self._remark(f"{event.type} events that match nothing open are only in the events table")
            if subject is not None:
                self.led_to[event.id] = subject
            if event.about is None and self.state:
                event.about = subject.row if isinstance(subject, _Open) else Span(state=self.state)
        recorded.close_the_rest(recorded.events[-1].id)
        recorded.add_backoffs()

    def _remark(self, remark: str) -> None:
        self.remarks.add(remark, f"{self.recorded.name}, event {self.event.id}")

    def _detail(self, written: Any) -> Detail:
        detail = payload(written)
        if written and not isinstance(detail, dict):
            self._remark("An EventDetail that is not a JSON object gave no payload or error")
        if not isinstance(detail, dict):
            return {}
        # What one state hands on, the next is given, so most payloads can be kept once for several events.
        for key in detail.keys() & {"input", "output"}:
            detail[key] = self.payloads.setdefault(marshal.dumps(detail[key], _WITHOUT_REFERENCES), detail[key])
        return detail

    def _lose_track(self) -> None:
        """What ends after a gap may be another attempt than the one that began before it."""
        for visits in self.open.values():
            for visit in visits:
                if attempt := visit.attempt:
                    attempt.ended, attempt.end_order = self.event.time, self.event.id

    def _visit(self, fits: Callable[[_Open], object] = bool, anywhere: bool = False) -> _Open | None:
        """Return the open visit that the present event is about. It need not bear the event's name if ``anywhere``."""
        linked = self.cause.container if isinstance(self.cause, _Lane) else self.cause
        while linked is not None and (linked.over or (linked.row.state != self.state and not anywhere)):
            linked = linked.lane.container
        if linked is not None and fits(linked):
            return linked
        candidates = filter(fits, self.open[self.state])
        oldest = next(candidates, None)
        if next(candidates, None):
            self._guessed()
        return oldest

    def _guessed(self) -> None:
        self._remark(
            "ScheduleEventId does not tell concurrent visits apart, so they were paired oldest first, "
            "which makes their durations look more alike than they were"
        )

    def _work_begins(self, visit: _Open, time: float) -> None:
        if not visit.worked:
            visit.worked, visit.row.overhead = True, max(0.0, time - visit.lane.free_since)

    def _end(self, row: Row, outcome: str, detail: Detail) -> None:
        row.end, row.end_order, row.outcome = self.event.time, self.event.id, outcome
        if outcome == SUCCEEDED:
            output, row.error, cause = detail.get("output"), None, ""
        else:
            output, (row.error, cause) = None, _error_in(detail)
        if isinstance(row, Visit):
            row.output, row.cause = output, cause
        elif isinstance(row, CallRecord):
            row.result, row.cause = output, cause

    def _finish_lane(self, lane: _Lane) -> None:
        """Give the time since a lane's last work to its last visit."""
        self.lanes.pop(lane, None)
        if lane.last is not None and lane.last.row.outcome != RUNNING:
            lane.last.row.overhead += self.event.time - lane.free_since

    def _abort_inside(self, visit: _Open, when: Row) -> None:
        """Close what a visit has open at the end of ``when``. No event tells of an abort."""
        rows: list[Row | None] = [visit.attempt]
        for lane in visit.lanes.values():
            self.lanes.pop(lane, None)
            rows.append(lane.span)
            if lane.last is not None and not lane.last.over:
                self._forget(lane.last)
                self._abort_inside(lane.last, when)
                rows.append(lane.last.row)
        for row in rows:
            if row is not None and isnan(row.end):
                seen = row.started if isinstance(row, CallRecord) and row.started > row.start else row.start
                row.end, row.end_order, row.outcome = max(when.end, seen), when.end_order, ABORTED

    def _forget(self, visit: _Open) -> None:
        visit.over = True
        self.open[visit.row.state].pop(visit, None)

    def execution_started(self, event: Event, detail: Detail) -> _Lane:
        self.recorded.input = detail.get("input")
        return self.root

    def execution_ended(self, event: Event, detail: Detail) -> _Lane:
        recorded = self.recorded
        recorded.status = event.type.removeprefix("Execution")
        if recorded.status == SUCCEEDED:
            recorded.output = detail.get("output", detail.get("local"))
        else:
            error, recorded.cause = _error_in(detail)
            recorded.error = error or (FLOW_TIMEOUT if recorded.status == TIMED_OUT else None)
        if recorded.status in (SUCCEEDED, FAILED):
            self._finish_lane(self.root)
        return self.root

    def step_entered(self, event: Event, detail: Detail) -> _Open | None:
        lane = self._free_lane()
        if lane is None or not self.state:
            return None
        self.counts[self.state, lane.item] += 1
        row = Visit(
            state=self.state,
            item=lane.item,
            visit=self.counts[self.state, lane.item],
            entered=event.time,
            input=detail.get("input"),
            top_level=lane is self.root,
            order=event.id,
        )
        row.parent = lane.as_parent
        self.recorded.visits.append(row)
        lane.last = visit = _Open(row, lane, event.time)
        self.open[self.state][visit] = None
        return visit

    def _free_lane(self) -> _Lane | None:
        """Return the lane in which a state is being entered."""
        cause = self.cause
        lane = cause.lane if isinstance(cause, _Open) else cause
        if lane in self.lanes and lane is not None and _is_free(lane):
            return lane
        if isinstance(cause, _Open) and not cause.over and not cause.worked and self._depth(cause) < 100:
            self._work_begins(cause, self.event.time)
            cause.row.type = "Choice"
            steps = Span(state=cause.row.state, kind=Kind.BRANCH, item=cause.row.item, parent=cause.row)
            lane = cause.lanes[0] = _Lane(self.event.time, container=cause, item=steps.item, as_parent=steps)
            self.lanes[lane] = None
            return lane
        if len(self.lanes) > 1:
            self.recorded.has_parents = False  # the flow, or the times, tell better than the guess below
        free = filter(_is_free, self.lanes)
        lane = next(free, None)
        if lane is not None and any(other.item != lane.item for other in free):
            self._guessed()
        return lane or self.root

    @staticmethod
    def _depth(visit: _Open | None) -> int:
        depth = 0
        while visit is not None:
            visit, depth = visit.lane.container, depth + 1
        return depth

    def step_started(self, event: Event, detail: Detail) -> _Open | None:
        if visit := self._visit(lambda each: not each.worked):
            visit.began, visit.row.input = event.time, detail.get("input", visit.row.input)
        return visit

    def step_ended(self, event: Event, detail: Detail) -> _Open | None:
        visit = self._visit(lambda each: each.row.outcome == RUNNING and not each.attempt) or self._visit()
        if visit is not None:
            self._settle(visit, sys.intern(event.type.removeprefix("Step")), detail)
        return visit

    def _settle(self, visit: _Open, outcome: str, detail: Detail) -> None:
        row = visit.row
        self._end(row, outcome, detail)
        if not visit.worked:
            self._work_begins(visit, visit.began)
            row.idle, visit.lane.free_since = row.exited - visit.began, row.exited
        for lane in visit.lanes.values():
            if lane.span is None:
                visit.lane.free_since = lane.free_since
        self._abort_inside(visit, row if visit.failure is None else visit.failure)

    def step_exited(self, event: Event, detail: Detail) -> _Open | None:
        visit = self._visit(lambda each: each.row.outcome != RUNNING) or self._visit(lambda each: not each.attempt)
        if visit is not None:
            row = visit.row
            if row.outcome == RUNNING:  # it ended as its last attempt did
                last = visit.calls[-1] if visit.calls else None
                failed = last is not None and last.outcome in (FAILED, TIMED_OUT)
                self._settle(visit, FAILED if failed else SUCCEEDED, {"error": last and last.error})
            row.exited, row.end_order = event.time, event.id
            self._forget(visit)
        return visit

    def task_scheduled(self, event: Event, detail: Detail) -> _Open | None:
        visit = self._visit(lambda each: not each.attempt and each.row.outcome == RUNNING)
        if visit is not None:
            row = visit.row
            self._work_begins(visit, event.time)
            row.type = row.type or "Task"
            event.about = call = CallRecord(
                state=row.state,
                item=row.item,
                visit=row.visit,
                attempt=len(visit.calls) + 1,
                input=detail.get("input"),
                scheduled=event.time,
            )
            call.parent, call.order = row, event.id
            visit.calls.append(call)
            self.recorded.calls.append(call)
        return visit

    def task_started(self, event: Event, detail: Detail) -> _Open | None:
        visit = self._visit(lambda each: each.attempt and isnan(each.attempt.started))
        visit = visit or self.task_scheduled(event, detail)
        if visit is not None and visit.attempt:
            visit.attempt.started = event.time
        return visit

    def task_submitted(self, event: Event, detail: Detail) -> _Open | None:
        visit = self._visit(lambda each: each.attempt)
        if visit is not None and visit.attempt:
            visit.attempt.submitted = event.time
        return visit

    def task_ended(self, event: Event, detail: Detail) -> _Open | None:
        visit = self._visit(lambda each: each.attempt)
        if visit is not None and (attempt := visit.attempt):
            outcome = sys.intern(event.type.removeprefix("Task").removeprefix("Submit"))
            self._end(attempt, outcome, detail)
            if outcome == TIMED_OUT or attempt.error == TASK_TIMEOUT:
                attempt.outcome, attempt.error = TIMED_OUT, attempt.error or TASK_TIMEOUT
                attempt.timeout = text_of(detail.get("timeout")) or SCHEDULE_TO_CLOSE
            visit.lane.free_since = event.time
        return visit

    def lane_entered(self, event: Event, detail: Detail) -> _Lane | None:
        visit = self._visit() or self._visit(lambda each: each.row.type != "Task", anywhere=True)
        if visit is None or self._depth(visit) >= 100:
            return None
        row, index, failure = visit.row, whole(detail.get("index")), visit.failure
        self._work_begins(visit, event.time)
        paused = index is None and event.time - visit.lane.free_since >= _LEAST_BACKOFF
        if failure is not None and (index in visit.lanes or paused):  # the container is being retried
            self._abort_inside(visit, failure)
            visit.lanes, visit.failure, visit.retries = {}, None, visit.retries + 1
            self.recorded.add_backoff(row, visit.retries, after=failure, until=(event.time, event.id))
        index = len(visit.lanes) if index is None else index
        event.about = span = Span(state=row.state, item=row.item, start=event.time, order=event.id, parent=row)
        if event.type == "BranchEntered":
            row.type, span.kind, span.branch = "Parallel", Kind.BRANCH, index
        else:
            row.type, span.kind, span.item = "Map", Kind.ITERATION, (*row.item, index)
        self.recorded.spans.append(span)
        lane = visit.lanes[index] = _Lane(event.time, container=visit, span=span, item=span.item, as_parent=span)
        self.lanes[lane] = None
        return lane

    def lane_exited(self, event: Event, detail: Detail) -> _Lane | None:
        kind = Kind.BRANCH if event.type == "BranchExited" else Kind.ITERATION

        def fits(lane: _Lane) -> bool:
            return lane in self.lanes and lane.span is not None and lane.span.kind == kind and _is_free(lane)

        lane = self.cause.lane if isinstance(self.cause, _Open) else self.cause
        if lane is None or not fits(lane):
            lane = next((each for each in self.lanes if each.last and fits(each)), None)
        if lane is None or lane.span is None or lane.container is None:
            return None
        last = lane.last.row if lane.last else None
        failed = last is not None and last.outcome == FAILED
        self._end(lane.span, FAILED if failed else SUCCEEDED, {"error": last and last.error})
        self._finish_lane(lane)
        event.about, lane.container.lane.free_since = lane.span, event.time
        if failed:
            lane.container.failure = lane.span
        return lane


def _is_free(lane: _Lane) -> bool:
    return lane.last is None or lane.last.row.outcome != RUNNING


def _error_in(detail: Detail) -> tuple[str | None, str]:
    def first(*keys: str) -> str:
        return next((text_of(detail[key]) for key in keys if detail.get(key)), "")

    return first("error", "Error", "errorCode", "ErrorCode") or None, first("cause", "Cause", "ErrorMessage")


_HANDLERS: dict[str, Callable[[_Matcher, Event, Detail], _Lane | _Open | None]] = {
    "ExecutionStarted": _Matcher.execution_started,
    **{f"Execution{status}": _Matcher.execution_ended for status in _STATUSES},
    "StepEntered": _Matcher.step_entered,
    "StepStarted": _Matcher.step_started,
    **dict.fromkeys(("StepSucceeded", "StepFailed"), _Matcher.step_ended),
    "StepExited": _Matcher.step_exited,
    "TaskScheduled": _Matcher.task_scheduled,
    "TaskStarted": _Matcher.task_started,
    "TaskSubmitted": _Matcher.task_submitted,
    **dict.fromkeys(("TaskSucceeded", "TaskFailed", "TaskSubmitFailed", "TaskTimedOut"), _Matcher.task_ended),
    **dict.fromkeys(("BranchEntered", "IterationEntered"), _Matcher.lane_entered),
    **dict.fromkeys(("BranchExited", "IterationExited"), _Matcher.lane_exited),
    "MapRunStarted": lambda matcher, *_: matcher._visit(),
}
