"""Mocks at work. A mock only schedules, in advance, what a real worker would do."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Final
from zlib import crc32

from orjson import loads

from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, encode
from fdlsim.fdl.integrations import unwrapped
from fdlsim.runtime.attempts import UNLIMITED, UNMEASURED, Attempt, Limits, Performer, Route, TaskBinding
from fdlsim.runtime.calls import Call, DurationCall, token_of
from fdlsim.runtime.clock import NEVER, Alarm, latest
from fdlsim.runtime.functions import Instances, Invocation
from fdlsim.runtime.jobs import Jobs, PolledJob
from fdlsim.runtime.journal import ABORTED, RUNNING, TIMED_OUT, CallSite
from fdlsim.runtime.outcomes import LATER, Error
from fdlsim.runtime.runs import Run
from fdlsim.scenario.activities import Activity, Failure, Timeouts, never_ran
from fdlsim.scenario.distributions import checked_seconds
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.platform import FUNCTION_TIMED_OUT
from fdlsim.scenario.scales import checked_factor, scale_by_input
from fdlsim.scenario.schema import ScenarioError

if TYPE_CHECKING:
    from fdlsim.runtime.world import Director, World

_MOST_ANSWERS: Final = 32
_LONGEST_ANSWER: Final = 1024  # bytes


class Mock(Performer):
    """An Activity, bound to one task in one world. A subclass says what its work gives; here that is one constant.

    Attributes:
        field: Which of the activity's fields holds the result.
        result: The constant, as the flow receives it.
        size: The bytes of the largest result that is known before the run.
        takes_reports: The task waits for a callback, on which a function may report.
        function: The instances of the function that it calls, if that has limits.
        longest_work: The seconds after which the service or the function's own timeout kills the work.
        script: All the mocks of its task, in the order in which they are called.
    """

    def __init__(self, world: "World", task: TaskBinding, activity: Activity) -> None:
        self.field = result_field(activity)
        list_name = activity.task_list or task.name
        call = activity.call_of(world.written_calls.get(task.name))
        self.function = world.facilities.functions.get(call.function) if call and call.awaited else None
        self._is_async = self.function is not None and call is not None and call.is_async
        super().__init__(
            task._replace(wrap=unwrapped) if self.field == "raw_result" else task,
            _route_of(world, activity, list_name, None if self._is_async else self.function),
            _limits_of(activity.timeouts or Timeouts()),
        )
        self.world = world
        self.activity = activity
        # The platform's retry may go to a later mock of the script.
        self.reads_request = activity.has_function or world.director is not None or self._is_async
        self.script: list[Performer] = [self]
        self.takes_reports = task.takes_reports
        self.disturbances = world.disruptions.disturbing(task.name, list_name, call.function if call else None)

        given = getattr(activity, self.field)
        self.result: Json = None if callable(given) else self.wrap(given)
        known = [self.result] + [weighted.value for weighted in activity.raw_results or ()]
        self.size = max([len(encode(result)) for result in known])

        self._is_reachable = task.takes_reports and world.has_functions
        self._starts_job = task.name in world.job_starters
        self._ask_duration: Callable[[Call], object] | None = activity.duration if callable(activity.duration) else None
        self._persistence = activity.persistence
        self._factor = activity.scale if isinstance(activity.scale, float) else 1.0
        self._scale = _scale_function(activity.scale)
        function_timeout = None if self.function is None else self.function.function.timeout
        self.longest_work, self._killed_error = activity.first_to_kill(function_timeout)
        self._beats_every = float(activity.heartbeat_every or NEVER)
        self._restart_after = float(activity.restart_after)

    def perform(self, attempt: Attempt) -> object:
        """Do the work, and return its result or its Error, or LATER if the answer will come from elsewhere."""
        attempt.result_size = self.size
        return self.result

    def refusal(self, field: str, message: str, attempt: Attempt) -> ScenarioError:
        where = "" if self.world.host is None else f" of the background flow {attempt.run.flow_name!r}"
        return ScenarioError([(("activities", self.task, field), f"{message}, at {Call(attempt)}{where}")])

    # The start of the work

    def prepare(self, attempt: Attempt) -> Error | None:
        if self._is_reachable:
            self.world.awaiting[token_of(attempt.run, attempt.site)] = attempt
        return None

    def begin(self, attempt: Attempt) -> None:
        if attempt.watcher is not None:
            attempt.watcher.began()
        if self.function is not None and attempt.invocation is None:
            self.function.invoke(attempt)
        self.plan_work(attempt)
        ends = self._end_of_work(attempt)
        deadline, timeout = attempt.first_deadline(self.last_beat(attempt, ends))
        # It is known now which comes first, so only one of the two needs an alarm.
        if ends < NEVER and ends <= latest(deadline):
            self._set_end(attempt)
            attempt.expire_at(NEVER, "")
        else:
            attempt.expire_at(deadline, timeout)

    def plan_work(self, attempt: Attempt) -> None:
        invocation = attempt.invocation
        if invocation is not None and invocation.instance is None:
            refusal = invocation.function.refusal
            attempt.follow(Plan(0.0, refusal.code, refusal.cause, False))
        else:
            self._draw(attempt)
            self._adjust(attempt)
            # A director says for itself which attempts start cold.
            if invocation is not None and self.world.director is None and self._is_turned_away(attempt):
                invocation.ready = invocation.asked

    def _is_turned_away(self, attempt: Attempt) -> bool:
        """Tell whether it fails before it could meet a cold start, as one that is throttled or fails at once does."""
        error = attempt.fate.error
        if error is None or attempt.duration or attempt.fate.stall or attempt.fate.takes_effect:
            return False
        return never_ran(error.code) or self.activity.duration != 0

    def scale_of(self, attempt: Attempt) -> float:
        if self._scale is None:
            return self._factor
        try:
            factor = self._scale(attempt)
        except EvaluationError as error:
            raise self.refusal("scale", error.cause, attempt) from None
        except Exception as bug:
            bug.add_note(f"Raised by the scale function of {Call(attempt)}.")
            raise
        try:
            return checked_factor(factor)
        except ValueError as error:
            raise self.refusal("scale", str(error), attempt) from None

    def _draw(self, attempt: Attempt) -> None:
        column, position = attempt.run.block.find(self.activity, attempt.draw_site, attempt.run.row)
        attempt.duration = column.duration(position) * self.scale_of(attempt)
        attempt.callback_delay = column.callback_delay(position)
        attempt.fate = column.fate(position)
        if self._ask_duration is not None:
            attempt.duration *= self._asked_duration(self._ask_duration, attempt)

    def _asked_duration(self, function: Callable[[Call], object], attempt: Attempt) -> float:
        call = DurationCall(attempt, self._persistence)
        try:
            seconds = function(call)
        except Failure as failure:
            raise self.refusal("duration", "raised a Failure, which only `returns` may do", attempt) from failure
        except Exception as bug:
            bug.add_note(f"Raised by the duration function of {call}.")
            raise
        if isinstance(seconds, float) and 0 <= seconds < NEVER:
            return float(seconds)
        try:
            return checked_seconds(seconds)
        except ValueError as error:
            raise self.refusal("duration", str(error), attempt) from None

    def _adjust(self, attempt: Attempt) -> None:
        """Let faults, a director and the service's own limit change what was drawn, in that order."""
        for disturbance in self.disturbances:
            if disturbance.strikes(attempt):
                attempt.follow(disturbance.disturb(attempt.plan))
        if self.world.director is not None:
            _direct(self.world.director, attempt)
        if attempt.fate.stall + attempt.duration > latest(self.longest_work):
            attempt.follow(self.killed_plan(attempt.fate.stall))
        if not 0 <= attempt.duration < NEVER:
            raise self.refusal("duration", f"gave {attempt.duration}, but must give seconds, 0 or more", attempt)
        if not 0 <= attempt.callback_delay < NEVER:
            message = f"gave {attempt.callback_delay}, but must give seconds, 0 or more"
            raise self.refusal("callback_delay", message, attempt)

    def killed_plan(self, stall: float) -> Plan:
        limit = self.longest_work
        stall = min(stall, limit)
        return Plan(limit - stall, self._killed_error, f"killed after {limit:g} s", False, stall=stall)

    def _end_of_work(self, attempt: Attempt) -> float:
        return attempt.works_from + attempt.fate.stall + attempt.duration

    def _set_end(self, attempt: Attempt) -> None:
        attempt.end_is_set = True
        attempt.clock.at(self._end_of_work(attempt), attempt)

    def last_beat(self, attempt: Attempt, ends: float) -> float:
        """Return the last heartbeat that comes in time, if the work goes on until ``ends``."""
        every, allowed = self._beats_every, attempt.limits.heartbeat
        if allowed == NEVER:
            return attempt.started
        resumed = attempt.works_from + attempt.fate.stall
        if resumed + every > latest(attempt.started + allowed):
            return attempt.started
        beats = math.floor((latest(ends) - resumed) / every)
        return resumed + beats * every if beats > 0 else attempt.started

    # The end of the work

    def finish(self, attempt: Attempt) -> None:
        """The work ends, in time or late."""
        fate = attempt.fate
        outcome = self._take_effect(attempt) if fate.takes_effect else fate.error
        if attempt.invocation is not None and self._platform_repeats(attempt.invocation, outcome):
            return
        attempt.route.capacity.release(attempt, self._restart_after if fate.crashes else 0.0)
        attempt.end_work()
        if attempt.outcome is not None:
            attempt.clock.pending -= 1
        elif fate.crashes or fate.lost or self._answer_is_elsewhere(attempt, outcome):
            attempt.watch(self.last_beat(attempt, attempt.work_ended))
            if fate.crashes and self.function is not None and (timeout := self.function.function.timeout):
                noticed = max(attempt.works_from + timeout, attempt.clock.now)
                attempt.answer_at(noticed, Error(FUNCTION_TIMED_OUT, f"no answer within {timeout:g} s"))
        elif attempt.callback_delay:
            attempt.watch(self.last_beat(attempt, attempt.work_ended))
            attempt.answer_at(attempt.work_ended + attempt.callback_delay, outcome)
        else:
            attempt.answer(outcome)

    def _platform_repeats(self, invocation: Invocation, outcome: object) -> bool:
        """End a request of a function, and tell whether the platform will make another in its place."""
        attempt = invocation.attempt
        delay = invocation.backoff(outcome) if self._is_async else NEVER
        invocation.end(outcome, is_repeated=delay < NEVER)
        if delay == NEVER:
            return False
        attempt.took_effect = False
        attempt.clock.call_at(attempt.clock.now + delay, partial(self._repeat, invocation))
        if attempt.outcome is None:
            attempt.watch(self.last_beat(attempt, attempt.clock.now))
        return True

    def _repeat(self, previous: Invocation) -> None:
        attempt = previous.attempt
        if attempt.cancelled:  # it was cut short meanwhile
            return
        mock = attempt.performer = (
            self if previous.instance is None else next_in(self.script, attempt.run, attempt.site)
        )
        assert isinstance(mock, Mock)
        previous.function.invoke(attempt)
        mock.plan_work(attempt)
        attempt.end_is_set = False
        if self._end_of_work(attempt) < NEVER:
            self._set_end(attempt)
        elif attempt.outcome is not None:
            self.never_ends(attempt)

    def _take_effect(self, attempt: Attempt) -> object:
        outcome, fate = self.perform(attempt), attempt.fate
        if isinstance(outcome, Error):
            attempt.took_effect = outcome.took_effect
            return outcome
        attempt.took_effect = True
        if self._starts_job:
            Jobs.of(attempt.run).start(self.task, attempt.site, attempt.clock.now)
        if outcome is not LATER:
            outcome = attempt.returned = self._as_planned(attempt, outcome)
        return outcome if fate.error is None else fate.error

    def _as_planned(self, attempt: Attempt, result: object) -> object:
        """Return the result that the plan has in place of the mock's own, if it has one."""
        fate = attempt.fate
        if fate.raw_result is None and fate.returns is None:
            return result
        if self.world.director is not None:
            attempt.result_size = UNMEASURED
        return fate.raw_result[0] if fate.raw_result else self.wrap(fate.returns[0] if fate.returns else None)

    def _answer_is_elsewhere(self, attempt: Attempt, outcome: object) -> bool:
        """Tell whether work that went well is answered by something else: a child, or a report that is on its way."""
        if outcome is LATER:
            return True
        if not self._is_reachable or isinstance(outcome, Error):
            return False
        return token_of(attempt.run, attempt.site) not in self.world.awaiting

    # Work that nobody waits for

    def closing(self, attempt: Attempt, outcome: str) -> None:
        if self._is_reachable:
            self.world.awaiting.pop(token_of(attempt.run, attempt.site), None)
        if not attempt.working:
            return
        is_cancelled = outcome == ABORTED and self.activity.cancellable
        is_cancelled |= outcome in (ABORTED, TIMED_OUT) and self.activity.stops_when_abandoned
        hangs = not attempt.end_is_set and self._end_of_work(attempt) == NEVER
        if outcome == RUNNING or (hangs and not is_cancelled):
            self.never_ends(attempt)
            return
        attempt.clock.pending += 1
        if is_cancelled:
            self._cut_short(attempt, Plan(0.0, takes_effect=False))
        elif not attempt.end_is_set:
            self._set_end(attempt)

    def never_ends(self, attempt: Attempt) -> None:
        """The work is past the horizon, or has hung for good, so its end is never seen."""
        attempt.working = False
        attempt.cancel()
        attempt.route.capacity.release(attempt, NEVER)
        if attempt.invocation is not None:
            attempt.invocation.hang()
        if attempt.outcome is not None:  # it was late work
            attempt.clock.pending -= 1
            attempt.record()

    def lose_worker(self, attempt: Attempt) -> None:
        attempt.route = Route(UNLIMITED, attempt.route.list_name, 0)  # its task list has already let the worker go
        self._cut_short(attempt, attempt.plan._replace(error=None, takes_effect=False, crashes=True))

    def _cut_short(self, attempt: Attempt, plan: Plan) -> None:
        attempt.follow(plan)
        attempt.cancel()
        attempt.end_is_set = True
        # By an event, or the worker could start a sibling that is about to be aborted too.
        attempt.clock.at(attempt.clock.now, _CutShort(attempt))


