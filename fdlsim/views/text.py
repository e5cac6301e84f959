"""Names as they are written in every view."""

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
