"""Executions as trees of stretches of time: lanes hold visits, and visits hold attempts, pauses and more lanes.

The journal does not say which branch a visit ran in. That follows from the flow, or without one from times alone.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.results.attempts import Attempts
from fdlsim.results.record import Record
from fdlsim.runtime.journal import FAILED, RUNNING, SUCCEEDED, Kind, Label, Note

_MAPS = ("map", "foreach")
_CONTAINERS = ("parallel", "choice", *_MAPS)


@dataclass(eq=False, slots=True)
class Stretch:
    """``kind`` is execution, lane, visit, attempt, decision, backoff or throttle. A lane has its container's label."""

    kind: str
    label: Label
    note: Note
    start: float
    end: float  # the horizon, if it was still running
    opened: int = 0
    started: float = math.nan  # of an attempt or a decision, as is `work_ended`
    work_ended: float = math.nan
    inside: list["Stretch"] = field(default_factory=list)
    scope: model.Scope | None = None  # of a lane, where the flow is known


class _Home(NamedTuple):
    """A scope that has a state of some name. The step dialect may have several."""

    container: model.State
    position: int


def trees(record: Record, flows: Iterable[Flow] = ()) -> Iterator[tuple[tuple[int, int], Stretch]]:
    """Yield the tree of each execution of a record, after its replication and the arrival that it descends from."""
    homes: defaultdict[tuple[str, str], list[_Home]] = defaultdict(list)
    flows = list(flows)
    for flow in flows:
        for container in flow.root.walk():
            for position, scope in enumerate(container.scopes):
                for name in scope.states:
                    homes[flow.name, name].append(_Home(container, position))

    rows: defaultdict[tuple[int, int], list[Stretch]] = defaultdict(list)
    for key, stretch in _stretches(record):
        rows[key].append(stretch)
    executions = record.rows("executions")
    for replication, number, arrival, site, note, start, end in _zipped(
        executions, "root", "site", "note", "start", "end"
    ):
        root = Stretch("execution", record.labels[site], record.notes[note], start, end)
        # A real history's flow may have been deployed under another name.
        name = flows[0].name if len(flows) == 1 else root.label.flow
        _Nester(root, homes, name).add(rows.pop((replication, number), []))
        yield (replication, arrival), root


def _zipped(rows: Any, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(rows[name].tolist() for name in ("replication", "execution", *names)), strict=True)


def _stretches(record: Record) -> Iterator[tuple[tuple[int, int], Stretch]]:
    labels, notes, columns = record.labels, record.notes, ("site", "note", "start", "end", "opened")
    for kind, rows in [
        ("visit", record.visits()),
        ("backoff", record.rows("spans", [Kind.BACKOFF])),
        ("throttle", record.rows("spans", [Kind.THROTTLE])),
    ]:
        for replication, number, site, note, *times in _zipped(rows, *columns):
            yield (replication, number), Stretch(kind, labels[site], notes[note], *times)
    for kind, attempts in [("attempt", Attempts(record)), ("decision", Attempts(record, [Kind.DECISION]))]:
        work = np.column_stack([attempts.started, attempts.work_ended]).tolist()
        for (replication, number, site, note, *times), own in zip(_zipped(attempts.rows, *columns), work, strict=True):
            yield (replication, number), Stretch(kind, labels[site], notes[note], *times, *own)


