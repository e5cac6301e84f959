"""The expressions that apply operators."""

import math
import operator
from collections.abc import Callable, Mapping

from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, equal, fits, show
from fdlsim.expressions.expression import Expression
from fdlsim.expressions.formula import Frame
from fdlsim.expressions.functions import bounded, contains, element, in_range, lacks
from fdlsim.expressions.location import Location

ORDERINGS: Mapping[str, Callable[[Json, Json], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: Mapping[str, Callable[[Json, Json], Json]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    # The remainder takes the dividend's sign, as in Go.
    "%": lambda a, b: abs(a) % abs(b) * int(math.copysign(1, a)),
}


class Truth(Expression):
    """Any value, where a boolean is needed."""

    def __init__(self, operand: Expression, site: Location) -> None:
        self._operand = operand
        self._site = site
        self._guess = site.guess("a value that is not a boolean is taken as false")

    def evaluate(self, frame: Frame) -> Json:
        value = self._operand.evaluate(frame)
        if isinstance(value, bool):
            return value
        if not self._site.steps:
            raise self._site.error(f"true or false is needed, but this gives {show(value)}")
        if value is not None:
            frame.guessed(self._guess)
        return False


class Not(Expression):
    def __init__(self, test: Expression) -> None:
        self._test = test

    def evaluate(self, frame: Frame) -> Json:
        return not self._test.evaluate(frame)


class Logic(Expression):
    """``&&`` or ``||``, which stops at the first test that decides it."""

    def __init__(self, name: str, tests: list[Expression]) -> None:
        self._decisive = name == "||"
        self._tests = tests

    def evaluate(self, frame: Frame) -> Json:
        for test in self._tests:
            if test.evaluate(frame) is self._decisive:
                return self._decisive
        return not self._decisive


class Negative(Expression):
    def __init__(self, operand: Expression, site: Location) -> None:
        self._operand = operand
        self._site = site

    def evaluate(self, frame: Frame) -> Json:
        value = self._operand.evaluate(frame)
        if _is_number(value) and fits(-value):
            return -value
        if self._site.steps and value is None:
            return None
        raise self._site.error(f"cannot negate {show(value)}")


class Binary(Expression):
    """An operator that needs the values on both its sides."""

    def __init__(self, left: Expression, right: Expression, site: Location) -> None:
        self._left = left
        self._right = right
        self._site = site

    def evaluate(self, frame: Frame) -> Json:
        return self.combine(frame, self._left.evaluate(frame), self._right.evaluate(frame))

    def combine(self, frame: Frame, left: Json, right: Json) -> Json:
        raise NotImplementedError


class Equality(Binary):
    def __init__(self, name: str, left: Expression, right: Expression, site: Location) -> None:
        super().__init__(left, right, site)
        self._when_equal = name == "=="
        self._guess = site.guess("values of different types are taken as unequal")

    def combine(self, frame: Frame, left: Json, right: Json) -> Json:
        if _are_same_kind(left, right):
            are_equal = equal(left, right) if isinstance(left, (dict, list)) else left == right
            return are_equal is self._when_equal
        if left is not None and right is not None:
            frame.guessed(self._guess)
        return not self._when_equal


def _are_same_kind(left: Json, right: Json) -> bool:
    return type(left) is type(right) or _both_numbers(left, right)


class Ordering(Binary):
    def __init__(self, name: str, left: Expression, right: Expression, site: Location) -> None:
        super().__init__(left, right, site)
        self._name = name
        self._holds = ORDERINGS[name]
        self._guess = site.guess(f"{name} between values that have no order is taken as false")

    def combine(self, frame: Frame, left: Json, right: Json) -> Json:
        if _both_numbers(left, right) or _both_strings(left, right):
            return self._holds(left, right)
        if not self._site.steps:
            found = f"{show(left)} and {show(right)}"
            raise self._site.error(f"{self._name} needs two numbers or two strings, but has {found}")
        if left is not None and right is not None:
            frame.guessed(self._guess)
        return False


class Membership(Binary):
    """``in``, which looks among an array's elements or an object's keys."""

    def __init__(self, left: Expression, right: Expression, site: Location) -> None:
        super().__init__(left, right, site)
        self._guess = site.guess("'in' something that is neither an array nor an object is taken as false")

    def combine(self, frame: Frame, left: Json, right: Json) -> Json:
        if isinstance(right, list):
            return contains(right, left)
        if isinstance(right, dict):
            return isinstance(left, str) and left in right
        if not self._site.steps:
            raise self._site.error(f"'in' needs an array or an object on its right, but has {show(right)}")
        frame.guessed(self._guess)
        return False


class Index(Binary):
    """``left[right]``, where the key or index is computed."""

    def __init__(self, left: Expression, right: Expression, site: Location) -> None:
        super().__init__(left, right, site)
        self._guess = site.guess("a missing key is taken as null")

    def combine(self, frame: Frame, left: Json, right: Json) -> Json:
        try:
            value = element(left, right)
        except EvaluationError as error:
            raise self._site.error(error.cause) from None
        if lacks(left, right):
            frame.guessed(self._guess)
        return value


class Arithmetic(Binary):
    def __init__(self, name: str, left: Expression, right: Expression, site: Location) -> None:
        super().__init__(left, right, site)
        self._name = name
        self._calculate = _ARITHMETIC[name]

    def combine(self, frame: Frame, left: Json, right: Json) -> Json:
        try:
            if _both_numbers(left, right):
                return in_range(self._calculate(left, right))
            if self._name == "+" and _both_strings(left, right):
                return bounded(left + right)
        except ZeroDivisionError:
            raise self._site.error("division by zero") from None
        except EvaluationError as error:
            raise self._site.error(error.cause) from None
        raise self._site.error(f"cannot apply {self._name} to {show(left)} and {show(right)}")


def _is_number(value: Json) -> bool:
    # Not `values.is_number`, which is not compiled and would take longer than the rest of a comparison.
    return type(value) is int or type(value) is float


def _both_numbers(left: Json, right: Json) -> bool:
    return _is_number(left) and _is_number(right)


def _both_strings(left: Json, right: Json) -> bool:
    return isinstance(left, str) and isinstance(right, str)
