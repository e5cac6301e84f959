"""Blocking code in virtual time: threads in lock step, of which one runs at a time.

Whoever waits from outside, such as the test, is the driver. It steps the clock, and lends its turn to each thread that
is woken until that thread waits again. So the order of everything is the agenda's, and a seed repeats its history.
"""

import ctypes
import math
import sys
import threading
import traceback
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from fdlsim.runtime.clock import ARRIVAL
from fdlsim.swf.clients import Serve
from fdlsim.swf.service.host import Host
from fdlsim.swf.service.polling import ServiceError

Condition = Callable[[], object]

_DRIVER = ARRIVAL + 0.5  # after the threads that wake at the same instant, and still before deadlines
_MOST_IGNORED = 100
_GRACE = 1  # real seconds that an interrupted thread is given to end
_local = threading.local()
_join_in_real_time = threading.Thread.join


class Closed(BaseException):
    """Ends a spawned thread. Like SystemExit, it passes ``except Exception``."""


def current() -> "Spawned | None":
    """Return the caller, if it is a spawned thread."""
    return getattr(_local, "spawned", None)


def current_scheduler() -> "Scheduler | None":
    """Return the one that spawned the caller, or whose thread gave the caller its job in a pool."""
    spawned = current()
    return spawned.scheduler if spawned is not None else getattr(_local, "employer", None)


def work_for(scheduler: "Scheduler", job: Callable[[], Any]) -> Any:
    """Do a job in a pool's thread."""
    _local.employer = scheduler
    try:
        return job()
    finally:
        _local.employer = None


class Spawned:
    """A function that is running in virtual time. ``Service.spawn`` makes it.

    Attributes:
        done: Whether the function has ended.

    Example:
        >>> import time
        >>> from fdlsim import swf
        >>> with swf.Service() as service:
        ...     nap = service.spawn(lambda: time.sleep(60))
        ...     service.sleep(59)
        ...     print(nap.done)
        ...     service.sleep(2)
        ...     print(nap.done)
        False
        True
    """

    def __init__(self, scheduler: "Scheduler", function: Callable[[], Any], name: str) -> None:
        self.scheduler, self.name, self._function = scheduler, name, function
        self.done = self.ending = False
        self.calls = 0  # to the service, as a sign of life
        self._value: Any = None
        self._error: BaseException | None = None
        self._ignored = 0
        self._thread: threading.Thread | None = None
        # Signals that the thread may go on, and that it has stopped. Unlike a lock, a queue takes one too many, and
        # after Ctrl-C nobody knows which were given.
        self._go: SimpleQueue[None] = SimpleQueue()
        self._stopped: SimpleQueue[None] = SimpleQueue()

    def result(self, timeout: float = 86_400) -> Any:
        """Let time pass until the function returns, and return its value. If it raised an exception, raise that.

        Args:
            timeout: The most virtual seconds to wait. Left out, it is a day.

        Raises:
            TimeoutError: If it is still running by then.
        """
        if not self.done and not self.scheduler.wait(timeout, lambda: self.done):
            raise TimeoutError(f"{self.name} is still running after {timeout:g} virtual seconds")
        if self._error is not None:
            raise self._error
        return self._value

    def live(self) -> None:
        """The body of its thread."""
        _local.spawned, self._thread = self, threading.current_thread()
        self._go.get()
        try:
            self.check()
            self._value = self._function()
        except Closed:
            self._error = ServiceError(f"{self.name} was ended before it returned")
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                error.add_note(f"Raised by {self.name}, at {self.scheduler.clock.now:g} virtual seconds.")
                self._error = error
                self.scheduler.errors.append(error)
        finally:
            self.done, _local.spawned = True, None
            self._stopped.put(None)

    def check(self) -> None:
        """Raise Closed if the thread is to end. One that keeps catching that is never given another turn."""
        self.calls += 1
        if self.ending:
            self._ignored += 1
            if self._ignored > _MOST_IGNORED:
                self.pause()
            raise Closed

    def pause(self) -> None:
        self._stopped.put(None)
        self._go.get()

    def take_turn(self, patience: float | None) -> None:
        """Let it run until it waits or returns."""
        self._go.put(None)
        calls = self.calls
        while not self._stops_within(patience or None):
            if calls == self.calls:
                frame = sys._current_frames().get(self._ident)
                raise ServiceError(
                    f"{self.name} has neither slept nor called SWF for {patience:g} real seconds, and nothing else can "
                    "run meanwhile. Locks do not wait in virtual time. If it is only slow, or you are in a "
                    f"debugger, raise Service(patience=). It is at:\n{''.join(traceback.format_stack(frame, 6))}"
                )
            calls = self.calls
        if self.done:
            self._join(_GRACE)

    def _stops_within(self, seconds: float | None) -> bool:
        with suppress(Empty):
            if not self.done:
                self._stopped.get(timeout=seconds)
            return True
        return False

    def abandon(self) -> None:
        """Have it end at its next call, or at once if it waits, with no further turn."""
        self.ending = True
        self._go.put(None)

    def interrupt(self) -> None:
        """End it now, in the middle of its turn. Only a call that blocks outside Python can hold out."""
        self.abandon()
        self._join(_GRACE)
        if not self.done:  # it is busy, and makes no call at which it could be told
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._ident), ctypes.py_object(Closed))
            self._join(_GRACE)

    def _join(self, seconds: float) -> None:
        if self._thread is not None:
            _join_in_real_time(self._thread, seconds)

    @property
    def _ident(self) -> int:
        return (self._thread and self._thread.ident) or 0

    def __repr__(self) -> str:
        return f"<Spawned {self.name}: {'done' if self.done else 'running'}>"


