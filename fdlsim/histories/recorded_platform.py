"""Functions and rate limits in a replay. The record already shows what they did, so they must not do it again.

The record *stands* for an attempt that comes when it came, to a limit that has not changed, until the load on that
limit departs from the record's. Any other attempt meets the limit as it is now.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from fdlsim.common.visits import CallRecord
from fdlsim.histories.starts import cold_start_of, hold_up, set_cold_start
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.facilities import Facilities
from fdlsim.runtime.functions import Instance, Instances, Invocation
from fdlsim.runtime.mocks import mock_of
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.rate_limits import RateLimiter
from fdlsim.scenario.platform import THROTTLED, Function, backoff_before
from fdlsim.scenario.scenario import Scenario

SLACK = 0.002  # seconds by which two readings of a millisecond clock may be out together
_UNLIMITED = Function()
_FUNCTION, _RATE_LIMIT = "function", "rate limit"

Lookup = Callable[[Attempt], CallRecord | None]  # gives an attempt's record, or None if that does not apply
Waited = Callable[[Attempt, CallRecord], float]  # gives the seconds before a recorded attempt started


class Phases(NamedTuple):
    """The seconds of a recorded attempt, from its start."""

    cold_start: float
    throttled: float  # while the platform tried an asynchronous call again
    other: float  # its earlier runs, and whatever else cannot have been work
    work: float


class RecordedPlatform:
    """The limits under which the history was recorded, ``then``, against those of the replay, ``now``.

    Attributes:
        shared_lists: The task lists whose recorded waits stand, since they include the background's load.
        overfull, overlong: The functions that the record has doing what their limits do not allow.
    """

    def __init__(self, then: Scenario, now: Scenario, punctual: Lookup, *, tells_cold_starts: bool) -> None:
        """``punctual`` gives the record of an attempt that has come when it came then."""
        self._punctual, self._tells_cold_starts = punctual, tells_cold_starts
        self._functions, self._rate_limits = then.all_functions, then.all_rate_limits
        self._limit_names = {task: mock.rate_limit for task in then.requests for mock in then.script(task)}
        same_load = then.background == now.background and then.quotas.instances == now.quotas.instances
        self._same_functions = {
            name
            for name, function in now.all_functions.items()
            if same_load and _instances_of(function) == _instances_of(self._functions.get(name, _UNLIMITED))
        }
        self._same_limits = {
            name for name, limit in now.all_rate_limits.items() if same_load and limit == self._rate_limits.get(name)
        }
        self._had_quota = then.quotas.instances is not None
        busy = {name for other in now.background for name in other.task_lists}
        self.shared_lists = {
            name for name, pool in now.pools.items() if same_load and name in busy and pool == then.pools.get(name)
        }
        has_quota = now.quotas.instances is not None
        self._limited = {name for name, each in now.all_functions.items() if has_quota or each.concurrency is not None}
        self._is_shared = now.arrivals is not None
        # Times, and not flags, so that an execution that is rebuilt later gets the same answers.
        self._departures: dict[tuple[str, str, int], float] = {}
        self.overfull: set[str] = set()
        self.overlong: set[str] = set()

    def stand_in(self, facilities: Facilities, waited: Waited) -> None:
        """Put the record before each limit that has not changed, before any mock is bound to it."""
        for name in self._same_functions:
            standing = partial(self._standing, _FUNCTION, name)
            facilities.functions[name] = _KeptInstances(facilities.functions[name], standing, self.overfull)
        for name in self._same_limits:
            standing = partial(self._standing, _RATE_LIMIT, name)
            facilities.rate_limiters[name] = _KeptLimiter(facilities.rate_limiters[name], standing, waited)
        for name in self.shared_lists:
            del facilities.capacities[name]

    def held_back(self, task: str) -> bool:
        """Tell whether a task's recorded waits were for a rate limit, which then answers for them."""
        limit = self._rate_limits.get(self._limit_names.get(task) or "")
        return limit is not None and limit.wait

    def is_lifted(self, attempt: Attempt, call: CallRecord) -> bool:
        """Tell whether a limit refused the recorded attempt, and has let this one through."""
        function, name = mock_of(attempt).function, self._limit_names.get(call.state)
        if name in self._rate_limits and call.error == self._rate_limits[name].error:
            is_same = name in self._same_limits and name == mock_of(attempt).activity.rate_limit
            return not self._rate_limits[name].wait and not (is_same and self._standing(_RATE_LIMIT, name, attempt))
        was_limited = self._then(attempt).concurrency is not None or self._had_quota
        return function is not None and call.error == THROTTLED and was_limited and not self._stands(attempt)

    def was_killed(self, attempt: Attempt, work: float) -> bool:
        """Tell whether work that had no effect lasted until its function's timeout."""
        return work >= 0.99 * (self._then(attempt).timeout or math.inf)

    def has_longer(self, attempt: Attempt) -> bool:
        return mock_of(attempt).longest_work > (self._then(attempt).timeout or math.inf)

    def phases(self, attempt: Attempt, call: CallRecord, seconds: float) -> Phases:
        """Divide the first so many seconds of a recorded attempt."""
        if attempt.invocation is None:
            return Phases(0.0, 0.0, 0.0, seconds)
        cold = call.cold_start if self._tells_cold_starts else min(cold_start_of(attempt), seconds)
        throttled = max(call.throttled - (call.started - call.scheduled), 0.0)
        rest = max(seconds - cold - throttled, 0.0)
        # The record does not give each run of an asynchronous call, so they are taken to be alike.
        pauses = sum(map(backoff_before, range(call.platform_retries)))
        work = min(max(rest - pauses, 0.0) / (call.platform_retries + 1), self._then(attempt).timeout or math.inf)
        return Phases(cold, throttled, rest - work, work)

    def begin(self, attempt: Attempt, phases: Phases) -> None:
        """Have the attempt's work begin when the record says, as far as that stands."""
        function, stands = mock_of(attempt).function, self._stands(attempt)
        if function is None:
            return
        starts_alike = function.function.cold_start == self._then(attempt).cold_start
        is_cold_again = starts_alike and phases.cold_start and cold_start_of(attempt)
        if stands or is_cold_again or not self._tells_cold_starts:
            set_cold_start(attempt, phases.cold_start)
        hold_up(attempt, phases.other + (phases.throttled if stands else 0.0))

    def note_changed_work(self, attempt: Attempt) -> None:
        """A recorded attempt holds its instance for another time than it did."""
        if (function := mock_of(attempt).function) is not None:
            self._depart(_FUNCTION, function.name, attempt)

    def note_success(self, attempt: Attempt, phases: Phases) -> None:
        function = mock_of(attempt).function
        if function is not None and phases.other > SLACK and not is_asynchronous(attempt):
            self.overlong.add(function.name)

    def cautions(self) -> Iterator[str]:
        """For a real history, whose own limits are not known."""
        advice = "To try another limit than the history had, give it among the changes."
        for name in sorted(self.overfull):
            yield f"The record has more calls of {name!r} at once than its limit allows, and they were kept. {advice}"
        for name in sorted(self.overlong):
            yield (
                f"Some attempts succeeded after longer than the timeout of {name!r}. They were kept, and the excess "
                f"taken for cold starts and overhead. {advice}"
            )

    def _then(self, attempt: Attempt) -> Function:
        function = mock_of(attempt).function
        return self._functions.get(function.name, _UNLIMITED) if function else _UNLIMITED

    def _stands(self, attempt: Attempt) -> bool:
        function = mock_of(attempt).function
        if function is None or function.name not in self._same_functions:
            return False
        return self._standing(_FUNCTION, function.name, attempt) is not None

    def _standing(self, kind: str, name: str, attempt: Attempt) -> CallRecord | None:
        """Return an attempt's record, if that stands at this limit."""
        if attempt.run.world.director is None:  # it is the background's
            return None
        call = self._punctual(attempt)
        if call is None:
            self._depart(kind, name, attempt)
        departed = self._departures.get(self._key(kind, name, attempt), math.inf)
        return call if attempt.scheduled <= departed else None

    def _depart(self, kind: str, name: str, attempt: Attempt) -> None:
        if kind == _RATE_LIMIT or name in self._limited:
            self._departures.setdefault(self._key(kind, name, attempt), attempt.clock.now)

    def _key(self, kind: str, name: str, attempt: Attempt) -> tuple[str, str, int]:
        return kind, name, 0 if self._is_shared else attempt.run.block.start + attempt.run.row


