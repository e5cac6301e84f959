"""The decider of an FDL flow: it starts a strand for each execution, and closes the execution when that ends."""

from collections import Counter

from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.integrations import unwrapped, whole_request
from fdlsim.fdl.model import FLOW_TIMEOUT, TASK_TIMEOUT, Request, State
from fdlsim.interpreter.children import ChildAttempt, ChildMock
from fdlsim.interpreter.errors import STATE_ERRORS, StateError
from fdlsim.interpreter.lanes import Lane
from fdlsim.interpreter.memos import room_for
from fdlsim.interpreter.program import Program
from fdlsim.interpreter.shaping import measurer
from fdlsim.interpreter.sizes import Sizes
from fdlsim.interpreter.strand import Strand
from fdlsim.runtime.journal import FAILED, SUCCEEDED, CallSite, Label
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.runs import Run
from fdlsim.runtime.world import World
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity, Timeouts
from fdlsim.scenario.capacity import DECIDERS


class FlowDecider:
    """One flow in one world."""

    timeout_error: str | None = FLOW_TIMEOUT

    def __init__(self, world: World, flow: Flow, family: "dict[int, FlowDecider] | None" = None) -> None:
        self.world, self.flow, self.name, self.timeout = world, flow, flow.name, flow.timeout
        self._family = {} if family is None else family
        self.accumulates = flow.dialect.accumulates
        self.data_limit = world.scenario.quotas.data_bytes or flow.dialect.data_limit
        self.decision = decision_mock(world)
        self.overhead = self.decision is not None or world.transitions is not None
        self.outset = CallSite(world.journal, Label(flow.name, "", ""), 0)
        self.shapes = any(state.shape_input or state.shape_output for state in flow.root.walk())
        inputs = world.scenario.input
        listed = [] if callable(inputs) else inputs if isinstance(inputs, list) else [inputs]
        self.sizes = Sizes(listed)
        # What functions return is not held by the scenario, so to keep much of it would cost memory.
        self.memo_room = room_for(0 if world.has_functions else len(listed))
        self._measured_input = measurer(self, "the execution's input")
        self._measured_output = measurer(self, "the execution's output")
        self.idle: list[Strand] = []
        self._names: Counter[str] = Counter()
        self.program = Program(self, flow.root)
        self._lane = Lane(self, self.program, (), 0, 0)
        self._child_lanes: dict[int, Lane] = {}

        # Whether each execution's input must be measured or shaped as it starts.
        self._inputs_vary = (
            family is not None
            or flow.shape_input is not None
            or callable(inputs)
            or self.sizes.largest_input > self.data_limit
        )

    def start(self, run: Run) -> None:
        strand = run.decider_state = self.idle.pop() if self.idle else Strand(self)
        data, lane = run.input, self._lane
        if self._inputs_vary or run.trace is not None:
            try:
                data = self._first_input(strand, run)
            except STATE_ERRORS as error:
                self.idle.append(strand)
                run.close(FAILED, None, None, error.code, error.cause)
                return
            if run.salt:  # a child, whose draws are keyed by where it was started
                if run.salt not in self._child_lanes:
                    self._child_lanes[run.salt] = Lane(self, self.program, (), run.salt, run.origin, origin=run.origin)
                lane = self._child_lanes[run.salt]
        strand.send((None, run, run, lane, data))

    def _first_input(self, strand: Strand, run: Run) -> Json:
        strand.run = strand.context = run
        strand.site = self.outset
        strand.scope_input = self._measured_input(run.input)
        return self.flow.shape_input.evaluate(strand) if self.flow.shape_input else run.input

    def finish(self, strand: Strand, output: Json, failure: StateError | None) -> None:
        if self.accumulates and failure is None and self.flow.shape_output:
            strand.input, strand.output = strand.scope_input, output
            try:
                output = self._measured_output(self.flow.shape_output.evaluate(strand))
            except STATE_ERRORS as error:
                failure = error
        if failure is None:
            strand.run.close(SUCCEEDED, strand.site, output)
        else:
            strand.run.close(FAILED, strand.site, None, failure.code, failure.cause)

    def abort(self, run: Run, outcome: str) -> CallSite | None:
        strand: Strand | None = run.decider_state
        if strand is None:
            return None
        strand.abort(outcome)
        return strand.site

    def new_strand(self) -> Strand:
        return Strand(self)

    def decider_for(self, flow: Flow) -> "FlowDecider":
        """Return the decider of a child flow."""
        if id(flow) not in self._family:
            self._family[id(flow)] = FlowDecider(self.world, flow, self._family)
        return self._family[id(flow)]

    def salt_for(self, name: str) -> int:
        """Return what keys a state's draws: its name, and a count where the step dialect repeats one."""
        self._names[name] += 1
        return draws.salt_of(name, self._names[name])

    def mocks_for(self, state: State, request: Request) -> list[Mock]:
        """Return a mock for each entry of the task's script."""
        mocks: list[Mock] = []
        for activity in self.world.scenario.script(state.name):
            kind = Mock if activity.flow is None else ChildMock
            reports = request.mode == "WaitForCustomCallback"
            mock = kind(self.world, state.name, activity, request.payload, request.wrap, takes_reports=reports)
            mock.timeout_error = TASK_TIMEOUT
            # Wrapping adds a few keys, and at worst escapes the text, so a result of this size need not be measured.
            mock.surely_small = self.data_limit // 8 - 64
            if isinstance(mock, ChildMock):
                mock.attempt_class, mock.parent = ChildAttempt, self
                mock.state, mock.mode = state, request.mode
            mocks.append(mock)
            # The short row of a routine attempt has no room for another list's name, nor is its result measured.
            mock.routine &= mock.list_name == mocks[0].list_name and mock.size <= self.data_limit
        return mocks


def decision_mock(world: World) -> Mock | None:
    """Return the mock of a decision task, or None where deciding is instant."""
    deciders = world.scenario.deciders
    if deciders is None:
        return None
    activity = Activity(
        duration=deciders.latency,
        crash=deciders.crash,
        restart_after=deciders.restart_after,
        timeouts=Timeouts(start_to_close=deciders.timeout),
    )
    return Mock(world, DECIDERS, activity, whole_request, unwrapped)
