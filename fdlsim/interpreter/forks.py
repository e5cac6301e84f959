"""Fan-out: the branches of a Parallel and the iterations of a Map, each with a runner of its own."""

from fdlsim.common.values import Json
from fdlsim.interpreter.runner import ScopeOwner, ScopeRunner
from fdlsim.interpreter.scopes import ScopeInstance
from fdlsim.runtime.clock import Awaited
from fdlsim.runtime.journal import ABORTED
from fdlsim.runtime.outcomes import LATER, Error
from fdlsim.runtime.runs import NOTHING, Context


class Fork(Awaited, ScopeOwner):
    """Runs one scope for each input, ``width`` at a time. The first error aborts the rest.

    Attributes:
        data: The input of each scope, which its output replaces.
    """

    def __init__(self, parent: ScopeRunner, scopes: list[ScopeInstance], data: list[Json], width: int) -> None:
        self.parent = parent
        self.data = data
        self._scopes = scopes
        self._width = width
        self._runners: list[ScopeRunner | None] = [None] * len(data)
        self._started = self._running = 0
        self._is_starting = False
        self._error: Error | None = None
        director = parent.run.world.director
        self._order = None if director is None else director.order(parent.run, parent.node.state.name, len(data))

    def begin(self) -> object:
        """Return the joined outputs or an Error, or LATER if the parent will be resumed with one."""
        self.parent.awaited = self
        return self._advance()

    def finished(self, runner: ScopeRunner, outcome: object) -> None:
        self._runners[runner.place] = None
        self._running -= 1
        if isinstance(outcome, Error):
            self._fail(outcome)
        else:
            self.data[runner.place] = outcome
        # A scope that ends as it starts leaves the rest to the loop that started it, or the stack would grow with each.
        if not self._is_starting:
            self.parent.resume(self._advance())

    def abandon(self, outcome: str) -> None:
        self._abort_runners(outcome)
        self.close()

    def context_for(self, place: int) -> Context:
        return self.parent.context

    def runner_at(self, place: int) -> ScopeRunner | None:
        return self._runners[place]

    def close(self) -> None:
        """No scope is running any longer, and none will start."""

    def _advance(self) -> object:
        self._is_starting = True
        while self._error is None and self._running < self._width and self._started < len(self.data):
            self._start(self._order[self._started] if self._order else self._started)
        self._is_starting = False
        if self._running:
            return LATER
        self.close()
        return self.parent.node.join(self.data) if self._error is None else self._error

    def _start(self, place: int) -> None:
        self._started += 1
        self._running += 1
        parent, given = self.parent, self.data[place]
        runner = ScopeRunner(self, place, self._scopes[place], parent.run, self.context_for(place), given)
        self._runners[place] = runner
        runner.begin(NOTHING if parent.node.setup.accumulates else given)

    def _fail(self, error: Error) -> None:
        self._error = error
        if self._running and not error.fatal:
            guess = self.parent.node.guess("a failure aborts the other branches or items at once")
            self.parent.guessed(guess)
        self._abort_runners(ABORTED)

    def _abort_runners(self, outcome: str) -> None:
        for runner in self._runners:
            if runner is not None:
                runner.abort(outcome)
        self._runners.clear()
        self._running = 0
