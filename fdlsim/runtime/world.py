"""One world: a clock, task lists and faults, and the executions that arrive in it."""

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from fdlsim.common.errors import Problem
from fdlsim.common.values import Json
from fdlsim.runtime.clock import ARRIVAL, EXECUTION_DEADLINE, HORIZON, Alarm, Clock, Deadline
from fdlsim.runtime.disruptions import Faults
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, TIMED_OUT, CallSite, Journal
from fdlsim.runtime.runs import Decider, Run, Trace
from fdlsim.runtime.task_lists import TaskList
from fdlsim.scenario import draws
from fdlsim.scenario.plans import origin_of
from fdlsim.scenario.scenario import Scenario

if TYPE_CHECKING:
    from fdlsim.runtime.mocks import Director, MockedAttempt

ACCOUNT_QUOTA = "Sim.AccountQuotaExceeded"


class TokenBucket:
    """Holds ``size`` tokens, or else a second's worth, and refills at ``rate`` a second."""

    def __init__(self, rate: float, size: float | None = None) -> None:
        self._interval, self._burst = 1 / rate, (max(size or rate, 1) - 1) / rate
        self.reset()

    def reset(self) -> None:
        self._full_at = 0.0

    def delay(self, now: float) -> float:
        """Return the seconds until there is a token."""
        wait = self._full_at - self._burst - now
        return wait if wait > 1e-9 else 0.0

    def take(self, now: float) -> None:
        self._full_at = max(self._full_at, now) + self._interval


