"""How much must be run to meet all that a scenario describes, and what a shorter run has not met.

A run that ends before the peak, the outage or the awkward inputs gives a narrow interval around the wrong answer.
"""

import math
from collections.abc import Iterator

import numpy as np

from fdlsim.scenario.arrivals import Arrivals, Bursts, Together, steps_of
from fdlsim.scenario.distributions import seconds_at
from fdlsim.scenario.faults import Stop, Windowed
from fdlsim.scenario.scenario import Scenario

RECURRENCES = 10  # of a recurring fault or burst, to see it in something like its true share
_MOST_ARRIVALS = 10_000_000  # that fdlsim chooses to run in one replication


def input_cycle(scenario: Scenario) -> int:
    """Return how many executions it takes to use each input once. Weighted inputs are drawn, and have no cycle."""
    return len(scenario.input) if isinstance(scenario.input, list) and not scenario.input_weights else 1


def arrivals_to_cover(scenario: Scenario, least: int) -> int:
    """Return ``least`` or more executions: whole cycles of the inputs, or whole periods with each planned change."""
    cycle = input_cycle(scenario)
    count = math.ceil(least / cycle) * cycle
    if scenario.arrivals is None:
        return count
    # What follows the last change is given as long as what came before it.
    seconds = 2 * last_change(scenario)
    if period := _longest_period(scenario):
        shortest = max(seconds / 2, scenario.arrivals.times(count, None, 0, scenario.start)[-1])
        return _arriving_in(scenario, math.ceil(shortest / period) * period)
    return max(count, _arriving_in(scenario, seconds)) if seconds else count


def last_change(scenario: Scenario) -> float:
    """Return the second of the last planned change to a world with arrivals."""
    return max((time for time, _ in _changes(scenario)), default=0)


def first_change(scenario: Scenario) -> float:
    """Return the second at which a fault, a burst or another rate first comes by plan, or infinity."""
    times = [
        getattr(fault, "start", getattr(fault, "at", None))
        for fault in scenario.faults
        if not getattr(fault, "every", None)
    ]
    for process in _all_processes(scenario):
        times += (
            [process.start or None]
            if isinstance(process, Bursts)
            else list(steps_of(getattr(process, "rate", 0.0)))[1:]
        )
    times += [time for workers in scenario.pools.values() for time in list(steps_of(workers.count))[1:]]
    return min((time for time in times if time is not None), default=math.inf)


def longest_cycle(scenario: Scenario) -> float:
    """Return the seconds after which the load repeats, by its rate or in bursts, or 0."""
    assert scenario.arrivals is not None
    gaps = [each.every or 0 for each in _all_processes(scenario) if isinstance(each, Bursts)]
    return max([_longest_period(scenario), *gaps])


def _longest_period(scenario: Scenario) -> float:
    assert scenario.arrivals is not None
    processes = _all_processes(scenario)
    # A run that ends between two bursts would give them too much or too little weight among the other arrivals.
    gaps = [each.every for each in processes if isinstance(each, Bursts) and not each.random and len(processes) > 1]
    return max((period or 0 for period in [*gaps, *(getattr(each, "period", None) for each in processes)]), default=0)


def arrivals_to_recur(scenario: Scenario) -> int:
    """Return how many executions, over all replications, see the rarest recurring thing often enough."""
    seconds = RECURRENCES * max((every for every, _ in _recurrences(scenario)), default=0)
    # With room to spare, since another seed's arrivals span a little more or less.
    return _arriving_in(scenario, 1.1 * seconds) if seconds else 0


def unmet(scenario: Scenario, arrivals: list[int], ends: list[float], until: float | None) -> Iterator[str]:
    """Yield a sentence for each thing that a run was too short to meet.

    ``arrivals`` and ``ends`` hold each replication's count and last arrival. What lies past ``until`` is not wanted.
    """
    cycle, fewest = input_cycle(scenario), min(arrivals, default=0)
    if 0 < fewest < cycle:
        yield f"Only the first {fewest:,} of the {cycle:,} inputs were used. Raise `n=`."
    if scenario.arrivals is None or not fewest:
        return
    end = min(ends)
    cut_short = until is None and not scenario.arrivals.finite
    for time, what in sorted(_changes(scenario)) if cut_short else ():
        if time > end:
            yield f"Arrivals ended at {end:,.0f} s, before {what} at {time:,.0f} s. Raise `n=`, or give `until=`."
            break
    for every, what in _recurrences(scenario):
        if (seen := round(sum(ends) / every, 1)) < RECURRENCES:
            yield (
                f"The run spans {seen:.2g} recurrences of {what}, too few for the intervals to allow for it. "
                f"Run longer, or more replications, for {RECURRENCES} at least."
            )


def _arriving_in(scenario: Scenario, seconds: float) -> int:
    assert scenario.arrivals is not None
    return max(1, len(scenario.arrivals.times(_MOST_ARRIVALS, seconds, 0, scenario.start)))


def _all_processes(scenario: Scenario) -> list[Arrivals]:
    arriving = (each.arrivals for each in (scenario, *scenario.background) if each.arrivals)
    return [process for arrivals in arriving for process in _processes(arrivals)]


def _processes(arrivals: Arrivals) -> list[Arrivals]:
    if isinstance(arrivals, Together):
        return [process for each in arrivals.processes for process in _processes(each)]
    return [arrivals]


def _changes(scenario: Scenario) -> Iterator[tuple[float, str]]:
    """Yield the time of each planned change to a world with arrivals, and what it is."""
    assert scenario.arrivals is not None
    for process in _all_processes(scenario):
        if isinstance(process, Bursts):
            yield process.start, "the burst"
        elif hasattr(process, "rate"):
            yield max(steps_of(process.rate)), "the rate's last change"
        else:
            yield float(process.times(None, None, 0, scenario.start)[-1]), "the last given start"
    for name, workers in scenario.pools.items():
        yield max(steps_of(workers.count)), f"the last change of workers.{name}"
    for position, fault in enumerate(scenario.faults):
        if isinstance(fault, Stop) and fault.at is not None:
            yield fault.at, f"faults[{position}]"
        elif isinstance(fault, Windowed) and (fault.every or fault.duration is None):
            yield fault.start, f"the start of faults[{position}]"
        elif isinstance(fault, Windowed):
            yield fault.start + _usual_length(fault), f"the end of faults[{position}]"


def _recurrences(scenario: Scenario) -> Iterator[tuple[float, str]]:
    """Yield the seconds from one recurrence to the next. An execution that is alone draws its own, so has none."""
    if scenario.arrivals is None:
        return
    processes = _all_processes(scenario)
    for process in processes:
        if isinstance(process, Bursts) and process.every and len(processes) > 1:
            yield process.every, "the burst"
    for position, fault in enumerate(scenario.faults):
        if isinstance(fault, Windowed) and fault.every:
            yield fault.every + _usual_length(fault), f"faults[{position}]"


def _usual_length(fault: Windowed) -> float:
    return float(seconds_at(fault.duration or 0.0, np.array([0.5]))[0])
