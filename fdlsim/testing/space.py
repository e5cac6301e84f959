"""All the runs that a test may ask for. Hypothesis samples this space, and ``explore`` walks through it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from fdlsim.checks.reads import Read, reads
from fdlsim.common import values
from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.mocks import mock_of
from fdlsim.scenario.activities import Job
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path, ScenarioError
from fdlsim.simulation.api import whole_number
from fdlsim.simulation.starter.samples import LONGEST
from fdlsim.simulation.starter.search import mock_giving
from fdlsim.testing.deadlines import Reach, reach_of
from fdlsim.testing.directing import FaultDirector, Reached, Twists, checked_input
from fdlsim.testing.edits import ABSENT, Edit, edited, edits_of
from fdlsim.testing.fault_menu import FaultsArgument, Rules
from fdlsim.testing.ordering import interleavings, orders_of, tasks_by_lane
from fdlsim.testing.outline import require_name
from fdlsim.testing.twists import CallKey, InOrder, Interleaved, JobEnds, Returns, Stuck, Twist

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

FAULT, RESULT, ORDER = range(3)

# Whether to make up variations; or else a list of values, a JSON Schema, or a Hypothesis strategy.
Values: TypeAlias = "bool | Sequence[Json] | Mapping[str, Any] | SearchStrategy[Any]"


class Opening(NamedTuple):
    """A place in a run where one more twist of some kind can go. A result from the user's strategy has no options."""

    spot: CallKey
    kind: int
    options: Sequence[Twist]


