"""A flow's states linked to one another and to their mocks, with everything settled that can be before a run."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from fdlsim.common.errors import Problem
from fdlsim.expressions import tree
from fdlsim.expressions.formula import Formula
from fdlsim.fdl import model
from fdlsim.interpreter.memos import reader_of, remember
from fdlsim.interpreter.shaping import Evaluator, globals_writer, input_shaper, measurer, output_shaper
from fdlsim.runtime.journal import SUCCEEDED, CallSite
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.runs import Run
from fdlsim.scenario.schema import ScenarioError

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider


TASK, CHOICE, PASS, WAIT, PARALLEL, MAP, FAIL = (object() for _ in range(7))
_KINDS = {model.Task: TASK, model.Choice: CHOICE, model.Wait: WAIT, model.Parallel: PARALLEL, model.Map: MAP}

# History events. They are counted for the quota as a state, attempt or lane begins.
STATE_EVENTS, ATTEMPT_EVENTS, LANE_EVENTS = 4, 3, 2


class _RuleIndex(dict[str, int | None]):
    """By an error's code, the position of the first rule that matches it."""

    def __init__(self, rules: Sequence[model.Rule]) -> None:
        self._rules = rules

    def __missing__(self, code: str) -> int | None:
        position = self[code] = next((at for at, rule in enumerate(self._rules) if rule.matches(code)), None)
        return position


class Node:
    """One state, ready to run.

    Attributes:
        slot: Its position in its scope, and so in a lane's sites.
        repeats: It can be visited more than once for an item, so its visits must be counted.
        counts_calls: Its site does not tell how far its script has got.
        calls: A mock of it has a function.
        prepares: Something reads the frame or takes time before its work.
        finishes: Its raw result must be shaped or measured before it is handed on.
        logs: Every visit needs a row. A task's first attempt otherwise stands for the visit.
    """

    # Past thirty attributes, Python 3.11 reads those that have no slot more slowly.
    __slots__ = (
        *("__dict__", "compute_timeout", "events", "finishes", "hand_on", "join", "kind", "logs", "next"),
        *("options", "parameters", "prepares", "repeats", "scopes", "seconds", "shape_input", "slot", "state"),
        *("timeout", "width", "write_globals"),
    )

    def __init__(self, decider: "FlowDecider", state: model.State, slot: int, loops: bool, retried: bool) -> None:
        self.state: Any = state
        self.slot, self.loops, self.repeats = slot, loops, loops or retried
        self.kind = FAIL if isinstance(state, model.Fail) else _KINDS.get(type(state), PASS)
        self.salt = decider.salt_for(state.name)
        self.next: Node | None = None
        self._guesses: dict[str, Problem] = {}
        self.catch_targets: list[Node] = []
        self.retry_for, self.catch_for = _RuleIndex(state.retry), _RuleIndex(state.catch)
        self.backoff_notes = [decider.world.journal.note(SUCCEEDED, None, rule) for rule in range(len(state.retry))]
        self.options: list[tuple[Evaluator | None, Node | None, int, int | None]] = []
        self.measured_result = measurer(decider, f"the result of {state.name!r}")
        self.measured_output = measurer(decider, f"the output of {state.name!r}")
        self.shape_input = input_shaper(decider, state)
        self.hand_on = output_shaper(decider, state, self.measured_output)
        self.write_globals = globals_writer(decider, state)
        self.join: Any = getattr(state, "join", None)
        self.scopes = [Program(decider, scope, loops, retried or bool(state.retry)) for scope in state.scopes]
        self.width = len(self.scopes)

        self.script: list[Mock] = []
        self.parameters: Evaluator | None = None  # None if they need not be evaluated
        self.timeout: Any = None  # unless it is computed
        self.compute_timeout: Evaluator | None = None
        self.seconds = _folded(state.seconds) if isinstance(state, model.Wait) else None
        self.attempt_events, self.calls, self.counts_calls = 0, False, False
        self.request: Any
        self.request = request = getattr(state, "request", None) or getattr(state, "reader", None)
        if request is not None:
            self._bind(decider, request)
        self.events = STATE_EVENTS + self.attempt_events

        shapes = bool(state.shape_output or self.write_globals or decider.accumulates)
        unknown = shapes or decider.world.director is not None or not all(mock.gives_objects for mock in self.script)
        self.largest = math.inf if unknown else self._largest_result()
        self.finishes = unknown or (bool(self.scopes) and self.largest > decider.data_limit)
        computes = self.kind in (CHOICE, MAP) or (self.kind in (TASK, WAIT) and not (self.timeout or self.seconds))
        reads = shapes or computes or self.shape_input or self.parameters or self.calls
        self.prepares = bool(reads or decider.overhead)
        self.logs = self.kind != TASK or decider.overhead
        self._remember(decider)

    def _remember(self, decider: "FlowDecider") -> None:
        state, keep = self.state, partial(remember, self, room=decider.memo_room)
        if self.shape_input:
            keep("shape_input", reader_of([state.shape_input]))
        if self.parameters and not self.request.parameters.inert:
            keep("parameters", reader_of([self.request.parameters]))
        if getattr(state, "child_mode", None):  # a distributed Map's results are too large to keep
            return
        if self.write_globals:
            keep("write_globals", reader_of([state.write_globals], tree.GLOBALS))
        if decider.accumulates:
            keep("hand_on", reader_of([state.shape_output], tree.INPUT, tree.INCOMING, tree.OUTPUT))
        elif state.shape_output or self.join:
            keep("hand_on", reader_of([state.shape_output], *[tree.OUTPUT] * bool(self.join)))
        if self.join and (self.finishes or decider.shapes):
            keep("join", tuple)

    def _largest_result(self) -> float:
        """Return a bound on the bytes of the raw result, which constant mocks make known before the run."""
        if self.kind == TASK and not any(mock.function or mock.reachable or mock.activity.flow for mock in self.script):
            return max((mock.size for mock in self.script), default=0)
        if self.kind != PARALLEL:
            return math.inf
        last = ([node.largest for node in scope.nodes if node.state.next is None] for scope in self.scopes)
        return sum(max(sizes, default=0) + len('{"Branch99":},') for sizes in last)

    def _bind(self, decider: "FlowDecider", request: model.Request) -> None:
        self.attempt_events = ATTEMPT_EVENTS + (request.mode != "RequestComplete")
        self.script = decider.mocks_for(self.state, request)
        # Usually the script's position is the attempt's number, but a try can fail before it makes its call.
        sure = request.parameters.inert and request.timeout.constant and not self.shape_input
        self.counts_calls = len(self.script) > 1 and (self.repeats or not sure)
        self.timeout = _folded(request.timeout)
        if self.timeout is None:
            self.compute_timeout = request.timeout.evaluate
        for mock in self.script:
            if self.timeout and mock.task_list is None and not mock.disturbances:
                mock.leeway = self.timeout
        self.calls = any(mock.function or mock.asks_duration for mock in self.script)
        if self.calls and _passes_input_on(request):
            for mock in self.script:
                mock.request = lambda given: request.parameters.evaluate(SimpleNamespace(input=given))
        elif self.kind is TASK and (self.calls or not request.parameters.inert):
            self.parameters = request.parameters.evaluate

    def link(self, decider: "FlowDecider", siblings: dict[str | None, Any]) -> None:
        self.next = siblings[self.state.next]
        self.catch_targets = [siblings[rule.next] for rule in self.state.catch]
        scopes = iter(range(len(self.scopes)))
        for position, option in enumerate(getattr(self.state, "options", ())):
            note = decider.world.journal.note(SUCCEEDED, None, position)
            scope = next(scopes) if option.scope else None
            self.options.append((_evaluator(option.condition), siblings[option.next], note, scope))

    def mock_for(self, run: Run, site: CallSite, first_visit: CallSite) -> Mock:
        """Return the entry of the script that the next call takes."""
        if not self.script:
            name = self.state.name
            message = f"{self.state.place}: task {name!r} was reached, but has no mock"
            raise ScenarioError(f'{message}. Give activities an entry for {name!r}, or "*" for any task.')
        calls = site.attempt - 1
        if self.counts_calls:
            calls = run.scratch.get(first_visit, 0)
            run.scratch[first_visit] = calls + 1
        return self.script[calls if calls < len(self.script) else -1]

    def guess(self, message: str) -> Problem:
        if message not in self._guesses:
            self._guesses[message] = Problem(self.state.place, f"{self.state.name!r}: {message}")
        return self._guesses[message]


