"""Answers as text, laid out by rich: styled and wrapped for a terminal, or plain for a file or a log."""

import io
from collections.abc import Iterator, Sequence

import rich.table
from rich import box
from rich.console import Console, Group, RenderableType
from rich.text import Text

from fdlsim.views.rendering.parts import Bullets, Code, Part, Section, Table, shown
from fdlsim.views.text import printable

_UNWRAPPED = 100_000  # columns, so that a sentence in a log stays on one line, where a search can find it
_RULED = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def as_text(headline: str, parts: Sequence[Part], more: str | None) -> str:
    """``more`` tells how to see the folded sections, which are then only named. With None they are shown."""
    file = io.StringIO()
    console = Console(file=file, width=_UNWRAPPED, color_system=None, force_jupyter=False, legacy_windows=False)
    _print(console, headline, parts, more)
    return "\n".join(line.rstrip() for line in file.getvalue().rstrip("\n").split("\n"))


def print_styled(headline: str, parts: Sequence[Part], more: str | None) -> None:
    _print(Console(force_jupyter=False), headline, parts, more)


def _print(console: Console, headline: str, parts: Sequence[Part], more: str | None) -> None:
    console.print(_text(headline, "bold"))
    visible = shown(parts, pictures=False)
    hidden = [part for part in visible if isinstance(part, Section) and part.folded and more]
    for part in visible:
        if part not in hidden:
            console.print()
            _print_part(console, part, more)
    if hidden:
        console.print()
        console.print(_text(f"{more} adds: {'; '.join(part.title for part in hidden)}.", "dim"))


def _print_part(console: Console, part: Part, more: str | None) -> None:
    match part:
        case str():
            console.print(_text(part))
        case Bullets():
            console.print(Group(*_bullets(part)))
        case Table():
            console.print(_table(part))
        case Code():
            lines = part.text.replace("\r\n", "\n").rstrip("\n").split("\n")
            console.out("\n".join("\t".join(map(printable, line.split("\t"))) for line in lines), highlight=False)
        case Section():
            console.print(_text(part.title, "bold underline"))
            inner = [each for each in part.parts if not (more and isinstance(each, Section) and each.folded)]
            for position, each in enumerate(inner):
                console.line(1 if position else 0)
                _print_part(console, each, more)


def _text(text: str, style: str = "") -> Text:
    """Rich would read markup in a bare ``str``."""
    return Text(printable(text), style, overflow="fold")


def _bullets(bullets: Bullets) -> Iterator[RenderableType]:
    for line in bullets.lines:
        item = rich.table.Table.grid(padding=(0, 1))
        item.add_row("-", _text(line))
        yield item


def _table(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=_RULED, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), header_style="")
    for column, title in enumerate(table.header):
        drawn.add_column(_text(title), justify="right" if table.holds_figures(column) else "left", overflow="fold")
    for position, row in enumerate(table.rows):
        drawn.add_row(*map(_text, row), style="bold" if position in table.strong else None)
    return drawn
