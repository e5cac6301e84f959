"""The rows of a summary and the settings of a scenario, in a flow owner's words and with their units."""

import math

from fdlsim.common.addresses import format_address, parse_address
from fdlsim.common.settings import is_time, with_unit
from fdlsim.common.wording import duration, number, percent, points, stated_duration
from fdlsim.views.text import printable

RATES = ("success_rate", "on_time")
LATENCIES = ("mean", "p50", "p95", "p99", "p99.9")
_LABELS = {
    "success_rate": "Succeeded",
    "on_time": "On time",
    "misses": "Missed the target",
    "mean": "Mean duration",
    "p50": "Median duration",
    **{row: f"{row} duration" for row in ("p95", "p99", "p99.9")},
    "attempts": "Attempts per execution",
    "wasted_work": "Wasted work per execution",
    "repeated_effects": "Repeated effects",
    "cost": "Cost per million executions",
}
_TIMEOUTS = ("Timeout", "timeoutSeconds")


def label(row: str, within: float | None = None) -> str:
    """Return what a row of a summary is called."""
    if row == "on_time" and within is not None:
        return f"On time (within {stated_duration(within)})"
    return _LABELS.get(row, row)


def written(row: str, value: float) -> str:
    """Write a row's value with its unit."""
    row = row.removesuffix("_other_end")
    if not math.isfinite(value):
        return number(value)
    if row in (*RATES, "misses"):
        return percent(value)
    if row in (*LATENCIES, "wasted_work"):
        return duration(value)
    if row == "repeated_effects":
        return f"{number(1000 * value, 2)} in 1,000" if value else "none"
    return f"{number(1e6 * value)} USD" if row == "cost" else number(value)


def written_pair(row: str, a: float, b: float) -> tuple[str, str]:
    """Write two values of a row. Rates get the digits that tell them apart."""
    return (percent(a, b), percent(b, a)) if row in RATES else (written(row, a), written(row, b))


def written_change(row: str, difference: float) -> str:
    """Write a difference in a row, with its sign."""
    if difference == 0 or not math.isfinite(difference):
        return "none" if difference == 0 else number(difference)
    if row in RATES:
        return f"{points(difference)} points"
    return f"{'+' if difference > 0 else ''}{written(row, difference)}"


def interval(row: str, low: float, high: float) -> str:
    """Write a row's interval. It is empty where there is none."""
    if math.isnan(low) or math.isnan(high):
        return ""
    if high == math.inf:
        return f"{written(row, low)} or more"
    return span(written(row, low), written(row, high))


def span(low: str, high: str) -> str:
    """Write a range with its unit once: "2.4 to 2.5 s". It is empty if its ends read alike."""
    if low == high:
        return ""
    first, _, unit = ("0" if low == "none" else low).partition(" ")
    last = "0" if high == "none" else high
    return f"{first} to {last}" if unit == last.partition(" ")[2] or not unit else f"{low} to {last}"


def setting_name(address: str) -> str:
    """Return a setting as one would say it, such as "Charge's timeout". Rare ones keep their address."""
    match parse_address(address):
        case ("states", state, key) if key in _TIMEOUTS:
            return "every task's timeout" if state == "*" else f"{state}'s timeout"
        case ("flow", key) if key in _TIMEOUTS:
            return "the flow's timeout"
        case ("states", state, "Retry" | "retry", 0, "MaxAttempts" | "maxAttempts"):
            return f"{state}'s retries"
        case ("workers", pool) | ("workers", pool, "count"):
            return f"the number of {pool} workers"
        case ("arrivals", "rate"):
            return "the arrival rate"
        case ("activities", task, "scale") if task != "*":
            return f"the scale of {task}'s duration"
        case ("activities", task, "errors", code):
            return f"{task}'s rate of {code}"
        case ("activities", task, "lost"):
            return f"{task}'s rate of lost answers"
        case ("activities", task, "crash"):
            return f"{task}'s rate of crashes"
        case ("states" | "activities" | "functions" | "rate_limits", owner, *rest) if rest and owner != "*":
            return f"{owner}'s {format_address(tuple(rest))}"
    return address


def setting_label(address: str) -> str:
    """Return a setting's name with the unit of its raw values, for an axis."""
    unit = " (s)" if is_time(address) else " (a second)" if address.endswith("arrivals.rate") else ""
    return setting_name(address) + unit


def setting_text(value: object, address: str = "") -> str:
    """Write a setting's value, with its unit if the address is given."""
    if value is None:
        return "unlimited" if address.startswith("workers.") and not address.endswith(".overflow") else "none"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return printable(value, 120)
    return with_unit(address, value)


def capitalised(text: str) -> str:
    """Begin a sentence. Only fdlsim's own words change, since a user's names are case-sensitive."""
    return text[0].upper() + text[1:] if text.startswith(("the ", "every ")) else text
