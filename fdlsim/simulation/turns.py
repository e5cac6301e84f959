"""Task lists that serve one execution as the journal says they did, so that it can be rebuilt without the others."""

import math
from collections import defaultdict, deque
from functools import partial
from typing import NamedTuple

from fdlsim.results.attempts import Attempts
from fdlsim.results.record import Record
from fdlsim.runtime.attempts import Attempt, Capacity
from fdlsim.runtime.journal import FAILED, Kind, Label
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.task_lists import TaskList
from fdlsim.runtime.world import World


class Turn(NamedTuple):
    """What an attempt's task list did with it. By default it was never served."""

    started: float = math.nan
    worker: int = 0
    refused: bool = False  # the queue had no room


Turns = defaultdict[tuple[Label, float], deque[Turn]]  # by the attempt's label, and when it was scheduled


def serve_as_recorded(world: World, family: Record) -> None:
    """Stand in for the world's task lists, before any mock is bound to them."""
    attempts = Attempts(family, [Kind.STATE, Kind.DECISION])
    turns: Turns = defaultdict(deque)
    columns = attempts.site, attempts.scheduled, attempts.started, attempts.rows["worker"], attempts.has_outcome(FAILED)
    for site, scheduled, started, worker, failed in zip(*(column.tolist() for column in columns), strict=True):
        turns[family.labels[site], scheduled].append(Turn(started, worker, failed and math.isnan(started)))
    for name, task_list in world.task_lists.items():
        world.capacities[name] = _RecordedTurns(task_list, turns)


class _RecordedTurns(Capacity):
    """Every attempt queues until its turn. Releases and changes of staff are already in the record."""

    def __init__(self, original: TaskList, turns: Turns) -> None:
        self._original = original
        self._turns = turns

    def request(self, attempt: Attempt) -> Error | None:
        turns = self._turns[attempt.site.label, attempt.scheduled]
        turn = turns.popleft() if turns else Turn()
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
