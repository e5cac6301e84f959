"""What SWF's prose asks of names, durations and decision lists, beyond the shapes in botocore's model."""

import math
import re
from collections.abc import Sequence
from typing import Any

from fdlsim.swf.service.errors import Members, invalid
from fdlsim.swf.service.quotas import YEAR

CLOSING = tuple(f"{verb}WorkflowExecution" for verb in ("Complete", "Fail", "Cancel", "ContinueAsNew"))

_FORBIDDEN = re.compile(r"[:/|\x00-\x1f\x7f-\x9f]|\Aarn\Z")
_WHOLE = re.compile(r"[0-9]{1,8}")
_PRIORITY = re.compile(r"[-+]?[0-9]{1,10}")
_IDS = {"workflowId", "activityId", "timerId", "id"}


def attributes_key(name: str, suffix: str) -> str:
    """Return the member that holds the attributes of a ``"Decision"`` or an ``"Event"``."""
    return f"{name[:1].lower()}{name[1:]}{suffix}Attributes"


def seconds_of(duration: str | None) -> float:
    return math.inf if duration in (None, "", "NONE") else float(duration or 0)


def check_name(member: str, value: str) -> None:
    if _FORBIDDEN.search(value):
        raise invalid(f"{member} is {value!r}, but must not contain ':', '/', '|' or a control character, nor be 'arn'")


def check_whole(member: str, value: str, least: int, most: int, *, or_none: bool) -> None:
    if not (or_none and value == "NONE") and not (_WHOLE.fullmatch(value) and least <= int(value) <= most):
        allowed = f"a whole number from {least} to {most}" + ", or NONE" * or_none
        raise invalid(f"{member} is {value!r}, but must be {allowed}")


def check_members(members: Members) -> None:
    """Check the ids, task lists, durations and priorities of a request or a decision, each known by its name."""
    for member, value in members.items():
        if not value:
            continue
        if member in _IDS:
            check_name(member, value)
        elif member in ("taskList", "defaultTaskList"):
            check_name(f"{member}.name", value["name"])
        elif member.endswith("xecutionStartToCloseTimeout"):
            check_whole(member, value, 0, YEAR, or_none=False)
        elif member.endswith("Timeout"):
            check_whole(member, value, 0, 99_999_999, or_none=member != "startToFireTimeout")
        elif member.endswith("Priority") and not (_PRIORITY.fullmatch(value) and -(2**31) <= int(value) < 2**31):
            raise invalid(f"{member} is {value!r}, but must be a whole number that fits 32 bits")


def check_order(decisions: Sequence[Any]) -> None:
    if any(isinstance(each, dict) and each.get("decisionType") in CLOSING for each in decisions[:-1]):
        raise invalid("Close must be last decision in list")


def check_decision(kind: str, attributes: Members) -> None:
    check_members(attributes)
    if kind == "ScheduleLambdaFunction" and attributes.get("startToCloseTimeout"):
        check_whole("startToCloseTimeout", attributes["startToCloseTimeout"], 1, 900, or_none=False)
