"""The interpreter's loop: one thread of control, which goes from state to state through one scope.

Each step returns an outcome: a state's raw result, an Error, or LATER when there is nothing more to do for now.
"""

from typing import Final

from mypy_extensions import trait

from fdlsim.common.errors import EvaluationError, QuotaExceeded
from fdlsim.common.values import Json
from fdlsim.common.visits import Visit
from fdlsim.interpreter.frame import Frame
from fdlsim.interpreter.nodes import STATE_EVENTS, Node
from fdlsim.interpreter.overhead import await_service
from fdlsim.interpreter.pauses import Backoff
from fdlsim.interpreter.scopes import ScopeInstance
from fdlsim.runtime.clock import NEVER, Awaited
from fdlsim.runtime.journal import FAILED, SUCCEEDED
from fdlsim.runtime.outcomes import LATER, Error, Waiter
from fdlsim.runtime.runs import NOTHING, Context, Run, Trace

SCOPE_EVENTS: Final = 2  # in a history, for each branch or iteration


def error_of(raised: EvaluationError) -> Error:
    return Error(raised.code, raised.cause, fatal=isinstance(raised, QuotaExceeded))


@trait
class ScopeOwner:
    """Whoever starts a scope: a fork, or the flow's decider."""

    def finished(self, runner: "ScopeRunner", outcome: object) -> None:
        """Take the scope's output, or the Error that ended it."""
        raise NotImplementedError


