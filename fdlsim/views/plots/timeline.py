"""One execution against time."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from fdlsim.results.critical_path import chain, tree_of
from fdlsim.results.execution import Execution
from fdlsim.results.nesting import TreeNode
from fdlsim.results.story import attempt_ending, item_text
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT
from fdlsim.views.colours import GREEN, GREY, INK, PALE, PARTS, SKY, YELLOW
from fdlsim.views.diagrams.traffic import ending, status_text
from fdlsim.views.plots import style
from fdlsim.views.plots.lanes import Lane, holds_lanes, lanes_of, leaves, pieces
from fdlsim.views.plots.part_names import PART_NAMES
from fdlsim.views.plots.time_axes import time_ticks
from fdlsim.views.text import ViewError

_MOST_NAMED = 40
_LATE_WORK = "work that nobody waited for"

_BARS: dict[str, dict[str, Any]] = {
    "container": {"facecolor": PALE},
    _LATE_WORK: {"facecolor": "#F3B58C"},
    **{PART_NAMES[part]: {"facecolor": colour} for part, colour in PARTS.items()},
}
_SIGNS: dict[str, dict[str, Any]] = {
    "instant": {"marker": "o", "markersize": 4, "color": GREY},
    "aborted": {"marker": "s", "markersize": 5, "color": INK, "markerfacecolor": "white"},
    "failed": {"marker": "X", "markersize": 9, "color": INK},
    "refused": {"marker": "D", "markersize": 6, "color": INK},
    "the platform retries": {"marker": ">", "markersize": 6, "color": INK, "markerfacecolor": "white"},
    "timed out": {"marker": "v", "markersize": 9, "color": INK},
    "took effect anyway": {"marker": "*", "markersize": 11, "color": INK, "markerfacecolor": "white"},
}
# Errors of one kind share a sign, and are told apart by its fill. The last is for all that remain.
_ERROR_FILLS = (YELLOW, "white", INK, SKY, GREEN, GREY)


class _Sign(NamedTuple):
    kind: str  # a key of _SIGNS
    error: str = ""  # its name in the key, where that says more than the kind


class _Sheet:
    """Gathers bars and signs by their look, so that a thousand items cost a few artists."""

    def __init__(self, execution: Execution, origin: float) -> None:
        self.origin = origin
        on_swf = execution.flow is None and not execution.visits()
        lost = (call for call in execution.calls() if call.outcome in (FAILED, TIMED_OUT))
        self._errors = {(call.state, call.item, call.ended): attempt_ending(call, on_swf) for call in lost}
        self.bars: defaultdict[str, list[tuple[float, float, float, float]]] = defaultdict(list)
        self.signs: defaultdict[_Sign, list[tuple[float, float, bool]]] = defaultdict(list)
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
                self.bar(PART_NAMES[piece.part], piece.start, piece.end, above, below)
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
            self.bar(_LATE_WORK, leaf.end, leaf.work_ended, above, below)
        if leaf.kind == "attempt" and leaf.note.took_effect and leaf.note.outcome not in (SUCCEEDED, RUNNING):
            when = leaf.end if math.isnan(leaf.work_ended) else leaf.work_ended
            self.signs[_Sign("took effect anyway")].append((when - self.origin, (above + below) / 2, thin))

    def _platform_retries(self, leaf: TreeNode, thin: bool, level: float) -> None:
        for retry in leaf.requests[1:]:
            if retry.start <= leaf.end or retry.start <= leaf.work_ended:  # late work that never ended has no bar
                self.signs[_Sign("the platform retries")].append((retry.start - self.origin, level, thin))

    def _endings(self, visit: TreeNode, thin: bool, level: float) -> None:
        own = leaves(visit)
        # A visit's own ending is marked unless its last attempt's already is, in the same place.
        told = own[-1:] == [visit] or any(each.end == visit.end and each.note.outcome != SUCCEEDED for each in own)
        for each in own if told else [*own, visit]:
            if kind := _kind_of_ending(each, thin):
                self.signs[_Sign(kind, self._error_of(each))].append((each.end - self.origin, level, thin))

    def _error_of(self, node: TreeNode) -> str:
        """Name a failure as the execution's text does, and give "" for any other ending."""
        note = node.note
        if note.outcome not in (FAILED, TIMED_OUT):
            return ""
        if node.kind == "attempt" and node.was_throttled:
            return f"refused with {note.error}"
        own = self._errors.get((node.label.state, node.label.item, node.end)) if node.kind == "attempt" else None
        return own or status_text(note.outcome).lower() + (f" with {note.error}" if note.error else "")

    def draw_bars(self, ax: Axes) -> list[style.LegendEntry]:
        entries: list[tuple[Any, str]] = []
        for name, look in _BARS.items():
            if self.bars[name]:
                corners = np.array(self.bars[name])[:, [[0, 2], [1, 2], [1, 3], [0, 3]]]
                # An outline in its own colour keeps what is very short, or on a very thin row, in sight.
                look = {"edgecolor": look["facecolor"]} | look
                widths = np.where(corners[:, 2, 1] - corners[:, 0, 1] < 0.19, 0.4, 0.9)
                ax.add_collection(PolyCollection(list(corners), linewidths=widths, snap=False, **look))
                if name != "container":
                    entries.append((Patch(**look), name))
        return entries

    def draw_signs(self, ax: Axes) -> list[style.LegendEntry]:
        keys: dict[str, Any] = {}
        errors_drawn: Counter[str] = Counter()
        for (kind, error), points in self.signs.items():
            name, look = kind, _SIGNS[kind]
            if error:
                place = min(errors_drawn[kind], len(_ERROR_FILLS) - 1)
                errors_drawn[kind] += 1
                name = f"{kind}, in other ways" if place == len(_ERROR_FILLS) - 1 else error
                look = look | {"markerfacecolor": _ERROR_FILLS[place]}
            keys[name] = _draw_points(ax, points, look)
        return [(line, name) for name, line in keys.items()]


