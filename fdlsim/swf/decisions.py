"""Short ways to write decisions. Each returns the dict that boto3 takes, so they serve a polling decider too.

Payloads are written as JSON, and numbers as SWF's strings. Any other attribute may be given by SWF's name for it, as in
``schedule("Charge", startToCloseTimeout=5, taskList="payments")``.
"""

import math
import numbers
from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from fdlsim.common.values import Json, encode
from fdlsim.swf.service.errors import Members
from fdlsim.swf.service.rules import attributes_key

VERSION = "1"


# The optional attributes of each kind of decision, by SWF's names. Its own text, such as "NONE", does for a number.
class _TimerAttributes(TypedDict, total=False):
    control: str | None


class _ExternalAttributes(_TimerAttributes, total=False):
    runId: str | None


class _LambdaAttributes(_TimerAttributes, total=False):
    startToCloseTimeout: float | str | None


class _Queued(TypedDict, total=False):
    taskList: str | dict[str, str] | None
    taskPriority: int | str | None


class _ActivityAttributes(_LambdaAttributes, _Queued, total=False):
    scheduleToStartTimeout: float | str | None
    scheduleToCloseTimeout: float | str | None
    heartbeatTimeout: float | str | None


class _RunAttributes(_Queued, total=False):
    executionStartToCloseTimeout: float | str | None
    taskStartToCloseTimeout: float | str | None
    childPolicy: str | None
    tagList: list[str] | None
    lambdaRole: str | None


class _ChildAttributes(_RunAttributes, _TimerAttributes):
    pass


class _NextRunAttributes(_RunAttributes, total=False):
    workflowTypeVersion: str | None


def _decision(kind: str, more: Mapping[str, Any] | None = None, /, **attributes: Any) -> Members:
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


def schedule(
    name: str,
    input: Json = None,
    *,
    id: str | None = None,
    version: str = VERSION,
    **more: "Unpack[_ActivityAttributes]",
) -> Members:
    """Schedule an activity.

    Args:
        name: The activity type.
        input: What its worker is given, as JSON.
        id: Its id. Left out, that is its name, so give one to each of several that are open at once.
        version: The version of the activity type.
        **more: ``scheduleToStartTimeout``, ``startToCloseTimeout``, ``scheduleToCloseTimeout`` and
            ``heartbeatTimeout`` in whole seconds, ``taskList``, ``taskPriority`` and ``control``. What is left out
            is as the activity type or its mock has it.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.schedule("Charge", {"sum": 5}, startToCloseTimeout=30)
        {'decisionType': 'ScheduleActivityTask',
         'scheduleActivityTaskDecisionAttributes': {'activityType': {'name': 'Charge', 'version': '1'},
         'activityId': 'Charge', 'input': '{"sum":5}', 'startToCloseTimeout': '30'}}
    """
    type = {"name": name, "version": version}
    return _decision("ScheduleActivityTask", more, activityType=type, activityId=id or name, input=_text(input))


def cancel_activity(id: str) -> Members:
    """Ask for an activity to be canceled. One that has started stops only if its worker agrees.

    Args:
        id: The id that it was scheduled with.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.cancel_activity("Charge")
        {'decisionType': 'RequestCancelActivityTask',
         'requestCancelActivityTaskDecisionAttributes': {'activityId': 'Charge'}}
    """
    return _decision("RequestCancelActivityTask", activityId=id)


def schedule_lambda(
    name: str, input: Json = None, *, id: str | None = None, **more: "Unpack[_LambdaAttributes]"
) -> Members:
    """Call a Lambda function.

    Args:
        name: The function.
        input: What it is given, as JSON.
        id: The call's id. Left out, that is its name, so give one to each of several that are open at once.
        **more: ``startToCloseTimeout`` in whole seconds, and ``control``.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.schedule_lambda("resize")
        {'decisionType': 'ScheduleLambdaFunction',
         'scheduleLambdaFunctionDecisionAttributes': {'name': 'resize', 'id': 'resize'}}
    """
    return _decision("ScheduleLambdaFunction", more, name=name, id=id or name, input=_text(input))


def start_timer(id: str, seconds: float, **more: "Unpack[_TimerAttributes]") -> Members:
    """Start a timer, which ends with the event ``TimerFired``.

    Args:
        id: The timer's id.
        seconds: How long it runs. SWF takes only whole seconds.
        **more: ``control``, which is text that the history keeps for the decider.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.start_timer("backoff", 2)
        {'decisionType': 'StartTimer',
         'startTimerDecisionAttributes': {'timerId': 'backoff', 'startToFireTimeout': '2'}}
    """
    return _decision("StartTimer", more, timerId=id, startToFireTimeout=seconds)


def cancel_timer(id: str) -> Members:
    """Cancel a timer.

    Args:
        id: The id that it was started with.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.cancel_timer("backoff")
        {'decisionType': 'CancelTimer', 'cancelTimerDecisionAttributes': {'timerId': 'backoff'}}
    """
    return _decision("CancelTimer", timerId=id)


