"""A review as a comment on a pull request."""

import textwrap
from collections.abc import Callable, Iterator

from fdlsim.checks.findings import Finding
from fdlsim.reviews.entries import Entry
from fdlsim.reviews.project import Report
from fdlsim.views.findings.plain import source_of
from fdlsim.views.findings.wording import likelihood, slo_sentence, summary
from fdlsim.views.rendering.markdown import code, listing, prose

_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536


def as_markdown(report: Report, shows: Callable[[Finding], bool]) -> str:
    """``shows`` chooses the findings whose run and test are included."""
    blocks, room = [], _MOST_CHARACTERS
    for block in _blocks(report, shows):
        room -= len(block) + 2
        if room < 0:
            blocks.append("The rest is too long for a comment. Run `fdlsim review` to see it all.")
            break
        blocks.append(block)
    return "\n\n".join(blocks)


def _listing(text: str, language: str) -> str:
    """Return a block of code for the inside of a list item."""
    return textwrap.indent(listing(text, language), "  ", lambda line: True)


def _blocks(report: Report, shows: Callable[[Finding], bool]) -> Iterator[str]:
    yield f"### fdlsim review: {'passed' if report.passes else 'failed'}"
    yield f"**Result:** {prose(summary(report))}"
    changes = report.changes
    findings = ["\n\n".join(_finding(entry, shows(entry.finding))) for entry in report.entries]
    failing = sum(entry.fails for entry in report.entries)  # these come first
    sections = {
        "SLOs": [f"- In {prose(slo_sentence(slo))}" for slo in changes.slos] if changes else [],
        "New" if changes else "Findings": findings[:failing],
        "Mended": [f"- {_heading(each.finding, each.finding.file)}" for each in changes.mended] if changes else [],
        "Notes": [f"- In {prose(note)}" for note in report.notes],
        "For information": findings[failing:],
    }
    for title, items in sections.items():
        if items:
            yield from (f"#### {title}", *items)


def _heading(finding: Finding, place: str) -> str:
    return f"**{finding.severity}** {code(finding.code)} in {code(place)}: {prose(finding.message)}"


def _finding(entry: Entry, in_full: bool) -> Iterator[str]:
    finding = entry.finding
    yield f"- {_heading(finding, f'{finding.file}:{finding.line}')}"
    if entry.fails and (source := source_of(entry)):
        yield _listing(source, "text")
    if chance := likelihood(entry):
        yield f"  How likely: {prose(chance)}"
    if finding.fix:
        yield f"  Fix: {prose(finding.fix)}"
    if in_full and entry.run:
        yield _listing(entry.run, "text")
    if in_full and finding.test:
        yield _listing(finding.test, "python")
