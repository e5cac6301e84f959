"""The random draws that a test run keeps: those of the user's functions, and of ``randomInt``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fdlsim.runtime.calls import Call, DurationCall, ProcessCall
from fdlsim.scenario.scenario import Scenario


class Chance:
    """Finds out whether an execution's number can change its course.

    Attributes:
        possible: Something might draw.
        seen: Something is known to. Most functions never do, and trying them again would only multiply the runs.
        clock_read: A function has asked for the time.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.possible = self.seen = scenario.flows_draw
        self.clock_read = False

    def watching(self, function: Callable[[Call], Any]) -> Callable[[Call], Any]:
        self.possible = True

        def watched(call: Call) -> Any:
            call.__class__ = _WATCHED[type(call)]
            vars(call)["chance"] = self
            return function(call)

        return watched


class _WatchedCall(Call):
    chance: Chance

    @property
    def rng(self) -> np.random.Generator:
        self.chance.seen = True
        return super().rng

    def rng_for(self, key: object) -> np.random.Generator:
        self.chance.seen = True
        return super().rng_for(key)

    @property
    def now(self) -> float:
        self.chance.clock_read = True
        return super().now

    @property
    def execution(self) -> int:
        self.chance.seen = True
        return super().execution


class _WatchedDurationCall(_WatchedCall, DurationCall):
    """Keeps the generator that a ``duration`` function is given."""


class _WatchedProcessCall(_WatchedCall, ProcessCall):
    """Keeps the environment that a process is given."""


_WATCHED = {Call: _WatchedCall, DurationCall: _WatchedDurationCall, ProcessCall: _WatchedProcessCall}
