"""Times and shares as people type them: ``200ms``, ``2min``, ``5%``."""

import re
import reprlib
import unicodedata
from decimal import Decimal

_SECONDS_IN = {
    name: Decimal(length)
    for length, names in {
        "1e-9": "ns",
        "1e-6": "us µs μs",
        "1e-3": "ms msec millisecond milliseconds 毫秒",
        "1": "s sec secs second seconds 秒",
        "60": "m min mins minute minutes 分钟",
        "3600": "h hr hrs hour hours 小时",
        "86400": "d day days 天",
    }.items()
    for name in names.split()
}
# The exponent is short, so that no product overflows. Decimals keep 200ms exactly 0.2.
_QUANTITY = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)\s*(\D*)")
_FULL_WIDTH = {"：": "colon", "，": "comma", "％": "percent sign", "＝": "equals sign", "．": "point", "。": "point"}


def seconds(text: str) -> float:
    """Read a time such as ``200ms``, ``5 s`` or ``2min``. A bare number is in seconds. Raises ValueError."""
    number, unit = _split(text)
    length = _SECONDS_IN.get(unit.lower() or "s")
    if number is None or length is None or unit == "M":  # a capital M may be months
        raise _refusal(text, "a time, such as 5, 200ms, 5s or 2min")
    return float(number * length)


def share(text: str) -> float:
    """Read a share such as ``5%`` or ``0.05``. Raises ValueError."""
    number, unit = _split(text)
    if number is None or unit not in ("", "%"):
        raise _refusal(text, "a share, such as 0.05 or 5%")
    return float(number / 100 if unit else number)


def full_width_hint(text: str) -> str:
    """Return a sentence that names the full-width punctuation in the text, or "" if it has none."""
    for mark, name in _FULL_WIDTH.items():
        if mark in text:
            plain = "." if name == "point" else unicodedata.normalize("NFKC", mark)
            return f" {mark!r} is a full-width {name}: type {plain!r} instead."
    return ""


def _split(text: str) -> tuple[Decimal | None, str]:
    match = _QUANTITY.fullmatch(text.strip()) if len(text) < 100 else None
    return (Decimal(match[1]), match[2]) if match else (None, "")


def _refusal(text: str, wanted: str) -> ValueError:
    hint = full_width_hint(text)
    return ValueError(f"must be {wanted}, not {reprlib.repr(text)}" + (hint and f".{hint}"))
