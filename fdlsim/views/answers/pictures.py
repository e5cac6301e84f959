"""Plots and diagrams as parts of an answer."""

import importlib
from typing import Any

from fdlsim.views.rendering.parts import Code, Part, Picture


def plotted(description: str, plot: str, *arguments: Any, instead: Part = None, **options: Any) -> Picture:
    """``plot`` is named as "module.function" of ``views.plots``, so that text need not wait for matplotlib."""

    def draw() -> bytes:
        from fdlsim.views.plots import style

        module, function = plot.split(".")
        return style.png(
            getattr(importlib.import_module(f"fdlsim.views.plots.{module}"), function), *arguments, **options
        )

    return Picture(description, draw, instead=instead)


def drawn(subject: Any) -> Part:
    """Return the diagram of a flow, or of what ran on one. Without Graphviz it is an outline."""
    from fdlsim.views.diagrams.diagram import can_draw, diagram

    drawing = diagram(subject)
    outline = Code(drawing.outline)
    if not can_draw():
        return outline
    return Picture(f"Diagram of {drawing.flow.name}", lambda: drawing.svg.encode(), "svg+xml", outline)
