"""The decider of an FDL flow: it starts a runner for each execution, and closes the execution when that ends."""

from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import FLOW_TIMEOUT, Request, State
from fdlsim.interpreter.children import ChildMock
from fdlsim.interpreter.flow_setup import FlowSetup, Performers
from fdlsim.interpreter.frame import Frame
from fdlsim.interpreter.overhead import decision_mock
from fdlsim.interpreter.program import program_of
from fdlsim.interpreter.requests import binding_of
from fdlsim.interpreter.runner import ScopeOwner, ScopeRunner, error_of
from fdlsim.interpreter.scopes import ScopeInstance
from fdlsim.interpreter.shaping import Measured, evaluator
from fdlsim.runtime.attempts import Performer
from fdlsim.runtime.journal import FAILED, SUCCEEDED, CallSite, Label
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.processes import mock_class
from fdlsim.runtime.runs import NOTHING, Run
from fdlsim.runtime.world import World
from fdlsim.scenario.activities import Activity


class FlowDecider(ScopeOwner):
    """One flow in one world. ``performers`` says who does its tasks, if not the scenario's mocks."""

    def __init__(self, world: World, flow: Flow, performers: Performers | None = None) -> None:
        self.flow = flow
        self.name = flow.name
        self.timeout = float(flow.timeout)
        self.timeout_error: str | None = FLOW_TIMEOUT
        self.outset = CallSite(world.journal, Label(flow.name, "", ""), 0)

        setup = FlowSetup(world, flow, performers or ScenarioMocks(world).performers, decision_mock(world))
        self._accumulates = setup.accumulates
        self._program = program_of(setup, flow.root)
        self._input_check = setup.size_check("the execution's input")
        self._shape_input = None if flow.shape_input is None else evaluator(setup, flow.shape_input)
        self._shape_output: Measured | None = None
        if setup.accumulates and flow.shape_output is not None:
            check = setup.size_check("the execution's output")
            self._shape_output = Measured(evaluator(setup, flow.shape_output), check)
        self._scopes: dict[int, ScopeInstance] = {}  # by salt, since a child's draws are keyed by where it was started

    def start(self, run: Run) -> None:
        try:
            data = self._first_input(run)
        except EvaluationError as raised:
            run.close(FAILED, None, None, raised.code, raised.cause)
            return
        runner = run.course = ScopeRunner(self, 0, self._scope_for(run), run, run, data)
        runner.begin(NOTHING if self._accumulates else data)

    def finished(self, runner: ScopeRunner, outcome: object) -> None:
        run = runner.run
        run.course = None
        if not isinstance(outcome, Error):
            outcome = self._last_output(runner, outcome)
        if isinstance(outcome, Error):
            run.close(FAILED, runner.visit, None, outcome.code, outcome.cause)
        else:
            run.close(SUCCEEDED, runner.visit, outcome)

    def abort(self, run: Run, outcome: str) -> CallSite | None:
        runner, run.course = run.course, None
        if not isinstance(runner, ScopeRunner):  # it has not started
            return None
        runner.abort(outcome)
        return runner.visit

    def _first_input(self, run: Run) -> Json:
        self._input_check.passed(run.input)
        if self._shape_input is None:
            return run.input
        return self._shape_input.apply(Frame(run, run, self.outset, run.input))

    def _last_output(self, runner: ScopeRunner, output: Json) -> object:
        if self._shape_output is None:
            return output
        runner.input, runner.output = runner.scope_input, output
        try:
            return self._shape_output.apply(runner)
        except EvaluationError as raised:
            return error_of(raised)

    def _scope_for(self, run: Run) -> ScopeInstance:
        scope = self._scopes.get(run.salt)
        if scope is None:
            where = Label(self.name, "", "", origin=run.origin)
            scope = ScopeInstance(self._program, self.outset, False, where, run.salt, run.origin)
            self._scopes[run.salt] = scope
        return scope


class ScenarioMocks:
    """Binds the scenario's activities to the tasks of a flow and of all its child flows."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._child_deciders: dict[int, FlowDecider] = {}

    def performers(self, state: State, request: Request) -> list[Performer]:
        mocks = [self._mock(state, request, activity) for activity in self._world.scenario.script(state.name)]
        script: list[Performer] = [*mocks]
        for mock in mocks:
            mock.script = script
        return script

    def _mock(self, state: State, request: Request, activity: Activity) -> Mock:
        if activity.flow is not None:
            return ChildMock(self._world, state, request, activity, self._decider_for)
        return mock_class(activity)(self._world, binding_of(state, request), activity)

    def _decider_for(self, flow: Flow) -> FlowDecider:
        if id(flow) not in self._child_deciders:
            self._child_deciders[id(flow)] = FlowDecider(self._world, flow, self.performers)
        return self._child_deciders[id(flow)]
