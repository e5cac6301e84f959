"""What an SWF history holds that a Python decider needs, to be run on it again."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord
from fdlsim.histories.history import History
from fdlsim.histories.model import Event, Recorded
from fdlsim.results.results import Results
from fdlsim.runtime.attempts import HEARTBEAT
from fdlsim.runtime.journal import FAILED, SUCCEEDED, TIMED_OUT
from fdlsim.scenario.activities import Activity, Script
from fdlsim.scenario.scenario import Scenario

Key = tuple[int, str, int, int]  # execution, task, visit and attempt

_FROM_OUTSIDE = {"WorkflowExecutionSignaled": "signals", "WorkflowExecutionCancelRequested": "requests to cancel"}
_CLOCKS = {
    "scheduleToStartTimeout": "schedule_to_start",
    "scheduleToCloseTimeout": "schedule_to_close",
    "startToCloseTimeout": "start_to_close",
    "heartbeatTimeout": "heartbeat",
}
_UNSET = 365 * 86_400  # a Decider's timeout, if it is given none
_ALL_THE_TIME = 0.001  # seconds between heartbeats, of which a history shows none


class DeciderRecord(NamedTuple):
    """What a replay of a decider takes from a history, besides its attempts.

    Attributes:
        numbering: For each attempt as it was read, the visit and number that a run of the decider gives it.
        decisions: By execution and position, the seconds that a decision task waited, and those that it then took.
        last_beats: For each attempt that missed a heartbeat, the seconds after its start at which it was last heard.
        decides_last: Whether a decision task starts only after everything else of its instant.
    """

    numbering: dict[Key, tuple[int, int]]
    decisions: dict[tuple[int, int], tuple[float, float]]
    last_beats: dict[Key, float]
    decides_last: bool

    @classmethod
    def of(cls, history: Results) -> "DeciderRecord":
        _require_replayable(history)
        numbering = _numbering(history)
        decides_last = history.scenario is None or history.scenario.deciders is None
        return cls(numbering, _decision_times(history), _last_beats(history, numbering), decides_last)

    def renumbered(self, attempts: pd.DataFrame) -> pd.DataFrame:
        keys = attempts[["execution", "state", "visit", "attempt"]].itertuples(index=False, name=None)
        numbers = [self.numbering.get(key, key[2:]) for key in keys]
        return attempts.assign(visit=[visit for visit, _ in numbers], attempt=[attempt for _, attempt in numbers])


def _require_replayable(history: Results) -> None:
    """Refuse a history whose runs depend on something that a replay would silently leave out."""
    for kind, what in _FROM_OUTSIDE.items():
        if len(runs := history.events.loc[history.events["type"] == kind, "execution"].unique()):
            raise HistoryError(f"replay cannot deliver {what}, and execution {runs[0]} has some. Leave such runs out.")
    for run in _read_runs(history):
        start = _attributes(run.events[0])
        if start.get("continuedExecutionRunId") or run.status == "ContinuedAsNew":
            raise HistoryError(f"replay cannot follow a run that continues as new, as {run.name} does. Leave it out.")
    if len(types := sorted({run.flow for run in _read_runs(history)})) > 1:
        raise HistoryError(
            f"the history has runs of {', '.join(types)}. Keep only the decider's, without its children."
        )


def require_no_children(decider: Any, recorded_tasks: set[str]) -> None:
    """Refuse arrivals that ran a child's tasks. A table of attempts does not tell a child from an arrival."""
    if tasks := sorted(recorded_tasks & (decider.requests.keys() - set(decider.activities))):
        raise HistoryError(f"only children of {decider.name!r} run {', '.join(tasks)}. Leave their executions out.")


