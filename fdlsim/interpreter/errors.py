"""The ways in which a state's course is cut short."""

from fdlsim.common.errors import EvaluationError, Problem
from fdlsim.scenario.activities import Failure


class QuotaExceeded(Failure):
    """Fails the whole execution. No Retry or Catch applies."""


class FailState(Failure):
    """Raised by a Fail state."""

    guess: Problem | None = None  # what is assumed if an enclosing state handles it


class Abort(Exception):
    """Thrown into a strand that must stop where it is. Its rows get ``outcome``."""

    def __init__(self, outcome: str) -> None:
        self.outcome = outcome


STATE_ERRORS = (Failure, EvaluationError)
StateError = Failure | EvaluationError
