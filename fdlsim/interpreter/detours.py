"""What a strand does off its main road: eventful attempts, retries, catches and the service's overhead."""

import math
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any

from fdlsim.interpreter.errors import STATE_ERRORS, Abort, FailState, QuotaExceeded, StateError
from fdlsim.interpreter.frame import Frame
from fdlsim.interpreter.program import TASK, Node
from fdlsim.interpreter.shaping import measurer
from fdlsim.language.model import Json, Rule
from fdlsim.runtime.calls import Call
from fdlsim.runtime.clock import Alarm, latest
from fdlsim.runtime.journal import FAILED, SUCCEEDED, Kind, Site, attempt_row, span_row
from fdlsim.runtime.mocks import Mock, MockedAttempt
from fdlsim.runtime.runs import Visit
from fdlsim.scenario.activities import Failure

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider

Waits = Generator[None, Any, None]


class Detours(Frame):
    send: Any
    wake: Any

    def __init__(self, decider: "FlowDecider") -> None:
        super().__init__(decider)
        self.clock, self.journal = decider.world.clock, decider.world.journal
        self.alarm = Alarm()
        # Of a routine attempt that had to queue. `worker` is -1 until it has one.
        self.seconds = self.started = 0.0
        self.worker = 0

    def start(self, worker: int) -> None:
        """Take a worker for the routine attempt that is queued."""
        clock, alarm = self.clock, self.alarm
        self.worker, self.started = worker, clock._now
        alarm.callbacks = self.wake
        clock.at(clock._now + self.seconds, alarm)

    def drop_alarm(self) -> None:
        self.alarm.cancel()
        self.alarm = Alarm()

    def call(self, node: Node, mock: Mock, site: Site, parameters: Json, given: Json, incoming: Json) -> Call:
        """Return the call of an attempt, with the parameters that were put off if anyone may look at them."""
        if node.parameters is None and (self.run.trace is not None or not mock.routine):
            self.site, self.incoming, self.input = site, incoming, given
            parameters = node.request.parameters.evaluate(self)
        return Call(mock, self.run, site, parameters, given)

    def attempt(self, node: Node, call: Call, timeout: float, entered: float) -> Generator[None, Any, Json]:
        """Make one attempt, and return its result or raise its error."""
        mock = call._mock
        attempt = mock.attempt(self.run, self.context, call, timeout, self.send)
        yield from _see_through(attempt)
        if call._site.attempt > 1 and attempt.ended > latest(entered + timeout):
            self.guessed(node.guess("its timeout was taken to be for each attempt, not for all of them together."))
        if attempt.outcome != SUCCEEDED:
            raise Failure(attempt.error or "", attempt.cause)
        if node.kind == TASK and (attempt.result is not mock.result or mock.size > self.decider.data_limit):
            node.measured_result(attempt.result)
        return attempt.result

    def abandon(self, call: Call, seconds: float, scheduled: float, opened: int, worker: int, outcome: str) -> None:
        """Hand a routine attempt that is being aborted to the runtime, where it may work on."""
        mock, started = call._mock, scheduled
        attempt = mock.attempt(self.run, self.context, call, math.inf, self.send)
        attempt.scheduled, attempt.opened = scheduled, opened
        if worker < 0:
            worker, started = self.worker, self.started
        if worker < 0:
            mock.task_list.withdraw(self, mock.priority)  # type: ignore[union-attr]
        else:
            attempt.adopt(worker, started, seconds, self.alarm)
            self.alarm = Alarm()
        attempt.close(outcome)

    def log_failure(
        self, mock: Mock, site: Site, opened: int, scheduled: float, started: float, worker: int, failure: Failure
    ) -> None:
        """Journal a routine attempt that has just failed."""
        now = self.clock._now
        note = self.journal.note(FAILED, failure.code, -1, None, failure.took_effect, mock.list_name)
        self.journal.attempts += attempt_row(
            self.run.number, site.id, opened, self.context.events, scheduled, now, note, worker, started, now
        )

    def items(self, node: Node, site: Site, first_visit: Site, entered: float) -> Generator[None, Any, list[Json]]:
        """Return the input of each iteration of a Map."""
        if node.request is None:
            items = node.state.items.evaluate(self)
        else:
            parameters = node.request.parameters.evaluate(self)
            mock, _ = node.draw(self.run, site, first_visit)
            items = yield from self.attempt(node, Call(mock, self.run, site, parameters, self.input), math.inf, entered)
        return node.state.arrange(self, items)  # type: ignore[no-any-return]

    def retry(self, node: Node, site: Site, error: StateError, retries: dict[int, int]) -> Generator[None, Any, Site]:
        """Wait out the backoff and return the next try's site, or raise the error if it is not to be retried."""
        rules = node.state.retry
        position = _first_match(rules, error)
        if position is None or retries.setdefault(position, 0) >= rules[position].max_retries:
            raise error
        retries[position] += 1
        self._handled(error)
        if node.kind != TASK:
            self.guessed(node.guess("its Retry was taken to repeat every branch or item, those that succeeded too."))
        if self.run.trace is not None:
            self.run.trace.retries.append((node.state.name, position))
        yield from self._pause(site.aside(Kind.BACKOFF), rules[position].delay_before(retries[position]), position)
        # A container's try counts one event, or a loop of tries that fail at once would never end.
        self._count_events(node, node.attempt_events or 1)
        self.site, self.error = site.retried(), (error.code, error.cause)
        return self.site

    def catch(self, node: Node, error: StateError) -> tuple[Node | None, Json, StateError | None, int]:
        """Return the next state and its data, or the error that leaves this scope; and the visit's note."""
        error.__traceback__ = None  # a cycle through its frames would keep a whole block of draws alive
        position = _first_match(node.state.catch, error)
        if position is not None:
            self._handled(error)
            self.error = error.code, error.cause
            try:
                self.output = output = node.state.catch[position].shape_output.evaluate(self)
                measurer(self.decider, f"the output of {node.state.name!r}")(output)
            except STATE_ERRORS as worse:
                error = worse
            else:
                data = self.incoming | output if self.decider.accumulates else output
                return node.catch_targets[position], data, None, self.journal.note(FAILED, error.code, position)
        return None, None, error, self.journal.note(FAILED, error.code)

    def _handled(self, error: StateError) -> None:
        if isinstance(error, FailState) and error.guess is not None:
            self.guessed(error.guess)

    def decide(self, node: Node, site: Site) -> Waits:
        """Wait for the service: for the account's quota of transitions, then for a decider."""
        bucket, mock = self.decider.world.transitions, self.decider.decision
        if bucket is not None:
            delay = bucket.delay(self.clock._now)
            bucket.take(self.clock._now)
            if delay:
                yield from self._pause(site.aside(Kind.THROTTLE), delay)
        site = site.aside(Kind.DECISION)
        while mock is not None:
            decision = mock.attempt(self.run, self.context, Call(mock, self.run, site, None, None), math.inf, self.send)
            yield from _see_through(decision)
            if decision.outcome == SUCCEEDED:
                return
            self._count_events(node, 1)
            site = site.retried()

    def _pause(self, site: Site, seconds: float, rule: int = -1) -> Waits:
        start, opened = self.clock._now, self.context.events
        try:
            if self.clock.must_sleep(start + seconds, self.alarm, self.wake):
                yield
        except Abort as abort:
            self._log_pause(site, start, opened, abort.outcome, rule)
            raise
        self._log_pause(site, start, opened, SUCCEEDED, rule)

    def _log_pause(self, site: Site, start: float, opened: int, outcome: str, rule: int) -> None:
        note = self.journal.note(outcome, None, rule)
        self.journal.spans += span_row(self.run.number, site.id, opened, opened, start, self.clock._now, note)

    def _count_events(self, node: Node, events: int) -> None:
        if self.context.events + events > self.context.event_limit:
            raise self.out_of_events(node)
        self.context.events += events

    def out_of_events(self, node: Node) -> QuotaExceeded:
        self.guessed(node.guess("the event quota ran out here, by a count of events that is only an estimate."))
        cause = f"{node.state.name!r} would take the history past the quota of {self.run.world.event_limit:,} events"
        return QuotaExceeded(self.decider.flow.dialect.events_error, cause)

    def trace_visit(
        self, node: Node, site: Site, opened: int, entered: float, note: int, ending: object, given: Json, output: Json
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


def _first_match(rules: Sequence[Rule], error: StateError) -> int | None:
    if not isinstance(error, QuotaExceeded):
        for position, rule in enumerate(rules):
            if rule.matches(error.code):
                return position
    return None


def _see_through(attempt: MockedAttempt) -> Waits:
    attempt.open()
    if attempt.outcome is None:
        try:
            yield
        except Abort as abort:
            attempt.close(abort.outcome)
            raise
