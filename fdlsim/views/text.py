"""Names and numbers as they are written in every view."""

import math
import re
import textwrap

from fdlsim.common.errors import FdlsimError

# XML refuses most of these, and the rest would break a line or reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class ViewError(FdlsimError, ValueError):
    """What was given cannot be shown in the way that was asked for."""


def printable(text: object, most: int | None = None) -> str:
    """Return one line with control characters spelt out. A long one loses its middle, since names differ at the end."""
    line = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
    return line if most is None or len(line) <= most else f"{line[: most - most // 3 - 1]}…{line[-(most // 3) :]}"


def wrapped(text: str, width: int, most_lines: int) -> list[str]:
    lines = textwrap.wrap(printable(" ".join(text.split())), width, break_on_hyphens=False)
    return lines if len(lines) <= most_lines else [*lines[: most_lines - 1], f"{lines[most_lines - 1]}…"]


def seconds(value: float, digits: int = 4) -> str:
    return f"{value:,.0f} s" if abs(value) >= 999.5 else f"{value:.{digits}g} s"


def percent(share: float) -> str:
    """Write a share so that nothing short of all reads as 100%, and nothing but none as 0%."""
    nearest = min(abs(share), abs(1 - share))
    if not nearest > 0:
        return "unknown" if math.isnan(share) else f"{share:.0%}"
    return f"{share:.{max(1, min(8, -1 - math.floor(math.log10(nearest))))}%}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
