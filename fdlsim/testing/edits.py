"""Small changes to an example input or result, at the places that a flow reads and to values of the same type."""

import base64
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import orjson

from fdlsim.checks.reads import Read, boundaries
from fdlsim.checks.tracing import Decoded, Steps
from fdlsim.common import values
from fdlsim.common.values import Json
from fdlsim.simulation.starter import samples

ABSENT: Json = object()


class Edit(NamedTuple):
    path: Steps
    value: Json


def edits_of(example: Json, reads: Iterable[Read], long: int) -> list[Edit]:
    """Return each single change that is worth trying. One to an array comes before those to its elements."""
    reads = sorted(reads, key=lambda read: len(read.raw_path))
    # Text that the flow parses is changed only from within, or it would no longer parse.
    parsed = {read.raw_path[:k] for read in reads for k, step in enumerate(read.raw_path) if isinstance(step, Decoded)}
    reads = [read for read in reads if read.feeds & {"condition", "map"} and read.raw_path not in parsed]
    places = [(read, *found) for read in reads for found in _places(example, read.raw_path, (), read.certain)]
    # A value that is compared with no constant is probably compared with another such value.
    peers = [value for read, _, value in places if _unguided(read) and isinstance(value, str | int | float)]
    tested = parsed | {read.raw_path for read in reads if read.compared or read.patterns}
    edits: dict[Steps, list[Json]] = {}
    for read, path, value in places:
        if isinstance(value, list):
            others = _arrays(value, read, long, tested)
        elif isinstance(value, dict):
            others = [{k: v for k, v in value.items() if k != member} for member in read.members]
        else:
            others = _scalars(value, read, peers if _unguided(read) else [])
        edits.setdefault(path, []).extend(other for other in others if not values.equal(other, value))
    return [Edit(path, value) for path, others in edits.items() for value in values.unique(others)]


def edited(example: Json, edits: Iterable[Edit]) -> Json:
    """Return a changed copy, or ABSENT if one edit removes the place of a later one."""
    try:
        for edit in edits:
            example = _put(example, edit.path, edit.value)
    except (LookupError, TypeError):
        return ABSENT
    return example


def _unguided(read: Read) -> bool:
    return not (read.compared or read.lengths or read.members or read.patterns)


_CODECS: dict[Decoded, tuple[Callable[[str], Json], Callable[[Json], str]]] = {
    Decoded.JSON: (orjson.loads, lambda value: orjson.dumps(value).decode()),
    Decoded.BASE64: (
        lambda text: base64.b64decode(text).decode(),
        lambda text: base64.b64encode(text.encode()).decode(),
    ),
}


def _places(value: Json, rest: Steps, path: Steps, may_add: bool) -> Iterator[tuple[Steps, Json]]:
    """Yield what is at a path. The first and last elements stand for all."""
    if not rest:
        yield path, value
        return
    step, rest = rest[0], rest[1:]
    if isinstance(step, Decoded):
        try:
            inner = _CODECS[step][0](value)
        except (ValueError, TypeError):
            return
        yield from _places(inner, rest, (*path, step), may_add)
    elif isinstance(step, str):
        if isinstance(value, dict) and (step in value or (may_add and not rest)):
            yield from _places(value.get(step, ABSENT), rest, (*path, step), may_add)
    elif isinstance(value, list):
        for index in sorted({0, len(value) - 1} if step is None else {step}):
            if 0 <= index < len(value):
                yield from _places(value[index], rest, (*path, index), may_add)


def _put(value: Json, path: Steps, new: Json) -> Json:
    if not path:
        return new
    step = path[0]
    if isinstance(step, Decoded):
        decode, encode = _CODECS[step]
        return encode(_put(decode(value), path[1:], new))
    if not isinstance(value, dict if isinstance(step, str) else list):
        raise TypeError
    changed: Json = value.copy()
    changed[step] = _put(changed[step], path[1:], new) if path[1:] else new
    return changed


def _scalars(value: Json, read: Read, peers: list[Json]) -> list[Json]:
    constants = [*read.compared, *peers]
    found = boundaries(constants)
    numbers = sorted(filter(values.is_number, constants))
    if type(value) is int:
        found = [whole(each) for each in found if values.is_number(each) for whole in (math.floor, math.ceil)]
    else:
        found += [low / 2 + high / 2 for low, high in pairwise(numbers) if 0 < high - low <= 1]
    if isinstance(value, bool) or read.kind == "a boolean":
        found += [False, True]
    if isinstance(value, str):
        found += [(value or "x").ljust(size, "x")[:size] for size in _sizes(read)]
        found += [text for pattern in read.patterns for text in (samples.matching(pattern), "")]
    wanted = read.kind if value is None or value is ABSENT else values.kind(value)
    # Null is no change of type where the flow itself asks for it.
    alike = [each for each in found if values.kind(each) == wanted and (wanted != "a number" or values.fits(each))]
    return alike + [None] * (None in read.compared and value is not ABSENT)


def _sizes(read: Read) -> list[int]:
    return sorted(size for size in boundaries(read.lengths) if 0 <= size <= samples.LONGEST)


def _arrays(array: list[Json], read: Read, long: int, tested: set[Steps]) -> list[Json]:
    sizes = sorted({*_sizes(read), *((0, 1, long) if "map" in read.feeds else ())})
    found = [_resized(array, size, (*read.raw_path, None), tested) for size in sizes if array or not size]
    for member in read.members:
        without = [each for each in array if not values.equal(each, member)]
        found.append(without if len(without) < len(array) else [*array, member])
    return found + [each for each in read.compared if isinstance(each, list)]


def _resized(array: list[Json], size: int, path: Steps, tested: set[Steps]) -> list[Json]:
    more = range(len(array), size)
    return [*array[:size], *(_another(array[k % len(array)], array, k // len(array), path, tested) for k in more)]


def _another(value: Json, column: list[Json], round: int, path: Steps, tested: set[Steps]) -> Json:
    """Copy an element, changing what tells the example's elements apart: a repeated id would be a false alarm."""
    if isinstance(value, dict):
        objects = [each for each in column if isinstance(each, dict)]
        return {
            key: _another(part, [each.get(key) for each in objects], round, (*path, key), tested)
            for key, part in value.items()
        }
    if (path in tested and isinstance(value, str)) or len(values.unique(column)) < len(column):
        return value
    if isinstance(value, str):
        return f"{value}-{round + 1}"
    if type(value) is int:
        wholes = [each for each in column if type(each) is int]
        other = value + round * (max(wholes) - min(wholes) + 1)
        return other if values.fits(other) else value
    return value
