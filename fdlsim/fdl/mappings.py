"""The step dialect's mappings, paths and conditions."""

from collections.abc import Mapping

from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, show
from fdlsim.expressions import compiler, tree
from fdlsim.expressions.compiler import Term
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.parser import BadExpression, parse, parse_path
from fdlsim.fdl.constructors import bind
from fdlsim.fdl.fields import Fields

_ROOTS = ("$input", "$local", "$context")
CAUGHT = tree.object_of({"error": tree.ERROR_CODE, "cause": tree.ERROR_CAUSE})


def _overlay(frame: Frame) -> Json:
    local = frame.incoming
    return {**frame.scope_input, **local} if local else frame.scope_input


DEFAULT_INPUT = Formula(_overlay, tree.Operation("overlay", (tree.SCOPE_INPUT, tree.INCOMING)), inert=True)


def _context(step: str) -> tree.Node:
    parts: Mapping[str, Mapping[str, tree.Node]] = {
        "flow": {"name": tree.FLOW_NAME, "id": tree.FLOW_NAME},
        "execution": {"name": tree.EXECUTION_NAME},
        "step": {"name": tree.Literal(step), "eventId": tree.EVENT_ID, "IterationIndex": tree.INDEX},
        "task": {"token": tree.TOKEN},
    }
    return tree.object_of({name: tree.object_of(part) for name, part in parts.items()})


def is_path(value: Json) -> bool:
    """Tell whether a value is ``$`` or a path from it."""
    return isinstance(value, str) and (value.rstrip() == "$" or value.startswith(("$.", "$[")))


def _path(fields: Fields, keys: tuple[str, ...], text: str, variables: Mapping[str, tree.Node]) -> Term:
    try:
        bound = bind(parse_path(text.strip()), variables, closed=text.startswith("$context"))
    except BadExpression as error:
        fields.error(f"has {keys[-1]}: {show(text)}, but {error}", *keys)
        return compiler.constant(None)
    return compiler.compile_tree(bound, fields.site(*keys))


def input_path(fields: Fields, key: str) -> Formula:
    """Compile a ``$.path`` into the step's input."""
    return _path(fields, (key,), fields.value[key], {"$": tree.INPUT})


def mappings(fields: Fields, key: str, step: str, given: tree.Node, local: tree.Node) -> Formula | None:
    """Compile a list of mappings in which ``$input`` is ``given``. Return None if it is absent or empty."""
    built = {}
    for entry in fields.mappings(key):
        entry.allow(("target", "source"))
        entry.require("target")
        target = entry.text("target") or ""
        if target and target in built:
            entry.doubt("target", "an earlier mapping has it too. The later one is used.")
        built[target] = _source(entry, step, given, local)
    return compiler.object_of(built) if built else None


def _source(entry: Fields, step: str, given: tree.Node, local: tree.Node) -> Term:
    """Compile a mapping's source, which is a path or else a constant."""
    source = entry.value.get("source")
    if is_path(source):
        entry.doubt("source", "a mapping's path starts with $input, $local or $context. It is read from $input.")
        return _path(entry, ("source",), str(source), {"$": given})
    if isinstance(source, str) and source.startswith(_ROOTS):
        variables = {"$input": given, "$local": local}
        if source.startswith("$context"):
            variables["$context"] = _context(step)
        return _path(entry, ("source",), source, variables)
    if isinstance(source, str) and source.lower().startswith((*_ROOTS, "$output")):
        entry.doubt("source", "only $input, $local and $context start a path, so it is taken as text.")
    return compiler.constant(source)


def service_parameters(fields: Fields, step_input: tree.Node) -> dict[str, Term]:
    given = fields.mapping("serviceParams")
    built = {}
    for key, value in given.value.items() if given else ():
        if is_path(value):
            built[key] = _path(fields, ("serviceParams", key), value, {"$": step_input})
            continue
        if given and isinstance(value, str) and value.startswith(_ROOTS):
            given.doubt(key, "a path starts with '$.' here, so it is taken as text.")
        built[key] = compiler.constant(value)
    return built


def condition(fields: Fields) -> tuple[Formula, str]:
    """Compile an option's condition, and return it with its text."""
    fields.require("condition")
    written = fields.value.get("condition")
    text = written if isinstance(written, str) else show(written or False)
    site = fields.site("condition")
    try:
        parsed = parse(text.strip(), steps=True)
        formula = compiler.compile_tree(bind(parsed.tree, {"$": tree.INPUT}), site)
    except BadExpression as error:
        fields.refuse("condition", str(error))
        return compiler.constant(False), text
    for doubt in parsed.doubts:
        fields.doubt("condition", doubt)
    return compiler.truth(formula, site), text


def result_as_output(owner: str) -> Formula:
    """The output of a task with no ``outputMappings``."""

    def evaluate(frame: Frame) -> Json:
        if isinstance(frame.output, dict):
            return frame.output
        cause = f"{owner}: with no outputMappings the result must be an object, but it is {show(frame.output)}"
        raise EvaluationError(cause, "FnF.InvalidLocal")

    return Formula(evaluate, tree.OUTPUT)
