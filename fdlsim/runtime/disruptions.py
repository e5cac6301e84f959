"""What changes a world from outside: its scenario's faults, and its planned changes of staff."""

from collections.abc import Iterator
from functools import partial
from typing import Final

import numpy as np

from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.clock import EXECUTION_DEADLINE, NEVER, Clock, latest
from fdlsim.runtime.journal import ABORTED, STOPPED, Window
from fdlsim.runtime.runs import Run
from fdlsim.runtime.task_lists import TaskList
from fdlsim.scenario import draws
from fdlsim.scenario.arrivals import steps_of
from fdlsim.scenario.capacity import DECIDERS, MOST_WORKERS
from fdlsim.scenario.distributions import seconds_at
from fdlsim.scenario.faults import Disturbance, Fault, Stop, Windowed, WorkerLoss
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.scenario import ANY_TASK, Scenario

_NO_WINDOW: Final = (NEVER, NEVER)


class Lottery:
    """Decides whom one fault strikes. Its draws are keyed by what it is, so adding another changes nothing."""

    def __init__(self, faults: tuple[Fault, ...], position: int, touched: set[int]) -> None:
        kinds = [(each.tag, getattr(each, "target", None)) for each in faults[: position + 1]]
        self.salt = draws.salt_of(kinds[-1], kinds.count(kinds[-1]))
        self.position = position
        self._touched = touched

    def strikes(self, key: int, probability: float) -> bool:
        if probability < 1 and int.from_bytes(draws.entropy(key, self.salt, 8)) >= int(probability * 2.0**64):
            return False
        self._touched.add(self.position)
        return True


class Windows:
    """The times during which one fault is on, one after another. They are noted in ``log`` if there is one."""

    def __init__(self, fault: Windowed, lottery: Lottery, log: list[Window] | None) -> None:
        self._fault = fault
        self._lottery = lottery
        self._log = log
        self._upcoming: Iterator[tuple[float, float]] = iter(())
        self.key = 0
        self.opens = self.closes = -1.0

    def begin(self, key: int) -> None:
        self.key = key + self._lottery.salt
        self._upcoming = self._fault.windows(self.key)

    def advance(self) -> None:
        self.opens, self.closes = next(self._upcoming, _NO_WINDOW)
        if self._log is not None and self.opens < NEVER:
            self._log.append(Window(self._lottery.position, self.opens, self.closes))


class ActiveDisturbance:
    """An Outage or a Slowdown."""

    def __init__(self, fault: Disturbance, clock: Clock, lottery: Lottery, windows: Windows) -> None:
        self.fault = fault
        self._clock = clock
        self._lottery = lottery
        self._windows = windows

    def begin(self, key: int) -> None:
        self._windows.begin(key)
        self._windows.advance()

    def strikes(self, attempt: Attempt) -> bool:
        """Tell whether it strikes an attempt that starts now."""
        windows, now = self._windows, latest(self._clock.now)
        while windows.closes <= now:
            windows.advance()
        return windows.opens <= now and self._lottery.strikes(
            attempt.run.key + attempt.draw_site.salt, self.fault.probability
        )

    def disturb(self, plan: Plan) -> Plan:
        return self.fault.disturb(plan, self._windows.closes - self._clock.now)


class Staff:
    """The workers of one task list: as many as are planned, less those that faults have taken away."""

    def __init__(self, task_list: TaskList, clock: Clock, schedule: dict[float, float]) -> None:
        self.task_list = task_list
        self._clock = clock
        self._steps = [(time, int(count)) for time, count in schedule.items()]
        self._planned = self._lost = 0

    def begin(self) -> None:
        self._planned, self._lost = self._steps[0][1], 0
        # Making a million idle workers afresh for each execution would take longer than the execution.
        if len(self.task_list.idle) != self._planned or len(self._steps) > 1 or self.task_list.losses:
            self.task_list.reset(self._planned)
        self._await_step(1)

    def lose(self, count: int) -> None:
        """Take so many workers away, or with a negative count give them back."""
        self._lost += count
        self.task_list.resize(max(0, self._planned - self._lost))

    def _await_step(self, position: int) -> None:
        if position < len(self._steps):
            self._clock.call_first_at(self._steps[position][0], partial(self._take_step, position))

    def _take_step(self, position: int) -> None:
        self._planned = self._steps[position][1]
        self.lose(0)
        self._await_step(position + 1)


