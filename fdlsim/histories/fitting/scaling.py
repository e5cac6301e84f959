"""Taking a mock's ``scale`` out of recorded durations, so that the fitted scenario can put it back."""

from collections.abc import Mapping

import pandas as pd

from fdlsim.common.errors import EvaluationError
from fdlsim.results.arrivals import arrival_counts, each_arrival
from fdlsim.results.results import Results
from fdlsim.results.story import item_text
from fdlsim.scenario.scales import checked_factor, scale_by_input

Factors = dict[tuple[int, int, str, str, int], float]
_KEY = ["replication", "execution", "state", "item", "visit"]


def recorded_factors(results: Results, scales: Mapping[str, str]) -> Factors:
    """Return the value of each task's expression, for each of its visits whose recorded input gives one."""
    of_input = {task: scale_by_input(text) for task, text in scales.items()}
    factors: Factors = {}
    for replication, count in arrival_counts(results).items() if scales else ():
        for execution in each_arrival(results, replication, count):
            for visit in execution._visits:
                if visit.state not in scales or visit.input is None:
                    continue
                try:
                    factor = checked_factor(of_input[visit.state](visit.input))
                except (EvaluationError, ValueError):
                    continue
                factors[replication, execution.number, visit.state, item_text(visit.item), visit.visit] = factor
    return factors


def factors_of(attempts: pd.DataFrame, factors: Factors) -> "pd.Series[float] | None":
    """Return each attempt's factor, or None if any is unknown."""
    found = [factors.get(key) for key in attempts[_KEY].itertuples(index=False, name=None)]
    return None if None in found or not any(found) else pd.Series(found, attempts.index, dtype=float)
