"""A timeless pass through a flow in which every task succeeds, to judge a made-up input by the flow's own formulas."""

from collections import Counter
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field

from fdlsim.common.errors import EvaluationError, Problem
from fdlsim.common.values import Json
from fdlsim.expressions.formula import Context, Formula
from fdlsim.expressions.functions import to_json
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Choice, Fail, Map, Parallel, Scope, State, Task, Wait

MOST_STATES = 1200  # about what the event quota allows
_LARGEST = 2**19  # characters: more than the quotas allow, and a stop to data that doubles in a loop


@dataclass
class _Context:
    input: Json
    flow_name: str
    globals: dict[str, Json] = field(default_factory=dict)
    name: str = "example"
    event_id: int = 1


@dataclass
class _Frame:
    context: Context
    scope_input: Json
    incoming: Json = None
    input: Json = None
    output: Json = None
    item: Json = None
    error: tuple[str, str] | None = None
    index: int | None = None
    retry_count: int = 0
    token: str = "example"
    posix_time: float = 1.7e9

    def entropy(self, purpose: str) -> int:
        return 0

    def guessed(self, guess: Problem) -> None:
        pass


@dataclass(frozen=True)
class Turn:
    """One visit to a Choice."""

    taken: int
    frame: _Frame


class Rehearsal:
    """Runs at once. ``results`` holds each task's and ItemReader's raw result."""

    def __init__(self, flow: Flow, given: Json, results: Mapping[str, Json]) -> None:
        self._accumulates, self._results = flow.dialect.accumulates, results
        self._visits: Counter[State] = Counter()
        self.turns: dict[tuple[Choice, int], Turn] = {}
        self.entered = self.calls = 0
        self.waited = 0.0
        self.failure: str | None = None
        frame = _Frame(_Context(given, flow.name), given, {})
        try:
            frame.input = _shaped(flow.shape_input, frame, given)
            frame.output = self._scope(flow.root, frame.context, frame.input, None)
            _shaped(flow.shape_output, frame, None)
        except EvaluationError as error:
            self.failure = error.cause

    def _scope(self, scope: Scope, context: Context, given: Json, index: int | None) -> Json:
        name, value = scope.start, {} if self._accumulates else given
        while name is not None:
            state = scope.states[name]
            self.entered += 1
            if self.entered > MOST_STATES or isinstance(state, Fail):
                raise EvaluationError(f"it reaches {name!r}" if isinstance(state, Fail) else f"it loops at {name!r}")
            frame = _Frame(context, given, value, index=index)
            frame.input = _shaped(state.shape_input, frame, value)
            frame.output = {} if self._accumulates else frame.input
            name = self._work(state, frame)
            output = _shaped(state.shape_output, frame, frame.output)
            written = _shaped(state.write_globals, frame, {})
            context.globals = context.globals | written
            if len(to_json([frame.input, output, written], 0)) > _LARGEST:
                raise EvaluationError(f"its data grows past the quota at {state.name!r}")
            value = {**value, **output} if self._accumulates else output
        return value

    def _work(self, state: State, frame: _Frame) -> str | None:
        if isinstance(state, Task):
            self.calls += 1
            state.request.parameters.evaluate(frame)
            state.request.timeout.evaluate(frame)
            frame.output = self._results[state.name]
        elif isinstance(state, Wait):
            self.waited += state.seconds.evaluate(frame)
        elif isinstance(state, Parallel):
            outputs = [self._scope(branch, frame.context, frame.input, frame.index) for branch in state.branches]
            frame.output = state.join(outputs)
        elif isinstance(state, Map):
            self._map(state, frame)
        elif isinstance(state, Choice):
            return self._choose(state, frame)
        return state.next

    def _map(self, state: Map, frame: _Frame) -> None:
        self.calls += state.reader is not None
        outputs = []
        for index, item in enumerate(state.arrange(frame, _shaped(state.items, frame, self._results.get(state.name)))):
            context = _Context(item, frame.context.flow_name) if state.child_mode else frame.context
            outputs.append(self._scope(state.processor, context, item, index))
        frame.output = state.join(outputs)

    def _choose(self, state: Choice, frame: _Frame) -> str | None:
        self._visits[state] += 1
        visit, then = (state, self._visits[state]), copy(frame)
        then.context = _Context(frame.context.input, frame.context.flow_name, frame.context.globals)
        self.turns[visit] = Turn(-1, then)  # in case a condition fails
        taken = next(k for k, option in enumerate(state.options) if _shaped(option.condition, frame, True))
        self.turns[visit] = Turn(taken, then)
        option = state.options[taken]
        if option.scope:
            frame.output = self._scope(option.scope, frame.context, frame.input, frame.index)
        return option.next


def _shaped(formula: Formula | None, frame: _Frame, otherwise: Json) -> Json:
    return otherwise if formula is None else formula.evaluate(frame)
