"""How long an attempt can go on: by its own timeouts, by whatever kills its work, and by the flow's timeout."""

import math
from typing import NamedTuple, Protocol, cast

from fdlsim.fdl.model import LONGEST_EXECUTION
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.clock import latest
from fdlsim.runtime.mocks import mock_of
from fdlsim.testing.platform import Platform


class _Director(Protocol):
    def platform(self, attempt: Attempt) -> Platform: ...


def platform_of(attempt: Attempt) -> Platform:
    """The director knows it, since the attempt's own world has had chance and the other flows taken out."""
    return cast(_Director, attempt.run.world.director).platform(attempt)


def is_declared(timeout: float) -> bool:
    """Whether a flow's timeout is its own or an Express limit, and not the year after which any flow is stopped."""
    return timeout < LONGEST_EXECUTION["Standard"]


def time_allowed(attempt: Attempt, *, beating: bool = False) -> float:
    """Return the seconds from the start of an attempt's work to its deadline, if it is silent or sends heartbeats."""
    beating = beating and (mock_of(attempt).activity.heartbeat_every or math.inf) <= attempt.limits.heartbeat
    return max(attempt.first_deadline(math.inf if beating else attempt.started)[0] - attempt.works_from, 0.0)


def time_left(attempt: Attempt) -> float:
    """Return the seconds from the start of an attempt's work to its flow's declared deadline."""
    timeout = attempt.run.decider.timeout
    return max(attempt.run.started + timeout - attempt.works_from, 0.0) if is_declared(timeout) else math.inf


def longest_work(attempt: Attempt) -> float:
    return mock_of(attempt).longest_work


def longest_delay(attempt: Attempt) -> float:
    """Return how much later than in this run an attempt's work could begin."""
    return max(platform_of(attempt).longest_wait - (attempt.works_from - attempt.started), 0.0)


class Reach(NamedTuple):
    """Which deadlines an attempt can come to."""

    own: bool  # its own, before the flow's
    past_own: bool  # with its work still going on
    killed: bool  # the one at which its work is killed, before either of the others
    flow: bool = False  # the flow's, with nothing to stop it sooner
    past_flow: bool = False
    shorter: bool = False  # its own timeout is less than the flow's, though perhaps not than what is left of that


def reach_of(attempt: Attempt) -> Reach:
    activity, platform = mock_of(attempt).activity, platform_of(attempt)
    allowed, beating, left = time_allowed(attempt), time_allowed(attempt, beating=True), time_left(attempt)
    work_ends = longest_delay(attempt) + longest_work(attempt)
    # A function is sure to answer by its own timeout, so a task's timeout that comes later never fires.
    expires = not platform.answers_itself or latest(allowed) < work_ends
    past_own = allowed < work_ends and not activity.stops_when_abandoned
    killed = longest_work(attempt) < math.inf and longest_work(attempt) <= latest(min(beating, left))
    if left == math.inf:
        return Reach(expires and allowed < left, past_own, killed)
    works_on = latest(left) < work_ends
    # Of two deadlines at one instant, the flow's comes first.
    flow = left <= latest(beating) and (works_on or platform.is_answered_later)
    past_flow = works_on and not (activity.cancellable or activity.stops_when_abandoned)
    shorter = expires and latest(allowed) < attempt.run.decider.timeout
    return Reach(expires and latest(allowed) < left, past_own, killed, flow, past_flow, shorter)
