"""A node is a state that is ready to run in one world. This is what all kinds of state have."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, NamedTuple

from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json
from fdlsim.fdl import model
from fdlsim.interpreter.flow_setup import FlowSetup
from fdlsim.interpreter.frame import Frame
from fdlsim.interpreter.scopes import Program
from fdlsim.interpreter.shaping import evaluator, globals_writer, input_shaper, output_shaper
from fdlsim.runtime.journal import SUCCEEDED, Label
from fdlsim.runtime.outcomes import Error

if TYPE_CHECKING:
    from fdlsim.interpreter.runner import ScopeRunner

STATE_EVENTS: Final = 4  # in a history, for each visit. They are counted for the quota as it begins.


class Position(NamedTuple):
    """Where a state stands in its flow."""

    slot: int  # among the states of its scope
    salt: int  # what keys its draws
    top_level: bool
    loops: bool  # a later visit for the same item may be new work
    retried: bool  # a container's Retry, or a Catch that leads back, may repeat a visit
    programs: list[Program]  # of the scopes within it


class Rules:
    """Finds the first of a state's Retry or Catch rules that matches an error."""

    def __init__(self, rules: Sequence[model.Rule]) -> None:
        self._rules = rules
        self._positions: dict[str, int] = {}

    def position_for(self, error: Error) -> int:
        """Return -1 if none does."""
        if error.fatal:
            return -1
        position = self._positions.get(error.code)
        if position is None:
            matching = [at for at, rule in enumerate(self._rules) if rule.matches(error.code)]
            position = self._positions[error.code] = matching[0] if matching else -1
        return position


class Node:
    """A subclass for each kind of state says what its ``work`` is.

    Attributes:
        repeats: It can be visited more than once for an item, so its visits must be counted.
        attempt_events: How many events each try adds to the history, for its call to a service.
        needs_row: Even a visit that succeeds at its first try is journalled.
    """

    def __init__(self, setup: FlowSetup, state: model.State, position: Position) -> None:
        self.setup = setup
        self.state = state
        self.slot = position.slot
        self.salt = position.salt
        self.loops = position.loops
        self.repeats = position.loops or position.retried
        self.attempt_events = 0
        self.needs_row = True
        self.submits = self.is_implied = False  # as in a Label

        self.shape_input = input_shaper(setup, state)
        self.shape_output = output_shaper(setup, state)
        self._write_globals = globals_writer(setup, state)

        self.retry_rules = Rules(state.retry)
        self.catch_rules = Rules(state.catch)
        self.backoff_notes = [setup.world.journal.note(SUCCEEDED, None, rule) for rule in range(len(state.retry))]
        self._catch_outputs = [evaluator(setup, rule.shape_output) for rule in state.catch]
        self._catch_check = setup.size_check(f"the output of {state.name!r}")
        self._guesses: dict[str, Guess] = {}

        self.next: Node | None = None
        self.catch_targets: list[Node | None] = []

    def link(self, siblings: "dict[str | None, Node | None]") -> None:
        """Find the states that can follow, once all those of its scope are made."""
        self.next = siblings[self.state.next]
        self.catch_targets = [siblings[rule.next] for rule in self.state.catch]

    def work(self, runner: "ScopeRunner") -> object:
        """Make one try. Return the raw result or an Error; or LATER, having arranged to resume the runner with one."""
        raise NotImplementedError

    def hand_on(self, runner: "ScopeRunner", result: Json) -> Json:
        """Return what the next state receives, given the raw result. Raise EvaluationError if that cannot be made."""
        runner.output = result
        data = result if self.shape_output is None else self.shape_output.apply(runner)
        if self._write_globals is not None:
            runner.context.globals = self._write_globals.apply(runner)
        return data

    def hand_on_caught(self, frame: Frame, rule: int) -> Json:
        """Return what the target of a Catch rule receives."""
        frame.output = self._catch_outputs[rule].apply(frame)
        self._catch_check.passed(frame.output)
        return frame.incoming | frame.output if self.setup.accumulates else frame.output

    def join(self, outputs: list[Json]) -> Json:
        """Return the raw result of a state that has run scopes, given their outputs."""
        raise NotImplementedError

    def will_retry(self, runner: "ScopeRunner") -> None:
        """A Retry rule has taken an error."""

    def was_retried(self, runner: "ScopeRunner") -> None:
        """A visit that took more than one try is over."""

    def label_in(self, where: Label) -> Label:
        return Label(
            flow=where.flow,
            state=self.state.name,
            type=self.state.type,
            item=where.item,
            top_level=where.top_level,
            submits=self.submits,
            implied=self.is_implied,
            loops=self.loops,
            mode=where.mode,
            origin=where.origin,
            parent=where.parent,
        )

    def guess(self, claim: str) -> Guess:
        """Return the note that a run depends, at this state, on something that CloudFlow does not document."""
        guess = self._guesses.get(claim)
        if guess is None:
            guess = self._guesses[claim] = Guess(self.state.place, self.state.name, claim)
        return guess
