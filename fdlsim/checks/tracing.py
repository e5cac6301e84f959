"""Following a value backwards, through constructors, globals and containers, to where it entered the flow."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import chain, islice
from typing import NamedTuple

from fdlsim.common.values import Json
from fdlsim.expressions import tree
from fdlsim.expressions.tree import Array, Call, Literal, Node, Object, Operation, Path, Variable
from fdlsim.fdl import graph
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Choice, Map, Parallel, Scope, State, Task


class Decoded(Enum):
    """A step of a path that goes into text."""

    JSON = "JSON"
    BASE64 = "Base64"


Step = str | int | Decoded | None  # None is every element of an array
Steps = tuple[Step, ...]

_DECODERS = {"stringToJson": Decoded.JSON, "fromJSON": Decoded.JSON, "fromBase64": Decoded.BASE64}
_ENCODERS = {"jsonToString": Decoded.JSON, "toBase64": Decoded.BASE64}
# A loop can lengthen a path or stack up merges for ever, so past these a value counts as computed.
_LONGEST_PATH, _MOST_MERGES, _MOST_DEMANDS = 24, 24, 20_000
_SHORT_TRACE = 100  # steps, which is some 25 states back
_NOTHING = Literal({})


class Slot(NamedTuple):
    """A position in the execution's input (``task`` is None) or in a task's or ItemReader's raw result."""

    task: str | None
    path: Steps


class Origin(NamedTuple):
    """Where a value may come from. Objects that are merged compete to supply a key, and the later one wins."""

    slot: Slot
    key: Slot  # the part of `slot` that is competed for
    optional: bool  # an earlier object may supply it instead
    shadowed: bool  # a later one may

    @property
    def certain(self) -> bool:
        return not (self.optional or self.shadowed)


@dataclass
class Trace:
    origins: list[Origin] = field(default_factory=list)
    constants: list[Json] = field(default_factory=list)
    computed: list[tuple[Node, State | None]] = field(default_factory=list)
    missing: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)  # a key, and those that are there
    defaulted: bool = False  # the flow itself supplies the value, unless a result replaces it
    is_cut_short: bool = False  # it was too long to follow to its end, so it also counts as computed

    @property
    def never_given(self) -> bool:
        return bool(self.missing) and not (self.origins or self.constants or self.computed)


@dataclass(frozen=True, eq=False)
class _Ends:
    """What a scope gives when it succeeds."""

    scope: Scope


@dataclass(frozen=True, eq=False)
class _Each:
    """An array of any length."""

    element: _Ends


@dataclass(frozen=True, eq=False)
class _Joined:
    """A container's raw result."""

    parts: dict[str | int, "_Ends | _Each"]


_Source = Node | _Ends | _Each | _Joined
_Located = tuple[_Source, State | None]


class _Demand(NamedTuple):
    """The part ``path`` of ``source``, as the state ``at`` sees it. ``at`` is None in the flow's own mappings."""

    source: _Source
    at: State | None
    path: Steps
    beneath: tuple["_Demand", ...] = ()  # where to look next if a merge's key is not here
    shadowed: int = 0  # the length of the path when an earlier source might have had it

    def identity(self) -> tuple[object, ...]:
        return id(self.source), self.at, self.path, self.shadowed, *(each.identity() for each in self.beneath)

    def moved(self, source: _Source, at: State | None, path: Steps) -> "_Demand":
        return _Demand(source, at, path, self.beneath, self.shadowed)

    def inside(self, source: _Source) -> "_Demand":
        """Take one step. If that was a merge's key, nothing beneath can supply it any more."""
        beneath = tuple(each for each in self.beneath if len(each.path) < len(self.path))
        return _Demand(source, self.at, self.path[1:], beneath, self.shadowed)

    def fallback(self, shadowed: int) -> "_Demand":
        return self.beneath[-1]._replace(beneath=self.beneath[:-1], shadowed=shadowed)


