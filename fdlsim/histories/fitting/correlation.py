"""How far an execution that is slow in one task is slow in its others."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import special

from fdlsim.histories.fitting.observations import Observations

_FEWEST = 20  # executions with two attempts or more


def correlation_of(tasks: Iterable[Observations]) -> float | None:
    """Return the correlation of normal scores within executions, or None if the history shows none.

    Each pair of attempts counts by how much their durations vary, since that is what they add to the latency.
    """
    scored = [_scored(task) for task in tasks if len(task.sample) > 1]
    if not scored:
        return None
    rows = pd.concat(scored)
    sums = rows.groupby("execution").sum()
    squares = (rows[["weighted", "weight"]] ** 2).groupby(rows["execution"]).sum()
    # The square of a sum, less the sum of the squares, is the sum over all pairs.
    products, weights = ((sums[name] ** 2 - squares[name]).to_numpy() for name in ("weighted", "weight"))
    if np.count_nonzero(weights > 1e-12) < _FEWEST:
        return None
    estimate = products.sum() / weights.sum()
    error = math.sqrt(((products - estimate * weights) ** 2).sum()) / weights.sum()
    return round(min(float(estimate), 1.0), 2) if estimate > max(2 * error, 0.01) else None


def _scored(task: Observations) -> pd.DataFrame:
    seconds, ended = task.durations
    scores = special.ndtri((0.5 + task.curve.scores(seconds, ended)).clip(1e-6, 1 - 1e-6))
    spread = seconds.clip(max=np.quantile(seconds, 0.99)).std() if np.ptp(seconds) > 0.0021 and scores.std() else 0.0
    # Attempts that were cut off share one score, which shrinks the variance and the covariance alike.
    unshrunk = (scores - scores.mean()) / scores.var() if spread else np.zeros(len(scores))
    return pd.DataFrame({"execution": task.sample["execution"], "weighted": spread * unshrunk, "weight": spread})
