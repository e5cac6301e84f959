"""One cell of a table as text or a number. Each reader raises ValueError with what is wrong with the cell."""

import re
from collections.abc import Iterable
from typing import Any

from fdlsim.results.export import FORMULA_STARTS

BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n"}
ROUNDED = "a spreadsheet has rounded its digits away. Export the table again, with this column as text"
_SPREADSHEET_DIGITS = 15  # all that it keeps of a number

_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，", "0123456789.,")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SPACED = re.compile(r"[1-9]\d{0,2}([ \xa0\u202f'’]\d{3})+([.,]\d*)?")
# As a count since 1970 in any unit, a number of one of these lengths would be in the 1970s or after 2500.
_RUN_TOGETHER = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d(\d\d(\d{3}){0,2})?([.,]\d+)?")


def text(cell: Any) -> str:
    """Undo what a spreadsheet does to a whole number, and what an export does to a name that looks like a formula."""
    written = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    return written[1:] if written.startswith("'") and written[1:].startswith(FORMULA_STARTS) else written


def identifier(cell: Any) -> str:
    """Refuse an id that has been a floating-point number, since several ids round to the same one."""
    too_long = isinstance(cell, float) and abs(cell) >= 10**_SPREADSHEET_DIGITS
    if too_long or _SCIENTIFIC.fullmatch(str(cell)):
        raise ValueError(ROUNDED)
    return _code(cell)


def _code(cell: Any) -> str:
    """pandas writes 500 as 500.0 in a column that has blanks."""
    written = text(cell)
    whole = written.removesuffix(".0")
    return whole if whole.isdecimal() else written


def padded_with_zeros(ids: Iterable[str]) -> str | None:
    """Return one of the ids if a spreadsheet has written them out in full, with zeros for the digits that it lost."""
    long = sorted(each for each in set(ids) if len(each) > _SPREADSHEET_DIGITS and each.isdecimal())
    lost = "".join(each[_SPREADSHEET_DIGITS:] for each in long)
    if len(lost) < 3 or lost.strip("0"):  # a zero or two may be chance
        return None
    # Ids whose zeros begin sooner were made so, as milliseconds that are written as nanoseconds are.
    return next((each for each in long if each[_SPREADSHEET_DIGITS - 1] != "0"), None)


def error_code(cell: Any) -> str | None:
    code = _code(cell)
    return None if re.fullmatch(r"0+([.,]0+)?|false|ok|无", code, re.IGNORECASE) else code


def number(cell: Any, comma: bool | None) -> float | None:
    """Return None if it is no number. ``comma`` is whether the decimal mark is a comma, if that is known."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) and not isinstance(cell, bool) else None
    cell = cell if cell.isascii() else cell.translate(_FULL_WIDTH)
    if _SPACED.fullmatch(cell):
        return float(re.sub(r"[^\d.]", "", cell.replace(",", ".")))
    if _GROUPED.fullmatch(cell) and comma is None and cell.count(",") == 1:
        raise ValueError("its comma may mark decimals or thousands. Write it with a decimal point")
    if comma and re.fullmatch(r"[\d.]*\.\d*", cell) and not _GROUPED.fullmatch(cell.replace(".", ",")):
        raise ValueError("other numbers in this table have a decimal comma")
    written = cell.translate(str.maketrans(",.", ".,")) if comma else cell
    written = written.replace(",", "") if _GROUPED.fullmatch(written) else written
    return float(written) if _NUMBER.fullmatch(written) else None


def has_decimal_comma(cells: Iterable[Any]) -> bool | None:
    """Go by the first number that tells. Return None if none does."""
    for cell in cells:
        fractional = isinstance(cell, str) and re.fullmatch(r" *[\d.,]*\d[.,]\d+ *", cell)
        if fractional and not re.fullmatch(r" *[1-9]\d{0,2}([.,])\d{3}(\1\d{3})* *", cell):
            return bool(cell.rfind(",") > cell.rfind("."))
    return None


def count(cell: Any) -> int:
    found = number(cell.replace(",0", ".0") if isinstance(cell, str) and len(cell) < 5 else cell, False)
    if found is None or not 0 <= found < 1e9 or found % 1:
        raise ValueError("it must be a whole number")
    return int(found)


def refuse_doubtful_time(cell: Any, value: float) -> None:
    if value > 1e11 and _RUN_TOGETHER.fullmatch(text(cell)):
        raise ValueError("it may be a date or a count since 1970. Give `time_format=`, such as '%Y%m%d%H%M%S'")
    if isinstance(cell, str) and value > 1e6 and re.fullmatch(r"\d[.,]\d{1,6}E\+\d\d", cell):
        raise ValueError(ROUNDED)
