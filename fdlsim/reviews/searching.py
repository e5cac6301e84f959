"""One fault search, in which every run is shown to each kind of weakness."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from fdlsim.checks.findings import Finding
from fdlsim.checks.survey import Silenced
from fdlsim.common.values import Json
from fdlsim.fdl.model import TASK_TIMEOUT
from fdlsim.reviews.effects import Repeats, Sagas, Weakness
from fdlsim.runtime.attempts import Attempt
from fdlsim.scenario.assumptions import at_other_end
from fdlsim.scenario.evidence import is_placeholder
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.directing import DirectedExecution, Twists
from fdlsim.testing.exploring import combinations
from fdlsim.testing.fault_menu import Faults
from fdlsim.testing.pasting import Names, assertion_of, pasteable_test
from fdlsim.testing.risk.studies import rough_probability, unstated_effects
from fdlsim.testing.space import Space
from fdlsim.testing.twists import Fails, Twist

_FAULTS = Faults(stuck=False, slow=False, orders=False)
_MOST_RETRIES, _MOST_TRIGGERS = 100, 20
_MOST_ATTEMPTS = 150_000  # over all the runs, which is a few seconds' work
_RUNS_FOR_PROBABILITIES = 9000
_CLEARLY_LIKELIER = 1.5  # times; these probabilities are too rough to show less


class FaultSearch:
    """``source`` is the Python that gives the scenario, for tests, and may use the caller's ``names``.

    Attributes:
        notes: A sentence if it was cut short.
    """

    def __init__(self, scenario: Scenario, source: str | None, names: Names, seed: int, silenced: Silenced) -> None:
        self._scenario, self._source, self._names, self._seed = scenario, source, names, seed
        self._repeats, self._sagas = Repeats(scenario, silenced), Sagas(scenario, silenced)
        self._space, self._further = (Space(scenario, faults=_FAULTS) for _ in range(2))
        self._undoings: Counter[str] = Counter()  # how often each compensation has been made to fail
        self._runs = self._attempts = 0
        self.notes: list[str] = []

    def findings(self) -> Iterator[Finding]:
        self._walk()
        weaknesses = [*self._repeats.found.values(), *self._sagas.found.values()]
        for weakness in weaknesses:
            yield self._finding(weakness, _RUNS_FOR_PROBABILITIES // len(weaknesses))

    def _walk(self) -> None:
        """Try one fault on every way through the flow. That shows most things, but a saga needs more."""
        for input, twists, number in combinations(self._space, max_faults=1, max_variations=1):
            execution = self._run(input, twists, number)
            if self._sagas and execution.faults:
                # The walk goes on from what this run reached, so the further ones have a space of their own.
                self._try_undoing(input, twists, execution.faults[0])
            if self._attempts > _MOST_ATTEMPTS:
                self.notes.append(
                    f"The search of {self._scenario.flow.name!r} was cut short after {self._runs:,} runs, before it "
                    "had tried each fault on every way through the flow. `fdlsim explore` can search further."
                )
                return

    def _try_undoing(self, input: Json, twists: Twists, fault: Twist) -> None:
        """Let a fault outlast its retries, and then let each compensation that this sets off fail once."""
        space, (task, item, call) = self._further, fault.spot
        retries = space.outline.retries(task, fault.error if isinstance(fault, Fails) else TASK_TIMEOUT)
        spots = ((task, item, call + retry) for retry in range(1, min(retries, _MOST_RETRIES) + 1))
        lasting = twists | {spot: fault.at(spot) for spot in spots}
        self._run(input, lasting, 0, space)
        for spot, attempt in list(space.director.reached.items()):
            if not isinstance(attempt, Attempt) or not space.director.written(attempt).undoes:
                continue
            if self._undoings[spot[0]] < _MOST_TRIGGERS:
                self._undoings[spot[0]] += 1
                for second in space.faults_of(attempt):
                    self._run(input, lasting | {spot: second.at(spot)}, 0, space)

    def _run(self, input: Json, twists: Twists, number: int, space: Space | None = None) -> DirectedExecution:
        execution = (space or self._space).director.run(input, twists, number)
        self._repeats.see(execution)
        self._sagas.see(execution)
        self._runs += 1
        self._attempts += len(execution._calls) + 3
        return execution

    def _finding(self, weakness: Weakness, most_runs: int) -> Finding:
        finding = weakness.describe(weakness)
        assertion = assertion_of(weakness.invariant, {})
        test = pasteable_test(weakness.example, self._source, assertion, finding.code, self._names)
        usual, if_effective = self._probabilities(weakness, most_runs)
        return replace(
            finding, example=weakness.example, test=test, probability=usual, probability_if_effective=if_effective
        )

    def _probabilities(self, weakness: Weakness, most_runs: int) -> tuple[float | None, float | None]:
        """A plain run takes a failed attempt to have done no work, but an example may rest on its having done it."""
        scenario = self._scenario
        if any(is_placeholder(scenario, task) for task in scenario.requests):
            return None, None
        usual = rough_probability(scenario, weakness.shows, self._seed, most_runs)
        if not (unstated := unstated_effects(scenario)):
            return usual, None
        other = rough_probability(at_other_end(scenario, unstated), weakness.shows, self._seed, most_runs)
        return usual, other if (other or 0) > _CLEARLY_LIKELIER * (usual or 0) else None
