"""What a flow does with each value that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fdlsim.checks.tracing import Origin, Slot, Steps, Trace, Tracer
from fdlsim.common.values import Json, is_number, kind
from fdlsim.expressions import tree
from fdlsim.expressions.formula import Formula
from fdlsim.expressions.functions import ANY, ARRAY, BUILTINS, INTEGER, OBJECT, STRING
from fdlsim.expressions.operators import ORDERINGS
from fdlsim.expressions.parser import ARITHMETIC
from fdlsim.expressions.tree import Call, Literal, Node, Operation, Path, Variable
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Choice, Fail, Map, State, Task, Wait

NUMBER, BOOLEAN = "a number", "a boolean"


@dataclass(frozen=True)
class Use:
    """What one expression asks of one value."""

    kind: str | None = None  # as `values.kind` names it
    likely: str | None = None  # where several kinds would do
    compared: tuple[Json, ...] = ()
    lengths: tuple[int, ...] = ()  # that its length is compared with
    members: tuple[Json, ...] = ()  # that are looked for in it
    patterns: tuple[str, ...] = ()  # that it is matched against
    feeds: str | None = None  # "condition", "map", "wait" or "timeout"
    example: Json = None  # a value that this use accepts, where its kind is not enough


def formulas(flow: Flow, tracer: Tracer) -> Iterator[tuple[Formula, State | None, Use]]:
    """Yield each formula that can run, with its state and the use of its value."""
    for formula in filter(None, (flow.shape_input, flow.shape_output)):
        yield formula, None, Use()
    for state in tracer.states:
        for formula, use in _steering_formulas(state):
            yield formula, state, use
        for formula in filter(None, _shaping_formulas(state)):
            yield formula, state, Use()


def _steering_formulas(state: State) -> Iterator[tuple[Formula, Use]]:
    """Yield the formulas whose values the engine itself acts on."""
    if isinstance(state, Task):
        yield state.request.timeout, Use(NUMBER, feeds="timeout", example=60)
    elif isinstance(state, Wait):
        yield state.seconds, Use(NUMBER, feeds="wait", example=1)
    elif isinstance(state, Choice):
        for option in state.options:
            if option.condition:
                yield option.condition, Use(BOOLEAN, feeds="condition")
    elif isinstance(state, Map) and state.items:
        yield state.items, Use(ARRAY, feeds="map")


def _shaping_formulas(state: State) -> list[Formula | None]:
    """Return the formulas whose values are only passed on, with None for each that the state lacks."""
    found = [state.shape_input, *(rule.shape_output for rule in state.catch)]
    if not isinstance(state, Fail):
        found += [state.shape_output, state.write_globals]
    if isinstance(state, Task):
        found.append(state.request.parameters)
    elif isinstance(state, Map):
        found.append(Formula(lambda frame: None, state.item_tree))  # only its tree is ever looked at
        if state.reader:
            found.append(state.reader.parameters)
    return found


def uses(flow: Flow, tracer: Tracer) -> Iterator[tuple[Trace, Use]]:
    """Yield every read of the flow, traced to where its value can come from."""
    for formula, state, use in formulas(flow, tracer):
        yield from _uses_within(formula.tree, use, state, tracer)
    for state in tracer.states:
        if isinstance(state, Map):
            yield tracer.trace(tree.ITEM, state), Use(likely=STRING if tracer.steps else OBJECT)
            if state.reader:
                whole = Slot(state.name, ())
                yield Trace([Origin(whole, whole, optional=False, shadowed=False)]), Use(ARRAY, feeds="map")


def _uses_within(root: Node, root_use: Use, state: State | None, tracer: Tracer) -> Iterator[tuple[Trace, Use]]:
    """Yield the use of an expression, and then those of its operands, depth first."""
    operands = _Operands(state, tracer)
    pending = [(root, root_use)]
    while pending:
        node, use = pending.pop()
        if isinstance(node, Literal) or (isinstance(node, Variable) and use == Use()):
            continue
        steps: Steps = ()
        if isinstance(node, Path) and None in node.steps:  # the use is of the array that the wildcard makes
            steps, use = (None,), Use()
        yield tracer.trace(node, state, steps), use
        if not (isinstance(node, Path) and isinstance(node.base, Variable)):
            pending += reversed(operands.of(node, use))


class _Operands:
    """Works out what the operators and functions in one state's expressions ask of their operands."""

    def __init__(self, state: State | None, tracer: Tracer) -> None:
        self._state, self._tracer = state, tracer

    def of(self, node: Node, use: Use) -> list[tuple[Node, Use]]:
        """Return each operand with its use, given the ``use`` of the node's own value."""
        children = tree.children(node)
        if isinstance(node, Operation):
            asked = self._of_operation(node)
        elif isinstance(node, Call):
            asked = self._of_call(node, use)
        else:
            asked = [Use()] * len(children)
        # All that is within a condition steers it, and a timestamp steers the wait for it.
        is_until = isinstance(node, Operation | Call) and node.name == "until"
        feeds = use.feeds if use.feeds == "condition" or is_until else None
        return [(child, replace(each, feeds=feeds)) for child, each in zip(children, asked, strict=True)]

    def _of_operation(self, node: Operation) -> list[Use]:
        match node:
            case Operation(name, (left, right)) if name in ("==", "!=", *ORDERINGS):
                return self._comparison(left, right, ordered=name in ORDERINGS)
            case Operation("in", (value, container)):
                return self._membership(value, container)
            case Operation("&&" | "||" | "!", operands):
                return [Use(BOOLEAN)] * len(operands)
            case Operation("until"):
                return [Use(STRING, example="2000-01-01T00:00:00Z")]
            case Operation(name, operands) if name in ARITHMETIC or name == "neg":
                joins_text = any(map(self._may_be_text, operands))
                return [Use(likely=STRING if joins_text else NUMBER)] * len(operands)
            case Operation("[]", (_, key)):
                return self._indexing(key)
        return [Use()] * len(tree.children(node))

    def _of_call(self, node: Call, use: Use) -> list[Use]:
        match node:
            case Call("arrayContains", (container, value)):
                return self._membership(value, container)[::-1]
            case Call("get", (_, key)):
                return self._indexing(key)
            case Call("length"):
                return [Use(likely=ARRAY, lengths=tuple(int(value) for value in use.compared if is_number(value)))]
            case Call("split", (_, Literal(str(mark)))):
                return [Use(STRING, example=mark.join("abcde")), Use()]
            case Call("regexMatchString", (Literal(str(pattern)), _)):
                return [Use(), Use(STRING, patterns=(pattern,))]
            case Call("hash"):
                return [Use(STRING), Use(STRING, example="MD5")]
        declared = [Use(_as_kind(each)) for each in BUILTINS[node.name].takes]
        return declared + [Use()] * (len(node.operands) - len(declared))

    def _comparison(self, left: Node, right: Node, *, ordered: bool) -> list[Use]:
        """Each side is probably like the other."""
        return [_like(self._constants(other), NUMBER if ordered else _gives(other)) for other in (right, left)]

    def _membership(self, value: Node, container: Node) -> list[Use]:
        keys = tuple(key for each in self._constants(container) if isinstance(each, dict) for key in each)
        elements = self._constants(container, (None,))
        return [_like(elements + keys), Use(likely=ARRAY, members=self._constants(value))]

    def _indexing(self, key: Node) -> list[Use]:
        container = Use(OBJECT) if self._may_be_text(key) else Use(likely=ARRAY)
        return [container, Use(likely=NUMBER, example=0)]

    def _may_be_text(self, operand: Node) -> bool:
        return any(isinstance(value, str) for value in self._constants(operand))

    def _constants(self, operand: Node, steps: Steps = ()) -> tuple[Json, ...]:
        return tuple(self._tracer.trace(operand, self._state, steps).constants)


def _like(constants: tuple[Json, ...], otherwise: str | None = None) -> Use:
    """Return the use of a value that is compared with these constants, and so is probably of their kind."""
    likely = next((kind(value) for value in constants if value is not None), otherwise)
    return Use(likely=likely, compared=constants)


def _gives(node: Node) -> str | None:
    return _as_kind(BUILTINS[node.name].gives) if isinstance(node, Call) else None


def _as_kind(declared: str) -> str | None:
    """Turn a type in a built-in function's signature into a kind of JSON value, or None if any will do."""
    return {ANY: None, INTEGER: NUMBER}.get(declared, declared)
