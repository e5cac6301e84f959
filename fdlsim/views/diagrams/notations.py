"""A graph written as DOT, and as Mermaid."""

import html
import re
from collections.abc import Iterator

from fdlsim.views.colours import BAD, GOOD, GREY, INK, ORANGE, PALE
from fdlsim.views.diagrams.graph import Box, Edge, Graph, Node
from fdlsim.views.diagrams.marks import Mark, Tone

# Fill, outline and text.
TONES: dict[Tone, tuple[str, str, str]] = {
    "plain": ("#FFFFFF", "#444444", INK),
    "unused": ("#FFFFFF", PALE, "#8A8A8A"),
    "good": ("#D6EAF8", GOOD, INK),
    "troubled": ("#FDF0C8", ORANGE, INK),
    "bad": ("#F5BFA0", BAD, INK),
}
_BOX_FILLS = ("#F3F4F6", "#E7E9ED")
_FONT = 'fontname="Helvetica,Arial,sans-serif"'
# Graphviz's slanted shapes swell to twice their text, so these all keep close to a rectangle or have little to hold.
_DOT_SHAPES = {
    "Task": 'shape=box, style="filled,rounded"',
    "Pass": 'shape=note, margin="0.16,0.06"',
    "Wait": "shape=ellipse, margin=0.02",
    "Choice": "shape=hexagon, margin=0",
    "Parallel": "shape=component",
    "Map": 'shape=box3d, margin="0.16,0.08"',
    "Succeed": 'shape=box, style="filled,rounded", peripheries=2',
    "Fail": "shape=octagon, margin=0.02, peripheries=2",
    "start": "shape=circle, width=0.18, height=0.18",
    "end": "shape=doublecircle, width=0.14, height=0.14",
    "join": "shape=box, width=0.7, height=0.05",
}
_MERMAID_SHAPES = {
    "Task": ("(", ")"),
    "Pass": ("[", "]"),
    "Wait": ("([", "])"),
    "Choice": ("{{", "}}"),
    "Parallel": ("[/", "\\]"),
    "Map": ("[[", "]]"),
    "Succeed": ("(((", ")))"),
    "Fail": (">", "]"),
}


def way_colour(mark: Mark, catches: bool) -> str:
    return BAD if catches and mark.tone == "plain" else TONES[mark.tone][1]


def _edge_colour(edge: Edge) -> str:
    return way_colour(edge.mark, edge.catches)


def _edge_width(edge: Edge) -> str:
    return f"{1 + 3 * edge.mark.weight:.2f}"


def dot(graph: Graph) -> str:
    lines = [
        f"graph [{_FONT}, label=<{_dot_title(graph)}>, labelloc=t, bgcolor=white]",
        "graph [pad=0.15, ranksep=0.3, nodesep=0.35, newrank=true]",
        f'node [{_FONT}, fontsize=12, style=filled, margin="0.12,0.04", height=0.4]',
        f"edge [{_FONT}, fontsize=10, arrowsize=0.7]",
        *_dot_box(graph.root, 0),
        *map(_dot_edge, graph.edges),
    ]
    return "digraph flow {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _dot_text(text: str, size: float | None = None, colour: str = INK, bold: bool = False) -> str:
    # Graphviz expands \N and its like even within an HTML label, and refuses an element that is empty.
    text = html.escape(text).replace("\\", "\\\\") or " "
    sized = f' point-size="{size:g}"' if size else ""
    return f'<font color="{colour}"{sized}>{f"<b>{text}</b>" if bold else text}</font>'


def _dot_table(rows: list[str], spacing: int = 0) -> str:
    content = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="{spacing}" cellpadding="1">{content}</table>'


def _dot_chips(chips: list[tuple[str, str, str]]) -> str:
    """Return a cell that holds a row of small labels, each given with its fill and its text's colour."""
    cells = "".join(f'<td bgcolor="{fill}">{_dot_text(f" {text} ", 9, colour)}</td>' for text, fill, colour in chips)
    return f"<td>{_dot_table([cells], 2)}</td>"


