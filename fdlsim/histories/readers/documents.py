"""The values of a JSON file, one at a time, so that a large file is never in memory as a whole."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TextIO

from fdlsim.common.errors import HistoryError

_CHUNK = 2**20  # characters
_BLANK = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class Document(NamedTuple):
    """A value at the top of a file, or an element of an array there."""

    value: Any
    line: int
    array: int = 0  # a number that the elements of one array share


def documents(beginning: str, rest: TextIO, file: str) -> Iterator[Document]:
    """A file may have one value, one a line, or one after another."""
    window, arrays = _Window(beginning, rest, file), 0
    while window.peek():
        if not window.skip("["):
            yield window.document()
            continue
        arrays += 1
        if window.skip("]"):
            continue
        yield window.document(arrays)
        while not window.skip("]"):
            if not window.skip(","):
                raise window.refusal("Expecting ',' delimiter", window.position)
            yield window.document(arrays)


def of_parsed(values: Iterable[Any]) -> Iterator[Document]:
    """Take values that have been parsed already as the lines of a file."""
    for line, value in enumerate(values, 1):
        if isinstance(value, list):
            yield from (Document(each, line, array=line) for each in value)
        else:
            yield Document(value, line)


class _Window:
    """The part of a file that is being decoded."""

    def __init__(self, beginning: str, rest: TextIO, file: str) -> None:
        self._text, self._rest, self._file = beginning, rest, file
        self.position = 0
        self._counted, self._line, self._column = 0, 1, 1  # a position, and where in the file that is

    def peek(self) -> str:
        """Pass over blanks, and return the next character, or none at the end of the file."""
        while True:
            self.position = _BLANK.match(self._text, self.position).end()  # type: ignore[union-attr]
            if self.position < len(self._text) or not self._read_more():
                return self._text[self.position : self.position + 1]

    def skip(self, mark: str) -> bool:
        found = self.peek() == mark
        if found:
            self.position += 1
        return found

    def document(self, array: int = 0) -> Document:
        self.peek()
        self._count_to(self.position)
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self.position)
            except json.JSONDecodeError as error:
                if not self._read_more():
                    raise self.refusal(error.msg, error.pos) from None
            except (RecursionError, ValueError) as error:
                raise HistoryError(f"{self._file}: this JSON cannot be read: {error}.") from None
            else:
                if end < len(self._text) or not self._read_more():  # a number might have gone on
                    self.position = end
                    return Document(value, self._line, array)

    def refusal(self, fault: str, position: int) -> HistoryError:
        self._count_to(position)
        hint = "" if self._text[position:].strip() else " The file ends too soon; fetch it again."
        return HistoryError(f"{self._file}:{self._line}:{self._column}: this is not JSON: {fault}.{hint}")

    def _read_more(self) -> bool:
        """Let go of what has been decoded. The rest grows fourfold, so a long value is decoded only a few times."""
        more = self._rest.read(max(_CHUNK, 3 * (len(self._text) - self.position)))
        if more:
            self._count_to(self.position)
            self._text = self._text[self.position :] + more
            self.position = self._counted = 0
        return bool(more)

    def _count_to(self, position: int) -> None:
        if breaks := self._text.count("\n", self._counted, position):
            self._line += breaks
            self._column = position - self._text.rindex("\n", self._counted, position)
        else:
            self._column += position - self._counted
        self._counted = position
