"""Limits on what can happen at once: workers, deciders and the service's quotas."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from fdlsim.scenario.arrivals import Schedule, Steps, steps_of
from fdlsim.scenario.distributions import Duration, DurationLike
from fdlsim.scenario.schema import (
    Count,
    Fields,
    Name,
    Positive,
    PositiveSeconds,
    Probability,
    ScenarioError,
    Seconds,
    Spec,
    constructor,
)

MOST_WORKERS = 1_000_000
DECIDERS = "(deciders)"  # the name of the decision task list

AtLeastOne = Annotated[Count, Field(ge=1)]


class Workers(Spec):
    """A pool of workers, each of which does one attempt at a time while the other attempts queue.

    It suits a service that has a queue. A function of Function Compute has none: see ``Function``.

    Args:
        count: How many workers there are. For a number that changes, give the count from each second on, as in
            ``{0: 10, 600: 20}``. A worker that is let go finishes its attempt first.
        queue: How many attempts may wait. One more fails at once. Left out, any number may wait.
        overflow: The error code of an attempt that finds the queue full.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1)},
        ...     workers={"Quote": fs.Workers(2, queue=10)},
        ...     arrivals=fs.bursts(size=5),
        ... )
        >>> fs.simulate(scenario).executions["duration"].tolist()
        [1.0, 1.0, 2.0, 2.0, 3.0]
    """

    positional = ("count",)

    count: Schedule
    queue: Count | None = None
    overflow: Name = "FC.ResourceThrottled"

    @constructor
    def __init__(
        self, count: "float | Steps", *, queue: int | None = None, overflow: str = "FC.ResourceThrottled"
    ) -> None: ...

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for count in steps_of(self.count).values():
            if count % 1 or count > MOST_WORKERS:
                raise ScenarioError([(("count",), f"must be a whole number up to {MOST_WORKERS:,}, not {count:g}")])
        if "overflow" in self.model_fields_set and self.queue is None:
            raise ScenarioError([(("queue",), "is required beside overflow; 0 lets no task wait")])
        return self


WorkersLike = float | Steps | Workers | Fields


def as_workers(value: object) -> object:
    fields = isinstance(value, Mapping) and not all(str(key)[:1].isdigit() for key in value)
    return value if isinstance(value, Workers) or fields else {"count": value}


class Deciders(Spec):
    """The service's own overhead: the decision that it makes before each state. Without this, that takes no time.

    Times are seconds, or text such as ``"70ms"``.

    Args:
        latency: How long each decision takes: a time or a distribution.
        count: How many decisions can be made at once. Left out, any number can.
        timeout: How long a decision may take before it is scheduled again. Left out, there is no limit.
        crash: The chance, from 0 to 1, that the decider dies during a decision. Only ``timeout`` notices that, so
            it is then required.
        restart_after: The time until a decider that crashed is back.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1)},
        ...     deciders=fs.Deciders(latency="70ms"),
        ... )
        >>> fs.run(scenario).duration
        1.07
    """

    latency: Duration = 0.0
    count: Annotated[Count, Field(le=MOST_WORKERS)] | None = None
    timeout: PositiveSeconds | None = None
    crash: Probability = 0
    restart_after: Seconds = 30

    @constructor
    def __init__(
        self,
        *,
        latency: "DurationLike" = 0,
        count: int | None = None,
        timeout: float | str | None = None,
        crash: float | str = 0,
        restart_after: float | str = 30,
    ) -> None: ...

    @model_validator(mode="after")
    def _crashes_are_noticed(self) -> Self:
        if self.crash and self.timeout is None:
            raise ScenarioError([(("timeout",), "is required beside crash, as nothing else notices a dead decider")])
        return self


class Quotas(Spec):
    """CloudFlow's limits. Give those that you have had raised.

    The last three are limits of the account. A summary says when the load passes one, but they hold nothing back
    unless you set ``enforce``. If the load outruns one on average, a target counts as met only if it also holds with
    them enforced, or you state ``enforce=False``.

    Args:
        events: The most events in one execution's history.
        data_bytes: The most bytes of JSON in a state's input or output, or in a task's result. Left out, it is
            64 KiB, or 32 KiB in the older step dialect.
        global_bytes: The most bytes of JSON in ``$Global``.
        map_items: The most items in a distributed Map.
        map_concurrency: The most children that a distributed Map runs at once.
        map_runs: The most distributed Maps that are open at once.
        instances: The most instances of Function Compute that the account runs at once. Left out, a plain run has no
            limit, and a verdict must also hold with the usual 100.
        enforce: Whether the next three bind. Transitions beyond their rate then wait, and a start beyond either
            other limit fails with ``Sim.AccountQuotaExceeded``.
        running_executions: The most executions that run at once.
        transitions_per_second: The most states that are entered in a second.
        starts_per_second: The most executions that start in a second. Left out, it is 100, or 1,000 in Express mode.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1)},
        ...     arrivals=fs.bursts(size=3),
        ...     quotas=fs.Quotas(running_executions=2, enforce=True),
        ... )
        >>> fs.simulate(scenario).executions["status"].tolist()
        ['Succeeded', 'Succeeded', 'Failed']
    """

    events: Annotated[AtLeastOne, Field(le=1_000_000_000)] = 5000
    data_bytes: AtLeastOne | None = None
    global_bytes: AtLeastOne = 256 * 1024
    map_items: AtLeastOne = 10_000
    map_concurrency: AtLeastOne = 100
    map_runs: AtLeastOne = 10
    instances: AtLeastOne | None = None

    enforce: bool = False
    running_executions: AtLeastOne = 10_000
    transitions_per_second: Positive = 100
    starts_per_second: Positive | None = None

    @constructor
    def __init__(
        self,
        *,
        events: int = 5000,
        data_bytes: int | None = None,
        global_bytes: int = 256 * 1024,
        map_items: int = 10_000,
        map_concurrency: int = 100,
        map_runs: int = 10,
        instances: int | None = None,
        enforce: bool = False,
        running_executions: int = 10_000,
        transitions_per_second: float = 100,
        starts_per_second: float | None = None,
    ) -> None: ...

    def start_rate(self, express: bool) -> float:
        return self.starts_per_second or (1000 if express else 100)
