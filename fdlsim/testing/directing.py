"""Running a scenario with chance taken out, so that nothing goes wrong but the twists that are given."""

import numbers
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.results.execution import Execution
from fdlsim.runtime.attempts import UNLIMITED, Attempt
from fdlsim.runtime.journal import CallSite
from fdlsim.runtime.mocks import mock_of
from fdlsim.runtime.runs import Run
from fdlsim.scenario.activities import Activity, Job, as_script
from fdlsim.scenario.distributions import Distribution
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.scenario import Scenario, as_input
from fdlsim.scenario.schema import ScenarioError, within
from fdlsim.simulation.api import as_scenario, whole_number
from fdlsim.simulation.simulator import Simulator
from fdlsim.testing.chance import Chance
from fdlsim.testing.ordering import Pacer, Turns, WholeLanes
from fdlsim.testing.outline import Outline
from fdlsim.testing.platform import Platform
from fdlsim.testing.recorded import ranked_results
from fdlsim.testing.twists import CallKey, InOrder, Interleaved, JobEnds, Stuck, Twist

Twists = dict[CallKey, Twist]
# What a run came to, in order: each attempt, each polled job, and for each container how many lanes start together.
Reached = dict[CallKey, Attempt | Job | int]

MOST_NUMBER = 2**16 - 1


class Improviser(Protocol):
    """Makes up a run's twists as it goes."""

    def attempt(self, attempt: Attempt, plain: Plan, so_far: Twists) -> Twist | None: ...

    def job(self, run: Run, site: CallSite, job: Job) -> Twist: ...


@dataclass(eq=False, repr=False, kw_only=True)
class DirectedExecution(Execution):
    """An Execution, with the ``twists`` that set it apart from the plain run. Its ``number`` fixes its draws.

    If it came from a simulation of the whole scenario, it has no twists, and ``among`` is that simulation's ``n``.
    """

    twists: tuple[Twist, ...] = ()
    among: int | None = None

    @classmethod
    def of(cls, execution: Execution) -> "DirectedExecution":
        directed = object.__new__(cls)
        directed.__dict__ = vars(execution)
        return directed

    @property
    def faults(self) -> list[Twist]:
        """The twists that are faults, which results and orders are not."""
        return [twist for twist in self.twists if twist.is_fault]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # or Hypothesis would print every field of a dataclass


