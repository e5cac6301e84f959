"""The executions of one scenario, as they arrive in a world and run there."""

from collections.abc import Iterable, Iterator
from typing import Final, Protocol

from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json
from fdlsim.runtime.attempts import UNLIMITED, Attempt, Capacity
from fdlsim.runtime.blocks import Block
from fdlsim.runtime.buckets import TokenBucket
from fdlsim.runtime.clock import ARRIVAL, EXECUTION_DEADLINE, HORIZON, Alarm, Clock, Deadline
from fdlsim.runtime.disruptions import Disruptions
from fdlsim.runtime.facilities import Facilities
from fdlsim.runtime.journal import FAILED, RUNNING, CallSite, Journal
from fdlsim.runtime.runs import Decider, Run
from fdlsim.runtime.task_lists import TaskList
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError

ACCOUNT_QUOTA: Final = "Sim.AccountQuotaExceeded"
_MOST_AFTER_THE_LAST: Final = 1_000_000  # background executions, after the last arrival of the scenario's own flow


class Director(Protocol):
    """Answers in place of chance. Property tests, ``explore`` and replay are directors."""

    @property
    def capacity(self) -> Capacity:
        """What an attempt asks where the scenario has no workers for it."""

    def plan(self, attempt: Attempt, drawn: Plan) -> Plan:
        """Return what an attempt that has just started does. ``drawn`` is what the scenario and seed would have."""

    def job(self, run: Run, site: CallSite, drawn: Plan) -> Plan:
        """Return how long the job takes that is polled at ``site``, with an error if it fails."""

    def order(self, run: Run, state: str, count: int) -> list[int] | None:
        """Return the order in which a container's ``count`` branches or items start, or None for their own."""


