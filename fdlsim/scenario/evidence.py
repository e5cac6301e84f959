"""Saying when a scenario asks more of a made-up or fitted mock than it can answer."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fdlsim.scenario.activities import Activity, Observed, as_script
from fdlsim.scenario.arrivals import steps_of

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario

FEW = 30  # finished attempts, below which a fit is little more than a guess
_MOST_NAMED = 10


def beyond_observed(scenario: "Scenario") -> Iterator[str]:
    """Yield a sentence for each way in which the scenario's figures would rest on what was never seen."""
    made_up = (task for task in scenario.requests if is_placeholder(scenario, task))
    yield from on_placeholders(task for task in made_up if not scenario.script(task)[0].observed)
    yield from on_back_test(scenario)
    rates = []
    for name, mock in scenario.activities.items():
        activity = as_script(mock)[0]
        seen = activity.observed
        if seen is None:
            continue
        if not seen.attempts:
            yield f"activities.{name} is a placeholder, and earns no verdict: the history has no attempt of it."
        elif seen.finished < FEW:
            yield f"activities.{name} was fitted from too few samples: {seen.finished} of its attempts finished."
        limit = _limit(scenario, name, activity)
        if seen.unseen and limit > 1.01 * seen.longest + 0.002:
            yield _beyond(name, seen, limit)
        yield from (f"activities.{name}: {doubt}" for doubt in seen.doubts)
        if seen.arrival_rate and (activity.task_list or name) not in scenario.workers:
            rates.append(seen.arrival_rate)
    rate = max(steps_of(getattr(scenario.arrivals, "rate", 0.0)).values())
    if rates and rate > 1.25 * max(rates):
        yield (
            f"arrivals.rate is {rate:g} a second, beyond the {max(rates):g} that was observed. "
            "Fitted durations and errors do not worsen with load; give workers for that."
        )


def is_placeholder(scenario: "Scenario", task: str) -> bool:
    return any(entry.is_placeholder for entry in scenario.script(task))


def on_placeholders(tasks: Iterable[str]) -> Iterator[str]:
    """Yield one sentence about all these tasks, unless there are none."""
    names = list(tasks)
    if not names:
        return
    listed = ", ".join(names[:_MOST_NAMED]) + (", ..." if len(names) > _MOST_NAMED else "")
    yield (
        f"These figures rest on placeholders, and earn no verdict: the mock is made up for {listed}. "
        "Give each a measured duration, and in a scenario file delete its `placeholder: true`."
    )


def on_back_test(scenario: "Scenario") -> Iterator[str]:
    """Yield a sentence if the scenario was fitted, and does not reproduce its own history."""
    if scenario.back_test is not None and scenario.back_test.failures:
        yield (
            f"The fit fails its back-test, and earns no verdict: {'; '.join(scenario.back_test.failures)}. "
            "Fit again with a base that supplies what is missing, or mend the mocks and remove back_test."
        )


def _limit(scenario: "Scenario", task: str, activity: Activity) -> float:
    """Return how long the scenario waits for one attempt. A computed timeout counts as none."""
    request, own = scenario.requests.get(task), activity.timeouts
    limits = [scenario.flow.timeout, activity.killed_after, own and own.start_to_close, own and own.schedule_to_close]
    call = activity.call_of(scenario.written_calls.get(task))
    if call is not None and call.function in (functions := scenario.all_functions):
        limits.append(functions[call.function].timeout)
    if request is not None and request.timeout.constant:
        limits.append(request.timeout.evaluate(None))  # type: ignore[arg-type]
    return min((limit for limit in limits if isinstance(limit, int | float)), default=math.inf)


def _beyond(name: str, seen: Observed, limit: float) -> str:
    waits = "sets it no fixed timeout" if limit > 86_400 else f"waits {limit:g} s"
    return (
        f"activities.{name} reaches beyond what was observed: the history follows no attempt past {seen.longest:g} s, "
        f"when {100 * seen.unseen:.3g}% were still at work, but this scenario {waits}. The rest is extrapolated."
    )
