"""A table of attempts as executions. The other tables that fdlsim exports add to it where they are given."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import isnan, nan
from typing import Any, NamedTuple

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import TASK_TIMEOUT
from fdlsim.histories.model import Event, Invocation, Recorded, Remarks, Span
from fdlsim.histories.readers import request_logs
from fdlsim.histories.readers.arranging import Tabulated, by_number, into_visits, put_in_order, spans_into_visits
from fdlsim.histories.readers.clocks import Clock
from fdlsim.histories.readers.cold_starts import cold_starts
from fdlsim.histories.readers.endings import Endings, as_last_attempt
from fdlsim.histories.readers.sheets import Sheet
from fdlsim.histories.readers.timing import Timing, attempt_times, has_beginnings
from fdlsim.results.manifest import ExportedRun
from fdlsim.results.tables import SPAN_KINDS, TIMEOUTS
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, STOPPED, SUCCEEDED, TIMED_OUT

_WORDS = {
    SUCCEEDED: "succeeded success successful succeed ok completed complete done 成功",
    FAILED: "failed failure fail error 失败",
    TIMED_OUT: "timedout timeout 超时",
    ABORTED: "aborted stopped canceled cancelled terminated",
    RUNNING: "running started scheduled pending",
}
_OUTCOMES = {
    prefix + word: outcome for outcome, words in _WORDS.items() for word in words.split() for prefix in ("", "task")
}
_STATUSES = _OUTCOMES | dict.fromkeys(("stopped", "aborted", "terminated"), STOPPED)
_STATUSES |= {"canceled": "Canceled", "continuedasnew": "ContinuedAsNew"}
_KINDS = {kind.name.lower(): kind for kind in SPAN_KINDS}


def kind_of(sheet: Sheet) -> str | None:
    """Return which table its columns make it, if any."""
    if request_logs.is_request_log(sheet.header):
        return "requests"
    if "event_id" in sheet and "time" in sheet and "type" in sheet and "outcome" not in sheet:
        return "events"
    if "entered" in sheet and "exited" in sheet:
        return "states"
    if "kind" in sheet and "branch" in sheet:
        return "spans"
    if "end_state" in sheet and "state" not in sheet:
        return "executions"
    has_lengths = "duration" in sheet or (has_beginnings(sheet) and "ended" in sheet)
    return "attempts" if "state" in sheet and has_lengths else None


def from_sheets(sheets: list[Sheet], flow: Flow | None, remarks: Remarks, run: ExportedRun | None) -> list[Recorded]:
    """The rows of an exported ``run`` are taken as they are, where a log's may repeat or mislabel an attempt."""
    gathered = _Gathered(remarks, run)
    for sheet in sheets:
        match kind_of(sheet):
            case "attempts":
                gathered.attempts(sheet)
            case "requests":
                gathered.requests(sheet, flow)
            case "events":
                gathered.events(sheet)
            case "states":
                gathered.states(sheet)
            case "spans":
                gathered.spans(sheet)
            case "executions":
                gathered.executions(sheet)
            case _:
                raise HistoryError(
                    f"{sheet.file}: a table of attempts needs the columns state, and either started and ended or "
                    f"duration. It has {', '.join(sheet.header)}. Say which is which with `columns=`."
                )
    return list(gathered.finished(flow))


def _item(cell: Any) -> tuple[int, ...]:
    text = str(cell).removesuffix(".0")
    if not re.fullmatch(r"(\[\d{1,9}\])+|\d{1,9}", text):
        raise ValueError("it must be an index such as 2, or several, as in [2][10]")
    return tuple(map(int, re.findall(r"\d+", text)))


class _Shared(NamedTuple):
    """What the rows of the tables of attempts, states and spans all have."""

    owner: Tabulated
    state: str
    item: tuple[int, ...]
    visit: int  # 0 if it is not given
    outcome: str
    error: str | None
    start: float
    end: float


def _outcome(sheet: Sheet, row: int, given: str | None, error: str | None, end: float) -> str:
    """Return the outcome that a row gives, or else the one that its end and error imply."""
    if isnan(end):
        if given not in (None, RUNNING):
            raise sheet.refusal(row, f"this row is {given}, but has no end. Give the time at which it was.")
        return RUNNING
    if given is not None:
        return given
    if "outcome" in sheet:
        raise sheet.refusal(row, "this row has an end, but no outcome.")
    return FAILED if error else SUCCEEDED


