"""When executions start."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, model_validator

from fdlsim.scenario import draws
from fdlsim.scenario.distributions import Floats, as_list, as_seconds, checked_seconds
from fdlsim.scenario.schema import Count, Fields, PositiveSeconds, ScenarioError, Seconds, Spec, constructor, tagged

MOST_ARRIVALS = 100_000_000


def as_schedule(value: Any) -> float | dict[float, float]:
    """Accept a level, or the levels from given seconds on: ``{0: 5, 600: 20}`` or ``[(0, 5), (600, 20)]``."""

    def level(number: object) -> float:
        try:
            return checked_seconds(number)
        except ValueError as error:
            raise ValueError(str(error).replace(" of seconds", "")) from None

    if not isinstance(value, Mapping | list | tuple):
        return level(value)
    try:
        # The keys of a mapping in a file are text.
        steps = {as_seconds(time): number for time, number in dict(value).items()}
    except (TypeError, ValueError):
        raise ValueError(f"must be a number, or a mapping of seconds to numbers, not {value!r:.60}") from None
    if min(steps, default=None) != 0:
        raise ValueError("a schedule must begin at second 0")
    return {time: level(steps[time]) for time in sorted(steps)}


Schedule = Annotated[float | dict[float, float], PlainValidator(as_schedule)]
Steps = Mapping[Any, float] | Sequence[tuple[float | str, float]]  # the times at which a level changes, as given


def steps_of(schedule: float | dict[float, float]) -> dict[float, float]:
    return schedule if isinstance(schedule, dict) else {0.0: schedule}


class Arrivals(Spec):
    @property
    def steady(self) -> bool:
        """Whether the load is the same, on average, at all times."""
        return False

    def first(self, count: int, key: int, start: datetime) -> Floats:
        """Return the first ``count`` start times in order, or all of them if there are fewer."""
        raise NotImplementedError

    def times(self, count: int | None, until: float | None, key: int, start: datetime) -> Floats:
        """Return up to ``count`` start times, none of them at or after ``until``."""
        wanted = count if count is not None and until is None else min(1024, count or 1024)
        while True:
            times = self.first(wanted, key, start)
            if wanted == count or len(times) < wanted or (until is not None and times[-1] >= until):
                return times if until is None else times[times < until]
            # Times that are all 0 are one burst, which says nothing of the rate.
            is_endless = count is None and not self.finite
            if until is not None and is_endless and 0 < times[-1] * MOST_ARRIVALS < until * wanted / 100:
                wanted = MOST_ARRIVALS  # hopeless, so do not fill the memory to prove it
            if wanted >= MOST_ARRIVALS:
                raise ScenarioError(f"until: more than {MOST_ARRIVALS:,} executions would arrive")
            wanted = min(wanted * 4, count or MOST_ARRIVALS)

    @property
    def finite(self) -> bool:
        """Whether the arrivals end by themselves."""
        return False


class _Rated(Arrivals):
    positional = ("rate",)

    rate: Schedule
    period: PositiveSeconds | None = None

    @constructor
    def __init__(self, rate: "float | Steps", *, period: float | str | None = None) -> None: ...

    @model_validator(mode="after")
    def _some_load(self) -> Self:
        steps = steps_of(self.rate)
        if not any(steps.values()):
            raise ScenarioError([(("rate",), "must be above 0 at some time")])
        if self.period is not None and self.period <= max(steps):
            raise ScenarioError([(("period",), f"must be later than the rate's last change, at {max(steps):g}")])
        return self

    @property
    def steady(self) -> bool:
        return len(set(steps_of(self.rate).values())) == 1

    @property
    def finite(self) -> bool:
        return self.period is None and list(steps_of(self.rate).values())[-1] == 0

    def _when(self, loads: Floats) -> Floats:
        """Return the times by which the rate has added up to each load."""
        steps = steps_of(self.rate)
        changes, rates = np.array(list(steps)), np.array(list(steps.values()))
        totals = np.cumsum([0, *(np.diff(changes) * rates[:-1])])
        cycles: Floats | float = 0.0
        if self.period is not None:
            cycles, loads = np.divmod(loads, totals[-1] + (self.period - changes[-1]) * rates[-1])
        elif self.finite:
            loads = loads[loads < totals[-1]]
        step = np.searchsorted(totals, loads, side="right") - 1
        return cycles * (self.period or 0) + changes[step] + (loads - totals[step]) / rates[step]  # type: ignore[no-any-return]


class Poisson(_Rated):
    """Executions start at random, as they do when many users act independently.

    Args:
        rate: Executions a second, on average. For a rate that changes, give the rate from each second on,
            beginning with second 0, as in ``{0: 5, 600: 20}``.
        period: The time after which those changes repeat, in seconds or as text such as ``"1d"``. Left out, the last
            rate holds for good.

    Example:
        >>> import fdlsim as fs
        >>> flow = fs.load("flows/storm.yaml")
        >>> scenario = fs.Scenario(flow, activities={"Quote": fs.Activity(duration=1)}, arrivals=fs.poisson(2))
        >>> round(len(fs.simulate(scenario, until=1000).executions) / 1000)
        2
    """

    tag = "poisson"

    def first(self, count: int, key: int, start: datetime) -> Floats:
        return self._when(np.cumsum(_exponentials(count, key)))


class Constant(_Rated):
    """Executions start at even intervals from second 0, as they do on a timer.

    Args:
        rate: Executions a second. For a rate that changes, give the rate from each second on,
            beginning with second 0, as in ``{0: 5, 600: 20}``.
        period: The time after which those changes repeat, in seconds or as text such as ``"1d"``. Left out, the last
            rate holds for good.

    Example:
        >>> import fdlsim as fs
        >>> flow = fs.load("flows/storm.yaml")
        >>> scenario = fs.Scenario(flow, activities={"Quote": fs.Activity(duration=1)}, arrivals=fs.constant(2))
        >>> fs.simulate(scenario, 4).executions["started"].tolist()
        [0.0, 0.5, 1.0, 1.5]
    """

    tag = "constant"

    def first(self, count: int, key: int, start: datetime) -> Floats:
        return self._when(np.arange(count, dtype=float))


class Bursts(Arrivals):
    """Many executions start at the same moment, once or again and again.

    Args:
        size: How many start together.
        start: When the first burst comes, in seconds or as text such as ``"10min"``.
        every: The time from one burst to the next. Left out, there is only one.
        random: Whether bursts come at random from ``start`` on, so that ``every`` is only their average gap.

    Example:
        >>> import fdlsim as fs
        >>> batches = fs.bursts(size=2, start=10, every="1min")
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": fs.Activity()}, arrivals=batches)
        >>> fs.simulate(scenario, 4).executions["started"].tolist()
        [10.0, 10.0, 70.0, 70.0]
    """

    tag = "bursts"

    size: Annotated[Count, Field(ge=1)]
    start: Seconds = 0
    every: PositiveSeconds | None = None
    random: bool = False

    @constructor
    def __init__(
        self, *, size: int, start: float | str = 0, every: float | str | None = None, random: bool = False
    ) -> None: ...

    @property
    def finite(self) -> bool:
        return self.every is None

    @property
    def steady(self) -> bool:
        return self.every is not None and not self.start

    def first(self, count: int, key: int, start: datetime) -> Floats:
        if self.every is None:
            return np.full(min(count, self.size), self.start, dtype=float)
        bursts = math.ceil(count / self.size)
        gaps = np.cumsum(_exponentials(bursts, key)) if self.random else np.arange(bursts)
        return np.asarray(self.start + gaps * self.every, dtype=float)[np.arange(count) // self.size]


def as_moment(value: object) -> datetime:
    """Accept a datetime or its ISO text. One with no zone is UTC."""
    try:
        moment = TypeAdapter(datetime).validate_python(value) if not isinstance(value, datetime) else value
    except ValueError:
        raise ValueError(f"must be a date and time such as 2025-01-31T09:30:00Z, not {value!r:.60}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _second_or_moment(value: object) -> float | datetime:
    is_span = isinstance(value, str) and re.fullmatch(r"[0-9.]+ ?[a-z]+", value)  # such as 90s
    return as_moment(value) if isinstance(value, str | datetime) and not is_span else as_seconds(value)


class Timestamps(Arrivals):
    """At the given seconds, or calendar times, which count from the scenario's ``start``. Earliest goes first."""

    tag = "timestamps"
    positional = ("at",)

    at: Annotated[
        tuple[Annotated[float | datetime, PlainValidator(_second_or_moment)], ...],
        Field(min_length=1),
        BeforeValidator(as_list),
    ]

    @property
    def finite(self) -> bool:
        return True

    def first(self, count: int, key: int, start: datetime) -> Floats:
        seconds = np.sort([time if isinstance(time, float) else (time - start).total_seconds() for time in self.at])
        if seconds[0] < 0:
            raise ScenarioError(f"arrivals: the first is {-seconds[0]:g} s before the scenario's start, {start}")
        return seconds[:count]


