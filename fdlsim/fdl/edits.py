"""Applying ``flow.*`` and ``states.*`` settings to a definition."""

from collections.abc import Iterator

from fdlsim.common.addresses import format_address, parse_address
from fdlsim.common.errors import did_you_mean
from fdlsim.common.values import Json, show
from fdlsim.fdl import attributes
from fdlsim.fdl.document import KeyPath
from fdlsim.fdl.model import Scope

_ATTRIBUTES = {**attributes.STATES, **attributes.STEPS}
ABSENT: Json = object()


def lookup(value: Json, path: KeyPath) -> Json:
    """Return the value at ``path``, or ``ABSENT``."""
    for step in path:
        if isinstance(step, int) and not (isinstance(value, list) and step < len(value)):
            return ABSENT
        if isinstance(step, str) and not (isinstance(value, dict) and step in value):
            return ABSENT
        value = value[step]
    return value


def resolve(address: str, definition: Json, root: Scope) -> tuple[KeyPath, ...]:
    """Return the paths in ``definition`` that an address stands for. Raise ValueError if there are none."""
    steps = parse_address(address)
    match steps:
        case ("flow", *rest) if rest:
            starts: list[KeyPath] = [()]
        case ("states", "*", *rest) if rest:
            starts = _states_taking(rest[0], root)
        case ("states", name, *rest) if rest:
            starts = _states_named(name, root, address)
        case _:
            raise ValueError("a flow's settings look like flow.Timeout or states.NAME.Timeout.")
    paths: list[KeyPath] = []
    for start in starts:
        paths += _expand(lookup(definition, start), start, tuple(rest), wild="*" in steps)
    if not paths:
        raise ValueError(f"there is no {format_address(rest[:-1] or rest)} to set it in. Set that as a whole.")
    return tuple(paths)


def _states_taking(attribute: str | int, root: Scope) -> list[KeyPath]:
    paths = [state.path for state in root.walk() if attribute in _ATTRIBUTES[state.type]]
    if not paths:
        known = {name for state in root.walk() for name in _ATTRIBUTES[state.type]}
        raise ValueError(f"no state of this flow takes {attribute!r}.{did_you_mean(attribute, sorted(known))}")
    return paths


def _states_named(name: str | int, root: Scope, address: str) -> list[KeyPath]:
    paths = [state.path for state in root.walk() if state.name == name]
    if not paths:
        names = [state.name for state in root.walk()]
        # A name with a dot in it is read as two steps, unless it is quoted.
        dotted = next((each for each in names if address.startswith(f"states.{each}.")), None)
        advice = f" Write {format_address(('states', dotted))}." if dotted else did_you_mean(name, names)
        raise ValueError(f"the flow has no state {name!r}.{advice}")
    return paths


def _expand(value: Json, path: KeyPath, rest: KeyPath, wild: bool) -> Iterator[KeyPath]:
    """Missing mappings are made on the way, except under a wildcard, which means "wherever there is one"."""
    if not rest:
        yield path
        return
    step = rest[0]
    if isinstance(step, int):
        children = _entry(value, step, is_last=len(rest) == 1)
    elif step == "*" and isinstance(value, list):
        children = list(enumerate(value))
    elif isinstance(value, list) and not wild:
        raise ValueError(f"{path[-1]} is a list, so it needs an index before {show(step)}, such as {path[-1]}[0].")
    else:
        children = _field(value, step, may_create=not wild)
    for key, child in children:
        yield from _expand(child, (*path, key), rest[1:], wild)


def _entry(value: Json, index: int, *, is_last: bool) -> list[tuple[str | int, Json]]:
    items = [] if value is None else value
    if not isinstance(items, list):
        return []
    if is_last:  # an index just past the end adds an entry
        return [(index, None)] if index <= len(items) else []
    return [(index, items[index])] if index < len(items) else []


def _field(value: Json, key: str, *, may_create: bool) -> list[tuple[str | int, Json]]:
    if key == "*":  # stands only for the entries of a list
        return []
    if isinstance(value, dict):
        return [(key, value.get(key))]
    return [(key, None)] if value is None and may_create else []


def edit(value: Json, path: KeyPath, new: Json) -> Json:
    """Return ``value`` with ``new`` at ``path``, or with nothing there for ``ABSENT``. Only the way there is copied."""
    if not path:
        return new
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        items = list(value or ())
        child = edit(items[step] if step < len(items) else None, rest, new)
        items[step : step + 1] = [] if child is ABSENT else [child]
        return items
    fields = dict(value or {})
    fields[step] = edit(fields.get(step), rest, new)
    if fields[step] is ABSENT:
        del fields[step]
    if not rest:
        fields.pop(twin(step), None)
    return fields


def twin(key: str) -> str:
    """Return the other spelling of a setting, which gives way to it."""
    if key == "MaxConcurrency":
        return "MaxConcuccency"
    return key.removesuffix(".$") if key.endswith(".$") else f"{key}.$"
