"""Setting a value deep inside Specs, lists and mappings, without changing the originals."""

import numbers
from collections.abc import Mapping
from typing import Any

from fdlsim.common.addresses import format_address
from fdlsim.common.errors import DefinitionError, did_you_mean
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.activities import ErrorRate
from fdlsim.scenario.capacity import Workers
from fdlsim.scenario.coded import CodedFlow
from fdlsim.scenario.schema import Path, ScenarioError, Spec, within


class Draft:
    """A Spec being changed. It is validated only when all changes are in, as they may depend on one another."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.changes: dict[str, Any] = {}

    def original(self, field: str) -> Any:
        return getattr(self.spec, field)

    def current(self, field: str) -> Any:
        """Return a field's value, with the changes so far."""
        return self.changes.get(field, self.original(field))


def with_value(target: Any, path: Path, value: object) -> Any:
    """Return ``target`` with ``value`` at ``path``. None removes an entry of a list or a mapping.

    Each Spec on the way becomes a Draft, until ``finish``. Only a draft is changed in place. Raises LookupError if the
    path leads nowhere.
    """
    if not path:
        return _replacement(target, value)
    if isinstance(target, Flow):  # a child
        return varied_flow(target, {flow_address(path): value})
    if isinstance(target, Spec):
        return _with_field(Draft(target), path, value)
    if isinstance(target, Draft):
        return _with_field(target, path, value)
    if isinstance(path[0], int) and not isinstance(target, Mapping):
        return _with_entry(target, path[0], path[1:], value)
    if target is not None and not isinstance(target, Mapping):
        raise LookupError(f"{target!r:.60} has no setting {path[0]!r}")
    return _with_key(target or {}, path, value)


def _replacement(target: Any, value: object) -> Any:
    # A bare number is the count or the probability, and leaves the other fields as they are.
    spec = target.spec if isinstance(target, Draft) else target
    if isinstance(spec, Workers | ErrorRate) and isinstance(value, numbers.Real):
        return with_value(target, spec.positional, value)
    return value


def _with_field(draft: Draft, path: Path, value: object) -> Draft:
    key, fields = draft.spec.synonyms.get(str(path[0]), path[0]), type(draft.spec).model_fields
    if key not in fields:
        is_scenario = "flow" in fields and "activities" in fields
        choices = [*fields, "states"] if is_scenario else list(fields)
        hint = did_you_mean(key, choices) or f" Use {', '.join(choices)}."
        raise LookupError(f"there is no setting {key!r}.{hint}")
    draft.changes[str(key)] = with_value(draft.current(str(key)), path[1:], value)
    return draft


def _with_entry(target: Any, index: int, rest: Path, value: object) -> list[Any]:
    if not isinstance(target, list | tuple) or index >= len(target):
        raise LookupError(f"there is no entry [{index}]")
    entries = list(target)
    if value is None and not rest:
        del entries[index]
    else:
        entries[index] = with_value(entries[index], rest, value)
    return entries


def _with_key(target: Mapping[Any, Any], path: Path, value: object) -> dict[Any, Any]:
    key, rest = path[0], path[1:]
    changed = dict(target)
    if value is None and not rest:
        changed.pop(key, None)
        return changed
    # At the end of a path, "*" is a key like any other: that of the mock for any task.
    keys = list(changed) if key == "*" and rest else [key]
    for each in keys:
        changed[each] = with_value(changed.get(each), rest, value)
    return changed


def finish(value: Any, path: Path = ()) -> Any:
    """Turn each Draft in ``value`` back into a validated Spec. ``path`` says where ``value`` is, for errors."""
    if isinstance(value, Draft):
        changes = {key: finish(each, (*path, key)) for key, each in value.changes.items()}
        try:
            return value.spec.replace(**changes)
        except ScenarioError as error:
            raise within(path, error) from None
    if isinstance(value, dict):
        return {key: finish(each, (*path, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [finish(each, (*path, position)) for position, each in enumerate(value)]
    return value


def flow_address(path: Path) -> str:
    """Turn a path within a flow into the address that the flow knows it by."""
    return format_address(path if path[0] == "states" else ("flow", *path))


def varied_flow(flow: Flow | CodedFlow, changes: Mapping[str, Any]) -> Flow | CodedFlow:
    try:
        return flow.vary(changes)
    except DefinitionError as error:
        raise ScenarioError(str(error)) from None
