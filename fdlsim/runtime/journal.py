"""What happened, as flat numbers. Tables are derived from this when someone asks.

Each row is written once, when its subject is over. ``opened`` and ``closed`` are readings of the execution's event
counter, which put rows of one instant in their causal order.
"""

from enum import IntEnum
from typing import Final, NamedTuple

import numpy as np
from librt.strings import BytesWriter, write_f64_le, write_i32_le, write_u32_le

from fdlsim.scenario.draws import MASK, PER_ATTEMPT, PER_VISIT, salt_of

SUCCEEDED: Final = "Succeeded"
FAILED: Final = "Failed"
TIMED_OUT: Final = "TimedOut"
ABORTED: Final = "Aborted"
STOPPED: Final = "Stopped"
RUNNING: Final = "Running"
CANCELED: Final = "Canceled"  # of SWF runs only, as is the next
CONTINUED_AS_NEW: Final = "ContinuedAsNew"


class Kind(IntEnum):
    """What a site's rows stand for."""

    STATE = 0  # a visit in `spans`, or an attempt in `attempts`
    BRANCH = 1
    ITERATION = 2
    BACKOFF = 3
    DECISION = 4
    THROTTLE = 5  # a wait for the account's quota of transitions
    # These are in `attempts`, beside the attempt that they are part of. Their note's `task_list` names what was asked.
    RATE_LIMIT = 6  # `started` is when it got its token
    INVOCATION = 7  # a request of a function. `worker` is the instance, and `started` is after any cold start
    REPEATED = 8  # the same, where it ran and failed, and the platform then made another


class Label(NamedTuple):
    """All that the tables say of a site."""

    flow: str
    state: str  # for a branch or iteration, its container
    type: str
    item: tuple[int, ...] = ()
    visit: int = 1
    attempt: int = 1
    kind: Kind = Kind.STATE
    branch: int = 0  # of a BRANCH
    top_level: bool = True
    submits: bool = False  # it waits for a callback
    implied: bool = False  # a first attempt that has no visit row stands for its whole visit
    loops: bool = False  # a later visit may be new work, not a container's retry of the same
    mode: str = ""  # of the distributed Map's child that this state is in, or that this iteration is
    origin: int = 0  # in a child flow: the same for all the children that the retries of one task start
    continues: bool = False  # where a run ended that carries on its arrival, which continued as new
    # What it runs in, as at its first visit: for a state, its branch or iteration; for those, their container. A
    # Choice's nested steps have a branch that has no row. None at the top level.
    parent: "Label | None" = None


def attempt_of(label: Label) -> Label:
    """Return the label of the attempt that a rate limit's or a function's row is part of. Any other is its own."""
    return label._replace(kind=Kind.STATE) if label.kind >= Kind.RATE_LIMIT else label


class Note(NamedTuple):
    """How a row ended. Note 0 is a plain success."""

    outcome: str = SUCCEEDED
    error: str | None = None
    rule: int = -1  # the Choice option taken, the Catch rule that caught, or the Retry rule of a backoff
    timeout: str | None = None
    took_effect: bool = False
    task_list: str | None = None
    abandoned: bool = False  # a child execution that its parent stopped waiting for


class CallSite:
    """One attempt of one visit of one state for one item. Executions share sites, which key draws and label rows.

    Attributes:
        salt: What its draws are keyed by.
        root: The salt of the very first call of this state and item, in the first try of any parent flow.
    """

    def __init__(self, journal: "Journal", label: Label, salt: int, root: int | None = None) -> None:
        self.journal = journal
        self.label = label
        self.id = journal.add_label(label)
        self.salt = salt
        self.root = salt if root is None else root
        self.loops = label.loops
        self.item = label.item
        self.visit = label.visit
        self.attempt = label.attempt
        self._next_visit: CallSite | None = None
        self._next_attempt: CallSite | None = None
        self._asides: dict[int, CallSite] = {}
        self._salts_of_child: tuple[int, int] | None = None

    @property
    def origin(self) -> int:
        """The salt of the attempt that this one repeats, by a Retry of its own or around it; or else its own."""
        return self.root + (self.visit - 1) * PER_VISIT if self.loops else self.root

    def revisited(self) -> "CallSite":
        """Return the site of the next visit."""
        if self._next_visit is None:
            label = self.label._replace(visit=self.visit + 1)
            self._next_visit = CallSite(self.journal, label, self.salt + PER_VISIT, self.root)
        return self._next_visit

    def retried(self) -> "CallSite":
        """Return the site of the next attempt."""
        if self._next_attempt is None:
            label = self.label._replace(attempt=self.attempt + 1)
            self._next_attempt = CallSite(self.journal, label, self.salt + PER_ATTEMPT, self.root)
        return self._next_attempt

    def repeated(self, number: int) -> "CallSite":
        """Return what keys the draws of the platform's own retry of this attempt. No row is written there."""
        site = self._asides.get(-number)
        if site is None:
            label = self.label._replace(kind=Kind.REPEATED)
            site = self._asides[-number] = CallSite(self.journal, label, self.salt + (number << 48), self.root)
        return site

    def salts_of_child(self) -> tuple[int, int]:
        """Return the salt and the origin of a child execution that is started here."""
        if self._salts_of_child is None:
            self._salts_of_child = salt_of(self.salt & MASK), salt_of(self.origin & MASK)
        return self._salts_of_child

    def aside(self, kind: int) -> "CallSite":
        """Return the site of something that goes with this one, such as the decision before it."""
        site = self._asides.get(kind)
        if site is None:
            label = self.label._replace(kind=Kind(kind))
            site = self._asides[kind] = CallSite(self.journal, label, self.salt + (kind << 40))
        return site


