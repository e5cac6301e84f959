"""A flow as nodes, boxes and edges, ready to be written in any notation."""

from dataclasses import dataclass, field
from itertools import count

from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.views.diagrams import badges
from fdlsim.views.diagrams.marks import Mark, Marks
from fdlsim.views.text import wrapped


@dataclass(frozen=True)
class Node:
    """Ids are made up, so that no name of the user's is ever syntax."""

    id: str
    shape: str  # the name of the state's class, or "start", "end" or "join"
    mark: Mark
    name: tuple[str, ...] = ()  # in lines
    kind: str = ""
    badges: tuple[str, ...] = ()


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    mark: Mark
    lines: tuple[str, ...] = ()
    catches: bool = False


@dataclass(frozen=True)
class Box:
    """The top level, or a state with what runs inside it."""

    id: str
    nodes: list[Node] = field(default_factory=list)
    boxes: list["Box"] = field(default_factory=list)


class Graph:
    def __init__(self, flow: Flow, marks: Marks) -> None:
        self.title, self.marks = badges.heading(flow), marks
        self._ids = (f"n{number}" for number in count())
        self.root = Box("root")
        self.edges: list[Edge] = []
        start = self._add(self.root, "start", Mark())
        self._enter(start, self._scope(flow.root, self.root, "end"), flow.root)
        if endings := [edge.mark.tone for edge in self.edges if edge.target == "end"]:
            self.root.nodes.append(Node("end", "end", Mark("unused" if set(endings) == {"unused"} else "plain")))

    def _add(self, box: Box, shape: str, mark: Mark) -> str:
        box.nodes.append(Node(next(self._ids), shape, mark))
        return box.nodes[-1].id

    def _enter(self, source: str, first: str, scope: model.Scope) -> None:
        self.edges.append(Edge(source, first, self._reached(scope.start)))

    def _reached(self, name: str | None) -> Mark:
        tone = "plain" if name is None else self.marks.state(name).tone
        return Mark(tone) if tone in ("plain", "unused") else Mark("good", weight=0.3)

    def _scope(self, scope: model.Scope, box: Box, after: str) -> str:
        """Add a scope's states, whose ends lead to the node ``after``. Return the node at which it begins."""
        ids: dict[str | None, str] = {name: next(self._ids) for name in scope.states}
        ids[None] = after
        for state in sorted(scope.states.values(), key=lambda state: state.name != scope.start):
            own = box
            if state.scopes:
                own = Box(next(self._ids))
                box.boxes.append(own)
            shown = tuple(filter(None, [badges.timeout(state), badges.retries(state)]))
            name, mark = tuple(wrapped(state.name, 40, 4)), self.marks.state(state.name)
            own.nodes.append(Node(ids[state.name], type(state).__name__, mark, name, badges.kind(state), shown))
            if isinstance(state, model.Choice):
                self._options(state, own, ids)
            else:
                self._ways_out(state, own, ids)
        return ids[scope.start]

    def _options(self, state: model.Choice, box: Box, ids: dict[str | None, str]) -> None:
        for position, option in enumerate(state.options):
            mark, target = self.marks.way((state.name, "option", position)), ids[option.next]
            if option.scope:
                target = self._scope(option.scope, box, target)
                if mark.tone == "unused":  # an option whose steps then failed is not on record as taken
                    mark = self._reached(option.scope.start)
            # The first condition that holds wins, and a picture has no order of its own.
            rank = f"{position + 1}. " if option.condition and len(state.options) > 2 else ""
            lines = wrapped(rank + badges.condition(option), 34, 5)
            self.edges.append(Edge(ids[state.name], target, mark, tuple(lines)))

    def _ways_out(self, state: model.State, box: Box, ids: dict[str | None, str]) -> None:
        source = ids[state.name]
        if state.scopes:
            join = self._add(box, "join", self._reached(state.name))
            for scope in state.scopes:
                self._enter(source, self._scope(scope, box, join), scope)
            source = join
        if not (isinstance(state, model.Fail) or (isinstance(state, model.Succeed) and ids[None] == "end")):
            self.edges.append(Edge(source, ids[state.next], self.marks.way((state.name, "next", 0))))
        for position, rule in enumerate(state.catch):
            lines = wrapped(f"catch {', '.join(rule.errors)}", 30, 4)
            mark = self.marks.way((state.name, "catch", position))
            self.edges.append(Edge(source, ids[rule.next], mark, tuple(lines), catches=True))
