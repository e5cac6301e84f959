"""Trying every combination of a few faults, and the report of any search for a counterexample."""

import math
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from fdlsim.common.display import Shown
from fdlsim.common.errors import FlowWarning
from fdlsim.common.interrupts import brief_interrupts
from fdlsim.common.values import Json
from fdlsim.common.wording import counted
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import whole_number
from fdlsim.testing.coverage import Coverage
from fdlsim.testing.directing import MOST_NUMBER, DirectedExecution, Twists
from fdlsim.testing.explaining import story
from fdlsim.testing.fault_menu import FaultsArgument
from fdlsim.testing.ordering import ALL_ORDERS_UP_TO
from fdlsim.testing.pasting import Names, assertion_of, callers_names, name_in, pasteable_test, python_for
from fdlsim.testing.sampled import ORDINARY_RUNS, try_ordinary_runs
from fdlsim.testing.space import FAULT, Opening, Space, Values, further_edits
from fdlsim.testing.twists import InOrder, Interleaved, Twist
from fdlsim.testing.verdicts import Invariant, breach_of, require_invariants, source_of, verify


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exploration(Shown):
    """What ``explore`` or ``search`` found. It is true only if the search finished and found nothing.

    Attributes:
        counterexample: The execution that broke an invariant, or None.
        runs: How many executions were run.
        complete: False if ``max_runs`` ran out before there was a verdict.
        covered: Sentences that say what was tried.
        coverage: Which parts of the flow the runs reached.
        failure: The message of the invariant that broke.
        test: A pytest test that reproduces the counterexample, to paste into a file of its own.
        checked: The invariants, as they are written in Python.
        breach: What went wrong, in a clause.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import at_most_once, explore
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> found = explore(orders, at_most_once("Charge"))
        >>> bool(found), found.failure
        (False, "'Charge' took effect 2 times")
    """

    counterexample: DirectedExecution | None
    runs: int
    complete: bool
    covered: Sequence[str]
    coverage: Coverage
    failure: str = ""
    test: str = ""
    checked: Sequence[str] = ()
    breach: str = ""

    def __bool__(self) -> bool:
        return self.complete and self.counterexample is None

    def assert_holds(self) -> None:
        """Fail a test unless the search finished and found nothing.

        Raises:
            AssertionError: With the whole answer, on a counterexample or a search that was cut short.

        Example:
            >>> import fdlsim as fs
            >>> from fdlsim.testing import at_most_once, explore
            >>> orders = fs.load_scenario("flows/order.scenario.yaml")
            >>> explore(orders, at_most_once("Ship"), max_faults=0, ordinary_runs=0).assert_holds()
        """
        __tracebackhide__ = True
        if not self:
            raise AssertionError(self._answer().text(verbose=True))


class InvariantCheck:
    """Asks the invariants about each run, and keeps what a report needs."""

    def __init__(self, space: Space, invariants: Sequence[Invariant], names: Names, source: str | None = None) -> None:
        self._invariants, self._names = require_invariants(invariants), names
        self._scenario, self._source = space.scenario, source
        self.coverage = Coverage()
        self._broken: tuple[DirectedExecution, Invariant, str] | None = None

    def holds(self, execution: DirectedExecution) -> bool:
        self.coverage.add(execution)
        for invariant in self._invariants:
            try:
                verify(execution, invariant)
            except AssertionError as failure:
                self._broken = execution, invariant, str(failure) or f"{source_of(invariant)} failed"
                return False
            except BaseException as bug:
                bug.add_note(f"Raised by {source_of(invariant)}, on this execution:\n{story(execution)}")
                raise
        return True

    @property
    def has_counterexample(self) -> bool:
        return self._broken is not None

    def report(self, covered: Sequence[str], complete: bool = True) -> Exploration:
        """Report on the last run that broke an invariant, if any did."""
        execution, failure, test, breach = None, "", "", ""
        if self._broken is not None:
            execution, invariant, failure = self._broken
            assertion, name = assertion_of(invariant, self._names), getattr(invariant, "__name__", "")
            source = self._source or python_for(self._scenario, self._names)
            test = pasteable_test(execution, source, assertion, name, self._names)
            breach = breach_of(invariant, name_in(self._names, invariant) or source_of(invariant))
        return Exploration(
            counterexample=execution,
            runs=self.coverage.runs,
            complete=complete,
            covered=covered,
            coverage=self.coverage,
            failure=failure,
            test=test,
            checked=[*map(source_of, self._invariants)],
            breach=breach,
        )


