"""Scopes as one item runs them, each with the sites of its states."""

from typing import TYPE_CHECKING

from fdlsim.interpreter.program import ATTEMPT_EVENTS, MAP, PARALLEL, TASK, Node, Program
from fdlsim.runtime.journal import CallSite, Kind, Label
from fdlsim.scenario import draws

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider


class Lane:
    """A scope as one item runs it: the site of each state's first visit, and ``site`` for the lane's own row.

    ``index`` is its place among the lanes that run together.
    """

    __slots__ = ("index", "repeats", "site", "sites", "start")

    def __init__(
        self,
        decider: "FlowDecider",
        program: Program,
        item: tuple[int, ...],
        salt: int,
        root: int,
        site: CallSite | None = None,
        index: int = 0,
        mode: str = "",
        origin: int = 0,
        parent: Label | None = None,
    ) -> None:
        self.start, self.site, self.index, self.repeats = program.start, site, index, program.repeats
        journal, top_level = decider.world.journal, program is decider.program
        self.sites = [
            CallSite(
                journal,
                Label(
                    decider.name, node.state.name, node.state.type, item, 1, 1, Kind.STATE, 0, top_level,
                    node.script[0].list_name if node.script else None,
                    node.attempt_events > ATTEMPT_EVENTS, node.kind == TASK, node.loops, mode, origin, False, parent,
                ),
                salt + node.salt,
                root + node.salt,
            )
            for node in program.nodes
        ]  # fmt: skip


def lanes_within(decider: "FlowDecider", node: Node, site: CallSite, count: int) -> list[Lane]:
    """Return at least ``count`` lanes of a container, given the site of its first visit. They are made only once."""
    lanes: list[Lane] = site.lanes or []
    site.lanes = lanes
    journal, label = site.journal, site.label
    salts = site.salt - node.salt, site.root - node.salt
    if node.kind != MAP:
        for index in range(len(lanes), count):
            branch = label._replace(kind=Kind.BRANCH, branch=index, parent=label)
            own = CallSite(journal, branch, 0) if node.kind == PARALLEL else None
            place = index if own else 0  # a Choice runs only one
            lanes.append(
                Lane(decider, node.scopes[index], site.item, *salts, own, place, label.mode, label.origin, branch)
            )
    elif len(lanes) < count:
        # From the item's path alone, so that wrapping or renaming a container leaves its tasks' draws as they were.
        salt, root = (draws.salt_of(each & draws.MASK) for each in salts)
        mode = node.state.child_mode or ""
        for index in range(len(lanes), count):
            item, step = (*site.item, index), index * draws.PER_ITEM
            own = CallSite(journal, label._replace(item=item, kind=Kind.ITERATION, mode=mode, parent=label), 0)
            lanes.append(
                Lane(
                    decider,
                    node.scopes[0],
                    item,
                    salt + step,
                    root + step,
                    own,
                    index,
                    mode or label.mode,
                    label.origin,
                    own.label,
                )
            )
    return lanes