def _numbering(history: Results) -> dict[Key, tuple[int, int]]:
    """A reader takes a task for a retry by its input, and a run by its id. So number the record as a run would."""
    numbering = {}
    for number, run in enumerate(_read_runs(history)):
        visits: Counter[str] = Counter()
        failed: dict[tuple[str, object], tuple[int, int]] = {}
        for call, attributes in _scheduled(run):
            task = call.state, attributes.get("activityId", attributes.get("id"))
            if task in failed:
                visit, attempt = failed.pop(task)
            else:
                visits[call.state] += 1
                visit, attempt = visits[call.state], 0
            numbering[number, call.state, call.visit, call.attempt] = visit, attempt + 1
            if call.outcome in (FAILED, TIMED_OUT):
                failed[task] = visit, attempt + 1
    return numbering


def _last_beats(history: Results, numbering: dict[Key, tuple[int, int]]) -> dict[Key, float]:
    beats = {}
    for number, run in enumerate(_read_runs(history)):
        for call, attributes in _scheduled(run):
            if call.timeout == HEARTBEAT and (allowed := _seconds(attributes.get("heartbeatTimeout"))) is not None:
                visit, attempt = numbering[number, call.state, call.visit, call.attempt]
                beats[number, call.state, visit, attempt] = max(0.0, call.ended - call.started - allowed)
    return beats


def _decision_times(history: Results) -> dict[tuple[int, int], tuple[float, float]]:
    """A decision task that timed out counts as part of the wait for the next, since the decider never saw it."""
    times = {}
    for execution, own in history.decisions.sort_values("scheduled", kind="stable").groupby("execution"):
        rows = own[["scheduled", "started", "ended", "outcome"]].itertuples(index=False, name=None)
        position, free, due = 1, -math.inf, math.inf
        for scheduled, started, ended, outcome in rows:
            due = min(due, scheduled)
            if outcome == SUCCEEDED:
                # One that is scheduled behind another is offered only when that has ended.
                times[int(str(execution)), position] = max(0.0, started - max(due, free)), ended - started
                position, free, due = position + 1, ended, math.inf
    return times


def with_recorded_timeouts(scenario: Scenario, history: Results) -> Scenario:
    """Supply the timeouts that neither the decider nor a mock gives. On SWF they came from the registered types."""
    runs = _read_runs(history)
    latest = {call.state: attributes for run in runs for call, attributes in _scheduled(run)}
    mocks: dict[str, Activity | Script] = dict(scenario.activities)
    for task in latest.keys() & scenario.requests.keys():
        if script := scenario.script(task):
            mocks[task] = tuple(_with_limits(mock, latest[task]) for mock in script)
    scenario = scenario.replace(activities=mocks)
    timeout = _seconds(_attributes(runs[-1].events[0]).get("executionStartToCloseTimeout")) if runs else None
    if timeout is not None and scenario.flow.timeout == _UNSET:
        return scenario.vary({"flow.Timeout": timeout})
    return scenario


def _with_limits(mock: Activity, attributes: dict[str, Any]) -> Activity:
    recorded = {clock: _seconds(attributes.get(member)) for member, clock in _CLOCKS.items()}
    limits = {clock: limit for clock, limit in recorded.items() if limit is not None}
    limits |= mock.timeouts.given() if mock.timeouts else {}
    beats = mock.heartbeat_every or (_ALL_THE_TIME if "heartbeat" in limits else None)
    return mock.replace(timeouts=limits, heartbeat_every=beats)


def _seconds(timeout: object) -> int | None:
    return int(str(timeout)) if str(timeout).isdecimal() else None


def _read_runs(history: Results) -> list[Recorded]:
    """Return the runs that were read from SWF's events, in order of number. A simulation's or a table's are not."""
    runs = history.recorded.get(0, []) if isinstance(history, History) else []
    return runs if all(run.source == "SWF" for run in runs) else []


def _scheduled(run: Recorded) -> Iterator[tuple[CallRecord, dict[str, Any]]]:
    """Yield each attempt with the attributes of the event that scheduled it."""
    events = {event.id: event for event in run.events}
    for call in run.calls:
        yield call, _attributes(events[call.order])


def _attributes(event: Event) -> dict[str, Any]:
    found = event.fields.get(f"{event.type[:1].lower()}{event.type[1:]}EventAttributes")
    return found if isinstance(found, dict) else {}
