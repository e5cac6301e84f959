"""Attempts whose work is mocked: a mock only schedules, in advance, what a real worker would do."""

import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from fdlsim.common.values import Json, encode
from fdlsim.fdl.integrations import ALWAYS_OBJECTS, unwrapped
from fdlsim.runtime.attempts import Attempt, EventCounter, Limits, Route
from fdlsim.runtime.calls import Call
from fdlsim.runtime.clock import Alarm, latest
from fdlsim.runtime.functions import Perform, ask_duration, performer
from fdlsim.runtime.jobs import note_start, poll
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, CallSite
from fdlsim.scenario.activities import Activity, Failure, Timeouts
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.schema import ScenarioError

if TYPE_CHECKING:
    from fdlsim.runtime.runs import Run
    from fdlsim.runtime.world import World


class Director(Protocol):
    """Answers in place of chance. Property tests, ``explore`` and replay are directors."""

    def plan(self, attempt: "MockedAttempt", drawn: Plan) -> Plan:
        """Return what an attempt that has just started does. ``drawn`` is what the scenario and seed would have."""

    def job(self, run: "Run", site: CallSite, drawn: Plan) -> Plan:
        """Return how long the job takes that is polled at ``site``, with an error if it fails."""

    def order(self, run: "Run", state: str, count: int) -> list[int] | None:
        """Return the order in which a container's ``count`` branches or items start, or None for their own."""


class Mock(Route):
    """An Activity, bound to one task in one world.

    Attributes:
        function: The user's own, if the result comes from one.
        perform: Does the work and gives the result. Where it is None, the result is always ``result``.
        size: The bytes of the largest result that is known before the run.
        may_be_large: What ``function`` last returned had more bytes than the decider's ``surely_small``.
        routine: A successful attempt only takes time and a worker, so a decider may run it without an Attempt.
        calm_until: When the next fault's window opens. From then on no attempt is routine.
        request: If set, the payload is the state's input, and this builds the parameters from that when asked.
        gives_objects: Every result is sure to be a JSON object.
        leeway: The decider's timeout, if it is fixed and nothing else can hold up or strike a routine attempt.
        adjusts: Something may change a plan once it is drawn, or strike its worker.
        impatient: It has a timeout of its own that runs in the queue.
        reachable: It waits for a callback, and some function could report on its token.
    """

    # Past thirty attributes, Python 3.11 reads those that have no slot more slowly.
    __slots__ = (
        "calm_until",
        "leeway",
        "may_be_large",
        "note",
        "perform",
        "request",
        "result",
        "surely_small",
    )

    def __init__(
        self,
        world: "World",
        task: str,
        activity: Activity,
        payload: Callable[[Json, Json], Json],
        wrap: Callable[[Json], Json],
        *,
        takes_reports: bool = False,
    ) -> None:
        self.task, self.activity, self.payload, self.takes_reports = task, activity, payload, takes_reports
        list_name = activity.task_list or task
        super().__init__(world.task_lists.get(list_name), list_name, activity.priority)
        self.attempt_class = MockedAttempt
        self.request: Callable[[Json], Json] | None = None
        self.hold = getattr(world.director, "queue_time", None)  # replay has recorded waits, and no workers
        self.note = world.journal.note(SUCCEEDED, None, -1, None, True, self.list_name)
        timeouts = activity.timeouts or Timeouts()
        self.limits = Limits(*(math.inf if (t := getattr(timeouts, name)) is None else t for name in Limits._fields))
        self._bound = math.inf, self.limits  # the last timeout that a flow gave, and the limits with it

        # None is both raw_result's default and JSON's null, which it means if it is all that was given.
        is_null = activity.model_fields_set.intersection(activity.alternatives) == {"raw_result"}
        self.field = "raw_result" if activity.raw_result is not None or is_null else "returns"
        self.wrap = wrap if self.field == "returns" else unwrapped
        given = getattr(activity, self.field)
        self.function: Callable[[Call], Json] | None = given if callable(given) else None
        self.perform: Perform | None = None
        self.result = None
        self.may_be_large, self.surely_small = False, sys.maxsize
        if self.function is not None:
            self.perform, answers = performer(self, self.function), []
        elif (job := activity.job) is not None:
            answers = [wrap(answer) for answer in (job.pending, job.done, job.failed)]
            self.perform = poll(task, job, *answers)
        elif activity.raw_results and not world.director:
            self.perform, answers = self._drawn_result, [each.value for each in activity.raw_results]
        else:
            self.result = self.wrap(given)
            answers = [self.result]
        self.size = max([len(encode(answer)) for answer in answers], default=0)
        self.gives_objects = all(type(each) is dict for each in answers) if answers else self.wrap in ALWAYS_OBJECTS
        if task in world.job_starters:
            self.perform = note_start(task, self.perform or (lambda *_: self.result))

        self._losses = world.faults.losses_on(list_name)
        self.reachable = takes_reports and world.has_functions
        self.asks_duration = callable(activity.duration)
        # A function's seconds are known only at the start, too late for the draws to be held to the activity's limits.
        unforeseeable = self.asks_duration and (self.task_list or activity.timeouts or activity.killed_after)
        self.routine = not (world.director or self._losses or unforeseeable or activity.flow or self.reachable)
        self.calm_until, self.leeway = math.inf, -1.0
        self.disturbances = world.faults.disturbing(self)
        self.adjusts = bool(world.director or self._losses or self.disturbances or activity.killed_after)
        self.impatient = min(self.limits[:2]) < math.inf

    def _drawn_result(self, run: "Run", site: CallSite, parameters: Json, state_input: Json) -> Json:
        plans, position = run.block.find(self.activity, site, run.row)
        return plans.raw_result(position)[0]  # type: ignore[index]

    def refusal(self, field: str, message: str, call: Call) -> ScenarioError:
        return ScenarioError([(("activities", self.task, field), f"{message}, at {call}")])

    def limits_within(self, timeout: float) -> Limits:
        if timeout != self._bound[0]:
            self._bound = timeout, self.limits._replace(schedule_to_close=min(timeout, self.limits.schedule_to_close))
        return self._bound[1]

    def attempt(
        self, run: "Run", counter: EventCounter, call: Call, timeout: float, on_close: Callable[[Any], object]
    ) -> "MockedAttempt":
        """Return an attempt that has yet to be opened. ``timeout`` is the flow's own, from scheduling to closing."""
        for loss in self._losses:
            loss.wake()
        attempt = self.attempt_class(run, counter, call._site, self, self.limits_within(timeout), on_close)
        attempt.mock, attempt.call = self, call
        attempt.returned = attempt.alarm = attempt.asked = None
        if run.trace is not None:
            run.trace.attempts.append(attempt)
        if self.reachable:
            run.world.awaiting[call.token] = attempt
        return attempt