class Space:
    """A scenario, with what may be done to it.

    Attributes:
        draws_inputs: Whether the inputs come from the scenario's function.
        cut: For each task that lists more results than are tried, a sentence that says so.
        is_narrowed: Whether the user has ruled out some of what the scenario describes.
        sources: The user's strategies or JSON Schemas, by task, and under None for the input.
    """

    def __init__(
        self,
        scenario: Scenario | Flow,
        *,
        faults: FaultsArgument = True,
        inputs: Any = True,
        results: Any = True,
        long_array: int = 10,
        max_results: int = 20,
    ) -> None:
        self.director = director = FaultDirector(scenario)
        self.scenario, self.outline = director.scenario, director.outline
        self.rules = Rules(self.scenario, self.outline, faults)
        self._long = whole_number("long_array", long_array, 0, LONGEST)
        self._max_results = whole_number("max_results", max_results, 1)
        self.cut: dict[str, str] = {}
        self._reads = list(_flow_reads(self.outline.flows, parent=self.scenario.flow))

        self.sources: dict[str | None, Any] = {}
        given = self._source(None, inputs, ("inputs",))
        listed = [*map(checked_input, given)] if isinstance(given, list) else director.examples(0)
        self._listed, self._weights = listed, None if isinstance(given, list) else self.scenario.input_weights
        self.is_narrowed = faults not in (True, {}) or not isinstance(inputs, bool) or results is not True
        self._edits_inputs = given is True
        self._examples = self._with_edits(listed)
        self.draws_inputs = isinstance(inputs, bool) and callable(self.scenario.input)

        self._results = self._result_sources(results)
        self._varies_results = results is not False
        self._menus: dict[tuple[object, Reach, bool], tuple[list[Twist], list[Twist]]] = {}
        self._result_edits: dict[object, list[Edit]] = {}
        self._orders: dict[tuple[str, int, tuple[int, ...]], list[Twist]] = {}
        self._job_failures: dict[str, list[Twist]] = {}

    def _result_sources(self, results: object) -> dict[str, list[Json] | bool]:
        if isinstance(results, bool):
            return {}
        if not isinstance(results, Mapping):
            raise ScenarioError(f"results: must be True, False or a mapping from task names, not {results!r:.60}")
        by_task = {}
        for task, source in results.items():
            require_name(task, self.outline.tasks, "task", ("results",))
            by_task[task] = self._source(task, source, ("results", task))
        return by_task

    def _source(self, task: str | None, given: Any, path: Path) -> list[Json] | bool:
        """Return a list of values, or whether to make them up. A strategy or a schema is kept in ``sources``."""
        if isinstance(given, bool):
            return given
        if isinstance(given, list | tuple) and given:
            return list(given)
        is_schema = isinstance(given, Mapping) and given.keys() & {"type", "enum", "const", "anyOf", "oneOf", "$ref"}
        if not (is_schema or hasattr(given, "flatmap")):
            forms = "True, False, a list of values, a Hypothesis strategy, or a JSON Schema with a type"
            raise ScenarioError([(path, f"must be {forms}, not {given!r:.60}")])
        self.sources[task] = given
        return False

    def examples(self, number: int) -> list[tuple[Json, list[Edit]]]:
        """Return the inputs to start from for the execution of this number, each with its edits."""
        return self._with_edits(self.director.examples(number)) if number and self.draws_inputs else self._examples

    def ordinary_inputs(self, number: int) -> tuple[list[Json], Sequence[float] | None]:
        """Return the inputs from which the execution of this number takes one, and their weights if they have any."""
        return (self.director.examples(number), None) if self.draws_inputs else (self._listed, self._weights)

    def varies_result(self, task: str) -> bool:
        """Tell whether a task may give any result that its own mock does."""
        return self._results.get(task, self._varies_results) is True

    def _with_edits(self, inputs: list[Json]) -> list[tuple[Json, list[Edit]]]:
        return [(each, self._edits(None, each) if self._edits_inputs else []) for each in values.unique(inputs)]

    def _edits(self, task: str | None, example: Json) -> list[Edit]:
        return edits_of(example, (read for read in self._reads if read.task == task), self._long)

    def openings(self, reached: Reached, twists: Twists) -> list[Opening]:
        """Return where a run can take another twist. That is after its last, so each combination arises only once."""
        found = self._further_edit(reached, twists)
        for spot in _spots_left(reached, twists):
            attempt, state = reached[spot], spot[0]
            if isinstance(attempt, int):
                if self.rules.of(state).orders:
                    found.append(Opening(spot, ORDER, self._orders_of(state, attempt, {} if twists else reached)))
            elif isinstance(attempt, Job):
                if attempt.failure_rate and self.varies_result(state):
                    failure = self._job_failures.setdefault(state, [JobEnds(state, failed=True)])
                    found.append(Opening(spot, RESULT, failure))
            else:
                found += self._attempt_openings(spot, attempt, twists)
        return found

    def _further_edit(self, reached: Reached, twists: Twists) -> list[Opening]:
        """Return the opening for one more edit of a result, if the last twist was an edited result."""
        if not twists:
            return []
        spot, last = _last_twist(reached, twists)
        attempt = reached[spot]
        if isinstance(last, Returns) and last.edits and isinstance(attempt, Attempt):
            more = list(self._edited_results(attempt, last.edits))
            if more:
                return [Opening(spot, RESULT, more)]
        return []

    def _attempt_openings(self, spot: CallKey, attempt: Attempt, twists: Twists) -> Iterator[Opening]:
        task = spot[0]
        faults, results = self._menus_of(attempt)
        if faults and self.room(task, twists):
            yield Opening(spot, FAULT, faults)
        if results or task in self.sources:
            yield Opening(spot, RESULT, results)

    def room(self, task: str, twists: Twists) -> float:
        """Return how many more faults a task may have."""
        most = self.rules.of(task).most
        return math.inf if most is None else most - sum(t.is_fault and t.state == task for t in twists.values())

    def faults_of(self, attempt: Attempt) -> list[Twist]:
        return self._menus_of(attempt)[0]

    def _menus_of(self, attempt: Attempt) -> tuple[list[Twist], list[Twist]]:
        reach, site = reach_of(attempt), attempt.site
        opens_loop = site.loops and site.visit == site.attempt == 1
        key = _mock_key(attempt), reach, opens_loop
        if key not in self._menus:
            faults = self.rules.menu(attempt, self.director.written(attempt), reach)
            results = self._other_results(attempt)
            self._menus[key] = [*faults, *(self._stuck_answers(attempt, results) if opens_loop else ())], results
        return self._menus[key]

    def _stuck_answers(self, attempt: Attempt, others: list[Twist]) -> list[Twist]:
        """Return each answer that a poll may give for ever."""
        task, activity = attempt.site.label.state, self.director.written(attempt)
        if not (self.rules.of(task).stuck and self._results.get(task, self._varies_results)):
            return []
        answers: list[Twist] = [Stuck(task, each.value, raw=each.raw) for each in others if isinstance(each, Returns)]
        if activity.job:
            answers.append(Stuck(task, activity.job.pending))
        elif len(self.scenario.script(task)) > 1 and not (activity.has_function or activity.flow or activity.error):
            answers.append(Stuck(task, self._plain_result(attempt), raw=True))
        return answers

    def _other_results(self, attempt: Attempt) -> list[Twist]:
        task, activity = attempt.site.label.state, self.director.written(attempt)
        given = self._results.get(task, self._varies_results)
        if isinstance(given, list):
            return [Returns(task, value) for value in given]
        # A function or a child flow is the user's own model of what comes back.
        modelled = activity.job or activity.flow or callable(getattr(activity, mock_of(attempt).field))
        if not given or activity.error or modelled:
            return []
        recorded = self.director.recorded(attempt)
        if len(recorded) > self._max_results:
            tried = f"{self._max_results:,} of the {len(recorded):,} listed results of {task!r}"
            self.cut[task] = f"Limited to {tried}, unlike shapes first. Raise `max_results=` for more."
        # In a loop, the likeliest is not what every visit gives.
        others = recorded[0 if attempt.site.label.loops else 1 : self._max_results]
        self._result_edits[_mock_key(attempt)] = self._edits(task, self._plain_result(attempt))
        return [*(Returns(task, value, raw=True) for value in others), *self._edited_results(attempt, ())]

    def _plain_result(self, attempt: Attempt) -> Json:
        return (self.director.recorded(attempt) or [mock_of(attempt).result])[0]

    def _edited_results(self, attempt: Attempt, made: tuple[int, ...]) -> Iterator[Twist]:
        task, edits = attempt.site.label.state, self._result_edits[_mock_key(attempt)]
        for numbers, raw in further_edits(self._plain_result(attempt), edits, made):
            written = mock_giving(self.outline.state(task), raw) if mock_of(attempt).field == "returns" else {}
            yield Returns(task, written.get("returns", raw), raw="returns" not in written, edits=numbers)

    def _orders_of(self, name: str, count: int, reached: Reached) -> list[Twist]:
        """Return the orders of so many lanes, and the interleavings of the tasks that were reached in them."""
        container = self.outline.containers.get(name)
        tasks = tasks_by_lane(container, count, reached) if container and reached else ()
        if (name, count, tasks) not in self._orders:
            orders: list[Twist] = [InOrder(name, order) for order in orders_of(count)]
            self._orders[name, count, tasks] = orders + [Interleaved(name, turns) for turns in interleavings(tasks)]
        return self._orders[name, count, tasks]


