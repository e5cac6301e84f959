"""What a scenario is held to: its owner's target, and the history that it was fitted to."""

from typing import Annotated

from pydantic import Field

from fdlsim.scenario.schema import Count, Name, Number, Seconds, Spec


class Slo(Spec):
    """The share of arrivals that must succeed, ``within`` so many seconds if that is given."""

    within: Seconds | None = None
    target: Annotated[Number, Field(gt=0, lt=1)]


class Tested(Spec):
    """One figure as the history has it, and as the fitted scenario gives it."""

    history: Number
    fitted: Number
    agrees: bool


class BackTest(Spec):
    """How well a fitted scenario reproduced its own history, by the name of each figure."""

    executions: Count
    figures: dict[Name, Tested]

    @property
    def failures(self) -> list[str]:
        """A clause for each figure that disagrees."""
        return [self._clause(name) for name, figure in self.figures.items() if not figure.agrees]

    def _clause(self, name: str) -> str:
        figure = self.figures[name]
        style = "{:.2%}" if name.startswith("success_rate") else "{:.4g} s"
        return f"{name} is {style.format(figure.fitted)}, and was {style.format(figure.history)} in the history"

    def __str__(self) -> str:
        if not self.figures:
            return "The history has nothing to back-test the fit against."
        outcome = "fails" if self.failures else "passes"
        return f"The fit {outcome} its back-test: {'; '.join(self.failures or map(self._clause, self.figures))}."
