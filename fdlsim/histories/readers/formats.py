"""Finding the header and the rows of a table in each format: CSV, a workbook, JSON records, Parquet, a DataFrame."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from fdlsim.common.errors import HistoryError
from fdlsim.common.extras import require
from fdlsim.common.values import show
from fdlsim.histories.model import Remarks
from fdlsim.histories.readers import pages
from fdlsim.histories.readers.headings import Heading, Layout, plain, recognised
from fdlsim.histories.readers.request_logs import layout_for
from fdlsim.histories.readers.rows import kind_of
from fdlsim.histories.readers.sheets import Sheet

MOST_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
_TOTALS = ("total", "totals", "grandtotal", "合计", "总计", "汇总")

Rows = Iterable[tuple[int, Sequence[Any]]]  # each with its line


def _columns_in(header: Sequence[str], layout: Layout) -> dict[str, Heading]:
    return recognised(header, layout_for(header, layout))


def _sheet_of_rows(file: str, header: list[str], rows: Rows, layout: Layout, semicolons: bool = False) -> Sheet:
    """Leave out empty rows, the header where it comes again, and a last row of totals."""
    kept = {line: row for line, row in rows if row != header and any(map(str.strip, map(str, row)))}
    if kept and _is_total(kept[max(kept)], _columns_in(header, layout)):
        kept.popitem()
    columns = [column[1:] for column in zip_longest(header, *kept.values())]
    return Sheet(file, header, columns.__getitem__, list(kept), layout_for(header, layout), semicolons)


def _is_total(row: Sequence[Any], columns: Mapping[str, Heading]) -> bool:
    """A state may be called Total too, but then its row lacks nothing."""
    filled = {position: cell for position, cell in enumerate(row) if str(cell).strip()}
    needed = {columns[name].position for name in ("execution", "state", "outcome") if name in columns}
    return plain(filled[min(filled)]) in _TOTALS and not needed <= filled.keys()


def sheet_of_text(text: str, file: str, layout: Layout) -> Sheet:
    lines = io.StringIO(text, newline="").readlines()
    position, delimiter, header = _header_among(lines, file, layout)
    needed = max(heading.position for heading in _columns_in(header, layout).values()) + 1
    rows = list(_csv_rows(lines, position + 1, delimiter, len(header), file))
    for line, row in rows:
        cut_short = len(row) < needed and line == len(lines) and not text.endswith(("\n", "\r"))
        if "".join(row if cut_short else row[len(header) :]).strip():
            raise HistoryError(f"{file}:{line}: this row has {len(row)} cells, but the header has {len(header)}.")
    return _sheet_of_rows(file, header, rows, layout, semicolons=delimiter == ";")


def _header_among(lines: list[str], file: str, layout: Layout) -> tuple[int, str, list[str]]:
    """The header is the first line that names two columns, and the delimiter is the one under which it names most."""
    for position, line in enumerate(lines[:MOST_TITLE_LINES]):
        try:
            cut = {each: next(csv.reader([line], delimiter=each, skipinitialspace=True), []) for each in _DELIMITERS}
        except csv.Error:
            continue
        delimiter = max(cut, key=lambda each: len(_columns_in(cut[each], layout)))
        if len(_columns_in(cut[delimiter], layout)) >= 2:
            return position, delimiter, cut[delimiter]
    raise HistoryError(
        f"{file}: this is neither JSON nor a table whose header names columns such as state, started and ended. "
        f"It begins {show(lines[0][:60])}. If its columns have other names, say which is which with `columns=`."
    )


def _csv_rows(lines: list[str], first: int, delimiter: str, width: int, file: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row from ``lines[first]`` on, with the line on which it begins."""
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    begin = first
    try:
        for row in reader:
            end = first + reader.line_num
            # A later stray quote can close an open one, which makes one cell of the rows between them.
            if end - begin > 1 and all(line.count(delimiter) >= width - 1 for line in lines[begin:end]):
                raise csv.Error(f"it takes in the rows up to line {end}")
            yield begin + 1, row
            begin = end
    except csv.Error as error:
        raise HistoryError(
            f"{file}:{begin + 1}: a quote in this row is not closed at the end of its cell ({error}). "
            'Close it, and write a quote within a cell as "".'
        ) from None


