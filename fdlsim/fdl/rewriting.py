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

_DASHES = re.compile(r"(?m)^[ -]*-(?=\s)")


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
                self._nodes = list(_Reader(text, start, end).root().walk())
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
        alias = self._alias_sharing(node, only_adds=bool(rest and node.children))
        if alias is not None and alias.alias_of is not None:
            text = self._replace(alias, lookup(self._whole, alias.alias_of.path))
        else:
            text = self._set_within(node, rest, value)
        if text == self.text:
            raise Unwritable
        return Source(text, self.place)

    def _alias_sharing(self, node: _Node, *, only_adds: bool) -> _Node | None:
        """Return the first alias whose value would change with the node's."""
        shared = set(_ancestors(node))
        if not only_adds:
            shared.update(node.walk())
        return next((each for each in self._nodes if each.alias_of in shared), None)

    def _set_within(self, node: _Node, rest: KeyPath, value: Json) -> str:
        if not rest:
            return self._remove(node) if value is ABSENT else self._replace(node, value)
        changed = edit(lookup(self._whole, node.path), rest, value)
        # A key that comes from a merge can be overridden, but not taken away.
        if node.children and lookup(changed, rest[:1]) is not ABSENT:
            return self._add(node, rest[0], changed[rest[0]])
        return self._replace(node, changed)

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


class _Reader:
    """Finds where each value is written, in the YAML that lies between two positions of a text."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self._offset = text, start
        # The parser in Python counts characters, as slices do. It refuses the tabs that JSON allows.
        self._events: Iterator[Any] = yaml.parse(text[start:end].replace("\t", " "), yaml.BaseLoader)
        self._anchors: dict[str, _Node] = {}

    def root(self) -> _Node:
        first = next(event for event in self._events if isinstance(event, yaml.NodeEvent))
        return self._node(first, path=(), parent=None)

    def _node(self, event: Any, path: KeyPath, parent: _Node | None, key: Any = None) -> _Node:
        start = self._offset + event.start_mark.index
        written = self._text[start : self._offset + event.end_mark.index].rstrip()
        lead, after_lead = self._lead(start, parent, key)
        node = _Node(path, start=start, end=start + len(written), lead=lead, after_lead=after_lead, parent=parent)
        if isinstance(event, yaml.AliasEvent):
            node.alias_of = self._anchors.get(str(event.anchor))
            return node
        if event.anchor:
            self._anchors[event.anchor] = node
        if isinstance(event, yaml.CollectionStartEvent):
            node.block = not event.flow_style
            self._read_children(node, is_mapping=isinstance(event, yaml.MappingStartEvent))
        return node

    def _lead(self, start: int, parent: _Node | None, key: Any) -> tuple[int, int]:
        """Return the span of the key and colon, or of the dash, before the value that begins at ``start``."""
        if key is not None:
            colon = self._text.find(":", self._offset + key.end_mark.index)
            return self._offset + key.start_mark.index, colon + 1
        if parent is None or not parent.block:
            return start, start
        # The parser does not report dashes. This one is the last since the line on which the previous item ended.
        line = self._text.rfind("\n", 0, parent.end if parent.children else parent.start) + 1
        dash = max((each.end() - 1 for each in _DASHES.finditer(self._text, line, start)), default=start)
        return dash, dash + 1

    def _read_children(self, node: _Node, *, is_mapping: bool) -> None:
        event: Any = next(self._events)
        while not isinstance(event, yaml.CollectionEndEvent):
            step: str | int
            if is_mapping:
                step = getattr(event, "value", "")
                child = self._node(next(self._events), (*node.path, step), node, key=event)
            else:
                step = len(node.children)
                child = self._node(event, (*node.path, step), node)
            node.children[step], node.end = child, child.end
            event = next(self._events)
        if not node.block:  # take in the closing bracket
            node.end = self._offset + event.end_mark.index  # type: ignore[union-attr]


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
