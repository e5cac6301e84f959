"""Tables as log exports and spreadsheets save them: finding the header, naming the columns and reading the cells."""

import csv
import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from statistics import median
from typing import Any, TypeVar

import pandas as pd

from fdlsim.common.errors import HistoryError
from fdlsim.common.values import show
from fdlsim.histories.times import EARLIEST_CALENDAR, moment_of, seconds_of
from fdlsim.results.export import FORMULA_STARTS

Cell = TypeVar("Cell")

# Each column, then its other names, best first. Case, spaces and punctuation do not count.
COLUMNS = {
    "replication": "",
    "execution": "executionname executionid runid workflowid",
    "state": "statename step stepname task taskname activity activityname activitytype",
    "item": "",
    "visit": "",
    "attempt": "attemptnumber try",
    "scheduled": "scheduledat scheduledtime scheduletime queuedat",
    "started": "startedat startedtime start starttime",
    "ended": "endedat endedtime end endtime finished finishedat stoppedtime",
    "duration": "latency elapsed",
    "outcome": "status",
    "error": "errorcode",
    "cause": "errormessage",
    "task_list": "",
    "worker": "",
    "work_ended": "",
    "timeout": "timeouttype",
    "took_effect": "",
    "flow": "flowname",
    **dict.fromkeys(("parent", "end_state", "type", "entered", "exited", "kind", "branch", "event_id", "time"), ""),
}
UNITS = {"s": 1.0, "ms": 1e-3, "days": 86400.0}
_SUFFIXES = {"ms": "ms", "millis": "ms", "milliseconds": "ms", "s": "s", "sec": "s", "seconds": "s", "utc": ""}
_TIMES = ("scheduled", "started", "ended", "duration")
_BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
# As a count since 1970 in any unit, a number of one of these lengths would be in the 1970s or after 2500.
_RUN_TOGETHER = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d(\d\d(\d{3}){0,2})?([.,]\d+)?")


def plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).casefold()


_SPELLINGS = {
    spelling + suffix: (column, rank, unit)
    for column, others in COLUMNS.items()
    for rank, spelling in enumerate([plain(column), *others.split()])
    for suffix, unit in {"": "", **(_SUFFIXES if column in _TIMES else {})}.items()
}


@dataclass(frozen=True)
class Layout:
    """What the user says of a table, where its cells cannot."""

    columns: Mapping[str, str] = field(default_factory=dict)  # ours to theirs
    time_format: str | None = None
    unit: str | None = None


