"""Loops and Maps that grow with their data until the event quota, or the flow's timeout, ends the execution."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fdlsim.checks import durations
from fdlsim.checks.control import trapped
from fdlsim.checks.counters import rounds_allowed
from fdlsim.checks.events import EXECUTION_EVENTS, Counts, Way
from fdlsim.checks.loops import loops_among
from fdlsim.checks.model import Finding, Severity
from fdlsim.checks.survey import Reached, Survey
from fdlsim.common.values import is_number
from fdlsim.common.wording import duration, stated_duration
from fdlsim.fdl.model import Choice, Map, Scope, Wait


@dataclass(frozen=True)
class Loop:
    """A loop that can go round until the quota is used up, by its shortest round.

    Attributes:
        head: Its first Wait, or else its first state.
        rounds: How many whole rounds fit in the quota.
        waited: The seconds of its constant waits by then.
        allowed: The rounds that its counter allows, or None if it has none.
        is_endless: It has no way out.
    """

    head: Reached
    rounds: int
    waited: float
    allowed: float | None
    is_endless: bool

    def outlasts(self, timeout: float) -> bool:
        return self.head.earliest + self.waited > timeout

    @property
    def extent(self) -> str:
        rounds = f"{self.rounds:,} rounds"
        return f"about {duration(self.waited)} of waiting ({rounds})" if self.waited else f"at most {rounds}"


class Quota:
    """Where one flow meets a quota of so many events."""

    def __init__(self, survey: Survey, events: int) -> None:
        self._survey, self._quota = survey, events
        self._counts = Counts(survey.flow)
        self._named = f"the quota of {events:,} events"
        self._loops = [loop for scope in survey.scopes for loop in self._loops_of(scope)]
        self._maps = {
            state: items
            for state in survey.reached
            if isinstance(state, Map) and (items := self._items_that_fit(state)) is not None
        }

    def findings(self) -> Iterator[Finding]:
        yield from (self._of_loop(loop) for loop in self._loops if not loop.is_endless)
        # One warning says that the flow has such a limit. The Maps that have more room are listed beside it.
        tightest = min(self._maps, key=self._maps.__getitem__, default=None)
        for state, items in self._maps.items():
            yield self._of_map(state, items, "warning" if state is tightest else "info")
        least = EXECUTION_EVENTS + self._counts.of(self._survey.flow.root)
        if self._quota < least < math.inf and not self._maps:
            message = f"even the shortest way through this flow takes {least:,.0f} events, which is over {self._named}."
            fix = "Move a part of it into a child flow."
            yield Finding(self._survey.flow.place(), "event-quota", "warning", message, fix=fix)

    def first_limit(self) -> str | None:
        """Say what the quota ends before the flow's timeout can, if anything."""
        if loops := [loop for loop in self._loops if not loop.outlasts(self._survey.flow.timeout)]:
            loop = max(loops, key=lambda each: each.waited)
            return f"{self._named} ends the loop at {loop.head.state.name!r} after {loop.extent}"
        if self._maps:
            state = min(self._maps, key=self._maps.__getitem__)
            return f"{self._named} allows {state.name!r} at most {self._maps[state]:,} {_unit(state)}"
        return None

    # Loops

    def _loops_of(self, scope: Scope) -> Iterator[Loop]:
        reached = {name: state for name, state in scope.states.items() if state in self._survey.reached}
        endless = trapped(scope)
        for names in loops_among(scope, reached):
            allowed = {name: rounds_allowed(reached[name], self._survey.tracer) for name in names}
            # A counter bounds only the rounds that pass through it.
            uncounted = loops_among(scope, dict.fromkeys(name for name in names if allowed[name] is None))
            fewest = None if uncounted else min(rounds for rounds in allowed.values() if rounds is not None)
            for members in uncounted or [names]:
                loop = self._measure(scope, members, fewest, is_endless=members[0] in endless)
                if loop and (fewest is None or (fewest > loop.rounds and not loop.outlasts(self._survey.flow.timeout))):
                    yield loop

    def _measure(self, scope: Scope, names: list[str], allowed: float | None, *, is_endless: bool) -> Loop | None:
        """Return None if no round can be completed."""
        head = next((name for name in names if isinstance(scope.states[name], Wait)), names[0])
        reached = self._survey.reached[scope.states[head]]
        ways = self._counts.shortest_round(scope, set(names), head)
        if not ways:
            return None
        events = sum(way.events for way in ways)
        rounds, room = divmod(max(self._quota - self._counts.before(reached), 0), events)
        waited = rounds * math.fsum(map(self._wait_on, ways))
        for way in ways:  # of the last round, which is cut short
            room -= way.events
            if room >= 0:
                waited += self._wait_on(way)
        return Loop(reached, int(rounds), waited, allowed, is_endless)

    def _wait_on(self, way: Way) -> float:
        state, flow = way.state, self._survey.flow
        if way.is_catch:
            return way.backoff
        if isinstance(state, Wait) and not state.seconds.constant:
            return self._computed_wait(state)
        if isinstance(state, Choice):
            scopes = [option.scope for option in state.options if option.next == way.target]
            return min(durations.shortest(flow, scope) if scope else 0.0 for scope in scopes)
        return durations.shortest_visit(flow, state)

    def _computed_wait(self, state: Wait) -> float:
        """Return the seconds, if the flow itself sets them to one number, or else 0."""
        trace = self._survey.tracer.trace(state.seconds.tree, state)
        if trace.origins or trace.computed or not all(map(is_number, trace.constants)):
            return 0.0
        return float(trace.constants[0]) if len(set(trace.constants)) == 1 else 0.0

    def _of_loop(self, loop: Loop) -> Finding:
        survey, state = self._survey, loop.head.state
        limit, timeout = "has no bound of its own", survey.flow.timeout
        advice = survey.word(
            "Count the rounds with intAdd, and leave the loop at a limit",
            "Leave the loop once $context.step.eventId passes a limit",
        )
        if loop.outlasts(timeout):
            code, fix = "unbounded-loop", f"{advice}."
            ending = (
                f"so it can go on until the flow times out after {stated_duration(timeout)}, which no rule can catch"
            )
        else:
            if loop.allowed is not None:
                limit, advice = f"counts to about {loop.allowed:,.0f}", "Lower the limit"
            polls = loop.waited or isinstance(state, Wait)
            more_room = "wait longer between polls" if polls else "go on in a child flow"
            code, fix = "event-quota", f"{advice}; for more room, {more_room}."
            ending = f"and {self._named} ends the execution after {loop.extent}"
            if polls and not loop.waited:  # the wait comes from the data
                ending += ", unless the flow times out first"
        message = f"the loop at {survey.called(state)} {limit}, {ending}."
        return Finding(state.place, code, "warning", message, state.name, fix)

    # Maps

    def _items_that_fit(self, state: Map) -> int | None:
        """Return the most iterations that a Map can have, or None if the quota is not what limits them."""
        if state.child_mode is not None:
            return None
        rest, each = self._counts.through(self._survey.reached[state], state.next), self._counts.of_item(state)
        if math.inf in (rest, each):
            return None
        fitting = int(max(self._quota - rest, 0) // each)
        fixed = self._counts.fixed_items(state)
        return fitting if fitting < (self._counts.most_items(state) if fixed is None else fixed) else None

    def _of_map(self, state: Map, items: int, severity: Severity) -> Finding:
        survey = self._survey
        fixed = self._counts.fixed_items(state)
        certainty = f", and it has {fixed:,}" if fixed else ""
        message = (
            f"{self._named} ends the execution if {survey.called(state)} gets more than "
            f"{items:,} {_unit(state)} in all{certainty}."
        )
        fix = survey.word(
            "If there can be so many, batch them, or make the Map distributed with ProcessorConfig.ExecutionMode.",
            "If there can be so many, batch them, or share them among child flows.",
        )
        return Finding(state.place, "event-quota", severity, message, state.name, fix)


def _unit(state: Map) -> str:
    return "batches" if state.batched else "items"
