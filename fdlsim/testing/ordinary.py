"""Ordinary runs: what the scenario's own chances do to an execution, told as twists so that it can be shrunk."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fdlsim.common.values import Json
from fdlsim.histories.starts import cold_start_of
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.clock import latest
from fdlsim.runtime.journal import CallSite, Kind
from fdlsim.runtime.mocks import mock_of
from fdlsim.runtime.runs import Run
from fdlsim.scenario.activities import Activity, Job
from fdlsim.scenario.assumptions import Effect, Persistence, Recurrence, at_other_end, open_assumptions
from fdlsim.scenario.distributions import Distribution
from fdlsim.scenario.plans import Plan
from fdlsim.testing.deadlines import longest_work, time_allowed
from fdlsim.testing.directing import DirectedExecution, Twists
from fdlsim.testing.space import Space
from fdlsim.testing.twists import Crashes, Fails, JobEnds, LosesAnswer, Overruns, Returns, Takes, TimesOut, Twist

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, however many are taken


class Ordinary:
    """Draws each attempt as a simulation would, less the faults that the test has ruled out.

    Attributes:
        exist: Whether the scenario leaves any attempt to chance.
    """

    def __init__(self, space: Space, max_faults: float) -> None:
        self._space, self._max_faults = space, max_faults
        scenario = space.scenario
        self._cold_starts = {  # as activities, which is how they are drawn
            name: Activity(duration=function.cold_start)
            for name, function in scenario.alone().all_functions.items()
            if isinstance(function.cold_start, Distribution)
        }
        self.exist = bool(self._cold_starts) or any(mock.has_chance for mock in scenario.mocks)
        unsure = [task for task in scenario.requests if any(each.unsure_errors for each in scenario.script(task))]
        persistent = [each for each in open_assumptions(scenario) if isinstance(each, Persistence | Recurrence)]
        unstated = [*persistent, *map(Effect, unsure)]
        other = at_other_end(scenario, unstated)
        self._other_end = {
            (task, id(usual)): flipped
            for task in {assumption.task for assumption in unstated}
            for usual, flipped in zip(scenario.script(task), other.script(task), strict=True)
        }
        self._courses: dict[int, Activity] = {}
        self._at_other_end = False

    def runs(self, count: int) -> Iterator[DirectedExecution]:
        """Yield so many executions. One that has a fault comes again at the other end of what is unstated."""
        for number in range(count):
            input = self._input(number)
            yield (execution := self.run(input, number, at_other_end=False))
            if execution.faults and self._other_end:
                yield self.run(input, number, at_other_end=True)

    def _input(self, number: int) -> Json:
        inputs, weights = self._space.ordinary_inputs(number)
        totals = np.cumsum(weights) if weights else np.arange(1, len(inputs) + 1)
        return inputs[int(totals.searchsorted(number * _GOLDEN % 1 * totals[-1], "right"))]

    def run(self, input: Json, number: int, at_other_end: bool) -> DirectedExecution:
        self._at_other_end = at_other_end
        return self._space.director.run(input, {}, number, self)

    def twists(self, input: Json, number: int, at_other_end: bool) -> Twists:
        """Return what such a run would draw, without making an execution of it."""
        self._at_other_end = at_other_end
        twists: Twists = {}
        self._space.director.rehearse(input, twists, number, self)
        return twists

    def attempt(self, attempt: Attempt, plain: Plan, so_far: Twists) -> Twist | None:
        """Return how an attempt differs from the plain one, if it does."""
        task, run, activity = attempt.site.label.state, attempt.run, self._space.director.written(attempt)
        cold = self._cold_start(attempt)
        if not activity.has_chance and cold is None:
            return None
        if self._at_other_end:
            activity = self._other_end.get((task, id(activity)), activity)
        factor = plain.duration if callable(activity.duration) else mock_of(attempt).scale_of(attempt)
        drawn = run.block.plan(activity, attempt.site, run.row, factor)
        seconds = None if drawn.duration == plain.duration else _rounded(drawn.duration)
        delay = None if drawn.callback_delay == plain.callback_delay else _rounded(drawn.callback_delay)

        if drawn.crashes or drawn.lost or drawn.error != plain.error or _overruns(attempt, drawn, plain, cold):
            fault = self._fault(attempt, drawn, plain) if self._has_room(task, so_far) else None
            return fault and replace(fault, seconds=seconds, callback_delay=delay, cold_start=cold)
        if drawn.raw_result not in (None, plain.raw_result) and self._space.varies_result(task):
            assert drawn.raw_result is not None
            return Returns(task, drawn.raw_result[0], raw=True, seconds=seconds, callback_delay=delay, cold_start=cold)
        is_plain = (seconds, delay, cold) == (None, None, None)
        return None if is_plain else Takes(task, seconds, callback_delay=delay, cold_start=cold)

    def _cold_start(self, attempt: Attempt) -> float | None:
        """Draw the cold start of an attempt that has one, if that is left to chance."""
        starting = self._cold_starts.get(self._space.director.platform(attempt).name or "")
        if starting is None or not cold_start_of(attempt):
            return None
        site = attempt.site.aside(int(Kind.INVOCATION))
        return _rounded(max(attempt.run.block.plan(starting, site, attempt.run.row).duration, 0.0))

    def _has_room(self, task: str, so_far: Twists) -> bool:
        is_full = self._max_faults < math.inf and sum(each.is_fault for each in so_far.values()) >= self._max_faults
        return not is_full and self._space.room(task, so_far) > 0

    def _fault(self, attempt: Attempt, drawn: Plan, plain: Plan) -> Twist | None:
        """Return the fault that was drawn, or the nearest that the test allows, or else None."""
        task = attempt.site.label.state
        allowed = self._space.rules.of(task)
        if drawn.crashes:
            return None if allowed.crashes is False else Crashes(task)
        if drawn.lost and allowed.lost is False:
            return None
        if drawn.lost:
            return LosesAnswer(task) if drawn.takes_effect else Crashes(task)
        return self._failure(attempt, drawn) if drawn.error != plain.error else self._overrun(attempt)

    def _failure(self, attempt: Attempt, drawn: Plan) -> Twist | None:
        menu = self._space.faults_of(attempt)
        listed = [each for each in menu if isinstance(each, Fails) and each.error == drawn.error]
        same = [each for each in listed if each.took_effect == drawn.takes_effect]
        return replace((same or listed)[0], at_once=not drawn.duration) if listed else None

    def _overrun(self, attempt: Attempt) -> Twist | None:
        task = attempt.site.label.state
        allowed = self._space.rules.of(task)
        if not allowed.timeouts:
            return None
        expiries = [each for each in self._space.faults_of(attempt) if isinstance(each, TimesOut)]
        is_narrowed = expiries and (allowed.no_effect or not allowed.late) and not expiries[-1].late
        return expiries[-1] if is_narrowed else Overruns(task, None)

    def job(self, run: Run, site: CallSite, job: Job) -> Twist:
        """Return how a polled job ends."""
        if id(job) not in self._courses:
            self._courses[id(job)] = job.course()
        drawn, task = run.block.plan(self._courses[id(job)], site, run.row), site.label.state
        return JobEnds(
            task, after=_rounded(drawn.duration), failed=bool(drawn.error) and self._space.varies_result(task)
        )


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.4g}")


def _overruns(attempt: Attempt, drawn: Plan, plain: Plan, cold_start: float | None) -> bool:
    """Tell whether it is the draw that takes an attempt past its own timeout, or past the limit on its work."""

    def is_late(plan: Plan, colder: float = 0.0) -> bool:
        killed = plan.duration > latest(longest_work(attempt))
        return killed or colder + plan.duration + plan.callback_delay > latest(time_allowed(attempt, beating=True))

    return is_late(drawn, 0.0 if cold_start is None else cold_start - cold_start_of(attempt)) and not is_late(plain)


def untimed(twist: Twist) -> Twist:
    """Return a twist at its usual duration, unless that duration is all there is to it."""
    if isinstance(twist, JobEnds) and twist.failed:
        return replace(twist, after=None)
    return twist if isinstance(twist, Takes) else replace(twist, seconds=None, callback_delay=None, cold_start=None)


def shrink(execution: DirectedExecution, breaks: Callable[[Twists, int], bool]) -> None:
    """Try ever simpler runs, by delta debugging. The last that ``breaks`` is the simplest."""
    twists, number = list(execution.twists), execution.number

    def still_breaks(fewer: list[Twist], number: int) -> bool:
        return breaks({twist.spot: twist for twist in fewer}, number)

    if number and still_breaks(twists, 0):
        number = 0
    tries, size = 0, len(twists)
    while size and tries < _MOST_TRIES:
        before = len(twists)
        # From the end, since a later twist may only be reached because of an earlier one.
        for start in reversed(range(0, len(twists), size)):
            fewer = twists[:start] + twists[start + size :]
            if (tries := tries + 1) < _MOST_TRIES and still_breaks(fewer, number):
                twists = fewer
        size = 1 if size == 1 and len(twists) < before else size // 2
    for position, twist in enumerate(twists[:_MOST_TRIES]):
        simpler = [*twists[:position], untimed(twist), *twists[position + 1 :]]
        if simpler != twists and still_breaks(simpler, number):
            twists = simpler


_MOST_TRIES = 500