class Sheet:
    """A table whose cells are read a column at a time. A bad cell is refused with its line."""

    def __init__(
        self, file: str, header: Sequence[Any], cells: Sequence[Sequence[Any]], lines: Sequence[int], layout: Layout
    ) -> None:
        """``cells`` holds a sequence for each heading."""
        self.file, self.header, self.lines, self.layout, self._cells = file, header, lines, layout, cells
        self._found = _recognised(header, layout)
        for column, (position, _) in self._found.items():
            if [*map(plain, header)].count(plain(header[position])) > 1:
                raise HistoryError(f"{file}: two columns are headed {header[position]!r}, so {column} is ambiguous.")
        self._clocks: dict[str, str] = {}
        self.semicolons = False  # between its cells, as where the decimal mark is a comma

    def __contains__(self, column: str) -> bool:
        return column in self._found

    def refusal(self, row: int, message: str) -> HistoryError:
        return HistoryError(f"{self.file}:{self.lines[row]}: {message}")

    def read(self, column: str, convert: Callable[[Any], Cell], blank: Any = None, names: bool = False) -> list[Cell]:
        """Return a column, with ``blank`` for each empty cell. ``convert`` raises ValueError with what it must be."""
        if column not in self._found:
            return [blank] * len(self.lines)
        position = self._found[column][0]
        blanks, known, values = ("",) if names else _BLANKS, dict[Any, Any](), []
        for row, cell in enumerate(self._cells[position]):
            try:
                if not isinstance(cell, str):
                    values.append(blank if cell is None else convert(cell))
                    continue
                if cell not in known:
                    known[cell] = blank if cell.strip().casefold() in blanks else convert(cell.strip())
                values.append(known[cell])
            except ValueError as error:
                raise self.refusal(row, f"{self.header[position]} is {show(str(cell))}, but {error}.") from None
        return values

    def texts(self, column: str, names: bool = False) -> list[Any]:
        """With ``names``, a cell such as NA or None is a name and not a blank."""
        return self.read(column, _text, None, names)

    def counts(self, column: str) -> list[Any]:
        return self.read(column, _count)

    def seconds(self, column: str) -> list[float]:
        """Return a column of times or of durations, with NaN for blanks."""
        if column not in self._found:
            return [math.nan] * len(self.lines)
        own_unit, comma = self._found[column][1], self._decimal_comma()
        scale = UNITS[own_unit or self.layout.unit or "s"]
        if column == "duration":
            return self.read(column, partial(self._duration, scale=scale, comma=comma), math.nan)
        # A unit that the durations need says nothing against times that are plainly counted from 1970.
        may_be_epoch = not own_unit and "duration" in self._found and not self._found["duration"][1]
        return self.read(column, partial(self._time, scale=scale, comma=comma, may_be_epoch=may_be_epoch), math.nan)

    def _duration(self, cell: Any, *, scale: float, comma: bool | None) -> float:
        if isinstance(cell, timedelta):
            seconds = cell.total_seconds()
        elif (number := self._plain_number(cell, comma)) is not None:
            seconds = number * scale
        else:
            raise ValueError("it must be a number. Head the column duration_ms for milliseconds")
        if not 0 <= seconds < EARLIEST_CALENDAR:
            raise ValueError("it is out of range")
        return seconds_of(seconds)

    def _time(self, cell: Any, *, scale: float, comma: bool | None, may_be_epoch: bool) -> float:
        if isinstance(cell, timedelta):
            seconds = cell.total_seconds()
        elif self.layout.time_format or (number := self._plain_number(cell, comma)) is None:
            return self._calendar(cell)
        else:
            _refuse_doubtful_time(cell, number)
            seconds = number if may_be_epoch and number >= EARLIEST_CALENDAR else number * scale
        if not 0 <= seconds < 1e20:
            raise ValueError("it is out of range")
        self._on_clock("a number of seconds" if seconds < EARLIEST_CALENDAR else "a time with a zone", cell)
        return seconds_of(seconds)

    def _plain_number(self, cell: Any, comma: bool | None) -> float | None:
        if comma is None and self.semicolons and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", str(cell)):
            raise ValueError("its point may mark decimals or thousands. Save the table with commas between cells")
        return _number(cell, comma)

    def _decimal_comma(self) -> bool | None:
        """Return whether the table's numbers have a decimal comma, or None if none of them tells."""
        for column in sorted(self._found.keys() & {*_TIMES, "entered", "time"}):
            for cell in self._cells[self._found[column][0]]:
                fractional = isinstance(cell, str) and re.fullmatch(r" *[\d.,]*\d[.,]\d+ *", cell)
                if fractional and not re.fullmatch(r" *[1-9]\d{0,2}([.,])\d{3}(\1\d{3})* *", cell):
                    return bool(cell.rfind(",") > cell.rfind("."))
        return None

    def _calendar(self, cell: Any) -> float:
        form = self.layout.time_format
        try:
            if not isinstance(cell, datetime):
                cell = datetime.strptime(_text(cell), form) if form else moment_of(str(cell))
            seconds = seconds_of(cell)
        except (ValueError, re.error):
            if form:
                raise ValueError(f"it does not fit the time format {form!r}") from None
            raise ValueError(
                "a time must be a number, or begin with the year and have seconds, as in 2024-06-24T02:58:42.043Z. "
                "Day and month are never guessed: for another order give a time format, such as '%d/%m/%Y %H:%M:%S'"
            ) from None
        self._on_clock("a time with a zone" if cell.tzinfo else "a time with no zone", cell)
        return seconds

    def _on_clock(self, clock: str, cell: Any) -> None:
        self._clocks.setdefault(clock, cell)
        if len(self._clocks) > 1:
            other, example = next(iter(self._clocks.items()))
            raise ValueError(f"that is {clock}, and {example} in the same table is {other}")

    def refuse_days(self, starts: list[float], ends: list[float]) -> None:
        """A spreadsheet's dates, shown as numbers, are days since 1900, and would pass for seconds."""
        lengths = [end - start for start, end in zip(starts, ends, strict=True) if end > start]
        if self.layout.unit is None and lengths and median(lengths) < 0.01:
            known = [start for start in starts if not math.isnan(start)]
            if 36_526 < min(known) <= max(known) < 73_051:
                raise HistoryError(f"{self.file}: times such as {known[0]} may be days or seconds. Give the unit.")


