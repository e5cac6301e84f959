"""The answers of ``review``: of one flow or scenario, and of a project's files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from fdlsim.checks.findings import Finding
from fdlsim.common.wording import counted
from fdlsim.reviews.api import Review
from fdlsim.reviews.entries import Entry
from fdlsim.reviews.project import Report, story_of
from fdlsim.views.answers.answer import Answer, folded
from fdlsim.views.answers.findings import headline_of
from fdlsim.views.findings.wording import likelihood, slo_sentence, summary
from fdlsim.views.rendering.parts import Bullets, Code, Part, Section

Shows = Callable[[Finding], bool]  # whether a finding's run and test were asked for

_SOURCE_WIDTH = 160
_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536
_TOO_LONG = "The rest is too long for a comment. Run `fdlsim review` to see it all."


def review_answer(review: Review) -> Answer:
    entries = [Entry(finding, run=story_of(finding)) for finding in review.findings]
    failing, rest = _sections(entries, lambda finding: False)
    return Answer(headline_of(review.findings), failing, review.notes, [rest])


def report_answer(report: Report, shows: Shows) -> Answer:
    failing, rest = _sections(report.entries, shows)
    slos, mended = (report.changes.slos, report.changes.mended) if report.changes else ((), ())
    verdict = "Review failed: " if not report.passes else "Review passed: " if report.flows else ""
    return Answer(
        f"{verdict}{summary(report)}",
        [
            Section("Targets", [Bullets([*map(slo_sentence, slos)])]),
            *failing,
            Section("Mended", [Bullets([_heading(each.finding, each.finding.file) for each in mended])]),
            _how_to_show([entry for entry in report.entries if entry.run and not shows(entry.finding)]),
        ],
        report.notes,
        [rest],
    )


def as_comment(answer: Answer) -> str:
    """Return as much of an answer's Markdown as a comment on a pull request can hold."""
    kept, room = [], _MOST_CHARACTERS
    for part in answer.parts:
        room -= len(Answer("", [part]).markdown())
        kept.append(part if room >= 0 else _TOO_LONG)
        if room < 0:
            break
    return Answer(answer.headline, kept).markdown()


def _sections(entries: Sequence[Entry], shows: Shows) -> tuple[list[Part], Section]:
    """Return a section for each error and warning, and one that holds the rest."""
    rest = [entry for entry in entries if not entry.fails]
    title = f"{counted(len(rest), 'finding')} for information"
    is_asked_for = any(shows(entry.finding) for entry in rest)
    information = Section(title, [_section(entry, shows) for entry in rest], folded=not is_asked_for)
    return [_section(entry, shows) for entry in entries if entry.fails], information


def _section(entry: Entry, shows: Shows) -> Section:
    finding = entry.finding
    # A run and its test hold payloads, which go into a comment only if they were asked for.
    example = folded("A run that shows it, and its test", Code(entry.run), Code(finding.test, "python"), private=True)
    if shows(finding):
        example = replace(example, folded=False, private=False)
    return Section(_heading(finding, finding.place), [Bullets([*_facts(entry)]), example])


def _heading(finding: Finding, place: object) -> str:
    return f"{place}: {finding.severity}: {finding.message} [{finding.code}]"


def _facts(entry: Entry) -> Iterator[str]:
    if entry.fails and (source := _source_of(entry)):
        yield f"Line {entry.finding.line}: {source}"
    if chance := likelihood(entry):
        yield f"How likely: {chance}."
    if entry.finding.fix:
        yield f"Fix: {entry.finding.fix}"


def _source_of(entry: Entry) -> str:
    """Return a finding's line, or of a long one the part where the finding is."""
    line = entry.source.rstrip()
    start = max(entry.finding.place.column - 21, 0) if len(line) > _SOURCE_WIDTH else 0
    end = start + _SOURCE_WIDTH
    return f"{'…' if start else ''}{line[start:end].strip()}{'…' if line[end:] else ''}"


def _how_to_show(hidden: Sequence[Entry]) -> str | None:
    if not hidden:
        return None
    count, code = counted(len(hidden), "finding comes", "findings come"), hidden[0].finding.code
    return f"{count} with a run and a test to paste. To print those, add --show CODE, as in --show {code}."
