"""Which findings of two reviews are the same, though lines have moved and figures have changed."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from fdlsim.reviews.codes import INVALID
from fdlsim.reviews.entries import Entry, in_order, paired, without_figures

# One finding may stand for many states, as in "states 'A', 'B' and 3 more".
_NAME = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_STATES = re.compile(rf"\b(?:state|step)s? (?P<names>{_NAME}(?:(?:, | and ){_NAME})*)(?: and (?P<more>[\d,]+) more)?")


class Differences(NamedTuple):
    """``added`` includes what has become worse. ``mended`` holds only errors and warnings."""

    added: list[Entry]
    mended: list[Entry]
    unchanged: int


class _Group(NamedTuple):
    named: set[str]
    size: int


def differences(old: Sequence[Entry], new: Sequence[Entry]) -> Differences:
    """The old entries must have the names that their files and flows have now."""
    grouped = {_kind(each) for each in (*old, *new) if _group(each).size > 1}
    pairs, gone, added = paired(
        old,
        new,
        _in_state(lambda each: (each.finding.message, each.source.strip())),
        _in_state(lambda each: without_figures(each.finding.message)),
        # A run may show the same weakness in another way, and an SLO may be missed for another reason.
        _in_state(lambda each: None if each.run or each.finding.code == "slo" else each),
        lambda each: _kind(each) if _kind(each) in grouped else each,
    )
    worse = [
        after
        for before, after in pairs
        if after.rank < before.rank or (_kind(after) in grouped and _has_grown(_group(before), _group(after)))
    ]
    # Nothing is known of what is in a broken file, or was found under a broken scenario.
    broken = {each.finding.file for each in new if each.finding.code == INVALID}
    mended = [each for each in gone if each.fails and not broken & {each.finding.file, each.scenario}]
    return Differences(in_order([*added, *worse]), in_order(mended), len(pairs) - len(worse))


def _kind(entry: Entry) -> Hashable:
    return entry.finding.file, entry.flow, entry.finding.code


def _in_state(detail: Callable[[Entry], Hashable]) -> Callable[[Entry], Hashable]:
    return lambda entry: (_kind(entry), entry.finding.state, detail(entry))


def _group(entry: Entry) -> _Group:
    match = _STATES.search(entry.finding.message)
    if match is None:
        return _Group(set(), 0)
    names = re.findall(_NAME, match["names"])
    return _Group(set(names), len(names) + int((match["more"] or "0").replace(",", "")))


def _has_grown(before: _Group, after: _Group) -> bool:
    """A state that is named only now may be one of those that were merely counted before."""
    unnamed = before.size - len(before.named)
    return after.size > before.size or len(after.named - before.named) > unnamed
