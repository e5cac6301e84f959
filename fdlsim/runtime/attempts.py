"""An attempt of a task: it is opened, waits for a worker, may beat, and is closed once."""

import math
from collections.abc import Callable
from heapq import heappop
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from fdlsim.runtime.clock import Alarm, latest
from fdlsim.runtime.journal import FAILED, TIMED_OUT, CallSite, attempt_row
from fdlsim.runtime.task_lists import TaskList

if TYPE_CHECKING:
    from fdlsim.runtime.runs import Run

SCHEDULE_TO_START, SCHEDULE_TO_CLOSE, START_TO_CLOSE, HEARTBEAT = (
    "SCHEDULE_TO_START",
    "SCHEDULE_TO_CLOSE",
    "START_TO_CLOSE",
    "HEARTBEAT",
)


def expiry_cause(kind: str) -> str:
    return f"the task's {kind} timeout expired"


class Limits(NamedTuple):
    """An attempt's four timeouts in seconds, in the order in which they win a tie."""

    schedule_to_start: float = math.inf
    schedule_to_close: float = math.inf
    start_to_close: float = math.inf
    heartbeat: float = math.inf


class Route:
    """Where an attempt queues. ``task_list`` is None where workers are unlimited."""

    def __init__(self, task_list: TaskList | None, list_name: str, priority: int = 0) -> None:
        self.task_list, self.list_name, self.priority = task_list, list_name, priority
        self.timeout_error: str | None = None  # the code with which an expiry is reported
        self.hold: Callable[[Any], float] | None = None  # an attempt's seconds in a queue that is not simulated


class EventCounter(Protocol):
    events: int


class Attempt:
    """The part of an attempt that the service sees. A subclass, or whoever polled it, does the work and closes it.

    It is journalled once it has been closed and its work is over, whichever comes later.
    """

    __slots__ = (
        *(
            "_queued",
            "_timer",
            "cause",
            "clock",
            "closed",
            "counter",
            "ended",
            "error",
            "on_close",
            "opened",
            "outcome",
        ),
        *("result", "route", "run", "scheduled", "site", "started", "timeout", "took_effect", "work_ended", "worker"),
        *("limits", "working"),
    )

    def __init__(
        self,
        run: "Run",
        counter: EventCounter,
        site: CallSite,
        route: Route,
        limits: Limits,
        on_close: Callable[[Any], object],
    ) -> None:
        self.run, self.counter, self.site = run, counter, site
        self.route, self.limits, self.on_close = route, limits, on_close
        self.clock = run.world.clock
        self.scheduled = self.clock._now
        self.opened = self.closed = counter.events
        self.started = self.ended = self.work_ended = math.nan
        self.worker = 0
        self.working = self.took_effect = self._queued = False
        self.outcome: str | None = None
        self.error: str | None = None
        self.cause = ""
        self.timeout: str | None = None
        self.result: Any = None  # what the decider was given
        self._timer: Alarm | None = None

    def open(self) -> None:
        """Start or queue. If the queue is full, the attempt has failed when this returns, and nobody is told."""
        task_list = self.route.task_list
        if task_list is None:
            if self.route.hold is None or not (wait := self.route.hold(self)):
                self.start(0)
            else:
                self.clock.at(self.scheduled + wait, Alarm(lambda _: None if self.outcome else self.start(0)))
                self.arm(*self.queue_deadline())
        elif task_list.idle:
            self.start(heappop(task_list.idle))
        elif task_list.enqueue(self, self.route.priority):
            self._queued = True
            self.arm(*self.queue_deadline())
        else:
            self.close(
                FAILED, task_list.overflow, f"task list {self.route.list_name!r} has no free worker, and no room"
            )

    def queue_deadline(self) -> tuple[float, str]:
        """Return when, and by which clock, the attempt expires if it gets no worker."""
        to_start, to_close, _, _ = self.limits
        if to_start <= to_close:
            return self.scheduled + to_start, SCHEDULE_TO_START
        return self.scheduled + to_close, SCHEDULE_TO_CLOSE

    def start(self, worker: int) -> None:
        self._queued = False
        self.worker, self.started, self.working = worker, self.clock._now, True
        self.work()

    def work(self) -> None:
        """Begin the work, and set the clocks that run during it."""
        self.beat()

    def beat(self) -> None:
        """Restart the heartbeat clock."""
        self.arm(*self.first_deadline(self.clock._now))

    def first_deadline(self, last_beat: float) -> tuple[float, str]:
        """Return when, and by which clock, a started attempt expires if it is silent from ``last_beat`` on."""
        _, to_close, start_to_close, heartbeat = self.limits
        time, kind = self.scheduled + to_close, SCHEDULE_TO_CLOSE
        if start_to_close != math.inf and latest(self.started + start_to_close) < time:
            time, kind = self.started + start_to_close, START_TO_CLOSE
        if heartbeat != math.inf and latest(last_beat + heartbeat) < time:
            time, kind = last_beat + heartbeat, HEARTBEAT
        return time, kind

    def arm(self, time: float, kind: str = "") -> None:
        """Expire at ``time``, in place of any earlier arrangement."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if time != math.inf:
            self._timer = self.clock.deadline(time, lambda: self._expire(kind))

    def _expire(self, kind: str) -> None:
        self.time_out(kind)
        self.on_close(self)

    def time_out(self, kind: str) -> None:
        """Close by one of the four clocks, without telling the decider."""
        self.timeout = kind
        self.close(TIMED_OUT, self.route.timeout_error, expiry_cause(kind))

    def answer(self, outcome: str, error: str | None = None, cause: str = "") -> None:
        """Close, and tell the decider. Time may have moved on when this returns, so it is the caller's last act."""
        self.close(outcome, error, cause)
        self.on_close(self)

    def close(self, outcome: str, error: str | None = None, cause: str = "") -> None:
        """Close without telling the decider. A queued attempt leaves its list; a started one works on."""
        self.outcome, self.error, self.cause = outcome, error, cause
        self.ended, self.closed = self.clock._now, self.counter.events
        if self._timer is not None:
            self.arm(math.inf)
        if self._queued and self.route.task_list is not None:
            self._queued = False
            self.route.task_list.withdraw(self, self.route.priority)
        if not self.working:
            self.record()

    def end_work(self) -> None:
        """Note that the worker is done with this attempt, whether or not anyone still waits for it."""
        self.working, self.work_ended = False, self.clock._now
        if self.outcome is not None:
            self.record()

    def record(self) -> None:
        journal = self.site.journal
        note = journal.note(self.outcome, self.error, -1, self.timeout, self.took_effect, self.route.list_name)
        journal.attempts += attempt_row(
            self.run.number, self.site.id, self.opened, self.closed, self.scheduled, self.ended,
            note, self.worker, self.started, self.work_ended,
        )  # fmt: skip
