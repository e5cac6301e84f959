"""What ``tune`` will not trade for its objective: repeated effects, diverted executions and skipped work."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from fdlsim.common.addresses import format_address
from fdlsim.results.ends import Ends, Outcomes
from fdlsim.results.record import Array

_SURE = 2.6  # standard errors: a chance of 1 in 200, since each candidate is asked several times
_STRETCHES = 64  # of a shared world, in which events come in bunches


class Events(NamedTuple):
    """The position of an arrival for each time that something happened, among so many ``arrivals``."""

    positions: Array
    arrivals: int
    shared: bool

    @property
    def rate(self) -> float:
        return len(self.positions) / max(self.arrivals, 1)

    def exceed(self, other: "Events") -> bool:
        """Tell whether these are measurably more than those of a run on the same draws. This is McNemar's test."""
        if self.rate <= other.rate:
            return False
        groups = _STRETCHES if self.shared else self.arrivals
        differences = self._rates(groups) - other._rates(groups)
        return bool(differences.sum() > _SURE * math.sqrt(differences @ differences))

    def _rates(self, groups: int) -> Array:
        arrivals = max(self.arrivals, 1)
        return np.bincount(self.positions.astype(np.int64) * groups // arrivals, minlength=groups) / arrivals


class Harm(NamedTuple):
    """``name`` is that of a task, or for a diversion that of the Succeed to which a Catch leads."""

    kind: Literal["repeat", "skip", "diversion"]
    name: str
    at_other_end: bool


class Objection(NamedTuple):
    """Why a candidate was passed over, and what would admit it, as clauses."""

    reason: str
    admission: str


def harms_in(ends: Ends) -> dict[Harm, Events]:
    """Return each harm that a run did, as usual and at the other end of what is unstated."""
    usual, other = ends.usual, ends.other
    return {
        **dict(_harms(ends, usual, usual.repeats, False)),
        **dict(_harms(ends, other, other.possible_repeats, True)),
    }


def _harms(
    ends: Ends, outcomes: Outcomes, repeats: dict[str, Array], at_other_end: bool
) -> Iterator[tuple[Harm, Events]]:
    scenario, sample = ends.results.scenario, outcomes.sample
    assert scenario is not None
    for task, positions in repeats.items():
        if not all(entry.idempotent for entry in scenario.script(task)):
            yield Harm("repeat", task, at_other_end), Events(positions, len(sample), sample.shared)
    for task, positions in outcomes.skips.items():
        if not all(entry.optional for entry in scenario.script(task)):
            yield Harm("skip", task, at_other_end), Events(positions, len(sample), sample.shared)
    for state, positions in outcomes.diversions.items():
        yield Harm("diversion", state, at_other_end), Events(positions, len(sample), sample.shared)


def objections(candidate: dict[Harm, Events], today: dict[Harm, Events]) -> list[Objection]:
    """Return one for each harm that a candidate does measurably more often than today's settings."""
    found: dict[tuple[str, str], Objection] = {}
    for harm, events in candidate.items():
        before = today.get(harm, events._replace(positions=events.positions[:0]))
        if events.exceed(before):
            found.setdefault(harm[:2], _objection(harm, events, before))
    return list(found.values())


def _objection(harm: Harm, events: Events, today: Events) -> Objection:
    counts = (
        f"{len(events.positions):,} times in {events.arrivals:,} executions, against {len(today.positions):,} today"
    )
    if harm.kind == "skip":
        reason = f"{'may go' if harm.at_other_end else 'goes'} on without the result of {harm.name} {counts}"
        return Objection(reason, f"{format_address(('activities', harm.name, 'optional'))} is true")
    if harm.kind == "repeat":
        reason = f"{'may repeat' if harm.at_other_end else 'repeats'} the effect of {harm.name} {counts}"
        return Objection(reason, f"{format_address(('activities', harm.name, 'idempotent'))} is true")
    reason = f"{'may end' if harm.at_other_end else 'ends'} at {harm.name} by way of a Catch {counts}"
    return Objection(reason, f"`good=` lists {harm.name}")
