"""Asking an invariant about an execution."""

from collections.abc import Callable, Sequence

import numpy as np

from fdlsim.results.execution import Execution
from fdlsim.scenario.schema import ScenarioError

Invariant = Callable[[Execution], object]


def source_of(function: object) -> str:
    """Return the Python that stands for an invariant: the call that made it, its name, or a lambda's text."""
    name = getattr(function, "source", None) or getattr(function, "__name__", None) or repr(function)
    if name == "<lambda>":
        from hypothesis.internal.reflection import get_pretty_function_description

        return get_pretty_function_description(function)
    return str(name)


def verify(execution: Execution, *invariants: Invariant) -> None:
    """Raise AssertionError unless each invariant holds. One may assert, or return True or False."""
    __tracebackhide__ = True
    for invariant in invariants or require_invariants(invariants):
        answer = invariant(execution)
        if answer is None:
            continue
        if not isinstance(answer, bool | np.bool_):
            hint = " Call it with its settings first, as in at_most_once('Charge')." * callable(answer)
            raise TypeError(f"{source_of(invariant)} must assert, or return True or False, not {answer!r:.60}.{hint}")
        if not answer:
            raise AssertionError(f"{source_of(invariant)} returned False")


def require_invariants(invariants: Sequence[Invariant]) -> Sequence[Invariant]:
    if not invariants:
        raise ScenarioError("give at least one invariant: a function that asserts something of an execution")
    for invariant in invariants:
        if not callable(invariant):
            raise ScenarioError(f"an invariant must be a function of an execution, not {invariant!r:.60}")
    return invariants