class Window(NamedTuple):
    """A time during which a fault was on. ``fault`` is its position in the scenario."""

    fault: int
    start: float
    end: float


class StoredEvent(NamedTuple):
    """A history event that cannot be derived. An execution that has any has no derived ones."""

    execution: int
    event_id: int
    time: float
    type: str
    site: int  # -1 for none


_ROW: Final = [(name, "<i4") for name in ("execution", "site", "opened", "closed")] + [("start", "<f8"), ("end", "<f8")]
SPAN: Final = np.dtype([*_ROW, ("note", "<i4")])
ATTEMPT: Final = np.dtype([*_ROW, ("note", "<i4"), ("worker", "<i4"), ("started", "<f8"), ("work_ended", "<f8")])
# Children are numbered -1, -2, ... as they start, since the count of arrivals is not known until the end.
EXECUTION: Final = np.dtype(
    [(name, "<i4") for name in ("execution", "parent", "root", "site", "note", "transitions")]
    + [("digest", "<u4"), ("start", "<f8"), ("end", "<f8")]
)


class Pages(NamedTuple):
    """Rows taken from a journal."""

    executions: bytes
    spans: bytes
    attempts: bytes
    labels: list[Label]
    notes: list[Note]
    windows: list[Window]
    events: list[StoredEvent]


class Journal:
    """Three tables of packed rows. Names are kept once, as the labels of sites and as notes."""

    def __init__(self) -> None:
        self._executions = BytesWriter()
        self._spans = BytesWriter()
        self._attempts = BytesWriter()
        self.labels: list[Label] = []
        self.notes: list[Note] = [Note(took_effect=True)]
        self._note_numbers: dict[object, int] = {}
        self.windows: list[Window] = []
        self.events: list[StoredEvent] = []

    def add_label(self, label: Label) -> int:
        self.labels.append(label)
        return len(self.labels) - 1

    def note(
        self,
        outcome: str,
        error: str | None = None,
        rule: int = -1,
        timeout: str | None = None,
        took_effect: bool = False,
        task_list: str | None = None,
        abandoned: bool = False,
    ) -> int:
        """Return the number of the Note with these fields."""
        fields = outcome, error, rule, timeout, took_effect, task_list, abandoned
        number = self._note_numbers.get(fields)
        if number is None:
            number = self._note_numbers[fields] = len(self.notes)
            self.notes.append(Note(*fields))
        return number

    def add_span(
        self, execution: int, site: int, opened: int, closed: int, start: float, end: float, note: int
    ) -> None:
        _write_row(self._spans, execution, site, opened, closed, start, end, note)

    def add_attempt(
        self,
        execution: int,
        site: int,
        opened: int,
        closed: int,
        start: float,
        end: float,
        note: int,
        worker: int,
        started: float,
        work_ended: float,
    ) -> None:
        rows = self._attempts
        _write_row(rows, execution, site, opened, closed, start, end, note)
        write_i32_le(rows, worker)
        write_f64_le(rows, started)
        write_f64_le(rows, work_ended)

    def add_execution(
        self,
        execution: int,
        parent: int,
        root: int,
        site: int,
        note: int,
        transitions: int,
        digest: int,
        start: float,
        end: float,
    ) -> None:
        rows = self._executions
        write_i32_le(rows, execution)
        write_i32_le(rows, parent)
        write_i32_le(rows, root)
        write_i32_le(rows, site)
        write_i32_le(rows, note)
        write_i32_le(rows, transitions)
        write_u32_le(rows, digest)
        write_f64_le(rows, start)
        write_f64_le(rows, end)

    def pages(self) -> Pages:
        """Return a copy of the rows so far."""
        rows = self._executions.getvalue(), self._spans.getvalue(), self._attempts.getvalue()
        return Pages(*rows, self.labels, self.notes, self.windows.copy(), self.events.copy())

    def take(self) -> Pages:
        """Hand over the rows so far, and start afresh. Sites and notes keep their numbers."""
        pages = self.pages()
        self.go_back((0, 0, 0))
        self.windows.clear()
        self.events.clear()
        return pages

    def position(self) -> tuple[int, int, int]:
        return len(self._executions), len(self._spans), len(self._attempts)

    def go_back(self, position: tuple[int, int, int]) -> None:
        """Forget the rows that were written since ``position`` was asked for."""
        self._executions.truncate(position[0])
        self._spans.truncate(position[1])
        self._attempts.truncate(position[2])


def _write_row(
    rows: BytesWriter, execution: int, site: int, opened: int, closed: int, start: float, end: float, note: int
) -> None:
    write_i32_le(rows, execution)
    write_i32_le(rows, site)
    write_i32_le(rows, opened)
    write_i32_le(rows, closed)
    write_f64_le(rows, start)
    write_f64_le(rows, end)
    write_i32_le(rows, note)
