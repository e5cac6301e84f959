"""What a task's function and its rate limit can do to an attempt, whatever else is calling them."""

import math
from typing import NamedTuple

import numpy as np

from fdlsim.scenario.activities import Activity
from fdlsim.scenario.distributions import Distribution
from fdlsim.scenario.platform import LONGEST_THROTTLING, THROTTLED, Function, backoff_before
from fdlsim.scenario.scenario import Scenario

_SLOWEST = 1 - 1e-6  # the quantile that stands for the longest of cold starts


class Platform(NamedTuple):
    """One task with one of its mocks.

    Attributes:
        name, function: The function that it calls, and its limits if it has any.
        refusals: The codes with which it can be turned away, before any work or cold start.
        longest_wait: The most seconds that can pass before its function's last run begins.
        is_answered_later: It waits for a callback or a child flow, so killing its work does not bound that wait.
        answers_itself: Its function has a timeout, by which the flow is sure to have an answer.
    """

    name: str | None
    function: Function | None
    is_async: bool
    refusals: tuple[str, ...]
    longest_wait: float
    is_answered_later: bool
    answers_itself: bool

    @classmethod
    def of(cls, scenario: Scenario, task: str, activity: Activity) -> "Platform":
        call = activity.call_of(scenario.written_calls.get(task))
        function = scenario.all_functions.get(call.function) if call and call.awaited else None
        is_async = call is not None and function is not None and call.is_async
        throttles = function is not None and (function.concurrency, scenario.quotas.instances) != (None, None)
        rate_limit = scenario.all_rate_limits.get(activity.rate_limit or "")
        refusals = [THROTTLED] if throttles and not is_async else []
        refusals += [rate_limit.error] if rate_limit and not rate_limit.wait else []

        if function is None:
            wait = 0.0
        elif (rate_limit and rate_limit.wait) or (activity.task_list or task) in scenario.pools:
            wait = math.inf
        else:
            wait = _longest_wait(function, is_async) + (LONGEST_THROTTLING if is_async and throttles else 0.0)
        is_later = _is_answered_later(scenario, task, activity, function)
        answers = function is not None and function.timeout is not None and not is_later
        return cls(call.function if call else None, function, is_async, tuple(refusals), wait, is_later, answers)

    @property
    def longest_attempt(self) -> float:
        """The seconds within which the flow hears from it, unless its answer is lost."""
        timeout = self.function.timeout if self.function and self.answers_itself else None
        return self.longest_wait + (timeout or math.inf)


def earlier_runs(function: Function, seconds: float) -> float:
    """Return the seconds before the last run of an asynchronous call, if each run takes so long to fail."""
    return sum(seconds + backoff_before(retry) for retry in range(function.async_retries))


def _longest_wait(function: Function, is_async: bool) -> float:
    cold = 0.0 if function.provisioned == function.concurrency else function.cold_start
    longest = float(cold.ranked().quantile(np.array([_SLOWEST]))[0]) if isinstance(cold, Distribution) else cold
    return longest + (earlier_runs(function, longest + (function.timeout or math.inf)) if is_async else 0.0)


def _is_answered_later(scenario: Scenario, task: str, activity: Activity, function: Function | None) -> bool:
    mode = getattr(scenario.requests[task], "mode", "RequestComplete")
    # Function Compute itself reports the end of an asynchronous call.
    by_platform = mode == "WaitForSystemCallback" and function is not None
    return bool((mode != "RequestComplete" and not by_platform) or activity.callback_delay or activity.flow)