class World:
    """Runs executions of one decider. Executions that are alone use the same World one after another.

    Attributes:
        pending: What must end before the world may: open executions, late work, and the arrivals still to come.
    """

    def __init__(self, scenario: Scenario, *, shared: bool, director: "Director | None" = None) -> None:
        self.scenario, self.shared, self.director = scenario, shared, director
        self.clock, self.journal = Clock(), Journal()
        self.pending = 0
        self.frozen = False  # the horizon has passed
        # Arrivals, oldest first. A plain dict is quicker, but slow to find its first entry after many deletions.
        self.open: dict[int, Run] = OrderedDict() if shared else {}
        self.children: dict[int, Run] = {}
        self.children_started = 0
        self.awaiting: dict[str, MockedAttempt] = {}  # by callback token
        self.guesses: set[Problem] = set()
        self.touched: set[int] = set()  # the faults that struck something

        self.task_lists = {
            name: TaskList(name, 0, workers.queue, workers.overflow) for name, workers in scenario.pools.items()
        }
        self.faults = Faults(self)
        entries = scenario.mocks
        self.job_starters = {entry.job.started_by for entry in entries if entry.job}
        self.has_functions = any(entry.has_function for entry in entries)
        quotas = scenario.quotas
        self.event_limit = quotas.events
        self.transitions = TokenBucket(quotas.transitions_per_second) if quotas.enforce else None
        self._starts = TokenBucket(quotas.start_rate(scenario.flow.mode == "Express")) if quotas.enforce else None

        self._has_state = bool(self.task_lists or scenario.faults or quotas.enforce)
        self._screens = bool(quotas.enforce or self.faults.stops)
        self._watchdog: Deadline | None = None

    def begin(self, key: int) -> None:
        """Go to second 0, with recurring faults drawn from ``key``."""
        self.clock.rewind()
        self._watchdog, self.frozen = None, False
        if self._has_state:
            self.faults.begin(key)
            for bucket in (self.transitions, self._starts):
                if bucket is not None:
                    bucket.reset()

    def run_alone(self, runs: Iterable[Run], until: float | None) -> None:
        """Run each execution from second 0, until it and its late work are over."""
        clock, admit = self.clock, self.admit
        agenda, step, always_afresh = clock._queue, clock.step, self._has_state or until is not None
        for run in runs:
            # With only the watchdog left on the agenda, the world is as it was when the last execution began.
            if always_afresh or len(agenda) != 2 or self._watchdog is None or clock._now >= self._watchdog.time:
                self.begin(run.key)
                if until is not None:
                    clock.deadline(until, self._freeze, HORIZON)
            clock._now = run.started = 0.0
            admit(run)
            while self.pending:
                step()

    def run_together(self, times: list[float], runs: Iterator[Run], until: float | None) -> None:
        """Start one of ``runs`` at each time, and go on until all is over or ``until`` passes."""
        clock, upcoming = self.clock, iter(times)

        def arrive() -> None:
            # The next is set first, since starting an execution may move the clock up to it.
            time = next(upcoming, None)
            if time is None:
                self.pending -= 1
            else:
                arrival.set(time)
            self.admit(next(runs))

        arrival = Deadline(clock, arrive, ARRIVAL)
        if times:
            self.pending += 1
            arrival.set(next(upcoming))
        if until is not None:
            clock.deadline(until, self._freeze, HORIZON)
        step = clock.step
        while self.pending:
            step()

    def admit(self, run: Run) -> None:
        """Start an arrival now."""
        self.open[run.number] = run
        self.pending += 1
        if self._watchdog is None:
            self._watch(run)
        if not self._screens or self._screen(run):
            run.decider.start(run)

    def open_child(self, parent: Run, site: CallSite, decider: Decider, input: Json) -> Run:
        """Return a child execution that the caller must start. Its draws are keyed by the attempt that starts it."""
        self.children_started += 1
        child = Run(self, decider, -self.children_started, input, parent.block, parent.row)
        child.parent, child.depth, child.salt = parent, parent.depth + 1, _child_salt(site.salt)
        child.ancestor = parent.root
        child.origin = _child_salt(origin_of(site))
        if parent.trace is not None:
            child.trace = Trace()
            parent.trace.children.append(child)
        self.children[child.number] = child
        self.pending += 1
        return child

    def start_child(self, parent: Run, site: CallSite, decider: Decider, input: Json) -> Run:
        """Have a child execution start at this instant."""
        child = self.open_child(parent, site, decider, input)
        self.clock.at(child.started, Alarm(lambda _: decider.start(child)))
        self.clock.deadline(
            child.started + decider.timeout, lambda: time_out(child, decider.timeout), EXECUTION_DEADLINE
        )
        if self.frozen:
            self.clock.deadline(child.started, self._freeze, HORIZON)
        return child

    def _screen(self, run: Run) -> bool:
        """Apply what can refuse or stop an arrival, and return whether it starts."""
        if self._starts is not None:
            crowded = len(self.open) + len(self.children) > self.scenario.quotas.running_executions
            if crowded or self._starts.delay(run.started):
                quota = "running executions" if crowded else "starts a second"
                run.close(FAILED, None, None, ACCOUNT_QUOTA, f"the account's quota of {quota} is used up")
                return False
            self._starts.take(run.started)
        for stop in self.faults.stops:
            stop.watch(run)
        return True

    def _watch(self, oldest: Run) -> None:
        """Arrivals time out in the order in which they came, so one timer serves them all."""

        def check() -> None:
            self._watchdog = None
            while self.open:
                run = next(iter(self.open.values()))
                if run.started + run.decider.timeout > deadline:
                    self._watch(run)
                    return
                time_out(run, run.decider.timeout)

        deadline = oldest.started + oldest.decider.timeout
        self._watchdog = self.clock.deadline(deadline, check, EXECUTION_DEADLINE)

    def _freeze(self) -> None:
        """Record whatever is open as Running. Late work still finishes."""
        self.frozen = True
        for run in [*self.open.values(), *self.children.values()]:
            run.abort(RUNNING, RUNNING)


@lru_cache(maxsize=1024)
def _child_salt(salt: int) -> int:
    return draws.salt_of(salt & draws.MASK)


def time_out(run: Run, timeout: float) -> None:
    if math.isnan(run.ended):
        run.abort(TIMED_OUT, ABORTED, run.decider.timeout_error, f"the execution outlasted its {timeout:g} s")