class _CutShort(Alarm):
    """Ends an attempt's work before its own alarm would have."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt

    def ring(self) -> None:
        if self.attempt.working:
            self.attempt.ring()


class FunctionMock(Mock):
    """Its result comes from the user's function."""

    def __init__(self, world: "World", task: TaskBinding, activity: Activity) -> None:
        super().__init__(world, task, activity)
        self._function: Callable[[Call], object] = getattr(activity, self.field)
        # Most functions give the same few answers, and what the flow makes of one is remembered by its identity.
        self._answers: dict[bytes, Json] = {}

    def perform(self, attempt: Attempt) -> object:
        try:
            returned = self.called(self._function, Call(attempt))
        except Failure as failure:
            return error_of(failure)
        return self.as_result(attempt, returned)

    def called(self, function: Any, call: object) -> object:
        try:
            return function(call)
        except Failure:
            raise
        except Exception as bug:
            bug.add_note(f"Raised by the mock of {call}.")
            raise

    def as_result(self, attempt: Attempt, returned: object) -> object:
        """Return what the flow receives for what the user's code returned."""
        try:
            text = encode(returned)
        except ValueError as error:
            raise self.refusal(self.field, f"returned {returned!r:.80}, which is {error}", attempt) from None
        attempt.run.digest = crc32(text, attempt.run.digest)
        attempt.result_size = 8 * len(text) + 512  # wrapping adds a few keys, and at worst escapes the text
        return self._decoded(text)

    def _decoded(self, text: bytes) -> object:
        result = self._answers.get(text)
        if result is None:
            result = self.wrap(loads(text))
            if len(self._answers) < _MOST_ANSWERS and len(text) < _LONGEST_ANSWER:
                self._answers[text] = result
        return result


