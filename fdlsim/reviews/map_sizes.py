"""How many items a Map can take before the quota on the size of its data ends the execution."""

from collections.abc import Iterator
from typing import Any

from fdlsim.checks.findings import Finding, Severity
from fdlsim.checks.tracing import Slot, Tracer
from fdlsim.common.values import Json
from fdlsim.fdl.edits import edit, lookup
from fdlsim.fdl.model import Map
from fdlsim.results.execution import Execution
from fdlsim.scenario.evidence import is_placeholder
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.directing import reproduce
from fdlsim.testing.invariants import is_size_quota

_MOST_ITEMS = 1000  # beyond which the quota on events comes first, or else the Map is built for many
_FEW = 3  # times today's items, within which a limit is near
_KILOBYTE = "x" * 1000


def size_findings(scenario: Scenario) -> Iterator[Finding]:
    flow = scenario.fdl
    maps = [state for state in flow.root.walk() if isinstance(state, Map) and state.items] if flow else []
    if flow is None or not maps:
        return
    tracer, calm = Tracer(flow), reproduce(scenario)
    for state in maps:
        assert state.items is not None
        for origin in tracer.trace(state.items.tree, state).origins[:1] if calm.visits(state.name) else ():
            growth = _Growth(scenario, calm, state, origin.slot)
            if growth.items and (finding := growth.finding()):
                yield finding


class _Growth:
    """Runs of one scenario in which the array that a Map goes over is ever longer."""

    def __init__(self, scenario: Scenario, calm: Execution, state: Map, slot: Slot) -> None:
        self._state, self._task = state, slot.task
        self._path = tuple(step for step in slot.path if isinstance(step, str | int))
        self._input = calm.input
        self._whole = calm.input if slot.task is None else next((call.result for call in calm.calls(slot.task)), None)
        found = lookup(self._whole, self._path) if self._path == slot.path else None
        self.items: list[Json] = found if isinstance(found, list) else []

        inside = [each.name for each in state.processor.walk() if each.name in scenario.requests]
        self._is_made_up = any(is_placeholder(scenario, task) for task in inside)
        # Only the size is asked about here. `check` finds where the events run out.
        changes: dict[str, Any] = {"quotas.events": 10**8, "flow." + calm.flow.dialect.timeout_key: None}  # type: ignore[union-attr]
        self._scenario = scenario.alone().vary(changes)
        for task in inside if self._is_made_up else ():
            if isinstance(returns := scenario.script(task)[0].returns, dict):
                self._scenario = _with_mock(self._scenario, task, returns=returns | {"padding": _KILOBYTE})

    def finding(self) -> Finding | None:
        example = self._run(_MOST_ITEMS)
        if example is None:
            return None
        fits, fails = 0, _MOST_ITEMS
        while fails - fits > 1:
            middle = min(2 * fits + 1, (fits + fails) // 2)
            failed = self._run(middle)
            fits, fails, example = (middle, fails, example) if failed is None else (fits, middle, failed)
        name = self._state.name
        results = ", if each of its tasks returns 1 KB" if self._is_made_up else ""
        message = f"the quota on the size of data ends the execution once {name} has {fails:,} items{results}."
        fix = "Keep less of each item and its result, or pass large data through OSS."
        is_near = not self._is_made_up and fails <= max(_FEW * len(self.items), 100)
        severity: Severity = "warning" if is_near else "info"
        return Finding(self._state.place, "size-quota", severity, message, name, fix, example=example)

    def _run(self, count: int) -> Execution | None:
        """Return the execution with so many items, if the quota ends it."""
        longer = edit(self._whole, self._path, [self.items[k % len(self.items)] for k in range(count)])
        if self._task is None:
            execution = reproduce(self._scenario, input=longer)
        else:
            execution = reproduce(_with_mock(self._scenario, self._task, raw_result=longer), input=self._input)
        return execution if is_size_quota(execution.cause or "") else None


def _with_mock(scenario: Scenario, task: str, **fields: Json) -> Scenario:
    return scenario.replace(activities=scenario.activities | {task: scenario.script(task)[0].replace(**fields)})
