"""An execution's tree laid out in rows: one for each state of each branch or item."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fdlsim.results.critical_path import Piece, chain, own_pieces
from fdlsim.results.nesting import TreeNode


@dataclass
class Lane:
    """Visits that share a row, such as those of a loop. ``item`` is the whole path through nested Maps."""

    state: str
    item: tuple[int, ...]
    depth: int
    visits: list[TreeNode] = field(default_factory=list)


def lanes_of(root: TreeNode) -> list[Lane]:
    """Return the rows, each container followed by what ran inside it."""
    return list(_lanes([root], 0))


def _lanes(holders: list[TreeNode], depth: int) -> Iterator[Lane]:
    """``holders`` are the execution, or every run of one branch or item."""
    own: dict[str, list[Lane]] = {}
    for holder in holders:
        for visit in holder.inside:
            rows = own.setdefault(visit.label.state or "(decider)", [])
            # A decider written in Python may run one activity several times at once.
            lane = next((row for row in rows if row.visits[-1].end <= visit.start), None)
            if lane is None:
                rows.append(lane := Lane(visit.label.state or "(decider)", visit.label.item, depth))
            lane.visits.append(visit)
    for rows in own.values():
        for lane in rows:
            yield lane
            inner: dict[object, list[TreeNode]] = {}
            runs = (each for visit in lane.visits for each in visit.inside if each.kind == "lane")
            for run in sorted(runs, key=lambda run: (run.label.item, run.label.branch)):
                inner.setdefault((run.label.item, run.label.branch), []).append(run)
            for same in inner.values():
                yield from _lanes(same, depth + 1)


def leaves(visit: TreeNode) -> list[TreeNode]:
    """Return what is drawn on a visit's own row."""
    return [each for each in visit.inside if each.kind != "lane"] if visit.inside else [visit]


def pieces(visit: TreeNode) -> list[Piece]:
    if not holds_lanes(visit):
        return chain(visit)  # which also names the gaps between attempts
    return [piece for leaf in leaves(visit) for piece in own_pieces(leaf)]


def holds_lanes(visit: TreeNode) -> bool:
    return any(each.kind == "lane" for each in visit.inside)
