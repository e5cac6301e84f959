"""YAML or JSON text to plain JSON values that remember where they were written."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn

import orjson
import yaml

from fdlsim.common import limits
from fdlsim.common.errors import DefinitionError, Place, Problem
from fdlsim.common.units import full_width_hint
from fdlsim.common.values import Json, fits, show

KeyPath = tuple[str | int, ...]

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_TOO_DEEP = f"this is nested more than {limits.NESTING} deep, which is fdlsim's limit."
_SLIPS = (
    (r"^```", "Remove the Markdown fence."),
    (r"^[ \t]*/[/*]", "A comment starts with '#' in YAML, and JSON has none."),
    (r":[\xa0\u3000]", "Put a plain colon and a plain space after a key."),
)
_QUOTED_OR_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|#.*""")
_TEMPLATE_TAG = re.compile(r"![A-Z][A-Za-z0-9:]*")
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq", "merge")}
_TEXT_TAGS = {"tag:yaml.org,2002:str", "tag:yaml.org,2002:timestamp"}
# What JSON allows and libyaml does not. An escaped backslash is matched only so that it is stepped over.
_JSON_ONLY = re.compile(r"\\\\|\\u[dD][89abAB]..\\u....|[\t\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class _Spot(NamedTuple):
    """Where one value starts, from 0. Spots form a flat table, so that aliases share them and pickling is shallow."""

    line: int
    column: int
    children: dict[str | int, tuple[int, int]]  # to the spots of a key and of its value
    literal_block: bool = False


@dataclass(frozen=True)
class _Origin:
    """Where parsed text lies in its file: all of it, or one string within it."""

    file: str
    line: int = 0
    column: int = 0
    aligned: bool = True  # False for a quoted string, whose lines are not the file's

    def place(self, line: int, column: int) -> Place:
        if not self.aligned:
            line = column = 0
        return Place(self.file, self.line + line + 1, self.column + column + 1)


@dataclass(frozen=True, eq=False)
class Document:
    """A parsed file. Aliased parts of ``value`` are one object, so it must not be changed in place."""

    value: Json
    text: str = field(repr=False)  # of the whole file
    _origin: _Origin = field(repr=False)
    _spots: list[_Spot] = field(repr=False)
    _root: int = field(repr=False)

    @property
    def file(self) -> str:
        return self._origin.file

    def place(self, path: KeyPath = (), *, key: bool = False) -> Place:
        """Return where the value at ``path``, or its key, is written; if it is absent, its nearest ancestor."""
        spot = self._spots[self._find(path, key)]
        return self._origin.place(spot.line, spot.column)

    def part(self, path: KeyPath) -> "Document":
        """Return the document that is the value at ``path``."""
        value = self.value
        for step in path:
            value = value[step]
        return replace(self, value=value, _root=self._find(path))

    def holding(self, value: Json) -> "Document":
        """Return a document with an edited value and the same places."""
        return Document(value, self.text, self._origin, self._spots, self._root)

    def embedded(self, text: str) -> "Document":
        """Parse ``text``, which stands for this document's own string, so that places point into the file."""
        spot, start = self._spots[self._root], self.place()
        origin = _Origin(self.file, start.line - 1, start.column - 1, aligned=False)
        if spot.literal_block and self._origin.aligned:
            first = next((line for line in self.text.splitlines()[start.line :] if line.strip()), "")
            origin = _Origin(self.file, start.line, len(first) - len(first.lstrip(" ")))
        return replace(_parse(text, origin), text=self.text)

    def _find(self, path: KeyPath, key: bool = False) -> int:
        found = named = self._root
        for step in path:
            child = self._spots[found].children.get(step)
            if child is None:
                return found
            named, found = child
        return named if key else found


def read_text(path: str | os.PathLike[str]) -> str:
    """Return the text of a UTF-8 file, or raise ``DefinitionError``."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limits.FILE_BYTES + 1)
    except UnicodeDecodeError as error:
        reason = f"it is not UTF-8 text (it holds the byte {error.object[error.start]:#04x}). Save it as UTF-8"
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    else:
        _check_size(text, Place(os.fspath(path), 1, 1))
        return text
    raise DefinitionError([Problem(Place(os.fspath(path), 1, 1), f"cannot read this file: {reason}.")])


def parse_document(text: str, file: str) -> Document:
    """Parse YAML 1.2 or JSON, or raise ``DefinitionError``. ``file`` is only a name for messages.

    Keys are always text. A template's tag stays in the value: ``!Ref a`` is the text ``"!Ref a"``, and ``!Sub [...]``
    is ``{"Fn::Sub": [...]}``. An empty document's value is None.
    """
    return _parse(text.removeprefix("\ufeff"), _Origin(file))


def _check_size(text: str, place: Place) -> None:
    if len(text) > limits.FILE_BYTES:
        raise DefinitionError([Problem(place, f"this is larger than fdlsim reads ({limits.FILE_BYTES >> 20} MiB).")])


def _parse(text: str, origin: _Origin) -> Document:
    _check_size(text, origin.place(0, 0))
    builder = _Builder(origin)
    try:
        root = builder.build(_Parser(_as_yaml(text)))
    except yaml.MarkedYAMLError as error:
        builder.stop(error.problem_mark, _explain(error, text))
    except (yaml.YAMLError, UnicodeError):
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        before = text[: odd.start() if odd else 0].split("\n")
        place = origin.place(len(before) - 1, len(before[-1]))
        message = f"YAML does not allow the character {odd[0] if odd else ''!r}. Remove it, or save the file as UTF-8."
        raise DefinitionError([Problem(place, message)]) from None
    if builder.problems:
        raise DefinitionError(builder.problems)
    return Document(root.value, text, origin, builder.spots, root.spot)


def _as_yaml(text: str) -> str:
    """Respell the little of JSON that is not also YAML to libyaml."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return text

    def respell(match: re.Match[str]) -> str:
        if match[0] in ("\\\\", "\t"):
            return match[0].replace("\t", " ")
        character = orjson.loads(f'"{match[0]}"')
        return f"\\U{ord(character):08x}"

    return _JSON_ONLY.sub(respell, text)


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    if "nesting depth" in str(error.problem):  # libyaml scans ahead, and may meet its own limit first
        return _TOO_DEEP
    message = f"this is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context})"
    lines = text.split("\n")
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(lines)]
    return f"{message}. {_advice(lines, marks)}"