def _last_twist(reached: Reached, twists: Twists) -> tuple[CallKey, Twist]:
    spot, last = next(reversed(twists.items()))
    if spot not in reached:
        raise ScenarioError(
            f"the run came out differently when it was repeated, and never came to {last!r}. A mock's function "
            "must depend only on its call: draw from call.rng, and keep state in call.store."
        )
    return spot, last


def _spots_left(reached: Reached, twists: Twists) -> list[CallKey]:
    """Return the places that a run reached after its last twist, and that are worth another."""
    spots = list(reached)
    if not twists:
        return spots
    last_spot, last = _last_twist(reached, twists)
    if isinstance(last, Interleaved):  # there are too many of them to try each with every fault
        return []
    spots = spots[spots.index(last_spot) + 1 :]
    if stuck := {twist.state for twist in twists.values() if isinstance(twist, Stuck)}:
        # Its loop may go round a thousand times, each like the first.
        return [spot for spot in spots if spot[2] <= 1 and spot[0] not in stuck]
    return spots


def _flow_reads(flows: Iterable[Flow], parent: object) -> Iterator[Read]:
    for flow in flows:
        for read in reads(flow):
            # A child is often handed its parent's input, so what it reads is tried there, where the example has it.
            yield read if flow is parent or read.task else replace(read, certain=False)


def _mock_key(attempt: Attempt) -> tuple[str, int]:
    return attempt.site.label.state, id(mock_of(attempt).activity)


def further_edits(example: Json, edits: list[Edit], made: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Json]]:
    """Yield each way to make one more edit, at a later place than those ``made``, with the value that it gives."""
    for number in range(made[-1] + 1 if made else 0, len(edits)):
        if not made or edits[number].path != edits[made[-1]].path:
            value = edited(example, (edits[each] for each in (*made, number)))
            if value is not ABSENT:
                yield (*made, number), value
