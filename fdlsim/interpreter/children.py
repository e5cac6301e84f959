"""A task that starts a real child flow in the same world."""

from collections.abc import Callable
from functools import partial
from typing import Final

from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json
from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.interpreter.requests import binding_of, written_parameters
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.journal import ABORTED, RUNNING, SUCCEEDED, TIMED_OUT
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.outcomes import LATER, Error
from fdlsim.runtime.runs import Decider, Run
from fdlsim.runtime.world import World
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity

MOST_GENERATIONS: Final = 200
MOST_DESCENDANTS: Final = 100_000
_NAME_KEYS: Final = ("executionName", "ExecutionName")


class ChildMock(Mock):
    """The mock of a task whose Activity names a flow. Its own duration and errors are those of starting the child."""

    def __init__(
        self,
        world: World,
        state: model.State,
        request: model.Request,
        activity: Activity,
        decider_for: Callable[[Flow], Decider],
    ) -> None:
        super().__init__(world, binding_of(state, request), activity)
        assert activity.flow is not None
        self.reads_request = True
        self._flow = activity.flow
        self._decider_for = decider_for
        self._decider: Decider | None = None  # made on first use, since a flow may start itself
        self._waits = request.mode != "RequestComplete"
        self._hears_from_child = request.mode == "WaitForSystemCallback"
        written = written_parameters(request)
        self._may_name_child = written is None or any(key in written for key in _NAME_KEYS)
        claim = "a second child can be started under the same name, which CloudFlow may refuse"
        self._name_guess = Guess(state.place, state.name, claim)

    def perform(self, attempt: Attempt) -> object:
        child = attempt.child = self._start_child(attempt)
        name = self._name_asked_for(attempt)
        if name and self._flow.mode != "Express":
            self._take_name(attempt.run.root, str(name))
        if not self._waits:
            request_id = draws.entropy(attempt.run.key + attempt.site.salt, "request", 16).hex()
            return {"FlowName": child.flow_name, "ExecutionName": name or child.name, "RequestID": request_id}
        child.abandoned = attempt.outcome is not None
        if self._hears_from_child:
            child.on_close = partial(_answer, attempt)
        return LATER

    def closing(self, attempt: Attempt, outcome: str) -> None:
        if attempt.child is not None and self._waits and outcome in (TIMED_OUT, ABORTED):
            attempt.child.abandoned = True
        super().closing(attempt, outcome)

    def _start_child(self, attempt: Attempt) -> Run:
        run = attempt.run
        run.root.descendants += 1
        if run.depth >= MOST_GENERATIONS or run.root.descendants > MOST_DESCENDANTS:
            limits = f"{MOST_GENERATIONS} generations or {MOST_DESCENDANTS:,} descendants"
            raise self.refusal("flow", f"children keep starting children, past {limits}", attempt)
        if self._decider is None:
            self._decider = self._decider_for(self._flow)
        return self.world.start_child(run, attempt.site, self._decider, attempt.payload)

    def _name_asked_for(self, attempt: Attempt) -> Json:
        asked = attempt.parameters if self._may_name_child else None
        return asked.get(_NAME_KEYS[0]) or asked.get(_NAME_KEYS[1]) if isinstance(asked, dict) else None

    def _take_name(self, arrival: Run, name: str) -> None:
        if arrival.child_names is None:
            arrival.child_names = set()
        if (self._flow.name, name) in arrival.child_names:
            self.world.guesses.add(self._name_guess)
        arrival.child_names.add((self._flow.name, name))


def _answer(attempt: Attempt, child: Run) -> None:
    """Send the outcome of a child that has closed to the attempt that started it."""
    if child.status == RUNNING or attempt.fate.lost or attempt.fate.error is not None:
        return
    outcome = child.output if child.status == SUCCEEDED else Error(child.error or "", child.cause)
    attempt.answer_at(child.ended + attempt.callback_delay, outcome)
