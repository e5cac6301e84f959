"""A table of attempts as executions. The other tables that fdlsim exports add to it where they are given."""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import isnan, nan
from typing import Any

from fdlsim.common.errors import HistoryError
from fdlsim.fdl.model import TASK_TIMEOUT
from fdlsim.histories.model import Event, Recorded, Remarks, Span, Stay, Try
from fdlsim.histories.readers.sheets import Sheet, plain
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
_FLAGS = dict.fromkeys(("true", "1", "yes"), True) | dict.fromkeys(("false", "0", "no"), False)
_KINDS = {kind.name.lower(): kind for kind in SPAN_KINDS}


def from_sheets(sheets: list[Sheet], remarks: Remarks) -> list[Recorded]:
    gathered = _Gathered(remarks)
    for sheet in sheets:
        if "event_id" in sheet and "time" in sheet and "type" in sheet and "outcome" not in sheet:
            gathered.events(sheet)
        elif "entered" in sheet and "exited" in sheet:
            gathered.states(sheet)
        elif "kind" in sheet and "branch" in sheet:
            gathered.spans(sheet)
        elif "end_state" in sheet and "state" not in sheet:
            gathered.executions(sheet)
        else:
            gathered.attempts(sheet)
    return list(gathered.finished())


def _choice(sheet: Sheet, column: str, words: dict[str, Any]) -> list[Any]:
    def convert(cell: Any) -> Any:
        if plain(cell) not in words:
            raise ValueError(f"it must be one of {', '.join(map(str, dict.fromkeys(words.values())))}")
        return words[plain(cell)]

    return sheet.read(column, convert)


def _item(cell: Any) -> tuple[int, ...]:
    text = str(cell).removesuffix(".0")
    if not re.fullmatch(r"(\[\d{1,9}\])+|\d{1,9}", text):
        raise ValueError("it must be an index such as 2, or several, as in [2][10]")
    return tuple(map(int, re.findall(r"\d+", text)))


def _required(sheet: Sheet, column: str, values: list[Any]) -> list[Any]:
    for row, value in enumerate(values):
        if value is None or value != value:
            raise sheet.refusal(row, f"this row has no {column}.")
    return values