@brief_interrupts()
def explore(
    scenario: Scenario | Flow,
    *invariants: Invariant,
    max_faults: int | None = None,
    max_variations: int = 1,
    max_runs: int = 100_000,
    draws: int = 10,
    ordinary_runs: int = ORDINARY_RUNS,
    source: str | None = None,
    faults: FaultsArgument = True,
    inputs: Values = True,
    results: "bool | Mapping[str, Values]" = True,
    long_array: int = 10,
    max_results: int = 20,
) -> Exploration:
    """Try every combination of a few faults, the fewest first, until an invariant breaks.

    A fault is one thing that goes wrong with one attempt, such as an error or a timeout. Ordinary runs follow.

    Args:
        scenario: The scenario to search, or a flow, whose tasks then have no mocks.
        *invariants: What must hold of every execution. Each is a function of one that asserts, or returns True or
            False.
        max_faults: The most faults in one run. Left out, combinations have up to two, and ordinary runs any number.
        max_variations: How many changes to the input, to a result or to an order may come on top of the faults.
        max_runs: The most combinations to run. If there are more, there is no verdict, and a ``FlowWarning`` says so.
        draws: How many sets of random values to try it all with, if a mock's function or ``randomInt`` draws any.
        ordinary_runs: How many executions to try afterwards with the scenario's own random durations and outcomes.
        source: The Python that gives the scenario, for the tests that it writes. Left out, they read the scenario's
            file if that is beside its flow's, or else use your name for it.
        faults: What may go wrong: one ``Faults`` for every state, or a mapping from a state's name or ``"*"`` to a
            ``Faults``, or to False for none. Left out, everything that could go wrong is tried.
        inputs: The inputs to try: a list of JSON objects.
            Left out, the scenario's own are tried, with variations of them. False tries them with none.
        results: The same for what tasks return, by the name of the task. False varies no task's result.
        long_array: How many items a made-up long array has.
        max_results: How many of one mock's ``raw_results`` are tried at most.

    Returns:
        An ``Exploration``, which is true only if the search finished and found nothing.

    Raises:
        ScenarioError: If there is no invariant, or an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import at_most_once, explore
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> found = explore(orders, at_most_once("Charge"))
        >>> found.counterexample.faults
        [Fails('Charge', 'FC.InternalServerError', took_effect=True)]
    """
    space = Space(
        scenario, faults=faults, inputs=inputs, results=results, long_array=long_array, max_results=max_results
    )
    for task in space.sources:
        what = "inputs" if task is None else f"results.{task}"
        raise ScenarioError(f"{what}: explore cannot enumerate a strategy or a schema. Give a list of values.")
    judge = InvariantCheck(space, invariants, callers_names(), source)
    most = math.inf if max_faults is None else whole_number("max_faults", max_faults, 0)
    depths = 2 if max_faults is None else int(most), whole_number("max_variations", max_variations, 0)
    walk = _Walk(space, *depths, whole_number("draws", draws, 1, MOST_NUMBER + 1))
    budget, finished = whole_number("max_runs", max_runs, 1), True
    ordinary_runs = whole_number("ordinary_runs", ordinary_runs, 0, MOST_NUMBER + 1)
    for count, run in enumerate(walk):
        if count == budget:
            finished = False
            break
        if not judge.holds(space.director.run(*run)):
            return judge.report(walk.covered(finished=False))
    covered = [*walk.covered(finished), *try_ordinary_runs(space, ordinary_runs, most, judge.holds)]
    complete = finished or judge.has_counterexample
    if not complete:  # or a test that only looks for a counterexample would pass in silence
        warnings.warn(f"explore is incomplete. {covered[0]} Raise `max_runs=`.", FlowWarning, stacklevel=2)
    return judge.report(covered, complete=complete)


def combinations(space: Space, max_faults: int, max_variations: int = 0) -> Iterator[tuple[Json, Twists, int]]:
    """Yield the input, twists and number of each set of faults, fewest first. Run each before taking the next."""
    return iter(_Walk(space, max_faults, max_variations, draws=1))


