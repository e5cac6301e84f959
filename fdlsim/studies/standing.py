"""Where one run stands against a target, at the worst and the best end of all that is not known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fdlsim.common.addresses import format_address
from fdlsim.estimates import Estimate, Sample, Verdict, rate_row, summarize, verdict, with_sampling_error
from fdlsim.results.ends import Ends, Outcomes
from fdlsim.results.figures import Figures
from fdlsim.scenario.assumptions import Assumption
from fdlsim.scenario.distributions import Distribution
from fdlsim.scenario.evidence import is_placeholder, on_back_test, on_placeholders
from fdlsim.scenario.faults import Slowdown
from fdlsim.scenario.scenario import Scenario


@dataclass(frozen=True)
class Standing:
    """The share of arrivals that did well. The three estimates have the run's own error alone.

    Attributes:
        usual: As a plain run gives it.
        worst, best: Over the ends of the assumptions that the run touched.
        history: How many executions' worth of attempts the mocks were fitted from. Infinite if none were.
        shortfall: The share of misses that the fit lacked, compared with its history.
        withheld: Why the scenario earns no verdict at all, in sentences.
        unmet: What the run was too short to meet, in sentences.
        unfilled: Whether that includes the full load, which a longer run would meet.
        cut_off: Whether the horizon left the rate unknown, or some executions unfinished.
    """

    usual: Estimate
    worst: Estimate
    best: Estimate
    history: float
    shortfall: float
    withheld: tuple[str, ...]
    unmet: tuple[str, ...]
    unfilled: bool
    cut_off: bool

    @property
    def low(self) -> float:
        return self._lowest(self.worst)

    def _lowest(self, rate: Estimate) -> float:
        estimate, low = (max(share - self.shortfall, 0.0) for share in (rate.estimate, rate.low))
        return with_sampling_error(rate._replace(estimate=estimate, low=low), self.history).low

    @property
    def high(self) -> float:
        return with_sampling_error(self.best, self.history).high

    def verdict(self, target: float) -> Verdict:
        """Judge the rate. Under load, "met" also needs each pool to recover from a stall."""
        found = verdict(Estimate(self.usual.estimate, self.low, self.high, self.usual.n), target)
        # An interval says nothing of what the run never met.
        return "undecided" if self.withheld or (found == "met" and self.unmet) else found

    def is_split(self, target: float) -> bool:
        """Tell whether the ends lie on either side of the target, so that no longer run could decide it."""
        return self.worst.high < target <= self.best.low

    @property
    def is_as_sure_as_its_history(self) -> bool:
        """Whether the run's own error is so much the smaller part that a longer run would tell nothing new."""
        widened = with_sampling_error(self.worst, self.history)
        return self.worst.estimate - self.worst.low < (widened.estimate - widened.low) / 4

    def history_is_too_short(self, target: float) -> bool:
        """Tell whether the history's own error would keep the target from being met, however long the run."""
        at_best = self.worst._replace(estimate=self.worst.high, low=self.worst.high)
        return self._lowest(at_best) < target <= self.worst.high


def standing_of(ends: Ends, within: float | None, confidence: float = 0.95, mixed: bool = False) -> Standing:
    """Look at a run with its assumptions all as usual, and all at their other end.

    Two assumptions may pull opposite ways. With ``mixed``, each is also tried alone, and then those that pull one way
    together.
    """
    results, assumptions = ends.results, assumptions_of(ends)
    corners = [[], assumptions]
    if mixed and len(assumptions) > 1:
        usual = rate_of(ends.usual.strict, within).estimate
        harmful = [each for each in assumptions if rate_of(ends.at([each]).strict, within).estimate < usual]
        corners += [harmful, [each for each in assumptions if each not in harmful]]
    outcomes = {id(each): each for each in map(ends.at, corners)}.values()
    rates = [rate_of(sample, within, confidence) for sample in _samples(outcomes)]
    worst = min(rates, key=lambda rate: (rate.low, rate.estimate))
    unfinished = within is None and bool(ends.usual.sample.running.any())
    back_test = results.scenario.back_test if results.scenario else None
    return Standing(
        usual=rates[0],
        worst=worst,
        best=max(rates, key=lambda rate: (rate.high, rate.estimate)),
        history=_history_size(ends),
        shortfall=back_test.shortfall(within, 1 - worst.low) if back_test else 0.0,
        withheld=withheld_from(ends),
        unmet=tuple(results.unmet),
        unfilled=bool(results.unfilled),
        cut_off=results.until is not None and (not worst.n or unfinished),
    )


