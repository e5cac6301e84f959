"""The unit of a setting, as its address tells it."""

import re

from fdlsim.common.wording import number, stated_duration, stated_percent

_SHARE = re.compile(r"^activities\b.*(\.errors[.\[].*|\.lost|\.crash)$")


def is_time(address: str) -> bool:
    last = re.split(r"[.\]]", address)[-1].lower()
    if any(word in last for word in ("timeout", "seconds", "duration")) or ".timeouts." in address:
        return True
    return last == "cold_start" or (last == "per" and "rate_limits." in address)


def with_unit(address: str, value: float) -> str:
    """Write a setting's value in full, such as "20 s", "5%" or "4 a second"."""
    if is_time(address):
        return stated_duration(value)
    if _SHARE.search(address):
        return stated_percent(value)
    return number(value, 10) + (" a second" if address.endswith("arrivals.rate") else "")
