"""The simple layout, for a flow too large or tangled for Graphviz: its outline, with arrows in the margin.

All the ways to one state share one arrow, and the cost grows only as the flow does.
"""

import html
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from rich.cells import cell_len

from fdlsim.fdl.flow import Flow
from fdlsim.views.diagrams import badges, graphviz
from fdlsim.views.diagrams.marks import Mark, Marks
from fdlsim.views.diagrams.notations import TONES, way_colour
from fdlsim.views.diagrams.outline import Line, lines_of, seen
from fdlsim.views.text import printable

MOST_LANES = 24  # of arrows side by side
MOST_PNG_ROWS = 1000  # since a bitmap's height is bounded
_ROW, _LANE, _INDENT, _MARGIN, _FONT_SIZE = 22, 9, 16, 10, 12  # in points
_LETTER = 0.63 * _FONT_SIZE  # the width of one in the usual monospaced fonts


class _Stroke(NamedTuple):
    points: tuple[tuple[float, float], ...]
    colour: str
    fill: str | None = None  # which makes it a closed shape
    dashed: bool = False


class _Text(NamedTuple):
    x: float
    y: float
    text: str
    colour: str


class Listing:
    def __init__(
        self, flow: Flow, marks: Marks, most_rows: int | None = None, spell: Callable[[str], str] = str
    ) -> None:
        self._spell = spell
        lines = list(lines_of(flow.root, marks))
        headings = [badges.heading(flow), *marks.caption]
        if most_rows is not None and len(lines) > most_rows:
            headings.append(f"The first {most_rows:,} of {len(lines):,} rows. The SVG has them all.")
            del lines[most_rows:]
        sources = _sources(lines)
        lanes = _lanes(sources, len(lines))
        if len(lanes) < len(sources):
            headings.append("The longest arrows are left out. Each row names where it leads.")
        key = [Line(0, meaning, mark=Mark(tone)) for tone, meaning in marks.key.items()]
        head = [*(Line(0, heading) for heading in headings), *key]
        self._lines = [*head, *lines]
        self._strokes: list[_Stroke] = []
        self._texts: list[_Text] = []
        self._width, self._height = 0.0, _ROW * (len(self._lines) + 1)
        self._left = _MARGIN + _LANE * len(set(lanes.values()))
        for target, lane in lanes.items():
            self._add_arrow(lane, len(head) + target, [len(head) + row for row in sources[target]])
        for row, line in enumerate(self._lines):
            self._add_row(row, line)

    def _add_arrow(self, lane: int, target: int, sources: list[int]) -> None:
        """Draw the lane in the style of the most notable way that uses it, and a spur to it from each."""
        x, tip, y = self._left - _LANE * lane, self._start(self._lines[target]), _middle(target) - 4
        ways = {_middle(row) + 4: self._lines[row] for row in sources}
        for level, line in ways.items():
            spur = (self._start(line), level), (x, level)
            self._strokes.append(_Stroke(spur, way_colour(line.way, line.catches), dashed=line.catches))
        chief = max(ways.values(), key=lambda line: (line.way.tone != "unused", line.way.weight, not line.catches))
        colour = way_colour(chief.way, chief.catches)
        self._strokes += [
            _Stroke(((x, min(y, *ways)), (x, max(y, *ways))), colour, dashed=chief.catches),
            _Stroke(((x, y), (tip, y)), colour, dashed=chief.catches),
            _Stroke(((tip, y), (tip - 6, y - 3), (tip - 6, y + 3)), colour, fill=colour),
        ]

    def _add_row(self, row: int, line: Line) -> None:
        text = printable(line.text, 120) + printable(line.onward, 60) + printable(seen(line.mark) or seen(line.way))
        text = self._spell(text)
        left, y = self._start(line), _middle(row)
        right = left + 10 + _LETTER * cell_len(text)
        is_boxed = line.state is not None or line.mark.tone != "plain"
        fill, outline, ink = TONES[line.mark.tone if is_boxed else line.way.tone]
        if is_boxed:
            corners = (left, y - 9), (right, y - 9), (right, y + 9), (left, y + 9)
            self._strokes.append(_Stroke(corners, outline, fill))
        self._texts.append(_Text(left + 5, y + 4, text, ink))
        self._width = max(self._width, right + _MARGIN)

    def _start(self, line: Line) -> float:
        return self._left + _INDENT * line.depth

    def svg(self) -> str:
        width, height = round(self._width), self._height
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="{_FONT_SIZE}">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
            *map(_svg_stroke, self._strokes),
            *(f'<text x="{x}" y="{y}" fill="{ink}">{html.escape(text)}</text>' for x, y, text, ink in self._texts),
            "</svg>\n",
        ]
        return "\n".join(parts)

    def png(self) -> bytes:
        """Have Graphviz paint it: the strokes as a background, and each text as a node whose place is given."""
        width, height = self._width, self._height
        background = " + ".join(f'"{_xdot_stroke(stroke, height)} "' for stroke in self._strokes)
        lines = [
            f"graph [pad=0, notranslate=true, _background={background}]",
            f"node [shape=none, margin=0, fixedsize=true, fontname=monospace, fontsize={_FONT_SIZE}, height=0.25]",
            f'page [label="", pos="{width / 2},{height / 2}", width={width / 72}, height={height / 72}]',
        ]
        for number, (x, y, text, ink) in enumerate(self._texts):
            label = html.escape(text).replace("\\", "\\\\")
            place = f'pos="{(x + width) / 2},{height - y + 4}", width={(width - x) / 72}'
            lines.append(f'n{number} [label="{label}\\l", fontcolor="{ink}", {place}]')
        return graphviz.render("digraph {\n" + "\n".join(lines) + "\n}", "png", engine="nop2")