def withheld_from(ends: Ends) -> tuple[str, ...]:
    """Return a sentence for each reason why a run earns no verdict at all. A placeholder counts only if reached."""
    scenario = ends.results.scenario
    assert scenario is not None
    placeholders = sorted(task for task in ends.tasks if is_placeholder(scenario, task))
    for neighbour, rows in zip(scenario.background, ends.results.background, strict=True):
        placeholders += sorted(task for task in Figures(rows.record).tasks if is_placeholder(neighbour, task))
    return *on_placeholders(placeholders), *on_back_test(scenario)


def rate_of(sample: Sample, within: float | None, confidence: float = 0.95) -> Estimate:
    """Return the share that succeeded, ``within`` so many seconds if that is given."""
    summary = summarize(replace(sample, extras={}, ceilings={}), within=within, confidence=confidence)
    return summary[rate_row(within)]


def _samples(outcomes: Iterable[Outcomes]) -> Iterator[Sample]:
    for each in outcomes:
        yield each.sample
        if each.leans_on_good:
            yield each.strict


def _history_size(ends: Ends) -> float:
    """Return for how many executions the history has attempts of the task of which it has the fewest.

    A task that one execution in a hundred calls needs a hundredth of the attempts, and a Map's needs more.
    """
    scenario, arrivals = ends.results.scenario, len(ends.usual.sample)
    assert scenario is not None
    if not any(mock.observed for mock in scenario.mocks):
        return math.inf
    sizes = [
        entry.observed.attempts * arrivals / calls
        for task, calls in ends.figures.first_attempts().items()
        for entry in scenario.script(task)
        if entry.observed is not None and entry.observed.attempts
    ]
    return min(sizes, default=math.inf)


@dataclass(frozen=True)
class FittedPace(Assumption):
    """A pool that is nearly full magnifies any error in the mean that was fitted for its tasks."""

    factor: float

    @property
    def setting(self) -> str:
        return format_address(("activities", self.task, "duration"))

    @property
    def usual(self) -> str:
        return f"{self.task} is as quick as its history shows"

    @property
    def other(self) -> str:
        return f"{self.task} is {self.factor - 1:.1%} slower, which its history is too short to rule out"

    @property
    def remedy(self) -> str:
        return f"fit {self.task} from a longer history"

    def flip(self, scenario: Scenario) -> Scenario:
        return scenario.replace(faults=[*scenario.faults, Slowdown(self.task, factor=self.factor)])


def assumptions_of(ends: Ends) -> list[Assumption]:
    """Return all that a verdict on this run must hold at both ends of, but for which ends are good."""
    scenario = ends.results.scenario
    assert scenario is not None
    return [*ends.touched, *(_fitted_paces(scenario, ends.figures.tasks) if ends.results.shared else ())]


def _fitted_paces(scenario: Scenario, tasks: set[str]) -> Iterator[FittedPace]:
    for task in sorted(tasks & scenario.requests.keys()):
        mock = scenario.script(task)[0]
        fitted = mock.observed is not None and mock.observed.attempts and isinstance(mock.duration, Distribution)
        if fitted and mock.observed and (mock.task_list or task) in scenario.workers:
            seconds = mock.duration.quantile((np.arange(1000) + 0.5) / 1000)
            error = seconds.std() / seconds.mean() / math.sqrt(mock.observed.attempts)
            yield FittedPace(task, round(1 + 1.645 * float(error), 4))  # its one-sided 95% bound
