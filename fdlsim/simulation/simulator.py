"""A scenario and a seed, ready to run any of their executions."""

import bisect
import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from fdlsim.common.errors import Problem
from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.interpreter.decider import FlowDecider
from fdlsim.results.execution import Execution
from fdlsim.results.record import Record
from fdlsim.results.traces import execution_of, family_of
from fdlsim.runtime.blocks import BLOCK, Block
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.runtime.journal import Pages
from fdlsim.runtime.runs import Decider, Run, Trace
from fdlsim.runtime.world import Director, World
from fdlsim.scenario import draws
from fdlsim.scenario.scenario import Scenario, as_input
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation import regrouping
from fdlsim.simulation.turns import serve_as_recorded

Progress = Callable[[int], object]


class BatchResult(NamedTuple):
    """What some executions of one replication left behind."""

    replication: int
    arrivals: int
    pages: list[Pages]
    guesses: set[Problem]
    touched: set[int]


class Simulator:
    """Keeps its compiled flow and its draws between calls, so that running one execution again is cheap.

    A ``director`` answers in place of chance, as in property tests and replay.
    """

    def __init__(self, scenario: Scenario, seed: int = 0, director: Director | None = None) -> None:
        self.scenario, self.seed, self.director = scenario, seed, director
        self._idle: tuple[World, Decider] | None = None
        self._last_block: tuple[int, Block] | None = None
        self.guesses: set[Problem] = set()
        self.touched: set[int] = set()

    def __reduce__(self) -> tuple[object, ...]:
        # A copy starts with no world of its own, which could be neither pickled nor shared.
        return Simulator, (self.scenario, self.seed, self.director)

    def run(
        self, number: int = 0, replication: int = 0, *, input: Json = None, until: float | None = None
    ) -> Execution:
        """Run one execution alone from second 0, keeping its payloads. ``input`` replaces the scenario's."""
        run, pages = self.trace_alone(number, replication, input, until)
        execution = execution_of(run, replication, functools.partial(Record.of, [(replication, pages)]), number + 1)
        run.trace = None  # its attempts refer to it, and would be left for the cycle collector
        return execution

    def trace_alone(
        self, number: int, replication: int, input: Json = None, until: float | None = None, trace: Trace | None = None
    ) -> tuple[Run, Pages]:
        """Return the finished run and its rows. ``trace`` is one to fill, for a caller that follows it as it goes."""
        world, decider = self._take_world()
        block = self._block_with(replication, number)
        (given,) = self._inputs(block, [number]) if input is None else [as_input(input)]
        run = Run(world, decider, number, given, block, number - block.start)
        run.trace = Trace() if trace is None else trace
        world.run_alone([run], until)
        self._idle = world, decider
        return run, world.journal.take()

    @seldom_collecting()
    def alone(
        self, replication: int, numbers: Sequence[int], until: float | None = None, progress: Progress | None = None
    ) -> BatchResult:
        """Run executions that each have a world to themselves. Their ``numbers`` rise."""
        world, decider = self._take_world()
        pages = []
        for own in _by_block(numbers):
            for runs in self._runs(world, decider, replication, own, progress):
                world.run_alone(runs, until)
            pages.append(world.journal.take())
        self._idle = world, decider
        return BatchResult(replication, len(numbers), pages, self.guesses, self.touched)

    @seldom_collecting()
    def together(
        self, replication: int, n: int | None, until: float | None, progress: Progress | None = None
    ) -> BatchResult:
        """Run one replication of a world with arrivals."""
        world, times, runs = self._shared_world(replication, n, until, progress)
        slices: list[Pages] = []

        def in_slices() -> Iterator[Iterator[Run]]:
            for first in range(0, len(times), regrouping.PART):
                if first:
                    slices.append(world.journal.take())
                yield islice(runs, regrouping.PART)

        world.run_together(iter(times), chain.from_iterable(in_slices()), until)
        slices.append(world.journal.take())
        return BatchResult(replication, len(times), regrouping.by_arrival(slices), self.guesses, self.touched)

    def trace_apart(self, family: Record, until: float | None) -> tuple[Run, Pages]:
        """Run one arrival of a shared world without the others, giving it workers when its record says it had them."""
        replication, arrival = family.parts[0].replication, family.rows("executions")
        number = int(arrival["execution"][0])
        world, decider = self._new_world(shared=True, served_as=family)
        world.begin(world_key(self.seed, replication))
        traced = []

        def arriving() -> Iterator[Run]:
            for run in chain.from_iterable(self._runs(world, decider, replication, [number], None)):
                run.trace = Trace()
                traced.append(run)
                yield run

        # A run that strays from its record might otherwise wait a year for a turn that never comes.
        horizon = min(float(arrival["end"].max()) + 1, math.inf if until is None else until)
        world.run_together(iter([float(arrival["start"][0])]), arriving(), horizon)
        return traced[0], world.journal.take()

    def trace_together(self, number: int, replication: int, n: int | None, until: float | None) -> tuple[Run, Pages]:
        """Run a replication again, as far as it takes to see all of one arrival, whose payloads are kept."""
        world, times, runs = self._shared_world(replication, n, until, None)
        traced: list[Run] = []

        def tracing() -> Iterator[Run]:
            for run in runs:
                if run.number == number:
                    run.trace = Trace()
                    traced.append(run)
                elif traced and not run.number % 64 and all(map(_is_over, family_of(traced[0]))):
                    raise _Enough
                yield run

        with contextlib.suppress(_Enough):
            world.run_together(iter(times), tracing(), until)
        return traced[0], world.journal.take()

    def _shared_world(
        self, replication: int, n: int | None, until: float | None, progress: Progress | None
    ) -> tuple[World, list[float], Iterator[Run]]:
        scenario = self.scenario
        assert scenario.arrivals is not None
        key = world_key(self.seed, replication)
        times: list[float] = scenario.arrivals.times(n, until, key, scenario.start).tolist()
        if n is not None and until is None and len(times) < n:
            raise ScenarioError(f"`n=` is {n:,}, but the scenario's arrivals end after {len(times):,}. Leave it out.")
        world, decider = self._new_world(shared=True)
        world.begin(key)
        blocks = _by_block(range(len(times)))
        batches = (runs for own in blocks for runs in self._runs(world, decider, replication, own, progress))
        return world, times, chain.from_iterable(batches)

    def _take_world(self) -> tuple[World, Decider]:
        """Take the world for executions that are alone. One that an exception has left half-run is never put back."""
        idle, self._idle = self._idle, None
        return idle or self._new_world(shared=False)

    def _new_world(self, shared: bool, served_as: Record | None = None) -> tuple[World, Decider]:
        world = World(self.scenario, shared=shared, director=self.director, guesses=self.guesses, touched=self.touched)
        if served_as is not None:
            serve_as_recorded(world, served_as)
        flow = self.scenario.flow
        return world, FlowDecider(world, flow) if isinstance(flow, Flow) else flow.decider_in(world)

    def _block(self, replication: int, numbers: Sequence[int]) -> Block:
        return Block(self.seed, replication, numbers[0], numbers[-1] + 1, self.scenario.correlation)

    def _block_with(self, replication: int, number: int) -> Block:
        """Return a block that holds one execution. Those that are asked for in turn share their draws."""
        last = self._last_block[1] if self._last_block and self._last_block[0] == replication else None
        if last is not None and last.start <= number < last.stop:
            return last
        count = _DRAWN_AHEAD if last is not None and number == last.stop else 1
        self._last_block = replication, self._block(replication, range(number, number + count))
        return self._last_block[1]

    def _runs(
        self, world: World, decider: Decider, replication: int, numbers: Sequence[int], progress: Progress | None
    ) -> Iterator[Iterator[Run]]:
        """Yield one block's executions in batches."""
        block = self._block(replication, numbers)
        inputs = iter(self._inputs(block, numbers))
        for first in range(0, len(numbers), _PROGRESS_STEP):
            batch = numbers[first : first + _PROGRESS_STEP]
            yield world.runs_of(decider, block, batch, inputs)
            if progress is not None:
                progress(len(batch))

    def _inputs(self, block: Block, numbers: Sequence[int]) -> Iterable[Json]:
        given, weights = self.scenario.input, self.scenario.input_weights
        if callable(given):
            return (_drawn_input(given, number, block.keys[number - block.start]) for number in numbers)
        if weights is not None:
            totals = np.cumsum(weights)
            picks = totals.searchsorted(block.shares("input") * totals[-1]).tolist()
            return [given[picks[number - block.start]] for number in numbers]
        if isinstance(given, list):
            return [given[number % len(given)] for number in numbers]
        return [given] * len(numbers)


_PROGRESS_STEP = 64
_DRAWN_AHEAD = 256  # executions


def world_key(seed: int, replication: int) -> int:
    """Return what keys the arrivals and recurring faults of a shared world."""
    return draws.salt_of(seed, replication, "world")


def _by_block(numbers: Sequence[int]) -> Iterator[Sequence[int]]:
    """Split rising numbers into groups that are close enough to share their draws."""
    first = 0
    while first < len(numbers):
        stop = bisect.bisect_left(numbers, numbers[first] + BLOCK, first)
        yield numbers[first:stop]
        first = stop


class _Enough(Exception):
    pass


def _is_over(run: Run) -> bool:
    assert run.trace is not None
    return not run.is_open and not any(attempt.working for attempt in run.trace.attempts)


def _drawn_input(function: Callable[..., Json], number: int, key: int) -> Json:
    try:
        drawn = function(draws.generator(key, "input"))
    except Exception as bug:
        bug.add_note(f"Raised by the input function, for execution {number}.")
        raise
    try:
        return as_input(drawn)
    except ValueError as error:
        raise ScenarioError([(("input",), f"for execution {number}: {error}")]) from None