class MockedAttempt(Attempt):
    """Does what its plan says. Its deadline is arithmetic, so it usually costs one event."""

    __slots__ = ("_ends", "alarm", "asked", "call", "mock", "plan", "returned")

    mock: Mock
    call: Call
    plan: Plan
    returned: Json  # what the work gave, whether or not the flow heard of it
    asked: float | None  # what the duration's function answered, which is called only once
    alarm: Alarm | None  # the end of the work, once that is on the agenda

    def work(self) -> None:
        mock, plan = self.mock, self._drawn()
        if mock.adjusts:
            plan = self._adjusted(plan)
            if self.route.task_list is not None:
                self.route.task_list.holders[self.worker] = self
        if not (0 <= plan.duration < math.inf and 0 <= plan.callback_delay < math.inf):
            field = "callback_delay" if 0 <= plan.duration < math.inf else "duration"
            raise mock.refusal(field, f"gave {getattr(plan, field)}, but must give seconds, 0 or more", self.call)
        self.plan = plan
        self._ends = ends = self.started + plan.stall + plan.duration

        deadline, kind = self.first_deadline(self._last_beat(ends))
        if ends <= latest(deadline) and ends != math.inf:
            self.alarm = self.clock.at(ends, Alarm(self._finish))
            if self._timer is not None:
                self.arm(math.inf)
        else:
            self.arm(deadline, kind)

    def adopt(self, worker: int, started: float, alarm: Alarm | None) -> None:
        """Take over a routine attempt that is under way, with the alarm for its end if that is set."""
        self.worker, self.started, self.working = worker, started, True
        self.plan, self.alarm = self._drawn(), alarm
        self._ends = started + self.plan.duration
        if alarm is not None:
            alarm.callbacks = (self._finish,)

    def _drawn(self) -> Plan:
        mock, run, site = self.mock, self.run, self.site
        if not mock.asks_duration:
            return run.block.plan(mock.activity, site, run.row)
        if self.asked is None:
            self.asked = ask_duration(mock, run, site, self.call._parameters, self.call._state_input)
        return run.block.plan(mock.activity, site, run.row, self.asked)

    def _adjusted(self, plan: Plan) -> Plan:
        activity, run = self.mock.activity, self.run
        for disturbance in self.mock.disturbances:
            plan = disturbance.apply(plan, run, self.site)
        if run.world.director is not None:
            plan = run.world.director.plan(self, plan)
        limit = activity.killed_after
        if limit is not None and plan.stall + plan.duration > latest(limit):
            stall = min(plan.stall, limit)
            plan = Plan(limit - stall, activity.killed_error, f"killed after {limit:g} s", False, stall=stall)
        return plan

    def _last_beat(self, ends: float) -> float:
        """Return the last heartbeat that comes in time, if the work goes on until ``ends``."""
        allowed = self.limits.heartbeat
        every = allowed != math.inf and self.mock.activity.heartbeat_every
        if not every or self.plan.stall + every > latest(allowed):
            return self.started
        resumed = self.started + self.plan.stall
        beats = math.floor((latest(ends) - resumed) / every)
        return resumed + beats * every if beats > 0 else self.started

    def close(self, outcome: str, error: str | None = None, cause: str = "") -> None:
        if self.mock.reachable:
            self.run.world.awaiting.pop(self.call.token, None)
        if self.working:
            cancelled = outcome == ABORTED and self.mock.activity.cancellable
            if outcome == RUNNING or (self.alarm is None and self._ends == math.inf and not cancelled):
                # Past the horizon, or hung for good: the end of its work is never seen.
                self.working = False
                if self.alarm is not None:
                    self.alarm.cancel()
                if self.route.task_list is not None:
                    self.route.task_list.holders.pop(self.worker, None)
            else:
                self.run.world.pending += 1
                if cancelled:
                    self._cut_short(Plan(0.0, takes_effect=False))
                elif self.alarm is None:
                    self.alarm = self.clock.at(self._ends, Alarm(self._finish))
        super().close(outcome, error, cause)

    def _cut_short(self, plan: Plan) -> None:
        if self.alarm is not None:
            self.alarm.cancel()
        self.plan = plan
        # By an event, or the worker could start a sibling that is about to be aborted too.
        self.alarm = self.clock.at(self.clock._now, Alarm(self._finish))

    def lose_worker(self) -> None:
        """The worker dies now, and its task list has already let it go."""
        assert self.route.task_list is not None
        del self.route.task_list.holders[self.worker]
        self.route = Route(None, self.mock.list_name)
        self.route.timeout_error = self.mock.timeout_error
        self._cut_short(self.plan._replace(takes_effect=False, crashes=True))

    def _finish(self, _: object) -> None:
        """The work ends, in time or late."""
        plan, task_list, now = self.plan, self.route.task_list, self.clock._now
        self.alarm = None
        error, cause = plan.error, plan.cause
        if plan.takes_effect:
            try:
                self.returned, self.took_effect = self.take_effect(), True
            except Failure as failure:
                self.took_effect = failure.took_effect
                error, cause = failure.code, failure.cause
        if task_list is not None:
            worker = self.worker
            task_list.holders.pop(worker, None)
            if plan.crashes:
                self.clock.at(now + self.mock.activity.restart_after, Alarm(lambda _: task_list.release(worker)))
            else:
                task_list.release(worker)
        self.end_work()
        if self.outcome is not None:
            self.run.world.pending -= 1
        elif plan.crashes or plan.lost or (error is None and self.answers_later):
            self.arm(*self.first_deadline(self._last_beat(now)))
        elif plan.callback_delay:
            self.arm(*self.first_deadline(self._last_beat(now)))
            outcome = SUCCEEDED if error is None else FAILED
            self.answer_at(now + plan.callback_delay, outcome, error, cause, self.returned)
        elif error is None:
            self.result = self.returned
            self.answer(SUCCEEDED)
        else:
            self.answer(FAILED, error, cause)

    @property
    def answers_later(self) -> bool:
        """Whether the answer comes from elsewhere, such as from a report that is already on its way."""
        return self.mock.reachable and self.call.token not in self.run.world.awaiting

    def take_effect(self) -> Json:
        mock, plan, result = self.mock, self.plan, self.mock.result
        if mock.perform is not None:
            result = mock.perform(self.run, self.site, self.call._parameters, self.call._state_input)
        if plan.raw_result is not None:
            return plan.raw_result[0]
        return result if plan.returns is None else mock.wrap(plan.returns[0])

    def answer_at(self, time: float, outcome: str, error: str | None, cause: str, result: Json) -> None:
        """Have an answer arrive at ``time``. One that comes after the attempt has closed is ignored."""

        def arrive(_: object) -> None:
            if self.outcome is None:
                self.result = result if outcome == SUCCEEDED else None
                self.answer(outcome, error, cause)

        self.clock.at(time, Alarm(arrive))
