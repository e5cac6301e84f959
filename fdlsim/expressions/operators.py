"""Closures for the operators."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence

from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, equal, is_number, kind, show
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.functions import bounded, contains, element, in_range, lacks
from fdlsim.expressions.location import Evaluate, Location
from fdlsim.expressions.tree import Literal, Operation

ORDERINGS: Mapping[str, Callable[[Json, Json], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_BOOLEAN = {*ORDERINGS, "==", "!=", "in", "!", "&&", "||"}
_ARITHMETIC: Mapping[str, Callable[[Json, Json], Json]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    # The remainder takes the dividend's sign, as in Go.
    "%": lambda a, b: abs(a) % abs(b) * int(math.copysign(1, a)),
}


def operate(name: str, operands: Sequence[Formula], site: Location) -> Evaluate:
    if name in ("&&", "||"):
        return _logic(name == "||", [truth(operand, site).evaluate for operand in operands])
    if name == "!":
        test = truth(operands[0], site).evaluate
        return lambda frame: not test(frame)
    if name == "neg":
        return _negative(operands[0].evaluate, site)
    left, right = operands
    if name in ("==", "!="):
        return _equality(name == "==", *((right, left) if left.constant else (left, right)), site)
    if name in ORDERINGS:
        return _ordering(name, left.evaluate, right.evaluate, site)
    if name == "in":
        return _membership(left.evaluate, right.evaluate, site)
    if name == "[]":
        return _index(left.evaluate, right.evaluate, site)
    return _arithmetic(name, left.evaluate, right.evaluate, site)


def truth(formula: Formula, site: Location) -> Formula:
    """Return a formula that is sure to give a boolean."""
    node, evaluate = formula.tree, formula.evaluate
    if isinstance(node, Operation) and node.name in _BOOLEAN:
        return formula
    if isinstance(node, Literal) and isinstance(node.value, bool):
        return formula
    guess = site.guess("a value that is not a boolean is taken as false")

    def test(frame: Frame) -> Json:
        value = evaluate(frame)
        if value is True or value is False:
            return value
        if not site.steps:
            raise site.error(f"true or false is needed, but this gives {show(value)}")
        if value is not None:
            frame.guessed(guess)
        return False

    return Formula(test, node)


def _logic(decisive: bool, tests: list[Evaluate]) -> Evaluate:
    def evaluate(frame: Frame) -> bool:
        for test in tests:
            if test(frame) == decisive:
                return decisive
        return not decisive

    return evaluate


def _equality(same: bool, first: Formula, second: Formula, site: Location) -> Evaluate:
    left, right = first.evaluate, second.evaluate
    guess = site.guess("values of different types are taken as unequal")

    def compare(frame: Frame, a: Json, b: Json) -> bool:
        if a is not None and b is not None and kind(a) != kind(b):
            frame.guessed(guess)
        return equal(a, b) is same

    if not isinstance(second.tree, Literal) or isinstance(second.tree.value, dict | list):
        return lambda frame: compare(frame, left(frame), right(frame))
    literal = second.tree.value
    literal_type = type(literal)

    def evaluate(frame: Frame) -> Json:
        value = left(frame)
        if type(value) is literal_type:
            return (value == literal) is same
        return compare(frame, value, literal)

    return evaluate


def _ordering(name: str, left: Evaluate, right: Evaluate, site: Location) -> Evaluate:
    holds = ORDERINGS[name]
    guess = site.guess(f"{name} between values that have no order is taken as false")

    def evaluate(frame: Frame) -> bool:
        a, b = left(frame), right(frame)
        if type(a) is int is type(b) or (is_number(a) and is_number(b)) or (isinstance(a, str) and isinstance(b, str)):
            return holds(a, b)
        if not site.steps:
            raise site.error(f"{name} needs two numbers or two strings, but has {show(a)} and {show(b)}")
        if a is not None and b is not None:
            frame.guessed(guess)
        return False

    return evaluate


def _membership(left: Evaluate, right: Evaluate, site: Location) -> Evaluate:
    guess = site.guess("'in' something that is neither an array nor an object is taken as false")

    def evaluate(frame: Frame) -> bool:
        value, container = left(frame), right(frame)
        if isinstance(container, list):
            return contains(container, value)
        if isinstance(container, dict):
            return isinstance(value, str) and value in container
        if not site.steps:
            raise site.error(f"'in' needs an array or an object on its right, but has {show(container)}")
        frame.guessed(guess)
        return False

    return evaluate


def _index(left: Evaluate, right: Evaluate, site: Location) -> Evaluate:
    guess = site.guess("a missing key is taken as null")

    def evaluate(frame: Frame) -> Json:
        container, key = left(frame), right(frame)
        try:
            value = element(container, key)
        except EvaluationError as error:
            raise site.error(error.cause) from None
        if lacks(container, key):
            frame.guessed(guess)
        return value

    return evaluate


def _negative(operand: Evaluate, site: Location) -> Evaluate:
    def evaluate(frame: Frame) -> Json:
        value = operand(frame)
        if is_number(value) and (isinstance(value, float) or value <= 2**63):
            return -value
        if site.steps and value is None:
            return None
        raise site.error(f"cannot negate {show(value)}")

    return evaluate


def _arithmetic(name: str, left: Evaluate, right: Evaluate, site: Location) -> Evaluate:
    apply = _ARITHMETIC[name]

    def evaluate(frame: Frame) -> Json:
        a, b = left(frame), right(frame)
        try:
            if is_number(a) and is_number(b):
                return in_range(apply(a, b))
            if name == "+" and isinstance(a, str) and isinstance(b, str):
                return bounded(a + b)
        except ZeroDivisionError:
            raise site.error("division by zero") from None
        except EvaluationError as error:
            raise site.error(error.cause) from None
        raise site.error(f"cannot apply {name} to {show(a)} and {show(b)}")

    return evaluate
