"""Trying every combination of a few faults, and the report of any search for a counterexample."""

import math
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Unpack

from fdlsim.common.display import Shown
from fdlsim.common.errors import FlowWarning
from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import whole_number
from fdlsim.testing.coverage import Coverage
from fdlsim.testing.directing import MOST_NUMBER, DirectedExecution, Twists
from fdlsim.testing.explaining import assertion_of, callers_names, name_in, pasteable_test, story
from fdlsim.testing.ordering import ALL_ORDERS_UP_TO
from fdlsim.testing.sampled import ORDINARY_RUNS, try_ordinary_runs
from fdlsim.testing.space import FAULT, Opening, Options, Space, further_edits
from fdlsim.testing.twists import InOrder, Interleaved, Twist
from fdlsim.testing.verdicts import Invariant, require_invariants, source_of, verify


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exploration(Shown):
    """What ``explore`` or ``search`` found. It is true only if the search finished and found nothing.

    Attributes:
        complete: False if the budget ran out before there was a verdict.
        covered: Sentences that say what was tried.
        failure: Why the counterexample is one.
        test: A pytest test that reproduces the counterexample.
    """

    counterexample: DirectedExecution | None
    runs: int
    complete: bool
    covered: Sequence[str]
    coverage: Coverage
    failure: str = ""
    test: str = ""

    def __bool__(self) -> bool:
        return self.complete and self.counterexample is None

    def assert_holds(self) -> None:
        """Raise AssertionError, with this whole report, on a counterexample or an incomplete search."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(repr(self))

    def __str__(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        runs = f"{self.runs:,} run{'s' * (self.runs != 1)}"
        if self.counterexample is not None:
            return f"Counterexample after {runs}: {self.failure}\n\n{story(self.counterexample)}\n\n{self.test}"
        verdict = f"No counterexample in {runs}." if self.complete else f"INCOMPLETE: stopped after {runs}."
        return "\n".join([verdict, *self.covered, repr(self.coverage)])


class InvariantCheck:
    """Asks the invariants about each run, and keeps what a report needs."""

    def __init__(self, space: Space, invariants: Sequence[Invariant], names: Mapping[str, Any]) -> None:
        self._invariants, self._names = require_invariants(invariants), names
        self.scenario_source = name_in(names, space.scenario)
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
        execution, failure, test = None, "", ""
        if self._broken is not None:
            execution, invariant, failure = self._broken
            assertion, name = assertion_of(invariant, self._names), getattr(invariant, "__name__", "")
            test = pasteable_test(execution, self.scenario_source, assertion, name)
        return Exploration(
            counterexample=execution,
            runs=self.coverage.runs,
            complete=complete,
            covered=covered,
            coverage=self.coverage,
            failure=failure,
            test=test,
        )


def explore(
    scenario: Scenario | Flow,
    *invariants: Invariant,
    max_faults: int | None = None,
    max_variations: int = 1,
    max_runs: int = 100_000,
    draws: int = 10,
    ordinary_runs: int = ORDINARY_RUNS,
    source: str | None = None,
    **options: Unpack[Options],
) -> Exploration:
    """Try every combination of a few faults, fewest first, and then ordinary runs, until an invariant breaks.

    Args:
        max_faults: The most in any one run. Left out, combinations have up to two, and ordinary runs any number.
        max_variations: How many changes to the input, to a result or to an order may come on top of the faults.
        max_runs: The budget for combinations. If it runs out, the report is incomplete, and a warning says so.
        draws: How many sets of random draws to try it all with, if a function or ``randomInt`` draws any.
        ordinary_runs: How many to try with the scenario's own random durations and outcomes.
        source: The Python that gives the scenario, for the printed test. By default, the caller's name for it.
    """
    space = Space(scenario, **options)
    for task in space.sources:
        what = "inputs" if task is None else f"results.{task}"
        raise ScenarioError(f"{what}: explore cannot enumerate a strategy or a schema. Give a list of values.")
    judge = InvariantCheck(space, invariants, callers_names())
    judge.scenario_source = source or judge.scenario_source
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
    report = judge.report(covered, complete=finished or judge.has_counterexample)
    if not report.complete:
        warnings.warn(f"explore is incomplete. {covered[0]} Raise `max_runs=`.", FlowWarning, stacklevel=2)
    return report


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
        variations = _counted(self._max_variations, "variation")
        extent = f"Covered every combination of up to {_counted(done, 'fault')} and {variations}"
        extent = extent if done >= 0 else "Covered no number of faults in full"
        if not finished:
            extent += f", and only some with {_counted(self._faults, 'fault')}"
        tried: dict[str, dict[str, None]] = {}
        for twist in (twist for options in self._tried.values() for twist in options):
            tried.setdefault(twist.state, {})[_summary(twist)] = None
        lines = [f"{extent}, from {_counted(self._inputs, 'input')}."]
        lines += [
            f"  {state}: {'; '.join(list(kinds)[:20])}{'; ...' * (len(kinds) > 20)}" for state, kinds in tried.items()
        ]
        if self._is_random:
            sets = _counted(self._draws, "set")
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


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
