"""Executions as a Hypothesis strategy.

A run is drawn one twist at a time, each among the attempts that the run so far comes to. Each twist takes five choices,
which is as many as Hypothesis deletes at once, so that a shorter sequence of choices is a run with fewer twists.

Hypothesis has no public way to draw a weighted boolean, or to tell which test is running. ``current_build_context``
does both, and is private, so pyproject.toml caps the version. Run benchmarks/bugs.py before raising the cap.
"""

import importlib
import inspect
import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import hypothesis
from hypothesis import strategies as st
from hypothesis.control import current_build_context

from fdlsim.common.interrupts import brief_interrupts
from fdlsim.common.values import Json, encode
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import TASK_TIMEOUT
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import whole_number
from fdlsim.testing.directing import MOST_NUMBER, DirectedExecution, Twists, checked_input
from fdlsim.testing.edits import ABSENT, edited
from fdlsim.testing.explaining import story
from fdlsim.testing.exploring import Exploration, InvariantCheck
from fdlsim.testing.fault_menu import FaultsArgument
from fdlsim.testing.ordering import ALL_ORDERS_UP_TO
from fdlsim.testing.ordinary import Ordinary, untimed
from fdlsim.testing.pasting import assertion_of, callers_names, name_in, pasteable_test, python_for
from fdlsim.testing.sampled import ORDINARY_RUNS, try_ordinary_runs
from fdlsim.testing.space import FAULT, ORDER, Opening, Space, Values
from fdlsim.testing.twists import Fails, InOrder, JustInTime, Outlasts, Returns, Stuck, Twist
from fdlsim.testing.verdicts import Invariant

T = TypeVar("T")

# The chance of one more twist, after so many; and of one more edit of the input.
_MORE_TWISTS = (0.9, 0.8, 0.7, 0.6)
_MORE_EDITS = (0.6, 0.5)
_ORDINARY = 0.4  # the share of examples that are ordinary runs, where the scenario leaves anything to chance
_KEPT = 1 - 2**-20  # the chance of keeping a part of an ordinary run, which is there only for shrinking to refuse
_MOST_PARTS = 100
_MOST_REPEATS = 2000  # more than the event quota allows


def executions(
    scenario: Scenario | Flow,
    *,
    max_faults: int | None = None,
    faults: FaultsArgument = True,
    inputs: Values = True,
    results: "bool | Mapping[str, Values]" = True,
    long_array: int = 10,
    max_results: int = 20,
) -> st.SearchStrategy[DirectedExecution]:
    """Return a Hypothesis strategy of finished executions, each with its own input, results, orders and a few faults.

    Some are ordinary runs instead, with the scenario's own random durations and outcomes. A test that fails on one
    prints its timeline, and a test that reproduces it without Hypothesis.

    Args:
        scenario: The scenario to search, or a flow, whose tasks then have no mocks.
        max_faults: The most faults in one run. Left out, there is no limit.
        faults: What may go wrong: one ``Faults`` for every state, or a mapping from a state's name or ``"*"`` to a
            ``Faults``, or to False for none. Left out, everything that could go wrong is tried.
        inputs: The inputs to try: a list, a Hypothesis strategy or a JSON Schema.
            Left out, the scenario's own are tried, with variations of them. False tries them with none.
        results: The same for what tasks return, by the name of the task. False varies no task's result.
        long_array: How many items a made-up long array has.
        max_results: How many of one mock's ``raw_results`` are tried at most.

    Returns:
        A strategy for ``@given``.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import executions
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> from hypothesis import given, settings
        >>> @settings(max_examples=5, deadline=None, database=None)
        ... @given(executions(orders))
        ... def test_ships_at_most_once(execution):
        ...     assert execution.effects("Ship") <= 1
        >>> test_ships_at_most_once()
    """
    space = Space(
        scenario, faults=faults, inputs=inputs, results=results, long_array=long_array, max_results=max_results
    )
    sampler, names = _Sampler(space, max_faults, with_ordinary=True), callers_names()
    # Or the first example to ask for a table would pay for pandas, and miss Hypothesis's deadline.
    importlib.import_module("fdlsim.results.tables")

    @st.composite
    def execution(draw: st.DrawFn) -> DirectedExecution:
        drawn = sampler.sample(draw)
        hypothesis.note(_Explanation(drawn, names, getattr(current_build_context(), "wrapped_test", None)))
        return drawn

    return execution()


