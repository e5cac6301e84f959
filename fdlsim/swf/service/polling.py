"""The host of a Service, where pollers do the work. A poll is a worker that is released to a task list once."""

import base64
import math
from collections.abc import Callable
from itertools import count

from fdlsim.common.errors import FdlsimError
from fdlsim.common.values import Json
from fdlsim.fdl.integrations import unwrapped
from fdlsim.runtime.attempts import Attempt, Limits, Route
from fdlsim.runtime.clock import latest
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.runs import Run, Trace
from fdlsim.runtime.task_lists import TaskList
from fdlsim.runtime.world import World
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.plans import Block
from fdlsim.swf.service.coordination import DecisionTaskState
from fdlsim.swf.service.errors import Fault, Members, invalid, unknown
from fdlsim.swf.service.events import decode
from fdlsim.swf.service.host import Host
from fdlsim.swf.service.mocking import watched_mock
from fdlsim.swf.service.quotas import Quotas
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, Domain, Type
from fdlsim.swf.service.tasks import WatchedAttempt, ignore, payload_of
from fdlsim.swf.service.workflows import Workflow

_BLOCK = 256  # runs drawn for at once
_MOST_HASTY = 2000


class ServiceError(FdlsimError, RuntimeError):
    """The code under test cannot go on in virtual time. Unlike a fault, this is nothing that SWF would say."""


class Poll:
    """A long poll. ``attempt`` is set, and ``wake`` called, once it has been given a task."""

    def __init__(self, host: "PolledHost", identity: str | None) -> None:
        self.host, self.identity = host, identity
        self.attempt: PolledAttempt | None = None
        self.wake: Callable[[], object] = lambda: None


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
        self.release(number)
        return number

    def leave(self, number: int) -> None:
        if self.polls.pop(number, None) is not None:
            self.retire(number)

    def worker_of(self, identity: str | None) -> int:
        """Return the number by which the tables know a poller."""
        return self._workers.setdefault(identity, len(self._workers) + 1)


class PolledAttempt(WatchedAttempt):
    """Its work is to be handed to a poller, and ends when that answers."""

    token: str

    def work(self) -> None:
        task_list = self.route.task_list
        assert isinstance(task_list, PolledList)
        poll = task_list.polls.pop(self.worker)
        poll.host.hand_out(self)
        self.worker, poll.attempt = task_list.worker_of(poll.identity), self
        self.watcher.began(poll.identity)
        self.beat()
        poll.wake()

    @property
    def at_deadline(self) -> bool:
        return getattr(self._timer, "time", math.inf) <= latest(self.clock._now)


class PolledMock(Mock):
    """Stands where a mock would, for a task that a poller does."""

    def __init__(self, world: World, name: str, payload: Callable[[Json, Json], Json] = payload_of) -> None:
        super().__init__(world, name, Activity(), payload, unwrapped)
        self.attempt_class = PolledAttempt  # type: ignore[assignment]
        self.routine, self.result = False, None

    def queue_on(self, task_list: PolledList, settings: Members) -> None:
        self.task_list, self.list_name, self.priority = task_list, task_list.name, int(settings.get("taskPriority", 0))


class PolledHost(Host):
    """The state of a Service.

    Attributes:
        runs: Every one that was started by a call, retained or not.
        attempts: Every one that was handed out, by token.
    """

    def __init__(self, world: World, quotas: Quotas, seed: int) -> None:
        super().__init__(world, quotas)
        self.seed = seed
        self.domains: dict[str, Domain] = {}
        self.lambdas: dict[str, Mock] = {}
        self.runs: list[Run] = []
        self.attempts: dict[str, PolledAttempt] = {}
        self.ties = 0  # calls that came exactly at a deadline
        self._block = Block(seed, 0, 0, _BLOCK)
        self._mocks: dict[tuple[PolledList, str, str | None], PolledMock] = {}

    def domain(self, name: str) -> Domain:
        if name not in self.domains:
            raise unknown(f"Unknown domain: {name}")
        self.domains[name].forget(self.clock._now)
        return self.domains[name]

    def task_list(self, domain: Domain, kind: str, task_list: Members) -> PolledList:
        name = task_list["name"]
        if (kind, name) not in domain.task_lists:
            domain.task_lists[kind, name] = PolledList(name if kind == ACTIVITY else f"{name} (decisions)")
        return domain.task_lists[kind, name]  # type: ignore[no-any-return]

    def start(self, domain: Domain, type: Type, workflow_id: str, settings: Members) -> Workflow:
        assert type.runner is not None
        number, world = len(self.runs), self.world
        if number == self._block.stop:
            self._block = Block(self.seed, 0, number, number + _BLOCK)
        run = Run(world, type.runner, number, decode(settings.get("input")), self._block, number - self._block.start)
        run.trace = Trace()
        self.runs.append(run)
        world.open[number] = run
        workflow = type.runner.workflow(run, domain, type, workflow_id, settings)
        workflow.begin()
        return workflow

    def hand_out(self, attempt: PolledAttempt) -> None:
        attempt.token = base64.b64encode(draws.entropy(self.seed + len(self.attempts), "token", 48)).decode()
        self.attempts[attempt.token] = attempt
        self.ties += attempt.at_deadline

    def attempt_of(self, token: str, *, decision: bool) -> PolledAttempt:
        attempt = self.attempts.get(token)
        if attempt is None or isinstance(attempt.watcher, DecisionTaskState) != decision:
            raise invalid("Invalid token")
        return attempt

    def descend(self, origin: Workflow, new: Workflow) -> None:
        if new.hasty_ancestors > _MOST_HASTY:
            raise ServiceError(
                f"workflow {new.workflow_id!r} is the last of {_MOST_HASTY:,} runs that each started the next at "
                f"{self.clock._now:g} s, so virtual time would never move. Start a timer between them."
            )

    def activity_mock(self, workflow: Workflow, type: Type, asked: Members) -> tuple[Mock, Members]:
        settings = type.settle(asked)
        task_list = self.task_list(workflow.domain, ACTIVITY, settings["taskList"])
        key = task_list, type.name, settings.get("taskPriority")
        if key not in self._mocks:
            self._mocks[key] = PolledMock(self.world, type.name)
            self._mocks[key].queue_on(task_list, settings)
        return self._mocks[key], settings

    def lambda_mock(self, workflow: Workflow, name: str) -> Mock:
        missing = Activity(error="ResourceNotFoundException", cause=f"Function not found: {name}")
        return self.lambdas.get(name) or watched_mock(self.world, name, missing)

    def decision_attempt(self, task: DecisionTaskState, limits: Limits) -> Attempt | None:
        workflow = task.workflow
        if workflow.decide is not None:
            return None
        task_list = self.task_list(workflow.domain, WORKFLOW, task.task_list)
        route = Route(task_list, task_list.name, int(workflow.settings.get("taskPriority", 0)))
        attempt = PolledAttempt(workflow.run, workflow.run, task.next_site(), route, limits, ignore)
        attempt.watcher = task
        return attempt