class _Gathered:
    def __init__(self, remarks: Remarks) -> None:
        self.remarks = remarks
        self.found: dict[tuple[int, str], Recorded] = {}
        self.tries: defaultdict[Recorded, dict[object, Try]] = defaultdict(dict)
        self.listed: dict[Recorded, str | None] = {}  # those of an executions table, with their parents' names
        self.placeless: set[Try] = set()  # those of a table that has durations and no times

    def _owners(self, sheet: Sheet) -> list[Recorded]:
        names = [f"{sheet.file}:{line}" for line in sheet.lines]
        if "execution" in sheet:
            names = _required(sheet, "execution", sheet.texts("execution", names=True))
        else:
            self.remarks.add("With no execution column, each row was taken for an execution of its own", sheet.file)
        keys = list(zip([each or 0 for each in sheet.counts("replication")], names, strict=True))
        for key, flow in zip(keys, sheet.texts("flow"), strict=True):
            if key not in self.found:
                self.found[key] = Recorded(name=key[1], replication=key[0], source="table", start=nan, end=nan)
            self.found[key].flow = flow or self.found[key].flow
        return [self.found[key] for key in keys]

    def _spans(self, sheet: Sheet, kind: Any, starts: list[float], ends: list[float]) -> Iterator[tuple[Recorded, Any]]:
        """Yield what the rows of every table share. A visit or attempt that is not given is numbered 0."""
        states = _required(sheet, "state", sheet.texts("state", names=True))
        columns = zip(
            self._owners(sheet), states, sheet.read("item", _item, ()), sheet.counts("visit"),
            _choice(sheet, "outcome", _OUTCOMES), sheet.texts("error"), _required(sheet, "start", starts), ends,
            strict=True,
        )  # fmt: skip
        for row, (owner, state, item, visit, outcome, error, start, end) in enumerate(columns):
            if end < start:
                raise sheet.refusal(row, f"this row ends {start - end:g} s before it starts.")
            if outcome is None and "outcome" in sheet and not isnan(end):
                raise sheet.refusal(row, "this row has an end, but no outcome.")
            outcome = outcome or (RUNNING if isnan(end) else FAILED if error else SUCCEEDED)
            if isnan(end) and outcome != RUNNING:
                raise sheet.refusal(row, f"this row is {outcome}, but has no end. Give the time at which it was.")
            yield (
                owner,
                kind(state=state, item=item, visit=visit or 0, outcome=outcome, error=error, start=start, end=end),
            )

    def attempts(self, sheet: Sheet) -> None:
        begins = "started" in sheet or "scheduled" in sheet
        if "state" not in sheet or not ("duration" in sheet or (begins and "ended" in sheet)):
            raise HistoryError(
                f"{sheet.file}: a table of attempts needs the columns state, and either started and ended or duration. "
                f"It has {', '.join(map(str, sheet.header))}. Say which is which with columns."
            )
        if "outcome" not in sheet:
            self.remarks.add("With no outcome column, an attempt without an error was taken for a success", sheet.file)
        scheduled, started, ended = map(sheet.seconds, ("scheduled", "started", "ended"))
        lengths = sheet.seconds("duration") if not (begins and "ended" in sheet) else []
        if not begins:
            started = (
                [end - each for end, each in zip(ended, lengths, strict=True)]
                if "ended" in sheet
                else [0.0] * len(ended)
            )
        elif "started" not in sheet:
            started = scheduled
            self.remarks.add("With no started column, time in a queue cannot be told from work", sheet.file)
        scheduled = [start if isnan(time) else time for time, start in zip(scheduled, started, strict=True)]
        if "ended" not in sheet:
            ended = [(t if isnan(s) else s) + each for t, s, each in zip(scheduled, started, lengths, strict=True)]
        sheet.refuse_days(scheduled, ended)
        numbers = sheet.counts("attempt")
        shift = 0 in numbers  # some logs count from 0
        effects = _choice(sheet, "took_effect", _FLAGS)
        rest = zip(
            numbers, started, sheet.seconds("work_ended"), sheet.texts("timeout"), effects,
            sheet.texts("task_list", names=True), sheet.texts("worker"), sheet.texts("cause"), strict=True,
        )  # fmt: skip
        for row, ((owner, one), fields) in enumerate(zip(self._spans(sheet, Try, scheduled, ended), rest, strict=True)):
            number, one.started, one.work_ended, timeout, one.took_effect, one.task_list, one.worker, cause = fields
            one.attempt, one.cause = 0 if number is None else number + shift, cause or ""
            if one.started < one.start or one.end < one.started:
                raise sheet.refusal(row, "this row's start is not between its scheduling and its end.")
            if one.error == TASK_TIMEOUT:
                one.outcome = TIMED_OUT
            if not one.took_effect and "work_ended" in sheet and isnan(one.work_ended):
                one.took_effect = None  # an exported table says false where it is unknown
            if not begins and "ended" not in sheet:
                self.placeless.add(one)
            one.timeout = timeout if timeout in TIMEOUTS else None
            # Rows with no times of their own may be alike and still be different attempts.
            key = (one.state, one.item, one.visit, one.attempt, one.start, str(one.end), one.outcome) if begins else one
            if self.tries[owner].setdefault(key, one) is not one:
                self.remarks.add("Rows that repeat another were counted once", f"{sheet.file}:{sheet.lines[row]}")

    def states(self, sheet: Sheet) -> None:
        rows = self._spans(sheet, Stay, sheet.seconds("entered"), sheet.seconds("exited"))
        for (owner, stay), kind in zip(rows, sheet.texts("type"), strict=True):
            stay.type, stay.visit = kind or "", stay.visit or 1
            owner.visits.append(stay)

    def spans(self, sheet: Sheet) -> None:
        rows = self._spans(sheet, Span, sheet.seconds("started"), sheet.seconds("ended"))
        kinds = _required(sheet, "kind", _choice(sheet, "kind", _KINDS))
        for (owner, span), kind, branch in zip(rows, kinds, sheet.counts("branch"), strict=True):
            span.kind, span.branch, span.visit = kind, branch or 0, 1
            owner.spans.append(span)

    def events(self, sheet: Sheet) -> None:
        ids, times = (
            _required(sheet, "event_id", sheet.counts("event_id")),
            _required(sheet, "time", sheet.seconds("time")),
        )
        kinds, states = _required(sheet, "type", sheet.texts("type")), sheet.texts("state", names=True)
        rows = zip(self._owners(sheet), ids, times, kinds, states, sheet.read("item", _item, ()), strict=True)
        for owner, number, time, kind, state, item in rows:
            owner.events.append(Event(number, time, kind, {}, state and Span(state=state, item=item, start=time)))

    def executions(self, sheet: Sheet) -> None:
        rows = zip(
            self._owners(sheet), _required(sheet, "status", _choice(sheet, "outcome", _STATUSES)), sheet.texts("error"),
            sheet.texts("end_state", names=True), _required(sheet, "started", sheet.seconds("started")),
            sheet.seconds("ended"), sheet.texts("parent"), strict=True,
        )  # fmt: skip
        for row, (one, *fields) in enumerate(rows):
            one.status, one.error, one.end_state, one.start, one.end, self.listed[one] = fields
            if one.status != RUNNING and not one.end >= one.start:
                raise sheet.refusal(row, f"this execution is {one.status}, but does not end after it starts.")

    def finished(self) -> Iterator[Recorded]:
        for recorded in self.found.values():
            tries = list(self.tries[recorded].values())
            if self.placeless.isdisjoint(tries):
                tries.sort(key=lambda one: (one.start, one.visit, one.attempt))
            else:
                tries = self._end_to_end(recorded, tries)
            _into_visits(recorded, tries)
            times = [time for row in recorded.rows() for time in (row.start, row.end) if time == time]
            times += [one.started for one in tries if one.started == one.started]
            times += [event.time for event in recorded.events]
            if recorded not in self.listed:
                self._guess_ending(recorded, tries, times)
            elif isnan(recorded.end):
                recorded.end = max([recorded.start, *times])
            parent = self.found.get((recorded.replication, self.listed.get(recorded) or ""))
            recorded.parent = parent if parent is not recorded else None
            _put_in_order(recorded)
            yield recorded

    def _end_to_end(self, recorded: Recorded, tries: list[Try]) -> list[Try]:
        """Give times to attempts that have only durations, so that they follow one another as their rows do."""
        if not self.placeless.issuperset(tries):
            raise HistoryError(f"execution {recorded.name} has attempts with times and without. Read the tables apart.")
        tries, now = _by_number(tries), recorded.start if recorded in self.listed else 0.0
        for one in tries:
            one.start, one.started, one.end = now, now, now + one.end
            now = now if isnan(one.end) else one.end
        if len(tries) > 1:
            recorded.timed = recorded in self.listed
            self.remarks.add(
                "With no times, attempts were laid end to end in the order of their rows. Their durations are "
                "measured, but not when they ran, so they give no latency for an execution",
                recorded.name,
            )
        return tries

    def _guess_ending(self, recorded: Recorded, tries: list[Try], times: list[float]) -> None:
        recorded.start, recorded.end, recorded.has_ending = min(times), max(times), False
        if tries and all(one.outcome != RUNNING for one in tries):
            last = max(reversed(tries), key=lambda one: (one.end, one.outcome != ABORTED))
            recorded.status = {SUCCEEDED: SUCCEEDED, ABORTED: STOPPED}.get(last.outcome, FAILED)
            recorded.error = last.error
        self.remarks.add(
            "Attempts do not say how an execution ended, so each is taken to run from its first attempt to its last "
            "and to end as that did, which makes a compensated failure a success",
            recorded.name,
        )


