"""The interpreter's loop: one thread of control, going through the states of one scope after another.

It is one generator, which SimPy's events resume directly, because a Python call costs a tenth of a whole task. What is
rare (attempts that go wrong, retries, catches, the service's overhead) is in `detours`.
"""

import math
from collections.abc import Generator
from heapq import heappop
from typing import TYPE_CHECKING, Any, Protocol

from fdlsim.interpreter.detours import Detours
from fdlsim.interpreter.errors import STATE_ERRORS, Abort, FailState, StateError
from fdlsim.interpreter.forks import Fork, map_fork
from fdlsim.interpreter.program import CHOICE, FAIL, LANE_EVENTS, MAP, PARALLEL, TASK, WAIT, Lane, Node, lanes_within
from fdlsim.language.model import Json
from fdlsim.runtime.calls import Call
from fdlsim.runtime.journal import FAILED, Site, attempt_row, routine_row, span_row
from fdlsim.runtime.runs import NOTHING, Run
from fdlsim.scenario.activities import Failure

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider


class Owner(Protocol):
    def finish(self, strand: "Strand", index: int, output: Json, failure: StateError | None) -> "Job | None":
        """Take a scope's outcome, and return the strand's next job if there is one."""


# The owner, the execution, its context, the scope, its input, and the owner's number for it.
Job = tuple[Owner, Run, Any, Lane, Json, int]

_MOST_IDLE = 4096
_NO_COLUMNS: dict[Any, Any] = {}


