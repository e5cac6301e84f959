"""Running many configurations for their figures alone, on any number of jobs."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fdlsim.common.errors import FlowWarning
from fdlsim.common.guesses import Guess, guess_notes
from fdlsim.common.interrupts import sheltering_workers
from fdlsim.common.muting import muted
from fdlsim.estimates import Estimate, Prices, Summary, rate_row, summarize
from fdlsim.results.ends import Ends
from fdlsim.results.results import Good, Results
from fdlsim.scenario.distributions import optional_seconds
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import gather, job_count
from fdlsim.simulation.extent import Extent
from fdlsim.simulation.feeds import Progress
from fdlsim.simulation.progress import progress_bar
from fdlsim.studies.harms import Events, Harm, harms_in
from fdlsim.studies.recovery import Stall, stalls_for
from fdlsim.studies.standing import Standing, rate_of, standing_of


@dataclass(frozen=True)
class Question:
    """What counts as success, and what it costs."""

    within: float | None = None
    good: Good = None
    prices: Prices | None = None
    competing: bool = False  # trials are candidates for tune, and need their Merits

    def __post_init__(self) -> None:
        object.__setattr__(self, "within", optional_seconds("within", self.within))

    @property
    def rate(self) -> str:
        """The row that a target applies to."""
        return rate_row(self.within)


class Merits(NamedTuple):
    """What ``tune`` needs to know of a candidate's run, beyond its figures.

    Attributes:
        standing: Where it stands, and ``wary`` the same at 99%, for decisions that are made many times over.
        misses: The arrivals that missed the target, at the other end of what is unstated.
        stalls: What it has yet to recover from.
    """

    standing: Standing
    wary: Standing
    misses: Events
    harms: dict[Harm, Events]
    stalls: list[Stall]


class OtherEnd(NamedTuple):
    """The rate where all that a run leaned on is otherwise, what is then so, and the settings that would state it."""

    rate: Estimate
    text: str
    settings: list[str]


class Trial(NamedTuple):
    """All that is kept of one run of one configuration.

    Attributes:
        other_end: None if the run leaned on nothing.
        merits: None unless the question asks for them.
        guesses, cautions: As Results has them.
    """

    summary: Summary
    other_end: OtherEnd | None
    merits: Merits | None
    executions: int
    notes: tuple[str, ...]
    guesses: frozenset[Guess]
    cautions: tuple[str, ...]

    def figures(self) -> dict[str, Any]:
        """Return the summary as the columns of one row."""
        columns: dict[str, Any] = {}
        for name in sorted(self.summary.rows, key=lambda name: name != "on_time"):
            row = self.summary[name]
            columns |= {name: row.estimate, f"{name}_low": row.low, f"{name}_high": row.high}
        return columns | {"stable": self.summary.stable, "executions": self.executions}


def trial_of(ends: Ends, question: Question) -> Trial:
    results, sample, within = ends.results, ends.usual.sample, question.within
    summary = summarize(sample, within=within)
    other = OtherEnd(rate_of(ends.other.strict, within), ends.other_text, ends.settings) if ends.leans else None
    merits = _merits(ends, within) if question.competing else None
    notes = *results.load_notes, *summary.notes
    return Trial(summary, other, merits, len(sample), notes, results.guesses, results.cautions)


def _merits(ends: Ends, within: float | None) -> Merits:
    sample = ends.other.strict
    missed = ~(sample.good if within is None else sample.on_time(within))
    return Merits(
        standing=standing_of(ends, within),
        wary=standing_of(ends, within, 0.99),
        misses=Events(np.flatnonzero(missed), len(sample), sample.shared),
        harms=harms_in(ends),
        stalls=stalls_for(ends.results),
    )


class TrialRunner:
    """Runs configurations, and counts their executions on one progress bar."""

    def __init__(self, question: Question, jobs: int | None, advance: Progress) -> None:
        self.question, self.jobs, self._advance = question, jobs, advance
        self.workers = job_count(jobs)
        self.executions = 0

    def results(self, scenario: Scenario, extent: Extent) -> Results:
        """Run one configuration, split between the jobs, and keep its tables."""
        return gather(scenario, extent, self.jobs, self._count)

    def ends(self, scenario: Scenario, extent: Extent) -> Ends:
        """Run one configuration, ready to be run again at the other end of what it leaves unstated."""
        return Ends(self.results(scenario, extent), self.question.good, self.question.prices, self._count)

    def trials(self, runs: Sequence[tuple[Callable[[], Scenario], Extent]]) -> Iterator[tuple[int, Trial]]:
        """Yield each run's position and figures as it ends. A scenario is made only when its turn comes."""
        if self.workers == 1 or len(runs) == 1:
            for position, (make, extent) in enumerate(runs):
                yield position, trial_of(self.ends(make(), extent), self.question)
            return

        import joblib

        calls = (joblib.delayed(_try)(k, _made(make), extent, self.question) for k, (make, extent) in enumerate(runs))
        with sheltering_workers():
            finished = joblib.Parallel(self.workers, return_as="generator_unordered")(calls)
        for position, trial, executions in finished:
            self._count(executions)
            yield position, trial

    def _count(self, executions: int) -> None:
        self.executions += executions
        self._advance(executions)


def _made(make: Callable[[], Scenario]) -> Scenario:
    with quietly():  # again, since joblib asks for later runs from a thread of its own
        return make()


def _try(position: int, scenario: Scenario, extent: Extent, question: Question) -> tuple[int, Trial, int]:
    runner = TrialRunner(question, 1, lambda count: None)
    trial = trial_of(runner.ends(scenario, extent), question)
    return position, trial, runner.executions


@contextmanager
def open_runner(
    question: Question, jobs: int | None, progress: bool, total: int | None = None
) -> Iterator[TrialRunner]:
    with quietly(), progress_bar(total, progress) as advance:
        yield TrialRunner(question, jobs, advance)


def quietly() -> AbstractContextManager[None]:
    """Hold back the warnings that each variation of a flow would repeat. They are given once, as notes."""
    return muted(FlowWarning)


def guesses_in(trials: Iterable[Trial]) -> list[str]:
    """Return a sentence for each guess that any of the trials depended on."""
    return guess_notes({guess for trial in trials for guess in trial.guesses})


def merged(notes: Mapping[str, Iterable[str]]) -> list[str]:
    """Return the notes of several named configurations, with those that differ only in their numbers said once."""
    kinds: dict[str, dict[str, str]] = {}
    for name, own in notes.items():
        for note in own:
            kinds.setdefault(_QUANTITY.sub("", note), {}).setdefault(name, note)
    sentences = []
    for found in kinds.values():
        name, note = next(iter(found.items()))
        if len(found) == len(notes) and len(set(found.values())) == 1:
            sentences.append(note)
        elif len(found) == 1:
            sentences.append(f"At {name}: {note}")
        else:
            sentences.append(f"At {name} (and likewise in {len(found) - 1:,} more of {len(notes):,}): {note}")
    return sentences


# A number that stands alone, unlike those in p99, faults[1] and order.yaml:39:13.
_QUANTITY = re.compile(r"(?<= )[0-9][0-9,.e+-]*(?=[ .,]|$)")