def _by_number(tries: list[Try]) -> list[Try]:
    """Keep the order of the rows, but for those of one state and item whose numbers give theirs."""
    places: defaultdict[object, list[Try]] = defaultdict(list)
    for one in tries:
        places[one.state, one.item].append(one)
    for own in places.values():
        if len({(one.visit, one.attempt) for one in own}) == len(own):
            own.sort(key=lambda one: (one.visit, one.attempt))
    queues = {place: iter(own) for place, own in places.items()}
    return [next(queues[one.state, one.item]) for one in tries]


def _into_visits(recorded: Recorded, tries: list[Try]) -> None:
    """Number the attempts that have no numbers, and put each in its visit."""
    listed = {(stay.state, stay.item, stay.visit): stay for stay in recorded.visits}
    stays, visits = dict(listed), defaultdict[object, int](int)
    failed: defaultdict[object, list[Try]] = defaultdict(list)  # what a later row may be a retry of
    for one in tries:
        place = one.state, one.item
        if not one.visit:
            waiting = failed[place]
            earlier = (each for each in reversed(waiting) if each.end <= one.start or each.start == one.start)
            before = None if one.attempt == 1 else next((e for e in earlier if one.attempt in (0, e.attempt + 1)), None)
            if before is None:
                one.visit = visits[place] = visits[place] + 1
            else:
                waiting.remove(before)
                one.visit = before.visit
            if one.outcome in (FAILED, TIMED_OUT):
                waiting.append(one)
                del waiting[:-100]  # more than a Map runs at once
        key = *place, one.visit
        if key not in stays:
            stays[key] = Stay(state=one.state, type="Task", item=one.item, visit=one.visit, start=one.start)
            recorded.visits.append(stays[key])
        stay = stays[key]
        stay.tries.append(one)
        one.attempt = one.attempt or len(stay.tries)
        if key not in listed:
            stay.end, stay.error = one.end, one.error
            stay.outcome = FAILED if one.outcome == TIMED_OUT else one.outcome


def _put_in_order(recorded: Recorded) -> None:
    """Give each row the positions that a history's event ids would, and tell which visits lie inside others."""
    recorded.visits.sort(key=lambda stay: stay.start)
    status, recorded.status = recorded.status, RUNNING
    recorded.close_the_rest(0)
    recorded.status = status
    inside_until = -1.0
    for stay in recorded.visits:
        stay.top_level = not stay.item and stay.start >= inside_until
        if stay.type.lower() in ("parallel", "map", "foreach", "choice"):
            inside_until = max(inside_until, stay.end)
    ordered = [row for stay in recorded.visits for row in (stay, *stay.tries)]
    for position, row in enumerate(ordered, 1):
        row.opened = row.closed = position
    for stay in recorded.visits:
        stay.closed += len(stay.tries)
    if not recorded.spans:
        recorded.add_backoffs()
