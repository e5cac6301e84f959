"""Numbers and lists as sentences give them: with a unit, and with no more digits than a reader can use."""

import math
from collections.abc import Iterable

UNKNOWN = "unknown"
_MOST_DECIMALS = 9
# Each unit, its seconds, and the least time that is written in it. Timeouts are typed in seconds, so those go far.
_LONG_UNITS = (("days", 86_400, 2 * 86_400), ("hours", 3600, 2 * 3600), ("min", 60, 1000))


def number(value: float, digits: int = 3) -> str:
    """Write so many significant digits, but the whole of a large number, and never an exponent."""
    if not math.isfinite(value):
        return UNKNOWN if math.isnan(value) else "no limit"
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return _trimmed(value, min(max(decimals, 0), _MOST_DECIMALS + 3))


def percent(share: float, *others: float) -> str:
    """Write a share with enough digits to tell it from 0%, from 100%, and from each of ``others``, such as a target."""
    if math.isnan(share):
        return UNKNOWN
    nearest = 100 * min(abs(share), abs(1 - share))
    decimals = min(max(1, 1 - math.floor(math.log10(nearest))), _MOST_DECIMALS) if nearest else 0
    rivals = [100 * other for other in others if not math.isclose(other, share)]
    while decimals < _MOST_DECIMALS and any(round(100 * share, decimals) == round(each, decimals) for each in rivals):
        decimals += 1
    return f"{_trimmed(100 * share, decimals)}%"


def stated_percent(share: float) -> str:
    """Write a share that the user gave, such as a target, with all its digits."""
    return f"{number(100 * share, 10)}%"


def points(difference: float) -> str:
    """Write a difference of two shares in percentage points, with its sign."""
    return f"{'+' if difference > 0 else ''}{number(100 * difference, 2 if abs(difference) < 0.1 else 3)}"


def duration(seconds: float, digits: int = 3) -> str:
    """Write a time in the unit that suits it: "9.9 ms", "2.46 s", "55.5 min" or "2 days"."""
    if not math.isfinite(seconds):
        return number(seconds)
    for unit, length, least in _LONG_UNITS:
        if abs(seconds) >= least:
            return f"{number(seconds / length, digits)} {unit}"
    if 1e-7 < abs(seconds) < 0.1:
        return f"{number(1000 * seconds, digits)} ms"
    return f"{number(round(seconds, 7), digits)} s"


def stated_duration(seconds: float) -> str:
    """Write a time that the user gave, such as a timeout, without rounding it."""
    for unit, length, least in _LONG_UNITS:
        if abs(seconds) >= least and seconds % length == 0:
            return f"{number(seconds / length, 10)} {unit}"
    return f"{number(seconds, 10)} s" if math.isfinite(seconds) else number(seconds)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(clauses: Iterable[str], most: int | None = None, word: str = "and") -> str:
    """Join clauses as a sentence would: "a, b and c", or past ``most`` of them, "a, b and 5 more"."""
    named = list(clauses)
    if most is not None and len(named) > most + 1:
        named[most:] = [f"{len(named) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def succeed(within: float | None) -> str:
    """Return the verb of a rate: "succeed", or "succeed within 10 s"."""
    return "succeed" if within is None else f"succeed within {stated_duration(within)}"


def _trimmed(value: float, decimals: int) -> str:
    text = f"{round(float(value), decimals) + 0.0:,.{decimals}f}"  # adding 0.0 turns -0.0 into 0.0
    return text.rstrip("0").rstrip(".") if "." in text else text
