"""Faults that strike in time, and so hit many attempts together."""

import math
from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from fdlsim.scenario import draws
from fdlsim.scenario.distributions import Duration, DurationLike, seconds_at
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
    constructor,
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
    """A service is down for a while: attempts that start in that time fail, or hang. Give ``error`` or ``hang``.

    Args:
        target: The task, pool of workers or function that it strikes, or ``"*"`` for every task.
        start: When it begins, in seconds or as text such as ``"10min"``.
        duration: How long it lasts: a time or a distribution. Left out, it never ends.
        every: Makes it recur at random from ``start`` on, with this average time between the end of one and the
            beginning of the next. Left out, it happens once.
        probability: The chance that it strikes each such attempt: from 0 to 1, or text such as ``"50%"``.
        error: The error code that attempts fail with. They take no effect.
        cause: The error's message.
        at_once: Whether they fail as they start, and not after their usual duration.
        hang: Whether they hold their workers in silence until the outage ends, and then do their work.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1)},
        ...     arrivals=[0, 70, 100],
        ...     faults=[fs.Outage("Quote", start=60, duration=30, error="HTTP.503")],
        ... )
        >>> fs.simulate(scenario).executions["status"].tolist()
        ['Succeeded', 'Failed', 'Succeeded']
    """

    tag = "outage"
    alternatives = ("error", "hang")

    error: Name | None = None
    cause: str = ""
    at_once: bool = False
    hang: bool = False

    @constructor
    def __init__(
        self,
        target: str,
        *,
        start: float | str = 0,
        duration: "DurationLike | None" = None,
        every: float | str | None = None,
        probability: float | str = 1,
        error: str | None = None,
        cause: str = "",
        at_once: bool = False,
        hang: bool = False,
    ) -> None: ...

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
    """A service is slow for a while: attempts that start in that time take longer.

    Args:
        target: The task, pool of workers or function that it strikes, or ``"*"`` for every task.
        start: When it begins, in seconds or as text such as ``"10min"``.
        duration: How long it lasts: a time or a distribution. Left out, it never ends.
        every: Makes it recur at random from ``start`` on, with this average time between the end of one and the
            beginning of the next. Left out, it happens once.
        probability: The chance that it strikes each such attempt: from 0 to 1, or text such as ``"50%"``.
        factor: How many times as long they take.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1)},
        ...     arrivals=[0, 70, 100],
        ...     faults=[fs.Slowdown("Quote", start=60, duration=30, factor=3)],
        ... )
        >>> fs.simulate(scenario).executions["duration"].tolist()
        [1.0, 3.0, 1.0]
    """

    tag = "slowdown"

    factor: Positive

    @constructor
    def __init__(
        self,
        target: str,
        *,
        start: float | str = 0,
        duration: "DurationLike | None" = None,
        every: float | str | None = None,
        probability: float | str = 1,
        factor: float,
    ) -> None: ...

    def disturb(self, plan: Plan, remaining: float) -> Plan:
        return plan._replace(duration=plan.duration * self.factor, stretch=plan.stretch * self.factor)


class WorkerLoss(Windowed):
    """Some of a pool's workers die, and come back later. Their attempts never answer, so only a timeout notices.

    Args:
        target: The pool, by its name in the scenario's ``workers``.
        start: When it begins, in seconds or as text such as ``"10min"``.
        duration: How long it lasts: a time or a distribution. Left out, it never ends.
        every: Makes it recur at random from ``start`` on, with this average time between the end of one and the
            beginning of the next. Left out, it happens once.
        count: How many workers die. Left out, all do.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1)},
        ...     workers={"Quote": 2},
        ...     arrivals=[0, 0, 70, 70],
        ...     faults=[fs.WorkerLoss("Quote", start=60, duration=30, count=1)],
        ... )
        >>> fs.simulate(scenario).executions["duration"].tolist()
        [1.0, 1.0, 1.0, 2.0]
    """

    tag = "worker_loss"

    count: Annotated[Count, Field(ge=1)] | None = None

    @constructor
    def __init__(
        self,
        target: str,
        *,
        start: float | str = 0,
        duration: "DurationLike | None" = None,
        every: float | str | None = None,
        count: int | None = None,
    ) -> None: ...


class Stop(Fault):
    """Someone stops executions, which end as ``Stopped``. Give ``after`` or ``at``.

    Args:
        after: How long after its own start each is stopped: seconds, text such as ``"2min"``, or a distribution.
        at: The second at which all that are running are stopped.
        probability: The chance that each is stopped: from 0 to 1, or text such as ``"5%"``.
        error: The error code that a stopped execution is given, if any.
        cause: The error's message.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1)},
        ...     arrivals=[0, 10, 20],
        ...     faults=[fs.Stop(at=10.5)],
        ... )
        >>> fs.simulate(scenario).executions["status"].tolist()
        ['Succeeded', 'Stopped', 'Succeeded']
    """

    tag = "stop"
    alternatives = ("after", "at")

    after: Duration | None = None
    at: Seconds | None = None
    probability: Probability = 1
    error: Name | None = None
    cause: str = ""

    @constructor
    def __init__(
        self,
        *,
        after: "DurationLike | None" = None,
        at: float | str | None = None,
        probability: float | str = 1,
        error: str | None = None,
        cause: str = "",
    ) -> None: ...

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        if (self.after is None) == (self.at is None):
            raise ValueError("a stop needs exactly one of after and at")
        return self


def as_fault(value: object) -> Spec:
    return value if isinstance(value, Fault) else tagged(value, (Outage, Slowdown, WorkerLoss, Stop), "a fault")
