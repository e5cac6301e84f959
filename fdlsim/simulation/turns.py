"""Task lists that serve one execution as the journal says they did, so that it can be rebuilt without the others."""

import math
from collections import defaultdict, deque
from typing import Any

from fdlsim.results.attempts import Attempts
from fdlsim.results.record import Record
from fdlsim.runtime.clock import Alarm
from fdlsim.runtime.journal import FAILED, Kind, Label
from fdlsim.runtime.task_lists import TaskList, Waiter
from fdlsim.runtime.world import World

# By an attempt's label and scheduling: when it started, on which worker, and whether the queue had no room for it.
Turns = dict[tuple[Label, float], deque[tuple[float, int, bool]]]


def serve_as_recorded(world: World, family: Record) -> None:
    """Replace the world's task lists, before any mock is bound to them."""
    attempts = Attempts(family, [Kind.STATE, Kind.DECISION])
    turns: Turns = defaultdict(deque)
    columns = attempts.site, attempts.scheduled, attempts.started, attempts.rows["worker"], attempts.has_outcome(FAILED)
    for site, scheduled, started, worker, failed in zip(*(column.tolist() for column in columns), strict=True):
        turns[family.labels[site], scheduled].append((started, worker, failed and math.isnan(started)))
    for name, task_list in world.task_lists.items():
        world.task_lists[name] = _RecordedList(task_list, turns)


class _RecordedList(TaskList):
    """Has no workers of its own, so every attempt queues."""

    def __init__(self, original: TaskList, turns: Turns) -> None:
        super().__init__(original.name, overflow=original.overflow)
        self._turns = turns
        self._starts: dict[Waiter, Alarm] = {}

    def enqueue(self, waiter: Any, priority: int) -> bool:
        turns = self._turns[waiter.site.label, waiter.scheduled]
        started, worker, refused = turns.popleft() if turns else (math.nan, 0, False)
        self._starts[waiter] = alarm = Alarm(lambda _: waiter.start(worker))
        if not math.isnan(started):
            waiter.clock.first_at(started, alarm)
        return not refused

    def withdraw(self, waiter: Waiter, priority: int) -> None:
        self._starts[waiter].cancel()

    def reset(self, count: int) -> None:
        super().reset(0)

    def resize(self, count: int) -> None:
        """Changes of staff are already in the record."""

    def release(self, worker: int) -> None:
        """Who was served next is already in the record."""
