"""Recorded executions as the Results that a simulation would give."""

import copy
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.estimates import Prices
from fdlsim.estimates.sample import QUANTILES
from fdlsim.fdl.flow import Flow
from fdlsim.histories.model import Recorded, Remarks, Span, Stay, Try
from fdlsim.histories.times import EARLIEST_CALENDAR, EPOCH
from fdlsim.results.ends import Outcomes
from fdlsim.results.execution import UNTIMED, Execution
from fdlsim.results.figures import Figures
from fdlsim.results.record import Record
from fdlsim.results.results import Good, Results
from fdlsim.runtime import journal
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT, CallSite, Journal, Label, StoredEvent

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.results.summary import NotedTable


class History(Results):
    """The Results of executions that were read.

    Attributes:
        start: The calendar time of second 0, if the history has calendar times.
        notes: What could not be matched up.
        others: The executions that have none of the flow's states, such as its children, which are not its arrivals.
        timed: Whether the duration of every execution is known.
        has_endings: Whether it tells how every execution began and ended, which attempts alone do not.
    """

    def __init__(self, read: list[Recorded], flow: Flow | None, start: datetime | None, remarks: Remarks) -> None:
        foreign = _foreign(read, flow)
        for each in foreign:
            remarks.add("Executions with none of the flow's states, such as its children, were set aside", each.name)
        self.others = History(list(foreign), None, None, Remarks()) if foreign else None
        read = [each for each in read if each not in foreign]
        self.timed = all(each.timed for each in read)
        self.has_endings = all(each.has_ending for each in read)
        _complete(read, flow, remarks)
        _look_alikes(read, flow, remarks)
        self.start = _shift(read, start)
        self.recorded: dict[int, list[Recorded]] = {}  # by replication, in order of number
        for each in sorted(read, key=lambda one: (one.replication, one.parent is not None, _rank(one))):
            self.recorded.setdefault(each.replication, []).append(each)
        self._numbers = {each: number for own in self.recorded.values() for number, each in enumerate(own)}
        self._workers = _numbered_workers(read)
        super().__init__(
            self._record_of(self.recorded.values()),
            self._execution,
            flow=flow,
            shared=len({each.start for each in read if each.parent is None}) > 1,
            until=max(each.end for each in read) if any(each.status == RUNNING for each in read) else None,
            notes=remarks,
        )
        self.warmup = 0.0 if self.shared else None  # every recorded execution counts

    @property
    def _on_cloudflow(self) -> bool:
        return not any(each.source == "SWF" for each in self._numbers)

    def of(self, flow: Flow) -> "History":
        """Return the history without the executions that are not this flow's."""
        if not _foreign(list(self._numbers), flow):
            return self
        own = History(copy.deepcopy(list(self._numbers)), flow, self.start, Remarks())
        own.notes = tuple(dict.fromkeys((*self.notes, *own.notes)))
        return own

    @cached_property
    def executions(self) -> "pd.DataFrame":
        """A row for each execution. Its ``ended`` and ``duration`` are NaN if the history does not tell them."""
        table: pd.DataFrame = self._tables().executions_table(self.record)
        if self.timed:
            return table
        known = np.array([each.timed for each in self._numbers], bool)
        return table.assign(ended=table["ended"].where(known), duration=table["duration"].where(known))

    def outcomes(self, figures: Figures, good: Good, prices: Prices | None) -> Outcomes:
        if not self.timed:
            raise HistoryError(UNTIMED)
        return super().outcomes(figures, good, prices)

    def summary(self, within: float | None = None, *, good: Good = None, prices: Prices | None = None) -> "NotedTable":
        if self.timed:
            return super().summary(within, good=good, prices=prices)
        laid_out = copy.copy(self)
        laid_out.timed = True
        table = laid_out.summary(within, good=good, prices=prices)
        by_time = ["cost"] if self.flow and self.flow.mode == "Express" else []
        table.loc[table.index.isin(["on_time", "mean", *QUANTILES, *by_time])] = math.nan
        return table

    @cached_property
    def names(self) -> "pd.Series[str]":
        """What the history calls each execution, row for row with ``executions``."""
        import pandas as pd

        return pd.Series([each.name for each in self._numbers], name="name", dtype=str)

    def _record_of(self, replications: Iterable[Sequence[Recorded]]) -> Record:
        writer, written = _Writer(self._numbers, self._workers), []
        for own in replications:
            for recorded in own:
                writer.write(recorded)
            written.append((own[0].replication, writer.journal.take()))
        return Record.of(written)

    def _execution(self, number: int, replication: int) -> Execution:
        one = self.recorded[replication][number]
        return Execution(
            number=number,
            replication=replication,
            status=one.status,
            error=one.error,
            cause=None if one.status in (SUCCEEDED, RUNNING) else one.cause,
            started=one.start,
            ended=one.end if one.timed and one.status != RUNNING else math.nan,
            flow=self.flow if self.flow and self.flow.name == one.flow else None,
            _input=one.input,
            _output=one.output,
            _visits=[*map(_visit, one.visits)],
            _calls=[self._call(each) for each in sorted(one.tries(), key=lambda each: (each.start, each.opened))],
            _family=lambda: self._record_of([[one]]),
        )

    def _call(self, one: Try) -> CallRecord:
        return CallRecord(
            one.state, one.item, one.visit, one.attempt, one.input, one.input, one.output, one.outcome, one.error,
            one.cause, one.timeout, one.took_effect, one.start, one.started, _ended(one), one.work_ended,
            one.task_list or one.state, self._workers.get((one.task_list, one.worker)),
        )  # fmt: skip


