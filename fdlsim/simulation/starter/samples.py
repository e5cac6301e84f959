"""Making up JSON that has every position that a flow reads."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import orjson

from fdlsim.checks.reads import boundaries, kind_of
from fdlsim.checks.tracing import Decoded, Steps
from fdlsim.checks.uses import BOOLEAN, NUMBER, Use
from fdlsim.common.values import Json, is_number, kind, unique
from fdlsim.expressions.functions import ARRAY, OBJECT

TEXT = "example"
LONGEST = 1000  # elements of a made-up array
_BY_KIND: Mapping[str | None, Json] = {NUMBER: 1, BOOLEAN: True, ARRAY: [TEXT], OBJECT: {}}
_ALTERNATIVES: Mapping[str, list[Json]] = {NUMBER: [0, 1, 2], BOOLEAN: [True, False], "a string": [TEXT, "other"]}
# Rewrites that turn the commonest regular expressions into text that they match.
_UNPATTERN = (
    (r"\\d", "1"),
    (r"\\[wS]|(?<!\\)\.|\[\^[^\]]*\]", "a"),
    (r"\[(.)[^\]]*\]", r"\1"),
    (r"\(\?[a-z]*[:)]|\|[^)]*|(?<!\\)[$^()*+?]", ""),
    (r"(.)\{(\d{1,2})[^}]*\}", lambda match: match[1] * int(match[2])),
    (r"\\(.)", r"\1"),
)


def first_value(asked: list[Use]) -> Json:
    for use in asked:
        if use.example is not None:
            return use.example
    wanted = kind_of(asked)
    compared = (value for use in asked for value in use.compared if kind(value) == wanted != NUMBER)
    return next(compared, _BY_KIND.get(wanted, TEXT))


def other_values(asked: list[Use], nearby: list[Json]) -> list[Json]:
    """Return values that may change the outcome of a condition. ``nearby`` are that condition's own constants."""
    first = first_value(asked)
    compared = [value for use in asked for value in use.compared]
    values = boundaries(compared)
    for use in asked:
        values += _arrays_for(use)
        values += map(matching, use.patterns)
    values += _midpoints(compared)
    if members := [member for use in asked for member in use.members]:
        values.append(members)
    values += _like(first, asked, nearby)
    return unique(values)


def _sizes_for(use: Use) -> list[int]:
    return [size for size in boundaries(use.lengths) if 0 <= size <= LONGEST]


def _arrays_for(use: Use) -> list[Json]:
    """Return arrays of each length that matters, and with and without each member that is looked for."""
    arrays: list[Json] = [[TEXT] * size for size in _sizes_for(use)] if use.likely == ARRAY else []
    return [*arrays, *([member] for member in use.members), []] if use.members else arrays


def _midpoints(compared: list[Json]) -> list[Json]:
    """Return a number between each two that are too close to have a whole one between them."""
    numbers = sorted(filter(is_number, compared))
    return [low / 2 + high / 2 for low, high in pairwise(numbers) if high - low <= 1]


def _like(first: Json, asked: list[Use], nearby: list[Json]) -> list[Json]:
    """Return further values of the same kind as the first."""
    values = [value for value in boundaries(nearby) if kind(value) == kind(first)]
    if isinstance(first, str):
        values += ["x" * size for use in asked for size in _sizes_for(use)]
    return values + _ALTERNATIVES.get(kind(first), [[]] if isinstance(first, list) else [])


def matching(pattern: str) -> str:
    for old, new in _UNPATTERN:
        pattern = re.sub(old, new, pattern)
    return pattern


def build(leaves: Mapping[Steps, Json], chosen: Mapping[Steps, Json], arrays: int = 0) -> Json:
    """Build a value that holds ``leaves``. What is ``chosen`` comes first, and can size an array or add a key."""
    steps = list(dict.fromkeys(path[0] for path in (*leaves, *chosen) if path))
    own = chosen.get((), leaves.get((), {}))
    if not steps or (() in chosen and own is None):
        return own

    def part(*wanted: object) -> Json:
        own_leaves, own_chosen = _below(leaves, wanted), _below(chosen, wanted)
        return build(own_leaves, own_chosen, arrays + (None in wanted)) if own_leaves or own_chosen else TEXT

    if Decoded.JSON in steps:
        return orjson.dumps(part(Decoded.JSON)).decode()
    if Decoded.BASE64 in steps:
        return base64.b64encode(str(part(Decoded.BASE64)).encode()).decode()
    members = own if () in chosen and isinstance(own, list) else None
    if keys := [step for step in steps if isinstance(step, str)]:
        return _object(keys, members or [], part)
    return _array(_length(steps, arrays), members, part)


def _below(values: Mapping[Steps, Json], steps: tuple[object, ...]) -> dict[Steps, Json]:
    """Return the values whose paths begin with one of these steps, by the rest of their paths."""
    return {path[1:]: value for path, value in values.items() if path and path[0] in steps}


def _object(keys: list[str], members: list[Json], part: Callable[..., Json]) -> Json:
    return {key: TEXT for key in members if isinstance(key, str)} | {key: part(key) for key in keys}


def _length(steps: Sequence[object], arrays: int) -> int:
    # Two elements show that a Map repeats, but would double at every level of nesting.
    for_each = 2 if arrays < 2 else 1
    return min(max(step + 1 if isinstance(step, int) else for_each for step in steps), LONGEST)


def _array(length: int, members: list[Json] | None, part: Callable[..., Json]) -> Json:
    if members is None:
        return [part(None, index) for index in range(length)]
    return [part(None, index) if member == TEXT else member for index, member in enumerate(members)]
