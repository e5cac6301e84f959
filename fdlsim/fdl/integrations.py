"""What each service's function or child flow receives, and how its result reaches the flow."""

from collections.abc import Callable, Mapping

import orjson

from fdlsim.common.values import Json
from fdlsim.fdl.model import TaskMode

Payload = Callable[[Json, Json], Json]
Wrap = Callable[[Json], Json]

# Services that are not listed may take any mode, as far as is known.
TASK_MODES: Mapping[str, tuple[TaskMode, ...]] = {
    **dict.fromkeys(("MNS", "EVENTBRIDGE", "HTTP"), ("RequestComplete", "WaitForCustomCallback")),
    "OSS": ("RequestComplete",),
}
REQUIRED_PARAMETERS: Mapping[str, tuple[str, ...]] = {
    "FC:INVOKEFUNCTION": ("resourceArn", "invocationType"),
    "HTTP:REQUEST": ("url", "method"),
    "FNF:STARTEXECUTION": ("resourceArn",),
}
_PAYLOAD_KEYS = {
    "FC:INVOKEFUNCTION": "body",
    "HTTP:REQUEST": "body",
    "FNF:STARTEXECUTION": "input",
    "MNS:SENDMESSAGE": "message",
}
_NOTHING: Json = {}


def unwrapped(returned: Json) -> Json:
    return returned


def under_body(returned: Json) -> Json:
    return {"Body": returned}


def as_http_response(returned: Json) -> Json:
    return {"Header": _NOTHING, "Code": 200, "Body": returned if type(returned) is str else _json_text(returned)}


def _json_text(value: Json) -> str:
    return orjson.dumps(value).decode()


def whole_request(parameters: Json, state_input: Json) -> Json:
    return parameters


def payload_for(action: str) -> Payload:
    key = _PAYLOAD_KEYS.get(action.upper())
    return whole_request if key is None else lambda parameters, state_input: parameters.get(key, _NOTHING)


def wrap_for(action: str, mode: TaskMode, parameters: Mapping[str, Json]) -> Wrap:
    """Choose the wrapping. ``parameters`` is as written, and names a child flow where it is constant."""
    if mode == "WaitForCustomCallback":
        return unwrapped
    match action.upper():
        case "FC:INVOKEFUNCTION":
            return under_body
        case "HTTP:REQUEST":
            return as_http_response
        case "FNF:STARTEXECUTION" if mode == "RequestComplete":
            receipt = {
                "FlowName": str(parameters.get("resourceArn", "simulated")).rpartition("/")[2],
                "ExecutionName": parameters.get("executionName", "simulated"),
                "RequestID": "simulated",
            }
            return lambda returned: {**receipt, **returned} if isinstance(returned, dict) else returned
    return unwrapped
