"""The expressions that read variables and follow paths."""

import sys

from fdlsim.common.errors import EvaluationError
from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json, kind
from fdlsim.expressions import tree
from fdlsim.expressions.expression import Expression
from fdlsim.expressions.formula import Frame
from fdlsim.expressions.functions import element, lacks
from fdlsim.expressions.location import Location


class FrameField(Expression):
    """A variable that the frame holds, such as the state's input."""

    def __init__(self, name: str) -> None:
        self._name = sys.intern(name)  # Python finds an attribute sooner by an interned name

    def evaluate(self, frame: Frame) -> Json:
        return getattr(frame, self._name)


class ContextField(FrameField):
    """A variable that the whole execution shares, such as its globals."""

    def evaluate(self, frame: Frame) -> Json:
        return getattr(frame.context, self._name)


class ErrorField(Expression):
    """The code or the cause of the error that is being retried or caught."""

    def __init__(self, variable: tree.Variable, site: Location) -> None:
        self._is_code = variable == tree.ERROR_CODE
        self._guess = site.guess("no error is being handled, so its fields are taken as null")

    def evaluate(self, frame: Frame) -> Json:
        if frame.error is None:
            frame.guessed(self._guess)
            return None
        code, cause = frame.error
        return code if self._is_code else cause


class StrictPath(Expression):
    """A path in a state machine. A missing last key gives null, and anything else that is missing is an error."""

    def __init__(self, path: tree.Path, base: Expression, site: Location) -> None:
        self._path = path
        self._steps: list[Json] = list(path.steps)
        self._base = base
        self._site = site
        self._guess = site.guess(f"{path.text()} is missing, and is taken as null")

    def evaluate(self, frame: Frame) -> Json:
        value = self._base.evaluate(frame)
        for position, step in enumerate(self._steps):
            holder = value
            try:
                value = element(holder, step)
            except EvaluationError as error:
                why = error.cause if isinstance(holder, list) else f"{self._path.text(position)} is {kind(holder)}"
                raise self._cannot_read(why) from None
            if value is None and lacks(holder, step):
                if position < len(self._steps) - 1:
                    raise self._cannot_read(f"{self._path.text(position)} has no key {step!r}")
                frame.guessed(self._guess)
        return value

    def _cannot_read(self, why: str) -> EvaluationError:
        return self._site.error(f"cannot read {self._path.text()}, because {why}")


class ForgivingPath(Expression):
    """A path in the step dialect, which gives null where it finds nothing.

    ``quiet`` is for the one use of a missing key that Alibaba documents, which is therefore no guess.
    """

    def __init__(self, path: tree.Path, base: Expression, site: Location, *, quiet: bool) -> None:
        self._steps = list(path.steps)
        self._base = base
        self._quiet = quiet
        self._missing = site.guess(f"{path.text()} finds nothing, and is taken as null")
        self._left_out = site.guess(f"elements that lack part of {path.text()} are left out")

    def evaluate(self, frame: Frame) -> Json:
        value = self._base.evaluate(frame)
        for position, step in enumerate(self._steps):
            if not _can_take(value, step):
                self._note(frame, self._missing)
                return None
            if step is None:
                return self._follow_each(frame, value, self._steps[position + 1 :])
            value = value[step]
        return value

    def _follow_each(self, frame: Frame, values: list[Json], steps: list[tree.Step]) -> list[Json]:
        """Take the steps that come after a ``[*]`` from every element. A further ``[*]`` flattens the result."""
        for step in steps:
            holders = [value for value in values if _can_take(value, step)]
            if len(holders) < len(values):
                self._note(frame, self._left_out)
            if step is None:
                values = [each for holder in holders for each in holder]
            else:
                values = [holder[step] for holder in holders]
        return values

    def _note(self, frame: Frame, guess: Guess) -> None:
        if not self._quiet:
            frame.guessed(guess)


def _can_take(value: Json, step: tree.Step) -> bool:
    if isinstance(step, str):
        return isinstance(value, dict) and step in value
    return isinstance(value, list) and (step is None or step < len(value))
