"""What a flow reads of its input and of its tasks' results, for those who make such values up."""

from collections.abc import Iterable
from dataclasses import dataclass

from fdlsim.checks.tracing import Decoded, Slot, Steps, Tracer
from fdlsim.checks.uses import Use, uses
from fdlsim.common.values import Json, is_number, unique
from fdlsim.fdl import integrations
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Task


@dataclass(frozen=True)
class Read:
    """One position that a flow reads, with all that is asked of the value there."""

    task: str | None  # a Task, or a Map with an ItemReader; None for the execution's input
    path: Steps  # keys and indexes, None for every element, and `Decoded` where text is parsed
    raw: bool  # `path` is within `raw_result`, because `returns` cannot reach it
    raw_path: Steps  # the same position, always within the raw result
    certain: bool  # False where merged objects compete, so that another source may be the one that is read
    kind: str | None  # "a string", "a number", "a boolean", "an array", "an object", or None if nothing tells
    compared: tuple[Json, ...]  # the constants that the value is compared with
    lengths: tuple[int, ...]  # that its length is compared with
    members: tuple[Json, ...]  # that are looked for in it, as elements or keys
    patterns: tuple[str, ...]  # the regular expressions that it is matched against
    feeds: frozenset[str]  # of "condition", "map", "wait" and "timeout"

    @property
    def boundaries(self) -> list[Json]:
        """The constants in ``compared`` and their neighbours: values on each side of each comparison."""
        return boundaries(self.compared)


def boundaries(constants: Iterable[Json]) -> list[Json]:
    found: list[Json] = []
    for value in constants:
        if isinstance(value, bool):
            found += [value, not value]
        elif is_number(value):
            found += [value, value + 1, value - 1] if abs(value) < 2**53 else [value, value / 2]
        else:
            found += [value, value + "x", value[:-1]] if isinstance(value, str) else [value]
    return unique(found)


def kind_of(asked: list[Use]) -> str | None:
    return next(filter(None, [*(use.kind for use in asked), *(use.likely for use in asked)]), None)


def within_returns(flow: Flow, slot: Slot) -> Steps | None:
    """Turn a path in a raw result into one in what the service returns, or None if it lies outside."""
    state = flow.states.get(slot.task or "")
    wrap = state.request.wrap if isinstance(state, Task) else integrations.unwrapped
    if wrap is integrations.under_body:
        return slot.path[1:] if slot.path[:1] == ("Body",) else None
    if wrap is integrations.as_http_response:
        if slot.path == ("Body",):
            return ()
        return slot.path[2:] if slot.path[:2] == ("Body", Decoded.JSON) else None
    return slot.path


def reads(flow: Flow) -> list[Read]:
    """Return what the reachable states read, following data through constructors, globals, Parallel and Map."""
    asked: dict[Slot, list[Use]] = {}
    certain: set[Slot] = set()
    for trace, use in uses(flow, Tracer(flow)):
        for origin in trace.origins:
            asked.setdefault(origin.slot, []).append(use)
            if origin.certain:
                certain.add(origin.slot)
    found = (_read(flow, slot, all_uses, certain=slot in certain) for slot, all_uses in asked.items())
    # A whole input or result counts only if it steers the flow, and not if it is merely passed on.
    return [read for read in found if read.raw_path or read.feeds]


def _read(flow: Flow, slot: Slot, asked: list[Use], *, certain: bool) -> Read:
    path = within_returns(flow, slot)
    return Read(
        task=slot.task,
        path=slot.path if path is None else path,
        raw=path is None,
        raw_path=slot.path,
        certain=certain,
        kind=kind_of(asked),
        compared=_merged(use.compared for use in asked),
        lengths=_merged(use.lengths for use in asked),
        members=_merged(use.members for use in asked),
        patterns=_merged(use.patterns for use in asked),
        feeds=frozenset(use.feeds for use in asked if use.feeds),
    )


def _merged(groups: Iterable[tuple[Json, ...]]) -> tuple[Json, ...]:
    return tuple(unique([value for group in groups for value in group]))
