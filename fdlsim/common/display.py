"""How objects show themselves in a notebook. These methods alone may import ``views``, and only when called."""

from typing import Any


class Shown:
    """Shows as whatever ``views.display.html_of`` makes of it."""

    def _repr_html_(self) -> str | None:
        from fdlsim.views.display import html_of

        return html_of(self)


class Drawn:
    """A flow shows as a diagram, or as an outline where Graphviz is not installed."""

    def _repr_svg_(self) -> str | None:
        from fdlsim.views.display import svg_of

        return svg_of(self)

    def _repr_png_(self) -> bytes | None:
        from fdlsim.views.display import png_of

        return png_of(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """Not ``_repr_pretty_``, which IPython passes over for a subclass's own ``__repr__``."""
        from fdlsim.views.display import outline_of

        return {"text/plain": outline_of(self)}
