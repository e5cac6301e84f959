"""The shapes of decisions, for Python deciders, which run without botocore. A test holds them to botocore's model."""

from typing import Any

from fdlsim.common.errors import did_you_mean
from fdlsim.swf.service.errors import Members, invalid
from fdlsim.swf.service.quotas import MOST_DATA
from fdlsim.swf.service.rules import attributes_key, check_decision, check_order

_RUN = "input executionStartToCloseTimeout taskList taskPriority taskStartToCloseTimeout childPolicy tagList lambdaRole"
_WRITTEN = {
    "ScheduleActivityTask": (
        "activityType activityId",
        "control input taskList taskPriority heartbeatTimeout "
        "scheduleToCloseTimeout scheduleToStartTimeout startToCloseTimeout",
    ),
    "RequestCancelActivityTask": ("activityId", ""),
    "StartTimer": ("timerId startToFireTimeout", "control"),
    "CancelTimer": ("timerId", ""),
    "RecordMarker": ("markerName", "details"),
    "CompleteWorkflowExecution": ("", "result"),
    "FailWorkflowExecution": ("", "reason details"),
    "CancelWorkflowExecution": ("", "details"),
    "ContinueAsNewWorkflowExecution": ("", f"workflowTypeVersion {_RUN}"),
    "StartChildWorkflowExecution": ("workflowType workflowId", f"control {_RUN}"),
    "SignalExternalWorkflowExecution": ("workflowId signalName", "runId input control"),
    "RequestCancelExternalWorkflowExecution": ("workflowId", "runId control"),
    "ScheduleLambdaFunction": ("id name", "control input startToCloseTimeout"),
}
# The members that each decision needs, and all that it takes.
MEMBERS = {kind: (needs.split(), f"{needs} {takes}".split()) for kind, (needs, takes) in _WRITTEN.items()}
CHILD_POLICIES = ("TERMINATE", "REQUEST_CANCEL", "ABANDON")

_STRUCTURES = {"activityType": {"name", "version"}, "workflowType": {"name", "version"}, "taskList": {"name"}}
_LONGEST = dict.fromkeys(("input", "result", "details", "control"), MOST_DATA) | {"lambdaRole": 1600}
_LONGEST |= dict.fromkeys(("name", "runId", "workflowTypeVersion"), 64)


def checked(decisions: Any) -> list[tuple[str, Members]]:
    """Return the type and the attributes of each decision, or raise the Fault with which SWF would refuse the list."""
    check_order(decisions)
    return [_checked(decision) for decision in decisions]


def _checked(decision: Any) -> tuple[str, Members]:
    kind = decision.get("decisionType") if isinstance(decision, dict) else None
    if not isinstance(kind, str):
        raise invalid(f"{decision!r:.80} is not a decision. Make one with swf.decisions")
    if kind not in MEMBERS:
        raise invalid(f"there is no decisionType {kind!r}.{did_you_mean(kind, MEMBERS)}")
    key, (needs, takes) = attributes_key(kind, "Decision"), MEMBERS[kind]
    attributes = decision.get(key, {})
    if not isinstance(attributes, dict) or len(decision) > 1 + (key in decision):
        raise invalid(f"{kind} takes its attributes as a dict under {key!r}, and nothing else")
    for member in needs:
        if not attributes.get(member):
            raise invalid(f"{kind} needs {member}")
    for member, value in attributes.items():
        if member not in takes:
            raise invalid(f"{kind} has no attribute {member!r}.{did_you_mean(member, takes)}")
        if expected := _expected(member, value):
            raise invalid(f"{kind}'s {member} is {value!r:.60}, but must be {expected}")
    check_decision(kind, attributes)
    return kind, dict(attributes)


def _expected(member: str, value: Any) -> str | None:
    """Say what a value should have been, unless it is that."""
    if member in _STRUCTURES:
        keys = _STRUCTURES[member]
        fits = isinstance(value, dict) and value.keys() == keys and all(_is_text(each) for each in value.values())
        return None if fits else f"a dict of {' and '.join(sorted(keys))}, as text"
    if member == "tagList":
        fits = isinstance(value, list) and len(value) <= 5 and all(map(_is_text, value))
        return None if fits else "a list of at most 5 strings"
    if member == "childPolicy":
        return None if value in CHILD_POLICIES else f"one of {', '.join(CHILD_POLICIES)}"
    longest = _LONGEST.get(member, 256)
    return None if _is_text(value, longest) else f"text of at most {longest:,} characters"


def _is_text(value: Any, longest: int = 256) -> bool:
    return isinstance(value, str) and len(value) <= longest
