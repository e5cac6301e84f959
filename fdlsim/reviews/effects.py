"""Weaknesses that only a run shows: work that is done twice, and work that is not undone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fdlsim.checks.findings import Finding, Severity
from fdlsim.checks.survey import Silenced
from fdlsim.common.errors import Place
from fdlsim.common.wording import listed
from fdlsim.fdl.model import Request
from fdlsim.interpreter.requests import written_parameters
from fdlsim.results.execution import Execution, family_of
from fdlsim.runtime.journal import FAILED, SUCCEEDED, TIMED_OUT
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.explaining import in_brief
from fdlsim.testing.invariants import at_most_once, compensated
from fdlsim.testing.verdicts import Invariant, holds

_MOST_NAMED = 6
_READING_ACTION = re.compile(r"\w+:(?i:get|list|describe|head|query)[A-Z]\w*")  # an API of Alibaba Cloud
# A task's name says less: getTicket may well issue one, and listAndDelete does more than list.
_READING_NAME = re.compile(r"(?i:(?:list|describe|get|head)[-_ ]?(?:object|file|bucket|status)s?)")


@dataclass
class Weakness:
    """One finding in the making.

    Attributes:
        shows: Tells whether an execution has it.
        invariant: What its example breaks.
        names: The tasks that it touches, or that bring it on.
    """

    describe: Callable[["Weakness"], Finding]
    shows: Callable[[Execution], bool]
    invariant: Invariant
    example: DirectedExecution
    names: dict[str, None] = field(default_factory=dict)

    def note(self, name: str, execution: DirectedExecution, invariant: Invariant) -> None:
        """Add a task. The run with the fewest faults is the example, and its task is named first."""
        if len(execution.faults) < len(self.example.faults):
            self.example, self.invariant, self.names = execution, invariant, {name: None} | self.names
        self.names[name] = None

    @property
    def named(self) -> str:
        names = list(self.names)
        more = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
        return listed([*names[:_MOST_NAMED], *more])


class Repeats:
    """Tasks that take effect twice for one piece of work. Those of which the scenario says nothing are one finding."""

    def __init__(self, scenario: Scenario, silenced: Silenced) -> None:
        self._scenario = scenario
        tasks = (task for task in scenario.requests if ("repeated-effect", task) not in silenced)
        self._checks = {task: at_most_once(task) for task in tasks if self._may_do_harm(task)}
        self.found: dict[str | None, Weakness] = {}

    def _may_do_harm(self, task: str) -> bool:
        stated = {mock.idempotent for mock in self._scenario.script(task)}
        return False in stated or (None in stated and not _only_reads(task, self._scenario.requests[task]))

    def see(self, execution: DirectedExecution) -> None:
        for task in self._repeated_in(execution):
            is_stated = any(mock.idempotent is False for mock in self._scenario.script(task))
            key = task if is_stated else None
            if key not in self.found:
                describe = self._stated if is_stated else self._unstated
                self.found[key] = Weakness(describe, self._shows(key), self._checks[task], execution)
            self.found[key].note(task, execution, self._checks[task])

    def _shows(self, key: str | None) -> Callable[[Execution], bool]:
        return lambda execution: not self.found[key].names.keys().isdisjoint(self._repeated_in(execution))

    def _repeated_in(self, execution: Execution) -> Iterator[str]:
        """A loop's next turn is new work, so only a run in which something was tried again counts."""
        again = {task for each in family_of(execution) for task in _tried_again(each)}
        return (task for task in sorted(again & self._checks.keys()) if not holds(execution, self._checks[task]))

    def _stated(self, weakness: Weakness) -> Finding:
        (task,) = weakness.names
        message = f"{task} is not idempotent, and can take effect twice, as when {_because(weakness.example)}."
        fix = "Send it a key that is the same on every attempt and mark it idempotent, or retry only refusals."
        return Finding(place_of(self._scenario, task), "repeated-effect", "error", message, task, fix)

    def _unstated(self, weakness: Weakness) -> Finding:
        task = next(iter(weakness.names))
        message = f"{weakness.named} can take effect twice, as when {_because(weakness.example)}."
        fix = "If that does no harm, say `idempotent: true` in the scenario; if it does, retry only refusals."
        return Finding(place_of(self._scenario, task), "repeated-effect", "warning", message, task, fix)


def _only_reads(task: str, request: Request) -> bool:
    """Tell whether a task plainly changes nothing: by its HTTP method, the API that it calls, or its own name."""
    method = getattr(given := (written_parameters(request) or {}).get("method"), "value", given)
    if method is not None:
        return str(method).upper() in ("GET", "HEAD")
    return bool(_READING_ACTION.fullmatch(request.action) or _READING_NAME.fullmatch(task))


def _tried_again(execution: Execution) -> Iterator[str]:
    """Yield the tasks that a Retry, the platform, or a Catch that leads back has had do their work again."""
    flow, troubled = execution.flow, set()
    for call in execution._calls:
        if call.platform_retries or (call.state, call.item) in troubled:
            yield call.state
        if call.outcome == SUCCEEDED:
            troubled.discard((call.state, call.item))
        else:
            troubled.add((call.state, call.item))
    for name in {name for name, _ in execution.retries} if flow else ():
        assert flow is not None
        yield from (inner.name for scope in flow.states[name].scopes for inner in scope.walk())
    if execution.retries:
        yield from (call.state for child in execution.children for call in child._calls)


class _Kind(NamedTuple):
    code: str
    severity: Severity
    message: str
    fix: str


