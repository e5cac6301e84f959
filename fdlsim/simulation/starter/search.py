"""A first scenario for any flow: an input and results, shaped from what it reads, that take it to success."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import orjson

from fdlsim.checks import durations
from fdlsim.checks.reads import Read, kind_of, reads
from fdlsim.checks.tracing import Decoded, Slot, Tracer
from fdlsim.checks.uses import Use, uses
from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, equal
from fdlsim.expressions import tree
from fdlsim.expressions.compiler import compile_tree
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.location import Location
from fdlsim.fdl import graph, integrations
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Choice, Map, Scope, State, Task
from fdlsim.simulation.starter import samples
from fdlsim.simulation.starter.dry_runs import DryRun, DryRunner, Turn, Watch

__all__ = ["Decoded", "Read", "Starter", "mock_giving", "reads", "starter"]

_EFFORT = 400_000  # states run and values built, before a search settles for what it has
_EFFORT_OF_A_RUN = 5  # starting one costs about as much as this many states
_Chosen = Mapping[Slot, Json]
_Plan = Mapping[Turn, int]  # which option each visit to a Choice is to take


@dataclass(frozen=True)
class Starter:
    input: Json
    activities: dict[str, dict[str, Json]]  # in the scenario file's syntax
    failure: str | None  # why even these do not lead to success, such as "it reaches 'Reject'"


def starter(flow: Flow) -> Starter:
    """Make up an input, and a mock for every task and ItemReader.

    At each Choice it prefers to leave a loop, and then the way with the most tasks ahead. It takes a way
    through a Catch or a tolerated failure only if it finds no other.
    """
    search = _Search(flow)
    chosen = search.run(past_errors=False)
    if chosen is None and any(map(_handles_errors, flow.root.walk())):
        chosen = search.run(past_errors=True)
    outcome = search.dry_run(chosen or {})
    given, results = search.world(chosen or {})
    spare = max(flow.timeout - outcome.seconds, 0) / (2 * max(outcome.calls, 1))
    activities = {
        name: {
            "duration": _duration(state, min(spare, _function_timeout(flow, name) / 2)),
            **mock_giving(state, results[name]),
        }
        for name, state in search.mocked.items()
    }
    return Starter(given, activities, outcome.failure)


def _handles_errors(state: State) -> bool:
    tolerates = isinstance(state, Map) and (state.tolerated_count, state.tolerated_percent) != (None, None)
    return bool(state.catch) or tolerates


def _function_timeout(flow: Flow, task: str) -> float:
    call = flow.function_calls.get(task)
    return flow.declared.limits.get(call.function, {}).get("timeout", math.inf) if call else math.inf


def _duration(state: State, spare: float) -> float:
    """One second, or the power of ten that fits the timeouts."""
    if isinstance(state, Task):
        spare = min(spare, durations.task_timeout(state) / 2)
    return 1 if spare >= 1 else 10.0 ** math.floor(math.log10(spare)) if spare else 0


def mock_giving(state: State | None, raw: Json) -> dict[str, Json]:
    """Say ``returns`` wherever the integration's own wrapping gives this raw result."""
    wrap = state.request.wrap if isinstance(state, Task) else integrations.unwrapped
    if wrap not in (integrations.under_body, integrations.as_http_response):
        return {"returns": raw}
    returned = raw.get("Body", {}) if isinstance(raw, dict) else None
    if wrap is integrations.as_http_response and isinstance(returned, str) and returned.startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):
            returned = orjson.loads(returned)
    wrapped = wrap(returned)
    if isinstance(raw, dict) and all(key in wrapped and equal(wrapped[key], value) for key, value in raw.items()):
        return {"returns": returned}
    return {"raw_result": raw}


