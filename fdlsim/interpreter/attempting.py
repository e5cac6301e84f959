"""A strand's attempts, but for the sleep of a routine one.

A routine attempt only takes time and a worker, so the strand itself stands in the queue and sleeps. One that is
aborted, or that waits so long that a deadline or fault can reach it, becomes a full Attempt from there on.
"""

from collections.abc import Generator
from functools import partial
from heapq import heappop
from math import inf, nan
from typing import TYPE_CHECKING, Any

from fdlsim.common.values import Json
from fdlsim.fdl.model import TASK_TIMEOUT
from fdlsim.interpreter.errors import Abort
from fdlsim.interpreter.frame import Frame
from fdlsim.interpreter.program import TASK, Node
from fdlsim.runtime.attempts import SCHEDULE_TO_CLOSE, expiry_cause
from fdlsim.runtime.calls import Call
from fdlsim.runtime.clock import Alarm, latest
from fdlsim.runtime.functions import ask_duration
from fdlsim.runtime.journal import FAILED, SUCCEEDED, TIMED_OUT, CallSite, attempt_row
from fdlsim.runtime.mocks import Mock, MockedAttempt
from fdlsim.scenario.activities import Failure
from fdlsim.scenario.plans import Column

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider

Answering = Generator[None, Any, tuple[Json, Failure | None]]  # waits, then gives a result or an error

_QUEUED = -1  # in place of a worker
_OVERRUN = Failure(TASK_TIMEOUT, expiry_cause(SCHEDULE_TO_CLOSE))


