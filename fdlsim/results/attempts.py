"""The attempts of a record as whole columns, with what the journal leaves implicit filled in. NumPy only."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fdlsim.results.record import Array, Part, Record
from fdlsim.runtime.journal import ABORTED, RUNNING, TIMED_OUT, Kind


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
        self._routine = self.note == 0

    @cached_property
    def started(self) -> Array:
        return self._or_routine("started", self.scheduled)

    @cached_property
    def work_ended(self) -> Array:
        return self._or_routine("work_ended", self.ended)

    def _or_routine(self, name: str, routine: Array) -> Array:
        return routine.copy() if self._routine.all() else np.where(self._routine, routine, self.rows[name])

    @cached_property
    def task_lists(self) -> tuple[list[str], Array]:
        """The names of the lists, and each attempt's position among them."""
        record = self.record
        names = sorted(
            filter(None, {each.task_list for each in record.labels} | {each.task_list for each in record.notes})
        )
        codes: dict[str | None, int] = {name: code for code, name in enumerate(names)} | {None: -1}
        dtype = np.min_scalar_type(-len(names) - 1)
        by_site = record.by_site(lambda label: codes[label.task_list], dtype)[self.site]
        if self._routine.all():
            return names, by_site
        by_note = record.by_note(lambda note: codes[note.task_list], dtype)[self.note]
        return names, np.where(self._routine, by_site, by_note)

    def has_outcome(self, *outcomes: str) -> Array:
        return self.record.by_note(lambda note: note.outcome in outcomes, bool)[self.note]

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
