"""Editing one value in YAML or JSON text. A library that loads and dumps would reformat the rest."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import yaml

from fdlsim.common.errors import DefinitionError, Place
from fdlsim.common.values import Json
from fdlsim.fdl.document import KeyPath, parse_document
from fdlsim.fdl.edits import ABSENT, edit, lookup


class Unwritable(Exception):
    """The text is laid out in a way that cannot be edited."""


@dataclass(eq=False)
class _Node:
    """Where a value is written. ``lead`` is where its key or dash starts."""

    path: KeyPath
    start: int
    end: int
    lead: int
    after_lead: int
    parent: "_Node | None"
    alias_of: "_Node | None" = None
    block: bool = False
    children: dict[str | int, "_Node"] = field(default_factory=dict)

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


class Source:
    """A file's text, and the definition that starts at some place in it."""

    def __init__(self, text: str, place: Place) -> None:
        self.text, self.place = text, place
        self.newline = "\r\n" if "\r\n" in text else "\n"
        for start, end in (0, len(text)), _indented_block(text, place):
            try:
                self._whole = parse_document(text[start:end], place.file).value
                self._nodes = list(_read(text, start, end).walk())
            except (DefinitionError, yaml.YAMLError, StopIteration):
                continue
            for node in self._nodes:
                at = text.count("\n", 0, node.start) + 1, self._column(node.start) + 1
                if node.children and at == (place.line, place.column):
                    self._root, self.value = node, lookup(self._whole, node.path)
                    return
        raise Unwritable

    def edited(self, path: KeyPath, value: Json) -> "Source":
        """Return a source that is one step nearer to having ``value``, or nothing for ``ABSENT``, at ``path``."""
        node, rest = self._root, path
        while rest and rest[0] in node.children:
            node, rest = node.children[rest[0]], rest[1:]
        # Whatever shares the place through an anchor gets its own copy first, and so keeps its value.
        shared = {*_ancestors(node), *(() if rest and node.children else node.walk())}
        alias = next((each for each in self._nodes if each.alias_of in shared), None)
        if alias is not None and alias.alias_of is not None:
            text = self._replace(alias, lookup(self._whole, alias.alias_of.path))
        elif not rest:
            text = self._remove(node) if value is ABSENT else self._replace(node, value)
        else:
            changed = edit(lookup(self._whole, node.path), rest, value)
            # A key that comes from a merge can be overridden, but not taken away.
            adds = node.children and lookup(changed, rest[:1]) is not ABSENT
            text = self._add(node, rest[0], changed[rest[0]]) if adds else self._replace(node, changed)
        if text == self.text:
            raise Unwritable
        return Source(text, self.place)

    def _replace(self, node: _Node, value: Json) -> str:
        if value is ABSENT or node.parent is None:
            raise Unwritable
        if not node.parent.block:
            return self._splice(node.start, node.end, _json(value))
        if not node.block and node.start < node.end and not _is_collection(value):
            return self._splice(node.start, node.end, _scalar(value))
        lines = _entry(node.path[-1], value)
        head = "-" if isinstance(node.path[-1], int) else f"{_scalar(node.path[-1])}:"
        return self._splice(node.after_lead, node.end, self._joined(lines, node.lead).removeprefix(head))

    def _add(self, node: _Node, key: str | int, value: Json) -> str:
        children = list(node.children.values())
        first, last = children[0], children[-1]
        if not node.block:
            entry = _json(value) if isinstance(key, int) else f"{_json(key)}: {_json(value)}"
            spread = not self._before(last.lead).strip()
            return self._splice(
                last.end, last.end, f",{self.newline + self._before(last.lead) if spread else ' '}{entry}"
            )
        if isinstance(key, str) and not _is_collection(value):  # beside the other short settings
            last = next((each for each, following in pairwise(children) if following.block), last)
        end = self._line_end(last.end)
        indent = self.newline + " " * self._column(first.lead)
        return self._splice(end, end, indent + self._joined(_entry(key, value), first.lead))

    def _remove(self, node: _Node) -> str:
        assert node.parent is not None
        siblings = list(node.parent.children.values())
        position = siblings.index(node)
        if not node.parent.block and position == len(siblings) - 1:
            return self._splice(siblings[position - 1].end, node.end, "")
        gap = re.compile(r"[ \t]*" if node.parent.block else r"\s*,?[ \t]*").match(self.text, node.end)
        start, end = node.lead, gap.end() if gap else node.end
        if not self._before(start).strip() and end == self._line_end(end):
            start -= len(self._before(start))
            start, end = (
                (start - len(self.newline), end) if end == len(self.text) else (start, self.text.index("\n", end) + 1)
            )
        return self._splice(start, end, "")

    def _splice(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new + self.text[end:]

    def _joined(self, lines: list[str], lead: int) -> str:
        return (self.newline + " " * self._column(lead)).join(lines)

    def _before(self, index: int) -> str:
        return self.text[self.text.rfind("\n", 0, index) + 1 : index].removeprefix("\ufeff")

    def _column(self, index: int) -> int:
        return len(self._before(index))

    def _line_end(self, index: int) -> int:
        found = re.compile(r"\r?\n").search(self.text, index)
        return found.start() if found else len(self.text)


def _ancestors(node: _Node | None) -> Iterator[_Node]:
    while node is not None:
        yield node
        node = node.parent


def _indented_block(text: str, place: Place) -> tuple[int, int]:
    """Return the span of a definition that a template holds as a block of text."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    start = end = sum(map(len, lines[: place.line - 1]))
    for line in lines[place.line - 1 :]:
        if line[: place.column - 1].strip() or re.fullmatch(r"\s*\w+\s*", line):  # a lone word ends a heredoc
            break
        end += len(line)
    return start, end


def _read(text: str, start: int, end: int) -> _Node:
    # The parser in Python counts characters, as slices do. It refuses the tabs that JSON allows.
    events: Iterator[Any] = yaml.parse(text[start:end].replace("\t", " "), yaml.BaseLoader)
    anchors: dict[str, _Node] = {}

    def read(event: Any, path: KeyPath, parent: _Node | None, key: Any = None) -> _Node:
        first, last = start + event.start_mark.index, start + event.end_mark.index
        if key is not None:
            lead, after_lead = start + key.start_mark.index, text.find(":", start + key.end_mark.index) + 1
        elif parent is not None and parent.block:
            dashes = re.compile(r"(?m)^[ -]*-(?=\s)")
            lead = max((each.end() - 1 for each in dashes.finditer(text, since(parent), first)), default=first)
            after_lead = lead + 1
        else:
            lead = after_lead = first
        node = _Node(path, first, first + len(text[first:last].rstrip()), lead, after_lead, parent)
        if isinstance(event, yaml.AliasEvent):
            node.alias_of = anchors.get(str(event.anchor))
            return node
        if event.anchor:
            anchors[event.anchor] = node
        if isinstance(event, yaml.CollectionStartEvent):
            node.block = not event.flow_style
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                named = isinstance(event, yaml.MappingStartEvent)
                step = getattr(inner, "value", "") if named else len(node.children)
                child = read(next(events) if named else inner, (*path, step), node, inner if named else None)
                node.children[step], node.end = child, child.end
            if not node.block:
                node.end = start + inner.end_mark.index  # type: ignore[union-attr]
        return node

    def since(sequence: _Node) -> int:
        return text.rfind("\n", 0, sequence.end if sequence.children else sequence.start) + 1

    return read(next(event for event in events if isinstance(event, yaml.NodeEvent)), (), None)


def _is_collection(value: Json) -> bool:
    """Whether a value takes lines of its own. A list of scalars, such as error codes, does not."""
    if isinstance(value, list):
        return any(isinstance(each, dict | list) for each in value)
    return isinstance(value, dict) and bool(value)


def _entry(key: str | int, value: Json) -> list[str]:
    """Return the lines of a key with its value, or of a list's item."""
    head = "-" if isinstance(key, int) else f"{_scalar(key)}:"
    if not _is_collection(value):
        return [f"{head} {_scalar(value)}"]
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    lines = [f"  {line}" for each in entries for line in _entry(*each)]
    return [head + lines[0][1:], *lines[1:]] if isinstance(key, int) else [head, *lines]


def _scalar(value: Json) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z$][\w.$/-]*( [\w.$/-]+)*", value)
    # Quoted also if YAML 1.1 would misread it, since the service's parser may be of that age.
    return value if plain and yaml.safe_load(value) == value else _json(value)


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
