"""The place where an expression is written, which its errors, guesses and random draws are named after."""

from dataclasses import dataclass

from fdlsim.common.errors import EvaluationError, Place
from fdlsim.common.guesses import Guess


@dataclass
class Location:
    place: Place
    label: str  # "state 'Charge', Parameters.amount"
    steps: bool = False  # the step dialect, where a missing key or a mismatch of types is never an error
    draws: int = 0

    def error(self, cause: str) -> EvaluationError:
        # No line number: a cause is data that the flow can read, and must not change when a comment is added.
        return EvaluationError(f"{self.label}: {cause}", "FnF.RuntimeError" if self.steps else "Sim.ExpressionError")

    def guess(self, choice: str) -> Guess:
        return Guess(self.place, self.label, choice)

    def purpose(self) -> str:
        """Name the next random draw made here."""
        self.draws += 1
        return f"{self.label}#{self.draws}"
