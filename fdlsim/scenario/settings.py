"""Reading a scenario's settings by address, such as ``workers.payments``."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fdlsim.common.addresses import format_address, parse_address
from fdlsim.fdl.edits import ABSENT, lookup
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.activities import ErrorRate, as_script
from fdlsim.scenario.capacity import Workers
from fdlsim.scenario.coded import CodedFlow
from fdlsim.scenario.drafts import flow_address
from fdlsim.scenario.platform import Function
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path, Spec
from fdlsim.scenario.varying import with_code_joined


def setting_at(scenario: Scenario, address: str) -> Any:
    """Return the value at an address, or None if it has none. Places that share an address may differ: then a list."""
    path = parse_address(address)
    if path[0] == "states":
        found = _read(scenario.flow, path)
    elif path[0] == "activities" and len(path) > 2:
        scripts = map(as_script, scenario.activities.values()) if path[1] == "*" else [scenario.script(str(path[1]))]
        found = _read_each(scripts, with_code_joined(path[2:]))
    elif path[0] == "functions":
        found = _read(scenario.all_functions, path[1:])
    elif path[0] == "background" and len(path) > 2:
        chosen = [each for position, each in enumerate(scenario.background) if path[1] in (position, "*")]
        found = [setting_at(each, format_address(path[2:])) for each in chosen]
    else:
        found = _read(scenario, path)
    if all(value == found[0] for value in found[1:]):
        return found[0] if found else None
    return found


def _read(target: Any, path: Path) -> list[Any]:
    """Return the value at each place that the path stands for."""
    if not path:
        return [_as_written(target)]
    key, rest = path[0], path[1:]
    if isinstance(target, Flow):
        return _read_flow(target, path)
    if isinstance(target, CodedFlow):
        return [target.timeout if key == "Timeout" else target.settings.get(str(key))]
    if isinstance(target, Function):  # whose defaults are values that one might try
        return _read(getattr(target, str(key), None), rest)
    if isinstance(target, Spec):
        return _read(target.given().get(target.synonyms.get(str(key), str(key))), rest)
    if isinstance(target, Mapping):
        return _read_each(target.values(), rest) if key == "*" else _read(target.get(key), rest)
    if isinstance(target, list | tuple):
        return _read_entries(target, path)
    return [None]


def _read_each(targets: Iterable[Any], path: Path) -> list[Any]:
    return [value for target in targets for value in _read(target, path)]


def _read_entries(entries: Sequence[Any], path: Path) -> list[Any]:
    key = path[0]
    if isinstance(key, str):  # without an index, every entry of a script or a list of inputs is meant
        return _read_each(entries, path)
    return _read(entries[key], path[1:]) if key < len(entries) else [None]


def _read_flow(flow: Flow, path: Path) -> list[Any]:
    found = [lookup(flow.definition, place) for place in flow.resolve(flow_address(path))]
    return [None if value is ABSENT else value for value in found]


def _as_written(value: Any) -> Any:
    """Return a value as one would give it to ``vary``: a bare count or probability, and 8 for 8.0."""
    if isinstance(value, Workers | ErrorRate):
        value = getattr(value, value.positional[0])
    return int(value) if isinstance(value, float) and value.is_integer() else value
