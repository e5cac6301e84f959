"""How objects show themselves. These methods alone may import ``views``, and only when called."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fdlsim.views.answers.answer import Answer
    from fdlsim.views.diagrams.diagram import Diagram


class Shown:
    """Prints, and shows in a notebook, as its answer. A class with a short ``repr`` of its own still prints so."""

    def __str__(self) -> str:
        return self._answer().text()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        return self._answer().html()

    def _answer(self) -> "Answer":
        from fdlsim.views.display import answer

        return answer(self)


class Drawn:
    """A flow shows as a diagram, or as an outline where Graphviz is not installed."""

    def _repr_svg_(self) -> str | None:
        return self._diagram()._repr_svg_()

    def _repr_png_(self) -> bytes | None:
        return self._diagram()._repr_png_()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """Not ``_repr_pretty_``, which IPython passes over for a subclass's own ``__repr__``."""
        return {"text/plain": self._diagram().outline}

    def _diagram(self) -> "Diagram":
        from fdlsim.views.diagrams.diagram import Diagram

        return Diagram(self)  # type: ignore[arg-type]