class World:
    """Runs executions of one scenario. Executions that are alone use the same World one after another.

    Each background flow has a World of its own, with the ``facilities`` of its ``host``.

    Attributes:
        open, children: The arrivals and the child executions that are under way, by number.
        awaiting: By token, the attempts on which a function may report.
        guesses: The undocumented choices that its runs have depended on.
        touched: The positions of the faults that struck something.
        transitions: The account's quota of them, if that is enforced.
        is_arriving: More executions are still to come.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        shared: bool,
        director: Director | None = None,
        guesses: set[Guess] | None = None,
        touched: set[int] | None = None,
        host: "World | None" = None,
    ) -> None:
        """``guesses`` and ``touched`` are sets to add to, for a caller that collects them from several worlds."""
        self.scenario = scenario
        self.director = director
        self.host = host
        self.journal = Journal()
        self.open: dict[int, Run] = {}
        self.children: dict[int, Run] = {}
        self.awaiting: dict[str, Attempt] = {}
        self.guesses: set[Guess] = set() if guesses is None else guesses
        self.touched: set[int] = set() if touched is None else touched

        windows = self.journal.windows if shared else None
        self.facilities: Facilities = Facilities(scenario, self.touched, windows) if host is None else host.facilities
        self.clock: Clock = self.facilities.clock
        self.task_lists: dict[str, TaskList] = self.facilities.task_lists
        self.disruptions: Disruptions = self.facilities.disruptions
        self.transitions: TokenBucket | None = self.facilities.transitions
        self.written_calls = scenario.written_calls
        self.job_starters = {mock.job.started_by for mock in scenario.mocks if mock.job}
        self.has_functions = any(mock.has_function for mock in scenario.mocks)

        self.quotas = (scenario if host is None else host.scenario).quotas
        self.event_limit = self.quotas.events
        self.is_arriving = False
        self._watchdog = Watchdog(self.clock, self.open)
        self._children_started = 0
        self._is_frozen = False  # the horizon has passed

    def capacity_of(self, list_name: str) -> Capacity:
        return self.facilities.capacities.get(list_name, UNLIMITED if self.director is None else self.director.capacity)

    def begin(self, key: int) -> None:
        """Go to second 0, with recurring faults drawn from ``key``."""
        self.facilities.begin(key)
        self._watchdog.reset()
        self._is_frozen = False

    def runs_of(self, decider: Decider, block: Block, numbers: Iterable[int], inputs: Iterator[Json]) -> Iterator[Run]:
        """Yield an arrival for each number. Each is made only as it is taken, which is when it starts."""
        for number in numbers:
            yield Run(self, decider, number, next(inputs), block, number - block.start)

    def run_alone(self, runs: Iterable[Run], until: float | None) -> None:
        """Run each execution from second 0, until it and its late work are over."""
        for run in runs:
            self.begin(run.key)
            self._set_horizon(until)
            run.started = 0.0
            self.admit(run)
            self.clock.run()

    def expect(self, times: Iterator[float], runs: Iterator[Run], until: float | None, beside: bool = False) -> None:
        """Have one of ``runs`` start at each time once the clock runs, until all is over or ``until`` passes.

        Those that come ``beside`` the host's own go on only while that has something to do.
        """
        (BackgroundArrivals(self, times, runs) if beside else Arrivals(self, times, runs)).begin()
        self._set_horizon(until)

    def admit(self, run: Run) -> None:
        """Start an arrival now."""
        self.remember(run)
        self._watchdog.watch(run)
        if self.facilities.starts is not None and self._is_over_quota(self.facilities.starts, run):
            return
        for stop in self.disruptions.stops:
            stop.watch(run)
        run.decider.start(run)

    def _is_over_quota(self, starts: TokenBucket, run: Run) -> bool:
        """Fail an arrival for which the account has no room."""
        is_crowded = self.facilities.running > self.facilities.most_running
        if is_crowded or starts.delay(run.started):
            quota = "running executions" if is_crowded else "starts a second"
            run.close(FAILED, None, None, ACCOUNT_QUOTA, f"the account's quota of {quota} is used up")
            return True
        starts.take(run.started)
        return False

    def open_child(self, parent: Run, site: CallSite, decider: Decider, input: Json) -> Run:
        """Return a child execution that the caller must start. Its draws are keyed by the attempt that starts it."""
        self._children_started += 1
        child = parent.child_at(site, decider, -self._children_started, input)
        self.remember(child)
        return child

    def start_child(self, parent: Run, site: CallSite, decider: Decider, input: Json) -> Run:
        """Have a child execution start at this instant."""
        child = self.open_child(parent, site, decider, input)
        self.clock.at(child.started, ChildStart(child))
        ChildDeadline(self, child.number).set(child.started + decider.timeout)
        if self._is_frozen:
            self._set_horizon(child.started)
        return child

    def remember(self, run: Run) -> None:
        (self.open if run.parent is None else self.children)[run.number] = run
        self.facilities.running += 1
        self.clock.pending += 1

    def forget(self, run: Run) -> None:
        del (self.open if run.parent is None else self.children)[run.number]
        self.facilities.running -= 1
        self.clock.pending -= 1

    def _set_horizon(self, until: float | None) -> None:
        if until is not None:
            self.clock.deadline(until, self._freeze, HORIZON)

    def _freeze(self) -> None:
        """Record whatever is open as Running. Late work still finishes."""
        self._is_frozen = True
        for run in [*self.open.values(), *self.children.values()]:
            run.abort(RUNNING, RUNNING)


class Arrivals(Deadline):
    """Rings for each arrival in turn."""

    def __init__(self, world: World, times: Iterator[float], runs: Iterator[Run]) -> None:
        super().__init__(world.clock, ARRIVAL)
        self.world = world
        self._times = times
        self._runs = runs

    def begin(self) -> None:
        self.note_arriving(True)
        self._await_next()

    def expire(self) -> None:
        self._await_next()
        self.world.admit(next(self._runs))

    def note_arriving(self, is_arriving: bool) -> None:
        self.world.is_arriving = is_arriving
        self.clock.pending += 1 if is_arriving else -1

    def _await_next(self) -> None:
        time = next(self._times, None)
        if time is None:
            self.note_arriving(False)
        else:
            self.set(time)


class BackgroundArrivals(Arrivals):
    """They go on only while the host's own flow has something to do."""

    def __init__(self, world: World, times: Iterator[float], runs: Iterator[Run]) -> None:
        super().__init__(world, times, runs)
        self._after_the_last = 0

    def expire(self) -> None:
        host = self.world.host
        assert host is not None
        if not host.is_arriving:
            if not host.open and not host.children:
                return
            self._after_the_last += 1
        if self._after_the_last > _MOST_AFTER_THE_LAST:
            raise ScenarioError(
                f"an execution is still running at {self.clock.now:,.0f} s, {_MOST_AFTER_THE_LAST:,} background "
                "executions after the last arrival. Give the flow a timeout, or end the run with `until=`."
            )
        super().expire()

    def note_arriving(self, is_arriving: bool) -> None:
        """They do not keep the clock running."""


class Watchdog(Deadline):
    """Arrivals time out in the order in which they came, so one alarm serves them all."""

    def __init__(self, clock: Clock, arrivals: dict[int, Run]) -> None:
        super().__init__(clock, EXECUTION_DEADLINE)
        self._arrivals = arrivals
        self._oldest = 0  # no arrival of a lower number is open
        self._is_set = False

    def reset(self) -> None:
        self._is_set = False

    def watch(self, run: Run) -> None:
        if not self._is_set:
            self._is_set, self._oldest = True, run.number
            self.set(run.started + run.decider.timeout)

    def expire(self) -> None:
        self._is_set = False
        while self._arrivals:
            run = self._arrivals.get(self._oldest)
            if run is None:
                self._oldest += 1
            elif run.started + run.decider.timeout <= self.time:
                run.time_out(run.decider.timeout)
            else:
                self.watch(run)
                return


class ChildStart(Alarm):
    def __init__(self, child: Run) -> None:
        self._child = child

    def ring(self) -> None:
        self._child.decider.start(self._child)


class ChildDeadline(Deadline):
    """It may stay on the agenda for a year, so it holds the child's number and not the child."""

    def __init__(self, world: World, number: int) -> None:
        super().__init__(world.clock, EXECUTION_DEADLINE)
        self._world = world
        self._number = number

    def expire(self) -> None:
        child = self._world.children.get(self._number)
        if child is not None:
            child.time_out(child.decider.timeout)
