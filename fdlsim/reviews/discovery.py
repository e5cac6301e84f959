"""What there is to review in some files and folders: each flow under its scenarios, or else bare."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fdlsim.checks.findings import Finding
from fdlsim.common.errors import DefinitionError, FlowWarning, Place, Problem
from fdlsim.common.muting import muted
from fdlsim.fdl.document import parse_document, read_text
from fdlsim.fdl.flow import Flow, Source, dialect_of
from fdlsim.fdl.loading import load
from fdlsim.reviews.codes import INVALID
from fdlsim.reviews.silencing import codes_silenced_on
from fdlsim.scenario.files import read_scenario_file, scenario_from
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.testing.expect_keys import is_scenario
from fdlsim.testing.flow_files import SUFFIXES, choices_in, content_of, files_under, holds_flows

_FLOW_KEY = re.compile(rb"""flow["']?[ \t]*:""")
_PLACED = re.compile(r"(?P<file>.+?):(?P<line>\d+):(?P<column>\d+): (?P<message>.*)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Subject:
    """A scenario file, or one flow of a file.

    Attributes:
        options: What ``load`` needs in order to give the flow. None for a scenario file.
        loaded: None if it is broken. ``faults`` then says why.
        slo_place: Where a scenario file gives its ``slo``.
        slo_silenced: Whether a comment there silences its finding.
    """

    file: str
    options: dict[str, Any] | None
    loaded: Flow | Scenario | None = None
    faults: list[Finding] = field(default_factory=list)
    slo_place: Place | None = None
    slo_silenced: bool = False

    @property
    def flows(self) -> list[Flow]:
        if isinstance(self.loaded, Scenario):
            return self.loaded.flows
        return [] if self.loaded is None else [self.loaded]


def discover(paths: Sequence[Path]) -> list[Subject]:
    """Return the subjects in these files and folders. A file brings with it the scenarios beside it that use it."""
    named = [Path(tidy(path)) for path in paths if not path.is_dir()]
    inside = [Path(tidy(file)) for path in paths if path.is_dir() for file in files_under(path)]
    files = dict.fromkeys([*named, *inside])
    with muted(FlowWarning):  # they are among the findings
        subjects = [subject for file in files for subject in _subjects_in(file)]
        beside = [subject for file in _neighbours(named) if file not in files for subject in _subjects_in(file)]
    wanted = {os.path.realpath(file) for file in named}
    return _without_repeats([*subjects, *(each for each in beside if wanted & _files_used_by(each))])


def tidy(path: str | Path) -> str:
    """Return one spelling for a file: from the current folder, if it is inside that."""
    whole, here = Path(os.path.abspath(path)), Path.cwd()
    return (whole.relative_to(here) if whole.is_relative_to(here) else Path(os.path.normpath(path))).as_posix()


def invalid(problems: Iterable[Problem]) -> list[Finding]:
    fix = "Mend this first, since nothing that depends on it was reviewed."
    return [Finding(problem.place, INVALID, "error", problem.message, fix=fix) for problem in problems]


def _neighbours(files: Iterable[Path]) -> Iterator[Path]:
    for folder in dict.fromkeys(file.parent for file in files):
        yield from (file for file in sorted(folder.iterdir()) if file.name.lower().endswith(SUFFIXES))


def _subjects_in(file: Path) -> list[Subject]:
    content = content_of(file)
    if _is_scenario_file(file, content):
        return [_scenario(file)]
    return [_flow(file, options) for options in choices_in(file)] if holds_flows(file, content) else []


def _is_scenario_file(file: Path, content: bytes) -> bool:
    named_so = file.stem.endswith(".scenario")
    if not (named_so or _FLOW_KEY.search(content)) or not is_scenario(content):
        return False
    try:
        written = parse_document(read_text(file), str(file)).value
    except DefinitionError:
        return named_so or (b"activities" in content and not holds_flows(file, content))
    if not isinstance(written, dict) or dialect_of(written):
        return False
    # Another tool's `flow` may name a file too, so under any other name its other keys must tell.
    own_keys = "activities" in written or written.keys() <= {"format", *Scenario.model_fields}
    return named_so or ("flow" in written and own_keys)


def _flow(file: Path, options: dict[str, Any]) -> Subject:
    subject = Subject(file.as_posix(), options)
    try:
        return replace(subject, loaded=load(file, **options))
    except DefinitionError as error:
        return replace(subject, faults=invalid(error.problems))


def _scenario(file: Path) -> Subject:
    subject = Subject(file.as_posix(), None)
    try:
        document = read_scenario_file(file)
        scenario = scenario_from(document, file.parent)
    except DefinitionError as error:
        # A flow that is written out in the scenario file has no file of its own.
        problems = [each if os.path.isfile(each.place.file) else _problem(file, str(each)) for each in error.problems]
        return replace(subject, faults=invalid(problems))
    except ScenarioError as error:
        return replace(subject, faults=invalid(_problem(file, message) for _, message in error.problems))
    place = document.place(("slo",), key=True)
    silenced = "slo" in codes_silenced_on(place.line, document.text)
    return replace(subject, loaded=scenario, slo_place=place, slo_silenced=silenced)


def _problem(file: Path, message: str) -> Problem:
    """A scenario's errors begin with their place."""
    match = _PLACED.fullmatch(message)
    if match and match["file"] == str(file):
        return Problem(Place(str(file), int(match["line"]), int(match["column"])), match["message"])
    return Problem(Place(str(file), 1, 1), message)


def _files_used_by(subject: Subject) -> set[str]:
    if subject.loaded is None and subject.options is None:  # its name is all that tells whose scenario it is
        stem = subject.file.rpartition(".scenario.")[0]
        return {os.path.realpath(stem + suffix) for suffix in SUFFIXES}
    templates = [flow.source.path for flow in subject.flows if flow.source]
    return {os.path.realpath(file) for file in (*templates, *(flow.file for flow in subject.flows))}


def _without_repeats(subjects: list[Subject]) -> list[Subject]:
    """Leave out a flow that a scenario runs, and a definition that a template deploys: those know more about it."""
    in_scenarios = {_identity(flow) for each in subjects if each.options is None for flow in each.flows}
    sources = [(flow, flow.source) for each in subjects for flow in each.flows if flow.source]
    completed = {os.path.realpath(flow.file) for flow, source in sources if _completes(source, flow)}

    def is_repeat(subject: Subject) -> bool:
        if subject.options is None:
            return False
        if isinstance(subject.loaded, Flow) and _identity(subject.loaded) in in_scenarios:
            return True
        return os.path.realpath(subject.file) in completed

    return [each for each in subjects if not is_repeat(each)]


def _completes(source: Source, flow: Flow) -> bool:
    """Tell whether a flow's file gets what it may lack from elsewhere: from a template, or from given variables."""
    return os.path.realpath(source.path) != os.path.realpath(flow.file) or source.options.keys() == {"variables"}


def _identity(flow: Flow) -> tuple[str, str, int, int]:
    place = flow.place()
    return (
        os.path.realpath(flow.source.path if flow.source else ""),
        os.path.realpath(place.file),
        place.line,
        place.column,
    )
