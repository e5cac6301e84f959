"""A distributed Map, whose iterations are child executions of which some may fail."""

from functools import partial
from typing import Final

from fdlsim.common.errors import QuotaExceeded
from fdlsim.common.values import Json
from fdlsim.fdl import model
from fdlsim.interpreter.forks import Fork
from fdlsim.interpreter.runner import ScopeRunner
from fdlsim.interpreter.scopes import ScopeInstance
from fdlsim.runtime.clock import EXECUTION_DEADLINE, Deadline, latest
from fdlsim.runtime.journal import ABORTED
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.runs import Context
from fdlsim.scenario.schema import ScenarioError

_MAPS_WORTH: Final = 25  # of children, in one execution


class MapChild(Context):
    """An execution of its own, with its own globals and its own event quota.

    Its count of events carries on from its parent's, so that the rows of both can still be put in order.
    """

    def __init__(self, parent: Context, index: int, input: Json, quota: int, deadline: Deadline | None) -> None:
        super().__init__(input, parent.events, parent.events + quota)
        self._parent = parent
        self._index = index
        self._deadline = deadline

    @property
    def name(self) -> str:
        return f"{self._parent.name}-{self._index}"

    @property
    def flow_name(self) -> str:
        return self._parent.flow_name

    def rejoin(self) -> None:
        """End. Its parent's count catches up with its own, at no cost to the parent's quota."""
        ahead = max(self.events - self._parent.events, 0)
        self._parent.events += ahead
        self._parent.event_limit += ahead
        if self._deadline is not None:
            self._deadline.cancel()


class DistributedFork(Fork):
    def __init__(self, parent: ScopeRunner, state: model.Map, scopes: list[ScopeInstance], data: list[Json]) -> None:
        quota = parent.run.world.quotas.map_concurrency
        if min(state.concurrency or 0, len(data)) > quota:
            claim = f"MaxConcurrency is cut to the quota of {quota}, which a scenario can raise"
            parent.guessed(parent.node.guess(claim))
        super().__init__(parent, scopes, data, min(state.concurrency or quota, quota))
        self._state = state
        self._is_express = state.child_mode == "Express"
        self._item_counts = [len(each["Items"]) for each in data] if state.batched else [1] * len(data)
        self._items: int = sum(self._item_counts)
        self._failed = 0
        self._children: dict[int, MapChild] = {}

    def begin(self) -> object:
        context, quotas = self.parent.context, self.parent.run.world.quotas
        self._hold_to(quotas.map_items, self._items, "items")
        self._hold_to(quotas.map_runs, context.open_maps + 1, "open distributed Maps")
        self._count_children(_MAPS_WORTH * quotas.map_items)
        context.open_maps += 1
        return super().begin()

    def _hold_to(self, quota: int, used: int, what: str) -> None:
        if used > quota:
            cause = f"{self._state.name!r} makes {used:,} {what}, over the quota of {quota:,}"
            raise QuotaExceeded(cause, "Sim.MapQuotaExceeded")

    def _count_children(self, most: int) -> None:
        run, state = self.parent.run, self._state
        run.map_children += len(self.data)
        if run.map_children > most:  # CloudFlow would go on, for a loop or a nest of Maps is held by no quota
            message = f"{state.name!r} takes one execution past fdlsim's limit of {most:,} distributed children"
            raise ScenarioError(f"{state.place}: {message}. That is {_MAPS_WORTH} times quotas.map_items.")

    def context_for(self, place: int) -> Context:
        parent, deadline = self.parent, None
        if self._is_express:  # a Standard child cannot outlast its parent
            expiry = parent.clock.now + model.LONGEST_EXECUTION["Express"]
            deadline = parent.clock.deadline(expiry, partial(self._expire, place), EXECUTION_DEADLINE)
        child = MapChild(parent.context, place, self.data[place], parent.run.world.event_limit, deadline)
        self._children[place] = child
        return child

    def _expire(self, place: int) -> None:
        runner = self.runner_at(place)
        assert runner is not None
        runner.abort(ABORTED)
        self.finished(runner, Error(model.FLOW_TIMEOUT, "the Express child outlasted its 5 minutes"))

    def finished(self, runner: ScopeRunner, outcome: object) -> None:
        self._children.pop(runner.place).rejoin()
        if isinstance(outcome, Error):
            self._failed += self._item_counts[runner.place]
            outcome = self._untolerated(outcome)
        super().finished(runner, outcome)

    def _untolerated(self, error: Error) -> Error | None:
        """Return the error with which the Map fails, or None, which then stands for the child's output."""
        count, percent = self._state.tolerated_count, self._state.tolerated_percent
        if count is None and percent is None:
            # The child's quota is its own, so its parent may handle that error like any other.
            return Error(error.code, error.cause) if error.fatal else error
        too_many = count is not None and self._failed > count
        if too_many or (percent is not None and self._failed * 100 > latest(percent * self._items)):
            cause = f"{self._failed:,} of {self._items:,} items failed, the last with {error.code}: {error.cause}"
            return Error("Sim.ToleranceExceeded", cause)
        self.parent.guessed(self.parent.node.guess("a tolerated failure leaves null among the Items"))
        return None

    def close(self) -> None:
        self.parent.context.open_maps -= 1
        for child in self._children.values():
            child.rejoin()