ArrivalsLike = Arrivals | Fields | Collection[float | str | datetime | Arrivals | Fields]


def as_arrivals(value: Any) -> Arrivals:
    """Accept a process, its mapping, a list of start times, or a list of processes that run together."""
    if isinstance(value, Arrivals):
        return value
    if isinstance(value, Mapping):
        return tagged(value, (Poisson, Constant, Bursts, Timestamps, Together), "an arrival process")  # type: ignore[return-value]
    if isinstance(value, np.ndarray) and value.dtype.kind == "M":
        value = value.astype("datetime64[us]")
    listed = list(value) if isinstance(value, range) else as_list(value)
    if not isinstance(listed, list | tuple):
        raise ValueError(f"must be a process such as poisson(rate=8), or a list of start times, not {value!r:.60}")
    try:
        return Together(listed) if listed and isinstance(listed[0], Arrivals | Mapping) else Timestamps(listed)
    except ScenarioError as error:
        raise ScenarioError((path[1:], message) for path, message in error.problems) from None


class Together(Arrivals):
    """Several processes at once, such as a steady load and a burst."""

    tag = "together"
    positional = ("processes",)

    processes: Annotated[tuple[Annotated[Arrivals, PlainValidator(as_arrivals)], ...], Field(min_length=1)]

    @property
    def steady(self) -> bool:
        return all(process.steady for process in self.processes)

    @property
    def finite(self) -> bool:
        return all(process.finite for process in self.processes)

    def first(self, count: int, key: int, start: datetime) -> Floats:
        keys = [key, *(draws.salt_of(key, position) for position in range(1, len(self.processes)))]
        each = [process.first(count, own, start) for process, own in zip(self.processes, keys, strict=True)]
        return np.sort(np.concatenate(each))[:count]


def _exponentials(count: int, key: int) -> Floats:
    return -np.log(draws.uniforms(draws.stepped(key, draws.PER_EXECUTION, 0, count)))


poisson, constant, bursts = Poisson, Constant, Bursts
