"""The host of a Service, where pollers do the work. A poll is a worker that is released to a task list once."""

import base64
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from fdlsim.common.errors import FdlsimError
from fdlsim.runtime.attempts import Attempt, Limits, Performer, Route
from fdlsim.runtime.blocks import Block
from fdlsim.runtime.clock import latest
from fdlsim.runtime.journal import ABORTED
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.runs import Run, Trace
from fdlsim.runtime.task_lists import TaskList
from fdlsim.runtime.world import World
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.capacity import DECIDERS
from fdlsim.swf.service.coordination import DecisionTaskState
from fdlsim.swf.service.errors import Fault, Members, invalid_token, unknown
from fdlsim.swf.service.events import decode
from fdlsim.swf.service.host import Host
from fdlsim.swf.service.mocking import new_mock
from fdlsim.swf.service.quotas import Quotas
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, Domain, Type
from fdlsim.swf.service.tasks import Task, binding_of
from fdlsim.swf.service.workflows import Start, Workflow

_BLOCK = 256  # runs drawn for at once
_MOST_HASTY = 2000


class ServiceError(FdlsimError, RuntimeError):
    """The code under test cannot go on in virtual time, as when a thread would hang. SWF itself has no such error.

    Example:
        >>> from fdlsim import swf
        >>> service = swf.Service()
        >>> service.close()
        >>> try:
        ...     service.sleep(1)
        ... except swf.ServiceError as error:
        ...     print(error)
        the service is closed
    """


class Handout(NamedTuple):
    """A task that a poller has been given."""

    token: str
    task: Task | DecisionTaskState
    attempt: Attempt
    pollers: "Pollers"


class Poll:
    """A long poll. ``handout`` is set, and ``wake`` called, once it has been given a task."""

    def __init__(self, host: "PolledHost", identity: str | None) -> None:
        self.host, self.identity = host, identity
        self.handout: Handout | None = None
        self.wake: Callable[[], object] = lambda: None

    def take(self, handout: Handout) -> None:
        self.handout = handout
        handout.task.began(self.identity)
        handout.attempt.watch(self.host.clock.now)
        self.wake()


