"""The director of a replay: it answers from the record, and draws only what the record lacks."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from fdlsim.common.visits import CallRecord
from fdlsim.histories.decider_runs import DeciderRecord
from fdlsim.histories.recorded_platform import SLACK, RecordedPlatform, is_asynchronous
from fdlsim.results.execution import Execution
from fdlsim.results.story import item_text
from fdlsim.runtime.attempts import Attempt, Capacity
from fdlsim.runtime.clock import ARRIVAL, EXECUTION_DEADLINE
from fdlsim.runtime.facilities import Facilities
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, STOPPED, SUCCEEDED, CallSite, Kind
from fdlsim.runtime.mocks import mock_of
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws
from fdlsim.scenario.distributions import Distribution, Floats
from fdlsim.scenario.faults import Fault, Stop
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.platform import FUNCTION_TIMED_OUT
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.turns import start_if_waiting

Place = tuple[int, str, str, int]  # execution, state, item as the tables write it, and visit


class _RecordedWaits(Capacity):
    """A queue that is not simulated: each attempt waits as long as ``queue_time`` says, and needs no worker."""

    def __init__(self, queue_time: Callable[[Attempt], float], decides_last: bool) -> None:
        self._queue_time, self._decides_last = queue_time, decides_last

    def request(self, attempt: Attempt) -> Error | None:
        wait, is_decision = self._queue_time(attempt), attempt.site.label.kind == Kind.DECISION
        if self._decides_last and is_decision:
            attempt.clock.deadline(attempt.scheduled + wait, partial(start_if_waiting, attempt, 0), ARRIVAL)
            attempt.wait()
        elif wait:
            attempt.clock.call_at(attempt.clock.now + wait, partial(start_if_waiting, attempt, 0))
            attempt.wait()
        elif not is_decision and (function := mock_of(attempt).function) and not is_asynchronous(attempt):
            return function.request(attempt)  # so that one that is refused has not started
        else:
            attempt.start(0)
        return None


class Replayer:
    """No answer depends on an earlier call, so an execution can be rebuilt.

    Attributes:
        visits: The recorded attempts of each visit, by number.
        seen: For each of them that did not finish, the time until which it was followed.
        suffered: The faults that the record shows already, which must not strike it twice.
        sources: For recorded attempts that a fault or a changed limit has made otherwise, what to call them.
        own_stops: The Stop faults that the record shows already. They strike only after an execution's recorded end.
        decider: What else is on record, where a Python decider runs.
    """

    platform: RecordedPlatform  # from `compare`, since the scenario is staged with this director's help

    def __init__(
        self,
        executions: Sequence[Execution],
        seen: Mapping[tuple[Place, int], float],
        overheads: Mapping[Place, float],
        suffered: Sequence[Fault] = (),
        decider: DeciderRecord | None = None,
        horizon: float = 0.0,
    ) -> None:
        self.decider = decider
        self.own_stops: Sequence[Stop] = ()
        self._followed_for = {
            each.number: horizon - each.started if each.status == RUNNING else each.duration
            for each in executions
            if each.status != STOPPED
        }
        self.seen, self.overheads, self.suffered = seen, overheads, suffered
        self.sources: dict[tuple[Place, int], str] = {}
        self._starts = {each.number: each.started for each in executions}
        self._leeway, self._is_simulated = math.inf, False
        self.stops = {
            each.number: (each.duration, each.error, each.cause or "")
            for each in executions
            if each.status == STOPPED and each._timed
        }
        self.visits: dict[Place, dict[int, CallRecord]] = {}
        waits: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        for execution in executions:
            for call in execution.calls():
                if decider and (
                    numbers := decider.numbering.get((execution.number, call.state, call.visit, call.attempt))
                ):
                    call.visit, call.attempt = numbers
                place = execution.number, call.state, item_text(call.item), call.visit
                self.visits.setdefault(place, {})[call.attempt] = call
                waits[call.state].append((call.scheduled, self._wait(place, call)))
        self._waits = {state: sorted(own) for state, own in waits.items() if any(wait for _, wait in own)}
        self._pools: dict[int, tuple[Distribution, Floats, Floats]] = {}

    def compare(self, then: Scenario, now: Scenario, *, is_simulated: bool, checks_times: bool) -> None:
        """Learn which limits have changed. Unless it ``checks_times``, every recorded attempt counts as punctual."""
        tells = is_simulated or any(call.cold_start for calls in self.visits.values() for call in calls.values())
        self.platform = RecordedPlatform(then, now, self._punctual, tells_cold_starts=tells)
        self._is_simulated = is_simulated
        if checks_times:
            self._leeway = 5 * SLACK + max(self.overheads.values(), default=0.0)

    def stand_in(self, facilities: Facilities) -> None:
        self.platform.stand_in(facilities, self._rate_wait)

    def _punctual(self, attempt: Attempt) -> CallRecord | None:
        """Return an attempt's record, if it has one and has come as far into its execution as it did then."""
        call = self.visits.get(_place(attempt), {}).get(attempt.site.attempt)
        if call is None:
            return None
        then, now = call.scheduled - self._starts[attempt.run.number], attempt.scheduled - attempt.run.started
        return call if abs(now - then) <= self._leeway else None

    def _rate_wait(self, attempt: Attempt, call: CallRecord) -> float:
        """Return the recorded wait for a rate limit. A real history does not tell that from any other wait."""
        wait = self._wait(_place(attempt), call)
        return min(call.throttled, wait) if self._is_simulated and not math.isnan(call.started) else wait

    @property
    def queued(self) -> list[str]:
        """The tasks that waited noticeably to start."""
        waited = [state for state, own in self._waits.items() if max(wait for _, wait in own) > 0.5]
        return [state for state in waited if not self.platform.held_back(state)]

    @property
    def capacity(self) -> Capacity:
        # Not kept, since a replay's results can be pickled with their director, and a Capacity cannot.
        return _RecordedWaits(self._queue_time, bool(self.decider and self.decider.decides_last))

    def job(self, run: Run, site: CallSite, drawn: Plan) -> Plan:
        return drawn

    def order(self, run: Run, state: str, count: int) -> None:
        return None

    def _wait(self, place: Place, call: CallRecord) -> float:
        if not math.isnan(call.started):
            return call.started - call.scheduled
        if call.outcome == FAILED:  # refused
            return call.ended - call.scheduled
        # Given up on in the queue. With nothing else known, it is as likely as not to have been halfway there.
        return 2 * (self.seen[place, call.attempt] - call.scheduled) + SLACK

    def _queue_time(self, attempt: Attempt) -> float:
        """Return the recorded wait, or else that of the attempt of this task that was scheduled just before."""
        self._stop_as_recorded(attempt)
        if attempt.site.label.kind == Kind.DECISION:
            times = self._decision_times(attempt)
            return times[0] if times else 0.0
        place = _place(attempt)
        call = self.visits.get(place, {}).get(attempt.site.attempt)
        if self.platform.held_back(place[1]):
            return self._wait(place, call) - self._rate_wait(attempt, call) if call else 0.0
        if call:
            return self._wait(place, call)
        waits = self._waits.get(place[1])
        return waits[max(0, bisect.bisect(waits, (attempt.scheduled, math.inf)) - 1)][1] if waits else 0.0

    def _stop_as_recorded(self, attempt: Attempt) -> None:
        """Set the stop again for every attempt, which needs no memory. Only the first to ring does anything."""
        run = attempt.run
        if run.number in self.stops:
            after, error, cause = self.stops[run.number]
            stop = partial(run.abort, STOPPED, ABORTED, error, cause)
            attempt.clock.deadline(run.started + after, stop, EXECUTION_DEADLINE)
        for position, fault in enumerate(self.own_stops):
            if (later := self._stop_after_the_record(run, fault, position)) is not None:
                stop = partial(run.abort, STOPPED, ABORTED, fault.error, fault.cause)
                attempt.clock.deadline(run.started + later, stop, EXECUTION_DEADLINE)

    def _stop_after_the_record(self, run: Run, fault: Stop, position: int) -> float | None:
        """Draw the age at which a fault stops an execution, given that it had not by the end of the record."""
        if run.number not in self._followed_for:
            return None
        after = fault.after if fault.at is None else fault.at - run.started
        least = self._followed_for[run.number] + SLACK
        seconds, chance = self._longer_than(after, least, _uniform(run.key, ("stop's time", position)))
        # By Bayes's rule: it was spared, or else its stop was yet to come.
        pending, spared = fault.probability * chance, 1 - fault.probability
        return seconds if _uniform(run.key, ("stop", position)) * (pending + spared) < pending else None

    def _decision_times(self, attempt: Attempt) -> tuple[float, float] | None:
        return self.decider.decisions.get((attempt.run.number, attempt.site.visit)) if self.decider else None

    def plan(self, attempt: Attempt, drawn: Plan) -> Plan:
        self._stop_as_recorded(attempt)
        place, number = _place(attempt), attempt.site.attempt
        if attempt.site.label.kind == Kind.DECISION:
            if times := self._decision_times(attempt):
                return Plan(times[1])
            return Plan(self.overheads[place]) if place in self.overheads and number == 1 else drawn
        if self.decider and (beat := self.decider.last_beats.get((*place[:2], place[3], number))) is not None:
            return Plan(beat, takes_effect=False, crashes=True)
        calls = self.visits.get(place)
        return drawn if calls is None else self._as_recorded(attempt, calls, _with_result(drawn, calls))

    def _as_recorded(self, attempt: Attempt, calls: dict[int, CallRecord], drawn: Plan) -> Plan:
        """Return the plan of an attempt of a visit that is on record, whether or not the attempt itself is."""
        call = calls.get(attempt.site.attempt)
        if call is not None and self.platform.is_lifted(attempt, call):
            call, self.sources[_place(attempt), attempt.site.attempt] = None, "drawn"
        if call is not None and call.outcome in (SUCCEEDED, FAILED):
            return self._disturbed(attempt, self._as_answered(attempt, call, drawn))
        if call is None or math.isnan(call.started):
            if (drawn.error and not drawn.duration) or (again := self._retry(attempt, calls)) is None:
                return drawn
            return self._disturbed(attempt, drawn._replace(duration=again))
        seconds = self._length(attempt, calls, call)
        self.platform.begin(attempt, self.platform.phases(attempt, call, self._followed(attempt, call)))
        return self._disturbed(attempt, _lasting(drawn, seconds))

    def _as_answered(self, attempt: Attempt, call: CallRecord, drawn: Plan) -> Plan:
        """Return the plan of a recorded attempt that succeeded or failed, under its function as that is now."""
        platform, plan = self.platform, _answered(attempt, call)
        phases = platform.phases(attempt, call, plan.duration)
        was_killed = call.error == FUNCTION_TIMED_OUT and platform.was_killed(attempt, phases.work)
        if was_killed and platform.has_longer(attempt):
            self.sources[_place(attempt), call.attempt] = "extended"
            platform.note_changed_work(attempt)
            platform.begin(attempt, phases._replace(other=0.0) if is_asynchronous(attempt) else phases)
            return _lasting(drawn, self._work_beyond(attempt, call, phases.work + 2 * SLACK)[0])
        platform.begin(attempt, phases)
        if phases.work > mock_of(attempt).longest_work + SLACK:
            platform.note_changed_work(attempt)
        if call.outcome == SUCCEEDED:
            platform.note_success(attempt, phases)
        elif attempt.invocation is not None:  # the failure came after any retries of the platform's
            attempt.invocation.errors = attempt.invocation.function.function.async_retries
        return plan._replace(duration=phases.work, raw_result=drawn.raw_result)

    def _disturbed(self, attempt: Attempt, plan: Plan) -> Plan:
        """Apply outages and slowdowns to a plan whose duration is not the drawn one, which has met them already."""
        for disturbance in mock_of(attempt).disturbances:
            if disturbance.fault not in self.suffered and disturbance.strikes(attempt):
                before, plan = plan, disturbance.disturb(plan)
                if plan is not before:
                    self.sources.setdefault((_place(attempt), attempt.site.attempt), "struck")
                    self.platform.note_changed_work(attempt)
        return plan

    def _retry(self, attempt: Attempt, calls: dict[int, CallRecord]) -> float | None:
        """Return the seconds of an attempt that the record lacks, if it may follow the first as in any mock."""
        activity = mock_of(attempt).activity
        first = _first_to_work(attempt, calls)
        if not activity.persistence or first is None or not isinstance(activity.duration, Distribution):
            return None
        if _share(attempt, attempt.site.attempt, "repeats") < activity.persistence:
            return self._length(attempt, calls, first)
        # Not the mock's own draw, which may follow a first attempt that never was.
        seconds, _ = self._longer_than(activity.duration, 0.0, _share(attempt, attempt.site.attempt, "length"))
        return seconds * mock_of(attempt).scale_of(attempt)

    def _followed(self, attempt: Attempt, call: CallRecord) -> float:
        """Return the seconds for which an attempt that was cut off is known to have gone on."""
        least = self.seen[_place(attempt), call.attempt] - call.started
        return call.work_ended - call.started if self._has_late_end(attempt, call) else least + 2 * SLACK

    def _has_late_end(self, attempt: Attempt, call: CallRecord) -> bool:
        return call.work_ended > self.seen[_place(attempt), call.attempt] + SLACK

    def _work_beyond(self, attempt: Attempt, call: CallRecord, least: float) -> tuple[float, float]:
        """Draw an attempt's seconds of work, given that they are over ``least``. Return the chance of that too."""
        mock = mock_of(attempt)
        factor = mock.scale_of(attempt) or 1.0
        seconds, chance = self._longer_than(
            mock.activity.duration, least / factor, _share(attempt, call.attempt, "length")
        )
        return seconds * factor, chance

    def _length(self, attempt: Attempt, calls: dict[int, CallRecord], call: CallRecord) -> float:
        """Return the seconds of a recorded attempt's work. If it was cut off, draw them, given that they were more."""
        if call.outcome in (SUCCEEDED, FAILED):
            return self.platform.phases(attempt, call, call.ended - call.started).work
        least = self.platform.phases(attempt, call, self._followed(attempt, call)).work
        if self._has_late_end(attempt, call) and (call.took_effect or not self.platform.was_killed(attempt, least)):
            return least
        seconds, chance = self._work_beyond(attempt, call, least)
        first, persistence = _first_to_work(attempt, calls), mock_of(attempt).activity.persistence
        if persistence and first is not None and first is not call:
            repeated = self._length(attempt, calls, first)
            # By Bayes's rule, since a repeat was sure to be cut off and a fresh draw only had its chance.
            repeats = persistence / (persistence + (1 - persistence) * chance)
            if repeated >= least and _share(attempt, call.attempt, "repeats") < repeats:
                return repeated
        return seconds

    def _longer_than(self, duration: object, least: float, share: float) -> tuple[float, float]:
        """Return a quantile of the durations past ``least``, and the chance of being past it."""
        if isinstance(duration, Distribution):
            if id(duration) not in self._pools:
                # By a grid, since a mixture's quantiles are not in order. It is finer in the tail.
                edges = np.append(np.linspace(0, 0.99, 8000, endpoint=False), 1 - np.geomspace(0.01, 1e-9, 4000))
                seconds = duration.quantile((edges[1:] + edges[:-1]) / 2)
                order = np.argsort(seconds)
                self._pools[id(duration)] = duration, seconds[order], np.append(0, np.diff(edges)[order].cumsum())
            _, seconds, below = self._pools[id(duration)]
            if (start := seconds.searchsorted(least)) < len(seconds):
                chance = below[-1] - below[start]
                at = min(below.searchsorted(below[start] + share * chance, "right") - 1, len(seconds) - 1)
                return float(seconds[at]), float(chance)
        elif isinstance(duration, float) and duration > least:
            return duration, 1.0
        # The mock cannot be that slow. Knowing only its age, a thing outlasts k times that with a chance of 1 in k.
        return least / (1 - share), 0.0