def _advice(lines: list[str], marks: list[int]) -> str:
    """Guess at the slip behind a YAML error, from the lines that it points at and the line before each."""
    nearby = [line for mark in marks for line in lines[max(mark - 1, 0) : mark + 1]]
    for pattern, advice in _SLIPS:
        if any(re.search(pattern, line) for line in nearby):
            return advice
    if hint := full_width_hint(_QUOTED_OR_COMMENT.sub("", "\n".join(nearby))):
        return hint.lstrip()
    indents = "".join(lines[mark].removesuffix(lines[mark].lstrip()) for mark in marks)
    if odd := indents.replace(" ", "").replace("\r", ""):
        return f"Indent with plain spaces, not {odd[0]!r}."
    return "Check the indentation, and quote a value that holds ': ' or starts with punctuation."


@dataclass(slots=True)
class _Node:
    value: Json
    spot: int
    size: int = 1  # with aliases expanded
    height: int = 0
    text: str | None = None  # a scalar as written, which is what a key is
    merges: bool = False  # the key `<<`


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not been read."""

    node: _Node
    event: Any
    key: _Node | None = None
    merged: tuple[_Node, ...] = ()


class _Builder:
    """Builds values from parser events with a stack of its own: PyYAML's composers recurse, and the C one crashes."""

    def __init__(self, origin: _Origin) -> None:
        self.origin = origin
        self.spots: list[_Spot] = []
        self.problems: list[Problem] = []
        self.anchors: dict[str, _Node] = {}
        self.stack: list[_Open] = []
        self.size = 0

    def report(self, mark: Any, message: str) -> None:
        self.problems.append(Problem(self.origin.place(mark.line, mark.column), message))

    def stop(self, mark: Any, message: str) -> NoReturn:
        self.report(mark, message)
        raise DefinitionError(self.problems) from None

    def build(self, parser: Any) -> _Node:
        self.spots.append(_Spot(0, 0, {}))
        root = _Node(None, 0)
        for event in iter(parser.get_event, None):
            match type(event):
                case yaml.ScalarEvent:
                    node = self.scalar(event)
                case yaml.MappingStartEvent | yaml.SequenceStartEvent:
                    self.open(event)
                    continue
                case yaml.MappingEndEvent | yaml.SequenceEndEvent:
                    node = self.close()
                case yaml.AliasEvent:
                    node = self.alias(event)
                case _:
                    continue
            if self.size > limits.VALUES:
                message = f"this holds more than {limits.VALUES:,} values, aliases expanded, which is fdlsim's limit."
                self.stop(event.start_mark, message)
            if self.stack:
                self.add(self.stack[-1], node)
            elif root.value is None:
                root = node
            elif node.value is not None:
                self.stop(self.spots[node.spot], "a second YAML document starts here. Keep one to a file.")
        return root

    def spot(self, event: Any, literal_block: bool = False) -> int:
        self.spots.append(_Spot(event.start_mark.line, event.start_mark.column, {}, literal_block))
        return len(self.spots) - 1

    def scalar(self, event: Any) -> _Node:
        text, tag = event.value, event.tag
        if (tag is None and not event.style) or tag in _CORE_TAGS:
            value = _WORDS[text] if text in _WORDS else self.number_or_text(event)
        elif tag is None or tag in _TEXT_TAGS:
            value = text
        else:
            self.check_tag(event)
            value = f"{tag} {text}"
        size = 1 + len(text) // limits.CHARACTERS_A_VALUE
        self.size += size
        node = _Node(value, self.spot(event, event.style == "|"), size, 0, text, text == "<<" and not event.style)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def number_or_text(self, event: Any) -> Json:
        text = event.value
        match = _NUMBER.fullmatch(text)
        if match is None:
            return text
        if match.lastgroup and len(text) < 400:
            number = float(text) if match["real"] else int(text, 0 if match["based"] else 10)
            if fits(number):
                return number
        self.report(event.start_mark, f"{show(text)} is not a number that JSON can hold. Quote it if it is text.")
        return None

    def check_tag(self, event: Any) -> None:
        # An unquoted `! $Input.ok` is a tag to YAML, and dropping it would turn the condition round.
        if not _TEMPLATE_TAG.fullmatch(event.tag):
            self.report(event.start_mark, f"YAML reads {show(event.tag)} as a tag. Quote a value that starts with '!'.")

    def alias(self, event: Any) -> _Node:
        node = self.anchors.get(event.anchor)
        if node is None:
            self.stop(event.start_mark, f"*{event.anchor} names no finished anchor. Quote it if it is text.")
        self.size += node.size
        self.check_depth(event, node.height)
        return node

    def check_depth(self, event: Any, more: int) -> None:
        if len(self.stack) + more > limits.NESTING:
            self.stop(event.start_mark, _TOO_DEEP)

    def open(self, event: Any) -> None:
        self.check_depth(event, 2 if event.tag else 1)
        self.size += 1
        value: Json = {} if isinstance(event, yaml.MappingStartEvent) else []
        self.stack.append(_Open(_Node(value, self.spot(event), height=1), event))

    def close(self) -> _Node:
        done = self.stack.pop()
        node, event = done.node, done.event
        for source in done.merged:
            self.merge(node, source.value, source.spot)
        if event.tag and event.tag not in _CORE_TAGS:
            self.check_tag(event)
            key = "Fn::" + event.tag[1:].removeprefix("Fn::")
            inner, node = node, _Node({key: node.value}, self.spot(event), node.size, node.height + 1)
            self.spots[node.spot].children[key] = (node.spot, inner.spot)
            self.check_depth(event, node.height)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def merge(self, node: _Node, source: Json, spot: int) -> None:
        inside = self.spots[spot].children
        sources = [(each, inside[k][1]) for k, each in enumerate(source)] if isinstance(source, list) else None
        for mapping, where in [(source, spot)] if sources is None else sources:
            if not isinstance(mapping, dict):
                self.report(self.spots[where], f"'<<' merges mappings, but this is {show(mapping)}.")
                continue
            for key, value in mapping.items():
                if key not in node.value:
                    node.value[key] = value
                    self.spots[node.spot].children[key] = self.spots[where].children[key]

    def add(self, parent: _Open, node: _Node) -> None:
        container, key = parent.node, parent.key
        container.size += node.size
        if node.height >= container.height:
            container.height = node.height + 1
        children = self.spots[container.spot].children
        if isinstance(container.value, list):
            children[len(container.value)] = (node.spot, node.spot)
            container.value.append(node.value)
            return
        if key is None:
            parent.key = node
            return
        parent.key = None
        if key.merges:
            parent.merged += (node,)
        elif key.text is None:
            self.report(self.spots[key.spot], "a key must be text. Quote a placeholder such as {{name}}.")
        elif "：" in key.text and node.text == "" and node.value is None:  # that was meant as its colon
            self.report(self.spots[key.spot], f"the key {show(key.text)} has no value.{full_width_hint('：')}")
        elif key.text in children:
            first = self.spots[children[key.text][0]]
            line = self.origin.place(first.line, first.column).line
            self.report(self.spots[key.spot], f"the key {show(key.text)} is already on line {line}. Keep one of them.")
        else:
            children[key.text] = (key.spot, node.spot)
            container.value[key.text] = node.value
