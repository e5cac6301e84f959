"""One numeric setting of a scenario: its value today, the values that it can take, and which way is harmful."""

import math
import re
from collections.abc import Iterator
from typing import Any

from fdlsim.common.addresses import format_address, parse_address
from fdlsim.common.values import is_number
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.capacity import Deciders, Quotas
from fdlsim.scenario.platform import Function
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path, ScenarioError, Spec
from fdlsim.scenario.settings import setting_at
from fdlsim.scenario.varying import with_code_joined
from fdlsim.studies.grid import Grid
from fdlsim.studies.guesses import guesses_of

UP, DOWN = 1, -1

_MOST_STEPS = 8  # from today's value to the end of a range
_FIRST_STEP = 0.001  # away from 0, which no factor can leave
_REACH_FROM_ZERO = 1000
_OWNERS: dict[str | int, type[Spec]] = {"activities": Activity, "functions": Function, "deciders": Deciders}
_OWNERS |= {"quotas": Quotas, "correlation": Scenario}
_LESS_IS_WORSE = re.compile(
    r"timeout|concurrency|attempts|retries|tolerated|_to_|^(provisioned|calls|every|killed_after|heartbeat)$", re.I
)


class Dial:
    """Gives the scenario at any value of one setting.

    Attributes:
        is_factor: The setting is a schedule, a distribution or a formula, so values multiply it, and today's is 1.
        whole: It takes only whole numbers, or CloudFlow documents no others.
        directions: The ways in which it may do harm, the likelier first.
    """

    def __init__(self, scenario: Scenario, address: str) -> None:
        try:
            path = parse_address(address)
        except ValueError as error:
            raise ScenarioError(str(error)) from None
        self.scenario, self.address = scenario, address
        path = path[2:] if path[0] == "background" and len(path) > 2 else path
        if path[0] == "arrivals" and scenario.arrivals is None and not address.startswith("background"):
            raise ScenarioError(
                f"{address}: the scenario has no arrivals. Give it today's, as in arrivals: {{poisson: {{rate: 5}}}}"
            )
        if path[0] == "slo":
            raise ScenarioError(f"{address}: is the target itself. Name a setting of the flow or of its world")
        given = setting_at(scenario, address)
        if given is None:
            given = self._default(path)
            scenario.vary({address: 1 if given is None else given})  # which says what is wrong with a misspelt address
        multiplied = {guess.setting: guess for guess in guesses_of(scenario) if guess.kind != "limit"}
        self._guess = None if is_number(given) else multiplied.get(address)
        self.is_factor = self._guess is not None
        self.today: float = 1 if self.is_factor else self._checked(given, path)
        if not self.is_factor and _fitted(scenario.vary({address: self.today})) < _fitted(scenario):
            raise ScenarioError(
                f"{address}: is fitted, and another value would be judged as if the history left no doubt. "
                "Ask for the mock's scale"
            )
        self.whole = not self.is_factor and self.today % 1 == 0 and (path[0] == "input" or not self._takes_fractions())
        self.directions = _harmful_directions(path)

    def at(self, value: float) -> Scenario:
        if value == self.today:
            return self.scenario
        return self._guess.times(value)[0] if self._guess else self.scenario.vary({self.address: value})

    def notes(self) -> list[str]:
        """Say so if values are factors, or if the setting can have no effect in this scenario."""
        if self.is_factor:
            return [f"{self.address} is not one number, so each value multiplies what the scenario gives."]
        return Grid(self.scenario, {self.address: [self.today]}).notes()

    def end(self, direction: int, reach: float) -> float:
        """Return the furthest value to try: ``reach`` times today's, or the last that the scenario accepts."""
        if direction == UP:
            end = max(self.today * reach, 1) if self.today else _REACH_FROM_ZERO
        else:
            end = 0 if self.whole else self.today / reach
        end = round(end) if self.whole else float(f"{end:.6g}")
        if self._accepts(end):
            return end
        if direction == UP and self.today < 1 and self._accepts(1) and not self._accepts(1.001):
            return 1  # a probability
        accepted = self.today
        while (middle := self.between(accepted, end, 0.001)) is not None:
            accepted, end = (middle, end) if self._accepts(middle) else (accepted, middle)
        return accepted

    def steps(self, end: float) -> Iterator[float]:
        """Yield values from today's to ``end``, each about twice or half the last, or more if that is a long way."""
        least = 1 if self.whole else _FIRST_STEP
        start, stop = self.today or least, end or min(least, self.today)
        ratio = max(2.0, max(stop / start, start / stop) ** (1 / _MOST_STEPS))
        for power in range(1 if self.today else 0, _MOST_STEPS):
            value = start * ratio ** (power if end > self.today else -power)
            value = round(value) if self.whole else float(f"{value:.3g}")
            if min(self.today, end) < value < max(self.today, end):
                yield value
        yield end

    def between(self, a: float, b: float, tolerance: float) -> float | None:
        """Return a round value near the middle of two, or None if they differ by the share ``tolerance`` or less."""
        low, high = sorted((a, b))
        if high - low <= max(tolerance * low, 1 if self.whole else 1e-9):
            return None
        middle = math.sqrt(low * high) if low else high / 4
        if self.whole:
            return min(max(round(middle), round(low) + 1), round(high) - 1)
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        return next(value for value in rounded if abs(value - middle) <= (middle - low) / 4)

    def _accepts(self, value: float) -> bool:
        try:
            self.at(value)
        except ScenarioError:
            return False
        return True

    def _takes_fractions(self) -> bool:
        doubts = len(getattr(self.scenario.flow, "warnings", ()))
        near = filter(self._accepts, (self.today + 0.001, self.today - 0.001))
        return any(len(getattr(self.at(value).flow, "warnings", ())) <= doubts for value in near)

    def _default(self, path: Path) -> Any:
        """Return what holds where the setting is left out, or None."""
        if path[0] == "activities" and path[2:3] == ("errors",):
            return 0 if with_code_joined(path[2:])[2:] in ((), ("probability",)) else None
        steps = parse_address(self.address)
        parent = setting_at(self.scenario, format_address(steps[:-1])) if len(steps) > 1 else None
        owner = type(parent) if isinstance(parent, Spec) else _OWNERS.get(path[0])
        field = owner.model_fields.get(str(path[-1])) if owner else None
        return field.default if field and is_number(field.default) else None

    def _checked(self, given: Any, path: Path) -> float:
        if is_number(given) and given >= 0:
            return int(given) if given % 1 == 0 else float(given)
        if given is None:
            raise ScenarioError(f"{self.address}: is not set, so there is no value to start from. Set one first")
        hint = ""
        if path[0] == "activities" and path[-1] == "duration" and len(path) == 3:
            hint = f". To stretch it, ask for {self.address.removesuffix('duration')}scale"
        raise ScenarioError(f"{self.address}: must be one number, 0 or more, to be moved, but is {given!r:.60}{hint}")


def _fitted(scenario: Scenario) -> int:
    return sum(bool(mock.observed and mock.observed.attempts) for each in scenario.own_last for mock in each.mocks)


def _harmful_directions(path: Path) -> tuple[int, ...]:
    is_capacity = path[0] in ("workers", "quotas") or path == ("deciders", "count")
    field = "" if "errors" in path[2:3] else str(path[-1])  # an error's code may well hold "Timeout"
    likelier = DOWN if is_capacity or _LESS_IS_WORSE.search(field) else UP
    # A timeout can be too long as well as too short, and nothing is known of what an input means.
    either_way = path[0] in ("states", "flow", "input", "faults", "correlation") or {"states", "flow"} & set(path[2:3])
    return (likelier, -likelier) if either_way or field in ("start", "period", "queue") else (likelier,)