def sheets_of_workbook(content: bytes, file: str, layout: Layout, remarks: Remarks) -> list[Sheet]:
    """Return the sheets that are tables of ours. A workbook often has others, with notes or charts."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise HistoryError(f"{file}: this is not a workbook that can be read: {error}.") from None
    found = []
    for name, grid in grids.items():
        if sheet := _sheet_of_grid(grid, f"{file}[{name}]", layout):
            found.append(sheet)
        elif grid:
            remarks.add(
                "Sheets were not read that have no header with state, and either started and ended or duration "
                "(`columns=` names other headings)",
                f"{file}[{name}]",
            )
    _refuse_unlike([sheet for sheet in found if kind_of(sheet) == "attempts"])
    return found


def _sheet_of_grid(grid: list[list[Any]], place: str, layout: Layout) -> Sheet | None:
    for line, row in enumerate(grid[:MOST_TITLE_LINES], 1):
        header = [str(cell) for cell in row]
        if kind_of(_sheet_of_rows(place, header, [], layout)):
            return _sheet_of_rows(place, header, enumerate(grid[line:], line + 1), layout)
    return None


def _refuse_unlike(sheets: list[Sheet]) -> None:
    """A sheet of averages has a state and a duration too, and its rows would pass for attempts."""
    for other in sheets[1:]:
        if differing := sorted(sheets[0].headings.keys() ^ other.headings.keys()):
            raise HistoryError(
                f"{sheets[0].file} and {other.file} both look like attempts, but only one has {', '.join(differing)}. "
                "Save the attempts in a file of their own, or give the sheets the same columns."
            )


def are_records(values: Sequence[Any], layout: Layout) -> bool:
    """Tell rows of a table from events and replies, by a file's first JSON values."""
    for value in values:
        if not isinstance(value, Mapping) or pages.holds_events(value):
            return False
        columns = _columns_in([str(key) for key, each in value.items() if not isinstance(each, dict | list)], layout)
        if "state" in columns and len(columns) >= 2:
            return True
    return False


def sheet_of_records(records: Sequence[Any], lines: Sequence[int], file: str, layout: Layout) -> Sheet:
    for line, record in zip(lines, records, strict=True):
        if not isinstance(record, Mapping):
            raise HistoryError(f"{file}:{line}: expected an object like the other attempts; found {show(record)}.")
    keys = list(dict.fromkeys(key for record in records for key in record))
    header = [pages.text_of(key) for key in keys]

    def column_at(position: int) -> list[Any]:
        return [_as_cell(record.get(keys[position])) for record in records]

    return Sheet(file, header, column_at, lines, layout_for(header, layout))


def _as_cell(value: Any) -> Any:
    if isinstance(value, str | dict | list):
        return pages.text_of(value or None)
    return None if isinstance(value, float) and math.isnan(value) else value


def sheet_of_frame(frame: pd.DataFrame, file: str, layout: Layout) -> Sheet:
    """Rows are counted from 1 in messages."""
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    header = [str(name) for name in frame.columns]

    def column_at(position: int) -> list[Any]:
        column = frame.iloc[:, position]
        return column.astype(object).where(column.notna(), None).tolist()

    return Sheet(file, header, column_at, range(1, len(frame) + 1), layout_for(header, layout))


def sheet_of_parquet(content: bytes, file: str, layout: Layout) -> Sheet:
    arrow = require("pyarrow", "parquet")
    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise HistoryError(f"{file}: this is not a Parquet file that can be read: {error}") from None
    return sheet_of_frame(frame, file, layout)
