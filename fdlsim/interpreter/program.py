"""Builds the nodes of a flow, and links them to one another."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Final

from fdlsim.fdl import model
from fdlsim.interpreter.containers import MapNode, ParallelNode
from fdlsim.interpreter.flow_setup import FlowSetup
from fdlsim.interpreter.nodes import Node, Position
from fdlsim.interpreter.scopes import Program
from fdlsim.interpreter.states import ChoiceNode, FailNode, PassNode, TaskNode, WaitNode

NODES: Final[dict[type[model.State], Callable[[FlowSetup, Any, Position], Node]]] = {
    model.Pass: PassNode,
    model.Succeed: PassNode,
    model.Fail: FailNode,
    model.Wait: WaitNode,
    model.Task: TaskNode,
    model.Choice: ChoiceNode,
    model.Parallel: ParallelNode,
    model.Map: MapNode,
}


def program_of(setup: FlowSetup, scope: model.Scope, in_loop: bool = False, in_retry: bool = False) -> Program:
    """``in_loop`` and ``in_retry`` say how a state around the scope may be repeated."""
    looping, repeating = _in_loops(scope, by_catch=False), _in_loops(scope, by_catch=True)
    nodes: list[Node] = []
    for slot, state in enumerate(scope.states.values()):
        if type(state) not in NODES:
            raise NotImplementedError(f"{state.place}: the interpreter has no node for a {type(state).__name__} state")
        salt = setup.salt_for(state.name)
        loops, retried = in_loop or state.name in looping, in_retry or state.name in repeating
        programs = [program_of(setup, inner, loops, retried or bool(state.retry)) for inner in state.scopes]
        position = Position(slot, salt, scope is setup.flow.root, loops, retried, programs)
        nodes.append(NODES[type(state)](setup, state, position))
    siblings: dict[str | None, Node | None] = {node.state.name: node for node in nodes}
    siblings[None] = None
    for node in nodes:
        node.link(siblings)
    return Program(nodes, siblings[scope.start])


def _in_loops(scope: model.Scope, by_catch: bool) -> set[str]:
    """Return the states that may be on a loop: those with a loop both before and after them."""
    edges = [(state.name, name) for state in scope.states.values() for name in _successors(state, by_catch)]
    names = list(scope.states)
    return _after_loops(names, edges) & _after_loops(names, [(end, start) for start, end in edges])


def _successors(state: model.State, by_catch: bool) -> list[str]:
    if by_catch or not state.catch:
        return list(state.successors)
    return [] if state.next is None else [state.next]


def _after_loops(names: list[str], edges: list[tuple[str, str]]) -> set[str]:
    """Peel off the states that nothing leads to, for as long as there are any, and return the rest."""
    onward: defaultdict[str, list[str]] = defaultdict(list)
    for start, end in edges:
        onward[start].append(end)
    ways_in = Counter([end for _, end in edges])
    free = [name for name in names if not ways_in[name]]
    while free:
        following = onward[free.pop()]
        ways_in.subtract(following)
        free += [name for name in set(following) if not ways_in[name]]
    return {name for name in names if ways_in[name]}
