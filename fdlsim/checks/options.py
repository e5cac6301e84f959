"""Options of a Choice that are never taken, as an earlier one holds whenever they do."""

import operator
from collections import deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from fdlsim.checks.model import Finding
from fdlsim.checks.survey import Survey
from fdlsim.common.values import Json, is_number, kind
from fdlsim.common.wording import listed
from fdlsim.expressions import tree
from fdlsim.expressions.tree import Call, Literal, Node, Operation, Path, Variable
from fdlsim.fdl.model import Choice, Option

_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
# These keep the cost linear. Past them, only a condition that is repeated exactly is noticed.
_MOST_CASES = _MOST_COMPARED = 64


class _Test(NamedTuple):
    """That ``subject`` compares so with a constant. Any other condition is a subject that must equal true."""

    subject: Hashable
    relation: str
    kind: str  # of the constant, since Python takes true for 1
    constant: Json


_Case = frozenset[_Test]  # all of which must hold


def check(survey: Survey) -> Iterator[Finding]:
    for state in survey.reached:
        if isinstance(state, Choice):
            for option, hiding in _hidden(state):
                lines = sorted({each.place.line for each in hiding})
                where = f"the one on line {lines[0]} holds"
                if len(lines) > 1:
                    where = f"one of those on lines {listed([str(line) for line in lines])} holds"
                message = f"option {option.text.strip()!r} of {survey.called(state)} is never taken: {where} first."
                fix = "Put the narrower condition first, or remove it."
                yield Finding(option.place, "hidden-option", "warning", message, state.name, fix)


def _hidden(choice: Choice) -> Iterator[tuple[Option, list[Option]]]:
    exact: dict[_Case, Option] = {}
    recent: deque[_Case] = deque(maxlen=_MOST_COMPARED)

    def hiding(case: _Case) -> Option | None:
        wider = (exact[each] for each in recent if all(_follows(test, case) for test in each))
        return exact.get(case) or next(wider, None)

    for option in choice.options:
        if option.condition is None or _is_random(option.condition.tree):
            continue
        cases = _cases(option.condition.tree)
        earlier = [found for found in map(hiding, cases) if found]
        if cases and len(earlier) == len(cases):
            yield option, earlier
        for case in cases:
            exact.setdefault(case, option)
            recent.append(case)


def _is_random(node: Node) -> bool:
    return any(isinstance(each, Call) and each.name in ("uuid", "randomInt") for each in tree.walk(node))


def _cases(node: Node) -> list[_Case]:
    """Return the ways in which a condition can hold: its disjunctive normal form."""
    match node:
        case Literal(True):
            return [frozenset()]
        case Operation("||", operands):
            return [case for operand in operands for case in _cases(operand)]
        case Operation("&&", operands):
            cases: list[_Case] = [frozenset()]
            for ways in map(_cases, operands):
                if len(cases) * len(ways) > _MOST_CASES or len(cases[0]) > _MOST_CASES:
                    return [_opaque(node)]
                cases = [case | way for case in cases for way in ways]
            return cases
        case Operation("in", (subject, Literal(list(values)))) if values and all(map(_is_scalar, values)):
            return [_compared(subject, "==", value) for value in values]
        case Operation(name, (subject, Literal(value))) if name in _COMPARE and _is_scalar(value):
            return [_compared(subject, name, value)]
        case Operation(name, (Literal(value), subject)) if name in _COMPARE and _is_scalar(value):
            return [_compared(subject, _MIRRORED[name], value)]
    return [_opaque(node)]


def _is_scalar(value: Json) -> bool:
    return not isinstance(value, list | dict)


def _opaque(node: Node) -> _Case:
    return _compared(node, "==", True)


def _compared(subject: Node, relation: str, constant: Json) -> _Case:
    return frozenset([_Test(_identity(subject), relation, kind(constant), constant)])


def _identity(node: Node) -> Hashable:
    """Return what is equal for equal expressions, wherever they are written."""
    if isinstance(node, Literal | Variable):
        return repr(node)
    detail = node.steps if isinstance(node, Path) else getattr(node, "name", getattr(node, "keys", None))
    return type(node).__name__, detail, *map(_identity, tree.children(node))


def _follows(test: _Test, case: _Case) -> bool:
    return test in case or any(_implies(known, test) for known in case)


def _implies(known: _Test, test: _Test) -> bool:
    if known.subject != test.subject or known.kind != test.kind:
        return False
    if not is_number(known.constant):
        return known.relation == "==" and test.relation == "!=" and known.constant != test.constant
    if known.relation == "==":
        return bool(_COMPARE[test.relation](known.constant, test.constant))
    if test.relation == "!=":
        return not _COMPARE[known.relation](test.constant, known.constant)
    if known.relation[0] != test.relation[0]:
        return False
    # Both are bounds on the same side. At the same number, only "<" leaves out something that "<=" has.
    if known.constant == test.constant:
        return test.relation.endswith("=")
    return bool(_COMPARE[test.relation](known.constant, test.constant))
