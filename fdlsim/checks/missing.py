"""What a state needs and does not get: a field that it reads, a parameter, or a token for its callback."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fdlsim.checks.model import Finding, Severity
from fdlsim.checks.survey import Survey
from fdlsim.checks.tracing import Origin, Trace
from fdlsim.checks.uses import formulas
from fdlsim.common.errors import did_you_mean
from fdlsim.expressions import tree
from fdlsim.fdl import integrations
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Task


class _Lack(NamedTuple):
    severity: Severity
    reason: str
    fix: str


def check(survey: Survey) -> Iterator[Finding]:
    yield from _fields(survey)
    for task in survey.tasks:
        yield from _parameters(survey, task)
        yield from _token(survey, task)


def _parameters(survey: Survey, task: Task) -> Iterator[Finding]:
    flow, request = survey.flow, task.request
    parameters = request.parameters.tree
    given = parameters.keys if isinstance(parameters, tree.Object) else parameters.value
    required = () if flow.dialect.accumulates else integrations.REQUIRED_PARAMETERS.get(request.action.upper(), ())
    if missing := [name for name in required if name not in given]:
        message = f"{survey.called(task)} has no {' or '.join(missing)} in Parameters, which {request.action} requires."
        place, fix = flow.place((*task.path, "Parameters")), f"Add {' and '.join(missing)}."
        yield Finding(place, "missing-parameter", "warning", message, task.name, fix)


def _token(survey: Survey, task: Task) -> Iterator[Finding]:
    request = task.request
    if request.mode != "WaitForCustomCallback" or request.service == "HTTP":  # which sends it unasked, in a header
        return
    if not _holds_token(request.parameters.tree, task.shape_input.tree if task.shape_input else tree.INCOMING):
        message = f"{survey.called(task)} waits for a callback that nobody can make, as its request has no task token."
        fix = survey.word(
            "Put token.$: $Context.Current.TaskToken in what its Parameters send.",
            "Map $context.task.token in its inputMappings, and pass that on in any serviceParams.",
        )
        yield Finding(task.place, "callback-without-token", "error", message, task.name, fix)


def _holds_token(node: tree.Node, state_input: tree.Node) -> bool:
    if node == tree.INPUT:
        return _holds_token(state_input, tree.INCOMING)
    if isinstance(node, tree.Path) and node.steps:
        base = state_input if node.base == tree.INPUT else node.base
        if isinstance(base, tree.Object):  # the path picks one member, and the rest is not sent
            picked = (member for key, member in zip(base.keys, base.operands, strict=True) if key == node.steps[0])
            return any(_holds_token(member, state_input if base is node.base else tree.INCOMING) for member in picked)
    return node == tree.TOKEN or any(_holds_token(child, state_input) for child in tree.children(node))


def _fields(survey: Survey) -> Iterable[Finding]:
    """A state often reads a field to hand it on, and then reads it again. That is one mistake."""
    found: dict[tuple[str | None, _Lack], Finding] = {}
    for formula, state, _ in formulas(survey.flow, survey.tracer):
        for node in tree.walk(formula.tree):
            if not isinstance(node, tree.Path) or node.place is None:
                continue
            trace = survey.tracer.trace(node, state, (None,) if None in node.steps else ())
            if lack := _why_missing(survey.flow, trace):
                message = f"{survey.called(state) if state else 'the flow'} reads {node.text()}, but {lack.reason}"
                name = state.name if state else None
                finding = Finding(node.place, "missing-field", lack.severity, message, name, lack.fix)
                found[name, lack] = min(finding, found.get((name, lack), finding))
    return found.values()


def _why_missing(flow: Flow, trace: Trace) -> _Lack | None:
    if trace.never_given:
        # The step dialect is known to carry on with null, and real flows lean on that.
        severity: Severity = "warning" if flow.dialect.accumulates else "error"
        return _Lack(severity, _never_given(trace), "Read a key that is there, or have an earlier state hand it on.")
    if trace.origins and not (trace.constants or trace.computed):
        reasons = [_outside_result(flow, origin) for origin in trace.origins]
        if all(reasons):
            return _Lack("warning", str(reasons[0]), "Read it under Body, or keep it with an OutputConstructor.")
    return None


def _never_given(trace: Trace) -> str:
    key, _ = trace.missing[0]
    there = sorted({each for lacked, present in trace.missing if lacked == key for each in present})
    if question := did_you_mean(key, there):
        return f"nothing before it gives {key!r}: did{question.removeprefix(' Did')}"
    return f"nothing before it gives {key!r}" + (f": there is only {', '.join(there[:12])}." if there else ".")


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
