"""Every combination of some values for some settings."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from fdlsim.common.addresses import parse_address
from fdlsim.common.errors import did_you_mean
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.scenario.settings import setting_at

Point = tuple[int, ...]  # for each address, the position of its value
Values = Mapping[str, Iterable[Any]]

MOST_VALUES = 10_000
UNLISTED = -1  # in place of a position: today's value, which is not among those to try


class Grid:
    """A scenario and its variations. Each value is checked when the grid is made.

    Attributes:
        unsteady: Some points at which the world changes by plan, if any value makes it so.
        doubts: The warnings that variations of the flow have given so far, beyond the flow's own.
    """

    def __init__(self, scenario: Scenario, values: Values) -> None:
        if not isinstance(values, Mapping) or not values:
            raise ScenarioError("give the values to try for each setting, as in {'states.Charge.Timeout': [2, 5, 8]}")
        self.base = scenario
        self.axes = {address: _listed(address, given) for address, given in values.items()}
        self.addresses = tuple(self.axes)
        self.shape = tuple(map(len, self.axes.values()))
        self.size = math.prod(self.shape)
        self.doubts: dict[str, None] = {}
        self.first: Point = (0,) * len(self.shape)
        singles = (moved(self.first, axis, k) for axis, length in enumerate(self.shape) for k in range(length))
        self.unsteady = [point for point in singles if not self.scenario(point).steady]
        for address in self.addresses:
            _check_input_key(scenario, address)

    def points(self) -> Iterator[Point]:
        return itertools.product(*map(range, self.shape))

    def settings(self, point: Point) -> dict[str, Any]:
        return {
            address: setting_at(self.base, address) if position == UNLISTED else values[position]
            for (address, values), position in zip(self.axes.items(), point, strict=True)
        }

    @cached_property
    def today(self) -> Point:
        """The point of the scenario as it is, which need not be among the combinations."""
        now = {address: setting_at(self.base, address) for address in self.axes}
        return tuple(values.index(now[name]) if now[name] in values else UNLISTED for name, values in self.axes.items())

    def label(self, point: Point) -> str:
        return settings_text(self.settings(point))

    def scenario(self, point: Point) -> Scenario:
        if UNLISTED in point:
            return self.base
        varied = self.base.vary(self.settings(point))
        known = getattr(self.base.flow, "warnings", ())
        self.doubts |= {str(doubt): None for doubt in getattr(varied.flow, "warnings", ()) if doubt not in known}
        return varied

    def notes(self) -> list[str]:
        staffing = [address for address in self.addresses if _is_capacity(parse_address(address))]
        if not staffing or self.scenario(self.first).arrivals is not None:
            return [*self.doubts]
        alone = f"There are no arrivals, so each execution has {staffing[0]} to itself. Add arrivals to size it."
        return [alone, *self.doubts]


def _is_capacity(path: tuple[str | int, ...]) -> bool:
    return path[0] in ("workers", "rate_limits") or (
        path[0] == "functions" and path[-1] in ("concurrency", "provisioned")
    )


def moved(point: Point, axis: int, position: int) -> Point:
    return (*point[:axis], position, *point[axis + 1 :])


def settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{address}={value!r}" for address, value in settings.items())


def _listed(address: str, given: Any) -> list[Any]:
    # A pydantic model iterates over its fields.
    if (
        isinstance(given, str | bytes | Mapping)
        or hasattr(given, "model_fields_set")
        or not isinstance(given, Iterable)
    ):
        raise ScenarioError(f"{address}: needs a list of values to try, not {given!r:.60}")
    values = [each.tolist() if hasattr(each, "tolist") else each for each in itertools.islice(given, MOST_VALUES + 1)]
    if not 0 < len(values) <= MOST_VALUES:
        raise ScenarioError(f"{address}: needs from 1 to {MOST_VALUES:,} values to try")
    seen = set()
    for value in values:
        if value is None or isinstance(value, int | float | str):
            if value in seen:
                raise ScenarioError(f"{address}: has the value {value!r} twice")
            seen.add(value)
    return values


def _check_input_key(scenario: Scenario, address: str) -> None:
    """Any key may be added to an input, so only its likeness to one that is there shows a misspelling."""
    root, *path = parse_address(address)
    if root != "input" or not path or not isinstance(path[0], str) or callable(scenario.input):
        return
    keys = {key for each in (scenario.input if isinstance(scenario.input, list) else [scenario.input]) for key in each}
    if path[0] not in keys and (hint := did_you_mean(path[0], keys)):
        raise ScenarioError(f"{address}: the input has no {path[0]!r}.{hint} If it is new, add it to the input first.")
