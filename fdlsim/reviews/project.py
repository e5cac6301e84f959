"""Reviewing many files at once."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from fdlsim.checks.findings import Finding
from fdlsim.checks.survey import Silenced
from fdlsim.common.errors import DefinitionError, FdlsimError, FlowWarning, Place, Problem
from fdlsim.common.interrupts import sheltering_workers
from fdlsim.common.muting import muted
from fdlsim.fdl.document import read_text
from fdlsim.reviews.api import review_without
from fdlsim.reviews.codes import OF_SEVERAL_STATES
from fdlsim.reviews.discovery import Subject, invalid, tidy
from fdlsim.reviews.entries import Entry, Group, distinct
from fdlsim.reviews.silencing import lines_of
from fdlsim.testing.explaining import story
from fdlsim.testing.pasting import scenario_source

if TYPE_CHECKING:
    from fdlsim.reviews.changes import Changes

Answer = TypeVar("Answer")
_WORTH_PROCESSES = 4  # fewer jobs than this are done before another process has started


@dataclass(frozen=True)
class Report:
    """What ``fdlsim review`` has to say.

    Attributes:
        entries: Each weakness once, the worst first. Against a revision, only the new ones.
        flows: How many were reviewed.
        ignored: How many findings the settings left out.
        changes: What else has changed since the revision, if there is one.
    """

    entries: list[Entry]
    flows: int
    notes: list[str] = field(default_factory=list)
    ignored: int = 0
    changes: "Changes | None" = None

    @property
    def passes(self) -> bool:
        slos = self.changes.slos if self.changes else []
        return not any(entry.fails for entry in self.entries) and not any(slo.lost for slo in slos)


class Outcome(NamedTuple):
    """The review of one subject."""

    entries: list[Entry]
    notes: list[str]


def report_of(subjects: Sequence[Subject], outcomes: Sequence[Outcome], ignores: Callable[[Finding], bool]) -> Report:
    entries = distinct(outcome.entries for outcome in outcomes)
    kept = [entry for entry in entries if not ignores(entry.finding)]
    flows = {(file_of(flow.file, each), flow.name) for each in subjects for flow in each.flows}
    notes = dict.fromkeys(note for outcome in outcomes for note in outcome.notes)
    return Report(kept, len(flows), list(notes), ignored=len(entries) - len(kept))


def review_each(
    subjects: Sequence[Subject], ignores: Callable[[Finding], bool], *, seed: int, jobs: int
) -> list[Outcome]:
    """Review subjects whose files are named from the current folder."""
    answers = in_parallel(_review, [(each, _ignored_states(each, ignores), seed) for each in subjects], jobs)
    lines = functools.cache(_lines_in)
    return [
        Outcome([_entry(finding, run, subject, lines) for finding, run in found], notes)
        for subject, (found, notes) in zip(subjects, answers, strict=True)
    ]


def in_parallel(function: Callable[..., Answer], calls: Sequence[tuple[Any, ...]], jobs: int) -> list[Answer]:
    if jobs == 1 or len(calls) < _WORTH_PROCESSES:
        return [function(*arguments) for arguments in calls]
    import joblib

    workers = min(joblib.effective_n_jobs(jobs), len(calls))
    with sheltering_workers():
        finished = joblib.Parallel(workers, return_as="generator")(joblib.delayed(function)(*each) for each in calls)
    return list(finished)


def file_of(file: str, subject: Subject) -> str:
    """A flow that is written out in a scenario file has no file of its own."""
    return subject.file if file.startswith("<") and not os.path.isfile(file) else tidy(file)


def _ignored_states(subject: Subject, ignores: Callable[[Finding], bool]) -> Silenced:
    """Return the states that the settings single out. What they ignore in a whole file is left in, to be counted."""
    ignored = set()
    for flow, code in itertools.product(subject.flows, OF_SEVERAL_STATES):
        in_file = Finding(Place(file_of(flow.file, subject), 1, 1), code, "warning", "")
        if not ignores(in_file):
            ignored |= {(code, state) for state in flow.states if ignores(replace(in_file, state=state))}
    return ignored


def _review(subject: Subject, ignored: Silenced, seed: int) -> tuple[list[tuple[Finding, str]], list[str]]:
    """Return each finding with the story of its run, and the notes."""
    if subject.loaded is None:
        return [(fault, "") for fault in subject.faults], []
    try:
        with muted(FlowWarning):
            source = scenario_source(subject.file, {}, subject.options)
            found = review_without(ignored, subject.loaded, seed, source, names={})
            kept = (each for each in found if not (each.code == "slo" and subject.slo_silenced))
            told = [(replace(each, example=None), story_of(each)) for each in kept]
    except FdlsimError as error:  # a scenario may load, and yet be refused when it is run
        return [(fault, "") for fault in invalid([Problem(Place(subject.file, 1, 1), str(error))])], []
    title = f"{subject.file} ({subject.options['name']})" if subject.options else subject.file
    return told, [f"{title}: {note}" for note in found.notes]


def story_of(finding: Finding) -> str:
    return "" if finding.example is None else story(finding.example)


def _entry(finding: Finding, run: str, subject: Subject, lines: Callable[[str], list[str]]) -> Entry:
    flows = [flow for flow in subject.flows if flow.file == finding.file]
    flow = next((flow for flow in flows if finding.state in flow.states), next(iter(flows), None))
    place = replace(finding.place, file=file_of(finding.file, subject))
    if finding.code == "slo" and subject.slo_place:  # two scenarios of one flow each have their own
        place, flow = replace(subject.slo_place, file=subject.file), None
    elif place.file != tidy(finding.file):
        place = Place(place.file, 1, 1)  # its line was counted in a text that the file does not hold as such
    return Entry(
        replace(finding, place=place),
        flow=flow.name if flow else "",
        source="".join(lines(place.file)[place.line - 1 : place.line]),
        scenario=subject.file if subject.options is None else None,
        run=run,
        group=Group.of(finding.message, (name for each in subject.flows for name in each.states)),
    )


def _lines_in(file: str) -> list[str]:
    try:
        return lines_of(read_text(file))
    except DefinitionError:
        return []