class ScopeRunner(Frame, Waiter):
    """Runs one scope once. It is also the frame that the present state's formulas read.

    Attributes:
        place: Its position among the scopes that its owner runs together.
        node: The present state.
        visit: The site of the present visit. ``site`` is that of its present try.
        following, note: Where the visit leads, and how it is journalled, if it succeeds.
        timeout: In seconds, of the visit's latest attempt.
        awaited: What it waits for, or last waited for.
    """

    node: Node

    def __init__(self, owner: ScopeOwner, place: int, scope: ScopeInstance, run: Run, context: Context, data: Json):
        super().__init__(run, context, scope.site, data)
        self.place = place
        self.scope = scope
        self.clock = run.world.clock
        self._owner = owner
        self._began = self.clock.now
        self._scope_opened = 0  # stays so if the scope has no row

        self.visit = scope.site
        self.entered = self.clock.now
        self.following: Node | None = None
        self.note = 0
        self.timeout = NEVER
        self.awaited: Awaited | None = None
        self._opened = 0
        self._input_is_shaped = False
        self._retries: dict[int, int] | None = None  # by rule

    def begin(self, data: Json) -> None:
        """Go as far as is possible at once. ``data`` is what the first state receives."""
        if self.scope.has_row and self.context.count_events(SCOPE_EVENTS):
            self._scope_opened = self.context.events
        self.resume(self._go_to(self.scope.start, data))

    def resume(self, outcome: object) -> None:
        """Go on from the outcome of the present state's work, until there is something to wait for."""
        while outcome is not LATER:
            outcome = self._recover(outcome) if isinstance(outcome, Error) else self._succeed(outcome)

    def abort(self, outcome: str) -> None:
        """Stop waiting and go no further, without telling the owner. The rows get this outcome."""
        if self.awaited is not None:
            self.awaited.abandon(outcome)
        note = self.site.journal.note(outcome)
        self._leave(note, None, "")
        self._close(note)

    @property
    def result_of_no_work(self) -> Json:
        """The raw result of a state that makes none of its own, such as a Pass."""
        return NOTHING if self.node.setup.accumulates else self.input

    # Into a state

    def _go_to(self, node: Node | None, data: Json) -> object:
        if node is None:
            return self._end(data)
        if not self.context.count_events(STATE_EVENTS + node.attempt_events):
            return self._end(self.out_of_events(node))
        self._enter(node, data)
        return await_service(self) if node.setup.has_overhead else self.work()

    def _enter(self, node: Node, data: Json) -> None:
        self.run.transitions += 1
        first_visit = self.scope.sites[node.slot]
        self.site = self.visit = self.run.next_visit(first_visit) if node.repeats else first_visit
        self.node, self.following, self.note = node, node.next, 0
        self.entered, self._opened = self.clock.now, self.context.events
        self.incoming = self.input = data
        self._input_is_shaped = False
        self.timeout = NEVER

    def work(self) -> object:
        """Make one try of the present state."""
        node = self.node
        try:
            # Once a visit, so that a retry sends the same uuid().
            if node.shape_input is not None and not self._input_is_shaped:
                self.input = node.shape_input.apply(self)
                self._input_is_shaped = True
            return node.work(self)
        except EvaluationError as raised:
            return error_of(raised)

    def out_of_events(self, node: Node) -> Error:
        self.guessed(node.guess("the event quota runs out here, by a count of events that is only an estimate"))
        cause = f"{node.state.name!r} would take the history past the quota of {self.run.world.event_limit:,} events"
        return Error(node.setup.flow.dialect.events_error, cause, fatal=True)

    # Out of a state

    def _succeed(self, result: Json) -> object:
        node = self.node
        try:
            data = node.hand_on(self, result)
        except EvaluationError as raised:
            return error_of(raised)
        self._leave(self.note, data, "")
        return self._go_to(self.following, data)

    def _recover(self, error: Error) -> object:
        rule = self.node.retry_rules.position_for(error)
        if rule >= 0 and (retry := self._count_retry(rule)) <= self.node.state.retry[rule].max_retries:
            return self._back_off(error, rule, retry)
        rule = self.node.catch_rules.position_for(error)
        return self._fail(error) if rule < 0 else self._catch(error, rule)

    def _count_retry(self, rule: int) -> int:
        if self._retries is None:
            self._retries = {}
        count = self._retries[rule] = self._retries.get(rule, 0) + 1
        return count

    def _back_off(self, error: Error, rule: int, retry: int) -> object:
        self._handle(error)
        self.node.will_retry(self)
        if self.run.trace is not None:
            self.run.trace.retries.append((self.node.state.name, rule))
        return Backoff(self, rule).begin(self.node.state.retry[rule].delay_before(retry))

    def try_again(self) -> object:
        # A container's try counts one event, or a loop of tries that fail at once would never end.
        if not self.context.count_events(self.node.attempt_events or 1):
            return self.out_of_events(self.node)
        self.site = self.site.retried()
        return self.work()

    def _catch(self, error: Error, rule: int) -> object:
        self._handle(error)
        try:
            data = self.node.hand_on_caught(self, rule)
        except EvaluationError as raised:
            return self._fail(error_of(raised))
        self._leave(self.site.journal.note(FAILED, error.code, rule), data, error.cause)
        return self._go_to(self.node.catch_targets[rule], data)

    def _handle(self, error: Error) -> None:
        self.error = error.code, error.cause
        if error.guess is not None:
            self.guessed(error.guess)

    def _fail(self, error: Error) -> object:
        self._leave(self.site.journal.note(FAILED, error.code), None, error.cause)
        return self._end(error)

    def _leave(self, note: int, data: Json, cause: str) -> None:
        """Record the visit, which has ended as the note says and hands on ``data``."""
        was_retried = self.site is not self.visit
        if note or was_retried or self.node.needs_row:
            self.site.journal.add_span(
                self.run.number, self.visit.id, self._opened, self.context.events, self.entered, self.clock.now, note
            )
        if was_retried:
            self.node.was_retried(self)
        self.error = self._retries = None
        if self.run.trace is not None:
            self._trace(self.run.trace, note, data, cause)

    def _trace(self, trace: Trace, note: int, data: Json, cause: str) -> None:
        label, ending = self.visit.label, self.site.journal.notes[note]
        # In the step dialect `data` is the whole local, of which the step's own output is a part.
        if self.node.setup.accumulates and data is not None:
            shape = self.node.state.shape_output
            data = shape.evaluate(self) if shape is not None and ending.outcome == SUCCEEDED else self.output
        visit = Visit(label.state, label.type, label.item, label.visit, self.entered, self.clock.now, ending.outcome)
        visit.error, visit.cause, visit.rule = ending.error, cause, ending.rule
        visit.input, visit.output = self.input, data
        visit.top_level, visit.order = label.top_level, self._opened
        trace.visits.append(visit)

    # Out of the scope

    def _end(self, outcome: object) -> object:
        self._close(self.site.journal.note(FAILED, outcome.code) if isinstance(outcome, Error) else 0)
        self._owner.finished(self, outcome)
        return LATER

    def _close(self, note: int) -> None:
        self.awaited = None  # it refers back to this runner, and the two would be left for the cycle collector
        if self._scope_opened:
            site, events = self.scope.site, self.context.events
            site.journal.add_span(
                self.run.number, site.id, self._scope_opened, events, self._began, self.clock.now, note
            )
