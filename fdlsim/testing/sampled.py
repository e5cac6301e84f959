"""The last part of ``explore`` and ``search``: ordinary runs, so that they miss nothing that ``simulate`` shows."""

import math
from collections.abc import Callable, Iterator

from fdlsim.results.arrivals import each_arrival
from fdlsim.scenario.run_length import arrivals_to_cover, arrivals_to_recur
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import gather
from fdlsim.simulation.extent import extent_of
from fdlsim.simulation.feeds import world_key
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.ordinary import Ordinary, shrink
from fdlsim.testing.space import Space

ORDINARY_RUNS = 1000
_SURE = math.log(10_000)  # runs that are expected to break, for a chance of 1 in 10,000 that none does
_IN_A_QUEUE = 5  # times as many are run, since slow executions come in bunches there
_MOST_TOGETHER = 20  # times as many at most, however late the scenario's last change comes

Holds = Callable[[DirectedExecution], bool]


def try_ordinary_runs(space: Space, count: int, max_faults: float, holds: Holds) -> list[str]:
    """Ask about ordinary runs until one breaks, and shrink that. Return sentences that say what was covered."""
    covered = []
    ordinary = Ordinary(space, max_faults)
    if count and (ordinary.exist or space.draws_inputs or space.director.chance.seen):
        for execution in ordinary.runs(count):
            if not holds(execution):
                _shrink(space, execution, holds)
                return []
        limited = ", within the faults that were allowed" if space.is_narrowed or max_faults < math.inf else ""
        covered.append(
            f"Also tried {count:,} ordinary runs with the scenario's own random durations and outcomes{limited}. "
            f"What breaks in under {min(100 * _SURE / count, 100):.2g}% of such runs may have been missed."
        )
    elif ordinary.exist:
        covered.append("No ordinary run was tried, so every duration was a median or a deadline.")

    parts = _shared_parts(space.scenario)
    if not parts:
        return covered
    # A simulation takes no directions, so it could not keep to the limits that the user set.
    if not count or space.is_narrowed or max_faults < math.inf:
        return [*covered, f"Left out of the scenario: {', '.join(parts)}."]
    n = _size(space.scenario, count)
    if not all(map(holds, _simulated(space.scenario, n))):
        return []
    return [*covered, f"Also simulated {n:,} executions with the scenario's {', '.join(parts)}."]


def _shrink(space: Space, execution: DirectedExecution, holds: Holds) -> None:
    shrink(execution, lambda twists, number: not holds(space.director.run(execution.input, twists, number)))


def _shared_parts(scenario: Scenario) -> list[str]:
    """Name what a scenario describes, and no twist stands for."""
    deciders = scenario.deciders
    parts = {
        "other executions": scenario.arrivals is not None and _executions_meet(scenario),
        "faults in time": bool(scenario.faults),
        "random deciders": deciders is not None and (deciders.crash > 0 or not isinstance(deciders.latency, float)),
    }
    return [part for part, declared in parts.items() if declared]


def _executions_meet(scenario: Scenario) -> bool:
    """Tell whether one execution can change how another goes."""
    by_instances = any(each.concurrency is not None or each.cold_start for each in scenario.all_functions.values())
    by_quotas = scenario.quotas.enforce or scenario.quotas.instances is not None
    return bool(scenario.pools or scenario.all_rate_limits or scenario.world or by_instances or by_quotas)


def _size(scenario: Scenario, count: int) -> int:
    if scenario.arrivals is None:
        return count
    wanted = max(arrivals_to_cover(scenario, _IN_A_QUEUE * count), arrivals_to_recur(scenario))
    return len(scenario.arrivals.times(min(wanted, _MOST_TOGETHER * count), None, world_key(0, 0), scenario.start))


def _simulated(scenario: Scenario, n: int) -> Iterator[DirectedExecution]:
    for execution in each_arrival(gather(scenario, extent_of(scenario, n, 0, 1, None, None)), 0, n):
        directed = DirectedExecution.of(execution)
        directed.among = n
        yield directed
