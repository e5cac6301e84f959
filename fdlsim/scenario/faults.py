"""Faults that strike in time, and so hit many attempts together."""

import math
from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from fdlsim.scenario import draws
from fdlsim.scenario.distributions import Duration, seconds_at
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.schema import (
    Count,
    Name,
    Positive,
    PositiveSeconds,
    Probability,
    ScenarioError,
    Seconds,
    Spec,
    tagged,
)


class Fault(Spec):
    pass


class Windowed(Fault):
    """A fault on a task, task list or function, from ``start`` for ``duration`` seconds (or else for good).

    With ``every`` it recurs at random from ``start`` on: the gaps between windows are exponential with that mean.
    """

    positional = ("target",)

    target: Name
    start: Seconds = 0
    duration: Duration | None = None
    every: PositiveSeconds | None = None

    @model_validator(mode="after")
    def _recurrence_ends(self) -> Self:
        if self.every is not None and self.duration is None:
            raise ScenarioError([(("duration",), "is required beside every")])
        return self

    def windows(self, key: int) -> Iterator[tuple[float, float]]:
        """Yield each half-open window, in order."""
        if self.duration is None or (self.every is None and isinstance(self.duration, float)):
            yield self.start, self.start + (math.inf if self.duration is None else self.duration)
            return
        rng = draws.generator(key, "windows")

        def lengths() -> np.typing.NDArray[np.float64]:
            return seconds_at(self.duration or 0.0, rng.uniform(1e-16, 1, 256)).clip(min=0)

        drawn, time = lengths(), self.start
        if self.every is None:
            yield time, time + float(drawn[0])
            return
        # The process is already under way at `start`. Otherwise executions that each start at 0 would rarely meet it.
        totals = drawn.cumsum()
        point = rng.random() * (totals[-1] + self.every * len(drawn))
        if point < totals[-1]:
            time += float(totals[totals.searchsorted(point, side="right")] - point)
            yield self.start, time
        while True:
            for gap, length in zip(rng.exponential(self.every, 256).tolist(), lengths().tolist(), strict=True):
                opens = time + gap
                time = opens + length
                yield opens, time


class Disturbance(Windowed):
    """Changes what attempts do, if they start within a window. It strikes each with the given ``probability``."""

    probability: Probability = 1

    def disturb(self, plan: Plan, remaining: float) -> Plan:
        """Return the plan of an attempt that starts ``remaining`` seconds before its window ends."""
        raise NotImplementedError


class Outage(Disturbance):
    """Attempts fail with ``error``, after their duration or ``at_once``; or they ``hang`` until the window ends."""

    tag = "outage"
    alternatives = ("error", "hang")

    error: Name | None = None
    cause: str = ""
    at_once: bool = False
    hang: bool = False

    @model_validator(mode="after")
    def _errs_or_hangs(self) -> Self:
        if bool(self.error) == self.hang:
            raise ValueError("an outage needs either an error code, or hang set to true")
        return self

    def disturb(self, plan: Plan, remaining: float) -> Plan:
        if self.hang:
            return plan._replace(stall=max(plan.stall, remaining))
        return Plan(0.0 if self.at_once else plan.duration, self.error, self.cause, False, stall=plan.stall)


class Slowdown(Disturbance):
    """Attempts take ``factor`` times as long."""

    tag = "slowdown"

    factor: Positive

    def disturb(self, plan: Plan, remaining: float) -> Plan:
        return plan._replace(duration=plan.duration * self.factor, stretch=plan.stretch * self.factor)


class WorkerLoss(Windowed):
    """``count`` workers of a task list (all, by default) die with whatever they are doing, and return afterwards."""

    tag = "worker_loss"

    count: Annotated[Count, Field(ge=1)] | None = None


class Stop(Fault):
    """Executions are stopped, each with the given ``probability``: ``after`` it starts, or ``at`` a time."""

    tag = "stop"
    alternatives = ("after", "at")

    after: Duration | None = None
    at: Seconds | None = None
    probability: Probability = 1
    error: Name | None = None
    cause: str = ""

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        if (self.after is None) == (self.at is None):
            raise ValueError("a stop needs exactly one of after and at")
        return self


def as_fault(value: object) -> Spec:
    return value if isinstance(value, Fault) else tagged(value, (Outage, Slowdown, WorkerLoss, Stop), "a fault")
