"""JSON values: checking, copying and measuring them."""

import math
from typing import Any

import orjson

Json = Any  # never changed in place, so states, constants and executions share values freely

# Without these, orjson would quietly turn dates and dataclasses into text and objects.
_STRICT = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_SERIALIZE_NUMPY


def encode(value: object, options: int = _STRICT) -> bytes:
    """Return compact UTF-8 JSON, which is what the size quotas measure. Raise ValueError if ``value`` is not JSON."""
    try:
        text = orjson.dumps(value, None, options)
    except TypeError as error:
        raise ValueError(f"not JSON ({error})") from None
    if text.find(b"null") >= 0 and not _finite(value):  # orjson writes NaN as null
        raise ValueError("not JSON (it holds NaN or infinity)")
    return text


def copy(value: Json) -> Json:
    """Return a deep copy of a value that is known to be JSON."""
    return orjson.loads(orjson.dumps(value))


def _finite(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_finite, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_finite, value))
    if hasattr(value, "tolist"):
        return _finite(value.tolist())
    return not isinstance(value, float) or math.isfinite(value)


def depth(value: Json) -> int:
    """Count the levels of objects and arrays."""
    levels, layer = 0, [value]
    while layer := [each for each in layer if isinstance(each, dict | list)]:
        levels += 1
        layer = [child for each in layer for child in (each.values() if isinstance(each, dict) else each)]
    return levels


def is_number(value: Json) -> bool:
    return isinstance(value, (int, float)) and type(value) is not bool


def fits(number: float) -> bool:
    """Tell whether JSON can hold a number: it is finite and, if an integer, within 64 bits."""
    return -(2**63) <= number < 2**64 if isinstance(number, int) else math.isfinite(number)


def kind(value: Json) -> str:
    """Name a value's JSON type, as a message would."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, str):
        return "a string"
    if isinstance(value, dict):
        return "an object"
    return "an array" if isinstance(value, list) else "a number"


def equal(left: Json, right: Json) -> bool:
    """Compare as JSON does: ``1`` is ``1.0`` but not ``true``, at any depth."""
    if left != right:
        return False
    if isinstance(left, dict):
        return all(map(equal, left.values(), map(right.get, left)))
    if isinstance(left, list):
        return all(map(equal, left, right))
    return isinstance(left, bool) is isinstance(right, bool)


def _identity(value: Json) -> object:
    """Return something hashable that is equal for equal JSON values."""
    if isinstance(value, dict):
        return frozenset(zip(value, map(_identity, value.values()), strict=True))
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return (bool, value) if isinstance(value, bool) else value


def unique(array: list[Json]) -> list[Json]:
    """Keep the first of each group of equal values."""
    first: dict[object, Json] = {}
    for value in array:
        first.setdefault(_identity(value), value)
    return list(first.values())


def show(value: Json) -> str:
    """Quote a value in a message, cut short if it is long."""
    try:
        text = repr(value) if isinstance(value, str) else orjson.dumps(value).decode()
    except TypeError:
        return kind(value)
    return text if len(text) <= 80 else text[:77] + "..."
