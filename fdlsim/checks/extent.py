"""What the bounds on a flow's duration say of it."""

import math
from collections.abc import Iterator

from fdlsim.checks import durations
from fdlsim.checks.model import Finding
from fdlsim.checks.quota import Quota
from fdlsim.checks.survey import Survey
from fdlsim.common.wording import duration, stated_duration


def check(survey: Survey, quota: Quota) -> Iterator[Finding]:
    flow = survey.flow
    best, worst = durations.duration_bounds(flow)
    place, limit = flow.place((flow.dialect.timeout_key,)), stated_duration(flow.timeout)
    if best == math.inf:
        message, fix = "no way through this flow ends in success.", "Lead at least one way to a successful end."
        yield Finding(flow.place(), "never-succeeds", "warning", message, fix=fix)
    elif best > flow.timeout:
        message = f"the flow times out after {limit}, but its waits alone take at least {duration(best)}."
        yield Finding(place, "always-times-out", "error", message, fix="Shorten the waits, or lengthen the timeout.")
    lower = f"at best, with instant tasks, an execution succeeds in {duration(best)}; " if best < math.inf else ""
    fix = "If that is too long, tighten the timeouts, and bound each loop and Map."
    yield Finding(place, "duration", "info", f"{lower}{_worst_case(worst, flow.timeout, quota)}.", fix=fix)


def _worst_case(worst: float, timeout: float, quota: Quota) -> str:
    limit = stated_duration(timeout)
    if worst <= timeout:
        return f"at worst it takes {duration(worst)}"
    if cut := quota.first_limit():
        return f"{cut}, which can come before the flow's limit of {limit}"
    if worst == math.inf:
        return f"the flow's limit of {limit} bounds it, but a loop, a fan-out or a task has no fixed length"
    return f"at worst it takes {duration(worst)}, which the flow's limit cuts to {limit}"