def _ended(row: Span) -> float:
    return math.nan if row.outcome == RUNNING else row.end


def _visit(stay: Stay) -> Visit:
    return Visit(
        stay.state, stay.type, stay.item, stay.visit, stay.start, _ended(stay), stay.outcome, stay.error, stay.cause,
        stay.input, stay.output, -1, stay.top_level, stay.opened,
    )  # fmt: skip


def natural(name: str) -> list[Any]:
    """Return a key under which page2 sorts before page10."""
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"(\d{1,18})", name))]


def _rank(one: Recorded) -> tuple[float, list[Any]]:
    return 0.0 if one.parent else one.start, natural(one.name)


def _foreign(read: list[Recorded], flow: Flow | None) -> dict[Recorded, None]:
    """Return the executions that stand alone and are not the flow's, unless none is the flow's."""
    if flow is None:
        return {}
    related = {one for each in read if each.parent for one in (each, each.parent)}
    found = dict.fromkeys(
        each
        for each in read
        if each.visits
        and each.flow != flow.name
        and each not in related
        and not any(stay.state in flow.states for stay in each.visits)
    )
    return found if len(found) < len(read) else {}


def _complete(read: list[Recorded], flow: Flow | None, remarks: Remarks) -> None:
    """Fill in what no single event says."""
    # A success that never started shows that this history does not tell of starts.
    startless = {
        one.state for each in read for one in each.tries() if one.outcome == SUCCEEDED and math.isnan(one.started)
    }
    for state in sorted(startless):
        remarks.add("Attempts that lack a start were taken to start when scheduled, so queueing counts as work", state)
    unknown: Counter[str] = Counter()
    for recorded in read:
        recorded.flow = recorded.flow or (flow.name if flow else "history")
        own = flow if flow and recorded.parent is None else None
        for stay in recorded.visits:
            if own is not None and stay.state in own.states:
                stay.type = own.states[stay.state].type
                stay.top_level = stay.state in own.root.states and (stay.top_level or recorded.source == "table")
            elif own is not None:
                unknown[stay.state] += 1
            stay.type = stay.type or ("Fail" if stay.outcome == FAILED else "Wait" if stay.idle >= 0.5 else "Step")
            for one in stay.tries:
                one.type, one.top_level = stay.type, stay.top_level
                if one.state in startless and math.isnan(one.started):
                    one.started = one.start
                request = own.requests.get(one.state) if own else None
                if request and request.mode != "RequestComplete" and one.outcome != FAILED:
                    one.submitted = one.started if math.isnan(one.submitted) else one.submitted
        for one in (*recorded.tries(), *recorded.decisions):
            one.task_list = one.task_list or one.state
            if one.took_effect is None and (one.outcome in (SUCCEEDED, FAILED) or math.isnan(one.started)):
                one.took_effect = one.outcome == SUCCEEDED
            if one.outcome not in (TIMED_OUT, ABORTED) and math.isnan(one.work_ended) and not math.isnan(one.started):
                one.work_ended = _ended(one) if math.isnan(one.submitted) else max(one.submitted, one.started)
        if recorded.status == RUNNING:
            remarks.add(
                "Executions that are unfinished, or whose history is cut short, count as Running", recorded.name
            )
    for state in unknown:
        remarks.add("The history has states that the flow lacks", repr(state))


