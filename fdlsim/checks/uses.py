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
    yield from ((formula, None, Use()) for formula in (flow.shape_input, flow.shape_output) if formula)
    for state in tracer.states:
        plain = [state.shape_input, *(rule.shape_output for rule in state.catch)]
        if not isinstance(state, Fail):
            plain += [state.shape_output, state.write_globals]
        if isinstance(state, Task):
            plain.append(state.request.parameters)
            yield state.request.timeout, state, Use(NUMBER, feeds="timeout", example=60)
        elif isinstance(state, Wait):
            yield state.seconds, state, Use(NUMBER, feeds="wait", example=1)
        elif isinstance(state, Choice):
            conditions = (option.condition for option in state.options if option.condition)
            yield from ((condition, state, Use(BOOLEAN, feeds="condition")) for condition in conditions)
        elif isinstance(state, Map):
            plain += [Formula(lambda frame: None, state.item_tree), state.reader.parameters if state.reader else None]
            if state.items:
                yield state.items, state, Use(ARRAY, feeds="map")
        yield from ((formula, state, Use()) for formula in plain if formula)


def uses(flow: Flow, tracer: Tracer) -> Iterator[tuple[Trace, Use]]:
    """Yield every read of the flow, traced to where its value can come from."""
    for formula, state, use in formulas(flow, tracer):
        pending = [(formula.tree, use)]
        while pending:
            node, use = pending.pop()
            if isinstance(node, Literal) or (isinstance(node, Variable) and use == Use()):
                continue
            steps: Steps = ()
            if isinstance(node, Path) and None in node.steps:  # the use is of the array that the wildcard makes
                steps, use = (None,), Use()
            yield tracer.trace(node, state, steps), use
            if not (isinstance(node, Path) and isinstance(node.base, Variable)):
                asked = _asked_of_operands(node, use, state, tracer)
                feeds = use.feeds if use.feeds == "condition" or _is(node, "until") else None
                pairs = zip(tree.children(node), asked, strict=True)
                pending += reversed([(child, replace(each, feeds=feeds)) for child, each in pairs])
    for state in tracer.states:
        if isinstance(state, Map):
            yield tracer.trace(tree.ITEM, state), Use(likely=STRING if tracer.steps else OBJECT)
            if state.reader:
                whole = Slot(state.name, ())
                yield Trace([Origin(whole, whole, optional=False, shadowed=False)]), Use(ARRAY, feeds="map")


def _is(node: Node, name: str) -> bool:
    return isinstance(node, Operation | Call) and node.name == name


def _asked_of_operands(node: Node, use: Use, state: State | None, tracer: Tracer) -> list[Use]:
    def constants(operand: Node, *steps: None) -> tuple[Json, ...]:
        return tuple(tracer.trace(operand, state, steps).constants)

    def like(values: tuple[Json, ...], otherwise: str | None = None) -> Use:
        likely = next((kind(value) for value in values if value is not None), otherwise)
        return Use(likely=likely, compared=values)

    def membership(value: Node, container: Node) -> list[Use]:
        keys = tuple(key for each in constants(container) if isinstance(each, dict) for key in each)
        return [like(constants(container, None) + keys), Use(likely=ARRAY, members=constants(value))]

    match node:
        case Operation(name, (left, right)) if name in ("==", "!=", *ORDERINGS):
            otherwise = NUMBER if name in ORDERINGS else None
            return [
                like(constants(right), otherwise or _gives(right)),
                like(constants(left), otherwise or _gives(left)),
            ]
        case Operation("in", (value, container)):
            return membership(value, container)
        case Call("arrayContains", (container, value)):
            return membership(value, container)[::-1]
        case Operation("&&" | "||" | "!", operands):
            return [Use(BOOLEAN)] * len(operands)
        case Operation("until"):
            return [Use(STRING, example="2000-01-01T00:00:00Z")]
        case Operation(name, operands) if name in ARITHMETIC or name == "neg":
            text = any(isinstance(value, str) for operand in operands for value in constants(operand))
            return [Use(likely=STRING if text else NUMBER)] * len(operands)
        case Operation("[]", (_, key)) | Call("get", (_, key)):
            named = any(isinstance(value, str) for value in constants(key))
            return [Use(OBJECT) if named else Use(likely=ARRAY), Use(likely=NUMBER, example=0)]
        case Call("length"):
            return [Use(likely=ARRAY, lengths=tuple(int(value) for value in use.compared if is_number(value)))]
        case Call("split", (_, Literal(str(mark)))):
            return [Use(STRING, example=mark.join("abcde")), Use()]
        case Call("regexMatchString", (Literal(str(pattern)), _)):
            return [Use(), Use(STRING, patterns=(pattern,))]
        case Call("hash"):
            return [Use(STRING), Use(STRING, example="MD5")]
        case Call(name, operands):
            kinds = [{ANY: None, INTEGER: NUMBER}.get(each, each) for each in BUILTINS[name].takes]
            return [Use(each) for each in kinds] + [Use()] * (len(operands) - len(kinds))
    return [Use()] * len(tree.children(node))


def _gives(node: Node) -> str | None:
    gives = BUILTINS[node.name].gives if isinstance(node, Call) else ANY
    return {ANY: None, INTEGER: NUMBER}.get(gives, gives)
