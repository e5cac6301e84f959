"""Capacity that serves one execution as the journal says it did, so that it can be rebuilt without the others."""

import math
from collections import defaultdict, deque
from functools import partial
from typing import NamedTuple

from fdlsim.results.attempts import Attempts
from fdlsim.results.record import Record
from fdlsim.runtime.attempts import Attempt, Capacity
from fdlsim.runtime.facilities import Facilities
from fdlsim.runtime.functions import Account, Instance, Instances, Invocation
from fdlsim.runtime.journal import FAILED, Kind, Label, attempt_of
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.rate_limits import RateLimiter
from fdlsim.runtime.task_lists import TaskList


class Turn(NamedTuple):
    """What became of one request for capacity. By default it was never served."""

    started: float = math.nan
    worker: int = 0
    refused: bool = False


class Turns:
    """The recorded requests of some kinds, by their attempt and their time."""

    def __init__(self, family: Record, *kinds: Kind) -> None:
        rows = Attempts(family, kinds)
        self._turns: defaultdict[tuple[Label, float], deque[Turn]] = defaultdict(deque)
        columns = rows.site, rows.scheduled, rows.started, rows.rows["worker"], rows.has_outcome(FAILED)
        for site, asked, started, worker, failed in zip(*(column.tolist() for column in columns), strict=True):
            label = attempt_of(family.labels[site])
            self._turns[label, asked].append(Turn(started, worker, failed and math.isnan(started)))

    def next_of(self, attempt: Attempt, asked: float) -> Turn:
        turns = self._turns[attempt.site.label, asked]
        return turns.popleft() if turns else Turn()


def serve_as_recorded(facilities: Facilities, family: Record) -> None:
    """Stand in for all that has a limit, before any mock is bound to it."""
    turns = Turns(family, Kind.STATE, Kind.DECISION)
    for name, task_list in facilities.task_lists.items():
        facilities.capacities[name] = _RecordedTurns(task_list, turns)
    for name, limiter in facilities.rate_limiters.items():
        facilities.rate_limiters[name] = _RecordedTokens(limiter, Turns(family, Kind.RATE_LIMIT))
    for name, function in facilities.functions.items():
        facilities.functions[name] = _RecordedInstances(function, Turns(family, Kind.INVOCATION, Kind.REPEATED))


class _RecordedTokens(RateLimiter):
    def __init__(self, original: RateLimiter, turns: Turns) -> None:
        super().__init__(original.name, original.limit)
        self._turns = turns

    def request(self, attempt: Attempt) -> Error | None:
        turn = self._turns.next_of(attempt, attempt.scheduled)
        if turn.refused:
            return self.refuse(attempt)
        if turn.started == attempt.scheduled:
            return self.admit(attempt)
        if not math.isnan(turn.started):
            attempt.clock.call_at(turn.started, partial(self.end_wait, attempt))
        attempt.wait()
        return None


class _RecordedInstances(Instances):
    def __init__(self, original: Instances, turns: Turns) -> None:
        super().__init__(original.name, original.function, Account(0))
        self._turns = turns

    def take(self, invocation: Invocation) -> Instance | None:
        turn = self._turns.next_of(invocation.attempt, invocation.asked)
        return Instance(turn.worker, turn.started) if turn.worker else None

    def give_back(self, instance: Instance, now: float) -> None:
        """Who had it next is already in the record."""


class _RecordedTurns(Capacity):
    """Every attempt queues until its turn. Releases and changes of staff are already in the record."""

    def __init__(self, original: TaskList, turns: Turns) -> None:
        self._original = original
        self._turns = turns

    def request(self, attempt: Attempt) -> Error | None:
        turn = self._turns.next_of(attempt, attempt.scheduled)
        if turn.refused:
            return self._original.refusal()
        if not math.isnan(turn.started):
            attempt.clock.call_first_at(turn.started, partial(start_if_waiting, attempt, turn.worker))
        attempt.wait()
        return None


def start_if_waiting(attempt: Attempt, worker: int) -> None:
    """Start an attempt whose turn has come, unless it has been given up on."""
    if attempt.queued:
        attempt.start(worker)
