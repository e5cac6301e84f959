"""What a run hands over to be estimated from."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "p99.9": 0.999}
_BUILT_IN_ROWS = {"success_rate", "on_time", "mean", *QUANTILES}
_COLUMNS = {"replication": np.int32, "started": float, "duration": float, "good": bool, "running": bool}


@dataclass(frozen=True, eq=False)
class Sample:
    """One entry for every arrival, finished or not, in order of replication and then of arrival.

    Attributes:
        duration: Seconds; NaN while running.
        shared: Whether the executions of a replication share a world, and so depend on one another.
        horizon: When the run was cut off. Without one, whatever is still running never finishes.
        warmup: Seconds of arrivals to leave out of a shared world, or None to choose them.
        least_warmup: What a chosen one must at least leave out.
        extras: Further numbers for each arrival, whose means are wanted.
        ceilings: What an extra might be instead, where that is uncertain. Its interval reaches up to cover this.
        unseen: For ``mean`` and the extras, about how much one event would add that is too rare to have been seen.
            Empty where nothing is left to chance.
        steady: False if the world changes by plan: scheduled faults, varying rates or given timestamps.
        unstable: True if the caller saw a backlog grow without bound.
    """

    replication: NDArray[np.integer[Any]]
    started: Floats
    duration: Floats
    good: Mask
    running: Mask
    shared: bool = False
    horizon: float | None = None
    warmup: float | None = None
    extras: dict[str, Floats] = field(default_factory=dict)
    ceilings: dict[str, Floats] = field(default_factory=dict)
    unseen: dict[str, float] = field(default_factory=dict)
    steady: bool = True
    unstable: bool = False
    least_warmup: float = 0.0

    def __post_init__(self) -> None:
        columns = {name: np.asarray(getattr(self, name), dtype) for name, dtype in _COLUMNS.items()}
        extras = {name: np.asarray(values, float) for name, values in self.extras.items()}
        for name, value in [*columns.items(), ("extras", extras)]:
            object.__setattr__(self, name, value)
        for name, values in [*columns.items(), *extras.items()]:
            if values.shape != (len(self),):
                raise ValueError(f"{name} has shape {values.shape}, but there are {len(self)} arrivals.")
        if taken := _BUILT_IN_ROWS & extras.keys():
            raise ValueError(f"The extra {min(taken)!r} has the name of a built-in row. Rename it.")
        if (self.replication[1:] < self.replication[:-1]).any():
            raise ValueError("Arrivals are out of order: sort them by replication, then by arrival.")
        if (self.good & self.running).any():
            raise ValueError("An execution is both good and running, but only a finished one can be good.")
        if not (np.isfinite(self.duration) | self.running).all():
            raise ValueError("An execution has no duration, yet is not marked as running.")
        for name in ("horizon", "warmup"):
            check_seconds(name, getattr(self, name))

    def __len__(self) -> int:
        return self.started.size

    def patched(self, positions: Ints, new: "Sample") -> "Sample":
        """Return this sample with the arrivals of ``new`` in place of those at ``positions``."""

        def merged(values: NDArray[Any], others: NDArray[Any]) -> Any:
            values = values.copy()
            values[positions] = others
            return values

        return replace(
            self,
            **{name: merged(getattr(self, name), getattr(new, name)) for name in _COLUMNS},
            extras={name: merged(values, new.extras[name]) for name, values in self.extras.items()},
            ceilings={name: merged(values, new.ceilings[name]) for name, values in self.ceilings.items()},
        )

    def on_time(self, within: float) -> Mask:
        """Return which arrivals were good within so many seconds."""
        return self.good & (self.duration <= within + self.tolerance)

    @property
    def tolerance(self) -> float:
        """Seconds by which equal durations may differ: clock readings are rounded, more so late in a run."""
        return 2e-9 + 8 * math.ulp(float(self.started.max(initial=0)))


def check_seconds(name: str, value: float | None) -> None:
    """Refuse a length of time that is negative or NaN."""
    if value is not None and not value >= 0:
        raise ValueError(f"{name} is {value!r}, but must be 0 or more seconds.")
