"""Each invariant's probability as usual, and at the other ends of what a scenario leaves unstated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fdlsim.common.wording import listed
from fdlsim.results.ends import CAUGHT_IS_BAD, Ends, others_text
from fdlsim.results.execution import Execution
from fdlsim.results.instances import InstanceDemand
from fdlsim.results.results import Results
from fdlsim.scenario.assumptions import AccountLimit, Assumption, Effect, UnseenTail, at_other_end, open_assumptions
from fdlsim.scenario.evidence import beyond_observed
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import gather
from fdlsim.simulation.extent import Growth, extent_of
from fdlsim.simulation.simulator import Simulator
from fdlsim.testing.chance import Chance
from fdlsim.testing.invariants import ignores_effects, succeeds, succeeds_at_once
from fdlsim.testing.risk.draws import ChosenRuns
from fdlsim.testing.risk.findings import Finding, IsBroken, by_counting, by_steering
from fdlsim.testing.risk.sampling import Likelihood, likelihood
from fdlsim.testing.risk.weights import obstacle_met, obstacles, watched
from fdlsim.testing.verdicts import Invariant, holds

_STEERED_RUNS, _PLAIN_RUNS = 100_000, 20_000


def study_of(scenario: Scenario, invariants: Sequence[Invariant], seed: int, most: int | None) -> "Study":
    reasons = list(obstacles(scenario))
    if not reasons:
        try:
            return _Steering(scenario, invariants, seed, most or _STEERED_RUNS)
        except _CannotSteer as obstacle:
            reasons = [str(obstacle)]
    growth = Growth(scenario, extent_of(scenario, None, seed, None, None, None), most or 10 * _PLAIN_RUNS)
    study = Counting(gather(scenario, growth.at(most or max(_PLAIN_RUNS, growth.least))), invariants)
    study.notes.insert(
        0,
        f"This comes from plain sampling, since {listed(reasons)}. So it cannot show what is rarer than about "
        f"1 in {len(study.results):,}. Raise `max_runs=` to see further.",
    )
    return study


def rough_probability(scenario: Scenario, is_broken: IsBroken, seed: int, most: int) -> float | None:
    """Return the probability in a plain run, to within a factor of two, or None if so few runs cannot tell."""
    chance = Chance(scenario)
    found: Finding | Likelihood | None = None
    if not any(obstacles(scenario)):
        found = likelihood(ChosenRuns(watched(scenario, chance), seed), is_broken, most, seed)
    if found is None or obstacle_met(scenario, chance):
        n = None if scenario.arrivals and scenario.arrivals.finite else most
        (found,) = by_counting(gather(scenario, extent_of(scenario, n, seed, 1, None, None)), [is_broken])
    return found.estimate if found.estimate and found.low >= found.estimate / 2 else None


def unstated_effects(scenario: Scenario) -> list[Effect]:
    """Return one for each task that has errors which may or may not come after its work."""
    return [Effect(task) for task in scenario.requests if any(each.unsure_errors for each in scenario.script(task))]


class _CannotSteer(Exception):
    pass


@dataclass(frozen=True)
class OtherEnd:
    """An invariant's finding with some things that are unstated at their other end."""

    clause: str
    settings: list[str]
    finding: Finding


class Study:
    """Each invariant's finding as usual, and at the other ends of what is unstated."""

    def __init__(self, scenario: Scenario | None, invariants: Sequence[Invariant]) -> None:
        self.scenario, self.invariants = scenario, invariants
        self.runs = 0
        self.notes: list[str] = []
        self.usual: list[Finding] = []
        self.others: list[list[OtherEnd]] = []

    def find(self, scenario: Scenario, is_broken: IsBroken) -> Finding:
        raise NotImplementedError

    def other_ends(self, invariant: Invariant, touched: list[Assumption]) -> Iterator[OtherEnd]:
        """Try each kind of assumption by itself and then all at once, since they may pull opposite ways."""
        scenario = self.scenario
        assert scenario is not None
        effects = [] if ignores_effects(invariant) else unstated_effects(scenario)
        assumptions = list(dict.fromkeys([*touched, *effects]))
        corners = [
            [each for each in assumptions if type(each) is kind] for kind in dict.fromkeys(map(type, assumptions))
        ]
        for corner in [*corners, assumptions] if len(corners) > 1 else corners:
            finding = self.find(at_other_end(scenario, corner), question(invariant))
            yield OtherEnd(others_text(corner), [each.setting for each in corner], finding)
        if invariant is succeeds and scenario.good is None and _may_go_on_after_an_error(scenario):
            yield OtherEnd(CAUGHT_IS_BAD, ["good"], self.find(scenario, question(succeeds_at_once)))


class _Steering(Study):
    def __init__(self, scenario: Scenario, invariants: Sequence[Invariant], seed: int, budget: int) -> None:
        super().__init__(scenario, invariants)
        self._seed, self._budget, self._chance = seed, budget, Chance(scenario)
        self._retried: set[str] = set()
        self.notes += beyond_observed(scenario)
        for invariant in invariants:
            self.usual.append(self.find(scenario, question(invariant)))
            self.others.append(list(self.other_ends(invariant, self._touched(scenario))))

    def find(self, scenario: Scenario, is_broken: IsBroken) -> Finding:
        def asked(execution: Execution) -> bool:
            if obstacle := obstacle_met(scenario, self._chance):
                raise _CannotSteer(obstacle)
            return is_broken(execution)

        assert self.scenario is not None
        runs = ChosenRuns(watched(scenario, self._chance), self._seed)
        finding = by_steering(runs, self.scenario, asked, self._budget, self._seed)
        self.runs += runs.count
        self._retried |= runs.retried
        return finding

    def _touched(self, scenario: Scenario) -> list[Assumption]:
        def matters(assumption: Assumption) -> bool:
            if isinstance(assumption, AccountLimit):
                rows = Simulator(scenario.alone()).run()._family()
                return len(InstanceDemand(rows, scenario).arrivals_that_pass()) > 0
            return isinstance(assumption, Effect | UnseenTail) or assumption.task in self._retried

        return list(filter(matters, open_assumptions(scenario)))


class Counting(Study):
    def __init__(self, results: Results, invariants: Sequence[Invariant]) -> None:
        super().__init__(results.scenario, invariants)
        self.results, self.runs = results, len(results)
        self.usual = by_counting(results, [*map(question, invariants)])
        touched = [] if results.rerun is None else list(Ends(results).touched)
        self.others = [[] if results.rerun is None else list(self.other_ends(each, touched)) for each in invariants]
        self.notes += [*results.load_notes, *(beyond_observed(results.scenario) if results.scenario else ())]

    def find(self, scenario: Scenario, is_broken: IsBroken) -> Finding:
        assert self.results.rerun is not None
        again = self.results if scenario is self.scenario else self.results.rerun(scenario, None)
        self.runs += 0 if again is self.results else len(again)
        return by_counting(again, [is_broken])[0]


def question(invariant: Invariant) -> IsBroken:
    return lambda execution: not holds(execution, invariant)


def _may_go_on_after_an_error(scenario: Scenario) -> bool:
    states = (state for flow in scenario.flows for state in flow.root.walk())
    tolerances = ("tolerated_count", "tolerated_percent")
    return any(state.catch or any(getattr(state, name, None) for name in tolerances) for state in states)
