"""HTML in which whatever is not ``Html`` already is text."""

import base64
import html
import math
import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fdlsim.views.text import printable

if TYPE_CHECKING:
    import pandas as pd


class Html(str):
    pass


def join(*children: object) -> Html:
    return Html("".join(each if isinstance(each, Html) else html.escape(printable(each)) for each in children if each))


def tag(name: str, *children: object, **attributes: str) -> Html:
    """A child that is None or empty is left out. ``class_`` stands for ``class``."""
    given = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{given}>" + ("" if name == "img" else f"{join(*children)}</{name}>"))


def card(*children: object) -> Html:
    """Styles are inline and name no colour of text, since notebooks drop style sheets and may be dark."""
    # MathJax would take text between two dollar signs for a formula.
    return tag("div", *children, class_="fdlsim tex2jax_ignore mathjax_ignore")


def headline(title: str, *rest: object) -> Html:
    return tag("p", tag("b", title), *(each for part in rest if part for each in (" ", part)), style="margin:0.4em 0")


def bullets(lines: Iterable[object]) -> Html:
    items = [tag("li", line) for line in lines]
    return tag("ul", *items, style="margin:0.4em 0") if items else Html()


def code(text: str) -> Html:
    lines = Html("\n".join(join(line) for line in text.splitlines()))
    return tag("pre", lines, style="margin:0.4em 0;white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere")


def folded(title: str, *children: object) -> Html:
    return tag("details", tag("summary", title, style="cursor:pointer"), *children)


def picture(content: bytes, description: str, kind: str = "png", width: int | None = 800) -> Html:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    size = {"width": str(width)} if width else {}
    return tag("img", src=source, alt=printable(description), style="max-width:100%;height:auto", **size)


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    """Columns of numbers are set right, and the others left."""
    rows = list(rows)
    sides = [
        "text-align:right" if any(isinstance(row[column], numbers.Real) for row in rows) else "text-align:left"
        for column in range(len(header))
    ]

    def line(name: str, cells: Sequence[object]) -> Html:
        texts = [*map(_cell, cells)]
        # A figure must not part from its unit.
        whole = [";white-space:nowrap" if name == "td" and len(str(text)) <= 26 else "" for text in texts]
        return tag(
            "tr", *(tag(name, text, style=side + more) for text, side, more in zip(texts, sides, whole, strict=True))
        )

    whole = tag(
        "table", tag("thead", line("th", header)), tag("tbody", *(line("td", row) for row in rows)), style=_TABLE
    )
    return tag("div", whole, style="overflow-x:auto")


_TABLE = "margin:0.4em 0;table-layout:auto"


def _cell(value: object) -> object:
    from fdlsim.results.summary import number_text

    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return value if isinstance(value, str) else "" if value is None else str(value)
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    return "-" if math.isnan(value) else number_text(float(value))


def frame(data: "pd.DataFrame", most: int | None = None) -> Html:
    """Return a DataFrame, with its index unless that merely numbers the rows."""
    shown = data if most is None else data.head(most)
    if any(data.index.names) or data.index.dtype.kind != "i":
        shown = shown.reset_index(names=[name or "" for name in data.index.names])
    more = tag("p", f"{len(data) - len(shown):,} more rows are not shown.") if len(shown) < len(data) else None
    return join(table(list(shown.columns), shown.itertuples(index=False, name=None)), more)
