"""The base of every kind of expression, and the kinds that only build a value.

mypyc compiles these classes and their subclasses. It turns an int into a float wherever a ``float`` is declared, so a
number from a flow is always declared as ``Json``. It also sets no limit on recursion: the limits on the depth of an
expression and of a document are what keep ``evaluate`` within the stack.
"""

from fdlsim.common.values import Json
from fdlsim.expressions.formula import Frame


class Expression:
    """One part of an expression, holding the parts under it. It never changes, so executions share it."""

    def evaluate(self, frame: Frame) -> Json:
        """Return the value, or raise EvaluationError."""
        raise NotImplementedError

    def __deepcopy__(self, memo: object) -> "Expression":
        # A compiled class cannot be copied, and this one has no need to be.
        return self


class Constant(Expression):
    def __init__(self, value: Json) -> None:
        self._value = value

    def evaluate(self, frame: Frame) -> Json:
        return self._value


class ArrayOf(Expression):
    def __init__(self, items: list[Expression]) -> None:
        self._items = items

    def evaluate(self, frame: Frame) -> Json:
        return [item.evaluate(frame) for item in self._items]


class ObjectOf(Expression):
    def __init__(self, fields: dict[str, Expression]) -> None:
        self._fields = list(fields.items())

    def evaluate(self, frame: Frame) -> Json:
        return {key: field.evaluate(frame) for key, field in self._fields}