def _place(attempt: Attempt) -> Place:
    site = attempt.site
    return attempt.run.number, site.label.state, item_text(site.item), site.visit


def _first_to_work(attempt: Attempt, calls: dict[int, CallRecord]) -> CallRecord | None:
    instant = {code for code, rate in mock_of(attempt).activity.errors.items() if rate.at_once}
    return next((call for call in calls.values() if not math.isnan(call.started) and call.error not in instant), None)


def _share(attempt: Attempt, number: int, purpose: str) -> float:
    """Return a uniform draw that is fixed for the attempt of that number in this attempt's visit."""
    key = attempt.run.key + attempt.site.salt + (number - attempt.site.attempt) * draws.PER_ATTEMPT
    return _uniform(key, purpose)


def _uniform(key: int, purpose: object) -> float:
    return (int.from_bytes(draws.entropy(key, ("replay", purpose), 6)) + 0.5) / 2**48


def _lasting(drawn: Plan, seconds: float) -> Plan:
    """It was seen at work, so it was not refused at once."""
    return drawn._replace(duration=seconds) if drawn.duration else Plan(seconds, raw_result=drawn.raw_result)


def _with_result(drawn: Plan, calls: dict[int, CallRecord]) -> Plan:
    """Whichever attempt succeeds now gives what the one that succeeded then gave."""
    result = next((each.result for each in calls.values() if each.result is not None), None)
    return drawn if result is None else drawn._replace(raw_result=(result,))


def _answered(attempt: Attempt, call: CallRecord) -> Plan:
    """Return the plan of a recorded attempt that succeeded or failed."""
    seconds = 0.0 if math.isnan(call.started) else call.ended - call.started
    limits = attempt.limits
    allowed = min(attempt.scheduled + limits.schedule_to_close - attempt.started, limits.start_to_close)
    if allowed < seconds <= allowed + SLACK:  # it was in time, but for rounding
        seconds = allowed
    error = (call.error or "") if call.outcome == FAILED else None
    delay = min(seconds, call.ended - call.work_ended) if call.work_ended < call.ended else 0.0
    return Plan(seconds - delay, error, call.cause, call.took_effect or error is None, callback_delay=delay)
