"""A node for each kind of state. Those for Parallel and Map are in ``containers``."""

from fdlsim.common.values import Json
from fdlsim.fdl import model
from fdlsim.interpreter.flow_setup import FlowSetup
from fdlsim.interpreter.forks import Fork
from fdlsim.interpreter.nodes import Node, Position
from fdlsim.interpreter.pauses import Pause
from fdlsim.interpreter.requests import Caller, Seconds
from fdlsim.interpreter.runner import ScopeRunner
from fdlsim.interpreter.shaping import evaluator
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.clock import latest
from fdlsim.runtime.journal import SUCCEEDED
from fdlsim.runtime.outcomes import Error


class PassNode(Node):
    """A Pass, or a Succeed, which is one that nothing follows."""

    def work(self, runner: ScopeRunner) -> object:
        return runner.result_of_no_work


class FailNode(Node):
    def __init__(self, setup: FlowSetup, state: model.Fail, position: Position) -> None:
        super().__init__(setup, state, position)
        guess = self.guess(
            "an enclosing Retry or Catch can handle a Fail state, though CloudFlow may end the execution"
        )
        self._error = Error(state.code, state.cause, guess=None if position.top_level else guess)

    def work(self, runner: ScopeRunner) -> object:
        return self._error


class WaitNode(Node):
    def __init__(self, setup: FlowSetup, state: model.Wait, position: Position) -> None:
        super().__init__(setup, state, position)
        self._seconds = Seconds(state.seconds)

    def work(self, runner: ScopeRunner) -> object:
        return Pause(runner).begin(self._seconds.at(runner))


class TaskNode(Node):
    def __init__(self, setup: FlowSetup, state: model.Task, position: Position) -> None:
        super().__init__(setup, state, position)
        self._caller = Caller(setup, state, state.request)
        self._result_check = setup.size_check(f"the result of {state.name!r}")
        self.attempt_events = self._caller.events
        self.submits = self._caller.submits
        # Most visits are one attempt from start to end, and its row says all there is to say.
        self.is_implied = True
        self.needs_row = setup.has_overhead

    def work(self, runner: ScopeRunner) -> object:
        return self._caller.call(runner, runner)

    def hand_on(self, runner: ScopeRunner, result: Json) -> Json:
        attempt = runner.awaited
        assert isinstance(attempt, Attempt)
        if attempt.result_size > self._result_check.limit:
            self._result_check.passed(result)
        if self.shape_output is None and not isinstance(result, dict):
            runner.guessed(self.guess("a result that is no JSON object is handed on as it is"))
        return super().hand_on(runner, result)

    def was_retried(self, runner: ScopeRunner) -> None:
        if runner.clock.now > latest(runner.entered + runner.timeout):
            runner.guessed(self.guess("a Timeout applies to each attempt, not to all of them together"))


class Option:
    """One way out of a Choice.

    Attributes:
        scope: The position of its nested steps among the Choice's scopes, or -1 if it has none.
    """

    def __init__(self, setup: FlowSetup, option: model.Option, position: int, scope: int) -> None:
        self.condition = None if option.condition is None else evaluator(setup, option.condition)
        self.position = position
        self.scope = scope
        self.note = setup.world.journal.note(SUCCEEDED, None, position)


class ChoiceNode(Node):
    def __init__(self, setup: FlowSetup, state: model.Choice, position: Position) -> None:
        super().__init__(setup, state, position)
        self._choice = state
        self._programs = position.programs
        self._options = [
            Option(setup, option, at, -1 if option.scope is None else state.scopes.index(option.scope))
            for at, option in enumerate(state.options)
        ]
        self._targets: list[Node | None] = []

    def link(self, siblings: dict[str | None, Node | None]) -> None:
        super().link(siblings)
        self._targets = [siblings[option.next] for option in self._choice.options]

    def work(self, runner: ScopeRunner) -> object:
        option = self._choose(runner)
        runner.following, runner.note = self._targets[option.position], option.note
        if option.scope < 0:
            return runner.result_of_no_work
        steps = runner.scope.branches(self.slot, self._programs, have_rows=False)[option.scope]
        return Fork(runner, [steps], [runner.input], 1).begin()

    def join(self, outputs: list[Json]) -> Json:
        return outputs[0]

    def _choose(self, runner: ScopeRunner) -> Option:
        taken, trace = -1, runner.run.trace
        try:
            taken = self._first_that_holds(runner)
        finally:
            if trace is not None and trace.on_choice is not None:
                trace.on_choice(self._choice, taken, runner)
        return self._options[taken]

    def _first_that_holds(self, runner: ScopeRunner) -> int:
        for option in self._options:
            if option.condition is None or option.condition.apply(runner):
                return option.position
        raise AssertionError("a Choice always ends with a default")