class Tracer:
    """Knows what each variable of each reachable state stands for.

    A trace may cross the whole flow, so tracing every read costs the square of its size. ``budget`` is the steps that
    all traces may take together, after which each goes only a short way back.
    """

    def __init__(self, flow: Flow, budget: float = math.inf) -> None:
        self._budget = budget
        self.steps = flow.dialect.accumulates
        self.states: list[State] = []  # the reachable ones
        self._meanings: dict[tuple[Variable, State | None], list[_Located]] = defaultdict(list)
        self._ends: dict[Scope, list[_Located]] = {}
        self._globals: dict[State, list[_Located]] = {}
        self._parts: dict[tuple[int, object], Literal] = {}  # kept alive, since demands are told apart by id
        self._meanings[tree.SCOPE_INPUT, None] = [(tree.EXECUTION_INPUT, None)]
        self._meanings[tree.INPUT, None] = [(flow.shape_input.tree if flow.shape_input else tree.SCOPE_INPUT, None)]
        self._meanings[tree.OUTPUT, None] = [(_Ends(flow.root), None)]
        self._learn(flow.root, given=(tree.INPUT, None), child_input=None, writes=[])

    def _learn(self, scope: Scope, given: _Located, child_input: _Located | None, writes: list[_Located]) -> None:
        """Record what the variables stand for in a scope, and in those within it.

        Args:
            given: The scope's input.
            child_input: The execution's input, if the scope runs within a child of a distributed Map.
            writes: The execution's writes to its globals. Its states share this list, and add to it.
        """
        self._ends[scope] = []
        reached = graph.reachable(scope, scope.start)
        for name, state in scope.states.items():
            if name not in reached:
                continue
            self.states.append(state)
            self._globals[state] = writes
            if state.write_globals:
                writes.append((state.write_globals.tree, state))
            self._learn_variables(state, given, child_input, is_first=state.name == scope.start)
            self._learn_ways_out(state, scope)
            self._learn_nested(state, child_input, writes)

    def _learn_variables(self, state: State, given: _Located, child_input: _Located | None, *, is_first: bool) -> None:
        meanings = self._meanings
        if child_input:
            meanings[tree.EXECUTION_INPUT, state] = [child_input]
        if is_first:
            meanings[tree.INCOMING, state].insert(0, (_NOTHING, state) if self.steps else given)
        meanings[tree.SCOPE_INPUT, state] = [given]
        meanings[tree.INPUT, state] = [(state.shape_input.tree if state.shape_input else tree.INCOMING, state)]
        meanings[tree.OUTPUT, state] = [(result, state) for result in self._results(state)]

    def _learn_ways_out(self, state: State, scope: Scope) -> None:
        """Record what a state hands to each that may follow it, and to the end of its scope."""
        output = self._handed_on(state.shape_output.tree if state.shape_output else tree.OUTPUT)
        following = state.successors if isinstance(state, Choice) else filter(None, [state.next])
        for name in following:
            self._meanings[tree.INCOMING, scope.states[name]].append((output, state))
        for rule in state.catch:
            caught = self._handed_on(rule.shape_output.tree)
            self._meanings[tree.INCOMING, scope.states[rule.next]].append((caught, state))
        if graph.completes(state):
            self._ends[scope].append((output, state))

    def _learn_nested(self, state: State, child_input: _Located | None, writes: list[_Located]) -> None:
        given = (state.item_tree if isinstance(state, Map) else tree.INPUT, state)
        for nested in state.scopes:
            if isinstance(state, Map) and state.child_mode is not None:
                # Each item is an execution of its own, with its own input and globals.
                self._learn(nested, given, child_input=given, writes=[])
            else:
                self._learn(nested, given, child_input, writes)

    def _handed_on(self, output: Node) -> Node:
        return Operation("overlay", (tree.INCOMING, output)) if self.steps else output

    def _results(self, state: State) -> list[_Source]:
        if isinstance(state, Parallel):
            branches = enumerate(state.branches)
            return [_Joined({k if self.steps else f"Branch{k}": _Ends(branch) for k, branch in branches})]
        if isinstance(state, Map):
            outputs = _Each(_Ends(state.processor))
            return [outputs if self.steps else _Joined({"Items": outputs})]
        if isinstance(state, Choice) and self.steps:
            return [_Ends(option.scope) if option.scope else _NOTHING for option in state.options]
        return [_NOTHING if self.steps else tree.INPUT]

    def trace(self, node: Node, at: State | None, path: Steps = ()) -> Trace:
        """Find everything that the part ``path`` of an expression of the state ``at`` can be."""
        found, pending = Trace(), [_Demand(node, at, path)]
        seen: set[object] = set()
        allowed = max(self._budget, _SHORT_TRACE)
        taken = 0
        while pending and taken < allowed:
            demand = pending.pop()
            if len(seen) > _MOST_DEMANDS or len(demand.path) > _LONGEST_PATH or len(demand.beneath) > _MOST_MERGES:
                found.computed.append((_NOTHING, demand.at))
            elif (identity := demand.identity()) not in seen:
                seen.add(identity)
                following = list(islice(self._follow(demand, found), None if self._budget > 0 else _SHORT_TRACE))
                pending += reversed(following)
                taken += len(following)
        self._budget -= taken
        if pending:
            found.computed.append((_NOTHING, at))
            found.is_cut_short = True
        return found

    def _follow(self, demand: _Demand, found: Trace) -> Iterator[_Demand]:
        """Take a demand one step back. Yield the demands that it leads to, and note in ``found`` where it ends."""
        source, at, path = demand[:3]
        match source:
            case Variable():
                yield from self._variable(source, demand, found)
            case _Ends():
                yield from (demand.moved(*end, path) for end in self._ends[source.scope])
            case Operation("overlay", (under, over)) | Call("jsonMerge", (under, over)) if path:
                fallback = _Demand(under, at, path)
                if fallback.identity() not in map(_Demand.identity, demand.beneath):  # or a loop has come round
                    yield _Demand(over, at, path, (*demand.beneath, fallback), demand.shadowed)
            case _ if (inner := _seen_through(demand)) is not None:
                yield inner
            case Call("get", (container, _)) | Operation("[]", (container, _)):  # the key is not a constant
                found.computed.append((source, at))
                yield demand.moved(container, at, (None, *path))
            case _:
                yield from self._look_inside(demand, found)

    def _look_inside(self, demand: _Demand, found: Trace) -> Iterator[_Demand]:
        """Follow a demand into a value that is made on the spot. If its parts are not known, it counts as computed."""
        source, path = demand.source, demand.path
        if isinstance(source, Literal) and not path:
            found.constants.append(source.value)
            found.defaulted |= demand.shadowed > 0
        elif not path or isinstance(path[0], Decoded):
            yield from _computed(demand, found)
        elif isinstance(source, _Each) and not isinstance(path[0], str):
            yield demand.inside(source.element)
        elif (parts := self._members(source)) is not None:
            yield from _member(demand, parts, found)
        else:
            yield from _computed(demand, found)

    def _members(self, source: _Source) -> dict[str | int, _Source] | None:
        """Return all that a value holds, or None if that is not known."""
        match source:
            case Object(keys, operands):
                return dict(zip(keys, operands, strict=True))
            case Array(operands) | Call("toArray", operands):
                return dict(enumerate(operands))
            case _Joined(parts):
                return dict(parts)
            case _Each():
                return {}
            case Literal(value):
                pairs = (
                    value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
                )
                return {key: self._parts.setdefault((id(source), key), Literal(part)) for key, part in pairs}
        return None

    def _variable(self, variable: Variable, demand: _Demand, found: Trace) -> Iterator[_Demand]:
        at, path = demand.at, demand.path
        if variable == tree.ITEM and isinstance(at, Map):
            yield from _item(at, demand, found)
        elif variable == tree.OUTPUT and isinstance(at, Task):
            yield from _enter(Slot(at.name, path), demand, found)
        elif variable == tree.GLOBALS and at is not None and path:
            # Branches race, so any write of the execution may be the one that is read.
            yield from (demand.moved(*write, path) for write in chain(self._globals[at], [(_NOTHING, at)]))
        elif meanings := self._meanings.get((variable, at)):
            yield from (demand.moved(*meaning, path) for meaning in meanings)
        elif variable == tree.EXECUTION_INPUT:
            yield from _enter(Slot(None, path), demand, found)
        else:
            found.computed.append((variable, at))


