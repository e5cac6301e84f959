"""The attempts of a record as whole columns. NumPy only."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from fdlsim.results.record import Array, Part, Record
from fdlsim.runtime.journal import ABORTED, RUNNING, TIMED_OUT, Kind, Label, attempt_of
from fdlsim.scenario.platform import THROTTLES

INVOCATIONS = (Kind.INVOCATION, Kind.REPEATED)  # all the requests of functions


def unawaited(record: Record, executions: Array, notes: Array, parts: Sequence[Part]) -> Array:
    """Return which attempts of these parts were given up on, by themselves or with the child flow that made them."""
    given_up = record.by_note(lambda note: note.outcome in (TIMED_OUT, ABORTED), bool)[notes]
    abandoned = record.by_note(lambda note: note.abandoned, bool)
    if not abandoned.any():
        return given_up
    children = np.concatenate([part.executions["execution"][abandoned[part.executions["note"]]] for part in parts])
    return np.asarray(given_up | np.isin(executions, children))


class Attempts:
    def __init__(self, record: Record, kinds: Sequence[Kind] = (Kind.STATE,)) -> None:
        self.record = record
        self.rows = record.rows("attempts", kinds)
        self.site, self.note = self.rows["site"], self.rows["note"]
        self.scheduled = self.rows["start"]
        self.ended = self.rows["end"]  # the horizon, for one that was still running

    @cached_property
    def started(self) -> Array:
        return self.rows["started"]

    @cached_property
    def work_ended(self) -> Array:
        return self.rows["work_ended"]

    @cached_property
    def cold_start(self) -> Array:
        """The seconds that each waited for instances of its function to start."""
        return self.total_of(INVOCATIONS, lambda rows: rows.started - rows.scheduled)

    @cached_property
    def joined(self) -> Array:
        """When each joined its task list, which is after any rate limit. NaN if that never let it through."""
        if not self._has_parts([Kind.RATE_LIMIT]):
            return self.scheduled
        passages, joined = Attempts(self.record, [Kind.RATE_LIMIT]), self.scheduled.copy()
        positions = self.positions_of(passages)
        joined[positions[positions >= 0]] = passages.started[positions >= 0]
        return joined

    def total_of(self, kinds: Sequence[Kind], seconds: Callable[["Attempts"], Array]) -> Array:
        """Return, for each attempt, the seconds of its rows of those kinds."""
        totals = np.zeros(len(self.site))
        if self._has_parts(kinds):
            rows = Attempts(self.record, kinds)
            amounts, positions = seconds(rows), self.positions_of(rows)
            chosen = (amounts > 0) & (positions >= 0)
            np.add.at(totals, positions[chosen], amounts[chosen])
        return totals

    def _has_parts(self, kinds: Sequence[Kind]) -> bool:
        return bool(len(self.site) and np.isin(self.record.kinds, kinds).any())

    def positions_of(self, rows: "Attempts") -> Array:
        """Return which of these attempts each row of a rate limit or a function is part of, or else -1."""
        own, wanted = self._keys(), rows._keys()
        order = np.argsort(own)
        positions = np.append(order, -1)[np.searchsorted(own, wanted, sorter=order)]
        return np.where(np.append(own, -1)[positions] == wanted, positions, -1)

    def _keys(self) -> Array:
        """Return a number for each row, which it shares with the other rows of its attempt."""
        numbers: dict[Label, int] = {}
        sites = self.record.by_site(lambda label: numbers.setdefault(attempt_of(label), len(numbers)), np.int64)
        width = 1 + max(int(part.executions["execution"].max(initial=0)) for part in self.record.parts)
        executions = self.rows["replication"].astype(np.int64) * width + self.rows["execution"]
        return np.asarray(executions * len(numbers) + sites[self.site])

    @cached_property
    def task_lists(self) -> tuple[list[str], Array]:
        """The names of the lists, and each attempt's position among them."""
        names = sorted({note.task_list for note in self.record.notes if note.task_list})
        codes: dict[str | None, int] = {name: code for code, name in enumerate(names)} | {None: -1}
        dtype = np.min_scalar_type(-len(names) - 1)
        return names, self.record.by_note(lambda note: codes[note.task_list], dtype)[self.note]

    def on_list(self, name: str) -> Array:
        """Return which attempts are those of one task list."""
        names, codes = self.task_lists
        return np.asarray(codes == names.index(name)) if name in names else np.zeros(len(codes), bool)

    def has_outcome(self, *outcomes: str) -> Array:
        return self.record.by_note(lambda note: note.outcome in outcomes, bool)[self.note]

    def has_error(self, *codes: str) -> Array:
        return self.record.by_note(lambda note: note.error in codes, bool)[self.note]

    @property
    def was_throttled(self) -> Array:
        return self.has_error(*THROTTLES)

    @property
    def running(self) -> Array:
        return self.has_outcome(RUNNING)

    @property
    def unawaited(self) -> Array:
        """Only for a record of one replication."""
        return unawaited(self.record, self.rows["execution"], self.note, self.record.parts)

    @property
    def dequeued(self) -> Array:
        """When each left the queue, for a worker or otherwise."""
        return np.where(np.isnan(self.started), self.ended, self.started)
