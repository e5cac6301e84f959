"""Executions as trees of their rows, put together from the parent that each label names.

A lane is one run of a branch or an iteration. Lanes hold visits, and visits hold attempts, pauses and more lanes.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fdlsim.results.attempts import INVOCATIONS
from fdlsim.results.record import Record, Rows
from fdlsim.runtime.journal import FAILED, RUNNING, Kind, Label, Note, attempt_of
from fdlsim.scenario.platform import THROTTLES

# Of rows that open together: a lane before its first visit, and a visit before what it holds.
_OPENING_ORDER = {"lane": 0, "visit": 1}
_COLUMNS = ("site", "note", "start", "end", "opened")


@dataclass(eq=False, slots=True)
class TreeNode:
    """A row of the journal, with the rows inside it.

    Attributes:
        kind: One of execution, lane, visit, attempt, decision, backoff, throttle, passage and request.
        passage: An attempt's wait for its rate limit.
        requests: Those that an attempt made of its function, in order.
        follows_throttling: Of a backoff or a retry: the failure before it was a refusal for want of room.
    """

    kind: str
    label: Label
    note: Note
    start: float
    end: float  # the horizon, if it was still running
    opened: int = 0
    started: float = math.nan  # of an attempt or a decision, as is `work_ended`
    work_ended: float = math.nan
    inside: list["TreeNode"] = field(default_factory=list)
    passage: "TreeNode | None" = None
    requests: Sequence["TreeNode"] = ()
    follows_throttling: bool = False

    @property
    def was_throttled(self) -> bool:
        """Whether a function or a rate limit refused this attempt or request."""
        return self.note.error in THROTTLES or (self.passage is not None and self.passage.note.outcome == FAILED)


def trees(record: Record) -> Iterator[tuple[tuple[int, int], TreeNode]]:
    """Yield the tree of each execution of a record, after its replication and the arrival that it descends from."""
    nodes: defaultdict[tuple[int, int], list[TreeNode]] = defaultdict(list)
    for execution, node in _nodes(record):
        nodes[execution].append(node)
    executions = _zipped(record.rows("executions"), "root", "site", "note", "start", "end")
    for replication, number, arrival, site, note, start, end in executions:
        root = TreeNode("execution", record.labels[site], record.notes[note], start, end)
        _Tree(root).grow(nodes.pop((replication, number), []))
        yield (replication, arrival), root


def _zipped(rows: Rows, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(rows[name].tolist() for name in ("replication", "execution", *names)), strict=True)


def _nodes(record: Record) -> Iterator[tuple[tuple[int, int], TreeNode]]:
    """Yield a node for each row, after its replication and execution."""
    labels, notes = record.labels, record.notes
    for kind, rows in [
        ("visit", record.visits()),
        ("lane", record.rows("spans", [Kind.BRANCH, Kind.ITERATION])),
        ("backoff", record.rows("spans", [Kind.BACKOFF])),
        ("throttle", record.rows("spans", [Kind.THROTTLE])),
    ]:
        for replication, number, site, note, *times in _zipped(rows, *_COLUMNS):
            yield (replication, number), TreeNode(kind, labels[site], notes[note], *times)
    yield from _attempts_with_parts(record)
    yield from _attempt_nodes(record, "decision", [Kind.DECISION])


def _attempts_with_parts(record: Record) -> Iterator[tuple[tuple[int, int], TreeNode]]:
    passages = {
        (execution, attempt_of(node.label)): node
        for execution, node in _attempt_nodes(record, "passage", [Kind.RATE_LIMIT])
    }
    requests: defaultdict[object, list[TreeNode]] = defaultdict(list)
    for execution, node in _attempt_nodes(record, "request", INVOCATIONS):
        requests[execution, attempt_of(node.label)].append(node)
    for execution, node in _attempt_nodes(record, "attempt", [Kind.STATE]):
        if passages or requests:
            node.passage = passages.get((execution, node.label))
            node.requests = sorted(requests.get((execution, node.label), ()), key=lambda request: request.start)
        yield execution, node


def _attempt_nodes(record: Record, kind: str, kinds: Sequence[Kind]) -> Iterator[tuple[tuple[int, int], TreeNode]]:
    rows = _zipped(record.rows("attempts", kinds), *_COLUMNS, "started", "work_ended")
    for replication, number, site, note, *times in rows:
        yield (replication, number), TreeNode(kind, record.labels[site], record.notes[note], *times)


def _visit_key(label: Label) -> tuple[object, ...]:
    """Return what a visit has in common with its attempts and pauses. A Python decider's visits may overlap."""
    return label.state, label.item, label.visit, label.parent


def _refusals(nodes: list[TreeNode]) -> Iterator[tuple[float, str, tuple[int, ...]]]:
    """Yield when each attempt was throttled, with its state and item, and again with each container's."""
    for node in nodes:
        # The Retry that backs off may be that of a Map or a Parallel around the attempt.
        label = node.label if node.kind == "attempt" and node.was_throttled else None
        while label is not None:
            yield node.end, label.state, label.item
            label = label.parent


class _Tree:
    """Takes one execution's rows in the order in which they opened, so that a label's latest row is the open one."""

    def __init__(self, root: TreeNode) -> None:
        self.root = root
        self.visits: dict[object, TreeNode] = {}  # by _visit_key
        self.latest: dict[Label, TreeNode] = {}  # by the label of the first visit, which is how a lane names it
        self.lanes: defaultdict[Label, dict[TreeNode, TreeNode]] = defaultdict(dict)  # by label, then by container

    def grow(self, nodes: list[TreeNode]) -> None:
        refusals = set(_refusals(nodes))
        for node in sorted(nodes, key=lambda node: (node.start, node.opened, _OPENING_ORDER.get(node.kind, 2))):
            if math.isnan(node.end) or node.end > self.root.end:  # nobody waited for it beyond that
                node.end = self.root.end
            if node.kind == "visit":
                self._add_visit(node)
            elif node.kind == "lane":
                self.lanes.pop(node.label, None)  # it runs afresh, as when its container is retried
            else:
                visit = self.visits.get(_visit_key(node.label))
                holder = visit if visit is not None and node.end <= visit.end else self.root
                if node.kind == "backoff":
                    node.follows_throttling = (node.start, node.label.state, node.label.item) in refusals
                elif holder.inside:
                    node.follows_throttling = holder.inside[-1].was_throttled
                holder.inside.append(node)

    def _add_visit(self, visit: TreeNode) -> None:
        label, parent = visit.label, visit.label.parent
        if parent is not None and parent.kind == Kind.STATE:
            return  # a fork in a real history, whose states could not be told from those of the fork around it
        lane = self._lane_of(visit)
        if lane is None:
            self.root.inside.append(visit)
        else:
            lane.inside.append(visit)
            caught = visit.note.outcome == FAILED and visit.note.rule >= 0
            lane.end, lane.note = visit.end, Note() if caught else visit.note
        self.visits[_visit_key(label)] = self.latest[label._replace(visit=1)] = visit

    def _lane_of(self, visit: TreeNode) -> TreeNode | None:
        """Return None at the top level, and where a real history has no row for the container."""
        label = visit.label.parent
        if label is None or label.parent is None:
            return None
        container = self.latest.get(label.parent)
        if container is None or container.end < visit.end:
            return None
        lanes = self.lanes[label]
        if container not in lanes:
            # It spans its visits, since not every lane has a row of its own.
            lanes[container] = TreeNode("lane", label, Note(RUNNING), visit.start, visit.end, visit.opened)
            container.inside.append(lanes[container])
        return lanes[container]
