"""A review against a Git revision: what is new, what was mended, and how each SLO moved."""

import contextlib
import os
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fdlsim.checks.findings import Finding
from fdlsim.reviews.differences import differences
from fdlsim.reviews.discovery import Subject, discover
from fdlsim.reviews.entries import Entry, distinct, paired
from fdlsim.reviews.project import Outcome, Report, file_of, in_parallel, report_of, review_each
from fdlsim.reviews.revisions import Revision
from fdlsim.reviews.slos import SloChange, slo_change
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.flow_files import SUFFIXES, files_under

# A file, and the name of a flow in it. The name is empty for a scenario file itself.
Home = tuple[str, str]
_LEAST_LIKENESS = 0.5  # the share of its states that a flow keeps, if it is the same flow under another name


@dataclass(frozen=True)
class Changes:
    """What has changed since ``base``, besides the new findings.

    Attributes:
        mended: The findings that are gone, with the lines that they had.
        unchanged: How many findings the revision has too.
        slos: Of the scenarios that have changed, or whose flows have.
    """

    base: str
    mended: list[Entry]
    unchanged: int
    slos: list[SloChange]


def review_since(
    revision: Revision, paths: Sequence[Path], ignores: Callable[[Finding], bool], *, seed: int, jobs: int
) -> Report:
    """Review paths against a revision. The current folder must be inside its repository."""
    paths = [Path(os.path.relpath(path.resolve())) for path in paths]
    new = discover(paths)
    outcomes = review_each(new, ignores, seed=seed, jobs=jobs)
    report = report_of(new, outcomes, ignores)

    here = Path.cwd()
    read = {Path(file) for file in (*(each.file for each in new), *(file for file, _ in _flows_of(new)))}
    with _inside_copy(revision, read) as copy:
        old = discover([*(path for path in paths if path.exists()), *_moved_away(read, copy, here)])
        moves = _moves(old, new)
        old = [each for each in old if _is_asked_for(each, paths, moves)]
        known, changed = _old_outcomes(old, new, outcomes)
        known += review_each(changed, _for_the_copy(ignores, moves, here), seed=seed, jobs=jobs)
        earlier = distinct(each.entries for each in known)
    earlier = [moved for entry in earlier if not ignores((moved := _moved(entry, moves)).finding)]

    added, mended, unchanged = differences(earlier, report.entries)
    answers = in_parallel(slo_change, [(*each, seed) for each in _changed_slos(old, new, moves)], jobs)
    changes = Changes(revision.name, mended, unchanged, [each for each in answers if isinstance(each, SloChange)])
    notes = [*report.notes, *(each for each in answers if isinstance(each, str))]
    return replace(report, entries=added, notes=notes, changes=changes)


@contextlib.contextmanager
def _inside_copy(revision: Revision, read: Set[Path]) -> Iterator[Path]:
    """Stand where the current folder was at the revision, so that files have the same names in both reviews."""
    with revision.copied({*SUFFIXES, ".tfvars", *(file.suffix.lower() for file in read)}) as copy:
        folder = copy / Path.cwd().relative_to(revision.root)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            yield copy


def _moved_away(read: Set[Path], copy: Path, here: Path) -> list[Path]:
    """If a file is new, return those of the revision that are gone, since it may be one of them."""
    if all(map(os.path.exists, read)):
        return []
    files = (Path(os.path.relpath(file)) for file in files_under(copy))
    return [file for file in files if not os.path.exists(here / file)]


def _is_asked_for(subject: Subject, paths: Sequence[Path], moves: dict[Home, Home]) -> bool:
    under_a_path = any(Path(os.path.abspath(subject.file)).is_relative_to(os.path.abspath(path)) for path in paths)
    return under_a_path or any(home in moves for home in _flows_of([subject]))


def _old_outcomes(
    old: Sequence[Subject], new: Sequence[Subject], outcomes: Sequence[Outcome]
) -> tuple[list[Outcome], list[Subject]]:
    """Return the outcomes of what has not changed, and the rest, which must be reviewed."""
    today = {(each.file, repr(each.options)): (each, outcome) for each, outcome in zip(new, outcomes, strict=True)}
    known, changed = [], []
    for subject in old:
        twin = today.get((subject.file, repr(subject.options)))
        if twin and _runs_alike(subject, twin[0]) and _texts(subject) == _texts(twin[0]):
            known.append(twin[1])
        else:
            changed.append(subject)
    return known, changed


