"""Closures that read variables and follow paths."""

from operator import attrgetter

from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import Json, kind
from fdlsim.expressions import tree
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.functions import element, lacks
from fdlsim.expressions.location import Evaluate, Location

# The rest can change while a task is under way, so they cannot be read late.
_STEADY = (
    *(tree.INPUT, tree.INCOMING, tree.OUTPUT, tree.SCOPE_INPUT),
    *(tree.EXECUTION_INPUT, tree.EXECUTION_NAME, tree.FLOW_NAME, tree.TOKEN, tree.RETRY_COUNT),
)


def variable(node: tree.Variable, site: Location) -> Formula:
    if node not in (tree.ERROR_CODE, tree.ERROR_CAUSE):
        return Formula(attrgetter(node.name), node, inert=node in _STEADY)
    part = 0 if node == tree.ERROR_CODE else 1
    guess = site.guess("no error is being handled, so its fields are taken as null")

    def read(frame: Frame) -> Json:
        if frame.error is None:
            frame.guessed(guess)
            return None
        return frame.error[part]

    return Formula(read, node)


def follow(path: tree.Path, base: Evaluate, site: Location, *, quiet: bool = False) -> Evaluate:
    """Return the closure for a path. ``quiet`` is for the one use of a missing key that Alibaba documents."""
    careful = _forgiving(path, base, site, quiet) if site.steps else _strict(path, base, site)
    # Only an object can be subscripted by text, so a path of keys needs no checks until it fails.
    match path.steps:
        case (str(a),) if path.base == tree.INPUT:

            def read(frame: Frame) -> Json:
                try:
                    return frame.input[a]
                except (KeyError, TypeError):
                    return careful(frame)

        case (str(a), str(b)) if path.base == tree.INPUT:

            def read(frame: Frame) -> Json:
                try:
                    return frame.input[a][b]
                except (KeyError, TypeError):
                    return careful(frame)

        case (str(a),):

            def read(frame: Frame) -> Json:
                try:
                    return base(frame)[a]
                except (KeyError, TypeError):
                    return careful(frame)

        case (str(a), str(b)):

            def read(frame: Frame) -> Json:
                try:
                    return base(frame)[a][b]
                except (KeyError, TypeError):
                    return careful(frame)

        case steps if all(isinstance(step, str) or (step is not None and step >= 0) for step in steps):

            def read(frame: Frame) -> Json:
                value = base(frame)
                try:
                    for step in steps:
                        if type(value) is str:
                            return careful(frame)
                        value = value[step]
                except (LookupError, TypeError):
                    return careful(frame)
                return value

        case _:
            return careful
    # Starting again is cheap only from a variable; under nested paths it would double the work at each level.
    return read if isinstance(path.base, tree.Variable) else careful


def _strict(path: tree.Path, base: Evaluate, site: Location) -> Evaluate:
    guess = site.guess(f"{path.text()} is missing, and is taken as null")
    last = len(path.steps) - 1

    def read(frame: Frame) -> Json:
        value = base(frame)
        for position, step in enumerate(path.steps):
            if lacks(value, step) and isinstance(step, str):
                if position < last:
                    raise site.error(f"cannot read {path.text()}, because {path.text(position)} has no key {step!r}")
                frame.guessed(guess)
            try:
                value = element(value, step)
            except EvaluationError as error:
                why = error.cause if isinstance(value, list) else f"{path.text(position)} is {kind(value)}"
                raise site.error(f"cannot read {path.text()}, because {why}") from None
        return value

    return read


def _forgiving(path: tree.Path, base: Evaluate, site: Location, quiet: bool) -> Evaluate:
    missing = site.guess(f"{path.text()} finds nothing, and is taken as null")
    left_out = site.guess(f"elements that lack part of {path.text()} are left out")

    def read(frame: Frame) -> Json:
        found, spread = [base(frame)], False
        holders: list[Json]
        for step in path.steps:
            if step is None:
                holders = [value for value in found if isinstance(value, list)]
            elif isinstance(step, str):
                holders = [value for value in found if isinstance(value, dict) and step in value]
            else:
                holders = [value for value in found if isinstance(value, list) and step < len(value)]
            if len(holders) < len(found):
                if not quiet:
                    frame.guessed(left_out if spread else missing)
                if not spread:
                    return None
            if step is None:
                found, spread = [each for value in holders for each in value], True
            else:
                found = [value[step] for value in holders]
        return found if spread else found[0]

    return read
