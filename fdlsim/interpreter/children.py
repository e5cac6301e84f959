"""A task that starts a real child flow in the same world."""

from typing import TYPE_CHECKING

from fdlsim.common.errors import Problem
from fdlsim.common.values import Json
from fdlsim.fdl.model import State, TaskMode
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT
from fdlsim.runtime.mocks import Mock, MockedAttempt
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider

MOST_GENERATIONS = 200
MOST_DESCENDANTS = 100_000


class ChildMock(Mock):
    """The mock of a task whose Activity names a flow. Its own duration and errors are those of starting the child."""

    parent: "FlowDecider"
    state: State
    mode: TaskMode


class ChildAttempt(MockedAttempt):
    mock: ChildMock
    child: Run | None = None

    @property
    def answers_later(self) -> bool:
        return self.mock.mode != "RequestComplete"

    def take_effect(self) -> Json:
        run, mock, call = self.run, self.mock, self.call
        root = run.root
        root.descendants += 1
        if run.depth >= MOST_GENERATIONS or root.descendants > MOST_DESCENDANTS:
            limits = f"{MOST_GENERATIONS} generations or {MOST_DESCENDANTS:,} descendants"
            raise mock.refusal("flow", f"children keep starting children, past {limits}", call)
        decider = mock.parent.decider_for(mock.activity.flow)  # type: ignore[arg-type]
        child = self.child = run.world.start_child(run, self.site, decider, call.input)
        if mock.mode == "WaitForSystemCallback":
            child.on_close = self._child_closed
        asked = call.parameters if isinstance(call.parameters, dict) else {}
        name = asked.get("executionName") or asked.get("ExecutionName")
        if name and decider.flow.mode != "Express":
            taken = root.scratch.setdefault("child names", set())
            if (child.flow_name, str(name)) in taken:
                message = "it started a second child under one name, which CloudFlow may refuse."
                run.world.guesses.add(Problem(mock.state.place, f"{mock.state.name!r}: {message}"))
            taken.add((child.flow_name, str(name)))
        if self.answers_later:  # so nobody sees the receipt
            child.abandoned = self.outcome is not None
            return None
        return {
            "FlowName": child.flow_name,
            "ExecutionName": name or child.name,
            "RequestID": draws.entropy(run.key + self.site.salt, "request", 16).hex(),
        }

    def close(self, outcome: str, error: str | None = None, cause: str = "") -> None:
        if self.child is not None and outcome in (TIMED_OUT, ABORTED) and self.answers_later:
            self.child.abandoned = True
        super().close(outcome, error, cause)

    def _child_closed(self, child: Run) -> None:
        child.on_close = None  # or the two would be left for the cycle collector
        if child.status == RUNNING or self.plan.lost or self.plan.error is not None:
            return
        when = child.ended + self.plan.callback_delay
        if child.status == SUCCEEDED:
            self.answer_at(when, SUCCEEDED, None, "", child.output)
        else:
            self.answer_at(when, FAILED, child.error or "", child.cause, None)