_LEFT = "effect-left-behind"
_AT_THE_CULPRIT = ("failure", "timeout", "map")  # the kinds that are reported at the states that go wrong
_KINDS = {
    "failure": _Kind(
        _LEFT,
        "error",
        "what {task} did is never undone after a failure of {names}.",
        "Catch FnF.ALL there, and go to {by}.",
    ),
    "timeout": _Kind(
        _LEFT,
        "error",
        "what {task} did is never undone after a timeout of {names}.",
        "Catch FnF.TaskTimeout there, and go to {by}.",
    ),
    "flow": _Kind(
        _LEFT,
        "warning",
        "what {task} did is never undone if the flow times out, as it can during {names}.",
        "No Catch sees the flow's timeout, so give the tasks timeouts and retries that fit inside it.",
    ),
    "map": _Kind(
        _LEFT,
        "error",
        "what {task} did for the other items is never undone if {names} goes wrong for one.",
        "Catch the Map's failure, and run {by} for every item.",
    ),
    "compensation": _Kind(
        "compensation-can-fail",
        "warning",
        "one failure of {by} is final, and leaves what {task} did in place.",
        "Give {by} a Retry for FnF.ALL with a backoff, and a Catch that tells somebody.",
    ),
    "late": _Kind(
        "late-work-after-compensation",
        "warning",
        "{task} can take effect after {by} has undone it, since nothing stops work that the flow has given up on.",
        "Give its function a timeout that is shorter than the task's, and wait that long before {by}.",
    ),
}


class Sagas:
    """Tasks whose effect outlives an execution that went wrong, though a mock says what ``undoes`` them."""

    def __init__(self, scenario: Scenario, silenced: Silenced) -> None:
        self._scenario, self._silenced = scenario, silenced
        self._undoers: dict[str, dict[str, Invariant]] = {}
        good = scenario.good if scenario.fdl else None
        for by in scenario.requests:
            for task in dict.fromkeys(mock.undoes for mock in scenario.script(by) if mock.undoes):
                self._undoers.setdefault(task, {})[by] = compensated(task, by, good=good)
        self.found: dict[tuple[str, str], Weakness] = {}

    def __bool__(self) -> bool:
        return bool(self._undoers)

    def see(self, execution: DirectedExecution) -> None:
        for task, checks in self._undoers.items():
            if kind := self._kind_in(execution, task):
                culprit = _culprit(execution) or "the flow"
                if kind in _AT_THE_CULPRIT and (_LEFT, culprit) in self._silenced:
                    continue
                if (task, kind) not in self.found:
                    describe, shows = self._describer(task, kind), self._shows(task, kind)
                    self.found[task, kind] = Weakness(describe, shows, next(iter(checks.values())), execution)
                weakness = self.found[task, kind]
                weakness.note(culprit, execution, weakness.invariant)

    def _shows(self, task: str, kind: str) -> Callable[[Execution], bool]:
        return lambda execution: self._kind_in(execution, task) == kind

    def _kind_in(self, execution: Execution, task: str) -> str | None:
        checks = self._undoers[task]
        if any(holds(execution, check) for check in checks.values()):
            return None
        calls = [call for each in family_of(execution) for call in each._calls]
        undoings = [call for call in calls if call.state in checks]
        if undoings and undoings[-1].outcome in (FAILED, TIMED_OUT):
            return "compensation"
        if execution.status == TIMED_OUT:
            return "flow"
        work = [call for call in calls if call.state == task and call.took_effect]
        is_undone = {call.item: call.work_ended for call in undoings if call.took_effect}
        if any(call.work_ended >= is_undone.get(call.item, is_undone.get((), call.work_ended + 1)) for call in work):
            return "late"
        last = next((call for call in reversed(calls) if call.outcome in (FAILED, TIMED_OUT)), None)
        if last is not None and last.item and any(call.item and call.item != last.item for call in work):
            return "map"
        return "timeout" if last is not None and last.outcome == TIMED_OUT else "failure"

    def _describer(self, task: str, name: str) -> Callable[[Weakness], Finding]:
        def describe(weakness: Weakness) -> Finding:
            kind, by = _KINDS[name], next(iter(self._undoers[task]))
            words = {"task": task, "by": by, "names": weakness.named.replace(" and ", " or ")}
            state = next(iter(weakness.names)) if name in _AT_THE_CULPRIT else by if name == "compensation" else task
            message, fix = kind.message.format(**words), kind.fix.format(**words)
            return Finding(place_of(self._scenario, state), kind.code, kind.severity, message, state, fix)

        return describe


def _culprit(execution: Execution) -> str | None:
    """Return the state at which it last went wrong, before any undoing."""
    calls = [call for each in family_of(execution) for call in each._calls if call.outcome != SUCCEEDED]
    failures = [call for call in calls if call.outcome in (FAILED, TIMED_OUT)]
    chosen = calls if execution.status == TIMED_OUT else failures
    return chosen[-1].state if chosen else execution.end_state


def _because(execution: DirectedExecution) -> str:
    faults = execution.faults
    if len(faults) > 2:  # one fault, which outlasts its retries
        return f"{in_brief(faults[0])} again and again"
    return listed(map(in_brief, faults)) or "it is tried again"


def place_of(scenario: Scenario, state: str | None = None) -> Place:
    """Return where a state is written, or else the flow. A Python decider has no file."""
    for flow in scenario.flows:
        if state in flow.states:
            return flow.states[str(state)].place
    return scenario.fdl.place() if scenario.fdl else Place(f"<{scenario.flow.name}>", 1, 1)
