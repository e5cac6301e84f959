"""Which Function Compute function each task calls, and how."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fdlsim.common.values import Json, show
from fdlsim.expressions import tree
from fdlsim.fdl.model import Request

_ARN = re.compile(r'(?:services/(?P<service>[^/]+?)(?:\.[\w-]+)?/)?functions/(?P<name>[^/"]+)')
_FUNCRAFT_REF = re.compile(r'(?:!Ref |!GetAtt |"Ref": ?")(?P<service>[^/"]+)/(?P<name>[^/".]+)')
# The ways in which Serverless Devs and ROS refer to another resource of a template.
_RESOURCE = re.compile(
    r"\$\{\s*(?:resources\.)?([^.{}\s]+)[^{}]*\}|!(?:Ref|GetAtt) ([^.]+).*|\{\"(?:Ref|Fn::GetAtt)\": ?\[?\"([^\".]+).*"
)


@dataclass(frozen=True)
class Declared:
    """The functions of the template that a flow came from.

    Attributes:
        limits: By each function's name, the fields of a scenario's ``Function``.
        names: By each function's key in the template, its name.
        serviceless: Those of Function Compute 3, which an ARN with a service cannot mean.
    """

    limits: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    serviceless: frozenset[str] = frozenset()


class FunctionCall(NamedTuple):
    """A task's call of a function. One that is not ``awaited`` is over, for the flow, once it has been accepted."""

    function: str
    is_async: bool = False
    awaited: bool = True


def function_calls(requests: Mapping[str, Request], declared: Declared) -> dict[str, FunctionCall]:
    """Return the call of each task that makes one. A function whose ARN is computed is named after its task."""
    named = {task: _named(task, request, declared) for task, request in requests.items() if request.service == "FC"}
    services = Counter(name for service, name in set(named.values()) if service)
    calls = {}
    for task, (service, name) in named.items():
        if service and (
            services[name] > 1 or name in declared.serviceless or in_service(service, name) in declared.limits
        ):
            name = in_service(service, name)
        request = requests[task]
        written = _constant(request, "invocationType") or _constant(request, "InvocationType")
        is_async = str(written).casefold() == "async" or request.mode == "WaitForSystemCallback"
        calls[task] = FunctionCall(name, is_async, awaited=not is_async or request.mode != "RequestComplete")
    return calls


def in_service(service: str, name: str) -> str:
    """Name a function that shares its name with one of another service, as Function Compute 3 does."""
    return f"{service}${name}"


def _named(task: str, request: Request, declared: Declared) -> tuple[str | None, str]:
    """Return the service, if there is one, and the function."""
    written = _constant(request, "resourceArn") or request.action
    arn = (written if isinstance(written, str) else show(written)).strip()
    match = _ARN.search(arn) or _FUNCRAFT_REF.search(arn)
    service, name = (match["service"], match["name"]) if match else (None, arn)
    if resource := _RESOURCE.fullmatch(name):
        key = resource[resource.lastindex or 0]
        return service, declared.names.get(key, name if match else key)
    return service, name if match or name in declared.limits else task


def _constant(request: Request, key: str) -> Json:
    match request.parameters.tree:
        case tree.Literal(dict(parameters)):
            return parameters.get(key)
        case tree.Object(keys, operands) if key in keys:
            return getattr(operands[keys.index(key)], "value", None)
    return None
