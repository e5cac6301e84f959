"""Bound trees to formulas: choosing the class for each node, and working out now whatever is constant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from fdlsim.common.errors import EvaluationError, did_you_mean
from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json
from fdlsim.expressions import operators, paths, tree
from fdlsim.expressions.expression import ArrayOf, Constant, Expression, ObjectOf
from fdlsim.expressions.formula import Formula
from fdlsim.expressions.functions import BUILTINS, FunctionCall
from fdlsim.expressions.location import Location
from fdlsim.expressions.parser import BadExpression

AnyFormula = TypeVar("AnyFormula", bound=Formula)

_GIVE_BOOLEANS = {*operators.ORDERINGS, "==", "!=", "in", "!", "&&", "||"}
# The other variables can change while a task is under way, so they cannot be read late.
_STEADY = (
    *(tree.INPUT, tree.INCOMING, tree.OUTPUT, tree.SCOPE_INPUT),
    *(tree.EXECUTION_INPUT, tree.EXECUTION_NAME, tree.FLOW_NAME, tree.TOKEN, tree.RETRY_COUNT),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Term(Formula):
    """A formula that evaluates an ``Expression``, and so can be part of a larger one."""

    expression: Expression


def _term(expression: Expression, node: tree.Node, *, inert: bool = False) -> Term:
    return Term(
        expression.evaluate, node, constant=isinstance(expression, Constant), inert=inert, expression=expression
    )


def compile_tree(node: tree.Node, site: Location) -> Term:
    """Compile a tree whose variables are bound. Raise ``BadExpression`` for a call that cannot be made."""
    if isinstance(node, tree.Literal):
        return constant(node.value)
    if isinstance(node, tree.Variable):
        return _variable(node, site)
    if isinstance(node, tree.Path):
        return _path(node, site)
    operands = _operands(node, site)
    if isinstance(node, tree.Array):
        return array_of(operands)
    if isinstance(node, tree.Object):
        return object_of(dict(zip(node.keys, operands, strict=True)))
    build = _call if isinstance(node, tree.Call) else _operation
    folded = type(node)(node.name, tuple(operand.tree for operand in operands))
    return fold(_term(build(node.name, operands, site), folded), operands)


def constant(value: Json) -> Term:
    return _term(Constant(value), tree.Literal(value), inert=True)


def array_of(items: Sequence[Term]) -> Term:
    node = tree.array_of([item.tree for item in items])
    if isinstance(node, tree.Literal):
        return constant(node.value)
    return _term(ArrayOf([item.expression for item in items]), node, inert=all(item.inert for item in items))


def object_of(fields: Mapping[str, Term]) -> Term:
    node = tree.object_of({key: field.tree for key, field in fields.items()})
    if isinstance(node, tree.Literal):
        return constant(node.value)
    expression = ObjectOf({key: field.expression for key, field in fields.items()})
    return _term(expression, node, inert=all(field.inert for field in fields.values()))


def truth(term: Term, site: Location) -> Term:
    """Return a formula that is sure to give a boolean."""
    node = term.tree
    if isinstance(node, tree.Operation) and node.name in _GIVE_BOOLEANS:
        return term
    if isinstance(node, tree.Literal) and isinstance(node.value, bool):
        return term
    return _term(operators.Truth(term.expression, site), node)


class _NeedsFrame(Exception):
    pass


class _NoFrame:
    """Stops the folding of what draws or guesses, since both must happen in the run."""

    def guessed(self, guess: Guess) -> None:
        raise _NeedsFrame

    def entropy(self, purpose: str) -> int:
        raise _NeedsFrame


def fold(formula: AnyFormula, operands: Sequence[Formula]) -> AnyFormula | Term:
    """Evaluate now what depends only on constants. What fails is left to fail in the run, where Catch can see it."""
    if all(operand.constant for operand in operands):
        frame: Any = _NoFrame()
        try:
            return constant(formula.evaluate(frame))
        except (_NeedsFrame, EvaluationError):
            pass
    return formula


def _variable(node: tree.Variable, site: Location) -> Term:
    if node in (tree.ERROR_CODE, tree.ERROR_CAUSE):
        return _term(paths.ErrorField(node, site), node)
    holder, _, name = node.name.rpartition(".")
    field = paths.ContextField(name) if holder == "context" else paths.FrameField(name)
    return _term(field, node, inert=node in _STEADY)


def _path(node: tree.Path, site: Location, *, quiet: bool = False) -> Term:
    base = compile_tree(node.base, site)
    placed = tree.Path(base.tree, node.steps, node.label, site.place)
    expression: Expression
    if site.steps:
        expression = paths.ForgivingPath(placed, base.expression, site, quiet=quiet)
    else:
        expression = paths.StrictPath(placed, base.expression, site)
    return fold(_term(expression, placed), [base])


def _operands(node: tree.Node, site: Location) -> list[Term]:
    match node:
        case tree.Operation("==", (tree.Path() as path, tree.Literal(value))) if site.steps and value is not None:
            return [_path(path, site, quiet=True), constant(value)]
    return [compile_tree(operand, site) for operand in tree.children(node)]


def _call(name: str, operands: Sequence[Term], site: Location) -> Expression:
    builtin = BUILTINS.get(name)
    if builtin is None:
        advice = did_you_mean(name, BUILTINS) or f" There are {', '.join(BUILTINS)}."
        raise BadExpression(f"there is no function {name!r}.{advice}")
    wanted = len(builtin.takes)
    if len(operands) < wanted or (len(operands) > wanted and not builtin.variadic):
        count = "1 argument" if wanted == 1 else f"{wanted} arguments"
        raise BadExpression(f"{name} takes {'at least ' if builtin.variadic else ''}{count}, not {len(operands)}.")
    return FunctionCall(name, [operand.expression for operand in operands], site)


def _operation(name: str, operands: Sequence[Term], site: Location) -> Expression:
    if name in ("&&", "||"):
        return operators.Logic(name, [truth(operand, site).expression for operand in operands])
    if name == "!":
        return operators.Not(truth(operands[0], site).expression)
    if name == "neg":
        return operators.Negative(operands[0].expression, site)
    left, right = (operand.expression for operand in operands)
    if name in ("==", "!="):
        return operators.Equality(name, left, right, site)
    if name in operators.ORDERINGS:
        return operators.Ordering(name, left, right, site)
    if name == "in":
        return operators.Membership(left, right, site)
    if name == "[]":
        return operators.Index(left, right, site)
    return operators.Arithmetic(name, left, right, site)
