"""Places in a user's file, and what can be wrong there."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


class FdlsimError(Exception):
    """The base of every error that fdlsim raises for bad input, so catch this to catch them all.

    A flow that fails raises nothing: that is a result. An exception from your own mock is raised as it is.

    Example:
        >>> import fdlsim as fs
        >>> try:
        ...     fs.uniform(3, 1)
        ... except fs.FdlsimError as error:
        ...     print(error)
        low (3) must not exceed high (1)
    """


class FlowWarning(UserWarning):
    """A flow is doubtful, or a setting had no effect. The ``warnings`` module can silence it, or make it an error.

    Example:
        >>> import warnings
        >>> import fdlsim as fs
        >>> with warnings.catch_warnings(record=True, action="always", category=fs.FlowWarning) as caught:
        ...     flow = fs.load("flows/order.yaml", variables={"region": "cn-hangzhou"})
        >>> print(caught[0].message)
        flows/order.yaml:1:1: the variable 'region' matches nothing in this flow.
    """


@dataclass(frozen=True, order=True)
class Place:
    """A position in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, order=True)
class Problem:
    """One thing to tell the author: where, what was found, and what to do."""

    place: Place
    message: str

    def __hash__(self) -> int:
        return hash(self.message)  # a run may repeat a guess at every visit

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class DefinitionError(FdlsimError, ValueError):
    """A flow's definition cannot be used. It is also a ``ValueError``.

    Args:
        problems: Everything that is wrong with it.

    Attributes:
        problems: The same, in file order. Each has a ``message``, and a ``place`` with a ``file``, a ``line`` and a
            ``column``.

    Example:
        >>> import fdlsim as fs
        >>> try:
        ...     fs.load("flows/order.yaml").vary({"states.Prepare.Next": "Shipp"})
        ... except fs.DefinitionError as error:
        ...     print(error.problems[0].message)
        state 'Prepare' has Next: 'Shipp', but its scope has no such state. Did you mean 'Ship'?
    """

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(set(problems)))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class EvaluationError(Exception):
    """An expression failed at run time. The interpreter turns it into an error of the state."""

    def __init__(self, cause: str, code: str = "Sim.ExpressionError") -> None:
        super().__init__(cause, code)
        self.cause, self.code = cause, code


class QuotaExceeded(EvaluationError):
    """Some data is over one of CloudFlow's quotas. That fails the whole execution, so no Retry or Catch applies."""


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """Return " Did you mean 'X'?" for the nearest choice, or "" if none is near."""
    # Of choices that differ only in case, the one that begins as the word does.
    alike_last = sorted(choices, key=lambda choice: choice[:1] == str(word)[:1])
    by_folded = {choice.casefold(): choice for choice in alike_last}
    nearest = difflib.get_close_matches(str(word).casefold()[:200], by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


class HistoryError(FdlsimError, ValueError):
    """A history of real executions cannot be read, written or used. It is also a ``ValueError``.

    Example:
        >>> import fdlsim as fs
        >>> try:
        ...     fs.read_history("missing.json")
        ... except fs.HistoryError as error:
        ...     print(error)
        missing.json: there is no such file.
    """
