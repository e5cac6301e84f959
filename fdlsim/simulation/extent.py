"""How much to run, and how to run more."""

import math
import numbers
from typing import Any, NamedTuple

from fdlsim.scenario.arrivals import MOST_ARRIVALS
from fdlsim.scenario.distributions import optional_seconds
from fdlsim.scenario.run_length import arrivals_to_cover, arrivals_to_recur, input_cycle
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError

# Fewer replications give a poor idea of how they differ, and a shorter run of a queue misses its slow spells.
FEWEST_REPLICATIONS = 10
SHORTEST_SHARED_RUN = 20_000


class Extent(NamedTuple):
    """The arguments of ``simulate`` that say which executions are run."""

    n: int | None
    replications: int
    until: float | None
    warmup: float | None
    seed: int

    @property
    def executions(self) -> int | None:
        return None if self.n is None else self.n * self.replications

    def per_replication(self, scenario: Scenario) -> int:
        """Return about how many executions arrive in one replication."""
        if scenario.arrivals is None or (self.n is not None and self.until is None):
            return self.n or 0
        return len(scenario.arrivals.times(self.n, self.until, 0, scenario.start))


def extent_of(
    scenario: Scenario,
    n: int | None,
    seed: int,
    replications: int | None,
    until: float | None,
    warmup: float | None,
) -> Extent:
    """Check a user's arguments, and fill in those that were left out."""
    n = usual_n(scenario, until) if n is None else whole_number("n", n, 0, MOST_ARRIVALS)
    count = whole_number("replications", 1 if replications is None else replications, 1, MOST_ARRIVALS // (n or 1))
    until, warmup = optional_seconds("until", until), optional_seconds("warmup", warmup)
    if warmup and scenario.arrivals is None:
        raise ScenarioError("`warmup=` has no meaning without arrivals, since each execution is then alone")
    return Extent(n, count, until, warmup, whole_number("seed", seed, 0))


def usual_n(scenario: Scenario, until: float | None) -> int | None:
    """Return how many executions to run when nobody says, or None if something else ends the arrivals."""
    if scenario.arrivals and (until is not None or scenario.arrivals.finite):
        return None
    return arrivals_to_cover(scenario, 10_000)


class Growth:
    """Ever larger samples of one scenario. A size counts executions over all replications.

    A sample grows by a longer run, unless that would be another world (a planned change, a horizon, arrivals that
    end). Then it grows by more replications.

    Attributes:
        given: The size of the extent that it grows from.
        cap: The largest size.
        least: The smallest size whose intervals can be relied on, or the cap if that is smaller.
        glimpse: The smallest that can show a scenario to be hopeless.
    """

    def __init__(self, scenario: Scenario, extent: Extent, cap: int) -> None:
        arrivals = scenario.arrivals
        self.extent = extent
        self.replicates = arrivals is not None and (not scenario.steady or extent.until is not None or arrivals.finite)
        self.step = max(1, extent.per_replication(scenario)) if self.replicates else extent.replications
        self.given = max(1, self.step * extent.replications if self.replicates else extent.executions or 0)
        self.cap = max(whole_number("cap", cap, 1, MOST_ARRIVALS), self.step)
        least = FEWEST_REPLICATIONS if self.replicates else SHORTEST_SHARED_RUN if arrivals else 1
        self.glimpse = min(least * self.step, self.cap) if self.replicates else max(250, self.step * max(1, least // 5))
        self.least = min(max(least, math.ceil(arrivals_to_recur(scenario) / self.step)) * self.step, self.cap)
        self._cycle = input_cycle(scenario)

    def at(self, size: int) -> Extent:
        steps = max(1, min(size, self.cap) // self.step)
        if self.replicates:
            return self.extent._replace(replications=steps)
        # Whole cycles of the inputs where the cap allows, since a list may be sorted by what makes its inputs hard.
        whole = math.ceil(steps / self._cycle) * self._cycle
        if whole * self.step > self.cap:
            whole = steps if self.cap == self.given or steps < self._cycle else whole - self._cycle
        return self.extent._replace(n=whole)


def whole_number(name: str, value: Any, least: int, most: float = float("inf")) -> int:
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not least <= value <= most:
        bounds = f"{least} or more" if most == float("inf") else f"from {least} to {most:,}"
        raise ScenarioError(f"`{name}=` must be a whole number, {bounds}, not {value!r:.60}")
    return int(value)
