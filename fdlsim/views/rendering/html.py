"""Answers as HTML. Styles are inline and name no colour of text, since notebooks drop style sheets and may be dark."""

import base64
import html
import re
from collections.abc import Sequence

from fdlsim.views.rendering.parts import Bullets, Code, Part, Picture, Section, Table, shown
from fdlsim.views.text import printable

_ARGUMENT = re.compile(r"`(\w+(?:=|: )[\w.]*)`")  # as fdlsim's own sentences write one
_BLOCK = "margin:0.6em 0;overflow-wrap:anywhere"
_LONGEST_UNBROKEN = 19  # characters of a cell, so that a figure does not part from its unit
_PHONE = 46  # characters of a table that fit across 390 px


class Html(str):
    """Markup. Whatever is not of this type is text, and is escaped."""


def join(*children: str) -> Html:
    return Html("".join(each if isinstance(each, Html) else html.escape(printable(each)) for each in children))


def tag(name: str, *children: str, **attributes: str) -> Html:
    """``class_`` stands for ``class``."""
    given = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{given}>" + ("" if name == "img" else f"{join(*children)}</{name}>"))


def as_card(headline: str, parts: Sequence[Part]) -> Html:
    """Return an answer for a notebook's cell."""
    lead = tag("p", tag("b", sentence(headline)), style=f"{_BLOCK};font-size:1.1em")
    # MathJax would take text between two dollar signs for a formula.
    return tag("div", lead, blocks(parts, "h4"), class_="fdlsim tex2jax_ignore mathjax_ignore", style="min-width:0")


def blocks(parts: Sequence[Part], heading: str) -> Html:
    """``heading`` is the tag for the titles of sections."""
    return join(*(_block(part, heading) for part in shown(parts, pictures=True)))


def sentence(text: str) -> Html:
    pieces = _ARGUMENT.split(text)
    return join(*(tag("code", piece) if position % 2 else piece for position, piece in enumerate(pieces)))


def _block(part: Part, heading: str) -> Html:
    match part:
        case Bullets():
            return tag("ul", *(tag("li", sentence(line)) for line in part.lines), style=_BLOCK)
        case Table():
            return _table(part)
        case Code():
            lines = Html("\n".join(map(join, part.text.replace("\r\n", "\n").rstrip("\n").split("\n"))))
            return tag("pre", lines, style="margin:0.6em 0;white-space:pre;overflow-x:auto")
        case Picture():
            source = f"data:image/{part.kind};base64,{base64.b64encode(part.draw()).decode()}"
            size = {"width": "620"} if part.kind == "png" else {}
            return tag("img", src=source, alt=printable(part.description), style="max-width:100%;height:auto", **size)
        case Section(folded=True):
            summary = tag("summary", part.title, style="cursor:pointer")
            return tag("details", summary, blocks(part.parts, "h4"), style=_BLOCK)
        case Section():
            return join(tag(heading, part.title), blocks(part.parts, "h4"))
    return tag("p", sentence(str(part)), style=_BLOCK)


def _table(table: Table) -> Html:
    columns = range(len(table.header))
    sides = [f"text-align:{'right' if table.holds_figures(column) else 'left'}" for column in columns]
    head = tag("tr", *(tag("th", _breakable(table.header[column]), style=sides[column]) for column in columns))
    rows = (
        tag(
            "tr",
            *(_cell(row[column], table.header[column], sides[column], position in table.strong) for column in columns),
        )
        for position, row in enumerate(table.rows)
    )
    kind = "wide" if _least_width(table) > _PHONE else "narrow"
    whole = tag("table", tag("thead", head), tag("tbody", *rows), class_=kind, style="margin:0.6em 0;table-layout:auto")
    return tag("div", whole, style="overflow-x:auto;overflow-wrap:normal")


def _cell(text: str, title: str, side: str, is_strong: bool) -> Html:
    """A report on a phone sets each row of a wide table as a paragraph, in which a cell is named by its ``title``."""
    content = _breakable(text)
    style = f"{side};white-space:{'nowrap' if _is_unbroken(text) else 'normal'};max-width:none"
    return tag(
        "td", tag("b", content) if is_strong and text else content, style=style, **{"data-title": printable(title)}
    )


def _is_unbroken(text: str) -> bool:
    return len(text) <= _LONGEST_UNBROKEN and text[:1] in "+-0123456789"


def _least_width(table: Table) -> int:
    """Return the characters that a table takes across, when all that can wrap has."""
    columns = zip(table.header, *table.rows, strict=True)
    pieces = ([word for text in own for word in ([text] if _is_unbroken(text) else text.split())] for own in columns)
    return sum(max(map(len, own), default=0) + 1 for own in pieces)


def _breakable(text: str) -> Html:
    """Let a long address or payload wrap after its punctuation, so that a table fits a narrow page."""
    return Html("<wbr>".join(map(join, re.split(r"(?<=[^\s\d]{3}[._,/])(?=\S{5})", text))))
