"""A mock that is an ordinary SimPy process: it takes the time that it takes, and returns the result."""

from inspect import isgenerator
from typing import TYPE_CHECKING, Any, Final

from simpy import Interrupt, Process

from fdlsim.runtime.attempts import Attempt, TaskBinding
from fdlsim.runtime.calls import ProcessCall
from fdlsim.runtime.clock import ARRIVAL, NEVER, Clock
from fdlsim.runtime.mocks import FunctionMock, Mock, PollingMock, error_of, result_field
from fdlsim.scenario.activities import Activity, Failure

if TYPE_CHECKING:
    from fdlsim.runtime.world import World

# Seconds for which late work is followed. A process that waits for something that never comes must not hold up the run.
LONGEST_LATE_WORK: Final = 86_400.0


class ProcessMock(FunctionMock):
    """The process begins where another mock's work would end, so that cold starts, hangs and faults come first."""

    def __init__(self, world: "World", task: TaskBinding, activity: Activity) -> None:
        super().__init__(world, task, activity)
        self._at_work: dict[Attempt, Work] = {}
        self._outcome: object = None  # of the process that has just ended

    def finish(self, attempt: Attempt) -> None:
        if attempt not in self._at_work and attempt.fate.takes_effect:
            self._start(attempt)
        else:
            self._stop(attempt)
            super().finish(attempt)

    def perform(self, attempt: Attempt) -> object:
        outcome = self._outcome
        if isinstance(outcome, Failure):
            return error_of(outcome)
        return self.as_result(attempt, {} if outcome is None else outcome)

    def closing(self, attempt: Attempt, outcome: str) -> None:
        super().closing(attempt, outcome)
        if attempt in self._at_work and attempt.working:
            self._follow_late_work(attempt)
        else:
            self._stop(attempt)

    def _start(self, attempt: Attempt) -> None:
        call = ProcessCall(attempt, self.activity.persistence, attempt.fate.stretch * self.scale_of(attempt))
        generator = self.called(self.activity.process, call)
        if not isgenerator(generator):
            message = "must be a generator function, which yields SimPy's events. For a plain function, use returns"
            raise self.refusal("process", message, attempt)
        work = self._at_work[attempt] = Work(self, attempt, call, generator)
        if self.longest_work < NEVER:
            # After the work of that instant, so that a process that ends exactly at the limit is in time.
            attempt.clock.deadline(attempt.works_from + self.longest_work, work.kill, ARRIVAL)
        if attempt.outcome is None:
            attempt.watch(self.last_beat(attempt, attempt.run.started + attempt.run.decider.timeout))
        else:
            self._follow_late_work(attempt)

    def _follow_late_work(self, attempt: Attempt) -> None:
        attempt.clock.deadline(attempt.clock.now + LONGEST_LATE_WORK, self._at_work[attempt].give_up)

    def _stop(self, attempt: Attempt) -> None:
        work = self._at_work.pop(attempt, None)
        if work is not None:
            work.stop()

    def ended(self, attempt: Attempt, outcome: object) -> None:
        self._outcome = outcome
        self.finish(attempt)

    def forget(self, attempt: Attempt) -> None:
        self._stop(attempt)
        self.never_ends(attempt)


class Work:
    """One attempt's process."""

    def __init__(self, mock: ProcessMock, attempt: Attempt, call: object, generator: Any) -> None:
        self._mock = mock
        self._attempt = attempt
        self._call = call
        self._is_over = False
        self._process: Any = attempt.clock.env.process(generator)
        self._process.callbacks.append(self._on_end)

    def stop(self) -> None:
        """Interrupt the process, if it is still going."""
        self._is_over = True
        if self._process.is_alive:
            if isinstance(awaited := self._process.target, Process) and awaited.callbacks is not None:
                awaited.callbacks.append(_excuse_failure)
            self._process.interrupt("its work was stopped")
            _see_out_the_instant(self._attempt.clock)

    def kill(self) -> None:
        if not self._is_over:
            self._attempt.follow(self._mock.killed_plan(0.0))
            self._mock.finish(self._attempt)

    def give_up(self) -> None:
        if not self._is_over:
            self._mock.forget(self._attempt)

    def _on_end(self, process: Any) -> None:
        outcome = process.value
        if not process.ok:
            process.defused = True
            if not isinstance(outcome, Failure) and not (self._is_over and isinstance(outcome, Interrupt)):
                outcome.add_note(f"Raised by the process of {self._call}.")
                raise outcome
        if not self._is_over:
            self._mock.ended(self._attempt, outcome)


def _excuse_failure(process: Any) -> None:
    """A process that a stopped one was waiting for goes on. Its Failure now reaches nobody, which is no bug."""
    if not process.ok and isinstance(process.value, Failure):
        process.defused = True


def _see_out_the_instant(clock: Clock) -> None:
    """Keep the run going until an interrupted process has tidied up, even if nothing else is left to do."""

    def done() -> None:
        clock.pending -= 1

    clock.pending += 1
    clock.deadline(clock.now, done)


def mock_class(activity: Activity) -> type[Mock]:
    """Return the kind of mock that gives an activity's result. A child flow's is the interpreter's own."""
    if activity.process is not None:
        return ProcessMock
    if callable(getattr(activity, result_field(activity))):
        return FunctionMock
    return Mock if activity.job is None else PollingMock
