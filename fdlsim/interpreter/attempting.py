"""A strand's attempts, other than the routine ones that start at once and succeed.

A routine attempt only takes time and a worker, so the strand itself stands in the queue and sleeps. One that is
aborted, or that waits so long that a deadline or fault can reach it, becomes a full Attempt from there on.
"""

import math
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from fdlsim.interpreter.errors import Abort
from fdlsim.interpreter.frame import Frame
from fdlsim.interpreter.program import TASK, Node
from fdlsim.language.model import TASK_TIMEOUT, Json
from fdlsim.runtime.attempts import SCHEDULE_TO_CLOSE, expiry_cause
from fdlsim.runtime.calls import Call
from fdlsim.runtime.clock import Alarm
from fdlsim.runtime.journal import FAILED, SUCCEEDED, TIMED_OUT, Site, attempt_row
from fdlsim.runtime.mocks import Mock, MockedAttempt
from fdlsim.scenario.activities import Failure

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider

Waits = Generator[None, Any, tuple[Json, Failure | None]]  # and then gives a result or an error
QUEUED = -1  # in place of a worker
_OVERRUN = Failure(TASK_TIMEOUT, expiry_cause(SCHEDULE_TO_CLOSE))


class Attempting(Frame):
    send: Any
    wake: Any

    def __init__(self, decider: "FlowDecider") -> None:
        super().__init__(decider)
        self.clock, self.journal = decider.world.clock, decider.world.journal
        self.alarm = Alarm()
        # Of a routine attempt that had to queue.
        self.mock: Any = None
        self.seconds = self.started = self.due = 0.0
        self.worker = 0
        self.timer: Alarm | None = None

    def enqueue(self, mock: Mock, seconds: float, timeout: float) -> bool:
        """Queue a routine attempt, unless there is no room.

        The strand is sent its alarm when the work is over, or None as soon as the attempt cannot stay routine.
        """
        if not mock.task_list.enqueue(self, mock.priority):  # type: ignore[union-attr]
            return False
        self.mock, self.seconds, self.worker, self.due = mock, seconds, QUEUED, math.inf
        if timeout < math.inf or mock.impatient:
            clock, limits = self.clock, mock.limits_within(timeout)
            self.due = clock._now + limits.schedule_to_close
            self.timer = clock.deadline(clock._now + min(limits[:2]), self._expire)
        return True

    def start(self, worker: int) -> None:
        """Take a worker for the routine attempt that is queued."""
        clock = self.clock
        self.worker = worker
        self.started = now = clock._now
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None
        ends = now + self.seconds
        if ends <= self.due and now < self.mock.calm_until:
            alarm = self.alarm
            alarm.callbacks = self.wake
            clock.at(ends, alarm)
        else:
            self.send(None)

    def _expire(self) -> None:
        self.timer = None
        self.send(None)

    def drop_alarms(self) -> None:
        self.alarm.cancel()
        self.alarm = Alarm()
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None

    def prepare(
        self, node: Node, mock: Mock, site: Site, parameters: Json, given: Json, incoming: Json, timeout: float
    ) -> MockedAttempt:
        """Return a full attempt, with the parameters that were put off if anyone may look at them."""
        run = self.run
        if node.parameters is None:
            parameters = None
            if run.trace is not None or not mock.routine:
                self.site, self.incoming, self.input = site, incoming, given
                parameters = node.request.parameters.evaluate(self)
        return mock.attempt(run, self.context, Call(mock, run, site, parameters, given), timeout, self.send)

    def attempt(
        self, node: Node, mock: Mock, site: Site, parameters: Json, given: Json, incoming: Json, timeout: float
    ) -> Waits:
        """Make a full attempt."""
        attempt = self.prepare(node, mock, site, parameters, given, incoming, timeout)
        attempt.open()
        return self.answer(node, attempt)

    def overrun(self, mock: Mock, site: Site, seconds: float, timeout: float, failure: Failure | None) -> Waits:
        """Make a routine attempt that outlasts its timeout. Its late work needs no event, as nobody can notice it."""
        run, context, clock, journal = self.run, self.context, self.clock, self.journal
        start, opened = clock._now, context.events
        try:
            if not clock.skip_to_deadline(start + timeout):
                self.timer = clock.deadline(start + timeout, self._expire)
                yield
        except Abort as abort:
            attempt = mock.attempt(run, context, Call(mock, run, site, None, None), timeout, self.send)
            attempt.scheduled, attempt.opened = start, opened
            attempt.adopt(0, start, None)
            attempt.close(abort.outcome)
            raise
        note = journal.note(TIMED_OUT, TASK_TIMEOUT, -1, SCHEDULE_TO_CLOSE, failure is None, mock.list_name)
        journal.attempts += attempt_row(
            run.number, site.id, opened, context.events, start, clock._now, note, 0, start, start + seconds
        )
        return None, _OVERRUN

    def leave_queue(self, node: Node, attempt: MockedAttempt, scheduled: float, opened: int) -> Waits:
        """Have a full attempt go on from where the routine one stood, which has a worker now or has expired."""
        attempt.scheduled, attempt.opened = scheduled, opened
        if self.worker == QUEUED:
            self.mock.task_list.withdraw(self, self.mock.priority)
            attempt.time_out(attempt.queue_deadline()[1])
        else:
            attempt.start(self.worker)
        return self.answer(node, attempt)

    def abandon(self, attempt: MockedAttempt, scheduled: float, opened: int, worker: int, outcome: str) -> None:
        """Have a full attempt take over a routine one that is being aborted, since it may work on."""
        attempt.scheduled, attempt.opened, started = scheduled, opened, scheduled
        if worker == QUEUED:
            worker, started = self.worker, self.started
        if worker == QUEUED:
            self.mock.task_list.withdraw(self, self.mock.priority)
        else:
            attempt.adopt(worker, started, self.alarm)
            self.alarm = Alarm()
        attempt.close(outcome)

    def answer(self, node: Node, attempt: MockedAttempt) -> Waits:
        """Wait for an attempt that has been opened, and return its result or its error."""
        yield from see_through(attempt)
        if attempt.outcome != SUCCEEDED:
            return None, Failure(attempt.error or "", attempt.cause)
        mock, result = attempt.mock, attempt.result
        if node.kind is TASK and (result is not mock.result or mock.size > self.decider.data_limit):
            node.measured_result(result)
        return result, None

    def log_failure(
        self, mock: Mock, site: Site, opened: int, scheduled: float, started: float, worker: int, failure: Failure
    ) -> None:
        """Journal a routine attempt that has just failed."""
        now = self.clock._now
        note = self.journal.note(FAILED, failure.code, -1, None, failure.took_effect, mock.list_name)
        self.journal.attempts += attempt_row(
            self.run.number, site.id, opened, self.context.events, scheduled, now, note, worker, started, now
        )


def see_through(attempt: MockedAttempt) -> Generator[None, Any, None]:
    if attempt.outcome is None:
        try:
            yield
        except Abort as abort:
            attempt.close(abort.outcome)
            raise
