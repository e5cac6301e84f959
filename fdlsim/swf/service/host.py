"""What the runs of one world share, whether pollers or mocks do their work."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from fdlsim.runtime.attempts import Attempt, Limits, Performer
from fdlsim.runtime.buckets import TokenBucket
from fdlsim.runtime.runs import Run
from fdlsim.runtime.world import World
from fdlsim.swf.service.errors import Members, Refused
from fdlsim.swf.service.quotas import Quotas
from fdlsim.swf.service.registry import Domain, Type
from fdlsim.swf.service.steps import Sites

if TYPE_CHECKING:
    from fdlsim.swf.service.coordination import DecisionTaskState
    from fdlsim.swf.service.workflows import Start, Workflow


class Host(ABC):
    def __init__(self, world: World, quotas: Quotas) -> None:
        self.world, self.clock, self.quotas = world, world.clock, quotas
        self.epoch = world.scenario.start.timestamp()
        self.sites = Sites(world.journal)
        self.full: deque[Workflow] = deque()
        self._buckets = {name: TokenBucket(rate, size) for name, (size, rate) in quotas.buckets.items()}
        self._effects: deque[Callable[[], object]] = deque()
        self._busy = False

    def timestamp(self, time: float) -> float:
        return round(self.epoch + time, 3)

    def then(self, effect: Callable[[], object]) -> None:
        """Do this now or, if called from within another effect, after it and those already waiting.

        So a list of decisions is written whole before anything comes of it, and a long line of children can be
        terminated without recursion.
        """
        self._effects.append(effect)
        if not self._busy:
            self._busy = True
            try:
                while self._effects:
                    self._effects.popleft()()
            finally:
                self._busy = False

    def terminate_full(self) -> None:
        """Terminate the runs whose history is full. That waits until whatever filled it has finished."""
        while self.full:
            self.full.popleft().terminate(cause="EVENT_LIMIT_EXCEEDED")

    def spend(self, name: str, cause: str = "") -> None:
        """Take a token for an operation or a decision, or raise Refused."""
        bucket = self._buckets.get(name)
        if bucket is not None:
            if bucket.delay(self.clock.now):
                raise Refused(cause, "ThrottlingException", "Rate exceeded")
            bucket.take(self.clock.now)

    def usable_type(self, domain: Domain, kind: str, key: Members) -> Type:
        return domain.usable(kind, key)

    def new_workflow(self, run: Run, start: "Start") -> "Workflow":
        return start.runner.workflow(run, start)

    @abstractmethod
    def descend(self, origin: "Workflow", new: "Workflow") -> None:
        """Raise if runs keep starting runs without end. ``new`` is a child or a continuation of ``origin``."""

    @abstractmethod
    def activity_performer(self, workflow: "Workflow", type: Type, asked: Members) -> tuple[Performer, Members]:
        """Return who does an activity, and its settings. Timeouts that those leave out are the performer's."""

    @abstractmethod
    def lambda_performer(self, workflow: "Workflow", name: str) -> Performer: ...

    @abstractmethod
    def decision_attempt(self, task: "DecisionTaskState", limits: Limits) -> Attempt | None:
        """Return the attempt of a decision task, yet to be opened, or None if deciding is instant."""
