"""How long an attempt can go on: by its own timeouts, by ``killed_after``, and by the flow's timeout."""

import math
from typing import NamedTuple

from fdlsim.fdl.model import LONGEST_EXECUTION
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.clock import latest
from fdlsim.runtime.mocks import mock_of


def is_declared(timeout: float) -> bool:
    """Whether a flow's timeout is its own or an Express limit, and not the year after which any flow is stopped."""
    return timeout < LONGEST_EXECUTION["Standard"]


def time_allowed(attempt: Attempt, *, beating: bool = False) -> float:
    """Return the seconds from an attempt's start to its deadline, if it is silent or sends its heartbeats."""
    beating = beating and (mock_of(attempt).activity.heartbeat_every or math.inf) <= attempt.limits.heartbeat
    return max(attempt.first_deadline(math.inf if beating else attempt.started)[0] - attempt.started, 0.0)


def time_left(attempt: Attempt) -> float:
    """Return the seconds from an attempt's start to its flow's declared deadline."""
    timeout = attempt.run.decider.timeout
    return max(attempt.run.started + timeout - attempt.started, 0.0) if is_declared(timeout) else math.inf


def longest_work(attempt: Attempt) -> float:
    return mock_of(attempt).activity.killed_after or math.inf


class Reach(NamedTuple):
    """Which deadlines an attempt can come to."""

    own: bool  # its own, before the flow's
    past_own: bool  # with its work still going on
    flow: bool = False  # the flow's, with nothing to stop it sooner
    past_flow: bool = False
    shorter: bool = False  # its own timeout is less than the flow's, though perhaps not than what is left of that


def reach_of(attempt: Attempt) -> Reach:
    allowed, left, longest = time_allowed(attempt), time_left(attempt), longest_work(attempt)
    if left == math.inf:
        return Reach(allowed < left, allowed < longest)
    activity, works_on = mock_of(attempt).activity, latest(left) < longest
    # Killing the work does not bound the wait for a callback or a child.
    awaited = bool(mock_of(attempt).takes_reports or activity.callback_delay or activity.flow)
    # Of two deadlines at one instant, the flow's comes first.
    flow = left <= latest(time_allowed(attempt, beating=True)) and (works_on or awaited)
    shorter = latest(allowed) < attempt.run.decider.timeout
    return Reach(latest(allowed) < left, allowed < longest, flow, works_on and not activity.cancellable, shorter)
