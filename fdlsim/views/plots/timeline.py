"""One execution against time."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from fdlsim.results.critical_path import chain, tree_of
from fdlsim.results.execution import Execution
from fdlsim.results.nesting import TreeNode
from fdlsim.results.story import item_text
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT
from fdlsim.views.colours import GREY, INK, PALE, PARTS
from fdlsim.views.diagrams.traffic import ending
from fdlsim.views.plots import style
from fdlsim.views.plots.lanes import Lane, holds_lanes, lanes_of, leaves, pieces
from fdlsim.views.text import ViewError, printable

_MOST_NAMED = 40

_BARS: dict[str, dict[str, Any]] = {
    "container": {"facecolor": PALE},
    "late work": {"facecolor": "#F3B58C"},
    **{"lost attempt" if part == "lost" else part: {"facecolor": colour} for part, colour in PARTS.items()},
}
_SIGNS: dict[str, dict[str, Any]] = {
    "instant": {"marker": "o", "markersize": 4, "color": GREY},
    "aborted": {"marker": "s", "markersize": 5, "color": INK, "markerfacecolor": "white"},
    "failed": {"marker": "X", "markersize": 8, "color": INK, "markeredgecolor": "white"},
    "refused": {"marker": "D", "markersize": 6, "color": INK, "markerfacecolor": PARTS["throttled"]},
    "the platform retries": {"marker": ">", "markersize": 6, "color": INK, "markerfacecolor": "white"},
    "deadline": {"marker": "v", "markersize": 8, "color": INK, "markeredgecolor": "white"},
    "took effect anyway": {"marker": "*", "markersize": 11, "color": INK, "markerfacecolor": "white"},
}


class _Sheet:
    """Gathers bars and signs by their look, so that a thousand items cost a few artists."""

    def __init__(self, origin: float) -> None:
        self.origin = origin
        self.bars: defaultdict[str, list[tuple[float, float, float, float]]] = defaultdict(list)
        self.signs: defaultdict[tuple[str, bool], list[tuple[float, float]]] = defaultdict(list)
        self.rows: dict[TreeNode, tuple[float, float]] = {}

    def bar(self, look: str, start: float, end: float, top: float, bottom: float) -> None:
        self.bars[look].append((start - self.origin, end - self.origin, top, bottom))

    def lane(self, lane: Lane, top: float, height: float) -> None:
        thin, middle = height < 1, top + height / 2
        above, below = (top, top + height) if thin else (top + 0.2, top + 0.7)
        for visit in lane.visits:
            if holds_lanes(visit):
                self.bar("container", visit.start, visit.end, middle - height / 10, middle + height / 10)
            for piece in pieces(visit):
                self.bar("lost attempt" if piece.part == "lost" else piece.part, piece.start, piece.end, above, below)
                self.rows[piece.source] = top, height
            for leaf in leaves(visit):
                self._late_work(leaf, top, height)
                self._platform_retries(leaf, thin, (above + below) / 2)
            self._endings(visit, thin, (above + below) / 2)

    def _late_work(self, leaf: TreeNode, top: float, height: float) -> None:
        """Draw it under the row where there is room, since a retry may be running at the same time."""
        thin = height < 1
        above, below = (top, top + height) if thin else (top + 0.7, top + 0.98)
        if leaf.work_ended > leaf.end:
            self.bar("late work", leaf.end, leaf.work_ended, above, below)
        if leaf.kind == "attempt" and leaf.note.took_effect and leaf.note.outcome not in (SUCCEEDED, RUNNING):
            when = leaf.end if math.isnan(leaf.work_ended) else leaf.work_ended
            self.signs["took effect anyway", thin].append((when - self.origin, (above + below) / 2))

    def _platform_retries(self, leaf: TreeNode, thin: bool, level: float) -> None:
        for retry in leaf.requests[1:]:
            if retry.start <= leaf.end or retry.start <= leaf.work_ended:  # late work that never ended has no bar
                self.signs["the platform retries", thin].append((retry.start - self.origin, level))

    def _endings(self, visit: TreeNode, thin: bool, level: float) -> None:
        own = leaves(visit)
        # A visit's own ending is marked unless its last attempt's already is, in the same place.
        told = own[-1:] == [visit] or any(each.end == visit.end and each.note.outcome != SUCCEEDED for each in own)
        for each in own if told else [*own, visit]:
            if sign := _sign(each, thin):
                self.signs[sign, thin].append((each.end - self.origin, level))

    def draw(self, ax: Axes) -> list[tuple[Any, str]]:
        entries: list[tuple[Any, str]] = []
        for name, look in _BARS.items():
            if self.bars[name]:
                corners = np.array(self.bars[name])[:, [[0, 2], [1, 2], [1, 3], [0, 3]]]
                # An outline in its own colour keeps what is very short, or on a very thin row, in sight.
                look = {"edgecolor": look["facecolor"]} | look
                widths = np.where(corners[:, 2, 1] - corners[:, 0, 1] < 0.19, 0.4, 0.9)
                ax.add_collection(PolyCollection(list(corners), linewidths=widths, snap=False, **look))
                entries += [(Patch(**look), name)] * (name != "container")
        keys = {}
        for (name, thin), points in sorted(self.signs.items(), key=lambda item: not item[0][1]):
            look = _SIGNS[name.partition(":")[0]]
            look = look | {
                "markersize": look["markersize"] * (0.6 if thin else 1),
                "markeredgewidth": 0.3 if thin else 0.7,
            }
            keys[name] = ax.plot(*zip(*points, strict=True), linestyle="", zorder=4, clip_on=False, **look)[0]
        return entries + [(line, name) for name, line in keys.items()]


def _sign(node: TreeNode, thin: bool) -> str | None:
    note = node.note
    if note.outcome == TIMED_OUT and node.kind in ("attempt", "decision"):
        return f"deadline: {note.timeout}" if note.timeout else "deadline"
    if note.outcome == FAILED:
        return "refused" if node.kind == "attempt" and node.was_throttled else "failed"
    if note.outcome == ABORTED and not thin:
        return "aborted"
    return "instant" if node.start == node.end and note.outcome == SUCCEEDED and not thin else None


def timeline(execution: Execution, *, ax: Axes | None = None) -> Axes:
    """Plot a row for each state of each branch or item: what its time went on, its deadlines and its late work.

    The colours are the parts of ``critical_path``, and a black line runs along that path. Past 40 rows, those of Map
    items become thin, and none is left out.
    """
    if not isinstance(execution, Execution):
        raise ViewError(f"a timeline is of one Execution, such as results.execution(0), not {execution!r:.80}")
    root = tree_of(execution)
    lanes = lanes_of(root)
    heights, names = _layout(lanes)
    tops = np.append(0, np.cumsum(heights))
    ax = style.axes(ax, max(2.6, 1.2 + 0.29 * tops[-1]))

    style.label(ax, f"Execution {execution.number}: {ending(execution)}", "time since its start (s)")
    if not lanes:
        return style.say(ax, "No state is on record.")
    sheet = _Sheet(root.start)
    for lane, top, height in zip(lanes, tops.tolist(), heights, strict=False):
        sheet.lane(lane, top, height)
    entries = sheet.draw(ax)
    if execution.flow is None or any(lane.depth for lane in lanes):
        entries += _critical_line(ax, root, sheet)
    duration = root.end - root.start
    if root.note.outcome not in (SUCCEEDED, FAILED):
        words = {TIMED_OUT: "the flow's deadline", RUNNING: "last seen"}
        entries.append((style.mark_target(ax, duration), words.get(root.note.outcome, root.note.outcome.lower())))
    right = max([duration, *(end for _, end, _, _ in sheet.bars["late work"])]) or 1.0
    ax.set(xlim=(-0.015 * right, 1.015 * right), ylim=(tops[-1] + 0.1, -0.1))
    places = [(tops[row] + tops[row + 1]) / 2 for row, _ in names]
    style.name_ticks(ax.yaxis, [name for _, name in names], places, most=48)
    ax.grid(True, axis="x", alpha=0.3)
    style.number_ticks(ax.xaxis)
    style.legend(ax, entries)
    return ax


def _critical_line(ax: Axes, root: TreeNode, sheet: _Sheet) -> list[tuple[Any, str]]:
    times, places = [], []
    for piece in chain(root):
        if piece.source in sheet.rows:
            top, height = sheet.rows[piece.source]
            times += [piece.start - root.start, piece.end - root.start]
            places += [top + (height / 2 if height < 1 else 0.12)] * 2
    return [(ax.plot(times, places, color=INK, linewidth=1, zorder=3)[0], "critical path")] if times else []


def _layout(lanes: list[Lane]) -> tuple[list[float], list[tuple[int, str]]]:
    """Return each row's height, and the rows to name. Only some of the thin ones are named."""
    crowded = len(lanes) > _MOST_NAMED
    blocks: list[list[int]] = []
    for position, lane in enumerate(lanes):
        before = lanes[position - 1]
        if (
            crowded
            and position
            and ((lane.item and before.item) or (lane.state, lane.item) == (before.state, before.item))
        ):
            blocks[-1].append(position)
        else:
            blocks.append([position])
    large = [block for block in blocks if len(block) > 8]
    room = max(6.0, 18 / max(len(large), 1))
    heights: list[float] = []
    names: list[tuple[int, str]] = []
    for block in blocks:
        if len(block) <= max(8, room):
            heights += [1.0] * len(block)
            names += [(row, _name(lanes[row])) for row in block]
            continue
        heights += [room / len(block)] * len(block)
        count = int(room / 1.5)
        for row in (block[int((step + 0.5) * len(block) / count)] for step in range(count)):
            names.append((row, _name(lanes[row])))
    return heights, names


def _name(lane: Lane) -> str:
    return printable(lane.state, 30) + item_text(lane.item)