class _Node(NamedTuple):
    input: Json
    twists: Twists
    openings: list[Opening]


_Level = list[list[_Node]]  # the runs with one count of faults, by their count of variations


class _Walk:
    """Yields each input, set of twists and number. Each must be run before the next, to show what it opens up."""

    def __init__(self, space: Space, max_faults: int, max_variations: int, draws: int) -> None:
        self._space, self._max_faults, self._max_variations, self._draws = space, max_faults, max_variations, draws
        self._faults = 0  # in the runs that are being tried
        self._tried: dict[int, Sequence[Twist]] = {}  # each menu that was used, by identity
        self._inputs = 0

    @property
    def _is_random(self) -> bool:
        return self._space.draws_inputs or self._space.director.chance.seen

    def __iter__(self) -> Iterator[tuple[Json, Twists, int]]:
        levels: dict[int, tuple[int, _Level]] = {}  # by number: the last count of faults that was tried, and its runs
        for self._faults in range(self._max_faults + 1):  # noqa: B020
            for number in range(self._draws):
                if number and not self._is_random:
                    break
                # The first draw may come only after some faults, and then the other numbers have to catch up.
                done, level = levels.get(number, (-1, []))
                for faults in range(done + 1, self._faults + 1):
                    level = yield from self._level(number, faults, level)
                levels[number] = self._faults, level
            if not any(any(level) for _, level in levels.values()):
                return

    def _level(self, number: int, faults: int, fewer: _Level) -> Generator[tuple[Json, Twists, int], None, _Level]:
        space = self._space
        level: _Level = []
        for variations in range(self._max_variations + 1):
            sources = [self._extended(fewer[variations], True) if faults else self._edited(number, variations)]
            sources += [self._extended(level[-1], False)] if variations else []
            level.append([])
            grows = faults < self._max_faults or variations < self._max_variations
            for input, twists in chain.from_iterable(sources):
                yield input, twists, number
                if grows:
                    level[-1].append(_Node(input, twists, space.openings(space.director.reached, twists)))
        return level

    def _edited(self, number: int, count: int) -> Iterator[tuple[Json, Twists]]:
        for example, edits in self._space.examples(number):
            found: Any = [((), example)]
            for _ in range(count):
                found = _each_edited(example, edits, found)
            for _, input in found:
                self._inputs += not number or self._space.draws_inputs
                yield input, {}

    def _extended(self, nodes: list[_Node], by_fault: bool) -> Iterator[tuple[Json, Twists]]:
        for input, twists, openings in nodes:
            for spot, kind, options in openings:
                if (kind == FAULT) == by_fault:
                    self._tried[id(options)] = options
                    for option in options:
                        yield input, {**twists, spot: option.at(spot)}

    def covered(self, finished: bool) -> list[str]:
        done = self._max_faults if finished else self._faults - 1
        variations = counted(self._max_variations, "variation")
        extent = f"Covered every combination of up to {counted(done, 'fault')} and {variations}"
        extent = extent if done >= 0 else "Covered no number of faults in full"
        if not finished:
            extent += f", and only some with {counted(self._faults, 'fault')}"
        tried: dict[str, dict[str, None]] = {}
        for twist in (twist for options in self._tried.values() for twist in options):
            tried.setdefault(twist.state, {})[_summary(twist)] = None
        lines = [f"{extent}, from {counted(self._inputs, 'input')}."]
        lines += [
            f"  {state}: {'; '.join(list(kinds)[:20])}{'; ...' * (len(kinds) > 20)}" for state, kinds in tried.items()
        ]
        if self._is_random:
            sets = counted(self._draws, "set")
            lines.append(
                f"Limited to {sets} of random draws for each of those, which may miss a rare one. Raise `draws=`."
            )
        return [*lines, *self._space.cut.values()]


def _each_edited(example: Json, edits: Any, found: Any) -> Iterator[Any]:
    return (each for made, _ in found for each in further_edits(example, edits, made))


def _summary(twist: Twist) -> str:
    if isinstance(twist, Interleaved):
        return "its tasks in turns, with no fault"
    if not isinstance(twist, InOrder):
        return twist.told()
    count = len(twist.order)
    return f"every order of {count}" if count <= ALL_ORDERS_UP_TO else f"the rotations and the reverse of {count}"
