"""What the flows of a scenario say about each task and container: the rules around it, and its lanes."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from fdlsim.checks.codes import Spelling
from fdlsim.common.errors import did_you_mean
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Fail, Map, Parallel, Scope, State
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path, ScenarioError


class Container(NamedTuple):
    """A Parallel or a Map. ``depth`` counts the Maps around it."""

    branches: dict[str, int | None]  # each state inside, with its branch; None in a Map
    depth: int
    width: int  # how many lanes run at once


def require_name(name: str, known: Collection[str], noun: str, path: Path = ()) -> None:
    """Refuse a misspelt name, which would otherwise test nothing."""
    if name not in known:
        raise ScenarioError([(path, f"the flow has no {noun} {name!r:.80}.{did_you_mean(name, known)}")])


class Outline:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self.flows = scenario, scenario.flows
        self.tasks = list(scenario.requests)
        self._spellings = [*map(Spelling, self.flows)]
        self.containers: dict[str, Container] = {}
        # Each state by name, then whatever encloses it, on through the tasks that start child flows.
        self._around: dict[str, list[State]] = {}
        if scenario.fdl is not None:
            self._learn(scenario.fdl.root, [], 0, [scenario.fdl])
        self.positions = {name: position for position, name in enumerate(dict.fromkeys([*self._around, *self.tasks]))}

    def _learn(self, scope: Scope, around: list[State], depth: int, flows: list[Flow]) -> None:
        for name, state in scope.states.items():
            chain = [state, *around]
            self._around[name] = list(dict.fromkeys([*self._around.get(name, ()), *chain]))
            if isinstance(state, Parallel):
                branches = {each.name: k for k, branch in enumerate(state.branches) for each in branch.walk()}
                self.containers.setdefault(name, Container(dict(branches), depth, len(state.branches)))
            elif isinstance(state, Map):
                quota = self._scenario.quotas.map_concurrency
                width = min(state.concurrency or quota, quota) if state.child_mode else state.concurrency or quota
                inside = dict.fromkeys(each.name for each in state.processor.walk())
                self.containers.setdefault(name, Container(inside, depth, width))
            for inner in state.scopes:
                self._learn(inner, chain, depth + isinstance(state, Map), flows)
            for activity in self._scenario.script(name):
                if activity.flow is not None and activity.flow not in flows:
                    self._learn(activity.flow.root, chain, 0, [*flows, activity.flow])

    def state(self, name: str) -> State | None:
        return self._around[name][0] if name in self._around else None

    def errors_named(self, task: str) -> Iterator[str]:
        """Yield the codes in the rules around a task that a task can raise."""
        own = {state.code for flow in self.flows for state in flow.root.walk() if isinstance(state, Fail)}
        starts_child = any(activity.flow for activity in self._scenario.script(task))
        for state in self._around.get(task, ()):
            for code in (code for rule in (*state.retry, *state.catch) for code in rule.errors):
                # The service raises its own codes, and a container that names a Fail's code is waiting for that Fail.
                from_a_fail = code in own and (state.name != task or starts_child)
                is_misspelt = all(spelling.mistake(code, state) for spelling in self._spellings)
                if not (code.startswith(("FnF.", "Sim.")) or from_a_fail or is_misspelt):
                    yield code

    def handling(self, task: str, code: str) -> tuple[bool, ...]:
        """Return something that is the same for codes that the rules around a task treat alike."""
        return tuple(
            rule.matches(code) for state in self._around.get(task, ()) for rule in (*state.retry, *state.catch)
        )

    def retries(self, task: str, code: str) -> int:
        """Return how often the rules around a task can call it again, if it always fails with ``code``."""
        if self._scenario.fdl is None:
            return 4  # code has no rules to read, and seldom tries more often
        rules = (next((r for r in state.retry if r.matches(code)), None) for state in self._around.get(task, ()))
        return math.prod(rule.max_retries + 1 for rule in rules if rule) - 1