def _passes_input_on(request: model.Request) -> bool:
    """Tell whether the payload is the state's input, and the parameters could be built from that alone at any time."""
    node = request.parameters.tree
    fields = dict(zip(node.keys, node.operands, strict=True)) if isinstance(node, tree.Object) else None
    if fields is None and not request.parameters.constant:
        return False
    variables = {each for each in tree.walk(node) if isinstance(each, tree.Variable)}
    payload = request.payload(node.value if fields is None else fields, tree.INPUT)
    return request.parameters.inert and variables <= {tree.INPUT} and payload == tree.INPUT


def _folded(formula: Formula) -> Any:
    return formula.evaluate(None) if formula.constant else None  # type: ignore[arg-type]


def _evaluator(formula: Formula | None) -> Evaluator | None:
    return formula.evaluate if formula else None


class Program:
    """The nodes of one scope."""

    def __init__(self, decider: "FlowDecider", scope: model.Scope, loops: bool = False, retried: bool = False) -> None:
        looping, repeating = _in_loops(scope, by_catch=False), _in_loops(scope, by_catch=True)
        self.nodes = [
            Node(decider, state, slot, loops or state.name in looping, retried or state.name in repeating)
            for slot, state in enumerate(scope.states.values())
        ]
        by_name: dict[str | None, Any] = {node.state.name: node for node in self.nodes} | {None: None}
        for node in self.nodes:
            node.link(decider, by_name)
        self.start: Node | None = by_name[scope.start]
        self.repeats = any(node.repeats for node in self.nodes)


def _in_loops(scope: model.Scope, by_catch: bool) -> set[str]:
    """Peel off the states that nothing leads to, then those that lead nowhere. What can repeat is among the rest."""
    edges = [
        (state.name, name)
        for state in scope.states.values()
        for name in (state.successors if by_catch or not state.catch else filter(None, [state.next]))
    ]
    left = set(scope.states)
    for directed in (edges, [(end, start) for start, end in edges]):
        onward, ways_in = defaultdict(list), Counter(end for _, end in directed)
        for start, end in directed:
            onward[start].append(end)
        free = [name for name in scope.states if not ways_in[name]]
        for name in free:
            for end in onward[name]:
                ways_in[end] -= 1
                if not ways_in[end]:
                    free.append(end)
        left -= set(free)
    return left
