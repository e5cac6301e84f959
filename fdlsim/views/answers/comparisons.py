"""The answer of ``compare``."""

import math
from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from fdlsim.common.wording import counted, duration, listed, succeed
from fdlsim.estimates import rate_row
from fdlsim.studies.compare import Comparison
from fdlsim.views.answers.answer import Answer, folded
from fdlsim.views.answers.changes import MOST_NAMED, Change, changes_between, changes_table, in_words
from fdlsim.views.answers.runs import EVERY_FIGURE, MAIN_ROWS, in_reading_order, key_to, without_minor
from fdlsim.views.answers.tables import left_out, records
from fdlsim.views.figures import LATENCIES, RATES, capitalised, label, span, written, written_change, written_pair
from fdlsim.views.rendering.parts import Part, Section, Table

_MOST_CHANGED, _MOST_SETTINGS = 10, 30


def comparison_answer(comparison: Comparison) -> Answer:
    today, proposed = (each.scenario for each in comparison.results)
    assert today is not None
    assert proposed is not None
    changes = changes_between(today, proposed)
    settings = [changes_table(changes[:_MOST_SETTINGS]), left_out(len(changes) - _MOST_SETTINGS)]
    is_named = len(changes) <= MOST_NAMED
    (on_outcomes, *assumptions), minor = without_minor(comparison.notes)
    return Answer(
        f"{_verdict(comparison, _subject(changes))}{_side_effects(comparison)}",
        [_main_table(comparison), on_outcomes, None if is_named else Section("What changed", settings)],
        assumptions,
        [
            folded("What changed", *settings) if is_named else None,
            folded(EVERY_FIGURE, _full_table(comparison), key_to(comparison.index), minor),
            folded("Executions that went differently", *_changed_executions(comparison)),
        ],
    )


def _subject(changes: Sequence[Change]) -> str:
    if len(changes) > MOST_NAMED:
        return f"The proposal, with its {counted(len(changes), 'change')},"
    if len(changes) > 1:
        return f"Changing {in_words(changes)}"
    return capitalised(changes[0].as_subject) if changes else "The proposal, which changes no setting,"


def _verdict(comparison: Comparison, subject: str) -> str:
    row = rate_row(comparison.within)
    name = "success" if comparison.within is None else "on time"
    a, b = comparison["a"][row], comparison["b"][row]
    today, proposed = written_pair(row, a, b)
    both = f"{today} {succeed(comparison.within)} today, and {proposed} as proposed"
    if math.isnan(a + b):
        return f"{subject} cannot be judged: no execution arrived early enough in the run. Give a later `until=`."
    if not comparison.has_verdict:
        return f"{subject} cannot be judged on these mocks: {both}."
    if comparison.better is not None:
        word, move = _move(comparison, row)
        return f"{subject} is {word}: {name} {move}."
    if row in comparison.reversals:
        return f"{subject} may be better or worse, depending on what the scenario leaves unstated: {both}."
    if comparison.other_end is not None and _sign(comparison.other_end, row):
        word, move = _move(comparison.other_end, row)
        return f"{subject} is {word} if {comparison.other_text}: {name} then {move}. Otherwise {both}."
    if not comparison.is_stable:
        return f"{subject} cannot be judged, as the load does not settle: {both}."
    if not _has_range(comparison, row):
        return f"{subject} cannot be judged from this run alone: {both}."
    return f"{subject} makes no clear difference to {'the share on time' if row == 'on_time' else name}: {both}."


def _move(table: pd.DataFrame, rate: str) -> tuple[str, str]:
    """Return a word and a clause for a rate that clearly changes, such as "worse" and "falls from 99% to 98%"."""
    today, proposed = written_pair(rate, table["a"][rate], table["b"][rate])
    word, verb = ("better", "rises") if _sign(table, rate) > 0 else ("worse", "falls")
    return word, f"{verb} from {today} to {proposed}"


def _side_effects(comparison: Comparison) -> str:
    """A headline must not call a change better, or harmless, and leave out what else it clearly does."""
    if not comparison.has_verdict or comparison.better == "a":
        return ""
    clauses = list(_clear_changes(comparison))
    return f" It {'also ' if comparison.better else ''}{listed(clauses)}." if clauses else ""