class PollingMock(Mock):
    """Asks how a job is getting on."""

    def __init__(self, world: "World", task: TaskBinding, activity: Activity) -> None:
        super().__init__(world, task, activity)
        assert activity.job is not None
        self._job = PolledJob(task.name, activity.job, task.wrap)
        self.size = self._job.size

    def perform(self, attempt: Attempt) -> object:
        attempt.result_size = self.size
        return self._job.answer(attempt.run, attempt.site)


def next_in(script: list[Performer], run: Run, site: CallSite) -> Performer:
    """Return who does a task's next call. The last of a script does all that come after."""
    return script[0] if len(script) == 1 else script[min(run.count_call(site.root), len(script) - 1)]


def mock_of(attempt: Attempt) -> Mock:
    """Return the mock of an attempt that is known to have one, as any that a director sees does."""
    performer = attempt.performer
    assert isinstance(performer, Mock)
    return performer


def result_field(activity: Activity) -> str:
    if activity.process is not None:
        return "process"
    # None is both raw_result's default and JSON's null, which it means if it is all that was given.
    is_null = activity.model_fields_set.intersection(activity.alternatives) == {"raw_result"}
    return "raw_result" if activity.raw_result is not None or is_null else "returns"


def error_of(failure: Failure) -> Error:
    # Made again, since a subclass may have set its fields to anything. By name, or mypyc would check their types first.
    checked = Failure(*[getattr(failure, name) for name in ("code", "cause", "took_effect")])
    return Error(checked.code, checked.cause, checked.took_effect)


