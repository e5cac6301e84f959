"""Giving a table's rows what events would have told: their visits, their numbers and their order."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass

from fdlsim.common.visits import CallRecord, Visit
from fdlsim.histories.model import Recorded, Span
from fdlsim.histories.parents import CONTAINERS
from fdlsim.runtime.journal import FAILED, RUNNING, TIMED_OUT, Kind

_MOST_AWAITING_RETRY = 100  # of one state and item: more than a Map runs at once
_MOST_AT_ONCE = 20  # visits of one state and item that are searched for a span's, so that a long loop stays cheap


@dataclass(slots=True, eq=False, kw_only=True)
class Tabulated(Recorded):
    """An execution that was read from tables."""

    rounding: float = 0.0  # the seconds by which its attempts may seem to overlap, since their times were rounded
    unit_assumed_in: str | None = None  # a file whose numbers were taken for seconds
    outcomes_assumed_in: str | None = None  # a file with no column of outcomes


def by_number(calls: list[CallRecord]) -> list[CallRecord]:
    """Keep the order of the rows, but for those of one state and item whose numbers give theirs."""
    places: defaultdict[object, list[CallRecord]] = defaultdict(list)
    for call in calls:
        places[call.state, call.item].append(call)
    for own in places.values():
        if len({(call.visit, call.attempt) for call in own}) == len(own):
            own.sort(key=lambda call: (call.visit, call.attempt))
    queues = {place: iter(own) for place, own in places.items()}
    return [next(queues[call.state, call.item]) for call in calls]


def into_visits(recorded: Tabulated) -> None:
    """Put each attempt in its visit, which is made up if no table lists it, and number those that have no numbers."""
    listed = {(visit.state, visit.item, visit.visit): visit for visit in recorded.visits}
    visits, numbering = dict(listed), _VisitNumbering(recorded.rounding)
    attempts: dict[object, int] = {}
    for call in recorded.calls:
        call.visit = call.visit or numbering.visit_of(call)
        key = call.state, call.item, call.visit
        if key not in visits:
            visits[key] = Visit(state=call.state, type="Task", item=call.item, visit=call.visit, entered=call.scheduled)
            recorded.visits.append(visits[key])
        visit = call.parent = visits[key]
        attempts[key] = attempts.get(key, 0) + 1
        call.attempt = call.attempt or attempts[key]
        if key not in listed:  # it ends as its last attempt does
            visit.exited, visit.error = call.ended, call.error
            visit.outcome = FAILED if call.outcome == TIMED_OUT else call.outcome


class _VisitNumbering:
    """An attempt that follows a failure of its state and item is taken for a retry, and any other for a new visit."""

    def __init__(self, rounding: float) -> None:
        self._rounding = rounding
        self._counts: Counter[object] = Counter()
        self._failed: defaultdict[object, list[CallRecord]] = defaultdict(list)  # and not yet retried

    def visit_of(self, call: CallRecord) -> int:
        place = call.state, call.item
        failed = self._failed[place]
        retried = next((at for at in reversed(range(len(failed))) if self._may_retry(call, failed[at])), None)
        if retried is None:
            self._counts[place] += 1
            visit = self._counts[place]
        else:
            visit = failed.pop(retried).visit
        if call.outcome in (FAILED, TIMED_OUT):
            failed.append(call)
            del failed[:-_MOST_AWAITING_RETRY]
        return visit

    def _may_retry(self, call: CallRecord, failed: CallRecord) -> bool:
        # Some logs give every attempt the time at which the first was scheduled.
        follows = failed.ended <= call.scheduled + self._rounding or failed.scheduled == call.scheduled
        return follows and call.attempt in (0, failed.attempt + 1)


def put_in_order(recorded: Recorded) -> None:
    """Give each row the positions that a history's event ids would, and tell which visits lie inside others."""
    recorded.visits.sort(key=lambda visit: visit.entered)
    recorded.close_the_rest(0, RUNNING)  # as the table says of them, however their execution ended
    _mark_top_level(recorded.visits)
    position = 0
    for visit, calls in recorded.calls_by_visit():
        position += 1
        visit.order = position
        for call in calls:
            position += 1
            call.order = call.end_order = position
        visit.end_order = position


def spans_into_visits(recorded: Recorded) -> None:
    """Give each row of a table of spans, which has no column for them, its visit and a backoff's attempt."""
    visits: defaultdict[object, list[Visit]] = defaultdict(list)
    for visit in recorded.visits:
        visits[visit.state, visit.item].append(visit)
    attempts = Counter(id(call.parent) for call in recorded.calls)
    seen: Counter[object] = Counter()
    for span in recorded.spans:
        own = visits[span.state, span.item[:-1] if span.kind == Kind.ITERATION else span.item]
        # Of visits that meet at its instant, it goes to the first that still lacks such a span.
        role = span.kind, span.item, span.branch
        for visit in _around(span, own):
            span.parent = visit
            if seen[id(visit), role] < (attempts[id(visit)] - 1 if span.kind == Kind.BACKOFF else 1):
                break
        seen[id(span.parent), role] += 1
        if span.kind == Kind.BACKOFF:
            span.attempt = seen[id(span.parent), role]


def _around(span: Span, visits: list[Visit]) -> list[Visit]:
    """Return the visits that last as long as a span does, of some that are in order of entry."""
    after = bisect_right(visits, span.start, key=lambda visit: visit.entered)
    return [visit for visit in visits[max(after - _MOST_AT_ONCE, 0) : after] if span.end <= visit.exited]


def _mark_top_level(visits: list[Visit]) -> None:
    inside_until = -1.0
    for visit in visits:
        visit.top_level = not visit.item and visit.entered >= inside_until
        if visit.type.lower() in CONTAINERS:
            inside_until = max(inside_until, visit.exited)
