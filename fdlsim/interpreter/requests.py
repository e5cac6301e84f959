"""A call to a service, as a Task or a Map's ItemReader makes it."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Final, cast

from fdlsim.common.values import Json
from fdlsim.expressions import formula, tree
from fdlsim.fdl import model
from fdlsim.interpreter.flow_setup import FlowSetup
from fdlsim.interpreter.runner import ScopeRunner
from fdlsim.interpreter.shaping import Evaluated, evaluator
from fdlsim.runtime.attempts import UNBUILT, Attempt, Performer, TaskBinding
from fdlsim.runtime.mocks import next_in
from fdlsim.runtime.outcomes import Waiter
from fdlsim.scenario.schema import ScenarioError

ATTEMPT_EVENTS: Final = 3  # in a history, for each attempt. One that waits for a callback has one more.


class Seconds:
    """A Wait's or a timeout's formula, which is mostly a constant."""

    def __init__(self, seconds: formula.Formula) -> None:
        self._shaper = None if seconds.constant else Evaluated(seconds)
        self._constant = float(_of_input_alone(seconds)(None)) if seconds.constant else 0.0

    def at(self, runner: ScopeRunner) -> float:
        return self._constant if self._shaper is None else float(self._shaper.apply(runner))


class Caller:
    """Opens the attempts of one request."""

    def __init__(self, setup: FlowSetup, state: model.State, request: model.Request) -> None:
        self.submits = request.mode != "RequestComplete"
        self.events = ATTEMPT_EVENTS + 1 if self.submits else ATTEMPT_EVENTS
        self._state = state
        self._script = setup.performers(state, request)
        self._parameters = evaluator(setup, request.parameters)
        self._is_inert = request.parameters.inert
        self._timeout = Seconds(request.timeout)

    def call(self, runner: ScopeRunner, waiter: Waiter) -> object:
        """Open an attempt whose outcome goes to ``waiter``. Return LATER, or the Error with which it was refused."""
        # Parameters that cannot fail need not be built until someone looks at them.
        parameters = UNBUILT if self._is_inert else self._parameters.apply(runner)
        runner.timeout = self._timeout.at(runner)
        performer = self._next_performer(runner)
        if parameters is UNBUILT and performer.needs_parameters(runner.run):
            parameters = self._parameters.apply(runner)
        limits = performer.limits_within(runner.timeout)
        attempt = Attempt(performer, runner.run, runner.context, runner.site, limits, waiter, parameters, runner.input)
        runner.awaited = attempt
        return attempt.open()

    def _next_performer(self, runner: ScopeRunner) -> Performer:
        script = self._script
        if not script:
            name = self._state.name
            message = f"{self._state.place}: task {name!r} was reached, but has no mock"
            raise ScenarioError(f'{message}. Give activities an entry for {name!r}, or "*" for any task.')
        return next_in(script, runner.run, runner.site)


def binding_of(state: model.State, request: model.Request) -> TaskBinding:
    return TaskBinding(
        name=state.name,
        payload=request.payload,
        wrap=request.wrap,
        timeout_error=model.TASK_TIMEOUT,
        takes_reports=request.mode == "WaitForCustomCallback",
        build_request=_of_input_alone(request.parameters) if _passes_input_on(request) else None,
    )


def written_parameters(request: model.Request) -> dict[str, object] | None:
    """Return each parameter's syntax tree or constant value, or None if even their names are computed."""
    node = request.parameters.tree
    if isinstance(node, tree.Object):
        return dict(zip(node.keys, node.operands, strict=True))
    return node.value if isinstance(node, tree.Literal) and isinstance(node.value, dict) else None


def _passes_input_on(request: model.Request) -> bool:
    """Tell whether the payload is the state's input, and the parameters could be built from that alone at any time."""
    written = written_parameters(request)
    if written is None or not request.parameters.inert:
        return False
    variables = {node for node in tree.walk(request.parameters.tree) if isinstance(node, tree.Variable)}
    return variables <= {tree.INPUT} and bool(request.payload(written, tree.INPUT) == tree.INPUT)


def _of_input_alone(reading_only_input: formula.Formula) -> Callable[[Json], Json]:
    return lambda given: reading_only_input.evaluate(cast(formula.Frame, SimpleNamespace(input=given)))
