"""The call object that a mock's functions receive. It is public, so it is never compiled."""

from typing import Any, cast

import numpy as np
import simpy

from fdlsim.common import values
from fdlsim.common.values import Json
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.journal import CallSite
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws
from fdlsim.scenario.schema import ScenarioError, as_json


def token_of(run: Run, site: CallSite) -> str:
    return draws.entropy(run.key + site.salt, "token", 16).hex()


class Call:
    """One attempt of a task, as a mock's function sees it. fdlsim makes it, and passes it to your function.

    The function must depend only on its call, and not on the real clock, ``uuid4()`` or other executions. Draw from
    ``rng``, and keep state in ``store`` or ``world``. To check that, a simulation runs a few executions twice.

    Example:
        >>> import fdlsim as fs
        >>> def ship(call: fs.Call) -> dict[str, str]:
        ...     return {"parcel": f"{call.input['order']}/{call.attempt}"}
        >>> order = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.run(order.vary({"activities.Ship.returns": ship})).output
        {'shipped': True, 'parcel': 'A-1001/1'}
    """

    _input: Json = None
    _parameters: Json = None
    _rng: np.random.Generator | None = None

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    @property
    def input(self) -> Json:
        """The payload that the function would receive. It is a copy, so a mock may change it."""
        if self._input is None:
            self._input = self._attempt.copy_of_payload()
        return self._input

    @property
    def parameters(self) -> Json:
        """The whole request, of which ``input`` is a part. It is a copy too."""
        if self._parameters is None:
            self._parameters = values.copy(self._attempt.parameters)
        return self._parameters

    @property
    def execution(self) -> int:
        """The number of the arrival, which its child executions share."""
        run = self._attempt.run
        return run.block.start + run.row

    @property
    def state(self) -> str:
        """The task's name."""
        return self._attempt.site.label.state

    @property
    def item(self) -> tuple[int, ...]:
        """The index in each enclosing Map, outermost first."""
        return self._attempt.site.item

    @property
    def visit(self) -> int:
        """Counts the visits to this task for this item, from 1. A loop makes a new visit."""
        return self._attempt.site.visit

    @property
    def attempt(self) -> int:
        """Counts the attempts of this visit, from 1. A retry makes a new attempt."""
        return self._attempt.site.attempt

    @property
    def now(self) -> float:
        """Virtual seconds: the start of the work in a ``duration`` function, and its end in ``returns``."""
        return self._attempt.clock.now

    @property
    def store(self) -> dict[Any, Any]:
        """A dict that all mocks of this execution share."""
        return self._attempt.run.store

    @property
    def env(self) -> simpy.Environment:
        """The SimPy environment of this execution's world."""
        return self._attempt.clock.env

    @property
    def world(self) -> Any:
        """What the scenario's ``world`` function built. All the executions in one world share it."""
        resources = self._attempt.run.world.facilities.resources
        if resources is None:
            raise ScenarioError("world: is needed for call.world. Give a function of the SimPy env that returns it")
        return resources

    @property
    def token(self) -> str:
        """This attempt's callback token, for ``report_succeeded`` and ``report_failed``."""
        return token_of(self._attempt.run, self._attempt.site)

    @property
    def rng(self) -> np.random.Generator:
        """This attempt's own NumPy generator. The same seed gives it the same draws, whatever else has changed."""
        if self._rng is None:
            self._rng = self._new_rng()
        return self._rng

    def _new_rng(self) -> np.random.Generator:
        return draws.generator(self._attempt.run.key + self._attempt.draw_site.salt, "result")

    def rng_for(self, key: object) -> np.random.Generator:
        """Return a new NumPy generator that gives the same draws for one key throughout this execution.

        Use it where several calls must agree, such as on whether one customer's card is valid.

        Args:
            key: Any JSON value.
        """
        run = self._attempt.run
        try:
            return draws.generator(run.key + run.salt, values.encode(key))
        except ValueError as error:
            raise ValueError(f"rng_for's key is {error}") from None

    def report_succeeded(self, token: str, output: Json) -> bool:
        """Complete a task that is waiting for a callback, as CloudFlow's ReportTaskSucceeded does.

        Args:
            token: The waiting task's token.
            output: Its result, as JSON.

        Returns:
            Whether a task was waiting. It is False if that has timed out or been answered already.
        """
        return self._report(token, as_json(output))

    def report_failed(self, token: str, error: str, cause: str = "") -> bool:
        """Fail a task that is waiting for a callback, as CloudFlow's ReportTaskFailed does.

        Args:
            token: The waiting task's token.
            error: The error's code.
            cause: The error's message.

        Returns:
            Whether a task was waiting. It is False if that has timed out or been answered already.
        """
        return self._report(token, Error(str(error), str(cause)))

    def _report(self, token: str, outcome: object) -> bool:
        attempt = self._attempt.run.world.awaiting.pop(token, None)
        if attempt is not None:
            attempt.answer_at(self.now, outcome)
        return attempt is not None

    def __repr__(self) -> str:
        item = f", item {list(self.item)}" if self.item else ""
        return f"state {self.state!r} of execution {self.execution}{item}, visit {self.visit}, attempt {self.attempt}"


class DurationCall(Call):
    """The call that a ``duration`` function receives. With persistence, a retry's generator is its first attempt's."""

    def __init__(self, attempt: Attempt, persistence: float) -> None:
        self._attempt = attempt
        self._persistence = persistence

    def _new_rng(self) -> np.random.Generator:
        attempt = self._attempt
        key, origin = attempt.run.key + attempt.draw_site.salt, attempt.run.key + attempt.site.origin
        persistence = self._persistence
        repeats = persistence and origin != key and draws.generator(key, "persistence").random() < persistence
        return draws.generator(origin if repeats else key, "duration")


class ProcessCall(DurationCall):
    """The call that a process receives. A slowdown or a ``scale`` stretches the timeouts that it makes."""

    def __init__(self, attempt: Attempt, persistence: float, stretch: float) -> None:
        super().__init__(attempt, persistence)
        self._stretch = stretch

    @property
    def env(self) -> simpy.Environment:
        env = self._attempt.clock.env
        return env if self._stretch == 1 else cast(simpy.Environment, _StretchedEnvironment(env, self._stretch))


class _StretchedEnvironment:
    def __init__(self, env: simpy.Environment, stretch: float) -> None:
        self._env, self._stretch = env, stretch

    def timeout(self, delay: float = 0, value: Any = None) -> simpy.Timeout:
        return self._env.timeout(delay * self._stretch, value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)