def _look_alikes(read: list[Recorded], flow: Flow | None, remarks: Remarks) -> None:
    states = {stay.state for each in read for stay in each.visits}
    for names in (states, {one.error for each in read for one in each.tries() if one.error}):
        alike: dict[str, list[str]] = {}
        for name in sorted(names):
            alike.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(" ."), []).append(name)
        for group in alike.values():
            if len(group) > 1 and not (flow and set(group) <= flow.states.keys()):
                remarks.add("Names that look alike were kept apart", " and ".join(map(ascii, group)))


def _shift(read: list[Recorded], start: datetime | None) -> datetime | None:
    """Count calendar times from ``start``, or from the first execution, and return that moment."""
    first, last = min(each.start for each in read), max(each.start for each in read)
    if last < EARLIEST_CALENDAR:
        return start
    if first < EARLIEST_CALENDAR:
        raise HistoryError("some of these histories have calendar times, and others plain seconds. Read them apart.")
    origin = first if start is None else start.timestamp()
    if origin > first:
        raise HistoryError(f"start is {start}, but the first execution began {origin - first:g} s before that.")

    def since(time: float) -> float:
        return round(time - origin, 6)  # as fine as a float of today's seconds is

    for recorded in read:
        recorded.start, recorded.end = since(recorded.start), since(recorded.end)
        for row in recorded.rows():
            row.start, row.end = since(row.start), since(row.end)
            if isinstance(row, Try):
                row.started, row.work_ended = since(row.started), since(row.work_ended)
        for event in recorded.events:
            event.time = since(event.time)
    return EPOCH + timedelta(seconds=origin)


def _numbered_workers(read: list[Recorded]) -> dict[object, int]:
    """Number each list's workers from 1, unless they are numbered already."""
    names = {
        (one.task_list or "", one.worker) for each in read for one in (*each.tries(), *each.decisions) if one.worker
    }
    if all(re.fullmatch(r"[1-9]\d{0,5}(\.0)?", name) for _, name in names):
        return {key: int(float(key[1])) for key in names}
    counts: Counter[str] = Counter()
    numbers: dict[object, int] = {}
    for key in sorted(names):
        counts[key[0]] += 1
        numbers[key] = counts[key[0]]
    return numbers


class _Writer:
    def __init__(self, numbers: dict[Recorded, int], workers: dict[object, int]) -> None:
        self.journal, self.numbers, self.workers = Journal(), numbers, workers
        self._sites: dict[tuple[Any, ...], int] = {}

    def _site(self, flow: str, row: Span) -> int:
        key = flow, row.state, row.type, row.item, row.visit, row.attempt, row.kind, row.branch, row.top_level
        site = self._sites.get(key)
        if site is None:
            # With no flow to ask, a later visit is taken for new work.
            site = self._sites[key] = CallSite(self.journal, Label(*key, loops=True), 0).id
        return site

    def write(self, recorded: Recorded) -> None:
        book, number, flow = self.journal, self.numbers[recorded], recorded.flow
        for row in recorded.rows():
            head = number, self._site(flow, row), row.opened, row.closed, row.start, row.end
            if isinstance(row, Try):
                note = book.note(row.outcome, row.error, -1, row.timeout, bool(row.took_effect), row.task_list)
                worker = self.workers.get((row.task_list, row.worker), 0)
                book.attempts += journal.attempt_row(*head, note, worker, row.started, row.work_ended)
            else:
                book.spans += journal.span_row(*head, book.note(row.outcome, row.error))
        book.events += (
            StoredEvent(number, each.id, each.time, each.type, self._site(flow, each.about) if each.about else -1)
            for each in recorded.events
        )
        ends = (stay for stay in reversed(recorded.visits) if stay.state == recorded.end_state or (
            stay.top_level and recorded.end_state is None))  # fmt: skip
        last = next(ends, None) or Span(state=recorded.end_state or "", start=0)
        line = [recorded]
        while line[-1].parent is not None:
            if line[-1].parent in line:
                raise HistoryError(f"execution {recorded.name} is among its own parents.")
            line.append(line[-1].parent)
        book.executions += journal.execution_row(
            number, self.numbers[recorded.parent or recorded], self.numbers[line[-1]], self._site(flow, last),
            book.note(recorded.status, recorded.error), len(recorded.visits), 0, recorded.start, recorded.end,
        )  # fmt: skip
