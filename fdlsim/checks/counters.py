"""Whether a Choice counts the rounds of a loop, and so bounds it."""

import re
from collections.abc import Iterator

from fdlsim.checks.tracing import Trace, Tracer
from fdlsim.common.values import is_number
from fdlsim.expressions import tree
from fdlsim.expressions.operators import ORDERINGS
from fdlsim.expressions.tree import Call, Literal, Node, Operation, Path
from fdlsim.fdl.model import Choice, State

# The step dialect has no arithmetic, so a function must do the counting, and only the name of its field can tell.
# "pendingCount" is no counter of rounds, so "count" must stand alone or follow one of the other words.
_COUNTER_NAME = re.compile(
    r"attempt|tries|retry|(?<![a-z])round|poll|loop|iterat|index|times$|^page|^total|^(count|counter|i|n)$",
    re.IGNORECASE,
)


def rounds_allowed(state: State, tracer: Tracer) -> float | None:
    """Return how many rounds a state's counter allows: 0 if it has one but that is not known, None if it has none."""
    allowed = [
        rounds
        for relation, counter, limit in _comparisons(state)
        if (rounds := _rounds(relation, counter, limit, state, tracer)) is not None
    ]
    return min(allowed, default=None)


def _comparisons(state: State) -> Iterator[tuple[str, Node, Node]]:
    """Yield each comparison of a Choice both ways round, as either side may be the counter."""
    for option in state.options if isinstance(state, Choice) else ():
        for node in tree.walk(option.condition.tree) if option.condition else ():
            match node:
                case Operation(name, (left, right)) if name in ("==", "!=", *ORDERINGS):
                    yield name, left, right
                    yield name, right, left


def _rounds(relation: str, counter: Node, limit: Node, state: State, tracer: Tracer) -> float | None:
    if isinstance(counter, Literal):
        return None
    trace = tracer.trace(counter, state)
    if strides := [stride for node, _ in trace.computed if (stride := _stride(node))]:
        return _rounds_between(_starts(trace, tracer), tracer.trace(limit, state), max(strides))
    if relation not in ORDERINGS:
        return None
    if trace.is_cut_short or any(node == tree.EVENT_ID for node, _ in trace.computed):
        return 0
    is_named_so = isinstance(counter, Path) and counter.steps and _COUNTER_NAME.search(str(counter.steps[-1]))
    return 0 if is_named_so and any(origin.slot.task for origin in trace.origins) else None


def _stride(node: Node) -> float | None:
    """Return the size of the constant that an expression adds to something, or takes from it."""
    match node:
        case Call("intAdd", operands) | Operation("+" | "-", operands):
            constants = (each.value for each in operands if isinstance(each, Literal))
            return next((abs(value) for value in constants if is_number(value)), None)
    return None


def _starts(counter: Trace, tracer: Tracer) -> list[float]:
    """Return the numbers that a counter may start from, or [] if it is given one from outside."""
    # One that is stepped before it is compared shows its start only in what is stepped.
    stepped = [(operand, at) for node, at in counter.computed for operand in tree.children(node)]
    traces = [counter, *(tracer.trace(operand, at) for operand, at in stepped if not isinstance(operand, Literal))]
    if any(trace.origins for trace in traces):
        return []
    return [value for trace in traces for value in trace.constants if is_number(value)]


def _rounds_between(starts: list[float], limit: Trace, stride: float) -> float:
    ends = [] if limit.origins or limit.computed else [value for value in limit.constants if is_number(value)]
    return float(min((abs(end - start) for end in set(ends) for start in set(starts)), default=0) // stride)
