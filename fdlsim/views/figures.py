"""The rows of a summary, each with its unit and its meaning."""

import math
import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from fdlsim.views.pages import markup
from fdlsim.views.pages.markup import Html
from fdlsim.views.text import percent, printable, seconds

if TYPE_CHECKING:
    from fdlsim.results.summary import NotedTable

RATES = ("success_rate", "on_time")
_LATENCIES = ("mean", "p50", "p95", "p99", "p99.9")
_MEANINGS = {
    "success_rate": "share of all arrivals that succeeded",
    "on_time": "share of all arrivals that succeeded in time",
    **dict.fromkeys(_LATENCIES, "latency of successes"),
    "attempts": "for each arrival",
    "wasted_work": "of work that nobody waited for, for each arrival",
    "repeated_effects": "effects beyond a task's first, for each arrival",
    "cost": "USD for each arrival",
}


def axis_label(row: str, within: float | None = None) -> str:
    if row == "on_time" and within is not None:
        return f"share succeeding within {seconds(within)}"
    if row in _LATENCIES:
        return f"{row} latency of successes (s)"
    units = {
        "misses": "share of arrivals",
        "wasted_work": "s an arrival",
        "cost": "USD an arrival",
        **dict.fromkeys(RATES, "share of arrivals"),
    }
    unit = units.get(row, "for each arrival" if row in _MEANINGS else "")
    return f"{row} ({unit})" if unit else row


def setting_label(address: str) -> str:
    last = re.split(r"[.\]]", address)[-1].lower()
    timed = any(word in last for word in ("timeout", "seconds", "duration")) or ".timeouts." in address
    timed = timed or last == "cold_start" or (last == "per" and "rate_limits." in address)
    return address + (" (s)" if timed else " (a second)" if address.endswith("arrivals.rate") else "")


def setting_text(value: object) -> str:
    return "none" if value is None else f"{value:.10g}" if isinstance(value, float) else printable(value, 120)


def written(row: str, value: float) -> str:
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else "no bound"
    if row.removesuffix("_other_end") in (*RATES, "misses"):
        return percent(value)
    return seconds(value) if row in (*_LATENCIES, "wasted_work") else f"{value:.4g}"


def interval(row: str, low: float, high: float) -> str:
    return "none" if math.isnan(high) and not low > 0 else f"{written(row, low)} to {written(row, high)}"


def meaning(row: str, within: float | None = None) -> str:
    if row == "on_time" and within is not None:
        return f"share of all arrivals that succeeded within {seconds(within)}"
    return _MEANINGS.get(row, "")


def summary_table(summary: "NotedTable", within: float | None = None, only: Collection[str] = ()) -> Html:
    other_end = summary.other_end
    rows = [
        (row, written(row, estimate), interval(row, low, high), meaning(row, within))
        for row, estimate, low, high in summary[["estimate", "low", "high"]].itertuples(name=None)
        if not only or row in only
    ]
    if other_end is None:
        return markup.table(("", "estimate", "95% interval", ""), rows)
    beside = [(*cells[:3], written(cells[0], other_end["estimate"][cells[0]]), cells[3]) for cells in rows]
    return markup.table(("", "estimate", "95% interval", "at the other end", ""), beside)
