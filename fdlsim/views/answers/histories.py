"""The answers of a history, of a fit to one, and of its replay."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fdlsim.common.wording import counted, duration, listed, percent, stated_duration, succeed
from fdlsim.estimates.sample import Mask, Sample
from fdlsim.histories.history import History
from fdlsim.histories.replay import Replay
from fdlsim.results.results import Good, stated_within, success_note
from fdlsim.runtime.journal import FAILED, SUCCEEDED, TIMED_OUT
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.distributions import Distribution
from fdlsim.scenario.evidence import beyond_observed, is_placeholder
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.targets import BackTest, Tested
from fdlsim.views.answers.answer import Answer, folded
from fdlsim.views.answers.changes import MOST_NAMED, Change, changes_between, changes_table, in_words
from fdlsim.views.answers.runs import run_answer
from fdlsim.views.figures import RATES, label, written, written_pair
from fdlsim.views.rendering.parts import Bullets, Section, Table

_MAIN_ROWS = ("p50", "p95", "repeated_effects")
_Figures = dict[str, tuple[float, float]]  # by a summary's row, as recorded and as replayed


def history_answer(history: History, within: float | None = None, good: Good = None) -> Answer:
    summary = history.summary(within, good=good)
    whole, tasks = run_answer(history, summary), _tasks_table(history)
    if history.has_endings:
        # Counts lead unless a rate was asked for: a history may be one execution, and that one still running.
        lead = f"The history has {summary.facts[0]}" if within is None and good is None else whole.headline
        return replace(whole, headline=lead, figures=[*whole.figures, tasks])
    # The rates of executions are unknown, so the attempts lead.
    outcomes = history.attempts["outcome"]
    size = f"{counted(len(outcomes), 'attempt')} of {counted(len(tasks.rows), 'task')}"
    headline = f"The history has {size}, of which {(outcomes == SUCCEEDED).sum():,} succeeded."
    guessed = folded("Executions, from first attempt to last", *whole.figures)
    return Answer(headline, [tasks], history.notes, [guessed])


def _tasks_table(history: History) -> Table:
    rows = []
    for task, own in history.attempts.groupby("state", observed=True, sort=False):
        counts, succeeded = own["outcome"].value_counts(), own[own["outcome"] == SUCCEEDED]
        median = (succeeded["ended"] - succeeded["started"]).median()
        troubles = (f"{counts.get(outcome, 0):,}" for outcome in (FAILED, TIMED_OUT))
        rows.append((str(task), f"{len(own):,}", *troubles, "" if math.isnan(median) else duration(median)))
    return Table(("Task", "Attempts", "Failed", "Timed out", "Median success"), rows)


def fit_answer(scenario: Scenario, noun: str = "execution", notes: Sequence[str] = ()) -> Answer:
    """Return the answer of a scenario that ``fit`` gave. ``noun`` is what its history counts."""
    test = scenario.back_test
    assert test is not None
    figures = [_tested_cells(name, figure) for name, figure in test.figures.items()]
    mocks = [(task, *_mock_cells(scenario.script(task)[0])) for task in scenario.activities]
    doubts = (
        note for note in beyond_observed(scenario) if not note.startswith("The fit fails")
    )  # as the headline says
    return Answer(
        _fit_headline(scenario, test, counted(test.executions, noun)),
        [
            Table(("", "History", "Fitted", "Agrees"), figures),
            Table(("Task", "First attempts", "Cut off", "Median", "p99", "Errors", "Persistence"), mocks),
            Bullets([*_fitted_world(scenario)]),
        ],
        [*notes, *doubts],
    )


def _fit_headline(scenario: Scenario, test: BackTest, size: str) -> str:
    if not test.figures:
        return f"The mocks are fitted to {size}, which have no figure to test the fit against."
    if test.failures:
        return f"The fit fails its back-test, and earns no verdict: it does not reproduce its history of {size}."
    made_up = sum(is_placeholder(scenario, task) for task in scenario.requests)
    caveat = f", but {counted(made_up, 'task still needs', 'tasks still need')} a measured duration" if made_up else ""
    return f"The fit passes its back-test: it reproduces its history of {size}{caveat}."


def _tested_cells(name: str, figure: Tested) -> tuple[str, ...]:
    row, of, subject = name.partition(" of ")
    values = written_pair(row, figure.history, figure.fitted)
    return label(row) + of + subject, *values, "yes" if figure.agrees else "no"


def _mock_cells(mock: Activity) -> tuple[str, ...]:
    seen = mock.observed
    if seen is None or not seen.attempts:
        return "none", "", "", "", "", ""
    errors = ", ".join(f"{code} {percent(rate.probability)}" for code, rate in mock.errors.items())
    persistence = f"{mock.persistence:g}" if "persistence" in mock.model_fields_set else ""
    counts = f"{seen.attempts:,}", f"{seen.attempts - seen.finished:,}"
    return *counts, _quantile(mock.duration, 0.5), _quantile(mock.duration, 0.99), errors, persistence


def _quantile(seconds: object, level: float) -> str:
    if isinstance(seconds, Distribution):
        return duration(float(seconds.quantile(np.array([level]))[0]))
    return duration(seconds) if isinstance(seconds, float) else ""


def _fitted_world(scenario: Scenario) -> Iterator[str]:
    for name, function in scenario.functions.items():
        if function.cold_start:
            yield (
                f"The function {name} has a median cold start of {_quantile(function.cold_start, 0.5)}, and an "
                f"instance is released after {stated_duration(function.idle_timeout)} idle."
            )
    if scenario.correlation:
        yield f"The tasks of one execution are slow together, with a correlation of {scenario.correlation:g}."


def replay_answer(replay: Replay, within: float | None = None, good: Good = None) -> Answer:
    """A replay is one run of particular executions, so it is told in counts, with no ranges."""
    within = stated_within(replay.scenario, within)
    figures = _figures(replay, within, good)  # first, since a summary refuses a bad `within` or `good`
    within = within if getattr(replay.history, "timed", True) else None
    ends = replay.good_ends(good)
    then, now = replay.endings(ends)
    changes = changes_between(replay.unchanged, replay.scenario) if replay.scenario else []
    is_named = 0 < len(changes) <= MOST_NAMED
    limits = {"success_rate": None} if within is None else {"on_time": within, "success_rate": None}
    has_endings = getattr(replay.history, "has_endings", True)
    counts = [
        (
            label(row, within),
            f"{_met(then, limit).sum():,}" if has_endings else "unknown",
            f"{_met(now, limit).sum():,}",
        )
        for row, limit in limits.items()
    ]
    cells = {row: (label(row), written(row, a), written(row, b)) for row, (a, b) in figures.items()}
    header = "", "Recorded", "Replayed"
    verdict = _replay_verdict(then, now, within, has_endings)
    return Answer(
        f"{_subject(changes)} {verdict}{_side_effects(then, now, within, figures) if has_endings else ''}",
        [
            Table(header, [*counts, *(cells[row] for row in _MAIN_ROWS if row in cells)]),
            _exchanges(then, now, within) if has_endings else None,
            None if is_named else Section("What changed", [changes_table(changes)]),
        ],
        [*replay.load_notes, *success_note(None, ends), *replay.notes],
        [folded("Every figure", Table(header, [*cells.values()]))],
    )


def _figures(replay: Replay, within: float | None, good: Good) -> _Figures:
    """Return each figure that is no rate, and that either side knows."""
    then, now = (each.summary(within, good=good)["estimate"] for each in (replay.history, replay))
    pairs = {str(row): (then.get(row, math.nan), value) for row, value in now.items() if row not in RATES}
    return {
        row: (a, b)
        for row, (a, b) in pairs.items()
        if not (math.isnan(a) and math.isnan(b)) and (row != "repeated_effects" or a > 0 or b > 0)
    }


def _met(sample: Sample, within: float | None) -> Mask:
    return sample.good if within is None else sample.on_time(within)


def _subject(changes: Sequence[Change]) -> str:
    if not 0 < len(changes) <= MOST_NAMED:
        return "The proposal" if changes else "The flow as given"
    return f"Changing {in_words(changes)}"


def _replay_verdict(then: Sample, now: Sample, within: float | None, has_endings: bool) -> str:
    before, after = _met(then, within).sum(), _met(now, within).sum()
    result = f"{after:,} of {counted(len(now), 'execution')} {succeed(within)}"
    if not len(now):
        return "cannot be judged, as no execution had ended in the record."
    if not has_endings:
        return f"cannot be judged, as the record does not say how executions ended: {result} in this replay."
    if before == after:
        return f"is no better or worse in this replay: {result}, as in the record."
    return f"is {'better' if after > before else 'worse'} in this replay: {result}, against {before:,} in the record."


def _side_effects(then: Sample, now: Sample, within: float | None, figures: _Figures) -> str:
    """A headline must not call a change better, or harmless, and leave out what it costs."""
    clauses = []
    if within is not None and (lost := then.good.sum() - now.good.sum()) > 0:
        clauses.append(f"{lost:,} fewer succeed at all")
    before, after = figures.get("repeated_effects", (0, 0))
    if after > before:
        clauses.append("tasks repeat their effects more often")
    return f" But {listed(clauses)}." if clauses and _met(now, within).sum() >= _met(then, within).sum() else ""


def _exchanges(then: Sample, now: Sample, within: float | None) -> str | None:
    before, after = _met(then, within), _met(now, within)
    gained, lost = (after & ~before).sum(), (before & ~after).sum()
    if not (gained or lost):
        return None
    return f"Of those that {succeed(within)}, {gained:,} do so only in the replay, and {lost:,} only in the record."
