"""Filling in what no single event or row of a history says."""

import math
import re
import unicodedata
from collections import Counter
from datetime import datetime, timedelta

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.fdl.flow import Flow
from fdlsim.histories.model import Recorded, Remarks, known_end
from fdlsim.histories.times import EARLIEST_CALENDAR, EPOCH
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT

_LEAST_WAIT = 0.5  # seconds; a shorter pause is the service's own


def complete(read: list[Recorded], flow: Flow | None, remarks: Remarks, *, exported: bool) -> None:
    """Fill in the executions in place, and remark on what is doubtful about them. An ``exported`` run has no gaps."""
    if not exported:
        _assume_starts(read, remarks)
    for recorded in read:
        recorded.flow = recorded.flow or (flow.name if flow else "history")
        own_flow = flow if recorded.parent is None else None  # a child ran some other flow
        _type_visits(recorded, own_flow)
        _mark_submissions(recorded, own_flow)
        _settle_attempts(recorded)
        if not exported:
            _assume_ends_of_work(recorded)
    _number_workers(read)
    if not exported:
        _remark_on_unfinished(read, remarks)
        _remark_on_look_alikes(read, flow, remarks)
    if flow is not None:
        _remark_on_unknown_states(read, flow, remarks)


def _assume_starts(read: list[Recorded], remarks: Remarks) -> None:
    """A success that never started shows that this history does not tell when that task's attempts start."""
    unstarted = [call for recorded in read for call in recorded.calls if math.isnan(call.started)]
    states = {call.state for call in unstarted if call.outcome == SUCCEEDED}
    for state in sorted(states):
        remarks.add("Attempts that lack a start were taken to start when scheduled, so queueing counts as work", state)
    for call in unstarted:
        if call.state in states:
            call.started = call.scheduled


def _type_visits(recorded: Recorded, flow: Flow | None) -> None:
    """Take each state's type and level from the flow, or else guess the type."""
    for visit in recorded.visits:
        if flow is not None and visit.state in flow.states:
            visit.type = flow.states[visit.state].type
            # Events know better than the flow where a nested step shares a top-level one's name. A table only guessed.
            may_be_top = visit.top_level or recorded.source == "table"
            visit.top_level = may_be_top and visit.state in flow.root.states
        visit.type = visit.type or _likely_type(visit)


def _likely_type(visit: Visit) -> str:
    if visit.outcome == FAILED:
        return "Fail"
    return "Wait" if visit.idle >= _LEAST_WAIT else "Step"


def _mark_submissions(recorded: Recorded, flow: Flow | None) -> None:
    """A task that waits for a callback or a job began to wait at once, unless an event says when."""
    if flow is None:
        return
    for call in recorded.calls:
        request = flow.requests.get(call.state)
        waits = request is not None and request.mode != "RequestComplete"
        if waits and call.outcome != FAILED and math.isnan(call.submitted):
            call.submitted = call.started


def _settle_attempts(recorded: Recorded) -> None:
    """Give each attempt its task list, and what its outcome tells of its effect."""
    for call in (*recorded.calls, *recorded.decisions):
        call.task_list = call.task_list or call.state
        call.parameters = call.input
        started = not math.isnan(call.started)
        # One that was cut off after it started may or may not have done its work.
        if call.took_effect is None and (call.outcome in (SUCCEEDED, FAILED) or not started):
            call.took_effect = call.outcome == SUCCEEDED


def _assume_ends_of_work(recorded: Recorded) -> None:
    for call in (*recorded.calls, *recorded.decisions):
        if not math.isnan(call.started) and call.outcome not in (TIMED_OUT, ABORTED) and math.isnan(call.work_ended):
            call.work_ended = known_end(call) if math.isnan(call.submitted) else max(call.submitted, call.started)


def _number_workers(read: list[Recorded]) -> None:
    """Number each list's workers from 1, unless their names are numbers already."""
    calls = [call for recorded in read for call in (*recorded.calls, *recorded.decisions) if call.worker_name]
    workers = sorted({(call.task_list, call.worker_name) for call in calls})
    are_numbers = all(re.fullmatch(r"[1-9]\d{0,5}(\.0)?", name) for _, name in workers)
    counts: Counter[str] = Counter()
    numbers = {}
    for task_list, name in workers:
        counts[task_list] += 1
        numbers[task_list, name] = int(float(name)) if are_numbers else counts[task_list]
    for call in calls:
        call.worker = numbers[call.task_list, call.worker_name]


def _remark_on_unfinished(read: list[Recorded], remarks: Remarks) -> None:
    for each in read:
        if each.status == RUNNING:
            remarks.add("Executions that are unfinished, or whose history is cut short, count as Running", each.name)


def _remark_on_unknown_states(read: list[Recorded], flow: Flow, remarks: Remarks) -> None:
    functions = {call.function for call in flow.function_calls.values()}  # by which a request log goes
    for state in dict.fromkeys(visit.state for each in read if each.parent is None for visit in each.visits):
        if state not in flow.states and state not in functions:
            remarks.add("The history has states that the flow lacks", repr(state))


def _remark_on_look_alikes(read: list[Recorded], flow: Flow | None, remarks: Remarks) -> None:
    states = {visit.state for each in read for visit in each.visits}
    errors = {call.error for each in read for call in each.calls if call.error}
    for names in (states, errors):
        alike: dict[str, list[str]] = {}
        for name in sorted(names):
            alike.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(" ."), []).append(name)
        for group in alike.values():
            if len(group) > 1 and not (flow and set(group) <= flow.states.keys()):
                remarks.add("Names that look alike were kept apart", " and ".join(map(ascii, group)))


def count_from(read: list[Recorded], start: datetime | None) -> datetime | None:
    """Count calendar times from ``start``, or from the first execution, and return that moment."""
    first, last = min(each.start for each in read), max(each.start for each in read)
    if last < EARLIEST_CALENDAR:
        return start
    if first < EARLIEST_CALENDAR:
        raise HistoryError("some of these histories have calendar times, and others plain seconds. Read them apart.")
    origin = first if start is None else start.timestamp()
    if origin > first:
        raise HistoryError(f"start is {start}, but the first execution began {origin - first:g} s before that.")
    for recorded in read:
        _shift(recorded, origin)
    return EPOCH + timedelta(seconds=origin)


def _shift(recorded: Recorded, origin: float) -> None:
    def since(time: float) -> float:
        return round(time - origin, 6)  # as fine as a float of today's seconds is

    recorded.start, recorded.end = since(recorded.start), since(recorded.end)
    for row in recorded.rows():
        row.start, row.end = since(row.start), since(row.end)
        if isinstance(row, CallRecord):
            row.started, row.work_ended = since(row.started), since(row.work_ended)
    for event in recorded.events:
        event.time = since(event.time)
