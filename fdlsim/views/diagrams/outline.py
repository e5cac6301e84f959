"""A flow as indented text."""

from collections.abc import Iterator

from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.views.diagrams import badges
from fdlsim.views.diagrams.marks import Marks
from fdlsim.views.text import printable


def outline(flow: Flow, marks: Marks | None = None) -> str:
    marks = marks or Marks()
    lines = [badges.heading(flow), *marks.caption, *_scope(flow.root, marks, "  ")]
    return "\n".join(map(printable, lines))


def _scope(scope: model.Scope, marks: Marks, indent: str) -> Iterator[str]:
    # The file's order need not begin with StartAt.
    for state in sorted(scope.states.values(), key=lambda state: state.name != scope.start):
        facts = "; ".join(filter(None, [badges.kind(state), badges.timeout(state), badges.retries(state)]))
        onward = "" if isinstance(state, model.Choice | model.Fail | model.Succeed) else _to(state.next)
        seen = marks.state(state.name).lines
        yield f"{indent}{state.name} ({facts}){onward}" + (f"  [{', '.join(seen)}]" if seen else "")
        if isinstance(state, model.Choice):
            for option in state.options:
                yield f"{indent}  {'if ' * bool(option.condition)}{badges.condition(option)}{_to(option.next)}"
                if option.scope:
                    yield from _scope(option.scope, marks, indent + "    ")
        else:
            for position, inner in enumerate(state.scopes):
                yield f"{indent}  {'each item' if isinstance(state, model.Map) else f'branch {position}'}:"
                yield from _scope(inner, marks, indent + "    ")
        for rule in state.catch:
            yield f"{indent}  catch {', '.join(rule.errors)}{_to(rule.next)}"


def _to(name: str | None) -> str:
    return " -> (end)" if name is None else f" -> {name}"
