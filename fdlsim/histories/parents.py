"""Inferring which branch or iteration each visit ran in, for a history that does not say.

That follows from the flow where there is one, and otherwise from times alone. Whatever reads the journal afterwards
finds the answer in ``Label.parent``, as it does for a simulation.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from fdlsim.common.visits import CallRecord, Visit
from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.histories.model import Recorded, Row, Span
from fdlsim.runtime.journal import FAILED, SUCCEEDED, Kind

Item = tuple[int, ...]

_MAPS = ("map", "foreach")
_FORKS = ("parallel", "choice")  # whose states have the same item as they do. A step dialect's choice holds steps.
CONTAINERS = (*_FORKS, *_MAPS)
_RECENT = 8  # how many visits of one state and item are searched for an open one


class _Home(NamedTuple):
    """A scope that has a state of some name. In the step dialect there may be several."""

    container: model.State
    position: int

    @property
    def scope(self) -> model.Scope:
        return self.container.scopes[self.position]

    def container_item(self, item: Item) -> Item:
        return item[:-1] if isinstance(self.container, model.Map) else item


@dataclass(eq=False)
class _Lane:
    """One run of a branch or an iteration. Its span is only a parent, and is not added to the history's rows."""

    span: Span
    last: Visit
    scope: model.Scope | None  # None if it was inferred from times


def infer_parents(read: Iterable[Recorded], flow: Flow | None) -> None:
    """Set ``parent`` on the rows of each execution whose history did not give it."""
    homes: dict[str, list[_Home]] = {}
    for container in flow.root.walk() if flow else ():
        for position, scope in enumerate(container.scopes):
            for name in scope.states:
                homes.setdefault(name, []).append(_Home(container, position))
    for recorded in read:
        if _lacks_parents(recorded):
            _Inference(recorded, homes).run()
        if recorded.source == "table":
            _nest_positions(recorded)


def _nest_positions(recorded: Recorded) -> None:
    """Put a table's rows inside their parents in the order of one instant too, which event ids would have done."""
    inferred: dict[object, Span] = {}
    for visit in reversed(recorded.visits):  # so the inner come before the outer, and a lane's first visit last
        lane = visit.parent
        if isinstance(lane, Span) and lane.parent is not None:
            lane.order, lane.end_order = visit.order, max(lane.end_order, visit.end_order)
            lane.parent.end_order = max(lane.parent.end_order, visit.end_order)
            inferred[id(lane.parent), lane.item, lane.branch if lane.kind == Kind.BRANCH else 0, visit.entered] = lane
    for span in recorded.spans:
        if twin := inferred.get((id(span.parent), span.item, span.branch, span.start)) if span.is_lane else None:
            span.order, span.end_order = twin.order, twin.end_order
        elif span.parent is not None and not span.order:
            span.order, span.end_order = span.parent.order + 1, span.parent.end_order


def _lacks_parents(recorded: Recorded) -> bool:
    nested = [visit for visit in recorded.visits if not visit.top_level]
    if recorded.has_parents:
        # The flow may show a visit to be nested, though the events around it are missing.
        return any(visit.parent is None for visit in nested)
    return bool(nested) or any(span.is_lane for span in recorded.spans)