def _sources(lines: list[Line]) -> dict[int, list[int]]:
    """Return, for the row of each state that any way leads to, the rows of those ways."""
    rows = {id(line.state): row for row, line in enumerate(lines) if line.state}
    sources = defaultdict(list)
    for row, line in enumerate(lines):
        if id(line.target) in rows:
            sources[rows[id(line.target)]].append(row)
    return sources


def _lanes(sources: dict[int, list[int]], rows: int) -> dict[int, int]:
    """Return the lane of each target's arrow, if there is room for it. Short ones lie inmost."""
    # In half rows, since ways come in at a row's top and leave from its bottom.
    reaches = {to: (min(2 * to, 2 * own[0] + 1), max(2 * to, 2 * own[-1] + 1) + 1) for to, own in sources.items()}
    lanes, taken = {}, [bytearray(2 * rows) for _ in range(MOST_LANES)]
    for target, (top, bottom) in sorted(reaches.items(), key=lambda each: each[1][1] - each[1][0]):
        lane = next((lane for lane, own in enumerate(taken) if own.find(1, top, bottom) < 0), None)
        if lane is not None:
            taken[lane][top:bottom] = b"\1" * (bottom - top)
            lanes[target] = lane
    return lanes


def _middle(row: int) -> int:
    return _ROW * (row + 1)


def _svg_stroke(stroke: _Stroke) -> str:
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in stroke.points)
    dashes = ' stroke-dasharray="4 2"' if stroke.dashed else ""
    shape = "polygon" if stroke.fill else "polyline"
    return f'<{shape} points="{points}" stroke="{stroke.colour}" fill="{stroke.fill or "none"}"{dashes}/>'


def _xdot_stroke(stroke: _Stroke, height: float) -> str:
    points = " ".join(f"{x:.0f} {height - y:.0f}" for x, y in stroke.points)
    pen = f"S {_counted('dashed' if stroke.dashed else 'solid')} c {_counted(stroke.colour)}"
    shape = f"C {_counted(stroke.fill)} P" if stroke.fill else "L"
    return f"{pen} {shape} {len(stroke.points)} {points}"


def _counted(text: str) -> str:
    return f"{len(text)} -{text}"