class Scheduler:
    """Gives out the turns.

    Attributes:
        mutex: Guards the service's state from threads that are not in lock step, such as a thread pool's.
        errors: Those that the driver has yet to be told of.
        jobs: Given to thread pools by spawned code. Time stands still for them, or it would race ahead of their work.
    """

    def __init__(
        self, host: Host, patience: float | None, surroundings: Callable[[], Callable[[], None]], serve: Serve
    ) -> None:
        """``surroundings`` sets up what spawned threads need, and returns what takes that down again."""
        self.clock, self.epoch, self.patience, self.serve = host.clock, host.epoch, patience, serve
        self._surroundings, self._events = surroundings, host.world.journal.events
        self._moment = 0.0, 0  # the time and the count of events, at the last call or wait
        self._repeats: Counter[object] = Counter()
        self.mutex: AbstractContextManager[Any] = threading.RLock()
        self.errors: deque[BaseException] = deque()
        self.jobs: deque[Future[Any]] = deque()
        self._owner = threading.current_thread()
        self._threads: dict[Spawned, Callable[[], None]] = {}
        self._ready: deque[Spawned] = deque()
        self._conditions: dict[Waiter, Condition] = {}
        self._driving = threading.Lock()
        self._driver: int | None = None

    def admit(self, function: Callable[[], Any], name: str) -> Spawned:
        """Return a Spawned whose ``live`` the caller must run in a new thread. Its first turn is at this instant."""
        spawned = Spawned(self, function, name)
        self._threads[spawned] = self._surroundings()
        self._ready.append(spawned)
        return spawned

    def note_activity(self, name: str, detail: object) -> None:
        """Raise if the very same call keeps coming while nothing changes, since time stands still for a busy loop."""
        moment = self.clock.now, len(self._events)
        if moment != self._moment:
            self._moment = moment
            self._repeats.clear()
        self._repeats[name, detail] += 1
        # Work that takes no virtual time may well beat once for each of many items.
        most = 50_000 if name in ("RecordActivityTaskHeartbeat", "sleep") else 1000
        if self._repeats[name, detail] > most:
            self._repeats.clear()
            raise ServiceError(
                f"{name} was called {most:,} times at {moment[0]:g} virtual seconds, and nothing changed. A loop must "
                "let time pass: with service.sleep, or in a spawned thread with time.sleep."
            )

    def own_thread(self) -> Spawned | None:
        """Return the caller, if this scheduler spawned it."""
        spawned = current()
        return spawned if spawned is not None and spawned.scheduler is self else None

    def wait(
        self, seconds: float, until: Condition | None = None, waiter: "Waiter | None" = None, rank: float = ARRIVAL
    ) -> bool:
        """Let time pass, but only until ``until`` holds or ``waiter`` is woken. Return whether ``until`` holds.

        ``rank`` places the end of the time within its instant: by default after other work, and before deadlines.
        """
        waiter = waiter or Waiter(self)
        if waiter.spawned is None and rank == ARRIVAL:
            rank = _DRIVER
        with self.mutex:
            self.note_activity("sleep", waiter.spawned)
            alarm = self.clock.deadline(self.clock.now + seconds, waiter.wake, rank) if seconds < math.inf else None
            if until is not None:
                self._conditions[waiter] = until
        try:
            if waiter.spawned is None:
                self._drive(waiter)
            else:
                waiter.spawned.check()
                waiter.spawned.pause()
                waiter.spawned.check()
        finally:
            with self.mutex:
                self._conditions.pop(waiter, None)
                if alarm is not None:
                    alarm.cancel()
        return until is not None and bool(until())

    def check_poller(self) -> None:
        """Refuse the long poll of a thread that runs beside the test, since it would move the clock as it pleased."""
        if self.own_thread() is None and threading.current_thread() is not self._owner and self._owner.is_alive():
            self._refuse_wait()

    def _refuse_wait(self) -> NoReturn:
        error = ServiceError(
            "a long poll or a sleep came from a thread that is not in lock step, or from within a mock or a "
            "decider. Run blocking code with service.spawn, and not in a thread pool or a thread of the test's."
        )
        if self._driver == threading.get_ident():
            raise error
        self.errors.append(error)
        raise SystemExit  # which ends that thread, where a loop would catch anything milder and try again

    def _drive(self, waiter: "Waiter") -> None:
        if not self._driving.acquire(blocking=False):
            self._refuse_wait()
        self._driver = threading.get_ident()
        try:
            while True:
                self.raise_error()
                if self._ready:
                    self._lend_turn(self._ready.popleft())
                    continue
                if self.jobs:
                    self._see_out(self.jobs.popleft())
                    continue
                with self.mutex:
                    for each, condition in list(self._conditions.items()):
                        if condition():
                            each.wake()
                    if not self._ready:
                        if waiter.woken:
                            return
                        self.clock.step()
        finally:
            self._driver = None
            self._driving.release()

    def _see_out(self, job: Future[Any]) -> None:
        over = threading.Event()
        job.add_done_callback(lambda _: over.set())  # so after the callbacks of whoever submitted it
        if not over.wait(self.patience or None):
            raise ServiceError(
                f"a job in a thread pool has run for {self.patience:g} real seconds, and virtual time stands still for "
                "it. Give code that sleeps or waits a threading.Thread instead, or raise Service(patience=)."
            )

    def _lend_turn(self, spawned: Spawned) -> None:
        if spawned not in self._threads:
            return
        try:
            spawned.take_turn(self.patience)
        except ServiceError:  # it is stuck
            spawned.abandon()
            self._threads.pop(spawned)  # Its next call must still be intercepted, so its surroundings stay.
            raise
        except BaseException:  # Ctrl-C, or a test's time limit
            release = self._threads.pop(spawned)
            spawned.interrupt()
            if spawned.done and all(job.done() for job in self.jobs):
                release()
            raise
        if spawned.done:
            self._let_go(spawned)

    def _let_go(self, spawned: Spawned) -> None:
        release = self._threads.pop(spawned)
        try:
            while self.jobs:  # first, so that their clients are still intercepted
                self._see_out(self.jobs.popleft())
        except ServiceError as error:
            self.errors.append(error)
        else:
            release()

    def raise_error(self) -> None:
        if self.errors:
            raise self.errors.popleft()

    def close(self) -> None:
        """End every thread, and then raise an error that the driver has not been told of, if there is one."""
        while self._threads:
            spawned = next(iter(self._threads))
            spawned.ending = True
            try:
                self._lend_turn(spawned)
            except ServiceError as error:
                self.errors.append(error)
            except KeyboardInterrupt as interruption:  # the other threads must still end
                self.errors.appendleft(interruption)
            if spawned in self._threads:  # it would not end, and is left asleep
                self._let_go(spawned)
        self.raise_error()


class Waiter:
    """One wait of a spawned thread, or of the driver."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler, self.spawned, self.woken = scheduler, scheduler.own_thread(), False

    def wake(self) -> None:
        if not self.woken and self.spawned is not None:
            self.scheduler._ready.append(self.spawned)
        self.woken = True
