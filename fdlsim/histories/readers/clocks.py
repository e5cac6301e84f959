"""A table's times and durations as seconds."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain
from math import isnan, nan
from statistics import median
from typing import Any

import numpy as np

from fdlsim.common.errors import HistoryError
from fdlsim.histories.readers import cells
from fdlsim.histories.readers.headings import LENGTH_COLUMNS, SCALES, TIME_COLUMNS, UNITS
from fdlsim.histories.readers.sheets import Sheet
from fdlsim.histories.times import EARLIEST_CALENDAR, moment_of, seconds_of

_WITH_UNIT = re.compile(r"([\d.,]+) ?([^\W\d]+)")
_STOPWATCH = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_PLAIN = re.compile(r"[-.0-9e]*")
_FINEST = 1e-6  # seconds; as fine as a float of today's seconds is


class Clock:
    """Reads the times of one table, which must all be of one kind.

    Attributes:
        assumed: The columns read so far whose numbers were taken for seconds, because nothing gave their unit.
    """

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.assumed: set[str] = set()
        self._kinds: dict[str, Any] = {}  # with an example of each
        numeric = sorted(sheet.cells.keys() & {*TIME_COLUMNS, "entered", "time"})
        self._comma = cells.has_decimal_comma(chain.from_iterable(sheet.cells[column] for column in numeric))

    def seconds(self, column: str) -> list[float]:
        """Return a column of times or of durations, with NaN for blanks."""
        convert = partial(self._duration if column in LENGTH_COLUMNS else self._time, column)
        return self._plain_seconds(column, convert) or self.sheet.read(column, convert, nan)

    def _plain_seconds(self, column: str, convert: Callable[[Any], float]) -> list[float] | None:
        """Read the usual column, of small numbers with a decimal point, all at once. Return None for any other."""
        sheet, written = self.sheet, self.sheet.cells.get(column, ())
        if self._comma or sheet.semicolons or sheet.layout.time_format or set(map(type, written)) != {str}:
            return None
        if not _PLAIN.fullmatch("".join(written)):
            return None
        scale = self._scale(column) or 1.0
        try:
            numbers = np.array([float(cell) if cell else nan for cell in written])
            if (numbers < 0).any() or (numbers >= EARLIEST_CALENDAR / max(scale, 1)).any():
                return None
            convert(next(filter(None, written), ""))  # what holds of one of them holds of all
        except ValueError:
            return None
        return (numbers * scale).tolist()  # type: ignore[no-any-return]

    def step(self, column: str, seconds: list[float]) -> float:
        """Return how finely a column is written: the longest round step of which all its values are multiples."""
        steps = {unit / 10.0**digits for unit in (1.0, self._scale(column) or 1.0) for digits in range(11)}
        known = [each for each in seconds if not isnan(each)]
        for step in sorted(steps, reverse=True):
            if step > _FINEST and all(abs(each - round(each / step) * step) < _FINEST / 2 for each in known):
                return step
        return _FINEST

    def refuse_days(self, starts: list[float], ends: list[float]) -> None:
        """A spreadsheet's dates, shown as numbers, are days since 1900, and would pass for seconds."""
        known = [start for start in starts if not isnan(start)]
        if not (self.assumed - {"duration"} and known and 36_526 < min(known) <= max(known) < 73_051):
            return
        lengths = [end - start for start, end in zip(starts, ends, strict=True) if end > start]
        if max(known) - min(known) < 366 and ("duration" in self.sheet or not lengths or median(lengths) < 0.01):
            raise HistoryError(f"{self.sheet.file}: times such as {known[0]} may be days or seconds. Give `unit=`.")

    def _scale(self, column: str) -> float | None:
        heading = self.sheet.headings.get(column)
        return (heading.scale if heading else None) or UNITS.get(self.sheet.layout.unit or "")

    def _scaled(self, column: str, number: float) -> float:
        if scale := self._scale(column):
            return number * scale
        if self.sheet.headings[column].doubtful:
            raise ValueError(f"its heading may give a unit that is not known. Give `unit=`: {', '.join(UNITS)}")
        if number < EARLIEST_CALENDAR:
            self.assumed.add(column)
        return number

    def _number(self, cell: Any) -> float | None:
        if self._comma is None and self.sheet.semicolons and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", str(cell)):
            raise ValueError("its point may mark decimals or thousands. Save the table with commas between cells")
        return cells.number(cell, self._comma)

    def _duration(self, column: str, cell: Any) -> float:
        number = self._number(cell)
        seconds = self._length(cell) if number is None else self._scaled(column, number)
        if not 0 <= seconds < EARLIEST_CALENDAR:
            raise ValueError("it is out of range")
        return seconds

    def _length(self, cell: Any) -> float:
        """Read a duration that has a unit of its own."""
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        if isinstance(cell, str | time) and (parts := _STOPWATCH.fullmatch(str(cell))):
            return int(parts[1]) * 3600 + int(parts[2]) * 60 + float(parts[3])
        if parts := _WITH_UNIT.fullmatch(str(cell)):
            number, scale = self._number(parts[1]), SCALES.get(parts[2].casefold())
            if number is not None and scale:
                return number * scale
        raise ValueError("it must be a number, or like 200 ms or 0:01:30")

    def _time(self, column: str, cell: Any) -> float:
        if isinstance(cell, timedelta):
            seconds = cell.total_seconds()
        elif self.sheet.layout.time_format or (number := self._number(cell)) is None:
            return self._calendar(cell)
        else:
            cells.refuse_doubtful_time(cell, number)
            seconds = number if self._counts_from_1970(column, number) else self._scaled(column, number)
        if not 0 <= seconds < 1e20:
            raise ValueError("it is out of range")
        self._note_kind("a number of seconds" if seconds < EARLIEST_CALENDAR else "a time with a zone", cell)
        try:
            return seconds_of(seconds)
        except ValueError:
            raise ValueError("it is out of range") from None

    def _counts_from_1970(self, column: str, number: float) -> bool:
        """A unit that the durations need says nothing against times that are plainly counted from 1970."""
        headings = self.sheet.headings
        unit_is_for_durations = "duration" in headings and not headings["duration"].scale
        return unit_is_for_durations and not headings[column].scale and number >= EARLIEST_CALENDAR

    def _calendar(self, cell: Any) -> float:
        form = self.sheet.layout.time_format
        try:
            if type(cell) is date:  # as a workbook gives midnight
                cell = datetime.combine(cell, time())
            elif not isinstance(cell, datetime):
                cell = datetime.strptime(cells.text(cell), form) if form else moment_of(str(cell))
            seconds = seconds_of(cell)
        except (ValueError, re.error):
            if form:
                raise ValueError(f"it does not fit the time format {form!r}") from None
            raise ValueError(
                "a time must be a number, or begin with the year and have seconds, as in 2024-06-24T02:58:42.043Z. "
                "Day and month are never guessed: for another order give `time_format=`, such as '%d/%m/%Y %H:%M:%S'"
            ) from None
        self._note_kind("a time with a zone" if cell.tzinfo else "a time with no zone", cell)
        return seconds

    def _note_kind(self, kind: str, cell: Any) -> None:
        self._kinds.setdefault(kind, cell)
        if len(self._kinds) > 1:
            other, example = next(iter(self._kinds.items()))
            raise ValueError(f"that is {kind}, and {example} in the same table is {other}")
