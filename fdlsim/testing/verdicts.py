"""Asking an invariant about an execution."""

from collections.abc import Callable, Sequence

import numpy as np

from fdlsim.results.arrivals import all_arrivals
from fdlsim.results.execution import Execution
from fdlsim.results.results import Results
from fdlsim.scenario.schema import ScenarioError

Invariant = Callable[[Execution], object]


def source_of(function: object) -> str:
    """Return the Python that stands for an invariant: the call that made it, its name, or a lambda's text."""
    name = getattr(function, "source", None) or getattr(function, "__name__", None) or repr(function)
    if name == "<lambda>":
        from hypothesis.internal.reflection import get_pretty_function_description

        return get_pretty_function_description(function)
    return str(name)


def breach_of(invariant: object, name: str) -> str:
    """Return a clause that says that an invariant breaks: in plain words for a ready one, or else by ``name``."""
    return str(getattr(invariant, "breach", f"{name} breaks"))


def verify(execution: Execution | Results, *invariants: Invariant) -> None:
    """Check that each invariant holds of an execution, or of every execution of some results.

    Args:
        execution: An Execution, or the Results of a simulation or a real history.
        *invariants: Functions of an execution that assert, or return True or False.

    Raises:
        AssertionError: With what went wrong, if one does not hold.
        TypeError: If one returns anything else.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import TimesOut, at_most_once, reproduce, verify
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> verify(reproduce(orders, TimesOut("Charge", took_effect=True)), at_most_once("Charge"))
        Traceback (most recent call last):
        AssertionError: 'Charge' took effect 2 times
    """
    __tracebackhide__ = True
    if isinstance(execution, Results):
        _verify_all(execution, require_invariants(invariants))
        return
    for invariant in invariants or require_invariants(invariants):
        answer = invariant(execution)
        if answer is None:
            continue
        if not isinstance(answer, bool | np.bool_):
            hint = " Call it with its settings first, as in at_most_once('Charge')." * callable(answer)
            raise TypeError(f"{source_of(invariant)} must assert, or return True or False, not {answer!r:.60}.{hint}")
        if not answer:
            raise AssertionError(f"{source_of(invariant)} returned False")


def _verify_all(results: Results, invariants: Sequence[Invariant]) -> None:
    __tracebackhide__ = True
    first, count = "", 0
    for execution in all_arrivals(results):
        try:
            verify(execution, *invariants)
        except AssertionError as failure:
            where = f"{execution.number}, {execution.replication}" if execution.replication else execution.number
            first, count = first or f"In execution({where}), {failure or 'an assertion failed'}", count + 1
    if count:
        broken = " or ".join(map(source_of, invariants))
        raise AssertionError(f"{count:,} of {len(results):,} executions break {broken}. {first}")


def holds(execution: Execution, invariant: Invariant) -> bool:
    try:
        verify(execution, invariant)
    except AssertionError:
        return False
    return True


def require_invariants(invariants: Sequence[Invariant]) -> Sequence[Invariant]:
    if not invariants:
        raise ScenarioError("give at least one invariant: a function that asserts something of an execution")
    for invariant in invariants:
        if not callable(invariant):
            raise ScenarioError(f"an invariant must be a function of an execution, not {invariant!r:.60}")
    return invariants
