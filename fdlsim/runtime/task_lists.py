"""A task list: a queue in order of priority and then of age, and the workers that serve it."""

from collections import deque
from collections.abc import Callable
from functools import partial
from heapq import heapify

from mypy_extensions import mypyc_attr

from fdlsim.runtime.attempts import Attempt, Capacity
from fdlsim.runtime.clock import NEVER, heappop, heappush
from fdlsim.runtime.outcomes import Error


class Line:
    """The attempts of one priority. One that has left stays in the line until its turn, and is then passed over."""

    def __init__(self, priority: int) -> None:
        self.priority = priority
        self.waiting = 0
        self._attempts: deque[Attempt] = deque()

    def add(self, attempt: Attempt) -> None:
        self.waiting += 1
        self._attempts.append(attempt)

    def take(self) -> Attempt:
        self.waiting -= 1
        attempt = self._attempts.popleft()
        while not attempt.queued:
            attempt = self._attempts.popleft()
        return attempt

    def note_departure(self) -> None:
        self.waiting -= 1
        # In a queue that nobody serves, those that have left would otherwise pile up.
        while self._attempts and not self._attempts[0].queued:
            self._attempts.popleft()


@mypyc_attr(allow_interpreted_subclasses=True)
class TaskList(Capacity):
    """Workers are numbered from 1, and the lowest idle one takes the next task. Tasks wait only while none is idle.

    Attributes:
        limit: How many may wait, or None. One more is refused with the code ``overflow``.
        losses: For each fault that can take workers away, what to call before an attempt asks for one.
        holders: By worker, the attempts that those faults can strike.
    """

    def __init__(self, name: str, limit: int | None = None, overflow: str = "") -> None:
        self.name = name
        self.limit = limit
        self.overflow = overflow
        self.waiting = 0
        self.count = 0
        self.idle: list[int] = []  # a heap
        self.losses: list[Callable[[], None]] = []
        self.holders: dict[int, Attempt] = {}
        self._lines: list[Line] = []  # the highest priority first
        self._hired = 0  # the highest number given so far
        self._surplus = 0  # busy workers who leave as they finish
        self._gone: list[int] = []  # a heap of the numbers that are free for new workers

    # Attempts

    def request(self, attempt: Attempt) -> Error | None:
        for wake in self.losses:
            wake()
        if self.idle:
            self._assign(heappop(self.idle), attempt)
        elif self.limit is not None and self.waiting >= self.limit:
            return self.refusal()
        else:
            self.waiting += 1
            self._line(attempt.route.priority).add(attempt)
            attempt.wait()
        return None

    def refusal(self) -> Error:
        return Error(self.overflow, f"task list {self.name!r} has no free worker, and no room")

    def withdraw(self, attempt: Attempt) -> None:
        self.waiting -= 1
        self._line(attempt.route.priority).note_departure()

    def release(self, attempt: Attempt, after: float) -> None:
        if self.losses:
            self.holders.pop(attempt.worker, None)
        if after == NEVER:
            return
        if attempt.fate.crashes:
            attempt.clock.call_at(attempt.clock.now + after, partial(self.free, attempt.worker))
        else:
            self.free(attempt.worker)

    def _assign(self, worker: int, attempt: Attempt) -> None:
        if self.losses:
            self.holders[worker] = attempt
        attempt.start(worker)

    def _line(self, priority: int) -> Line:
        for line in self._lines:
            if line.priority == priority:
                return line
        line = Line(priority)
        self._lines.insert(sum(each.priority > priority for each in self._lines), line)
        return line

    # Workers

    def free(self, worker: int) -> None:
        """Give a worker that has become free its next task."""
        if self._surplus > 0:
            self._surplus -= 1
            heappush(self._gone, worker)
            return
        for line in self._lines:
            if line.waiting:
                self.waiting -= 1
                self._assign(worker, line.take())
                return
        heappush(self.idle, worker)

    def reset(self, count: int) -> None:
        """Have ``count`` workers, all idle."""
        self.idle = list(range(1, count + 1))
        self.count = self._hired = count
        self._surplus = 0
        self._gone = []
        self.holders.clear()

    def resize(self, count: int) -> None:
        """Change the number of workers. Idle ones leave first, and busy ones as they finish."""
        surplus = self._surplus + self.count - count
        self.count, self._surplus = count, max(surplus, 0)
        for _ in range(-surplus):
            self._hire()
        if leaving := min(self._surplus, len(self.idle)):
            self.idle.sort()
            self._gone += self.idle[-leaving:]
            heapify(self._gone)
            del self.idle[-leaving:]
            self._surplus -= leaving

    def _hire(self) -> None:
        if self._gone:
            self.free(heappop(self._gone))
        else:
            self._hired += 1
            self.free(self._hired)

    def retire(self, worker: int) -> None:
        """Take away an idle worker, such as a poller that has given up."""
        self.idle.remove(worker)
        heapify(self.idle)

    def dismiss(self, worker: int) -> Attempt:
        """Let a busy worker go at once, and return the attempt that it held. It will not be released."""
        heappush(self._gone, worker)
        if self._surplus:
            self._surplus -= 1
        else:
            self.count -= 1
        return self.holders.pop(worker)

    @property
    def present(self) -> int:
        """How many workers there are, with those who are only finishing a task."""
        return self.count + self._surplus
