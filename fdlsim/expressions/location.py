"""The place where an expression is written, which its errors, guesses and random draws are named after."""

from dataclasses import dataclass

from fdlsim.common.errors import EvaluationError, Place, Problem


@dataclass
class Location:
    place: Place
    label: str  # "state 'Charge', Parameters.amount"
    steps: bool = False  # the step dialect, where a missing key or a mismatch of types is never an error
    draws: int = 0

    def error(self, cause: str) -> EvaluationError:
        # No line number: a cause is data that the flow can read, and must not change when a comment is added.
        return EvaluationError(f"{self.label}: {cause}", "FnF.RuntimeError" if self.steps else "Sim.ExpressionError")

    def guess(self, choice: str) -> Problem:
        return Problem(self.place, f"{self.label}: {choice}. Alibaba does not document this case.")

    def purpose(self) -> str:
        """Name the next random draw made here."""
        self.draws += 1
        return f"{self.label}#{self.draws}"
