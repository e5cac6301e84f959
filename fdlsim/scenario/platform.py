"""What tasks share with one another and with other flows: Function Compute's functions, and limits on a rate."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fdlsim.scenario.capacity import MOST_WORKERS, AtLeastOne
from fdlsim.scenario.distributions import Duration, DurationLike
from fdlsim.scenario.schema import Count, Name, PositiveSeconds, ScenarioError, Seconds, Spec, constructor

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
    """A function of Function Compute, with its cold starts and its limits. Every task that calls it shares it.

    Times are seconds, or text such as ``"10min"``. If the flow was loaded from a template that declares the function,
    whatever you leave out is as the template has it.

    Args:
        timeout: The platform kills the work after so long, and the task fails with ``FC.Unknown``. Left out, it is
            the template's (3 s if that names none). Without a template there is then no limit.
        concurrency: The most instances at once, provisioned ones included. A call that finds no room does not queue,
            but fails with ``FC.ResourceThrottled``. Left out, there is no limit.
        cold_start: How long a new instance takes to start: a time or a distribution. It counts against the task's
            timeout, and not the function's.
        idle_timeout: An instance that has had no call for so long is released.
        provisioned: How many instances are always there, and never cold.
        instance_concurrency: How many calls one instance serves at once.
        async_retries: How often the platform runs a failed asynchronous call again before it tells the flow, up to 8.

    Example:
        >>> import fdlsim as fs
        >>> task = {"type": "task", "name": "Charge", "resourceArn": "acs:fc:::functions/charge-card"}
        >>> scenario = fs.Scenario(
        ...     fs.loads({"version": "v1", "type": "flow", "steps": [task]}),
        ...     activities={"Charge": fs.Activity(duration=1)},
        ...     functions={"charge-card": fs.Function(cold_start=2, idle_timeout="10min")},
        ...     arrivals=[0, 100, 4000],
        ... )
        >>> fs.simulate(scenario).executions["duration"].tolist()
        [3.0, 1.0, 3.0]
    """

    timeout: PositiveSeconds | None = None
    concurrency: Instances | None = None
    cold_start: Duration = 0.0
    idle_timeout: Seconds = 180
    provisioned: Instances = 0
    instance_concurrency: AtLeastOne = 1
    async_retries: Annotated[Count, Field(le=8)] = 3

    @constructor
    def __init__(
        self,
        *,
        timeout: float | str | None = None,
        concurrency: int | None = None,
        cold_start: "DurationLike" = 0,
        idle_timeout: float | str = 180,
        provisioned: int = 0,
        instance_concurrency: int = 1,
        async_retries: int = 3,
    ) -> None: ...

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
    """A limit on how often a service may be called. It applies to each task whose mock names it as ``rate_limit``.

    It is a bucket of tokens that starts full and refills evenly. Each attempt takes one token.

    Args:
        calls: How many tokens the bucket holds.
        per: The time in which that many are refilled, in seconds or as text such as ``"1min"``.
        error: The error code with which an attempt fails, at once, if no token is left.
        wait: Whether such an attempt waits its turn instead. Its task's timeout runs meanwhile.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/storm.yaml"),
        ...     activities={"Quote": fs.Activity(duration=1, rate_limit="pricing")},
        ...     rate_limits={"pricing": fs.RateLimit(calls=2, per=1, wait=True)},
        ...     arrivals=fs.bursts(size=4),
        ... )
        >>> fs.simulate(scenario).executions["duration"].tolist()
        [1.0, 1.0, 1.5, 2.0]
    """

    positional = ("calls", "per")

    calls: AtLeastOne
    per: PositiveSeconds = 1
    error: Name = "HTTP.429"
    wait: bool = False

    @constructor
    def __init__(self, calls: int, per: float | str = 1, *, error: str = "HTTP.429", wait: bool = False) -> None: ...