def _attempt_numbers(sheet: Sheet) -> list[int]:
    """Return each attempt's number, counted from 1, or 0 where there is none."""
    numbers = sheet.counts("attempt")
    shift = 1 if 0 in numbers else 0  # some logs count from 0
    return [0 if number is None else number + shift for number in numbers]


def _effects(sheet: Sheet, flags: list[bool | None], work_ended: list[float]) -> list[bool | None]:
    """An exported table says false where the effect is unknown, which is where the end of the work is too."""
    if "work_ended" not in sheet:
        return flags
    return [None if not flag and isnan(end) else flag for flag, end in zip(flags, work_ended, strict=True)]


class _Gathered:
    """The executions that the tables read so far tell of. There is a method for each kind of table."""

    def __init__(self, remarks: Remarks, run: ExportedRun | None) -> None:
        self.remarks, self.exported = remarks, run is not None
        self.horizon = (run.until if run else None) or 0.0  # until which what is unfinished was seen to run
        self.has_spans = False
        self.found: dict[tuple[int, str], Tabulated] = {}  # by replication and name
        self.calls: defaultdict[Recorded, dict[object, CallRecord]] = defaultdict(dict)  # by what a repeat would share
        self.listed: dict[Recorded, str | None] = {}  # those of an executions table, with their parents' names
        self.untimed: set[int] = set()  # the id() of each attempt that has a duration and no times

    def _owners(self, sheet: Sheet) -> list[Tabulated]:
        names = [f"{sheet.file}:{line}" for line in sheet.lines]
        if "execution" in sheet:
            names = sheet.ids("execution")
        else:
            self.remarks.add("With no execution column, each row was taken for an execution of its own", sheet.file)
        keys = list(zip([each or 0 for each in sheet.counts("replication")], names, strict=True))
        for key, flow in zip(keys, sheet.texts("flow"), strict=True):
            if key not in self.found:
                self.found[key] = Tabulated(name=key[1], replication=key[0], source="table", start=nan, end=nan)
            self.found[key].flow = flow or self.found[key].flow
        return [self.found[key] for key in keys]

    def _errors(self, sheet: Sheet) -> list[str | None]:
        """A log may write 0 or None for no error, but in an export that is a code."""
        return sheet.texts("error", names=True) if self.exported else sheet.errors()

    def _shared(self, sheet: Sheet, starts: list[float], ends: list[float]) -> Iterator[_Shared]:
        states = sheet.required("state", sheet.texts("state", names=True))
        owners, items, visits = self._owners(sheet), sheet.read("item", _item, ()), sheet.counts("visit")
        outcomes, errors = sheet.choices("outcome", _OUTCOMES), self._errors(sheet)
        for row, (start, end) in enumerate(zip(sheet.required("start", starts), ends, strict=True)):
            if end < start:
                raise sheet.refusal(row, f"this row ends {start - end:g} s before it starts.")
            yield _Shared(
                owner=owners[row],
                state=states[row],
                item=items[row],
                visit=visits[row] or 0,
                outcome=_outcome(sheet, row, outcomes[row], errors[row], end),
                error=errors[row],
                start=start,
                end=end,
            )

    def attempts(self, sheet: Sheet) -> None:
        self._remark_on_columns(sheet)
        timing = attempt_times(sheet)
        calls = list(self._calls_in(sheet, timing))
        for row, (owner, call) in enumerate(calls):
            if call.started < call.scheduled or call.ended < call.started:
                raise sheet.refusal(row, "this row's start is not between its scheduling and its end.")
            owner.rounding = max(owner.rounding, timing.rounding)
            if timing.unit_assumed:
                owner.unit_assumed_in = sheet.file
            if "outcome" not in sheet:
                owner.outcomes_assumed_in = sheet.file
        self._add_calls(sheet, calls)
        if "cold_start" in sheet or "is_cold_start" in sheet:
            self._add_cold_starts(sheet, calls)

    def _add_cold_starts(self, sheet: Sheet, calls: list[tuple[Tabulated, CallRecord]]) -> None:
        for row, ((owner, call), cold) in enumerate(zip(calls, cold_starts(sheet, self.remarks), strict=True)):
            if not cold.happened:
                continue
            length = call.ended - call.started
            if (
                call.outcome == SUCCEEDED
                and "work_ended" not in sheet
                and cold.seconds > length + owner.rounding + 1e-6
            ):
                raise sheet.refusal(
                    row,
                    f"a cold start of {cold.seconds:g} s is longer than this attempt of {length:g} s, which must "
                    "include it. Add it to the attempt, or give its unit in its heading, as in cold_start_ms.",
                )
            call.cold_start = cold.seconds
            owner.invocations.append(Invocation(call=call, is_cold=True))

    def requests(self, sheet: Sheet, flow: Flow | None) -> None:
        invocations, owners = list(request_logs.invocations_in(sheet, flow, self.remarks)), self._owners(sheet)
        self._add_calls(sheet, zip(owners, (each.call for each in invocations), strict=True))
        for owner, invocation in zip(owners, invocations, strict=True):
            owner.invocations.append(invocation)

    def _add_calls(self, sheet: Sheet, calls: Iterable[tuple[Tabulated, CallRecord]]) -> None:
        """Add an attempt for each row, unless it repeats another."""
        alike: Counter[object] = Counter()
        may_be_alike = self.exported or not has_beginnings(sheet)
        is_untimed = not has_beginnings(sheet) and "ended" not in sheet
        for line, (owner, call) in zip(sheet.lines, calls, strict=True):
            end = None if isnan(call.ended) else call.ended
            key: object = call.state, call.item, call.visit, call.attempt, call.scheduled, end, call.outcome
            if may_be_alike:
                # Such rows may be alike and still be different attempts, so only another table can repeat them.
                alike[owner, key] += 1
                key = key, alike[owner, key]
            if self.calls[owner].setdefault(key, call) is not call:
                self.remarks.add("Rows that repeat another were counted once", f"{sheet.file}:{line}")
            elif is_untimed:
                self.untimed.add(id(call))

    def _remark_on_columns(self, sheet: Sheet) -> None:
        if "outcome" not in sheet:
            self.remarks.add("With no outcome column, an attempt without an error was taken for a success", sheet.file)
        if "scheduled" in sheet and "started" not in sheet and not ("ended" in sheet and "duration" in sheet):
            self.remarks.add("With no started column, time in a queue cannot be told from work", sheet.file)

    def _calls_in(self, sheet: Sheet, timing: Timing) -> Iterator[tuple[Tabulated, CallRecord]]:
        """Yield each row as an attempt, after its execution. A visit or attempt that is not given is numbered 0."""
        numbers, flags = _attempt_numbers(sheet), sheet.flags("took_effect")
        effects, timeouts = _effects(sheet, flags, timing.work_ended), sheet.texts("timeout")
        task_lists, workers, causes = sheet.texts("task_list", names=True), sheet.texts("worker"), sheet.texts("cause")
        for row, shared in enumerate(self._shared(sheet, timing.scheduled, timing.ended)):
            call = CallRecord(
                state=shared.state,
                item=shared.item,
                visit=shared.visit,
                attempt=numbers[row],
                outcome=TIMED_OUT if shared.error == TASK_TIMEOUT and not self.exported else shared.outcome,
                error=shared.error,
                cause=causes[row] or "",
                timeout=timeouts[row] if timeouts[row] in TIMEOUTS else None,
                took_effect=effects[row],
                scheduled=shared.start,
                started=timing.started[row],
                ended=shared.end,
                work_ended=timing.work_ended[row],
                task_list=task_lists[row] or "",
            )
            call.worker_name = workers[row] or ""
            yield shared.owner, call

    def states(self, sheet: Sheet) -> None:
        clock = Clock(sheet)
        rows = self._shared(sheet, clock.seconds("entered"), clock.seconds("exited"))
        for shared, kind in zip(rows, sheet.texts("type"), strict=True):
            visit = Visit(
                state=shared.state,
                type=kind or "",
                item=shared.item,
                visit=shared.visit or 1,
                entered=shared.start,
                exited=shared.end,
                outcome=shared.outcome,
                error=shared.error,
            )
            shared.owner.visits.append(visit)

    def spans(self, sheet: Sheet) -> None:
        clock, self.has_spans = Clock(sheet), True
        rows = self._shared(sheet, clock.seconds("started"), clock.seconds("ended"))
        kinds = sheet.required("kind", sheet.choices("kind", _KINDS))
        for shared, kind, branch in zip(rows, kinds, sheet.counts("branch"), strict=True):
            span = Span(
                state=shared.state,
                kind=kind,
                item=shared.item,
                branch=branch or 0,
                start=shared.start,
                end=shared.end,
                outcome=shared.outcome,
                error=shared.error,
            )
            shared.owner.spans.append(span)

    def events(self, sheet: Sheet) -> None:
        ids = sheet.required("event_id", sheet.counts("event_id"))
        times = sheet.required("time", Clock(sheet).seconds("time"))
        kinds, states = sheet.required("type", sheet.texts("type")), sheet.texts("state", names=True)
        rows = zip(self._owners(sheet), ids, times, kinds, states, sheet.read("item", _item, ()), strict=True)
        for owner, number, time, kind, state, item in rows:
            about = Span(state=state, item=item) if state else None
            owner.events.append(Event(id=number, time=time, type=kind, about=about))

    def executions(self, sheet: Sheet) -> None:
        owners, statuses = self._owners(sheet), sheet.required("status", sheet.choices("outcome", _STATUSES))
        errors, end_states = self._errors(sheet), sheet.texts("end_state", names=True)
        clock = Clock(sheet)
        starts, ends = sheet.required("started", clock.seconds("started")), clock.seconds("ended")
        parents, in_background = sheet.texts("parent"), sheet.flags("background")
        for row, one in enumerate(owners):
            one.status, one.error, one.end_state = statuses[row], errors[row], end_states[row]
            one.start, one.end = starts[row], ends[row]
            one.is_background = bool(in_background[row])
            self.listed[one] = parents[row]
            if one.status != RUNNING and (isnan(one.end) or one.end < one.start):
                raise sheet.refusal(row, f"this execution is {one.status}, but does not end after it starts.")

    def finished(self, flow: Flow | None) -> Iterator[Recorded]:
        logged = {call.state for calls in self.calls.values() for call in calls.values()}
        endings = None if flow is None else Endings(flow, logged)
        for recorded in self.found.values():
            recorded.calls = self._calls_in_order(recorded)
            into_visits(recorded)
            # An attempt that repeats another has been left out, and so is in no visit.
            recorded.invocations = [each for each in recorded.invocations if each.call.parent is not None]
            if recorded not in self.listed:
                self._work_out_ending(recorded, endings, is_of_one_task=len(logged) == 1)
            elif isnan(recorded.end):
                recorded.end = max([recorded.start, self.horizon, *_times_in(recorded)])
            parent = self.found.get((recorded.replication, self.listed.get(recorded) or ""))
            recorded.parent = parent if parent is not recorded else None
            put_in_order(recorded)
            if self.has_spans:
                spans_into_visits(recorded)
            else:
                recorded.add_backoffs()
            yield recorded

    def _calls_in_order(self, recorded: Recorded) -> list[CallRecord]:
        calls = list(self.calls[recorded].values())
        if self.untimed.isdisjoint(map(id, calls)):
            return sorted(calls, key=lambda call: (call.scheduled, call.visit, call.attempt))
        if not self.untimed.issuperset(map(id, calls)):
            raise HistoryError(f"execution {recorded.name} has attempts with times and without. Read the tables apart.")
        calls = by_number(calls)
        self._lay_end_to_end(recorded, calls)
        return calls

    def _lay_end_to_end(self, recorded: Recorded, calls: list[CallRecord]) -> None:
        """Give times to attempts that have only durations, so that they follow one another."""
        now = recorded.start if recorded in self.listed else 0.0
        for call in calls:
            duration = call.ended  # since it was read as starting at 0
            call.scheduled, call.started, call.ended = now, now, now + duration
            if not isnan(duration):
                now = call.ended
        if len(calls) > 1:
            recorded.timed = recorded in self.listed
            self.remarks.add(
                "With no times, attempts were laid end to end in the order of their rows. Their durations are "
                "measured, but not when they ran, so they give no latency for an execution",
                recorded.name,
            )

    def _work_out_ending(self, recorded: Recorded, endings: Endings | None, *, is_of_one_task: bool) -> None:
        times = _times_in(recorded)
        recorded.start, recorded.end = min(times), max(times)
        ending = endings.of(recorded) if endings else None
        is_one_call = endings is None and is_of_one_task  # as in a function's log, where the calls are all there is
        recorded.has_ending = ending is not None or is_one_call
        recorded.status, recorded.error, recorded.end_state = ending or as_last_attempt(recorded)
        if ending:
            ended = "and to end where the flow leads from there"
        elif is_one_call:
            ended = "and to end as that one did"
        else:
            why = "even with the flow" if endings else "without the flow"
            ended = f"and has that one's status. How it really ended is unknown {why}, so there is no success rate"
        self.remarks.guess(f"An execution is taken to run from its first attempt to its last, {ended}", recorded.name)


def _times_in(recorded: Recorded) -> list[float]:
    """Return every time at which the execution was seen."""
    times = [time for row in recorded.rows() for time in (row.start, row.end)]
    times += [call.started for call in recorded.calls]
    times += [event.time for event in recorded.events]
    return [time for time in times if not isnan(time)]
