"""Whether one scenario meets a target, from as many executions as it takes to tell."""

import math
import numbers
from dataclasses import dataclass

from fdlsim.analysis.trials import Bench, Question, open_bench, percent
from fdlsim.estimates import Estimate, Verdict, looks, summarize, verdict
from fdlsim.history.results import Good, Results
from fdlsim.scenario.arrivals import MOST_ARRIVALS
from fdlsim.scenario.reach import input_cycle
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.extent import FEWEST_REPLICATIONS, Extent, Growth, extent_of


@dataclass(frozen=True)
class Decision:
    """A verdict, with the interval that it rests on and the run that gave it."""

    verdict: Verdict
    target: float
    question: Question
    rate: Estimate
    confidence: float
    results: Results

    def __str__(self) -> str:
        what = "succeeded" if self.question.within is None else f"succeeded within {self.question.within:g} s"
        interval = f"{100 * self.confidence:.4g}% interval {percent(self.rate.low)} to {percent(self.rate.high)}"
        return (
            f"{what}: {percent(self.rate.estimate)} ({'no interval' if math.isnan(self.rate.low) else interval}; "
            f"{self.rate.n:,} executions); the {100 * self.target:.10g}% target is {self.verdict}"
        ) + ", as the run was too short to meet all of the scenario" * self.too_short

    @property
    def too_short(self) -> bool:
        return self.verdict != verdict(self.rate, self.target)


class Judge:
    """Holds scenarios to one target.

    Attributes:
        fixed: Whether the user chose the sample's size, so that there is one look, at that size.
        fewest: The smallest sample that can show the target to be met.
    """

    def __init__(
        self, scenario: Scenario, extent: Extent, target: float, cap: int | None, *, n_given: bool, replicated: bool
    ) -> None:
        """``n_given`` and ``replicated`` say whether the user gave ``n`` and ``replications``."""
        self.target = _share(target)
        self.fewest = math.ceil(math.log(0.025) / math.log(self.target))
        probe = Growth(scenario, extent, MOST_ARRIVALS)
        self.fixed = replicated if probe.replicates else n_given
        if self.fixed and cap is not None:
            raise ScenarioError(f"cap: has no meaning beside {'replications' if probe.replicates else 'n'}. Give one")
        if self.fixed:
            cap = probe.given
        elif cap is None:
            # Room for 200 misses at the target, which tells apart miss rates that differ by a sixth.
            enough = max(200_000, round(200 / (1 - self.target)), 4 * FEWEST_REPLICATIONS * probe.step)
            enough = max(enough, 2 * probe.least, input_cycle(scenario) * extent.replications)
            cap = min(enough, max(10_000_000, probe.step))
        self.growth = Growth(scenario, extent, cap)

    def decide(self, bench: Bench, scenario: Scenario, seed: int, first: int = 0, error: float = 0.05) -> Decision:
        """Double the sample, from ``first`` or more, until the interval clears the target or the cap is reached."""
        growth, question = self.growth, bench.question
        first = growth.cap if self.fixed else max(first, growth.least, 2 * self.fewest, 2000)
        for size, confidence in looks(first, growth.cap, 1 - error):
            results = bench.results(scenario, growth.at(size)._replace(seed=seed))
            sample = results.sample(question.good)
            rate = summarize(sample, within=question.within, confidence=confidence)[question.rate]
            if verdict(rate, self.target) != "undecided":
                break
        found = verdict(rate, self.target)
        # An interval says nothing of what the run never met.
        found = "undecided" if found == "met" and results.unmet else found
        return Decision(found, self.target, question, rate, confidence, results)


def _share(target: object) -> float:
    if isinstance(target, numbers.Real) and 0 < float(target) < 1:
        return float(target)
    raise ScenarioError(f"target: must be a share above 0 and below 1, such as 0.999, not {target!r:.60}")


def decide(
    scenario: Scenario,
    n: int | None = None,
    *,
    target: float,
    within: float | None = None,
    good: Good = None,
    cap: int | None = None,
    seed: int = 0,
    replications: int | None = None,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Decision:
    """Say whether a scenario meets a target as it is. The arguments are those of ``tune``."""
    extent = extent_of(scenario, n, seed, replications, until, warmup)
    judge = Judge(scenario, extent, target, cap, n_given=n is not None, replicated=replications is not None)
    with open_bench(Question(within, good), jobs, progress) as bench:
        return judge.decide(bench, scenario, extent.seed)
