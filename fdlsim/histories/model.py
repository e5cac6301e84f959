"""One execution as a history tells it, whatever the format."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import nan

from fdlsim.common.values import Json
from fdlsim.runtime.journal import ABORTED, RUNNING, SUCCEEDED, Kind


class Remarks:
    """What could not be matched up. Each kind of remark is made once, with a count and its first places."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = {}

    def add(self, remark: str, place: str) -> None:
        self._counts[remark] += 1
        if self._counts[remark] <= 3:
            self._places.setdefault(remark, []).append(place)

    def __iter__(self) -> Iterator[str]:
        for remark, count in self._counts.items():
            yield f"{remark}: {'; '.join(self._places[remark])}{f' and {count - 3:,} more' * (count > 3)}."


@dataclass(slots=True, eq=False, kw_only=True)
class Span:
    """A visit, branch, iteration or backoff, and what an attempt shares with them.

    Attributes:
        end: If it is still running, when it was last seen.
        opened, closed: Positions in the history, which order what happens within one instant.
    """

    state: str
    start: float
    end: float = nan
    kind: Kind = Kind.STATE
    type: str = ""
    item: tuple[int, ...] = ()
    visit: int = 1
    attempt: int = 1
    branch: int = 0
    top_level: bool = True
    outcome: str = RUNNING
    error: str | None = None
    cause: str = ""
    input: Json = None
    output: Json = None
    opened: int = 0
    closed: int = 0


@dataclass(slots=True, eq=False, kw_only=True)
class Try(Span):
    """An attempt. ``start`` is when it was scheduled, and ``submitted`` when it began to wait for a callback."""

    started: float = nan
    submitted: float = nan
    work_ended: float = nan
    timeout: str | None = None
    took_effect: bool | None = None
    task_list: str | None = None
    worker: str | None = None


@dataclass(slots=True, eq=False, kw_only=True)
class Stay(Span):
    """A visit to a state.

    Attributes:
        overhead: Seconds that the service itself took to get to this state's work.
        idle: Seconds inside the state with no task or branch open: a Wait's timer, or else more overhead.
    """

    tries: list[Try] = field(default_factory=list)
    overhead: float = 0.0
    idle: float = 0.0


@dataclass(slots=True, eq=False)
class Event:
    id: int
    time: float
    type: str
    fields: dict[str, Json]  # as it was read
    about: Span | None = None


@dataclass(slots=True, eq=False, kw_only=True)
class Recorded:
    """Times are seconds on the history's own clock. A payload is None where the history has none."""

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
    visits: list[Stay] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    decisions: list[Try] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    has_ending: bool = True  # or else its start, end and status were guessed from its attempts
    timed: bool = True  # or else its attempts were laid end to end, and its own duration is unknown

    def tries(self) -> Iterator[Try]:
        for visit in self.visits:
            yield from visit.tries

    def rows(self) -> Iterator[Span]:
        yield from (*self.visits, *self.tries(), *self.spans, *self.decisions)

    def close_the_rest(self, position: int) -> None:
        """End whatever is open as the execution ends, or as its history does."""
        for row in self.rows():
            if row.end != row.end:
                row.end, row.closed = max(self.end, row.start), position
                row.outcome = RUNNING if self.status == RUNNING else ABORTED

    def add_backoffs(self) -> None:
        """Add a span for each pause between attempts, and for one that the end of its visit cut short."""
        for visit in self.visits:
            for done, following in zip(visit.tries, [*visit.tries[1:], None], strict=False):
                if following is not None:
                    end, closed, outcome = following.start, following.opened, SUCCEEDED
                elif visit.outcome == ABORTED and done.error and visit.end > done.end:
                    end, closed, outcome = visit.end, visit.closed, ABORTED
                else:
                    continue
                self.spans.append(backoff(visit, done.attempt, (done.end, done.closed), (end, closed), outcome))


def backoff(visit: Stay, attempt: int, begins: tuple[float, int], ends: tuple[float, int], outcome: str) -> Span:
    """Return the pause after a failed try. It begins and ends at a time and a position."""
    return Span(
        kind=Kind.BACKOFF, state=visit.state, type=visit.type, item=visit.item, visit=visit.visit, attempt=attempt,
        top_level=visit.top_level, start=begins[0], opened=begins[1], end=max(begins[0], ends[0]), closed=ends[1],
        outcome=outcome,
    )  # fmt: skip
