"""A flow's diagram, plain or coloured by what ran."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fdlsim.common.extras import MissingExtra, require
from fdlsim.common.saving import write_whole
from fdlsim.fdl.flow import Flow
from fdlsim.views.diagrams import graphviz, notations
from fdlsim.views.diagrams.graph import Graph
from fdlsim.views.diagrams.listing import MOST_PNG_ROWS, Listing
from fdlsim.views.diagrams.marks import Marks
from fdlsim.views.diagrams.outline import outline
from fdlsim.views.text import ViewError

if TYPE_CHECKING:
    from fdlsim.results.execution import Execution
    from fdlsim.results.results import Results
    from fdlsim.scenario.scenario import Scenario
    from fdlsim.testing.coverage import Coverage

FORMATS = {".svg": "svg", ".png": "png", ".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".txt": "outline"}


class Diagram:
    """Only ``svg`` and ``png`` need the ``notebook`` extra. Without it, a notebook shows the ``outline``.

    A flow that is too large or tangled for Graphviz is pictured as a listing, with arrows in its margin.
    """

    def __init__(self, flow: Flow, marks: Marks | None = None) -> None:
        self.flow, self.marks = flow, marks or Marks()

    @property
    def outline(self) -> str:
        return outline(self.flow, self.marks)

    @cached_property
    def dot(self) -> str:
        return notations.dot(Graph(self.flow, self.marks))

    @property
    def mermaid(self) -> str:
        return notations.mermaid(Graph(self.flow, self.marks))

    @cached_property
    def svg(self) -> str:
        laid_out = self._laid_out("svg")
        if laid_out is None:
            return Listing(self.flow, self.marks).svg()
        drawn = laid_out.decode()
        # The titles and comments hold only made-up ids, which a browser would show as tooltips.
        return re.sub(r"<title>.*?</title>\n?|<!--.*?-->\n?", "", drawn[drawn.index("<svg") :], flags=re.DOTALL)

    @cached_property
    def png(self) -> bytes:
        """Graphviz paints it with this machine's fonts, whereas an SVG leaves them to whoever opens it."""
        from fdlsim.views.plots.fonts import drawable

        return self._laid_out("png", drawable) or Listing(self.flow, self.marks, MOST_PNG_ROWS, drawable).png()

    def _laid_out(self, format: str, spell: Callable[[str], str] = str) -> bytes | None:
        """Return Graphviz's picture, or None if the flow is too much for it."""
        if not self._suits_graphviz:
            return None
        try:
            return graphviz.render(spell(self.dot), format, patience=graphviz.PATIENCE)
        except graphviz.GraphvizFailed:
            self._suits_graphviz = False
            return None

    @cached_property
    def _suits_graphviz(self) -> bool:
        if sum(1 for _ in self.flow.root.walk()) > graphviz.MOST_STATES:
            return False
        return graphviz.edge_rows(Graph(self.flow, self.marks)) <= graphviz.MOST_EDGE_ROWS

    def content(self, format: str) -> bytes:
        content: str | bytes = getattr(self, format)
        return content if isinstance(content, bytes) else content.removesuffix("\n").encode() + b"\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the name asks for: .svg, .png, .dot, .mmd (Mermaid) or .txt."""
        format = FORMATS.get(Path(path).suffix.lower())
        if format is None:
            raise ViewError(f"{os.fspath(path)}: the name must end in one of {', '.join(FORMATS)}")
        write_whole(path, self.content(format))

    def _repr_svg_(self) -> str | None:
        return self.svg if can_draw() else None

    def _repr_png_(self) -> bytes | None:
        """JupyterLab will not show the SVG of a saved notebook until that is trusted."""
        return self.png if can_draw() else None

    def __repr__(self) -> str:
        return self.outline


def diagram(subject: "Flow | Scenario | Execution | Results | Coverage", flow: Flow | None = None) -> Diagram:
    """Draw a flow, plain or coloured by what ran on it.

    Args:
        subject: A Flow or a Scenario, to draw plain. An Execution marks its path, Results mark their traffic and
            failures, and Coverage marks what tests reached.
        flow: The flow to draw, if not the subject's own: a child flow, or that of a history which was read without one.

    Returns:
        A Diagram, which a notebook shows as a picture. It has ``save(path)``, and the forms ``svg``, ``png``, ``dot``,
        ``mermaid`` and ``outline``.

    Raises:
        FdlsimError: If the subject has no FDL flow, and none is given.

    Example:
        >>> import fdlsim as fs
        >>> drawing = fs.diagram(fs.load("flows/storm.yaml"))
        >>> print(drawing.outline)
        quote
          Quote (Task: HTTP; timeout 4 s; 3 retries) -> (end)
        >>> drawing.save("storm.mmd")
    """
    flow = subject if isinstance(subject, Flow) else flow or getattr(subject, "flow", None)
    if not isinstance(flow, Flow):
        advice = (
            "It has no FDL flow: give `flow=` too." if hasattr(subject, "flow") else "Give a Flow, or what ran one."
        )
        raise ViewError(f"cannot draw {subject!r:.80}. {advice}")
    # Told apart without importing them, so that a plain diagram needs no NumPy.
    if hasattr(subject, "record"):
        from fdlsim.views.diagrams.traffic import traffic

        return Diagram(flow, traffic(flow, cast("Execution | Results", subject)))
    if hasattr(subject, "missed"):
        from fdlsim.views.diagrams.coverage import covered

        return Diagram(flow, covered(flow, cast("Coverage", subject)))
    return Diagram(flow)


def can_draw() -> bool:
    try:
        require("pygraphviz", "notebook")
    except MissingExtra:
        return False
    return True