def _limits_of(timeouts: Timeouts) -> Limits:
    given = timeouts.schedule_to_start, timeouts.schedule_to_close, timeouts.start_to_close, timeouts.heartbeat
    return Limits(*[NEVER if seconds is None else seconds for seconds in given])


def _route_of(world: "World", activity: Activity, list_name: str, function: Instances | None) -> Route:
    """An attempt passes its rate limit, then waits for a worker, and then asks its function for an instance."""
    capacity = world.capacity_of(list_name)
    route = Route(
        function if function is not None and capacity is UNLIMITED else capacity, list_name, activity.priority
    )
    if activity.rate_limit is None:
        return route
    return Route(world.facilities.rate_limiters[activity.rate_limit], list_name, activity.priority, route)


def _scale_function(scale: Any) -> Callable[[Attempt], object] | None:
    if isinstance(scale, str):
        of_input = scale_by_input(scale)
        return lambda attempt: of_input(attempt.state_input)
    return (lambda attempt: scale(Call(attempt))) if callable(scale) else None


def _direct(director: "Director", attempt: Attempt) -> None:
    """A director sees an attempt once. If it has that fail with no effect, it speaks for the platform's retries too."""
    invocation, drawn = attempt.invocation, attempt.plan
    if invocation is not None and invocation.number:
        return
    plan = director.plan(attempt, drawn)
    attempt.follow(plan)
    if invocation is not None:
        invocation.is_final = plan.error != drawn.error and not plan.takes_effect
