"""What ``tune`` minimises."""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from fdlsim.common.addresses import parse_address
from fdlsim.common.errors import did_you_mean
from fdlsim.results.results import ROWS
from fdlsim.scenario.arrivals import steps_of
from fdlsim.scenario.schema import ScenarioError
from fdlsim.studies.grid import UNLISTED, Grid, Point
from fdlsim.studies.trials import Question, Trial

Minimize = str | Callable[[Mapping[str, Any]], float]


class Score(NamedTuple):
    value: float
    low: float
    high: float


def figures_of(trial: Trial) -> dict[str, Any]:
    """Return a candidate's row, in which ``misses`` are at the worst end and ``cost`` is for each good execution."""
    assert trial.merits is not None
    figures, rate = trial.figures(), trial.merits.standing.worst
    figures |= {"misses": 1 - rate.estimate, "misses_low": 1 - rate.high, "misses_high": 1 - rate.low}
    if "cost" in figures:
        good = {"cost": rate.estimate, "cost_low": rate.high, "cost_high": rate.low}
        figures |= {name: figures[name] / share if share else math.inf for name, share in good.items()}
    return figures


class Objective:
    """A number for each configuration.

    Attributes:
        measured: Whether it takes a run to know it. One that reads only settings and ``workers`` does not.
    """

    def __init__(self, minimize: Minimize, grid: Grid, question: Question) -> None:
        if not (isinstance(minimize, str) or callable(minimize)):
            raise ScenarioError(
                f"`minimize=`: must be 'workers', a column or a function of a row, not {minimize!r:.60}"
            )
        if minimize in ("on_time", "success_rate"):
            raise ScenarioError(
                f"`minimize=` needs a figure that is better when lower, but {minimize} is better when higher"
            )
        self.grid = grid
        self.name = minimize if isinstance(minimize, str) else "objective"
        self._function = minimize if callable(minimize) else lambda row: row[self.name]
        rows = [name for name in ("misses", *ROWS) if name != "on_time" or question.within is not None]
        self._figures = {f"{name}{end}" for name in rows for end in ("", "_low", "_high")} | {"stable", "executions"}
        staffed = (path for path in map(parse_address, grid.addresses) if path[0] == "workers" and len(path) > 1)
        self._pools = {*grid.base.pools, *grid.scenario(grid.first).pools, *(str(path[1]) for path in staffed)} - {"*"}
        self._workers: dict[Point, float] = {}
        if minimize == "workers" and not self._pools:
            raise ScenarioError("`minimize=` has no workers to count in this scenario. Give values for a workers.NAME")
        self.measured = False
        self.known(grid.first)

    def workers(self, point: Point) -> float:
        """Return the workers of all lists, each at its peak. A list whose limit was lifted counts as infinite."""
        if point not in self._workers:
            pools = self.grid.scenario(point).pools if self._pools else {}
            peaks = (max(steps_of(pools[name].count).values()) if name in pools else math.inf for name in self._pools)
            self._workers[point] = sum(peaks)
        return self._workers[point]

    def known(self, point: Point) -> float:
        """Return the value without a run, or 0 for all alike if it takes one."""
        try:
            return 0 if self.measured else self._value(_Row(self, point, None))
        except _NeedsARun:
            self.measured = True
            return 0

    def score(self, point: Point, trial: Trial) -> Score:
        """Return the value, with the range that the intervals of the figures that it reads allow."""
        figures = figures_of(trial)
        row = _Row(self, point, figures)
        low = high = value = self._value(row)
        for name in sorted(name for name in row.read if f"{name}_low" in figures):
            bounds = figures[f"{name}_low"], figures[f"{name}_high"]
            if not all(map(math.isfinite, bounds)):
                return Score(value, -math.inf, math.inf)
            ends = [self._value(_Row(self, point, figures | {name: bound})) for bound in bounds]
            low, high = low + min(*ends, value) - value, high + max(*ends, value) - value
        return Score(value, low, high)

    def _value(self, row: "_Row") -> float:
        try:
            value = self._function(row)
        except TypeError:
            if row.point == self.grid.today and None in row.settings.values():
                return math.inf  # a function that is written for the listed values need not expect none at all
            raise
        never = value == 0 and self.name.endswith((".Timeout", ".timeoutSeconds"))
        has_no_value = value is None or (UNLISTED in row.point and not isinstance(value, numbers.Real))
        if (has_no_value or never) and self.name in self.grid.axes:
            return math.inf  # a limit that is removed, or that today is no one number
        if not isinstance(value, numbers.Real):
            raise ScenarioError(
                f"`minimize=` gives {value!r:.60} at {self.grid.label(row.point)}, which is not a number"
            )
        return float(value)


class _NeedsARun(Exception):
    pass


class _Row(Mapping[str, Any]):
    """A row of the table, which notes the figures that are read from it."""

    def __init__(self, objective: Objective, point: Point, figures: dict[str, Any] | None) -> None:
        self.objective, self.point, self.figures = objective, point, figures
        self.settings = objective.grid.settings(point)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if name in self.settings:
            return self.settings[name]
        if name == "workers":
            return self.objective.workers(self.point)
        if name not in self.objective._figures:
            hint = (
                did_you_mean(name, self)
                or f" Use misses, workers, a setting's address, or one of {', '.join(ROWS[2:])}."
            )
            raise ScenarioError(f"the table has no column {name!r} for `minimize=`.{hint}")
        if self.figures is None:
            raise _NeedsARun
        self.read.add(name)
        return self.figures[name]

    def __getattr__(self, name: str) -> Any:
        # As on a pandas row.
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.settings, "workers", *sorted(self.objective._figures)])

    def __len__(self) -> int:
        return sum(1 for _ in self)
