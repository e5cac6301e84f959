"""What comes of some work: a JSON value, an ``Error``, or ``LATER`` if it is not over yet.

Errors are passed as values, since raising one would cost more than a whole attempt.
"""

from typing import Final

from mypy_extensions import trait

from fdlsim.common.guesses import Guess

LATER: Final = object()


class Error:
    """An error as a flow sees it.

    Attributes:
        took_effect: The work was done all the same.
        fatal: A quota fails the whole execution, so no Retry or Catch applies.
        guess: What is assumed if an enclosing state handles it.
    """

    def __init__(
        self, code: str, cause: str = "", took_effect: bool = False, fatal: bool = False, guess: Guess | None = None
    ) -> None:
        self.code = code
        self.cause = cause
        self.took_effect = took_effect
        self.fatal = fatal
        self.guess = guess


@trait
class Waiter:
    """Whoever was told ``LATER``, and waits for the outcome."""

    def resume(self, outcome: object) -> None:
        raise NotImplementedError
