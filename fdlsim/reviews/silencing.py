"""Comments in a flow that silence a finding: ``# fdlsim: ignore CODE``."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import yaml

from fdlsim.checks.findings import Finding, Findings
from fdlsim.common.errors import DefinitionError, Place
from fdlsim.common.values import Json
from fdlsim.fdl.document import KeyPath, parse_document
from fdlsim.fdl.edits import lookup
from fdlsim.fdl.flow import Flow
from fdlsim.reviews.codes import CODES, INVALID, why_unknown

_MARK = re.compile(r"#\s*fdlsim\s*:\s*ignore\b[ \t]*(?P<codes>[\w-]*(?:[ \t]*,[ \t]*[\w-]+)*)")
# Quotations are matched too, in order to pass over them.
_COMMENT = re.compile(r"""(?<!\w)(?:"(?:\\.|[^"\\])*"|'[^']*')|(?<!\S)(?P<comment>#.*)""")
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")


@dataclass(frozen=True)
class _Comment:
    """One code of a comment.

    Attributes:
        line: The line of the file that it speaks of, unless the whole flow is on one.
        state: The state that it stands in, or None for the flow's top level.
    """

    code: str
    place: Place
    line: int | None
    state: str | None


def without_silenced(findings: Iterable[Finding], flows: Iterable[Flow]) -> Findings:
    """Return the findings, in their order, but for those that a comment in one of the flows silences.

    A comment silences the finding on its line. If there is none, it silences those of the state that it stands in.
    A comment with an unknown code becomes an error, which is put first.
    """
    found = list(findings)
    known = {*CODES, *(each.code for each in found)}
    refusals: list[Finding] = []
    silenced: set[Finding] = set()
    for flow in flows:
        for comment, layout in _comments_of(flow):
            if reason := why_unknown(comment.code, known):
                refusals.append(_refusal(comment, reason))
            else:
                silenced.update(_silenced_by(comment, found, layout))
    return Findings([*dict.fromkeys(refusals), *(each for each in found if each not in silenced)])


def silenced_states(flow: Flow) -> set[tuple[str, str]]:
    """Return the code of each comment that stands in a state, with that state."""
    return {(comment.code, comment.state) for comment, _ in _comments_of(flow) if comment.state is not None}


def codes_silenced_on(line: int, text: str) -> set[str]:
    """Return the codes of the comments that speak of one line of a file."""
    return {code for code, _, _, subject in _marks(text) if subject == line}


def lines_of(text: str) -> list[str]:
    """Split text as YAML does, so that a Place's line is found."""
    return _LINE_BREAK.split(text)


def _refusal(comment: _Comment, reason: str) -> Finding:
    message = f"this comment silences nothing: {reason if comment.code else 'it names no code.'}"
    fix = "Write the finding's code after `fdlsim: ignore`."
    return Finding(comment.place, INVALID, "error", message, state=comment.state, fix=fix)


class _Layout:
    """Which lines a flow and each of its states take up."""

    def __init__(self, flow: Flow, place: Callable[[KeyPath], Place]) -> None:
        definition = flow.definition

        def span(path: KeyPath) -> range:
            last = max(place(each).line for each in _paths(lookup(definition, path), path))
            return range(place(path).line, last + 1)

        self.lines = span(())
        self.states: dict[int, str] = {}
        for state in flow.root.walk():  # an inner state comes after its container, and so takes its lines from it
            self.states |= dict.fromkeys(span(state.path), state.name)


def _paths(value: Json, path: KeyPath) -> Iterator[KeyPath]:
    yield path
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(each, (*path, key))


def _silenced_by(comment: _Comment, findings: Sequence[Finding], layout: _Layout) -> list[Finding]:
    alike = [each for each in findings if each.code == comment.code and each.file == comment.place.file]
    on_its_line = [each for each in alike if each.line == comment.line]
    return on_its_line or [each for each in alike if (each.state or layout.states.get(each.line)) == comment.state]


def _comments_of(flow: Flow) -> Iterator[tuple[_Comment, _Layout]]:
    if not _MARK.search(flow.text):
        return
    layout = _Layout(flow, flow.place)
    for code, line, column, subject in _marks(flow.text):
        if subject in layout.lines:  # a template's other lines belong to other flows
            yield _Comment(code, Place(flow.file, line, column), subject, layout.states.get(subject)), layout
    if len(layout.lines) == 1:
        yield from ((comment, layout) for comment in _comments_in_string(flow))


def _comments_in_string(flow: Flow) -> Iterator[_Comment]:
    """A definition in a quoted string has one place for all of it, so its comments can only speak of states."""
    try:
        text = _string_at(flow.text, flow.place())
        layout = _Layout(flow, parse_document(text, flow.file).place)
    except (yaml.YAMLError, DefinitionError):
        return
    for code, _, _, subject in _marks(text):
        yield _Comment(code, flow.place(), None, layout.states.get(subject))


def _string_at(text: str, place: Place) -> str:
    rest = "\n".join(lines_of(text)[place.line - 1 :])[place.column - 1 :]
    tokens = yaml.scan(rest)  # which reads no further than it is asked to
    return next((token.value for token in tokens if isinstance(token, yaml.ScalarToken)), "")


def _marks(text: str) -> Iterator[tuple[str, int, int, int]]:
    """Yield each code of each comment, with the comment's line and column, and the line that it speaks of."""
    lines = lines_of(text)
    for index, line in enumerate(lines):
        if not _MARK.search(line):
            continue
        start = next((match.start() for match in _COMMENT.finditer(line) if match["comment"]), len(line))
        for mark in _MARK.finditer(line, start):
            subject = index if line[:start].strip() else _neighbour(lines, index)
            for code in mark["codes"].split(","):
                yield code.strip(), index + 1, mark.start() + 1, subject + 1


def _neighbour(lines: Sequence[str], index: int) -> int:
    """A comment on a line of its own speaks of what follows, unless it is indented further, as the end of a block."""

    def nearest(indices: range) -> int | None:
        return next((each for each in indices if lines[each].strip().partition("#")[0] not in ("", "---")), None)

    def indent(index: int) -> int:
        return len(lines[index]) - len(lines[index].lstrip())

    before, after = nearest(range(index, -1, -1)), nearest(range(index, len(lines)))
    if after is not None and (before is None or indent(index) <= indent(after)):
        return after
    return index if before is None else before
