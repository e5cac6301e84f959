"""The call object that a mock's functions receive."""

from typing import TYPE_CHECKING, Any

import numpy as np
from orjson import dumps, loads

from fdlsim.common import values
from fdlsim.common.values import Json
from fdlsim.runtime.journal import FAILED, SUCCEEDED, CallSite
from fdlsim.scenario import draws
from fdlsim.scenario.plans import origin_of
from fdlsim.scenario.schema import as_json

if TYPE_CHECKING:
    from fdlsim.runtime.mocks import Mock
    from fdlsim.runtime.runs import Run


def token_of(run: "Run", site: CallSite) -> str:
    return draws.entropy(run.key + site.salt, "token", 16).hex()


class Call:
    """One attempt, as its mock sees it. ``input`` and ``parameters`` are copies, so a mock may change them."""

    __slots__ = ("__dict__", "_for_duration", "_input", "_mock", "_parameters", "_run", "_site", "_state_input")

    _own_parameters: Json = None
    _rng: np.random.Generator | None = None

    def __init__(self, mock: "Mock", run: "Run", site: CallSite, parameters: Json, state_input: Json) -> None:
        self._mock = mock
        self._run = run
        self._site = site
        self._parameters = parameters
        self._state_input = state_input
        self._input: Json = None
        self._for_duration = False

    @property
    def input(self) -> Json:
        """The payload that the function would receive."""
        payload = self._input
        if payload is None:
            payload = self._state_input
            if self._mock.request is None:
                payload = self._mock.payload(self._parameters, payload)
            payload = self._input = loads(dumps(payload))
        return payload

    @property
    def parameters(self) -> Json:
        """The whole request."""
        if self._own_parameters is None:
            build = self._mock.request
            self._own_parameters = values.copy(self._parameters if build is None else build(self._state_input))
        return self._own_parameters

    @property
    def execution(self) -> int:
        """The number of the arrival, which its child executions share."""
        return self._run.block.start + self._run.row

    @property
    def state(self) -> str:
        return self._site.label.state

    @property
    def item(self) -> tuple[int, ...]:
        """The index in each enclosing Map, outermost first."""
        return self._site.item

    @property
    def visit(self) -> int:
        return self._site.visit

    @property
    def attempt(self) -> int:
        return self._site.attempt

    @property
    def now(self) -> float:
        """Virtual seconds: the start of the work in a ``duration`` function, and its end in ``returns``."""
        return self._run.world.clock._now

    @property
    def store(self) -> dict[Any, Any]:
        """A dict that all mocks of this execution share."""
        return self._run.store

    @property
    def token(self) -> str:
        """This attempt's callback token."""
        return token_of(self._run, self._site)

    @property
    def rng(self) -> np.random.Generator:
        """A generator that is fixed by the seed, execution, state, item, visit and attempt."""
        if self._rng is None:
            key, purpose = self._run.key + self._site.salt, "result"
            if self._for_duration:
                purpose, persistence = "duration", self._mock.activity.persistence
                origin = self._run.key + origin_of(self._site)
                if persistence and origin != key and draws.generator(key, "persistence").random() < persistence:
                    key = origin
            self._rng = draws.generator(key, purpose)
        return self._rng

    def rng_for(self, key: object) -> np.random.Generator:
        """Return a fresh generator that is the same, for one JSON ``key``, throughout this execution."""
        try:
            return draws.generator(self._run.key + self._run.salt, values.encode(key))
        except ValueError as error:
            raise ValueError(f"rng_for's key is {error}") from None

    def report_succeeded(self, token: str, output: Json) -> bool:
        """Complete the task that waits on ``token``, as ReportTaskSucceeded does. Return False if none waits."""
        return self._report(token, SUCCEEDED, None, "", as_json(output))

    def report_failed(self, token: str, error: str, cause: str = "") -> bool:
        """Fail the task that waits on ``token``, as ReportTaskFailed does. Return False if none waits."""
        return self._report(token, FAILED, str(error), str(cause), None)

    def _report(self, token: str, outcome: str, error: str | None, cause: str, output: Json) -> bool:
        attempt = self._run.world.awaiting.pop(token, None)
        if attempt is not None:
            attempt.answer_at(self.now, outcome, error, cause, output)
        return attempt is not None

    def __repr__(self) -> str:
        item = f", item {list(self.item)}" if self.item else ""
        return f"state {self.state!r} of execution {self.execution}{item}, visit {self.visit}, attempt {self.attempt}"