class Strand(Detours):
    """Runs the jobs that it is sent. Between jobs it waits among its decider's idle strands."""

    def __init__(self, decider: "FlowDecider") -> None:
        super().__init__(decider)
        self.owner: Owner | None = None
        self._life = self._live()
        self.send = self._life.send
        self.wake = (self.send,)
        next(self._life)

    def abort(self, outcome: str) -> None:
        """Stop the job where it is, without telling its owner."""
        self._life.throw(Abort(outcome))

    def _live(self) -> Generator[None, Any, None]:
        decider = self.decider
        clock, journal, idle, accumulates = self.clock, self.journal, decider.idle, decider.accumulates
        attempts, spans, must_sleep = journal.attempts, journal.spans, clock.must_sleep
        wake = self.wake
        job = yield
        while True:
            owner, run, context, lane, data, index = job
            self.owner, self.run, self.context = owner, run, context
            self.scope_input = data
            number, row, trace = run.number, run.row, run.trace
            columns = run.block.routine if trace is None else _NO_COLUMNS
            sites, node = lane.sites, lane.start
            if accumulates:
                data = NOTHING
            began = clock._now
            visit: Any = None
            failure: Any = None
            transitions = lane_opened = 0
            if lane.site is not None and context.events + LANE_EVENTS <= context.event_limit:
                lane_opened = context.events = context.events + LANE_EVENTS

            while node is not None:
                opened = context.events + node.events
                if opened > context.event_limit:
                    failure = self.out_of_events(node)
                    break
                context.events = opened
                transitions += 1
                site = visit = sites[node.slot]
                if node.repeats:
                    visits = run.visits = run.visits or {}
                    earlier = visits.get(site, 0)
                    visits[site] = earlier + 1
                    if earlier:
                        site = visit = site.later_visit(earlier)
                entered = clock._now
                given = incoming = data
                shape_input = node.shape_input  # once a visit, so that a retry sends the same uuid()
                following, kind, note = node.next, node.kind, 0
                recovery: Any = None
                try:
                    if node.prepares:
                        self.site, self.incoming, self.input = site, data, data
                        if decider.overhead:
                            yield from self.decide(node, site)
                    while True:  # once for each try
                        try:
                            if shape_input is not None:
                                self.input = given = shape_input(self)
                                shape_input = None

                            if kind == TASK:
                                parameters = None if node.parameters is None else node.parameters(self)
                                mock, timeout = node.mock, node.timeout
                                if timeout is None:
                                    timeout = node.request.timeout.evaluate(self)
                                column = columns.get(site)
                                plan: Any
                                if column is None:
                                    mock, plan = node.draw(run, site, sites[node.slot])
                                else:
                                    plan = column[row]
                                workers = mock.task_list
                                # A routine attempt only takes time, and no deadline or fault can reach it. It needs
                                # no Attempt object unless it is aborted.
                                scheduled = started = clock._now
                                if (
                                    isinstance(plan, float)
                                    and plan <= timeout
                                    and scheduled < mock.calm_until
                                    and (
                                        workers is None
                                        or workers.idle
                                        or (
                                            timeout == math.inf
                                            and mock.patient
                                            and workers.enqueue(self, mock.priority)
                                        )
                                    )
                                ):
                                    stamp, worker = context.events, 0
                                    try:
                                        if workers is None or (workers.idle and (worker := heappop(workers.idle))):
                                            if must_sleep(started + plan, self.alarm, wake):
                                                yield
                                        else:  # it is in the queue, and `start` will set its alarm
                                            self.seconds, self.worker, worker = plan, -1, -1
                                            yield
                                            worker, started = self.worker, self.started
                                    except Abort as abort:
                                        call = self.call(node, mock, site, parameters, given, incoming)
                                        self.abandon(call, plan, scheduled, stamp, worker, abort.outcome)
                                        raise
                                    if worker:
                                        workers.release(worker)
                                    ended = clock._now
                                    try:
                                        if type(plan) is not float:
                                            raise plan.failure()  # type: ignore[attr-defined]
                                        result = mock.result
                                        if mock.perform is not None:
                                            result = mock.perform(Call(mock, run, site, parameters, given))
                                    except Failure as raised:
                                        self.log_failure(mock, site, stamp, scheduled, started, worker, raised)
                                        raise
                                    if workers is None:
                                        attempts += routine_row(number, site.id, stamp, context.events, started, ended)
                                    else:
                                        attempts += attempt_row(
                                            number, site.id, stamp, context.events, scheduled, ended,
                                            mock.note, worker, started, ended,
                                        )  # fmt: skip
                                    if node.finishes and mock.size > decider.surely_small:
                                        node.measured_result(result)
                                else:
                                    call = self.call(node, mock, site, parameters, given, incoming)
                                    result = yield from self.attempt(node, call, timeout, entered)
                            else:
                                result, fork = NOTHING if accumulates else given, None
                                if kind == CHOICE:
                                    for condition, following, note, scope in node.options:  # noqa: B007
                                        if condition is None or condition(self):
                                            break
                                    if scope is not None:
                                        lanes = lanes_within(decider, node, sites[node.slot], scope + 1)
                                        fork = Fork(self, node, lanes[scope:], [given], 1)
                                elif kind == PARALLEL:
                                    first, count = sites[node.slot], len(node.scopes)
                                    lanes = first.lanes or lanes_within(decider, node, first, count)
                                    fork = Fork(self, node, lanes, [given] * count, count)
                                elif kind == WAIT:
                                    if must_sleep(clock._now + node.state.seconds.evaluate(self), self.alarm, wake):
                                        yield
                                elif kind == MAP:
                                    inputs = yield from self.items(node, site, sites[node.slot], entered)
                                    lanes = lanes_within(decider, node, sites[node.slot], len(inputs))
                                    fork = map_fork(self, node, lanes, inputs)
                                elif kind == FAIL:
                                    raise _failure_of(node, visit)
                                if fork is not None:
                                    if fork.unfinished:
                                        try:
                                            yield
                                        except Abort as abort:
                                            fork.abort(abort.outcome)
                                            raise
                                    if fork.failure is not None:
                                        raise fork.failure
                                    result = fork.outputs[0] if kind == CHOICE else node.join(fork.outputs)

                            data = result
                            if node.finishes:
                                self.output = result
                                data = node.hand_on(self)
                                if node.write_globals is not None:
                                    context.globals = node.write_globals(self)
                            break
                        except STATE_ERRORS as error:
                            self.site, self.incoming, self.input = site, incoming, given
                            if recovery is None:
                                recovery = {}
                            site = yield from self.retry(node, site, error, recovery)
                except STATE_ERRORS as error:
                    following, data, failure, note = self.catch(node, error)
                    recovery = error
                except Abort as abort:
                    self.drop_alarm()
                    following, failure, note = None, abort, journal.note(abort.outcome)
                    recovery = abort

                if node.logs or recovery is not None:
                    self.error = None
                    spans += span_row(number, visit.id, opened, context.events, entered, clock._now, note)
                if trace is not None:
                    self.trace_visit(node, visit, opened, entered, note, failure or recovery, given, data)
                node = following

            run.transitions += transitions
            if lane_opened:
                note = 0 if failure is None else journal.note(*_ending(failure))
                spans += span_row(number, lane.site.id, lane_opened, context.events, began, clock._now, note)
            self.owner, self.site = None, visit
            job = None if type(failure) is Abort else owner.finish(self, index, data, failure)
            if job is None:
                if len(idle) < _MOST_IDLE:
                    idle.append(self)
                else:  # with its cycles broken, it is freed as soon as it has yielded
                    del self._life, self.send, self.wake, wake
                job = yield


def _failure_of(node: Node, site: Site) -> FailState:
    failure = FailState(node.state.code, node.state.cause)
    if not site.label.top_level:
        failure.guess = node.guess("an enclosing Retry or Catch handled this Fail. CloudFlow may end the execution.")
    return failure


def _ending(failure: StateError | Abort) -> tuple[str, str | None]:
    return (failure.outcome, None) if isinstance(failure, Abort) else (FAILED, failure.code)
