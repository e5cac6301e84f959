"""The report of a search for a counterexample."""

from dataclasses import dataclass

from fdlsim.history.execution import Execution
from fdlsim.language.display import Shown
from fdlsim.testing.coverage import Coverage


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exploration(Shown):
    """What ``explore`` found. ``repr`` gives all of it as text."""

    counterexample: Execution | None
    runs: int
    complete: bool
    coverage: Coverage
    failure: str = ""  # why the counterexample is one
    test: str = ""  # a pytest test that reproduces it

    def __repr__(self) -> str:
        found = self.counterexample.timeline() if self.counterexample else "No counterexample."
        return f"{self.runs:,} runs\n{found}"