def _clear_changes(comparison: Comparison) -> Iterator[str]:
    def move(row: str) -> str:
        return f"from {written(row, comparison['a'][row])} to {written(row, comparison['b'][row])}"

    if comparison.within is not None and _direction(comparison, "success_rate") < 0:
        yield f"lowers success {move('success_rate')}"
    if _direction(comparison, "repeated_effects") > 0:
        yield f"raises repeated effects {move('repeated_effects')}"
    is_of_the_same = _direction(comparison, "success_rate") == 0 and not _leans(comparison)
    if comparison.better is None and is_of_the_same and (direction := _direction(comparison, "p99")):
        yield f"{'raises' if direction > 0 else 'lowers'} the p99 duration {move('p99')}"


def _has_range(comparison: Comparison, row: str) -> bool:
    return math.isfinite(comparison["low"][row]) and math.isfinite(comparison["high"][row])


def _leans(comparison: Comparison) -> bool:
    """Tell whether a rate clearly changes at the other end of what is unstated."""
    other = comparison.other_end
    return other is not None and any(_sign(other, row) for row in RATES if row in other.index)


def _sign(table: pd.DataFrame, row: str) -> int:
    """Return 1 if a row is clearly higher as proposed, -1 if it is clearly lower, and otherwise 0."""
    return int(table["low"][row] > 0) - int(table["high"][row] < 0)


def _direction(comparison: Comparison, row: str) -> int:
    """Return a row's sign, or 0 where the comparison may not say."""
    return _sign(comparison, row) if row in comparison.index and comparison.has_verdict else 0


def _reading(comparison: Comparison, row: str) -> str:
    if direction := _direction(comparison, row):
        # Less latency or cost may come of failing sooner, so only a rate is called better.
        if row in LATENCIES and direction < 0 and _direction(comparison, "success_rate") < 0:
            return "lower, but of fewer"
        return (("better", "worse") if row in RATES else ("higher", "lower"))[direction < 0]
    if comparison["low"][row] == comparison["high"][row] == 0 or comparison["difference"][row] == 0:
        return "same"
    return "unclear" if comparison.has_verdict and _has_range(comparison, row) else ""


def _known_rows(comparison: Comparison, only: Collection[str]) -> list[str]:
    known = comparison[["a", "b"]].notna().any(axis=1)
    return [row for row in in_reading_order(comparison.index) if row in only and known[row]]


def _sides(comparison: Comparison, row: str) -> tuple[str, ...]:
    return label(row, comparison.within), *written_pair(row, comparison["a"][row], comparison["b"][row])


def _main_table(comparison: Comparison) -> Table:
    rows = _known_rows(comparison, MAIN_ROWS)
    rows = [row for row in rows if row != "repeated_effects" or comparison["a"][row] or comparison["b"][row]]
    cells = [(*_sides(comparison, row), _reading(comparison, row)) for row in rows]
    return Table(("", "Today", "Proposed", "Change"), cells)


def _full_table(comparison: Comparison) -> Table:
    rows = []
    for row in _known_rows(comparison, comparison.index):
        difference, low, high = (comparison[column][row] for column in ("difference", "low", "high"))
        likely = span(written_change(row, low), written_change(row, high)) if _has_range(comparison, row) else ""
        other = "" if comparison.other_end is None else written_change(row, comparison.other_end["difference"][row])
        rows.append((*_sides(comparison, row), written_change(row, difference), likely, other, row))
    return Table(("", "Today", "Proposed", "Change", "Likely range", "Other end", "Row"), rows)


def _changed_executions(comparison: Comparison) -> list[Part]:
    changed = comparison.changed
    is_replicated = changed["replication"].any()
    rows = [
        (str(row["execution"]), str(row["replication"]) if is_replicated else "", _ending(row, "a"), _ending(row, "b"))
        for row in records(changed.head(_MOST_CHANGED))
    ]
    return [Table(("Execution", "Replication", "Today", "Proposed"), rows), left_out(len(changed) - _MOST_CHANGED)]


def _ending(row: dict[str, object], side: str) -> str:
    status, error, state, seconds = (row[f"{name}_{side}"] for name in ("status", "error", "end_state", "duration"))
    text = f"{status} with {error}" if isinstance(error, str) else str(status)
    text += f" at {state}" if isinstance(state, str) else ""
    return f"{text} after {duration(seconds)}" if isinstance(seconds, float) and math.isfinite(seconds) else text