def marker(name: str, details: Json = None) -> Members:
    """Record a marker in the history. The tables show it as a state, so ``good=`` can name it.

    Args:
        name: The marker's name.
        details: Any JSON to keep with it.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.marker("SoldOut")
        {'decisionType': 'RecordMarker', 'recordMarkerDecisionAttributes': {'markerName': 'SoldOut'}}
    """
    return _decision("RecordMarker", markerName=name, details=_text(details))


def start_child(
    name: str, workflow_id: str, input: Json = None, *, version: str = VERSION, **more: "Unpack[_ChildAttributes]"
) -> Members:
    """Start a child workflow.

    Args:
        name: Its workflow type.
        workflow_id: Its id, which no other open run of the domain may have.
        input: Its input, as JSON.
        version: The version of the workflow type.
        **more: ``executionStartToCloseTimeout`` and ``taskStartToCloseTimeout`` in whole seconds, ``taskList``,
            ``taskPriority``, ``childPolicy``, ``tagList``, ``lambdaRole`` and ``control``.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.start_child("refund", "refund-A7")
        {'decisionType': 'StartChildWorkflowExecution',
         'startChildWorkflowExecutionDecisionAttributes': {'workflowType': {'name': 'refund', 'version': '1'},
         'workflowId': 'refund-A7'}}
    """
    named = {"workflowType": {"name": name, "version": version}, "workflowId": workflow_id}
    return _decision("StartChildWorkflowExecution", more, **named, input=_text(input))


def signal(workflow_id: str, name: str, input: Json = None, **more: "Unpack[_ExternalAttributes]") -> Members:
    """Send a signal to another run.

    Args:
        workflow_id: The other run's workflow id.
        name: The signal's name.
        input: Any JSON to send with it.
        **more: ``runId``, to mean one run and not whichever is open, and ``control``.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.signal("A7", "paid")
        {'decisionType': 'SignalExternalWorkflowExecution',
         'signalExternalWorkflowExecutionDecisionAttributes': {'workflowId': 'A7', 'signalName': 'paid'}}
    """
    kind = "SignalExternalWorkflowExecution"
    return _decision(kind, more, workflowId=workflow_id, signalName=name, input=_text(input))


def cancel_external(workflow_id: str, **more: "Unpack[_ExternalAttributes]") -> Members:
    """Ask another run to cancel itself.

    Args:
        workflow_id: The other run's workflow id.
        **more: ``runId``, to mean one run and not whichever is open, and ``control``.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.cancel_external("A7")
        {'decisionType': 'RequestCancelExternalWorkflowExecution',
         'requestCancelExternalWorkflowExecutionDecisionAttributes': {'workflowId': 'A7'}}
    """
    return _decision("RequestCancelExternalWorkflowExecution", more, workflowId=workflow_id)


def complete(result: Json = None) -> Members:
    """End the run with success.

    Args:
        result: Its output, as JSON.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.complete({"paid": True})
        {'decisionType': 'CompleteWorkflowExecution',
         'completeWorkflowExecutionDecisionAttributes': {'result': '{"paid":true}'}}
    """
    return _decision("CompleteWorkflowExecution", result=_text(result))


def fail(reason: str | None = None, details: str | None = None) -> Members:
    """End the run with failure.

    Args:
        reason: What the tables show as its error.
        details: What the tables show as its cause.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.fail("Unpaid")
        {'decisionType': 'FailWorkflowExecution', 'failWorkflowExecutionDecisionAttributes': {'reason': 'Unpaid'}}
    """
    return _decision("FailWorkflowExecution", reason=reason, details=details)


def cancel(details: str | None = None) -> Members:
    """End the run as canceled, usually because that was asked for.

    Args:
        details: Text to keep in the history.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.cancel()
        {'decisionType': 'CancelWorkflowExecution', 'cancelWorkflowExecutionDecisionAttributes': {}}
    """
    return _decision("CancelWorkflowExecution", details=details)


def continue_as_new(input: Json = None, **more: "Unpack[_NextRunAttributes]") -> Members:
    """End the run, and start another with the same workflow id and an empty history.

    Args:
        input: The new run's input, as JSON. The old run's is not carried over.
        **more: ``executionStartToCloseTimeout`` and ``taskStartToCloseTimeout`` in whole seconds, ``taskList``,
            ``taskPriority``, ``childPolicy``, ``tagList``, ``lambdaRole`` and ``workflowTypeVersion``.

    Example:
        >>> from fdlsim.swf import decisions
        >>> decisions.continue_as_new({"page": 2})
        {'decisionType': 'ContinueAsNewWorkflowExecution',
         'continueAsNewWorkflowExecutionDecisionAttributes': {'input': '{"page":2}'}}
    """
    return _decision("ContinueAsNewWorkflowExecution", more, input=_text(input))
