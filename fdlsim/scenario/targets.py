"""What a scenario is held to: its owner's target, and the history that it was fitted to."""

import numpy as np

from fdlsim.scenario.schema import Count, Name, Number, Probability, Seconds, Spec, Target


class Slo(Spec):
    """The share of arrivals that must succeed, ``within`` so many seconds if that is given."""

    within: Seconds | None = None
    target: Target


class Tested(Spec):
    """One figure as the history has it, and as the fitted scenario gives it."""

    history: Number
    fitted: Number
    agrees: bool


class BackTest(Spec):
    """How well a fitted scenario reproduced its own history, by the name of each figure.

    Attributes:
        misses: For rising deadlines, the seconds, and the share that failed or took longer in the history and in the
            fit. The last is beyond every execution.
    """

    executions: Count
    figures: dict[Name, Tested]
    misses: tuple[tuple[Seconds, Probability, Probability], ...] = ()

    def shortfall(self, within: float | None, misses: float) -> float:
        """Return the share to add to a run's ``misses``, since the fit had fewer than its history at that deadline.

        A change that removes most of the fit's misses is taken to remove as large a part of those.
        """
        if not self.misses:
            return 0.0
        seconds, *shares = zip(*self.misses, strict=True)
        history, fitted = (float(np.interp(seconds[-1] if within is None else within, seconds, own)) for own in shares)
        return max(history - fitted, 0.0) * (misses / fitted if misses < fitted else 1.0)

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
        if self.failures:
            return f"The fit fails its back-test: {'; '.join(self.failures)}."
        clauses = "; ".join(map(self._clause, self.figures))
        return f"The fit passes its back-test, as far as {self.executions:,} executions can tell: {clauses}."