class _Search:
    """Settles the Choices one at a time in the order of the run, and goes back when that leads nowhere."""

    def __init__(self, flow: Flow) -> None:
        self.flow, self.tracer, self.effort = flow, Tracer(flow), 0
        self.runner = DryRunner(flow)
        self.past_errors = False
        states = list(flow.root.walk())
        self.mocked = {s.name: s for s in states if isinstance(s, Task) or (isinstance(s, Map) and s.reader)}
        scopes = [flow.root, *(scope for state in states for scope in state.scopes)]
        self.scopes = {state: scope for scope in scopes for state in scope.states.values()}
        self.asked: dict[Slot, list[Use]] = {}
        self.leaves = {slot: samples.first_value(self.asked[slot]) for slot in self.place_reads()}
        self.knobs: dict[Choice, list[tuple[Slot, Json]]] = {}
        self.atoms: dict[int, Formula] = {}

    def place_reads(self) -> list[Slot]:
        """Choose who supplies each value: a source that is known to have the key, or else the latest."""
        traces = list(uses(self.flow, self.tracer))
        sure = [origin.slot for trace, _ in traces for origin in trace.origins if origin.certain]
        owned = {Slot(slot.task, slot.path[:length]) for slot in sure for length in range(len(slot.path) + 1)}
        placed: dict[Slot, None] = {}
        for trace, use in traces:
            supplied = trace.defaulted or any(origin.shadowed and origin.key in owned for origin in trace.origins)
            for origin in trace.origins:
                self.asked.setdefault(origin.slot, []).append(use)
                if origin.key in owned or not (origin.shadowed or supplied):
                    placed[origin.slot] = None
                    owned.add(origin.key)
        return [slot for slot in placed if slot.path or (slot.task and kind_of(self.asked[slot]))]

    def world(self, chosen: _Chosen) -> tuple[Json, dict[str, Json]]:
        """Return the input and each raw result."""
        self.effort += len(self.leaves) + len(self.mocked)
        parts: dict[str | None, tuple[dict[Json, Json], ...]] = {name: ({}, {}) for name in (None, *self.mocked)}
        for position, values in enumerate((self.leaves, chosen)):
            for slot, value in values.items():
                parts[slot.task][position][slot.path] = value
        built = {name: samples.build(leaves, picked) for name, (leaves, picked) in parts.items()}
        given = built[None] if isinstance(built[None], dict) else {}  # whatever the flow expects, input is an object
        return given, {name: built[name] for name in self.mocked}

    def dry_run(self, chosen: _Chosen, watch: Watch | None = None) -> DryRun:
        given, results = self.world(chosen)
        for name, state in self.mocked.items():
            if isinstance(state, Task) and "returns" in (mock := mock_giving(state, results[name])):
                results[name] = state.request.wrap(mock["returns"])
        outcome = self.runner.run(given, results, watch, past_errors=self.past_errors)
        self.effort += _EFFORT_OF_A_RUN + outcome.visits
        return outcome

    def run(self, *, past_errors: bool) -> _Chosen | None:
        """Return values with which the flow succeeds. On the way it may handle errors only with ``past_errors``."""
        self.past_errors, self.effort = past_errors, 0
        best: _Chosen | None = None
        stack: list[Iterator[tuple[_Chosen, _Plan]]] = [iter([({}, {})])]
        while stack and self.effort < _EFFORT:
            if (attempt := next(stack[-1], None)) is None:
                stack.pop()
                continue
            chosen, plan = attempt
            outcome = self.dry_run(chosen)
            settled = {(choice, taken) for (choice, _), taken in plan.items()}
            visit = next((turn for turn, taken in outcome.turns.items() if (turn[0], taken) not in settled), None)
            if outcome.failure is None and (past_errors or not outcome.had_error):
                best = chosen
                if visit is None:
                    break
            if visit is not None:
                stack.append(self.ways(chosen, plan, visit))
        return best

    def ways(self, chosen: _Chosen, plan: _Plan, visit: Turn) -> Iterator[tuple[_Chosen, _Plan]]:
        choice = visit[0]
        scope = self.scopes[choice]
        options = _preferred(choice, scope)
        if self.past_errors and scope is not self.flow.root:  # a state around it may handle the failure of the rest
            options += [index for index in range(len(choice.options)) if index not in options]
        for option in options:
            longer = {**plan, visit: option}
            if (steered := self.steer(chosen, longer, choice)) is not None:
                yield steered, longer

    def steer(self, chosen: _Chosen, plan: _Plan, choice: Choice) -> _Chosen | None:
        """Change one value at a time, while that brings the run nearer to the plan."""
        distance = self.distance(chosen, plan)
        while distance:
            for slot, value in self.knobs_of(choice):
                if self.effort > _EFFORT:
                    return None
                if (nearer := self.distance(changed := {**chosen, slot: value}, plan)) < distance:
                    chosen, distance = changed, nearer
                    break
            else:
                return None
        return chosen

    def distance(self, chosen: _Chosen, plan: _Plan) -> float:
        gaps: dict[Turn, int] = {}

        def measure(turn: Turn, taken: int, frame: Frame) -> None:
            if turn in plan:
                gaps[turn] = 0 if taken == plan[turn] else self.gap(turn[0], plan[turn], frame)

        self.dry_run(chosen, measure)
        return sum(gaps.get(turn, math.inf) for turn in plan)

    def gap(self, choice: Choice, wanted: int, frame: Frame) -> int:
        """Return how far a Choice that went another way is from taking this option."""
        tried = enumerate(option.condition for option in choice.options[: wanted + 1])
        return 1 + sum(self.misses(test.tree, index == wanted, frame) for index, test in tried if test)

    def misses(self, node: tree.Node, wanted: bool, frame: Frame) -> int:
        """Count the comparisons that would have to change for a condition to be as wanted."""
        match node:
            case tree.Operation("!", (operand,)):
                return self.misses(operand, not wanted, frame)
            case tree.Operation("&&" | "||" as name, operands):
                counts = [self.misses(operand, wanted, frame) for operand in operands]
                return sum(counts) if wanted == (name == "&&") else min(counts)
        if id(node) not in self.atoms:
            self.atoms[id(node)] = compile_tree(node, Location(self.flow.place(), "", self.tracer.steps))
        try:
            return int((self.atoms[id(node)].evaluate(frame) is True) != wanted)
        except EvaluationError:
            return 2

    def knobs_of(self, choice: Choice) -> list[tuple[Slot, Json]]:
        """Return the values to try, at every position that the conditions depend on, however indirectly."""
        if choice not in self.knobs:
            pending: list[tuple[tree.Node, State | None]]
            pending = [(option.condition.tree, choice) for option in reversed(choice.options) if option.condition]
            slots: dict[Slot, None] = {}
            constants, seen = [], set()
            while pending:
                node, at = pending.pop()
                if (id(node), at) not in seen:
                    seen.add((id(node), at))
                    trace = self.tracer.trace(node, at)
                    slots |= dict.fromkeys(origin.slot for origin in trace.origins if origin.slot in self.asked)
                    constants += trace.constants
                    pending += [(part, at) for whole, at in trace.computed for part in tree.children(whole)[::-1]]
            self.knobs[choice] = [
                (slot, value)
                for slot in sorted(slots, key=lambda slot: slot not in self.leaves)
                for value in samples.other_values(self.asked[slot], constants)
                if slot.path or (slot.task and not self.tracer.steps)
            ]
        return self.knobs[choice]


def _preferred(choice: Choice, scope: Scope) -> list[int]:
    hopeful = graph.leading_to(scope, (name for name, state in scope.states.items() if graph.completes(state)))

    def rank(index: int) -> tuple[bool, int]:
        option = choice.options[index]
        ahead = graph.reachable(scope, option.next)
        states = [*(scope.states[name] for name in ahead & hopeful), *(option.scope.walk() if option.scope else ())]
        return choice.name in ahead, -sum(isinstance(state, Task) or bool(state.scopes) for state in states)

    ways = [index for index, option in enumerate(choice.options) if option.next is None or option.next in hopeful]
    return sorted(ways, key=rank)
