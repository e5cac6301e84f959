"""History events, derived from the journal's rows and named as CloudFlow names them. NumPy only."""

import numpy as np

from fdlsim.results.attempts import Attempts
from fdlsim.results.record import Array, Record, Rows, pair_keys
from fdlsim.runtime.journal import FAILED, STOPPED, SUCCEEDED, TIMED_OUT, Kind

# In the order in which events of one row, or of rows that open or close together, come within an instant.
EVENT_TYPES = (
    *("ExecutionStarted", "BranchEntered", "IterationEntered", "StepEntered", "StepStarted"),
    *("TaskScheduled", "TaskStarted", "TaskSubmitted", "TaskSubmitFailed", "TaskSucceeded", "TaskFailed"),
    *("TaskTimedOut", "StepSucceeded", "StepFailed", "StepExited", "BranchExited", "IterationExited"),
    *("ExecutionSucceeded", "ExecutionFailed", "ExecutionTimedOut", "ExecutionStopped"),
)
_TYPES = (*EVENT_TYPES, "DecisionTaskTimedOut")
_LAST = 2**31 - 1


class _Events:
    """Collects events with the keys that sort them."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.groups: list[dict[str, Array]] = []

    def of(self, rows: Rows, whole_execution: bool = False) -> None:
        self.shared = {name: rows[name] for name in ("replication", "execution", "site")}
        self.start, self.end, self.note = rows["start"], rows["end"], rows["note"]
        if whole_execution:
            self.shared["site"] = np.full(len(rows), -1, np.int32)
        opened = np.zeros(len(rows), np.int32) if whole_execution else rows["opened"]
        closed = np.full(len(rows), _LAST) if whole_execution else rows["closed"]
        # At one reading of the event counter, what opens comes first; then what closes, the innermost first.
        self.opening, self.closing = pair_keys(opened, opened * 0), pair_keys(closed, _LAST - opened)

    def opens(self, name: str, chosen: Array | slice = slice(None), times: Array | None = None) -> None:
        self._add(name, chosen, self.start if times is None else times, self.opening)

    def closes(self, name: str, *outcomes: str) -> None:
        chosen = self.record.by_note(lambda note: note.outcome in outcomes, bool)[self.note]
        self._add(name, chosen, self.end, self.closing)

    def _add(self, name: str, chosen: Array | slice, times: Array, order: Array) -> None:
        group = {key: column[chosen] for key, column in (self.shared | {"time": times, "order": order}).items()}
        self.groups.append(group | {"type": np.full(len(group["time"]), _TYPES.index(name), np.int16)})


def derive_events(record: Record) -> tuple[dict[str, Array], list[str]]:
    """Return the columns of the events in order, and the names that the ``type`` column indexes."""
    types = list(_TYPES)
    # A part at a time, since sorting is quicker on what fits the cache.
    pieces = [_of_part(Record([part], record.labels, record.notes), types) for part in record.parts]
    events = {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}
    executions = pair_keys(events["replication"], events["execution"])
    if (executions[1:] < executions[:-1]).any():
        order = np.argsort(executions, kind="stable")
        events = {name: column[order] for name, column in events.items()}
    return events, types


def _of_part(record: Record, types: list[str]) -> dict[str, Array]:
    events = _Events(record)
    events.of(record.rows("executions"), whole_execution=True)
    events.opens("ExecutionStarted")
    for status in (SUCCEEDED, FAILED, TIMED_OUT, STOPPED):
        events.closes(f"Execution{status}", status)

    for kind, name in [(Kind.BRANCH, "Branch"), (Kind.ITERATION, "Iteration")]:
        events.of(record.rows("spans", [kind]))
        events.opens(f"{name}Entered")
        events.closes(f"{name}Exited", SUCCEEDED, FAILED)

    events.of(record.visits())
    events.opens("StepEntered")
    events.opens("StepStarted")
    events.closes("StepSucceeded", SUCCEEDED)
    events.closes("StepFailed", FAILED)
    events.closes("StepExited", SUCCEEDED, FAILED)

    attempts = Attempts(record)
    started = ~np.isnan(attempts.started)
    submits = record.by_site(lambda label: label.submits, bool)[attempts.site]
    events.of(attempts.rows)
    events.opens("TaskScheduled")
    events.opens("TaskStarted", started, attempts.started)
    events.opens("TaskSubmitted", submits & (attempts.work_ended <= attempts.ended), attempts.work_ended)
    for outcome in (SUCCEEDED, FAILED, TIMED_OUT):
        events.closes(f"Task{outcome}", outcome)

    events.of(record.rows("attempts", [Kind.DECISION]))
    events.closes("DecisionTaskTimedOut", TIMED_OUT)

    groups = sorted(events.groups, key=lambda group: group["type"][:1].tolist())
    columns = {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}
    order = np.lexsort((columns.pop("order"), columns["time"], columns["execution"]))
    columns = {name: column[order] for name, column in columns.items()}
    firsts = np.searchsorted(columns["execution"], columns["execution"])
    columns["event_id"] = (np.arange(len(order)) - firsts + 1).astype(np.int32)
    return _with_stored(record, columns, types) if record.parts[0].events else columns


def _with_stored(record: Record, derived: dict[str, Array], types: list[str]) -> dict[str, Array]:
    part = record.parts[0]
    types += sorted({event.type for event in part.events} - set(types))
    codes = {name: code for code, name in enumerate(types)}
    fields = dict(zip(part.events[0]._fields, zip(*part.events, strict=True), strict=True))
    stored = fields | {
        "type": [codes[name] for name in fields["type"]],
        "replication": [part.replication] * len(part.events),
    }
    kept = ~np.isin(derived["execution"], stored["execution"])
    columns = {name: np.concatenate([each[kept], np.array(stored[name], each.dtype)]) for name, each in derived.items()}
    order = np.lexsort((columns["event_id"], columns["execution"]))
    return {name: column[order] for name, column in columns.items()}
