"""Reading the flows of a Terraform file, and the variables of its module."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from fdlsim.common.errors import DefinitionError, Place, Problem
from fdlsim.common.values import Json
from fdlsim.fdl.document import Document, parse_document, read_text

FLOW_RESOURCE = re.compile(r'^resource\s+"alicloud_fnf_flow"', re.MULTILINE)

_SPACES_AFTER_MARKER = re.compile(r"(<<-?\w+)[ \t]+(?=\r?$)", re.MULTILINE)  # of a heredoc, which the parser refuses
_LITERAL = re.compile(r'".*"|-?[0-9.]+|true|false')
_REFERENCE = re.compile(r'((?:var|local)\.[\w-]+)|"\$\{((?:var|local)\.[\w-]+)\}"')
_FILE_CALL = re.compile(r'file\(\s*"(?:\$\{path\.(?:module|root)\}/)?([^"$]+)"\s*\)')


@dataclass(frozen=True)
class Expression:
    """What stands after an ``=``, as a span of its file's text."""

    file: str
    text: str
    start: int
    end: int

    @property
    def written(self) -> str:
        return self.text[self.start : self.end]

    @property
    def place(self) -> Place:
        before = self.text[: self.start]
        return Place(self.file, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)

    @property
    def reference(self) -> str | None:
        """The variable or local that it names, such as ``var.body``."""
        match = _REFERENCE.fullmatch(self.written)
        return match and (match[1] or match[2])

    def literal(self) -> Json:
        """Return a string, number or boolean. Anything else gives None."""
        if heredoc := self._heredoc():
            return heredoc.written
        try:
            return parse_document(self.written, self.file).value if _LITERAL.fullmatch(self.written) else None
        except DefinitionError:
            return None

    def document(self) -> Document | None:
        """Parse a heredoc, a string, or the name in a call of ``file``. Anything else gives None."""
        if heredoc := self._heredoc():
            return heredoc._parsed()
        if call := _FILE_CALL.fullmatch(self.written):
            return replace(self, end=self.start)._parsed().holding(call[1])
        return self._parsed() if _LITERAL.fullmatch(self.written) else None

    def _heredoc(self) -> "Expression | None":
        if not self.written.startswith("<<"):
            return None
        start = self.text.index("\n", self.start) + 1
        return replace(self, start=start, end=self.text.rindex("\n", self.start, self.end - 1) + 1)

    def _parsed(self) -> Document:
        # Blanks stand in for what comes before, so that lines and columns are the file's own.
        padding = "\n" * (self.place.line - 1) + " " * (self.place.column - 1)
        return replace(parse_document(padding + self.written, self.file), text=self.text)


@dataclass(frozen=True)
class Block:
    heading: tuple[str, ...]  # such as ("resource", "alicloud_fnf_flow", "order"); empty for the file itself
    attributes: dict[str, Expression]
    place: Place


def flows_in(text: str, file: str) -> list[Block]:
    return [block for block in _blocks(text, file) if block.heading[:2] == ("resource", "alicloud_fnf_flow")]


def module_values(text: str, file: str) -> dict[str, Expression]:
    """Return each ``var.x`` and ``local.x`` as Terraform would find it in the file's folder."""
    values = {}
    for own_text, own_file in [*_neighbours(file, "*.tf"), (text, file)]:
        for block in _blocks(own_text, own_file):
            if block.heading[:1] == ("variable",) and "default" in block.attributes:
                values[f"var.{block.heading[-1]}"] = block.attributes["default"]
            elif block.heading == ("locals",):
                values |= {f"local.{name}": value for name, value in block.attributes.items()}
    # Terraform reads these without being asked, and they override the defaults.
    for own_text, own_file in [*_neighbours(file, "terraform.tfvars"), *_neighbours(file, "*.auto.tfvars")]:
        values |= {f"var.{name}": value for name, value in next(_blocks(own_text, own_file)).attributes.items()}
    return values


def _neighbours(file: str, pattern: str) -> Iterator[tuple[str, str]]:
    if os.path.isfile(file):  # and not text that was given to `loads`
        for path in sorted(glob.glob(os.path.join(glob.escape(os.path.dirname(file)), pattern))):
            yield read_text(path), path


def _blocks(text: str, file: str) -> Iterator[Block]:
    """Yield the file itself, and then each block at its top level."""
    import hcl2  # building its parser takes a moment, which other kinds of file should not pay for
    from lark import UnexpectedInput

    text = _SPACES_AFTER_MARKER.sub(r"\1", text)
    try:
        body = hcl2.parses_to_tree(text).children[0]
    except UnexpectedInput as error:
        place = Place(file, max(error.line, 1), max(error.column, 1))
        raise DefinitionError([Problem(place, "this is not valid Terraform. Try `terraform validate`.")]) from None

    def attributes(body: Any) -> dict[str, Expression]:
        pairs = ((each.children[0].meta, each.children[-1].meta) for each in _children(body, "attribute"))
        return {
            text[name.start_pos : name.end_pos]: Expression(file, text, value.start_pos, value.end_pos)
            for name, value in pairs
        }

    yield Block((), attributes(body), Place(file, 1, 1))
    for block in _children(body, "block"):
        words = _children(block, "identifier", "string")
        heading = tuple(text[word.meta.start_pos : word.meta.end_pos].strip('"') for word in words)
        yield Block(heading, attributes(_children(block, "body")[0]), Place(file, block.meta.line, 1))


def _children(tree: Any, *rules: str) -> list[Any]:
    return [child for child in tree.children if getattr(child, "data", None) in rules]
