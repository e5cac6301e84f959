"""A record's tables, as pandas DataFrames. They have the same columns and dtypes when empty."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fdlsim.results.attempts import Attempts
from fdlsim.results.events import EVENT_TYPES, derive_events
from fdlsim.results.record import Array, Record, Rows
from fdlsim.results.story import item_text
from fdlsim.runtime.attempts import HEARTBEAT, SCHEDULE_TO_CLOSE, SCHEDULE_TO_START, START_TO_CLOSE
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, STOPPED, SUCCEEDED, TIMED_OUT, Kind, Label, Note

STATUSES = (SUCCEEDED, FAILED, TIMED_OUT, STOPPED, RUNNING)
OUTCOMES = (SUCCEEDED, FAILED, TIMED_OUT, ABORTED, RUNNING)
TIMEOUTS = (SCHEDULE_TO_START, START_TO_CLOSE, SCHEDULE_TO_CLOSE, HEARTBEAT)
SPAN_KINDS = (Kind.BRANCH, Kind.ITERATION, Kind.BACKOFF, Kind.THROTTLE)


def categorical(codes: Array, names: Sequence[str]) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(pd.Index(names, dtype=str)), validate=False)


def _named(
    values: list[Any], positions: Array, always: Sequence[str] = (), spell: Callable[[Any], str] = str
) -> "pd.Categorical[Any]":
    """Look names up by site or note. Only names that occur become categories, so the result is the same however the
    work was split."""
    used = np.zeros(len(values), bool)
    used[positions] = True
    occurring = {values[position] for position in np.flatnonzero(used).tolist()}
    names = [*always, *sorted(occurring - {None, *always})]
    codes = {name: code for code, name in enumerate(names)}
    lookup = np.array([codes.get(value, -1) for value in values], np.min_scalar_type(-len(names) - 2))
    return categorical(lookup[positions], [*map(spell, names)])


class _Columns:
    """The columns that the tables share."""

    def __init__(self, record: Record, sites: Array, notes: Array) -> None:
        # NumPy would convert narrower indexes again for every lookup.
        self.record, self.sites, self.notes = record, sites.astype(np.intp), notes.astype(np.intp)

    def of_site(self, read: Callable[[Label], Any], spell: Callable[[Any], str] = str) -> "pd.Categorical[Any]":
        return _named([*map(read, self.record.labels), None], self.sites, (), spell)

    def of_note(self, read: Callable[[Note], Any], always: Sequence[str] = ()) -> "pd.Categorical[Any]":
        return _named([*map(read, self.record.notes)], self.notes, always)

    def number(self, read: Callable[[Label], int]) -> Array:
        return self.record.by_site(read, np.int32)[self.sites]

    def state(self) -> "pd.Categorical[Any]":
        return self.of_site(lambda label: label.state)

    def item(self) -> "pd.Categorical[Any]":
        return _named([*(label.item for label in self.record.labels), ()], self.sites, (), item_text)

    def outcome(self, always: Sequence[str] = OUTCOMES) -> "pd.Categorical[Any]":
        return self.of_note(lambda note: note.outcome, always)

    def error(self) -> "pd.Categorical[Any]":
        return self.of_note(lambda note: note.error)

    def finished(self, times: Array) -> Array:
        """Return the times, without those of rows that were still running."""
        running = self.record.by_note(lambda note: note.outcome == RUNNING, bool)
        return np.where(running[self.notes], np.nan, times) if running.any() else times


def _frame(rows: Rows | dict[str, Array], **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"replication": rows["replication"], "execution": rows["execution"], **columns}, copy=False)


def executions_table(record: Record) -> pd.DataFrame:
    rows = record.rows("executions")
    columns = _Columns(record, rows["site"], rows["note"])
    started, ended, parent = rows["start"], columns.finished(rows["end"]), rows["parent"]
    return _frame(
        rows,
        flow=columns.of_site(lambda label: label.flow),
        parent=pd.arrays.IntegerArray(parent, parent == rows["execution"]),
        status=columns.outcome(STATUSES),
        error=columns.error(),
        end_state=columns.of_site(lambda label: label.state or None),
        started=started,
        ended=ended,
        duration=ended - started,
        transitions=rows["transitions"],
    )


def states_table(record: Record) -> pd.DataFrame:
    rows = record.visits()
    columns = _Columns(record, rows["site"], rows["note"])
    return _frame(
        rows,
        state=columns.state(),
        type=columns.of_site(lambda label: label.type),
        item=columns.item(),
        visit=columns.number(lambda label: label.visit),
        entered=rows["start"],
        exited=columns.finished(rows["end"]),
        outcome=columns.outcome(),
        error=columns.error(),
    )


def attempts_table(record: Record, kind: Kind = Kind.STATE) -> pd.DataFrame:
    attempts = Attempts(record, [kind])
    columns = _Columns(record, attempts.site, attempts.note)
    names, lists = attempts.task_lists
    worker = attempts.rows["worker"]
    return _frame(
        attempts.rows,
        state=columns.state(),
        item=columns.item(),
        visit=columns.number(lambda label: label.visit),
        attempt=columns.number(lambda label: label.attempt),
        task_list=_named([*names, None], lists.astype(np.intp)),
        worker=pd.arrays.IntegerArray(worker, worker == 0),
        scheduled=attempts.scheduled,
        started=attempts.started,
        ended=columns.finished(attempts.ended),
        work_ended=attempts.work_ended,
        outcome=columns.outcome(),
        error=columns.error(),
        timeout=columns.of_note(lambda note: note.timeout, TIMEOUTS),
        took_effect=record.by_note(lambda note: note.took_effect, bool)[columns.notes],
        cold_start=attempts.cold_start,
    )


def spans_table(record: Record) -> pd.DataFrame:
    rows = record.rows("spans", SPAN_KINDS)
    columns = _Columns(record, rows["site"], rows["note"])
    branch = columns.number(lambda label: label.branch if label.kind == Kind.BRANCH else -1)
    return _frame(
        rows,
        kind=columns.of_site(lambda label: label.kind.name.lower()),
        state=columns.state(),
        item=columns.item(),
        branch=pd.arrays.IntegerArray(branch, branch < 0),
        started=rows["start"],
        ended=columns.finished(rows["end"]),
        outcome=columns.outcome(),
    )


def events_table(record: Record) -> pd.DataFrame:
    events, types = derive_events(record)
    columns = _Columns(record, events["site"], events["site"][:0])
    return _frame(
        events,
        event_id=events["event_id"],
        time=events["time"],
        type=_named([*types], events["type"], EVENT_TYPES),
        state=columns.state(),
        item=columns.item(),
    )
