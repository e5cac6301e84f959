"""Small changes to an example input or result, at the places that a flow reads and to values of the same type."""

import base64
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import orjson

from fdlsim.checks.reads import Read, boundaries
from fdlsim.checks.tracing import Decoded, Step, Steps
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
    parsed = _parsed_texts(reads)
    reads = [read for read in reads if read.feeds & {"condition", "map"} and read.raw_path not in parsed]
    tested = parsed | {read.raw_path for read in reads if read.compared or read.patterns}
    found = list(_values_read(example, reads))
    peers = _peers(found)
    by_path: dict[Steps, list[Json]] = {}
    for read, path, value in found:
        others = _alternatives(value, read, long=long, tested=tested, peers=peers)
        by_path.setdefault(path, []).extend(others)
    return [Edit(path, value) for path, others in by_path.items() for value in values.unique(others)]


class _Found(NamedTuple):
    """A value of the example, at one of the places that a read stands for."""

    read: Read
    path: Steps
    value: Json


def _parsed_texts(reads: list[Read]) -> set[Steps]:
    return {read.raw_path[:k] for read in reads for k, step in enumerate(read.raw_path) if isinstance(step, Decoded)}


def _values_read(example: Json, reads: list[Read]) -> Iterator[_Found]:
    for read in reads:
        for path, value in _places(example, read.raw_path, path=(), may_add=read.certain):
            yield _Found(read, path, value)


def _peers(found: list[_Found]) -> list[Json]:
    """Return the values that are compared with no constant, and so are probably compared with one another."""
    return [value for read, _, value in found if _unguided(read) and isinstance(value, str | int | float)]


def _alternatives(value: Json, read: Read, *, long: int, tested: set[Steps], peers: list[Json]) -> list[Json]:
    if isinstance(value, list):
        others = _arrays(value, read, long, tested)
    elif isinstance(value, dict):
        others = [{k: v for k, v in value.items() if k != member} for member in read.members]
    else:
        others = _scalars(value, read, peers if _unguided(read) else [])
    return [other for other in others if not values.equal(other, value)]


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
    # Only the last key may be missing: an edit can add a field, but not the objects around it.
    for step, part in _parts(value, rest[0], may_add=may_add and len(rest) == 1):
        yield from _places(part, rest[1:], (*path, step), may_add)


def _parts(value: Json, step: Step, may_add: bool) -> list[tuple[Step, Json]]:
    """Return what one step leads to, each with the exact step that reaches it."""
    if isinstance(step, Decoded):
        decode, _ = _CODECS[step]
        try:
            return [(step, decode(value))]
        except (ValueError, TypeError):
            return []
    if isinstance(step, str):
        has_place = isinstance(value, dict) and (step in value or may_add)
        return [(step, value.get(step, ABSENT))] if has_place else []
    return _elements(value, step) if isinstance(value, list) else []


def _elements(array: list[Json], index: int | None) -> list[tuple[Step, Json]]:
    indexes = sorted({0, len(array) - 1}) if index is None else [index]
    return [(each, array[each]) for each in indexes if 0 <= each < len(array)]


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
    """Return other values of the same kind, on each side of what the flow tests."""
    constants = [*read.compared, *peers]
    found = _whole_boundaries(constants) if type(value) is int else boundaries(constants) + _midpoints(constants)
    if isinstance(value, bool) or read.kind == "a boolean":
        found += [False, True]
    if isinstance(value, str):
        found += _texts(value, read)
    wanted = read.kind if value is None or value is ABSENT else values.kind(value)
    alike = _of_kind(found, wanted)
    # Null is no change of type where the flow itself asks for it.
    if None in read.compared and value is not ABSENT:
        alike.append(None)
    return alike


def _whole_boundaries(constants: list[Json]) -> list[Json]:
    numbers = filter(values.is_number, boundaries(constants))
    return [rounded(number) for number in numbers for rounded in (math.floor, math.ceil)]


def _midpoints(constants: list[Json]) -> list[Json]:
    """Return a number between each two that are so close that a step of 1 would pass over the gap."""
    numbers = sorted(filter(values.is_number, constants))
    return [low / 2 + high / 2 for low, high in pairwise(numbers) if 0 < high - low <= 1]


def _texts(text: str, read: Read) -> list[Json]:
    found: list[Json] = [(text or "x").ljust(size, "x")[:size] for size in _sizes(read)]
    for pattern in read.patterns:
        found += [samples.matching(pattern), ""]
    return found


def _of_kind(found: list[Json], kind: str | None) -> list[Json]:
    return [each for each in found if values.kind(each) == kind and (kind != "a number" or values.fits(each))]


def _sizes(read: Read) -> list[int]:
    return sorted(size for size in boundaries(read.lengths) if 0 <= size <= samples.LONGEST)


def _arrays(array: list[Json], read: Read, long: int, tested: set[Steps]) -> list[Json]:
    sizes = set(_sizes(read))
    if "map" in read.feeds:
        sizes |= {0, 1, long}
    if not array:  # there is no element to copy
        sizes &= {0}
    resized = [_resized(array, size, (*read.raw_path, None), tested) for size in sorted(sizes)]
    toggled = [_toggled(array, member) for member in read.members]
    return [*resized, *toggled, *(each for each in read.compared if isinstance(each, list))]


def _toggled(array: list[Json], member: Json) -> list[Json]:
    """Return the array without a member that it has, or with one that it lacks."""
    without = [each for each in array if not values.equal(each, member)]
    return without if len(without) < len(array) else [*array, member]


def _resized(array: list[Json], size: int, path: Steps, tested: set[Steps]) -> list[Json]:
    resized = array[:size]
    for position in range(len(array), size):
        lap, index = divmod(position, len(array))
        resized.append(_another(array[index], array, lap, path, tested))
    return resized


def _another(value: Json, column: list[Json], lap: int, path: Steps, tested: set[Steps]) -> Json:
    """Copy an element, changing what tells the example's elements apart: a repeated id would be a false alarm.

    ``column`` holds what each element has at this path, and ``lap`` counts the copies of this element, from 1.
    """
    if isinstance(value, dict):
        objects = [each for each in column if isinstance(each, dict)]
        return {
            key: _another(part, [each.get(key) for each in objects], lap, (*path, key), tested)
            for key, part in value.items()
        }
    steers_the_flow = path in tested and isinstance(value, str)
    repeats = len(values.unique(column)) < len(column)
    return value if steers_the_flow or repeats else _fresh_id(value, column, lap)


def _fresh_id(value: Json, column: list[Json], lap: int) -> Json:
    if isinstance(value, str):
        return f"{value}-{lap + 1}"
    if type(value) is int:
        wholes = [each for each in column if type(each) is int]
        other = value + lap * (max(wholes) - min(wholes) + 1)
        return other if values.fits(other) else value
    return value