def _instances_of(function: Function) -> dict[str, object]:
    """Return the fields that decide which calls get an instance, and when."""
    return {name: getattr(function, name) for name in Function.model_fields.keys() - {"timeout", "async_retries"}}


def is_asynchronous(attempt: Attempt) -> bool:
    call = attempt.run.world.written_calls.get(attempt.site.label.state)
    return call is not None and call.is_async


def _was_refused(call: CallRecord, code: str) -> bool:
    """One that took time to fail is let through, and then fails as it did."""
    return call.error == code and not call.ended - call.started > 0


class _KeptInstances(Instances):
    def __init__(self, original: Instances, standing: Lookup, overfull: set[str]) -> None:
        super().__init__(original.name, original.function, original._account)
        self._standing, self._overfull = standing, overfull

    def take(self, invocation: Invocation) -> Instance | None:
        call = self._standing(invocation.attempt) if invocation.previous is None else None
        if call is None:
            return super().take(invocation)
        if _was_refused(call, THROTTLED) and not is_asynchronous(invocation.attempt):
            return None
        return super().take(invocation) or self._beyond_the_limit(invocation, call)

    def _beyond_the_limit(self, invocation: Invocation, call: CallRecord) -> Instance | None:
        if call.error != THROTTLED and not is_asynchronous(invocation.attempt):
            self._overfull.add(self.name)
        account = self._account
        room, account.room = account.room, math.inf
        instance = super().take(invocation)
        account.room = room
        return instance


class _KeptLimiter(RateLimiter):
    def __init__(self, original: RateLimiter, standing: Lookup, waited: Waited) -> None:
        super().__init__(original.name, original.limit)
        self._standing, self._waited = standing, waited

    def request(self, attempt: Attempt) -> Error | None:
        call = self._standing(attempt)
        if call is None:
            return super().request(attempt)
        if not self.limit.wait and _was_refused(call, self.limit.error) and call.ended == call.scheduled:
            return self.refuse(attempt)
        wait = self._waited(attempt, call) if self.limit.wait else 0.0
        if not wait:
            self._spend(attempt)
            return self.admit(attempt)
        attempt.clock.call_at(attempt.scheduled + wait, partial(self._after_waiting, attempt))
        attempt.wait()
        return None

    def _after_waiting(self, attempt: Attempt) -> None:
        if attempt.queued:
            self._spend(attempt)
            self.end_wait(attempt)

    def _spend(self, attempt: Attempt) -> None:
        if self._bucket.delay(attempt.clock.now) <= SLACK:
            self._bucket.take(attempt.clock.now)
