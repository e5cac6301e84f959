"""Fan-out: the branches of a Parallel and the iterations of a Map, each on a strand of its own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fdlsim.common.values import Json
from fdlsim.fdl.model import FLOW_TIMEOUT, LONGEST_EXECUTION
from fdlsim.interpreter.errors import QuotaExceeded, StateError
from fdlsim.interpreter.lanes import Lane
from fdlsim.interpreter.program import Node
from fdlsim.runtime.clock import EXECUTION_DEADLINE, Deadline, latest
from fdlsim.runtime.journal import ABORTED
from fdlsim.runtime.runs import NOTHING
from fdlsim.scenario.activities import Failure
from fdlsim.scenario.schema import ScenarioError

if TYPE_CHECKING:
    from fdlsim.interpreter.strand import Job, Strand

_MAPS_WORTH = 25


class Fork:
    """Runs one lane for each input, so many at a time. The first error aborts the rest."""

    __slots__ = ("context", "data", "failure", "node", "parent", "strands", "unfinished", "upcoming", "waiting")

    def __init__(
        self, parent: "Strand", context: Any, node: Node, lanes: list[Lane], data: list[Json], width: int
    ) -> None:
        """Start the lanes. If any is ``unfinished`` after that, the parent waits, and the last to end resumes it.

        ``data`` holds the input of each lane, which its output replaces. Without a ``context``, each has its own.
        """
        self.parent = parent
        self.context = context
        self.node = node
        self.data = data
        self.unfinished = len(data)
        self.failure: StateError | None = None
        self.waiting = False
        strands: list[Strand] = []
        self.strands = strands
        decider = parent.decider
        run = parent.run
        director = run.world.director
        if director is not None and (order := director.order(run, node.state.name, len(data))):
            lanes = [lanes[index] for index in order]
        clock = parent.clock
        pinned = clock.pinned
        self.upcoming = iter(lanes)
        for lane in self.upcoming:
            strand = decider.idle.pop() if decider.idle else decider.new_strand()
            strands.append(strand)
            width -= 1
            clock.pinned = pinned + width  # only the last to start may move the clock
            send = strand.send
            send((self, run, context or self.own_context(strand, lane), lane, data[lane.index]))
            if not (width and self.unfinished):
                break
        clock.pinned = pinned
        self.waiting = True

    def own_context(self, strand: "Strand", lane: Lane) -> Any:
        raise NotImplementedError

    def finish(self, strand: "Strand", lane: Lane, output: Json, failure: StateError | None) -> "Job | None":
        """Take a lane's outcome, and return the strand's next job if there is one."""
        if failure is None:
            self.data[lane.index] = output
            self.unfinished -= 1
            if self.unfinished:
                for lane in self.upcoming:
                    context = self.context or self.own_context(strand, lane)
                    return self, self.parent.run, context, lane, self.data[lane.index]
                return None
        else:
            self.failure = failure
            if self.abort(ABORTED) and not isinstance(failure, QuotaExceeded):
                self.parent.guessed(
                    self.node.guess("a failure was taken to abort the other branches or items at once.")
                )
        if self.waiting:
            self.parent.send(None)
        return None

    def abort(self, outcome: str) -> bool:
        """Stop the lanes that are running, and return whether there were any."""
        self.unfinished, stopped = 0, False
        for strand in self.strands:
            if strand.owner is self:
                strand.abort(outcome)
                stopped = True
        return stopped


class ChildContext:
    """A distributed Map's child is an execution of its own, with its own globals and its own event quota.

    Its counter carries on from its parent's, so that the rows of both can still be put in order.
    """

    map_runs: Sequence[Fork] = ()

    def __init__(self, parent: Any, index: int, input: Json, quota: int) -> None:
        self.parent, self.index, self.input = parent, index, input
        self.globals: dict[str, Json] = NOTHING
        self.events: int = parent.events
        self.event_limit = self.events + quota

    @property
    def name(self) -> str:
        return f"{self.parent.name}-{self.index}"

    @property
    def flow_name(self) -> str:
        return self.parent.flow_name  # type: ignore[no-any-return]

    @property
    def event_id(self) -> int:
        return self.events

    def rejoin(self) -> None:
        if (ahead := self.events - self.parent.events) > 0:
            self.parent.events += ahead
            self.parent.event_limit += ahead


class DistributedFork(Fork):
    """A Map whose iterations are child executions, of which some may fail."""

    def __init__(self, parent: "Strand", node: Node, lanes: list[Lane], inputs: list[Json], width: int) -> None:
        self.node, self.data = node, inputs
        context, quotas = parent.context, parent.run.world.scenario.quotas
        self._children: dict[int, tuple[ChildContext, Deadline | None]] = {}
        self._failed, self._total = 0, sum(map(self._items_in, range(len(inputs))))
        context.map_runs = [fork for fork in context.map_runs if fork.unfinished]
        for used, quota, what in [
            (self._total, quotas.map_items, "items"),
            (len(context.map_runs) + 1, quotas.map_runs, "open distributed Maps"),
        ]:
            if used > quota:
                cause = f"{node.state.name!r} makes {used:,} {what}, over the quota of {quota:,}"
                raise QuotaExceeded("Sim.MapQuotaExceeded", cause)
        run, most = parent.run, _MAPS_WORTH * quotas.map_items
        run.map_children += len(inputs)
        if run.map_children > most:  # CloudFlow would go on, for a loop or a nest of Maps is held by no quota
            message = f"{node.state.name!r} takes one execution past fdlsim's limit of {most:,} distributed children"
            raise ScenarioError(f"{node.state.place}: {message}. That is {_MAPS_WORTH} times quotas.map_items.")
        context.map_runs.append(self)
        super().__init__(parent, None, node, lanes, inputs, width)

    def _items_in(self, index: int) -> int:
        return len(self.data[index]["Items"]) if self.node.state.batched else 1

    def own_context(self, strand: "Strand", lane: Lane) -> ChildContext:
        parent, clock, index = self.parent, self.parent.clock, lane.index
        context = ChildContext(parent.context, index, self.data[index], parent.run.world.event_limit)
        deadline = None
        if self.node.state.child_mode == "Express":  # a Standard child cannot outlast its parent
            expiry = clock._now + LONGEST_EXECUTION["Express"]
            deadline = clock.deadline(expiry, lambda: self._expire(strand, lane), EXECUTION_DEADLINE)
        self._children[index] = context, deadline
        return context

    def _expire(self, strand: "Strand", lane: Lane) -> None:
        strand.abort(ABORTED)
        decider = self.parent.decider
        strand = decider.idle.pop()
        job = self.finish(strand, lane, None, Failure(FLOW_TIMEOUT, "the Express child outlasted its 5 minutes"))
        if job is None:
            decider.idle.append(strand)
        else:
            self.strands.append(strand)
            strand.send(job)

    def _release(self, index: int) -> None:
        context, deadline = self._children.pop(index)
        context.rejoin()
        if deadline is not None:
            deadline.cancel()

    def finish(self, strand: "Strand", lane: Lane, output: Json, failure: StateError | None) -> "Job | None":
        self._release(lane.index)
        if failure is not None:
            self._failed += self._items_in(lane.index)
            output, failure = None, self._untolerated(failure)
        return super().finish(strand, lane, output, failure)

    def _untolerated(self, failure: StateError) -> StateError | None:
        count, percent = self.node.state.tolerated_count, self.node.state.tolerated_percent
        if count is None and percent is None:
            # The child's quota is its own, so its parent may handle that error like any other.
            return Failure(failure.code, failure.cause) if isinstance(failure, QuotaExceeded) else failure
        too_many = count is not None and self._failed > count
        if too_many or (percent is not None and self._failed * 100 > latest(percent * self._total)):
            cause = f"{self._failed:,} of {self._total:,} items failed, the last with {failure.code}: {failure.cause}"
            return Failure("Sim.ToleranceExceeded", cause)
        self.parent.guessed(self.node.guess("a tolerated failure was taken to leave null among the Items."))
        return None

    def abort(self, outcome: str) -> bool:
        stopped = super().abort(outcome)
        for index in list(self._children):
            self._release(index)
        return stopped


def map_fork(parent: "Strand", node: Node, lanes: list[Lane], inputs: list[Json]) -> Fork:
    state, lanes, inputs = node.state, lanes[: len(inputs)], inputs.copy()
    if state.child_mode is None:
        return Fork(parent, parent.context, node, lanes, inputs, state.concurrency)
    quota = parent.run.world.scenario.quotas.map_concurrency
    if min(state.concurrency or 0, len(inputs)) > quota:
        parent.guessed(node.guess(f"its MaxConcurrency was cut to the quota of {quota}, which a scenario can raise."))
    return DistributedFork(parent, node, lanes, inputs, min(state.concurrency or quota, quota))
