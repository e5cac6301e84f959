"""What happened, as flat numbers. Tables are derived from this when someone asks.

Each row is written once, when its subject is over. ``opened`` and ``closed`` are readings of the execution's event
counter, which put rows of one instant in their causal order.
"""

import struct
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from fdlsim.scenario.draws import PER_ATTEMPT, PER_VISIT

SUCCEEDED, FAILED, TIMED_OUT, ABORTED, STOPPED, RUNNING = (
    "Succeeded",
    "Failed",
    "TimedOut",
    "Aborted",
    "Stopped",
    "Running",
)
CANCELED, CONTINUED_AS_NEW = "Canceled", "ContinuedAsNew"  # statuses of SWF runs only


class Kind(IntEnum):
    """What a site's rows stand for."""

    STATE = 0  # a visit in `spans`, or an attempt in `attempts`
    BRANCH = 1
    ITERATION = 2
    BACKOFF = 3
    DECISION = 4
    THROTTLE = 5  # a wait for the account's quota of transitions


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
    task_list: str | None = None  # of its routine attempts
    submits: bool = False  # it waits for a callback
    implied: bool = False  # a first attempt that has no visit row stands for its whole visit
    loops: bool = False  # a later visit may be new work, not a container's retry of the same
    mode: str = ""  # of the distributed Map's child that this state is in, or that this iteration is
    origin: int = 0  # in a child flow: the same for all the children that the retries of one task start
    continues: bool = False  # where a run ended that carries on its arrival, which continued as new
    # What it runs in, as at its first visit: for a state, its branch or iteration; for those, their container. A
    # Choice's nested steps have a branch that has no row. None at the top level.
    parent: "Label | None" = None


class Note(NamedTuple):
    """How a row ended. Note 0 is a plain success, and on an attempt it also means that there was no queue."""

    outcome: str = SUCCEEDED
    error: str | None = None
    rule: int = -1  # the Choice option taken, the Catch rule that caught, or the Retry rule of a backoff
    timeout: str | None = None
    took_effect: bool = False
    task_list: str | None = None
    abandoned: bool = False  # a child execution that its parent stopped waiting for


class CallSite:
    """One attempt of one visit of one state for one item. Executions share sites, which key draws and label rows."""

    __slots__ = (
        *("again", "attempt", "block", "failures", "id", "item", "journal", "label", "lanes", "loops", "mock"),
        *("relatives", "retry", "root", "salt", "seconds", "visit"),
    )

    def __init__(self, journal: "Journal", label: Label, salt: int, root: int | None = None) -> None:
        """``root`` is the salt of the very first call of this state and item, in the first try of any parent flow."""
        self.journal, self.label, self.salt = journal, label, salt
        self.root, self.loops = salt if root is None else root, label.loops
        self.item, self.visit, self.attempt = label.item, label.visit, label.attempt
        self.id = len(journal.labels)
        journal.labels.append(label)
        self.again: CallSite | None = None  # the next visit, once there has been one
        self.retry: CallSite | None = None
        self.relatives: dict[Kind, CallSite] = {}
        # The decider's: what runs inside this state; a block's token, and this attempt's mock and draws there.
        self.lanes: Any = None
        self.block: object = False
        self.mock: Any = None
        self.seconds: Any = None
        self.failures: Any = None

    def revisited(self) -> "CallSite":
        """Return the site of the next visit."""
        if self.again is None:
            self.again = CallSite(
                self.journal, self.label._replace(visit=self.visit + 1), self.salt + PER_VISIT, self.root
            )
        return self.again

    def retried(self) -> "CallSite":
        """Return the site of the next attempt."""
        if self.retry is None:
            label = self.label._replace(attempt=self.attempt + 1)
            self.retry = CallSite(self.journal, label, self.salt + PER_ATTEMPT, self.root)
        return self.retry

    def aside(self, kind: Kind) -> "CallSite":
        """Return the site of the decision or throttling before this one, or of the backoff after it."""
        site = self.relatives.get(kind)
        if site is None:
            site = self.relatives[kind] = CallSite(
                self.journal, self.label._replace(kind=kind), self.salt + (kind << 40)
            )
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


_ROW = [(name, "i4") for name in ("execution", "site", "opened", "closed")] + [("start", "f8"), ("end", "f8")]
SPAN = np.dtype([*_ROW, ("note", "i4")])
ATTEMPT = np.dtype([*_ROW, ("note", "i4"), ("worker", "i4"), ("started", "f8"), ("work_ended", "f8")])
# Children are numbered -1, -2, ... as they start, since the count of arrivals is not known until the end.
EXECUTION = np.dtype(
    [(name, "i4") for name in ("execution", "parent", "root", "site", "note", "transitions")]
    + [("digest", "u4"), ("start", "f8"), ("end", "f8")]
)

# Native formats pack more quickly, where they add no padding.
span_row = struct.Struct("4i2di").pack
attempt_row = struct.Struct("4i2d2i2d").pack
routine_row = struct.Struct("4i2d24x").pack  # an attempt with note 0
execution_row = struct.Struct("=6iI2d").pack


class Journal:
    """Rows are appended to ``spans``, ``attempts`` and ``executions``; names are interned as sites and notes."""

    def __init__(self) -> None:
        self.spans, self.attempts, self.executions = bytearray(), bytearray(), bytearray()
        self.labels: list[Label] = []
        self.notes: list[Note] = [Note(took_effect=True)]
        self._note_ids: dict[tuple[Any, ...], int] = {}
        self.windows: list[Window] = []
        self.events: list[StoredEvent] = []

    def note(self, *fields: Any) -> int:
        """Return the number of the Note with these fields."""
        number = self._note_ids.get(fields)
        if number is None:
            number = self._note_ids[fields] = len(self.notes)
            self.notes.append(Note(*fields))
        return number

    def take(self) -> "Pages":
        """Hand over the rows so far and start afresh. Sites and notes keep their numbers."""
        pages = Pages(
            self.executions[:], self.spans[:], self.attempts[:],
            self.labels, self.notes, self.windows[:], self.events[:],
        )  # fmt: skip
        for rows in (self.executions, self.spans, self.attempts, self.windows, self.events):
            rows.clear()
        return pages


class Pages(NamedTuple):
    """Rows taken from a journal."""

    executions: bytearray
    spans: bytearray
    attempts: bytearray
    labels: list[Label]
    notes: list[Note]
    windows: list[Window]
    events: list[StoredEvent]
