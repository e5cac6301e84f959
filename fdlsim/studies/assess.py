"""``assess``: whether a scenario meets a target. Every "met" and "not met" in fdlsim comes from here."""

import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from fdlsim.common.display import Shown
from fdlsim.common.wording import listed
from fdlsim.estimates import Verdict, looks
from fdlsim.fdl.flow import Flow
from fdlsim.results.ends import CAUGHT_IS_BAD, CAUGHT_IS_GOOD, Ends
from fdlsim.results.results import Good, Results
from fdlsim.results.summary import SummaryTable
from fdlsim.scenario import draws
from fdlsim.scenario.arrivals import MOST_ARRIVALS
from fdlsim.scenario.assumptions import Persistence, at_other_end, open_assumptions
from fdlsim.scenario.run_length import input_cycle
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import FEWEST_REPLICATIONS, Extent, Growth, extent_of
from fdlsim.studies.recovery import Collapse, first_collapse, stalls_for
from fdlsim.studies.standing import Standing, assumptions_of, rate_of, standing_of
from fdlsim.studies.statements import Leaning, on_quotas, statement
from fdlsim.studies.trials import Question, TrialRunner, open_runner

_STALLS = 3  # of each pool, on different draws
_ASSUMPTION_COLUMNS = ["setting", "assumed", "rate", "other_end", "other_rate"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(Shown):
    """What ``assess`` found. It is true only if the target is met.

    Attributes:
        verdict: ``"met"``, ``"not met"`` or ``"undecided"``.
        statement: The verdict and its reason in plain words. If it is undecided, what would decide it.
        assumptions: A row for each unstated assumption that the run touched, the most harmful first: the ``setting``
            that states it, what was ``assumed``, the ``rate`` so, its ``other_end``, and the ``other_rate`` there.
        cures: If a pool does not recover from a stall, the settings under which it was seen to. Any one will do.
        results: The run that the verdict rests on, with every assumption as usual.
        summary: Its summary.
        executions: How many were run in all.
    """

    verdict: Verdict
    statement: str
    assumptions: pd.DataFrame
    cures: dict[str, int]
    target: float
    within: float | None
    standing: Standing
    executions: int
    extent: Extent
    ends: Ends

    @property
    def results(self) -> Results:
        return self.ends.results

    @cached_property
    def summary(self) -> SummaryTable:
        return self.results.summary_at(self.ends, self.within)

    def __bool__(self) -> bool:
        return self.verdict == "met"


def assess(
    scenario: Scenario | Flow,
    n: int | None = None,
    *,
    target: float | None = None,
    within: float | None = None,
    good: Good = None,
    recovery: bool = True,
    cap: int | None = None,
    seed: int = 0,
    replications: int | None = None,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Assessment:
    """Say whether a scenario meets a target: "met", "not met" or "undecided".

    A verdict never rests on something that the scenario leaves unstated, such as whether a retry is as slow as its
    first attempt. If the answer depends on that, it is undecided and names the setting that would decide it.
    Placeholder mocks, and a fit that failed its back-test, earn no verdict.

    Args:
        scenario: The flow with its mocks. A Flow that has no tasks may stand for one.
        n: Executions to run. Left out, the run doubles until it can decide. Where conditions change by plan, or there
            is an ``until``, it grows by replications instead: ``n`` is then the length of one.
        target: The least share of executions that must be on time, such as 0.99. Left out, that of the ``slo``.
        within: The seconds in which an execution must succeed to be on time. Left out, those of the scenario's ``slo``.
        good: The end states that count as success. Left out, the scenario's own ``good``, or else any success.
        recovery: Under load, each limited pool of workers must also recover from a short stall. False waives that.
        cap: The most executions in one run. The default is 200,000, or more for targets above 0.999.
        seed, replications, until, warmup, jobs, progress: As in ``simulate``.

    Returns:
        An Assessment, which is true only if the target is met.

    Raises:
        ScenarioError: If there is no target, or an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.assess(orders, within=30, target=0.99).verdict
        'met'
    """
    scenario = as_scenario(scenario)
    target, within = target_of(scenario, target, within)
    extent = extent_of(scenario, n, seed, replications, until, warmup)
    sizes = Sizes(scenario, extent, target, cap, n_given=n is not None, replicated=replications is not None)
    with open_runner(Question(within, good), jobs, progress) as runner:
        answer = Assessor(runner, target, sizes, recovery).assess(scenario, extent.seed)
    announce(scenario, answer.results.cautions)
    return answer


def target_of(scenario: Scenario, target: object, within: float | None) -> tuple[float, float | None]:
    """Return the share and the seconds. Either that is not given is the scenario's own."""
    if scenario.slo is not None:
        target = scenario.slo.target if target is None else target
        within = scenario.slo.within if within is None else within
    if target is None:
        raise ScenarioError("give the share that must succeed as `target=`, such as 0.99, or give the scenario an slo")
    if not (isinstance(target, numbers.Real) and 0 < float(target) < 1):
        raise ScenarioError(f"`target=` must be a share above 0 and below 1, such as 0.999, not {target!r:.60}")
    return float(target), within


class Sizes:
    """How large a sample may grow in order to judge a target.

    Attributes:
        fixed: Whether the user chose the sample's size, so that there is one look, at that size.
        fewest: The smallest sample that can show the target to be met.
    """

    def __init__(
        self, scenario: Scenario, extent: Extent, target: float, cap: int | None, *, n_given: bool, replicated: bool
    ) -> None:
        """``n_given`` and ``replicated`` say whether the user gave ``n`` and ``replications``."""
        self.fewest = math.ceil(math.log(0.025) / math.log(target))
        probe = Growth(scenario, extent, MOST_ARRIVALS)
        self.fixed = replicated if probe.replicates else n_given
        if self.fixed and cap is not None:
            size = "`replications=`" if probe.replicates else "`n=`"
            raise ScenarioError(f"`cap=` has no meaning beside {size}. Give one")
        if self.fixed:
            cap = probe.given
        elif cap is None:
            # Room for 200 misses at the target, which tells apart miss rates that differ by a sixth.
            enough = max(200_000, round(200 / (1 - target)), 4 * FEWEST_REPLICATIONS * probe.step)
            enough = max(enough, 2 * probe.least, input_cycle(scenario) * extent.replications)
            cap = min(enough, max(10_000_000, probe.step))
        self.growth = Growth(scenario, extent, cap)

    def looks(self, first: int, error: float) -> list[tuple[int, float]]:
        """Return each size to look at, from ``first`` or more, with its confidence. They share one chance of error."""
        growth = self.growth
        first = growth.cap if self.fixed else max(first, growth.least, 2 * self.fewest, 2000)
        return looks(first, growth.cap, 1 - error)

    @property
    def more(self) -> str:
        """What the user could give for a larger sample."""
        if not self.fixed:
            return "a higher `cap=`"
        return "more `replications=`" if self.growth.replicates else "a larger `n=`"


class Assessor:
    """Holds scenarios to one target."""

    def __init__(self, runner: TrialRunner, target: float, sizes: Sizes, recovery: bool) -> None:
        self.runner, self.target, self.sizes, self.recovery = runner, target, sizes, recovery

    def assess(self, scenario: Scenario, seed: int, first: int = 0, error: float = 0.05) -> Assessment:
        """Double the sample, from ``first`` or more, until a longer one could not change the verdict."""
        runner, within, before = self.runner, self.runner.question.within, self.runner.executions
        collapses: list[Collapse | None] = []
        for size, confidence in self.sizes.looks(first, error):
            extent = self.sizes.growth.at(size)._replace(seed=seed)
            ends = runner.ends(scenario, extent)
            standing = standing_of(ends, within, confidence)
            if not (collapses or standing.unfilled):
                collapses = self._collapses(ends, standing, seed)
            if any(collapses) or self._is_final(standing) or size == self.sizes.growth.cap:
                standing = standing_of(ends, within, confidence, mixed=True)
                if any(collapses) or self._is_final(standing):
                    break

        leanings = sorted(_leanings(ends, within), key=lambda each: each.other_rate)
        collapse = next(filter(None, collapses), None)
        if collapse is not None:
            collapse = collapse.with_cures(runner.results, scenario if collapses[0] else _all_persistent(scenario))
        verdict = self.verdict(standing, collapses)
        more, troubles = self.sizes.more, ends.results.troubles
        sentence = statement(verdict, standing, self.target, within, leanings, more, collapse, collapses, troubles)
        if verdict == "met" and (held_back := self._under_quotas(ends, extent, confidence)):
            verdict, sentence = "undecided", on_quotas(standing, held_back, self.target, within)
            leanings.insert(0, held_back)
        rows = [(each.setting, each.assumed, standing.usual.estimate, each.other, each.other_rate) for each in leanings]
        return Assessment(
            verdict=verdict,
            statement=sentence,
            assumptions=pd.DataFrame(rows, columns=_ASSUMPTION_COLUMNS),
            cures=dict(collapse.cures) if collapse else {},
            target=self.target,
            within=within,
            standing=standing,
            executions=runner.executions - before,
            extent=extent,
            ends=ends,
        )

    def _under_quotas(self, ends: Ends, extent: Extent, confidence: float) -> Leaning | None:
        """Return what the account's quotas do, if the load outruns one, and the target is not met where they bind."""
        scenario, passed = (
            ends.results.scenario,
            sorted({quota for load in ends.results.loads().values() for quota in load.quotas_outrun()}),
        )
        assert scenario is not None
        if not passed or "enforce" in scenario.quotas.model_fields_set:
            return None
        bound = self.runner.ends(scenario.vary({"quotas.enforce": True}), extent)
        standing = standing_of(bound, self.runner.question.within, confidence)
        if standing.verdict(self.target) == "met":
            return None
        return Leaning(
            "quotas.enforce",
            "the account's quotas hold nothing back",
            f"CloudFlow holds the account to its quota of {listed(passed)}",
            "give your account's own quotas with quotas.enforce: true, or waive them with quotas.enforce: false",
            standing.worst.estimate,
        )

    def verdict(self, standing: Standing, collapses: "list[Collapse | None] | None") -> Verdict:
        """Join the rate's verdict with what a stall did at each end. None is a stall that was due, and not tried."""
        found = standing.verdict(self.target)
        if collapses and all(collapses) and not standing.withheld:
            return "not met"
        return "undecided" if found == "met" and (collapses is None or any(collapses)) else found

    def _is_final(self, standing: Standing) -> bool:
        if standing.withheld or not standing.usual.n or standing.verdict(self.target) != "undecided":
            return True
        if standing.unfilled:
            return False
        if standing.is_split(self.target) or standing.is_as_sure_as_its_history:
            return True
        return replace(standing, unmet=()).verdict(self.target) != "undecided"

    def _collapses(self, ends: Ends, standing: Standing, seed: int) -> list[Collapse | None]:
        """Return what a stall does as usual and, unless the scenario states it, where retries are as slow as ever."""
        results, scenario = ends.results, ends.results.scenario
        assert scenario is not None
        has_verdict = standing.verdict(self.target) == "not met" and not results.troubles
        stalls = stalls_for(results) if self.recovery and not (standing.withheld or has_verdict) else []
        if not stalls:
            return [None]
        seeds = [draws.salt_of(seed, "stall", count) % 10**9 for count in range(_STALLS)]
        # A stall makes retries where the ordinary run had none, so it touches what that did not.
        worlds = {id(each): each for each in (scenario, _all_persistent(scenario))}.values()
        return [first_collapse(self.runner.results, world, stalls, seeds) for world in worlds]


def _all_persistent(scenario: Scenario) -> Scenario:
    return at_other_end(scenario, [each for each in open_assumptions(scenario) if isinstance(each, Persistence)])


def _leanings(ends: Ends, within: float | None) -> Iterator[Leaning]:
    for each in assumptions_of(ends):
        rate = rate_of(ends.at([each]).sample, within).estimate
        yield Leaning(each.setting, each.usual, each.other, each.remedy, rate)
    if ends.leans_on_good:
        # Another assumption may be what sends executions through the Catch, so take the end at which most go there.
        lost = max(
            rate_of(each.sample, within).estimate - rate_of(each.strict, within).estimate
            for each in (ends.usual, ends.other)
        )
        rate = rate_of(ends.usual.sample, within).estimate - lost
        yield Leaning("good", CAUGHT_IS_GOOD, CAUGHT_IS_BAD, "list the good end states in `good=`", rate)
