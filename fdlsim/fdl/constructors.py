"""The expressions and constructors of ``Type: StateMachine``: what each variable means in each place."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from fdlsim.common.errors import did_you_mean
from fdlsim.common.values import Json, show
from fdlsim.expressions import compiler, tree
from fdlsim.expressions.compiler import Term
from fdlsim.expressions.formula import Formula
from fdlsim.expressions.parser import BadExpression, parse
from fdlsim.fdl.fields import Fields

ROLE_ARN = "acs:ram::0:role/simulated"
_ELSEWHERE = {
    "$Output": "$Output exists only in OutputConstructor and GlobalConstructor.",
    "$Item": "$Item exists only in a Map's ItemConstructor. Inside the Processor, the item is $Input.",
    "$": "a path starts with a variable here. Write $Input in place of $.",
    "$$": "Write $Context in place of $$.",
    "$local": "$local belongs to the step dialect. Read $Input, $Output or $Global.",
}


@dataclass(frozen=True)
class Bindings:
    """What the variables stand for in one attribute of one state."""

    state: str
    input: tree.Variable = tree.INPUT
    output: tree.Variable | None = None
    item: bool = False
    caught: bool = False


@lru_cache(maxsize=1024)
def _variables(bindings: Bindings) -> Mapping[str, tree.Node]:
    output = tree.Literal(None) if bindings.caught else bindings.output
    execution: dict[str, tree.Node] = {
        "Name": tree.EXECUTION_NAME,
        "Input": tree.EXECUTION_INPUT,
        "RoleArn": tree.Literal(ROLE_ARN),
    }
    current: dict[str, tree.Node] = {
        "Name": tree.Literal(bindings.state),
        "Input": bindings.input,
        **({"Output": output} if output else {}),
        "Error": tree.object_of({"Code": tree.ERROR_CODE, "Detail": tree.ERROR_CAUSE}),
        "RetryCount": tree.RETRY_COUNT,
        "TaskToken": tree.TOKEN,
    }
    return {
        "$Input": bindings.input,
        "$Context": tree.object_of({"Execution": tree.object_of(execution), "Current": tree.object_of(current)}),
        "$Global": tree.GLOBALS,
        **({"$Output": output} if output else {}),
        **({"$Item": tree.ITEM} if bindings.item else {}),
    }


def bind(node: tree.Node, variables: Mapping[str, tree.Node], *, closed: bool = True) -> tree.Node:
    """Replace the user's variables. If ``closed``, a key that a variable such as ``$Context`` lacks is refused."""
    if isinstance(node, tree.Variable):
        return _meaning_of(node.name, variables)
    if not (isinstance(node, tree.Path) and isinstance(node.base, tree.Variable)):
        return tree.rebuild(node, lambda child: bind(child, variables, closed=closed))
    base = _meaning_of(node.base.name, variables)
    for position, step in enumerate(node.steps):
        if isinstance(base, tree.Object) and step in base.keys:
            base = base.operands[base.keys.index(step)]
        elif isinstance(base, tree.Object) and closed:
            raise BadExpression(f"{node.text(position)} has no field {step!r}.{_field_advice(step, base.keys)}")
        else:
            return tree.Path(base, node.steps[position:], node.text(position))
    return base


def _meaning_of(name: str, variables: Mapping[str, tree.Node]) -> tree.Node:
    if name in variables:
        return variables[name]
    if "$Input" in variables and name in _ELSEWHERE:
        raise BadExpression(_ELSEWHERE[name])
    advice = did_you_mean(name, variables) or f" There are {', '.join(variables)}."
    raise BadExpression(f"there is no variable {name} here.{advice}")


def _field_advice(field: object, known: tuple[str, ...]) -> str:
    if field == "Output":
        return f" {_ELSEWHERE['$Output']}"
    return did_you_mean(field, known) or f" It has {', '.join(known)}."


def expression(fields: Fields, keys: tuple[str | int, ...], text: Json, bindings: Bindings) -> Term:
    """Compile the expression written under ``keys``. A bad one is reported, and stands as null."""
    try:
        if not isinstance(text, str):
            raise BadExpression("an expression is text. Quote it, or drop the '.$' to give a constant.")
        parsed = parse(text.strip())
        formula = compiler.compile_tree(bind(parsed.tree, _variables(bindings)), fields.site(*keys))
    except BadExpression as error:
        fields.error(f"has {keys[-1]}: {show(text)}, but {error}", *keys)
        return compiler.constant(None)
    doubts = parsed.doubts
    if bindings.caught and tree.Variable("$Output") in tree.walk(parsed.tree):
        doubts += ("a state that failed has no $Output, so it is taken as null.",)
    for doubt in doubts:
        fields.warn(f"has {keys[-1]}: {show(text)}, but {doubt}", *keys)
    return formula


def constructor(fields: Fields, key: str, bindings: Bindings) -> Formula | None:
    """Compile a mapping under the ``.$`` rule, or return None if there is none."""
    if fields.mapping(key) is None:
        return None
    return _template(fields, (key,), fields.value[key], bindings)


def _template(fields: Fields, keys: tuple[str | int, ...], value: Json, bindings: Bindings) -> Term:
    if isinstance(value, list):
        items = [_template(fields, (*keys, index), item, bindings) for index, item in enumerate(value)]
        return compiler.array_of(items)
    if not isinstance(value, dict):
        return compiler.constant(value)
    built = {}
    for key, item in value.items():
        name = key.removesuffix(".$")
        if name == key:
            built[name] = _template(fields, (*keys, key), item, bindings)
            continue
        if name in value and not name.endswith(".$"):
            fields.error(f"has both {name} and {key} in {keys[0]}. Keep one of them.", *keys, key)
        built[name] = expression(fields, (*keys, key), item, bindings)
    return compiler.object_of(built)
