"""Changing a scenario by setting addresses, such as ``workers.payments``."""

from collections.abc import Collection
from typing import Any

from fdlsim.common.addresses import format_address, parse_address
from fdlsim.common.errors import did_you_mean
from fdlsim.scenario.activities import Activity, ErrorRate, as_script
from fdlsim.scenario.drafts import Draft, finish, varied_flow, with_value
from fdlsim.scenario.schema import Path, ScenarioError, Spec, within


class Variation:
    """The changes of one call of ``Scenario.vary``. The keywords are the names that they may use."""

    def __init__(
        self, scenario: Spec, *, tasks: Collection[str], task_lists: Collection[str], functions: Collection[str]
    ) -> None:
        self._draft = Draft(scenario)
        self._tasks, self._task_lists = tasks, task_lists
        self._functions = functions
        self._of_background: dict[int, dict[str, Any]] = {}
        self._of_flow: dict[str, Any] = {}  # saved up, so that the flow is compiled only once

    def set(self, address: str, value: object) -> None:
        try:
            path = parse_address(address)
        except ValueError as error:
            raise ScenarioError(str(error)) from None
        if path[0] == "states" or (path[0] == "flow" and len(path) > 1):
            self._of_flow[address] = value
            return
        try:
            self._set_in_scenario(path, value)
        except LookupError as error:
            raise ScenarioError([(path, error.args[0])]) from None

    def finish(self) -> Any:
        """Return the changed scenario, validated."""
        if self._of_flow:
            self._draft.changes["flow"] = varied_flow(self._draft.current("flow"), self._of_flow)
        for position, changes in self._of_background.items():
            background = self._draft.changes["background"] = list(self._draft.current("background"))
            try:
                background[position] = background[position].vary(changes)
            except ScenarioError as error:
                raise within(("background", position), error) from None
        return finish(self._draft)

    def _set_in_scenario(self, path: Path, value: object) -> None:
        draft = self._draft
        if path[0] == "activities" and len(path) > 2:
            self._set_in_mocks(path[1], with_code_joined(path[2:]), value)
        elif path[0] == "background" and len(path) > 2:
            self._set_in_background(path[1], path[2:], value)
        elif path[:2] == ("functions", "*") and len(path) > 2:
            for name in self._functions:
                with_value(draft, ("functions", name, *path[2:]), value)
        elif path[0] == "input" and len(path) > 1:
            draft.changes["input"] = _inputs_with_value(draft.current("input"), path[1:], value)
            # These are still the same inputs, so they keep the weights that new ones would drop.
            draft.changes["input_weights"] = draft.current("input_weights")
        else:
            if value is None and len(path) == 2:
                self._check_removal(*path)
            with_value(draft, path, value)

    def _set_in_background(self, position: str | int, path: Path, value: object) -> None:
        count = len(self._draft.current("background"))
        if position != "*" and position not in range(count):
            raise LookupError(
                f"there is no background flow {position!r}. They are numbered from 0, and there are {count}"
            )
        for each in range(count) if position == "*" else [int(position)]:
            self._of_background.setdefault(each, {})[format_address(path)] = value

    def _check_removal(self, field: str | int, name: str | int) -> None:
        """Removing what is absent changes nothing, so a misspelt name would otherwise pass."""
        known = {
            "workers": [*self._task_lists, *self._draft.original("workers")],
            "activities": [*self._tasks, "*"],
            "functions": self._functions,
            "rate_limits": self._draft.original("rate_limits"),
        }.get(str(field))
        if known is not None and name not in known:
            raise LookupError(f"there is no {name!r} to remove.{did_you_mean(name, known)}")

    def _set_in_mocks(self, name: str | int, path: Path, value: object) -> None:
        draft = self._draft
        mocks = dict(draft.changes.get("activities") or draft.original("activities"))
        if name != "*" and name not in mocks:
            if name not in self._tasks:
                raise LookupError(f"the flow has no task {name!r}.{did_you_mean(name, self._tasks)}")
            # The task gets a copy of the shared mock, so that the other tasks are left as they are.
            mocks[name] = finish(mocks.get("*", Activity()))
        names = list(mocks) if name == "*" else [name]
        for each in names:
            mocks[each] = _mock_with_value(mocks[each], path, value)
        draft.changes["activities"] = mocks


def _mock_with_value(mock: Any, path: Path, value: object) -> Any:
    """A path that starts with an index picks one entry of a script, and any other applies to every entry."""
    if isinstance(path[0], int):
        return with_value(mock if isinstance(mock, list) else as_script(mock), path, value)
    if isinstance(mock, list | tuple):
        return [with_value(entry, path, value) for entry in mock]
    return with_value(mock, path, value)


def _inputs_with_value(inputs: Any, path: Path, value: object) -> Any:
    if callable(inputs):
        return lambda rng: with_value(inputs(rng), path, value)
    if isinstance(inputs, list) and not isinstance(path[0], int):
        return [with_value(each, path, value) for each in inputs]
    return with_value(inputs, path, value)


def with_code_joined(path: Path) -> Path:
    """Error codes hold dots, so ``errors.FC.Unknown`` is one code and not two steps."""
    if len(path) > 2 and path[0] == "errors" and not set(path[1:]) & set(ErrorRate.model_fields):
        return "errors", ".".join(map(str, path[1:]))
    return path
