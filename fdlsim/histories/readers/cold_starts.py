"""Which of a table's attempts waited for an instance of their function to start, and for how long."""

from math import isnan
from typing import NamedTuple

from fdlsim.histories.model import Remarks
from fdlsim.histories.readers import cells
from fdlsim.histories.readers.clocks import Clock
from fdlsim.histories.readers.sheets import FLAGS, Sheet


class ColdStart(NamedTuple):
    happened: bool
    seconds: float  # 0 if the table does not give them


def cold_starts(sheet: Sheet, remarks: Remarks) -> list[ColdStart]:
    if _holds_flags(sheet):
        flags, lengths = sheet.flags("cold_start"), [0.0] * len(sheet.lines)
    else:
        flags, lengths = sheet.flags("is_cold_start"), Clock(sheet).seconds("cold_start")
    found = []
    for line, is_cold, length in zip(sheet.lines, flags, lengths, strict=True):
        seconds = 0.0 if is_cold is False or isnan(length) else length
        if is_cold and not seconds:
            remarks.add("Cold starts whose length is not given have a cold_start of 0 s", f"{sheet.file}:{line}")
        found.append(ColdStart(bool(is_cold or seconds), seconds))
    return found


def _holds_flags(sheet: Sheet) -> bool:
    """A log's ``cold_start`` often says only whether there was one. An export's, beside ``work_ended``, is seconds."""
    if "cold_start" not in sheet or "work_ended" in sheet or sheet.headings["cold_start"].scale:
        return False
    return {each.casefold() for each in sheet.read("cold_start", cells.text, "no")} <= FLAGS.keys()
