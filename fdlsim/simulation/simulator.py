"""A scenario and a seed, ready to run any of their executions."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.interpreter.decider import FlowDecider
from fdlsim.results.execution import Execution
from fdlsim.results.record import Record
from fdlsim.results.traces import execution_of, family_of
from fdlsim.runtime.blocks import Block
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.runtime.journal import Pages
from fdlsim.runtime.runs import Decider, Run, Trace
from fdlsim.runtime.world import Director, World
from fdlsim.scenario.scenario import Scenario, as_input
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation import regrouping
from fdlsim.simulation.feeds import Progress, by_block, feeds_of, world_key
from fdlsim.simulation.turns import serve_as_recorded


class BatchResult(NamedTuple):
    """What some executions of one replication left behind."""

    replication: int
    arrivals: int
    pages: list[Pages]
    guesses: set[Guess]
    touched: set[int]
    background: Sequence[Pages] = ()  # the rows of each background flow


class SharedWorld:
    """One replication of a world with arrivals, about to run. Each list has the scenario's own flow first.

    Attributes:
        runs: Each flow's executions. A caller may put an iterator that watches them in their place.
    """

    def __init__(
        self, worlds: list[World], times: list[Iterator[float]], runs: list[Iterator[Run]], count: int
    ) -> None:
        self.worlds, self.times, self.runs, self.count = worlds, times, runs, count

    def run(self, until: float | None) -> None:
        for world, times, runs in zip(self.worlds, self.times, self.runs, strict=True):
            world.expect(times, runs, until, beside=world.host is not None and until is None)
        self.worlds[0].clock.run()


class Simulator:
    """Keeps its compiled flow and its draws between calls, so that running one execution again is cheap.

    A ``director`` answers in place of chance, as in property tests and replay.
    """

    def __init__(self, scenario: Scenario, seed: int = 0, director: Director | None = None) -> None:
        self.scenario, self.seed, self.director = scenario, seed, director
        self._feeds = feeds_of(scenario, seed)
        self._idle: tuple[World, Decider] | None = None
        self._last_block: tuple[int, Block] | None = None
        self.guesses: set[Guess] = set()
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
        self,
        number: int,
        replication: int,
        input: Json = None,
        until: float | None = None,
        trace: Trace | None = None,
        block: Block | None = None,
    ) -> tuple[Run, Pages]:
        """Return the finished run and its rows.

        ``trace`` is one to fill, for a caller that follows it as it goes. ``block`` gives other draws than the seed's.
        """
        world, decider = self._take_world()
        block = self._block_with(replication, number) if block is None else block
        (given,) = self._feeds[0].inputs(block, [number]) if input is None else [as_input(input)]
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
        for own in by_block(numbers):
            world.run_alone(self._feeds[0].runs(world, decider, replication, own, progress), until)
            pages.append(world.journal.take())
        self._idle = world, decider
        return BatchResult(replication, len(numbers), pages, self.guesses, self.touched)

    @seldom_collecting()
    def together(
        self, replication: int, n: int | None, until: float | None, progress: Progress | None = None
    ) -> BatchResult:
        """Run one replication of a world with arrivals."""
        shared = self.shared_world(replication, n, until, progress)
        journal, runs = shared.worlds[0].journal, shared.runs[0]
        slices: list[Pages] = []

        def in_slices() -> Iterator[Iterator[Run]]:
            for first in range(0, shared.count, regrouping.PART):
                if first:
                    slices.append(journal.take())
                yield islice(runs, regrouping.PART)

        shared.runs[0] = chain.from_iterable(in_slices())
        shared.run(until)
        slices.append(journal.take())
        pages, background = regrouping.by_arrival(slices), [world.journal.take() for world in shared.worlds[1:]]
        return BatchResult(replication, shared.count, pages, self.guesses, self.touched, background)

    def trace_apart(self, family: Record, until: float | None, flow: int = 0) -> tuple[Run, Pages]:
        """Run one arrival of a shared world without the others, giving it capacity when its record says that it had it.

        ``flow`` is 0 for the scenario's own, 1 for the first in the background, and so on.
        """
        replication, arrival = family.parts[0].replication, family.rows("executions")
        number = int(arrival["execution"][0])
        host = self._new_world(shared=True)
        serve_as_recorded(host.facilities, family)
        host.begin(world_key(self.seed, replication))
        world = self._beside(host, flow) if flow else host
        (run,) = self._feeds[flow].runs(world, _decider_in(world), replication, [number])
        run.trace, run.started = Trace(), float(arrival["start"][0])
        # A run that strays from its record might otherwise wait a year for a turn that never comes.
        horizon = min(float(arrival["end"].max()) + 1, math.inf if until is None else until)
        world.expect(iter([run.started]), iter([run]), horizon)
        world.clock.run()
        return run, world.journal.take()

    def trace_together(
        self, number: int, replication: int, n: int | None, until: float | None, flow: int = 0
    ) -> tuple[Run, Pages]:
        """Run a replication again, as far as it takes to see all of one arrival, whose payloads are kept."""
        shared = self.shared_world(replication, n, until)
        traced: list[Run] = []

        def tracing(runs: Iterator[Run]) -> Iterator[Run]:
            for run in runs:
                if run.number == number:
                    run.trace = Trace()
                    traced.append(run)
                elif traced and not run.number % 64 and all(map(_is_over, family_of(traced[0]))):
                    raise _Enough
                yield run

        shared.runs[flow] = tracing(shared.runs[flow])
        with contextlib.suppress(_Enough):
            shared.run(until)
        return traced[0], shared.worlds[flow].journal.take()

    def shared_world(
        self, replication: int, n: int | None, until: float | None, progress: Progress | None = None
    ) -> SharedWorld:
        own, *others = self._feeds
        times = own.times(replication, n, until)
        if n is not None and until is None and len(times) < n:
            message = f"`n=` is {n:,}, but the scenario's arrivals end after {len(times):,}. Leave it out."
            raise ScenarioError(message)
        host = self._new_world(shared=True)
        host.begin(world_key(self.seed, replication))
        runs = own.runs(host, _decider_in(host), replication, range(len(times)), progress)
        shared = SharedWorld([host], [iter(times)], [runs], len(times))
        for flow, feed in enumerate(others, 1):
            shared.worlds.append(world := self._beside(host, flow))
            shared.times.append(feed.all_times(replication, until))
            shared.runs.append(feed.all_runs(world, _decider_in(world), replication))
        return shared

    def _take_world(self) -> tuple[World, Decider]:
        """Take the world for executions that are alone. One that an exception has left half-run is never put back."""
        idle, self._idle = self._idle, None
        return idle or (world := self._new_world(shared=False), _decider_in(world))

    def _new_world(self, shared: bool) -> World:
        return World(self.scenario, shared=shared, director=self.director, guesses=self.guesses, touched=self.touched)

    def _beside(self, host: World, flow: int) -> World:
        return World(self._feeds[flow].scenario, shared=True, guesses=self.guesses, host=host)

    def _block_with(self, replication: int, number: int) -> Block:
        """Return a block that holds one execution. Those that are asked for in turn share their draws."""
        last = self._last_block[1] if self._last_block and self._last_block[0] == replication else None
        if last is not None and last.start <= number < last.stop:
            return last
        count = _DRAWN_AHEAD if last is not None and number == last.stop else 1
        self._last_block = replication, self._feeds[0].block(replication, range(number, number + count))
        return self._last_block[1]


_DRAWN_AHEAD = 256  # executions


def _decider_in(world: World) -> Decider:
    flow = world.scenario.flow
    decider: Decider = FlowDecider(world, flow) if isinstance(flow, Flow) else flow.decider_in(world)
    return decider


class _Enough(Exception):
    pass


def _is_over(run: Run) -> bool:
    assert run.trace is not None
    return not run.is_open and not any(attempt.working for attempt in run.trace.attempts)
