"""A flow as indented text."""

from collections.abc import Iterator
from typing import NamedTuple

from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.views.diagrams import badges
from fdlsim.views.diagrams.marks import Mark, Marks
from fdlsim.views.text import printable


class Line(NamedTuple):
    """A state, one of its options or Catch rules, or the heading of what runs inside it.

    Attributes:
        text: What it is. ``onward`` says where it leads.
        state: The state that it stands for, if it does, with its ``mark``.
        target: The state that it leads to, if any, with the mark of that ``way``.
    """

    depth: int
    text: str
    onward: str = ""
    state: model.State | None = None
    mark: Mark = Mark()
    target: model.State | None = None
    way: Mark = Mark()
    catches: bool = False


def outline(flow: Flow, marks: Marks | None = None) -> str:
    marks = marks or Marks()
    body = (f"{'  ' * line.depth}{line.text}{line.onward}{seen(line.mark)}" for line in lines_of(flow.root, marks))
    return "\n".join(map(printable, [badges.heading(flow), *marks.caption, *body]))


def seen(mark: Mark) -> str:
    return f"  [{', '.join(mark.lines)}]" if mark.lines else ""


def lines_of(scope: model.Scope, marks: Marks, depth: int = 1) -> Iterator[Line]:
    # The file's order need not begin with StartAt.
    for state in sorted(scope.states.values(), key=lambda state: state.name != scope.start):
        facts = "; ".join(filter(None, [badges.kind(state), badges.timeout(state), badges.retries(state)]))
        line = Line(depth, f"{state.name} ({facts})", state=state, mark=marks.state(state.name))
        if isinstance(state, model.Choice | model.Fail | model.Succeed):
            yield line
        else:
            yield _leading(line, scope, state.next, marks.way((state.name, "next", 0)))
        yield from _inside(state, scope, marks, depth + 1)
        for position, rule in enumerate(state.catch):
            line = Line(depth + 1, f"catch {', '.join(rule.errors)}", catches=True)
            yield _leading(line, scope, rule.next, marks.way((state.name, "catch", position)))


def _inside(state: model.State, scope: model.Scope, marks: Marks, depth: int) -> Iterator[Line]:
    if isinstance(state, model.Choice):
        for position, option in enumerate(state.options):
            line = Line(depth, f"if {option.text}" if option.condition else badges.condition(option))
            yield _leading(line, scope, option.next, marks.way((state.name, "option", position)))
            if option.scope:
                yield from lines_of(option.scope, marks, depth + 1)
    else:
        for position, inner in enumerate(state.scopes):
            yield Line(depth, "each item:" if isinstance(state, model.Map) else f"branch {position}:")
            yield from lines_of(inner, marks, depth + 1)


def _leading(line: Line, scope: model.Scope, name: str | None, way: Mark) -> Line:
    if name is None:
        return line._replace(onward=" -> (end)", way=way)
    return line._replace(onward=f" -> {name}", target=scope.states[name], way=way)
