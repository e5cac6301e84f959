"""A review for a terminal."""

from collections.abc import Callable, Iterator

from fdlsim.checks.findings import Finding
from fdlsim.reviews.entries import Entry
from fdlsim.reviews.project import Report
from fdlsim.views.findings.wording import likelihood, slo_sentence, summary
from fdlsim.views.text import counted, printable

_SOURCE_WIDTH = 160


def as_text(report: Report, shows: Callable[[Finding], bool]) -> str:
    """``shows`` chooses the findings whose run and test are printed. The answer is last, where a log ends."""
    blocks = [list(_finding(entry, shows(entry.finding))) for entry in report.entries]
    if changes := report.changes:
        blocks.append([f"Mended: {_heading(each.finding, each.finding.file)}" for each in changes.mended])
        blocks.append([*map(slo_sentence, changes.slos)])
    blocks.append([f"Note: {note}" for note in report.notes])
    hidden = [entry for entry in report.entries if entry.run and not shows(entry.finding)]
    hint = [_how_to_show(hidden)] if hidden else []
    blocks.append([*hint, summary(report)])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def source_of(entry: Entry) -> str:
    """Return a finding's line, or of a long one the part where the finding is."""
    line = entry.source.rstrip()
    start = max(entry.finding.place.column - 21, 0) if len(line) > _SOURCE_WIDTH else 0
    end = start + _SOURCE_WIDTH
    return f"{'…' if start else ''}{line[start:end].strip()}{'…' if line[end:] else ''}"


def _heading(finding: Finding, place: object) -> str:
    return f"{place}: {finding.severity}: {finding.message} [{finding.code}]"


def _finding(entry: Entry, in_full: bool) -> Iterator[str]:
    finding = entry.finding
    yield _heading(finding, finding.place)
    if source := source_of(entry):
        yield f"  {finding.line} | {source}"
    if chance := likelihood(entry):
        yield f"  How likely: {chance}"
    if finding.fix:
        yield f"  Fix: {finding.fix}"
    if in_full and entry.run:
        yield from ("  A run that shows it:", *(f"  | {line}" for line in entry.run.split("\n")))
    if in_full and finding.test:
        yield from ("  A test to paste:", "", *finding.test.rstrip().split("\n"))


def _how_to_show(entries: list[Entry]) -> str:
    count, example = counted(len(entries), "finding has", "findings have"), entries[0].finding.code
    return f"{count} a run. To print one with its test, add --show CODE, as in --show {example}."