class _Inference:
    """Places one execution's rows in the order in which they began. Visits are keyed by their id()."""

    def __init__(self, recorded: Recorded, homes: dict[str, list[_Home]]) -> None:
        self.recorded, self.homes = recorded, homes
        self.visits: defaultdict[tuple[str, Item], list[Visit]] = defaultdict(list)  # by state and item
        self.containers: defaultdict[Item, list[Visit]] = defaultdict(list)
        self.lanes: defaultdict[tuple[int, Item], list[_Lane]] = defaultdict(list)  # by container and item
        self.busy_until: dict[int, float] = {}  # the end of a visit's latest attempt or pause
        self.retried_at: dict[int, float] = {}  # the end of its latest backoff

    def run(self) -> None:
        def beginning(row: Row) -> tuple[float, bool, int, bool]:
            # A table's spans have no positions, and must follow the visits that begin with them.
            return row.start, not row.order, row.order, not isinstance(row, Visit)

        recorded = self.recorded
        # Attempts are in their visits already, and may have to move only if several visits are alike.
        are_distinct = len({(each.state, each.item, each.visit) for each in recorded.visits}) == len(recorded.visits)
        rows: list[Row] = [*recorded.visits, *(() if are_distinct else recorded.calls), *recorded.spans]
        for row in sorted(rows, key=beginning):
            if isinstance(row, Visit):
                self._place_visit(row)
            elif isinstance(row, Span) and row.is_lane:
                item = row.item[:-1] if row.kind == Kind.ITERATION else row.item
                row.parent = row.parent or next(iter(self._visits_around(row, row.state, item)), None)
            else:
                self._place_in_visit(row)

    def _end(self, row: Row) -> float:
        """Nothing is waited for beyond the end of its execution."""
        return min(row.end, self.recorded.end)

    def _visits_around(self, row: Row, state: str, item: Item) -> list[Visit]:
        """Return the visits to a state that last as long as the row does, the latest first."""
        # Only steps that share a name can be open together, so a long loop need not be searched.
        recent = self.visits[state, item][-_RECENT - len(self.homes.get(state, ())) :]
        return [visit for visit in reversed(recent) if self._end(row) <= self._end(visit)]

    def _place_in_visit(self, row: CallRecord | Span) -> None:
        """Steps that share a name may share a visit's number too. An attempt or a pause goes to one that is free."""
        number = 1 if row.parent is None else row.parent.visit
        own = [visit for visit in self._visits_around(row, row.state, row.item) if visit.visit == number]
        if not own:
            return
        free = (visit for visit in own if self.busy_until.get(id(visit), row.start) <= row.start)
        row.parent = next(free, own[0])
        self.busy_until[id(row.parent)] = self._end(row)
        if isinstance(row, Span) and row.kind == Kind.BACKOFF:
            self.retried_at[id(row.parent)] = self._end(row)

    def _place_visit(self, visit: Visit) -> None:
        visit.parent = None if visit.top_level else self._parent_of(visit)
        if isinstance(visit.parent, Visit):
            return  # nothing can be placed inside it
        self.visits[visit.state, visit.item].append(visit)
        if visit.type.lower() in CONTAINERS:
            self.containers[visit.item].append(visit)

    def _parent_of(self, visit: Visit) -> Span | Visit | None:
        if not self.containers:
            return self._lane_of_missing_container(visit)
        lane = self._lane_by_flow(visit)
        if lane is None:
            container = self._container_by_times(visit)
            if container is None:
                return self._lane_of_missing_container(visit)
            if container.item == visit.item and visit.type.lower() in _FORKS:
                # Times cannot tell this fork's states from those beside it, so they all go to the outer fork, and it
                # has no lane of its own there.
                return container
            lane = self._lane_by_times(visit, container)
        lane.last = visit
        return lane.span

    def _lane_by_flow(self, visit: Visit) -> _Lane | None:
        """Return the lane that the visit carries on, or else a new one of a scope that starts with it."""
        unrun, rerun = [], []
        for container, home in self._open_homes(visit):
            lanes = self.lanes[id(container), visit.item]
            lane = next((each for each in reversed(lanes) if each.scope is home.scope), None)
            if lane is not None and self._carries_on(visit, lane.last, home.scope):
                return lane
            if home.scope.start != visit.state:
                continue
            if lane is None:
                unrun.append((container, home))
            elif self._end(lane.last) <= visit.entered:
                rerun.append((container, home))
        for container, home in unrun + rerun:
            return self._new_lane(visit, container, home)
        return None

    def _open_homes(self, visit: Visit) -> list[tuple[Visit, _Home]]:
        return [
            (container, home)
            for home in self.homes.get(visit.state, ())
            for container in self._visits_around(visit, home.container.name, home.container_item(visit.item))
            if container.type == home.container.type
        ]

    def _carries_on(self, visit: Visit, last: Visit, scope: model.Scope) -> bool:
        """Tell whether a visit follows ``last`` in its scope, rather than being the first of a container's retry."""
        state = scope.states.get(last.state)
        if state is None or self._end(last) > visit.entered:
            return False
        if last.outcome == SUCCEEDED:
            return visit.state in state.successors
        catches = (rule for rule in state.catch if rule.next == visit.state)
        return last.outcome == FAILED and any(rule.matches(last.error or "") for rule in catches)

    def _container_by_times(self, visit: Visit) -> Visit | None:
        """Return the outermost fork of the visit's own item that spans it, or else its Map."""
        forks = [each for each in self.containers[visit.item] if each.type.lower() in _FORKS]
        outer = self.containers[visit.item[:-1]] if visit.item else []
        maps = [each for each in reversed(outer) if each.type.lower() in _MAPS]
        for container in forks + maps:
            if visit.entered < self._end(container) and self._end(visit) <= self._end(container):
                return container
        return None

    def _lane_by_times(self, visit: Visit, container: Visit) -> _Lane:
        """Return the lane that came free last since the container's latest retry, or else a new one."""
        began = self.retried_at.get(id(container), container.entered)
        free = [lane for lane in self.lanes[id(container), visit.item] if began < self._end(lane.last) <= visit.entered]
        if free:
            return max(free, key=lambda lane: self._end(lane.last))
        return self._new_lane(visit, container, None)

    def _new_lane(self, visit: Visit, container: Visit, home: _Home | None) -> _Lane:
        lanes = self.lanes[id(container), visit.item]
        branch = len(lanes) if home is None else home.position
        span = Span(
            state=container.state,
            kind=_lane_kind(container.type),
            item=visit.item,
            branch=branch,
            # It has no row to mark where a container's retry runs it afresh, so its label must.
            attempt=1 + sum(lane.span.branch == branch for lane in lanes),
            parent=container,
        )
        lanes.append(_Lane(span, visit, home.scope if home else None))
        return lanes[-1]

    def _lane_of_missing_container(self, visit: Visit) -> Span | None:
        """A table of attempts has no rows for containers, but the flow still names the visit's."""
        if visit.state not in self.homes:
            return None
        home = self.homes[visit.state][-1]
        # With no type, it cannot be taken for a visit that has a row.
        container = Visit(state=home.container.name, item=home.container_item(visit.item))
        kind = _lane_kind(home.container.type)
        return Span(state=container.state, kind=kind, item=visit.item, branch=home.position, parent=container)


def _lane_kind(container_type: str) -> Kind:
    return Kind.ITERATION if container_type.lower() in _MAPS else Kind.BRANCH
