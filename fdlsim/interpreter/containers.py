"""The kinds of state that run other scopes side by side: Parallel and Map."""

from collections.abc import Callable

from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json
from fdlsim.fdl import model
from fdlsim.interpreter.distributed import DistributedFork
from fdlsim.interpreter.flow_setup import FlowSetup
from fdlsim.interpreter.forks import Fork
from fdlsim.interpreter.memos import Memo
from fdlsim.interpreter.nodes import Node, Position
from fdlsim.interpreter.requests import Caller
from fdlsim.interpreter.runner import ScopeRunner, error_of
from fdlsim.interpreter.shaping import Evaluated
from fdlsim.runtime.outcomes import Error, Waiter


class Container(Node):
    """It remembers its joined results, so that what is made of them can be remembered in turn."""

    def __init__(
        self, setup: FlowSetup, state: model.State, position: Position, join: Callable[[list[Json]], Json], room: int
    ) -> None:
        super().__init__(setup, state, position)
        self.programs = position.programs
        self._join = join
        self._joined = Memo(room)

    def join(self, outputs: list[Json]) -> Json:
        if not self._joined.pays:
            return self._join(outputs)
        entry = self._joined.find(outputs)
        return self._joined.keep(outputs, self._join(outputs)) if entry is None else entry.result

    def will_retry(self, runner: ScopeRunner) -> None:
        runner.guessed(self.guess("a Retry repeats every branch or item, those that succeeded too"))


class ParallelNode(Container):
    def __init__(self, setup: FlowSetup, state: model.Parallel, position: Position) -> None:
        super().__init__(setup, state, position, state.join, setup.memo_room)

    def work(self, runner: ScopeRunner) -> object:
        branches = runner.scope.branches(self.slot, self.programs, have_rows=True)
        return Fork(runner, branches, [runner.input] * len(branches), len(branches)).begin()


class MapNode(Container):
    def __init__(self, setup: FlowSetup, state: model.Map, position: Position) -> None:
        room = setup.memo_room if state.child_mode is None else 0  # a distributed Map's results are too large to keep
        super().__init__(setup, state, position, state.join, room)
        self._map = state
        self._items = None if state.items is None else Evaluated(state.items)
        self._reader = None if state.reader is None else Caller(setup, state, state.reader)
        if self._reader is not None:
            self.attempt_events, self.submits = self._reader.events, self._reader.submits

    def work(self, runner: ScopeRunner) -> object:
        if self._reader is not None:
            return self._reader.call(runner, Reading(self, runner))
        assert self._items is not None
        return self.fan_out(runner, self._items.apply(runner))

    def fan_out(self, runner: ScopeRunner, items: Json) -> object:
        state = self._map
        inputs = state.arrange(runner, items).copy()
        iterations = runner.scope.iterations(self.slot, self.programs[0], len(inputs), state.child_mode or "")
        if state.child_mode is not None:
            return DistributedFork(runner, state, iterations, inputs).begin()
        return Fork(runner, iterations, inputs, state.concurrency or len(inputs)).begin()


class Reading(Waiter):
    """Waits for the items of a Map's ItemReader."""

    def __init__(self, node: MapNode, runner: ScopeRunner) -> None:
        self._node = node
        self._runner = runner

    def resume(self, outcome: object) -> None:
        self._runner.resume(outcome if isinstance(outcome, Error) else self._fan_out(outcome))

    def _fan_out(self, items: Json) -> object:
        try:
            return self._node.fan_out(self._runner, items)
        except EvaluationError as raised:
            return error_of(raised)