class Attempting(Frame):
    """``scheduled`` and ``opened``, wherever they are passed, are the time and the event count at the scheduling."""

    __slots__ = (
        *("alarm", "asked", "clock", "due", "journal", "mock", "parameters", "seconds", "send", "started"),
        *("strayed", "timeout", "timer", "wake", "worker"),
    )

    send: Any
    wake: Any

    def __init__(self, decider: "FlowDecider") -> None:
        super().__init__(decider)
        self.clock, self.journal = decider.world.clock, decider.world.journal
        self.alarm = Alarm()
        self.timer: Alarm | None = None  # for a deadline
        self.parameters: Json = None  # of the present attempt, if anyone reads them
        self.timeout = inf  # of the present attempt, where that is computed
        self.asked: float | None = None  # what the present attempt's duration function has answered
        # Of a routine attempt that had to queue.
        self.mock: Any = None
        self.seconds = self.started = self.due = 0.0
        self.worker = 0
        self.strayed = False

    def draw(self, node: Node, site: CallSite, first_visit: CallSite) -> tuple[Mock, float, Failure | None]:
        """Return the mock of the next attempt, its seconds (NaN unless it may be routine) and its error."""
        run = self.run
        mock = node.mock_for(run, site, first_visit)
        self.asked = None
        if not mock.routine or run.trace is not None:
            return mock, nan, None
        plans, position = run.block.find(mock.activity, site, run.row)
        seconds = plans.seconds[position]
        if mock.asks_duration:
            self.asked = ask_duration(mock, run, site, self.parameters, self.input)
            seconds *= self.asked
        elif type(plans) is Column and not node.counts_calls:  # from now on the strand reads it without asking
            site.block, site.mock, site.seconds, site.failures = run.block.token, mock, plans.seconds, plans.failures
        return mock, seconds, plans.failures[position]

    def claim(self, mock: Mock, seconds: float, timeout: float) -> int | None:
        """Begin a routine attempt and return its worker, or return None if it cannot be routine.

        The worker is 0 where none is needed, and negative if the attempt is queued. The strand is then woken when the
        work is over, or as soon as it has ``strayed`` from the routine.
        """
        clock, workers = self.clock, mock.task_list
        if not (seconds <= timeout and clock._now < mock.calm_until):
            return None
        if workers is None:
            return 0
        if workers.idle:
            return heappop(workers.idle)
        if not workers.enqueue(self, mock.priority):
            return None
        self.mock = mock
        self.seconds = seconds
        self.worker = _QUEUED
        self.due = inf
        if timeout < inf or mock.impatient:
            to_start, to_close, _, _ = mock.limits_within(timeout)
            self.due = clock._now + to_close
            self.timer = clock.deadline(clock._now + to_start if to_start < to_close else self.due, self._stray)
        return _QUEUED

    def start(self, worker: int) -> None:
        """Take a worker for the routine attempt that is queued."""
        clock = self.clock
        self.worker = worker
        self.started = now = clock._now
        ends = now + self.seconds
        if ends <= self.due and now < self.mock.calm_until:
            if self.timer is not None:
                self._drop_timer()
            alarm = self.alarm
            alarm.callbacks = self.wake
            clock.at(ends, alarm)
        else:
            self._stray()

    def _stray(self) -> None:
        self.strayed = True
        self.send(None)

    def conclude(
        self, mock: Mock, site: CallSite, scheduled: float, opened: int, worker: int, error: Failure | None
    ) -> None:
        """Journal a routine attempt in full, and free its worker if it had one."""
        started, note, now = scheduled, mock.note, self.clock._now
        if worker:
            if worker < 0:
                worker, started = self.worker, self.started
            mock.task_list.release(worker)  # type: ignore[union-attr]
        if error is not None:
            note = self.journal.note(FAILED, error.code, -1, None, error.took_effect, mock.list_name)
        self.journal.attempts += attempt_row(
            self.run.number, site.id, opened, self.context.events, scheduled, now, note, worker, started, now
        )

    def leave_queue(self, node: Node, site: CallSite, scheduled: float, opened: int) -> Answering:
        """Have a full attempt go on from a routine one that has strayed: it has a worker now, or has expired."""
        self.strayed = False
        self._drop_timer()
        attempt = self._taking_over(self.mock, site, node.timeout or self.timeout, scheduled, opened)
        if self.worker < 0:
            self.mock.task_list.withdraw(self, self.mock.priority)
            attempt.time_out(attempt.queue_deadline()[1])
        else:
            attempt.start(self.worker)
        return self.answer(node, attempt)

    def abandon(self, mock: Mock, site: CallSite, scheduled: float, opened: int, worker: int, outcome: str) -> None:
        """Have a full attempt take over a routine one that is being aborted, since it may work on."""
        attempt, started = self._taking_over(mock, site, inf, scheduled, opened), scheduled
        if worker < 0:
            worker, started = self.worker, self.started
        if worker < 0:
            self.mock.task_list.withdraw(self, mock.priority)
        else:
            attempt.adopt(worker, started, self.alarm)
            self.alarm = Alarm()
        attempt.close(outcome)

    def attempt(
        self, node: Node, mock: Mock, site: CallSite, seconds: float, error: Failure | None, given: Json, incoming: Json
    ) -> Answering:
        """Make an attempt that cannot be routine. ``seconds`` and ``error`` are its plan, if it only takes time."""
        timeout, now = node.timeout or self.timeout, self.clock._now
        unnoticed = mock.task_list is None and mock.perform is None and now < mock.calm_until
        if unnoticed and now + seconds > latest(now + timeout):
            return self._overrun(mock, site, seconds, timeout, error is None)
        if node.parameters is None and (self.run.trace is not None or not mock.routine):  # someone may look at them
            self.site, self.incoming, self.input = site, incoming, given
            self.parameters = node.request.parameters.evaluate(self)
        attempt = self.full_attempt(mock, site, timeout)
        attempt.asked = self.asked
        attempt.open()
        return self.answer(node, attempt)

    def _overrun(self, mock: Mock, site: CallSite, seconds: float, timeout: float, takes_effect: bool) -> Answering:
        """Time out. The late work holds no worker and runs no function, so it needs no event."""
        clock, journal = self.clock, self.journal
        start, opened = clock._now, self.context.events
        try:
            if not clock.skip_to_deadline(start + timeout):
                self.timer = clock.deadline(start + timeout, partial(self.send, None))
                yield
        except Abort as abort:
            attempt = self._taking_over(mock, site, timeout, start, opened)
            attempt.adopt(0, start, None)
            attempt.close(abort.outcome)
            raise
        note = journal.note(TIMED_OUT, TASK_TIMEOUT, -1, SCHEDULE_TO_CLOSE, takes_effect, mock.list_name)
        journal.attempts += attempt_row(
            self.run.number, site.id, opened, self.context.events, start, clock._now, note, 0, start, start + seconds
        )
        return None, _OVERRUN

    def full_attempt(self, mock: Mock, site: CallSite, timeout: float) -> MockedAttempt:
        call = Call(mock, self.run, site, self.parameters, self.input)
        return mock.attempt(self.run, self.context, call, timeout, self.send)

    def _taking_over(self, mock: Mock, site: CallSite, timeout: float, scheduled: float, opened: int) -> MockedAttempt:
        attempt = self.full_attempt(mock, site, timeout)
        attempt.scheduled, attempt.opened, attempt.asked = scheduled, opened, self.asked
        return attempt

    def answer(self, node: Node, attempt: MockedAttempt) -> Answering:
        """Wait for a full attempt that has been opened, and return its result or its error."""
        if attempt.outcome is None:
            try:
                yield
            except Abort as abort:
                attempt.close(abort.outcome)
                raise
        if attempt.outcome != SUCCEEDED:
            return None, Failure(attempt.error or "", attempt.cause)
        mock, result = attempt.mock, attempt.result
        if node.kind is TASK and (result is not mock.result or mock.size > self.decider.data_limit):
            node.measured_result(result)
        return result, None

    def drop_alarms(self) -> None:
        self.alarm.cancel()
        self.alarm = Alarm()
        self._drop_timer()

    def _drop_timer(self) -> None:
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None
