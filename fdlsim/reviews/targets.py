"""Weaknesses that need a scenario: a missed SLO, a pool that stays down, a child flow that is too slow."""

import math
from collections.abc import Iterator

from fdlsim.checks import durations
from fdlsim.checks.findings import Finding, Severity
from fdlsim.common.wording import duration, stated_duration
from fdlsim.fdl.model import Task
from fdlsim.reviews.effects import place_of
from fdlsim.scenario.run_length import arrivals_to_cover
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import gather
from fdlsim.simulation.extent import extent_of
from fdlsim.studies.assess import assess
from fdlsim.studies.recovery import first_collapse, stalls_for

_PILOT = 2000  # arrivals, from which a stall is planned


def slo_findings(scenario: Scenario, seed: int) -> Iterator[Finding]:
    if scenario.slo is None:
        return
    answer = assess(scenario, recovery=False, seed=seed, progress=False)  # which has a finding of its own
    if answer.verdict == "met":
        return
    is_missed = answer.verdict == "not met"
    severity: Severity = "error" if is_missed else "warning"
    fix = "`fdlsim sensitivity` and `fdlsim tune` show what to change." if is_missed else "State what it asks for."
    misses = 1 - answer.standing.usual.estimate if not answer.standing.withheld else math.nan
    yield Finding(place_of(scenario), "slo", severity, answer.statement, None, fix, misses if misses > 0 else None)


def stall_findings(scenario: Scenario, seed: int) -> Iterator[Finding]:
    may_queue = scenario.pools or scenario.world or any(limit.wait for limit in scenario.all_rate_limits.values())
    if scenario.arrivals is None or not may_queue:
        return
    n = None if scenario.arrivals.finite else arrivals_to_cover(scenario, _PILOT)
    for stall in stalls_for(gather(scenario, extent_of(scenario, n, seed, 1, None, None))):
        if collapse := first_collapse(gather, scenario, [stall], [seed, seed + 1]):
            collapse = collapse.with_cures(gather, scenario)
            on_pool = (
                task
                for task in scenario.requests
                for mock in scenario.script(task)
                if (mock.task_list or task) == stall.pool
            )
            task = next(on_pool, None)
            yield Finding(place_of(scenario, task), "no-recovery", "error", f"{collapse}.", task, collapse.advice)


def child_findings(scenario: Scenario) -> Iterator[Finding]:
    for task in (state for flow in scenario.flows for state in flow.root.walk() if isinstance(state, Task)):
        timeout = durations.task_timeout(task)
        children = [mock.flow for mock in scenario.script(task.name) if mock.flow]
        for child in children[:1] if task.request.mode != "RequestComplete" else ():
            longest = min(durations.duration_bounds(child).worst, child.timeout)
            if longest > timeout:
                message = (
                    f"{task.name} stops waiting after {stated_duration(timeout)}, but its child flow {child.name!r} "
                    f"can run for {duration(longest, 4)}, and goes on without it."
                )
                fix = f"Give the child a {child.dialect.timeout_key} of less than {timeout:.10g} s, or wait longer."
                yield Finding(task.place, "child-outlasts-task", "warning", message, task.name, fix)
