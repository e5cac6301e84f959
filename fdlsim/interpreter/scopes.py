"""Scopes: a flow's top level, a branch, a Map's processor, or the steps within a Choice."""

from typing import TYPE_CHECKING

from fdlsim.runtime.journal import CallSite, Kind, Label
from fdlsim.scenario import draws

if TYPE_CHECKING:
    from fdlsim.interpreter.nodes import Node


class Program:
    """The nodes of one scope, in the order of their slots."""

    def __init__(self, nodes: "list[Node]", start: "Node | None") -> None:
        self.nodes = nodes
        self.start = start


class ScopeInstance:
    """A scope as one item runs it. Executions share it, and it holds the site of each state's first visit.

    Attributes:
        site: Of its own row, if it ``has_row``; or else of whatever it is in.
        where: What the labels of all its states have in common.
        salt, root: What its states' own salts are added to.
    """

    def __init__(self, program: Program, site: CallSite, has_row: bool, where: Label, salt: int, root: int) -> None:
        self.start = program.start
        self.site = site
        self.has_row = has_row
        self.salt = salt
        self.root = root
        journal = site.journal
        self.sites = [
            CallSite(journal, node.label_in(where), salt + node.salt, root + node.salt) for node in program.nodes
        ]
        self._inner: list[list[ScopeInstance] | None] = [None] * len(self.sites)

    def branches(self, slot: int, programs: list[Program], have_rows: bool) -> "list[ScopeInstance]":
        """Return the instances of the scopes within a Parallel or a Choice."""
        branches = self._within(slot)
        for index in range(len(branches), len(programs)):
            container = self.sites[slot]
            label = container.label._replace(kind=Kind.BRANCH, branch=index, parent=container.label)
            site = CallSite(container.journal, label, 0) if have_rows else container
            where = label._replace(top_level=False, parent=label)
            branches.append(ScopeInstance(programs[index], site, have_rows, where, self.salt, self.root))
        return branches

    def iterations(self, slot: int, program: Program, count: int, mode: str) -> "list[ScopeInstance]":
        """Return at least ``count`` instances of a Map's processor. ``mode`` is that of distributed children."""
        iterations = self._within(slot)
        if len(iterations) < count:
            # From the item's path alone, so that wrapping or renaming a container leaves its tasks' draws as they were.
            salt, root = draws.salt_of(self.salt & draws.MASK), draws.salt_of(self.root & draws.MASK)
            for index in range(len(iterations), count):
                iterations.append(_iteration(self.sites[slot], program, index, mode, salt, root))
        return iterations

    def _within(self, slot: int) -> "list[ScopeInstance]":
        inner = self._inner[slot]
        if inner is None:
            inner = self._inner[slot] = []
        return inner


def _iteration(container: CallSite, program: Program, index: int, mode: str, salt: int, root: int) -> ScopeInstance:
    outer, item, step = container.label, (*container.item, index), index * draws.PER_ITEM
    label = outer._replace(item=item, kind=Kind.ITERATION, mode=mode, parent=outer)
    where = Label(outer.flow, "", "", item, top_level=False, mode=mode or outer.mode, origin=outer.origin, parent=label)
    return ScopeInstance(program, CallSite(container.journal, label, 0), True, where, salt + step, root + step)
