"""Short ways to write flows, and a frame to evaluate their formulas against."""

import hashlib
from types import SimpleNamespace

import pytest

from fdlsim.common.errors import DefinitionError
from fdlsim.fdl.loading import loads


class Frame(SimpleNamespace):
    def __init__(self, input=None, globals=None, **fields):
        context = SimpleNamespace(input={"origin": 1}, globals=globals or {}, name="e1", flow_name="f", event_id=7)
        defaults = {"incoming": input, "scope_input": input, "output": None, "error": None, "retry_count": 0}
        super().__init__(**{**defaults, "token": "t0", **fields}, input=input, context=context, guesses=[])

    def entropy(self, purpose):
        return int.from_bytes(hashlib.sha256(purpose.encode()).digest()[:16])

    def guessed(self, guess):
        self.guesses.append(guess.claim)


def scope(*states):
    """Chain the states in order, unless they say where they go."""
    linked = []
    for state, following in zip(states, [*states[1:], None], strict=True):
        goes_on = state["Type"] in ("Choice", "Succeed", "Fail") or "Next" in state or "End" in state
        linked.append(state if goes_on else {**state, **({"Next": following["Name"]} if following else {"End": True})})
    return {"StartAt": states[0]["Name"], "States": linked}


def machine(*states, **attributes):
    return {"Type": "StateMachine", "SpecVersion": "v1", "Name": "f", **attributes, **scope(*states)}


def state(kind, name, **attributes):
    """A trailing underscore stands for ``.$``."""
    named = {key[:-1] + ".$" if key.endswith("_") else key: value for key, value in attributes.items()}
    return {"Type": kind, "Name": name, **named}


def task(name, body=None, **attributes):
    parameters = {"resourceArn": "arn", "invocationType": "Sync", **({"body.$": body} if body else {})}
    return state("Task", name, **{"Action": "FC:InvokeFunction", "Parameters": parameters, **attributes})


def choice(name, default, **conditions):
    branches = [{"Condition": condition, "Next": target} for target, condition in conditions.items()]
    return state("Choice", name, Branches=branches, Default=default)


def retry(*errors, times=3, interval=1, **more):
    rule = {"Errors": list(errors or ["FnF.ALL"]), "Description": "d"}
    return {**rule, "MaxAttempts": times, "IntervalSeconds": interval, **more}


def catch(target, *errors, **more):
    return {"Errors": list(errors or ["FnF.ALL"]), "Description": "d", "Next": target, **more}


def stepped(*steps, **attributes):
    return {"version": "v1", "type": "flow", "steps": list(steps), **attributes}


def step(kind, name, **attributes):
    address = (
        {"resourceArn": "acs:fc:::services/s/functions/f"} if kind == "task" and "action" not in attributes else {}
    )
    return {"type": kind, "name": name, **address, **attributes}


def mapped(**sources):
    return [{"target": target, "source": source} for target, source in sources.items()]


def refusal(source, **options):
    with pytest.raises(DefinitionError) as raised:
        loads(source, **options)
    return str(raised.value)
