"""Runs of the real engine in which every task answers at once, to judge a made-up input and made-up results."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fdlsim.common.values import Json
from fdlsim.expressions.formula import Frame
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Choice
from fdlsim.runtime.attempts import UNLIMITED, Attempt
from fdlsim.runtime.journal import SUCCEEDED, CallSite
from fdlsim.runtime.runs import Run, Trace
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.scenario import ANY_TASK, Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.simulator import Simulator

# The event quota ends most loops long before this, but each child of a distributed Map has a quota of its own.
MOST_VISITS = 20_000

Turn = tuple[Choice, int]  # a Choice, and which visit to it, counted over all items
Watch = Callable[[Turn, int, Frame], None]  # also given the option taken, and a frame that is good only for the call


@dataclass(frozen=True)
class DryRun:
    """What came of one input and one result for each task.

    Attributes:
        turns: The option that each visit to a Choice took, in the order of the run. It is -1 if a condition failed.
        failure: Why it did not succeed, such as "it reaches 'Reject'".
        had_error: Some state failed, though the flow may have caught or tolerated that.
        seconds: Spent in Waits and between retries.
    """

    turns: dict[Turn, int]
    failure: str | None
    had_error: bool
    visits: int
    calls: int
    seconds: float


class DryRunner:
    """Gives each task its result as a director, so that the flow is compiled once for all its runs."""

    capacity = UNLIMITED

    def __init__(self, flow: Flow) -> None:
        self._simulator = Simulator(Scenario(flow, activities={ANY_TASK: {}}), director=self)
        self._results: Mapping[str, Json] = {}

    def run(self, given: Json, results: Mapping[str, Json], watch: Watch | None, *, past_errors: bool) -> DryRun:
        """Run with these raw results. Turns that come after an error count only with ``past_errors``."""
        self._results = results
        trace = Trace()
        log = _TurnLog(trace, watch, past_errors)
        trace.on_choice = log.add
        try:
            run, _ = self._simulator.trace_alone(0, 0, given, trace=trace)
        except (_TooLong, ScenarioError) as error:  # fdlsim's own limits, such as that on distributed children
            failure: str | None = str(error)
            seconds = 0.0
        else:
            failure, seconds = _failure_of(run, trace), run.ended
            run.trace = None  # or its cycles would be left to the slow collector
        trace.on_choice = None
        return DryRun(log.turns, failure, log.has_error(), len(trace.visits), len(trace.attempts), seconds)

    def plan(self, attempt: Attempt, drawn: Plan) -> Plan:
        _check_length(attempt.run.trace)
        return Plan(0.0, raw_result=(self._results[attempt.site.label.state],))

    def job(self, run: Run, site: CallSite, drawn: Plan) -> Plan:
        return drawn

    def order(self, run: Run, state: str, count: int) -> None:
        _check_length(run.trace)


class _TurnLog:
    """Follows the Choices of one run."""

    def __init__(self, trace: Trace, watch: Watch | None, past_errors: bool) -> None:
        self.turns: dict[Turn, int] = {}
        self._trace = trace
        self._watch = watch
        self._past_errors = past_errors
        self._counts: Counter[Choice] = Counter()
        self._good_visits = 0  # so many of the first are known to have succeeded

    def add(self, choice: Choice, taken: int, frame: Frame) -> None:
        _check_length(self._trace)
        if not self._past_errors and self.has_error():
            return
        self._counts[choice] += 1
        turn = choice, self._counts[choice]
        self.turns[turn] = taken
        if self._watch is not None:
            self._watch(turn, taken, frame)

    def has_error(self) -> bool:
        visits = self._trace.visits
        while self._good_visits < len(visits) and visits[self._good_visits].outcome == SUCCEEDED:
            self._good_visits += 1
        return self._good_visits < len(visits)


class _TooLong(Exception):
    pass


def _check_length(trace: Trace | None) -> None:
    if trace is not None and len(trace.visits) > MOST_VISITS:
        raise _TooLong(f"it is still going after {MOST_VISITS:,} states, at {trace.visits[-1].state!r}")


def _failure_of(run: Run, trace: Trace) -> str | None:
    if run.status == SUCCEEDED:
        return None
    for visit in reversed(trace.visits):
        if visit.type == "Fail" and (visit.error, visit.cause) == (run.error, run.cause):
            return f"it reaches {visit.state!r}"
    return run.cause