def _draw_points(ax: Axes, points: list[tuple[float, float, bool]], look: dict[str, Any]) -> Any:
    """Draw those of thin rows smaller. Return the largest that were drawn, for the key."""
    for on_thin_rows, scale in ((True, 0.6), (False, 1)):
        if places := [(time, level) for time, level, thin in points if thin == on_thin_rows]:
            scaled: dict[str, Any] = look | {"markersize": scale * look["markersize"], "markeredgewidth": 0.7 * scale}
            (line,) = ax.plot(*zip(*places, strict=True), linestyle="", zorder=4, clip_on=False, **scaled)
    return line


def _kind_of_ending(node: TreeNode, thin: bool) -> str | None:
    note = node.note
    if note.outcome == TIMED_OUT and node.kind in ("attempt", "decision"):
        return "timed out"
    if note.outcome == FAILED:
        return "refused" if node.kind == "attempt" and node.was_throttled else "failed"
    if note.outcome == ABORTED and not thin:
        return "aborted"
    return "instant" if node.start == node.end and note.outcome == SUCCEEDED and not thin else None


def timeline(execution: Execution, *, ax: Axes | None = None) -> Axes:
    """Plot one execution against time, with a row for each state of each branch or item.

    Colours tell what the time went on, and signs tell how each failed attempt ended. A black line follows the critical
    path, which is what the execution was waiting for. Past 40 rows, those of Map items become thin, and none is left
    out.

    Args:
        execution: What ``run`` returned, or one of many, such as ``results.slowest()``.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> slow_card = orders.vary({"activities.Charge": [fs.Activity(duration=25), fs.Activity(duration=1)]})
        >>> ax = fs.plot.timeline(fs.run(slow_card))
        >>> [text.get_text() for text in ax.get_legend().get_texts() if "timed out" in text.get_text()]
        ['timed out (20 s) with FnF.TaskTimeout']
    """
    if not isinstance(execution, Execution):
        raise ViewError(f"a timeline is of one Execution, such as results.execution(0), not {execution!r:.80}")
    root = tree_of(execution)
    lanes = lanes_of(root)
    heights, names = _layout(lanes)
    tops = np.append(0, np.cumsum(heights))
    ax = style.axes(ax, max(2.0, 1.2 + 0.29 * tops[-1]))

    style.label(ax, f"Execution {execution.number}: {ending(execution)}", "Time since it started")
    if not lanes:
        return style.say(ax, "No state is on record.")
    sheet = _Sheet(execution, root.start)
    for lane, top, height in zip(lanes, tops.tolist(), heights, strict=False):
        sheet.lane(lane, top, height)
    entries = sheet.draw_bars(ax) + sheet.draw_signs(ax)
    if execution.flow is None or any(lane.depth for lane in lanes):
        entries += _critical_line(ax, root, sheet)
    duration = root.end - root.start
    if root.note.outcome not in (SUCCEEDED, FAILED):
        words = {TIMED_OUT: "the flow's timeout", RUNNING: "last seen"}
        entries.append((style.mark_target(ax, duration), words.get(root.note.outcome, root.note.outcome.lower())))
    right = max([duration, *(end for _, end, _, _ in sheet.bars[_LATE_WORK])]) or 1.0
    ax.set(xlim=(-0.015 * right, 1.015 * right), ylim=(tops[-1] + 0.1, -0.1))
    places = [(tops[row] + tops[row + 1]) / 2 for row, _ in names]
    style.name_ticks(ax.yaxis, [name for _, name in names], places, most=34)
    ax.grid(True, axis="x", alpha=0.3)
    time_ticks(ax.xaxis)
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
    return style.fitted(lane.state, 24) + item_text(lane.item)
