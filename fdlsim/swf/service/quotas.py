"""SWF's quotas."""

from collections.abc import Mapping

from pydantic import Field

from fdlsim.scenario.capacity import AtLeastOne
from fdlsim.scenario.schema import EMPTY, Name, Positive, Spec, constructor

YEAR = 365 * 86_400
LONGEST_POLL = 60
MOST_DATA = 32_768  # characters of an input or a result
MOST_REQUEST_BYTES = 1024 * 1024
MOST_DOMAIN_TAGS = 50

RATED_DECISIONS = (
    *("ScheduleActivityTask", "ScheduleLambdaFunction", "StartTimer", "ContinueAsNewWorkflowExecution"),
    *("StartChildWorkflowExecution", "SignalExternalWorkflowExecution", "RequestCancelExternalWorkflowExecution"),
)
_RATES = {
    (2000, 200): "PollForActivityTask PollForDecisionTask RespondActivityTaskCanceled RespondActivityTaskCompleted "
    "RespondActivityTaskFailed RespondDecisionTaskCompleted StartWorkflowExecution StartTimer",
    (2000, 160): "RecordActivityTaskHeartbeat",
    (2000, 60): "GetWorkflowExecutionHistory TerminateWorkflowExecution",
    (2000, 30): "SignalWorkflowExecution RequestCancelWorkflowExecution",
    (2000, 6): "DescribeWorkflowExecution CountOpenWorkflowExecutions CountClosedWorkflowExecutions",
    (200, 48): "ListOpenWorkflowExecutions",
    (200, 6): "ListClosedWorkflowExecutions CountPendingActivityTasks CountPendingDecisionTasks",
    (1000, 200): "ScheduleActivityTask",
    (500, 12): "StartChildWorkflowExecution",
    (1200, 120): "SignalExternalWorkflowExecution RequestCancelExternalWorkflowExecution",
}


class Quotas(Spec):
    """The limits of a ``Service``. Raise those that AWS has raised for you, or lower one to test what happens at it.

    Args:
        domains: The most domains.
        types: The most workflow types in a domain, and the most activity types. Deprecated ones count.
        open_runs: The most open runs in a domain, children included.
        events: The most events in a run's history. The last of them is its termination.
        open_activities: The most activity tasks that one run has open.
        open_timers: The most timers that one run has open.
        open_children: The most child workflows that one run has open.
        open_lambdas: The most Lambda functions that one run has open.
        pollers: The most polls that wait on one task list.
        throttle: Whether AWS's published rates bind. They are off by default because calls take no virtual time, so a
            plain loop would pass any rate.
        rates: Limits on single operations or decisions, such as ``{"StartTimer": (100, 10)}``: how many may come at
            once, and how many a second after that. These bind even without ``throttle``.

    Example:
        >>> from fdlsim import swf
        >>> client = swf.Service(quotas=swf.Quotas(domains=1)).client()
        >>> _ = client.register_domain(name="shop", workflowExecutionRetentionPeriodInDays="7")
        >>> client.register_domain(name="depot", workflowExecutionRetentionPeriodInDays="7")
        Traceback (most recent call last):
        botocore.errorfactory.LimitExceededFault: ...
    """

    domains: AtLeastOne = 100
    types: AtLeastOne = 10_000
    open_runs: AtLeastOne = 100_000
    events: AtLeastOne = 25_000
    open_activities: AtLeastOne = 1000
    open_timers: AtLeastOne = 1000
    open_children: AtLeastOne = 1000
    open_lambdas: AtLeastOne = 1000
    pollers: AtLeastOne = 1000
    throttle: bool = False
    rates: dict[Name, tuple[AtLeastOne, Positive]] = Field(default_factory=dict)

    @constructor
    def __init__(
        self,
        *,
        domains: int = 100,
        types: int = 10_000,
        open_runs: int = 100_000,
        events: int = 25_000,
        open_activities: int = 1000,
        open_timers: int = 1000,
        open_children: int = 1000,
        open_lambdas: int = 1000,
        pollers: int = 1000,
        throttle: bool = False,
        rates: "Mapping[str, tuple[int, float]]" = EMPTY,
    ) -> None: ...

    @property
    def buckets(self) -> dict[str, tuple[int, float]]:
        """The size and the refill of each bucket that binds."""
        published = {name: bucket for bucket, names in _RATES.items() for name in names.split()}
        return {**(published if self.throttle else {}), **self.rates}
