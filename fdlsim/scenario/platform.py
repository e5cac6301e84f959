"""What tasks share with one another and with other flows: Function Compute's functions, and limits on a rate."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fdlsim.scenario.capacity import MOST_WORKERS, AtLeastOne
from fdlsim.scenario.distributions import Duration
from fdlsim.scenario.schema import Count, Name, PositiveSeconds, ScenarioError, Seconds, Spec

THROTTLED = "FC.ResourceThrottled"
THROTTLES = (THROTTLED, "FC.ResourceExhausted")  # what a function fails with when it has no room
FUNCTION_TIMED_OUT = "FC.Unknown"
USUAL_INSTANCES = 100  # that an account may run at once, unless it has had that raised
LONGEST_THROTTLING = 5 * 3600.0  # seconds for which the platform tries a throttled asynchronous call again

Instances = Annotated[Count, Field(le=MOST_WORKERS)]


def backoff_before(retry: int) -> float:
    """Return the seconds that the platform waits before it repeats an asynchronous call, counting retries from 0."""
    return 0.5 * 2.0**retry


class Function(Spec):
    """A function of Function Compute. Every task that calls it shares it. Times are in seconds.

    Attributes:
        timeout: The platform stops the work after so long, and the task fails with ``FC.Unknown``. None if left out.
        concurrency: The most instances at once, provisioned ones included. A call that finds none free is refused
            with ``FC.ResourceThrottled``, and does not queue. Unlimited if left out.
        cold_start: How long a new instance takes to start. That counts against the task's timeout, not this one's.
        idle_timeout: An instance that has had no call for so long is released.
        provisioned: How many instances are always there, and never cold.
        instance_concurrency: How many calls one instance serves at once.
        async_retries: How often the platform runs a failed asynchronous call again, before it tells the flow.
    """

    timeout: PositiveSeconds | None = None
    concurrency: Instances | None = None
    cold_start: Duration = 0.0
    idle_timeout: Seconds = 180
    provisioned: Instances = 0
    instance_concurrency: AtLeastOne = 1
    async_retries: Annotated[Count, Field(le=8)] = 3

    @model_validator(mode="after")
    def _provisioned_fit(self) -> Self:
        if self.concurrency is not None and self.provisioned > self.concurrency:
            message = f"is {self.provisioned}, but concurrency allows only {self.concurrency} instances"
            raise ScenarioError([(("provisioned",), message)])
        return self

    @property
    def reserved(self) -> int:
        """How many of the account's instances are set aside for it."""
        return self.provisioned if self.concurrency is None else self.concurrency


class RateLimit(Spec):
    """So many ``calls`` in ``per`` seconds: a token bucket that holds ``calls`` tokens, and starts full.

    Attributes:
        error: What a call fails with, at once, if there is no token.
        wait: Such a call waits for a token instead, in order of age. Its task's timeout runs meanwhile.
    """

    positional = ("calls", "per")

    calls: AtLeastOne
    per: PositiveSeconds = 1
    error: Name = "HTTP.429"
    wait: bool = False
