"""Why the arrivals that did not succeed came to the end that they did. NumPy only."""

from collections import Counter

import numpy as np

from fdlsim.common.wording import listed
from fdlsim.results.figures import Figures
from fdlsim.results.record import Array, Part, Record, pair_keys
from fdlsim.runtime.journal import FAILED, TIMED_OUT, Kind

_MOST_NAMED = 3


def why_they_failed(figures: Figures) -> list[str]:
    """Return a sentence that names the commonest causes, or none if nothing failed."""
    causes: Counter[str] = Counter()
    for part in figures.record.parts:
        causes += _causes_in(figures.record, part)
    if not causes:
        return []
    ranked = sorted(causes.items(), key=lambda each: (-each[1], each[0]))
    clauses = [f"{count:,} {cause}" for cause, count in ranked[:_MOST_NAMED]]
    if rest := sum(count for _, count in ranked[_MOST_NAMED:]):
        clauses.append(f"{rest:,} in other ways")
    return [f"Of those that failed or timed out: {listed(clauses)}."]


def _causes_in(record: Record, part: Part) -> Counter[str]:
    """A Fail state is often only where a Catch led, so the last state that had an error of its own is named instead."""
    went_badly = record.by_note(lambda note: note.outcome in (FAILED, TIMED_OUT), bool)
    rows = part.executions
    rows = rows[went_badly[rows["note"]] & (rows["root"] == rows["execution"])]
    if not len(rows):
        return Counter()
    sites, notes = rows["site"].copy(), rows["note"].copy()
    errors = _last_task_errors(record, part)
    positions = np.searchsorted(errors["execution"], rows["execution"]).clip(max=len(errors) - 1)
    if len(errors):
        is_blamed = (errors["execution"][positions] == rows["execution"]) & (
            record.by_note(lambda note: note.outcome == FAILED, bool)[notes]
        )
        sites[is_blamed], notes[is_blamed] = (errors[name][positions[is_blamed]] for name in ("site", "note"))
    causes: Counter[str] = Counter()
    for key, count in zip(
        *(each.tolist() for each in np.unique(pair_keys(sites, notes), return_counts=True)), strict=True
    ):
        state, note = record.labels[key >> 32].state, record.notes[key & 0xFFFFFFFF]
        how = "ran out of time" if note.outcome == TIMED_OUT else f"had {note.error or 'an error'}"
        causes[f"{how} at {state}" if state else how] += count
    return causes


def _last_task_errors(record: Record, part: Part) -> Array:
    """Return, in order of execution, the last visit of each that failed and is neither a Fail state nor a container."""
    is_leaf = record.by_site(lambda label: label.type.lower() not in ("fail", "parallel", "map", "foreach"), bool)
    has_failed = record.by_note(lambda note: note.outcome == FAILED, bool)
    visits = record.select(part.spans, [Kind.STATE])
    visits = visits[has_failed[visits["note"]] & is_leaf[visits["site"]]]
    visits = visits[np.lexsort((visits["end"], visits["execution"]))]
    return np.asarray(visits[np.append(np.diff(visits["execution"]) != 0, True)[: len(visits)]])
