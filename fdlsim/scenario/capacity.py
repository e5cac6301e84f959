"""Limits on what can happen at once: workers, deciders and the service's quotas."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from fdlsim.scenario.arrivals import Schedule, steps_of
from fdlsim.scenario.distributions import Duration
from fdlsim.scenario.schema import Count, Name, Positive, PositiveSeconds, Probability, ScenarioError, Seconds, Spec

MOST_WORKERS = 1_000_000
DECIDERS = "(deciders)"  # the name of the decision task list

AtLeastOne = Annotated[Count, Field(ge=1)]


class Workers(Spec):
    """The workers of a task list.

    Attributes:
        count: A number, or a schedule such as ``{0: 10, 600: 20}``. A worker that is let go finishes its task first.
        queue: How many tasks may wait. One more fails at once with ``overflow``. Unlimited if left out.
    """

    positional = ("count",)

    count: Schedule
    queue: Count | None = None
    overflow: Name = "FC.ResourceThrottled"

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for count in steps_of(self.count).values():
            if count % 1 or count > MOST_WORKERS:
                raise ScenarioError([(("count",), f"must be a whole number up to {MOST_WORKERS:,}, not {count:g}")])
        if "overflow" in self.model_fields_set and self.queue is None:
            raise ScenarioError([(("queue",), "is required beside overflow; 0 lets no task wait")])
        return self


def as_workers(value: object) -> object:
    fields = isinstance(value, Mapping) and not all(str(key)[:1].isdigit() for key in value)
    return value if isinstance(value, Workers) or fields else {"count": value}


class Deciders(Spec):
    """The service's side of each transition. Without this, deciding is instant and unlimited.

    Attributes:
        latency: Seconds that the decision to enter a state takes.
        count: How many decisions can be made at once. Unlimited if left out.
        timeout: A decision task's start-to-close timeout, after which it is scheduled again.
        crash: The probability that the decider dies during a decision. It returns ``restart_after`` seconds later.
    """

    latency: Duration = 0.0
    count: Annotated[Count, Field(le=MOST_WORKERS)] | None = None
    timeout: PositiveSeconds | None = None
    crash: Probability = 0
    restart_after: Seconds = 30

    @model_validator(mode="after")
    def _crashes_are_noticed(self) -> Self:
        if self.crash and self.timeout is None:
            raise ScenarioError([(("timeout",), "is required beside crash, as nothing else notices a dead decider")])
        return self


class Quotas(Spec):
    """CloudFlow's limits, to be raised where yours have been. Those of the account bind only if ``enforce`` is set."""

    events: Annotated[AtLeastOne, Field(le=1_000_000_000)] = 5000
    data_bytes: AtLeastOne | None = None  # the dialect's own if left out
    global_bytes: AtLeastOne = 256 * 1024
    map_items: AtLeastOne = 10_000
    map_concurrency: AtLeastOne = 100
    map_runs: AtLeastOne = 10
    instances: AtLeastOne | None = None  # of Function Compute. It binds if it is given, and is otherwise unstated

    enforce: bool = False
    running_executions: AtLeastOne = 10_000
    transitions_per_second: Positive = 100
    starts_per_second: Positive | None = None  # the mode's own if left out

    def start_rate(self, express: bool) -> float:
        return self.starts_per_second or (1000 if express else 100)
