"""The one life of every attempt: it is opened, asks for capacity, works, and is closed once.

Two others take part. A ``Capacity`` says when it may start, and a ``Performer`` does its work.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, NamedTuple, Protocol

from mypy_extensions import mypyc_attr

from fdlsim.common.values import Json
from fdlsim.runtime.blocks import Fate
from fdlsim.runtime.clock import NEVER, TASK_DEADLINE, Alarm, Deadline, latest
from fdlsim.runtime.journal import FAILED, RUNNING, SUCCEEDED, TIMED_OUT, CallSite, Journal
from fdlsim.runtime.outcomes import LATER, Error, Waiter
from fdlsim.runtime.runs import UNKNOWN, Context, Run
from fdlsim.scenario.plans import Plan

if TYPE_CHECKING:
    from fdlsim.runtime.functions import Invocation

SCHEDULE_TO_START: Final = "SCHEDULE_TO_START"
SCHEDULE_TO_CLOSE: Final = "SCHEDULE_TO_CLOSE"
START_TO_CLOSE: Final = "START_TO_CLOSE"
HEARTBEAT: Final = "HEARTBEAT"
_CAUSES: Final = {
    SCHEDULE_TO_START: "the task timed out while it waited for a worker",
    SCHEDULE_TO_CLOSE: "the task timed out",
    START_TO_CLOSE: "the task timed out at work",
    HEARTBEAT: "the task missed a heartbeat",
}

UNBUILT: Final = object()  # in place of parameters that nobody has asked for yet
UNMEASURED: Final = 2**60  # in place of a result's size
_NO_FATE: Final = Fate(Plan(0.0))


class Limits:
    """An attempt's four timeouts in seconds, in the order in which they win a tie."""

    def __init__(
        self,
        schedule_to_start: float = NEVER,
        schedule_to_close: float = NEVER,
        start_to_close: float = NEVER,
        heartbeat: float = NEVER,
    ) -> None:
        self.schedule_to_start = schedule_to_start
        self.schedule_to_close = schedule_to_close
        self.start_to_close = start_to_close
        self.heartbeat = heartbeat

    def within(self, timeout: float) -> "Limits":
        """Return these limits under a flow's own timeout, which runs from scheduling to closing."""
        if timeout >= self.schedule_to_close:
            return self
        return Limits(self.schedule_to_start, timeout, self.start_to_close, self.heartbeat)


@mypyc_attr(allow_interpreted_subclasses=True)
class Capacity:
    """Says whether an attempt may start now, later or never. By itself it has no limit."""

    def request(self, attempt: "Attempt") -> Error | None:
        """Start the attempt, or have it ``wait`` and start it later, or return why it is refused."""
        attempt.start(0)
        return None

    def withdraw(self, attempt: "Attempt") -> None:
        """An attempt that was waiting no longer is."""

    def release(self, attempt: "Attempt", after: float) -> None:
        """An attempt's work is over, and what it held is free again ``after`` so many seconds."""


UNLIMITED: Final = Capacity()


class TaskBinding(NamedTuple):
    """How a decider hands a task over, and takes its result back."""

    name: str
    payload: Callable[[Json, Json], Json]  # from the parameters and the state's input to what the function receives
    wrap: Callable[[Json], Json]  # from what the function returns to what the decider receives
    timeout_error: str | None = None  # the code with which an expiry is reported
    takes_reports: bool = False  # it waits for a callback on its token
    # If given, the payload is the state's input, and this builds the parameters from that when they are asked for.
    build_request: Callable[[Json], Json] | None = None


@mypyc_attr(allow_interpreted_subclasses=True)
class Performer:
    """Does the work of one task's attempts: a mock, a child flow, or whoever polls for them.

    Attributes:
        reads_request: It looks at the parameters or the payload, so they must be there.
    """

    def __init__(self, task: TaskBinding, route: "Route | None" = None, limits: Limits | None = None) -> None:
        self.task = task.name
        self.payload = task.payload
        self.wrap = task.wrap
        self.timeout_error = task.timeout_error
        self.reads_request = True
        self.build_request = task.build_request
        self.limits = Limits() if limits is None else limits
        self.route = Route(UNLIMITED, task.name, 0) if route is None else route
        self._last_timeout = NEVER
        self._last_limits = self.limits

    def needs_parameters(self, run: Run) -> bool:
        """Tell whether an attempt must be given its parameters from the start."""
        return self.build_request is None and (self.reads_request or run.trace is not None)

    def limits_within(self, timeout: float) -> Limits:
        """Return its limits under a flow's own timeout, which is mostly the same as last time."""
        if timeout == NEVER:
            return self.limits
        if timeout != self._last_timeout:
            self._last_timeout, self._last_limits = timeout, self.limits.within(timeout)
        return self._last_limits

    def prepare(self, attempt: "Attempt") -> Error | None:
        """See an attempt before it asks for capacity, and return why it cannot be scheduled, if so."""
        return None

    def begin(self, attempt: "Attempt") -> None:
        """Begin the work of an attempt that has started, and set the clocks that run during it."""
        raise NotImplementedError

    def finish(self, attempt: "Attempt") -> None:
        """The attempt's own alarm has rung, which ``begin`` set for the end of the work."""
        raise NotImplementedError

    def closing(self, attempt: "Attempt", outcome: str) -> None:
        """Nobody will wait for the attempt any longer. Its work may still be going on."""

    def lose_worker(self, attempt: "Attempt") -> None:
        """The attempt's worker has died."""
        raise NotImplementedError


