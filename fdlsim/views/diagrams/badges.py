"""What is said of a state beside its name. Never its Parameters, which may hold keys."""

import math

from fdlsim.common.wording import counted, stated_duration
from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.views.text import printable

_MODES = {"WaitForSystemCallback": "waits for completion", "WaitForCustomCallback": "waits for callback"}


def heading(flow: Flow) -> str:
    limit = flow.declared_timeout or flow.mode == "Express"
    facts = [
        *(["Express"] if flow.mode == "Express" else []),
        *([f"timeout {stated_duration(flow.timeout)}"] if limit else []),
    ]
    return printable(flow.name, 60) + (f" ({', '.join(facts)})" if facts else "")


def kind(state: model.State) -> str:
    """Return the type, with the one fact that matters most for it."""
    fact = ""
    match state:
        case model.Task(request=request):
            fact = ", ".join(filter(None, [request.service, _MODES.get(request.mode)]))
        case model.Wait(seconds=wait):
            fact = stated_duration(wait.tree.value) if wait.constant else "computed"
        case model.Map():
            fact = _fan_out(state)
        case model.Fail(code=code):
            fact = code
    return f"{state.type}: {printable(fact, 40)}" if fact else state.type


def _fan_out(state: model.Map) -> str:
    facts = []
    if state.child_mode:
        facts.append("distributed")
    if state.concurrency:
        facts.append(f"{state.concurrency} at a time")
    return ", ".join(facts)


def timeout(state: model.State) -> str | None:
    if not isinstance(state, model.Task):
        return None
    limit = state.request.timeout
    if not limit.constant:
        return "timeout computed"
    return None if limit.tree.value == math.inf else f"timeout {stated_duration(limit.tree.value)}"


def retries(state: model.State) -> str | None:
    """Each rule counts its own retries, so several are written as a sum."""
    counts = [rule.max_retries for rule in state.retry]
    if len(counts) > 1:
        return printable("+".join(map(str, counts)), 20) + " retries"
    return counted(counts[0], "retry", "retries") if counts else None


def condition(option: model.Option) -> str:
    return option.text if option.condition else "default"
