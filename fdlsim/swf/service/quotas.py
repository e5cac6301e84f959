"""SWF's quotas."""

from pydantic import Field

from fdlsim.scenario.capacity import AtLeastOne
from fdlsim.scenario.schema import Name, Positive, Spec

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
    """SWF's limits, to be raised where yours have been, or lowered to test what happens at them.

    Attributes:
        types: Of each kind in a domain, deprecated ones included.
        open_runs: In a domain, children included.
        events: The number of the event that terminates a run.
        pollers: Waiting on one task list.
        throttle: Whether AWS's published rates bind. They are off by default because calls take no virtual time, so a
            plain loop would pass any rate.
        rates: A token bucket's size and its refill a second, by operation or decision. These always bind.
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

    @property
    def buckets(self) -> dict[str, tuple[int, float]]:
        """The size and the refill of each bucket that binds."""
        published = {name: bucket for bucket, names in _RATES.items() for name in names.split()}
        return {**(published if self.throttle else {}), **self.rates}