class ActiveLoss:
    """A WorkerLoss. With nothing to strike it sleeps, or a year-long hang would cost a year of events."""

    def __init__(self, fault: WorkerLoss, clock: Clock, lottery: Lottery, windows: Windows, staff: Staff) -> None:
        self._count = fault.count or MOST_WORKERS
        self._clock = clock
        self._lottery = lottery
        self._windows = windows
        self._staff = staff
        self._asleep = False

    def begin(self, key: int) -> None:
        self._windows.begin(key)
        self._asleep = False
        self._await_window()

    def wake(self) -> None:
        """Catch up, since a task is about to ask for a worker."""
        if self._asleep:
            self._asleep = False
            self._await_window()

    def _await_window(self) -> None:
        windows, now = self._windows, self._clock.now
        windows.advance()
        while windows.closes < now:
            windows.advance()
        if windows.opens <= now:  # before the task that is about to ask can take a worker
            self._strike()
        elif windows.opens < NEVER:
            self._clock.call_at(windows.opens, self._strike)

    def _strike(self) -> None:
        task_list, windows = self._staff.task_list, self._windows
        self._lottery.strikes(0, 1.0)
        # Chosen by lot among all workers, since the low numbers are the busiest.
        lots = draws.generator(windows.key, windows.opens).permutation(task_list.present)[: self._count].tolist()
        busy = sorted(task_list.holders)
        for lot in lots:
            if lot < len(busy):
                attempt = task_list.dismiss(busy[lot])
                attempt.performer.lose_worker(attempt)
        self._staff.lose(self._count)
        if windows.closes < NEVER:
            self._clock.call_at(windows.closes, self._recover)

    def _recover(self) -> None:
        task_list = self._staff.task_list
        self._staff.lose(-self._count)
        self._asleep = not (task_list.holders or task_list.waiting)
        if not self._asleep:
            self._await_window()


class ActiveStop:
    """A Stop."""

    def __init__(self, fault: Stop, clock: Clock, lottery: Lottery) -> None:
        self._fault = fault
        self._clock = clock
        self._lottery = lottery

    def watch(self, run: Run) -> None:
        after, at = self._fault.after, self._fault.at
        if after is not None:
            share = draws.uniforms(np.array([run.key], np.uint64), self._lottery.salt)
            at = run.started + max(0.0, float(seconds_at(after, share)[0]))
        if at is not None and at >= run.started:
            self._clock.deadline(at, partial(self._stop, run), EXECUTION_DEADLINE)

    def _stop(self, run: Run) -> None:
        if run.is_open and self._lottery.strikes(run.key, self._fault.probability):
            run.abort(STOPPED, ABORTED, self._fault.error, self._fault.cause)


class Disruptions:
    """All of them in one world. ``touched`` collects the positions of the faults that struck something."""

    def __init__(
        self, scenario: Scenario, clock: Clock, lists: dict[str, TaskList], touched: set[int], log: list[Window] | None
    ) -> None:
        self._staff = {name: Staff(lists[name], clock, steps_of(pool.count)) for name, pool in scenario.pools.items()}
        self._windowed: list[ActiveDisturbance | ActiveLoss] = []
        self.stops: list[ActiveStop] = []
        for position, fault in enumerate(scenario.faults):
            lottery = Lottery(scenario.faults, position, touched)
            if isinstance(fault, Stop):
                self.stops.append(ActiveStop(fault, clock, lottery))
            elif isinstance(fault, WorkerLoss):
                loss = ActiveLoss(fault, clock, lottery, Windows(fault, lottery, log), self._staff[fault.target])
                lists[fault.target].losses.append(loss.wake)
                self._windowed.append(loss)
            else:
                assert isinstance(fault, Disturbance)
                self._windowed.append(ActiveDisturbance(fault, clock, lottery, Windows(fault, lottery, log)))

    def disturbing(self, task: str, list_name: str, function: str | None) -> list[ActiveDisturbance]:
        """Return the faults that can strike a task's attempts."""
        targets = [] if task == DECIDERS else [task, list_name, function, ANY_TASK]
        return [each for each in self._windowed if isinstance(each, ActiveDisturbance) and each.fault.target in targets]

    def begin(self, key: int) -> None:
        """Start at second 0, with recurring faults drawn from ``key``."""
        for staff in self._staff.values():
            staff.begin()
        for active in self._windowed:
            active.begin(key)