def _for_the_copy(ignores: Callable[[Finding], bool], moves: dict[Home, Home], here: Path) -> Callable[[Finding], bool]:
    """Return ``ignores`` for a revision's findings. The settings name files as they are now, in the work tree."""
    files = {before[0]: after[0] for before, after in moves.items()}

    def is_ignored(finding: Finding) -> bool:
        file = here / files.get(finding.file, finding.file)
        return ignores(replace(finding, place=replace(finding.place, file=str(file))))

    return is_ignored


def _runs_alike(a: Subject, b: Subject) -> bool:
    def declared(subject: Subject) -> list[Any]:
        """Equal flows may come from templates that say different things of their functions."""
        if isinstance(subject.loaded, Scenario):
            return [flow.declared for each in subject.loaded.own_last for flow in each.flows]
        return [flow.declared for flow in subject.flows]

    return a.loaded is not None and a.loaded == b.loaded and declared(a) == declared(b)


def _texts(subject: Subject) -> list[str]:
    return [flow.text for flow in subject.flows]


def _flows_of(subjects: Sequence[Subject]) -> dict[Home, set[str]]:
    """Return the names of each flow's states."""
    return {(file_of(flow.file, each), flow.name): set(flow.states) for each in subjects for flow in each.flows}


def _moves(old: Sequence[Subject], new: Sequence[Subject]) -> dict[Home, Home]:
    """Return where each flow and each scenario of the revision is now. Git would miss a move that is not staged."""
    moves = _moved_flows(_flows_of(old), _flows_of(new))

    earlier = set(old)

    def main_flow(subject: Subject) -> Home:
        home = next(iter(_flows_of([subject])))
        return moves.get(home, home) if subject in earlier else home

    def scenarios(subjects: Sequence[Subject]) -> list[Subject]:
        return [each for each in subjects if isinstance(each.loaded, Scenario)]

    def mocks(subject: Subject) -> Hashable:
        assert isinstance(subject.loaded, Scenario)
        return main_flow(subject), repr(subject.loaded.activities), repr(subject.loaded.slo)

    pairs, _, _ = paired(scenarios(old), scenarios(new), lambda each: each.file, mocks, main_flow)
    return moves | {(before.file, ""): (after.file, "") for before, after in pairs}


def _moved_flows(old: dict[Home, set[str]], new: dict[Home, set[str]]) -> dict[Home, Home]:
    def likeness(before: Home, after: Home) -> float:
        shared = len(old[before] & new[after]) / max(len(old[before] | new[after]), 1)
        same_name, same_file = before[1] == after[1], Path(before[0]).name == Path(after[0]).name
        return shared + 0.25 * same_name + 0.25 * same_file

    moves = {home: home for home in old if home in new}
    gone, come = old.keys() - new.keys(), new.keys() - old.keys()
    for score, before, after in sorted(((likeness(a, b), a, b) for a in gone for b in come), reverse=True):
        if score >= _LEAST_LIKENESS and before in gone and after in come:
            moves[before] = after
            gone.remove(before)
            come.remove(after)
    return moves


def _moved(entry: Entry, moves: dict[Home, Home]) -> Entry:
    home = entry.finding.file, entry.flow
    file, flow = moves.get(home, home)
    return replace(entry, flow=flow, finding=replace(entry.finding, place=replace(entry.finding.place, file=file)))


def _changed_slos(
    old: Sequence[Subject], new: Sequence[Subject], moves: dict[Home, Home]
) -> Iterator[tuple[str, Scenario, Scenario]]:
    today = {(each.file, ""): each for each in new if each.options is None}
    for before in old:
        after = today.get(moves.get((before.file, ""), ("", "")))
        if not (after and isinstance(before.loaded, Scenario) and isinstance(after.loaded, Scenario)):
            continue
        if (before.loaded.slo or after.loaded.slo) and not _runs_alike(before, after):
            yield after.file, before.loaded, after.loaded
