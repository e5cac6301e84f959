"""The executions of one scenario under one seed: their draws, their inputs, and when they arrive."""

import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count

import numpy as np

from fdlsim.common.values import Json
from fdlsim.runtime.blocks import BLOCK, Block
from fdlsim.runtime.runs import Decider, Run
from fdlsim.runtime.world import World
from fdlsim.scenario import draws
from fdlsim.scenario.scenario import Scenario, as_input
from fdlsim.scenario.schema import ScenarioError

Progress = Callable[[int], object]

_PROGRESS_STEP = 64


class Feed:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed = scenario, seed

    def times(self, replication: int, n: int | None, until: float | None) -> list[float]:
        """Return when the first ``n`` arrive, or all that do before ``until``."""
        scenario = self.scenario
        assert scenario.arrivals is not None
        times: list[float] = scenario.arrivals.times(
            n, until, world_key(self.seed, replication), scenario.start
        ).tolist()
        return times

    def all_times(self, replication: int, until: float | None) -> Iterator[float]:
        """Yield when each arrives, for as long as anyone asks."""
        known, wanted = 0, BLOCK
        while len(times := self.times(replication, wanted, until)) > known:
            yield from times[known:]
            known, wanted = len(times), 2 * wanted

    def block(self, replication: int, numbers: Sequence[int]) -> Block:
        return Block(self.seed, replication, numbers[0], numbers[-1] + 1, self.scenario.correlation)

    def runs(
        self, world: World, decider: Decider, replication: int, numbers: Sequence[int], progress: Progress | None = None
    ) -> Iterator[Run]:
        """Return the executions of these rising numbers. Each is made as it is taken, which is when it starts."""
        batches = (self._batches(world, decider, replication, own, progress) for own in by_block(numbers))
        return chain.from_iterable(chain.from_iterable(batches))

    def all_runs(self, world: World, decider: Decider, replication: int) -> Iterator[Run]:
        blocks = (range(first, first + BLOCK) for first in count(0, BLOCK))
        return chain.from_iterable(self.runs(world, decider, replication, numbers) for numbers in blocks)

    def _batches(
        self, world: World, decider: Decider, replication: int, numbers: Sequence[int], progress: Progress | None
    ) -> Iterator[Iterator[Run]]:
        block = self.block(replication, numbers)
        inputs = iter(self.inputs(block, numbers))
        for first in range(0, len(numbers), _PROGRESS_STEP):
            batch = numbers[first : first + _PROGRESS_STEP]
            yield world.runs_of(decider, block, batch, inputs)
            if progress is not None:
                progress(len(batch))

    def inputs(self, block: Block, numbers: Sequence[int]) -> Iterable[Json]:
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


def feeds_of(scenario: Scenario, seed: int) -> list[Feed]:
    """Return the scenario's own feed, and then one for each of its background flows."""
    others = enumerate(scenario.background)
    return [Feed(scenario, seed), *(Feed(each, draws.salt_of(seed, "background", k)) for k, each in others)]


def world_key(seed: int, replication: int) -> int:
    """Return what keys the arrivals and recurring faults of a shared world."""
    return draws.salt_of(seed, replication, "world")


def by_block(numbers: Sequence[int]) -> Iterator[Sequence[int]]:
    """Split rising numbers into groups that are close enough to share their draws."""
    first = 0
    while first < len(numbers):
        stop = bisect.bisect_left(numbers, numbers[first] + BLOCK, first)
        yield numbers[first:stop]
        first = stop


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
