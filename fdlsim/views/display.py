"""What a notebook shows for each object."""

from typing import Any

from fdlsim.views.diagram import Diagram


def svg_of(flow: Any) -> str | None:
    return Diagram(flow)._repr_svg_()


def png_of(flow: Any) -> bytes | None:
    return Diagram(flow)._repr_png_()


def outline_of(flow: Any) -> str:
    return Diagram(flow).outline


def html_of(subject: object) -> str | None:
    return None