class FaultDirector:
    """One scenario, ready to be run again and again. It is its own simulator's director.

    Attributes:
        reached: Of the last run.
        capacity: Has no limit, so only the scenario's own workers make an attempt wait.
    """

    capacity = UNLIMITED

    def __init__(self, scenario: Scenario | Flow) -> None:
        self.scenario = as_scenario(scenario)
        self.outline = Outline(self.scenario)
        self.chance = Chance(self.scenario)
        self._written: dict[int, Activity] = {}
        self._recorded: dict[int, list[Json]] = {}
        self._platforms: dict[tuple[str, int], Platform] = {}
        self._simulator = Simulator(self._calm_scenario(), director=self)
        self._begin({}, None)

    def _calm_scenario(self) -> Scenario:
        scenario, deciders = self.scenario.alone(), self.scenario.deciders
        return scenario.replace(
            functions={
                name: function.replace(cold_start=_median(function.cold_start))
                for name, function in scenario.functions.items()
            },
            activities={name: [*map(self._calm, as_script(mock))] for name, mock in scenario.activities.items()},
            deciders=deciders and deciders.replace(latency=_median(deciders.latency), crash=0),
            faults=(),
        )

    def _calm(self, activity: Activity) -> Activity:
        changes: dict[str, Any] = {name: _median(getattr(activity, name)) for name in ("duration", "callback_delay")}
        if activity.job:
            changes["job"] = activity.job.replace(duration=_median(activity.job.duration), failure_rate=0)
        for name in ("duration", "scale", "returns", "raw_result", "process"):
            if callable(given := changes.get(name, getattr(activity, name))):
                changes[name] = self.chance.watching(given)
        if recorded := ranked_results(activity):
            # As a list of one, a null result is not taken for a field that was left out.
            changes["raw_results"] = [{"value": recorded[0]}]
        calm = activity.replace(
            **changes, errors=None, took_effect=activity.took_effect if activity.error else None, crash=None, lost=None
        )
        if recorded:
            self._recorded[id(calm)] = recorded
        self._written[id(calm)] = activity
        return calm

    def written(self, attempt: Attempt) -> Activity:
        """Return an attempt's mock as the scenario has it, chances included."""
        calm = mock_of(attempt).activity
        return self._written.get(id(calm), calm)

    def platform(self, attempt: Attempt) -> Platform:
        task, activity = attempt.site.label.state, self.written(attempt)
        if (task, id(activity)) not in self._platforms:
            self._platforms[task, id(activity)] = Platform.of(self.scenario, task, activity)
        return self._platforms[task, id(activity)]

    def recorded(self, attempt: Attempt) -> list[Json]:
        """Return the ``raw_results`` of an attempt's mock, if it has any. The first is the likeliest."""
        return self._recorded.get(id(mock_of(attempt).activity), [])

    def examples(self, number: int) -> list[Json]:
        """Return the scenario's inputs, or the one that its function draws for this number."""
        given = self.scenario.input
        if not callable(given):
            return given if isinstance(given, list) else [given]
        return [checked_input(given(np.random.default_rng(number)))]

    def run(self, input: Json, twists: Twists, number: int, improviser: Improviser | None = None) -> DirectedExecution:
        self._begin(twists, improviser)
        try:
            execution = self._simulator.run(number, input=input)
        except Exception as bug:
            bug.add_note(self._circumstances(input, number))
            raise
        for attempt in self.reached.values():
            if isinstance(attempt, Attempt):
                attempt.run.trace = None  # it has been read, and its cycles would be left to the slow collector
                break
        # In the order of the run, and without those that it never came to.
        happened = tuple([twists[spot] for spot in self.reached if spot in twists])
        directed = DirectedExecution.of(execution)
        directed.scenario, directed.twists = self.scenario, happened
        return directed

    def rehearse(self, input: Json, twists: Twists, number: int, improviser: Improviser | None = None) -> Reached:
        """Run only to see what is reached. No test sees this run, so it makes no Execution for coverage to count."""
        self._begin(twists, improviser)
        try:
            self._simulator.trace_alone(number, 0, input)
        except Exception as bug:
            bug.add_note(self._circumstances(input, number))
            raise
        return self.reached

    def _circumstances(self, input: Json, number: int) -> str:
        twists = f"the twists {list(self._twists.values())!r:.2000}"
        return f"The run had {f'the number {number}, ' * bool(number)}the input {input!r:.500} and {twists}."

    def _begin(self, twists: Twists, improviser: Improviser | None) -> None:
        """The improviser's twists are added to ``twists``."""
        self._twists, self._improviser = twists, improviser
        self._stuck: dict[tuple[str, tuple[int, ...]], Twist] = {}
        self.reached: Reached = {}
        self._calls: dict[tuple[str, tuple[int, ...]], int] = {}
        self._pacers: dict[str, Pacer] = {}

    def plan(self, attempt: Attempt, drawn: Plan) -> Plan:
        label = attempt.site.label
        if label.kind:  # a decision task
            return drawn
        task = state, item = label.state, label.item
        call = self._calls[task] = self._calls.get(task, 0) + 1
        spot = state, item, call
        self.reached[spot] = attempt
        if self._recorded and label.loops and (recorded := self.recorded(attempt)):
            # A poll's likeliest answer is "not yet", which would never end its loop.
            drawn = drawn._replace(raw_result=(recorded[(attempt.site.visit - 1) % len(recorded)],))
        for pacer in self._pacers.values():
            drawn = pacer.pace(attempt, drawn)
        if task in self._stuck:
            drawn = self._stuck[task].plan(attempt, drawn)
        if self._improviser is not None and (made := self._improviser.attempt(attempt, drawn, self._twists)):
            self._twists[spot] = made.at(spot)
        twist = self._twists.get(spot)
        if isinstance(twist, Stuck):
            self._stuck[task] = twist
        return drawn if twist is None else twist.applied(attempt, drawn)

    def job(self, run: Run, site: CallSite, drawn: Plan) -> Plan:
        spot = site.label.state, site.item, 0
        job = self.reached[spot] = next(entry.job for entry in self.scenario.script(spot[0]) if entry.job)
        if self._improviser is not None and spot not in self._twists:
            self._twists[spot] = self._improviser.job(run, site, job).at(spot)
        twist = self._twists.get(spot)
        return twist.course(drawn) if isinstance(twist, JobEnds) else drawn

    def order(self, run: Run, state: str, count: int) -> list[int] | None:
        container, spot = self.outline.containers.get(state), (state, (), 0)
        width = min(count, container.width) if container else count
        if width < 2:
            return None
        self.reached.setdefault(spot, width)
        twist = self._twists.get(spot)
        if container and isinstance(twist, Interleaved):
            self._pacers[state] = Turns(container, twist.turns)
        if not isinstance(twist, InOrder):
            return None
        first = [int(lane) for lane in twist.order if lane < width]
        if container:
            self._pacers[state] = WholeLanes(container, first)
        return [*first, *range(len(first), count)]


def _median(duration: Any) -> Any:
    return float(duration.quantile(np.array([0.5]))[0]) if isinstance(duration, Distribution) else duration


def checked_input(value: object) -> Json:
    try:
        return as_input(value)
    except ValueError as error:
        raise within(("input",), error) from None


def reproduce(scenario: Scenario | Flow, *twists: Twist, input: Json = None, number: int = 0) -> DirectedExecution:
    """Run one execution in which you choose what happens.

    Apart from the twists, every task takes its median time, and nothing goes wrong by chance.

    Args:
        scenario: The scenario to run, or a flow, whose tasks then have no mocks.
        *twists: What happens, such as ``Fails("Charge", "Busy")``.
        input: The execution's input. Left out, it is the scenario's first.
        number: The execution's number, which fixes what mocks' functions and ``randomInt`` draw.

    Returns:
        The Execution, with its ``twists``.

    Raises:
        ScenarioError: If the run never comes to a twist, as a test of it would then prove nothing.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Fails, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> execution = reproduce(orders, Fails("Ship", "NoCourier"))
        >>> execution.end_state, execution.effects("Refund")
        ('Cancelled', 1)
    """
    director = FaultDirector(scenario)
    by_spot: dict[CallKey, Twist] = {}
    for twist in twists:
        if not isinstance(twist, Twist):
            raise ScenarioError(f"reproduce takes twists, such as Fails('Charge', 'Busy'), not {twist!r:.60}")
        if isinstance(twist.item, numbers.Integral):
            raise ScenarioError(f"{twist!r}: item holds an index for each enclosing Map, so write [{twist.item}]")
        if twist.spot in by_spot:
            raise ScenarioError(f"{twist!r} is for the same call as {by_spot[twist.spot]!r}. Give it another call=")
        by_spot[twist.spot] = twist
    number = whole_number("number", number, 0, MOST_NUMBER)
    execution = director.run(director.examples(number)[0] if input is None else checked_input(input), by_spot, number)
    if unused := [repr(twist) for spot, twist in by_spot.items() if spot not in director.reached]:
        raise ScenarioError(f"the run never came to {', '.join(unused)}. It went:\n{execution.timeline()}")
    return execution
