"""The HTML views of comparisons, sweeps, recommendations and advice."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from fdlsim.views import figures
from fdlsim.views.figures import RATES, interval, setting_text, written
from fdlsim.views.pages.markup import Html, bullets, code, folded, headline, join, table, tag
from fdlsim.views.text import counted, percent, seconds

if TYPE_CHECKING:
    from fdlsim.studies.advice import Advice
    from fdlsim.studies.assess import Assessment
    from fdlsim.studies.compare import Comparison
    from fdlsim.studies.sweep import Sweep
    from fdlsim.studies.tune import Recommendation

_BESIDE = ("success_rate", "p50", "p99", "attempts", "repeated_effects")


_ADVICE_KEY = "A try that hangs is noticed after the first time. If all hang, the task is given up after the second."


def comparison_card(comparison: "Comparison") -> Html:
    rows = [
        (
            row,
            *(written(row, each) for each in (a, b)),
            _change(row, difference),
            "none" if math.isnan(low) or math.isnan(high) else f"{_change(row, low)} to {_change(row, high)}",
            _reading(row, difference, low, high) if comparison.has_verdict else "",
        )
        for row, a, b, difference, low, high in comparison.itertuples(name=None)
    ]
    within = [] if comparison.within is None else [f"on_time is the {figures.meaning('on_time', comparison.within)}."]
    return join(table(("", "a", "b", "b - a", "95% interval", ""), rows), bullets([*within, *comparison.notes]))


def _change(row: str, value: float) -> str:
    if not math.isfinite(value):
        return written(row, value)
    text = f"{100 * value:.3g} points" if row in RATES else written(row, value)
    return f"+{text}" if value > 0 else text


def _reading(row: str, difference: float, low: float, high: float) -> object:
    if low > 0 or high < 0:
        # Less latency or cost may come of failing sooner, so only a rate is called better.
        words = ("better", "worse") if row in RATES else ("higher", "lower")
        return tag("b", f"b is {words[high < 0]}")
    return "" if math.isnan(difference + low + high) else "no clear difference"


def sweep_card(sweep: "Sweep", most: int = 30) -> Html:
    within = "" if sweep.within is None else f"On time means succeeded within {seconds(sweep.within)}."
    return join(
        headline(f"Sweep of {sweep.scenario.flow.name}:", f"{counted(len(sweep.table), 'configuration')}.", within),
        _candidates(sweep.table, sweep.addresses, sweep.rate, most),
        bullets(sweep.notes),
    )


def _candidates(
    data: pd.DataFrame, leading: Sequence[str], rate: str, most: int, beside: Sequence[str] = _BESIDE
) -> Html:
    """Return a row for each configuration: the ``leading`` columns, the rate with its interval, and a few figures."""
    leading = list(dict.fromkeys(leading))
    beside = [name for name in (f"{rate}_other_end", *beside) if name != rate and name not in leading and name in data]
    rows = [_candidate_cells(row, leading, rate, beside) for row in _records(data.head(most))]
    more = tag("p", f"{len(data) - most:,} more rows are not shown.") if len(data) > most else None
    return join(table([*map(_breakable, [*leading, rate, "95% interval", *beside])], rows), more)


def _candidate_cells(row: Any, leading: Sequence[str], rate: str, beside: Sequence[str]) -> tuple[str, ...]:
    return (
        # Only a figure has an interval. Any other column is a setting.
        *(written(name, row[name]) if f"{name}_low" in row else setting_text(row[name]) for name in leading),
        written(rate, row[rate]),
        interval(rate, row[f"{rate}_low"], row[f"{rate}_high"]) if row["stable"] else "does not settle",
        *(written(name, row[name]) for name in beside),
    )


def _records(data: pd.DataFrame) -> list[dict[str, Any]]:
    return [dict(zip(data.columns, row, strict=True)) for row in data.itertuples(index=False, name=None)]


def _breakable(address: str) -> Html:
    """Let a long heading wrap, so that a table with several settings fits the page."""
    return Html("<wbr>".join(map(join, re.split(r"(?<=[._])(?=.{5})", address))))


def assessment_card(answer: "Assessment") -> Html:
    verdict, _, reason = answer.statement.partition(": ")
    rows = [
        (setting, assumed, percent(rate), other, percent(other_rate))
        for setting, assumed, rate, other, other_rate in answer.assumptions.itertuples(index=False, name=None)
    ]
    return join(
        headline(f"{verdict}:", reason),
        table(("unstated", "assumed", "rate", "other end", "rate there"), rows) if rows else None,
        folded(
            "The run's figures",
            join(figures.summary_table(answer.summary, answer.within), bullets(answer.summary.notes)),
        ),
    )


def recommendation_card(best: "Recommendation", with_diff: bool = True) -> Html:
    figures_beside = [
        (row, *(percent(value) if " at " in row else written(row, value) for value in values))
        for row, *values in best.figures.itertuples(name=None)
    ]
    settings = ", ".join(f"{address} = {setting_text(value)}" for address, value in best.settings.items())
    leading = [*best.addresses, best.objective, "verdict"]
    return join(
        headline(f"{best.title}:", tag("code", settings)),
        tag("p", best.statement),
        tag("p", best.passed_over) if best.passed_over else None,
        table(("", "today", "recommended" if best.verdict == "met" else "closest"), figures_beside),
        code(best.diff) if best.diff and with_diff else None,
        folded("Its figures on fresh draws", figures.summary_table(best.summary, best.within)),
        folded(f"The trade-off front ({len(best.front)})", _candidates(best.front, leading, best.rate, 30)),
        folded(f"Near ties ({len(best.ties)})", _candidates(best.ties, leading, best.rate, 30))
        if len(best.ties)
        else None,
        bullets(best.notes),
    )


def advice_card(advice: "Advice") -> Html:
    def time(value: float) -> str:
        return "never" if value == math.inf else "" if math.isnan(value) else seconds(value)

    own = {
        "timeout": [
            ("none" if each == math.inf else seconds(each)) + (" (now)" if current else "")
            for each, current in zip(advice.table["timeout"], advice.table["current"], strict=True)
        ],
        "healthy tries cut off": [
            f"{percent(row['cut_off'])} (≤ {percent(row['cut_off_high'])})" for row in _records(advice.table)
        ],
        "hang noticed": [*map(time, advice.table["notice"])],
        "given up": [*map(time, advice.table["give_up"])],
    }
    within = "" if advice.within is None else f"On time means succeeded within {seconds(advice.within)}."
    return join(
        headline(f"Timeouts of {advice.scenario.flow.name}.", within),
        _candidates(advice.table.assign(**own), ["task", *own], advice.rate, 60, ["repeated_effects"]),
        bullets([_ADVICE_KEY, *advice.notes]),
    )
