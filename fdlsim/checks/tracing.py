"""Following a value backwards, through constructors, globals and containers, to where it entered the flow."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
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


Steps = tuple[str | int | Decoded | None, ...]  # None is every element of an array

_DECODERS = {"stringToJson": Decoded.JSON, "fromJSON": Decoded.JSON, "fromBase64": Decoded.BASE64}
_ENCODERS = {"jsonToString": Decoded.JSON, "toBase64": Decoded.BASE64}
# A loop can lengthen a path or stack up merges for ever, so past these a value counts as computed.
_LONGEST_PATH, _MOST_MERGES, _MOST_DEMANDS = 24, 24, 20_000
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
    """Knows what each variable of each reachable state stands for."""

    def __init__(self, flow: Flow) -> None:
        self.steps = flow.dialect.accumulates
        self.states: list[State] = []  # the reachable ones
        self._meanings: dict[tuple[Variable, State | None], list[_Located]] = defaultdict(list)
        self._ends: dict[Scope, list[_Located]] = {}
        self._globals: dict[State, list[_Located]] = {}
        self._parts: dict[tuple[int, object], Literal] = {}  # kept alive, since demands are told apart by id
        self._meanings[tree.SCOPE_INPUT, None] = [(tree.EXECUTION_INPUT, None)]
        self._meanings[tree.INPUT, None] = [(flow.shape_input.tree if flow.shape_input else tree.SCOPE_INPUT, None)]
        self._meanings[tree.OUTPUT, None] = [(_Ends(flow.root), None)]
        self._learn(flow.root, (tree.INPUT, None), None, [])

    def _learn(self, scope: Scope, given: _Located, child_input: _Located | None, writes: list[_Located]) -> None:
        meanings, self._ends[scope] = self._meanings, []
        reached = graph.reachable(scope, scope.start)
        for state in (state for name, state in scope.states.items() if name in reached):
            self.states.append(state)
            self._globals[state] = writes
            if state.write_globals:
                writes.append((state.write_globals.tree, state))
            if child_input:
                meanings[tree.EXECUTION_INPUT, state] = [child_input]
            if state.name == scope.start:
                meanings[tree.INCOMING, state].insert(0, (_NOTHING, state) if self.steps else given)
            meanings[tree.SCOPE_INPUT, state] = [given]
            meanings[tree.INPUT, state] = [(state.shape_input.tree if state.shape_input else tree.INCOMING, state)]
            meanings[tree.OUTPUT, state] = [(result, state) for result in self._results(state)]
            after = (self._handed_on(state.shape_output.tree if state.shape_output else tree.OUTPUT), state)
            for name in state.successors if isinstance(state, Choice) else filter(None, [state.next]):
                meanings[tree.INCOMING, scope.states[name]].append(after)
            for rule in state.catch:
                meanings[tree.INCOMING, scope.states[rule.next]].append(
                    (self._handed_on(rule.shape_output.tree), state)
                )
            if graph.completes(state):
                self._ends[scope].append(after)
            inner = (state.item_tree if isinstance(state, Map) else tree.INPUT, state)
            apart = isinstance(state, Map) and state.child_mode is not None
            for nested in state.scopes:
                self._learn(nested, inner, inner if apart else child_input, [] if apart else writes)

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
        while pending:
            demand = pending.pop()
            if len(seen) > _MOST_DEMANDS or len(demand.path) > _LONGEST_PATH or len(demand.beneath) > _MOST_MERGES:
                found.computed.append((_NOTHING, demand.at))
            elif (identity := demand.identity()) not in seen:
                seen.add(identity)
                pending += reversed(list(self._follow(demand, found)))
        return found

    def _follow(self, demand: _Demand, found: Trace) -> Iterator[_Demand]:
        source, at, path = demand[:3]
        match source:
            case Variable():
                yield from self._variable(source, demand, found)
            case _Ends():
                yield from (demand.moved(*end, path) for end in self._ends[source.scope])
            case Path(base, steps) if path or None not in steps:
                # A wildcard makes an array, whose elements are what the path reaches.
                yield demand.moved(base, at, (*steps, *path[None in steps :]))
            case Operation("overlay", (under, over)) | Call("jsonMerge", (under, over)) if path:
                fallback = _Demand(under, at, path)
                if fallback.identity() not in map(_Demand.identity, demand.beneath):  # or a loop has come round
                    yield _Demand(over, at, path, (*demand.beneath, fallback), demand.shadowed)
            case Call("get", (container, Literal(str(key) | int(key)))):
                yield demand.moved(container, at, (key, *path))
            case Call("get", (container, _)) | Operation("[]", (container, _)):
                found.computed.append((source, at))
                yield demand.moved(container, at, (None, *path))
            case Call("arrayUnique", (array,)) if path:
                yield demand.moved(array, at, path)
            case Call(name, (text,)) if name in _DECODERS:
                yield demand.moved(text, at, (_DECODERS[name], *path))
            case Call(name, (value,)) if path and _ENCODERS.get(name) is path[0]:
                yield demand.moved(value, at, path[1:])
            case Literal(value) if not path:
                found.constants.append(value)
                found.defaulted |= demand.shadowed > 0
            case _Each(element) if path and not isinstance(path[0], str | Decoded):
                yield demand.inside(element)
            case _ if path and not isinstance(path[0], Decoded) and (parts := self._members(source)) is not None:
                yield from self._member(demand, parts, found)
            case _:
                found.computed.append((source if isinstance(source, Node) else _NOTHING, at))
                found.defaulted |= demand.shadowed > 0
                if demand.beneath:
                    yield demand.fallback(len(demand.beneath[-1].path))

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

    def _member(self, demand: _Demand, parts: dict[str | int, _Source], found: Trace) -> Iterator[_Demand]:
        step = demand.path[0]
        chosen = [part for key, part in parts.items() if key == step or (step is None and isinstance(key, int))]
        if not chosen and isinstance(step, int) and 0 in parts:  # a batch is written as one element, and has more
            chosen = [parts[0]]
        yield from map(demand.inside, chosen)
        if not chosen and demand.beneath:
            yield demand.fallback(demand.shadowed)
        elif not chosen and isinstance(step, str):
            found.missing.append((step, tuple(key for key in parts if isinstance(key, str))))
        elif not chosen:
            found.computed.append((_NOTHING, demand.at))

    def _variable(self, variable: Variable, demand: _Demand, found: Trace) -> Iterator[_Demand]:
        at, path = demand.at, demand.path
        if variable == tree.ITEM and isinstance(at, Map):
            if at.items:
                yield demand.moved(at.items.tree, at, (None, *path))
            else:
                yield from _enter(Slot(at.name, (None, *path)), demand, found)
        elif variable == tree.OUTPUT and isinstance(at, Task):
            yield from _enter(Slot(at.name, path), demand, found)
        elif variable == tree.GLOBALS and at is not None and path:
            # Branches race, so any write of the execution may be the one that is read.
            yield from (demand.moved(*write, path) for write in [*self._globals[at], (_NOTHING, at)])
        elif meanings := self._meanings.get((variable, at)):
            yield from (demand.moved(*meaning, path) for meaning in meanings)
        elif variable == tree.EXECUTION_INPUT:
            yield from _enter(Slot(None, path), demand, found)
        else:
            found.computed.append((_NOTHING, at))


def _enter(slot: Slot, demand: _Demand, found: Trace) -> Iterator[_Demand]:
    contested = len(demand.beneath[-1].path) if demand.beneath else demand.shadowed
    key = Slot(slot.task, slot.path[: len(slot.path) - contested + 1])
    found.origins.append(Origin(slot, key, optional=bool(demand.beneath), shadowed=demand.shadowed > 0))
    if demand.beneath:
        yield demand.fallback(contested)
