"""Changing a scenario by setting addresses, such as ``workers.payments``."""

import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fdlsim.common.addresses import format_address, parse_address
from fdlsim.common.errors import DefinitionError, did_you_mean
from fdlsim.fdl.edits import ABSENT, lookup
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.activities import Activity, ErrorRate, as_script
from fdlsim.scenario.capacity import Workers
from fdlsim.scenario.coded import CodedFlow
from fdlsim.scenario.schema import Path, ScenarioError, Spec, within

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario


class _Draft:
    """A Spec being changed. It is validated only when all changes are in, as they may depend on one another."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.changes: dict[str, Any] = {}


def vary(scenario: "Scenario", changes: Mapping[str, Any]) -> "Scenario":
    of_flow, draft = {}, _Draft(scenario)
    for address, value in changes.items():
        try:
            path = parse_address(address)
        except ValueError as error:
            raise ScenarioError(str(error)) from None
        if path[0] == "states" or (path[0] == "flow" and len(path) > 1):
            of_flow[address] = value
            continue
        try:
            if path[0] == "activities" and len(path) > 2:
                _set_in_mocks(scenario, draft, path, value)
            elif path[0] == "input" and len(path) > 1:
                draft.changes["input"] = _set_in_inputs(draft.changes.get("input", scenario.input), path[1:], value)
                draft.changes.setdefault("input_weights", scenario.input_weights)
            else:
                if value is None and len(path) == 2:
                    _check_removal(scenario, *path)
                _set(draft, path, value)
        except LookupError as error:
            raise ScenarioError([(path, error.args[0])]) from None
    if of_flow:
        try:
            draft.changes["flow"] = draft.changes.get("flow", scenario.flow).vary(of_flow)
        except DefinitionError as error:
            raise ScenarioError(str(error)) from None
    return _finish(draft, ())  # type: ignore[no-any-return]


def _check_removal(scenario: "Scenario", field: str | int, name: str | int) -> None:
    """Removing what is absent changes nothing, so a misspelt name would otherwise pass."""
    known = {"workers": scenario.task_lists, "activities": [*scenario.requests, "*"]}.get(str(field))
    if known is not None and name not in known:
        raise LookupError(f"there is no {name!r} to remove.{did_you_mean(name, known)}")


def _set_in_mocks(scenario: "Scenario", draft: _Draft, path: Path, value: object) -> None:
    mocks = draft.changes["activities"] = dict(draft.changes.get("activities") or scenario.activities)
    name, rest = path[1], _with_code_joined(path[2:])
    if name != "*" and name not in mocks:
        if name not in scenario.requests:
            raise LookupError(f"the flow has no task {name!r}.{did_you_mean(name, scenario.requests)}")
        mocks[name] = _finish(mocks.get("*", Activity()), ())
    for each in list(mocks) if name == "*" else [name]:
        mock = mocks[each]
        if isinstance(rest[0], int):
            mocks[each] = _set(mock if isinstance(mock, list) else as_script(mock), rest, value)
        elif isinstance(mock, list | tuple):
            mocks[each] = [_set(entry, rest, value) for entry in mock]
        else:
            mocks[each] = _set(mock, rest, value)


def _with_code_joined(path: Path) -> Path:
    """Error codes hold dots, so ``errors.FC.Unknown`` is one code and not two steps."""
    if len(path) > 2 and path[0] == "errors" and not set(path[1:]) & set(ErrorRate.model_fields):
        return "errors", ".".join(map(str, path[1:]))
    return path


def _set_in_inputs(inputs: Any, path: Path, value: object) -> Any:
    if callable(inputs):
        return lambda rng: _set(inputs(rng), path, value)
    if isinstance(inputs, list) and not isinstance(path[0], int):
        return [_set(each, path, value) for each in inputs]
    return _set(inputs, path, value)


def _set(target: Any, path: Path, value: object) -> Any:
    """Return ``target`` with ``value`` at ``path``. Only a draft is changed in place."""
    if not path:
        # A bare number is the count or the probability, and leaves the other fields as they are.
        spec = target.spec if isinstance(target, _Draft) else target
        if isinstance(spec, Workers | ErrorRate) and isinstance(value, numbers.Real):
            return _set(target, spec.positional, value)
        return value
    key, rest = path[0], path[1:]
    if isinstance(target, Flow):  # a child
        try:
            return target.vary({format_address(path if key == "states" else ("flow", *path)): value})
        except DefinitionError as error:
            raise ScenarioError(str(error)) from None
    if isinstance(target, Spec):
        target = _Draft(target)
    if isinstance(target, _Draft):
        fields = type(target.spec).model_fields
        if key not in fields:
            choices = [*fields, *(["states"] if "flow" in fields and "activities" in fields else [])]
            hint = did_you_mean(key, choices) or f" Use {', '.join(choices)}."
            raise LookupError(f"there is no setting {key!r}.{hint}")
        key = str(key)
        target.changes[key] = _set(target.changes.get(key, getattr(target.spec, key)), rest, value)
        return target
    if isinstance(key, int) and not isinstance(target, Mapping):
        if not isinstance(target, list | tuple) or key >= len(target):
            raise LookupError(f"there is no entry [{key}]")
        removed = value is None and not rest
        return [*target[:key], *([] if removed else [_set(target[key], rest, value)]), *target[key + 1 :]]
    if target is not None and not isinstance(target, Mapping):
        raise LookupError(f"{target!r:.60} has no setting {key!r}")
    changed = dict(target or {})
    for each in list(changed) if key == "*" and rest else [key]:
        if value is None and not rest:
            changed.pop(each, None)
        else:
            changed[each] = _set(changed.get(each), rest, value)
    return changed


def _finish(value: Any, path: Path) -> Any:
    if isinstance(value, _Draft):
        changes = {key: _finish(each, (*path, key)) for key, each in value.changes.items()}
        try:
            return value.spec.replace(**changes)
        except ScenarioError as error:
            raise within(path, error) from None
    if isinstance(value, dict):
        return {key: _finish(each, (*path, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_finish(each, (*path, position)) for position, each in enumerate(value)]
    return value


def setting_at(scenario: "Scenario", address: str) -> Any:
    """Return the value at an address, or None if it has none. Places that share an address may differ: then a list."""
    path = parse_address(address)
    if path[0] == "states":
        found = _read(scenario.flow, path)
    elif path[0] == "activities" and len(path) > 2:
        scripts = map(as_script, scenario.activities.values()) if path[1] == "*" else [scenario.script(str(path[1]))]
        found = [value for script in scripts for value in _read(script, _with_code_joined(path[2:]))]
    else:
        found = _read(scenario, path)
    if all(value == found[0] for value in found[1:]):
        return found[0] if found else None
    return found


def _read(target: Any, path: Path) -> list[Any]:
    """Return the value at each place that the path stands for."""
    if not path:
        value = getattr(target, target.positional[0]) if isinstance(target, Workers | ErrorRate) else target
        return [int(value) if isinstance(value, float) and value.is_integer() else value]
    key, rest = path[0], path[1:]
    if isinstance(target, Flow):
        places = target.resolve(format_address(path if key == "states" else ("flow", *path)))
        return [None if (value := lookup(target.definition, place)) is ABSENT else value for place in places]
    if isinstance(target, CodedFlow):
        return [target.timeout if key == "Timeout" else target.settings.get(str(key))]
    if isinstance(target, Spec):
        return _read(target.given().get(str(key)), rest)
    if isinstance(target, Mapping):
        parts = target.values() if key == "*" else [target.get(key)]
        return [value for part in parts for value in _read(part, rest)]
    if isinstance(target, list | tuple) and isinstance(key, str):  # a script, or a list of inputs
        return [value for entry in target for value in _read(entry, path)]
    if isinstance(target, list | tuple) and isinstance(key, int) and key < len(target):
        return _read(target[key], rest)
    return [None]