def _dot_title(graph: Graph) -> str:
    rows = [f"<td>{_dot_text(graph.title, 14, bold=True)}</td>"]
    rows += [f"<td>{_dot_text(line, 11)}</td>" for line in graph.marks.caption]
    if graph.marks.key:
        rows.append(_dot_chips([(text, *TONES[tone][::2]) for tone, text in graph.marks.key.items()]))
    return _dot_table(rows)


def _dot_box(box: Box, depth: int) -> Iterator[str]:
    yield from map(_dot_node, box.nodes)
    for inner in box.boxes:
        yield f"subgraph cluster_{inner.id} {{"
        yield f'  graph [label="", style="filled,rounded", fillcolor="{_BOX_FILLS[depth % 2]}", color="{PALE}"]'
        yield from (f"  {line}" for line in _dot_box(inner, depth + 1))
        yield "}"


def _dot_node(node: Node) -> str:
    fill, outline, ink = TONES[node.mark.tone]
    if not node.kind:
        return (
            f'{node.id} [{_DOT_SHAPES[node.shape]}, label="", fixedsize=true, fillcolor="{outline}", color="{outline}"]'
        )
    faint = ink if node.mark.tone == "unused" else "#555555"
    rows = [f"<td>{_dot_text(line, colour=ink, bold=True)}</td>" for line in node.name]
    rows.append(f"<td>{_dot_text(node.kind, 9, faint)}</td>")
    if node.badges:
        rows.append(_dot_chips([(badge, "#EAEAEA", ink) for badge in node.badges]))
    rows += [f"<td>{_dot_text(line, 10, ink)}</td>" for line in node.mark.lines]
    width = 1 if node.mark.tone in ("plain", "unused") else 1.6
    paint = f'fillcolor="{fill}", color="{outline}", penwidth={width}'
    return f"{node.id} [{_DOT_SHAPES[node.shape]}, {paint}, label=<{_dot_table(rows)}>]"


def _dot_edge(edge: Edge) -> str:
    ink = TONES[edge.mark.tone][2]
    texts = [_dot_text(f" {line} ", colour=ink) for line in edge.lines]
    texts += [_dot_text(f"  {line} ", colour=ink, bold=True) for line in edge.mark.lines]
    cells = [f'<td align="left">{text}</td>' for text in texts]
    # The way of success weighs more, and so runs straight.
    line = "style=dashed" if edge.catches else "weight=4"
    label = f", label=<{_dot_table(cells)}>" if cells else ""
    return f'{edge.source} -> {edge.target} [color="{_edge_colour(edge)}", penwidth={_edge_width(edge)}, {line}{label}]'


def mermaid(graph: Graph) -> str:
    lines = [*_mermaid_box(graph.root)]
    for edge in graph.edges:
        label = f"|{_mermaid_text(*edge.lines, *edge.mark.lines)}|" if edge.lines or edge.mark.lines else ""
        lines.append(f"s_{edge.source} {'-.->' if edge.catches else '-->'}{label} s_{edge.target}")
    for position, edge in enumerate(graph.edges):
        if edge.mark.tone != "plain":
            lines.append(f"linkStyle {position} stroke:{_edge_colour(edge)},stroke-width:{_edge_width(edge)}px")
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _mermaid_text(*lines: str) -> str:
    """Spell by number all that Mermaid could take for syntax, Markdown, HTML or a formula."""
    spelt = (re.sub(r"[^\w .,=+/-]|_", lambda found: f"#{ord(found[0])};", line) for line in lines)
    return f'"{"<br>".join(spelt)}"'


def _mermaid_box(box: Box) -> Iterator[str]:
    for node in box.nodes:  # with a prefix, since `end` is one of Mermaid's words
        opening, closing = _MERMAID_SHAPES.get(node.shape, ("((", "))"))
        lines = [*node.name, node.kind, ", ".join(node.badges), *node.mark.lines] if node.kind else [node.shape]
        yield f"s_{node.id}{opening}{_mermaid_text(*filter(None, lines))}{closing}"
        if node.mark.tone != "plain":
            yield "style s_{} fill:{},stroke:{},color:{}".format(node.id, *TONES[node.mark.tone])
    for inner in box.boxes:
        yield f'subgraph s_{inner.id} [" "]'
        yield from (f"  {line}" for line in _mermaid_box(inner))
        yield "end"
        yield f"style s_{inner.id} fill:none,stroke:{GREY}"
