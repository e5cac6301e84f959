"""Which findings of two reviews are the same, though lines have moved and figures have changed."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from fdlsim.reviews.codes import INVALID
from fdlsim.reviews.entries import Entry, Group, in_order, paired, without_figures

_WORDED_BY_THE_RUN = ("slo", "no-recovery")  # a scenario has one of these in a place, however it is put


class Differences(NamedTuple):
    """``added`` includes what has become worse. ``mended`` holds only errors and warnings."""

    added: list[Entry]
    mended: list[Entry]
    unchanged: int


def differences(old: Sequence[Entry], new: Sequence[Entry]) -> Differences:
    """The old entries must have the names that their files and flows have now."""
    alike, gone, added = paired(
        old,
        new,
        _in_state(lambda each: (each.finding.message, each.source.strip())),
        _in_state(lambda each: without_figures(each.finding.message)),
        _in_state(lambda each: None if each.finding.code in _WORDED_BY_THE_RUN else each),
    )
    # A finding that stands for several states moves when the first is mended, and a run may give a new example.
    movable = {_kind(each) for each in (*gone, *added) if each.group.size > 1 or each.run}

    def remedy(entry: Entry) -> Hashable:
        return (_kind(entry), without_figures(entry.finding.fix)) if _kind(entry) in movable else entry

    moved, gone, added = paired(gone, added, _in_state(remedy), remedy)
    gone += [before for before, after in moved if before.group.named and not before.group.named & after.group.named]
    worse = [after for before, after in (*alike, *moved) if _is_worse(before, after)]

    # Nothing is known of what is in a broken file, or was found under a broken scenario.
    broken = {each.finding.file for each in new if each.finding.code == INVALID}
    mended = [each for each in gone if each.fails and not broken & {each.finding.file, each.scenario}]
    return Differences(in_order([*added, *worse]), in_order(mended), len(alike) + len(moved) - len(worse))


def _kind(entry: Entry) -> Hashable:
    return entry.finding.file, entry.flow, entry.finding.code


def _in_state(detail: Callable[[Entry], Hashable]) -> Callable[[Entry], Hashable]:
    return lambda entry: (_kind(entry), entry.finding.state, detail(entry))


def _is_worse(before: Entry, after: Entry) -> bool:
    if after.rank != before.rank:
        return after.rank < before.rank
    return after.finding.code not in _WORDED_BY_THE_RUN and _has_grown(before.group, after.group)


def _has_grown(before: Group, after: Group) -> bool:
    """A state that is named only now may be one of those that were merely counted before."""
    return after.size > before.size or len(after.named - before.named) > before.unnamed
