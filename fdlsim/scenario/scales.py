"""An Activity's ``scale``: a number, an FDL expression of the state's input, or a function of the call."""

from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, cast

from fdlsim.common.errors import Place
from fdlsim.common.values import Json, is_number
from fdlsim.expressions import tree
from fdlsim.expressions.compiler import compile_tree
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.location import Location
from fdlsim.expressions.parser import parse
from fdlsim.fdl.constructors import bind


def as_scale(value: Any) -> Any:
    if isinstance(value, str):
        formula_of(value)
    return value if isinstance(value, str) or callable(value) else checked_factor(value)


def checked_factor(value: Any) -> float:
    """Return a scale as a float, or raise ValueError."""
    number = value.item() if hasattr(value, "item") else value  # one of NumPy's
    if not (is_number(number) and 0 <= number < float("inf")):
        raise ValueError(f"must give a number, 0 or more, not {value!r:.60}")
    return float(number)


@lru_cache(maxsize=256)
def formula_of(text: str) -> Formula:
    """Compile an expression, or raise ValueError."""
    node = bind(parse(text.strip()).tree, {"$Input": tree.INPUT})
    if any(isinstance(each, tree.Call) and each.name in ("uuid", "randomInt") for each in tree.walk(node)):
        raise ValueError("must not draw. Give the duration a distribution for that")
    return compile_tree(node, Location(Place("<scale>", 1, 1), repr(text)))


def scale_by_input(text: str) -> Callable[[Json], Json]:
    """Return a function from a state's input to the expression's value. It may raise ``EvaluationError``."""
    evaluate = formula_of(text).evaluate
    return lambda given: evaluate(cast(Frame, SimpleNamespace(input=given, guessed=lambda guess: None)))
