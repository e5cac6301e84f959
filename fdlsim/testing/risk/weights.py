"""Whether a scenario's runs can be steered: only if the probability of each draw is known, and of no other run."""

from collections.abc import Iterator

from fdlsim.expressions import tree
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Wait
from fdlsim.results.instances import InstanceDemand
from fdlsim.scenario.activities import as_script
from fdlsim.scenario.distributions import Distribution
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import gather
from fdlsim.simulation.extent import Extent
from fdlsim.testing.chance import Chance

_PILOT = 2000  # arrivals, to see how many functions are at work at once
_FUNCTION_FIELDS = ("duration", "scale", "returns", "raw_result", "process")


def obstacles(scenario: Scenario) -> Iterator[str]:
    """Yield a clause for each thing that can be seen, before any steered run, to stand in the way."""
    if scenario.correlation:
        yield "its tasks are slow together (correlation)"
    if callable(scenario.input):
        yield "a function draws its input"
    if scenario.flows_draw:
        yield "the flow calls randomInt"
    if any(map(_strikes_by_chance, scenario.faults)):
        yield "a fault strikes by chance"
    if scenario.arrivals is not None and any(map(_waits_for_a_date, scenario.flows)):
        yield "the flow waits for a date, so it matters when an execution arrives"
    if scenario.arrivals is not None and any(mock.process is not None for mock in scenario.mocks):
        yield "a process may read the clock, so it matters when an execution arrives"
    if scenario.arrivals is not None and _executions_meet(scenario):
        yield "its executions share a world"


def obstacle_met(scenario: Scenario, chance: Chance) -> str | None:
    """Return a clause for what the mocks' functions have done, in the runs so far, that stands in the way."""
    if chance.seen:
        return "a mock's function makes draws of its own"
    if chance.clock_read and scenario.arrivals is not None:
        return "a mock's function reads the clock, so it matters when an execution arrives"
    return None


def watched(scenario: Scenario, chance: Chance) -> Scenario:
    """Return the scenario with each execution alone, and with ``chance`` watching whether its functions draw."""
    activities = {
        name: [
            mock.replace(
                **{field: chance.watching(own) for field in _FUNCTION_FIELDS if callable(own := getattr(mock, field))}
            )
            for mock in as_script(script)
        ]
        for name, script in scenario.activities.items()
    }
    return scenario.alone(activities=activities)


def _waits_for_a_date(flow: Flow) -> bool:
    waits = (state.seconds.tree for state in flow.root.walk() if isinstance(state, Wait))
    return any(isinstance(each, tree.Operation) and each.name == "until" for each in waits)


def _strikes_by_chance(fault: object) -> bool:
    is_drawn = any(isinstance(getattr(fault, name, None), Distribution) for name in ("duration", "after"))
    picks_some = getattr(fault, "probability", 1) < 1 or getattr(fault, "count", None)
    return bool(is_drawn or picks_some or getattr(fault, "every", None))


def _executions_meet(scenario: Scenario) -> bool:
    quotas = scenario.quotas
    if scenario.pools or scenario.all_rate_limits or scenario.background or scenario.world or scenario.faults:
        return True
    if quotas.enforce or any(
        each.concurrency is not None or each.cold_start for each in scenario.all_functions.values()
    ):
        return True
    assert scenario.arrivals is not None
    pilot = gather(scenario, Extent(None if scenario.arrivals.finite else _PILOT, 1, None, None, 0))
    # With room to spare, since a peak that is rare enough for the pilot to miss may still outweigh the answer.
    return InstanceDemand(pilot.record, scenario, share_of_quota=0.5).passes_in_one_world()
