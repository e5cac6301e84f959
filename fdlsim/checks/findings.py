"""What is wrong or doubtful in a flow, found without running it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from fdlsim.checks import durations
from fdlsim.checks.tracing import Origin, Trace, Tracer
from fdlsim.checks.uses import formulas
from fdlsim.common.display import Shown
from fdlsim.common.errors import Place, did_you_mean
from fdlsim.expressions import tree
from fdlsim.fdl import graph, integrations
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import ANY_ERROR, TASK_TIMEOUT, Fail, Rule, Scope, State, Task

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, order=True)
class Finding:
    """One result of ``check`` or ``review``. An error is certain to matter if a run gets there; a warning may be meant.

    Attributes:
        message: What goes wrong, in one sentence.
        state: The state that it is about, if it is about one.
        fix: What to do, in one sentence.
        probability: Of its happening in one execution, where that is known.
        example: An Execution that shows it, where a run does.
        test: A pytest test that reproduces that run.
    """

    place: Place
    code: str
    severity: Severity
    message: str
    state: str | None = field(default=None, compare=False)
    fix: str = field(default="", compare=False)
    probability: float | None = field(default=None, compare=False)
    example: Any = field(default=None, compare=False, repr=False)
    test: str = field(default="", compare=False, repr=False)

    @property
    def file(self) -> str:
        return self.place.file

    @property
    def line(self) -> int:
        return self.place.line

    def __str__(self) -> str:
        return f"{self.place}: {self.severity}: {self.message} [{self.code}]"


class Findings(list[Finding], Shown):
    """A list that shows as a line for each finding."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def worst_first(findings: Iterable[Finding]) -> Findings:
    """Return each once: errors, warnings and then the rest, and among those the likeliest, and then in file order."""
    ranks = get_args(Severity)
    return Findings(
        sorted(set(findings), key=lambda each: (ranks.index(each.severity), -(each.probability or 0), each))
    )


def check(flow: Flow) -> Findings:
    """Return the findings in file order. They include the warnings of loading, and one on the flow's duration."""
    if not isinstance(flow, Flow):
        raise TypeError(f"check takes a Flow, such as fdlsim.load(path) or scenario.flow, not {flow!r:.60}")
    findings = [Finding(problem.place, "definition", "warning", problem.message) for problem in flow.warnings]
    findings += _check_scope(flow, flow.root, 0.0)
    findings += _check_reads(flow)
    findings += _check_duration(flow)
    return Findings(sorted(set(findings)))


def _called(flow: Flow, state: State) -> str:
    return f"{flow.dialect.name[:-1]} {state.name!r}"


def _check_scope(flow: Flow, scope: Scope, start: float) -> Iterator[Finding]:
    reached, entered = graph.reachable(scope, scope.start), durations.earliest(flow, scope)
    ends = (name for name, state in scope.states.items() if graph.completes(state) or _can_give_up(state))
    trapped = reached - graph.leading_to(scope, ends)
    for name, state in scope.states.items():
        called = _called(flow, state)
        if name not in reached:
            yield Finding(state.place, "unreachable", "warning", f"nothing that can run leads to {called}.")
            continue
        if name in trapped and name in (loop := graph.reachable(scope, *state.successors)):
            trapped -= loop
            yield Finding(state.place, "endless-loop", "error", f"{called} is in a loop that has no way out.")
        yield from _hidden_rules(called, state.retry)
        yield from _hidden_rules(called, state.catch)
        yield from _check_retries(flow, state, start + entered.get(name, 0.0))
        if isinstance(state, Task):
            yield from _check_task(flow, state)
        for inner in state.scopes:
            yield from _check_scope(flow, inner, start + entered.get(name, 0.0))


def _can_give_up(state: State) -> bool:
    """Tell whether a state is a Fail, or holds one that it does not catch."""
    inside = (each for scope in state.scopes for each in scope.walk() if isinstance(each, Fail))
    return isinstance(state, Fail) or any(not any(rule.matches(each.code) for rule in state.catch) for each in inside)


def _hidden_rules(called: str, rules: tuple[Rule, ...]) -> Iterator[Finding]:
    earlier: set[str] = set()
    for rule in rules:
        if ANY_ERROR in earlier or earlier.issuperset(rule.errors):
            cause = f"{ANY_ERROR} in an earlier rule matches" if ANY_ERROR in earlier else "earlier rules match"
            message = f"this rule of {called} is never used: {cause} its errors first. Move it up, or remove it."
            yield Finding(rule.place, "hidden-rule", "warning", message)
        earlier.update(rule.errors)


