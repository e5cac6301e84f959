"""Making up JSON that has every position that a flow reads."""

import base64
import re
from collections.abc import Mapping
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
    values = boundaries(value for use in asked for value in use.compared)
    for use in asked:
        values += [[TEXT] * size for size in boundaries(use.lengths) if 0 <= size <= LONGEST and use.likely == ARRAY]
        values += [[member] for member in use.members] + [[]] * bool(use.members)
        values += map(matching, use.patterns)
    numbers = sorted(value for use in asked for value in use.compared if is_number(value))
    values += [low / 2 + high / 2 for low, high in pairwise(numbers) if high - low <= 1]
    values += [[member for use in asked for member in use.members]] * any(use.members for use in asked)
    values += [value for value in boundaries(nearby) if kind(value) == kind(first)]
    if isinstance(first, str):
        values += ["x" * size for use in asked for size in boundaries(use.lengths) if 0 <= size <= LONGEST]
    return unique([*values, *_ALTERNATIVES.get(kind(first), [[]] if isinstance(first, list) else [])])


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
        below = [
            {path[1:]: value for path, value in each.items() if path[:1] and path[0] in wanted}
            for each in (leaves, chosen)
        ]
        return build(below[0], below[1], arrays + (None in wanted)) if any(below) else TEXT

    if Decoded.JSON in steps:
        return orjson.dumps(part(Decoded.JSON)).decode()
    if Decoded.BASE64 in steps:
        return base64.b64encode(str(part(Decoded.BASE64)).encode()).decode()
    members = own if () in chosen and isinstance(own, list) else None
    if keys := [step for step in steps if isinstance(step, str)]:
        return {**{key: TEXT for key in members or () if isinstance(key, str)}, **{key: part(key) for key in keys}}
    # Two elements show that a Map repeats, but would double at every level of nesting.
    size = max(step + 1 if isinstance(step, int) else 2 if arrays < 2 else 1 for step in steps)
    if members is not None:
        return [part(None, index) if member == TEXT else member for index, member in enumerate(members)]
    return [part(None, index) for index in range(min(size, LONGEST))]