@brief_interrupts()
def search(
    scenario: Scenario | Flow,
    *invariants: Invariant,
    examples: int = 100,
    seed: int = 0,
    max_faults: int | None = None,
    ordinary_runs: int = ORDINARY_RUNS,
    faults: FaultsArgument = True,
    inputs: Values = True,
    results: "bool | Mapping[str, Values]" = True,
    long_array: int = 10,
    max_results: int = 20,
) -> Exploration:
    """Have Hypothesis look for a counterexample among random executions, and shrink it to what matters.

    It reaches further than ``explore``, to retries that run out and to several variations at once, but may miss some.

    Args:
        scenario: The scenario to search, or a flow, whose tasks then have no mocks.
        *invariants: What must hold of every execution. Each is a function of one that asserts, or returns True or
            False.
        examples: How many random executions to try.
        seed: The same seed repeats the search.
        max_faults: The most faults in one run. Left out, there is no limit.
        ordinary_runs: How many executions to try afterwards with the scenario's own random durations and outcomes.
        faults: What may go wrong: one ``Faults`` for every state, or a mapping from a state's name or ``"*"`` to a
            ``Faults``, or to False for none. Left out, everything that could go wrong is tried.
        inputs: The inputs to try: a list, a Hypothesis strategy or a JSON Schema.
            Left out, the scenario's own are tried, with variations of them. False tries them with none.
        results: The same for what tasks return, by the name of the task. False varies no task's result.
        long_array: How many items a made-up long array has.
        max_results: How many of one mock's ``raw_results`` are tried at most.

    Returns:
        An ``Exploration``, which is true if nothing was found.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import no_expression_error, search
        >>> approval = fs.load_scenario("flows/approval.scenario.yaml")
        >>> inputs = [{"amount": 10}, {"amount": None}]
        >>> search(approval, no_expression_error, inputs=inputs, max_faults=0).counterexample.input
        {'amount': None}
    """
    space = Space(
        scenario, faults=faults, inputs=inputs, results=results, long_array=long_array, max_results=max_results
    )
    # Only Hypothesis can draw from a strategy for the input, so the ordinary runs are then among its examples.
    among_examples = None in space.sources
    sampler, judge = _Sampler(space, max_faults, among_examples), InvariantCheck(space, invariants, callers_names())
    ordinary_runs = whole_number("ordinary_runs", ordinary_runs, 0, MOST_NUMBER + 1)
    settings = hypothesis.settings(
        max_examples=whole_number("examples", examples, 1),
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )

    @hypothesis.seed(whole_number("seed", seed, 0))
    @settings
    @hypothesis.given(st.composite(lambda draw: sampler.sample(draw))())
    def probe(execution: DirectedExecution) -> None:
        if not judge.holds(execution):
            raise _Broken

    try:
        probe()
    except _Broken:
        return judge.report([*space.cut.values()])  # Hypothesis runs its smallest example last
    covered = ["These were a random sample. Use explore to try every combination.", *space.cut.values()]
    if not among_examples:
        covered += try_ordinary_runs(space, ordinary_runs, sampler.max_faults, judge.holds)
    return judge.report(covered)


class _Broken(Exception):
    pass


