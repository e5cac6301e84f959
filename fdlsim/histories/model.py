"""One execution as a history tells it, whatever the format."""

import marshal
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, pairwise
from math import isnan, nan

from fdlsim.common.values import Json
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.runtime.journal import ABORTED, RUNNING, SUCCEEDED, Kind


class Remarks:
    """What could not be matched up. Each kind of remark is made once, with a count and its first places."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = {}
        self._guesses: set[str] = set()

    def guess(self, remark: str, place: str) -> None:
        """Add a remark on what such a history never tells, where nothing was lost or may have been misread."""
        self._guesses.add(remark)
        self.add(remark, place)

    @property
    def troubles(self) -> list[str]:
        """The remarks that are not guesses."""
        return [text for remark, text in zip(self._counts, self, strict=True) if remark not in self._guesses]

    def add(self, remark: str, place: str) -> None:
        self._counts[remark] += 1
        if self._counts[remark] <= 3:
            self._places.setdefault(remark, []).append(place)

    def __iter__(self) -> Iterator[str]:
        for remark, count in self._counts.items():
            more = f" and {count - 3:,} more" if count > 3 else ""
            yield f"{remark}: {'; '.join(self._places[remark])}{more}."


@dataclass(slots=True, eq=False, kw_only=True)
class Span:
    """A branch, an iteration, a backoff or a wait for the account's quota.

    Attributes:
        order, end_order: Positions in the history, which order what happens within one instant.
        parent: The visit that it is part of.
    """

    state: str
    kind: Kind = Kind.STATE
    item: tuple[int, ...] = ()
    attempt: int = 1
    branch: int = 0
    start: float = nan
    end: float = nan
    outcome: str = RUNNING
    error: str | None = None
    order: int = 0
    end_order: int = 0
    parent: Visit | None = None

    @property
    def is_lane(self) -> bool:
        return self.kind in (Kind.BRANCH, Kind.ITERATION)


# Visits and attempts compare by value, so code that needs to tell equal ones apart keys them by id().
Row = Visit | CallRecord | Span


@dataclass(slots=True, eq=False, kw_only=True)
class Invocation:
    """The request that an attempt made of its function. The length of a cold start is the attempt's ``cold_start``.

    Attributes:
        function: Its name, or None if the history does not give it.
        is_cold: Whether an instance had to start, even if the history does not tell how long that took.
    """

    call: CallRecord
    function: str | None = None
    is_async: bool = False
    is_cold: bool = False


class Packed:
    """The JSON of some events, by id, compressed. As dictionaries they would take several times their file's size."""

    __slots__ = ("_bytes",)

    def __init__(self, events: dict[int, dict[str, Json]]) -> None:
        self._bytes = zlib.compress(marshal.dumps(events), level=1)

    def __getitem__(self, id: int) -> dict[str, Json]:
        return _unpacked(self._bytes)[id]


@lru_cache(maxsize=2)  # events are gone through a page at a time
def _unpacked(packed: bytes) -> dict[int, dict[str, Json]]:
    return marshal.loads(zlib.decompress(packed))  # type: ignore[no-any-return]


@dataclass(slots=True, eq=False)
class Event:
    id: int
    time: float
    type: str
    source: Packed | dict[int, dict[str, Json]] | None = None  # its page's events, by id; a table's have none
    about: Row | None = None  # a bare Span, if only the state's name is known

    @property
    def fields(self) -> dict[str, Json]:
        """The event as it was read."""
        return {} if self.source is None else self.source[self.id]


@dataclass(slots=True, eq=False, kw_only=True)
class Recorded:
    """Times are seconds on the history's own clock. A payload is None where the history has none.

    The end of a row that is still running is when it was last seen.
    """

    name: str
    source: str  # "CloudFlow", "SWF" or "table"
    start: float
    end: float
    flow: str = ""
    definition: str = ""
    replication: int = 0
    parent: "Recorded | None" = None
    status: str = RUNNING
    error: str | None = None
    cause: str = ""
    end_state: str | None = None
    input: Json = None
    output: Json = None
    visits: list[Visit] = field(default_factory=list)
    calls: list[CallRecord] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    decisions: list[CallRecord] = field(default_factory=list)
    invocations: list[Invocation] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    is_background: bool = False  # it is of another flow, which only shared a simulation's world
    has_ending: bool = True  # or else its start, end and status are only those of its attempts
    timed: bool = True  # or else its attempts were laid end to end, and its own duration is unknown
    has_parents: bool = False  # or else which branch or iteration each visit ran in must be inferred

    def rows(self) -> Iterator[Row]:
        return chain(self.visits, self.calls, self.spans, self.decisions)

    def calls_by_visit(self) -> Iterator[tuple[Visit, list[CallRecord]]]:
        """Yield each visit with its attempts."""
        calls: dict[int, list[CallRecord]] = {}
        for call in self.calls:
            calls.setdefault(id(call.parent), []).append(call)
        for visit in self.visits:
            yield visit, calls.get(id(visit), [])

    def close_the_rest(self, position: int, outcome: str | None = None) -> None:
        """End whatever is open as the execution ends, or as its history does."""
        outcome = outcome or (RUNNING if self.status == RUNNING else ABORTED)
        for row in self.rows():
            if isnan(row.end):
                row.end, row.end_order, row.outcome = max(self.end, row.start), position, outcome

    def add_backoffs(self) -> None:
        """Add a span for each pause between attempts, and for one that the end of its visit cut short."""
        for visit, calls in self.calls_by_visit():
            for failed, retry in pairwise(calls):
                self.add_backoff(visit, failed.attempt, after=failed, until=(retry.scheduled, retry.order))
            if calls and visit.outcome == ABORTED:
                last = calls[-1]
                if last.error and visit.exited > last.ended:
                    until = visit.exited, visit.end_order
                    self.add_backoff(visit, last.attempt, after=last, until=until, outcome=ABORTED)

    def add_backoff(
        self, visit: Visit, attempt: int, *, after: Row, until: tuple[float, int], outcome: str = SUCCEEDED
    ) -> None:
        """Add the pause after a failed attempt. ``until`` is a time and a position in the history."""
        end, end_order = until
        pause = Span(
            kind=Kind.BACKOFF,
            state=visit.state,
            item=visit.item,
            attempt=attempt,
            start=after.end,
            end=max(after.end, end),
            order=after.end_order,
            end_order=end_order,
            outcome=outcome,
            parent=visit,
        )
        self.spans.append(pause)


def known_end(row: Row) -> float:
    """Return when a row ended, or NaN if it is still running."""
    return nan if row.outcome == RUNNING else row.end
