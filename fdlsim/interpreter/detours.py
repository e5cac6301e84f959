"""What a strand does off its main road: retries, catches, a Map's items and the service's overhead."""

import math
from collections.abc import Generator
from typing import Any

from fdlsim.common.values import Json
from fdlsim.common.visits import Visit
from fdlsim.interpreter.attempting import Attempting
from fdlsim.interpreter.errors import STATE_ERRORS, Abort, FailState, QuotaExceeded, StateError
from fdlsim.interpreter.program import TASK, Node
from fdlsim.runtime.clock import latest
from fdlsim.runtime.journal import FAILED, SUCCEEDED, CallSite, Kind, span_row

Waits = Generator[None, Any, None]
_BACKOFF, _DECISION = Kind.BACKOFF, Kind.DECISION  # looking a member up costs as much as a call


class Detours(Attempting):
    __slots__ = ()

    def items(self, node: Node, site: CallSite, first_visit: CallSite) -> Generator[None, Any, list[Json]]:
        """Return the input of each iteration of a Map."""
        if node.request is None:
            items = node.state.items.evaluate(self)
        else:
            self.parameters = node.request.parameters.evaluate(self)
            attempt = self.full_attempt(node.mock_for(self.run, site, first_visit), site, math.inf)
            attempt.open()
            items, error = yield from self.answer(node, attempt)
            if error is not None:
                raise error
        return node.state.arrange(self, items)  # type: ignore[no-any-return]

    def retry(self, node: Node, error: StateError, retries: dict[int, int]) -> Generator[None, Any, StateError | None]:
        """Wait out the backoff and go on to the next try's site, or return why there is to be none.

        ``retries`` counts them by rule.
        """
        position = node.retry_for[error.code]
        if position is None or error.__class__ is QuotaExceeded:
            return error
        rule = node.state.retry[position]
        count = retries[position] = retries.get(position, 0) + 1
        if count > rule.max_retries:
            return error
        if node.kind is not TASK:
            self._handled(error)
            self.guessed(node.guess("its Retry was taken to repeat every branch or item, those that succeeded too."))
        if self.run.trace is not None:
            self.run.trace.retries.append((node.state.name, position))
        site = self.site
        yield from self._pause(site.aside(_BACKOFF), rule.delay_before(count), node.backoff_notes[position])
        # A container's try counts one event, or a loop of tries that fail at once would never end.
        refusal = self._count_events(node, node.attempt_events or 1)
        if refusal is None:
            self.site, self.error = site.retry or site.retried(), (error.code, error.cause)
        return refusal

    def check_retries_in_time(self, node: Node, entered: float) -> None:
        if self.clock._now > latest(entered + (node.timeout or self.timeout)):
            self.guessed(node.guess("its timeout was taken to be for each attempt, not for all of them together."))

    def catch(self, node: Node, error: StateError) -> tuple[Node | None, Json, StateError | None, int]:
        """Return the next state and its data, or the error that leaves this scope; and the visit's note."""
        error.__traceback__ = None  # a cycle through its frames would keep a whole block of draws alive
        position = node.catch_for[error.code]
        if position is not None and not isinstance(error, QuotaExceeded):
            self._handled(error)
            self.error = error.code, error.cause
            try:
                self.output = output = node.state.catch[position].shape_output.evaluate(self)
                node.measured_output(output)
            except STATE_ERRORS as worse:
                error = worse
            else:
                data = self.incoming | output if self.decider.accumulates else output
                return node.catch_targets[position], data, None, self.journal.note(FAILED, error.code, position)
        return None, None, error, self.journal.note(FAILED, error.code)

    def _handled(self, error: StateError) -> None:
        if isinstance(error, FailState) and error.guess is not None:
            self.guessed(error.guess)

    def decide(self, node: Node, site: CallSite) -> Waits:
        """Wait for the service: for the account's quota of transitions, then for a decider."""
        run, clock, mock = self.run, self.clock, self.decider.decision
        if (bucket := run.world.transitions) is not None:
            delay = bucket.delay(clock._now)
            bucket.take(clock._now)
            if delay:
                yield from self._pause(site.aside(Kind.THROTTLE), delay, self.journal.note(SUCCEEDED))
        if mock is None:
            return
        site = site.aside(_DECISION)
        if mock.task_list is None and mock.routine and run.trace is None:
            plans, position = run.block.find(mock.activity, site, run.row)
            if (seconds := plans.seconds[position]) < math.inf:
                start, opened = clock._now, self.context.events
                try:
                    if clock.must_sleep(start + seconds, self.alarm, self.wake):
                        yield
                except Abort as abort:
                    self.abandon(mock, site, start, opened, 0, abort.outcome)
                    raise
                self.conclude(mock, site, start, opened, 0, None)
                return
        while True:
            decision = self.full_attempt(mock, site, math.inf)
            decision.open()
            if (yield from self.answer(node, decision))[1] is None:
                return
            if (refusal := self._count_events(node, 1)) is not None:
                raise refusal
            site = site.retried()

    def _pause(self, site: CallSite, seconds: float, note: int) -> Waits:
        clock, journal = self.clock, self.journal
        start, opened = clock._now, self.context.events
        try:
            if clock.must_sleep(start + seconds, self.alarm, self.wake):
                yield
        except Abort as abort:
            note = journal.note(abort.outcome, None, journal.notes[note].rule)
            journal.spans += span_row(self.run.number, site.id, opened, opened, start, clock._now, note)
            raise
        journal.spans += span_row(self.run.number, site.id, opened, opened, start, clock._now, note)

    def _count_events(self, node: Node, events: int) -> QuotaExceeded | None:
        context = self.context
        if context.events + events > context.event_limit:
            return self.out_of_events(node)
        context.events += events
        return None

    def out_of_events(self, node: Node) -> QuotaExceeded:
        self.guessed(node.guess("the event quota ran out here, by a count of events that is only an estimate."))
        cause = f"{node.state.name!r} would take the history past the quota of {self.run.world.event_limit:,} events"
        return QuotaExceeded(self.decider.flow.dialect.events_error, cause)

    def trace_visit(
        self,
        node: Node,
        site: CallSite,
        opened: int,
        entered: float,
        note: int,
        ending: object,
        given: Json,
        output: Json,
    ) -> None:
        label, (outcome, error, rule, *_) = site.label, self.journal.notes[note]
        if outcome != SUCCEEDED and rule < 0:
            output = None
        elif self.decider.accumulates:  # what it handed on is the whole local, of which its output is a part
            shape = node.state.shape_output
            output = shape.evaluate(self) if shape and outcome == SUCCEEDED else self.output
        self.run.trace.visits.append(  # type: ignore[union-attr]
            Visit(
                label.state, label.type, label.item, label.visit, entered, self.clock._now, outcome, error,
                getattr(ending, "cause", ""), given, output, rule, label.top_level, opened,
            )
        )  # fmt: skip
