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
    match parse_address(address):
        case ("flow", *rest) if rest:
            starts: list[KeyPath] = [()]
        case ("states", "*", attribute, *more):
            rest = [attribute, *more]
            starts = [state.path for state in root.walk() if attribute in _ATTRIBUTES[state.type]]
            if not starts:
                known = {name for state in root.walk() for name in _ATTRIBUTES[state.type]}
                raise ValueError(f"no state of this flow takes {attribute!r}.{did_you_mean(attribute, sorted(known))}")
        case ("states", name, *rest) if rest:
            starts = [state.path for state in root.walk() if state.name == name]
            if not starts:
                names = [state.name for state in root.walk()]
                dotted = next((each for each in names if address.startswith(f"states.{each}.")), None)
                advice = f" Write {format_address(('states', dotted))}." if dotted else did_you_mean(name, names)
                raise ValueError(f"the flow has no state {name!r}.{advice}")
        case _:
            raise ValueError("a flow's settings look like flow.Timeout or states.NAME.Timeout.")
    wild = "*" in parse_address(address)
    paths = tuple(path for start in starts for path in _expand(lookup(definition, start), start, tuple(rest), wild))
    if not paths:
        raise ValueError(f"there is no {format_address(rest[:-1] or rest)} to set it in. Set that as a whole.")
    return paths


def _expand(value: Json, path: KeyPath, rest: KeyPath, wild: bool) -> Iterator[KeyPath]:
    """Missing mappings are made on the way, except under a wildcard, which means "wherever there is one"."""
    if not rest:
        yield path
        return
    step, last = rest[0], len(rest) == 1
    if step == "*" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _expand(item, (*path, index), rest[1:], wild)
    elif isinstance(step, int):
        items = [] if value is None else value
        if isinstance(items, list) and step < len(items) + last:
            yield from _expand(None if last else items[step], (*path, step), rest[1:], wild)
    elif step != "*" and (isinstance(value, dict) or (value is None and not wild)):
        yield from _expand((value or {}).get(step), (*path, step), rest[1:], wild)
    elif isinstance(value, list) and not wild:
        raise ValueError(f"{path[-1]} is a list, so it needs an index before {show(step)}, such as {path[-1]}[0].")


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
