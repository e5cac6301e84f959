"""How one function or one rate limit fared, from the rows of the calls that were made of it. NumPy only."""

import math
from functools import cached_property

import numpy as np

from fdlsim.results.attempts import Attempts
from fdlsim.results.levels import Stretches
from fdlsim.results.record import Array, pair_keys
from fdlsim.scenario.platform import FUNCTION_TIMED_OUT, Function, RateLimit
from fdlsim.scenario.scenario import Scenario


class FunctionLoad:
    """Each attribute that is an array has an entry for each request, the platform's own retries included.

    Attributes:
        limit: The most instances that it may have at work, or NaN if there is no limit.
    """

    def __init__(self, function: Function, limit: float, requests: Attempts, own: Array, worlds: Array) -> None:
        """``own`` tells which of the requests are this function's, and ``worlds`` where each was made."""
        self.function, self.limit = function, limit
        self.asked = requests.scheduled[own]
        self.throttled = requests.was_throttled[own]
        self._ready, self._ended = requests.started[own], requests.work_ended[own]
        self._broke_off = requests.has_error(FUNCTION_TIMED_OUT)[own]
        self._worlds, self._instances = worlds[own], requests.rows["worker"][own]

    @property
    def cold(self) -> Array:
        return np.asarray(self._ready > self.asked)

    @property
    def killed(self) -> Array:
        """Which ran into the function's timeout. Other failures have the same code, but come sooner."""
        deadlines = self._ready + (self.function.timeout or math.inf)
        return np.asarray(self._broke_off & np.isclose(self._ended, deadlines, rtol=1e-12, atol=1e-9))

    @cached_property
    def busy(self) -> Stretches:
        """When each instance was starting for a request or working on any, which is what counts against the limit."""
        return self._by_instance(self._instances > 0, self._ended)

    @cached_property
    def on_demand(self) -> Stretches:
        """The life of each instance that is not provisioned, from its cold start until its release."""
        released = np.maximum(self._ended, self._ready) + self.function.idle_timeout
        return self._by_instance(self._instances > self.function.provisioned, released)

    def _by_instance(self, chosen: Array, ends: Array) -> Stretches:
        worlds = self._worlds[chosen]
        stretches = Stretches(worlds, self.asked[chosen], np.nan_to_num(ends[chosen], nan=math.inf))
        return stretches.merged(pair_keys(worlds, self._instances[chosen]))


def instance_limits(scenario: Scenario) -> dict[str, float]:
    """Return the most instances that each function may have: its own limit, or what the account's leaves for it."""
    functions, quota = scenario.all_functions, scenario.quotas.instances
    shared = math.nan if quota is None else max(quota - sum(each.reserved for each in functions.values()), 0)
    return {
        name: shared + each.provisioned if each.concurrency is None else each.concurrency
        for name, each in functions.items()
    }


def retry_times(requests: Attempts, attempts: Attempts) -> Array:
    """Return when the platform followed each request with another, or else when its attempt's work was over.

    That is infinite for work that was still going on, and NaN for an attempt that was refused.
    """
    owners = attempts.positions_of(requests)
    goes_on = np.isnan(attempts.work_ended) & ~np.isnan(attempts.started)
    times = np.where(goes_on, math.inf, attempts.work_ended)[owners]
    order = np.lexsort((requests.scheduled, owners))
    same_attempt = np.diff(owners[order]) == 0
    times[order[:-1][same_attempt]] = requests.scheduled[order[1:][same_attempt]]
    return times


class RateLimitLoad:
    """Each attribute that is an array has an entry for each attempt that asked for a token.

    Attributes:
        waits: The seconds until it got one, or gave up, or the run ended.
        gave_up: It timed out or was aborted while it waited.
        throttled: It was refused, or had to wait.
        line: When each waited.
    """

    def __init__(self, limit: RateLimit, calls: Attempts, own: Array, worlds: Array) -> None:
        self.limit = limit
        self.asked, self.admitted = calls.scheduled[own], calls.started[own]
        ended, running = calls.ended[own], calls.running[own]
        self.waits = ended - self.asked
        turned_away = np.isnan(self.admitted) & ~running
        self.refused, self.gave_up = turned_away & (not limit.wait), turned_away & limit.wait
        waited = (self.waits > 0) | running
        self.throttled = self.refused | waited
        self.line = Stretches(worlds[own][waited], self.asked[waited], np.where(running, math.inf, ended)[waited])