def _item(state: Map, demand: _Demand, found: Trace) -> Iterator[_Demand]:
    """A Map's item is any element of its ItemsPath, or else of its ItemReader's result."""
    path = (None, *demand.path)
    if state.items:
        yield demand.moved(state.items.tree, state, path)
    else:
        yield from _enter(Slot(state.name, path), demand, found)


def _enter(slot: Slot, demand: _Demand, found: Trace) -> Iterator[_Demand]:
    contested = len(demand.beneath[-1].path) if demand.beneath else demand.shadowed
    key = Slot(slot.task, slot.path[: len(slot.path) - contested + 1])
    found.origins.append(Origin(slot, key, optional=bool(demand.beneath), shadowed=demand.shadowed > 0))
    if demand.beneath:
        yield demand.fallback(contested)


def _seen_through(demand: _Demand) -> _Demand | None:
    """Return the same demand on the operand, if the source only selects from that or recodes it."""
    source, at, path = demand[:3]
    match source:
        case Path(base, steps) if None not in steps:
            return demand.moved(base, at, (*steps, *path))
        case Path(base, steps) if path:
            # A wildcard makes an array, whose elements are what the path reaches.
            return demand.moved(base, at, (*steps, *path[1:]))
        case Call("get", (container, Literal(str(key) | int(key)))):
            return demand.moved(container, at, (key, *path))
        case Call("arrayUnique", (array,)) if path:
            return demand.moved(array, at, path)
        case Call(name, (text,)) if name in _DECODERS:
            return demand.moved(text, at, (_DECODERS[name], *path))
        case Call(name, (value,)) if path and _ENCODERS.get(name) is path[0]:
            return demand.moved(value, at, path[1:])
    return None


def _computed(demand: _Demand, found: Trace) -> Iterator[_Demand]:
    found.computed.append((demand.source if isinstance(demand.source, Node) else _NOTHING, demand.at))
    found.defaulted |= demand.shadowed > 0
    if demand.beneath:  # it may lack the key, which the merge then takes from an earlier object
        yield demand.fallback(len(demand.beneath[-1].path))


def _member(demand: _Demand, parts: dict[str | int, _Source], found: Trace) -> Iterator[_Demand]:
    step = demand.path[0]
    if chosen := _parts_at(step, parts):
        yield from map(demand.inside, chosen)
    elif demand.beneath:
        yield demand.fallback(demand.shadowed)
    elif isinstance(step, str):
        found.missing.append((step, tuple(key for key in parts if isinstance(key, str))))
    else:
        found.computed.append((_NOTHING, demand.at))


def _parts_at(step: Step, parts: dict[str | int, _Source]) -> list[_Source]:
    if step is None:
        return [part for key, part in parts.items() if isinstance(key, int)]
    if isinstance(step, str | int) and step in parts:
        return [parts[step]]
    if isinstance(step, int) and 0 in parts:  # a batch is written as one element, and has more
        return [parts[0]]
    return []
