"""The answers of a simulation and of its summary."""

import math
import re
from collections.abc import Collection, Iterator, Sequence

from fdlsim.common.wording import counted, duration, number, percent, stated_percent, succeed
from fdlsim.estimates import rate_row
from fdlsim.results.load_tables import limited_tables
from fdlsim.results.results import Good, Results
from fdlsim.results.summary import SummaryTable
from fdlsim.views.answers.answer import Answer, folded, sentences
from fdlsim.views.answers.tables import Column, table_of
from fdlsim.views.figures import RATES, interval, label, written
from fdlsim.views.rendering.parts import Bullets, Part, Section, Table

MAIN_ROWS = ("on_time", "success_rate", "p50", "p99", "repeated_effects", "cost")
EVERY_FIGURE = "Every figure, and what it means"
_ABOUT_THE_FAR_TAIL = re.compile(r"for p99\.9:")
_VAGUE = 0.15  # a range of a share that is wider than this belongs in the headline
_KEYS = {
    "p99": "Durations are of successes, and p99 is the time that 99% of them stay within.",
    "repeated_effects": "A repeated effect is a task's work done again, such as a second charge.",
    "wasted_work": "Wasted work goes on after the flow has stopped waiting for it.",
    "cost": "Cost is CloudFlow's own fee for a million executions.",
}
_WAITS: dict[str, Column] = {
    "mean_wait": ("Mean wait", duration),
    "p99_wait": ("p99 wait", duration),
    "max_backlog": ("Longest queue", number),
}
_LOADS: dict[str, tuple[str, dict[str, Column]]] = {
    "task_lists": (
        "Workers",
        {
            "task_list": ("Pool", str),
            "workers": ("Workers", number),
            "utilisation": ("Busy", percent),
            **_WAITS,
            "wasted_share": ("Work wasted", percent),
        },
    ),
    "functions": (
        "Functions",
        {
            "function": ("Function", str),
            "calls": ("Calls", number),
            "throttled_share": ("Throttled", percent),
            "cold_share": ("Cold starts", percent),
            "killed_share": ("Timed out", percent),
            "max_busy": ("Most busy at once", number),
            "limit": ("Limit", number),
            "mean_alive": ("Mean instances", number),
        },
    ),
    "rate_limits": (
        "Rate limits",
        {
            "rate_limit": ("Rate limit", str),
            "per_second": ("Allows a second", number),
            "calls": ("Calls", number),
            "refused_share": ("Refused", percent),
            "gave_up_share": ("Gave up waiting", percent),
            **_WAITS,
        },
    ),
}


def results_answer(results: Results, within: float | None = None, good: Good = None) -> Answer:
    return run_answer(results, results.summary(within, good=good))


def run_answer(results: Results, summary: SummaryTable) -> Answer:
    """Return the answer of some results whose summary is at hand."""
    notes, minor = without_minor(_assumed(summary))
    return Answer(
        _headline(summary),
        [figures_table(summary, MAIN_ROWS), Bullets(summary.facts), *_load_sections(results)],
        notes,
        [folded(EVERY_FIGURE, *_explained(summary), minor)],
    )


def summary_answer(summary: SummaryTable) -> Answer:
    return Answer(_headline(summary), [*_explained(summary), Bullets(summary.facts)], _assumed(summary))


def _assumed(summary: SummaryTable) -> list[str]:
    return [note for note in summary.notes if note not in summary.facts]


def without_minor(notes: Sequence[str]) -> tuple[list[str], Bullets]:
    """Set apart the notes about p99.9, which is only among the details."""
    minor = [note for note in notes if _ABOUT_THE_FAR_TAIL.search(note)]
    return [note for note in notes if note not in minor], Bullets(minor)


def figures_table(summary: SummaryTable, only: Collection[str] = ()) -> Table:
    """Return the figures that are known: all with the names of their rows, or ``only`` some."""
    rows, other_end = [], summary.other_end if not only or _rate_leans(summary) else None
    for row in in_reading_order(summary.index):
        estimate, low, high = (summary[column][row] for column in ("estimate", "low", "high"))
        is_idle = row == "repeated_effects" and not estimate
        if (math.isnan(estimate) and not low > 0) or (only and (row not in only or is_idle)):
            continue
        other = "" if other_end is None else written(row, other_end["estimate"][row])
        own = interval(row, low, high) if summary.is_stable else ""
        rows.append((label(row, summary.within), written(row, estimate), own, other, "" if only else row))
    return Table(("", "Estimate", "Likely range", "Other end", "Row"), rows)


def _rate_leans(summary: SummaryTable) -> bool:
    """Tell whether a rate reads otherwise at the other end."""
    if summary.other_end is None:
        return False
    rates = summary.index.intersection(list(RATES))
    return any(percent(summary["estimate"][row]) != percent(summary.other_end["estimate"][row]) for row in rates)


def in_reading_order(rows: Collection[str]) -> list[str]:
    return sorted(rows, key=lambda row: row != "on_time")


def key_to(rows: Collection[str]) -> str:
    """Return what the terms in a table of these rows mean."""
    meanings = [meaning for row, meaning in _KEYS.items() if row in rows]
    return " ".join(["A likely range allows for chance in the run: it is a 95% confidence interval.", *meanings])


def _explained(summary: SummaryTable) -> list[Part]:
    table = figures_table(summary)
    return [table, key_to([row[-1] for row in table.rows]) if table.rows else None]


def _headline(summary: SummaryTable) -> str:
    unfinished = (
        f"{counted(summary.running, 'execution')} had not finished when the run ended." if summary.running else ""
    )
    return sentences(_rate_sentence(summary), unfinished, summary.doubt)


def _rate_sentence(summary: SummaryTable) -> str:
    row = rate_row(summary.within)
    rate, low, high = (summary[column][row] for column in ("estimate", "low", "high"))
    if math.isnan(rate):
        return f"It cannot be told how many {succeed(summary.within)}: there is no execution to judge that by."
    targets = [] if summary.target is None else [summary.target]
    lead = f"{percent(rate, *targets)} of {counted(summary.executions, 'execution')} {succeed(summary.within)}"
    goal = "".join(f", and the target is {stated_percent(each)}" for each in targets)
    if not summary.is_stable:
        return f"The load does not settle: {lead} in this run{goal}. A longer run may be far worse."
    if high - low > _VAGUE:
        lead += f" (but it may be {interval(row, low, high)})"
    other = rate if summary.other_end is None else summary.other_end["estimate"][row]
    if not low <= other <= high and other != rate and not math.isnan(other):
        return f"{lead}{goal}. That becomes {percent(other, rate, *targets)} if {summary.other_text}."
    return f"{lead}{goal or _typically(summary)}."


def _typically(summary: SummaryTable) -> str:
    median = summary["estimate"].get("p50", math.nan)
    if summary.within is not None or summary.running or math.isnan(median):
        return ""
    return f", typically in {duration(median)}"


def _load_sections(results: Results) -> Iterator[Section]:
    for name in limited_tables(results.scenario):
        title, columns = _LOADS[name]
        data = getattr(results, name).reset_index()
        if name == "task_lists":  # the others have no limit, and so no queue
            data = data[data["workers"] < math.inf]
        yield Section(title, table_of(data, columns))
