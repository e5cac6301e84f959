"""Times as histories write them, to and from seconds since 1970."""

import re
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = 32_503_680_000.0  # the year 3000
EARLIEST_CALENDAR = 5e8  # 1985: a smaller number counts from the start of a run, not from 1970

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ]+(\d\d?)(:\d\d:\d\d(?:[.,]\d+)?) ?(.*)")


def moment_of(text: str) -> datetime:
    """Read a date and time that begins with the year and has seconds, or raise ValueError."""
    parts = _YEAR_FIRST.fullmatch(text)
    if parts is None:
        raise ValueError(text)
    year, month, day, hour, rest, zone = parts.groups()
    zone = "Z" if zone in ("UTC", "GMT", "z") else zone
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{zone}")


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
