"""A scenario's faults at work in one world."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fdlsim.runtime.clock import EXECUTION_DEADLINE, Alarm, latest
from fdlsim.runtime.journal import ABORTED, STOPPED, CallSite, Window
from fdlsim.runtime.task_lists import TaskList
from fdlsim.scenario import draws
from fdlsim.scenario.arrivals import steps_of
from fdlsim.scenario.capacity import DECIDERS
from fdlsim.scenario.distributions import seconds_at
from fdlsim.scenario.faults import Disturbance, Fault, Stop, Windowed, WorkerLoss
from fdlsim.scenario.plans import Plan

if TYPE_CHECKING:
    from fdlsim.runtime.mocks import Mock
    from fdlsim.runtime.runs import Run
    from fdlsim.runtime.world import World


class _Active:
    """One fault. Its draws are keyed by what it is, so adding another fault before it changes nothing."""

    def __init__(self, world: "World", position: int, fault: Fault, earlier: tuple[Fault, ...]) -> None:
        self.world, self.position, self.fault = world, position, fault
        kinds = [(each.tag, getattr(each, "target", None)) for each in (*earlier, fault)]
        self.salt = draws.salt_of(kinds[-1], kinds.count(kinds[-1]))

    def strikes(self, key: int, probability: float) -> bool:
        if probability < 1 and int.from_bytes(draws.entropy(key, self.salt, 8)) >= probability * 2.0**64:
            return False
        self.world.touched.add(self.position)
        return True


class _Windows(_Active):
    fault: Windowed
    opens = closes = -1.0

    def begin(self, key: int) -> None:
        self._key = key + self.salt
        self._windows: Iterator[tuple[float, float]] = self.fault.windows(self._key)

    def advance(self) -> None:
        self.opens, self.closes = next(self._windows, (math.inf, math.inf))
        if self.world.shared and self.opens < math.inf:
            self.world.journal.windows.append(Window(self.position, self.opens, self.closes))


class ActiveDisturbance(_Windows):
    fault: Disturbance

    def __init__(self, world: "World", position: int, fault: Fault, earlier: tuple[Fault, ...]) -> None:
        super().__init__(world, position, fault, earlier)
        self.mocks: list[Mock] = []

    def begin(self, key: int) -> None:
        super().begin(key)
        self.advance()

    def advance(self) -> None:
        super().advance()
        for mock in self.mocks:
            _note_calm(mock, mock.disturbances)

    def apply(self, plan: Plan, run: "Run", site: CallSite) -> Plan:
        """Return the plan of an attempt that starts now."""
        now = self.world.clock._now
        while self.closes <= latest(now):
            self.advance()
        if self.opens <= latest(now) and self.strikes(run.key + site.salt, self.fault.probability):
            return self.fault.disturb(plan, self.closes - now)
        return plan


def _note_calm(mock: "Mock", disturbances: list[ActiveDisturbance]) -> None:
    # A little early, so that it is `apply` that judges a start at the window's very edge.
    mock.calm_until = min((each.opens for each in disturbances), default=math.inf) * (1 - 1e-9) - 1e-6


class _ActiveLoss(_Windows):
    fault: WorkerLoss

    def begin(self, key: int) -> None:
        super().begin(key)
        self._asleep = False
        self._next()

    def wake(self) -> None:
        """Catch up, since a task is about to be scheduled."""
        if self._asleep:
            self._asleep = False
            self._next()

    def _next(self) -> None:
        now = self.world.clock._now
        self.advance()
        while self.closes < now:
            self.advance()
        if self.opens <= now:  # before the task that is about to be scheduled can take a worker
            self._strike(None)
        elif self.opens < math.inf:
            self.world.clock.at(self.opens, Alarm(self._strike))

    def _strike(self, _: object) -> None:
        faults, task_list = self.world.faults, self.world.task_lists[self.fault.target]
        lost = self.fault.count or math.inf
        self.world.touched.add(self.position)
        # Chosen by lot among all workers, since the low numbers are the busiest.
        lots = draws.generator(self._key, self.opens).permutation(task_list.present)[: min(lost, task_list.present)]
        busy = sorted(task_list.holders)
        victims = [busy[lot] for lot in lots.tolist() if lot < len(busy)]
        faults.lost[self] = task_list, lost
        task_list.dismiss(victims)
        for worker in victims:
            task_list.holders[worker].lose_worker()
        faults.staff(task_list)
        if self.closes < math.inf:
            self.world.clock.at(self.closes, Alarm(self._recover))

    def _recover(self, _: object) -> None:
        task_list, _ = self.world.faults.lost.pop(self)
        self.world.faults.staff(task_list)
        # With nothing to strike it sleeps, or an execution that hangs for a year would cost a year of events.
        self._asleep = not (task_list.holders or task_list.waiting)
        if not self._asleep:
            self._next()


class _ActiveStop(_Active):
    fault: Stop

    def watch(self, run: "Run") -> None:
        fault, clock = self.fault, self.world.clock
        if fault.after is not None:
            share = draws.uniforms(np.array([run.key], np.uint64), self.salt)
            time = run.started + max(0.0, float(seconds_at(fault.after, share)[0]))
        elif fault.at is not None and fault.at >= run.started:
            time = fault.at
        else:
            return

        def stop() -> None:
            if math.isnan(run.ended) and self.strikes(run.key, fault.probability):
                run.abort(STOPPED, ABORTED, fault.error, fault.cause)

        clock.deadline(time, stop, EXECUTION_DEADLINE)


class Faults:
    """Everything that changes a world from outside: its faults, and its planned changes of staff."""

    def __init__(self, world: "World") -> None:
        self.world = world
        self.windowed: list[_Windows] = []
        self.stops: list[_ActiveStop] = []
        self.lost: dict[_ActiveLoss, tuple[TaskList, float]] = {}
        self._planned: dict[str, int] = {}
        self._schedules = {name: steps_of(workers.count) for name, workers in world.scenario.pools.items()}
        faults = world.scenario.faults
        for position, fault in enumerate(faults):
            kind = {Stop: _ActiveStop, WorkerLoss: _ActiveLoss}.get(type(fault), ActiveDisturbance)
            active = kind(world, position, fault, faults[:position])
            (self.stops if isinstance(active, _ActiveStop) else self.windowed).append(active)  # type: ignore[arg-type]

    def losses_on(self, list_name: str) -> list[_ActiveLoss]:
        return [each for each in self.windowed if isinstance(each, _ActiveLoss) and each.fault.target == list_name]

    def disturbing(self, mock: "Mock") -> list[ActiveDisturbance]:
        """Return the faults that can strike a mock's attempts. They keep its ``calm_until`` up to date."""
        targets = () if mock.task == DECIDERS else (mock.task, mock.list_name, "*")
        found = [each for each in self.windowed if isinstance(each, ActiveDisturbance) and each.fault.target in targets]
        for each in found:
            each.mocks.append(mock)
        _note_calm(mock, found)
        return found

    def begin(self, key: int) -> None:
        """Start at second 0, with recurring faults drawn from ``key``."""
        self.lost.clear()
        for name, steps in self._schedules.items():
            task_list = self.world.task_lists[name]
            self._planned[name] = int(steps[0])
            if len(task_list.idle) != steps[0] or len(steps) > 1 or self.losses_on(name):
                task_list.reset(int(steps[0]))
            self._plan(task_list, iter(list(steps.items())[1:]))
        for active in self.windowed:
            active.begin(key)

    def _plan(self, task_list: TaskList, steps: Iterator[tuple[float, float]]) -> None:
        step = next(steps, None)
        if step is None:
            return

        def change(_: object) -> None:
            self._planned[task_list.name] = int(step[1])
            self.staff(task_list)
            self._plan(task_list, steps)

        self.world.clock.first_at(step[0], Alarm(change))

    def staff(self, task_list: TaskList) -> None:
        lost = sum(count for struck, count in self.lost.values() if struck is task_list)
        task_list.resize(int(max(0, self._planned[task_list.name] - lost)))