class _Nester:
    """Puts one execution's rows in their places, in the order in which they began."""

    def __init__(self, root: Stretch, homes: dict[tuple[str, str], list[_Home]], flow: str) -> None:
        self.root, self.homes, self.flow = root, homes, flow
        self.visits: defaultdict[tuple[str, tuple[int, ...]], list[Stretch]] = defaultdict(list)
        self.tries: dict[Stretch, float] = {}  # when the latest began
        self.containers: defaultdict[tuple[int, ...], list[Stretch]] = defaultdict(list)
        self.lanes: defaultdict[tuple[Stretch, tuple[int, ...]], list[Stretch]] = defaultdict(list)

    def add(self, rows: list[Stretch]) -> None:
        for row in sorted(rows, key=lambda row: (row.start, row.opened, row.kind != "visit")):
            if not row.end <= self.root.end:  # nobody waited for it beyond that, or a history does not say
                row.end = self.root.end
            label = row.label
            if row.kind != "visit":
                owner = self._owner(row) or self.root
                owner.inside.append(row)
                if row.kind == "backoff":
                    self.tries[owner] = row.end
                continue
            lane = None if label.top_level else self._declared_lane(row)
            if not (label.top_level or lane) and (container := self._likely_container(row)):
                if container.label.item == label.item and label.type.lower() in ("parallel", "choice"):
                    continue  # times cannot tell its states from those beside it, so they all go to the outer fork
                lane = self._likely_lane(row, container)
            (lane or self.root).inside.append(row)
            if lane:
                caught = row.note.outcome == FAILED and row.note.rule >= 0
                lane.end, lane.note = row.end, Note() if caught else row.note
            self.visits[label.state, label.item].append(row)
            if label.type.lower() in _CONTAINERS or (label.top_level and not label.type):
                self.containers[label.item].append(row)

    def _open_visits(self, state: str, row: Stretch, item: tuple[int, ...]) -> list[Stretch]:
        # Only steps that share a name can be open together, so a long loop need not be searched.
        recent = self.visits[state, item][-len(self.homes.get((self.flow, state), ())) - 8 :]
        return [visit for visit in reversed(recent) if row.end <= visit.end]

    def _owner(self, row: Stretch) -> Stretch | None:
        label = row.label
        own = [visit for visit in self._open_visits(label.state, row, label.item) if visit.label.visit == label.visit]
        free = [visit for visit in own if not visit.inside or visit.inside[-1].end <= row.start]
        return next(iter(free or own), None)

    def _declared_lane(self, visit: Stretch) -> Stretch | None:
        name, item = visit.label.state, visit.label.item
        places = [
            (container, home.container.scopes[home.position], home.position)
            for home in self.homes.get((self.flow, name), ())
            for container in self._open_visits(
                home.container.name, visit, item[:-1] if isinstance(home.container, model.Map) else item
            )
            if container.label.type == home.container.type
        ]
        fresh: list[tuple[bool, int, Stretch, model.Scope, int]] = []
        for container, scope, position in places:
            lane = next((lane for lane in reversed(self.lanes[container, item]) if lane.scope is scope), None)
            if lane and _goes_on_to(lane, visit):
                return lane
            if scope.start == name and not (lane and lane.end > visit.start):
                fresh.append((lane is not None, len(fresh), container, scope, position))
        return self._new_lane(visit, *min(fresh)[2:]) if fresh else None

    def _likely_container(self, visit: Stretch) -> Stretch | None:
        """Without a flow: the outermost fork of the visit's own item that spans it, or else its Map."""
        item = visit.label.item
        forks = [each for each in self.containers[item] if each.label.type.lower() not in _MAPS]
        maps = [each for each in self.containers[item[:-1]] if item and each.label.type.lower() in (*_MAPS, "")]
        return next((each for each in (*forks, *maps[::-1]) if visit.start < each.end >= visit.end), None)

    def _likely_lane(self, visit: Stretch, container: Stretch) -> Stretch:
        """Take the lane of this try that came free last."""
        lanes, began = self.lanes[container, visit.label.item], self.tries.get(container, container.start)
        free = [lane for lane in lanes if began < lane.end <= visit.start]
        return max(free, key=lambda lane: lane.end) if free else self._new_lane(visit, container, None, -1)

    def _new_lane(self, visit: Stretch, container: Stretch, scope: model.Scope | None, position: int) -> Stretch:
        lanes = self.lanes[container, visit.label.item]
        label = container.label._replace(item=visit.label.item, branch=len(lanes) if scope is None else position)
        lane = Stretch("lane", label, Note(RUNNING), visit.start, visit.end, visit.opened, scope=scope)
        lanes.append(lane)
        container.inside.append(lane)
        return lane


def _goes_on_to(lane: Stretch, visit: Stretch) -> bool:
    """Tell whether a visit is the lane's next, rather than the first of a container's next try."""
    assert lane.scope is not None
    last, name = lane.inside[-1], visit.label.state
    state = lane.scope.states.get(last.label.state)
    if state is None or last.end > visit.start:
        return False
    if last.note.outcome == SUCCEEDED:
        return name in state.successors
    error = last.note.error or ""
    return last.note.outcome == FAILED and any(rule.next == name and rule.matches(error) for rule in state.catch)