class _Sampler:
    def __init__(self, space: Space, max_faults: int | None, with_ordinary: bool) -> None:
        self._space = space
        self.max_faults = math.inf if max_faults is None else whole_number("max_faults", max_faults, 0)
        ordinary = Ordinary(space, self.max_faults)
        self._ordinary = ordinary if with_ordinary and ordinary.exist else None
        self._menus: dict[int, list[Twist]] = {}
        self._strategies = {task: _as_strategy(task, source) for task, source in space.sources.items()}

    def sample(self, draw: st.DrawFn) -> DirectedExecution:
        space = self._space
        if self._ordinary is not None and _chance(_ORDINARY):
            return self._ordinary_run(draw, self._ordinary)
        number = _index(MOST_NUMBER + 1) if space.draws_inputs or space.director.chance.possible else 0
        input = self._input(draw, number)
        twists: Twists = {}
        drawn = 0
        while True:
            reached = space.director.rehearse(input, twists, number)
            # A fault that was repeated for longer than the rules retry it is dropped.
            twists = {spot: twists[spot] for spot in reached if spot in twists}
            room = self.max_faults - sum(twist.is_fault for twist in twists.values())
            openings = [each for each in space.openings(reached, twists) if room or each.kind != FAULT]
            # Drawn even where nothing is open, so that the choices still suffice once a twist is deleted.
            if not (_more(_MORE_TWISTS, drawn) and openings):
                return space.director.run(input, twists, number)
            twists |= {twist.spot: twist for twist in self._twists(draw, self._opening(openings), twists, room)}
            drawn += 1

    def _ordinary_run(self, draw: st.DrawFn, ordinary: Ordinary) -> DirectedExecution:
        number = _index(MOST_NUMBER + 1)
        input = self._input(draw, number)
        drawn = list(ordinary.twists(input, number, at_other_end=_chance(0.25)).values())
        size = math.ceil(len(drawn) / _MOST_PARTS) or 1
        twists: Twists = {}
        for start in range(0, len(drawn), size):
            is_kept, is_timed = _chance(_KEPT), _chance(_KEPT)
            for twist in drawn[start : start + size] if is_kept else ():
                twists[twist.spot] = twist if is_timed else untimed(twist)
        return self._space.director.run(input, twists, number)

    def _input(self, draw: st.DrawFn, number: int) -> Json:
        if None in self._strategies:
            return checked_input(draw(self._strategies[None]))
        input, edits = _pick(self._space.examples(number))
        places = list(dict.fromkeys(edit.path for edit in edits))
        count = 0
        while places and _more(_MORE_EDITS, count):
            place = _pick(places)
            changed = edited(input, [_pick([edit for edit in edits if edit.path == place])])
            input, count = input if changed is ABSENT else changed, count + 1
        return input

    def _opening(self, openings: list[Opening]) -> Opening:
        """Choose a state first, so that a Map's many attempts do not crowd out the rest."""
        groups: dict[tuple[int, str, int], list[Opening]] = {}
        for opening in openings:
            state = opening.spot[0]
            groups.setdefault((self._space.outline.positions.get(state, -1), state, opening.kind), []).append(opening)
        # Counted from the flow's end, so that the choice means the same once an earlier twist has been shrunk away.
        return _pick(groups[_pick(sorted(groups, reverse=True))])

    def _twists(self, draw: st.DrawFn, opening: Opening, twists: Twists, room: float) -> list[Twist]:
        (state, item, call), kind, options = opening
        if not options:
            return [Returns(state, draw(self._strategies[state])).at(opening.spot)]
        twist = _pick(self._balanced(options) if kind == FAULT else options)
        if kind == ORDER and isinstance(twist, InOrder) and len(twist.order) > ALL_ORDERS_UP_TO:
            shuffled = random.Random(seed := _index(2**16)).sample(twist.order, len(twist.order))
            return [replace(twist, order=shuffled) if seed % 2 else twist]
        code = twist.error if isinstance(twist, Fails) else TASK_TIMEOUT
        is_retried = kind == FAULT and not isinstance(twist, JustInTime | Outlasts | Stuck)
        retries = self._space.outline.retries(state, code) if is_retried else 0
        retries = int(min(retries, room - 1, self._space.room(state, twists) - 1, _MOST_REPEATS)) if retries else 0
        # A fault comes once or until the retries run out, and now and then for a while in between.
        repeats = min(max(_index(3 * retries + 1) - retries, 0), retries)
        return [twist.at((state, item, call + count)) for count in range(repeats + 1)]

    def _balanced(self, menu: Sequence[Twist]) -> list[Twist]:
        """Repeat errors, so that a rule that names one code is tried about as often as a rule that names five."""
        if id(menu) not in self._menus:
            handling = self._space.outline.handling
            ways = [handling(each.state, each.error) if isinstance(each, Fails) else None for each in menu]
            sizes = Counter(way for way in ways if way is not None)
            weights = [1 if way is None else max(sizes.values()) // max(sizes[way], 2) or 1 for way in ways]
            self._menus[id(menu)] = [each for each, weight in zip(menu, weights, strict=True) for _ in range(weight)]
        return self._menus[id(menu)]


def _index(count: int) -> int:
    # Drawn without a strategy. Hypothesis spends most examples on copying one strategy's value over another's, which
    # here gives the same few runs again and again.
    return current_build_context().data.draw_integer(0, count - 1)


def _pick(choices: Sequence[T]) -> T:
    return choices[_index(len(choices))]


def _more(chances: tuple[float, ...], so_far: int) -> bool:
    return _chance(chances[min(so_far, len(chances) - 1)])


def _chance(probability: float) -> bool:
    return current_build_context().data.draw_boolean(probability)


def _as_strategy(task: str | None, source: Any) -> st.SearchStrategy[Json]:
    if not isinstance(source, Mapping):
        return source  # type: ignore[no-any-return]

    from hypothesis_jsonschema import from_schema

    try:
        strategy = from_schema(dict(source))
        strategy.validate()
    except Exception as error:
        path = ("inputs",) if task is None else ("results", task)
        raise ScenarioError([(path, f"the JSON Schema cannot be used: {str(error).splitlines()[0]}")]) from None
    return strategy.filter(_fits)


def _fits(value: Json) -> bool:
    """A schema allows integers of any size, and JSON here does not."""
    try:
        encode(value)
    except ValueError:
        return False
    return True


class _Explanation:
    """Becomes text only if Hypothesis shows it, which is for the one example that it reports."""

    def __init__(self, execution: DirectedExecution, names: Mapping[str, Any], test: Any) -> None:
        self._execution, self._names, self._test = execution, names, test

    def __repr__(self) -> str:
        execution, names = self._execution, self._names
        inner = getattr(getattr(self._test, "hypothesis", None), "inner_test", None)
        name, assertion = getattr(inner, "__name__", ""), None
        # A test that takes fixtures or other examples cannot be called with an execution alone.
        if inner is not None and len(inspect.signature(inner).parameters) == 1:
            if name_in(names, inner) is None and names.get(name) is self._test:
                assertion = f"{name}.hypothesis.inner_test(execution)"
            else:
                assertion = assertion_of(inner, names)
        source = python_for(execution.scenario, names) if execution.scenario else None
        test = pasteable_test(execution, source, assertion, name, names)
        return f"\n{story(execution)}\n\n{test}\n"
