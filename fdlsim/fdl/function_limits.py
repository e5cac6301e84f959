"""The limits that a template gives its functions: ``s.yaml``, ROS and Funcraft."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from fdlsim.common.errors import Problem
from fdlsim.common.values import Json, is_number, show
from fdlsim.fdl.document import Document, KeyPath
from fdlsim.fdl.edits import ABSENT, lookup
from fdlsim.fdl.functions import Declared, in_service

DEFAULT_TIMEOUT = 3  # seconds

# Where each field of a scenario's Function is written. Of two places, the later counts.
_IN_PROPS = {
    "timeout": "timeout",
    "instanceConcurrency": "instance_concurrency",
    "concurrencyConfig.reservedConcurrency": "concurrency",
    "provisionConfig.target": "provisioned",
    "provisionConfig.defaultTarget": "provisioned",
    "scalingConfig.minInstances": "provisioned",
    "asyncInvokeConfig.maxAsyncRetryAttempts": "async_retries",
    "asyncConfiguration.maxAsyncRetryAttempts": "async_retries",
}
_IN_FUNCTION = {
    "Timeout": "timeout",
    "InstanceConcurrency": "instance_concurrency",
    "AsyncConfiguration.MaxAsyncRetryAttempts": "async_retries",
}
_IN_CONFIG = {
    "ConcurrencyConfig": {"ReservedConcurrency": "concurrency"},
    "ProvisionConfig": {"Target": "provisioned", "DefaultTarget": "provisioned"},
    "AsyncInvokeConfig": {"MaxAsyncRetryAttempts": "async_retries"},
}
_LEAST = {"timeout": 1, "instance_concurrency": 1}
_MOST = {"timeout": 86_400, "async_retries": 8}


@dataclass
class _Function:
    name: str
    keys: list[str]  # by which other resources refer to it
    service: str | None = None
    limits: dict[str, float] = field(default_factory=dict)
    doubts: list[Problem] = field(default_factory=list)
    is_serviceless: bool = False


def declared_in(template: Document, fill: Callable[[Json], Json]) -> tuple[Declared, dict[str, list[Problem]]]:
    """Return a template's functions, and by function what could not be read. ``fill`` fills a value's placeholders."""
    reader = _Reader(template, fill)
    functions = [*reader.serverless_devs(), *reader.funcraft(), *reader.ros()]
    counts = Counter(function.name for function in functions)
    for function in functions:
        if function.service and counts[function.name] > 1:
            function.name = in_service(function.service, function.name)
    names = {key: function.name for function in functions for key in function.keys}
    serviceless = frozenset(function.name for function in functions if function.is_serviceless)
    declared = Declared({function.name: function.limits for function in functions}, names, serviceless)
    return declared, {function.name: function.doubts for function in functions}


class _Reader:
    def __init__(self, template: Document, fill: Callable[[Json], Json]) -> None:
        self._template, self._fill = template, fill

    def serverless_devs(self) -> Iterator[_Function]:
        for path in [*self._entries("resources"), *self._entries("services")]:
            component = str(self._at(*path, "component")).rpartition("/")[2].partition("@")[0]
            if component == "fc3":
                yield self._fc3(path)
            elif component == "fc" and isinstance(name := self._value(*path, "props", "function", "name"), str):
                function = _Function(name, [str(path[-1])], self._text(*path, "props", "service", "name"))
                yield self._with_limits(function, (*path, "props", "function"), _IN_PROPS)

    def _fc3(self, path: KeyPath) -> _Function:
        function = _Function(
            self._text(*path, "props", "functionName") or str(path[-1]), [str(path[-1])], is_serviceless=True
        )
        if self._at("extend") is ABSENT:
            function.limits["timeout"] = DEFAULT_TIMEOUT
        else:
            advice = f"State any limits that it gives {function.name} under functions in the scenario."
            function.doubts.append(
                Problem(self._template.place(("extend",)), f"the file that this extends is not read. {advice}")
            )
        if shared := self._text(*path, "extend", "name"):
            self._with_limits(function, ("template", shared), _IN_PROPS)
        return self._with_limits(function, (*path, "props"), _IN_PROPS)

    def funcraft(self) -> Iterator[_Function]:
        for service in self._of_type(("Resources",), "Aliyun::Serverless::Service"):
            for path in self._of_type(service, "Aliyun::Serverless::Function"):
                service_name, name = str(service[-1]), str(path[-1])
                function = _Function(name, [service_name + name], service_name, {"timeout": DEFAULT_TIMEOUT})
                yield self._with_limits(function, (*path, "Properties"), _IN_FUNCTION)

    def ros(self) -> Iterator[_Function]:
        for path in self._of_type(("Resources",), "ALIYUN::FC3::Function", "ALIYUN::FC::Function"):
            key, properties = str(path[-1]), (*path, "Properties")
            name, service = self._text(*properties, "FunctionName"), self._text(*properties, "ServiceName")
            function = _Function(name or key, [key], service, {"timeout": DEFAULT_TIMEOUT})
            self._with_limits(function, properties, _IN_FUNCTION)
            for kind, places in _IN_CONFIG.items():
                for config in self._of_type(("Resources",), f"ALIYUN::FC3::{kind}", f"ALIYUN::FC::{kind}"):
                    if self._refers_to(function, (*config, "Properties", "FunctionName")):
                        self._with_limits(function, (*config, "Properties"), places)
            yield function

    def _refers_to(self, function: _Function, path: KeyPath) -> bool:
        match self._value(*path):
            case {"Fn::GetAtt": [str(named), *_]} | {"Fn::GetAtt": str(named)} | str(named):
                key = named.removeprefix("!GetAtt ").removeprefix("${").removesuffix("}").partition(".")[0]
                return named == function.name or key in function.keys
        return False

    def _with_limits(self, function: _Function, path: KeyPath, places: Mapping[str, str]) -> _Function:
        for place, limit in places.items():
            where = (*path, *place.split("."))
            value = self._value(*where)
            if value is ABSENT or value is None:
                continue
            number = int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 10 else value
            if is_number(number) and not number % 1 and _LEAST.get(limit, 0) <= number <= _MOST.get(limit, 10**6):
                function.limits[limit] = int(number)
            else:
                function.limits.pop(limit, None)
                advice = f"State functions.{function.name}.{limit} in the scenario."
                message = f"{place} is {show(value)}, which fdlsim cannot read as a limit, so none applies. {advice}"
                function.doubts.append(Problem(self._template.place(where), message))
        return function

    def _at(self, *path: str | int) -> Json:
        return lookup(self._template.value, path)

    def _value(self, *path: str | int) -> Json:
        """Return a value with its placeholders filled. ROS's references to a parameter are placeholders too."""
        match value := self._at(*path):
            case {"Ref": str(name)}:
                value = f"${{{name}}}"
            case {"Fn::Sub": str(text)}:
                value = text
            case str() if value.startswith("!Ref "):
                value = f"${{{value.removeprefix('!Ref ')}}}"
        return self._fill(value.removeprefix("!Sub ")) if isinstance(value, str) else value

    def _text(self, *path: str | int) -> str | None:
        value = self._value(*path)
        return value if isinstance(value, str) else None

    def _entries(self, *path: str | int) -> list[KeyPath]:
        value = self._at(*path)
        return [(*path, key) for key in value] if isinstance(value, dict) else []

    def _of_type(self, path: KeyPath, *types: str) -> list[KeyPath]:
        return [entry for entry in self._entries(*path) if self._at(*entry, "Type") in types]