def _check_retries(flow: Flow, state: State, start: float) -> Iterator[Finding]:
    on_timeout = next((rule for rule in state.retry if rule.matches(TASK_TIMEOUT)), None)
    timeout = durations.task_timeout(state) if isinstance(state, Task) else math.inf
    for rule in state.retry:
        needed, how = durations.backoff(rule), "the delays alone take"
        if start + needed <= flow.timeout and rule is on_timeout and timeout < math.inf:
            needed, how = needed + (rule.max_retries + 1) * timeout, "attempts that time out and their delays take"
        if rule.max_retries and start + needed > flow.timeout:
            message = (
                f"the {rule.max_retries} retries of {_called(flow, state)} cannot all fit: {how} {needed:.10g} s, "
                f"and the flow has at most {max(flow.timeout - start, 0):.10g} s left by then."
            )
            yield Finding(rule.place, "retries-exceed-timeout", "warning", message)


def _check_task(flow: Flow, task: Task) -> Iterator[Finding]:
    request, called, key = task.request, _called(flow, task), flow.dialect.timeout_key
    timeout = durations.task_timeout(task)
    if request.mode != "RequestComplete" and request.timeout.constant and timeout == math.inf:
        message = f"{called} waits for a callback with no {key}, so a lost one holds the flow until that times out."
        yield Finding(task.place, "callback-without-timeout", "warning", message)
    if flow.timeout < timeout < math.inf:
        message = f"the {key} of {called}, {timeout:.10g} s, never fires: the flow ends after {flow.timeout:.10g} s."
        yield Finding(flow.place((*task.path, key)), "timeout-never-fires", "warning", message)
    parameters = request.parameters.tree
    given = parameters.keys if isinstance(parameters, tree.Object) else parameters.value
    required = () if flow.dialect.accumulates else integrations.REQUIRED_PARAMETERS.get(request.action.upper(), ())
    if missing := [name for name in required if name not in given]:
        message = f"{called} has no {' or '.join(missing)} in Parameters, which {request.action} requires."
        yield Finding(flow.place((*task.path, "Parameters")), "missing-parameter", "warning", message)


def _check_reads(flow: Flow) -> Iterator[Finding]:
    tracer = Tracer(flow)
    for formula, state, _ in formulas(flow, tracer):
        for node in tree.walk(formula.tree):
            if not isinstance(node, tree.Path) or node.place is None:
                continue
            trace = tracer.trace(node, state, (None,) if None in node.steps else ())
            if problem := _why_missing(flow, trace):
                severity, reason = problem
                reader = _called(flow, state) if state else "the flow"
                yield Finding(node.place, "missing-field", severity, f"{reader} reads {node.text()}, but {reason}")


def _why_missing(flow: Flow, trace: Trace) -> tuple[Severity, str] | None:
    if trace.never_given:
        # The step dialect is known to carry on with null, and real flows lean on that.
        return "warning" if flow.dialect.accumulates else "error", _never_given(trace)
    if trace.origins and not (trace.constants or trace.computed):
        reasons = [_outside_result(flow, origin) for origin in trace.origins]
        if all(reasons):
            return "warning", str(reasons[0])
    return None


def _never_given(trace: Trace) -> str:
    key, _ = trace.missing[0]
    there = sorted({each for lacked, present in trace.missing if lacked == key for each in present})
    advice = did_you_mean(key, there)
    if there and not advice:
        advice = f" There is only {', '.join(there[:12])}."
    return f"nothing before it gives {key!r}.{advice}"


def _outside_result(flow: Flow, origin: Origin) -> str | None:
    """Say why a read misses an integration's wrapping. Alibaba does not list all its keys, so this is never sure."""
    task, path = flow.states.get(origin.slot.task or ""), origin.slot.path
    if not (isinstance(task, Task) and path):
        return None
    if task.request.wrap is integrations.under_body and path[0] != "Body":
        return f"the result of {task.name!r} replaces its input, and holds what the function returns under Body."
    if task.request.wrap is integrations.as_http_response and path[0] not in ("Header", "Code", "Body"):
        return f"the result of {task.name!r} replaces its input, and holds only Header, Code and Body."
    return None


def _check_duration(flow: Flow) -> Iterator[Finding]:
    best, worst = durations.duration_bounds(flow)
    place, limit = flow.place((flow.dialect.timeout_key,)), f"{flow.timeout:.10g} s"
    if best == math.inf:
        yield Finding(flow.place(), "never-succeeds", "warning", "no way through this flow ends in success.")
    elif best > flow.timeout:
        message = f"the flow times out after {limit}, but its waits alone take at least {best:.10g} s."
        yield Finding(place, "always-times-out", "error", message)
    if worst == math.inf:
        upper = f"only the flow's limit of {limit} bounds it, as a loop, a fan-out or a task has no bound of its own"
    else:
        upper = f"at worst it takes {worst:.10g} s"
        if worst > flow.timeout:
            upper += f", which the flow's limit cuts to {limit}"
    lower = f"at best, with instant tasks, an execution succeeds in {best:.10g} s; " if best < math.inf else ""
    yield Finding(place, "duration", "info", f"{lower}{upper}.")
