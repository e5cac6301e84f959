"""Virtual time, kept by SimPy. This is the only module that uses SimPy's private names."""

import heapq
import math
from collections.abc import Callable
from typing import Final, cast

import simpy

NEVER: Final = math.inf

# Compiled code looks an imported name up on every call, and a final one never.
heappush: Final = heapq.heappush
heappop: Final = heapq.heappop

# The order of events within one instant. The first two are SimPy's URGENT and NORMAL. So a worker that finishes now is
# free for whoever arrives now, a result exactly at a deadline is in time, and an execution's deadline beats a task's.
URGENT: Final = 0.0
WORK: Final = 1.0
ARRIVAL: Final = 2.0
EXECUTION_DEADLINE: Final = 3.0
TASK_DEADLINE: Final = 4.0
HORIZON: Final = 5.0


def latest(deadline: float) -> float:
    """Return the last time that still counts as being at ``deadline``, since 0.1 + 0.2 is not quite 0.3."""
    return deadline * (1 + 1e-14) + 1e-10


class Awaited:
    """Something that a flow waits for."""

    def abandon(self, outcome: str) -> None:
        """Whoever waited for this no longer does. Its rows get this outcome."""
        raise NotImplementedError


class Alarm(Awaited):
    """To SimPy, an event that has already succeeded. A subclass says what happens when it rings."""

    time: float = 0.0
    cancelled: bool = False

    def ring(self) -> None:
        raise NotImplementedError

    def cancel(self) -> None:
        self.cancelled = True

    @property
    def callbacks(self) -> object:
        return _CALLBACKS

    @callbacks.setter
    def callbacks(self, value: object) -> None:
        """SimPy clears this as it processes an event. An alarm keeps it, so that it can be set again."""

    @property
    def _ok(self) -> bool:
        return True


def _ring(alarm: Alarm) -> None:
    if not alarm.cancelled:
        alarm.ring()


_CALLBACKS: Final[object] = (_ring,)


class Timer(Alarm):
    """An alarm that calls a function."""

    def __init__(self, action: Callable[[], object]) -> None:
        self.action = action

    def ring(self) -> None:
        self.action()


class Deadline(Alarm):
    """An alarm that lets everything of an earlier rank go first, even what float error has put a little later."""

    def __init__(self, clock: "Clock", rank: float) -> None:
        self.clock = clock
        self.rank = rank

    def set(self, time: float) -> None:
        self.time = time
        self.clock.file(time if time > self.clock.now else self.clock.now, self.rank, self)

    def ring(self) -> None:
        clock = self.clock
        if clock.next_time() <= latest(self.time) and clock.next_rank() < self.rank:
            clock.file(clock.next_time(), self.rank, self)
        else:
            self.expire()

    def expire(self) -> None:
        raise NotImplementedError


class _CallingDeadline(Deadline):
    def __init__(self, clock: "Clock", rank: float, action: Callable[[], object]) -> None:
        super().__init__(clock, rank)
        self.action = action

    def expire(self) -> None:
        self.action()


class _EndOfTime(Alarm):
    def ring(self) -> None:
        raise RuntimeError("the simulation is waiting for something that can never happen")


class Clock:
    """Sets alarms on the agenda of a SimPy environment, and steps it. Ordinary SimPy processes can run there too.

    Most alarms are the very next thing to happen. So the newest is held back, and is put on the agenda only if
    something else turns out to be due first.

    Attributes:
        now: The same as ``env.now``.
        pending: How many things must end before ``run`` returns: open executions, late work and arrivals to come.
    """

    def __init__(self) -> None:
        self.env = simpy.Environment(0.0)
        self.now = 0.0
        self.pending = 0
        # One last entry stays at infinity, so that there is always a next event to look at.
        self._last: object = (NEVER, HORIZON, -1, _EndOfTime())
        self._agenda = cast(list[object], self.env._queue)
        self._agenda.append(self._last)
        self._event_ids = self.env._eid
        self._step_env: Callable[[], None] = self.env.step
        self._newest: Alarm | None = None

    def rewind(self) -> None:
        """Go back to second 0, and forget all events."""
        self._move_to(0.0)
        self._newest = None
        self._agenda.clear()
        self._agenda.append(self._last)

    def at(self, time: float, alarm: Alarm) -> None:
        """Have an alarm ring at this time, after the work that is already due then."""
        if self._newest is not None:
            self.file(self._newest.time, WORK, self._newest)
        alarm.time = time
        self._newest = alarm

    def call_at(self, time: float, action: Callable[[], object]) -> Alarm:
        timer = Timer(action)
        self.at(time, timer)
        return timer

    def call_first_at(self, time: float, action: Callable[[], object]) -> Alarm:
        """Call a function before everything else of its instant."""
        timer = Timer(action)
        self.file(time, URGENT, timer)
        return timer

    def deadline(self, time: float, action: Callable[[], object], rank: float = TASK_DEADLINE) -> Deadline:
        deadline = _CallingDeadline(self, rank, action)
        deadline.set(time)
        return deadline

    def file(self, time: float, rank: float, alarm: Alarm) -> None:
        heappush(self._agenda, (time, rank, next(self._event_ids), alarm))  # type: ignore[type-var]

    def next_time(self) -> float:
        return cast(float, cast(tuple[object, ...], self._agenda[0])[0])

    def next_rank(self) -> float:
        return cast(float, cast(tuple[object, ...], self._agenda[0])[1])

    def step(self) -> None:
        """Move on to the next event, and process it."""
        alarm, self._newest = self._newest, None
        self.now = self.next_time()
        if alarm is not None and alarm.time < self.now:
            self._move_to(alarm.time)
            _ring(alarm)
            return
        if alarm is not None:
            self.file(alarm.time, WORK, alarm)
        self._step_env()

    def run(self) -> None:
        while self.pending:
            self.step()

    def _move_to(self, time: float) -> None:
        self.env._now = self.now = time
