"""Times as histories write them, to and from seconds since 1970."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = 32_503_680_000.0  # the year 3000
EARLIEST_CALENDAR = 5e8  # 1985: a smaller number counts from the start of a run, not from 1970

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?Z?", re.ASCII)
_YEAR_FIRST = re.compile(
    r"""
    (?P<year>\d{4}) [-/.年]\s? (?P<month>\d\d?) [-/.月]\s? (?P<day>\d\d?)
    (?:日\s*|[T\s]+) (?:(?:星期|周)\w\s*)? (?P<half>[上下]午)? \s*
    (?P<hour>\d\d?) [:时時点] (?P<minute>\d\d|\d(?=分)) [:分] (?P<second>\d\d|\d(?=秒)) (?P<fraction>[.,]\d+)? 秒?
    \s? (?P<half_after>[AP]M|[上下]午)? \s? (?P<zone>.*)
    """,
    re.VERBOSE | re.IGNORECASE,
)


def moment_of(text: str) -> datetime:
    """Read a date and time that begins with the year and has seconds, or raise ValueError."""
    if _ISO.fullmatch(text):  # as nearly all are, and the rest of this takes several times as long
        return datetime.fromisoformat(text)
    found = _YEAR_FIRST.fullmatch(unicodedata.normalize("NFKC", text).upper())
    if found is None:
        raise ValueError(text)
    parts = found.groupdict("")
    hour = int(parts["hour"])
    if half := parts["half"] or parts["half_after"]:
        afternoon = half in ("PM", "下午")
        if hour > 12 and not afternoon:
            raise ValueError(text)
        hour = hour % 12 + (12 if afternoon else 0)
    zone = "Z" if parts["zone"] in ("UTC", "GMT") else re.sub(r"^(UTC|GMT)(?=[-+]\d\d)", "", parts["zone"])
    if zone and zone[0] not in "Z+-":
        raise ValueError(text)
    day = "{year}-{month:0>2}-{day:0>2}".format_map(parts)
    return datetime.fromisoformat(
        f"{day}T{hour:02}:{parts['minute']:0>2}:{parts['second']:0>2}{parts['fraction']}{zone}"
    )


def seconds_of(value: object) -> float:
    """Read ISO text, a datetime, or a count since 1970. No zone means UTC. Raises ValueError."""
    if isinstance(value, str):
        value = moment_of(value.strip())
    if isinstance(value, datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    elif isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e20:
        raise ValueError(value)
    else:
        while value > LATEST:  # milliseconds, microseconds or nanoseconds
            value /= 1000
    if not 0 <= value <= LATEST:
        raise ValueError(value)
    return float(value)


def cloudflow_time(start: datetime, seconds: float) -> str:
    moment = start.astimezone(UTC) + timedelta(milliseconds=round(seconds * 1000))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
