"""The answers of studies that try many settings: ``sweep``, ``advise_timeout`` and ``tune``."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from fdlsim.common.wording import counted, duration, listed, percent, stated_duration, stated_percent, succeed
from fdlsim.results.remarks import doubt_about
from fdlsim.results.results import ROWS
from fdlsim.studies.advice import Advice
from fdlsim.studies.sweep import Sweep
from fdlsim.studies.tune import Recommendation
from fdlsim.views.answers.answer import Answer, folded, sentences
from fdlsim.views.answers.changes import Change, in_words
from fdlsim.views.answers.privacy import discreet
from fdlsim.views.answers.runs import EVERY_FIGURE, MAIN_ROWS, figures_table, in_reading_order, key_to, without_minor
from fdlsim.views.answers.tables import Column, is_nan, left_out, records, table_of
from fdlsim.views.answers.verdicts import unstated_section
from fdlsim.views.figures import RATES, capitalised, interval, label, setting_name, setting_text, written
from fdlsim.views.rendering.parts import Bullets, Code, Part, Section, Table

Row = dict[str, Any]

_MOST_ROWS, _MOST_FOLDED_ROWS = 30, 500
_FEW = ("p99", "repeated_effects")
_ADVICE_KEY = (
    "Cut off is the share of healthy attempts that take longer than the timeout. "
    "If every attempt hangs, the task is given up after the time shown."
)


def sweep_answer(sweep: Sweep, most: int = _MOST_FOLDED_ROWS) -> Answer:
    """``most`` is how many rows the details may have."""
    leading = _setting_columns(sweep.addresses)
    best = _highest(sweep.table, sweep.rate)
    main = sweep.table
    if len(main) > _MOST_ROWS:
        main = main.sort_values(["stable", sweep.rate], ascending=False, kind="stable")
    tried = partial(_candidates, leading=leading, rate=sweep.rate, within=sweep.within)
    notes, minor = without_minor(sweep.notes)
    every = [*tried(sweep.table, beside=ROWS, most=most), key_to(ROWS), minor] if len(sweep.table) else []
    return Answer(
        sentences(_sweep_headline(sweep, best), doubt_about(sweep.scenario)),
        tried(main, beside=_FEW, most=_MOST_ROWS, strong=[best]),
        notes,
        [folded(EVERY_FIGURE, *every)],
        lambda: sweep_answer(discreet(sweep), most),
    )


def _highest(data: pd.DataFrame, rate: str) -> Any:
    """Return the label of the row with the highest rate among those that settle, or None. Fewer repeats break a tie."""
    judged = data[data["stable"] & data[rate].notna()] if len(data) else data
    if not len(judged):
        return None
    return judged.sort_values([rate, "repeated_effects"], ascending=[False, True], kind="stable").index[0]


def _sweep_headline(sweep: Sweep, best: Any) -> str:
    data, rate, tried = sweep.table, sweep.rate, counted(len(sweep.table), "combination")
    if not len(data):
        return "The sweep was interrupted before any combination was finished."
    if best is None:
        return f"No answer: of {tried}, none has a load that settles and executions to judge."
    (top,) = records(data.loc[[best]])
    share = f"{percent(top[rate])} {succeed(sweep.within)}"
    settings = listed(f"{setting_name(name)} to {setting_text(top[name], name)}" for name in sweep.addresses)
    if len(data) == 1:
        return f"Setting {settings}, {share}."
    if data["stable"].all() and (data[rate] == top[rate]).all():
        return sentences(f"With each of {tried}, {share}.", _on_other_end(data, top, rate))
    lead = f"The best of {tried} sets {settings}: {share}, against {percent(data[rate].min(), top[rate])} at worst."
    close = int((data["stable"] & (data[f"{rate}_high"] >= top[rate])).sum()) - 1
    return sentences(
        lead,
        f"{counted(close, 'other')} may do as well." if close > 0 else "",
        _on_other_end(data, top, rate),
        _on_more_repeats(data, top),
    )


def _on_other_end(data: pd.DataFrame, top: Row, rate: str) -> str:
    other = f"{rate}_other_end"
    if other not in data or top[other] == top[rate] or top[f"{rate}_low"] <= top[other] <= top[f"{rate}_high"]:
        return ""
    return f"What the scenario leaves unstated could make that {percent(top[other], top[rate])}."


def _on_more_repeats(data: pd.DataFrame, top: Row) -> str:
    """The quickest setting is often the one that charges twice."""
    fewest = data["repeated_effects"].min()
    if not top["repeated_effects_low"] > 2 * fewest:
        return ""
    own, least = (written("repeated_effects", each) for each in (top["repeated_effects"], fewest))
    return f"But its repeated effects are {own}, against {least} for the safest."


def _setting_columns(addresses: Sequence[str]) -> dict[str, Column]:
    return {name: (capitalised(setting_name(name)), partial(setting_text, address=name)) for name in addresses}


def _candidates(
    data: pd.DataFrame,
    *,
    leading: Mapping[str, Column],
    rate: str,
    within: float | None,
    beside: Sequence[str],
    most: int,
    strong: Collection[Any] = (),
) -> list[Part]:
    """Return a row for each configuration: the ``leading`` columns, the rate with its range, and figures ``beside``."""
    if not len(data):
        return []
    shown = data.head(most)
    ranges = [_range_of(row, rate) for row in records(shown)]
    columns: dict[str, Column] = {**leading, rate: (label(rate, within), percent), "range": ("Likely range", str)}
    if f"{rate}_other_end" in data:
        columns[f"{rate}_other_end"] = ("Other end", percent)
    worth_showing = [name for name in beside if name in data and name not in columns and data[name].any()]
    columns |= {name: (label(name), partial(written, name)) for name in worth_showing}
    stressed = [position for position, name in enumerate(shown.index) if name in strong]
    return [*table_of(shown.assign(range=ranges), columns, strong=stressed), left_out(len(data) - most)]


def _range_of(row: Row, rate: str) -> str:
    return interval(rate, row[f"{rate}_low"], row[f"{rate}_high"]) if row["stable"] else "does not settle"


def advice_answer(advice: Advice) -> Answer:
    data = advice.table
    timeouts = [f"{_timeout(row['timeout'])}{' (today)' if row['current'] else ''}" for row in records(data)]
    data = data.assign(shown_timeout=timeouts)
    leading: dict[str, Column] = {
        "task": ("Task", str),
        "shown_timeout": ("Timeout", str),
        "cut_off": ("Cut off", percent),
        "give_up": ("Given up after", _or_never),
    }
    more: dict[str, Column] = {"cut_off_high": ("Cut off, at most", percent), "notice": ("Hang noticed", _or_never)}
    tried = partial(_candidates, data, rate=advice.rate, within=advice.within, most=_MOST_FOLDED_ROWS)
    notes, minor = without_minor(advice.notes)
    return Answer(
        sentences(_advice_headline(advice), doubt_about(advice.scenario)),
        [*tried(leading=leading, beside=["repeated_effects"], strong=data.index[data["current"]]), _ADVICE_KEY],
        notes,
        [folded(EVERY_FIGURE, *tried(leading=leading | more, beside=ROWS), key_to(ROWS), minor)],
    )


def _timeout(seconds: float) -> str:
    return "none" if seconds == math.inf else stated_duration(seconds)


def _or_never(seconds: float) -> str:
    return "never" if seconds == math.inf else duration(seconds)


def _advice_headline(advice: Advice) -> str:
    data, rate, verb = advice.table, advice.rate, succeed(advice.within)
    current = {row["task"]: row for row in records(data) if row["current"]}
    gains = [row for row in records(data) if row["task"] in current and _beats(row, current[row["task"]], rate)]
    if gains:
        best = max(gains, key=lambda row: row[rate])
        today = current[best["task"]]
        change = f"{best['task']}'s timeout from {_timeout(today['timeout'])} to {_timeout(best['timeout'])}"
        shares = f"{percent(best[rate], today[rate])} {verb}, against {percent(today[rate], best[rate])} today"
        return f"{change} gains most: {shares}.{_on_repeats(best, today)}"
    if current:
        today = next(iter(current.values()))
        unsettled = "" if today["stable"] else " in a load that does not settle"
        return f"No timeout that was tried clearly beats today's, with which {percent(today[rate])} {verb}{unsettled}."
    if (highest := _highest(data, rate)) is None:
        return "No answer: no timeout that was tried has a load that settles and executions to judge."
    (best,) = records(data.loc[[highest]])
    return f"{best['task']}'s timeout at {_timeout(best['timeout'])} does best: {percent(best[rate])} {verb}."


def _beats(row: Row, today: Row, rate: str) -> bool:
    """Tell whether a candidate's range lies above today's, at both ends of what is unstated."""
    ends = [name for name in (rate, f"{rate}_other_end") if name in row]
    return bool(row["stable"]) and all(row[f"{name}_low"] > today[f"{name}_high"] for name in ends)


def _on_repeats(best: Row, today: Row) -> str:
    if not best["repeated_effects"] > today["repeated_effects"]:
        return ""
    before, after = (written("repeated_effects", row["repeated_effects"]) for row in (today, best))
    return f" But repeated effects go from {before} to {after}."


def recommendation_answer(best: Recommendation) -> Answer:
    leading = _setting_columns(best.addresses)
    leading.setdefault(best.objective, (label(best.objective), _writer_of_objective(best.objective)))
    leading["verdict"] = ("Target", str)
    tried = partial(_candidates, leading=leading, rate=best.rate, within=best.within, beside=_FEW, most=_MOST_ROWS)
    chosen = best.table.index[best.table["chosen"]]
    notes, minor = without_minor(best.notes[1:])
    return Answer(
        sentences(_recommendation_headline(best), doubt_about(best.scenario)),
        [
            best.statement,
            _beside_today(best, lambda row: row in MAIN_ROWS),
            best.passed_over,
            # The lines around a change may be Parameters.
            Section("The change to the flow", [Code(best.diff, "diff")], private=True),
        ],
        notes,
        [
            unstated_section(best.assumptions),
            folded("Every figure beside today's", _beside_today(best, lambda row: True)),
            folded("Likely ranges on fresh draws", figures_table(best.summary), key_to(ROWS), minor),
            folded("The best trade-offs", *tried(best.front, strong=chosen)),
            folded("Near ties", *tried(best.ties)),
            folded("How it was searched", Bullets(best.notes[:1])),
        ],
        lambda: recommendation_answer(discreet(best)),
    )


def _writer_of_objective(name: str) -> Callable[[Any], str]:
    return partial(written, name) if name in (*ROWS, "misses") else setting_text


def _recommendation_headline(best: Recommendation) -> str:
    (today,) = records(best.table[best.table["today"]]) or [{}]
    changes = [
        Change(name, setting_text(today.get(name), name), setting_text(value, name))
        for name, value in best.settings.items()
        if repr(today.get(name)) != repr(value) and today.get(name) != value
    ]
    within = "" if best.within is None else f" within {stated_duration(best.within)}"
    target = f"the target of {stated_percent(best.target)}{within}"
    if best.verdict != "met":
        closest = "is what you have" if best.keep else f"changes {in_words(changes)}"
        return f"Nothing that was tried is shown to meet {target}. The closest {closest}."
    if best.keep:
        return f"Keep what you have: it meets {target}, and no candidate is a safe gain."
    return f"Recommended: change {in_words(changes)}, which meets {target}."


def _beside_today(best: Recommendation, wanted: Callable[[str], bool]) -> Table:
    rows = []
    for row in filter(wanted, in_reading_order(best.figures.index)):
        values = best.figures["today"][row], best.figures["recommended"][row]
        if not all(is_nan(value) or (value == 0 and row not in RATES) for value in values):
            name, write = _figure(row, best.within)
            today, chosen = map(write, values)
            rows.append((name, today, "" if best.keep else chosen))
    return Table(("", "Today", "Recommended" if best.verdict == "met" else "Closest"), rows)


def _figure(row: str, within: float | None) -> Column:
    """Beyond a summary's rows there are each task's repeated effects and skips, and the share of each ending."""
    if row in ROWS:
        return label(row, within), partial(written, row)
    kind, of, task = row.partition(" of ")
    if of and kind in ("repeated_effects", "skips"):
        return f"{label(kind).capitalize()} of {task}", partial(written, "repeated_effects")
    return row, percent
