"""A task list: a queue in order of priority and then of age, and the workers that serve it."""

from collections import OrderedDict
from heapq import heapify, heappop, heappush
from typing import Any, Protocol


class Waiter(Protocol):
    def start(self, worker: int) -> None:
        """Begin on this worker. Whoever released it is still running, so this may only schedule events."""


class TaskList:
    """Workers are numbered from 1, and the lowest idle one takes the next task. Tasks wait only while none is idle."""

    def __init__(self, name: str, count: int = 0, limit: int | None = None, overflow: str = "") -> None:
        self.name, self.limit, self.overflow = name, limit, overflow
        self.idle: list[int] = []  # a heap
        self.waiting = 0
        self.holders: dict[int, Any] = {}  # by worker, the attempts that a loss of workers can strike
        self._lines: dict[int, OrderedDict[Waiter, None]] = {}
        self._priorities: list[int] = []  # a heap of the lines' priorities, negated
        self.reset(count)

    def reset(self, count: int) -> None:
        """Have ``count`` workers, all idle."""
        self.idle[:] = range(1, count + 1)
        self.count = self._hired = count
        self._surplus = 0  # busy workers who leave as they finish
        self._gone: list[int] = []

    def enqueue(self, waiter: Waiter, priority: int) -> bool:
        """Add a task to the queue, or return False if that is full."""
        if self.limit is not None and self.waiting >= self.limit:
            return False
        line = self._lines.get(priority)
        if line is None:
            line = self._lines[priority] = OrderedDict()
            heappush(self._priorities, -priority)
        line[waiter] = None
        self.waiting += 1
        return True

    def withdraw(self, waiter: Waiter, priority: int) -> None:
        del self._lines[priority][waiter]
        self.waiting -= 1

    def release(self, worker: int) -> None:
        """Give a worker that has become free its next task."""
        if self._surplus:
            self._surplus -= 1
            heappush(self._gone, worker)
        elif self.waiting:
            self.waiting -= 1
            while not (line := self._lines[-self._priorities[0]]):
                del self._lines[-heappop(self._priorities)]
            line.popitem(False)[0].start(worker)
        else:
            heappush(self.idle, worker)

    def retire(self, worker: int) -> None:
        """Take away an idle worker, such as a poller that has given up."""
        self.idle.remove(worker)
        heapify(self.idle)

    def resize(self, count: int) -> None:
        """Change the number of workers. Idle ones leave first, and busy ones as they finish."""
        change, self.count = count - self.count, count
        self._surplus -= change
        while self._surplus < 0:
            if not self._gone:
                self._hired += 1
                self._gone.append(self._hired)
            hires, self._surplus = self._surplus + 1, 0
            self.release(heappop(self._gone))
            self._surplus = hires
        if leaving := min(self._surplus, len(self.idle)):
            self.idle.sort()
            self._gone += self.idle[-leaving:]
            heapify(self._gone)
            del self.idle[-leaving:]
            self._surplus -= leaving

    def dismiss(self, workers: list[int]) -> None:
        """Let busy workers go at once. They will not be released."""
        for worker in workers:
            heappush(self._gone, worker)
            if self._surplus:
                self._surplus -= 1
            else:
                self.count -= 1

    @property
    def present(self) -> int:
        """How many workers there are, with those who are only finishing a task."""
        return self.count + self._surplus
