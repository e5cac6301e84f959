"""Activity and Lambda tasks: the events that a runtime Attempt leaves in a history."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from fdlsim.common.values import Json, encode
from fdlsim.fdl.integrations import unwrapped
from fdlsim.runtime.attempts import (
    HEARTBEAT,
    SCHEDULE_TO_CLOSE,
    SCHEDULE_TO_START,
    START_TO_CLOSE,
    Attempt,
    Limits,
    TaskBinding,
)
from fdlsim.runtime.clock import NEVER, TASK_DEADLINE, latest
from fdlsim.runtime.journal import ABORTED, FAILED, SUCCEEDED, TIMED_OUT
from fdlsim.runtime.mocks import Mock, mock_of
from fdlsim.swf.service.errors import Members
from fdlsim.swf.service.events import decode
from fdlsim.swf.service.quotas import MOST_DATA
from fdlsim.swf.service.rules import seconds_of

if TYPE_CHECKING:
    from fdlsim.swf.service.workflows import Workflow

ACTIVITY_TASK, LAMBDA_FUNCTION = "ActivityTask", "LambdaFunction"
TASK_CANCELED = "Sim.TaskCanceled"  # what an FDL flow sees if a worker cancels a task that it still wants
_CLOCKS = (SCHEDULE_TO_START, SCHEDULE_TO_CLOSE, START_TO_CLOSE, HEARTBEAT)


class ScheduledTask(ABC):
    """A task of any kind that a history has. As its attempt's Watcher, it writes the events of that."""

    def __init__(self, scheduled_id: int) -> None:
        self.scheduled_id = scheduled_id
        self.started_id = 0

    @abstractmethod
    def began(self, identity: str | None = None) -> None:
        """A worker has taken it. Only a poller has an ``identity``."""

    @abstractmethod
    def closed(self) -> None: ...

    def rank_of(self, timeout: str) -> float:
        """Of the deadlines of one instant, the earlier kind of clock goes first, and then the lower event id."""
        place = _CLOCKS.index(timeout) + self.scheduled_id / (self.scheduled_id + 1)
        return TASK_DEADLINE + place / len(_CLOCKS)


def payload_of(parameters: Json, _: Json) -> Json:
    """Return what a mock sees as ``call.input``, given the attributes of the event that scheduled it."""
    return decode(parameters.get("input"))


def binding_of(name: str) -> TaskBinding:
    """Return how a decider hands a task over. It takes the result as it is."""
    return TaskBinding(name, payload_of, unwrapped)


def limits_of(settings: Members, otherwise: Limits) -> Limits:
    """Return the timeouts that the settings give, and for the rest those of ``otherwise``."""
    pairs = _by_member(otherwise).items()
    return Limits(*(seconds_of(settings[name]) if name in settings else limit for name, limit in pairs))


def durations_of(limits: Limits) -> Members:
    """Return timeouts as an event shows them, in whole seconds."""
    return {name: "NONE" if limit == NEVER else str(math.ceil(limit)) for name, limit in _by_member(limits).items()}


def _by_member(limits: Limits) -> dict[str, float]:
    return {
        "scheduleToStartTimeout": limits.schedule_to_start,
        "scheduleToCloseTimeout": limits.schedule_to_close,
        "startToCloseTimeout": limits.start_to_close,
        "heartbeatTimeout": limits.heartbeat,
    }


class Task(ScheduledTask):
    """An activity or a Lambda function, from its ...Scheduled event on. The caller opens the attempt.

    Attributes:
        kind: The start of its events' names.
        answer: The attributes that a polling worker gave as it closed the task.
    """

    def __init__(self, workflow: "Workflow", kind: str, task_id: str, attempt: Attempt, attributes: Members) -> None:
        super().__init__(workflow.add(f"{kind}Scheduled", attempt.site, **attributes))
        self.workflow, self.kind, self.id, self.attributes = workflow, kind, task_id, attributes
        self.attempt = attempt
        self.cancel_id = 0
        self.details: str | None = None  # of the last heartbeat
        self.answer: Members | None = None
        self._open = workflow.activities if kind == ACTIVITY_TASK else workflow.lambdas
        self._open[task_id] = self
        attempt.watcher = self

    def began(self, identity: str | None = None) -> None:
        self.started_id = self.workflow.add(
            f"{self.kind}Started", self.attempt.site, identity=identity, scheduledEventId=self.scheduled_id
        )

    def request_cancel(self, completed_id: int) -> None:
        attempt = self.attempt
        self.cancel_id = self.workflow.add(
            "ActivityTaskCancelRequested", attempt.site, activityId=self.id, decisionTaskCompletedEventId=completed_id
        )
        if attempt.outcome is not None:
            return
        if not self.started_id:
            attempt.close(ABORTED)
        elif isinstance(attempt.performer, Mock) and attempt.performer.activity.cancellable:
            attempt.clock.call_at(_next_beat(attempt), self._obey)

    def _obey(self) -> None:
        if self.attempt.working and self.attempt.outcome is None:
            self.attempt.close(ABORTED)

    def closed(self) -> None:
        workflow = self.workflow
        if not workflow.open:  # it gets no closing event, and still counts as open
            return
        del self._open[self.id]
        word, attributes = self._ending()
        ids = {"scheduledEventId": self.scheduled_id, "startedEventId": self.started_id}
        workflow.task_closed(self, f"{self.kind}{word}", attributes | ids)

    def _ending(self) -> tuple[str, Members]:
        attempt, answer = self.attempt, self.answer
        if attempt.outcome == SUCCEEDED:
            return "Completed", {"result": self._mocked_result()} if answer is None else answer
        if attempt.outcome == TIMED_OUT:
            return "TimedOut", {"timeoutType": attempt.timeout, "details": self.details}
        if attempt.outcome == FAILED and attempt.error != TASK_CANCELED:
            mocked = {"reason": attempt.error and attempt.error[:256], "details": attempt.cause[:MOST_DATA] or None}
            return "Failed", mocked if answer is None else answer
        if not self.cancel_id and answer is None:  # an FDL flow has given the task up
            self.request_cancel(0)
        return "Canceled", {
            "details": (answer or {}).get("details"),
            "latestCancelRequestedEventId": self.cancel_id or None,
        }

    def _mocked_result(self) -> str:
        text = encode(self.attempt.result).decode()
        if len(text) > MOST_DATA:
            message = f"gave {len(text):,} characters of JSON, but SWF takes at most {MOST_DATA:,}"
            mock = mock_of(self.attempt)
            raise mock.refusal(mock.field, message, self.attempt)
        return text


def _next_beat(attempt: Attempt) -> float:
    """Return when a mocked worker hears of a cancellation. One that has no heartbeat is taken to hear at once."""
    now, every = attempt.clock.now, mock_of(attempt).activity.heartbeat_every
    if not every:
        return now
    resumed = attempt.started + attempt.fate.stall
    return resumed + every * max(1, math.floor((latest(now) - resumed) / every) + 1)