def _recognised(header: Sequence[Any], layout: Layout) -> dict[str, tuple[int, str]]:
    """Return the position and the unit of each column that is known."""
    spellings = _SPELLINGS | {
        plain(theirs): (ours, -1, "ms" if ours in _TIMES and re.search(r"[^a-z]ms\)?$|Ms$", theirs) else "")
        for ours, theirs in layout.columns.items()
    }
    known = [(spellings[name], position) for position, name in enumerate(map(plain, header)) if name in spellings]
    return {column: (position, unit) for (column, _, unit), position in sorted(known, reverse=True)}


def _text(cell: Any) -> str:
    text = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def _number(cell: Any, comma: bool | None) -> float | None:
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) and not isinstance(cell, bool) else None
    if _GROUPED.fullmatch(cell) and comma is None and cell.count(",") == 1:
        raise ValueError("its comma may mark decimals or thousands. Write it with a decimal point")
    if comma and re.fullmatch(r"[\d.]*\.\d*", cell) and not _GROUPED.fullmatch(cell.replace(".", ",")):
        raise ValueError("other numbers in this table have a decimal comma")
    text = cell.translate(str.maketrans(",.", ".,")) if comma else cell
    text = text.replace(",", "") if _GROUPED.fullmatch(text) else text
    return float(text) if _NUMBER.fullmatch(text) else None


def _refuse_doubtful_time(cell: Any, number: float) -> None:
    if number > 1e11 and _RUN_TOGETHER.fullmatch(_text(cell)):
        raise ValueError("it may be a date or a count since 1970. Give a time format, such as '%Y%m%d%H%M%S'")
    if isinstance(cell, str) and number > 1e6 and re.fullmatch(r"\d[.,]\d{1,6}E\+\d\d", cell):
        raise ValueError("a spreadsheet has rounded its digits away. Export the column as text")


def _count(cell: Any) -> int:
    number = _number(cell.replace(",0", ".0") if isinstance(cell, str) and len(cell) < 5 else cell, False)
    if number is None or not 0 <= number < 1e9 or number % 1:
        raise ValueError("it must be a whole number")
    return int(number)


def sheet_of_frame(frame: pd.DataFrame, file: str, layout: Layout) -> Sheet:
    """Rows are counted from 1 in messages."""
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    cells = [column.astype(object).where(column.notna(), None).tolist() for _, column in frame.items()]
    return Sheet(file, [*map(str, frame.columns)], cells, range(1, len(frame) + 1), layout)


def sheet_of_text(text: str, file: str, layout: Layout) -> Sheet:
    """The header is the first line that names two columns, and the delimiter is the one under which it names most."""
    source, skipped = io.StringIO(text, newline=""), 0
    for line in islice(source, 50):
        skipped += 1
        try:
            headers = {each: next(csv.reader([line], delimiter=each, skipinitialspace=True), []) for each in ",;\t|"}
        except csv.Error:
            continue
        delimiter = max(headers, key=lambda each: len(_recognised(headers[each], layout)))
        if len(_recognised(header := headers[delimiter], layout)) >= 2:
            break
    else:
        raise HistoryError(
            f"{file}: this is neither JSON nor a table whose header names columns such as state, started and ended. "
            f"It begins {show(text[:60])}. If its columns have other names, say which is which with columns."
        )
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    rows, lines, width = [], [], len(header)
    needed = max(position for position, _ in _recognised(header, layout).values())
    try:
        for row in reader:
            if row == header or not "".join(row).strip():
                continue
            lines.append(reader.line_num + skipped)
            if "".join(row[width:]).strip() or (len(row) <= needed and not text.endswith(("\n", "\r"))
                                                and lines[-1] > text.count("\n")):  # fmt: skip
                raise HistoryError(f"{file}:{lines[-1]}: this row has {len(row)} cells, but the header has {width}.")
            rows.append((row + [""] * width)[:width])
    except csv.Error as error:
        raise HistoryError(f"{file}:{reader.line_num + skipped}: {error}.") from None
    sheet = Sheet(file, header, list(zip(*rows, strict=True)) or [()] * width, lines, layout)
    sheet.semicolons = delimiter == ";"
    return sheet
