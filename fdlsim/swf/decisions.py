"""Short ways to write decisions. Each returns the dict that boto3 takes, so they serve a polling decider too.

Payloads are written as JSON, and numbers as SWF's strings. Any other attribute may be given by SWF's name for it, as in
``schedule("Charge", startToCloseTimeout=5, taskList="payments")``.
"""

import math
import numbers
from typing import Any

from fdlsim.common.values import Json, encode
from fdlsim.swf.service.errors import Members
from fdlsim.swf.service.rules import attributes_key

VERSION = "1"


def _decision(kind: str, more: Members | None = None, /, **attributes: Any) -> Members:
    attributes |= more or {}
    spelt = {name: _spelt(name, value) for name, value in attributes.items() if value is not None}
    return {"decisionType": kind, attributes_key(kind, "Decision"): spelt}


def _spelt(name: str, value: Any) -> Any:
    if name == "taskList" and isinstance(value, str):
        return {"name": value}
    if isinstance(value, numbers.Real) and name.endswith(("Timeout", "Priority")):
        number = float(value)
        return "NONE" if number == math.inf else str(int(number) if number.is_integer() else number)
    return value


def _text(payload: Json) -> str | None:
    return None if payload is None else encode(payload).decode()


def schedule(name: str, input: Json = None, *, id: str | None = None, version: str = VERSION, **more: Any) -> Members:
    """Schedule an activity. ``id`` defaults to its name, so give one to each of several that are open at once."""
    type = {"name": name, "version": version}
    return _decision("ScheduleActivityTask", more, activityType=type, activityId=id or name, input=_text(input))


def cancel_activity(id: str) -> Members:
    return _decision("RequestCancelActivityTask", activityId=id)


def schedule_lambda(name: str, input: Json = None, *, id: str | None = None, **more: Any) -> Members:
    return _decision("ScheduleLambdaFunction", more, name=name, id=id or name, input=_text(input))


def start_timer(id: str, seconds: float, **more: Any) -> Members:
    """Start a timer. SWF takes only whole seconds."""
    return _decision("StartTimer", more, timerId=id, startToFireTimeout=seconds)


def cancel_timer(id: str) -> Members:
    return _decision("CancelTimer", timerId=id)


def marker(name: str, details: Json = None) -> Members:
    return _decision("RecordMarker", markerName=name, details=_text(details))


def start_child(name: str, workflow_id: str, input: Json = None, *, version: str = VERSION, **more: Any) -> Members:
    """Start a child. No other open run of the domain may have its ``workflow_id``."""
    named = {"workflowType": {"name": name, "version": version}, "workflowId": workflow_id}
    return _decision("StartChildWorkflowExecution", more, **named, input=_text(input))


def signal(workflow_id: str, name: str, input: Json = None, **more: Any) -> Members:
    kind = "SignalExternalWorkflowExecution"
    return _decision(kind, more, workflowId=workflow_id, signalName=name, input=_text(input))


def cancel_external(workflow_id: str, **more: Any) -> Members:
    return _decision("RequestCancelExternalWorkflowExecution", more, workflowId=workflow_id)


def complete(result: Json = None) -> Members:
    return _decision("CompleteWorkflowExecution", result=_text(result))


def fail(reason: str | None = None, details: str | None = None) -> Members:
    """Fail the run. The tables show ``reason`` as its error, and ``details`` as its cause."""
    return _decision("FailWorkflowExecution", reason=reason, details=details)


def cancel(details: str | None = None) -> Members:
    return _decision("CancelWorkflowExecution", details=details)


def continue_as_new(input: Json = None, **more: Any) -> Members:
    return _decision("ContinueAsNewWorkflowExecution", more, input=_text(input))