class Route:
    """Where an attempt queues. Past a rate limit, it goes on by ``onward``."""

    def __init__(self, capacity: Capacity, list_name: str, priority: int, onward: "Route | None" = None) -> None:
        self.onward = onward
        self.capacity = capacity
        self.list_name = list_name
        self.priority = priority
        self._success = -1

    def success_note(self, journal: Journal) -> int:
        if self._success < 0:
            self._success = journal.note(SUCCEEDED, took_effect=True, task_list=self.list_name)
        return self._success


class Watcher(Protocol):
    """Follows an attempt, as an SWF history does."""

    def began(self) -> None: ...

    def closed(self) -> None: ...

    def rank_of(self, timeout: str) -> float:
        """Return where the expiry of that clock comes among the deadlines of its instant."""


class Attempt(Alarm):
    """One try of a task, a decision or an ItemReader. It is journalled once it is closed and its work is over.

    Attributes:
        waiter: Is resumed with the result or the error.
        opened, closed: Readings of its context's count of events.
        outcome: None until it is closed.
        timeout: Which of its four clocks ran out, if one did.
        result: What the flow was given. ``returned`` is what the work gave, whether or not the flow heard of it.
        result_size: The most bytes that the result can have.
        duration, callback_delay, fate: A mock's plan for it, from the start of its work.
        throttled: The seconds that it waited for a rate limit.
        invocation: Its latest request of a function, if it calls one that has limits.
    """

    def __init__(
        self,
        performer: Performer,
        run: Run,
        context: Context,
        site: CallSite,
        limits: Limits,
        waiter: Waiter | None = None,
        parameters: object = None,
        state_input: object = None,
    ) -> None:
        self.performer = performer
        self.route = performer.route
        self.run = run
        self.context = context
        self.site = site
        self.limits = limits
        self.waiter = waiter
        self.watcher: Watcher | None = None
        self._parameters = parameters
        self._state_input = state_input

        self.clock = run.world.clock
        self.scheduled = self.clock.now
        self.started = self.ended = self.work_ended = UNKNOWN
        self.opened = self.closed = context.events
        self.worker = 0
        self.queued = self.working = self.took_effect = self.end_is_set = False
        self._expiry: Expiry | None = None

        self.outcome: str | None = None
        self.error: str | None = None
        self.cause = ""
        self.timeout: str | None = None
        self.result: Json = None
        self.returned: Json = None
        self.result_size = UNMEASURED

        self.duration = self.callback_delay = self.throttled = 0.0
        self.fate = _NO_FATE
        self.child: Run | None = None
        self.invocation: Invocation | None = None
        if run.trace is not None:  # not on opening: an SWF decider may cancel a task before that
            run.trace.attempts.append(self)

    # What was asked

    @property
    def parameters(self) -> Json:
        build = self.performer.build_request
        return build(self._state_input) if build is not None and self._parameters is UNBUILT else self._parameters

    @property
    def payload(self) -> Json:
        if self.performer.build_request is not None:
            return self._state_input
        return self.performer.payload(self._parameters, self._state_input)

    @property
    def state_input(self) -> Json:
        """The input of its state, or under a Python decider its payload."""
        return self.payload if self._state_input is None else self._state_input

    def copy_of_payload(self) -> Json:
        return _copied(self.payload)

    # Its course

    def open(self) -> object:
        """Start or queue, and return LATER. If it is refused, it has failed, and the error is returned instead."""
        refusal = self.performer.prepare(self)
        if refusal is None:
            refusal = self.route.capacity.request(self)
        if refusal is None:
            return LATER
        self.close(FAILED, refusal.code, refusal.cause)
        return refusal

    def wait(self) -> None:
        """Stand in a queue, until ``start`` is called or a clock runs out."""
        self.queued = True
        if self.limits.schedule_to_start <= self.limits.schedule_to_close:
            self.expire_at(self.scheduled + self.limits.schedule_to_start, SCHEDULE_TO_START)
        else:
            self.expire_at(self.scheduled + self.limits.schedule_to_close, SCHEDULE_TO_CLOSE)

    def start(self, worker: int) -> None:
        self.queued, self.working = False, True
        self.worker, self.started = worker, self.clock.now
        self.performer.begin(self)

    def ring(self) -> None:
        self.performer.finish(self)

    def end_work(self) -> None:
        """Note that the worker is done, whether or not anyone still waits."""
        self.working, self.work_ended = False, self.clock.now
        if self.outcome is not None:
            self.record()

    def answer(self, outcome: object) -> None:
        """Close with a result or an error, and tell the waiter. An answer that comes too late is ignored."""
        if self.outcome is not None:
            return
        if isinstance(outcome, Error):
            self.close(FAILED, outcome.code, outcome.cause)
        else:
            self.result = outcome
            self.close(SUCCEEDED)
        self._tell(outcome)

    def answer_at(self, time: float, outcome: object) -> None:
        """Have an answer arrive at this time."""
        self.clock.at(time, Reply(self, outcome))

    def time_out(self, timeout: str) -> None:
        self.timeout = timeout
        self.close(TIMED_OUT, self.performer.timeout_error, _CAUSES[timeout])
        self._tell(Error(self.error or "", self.cause))

    def abandon(self, outcome: str) -> None:
        self.waiter = None
        self.close(outcome)

    def close(self, outcome: str, error: str | None = None, cause: str = "") -> None:
        """Close without telling the waiter. A queued attempt leaves its list; a started one works on."""
        self.performer.closing(self, outcome)
        self.outcome, self.error, self.cause = outcome, error, cause
        self.ended, self.closed = self.clock.now, self.context.events
        self.expire_at(NEVER, "")
        if self.queued:
            self.queued = False
            self.route.capacity.withdraw(self)
        if not self.working:
            self.record()
        if self.watcher is not None:
            self.watcher.closed()

    def _tell(self, outcome: object) -> None:
        waiter, self.waiter = self.waiter, None
        if waiter is not None:
            waiter.resume(outcome)

    # Its clocks

    def first_deadline(self, last_beat: float) -> tuple[float, str]:
        """Return when, and by which clock, a started attempt expires if it is silent from ``last_beat`` on."""
        limits = self.limits
        time, timeout = self.scheduled + limits.schedule_to_close, SCHEDULE_TO_CLOSE
        if latest(self.started + limits.start_to_close) < time:
            time, timeout = self.started + limits.start_to_close, START_TO_CLOSE
        if latest(last_beat + limits.heartbeat) < time:
            time, timeout = last_beat + limits.heartbeat, HEARTBEAT
        return time, timeout

    def watch(self, last_beat: float) -> None:
        """Expire at the first deadline, unless something is heard before."""
        time, timeout = self.first_deadline(last_beat)
        self.expire_at(time, timeout)

    def expire_at(self, time: float, timeout: str) -> None:
        """Expire at this time, in place of any earlier arrangement."""
        if self._expiry is not None:
            self._expiry.cancel()
            self._expiry = None
        if time < NEVER:
            self._expiry = Expiry(self, timeout)
            self._expiry.set(time)

    @property
    def expires(self) -> float:
        return NEVER if self._expiry is None else self._expiry.time

    # Its row

    def record(self) -> None:
        """Write its row. One that is still open is written as running, for a look at a world that goes on."""
        journal, is_open = self.site.journal, self.outcome is None
        if self.outcome == SUCCEEDED and self.took_effect:
            note = self.route.success_note(journal)
        else:
            outcome = self.outcome or RUNNING
            note = journal.note(outcome, self.error, -1, self.timeout, self.took_effect, self.route.list_name)
        journal.add_attempt(
            execution=self.run.number,
            site=self.site.id,
            opened=self.opened,
            closed=self.context.events if is_open else self.closed,
            start=self.scheduled,
            end=self.clock.now if is_open else self.ended,
            note=note,
            worker=self.worker,
            started=self.started,
            work_ended=self.work_ended,
        )
        if self.invocation is not None and not is_open and self.run.trace is None:
            self.invocation = None  # or the two would be left for the cycle collector

    # A mock's plan

    @property
    def draw_site(self) -> CallSite:
        """What keys the draws of its present work, which the platform may be doing for the second time."""
        return self.site if self.invocation is None else self.invocation.site

    @property
    def works_from(self) -> float:
        """When its present work begins, after any cold start."""
        return self.started if self.invocation is None else self.invocation.ready

    @property
    def plan(self) -> Plan:
        return self.fate.plan(self.duration, self.callback_delay)

    def follow(self, plan: Plan) -> None:
        self.duration, self.callback_delay, self.fate = float(plan.duration), float(plan.callback_delay), Fate(plan)


class Expiry(Deadline):
    """One of an attempt's four clocks."""

    def __init__(self, attempt: Attempt, timeout: str) -> None:
        super().__init__(attempt.clock, TASK_DEADLINE if attempt.watcher is None else attempt.watcher.rank_of(timeout))
        self.attempt = attempt
        self.timeout = timeout

    def expire(self) -> None:
        self.attempt.time_out(self.timeout)


class Reply(Alarm):
    """An answer that is on its way."""

    def __init__(self, attempt: Attempt, outcome: object) -> None:
        self.attempt = attempt
        self.outcome = outcome

    def ring(self) -> None:
        if self.outcome is not self.attempt.returned:  # a report, or a child's output
            self.attempt.result_size = UNMEASURED
        self.attempt.answer(self.outcome)


def _copied(value: Json) -> Json:
    """Compiled, this is a few times as quick as ``values.copy``, which goes by way of text."""
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    return [_copied(each) for each in value] if isinstance(value, list) else value
