"""What CloudFlow charges, in USD. Functions and other services that a flow calls are billed apart, and left out."""

import math
from dataclasses import dataclass, fields
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from fdlsim.estimates.sample import Floats

_MEMORY_STEP_MB = 64


@dataclass(frozen=True, kw_only=True)
class Prices:
    """What CloudFlow charges, in USD, for the cost in a summary. The functions that a flow calls are not counted.

    The defaults are Alibaba's indicative prices for the international site, dated 2026-02-28.

    Args:
        standard_per_10k_transitions: The price of 10,000 transitions in Standard mode. Each state that runs is one,
            a Parallel or a Map included.
        standard_free_transitions: How many are free, for each account and month. A summary does not deduct them.
        express_per_million_requests: The price of a million executions in Express mode.
        express_per_gb_second: The price of 1 GB of memory for one second of an Express execution.
        express_memory_mb: The memory of an Express execution, which is rounded up to a multiple of 64 MB. It is an
            assumption, since CloudFlow does not say how it measures memory.
        express_hourly_minimum: The least that is charged for an hour that has Express executions.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": fs.Activity(duration=1)})
        >>> summary = fs.simulate(scenario, 100).summary(prices=fs.Prices(standard_per_10k_transitions=0.5))
        >>> print(f"{summary.loc['cost', 'estimate'] * 1_000_000:.0f} USD for a million executions")
        50 USD for a million executions
    """

    standard_per_10k_transitions: float = 0.25
    standard_free_transitions: float = 5000
    express_per_million_requests: float = 1.013
    express_per_gb_second: float = 0.00002
    express_memory_mb: float = 64
    express_hourly_minimum: float = 0.036

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise ValueError(f"{name} is {value!r}, but must be a finite number, 0 or more.")


_LIST_PRICES = Prices()


def standard_cost(transitions: ArrayLike, prices: Prices = _LIST_PRICES) -> Floats:
    """Return the cost of each Standard execution, without the free tier, which belongs to the account."""
    cost: Floats = np.asarray(transitions, float) * (prices.standard_per_10k_transitions / 10_000)
    return cost


def standard_total(transitions: ArrayLike, prices: Prices = _LIST_PRICES) -> float:
    """Return the bill if these executions are all that an account runs in one month, free tier deducted."""
    billed = float(np.asarray(transitions, float).sum()) - prices.standard_free_transitions
    return float(standard_cost(max(billed, 0), prices))


def express_cost(duration: ArrayLike, prices: Prices = _LIST_PRICES) -> Floats:
    """Return the cost of each Express execution, without the hourly minimum. A NaN duration costs NaN."""
    gigabytes = max(1, math.ceil(prices.express_memory_mb / _MEMORY_STEP_MB)) * _MEMORY_STEP_MB / 1024
    per_second = gigabytes * prices.express_per_gb_second
    cost: Floats = np.asarray(duration, float) * per_second + prices.express_per_million_requests / 1e6
    return cost


def express_total(started: ArrayLike, duration: ArrayLike, prices: Prices = _LIST_PRICES) -> float:
    """Return the bill for one replication, with the hourly minimum.

    Hours count from second 0, and an execution is billed in the hour in which it starts.
    """
    _, hour = np.unique(np.asarray(started, float) // 3600, return_inverse=True)
    hourly = np.bincount(hour, express_cost(duration, prices))
    return float(np.maximum(hourly, prices.express_hourly_minimum).sum())
