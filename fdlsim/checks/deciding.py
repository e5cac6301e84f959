"""Which parts of the input and of tasks' results decide how a run goes. The rest is only passed along."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from fdlsim.checks.tracing import Steps, Tracer
from fdlsim.checks.uses import formulas
from fdlsim.expressions import tree
from fdlsim.expressions.tree import Call, Literal, Node, Operation, Path
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import State, Task

# The operands that decide whether a call fails, or how many elements it gives, wherever its value goes.
_DELICATE = {
    **dict.fromkeys(("get", "[]", "hash", "split", "/", "%"), slice(1, 2)),
    **dict.fromkeys(("format", "regexMatchString", "arrayUnique"), slice(0, 1)),
    "randomInt": slice(0, 2),
}
_LONGEST_PATH = 48  # a flow that starts itself could lengthen a path for ever


class OfObject(Enum):
    """How much of an object decides. Looking for something in one reads only its keys."""

    ALL = auto()
    KEYS = auto()
    NAMED_KEYS = auto()  # those that the flow spells out


class Needed(NamedTuple):
    """A position whose value decides."""

    path: Steps
    of_object: OfObject = OfObject.ALL


class _Demand(NamedTuple):
    flow: Flow
    node: Node
    at: State | None
    needed: Needed = Needed(())


def deciding_parts(
    flow: Flow, children: Mapping[str, Flow], scales: Sequence[tuple[str, Node]] = ()
) -> dict[str | None, set[Needed]]:
    """Return what is needed of each task's raw result, and under None of the input. Lengths are not listed.

    Args:
        children: The child flow that each task starts, if it starts one.
        scales: Tasks, each with an expression of its input that decides how long it takes.
    """
    return _Walk(flow, children).run(scales)


class _Walk:
    def __init__(self, flow: Flow, children: Mapping[str, Flow]) -> None:
        self._flow, self._children = flow, children
        self._tracers = {each: Tracer(each) for each in (flow, *children.values())}
        self._found: defaultdict[str | None, set[Needed]] = defaultdict(set)

    def run(self, scales: Sequence[tuple[str, Node]]) -> dict[str | None, set[Needed]]:
        pending = [demand for flow in self._tracers for demand in self._first_demands(flow)]
        states = [(flow, state) for flow, tracer in self._tracers.items() for state in tracer.states]
        pending += [_Demand(flow, node, state) for task, node in scales for flow, state in states if state.name == task]
        seen: dict[object, _Demand] = {}  # which keeps each node alive, as it is known by its id
        while pending:
            demand = pending.pop()
            key = demand.flow, id(demand.node), demand.at, demand.needed
            if key not in seen and len(demand.needed.path) <= _LONGEST_PATH:
                seen[key] = demand
                pending += self._follow(demand)
        return dict(self._found)

    def _first_demands(self, flow: Flow) -> Iterator[_Demand]:
        for formula, state, use in formulas(flow, self._tracers[flow]):
            if use.feeds not in (None, "map"):
                yield _Demand(flow, formula.tree, state)
            for node in tree.walk(formula.tree):
                if isinstance(node, Call | Operation) and node.name in _DELICATE:
                    yield from (_Demand(flow, operand, state) for operand in node.operands[_DELICATE[node.name]])

    def _follow(self, demand: _Demand) -> Iterator[_Demand]:
        flow = demand.flow
        trace = self._tracers[flow].trace(demand.node, demand.at, demand.needed.path)
        for node, at in trace.computed:
            yield from (_Demand(flow, operand, at, needed) for operand, needed in _operands(node))
        for origin in trace.origins:
            task, needed = origin.slot.task, demand.needed._replace(path=origin.slot.path)
            if task is not None or flow == self._flow:
                self._found[task].add(needed)
            if task is None:
                yield from self._of_parents(flow, needed)
            elif child := self._children.get(task):
                yield _Demand(child, child.shape_output.tree if child.shape_output else tree.OUTPUT, None, needed)

    def _of_parents(self, child: Flow, needed: Needed) -> Iterator[_Demand]:
        """What a child needs of its input, it needs of each task that starts it."""
        for flow, tracer in self._tracers.items():
            for state in tracer.states:
                if isinstance(state, Task) and self._children.get(state.name) == child:
                    parameters = state.request.parameters.tree
                    for key in ("input", "Input"):
                        yield _Demand(flow, parameters, state, needed._replace(path=(key, *needed.path)))
                    if tracer.steps:  # where a step names no input, the child gets the step's own
                        yield _Demand(flow, tree.INPUT, state, needed)


def _operands(node: Node) -> list[tuple[Node, Needed]]:
    """Return what a computed value needs of its operands."""
    whole = Needed(())
    match node:
        case Call("length") | Operation("==" | "!=", (_, Literal(None | "")) | (Literal(None | ""), _)):
            return []
        case Operation("in", (value, container)) | Call("arrayContains", (container, value)):
            keys = OfObject.NAMED_KEYS if isinstance(value, Literal) else OfObject.KEYS
            return [(value, whole), (container, Needed((), keys)), (container, Needed((None,), keys))]
        case Call("get", (container, key)) | Operation("[]", (container, key)):
            return [(key, whole)]  # the tracer itself goes on into the container
        case Call("mapKeys", (container,)):
            return [(container, Needed((), OfObject.KEYS))]
        case Path(base, steps):  # one with a wildcard
            return [(base, Needed(steps))]
    return [(operand, whole) for operand in tree.children(node)]
