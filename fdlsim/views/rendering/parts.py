"""What answers are made of. All that they hold is plain text, which each renderer escapes. A ``str`` is a paragraph."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

_FIGURE = re.compile(r"[-+]?\d[\d,.]*(%| [a-zA-Z]+| in [\d,]+)?|unknown|none|never|no limit|")


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    """Cells that are written already. ``strong`` holds the positions of the rows to stress."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    strong: Collection[int] = ()

    def trimmed(self) -> "Table":
        """Return it without the columns in which every cell is empty."""
        kept = [column for column in range(len(self.header)) if any(row[column] for row in self.rows)]
        header, *rows = ([row[column] for column in kept] for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows)

    def holds_figures(self, column: int) -> bool:
        return all(_FIGURE.fullmatch(row[column]) for row in self.rows)


@dataclass(frozen=True)
class Code:
    """Lines that are kept as they are. ``private`` ones may hold keys or customers' data, so no report shows them."""

    text: str
    language: str = "text"
    private: bool = False


@dataclass(frozen=True)
class Picture:
    """A picture, drawn only for HTML. Text and Markdown show ``instead``, if there is such a part."""

    description: str
    draw: Callable[[], bytes]
    kind: str = "png"
    instead: "Part" = None


@dataclass(frozen=True)
class Section:
    """Parts under a title. A ``folded`` one opens on a click, or with ``--verbose``. ``private`` is as in Code."""

    title: str
    parts: Sequence["Part"] = field(default_factory=tuple)
    folded: bool = False
    private: bool = False


Part = str | Bullets | Table | Code | Picture | Section | None  # None and empty parts are left out


def shown(parts: Iterable[Part], *, pictures: bool) -> list[Part]:
    """Return the parts that have something to show, where there can or cannot be pictures."""
    kept: list[Part] = []
    for part in parts:
        match part:
            case Picture() if not pictures:
                kept += shown([part.instead], pictures=False)
            case Section():
                inner = shown(part.parts, pictures=pictures)
                kept += [replace(part, parts=inner)] if inner else []
            case Table():
                kept += [part.trimmed()] if part.rows else []
            case None | "" | Bullets(lines=[]) | Code(text=""):
                pass
            case _:
                kept.append(part)
    return kept


def public(parts: Iterable[Part]) -> list[Part]:
    """Return the parts that a report may show."""
    kept = (part for part in parts if not (isinstance(part, Code | Section) and part.private))
    return [replace(part, parts=public(part.parts)) if isinstance(part, Section) else part for part in kept]


def reworded(part: Part, reword: Callable[[str], str]) -> Part:
    """Return a part with each of its sentences passed through a function."""
    match part:
        case str():
            return reword(part)
        case Bullets():
            return Bullets([*map(reword, part.lines)])
        case Section():
            return replace(part, parts=[reworded(each, reword) for each in part.parts])
    return part