class PolledList(TaskList):
    """Each poll has a higher number than the last, so the one that has waited longest is served first."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.polls: dict[int, Poll] = {}
        self._numbers = count(1)
        self._workers: dict[str | None, int] = {}

    def join(self, poll: Poll) -> int:
        if len(self.polls) >= poll.host.quotas.pollers:
            raise Fault("LimitExceededFault", f"Task list {self.name} has its {len(self.polls)} pollers")
        number = next(self._numbers)
        self.polls[number] = poll
        self.free(number)
        return number

    def leave(self, number: int) -> None:
        if self.polls.pop(number, None) is not None:
            self.retire(number)

    def route(self, settings: Members) -> Route:
        return Route(self, self.name, int(settings.get("taskPriority", 0)))

    def worker_of(self, identity: str | None) -> int:
        """Return the number by which the tables know a poller."""
        return self._workers.setdefault(identity, len(self._workers) + 1)


class Pollers(Performer):
    """Whoever polls for a task. Its work begins as it is handed out, and ends when the poller responds."""

    def begin(self, attempt: Attempt) -> None:
        task_list = attempt.route.capacity
        assert isinstance(task_list, PolledList)
        poll = task_list.polls.pop(attempt.worker)
        attempt.worker = task_list.worker_of(poll.identity)  # it was the number of one poll, and a poller makes many
        poll.take(poll.host.hand_out(attempt, self))

    def complete(self, attempt: Attempt, result: str | None) -> None:
        attempt.answer(self.wrap(decode(result or None)))

    def cancel(self, attempt: Attempt, details: str) -> None:
        attempt.close(ABORTED, None, details)


class PolledHost(Host):
    """The state of a Service.

    Attributes:
        runs: Every one that was started by a call, retained or not.
        workflows: Those, and all that descend from them, by the run's number.
        ties: How many calls came exactly at a deadline.
    """

    def __init__(self, world: World, quotas: Quotas, seed: int) -> None:
        super().__init__(world, quotas)
        self.seed = seed
        self.domains: dict[str, Domain] = {}
        self.lambdas: dict[str, Mock] = {}
        self.runs: list[Run] = []
        self.workflows: dict[int, Workflow] = {}
        self.ties = 0
        self._handouts: dict[str, Handout] = {}  # by token
        self._block = Block(seed, 0, 0, _BLOCK)
        self._task_lists: dict[tuple[Domain, str, str], PolledList] = {}  # by domain, kind of type, and name
        self._pollers: dict[tuple[PolledList, str, str | None], Pollers] = {}  # by list, task and priority

    def domain(self, name: str) -> Domain:
        if name not in self.domains:
            raise unknown(f"Unknown domain: {name}")
        self.domains[name].forget(self.clock.now)
        return self.domains[name]

    def task_list(self, domain: Domain, kind: str, task_list: Members) -> PolledList:
        name = task_list["name"]
        if (domain, kind, name) not in self._task_lists:
            self._task_lists[domain, kind, name] = PolledList(name if kind == ACTIVITY else f"{name} (decisions)")
        return self._task_lists[domain, kind, name]

    def start(self, start: Start) -> Workflow:
        number = len(self.runs)
        if number == self._block.stop:
            self._block = Block(self.seed, 0, number, number + _BLOCK)
        run = Run(self.world, start.runner.decider, number, start.input, self._block, number - self._block.start)
        run.trace = Trace()
        self.runs.append(run)
        self.world.remember(run)
        workflow = self.new_workflow(run, start)
        workflow.begin()
        return workflow

    def new_workflow(self, run: Run, start: Start) -> Workflow:
        workflow = self.workflows[run.number] = super().new_workflow(run, start)
        return workflow

    def hand_out(self, attempt: Attempt, pollers: Pollers) -> Handout:
        assert isinstance(attempt.watcher, Task | DecisionTaskState)
        token = base64.b64encode(draws.entropy(self.seed + len(self._handouts), "token", 48)).decode()
        handout = self._handouts[token] = Handout(token, attempt.watcher, attempt, pollers)
        self.note_tie(attempt)
        return handout

    def handout(self, token: str) -> Handout:
        if token not in self._handouts:
            raise invalid_token()
        return self._handouts[token]

    def note_tie(self, attempt: Attempt) -> None:
        """Count a call about this attempt if it came exactly at a deadline."""
        if attempt.expires <= latest(self.clock.now):
            self.ties += 1

    def descend(self, origin: Workflow, new: Workflow) -> None:
        if new.hasty_ancestors > _MOST_HASTY:
            raise ServiceError(
                f"workflow {new.workflow_id!r} is the last of {_MOST_HASTY:,} runs that each started the next at "
                f"{self.clock.now:g} s, so virtual time would never move. Start a timer between them."
            )

    def activity_performer(self, workflow: Workflow, type: Type, asked: Members) -> tuple[Performer, Members]:
        settings = type.settle(asked)
        task_list = self.task_list(workflow.domain, ACTIVITY, settings["taskList"])
        return self._pollers_of(task_list, type.name, settings), settings

    def lambda_performer(self, workflow: Workflow, name: str) -> Performer:
        missing = Activity(error="ResourceNotFoundException", cause=f"Function not found: {name}")
        return self.lambdas.get(name) or new_mock(self.world, name, missing)

    def decision_attempt(self, task: DecisionTaskState, limits: Limits) -> Attempt | None:
        workflow = task.workflow
        if workflow.decide is not None:
            return None
        task_list = self.task_list(workflow.domain, WORKFLOW, task.task_list)
        return task.new_attempt(self._pollers_of(task_list, DECIDERS, workflow.settings), limits)

    def _pollers_of(self, task_list: PolledList, name: str, settings: Members) -> Pollers:
        key = task_list, name, settings.get("taskPriority")
        if key not in self._pollers:
            self._pollers[key] = Pollers(binding_of(name), task_list.route(settings))
        return self._pollers[key]
