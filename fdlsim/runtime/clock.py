"""SimPy's environment, with absolute times, deadlines that come last, and a shortcut over idle time."""

import math
from collections.abc import Callable
from heapq import heappush
from typing import Any

import simpy
from simpy.events import NORMAL, URGENT

# The order of events within one instant, after SimPy's NORMAL: a worker that finishes now is free for whoever arrives
# now, a result exactly at a deadline is in time, and of several deadlines the execution's own comes first.
ARRIVAL, EXECUTION_DEADLINE, TASK_DEADLINE, HORIZON = range(NORMAL + 1, NORMAL + 5)


def latest(deadline: float) -> float:
    """Return the last time that still counts as being at ``deadline``, since 0.1 + 0.2 is not quite 0.3."""
    return deadline * (1 + 1e-14) + 1e-10


class Alarm(simpy.Event):
    """An event that has already succeeded, so it only needs a time. It can be set again, or cancelled."""

    __slots__ = ("_ok", "callbacks")

    _value = None
    callbacks: Any

    def __init__(self, callback: Callable[[Any], object] | None = None) -> None:
        self._ok = True
        self.callbacks = (callback,) if callback else ()

    def cancel(self) -> None:
        self.callbacks = ()


class Deadline(Alarm):
    """An alarm that lets everything of a higher rank go first, even what float error has put a little later."""

    __slots__ = ("action", "clock", "rank", "time")

    def __init__(self, clock: "Clock", action: Callable[[], object], rank: int) -> None:
        self._ok = True
        self.clock, self.action, self.rank = clock, action, rank

    def set(self, time: float) -> "Deadline":
        clock = self.clock
        self.time = time
        self.callbacks = _EXPIRE
        heappush(clock._queue, (time if time > clock._now else clock._now, self.rank, next(clock._eid), self))
        return self

    def _expire(self) -> None:
        clock = self.clock
        time, rank, _, _ = clock._queue[0]
        if rank < self.rank and time <= latest(self.time):
            self.callbacks = _EXPIRE
            heappush(clock._queue, (time, self.rank, next(clock._eid), self))
        else:
            self.action()


_EXPIRE = (Deadline._expire,)


class Clock(simpy.Environment):
    """Virtual time. Its agenda always holds one last entry at infinity, so there is always a next event to peek at."""

    __slots__ = ("_eid", "_now", "_queue", "pinned")

    _queue: list[Any]
    _now: float

    def __init__(self) -> None:
        super().__init__(0.0)
        # Above 0 while a caller further up the stack has work left at this instant, so that time must not move.
        self.pinned = 0
        self.rewind()

    def rewind(self) -> None:
        """Go back to second 0 and forget all events."""
        self._now = 0.0
        self._queue[:] = [(math.inf, HORIZON, -1, Alarm(_never))]

    def at(self, time: float, alarm: Alarm) -> Alarm:
        heappush(self._queue, (time, NORMAL, next(self._eid), alarm))
        return alarm

    def first_at(self, time: float, alarm: Alarm) -> None:
        """Set an alarm that goes before everything else of its instant."""
        heappush(self._queue, (time, URGENT, next(self._eid), alarm))

    def deadline(self, time: float, action: Callable[[], object], rank: int = TASK_DEADLINE) -> Deadline:
        return Deadline(self, action, rank).set(time)

    def must_sleep(self, time: float, alarm: Alarm, callbacks: tuple[Callable[[Any], object]]) -> bool:
        """Go straight to ``time`` if nothing is due by then. Otherwise set the alarm and return True."""
        queue = self._queue
        if time < queue[0][0] and not self.pinned:
            self._now = time
            return False
        alarm.callbacks = callbacks
        heappush(queue, (time, NORMAL, next(self._eid), alarm))
        return True

    def skip_to_deadline(self, time: float) -> bool:
        """Go straight to a deadline, if nothing is due that would go before it."""
        if self.pinned or self._queue[0][0] <= latest(time):
            return False
        self._now = time
        return True


def _never(_: object) -> None:
    raise RuntimeError("the simulation is waiting for something that can never happen")
