"""A table whose columns have been recognised, whatever format it came in."""

from collections.abc import Callable, Mapping, Sequence
from math import isnan
from types import NoneType
from typing import Any, TypeVar

from fdlsim.common.errors import HistoryError
from fdlsim.common.values import show
from fdlsim.histories.readers import cells
from fdlsim.histories.readers.headings import Layout, plain, recognised

Cell = TypeVar("Cell")
FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class Sheet:
    """A table whose cells are read a column at a time. A bad cell is refused with its line.

    Attributes:
        lines: The number of each row, for messages.
        headings: Where each of our columns is, and its unit.
        cells: Each of those columns as it was saved, with None or "" for a blank.
        semicolons: Whether they stand between its cells, as where the decimal mark is a comma.
    """

    def __init__(
        self,
        file: str,
        header: Sequence[str],
        column_at: Callable[[int], Sequence[Any]],
        lines: Sequence[int],
        layout: Layout,
        semicolons: bool = False,
    ) -> None:
        self.file, self.header, self.lines, self.layout, self.semicolons = file, header, lines, layout, semicolons
        self.headings = recognised(header, layout)
        names = [plain(heading) for heading in header]
        for column, heading in self.headings.items():
            if names.count(names[heading.position]) > 1:
                raise HistoryError(f"{file}: two columns are headed {self.title(column)!r}, so {column} is ambiguous.")
        self.cells = {column: column_at(heading.position) for column, heading in self.headings.items()}

    def __contains__(self, column: str) -> bool:
        return column in self.headings

    def title(self, column: str) -> str:
        """Return what the table itself calls a column."""
        return self.header[self.headings[column].position]

    def refusal(self, row: int, message: str) -> HistoryError:
        return HistoryError(f"{self.file}:{self.lines[row]}: {message}")

    def read(self, column: str, convert: Callable[[Any], Cell], blank: Any = None, names: bool = False) -> list[Cell]:
        """Return a column, with ``blank`` for each empty cell. ``convert`` raises ValueError with what it must be."""
        if column not in self:
            return [blank] * len(self.lines)
        blanks, written = ("",) if names else cells.BLANKS, self.cells[column]

        def value_of(cell: Any) -> Any:
            try:
                if isinstance(cell, str):
                    return blank if cell.strip().casefold() in blanks else convert(cell.strip())
                return blank if cell is None else convert(cell)
            except (ValueError, OverflowError) as error:
                row = next(row for row, each in enumerate(written) if each is cell)
                raise self.refusal(row, f"{self.title(column)} is {show(str(cell))}, but {error}.") from None

        # Each different text is read once. Other cells cannot be told apart so, since 1, 1.0 and True are equal.
        if set(map(type, written)) <= {str, NoneType}:
            known = {cell: value_of(cell) for cell in dict.fromkeys(written)}
            return [known[cell] for cell in written]
        return [value_of(cell) for cell in written]

    def required(self, column: str, values: list[Any]) -> list[Any]:
        """Return what was read of a column, unless any of it is blank."""
        for row, value in enumerate(values):
            if value is None or (isinstance(value, float) and isnan(value)):
                raise self.refusal(row, f"this row has no {self.title(column) if column in self else column}.")
        return values

    def texts(self, column: str, names: bool = False) -> list[Any]:
        """With ``names``, a cell such as NA or None is a name and not a blank."""
        return self.read(column, cells.text, None, names)

    def counts(self, column: str) -> list[Any]:
        return self.read(column, cells.count)

    def errors(self) -> list[str | None]:
        return self.read("error", cells.error_code)

    def ids(self, column: str) -> list[str]:
        ids = self.required(column, self.read(column, cells.identifier, names=True))
        if padded := cells.padded_with_zeros(ids):
            raise self.refusal(ids.index(padded), f"{self.title(column)} is {padded!r}, but {cells.ROUNDED}.")
        return ids

    def choices(self, column: str, words: Mapping[str, Any]) -> list[Any]:
        """Return what ``words`` gives for each cell."""

        def convert(cell: Any) -> Any:
            word = plain(cells.text(cell))
            if word not in words:
                raise ValueError(f"it must be one of {', '.join(map(str, dict.fromkeys(words.values())))}")
            return words[word]

        return self.read(column, convert)

    def flags(self, column: str) -> list[Any]:
        return self.choices(column, FLAGS)
