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
_COUNTER_NAME = re.compile(r"count|attempt|tries|retry|round|poll|iter|index|times|page|^[in]$", re.IGNORECASE)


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
        return _rounds_to(trace, tracer.trace(limit, state), max(strides))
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


def _rounds_to(counter: Trace, limit: Trace, stride: float) -> float:
    starts, ends = ([value for value in trace.constants if is_number(value)] for trace in (counter, limit))
    if not ends or limit.origins or limit.computed or counter.origins:
        return 0
    # A counter that is stepped before it is compared shows no start, and then nearly always counts up from 0.
    return float(min(abs(end - start) for end in ends for start in starts or [0]) // stride)
