"""The interpreter's loop: one thread of control, going through the states of one scope after another.

It is one generator, which SimPy's events resume directly, because a Python call costs a tenth of a whole task. What is
rarer is in `attempting` (queues, and attempts that go wrong) and `detours` (retries, catches, the service's overhead).
Errors are passed as values where they can be, since raising one costs more than a task.
"""

from collections.abc import Generator
from math import inf
from typing import TYPE_CHECKING, Any

from fdlsim.common.values import Json
from fdlsim.interpreter.detours import Detours
from fdlsim.interpreter.errors import STATE_ERRORS, Abort, FailState, StateError
from fdlsim.interpreter.forks import Fork, map_fork
from fdlsim.interpreter.lanes import Lane, lanes_within
from fdlsim.interpreter.program import CHOICE, FAIL, LANE_EVENTS, MAP, PARALLEL, TASK, WAIT, Node
from fdlsim.runtime.journal import FAILED, CallSite, routine_row, span_row
from fdlsim.runtime.runs import NOTHING, Run
from fdlsim.scenario.activities import Failure

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider

# The fork that it is part of (None for a whole flow), the execution, its context, the scope and its input.
Job = tuple[Fork | None, Run, Any, Lane, Json]

_MOST_IDLE = 4096


class Strand(Detours):
    """Runs the jobs that it is sent. Between jobs it waits among its decider's idle strands."""

    __slots__ = ("_life", "owner")

    def __init__(self, decider: "FlowDecider") -> None:
        super().__init__(decider)
        self.owner: Fork | None = None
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
        # A visit that sets one of these clears it as it is journalled, so that a plain visit need not.
        error: Any = None
        retries: Any = None
        note = 0
        shape_input = None
        job: Any = yield
        while True:
            owner, run, context, lane, data = job
            self.owner = owner
            self.run = run
            self.context = context
            self.scope_input = data
            number = run.number
            row = run.row
            eventful = traced = run.trace is not None
            block = None if traced else run.block.token
            sites = lane.sites
            node = lane.start
            if lane.repeats:
                latest = run.scratch.setdefault(lane, [None] * len(sites))  # the last visit to each state
            if accumulates:
                data = NOTHING
            visit: Any = None
            failure: Any = None
            transitions = lane_opened = 0
            if lane.site is not None and (opened := context.events + LANE_EVENTS) <= context.event_limit:
                lane_opened = context.events = opened
                began = clock._now

            while node is not None:
                opened = context.events + node.events
                if opened > context.event_limit:
                    failure = self.out_of_events(node)
                    break
                context.events = opened
                transitions += 1
                site = visit = sites[node.slot]
                if node.repeats:
                    if (last := latest[node.slot]) is not None:
                        site = visit = last.again or last.revisited()
                    latest[node.slot] = site
                entered = clock._now
                given = data
                following = node.next
                try:
                    while True:  # once for each try
                        try:
                            if node.prepares:
                                if retries is None:
                                    self.site = site
                                    self.incoming = self.input = data
                                    self.timeout = inf
                                    shape_input = node.shape_input
                                    if decider.overhead:
                                        yield from self.decide(node, site)
                                if shape_input is not None:  # once a visit, so that a retry sends the same uuid()
                                    self.input = given = shape_input(self)
                                    shape_input = None
                                if node.parameters is not None:
                                    self.parameters = node.parameters(self)
                                if node.compute_timeout is not None:
                                    self.timeout = node.compute_timeout(self)

                            if node.kind is TASK:
                                if site.block is block:
                                    mock = site.mock
                                    seconds = site.seconds[row]
                                    error = site.failures[row]
                                else:
                                    mock, seconds, error = self.draw(node, site, sites[node.slot])
                                worker: int | None = 0
                                if not seconds <= mock.leeway:
                                    worker = self.claim(mock, seconds, node.timeout or self.timeout)
                                if worker is None:
                                    result, error = yield from self.attempt(
                                        node, mock, site, seconds, error, given, data
                                    )
                                else:
                                    start = clock._now
                                    stamp = context.events
                                    try:
                                        if worker < 0 or must_sleep(start + seconds, self.alarm, wake):
                                            yield
                                    except Abort as abort:
                                        self.abandon(mock, site, start, stamp, worker, abort.outcome)
                                        raise
                                    result = mock.result
                                    if (perform := mock.perform) is not None and error is None and not self.strayed:
                                        try:
                                            result = perform(run, site, self.parameters, given)
                                        except Failure as raised:
                                            error = raised
                                    if error is None and not worker:
                                        attempts += routine_row(
                                            number, site.id, stamp, context.events, start, clock._now
                                        )
                                    elif self.strayed:
                                        result, error = yield from self.leave_queue(node, site, start, stamp)
                                    else:
                                        self.conclude(mock, site, start, stamp, worker, error)
                                    if perform is not None and mock.may_be_large and error is None:
                                        node.measured_result(result)
                            else:
                                result = NOTHING if accumulates else given
                                kind = node.kind
                                fork = None
                                if kind is CHOICE:
                                    for condition, following, note, scope in node.options:  # noqa: B007
                                        if condition is None or condition(self):
                                            break
                                    if scope is not None:
                                        lanes = lanes_within(decider, node, sites[node.slot], scope + 1)
                                        fork = Fork(self, context, node, [lanes[scope]], [given], 1)
                                elif kind is PARALLEL:
                                    lanes = visit.lanes or lanes_within(decider, node, sites[node.slot], node.width)
                                    fork = Fork(self, context, node, lanes, [given] * node.width, node.width)
                                elif kind is WAIT:
                                    seconds = node.seconds or node.state.seconds.evaluate(self)
                                    if must_sleep(clock._now + seconds, self.alarm, wake):
                                        yield
                                elif kind is MAP:
                                    inputs = yield from self.items(node, site, sites[node.slot])
                                    lanes = lanes_within(decider, node, sites[node.slot], len(inputs))
                                    fork = map_fork(self, node, lanes, inputs)
                                elif kind is FAIL:
                                    error = _failure_of(node, visit)
                                if fork is not None:
                                    if fork.unfinished:
                                        try:
                                            yield
                                        except Abort as abort:
                                            fork.abort(abort.outcome)
                                            raise
                                    error = fork.failure
                                    if error is None:
                                        result = fork.data[0] if kind is CHOICE else node.join(fork.data)

                            if error is None:
                                if node.finishes:
                                    self.output = result
                                    result = node.hand_on(self)
                                    if node.write_globals is not None:
                                        context.globals = node.write_globals(self)
                                data = result
                                break
                        except STATE_ERRORS as raised:
                            error = raised

                        eventful, retries = True, retries or {}
                        self.site, self.incoming, self.input = site, data, given
                        error = yield from self.retry(node, error, retries)
                        if error is not None:
                            following, data, failure, note = self.catch(node, error)
                            break
                        site = self.site
                except Abort as abort:
                    self.drop_alarms()
                    eventful, following, note = True, None, journal.note(abort.outcome)
                    error = failure = abort

                if eventful or node.logs:
                    if node.logs or retries is not None or error is not None:
                        spans += span_row(number, visit.id, opened, context.events, entered, clock._now, note)
                    if eventful:
                        if site is not visit and node.kind is TASK:
                            self.check_retries_in_time(node, entered)
                        self.error = None
                        if traced:
                            self.trace_visit(node, visit, opened, entered, note, failure or error, given, data)
                        eventful, error, retries = traced, None, None
                    note = 0
                node = following

            run.transitions += transitions
            if lane_opened:
                ending = 0 if failure is None else journal.note(*_ending(failure))
                spans += span_row(number, lane.site.id, lane_opened, context.events, began, clock._now, ending)
            self.owner = None
            self.site = visit
            job = None
            if failure.__class__ is not Abort:
                if owner is None:
                    decider.finish(self, data, failure)
                else:
                    job = owner.finish(self, lane, data, failure)
            if job is None:
                if len(idle) < _MOST_IDLE:
                    idle.append(self)
                else:  # with its cycles broken, it is freed as soon as it has yielded
                    del self._life, self.send, self.wake, wake
                job = yield


def _failure_of(node: Node, site: CallSite) -> FailState:
    failure = FailState(node.state.code, node.state.cause)
    if not site.label.top_level:
        failure.guess = node.guess("an enclosing Retry or Catch handled this Fail. CloudFlow may end the execution.")
    return failure


def _ending(failure: StateError | Abort) -> tuple[str, str | None]:
    return (failure.outcome, None) if isinstance(failure, Abort) else (FAILED, failure.code)
