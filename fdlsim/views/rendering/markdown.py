"""Answers as Markdown, to paste into a pull request or a ticket.

Escapes stop Markdown, but not the mentions, references and links that a host then makes of the plain text. Code stops
them all, so every word that is not plainly harmless is set as code.
"""

import re
from collections.abc import Sequence

from fdlsim.views.rendering.parts import Bullets, Code, Part, Section, Table, shown
from fdlsim.views.text import printable

_HARMLESS = re.compile(r"""[('"]*(?:[-+]?\d[\d,]*(?:\.\d+)?%?|[^\W_]+(?:['-][^\W\d_]+)*)[)'",;]*[.:?]?""")
_SETTING = re.compile(r"`(?:fdlsim |\w+: |\w+=)[\w .:-]*`[.,;:]?")  # which fdlsim's own sentences set as code
_WORD = re.compile(rf"{_SETTING.pattern}(?![^ ])|[^ ]+")
_COMMIT = re.compile(r"(?<![a-zA-Z0-9])[0-9a-fA-F]{7,}(?![a-zA-Z0-9])")
_LIST_MARK = re.compile(r"^([-+]?\d+)([.)])(?= |$)")


def as_markdown(headline: str, parts: Sequence[Part]) -> str:
    return "\n\n".join([f"### {prose(headline)}", *map(_block, shown(parts, pictures=False))]) + "\n"


def _block(part: Part) -> str:
    match part:
        case Bullets():
            return "\n".join(f"- {_paragraph(line)}" for line in part.lines)
        case Table():
            return _table(part)
        case Code():
            return listing(part.text, part.language)
        case Section(folded=True):
            inner = "\n\n".join(map(_block, part.parts))
            return f"<details>\n<summary>\n\n{_paragraph(part.title)}\n\n</summary>\n\n{inner}\n\n</details>"
        case Section():
            return "\n\n".join([f"#### {prose(part.title)}", *map(_block, part.parts)])
    return _paragraph(str(part))


def _paragraph(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\\2", prose(text))


def _table(table: Table) -> str:
    def line(cells: Sequence[str], mark: str = "") -> str:
        written = (prose(cell).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(f'{mark}{cell}{mark}' if cell else '' for cell in written)} |"

    rule = "|".join("---:" if table.holds_figures(column) else "---" for column in range(len(table.header)))
    rows = (line(row, "**" if position in table.strong else "") for position, row in enumerate(table.rows))
    return "\n".join([line(table.header), f"|{rule}|", *rows])


def listing(text: str, language: str) -> str:
    lines = text.replace("\r\n", "\n").rstrip().split("\n")
    return "\n".join([f"{_fence(text, 3)}{language}", *map(printable, lines), _fence(text, 3)])


def prose(text: str) -> str:
    """Return a sentence that reads as it is written. It must not begin a line, where a number may begin a list."""
    return " ".join(map(_word, _WORD.findall(printable(text))))


def _word(word: str) -> str:
    if _SETTING.fullmatch(word) or (_HARMLESS.fullmatch(word) and not _COMMIT.search(word)):
        return word
    stem, stop = (word[:-1], word[-1]) if len(word) > 1 and word[-1] in ".,;:" else (word, "")
    return code(stem) + stop


def code(text: str) -> str:
    fence, padding = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
