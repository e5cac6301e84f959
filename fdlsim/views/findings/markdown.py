"""A review as a comment on a pull request.

Escapes stop Markdown, but not the mentions, references and links that a host then makes of the plain text. Code stops
them all, so every word that is not plainly harmless is set as code.
"""

import re
from collections.abc import Callable, Iterator

from fdlsim.checks.findings import Finding
from fdlsim.reviews.entries import Entry
from fdlsim.reviews.project import Report
from fdlsim.views.findings.plain import source_of
from fdlsim.views.findings.wording import likelihood, slo_sentence, summary
from fdlsim.views.text import printable

_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536
_HARMLESS = re.compile(r"""[('"]*(?:[-+]?\d[\d,]*(?:\.\d+)?%?|[^\W_]+(?:['-][^\W\d_]+)*)[)'",;]*[.:?]?""")
_SETTING = re.compile(r"`(?:fdlsim |\w+: |\w+=)[\w .:-]*`[.,;:]?")  # which fdlsim's own sentences set as code
_WORD = re.compile(rf"{_SETTING.pattern}(?![^ ])|[^ ]+")
_COMMIT = re.compile(r"[0-9a-fA-F]{7}")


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


def prose(text: str) -> str:
    """Return a sentence that reads as it is written. It must not begin a line, where a number may begin a list."""
    return " ".join(map(_word, _WORD.findall(printable(text))))


def _word(word: str) -> str:
    if _SETTING.fullmatch(word) or (_HARMLESS.fullmatch(word) and not _COMMIT.search(word)):
        return word
    stem, stop = (word[:-1], word[-1]) if len(word) > 1 and word[-1] in ".,;:" else (word, "")
    return _code(stem) + stop


def _code(text: str) -> str:
    fence, padding = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _listing(text: str, language: str) -> str:
    """Return a block of code for the inside of a list item."""
    lines = [f"{_fence(text, 3)}{language}", *map(printable, text.rstrip().split("\n")), _fence(text, 3)]
    return "\n".join(f"  {line}" for line in lines)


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
    return f"**{finding.severity}** {_code(finding.code)} in {_code(place)}: {prose(finding.message)}"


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
