"""Data that is shaped once for all the executions that share it.

Mocks and listed inputs mostly hand the very same objects to execution after execution, and JSON values never change.
So where a formula depends only on such objects, their identities are enough to find its result again, already measured.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from fdlsim.expressions import tree
from fdlsim.expressions.formula import Formula
from fdlsim.expressions.functions import BUILTINS

_DATA = {tree.INPUT, tree.INCOMING, tree.OUTPUT, tree.SCOPE_INPUT, tree.EXECUTION_INPUT, tree.GLOBALS}
_FEW_ENTRIES, _MOST_INPUTS = 32, 1000

Reader = Callable[[Any], Any]


def reader_of(formulas: Iterable[Formula | None], *also: tree.Variable) -> Reader | None:
    """Return what fetches the formulas' data from a frame, as a tuple; or None if they depend on more than data."""
    nodes = [*also, *(node for formula in filter(None, formulas) for node in tree.walk(formula.tree))]
    variables = {node for node in nodes if isinstance(node, tree.Variable)}
    if variables - _DATA or any(isinstance(node, tree.Call) and BUILTINS[node.name].random for node in nodes):
        return None
    # Given only one name, attrgetter would not return a tuple.
    return attrgetter(*(variable.name for variable in variables), *["decider"] * (2 - len(variables)))


def room_for(inputs: int) -> int:
    """Return how many results to remember where executions cycle through so many inputs."""
    return _FEW_ENTRIES + 2 * inputs * (inputs <= _MOST_INPUTS)


def remember(owner: object, attribute: str, read: Reader | None, room: int) -> None:
    """Make the function at ``owner.attribute`` remember its results, unless that proves not to pay."""
    if read is None:
        return
    compute = getattr(owner, attribute)
    known: dict[object, tuple[Any, Any]] = {}
    hits = 0

    def recall(argument: Any) -> Any:
        nonlocal hits
        data = read(argument)
        key: tuple[int, ...]
        if len(data) == 2:  # the usual lengths, spelt out for speed
            key = id(data[0]), id(data[1])
        else:
            key = (id(data[0]), id(data[1]), id(data[2])) if len(data) == 3 else tuple(map(id, data))
        entry = known.get(key)
        if entry is not None:
            hits += 1
            return entry[0]
        if len(known) == room:
            if hits < room:
                setattr(owner, attribute, compute)
            known.clear()
            hits = 0
        result = compute(argument)
        known[key] = result, data  # the data is kept, so that nothing else can take its identities
        return result

    setattr(owner, attribute, recall)
