"""What ``risk`` returns, and its probabilities in words."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fdlsim.common.display import Shown
from fdlsim.results.execution import Execution

_PERIODS = {"a second": 1, "a minute": 60, "an hour": 3600, "a day": 86_400, "a month": 2_629_800, "a year": 31_557_600}


@dataclass(frozen=True, eq=False, repr=False)
class Risk(Shown):
    """How likely each invariant is to break, and how.

    Attributes:
        totals: A row for each invariant, in order: its ``estimate``, and the 95% interval from ``low`` to ``high``.
        modes: A row for each way of breaking one, the likeliest first: ``invariant``, ``cause``, ``probability`` and
            ``share`` of that invariant's. One that is possible but has no probability has NaN, and a ``note``.
        runs: How many executions it took.
        rate: The scenario's executions a second, if it has endless arrivals. Both tables then have ``how_often``.
        tests: For each mode, a pytest test that reproduces its example, or "" if none could be written.
    """

    totals: pd.DataFrame
    modes: pd.DataFrame
    runs: int
    notes: tuple[str, ...]
    rate: float | None
    _examples: Sequence[Execution] = field(repr=False)
    tests: Sequence[str] = ()
    _cut_short: Collection[str] = ()  # the invariants whose estimate may leave out most of the truth
    _breaches: Sequence[str] = ()  # for each invariant, a clause that says that it breaks

    def execution(self, mode: int = 0) -> Execution:
        """Return an execution that shows one way of breaking an invariant.

        Args:
            mode: The row of ``modes``. Left out, it is the likeliest.

        Raises:
            IndexError: If there is no such row.

        Example:
            >>> import fdlsim as fs
            >>> orders = fs.load_scenario("flows/order.scenario.yaml")
            >>> results = fs.simulate(orders.vary({"activities.Ship.errors": {"NoCourier": 0.5}}), 20)
            >>> fs.risk(results).execution(0).end_state
            'Cancelled'
        """
        if not -len(self._examples) <= mode < len(self._examples):
            raise IndexError(f"there is no mode {mode}: there are {len(self._examples)}")
        return self._examples[mode]

    @property
    def statements(self) -> list[str]:
        """The answer for each invariant, in a sentence."""
        rows = zip(self._breaches, self.totals.itertuples(), strict=True)
        return [f"The chance that {breach} is {self._chance(row)}" for breach, row in rows]

    def _chance(self, row: Any) -> str:
        if not row.estimate:
            possible = " But it is possible." if (self.modes["invariant"] == row.invariant).any() else ""
            if not row.high:
                return f"zero, as far as the scenario says.{possible}"
            return f"at most {odds_text(row.high)}: no run showed it.{possible}"
        if row.invariant in self._cut_short:
            return f"at least {odds_text(row.low)}, and at most {odds_text(row.high)}."
        often = f", {how_often(row.estimate, self.rate)}" if self.rate else ""
        low, high = ("", "") if math.isnan(row.high) else (odds_text(row.low), odds_text(row.high))
        interval = f" (between {low} and {high})" if low != high else ""
        return f"{odds_text(row.estimate)}{interval}{often}."


def chance_text(probability: float) -> str:
    """Return "2.5% of executions" or "1 execution in 11,000"."""
    odds = odds_text(probability)
    return f"{odds} of executions" if odds.endswith("%") else odds.replace("1 in", "1 execution in")


def odds_text(probability: float) -> str:
    if probability >= 0.01 or not probability:
        return f"{100 * probability:.3g}%"
    return f"1 in {_two_digits(1 / probability)}"


def share_text(share: float) -> str:
    return "<1%" if share < 0.005 else f"{share:.0%}"


def how_often(probability: float, rate: float | None) -> str:
    """Return a probability at so many executions a second, such as "about 3 a day", or "" if either is unknown."""
    if not rate or not probability > 0:
        return ""
    for period, seconds in _PERIODS.items():
        if probability * rate * seconds >= 1:
            return f"about {_two_digits(probability * rate * seconds)} {period}"
    return f"about once in {_two_digits(1 / (probability * rate * _PERIODS['a year']))} years"


def _two_digits(number: float) -> str:
    number = float(f"{number:.2g}")
    for size, name in [(1e12, "trillion"), (1e9, "billion"), (1e6, "million")]:
        if size <= number < 1000 * size:
            return f"{number / size:g} {name}"
    return f"{number:,.0f}" if 10 <= number < 1e6 else f"{number:g}"
