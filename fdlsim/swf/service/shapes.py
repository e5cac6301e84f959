"""Checks a request against botocore's model, as the service does. botocore itself leaves out maximums and enums."""

import functools
from collections.abc import Iterator
from typing import Any

from fdlsim.common.extras import require
from fdlsim.swf.service.errors import Fault, Members, invalid

_TYPES: dict[str, tuple[type, ...]] = {
    "structure": (dict,),
    "list": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "long": (int,),
    "timestamp": (int, float),
}


@functools.cache
def service_model() -> Any:
    require("boto3", "swf")
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    return ServiceModel(Loader().load_service_model("swf", "service-2"), "swf")


def check_request(operation: str, request: Members) -> None:
    """Raise the Fault for a malformed request. Members that are null or unknown are removed."""
    problems = list(_problems(service_model().operation_model(operation).input_shape, request, ""))
    if problems:
        count = f"{len(problems)} validation error{'s' * (len(problems) > 1)}"
        raise invalid(f"{count} detected: {'; '.join(problems)}")


def _problems(shape: Any, value: Any, path: str) -> Iterator[str]:
    if type(value) not in _TYPES[shape.type_name]:
        raise Fault("SerializationException", f"Expected a {shape.type_name} at '{path}', found {value!r:.60}")
    if shape.type_name == "structure":
        for name in [name for name, member in value.items() if member is None or name not in shape.members]:
            del value[name]
        for name, member in reversed(shape.members.items()):  # the order in which SWF lists them
            inner = f"{path}.{name}" if path else name
            if name in value:
                yield from _problems(member, value[name], inner)
            elif name in shape.required_members:
                yield f"Value null at '{inner}' failed to satisfy constraint: Member must not be null"
        return
    if broken := _broken_constraint(shape.metadata, value):
        yield f"Value '{str(value)[:300]}' at '{path}' failed to satisfy constraint: Member must {broken}"
    if shape.type_name == "list":
        for position, entry in enumerate(value, 1):
            yield from _problems(shape.member, entry, f"{path}.{position}.member")


def _broken_constraint(limits: Members, value: Any) -> str | None:
    noun, size = ("length", len(value)) if isinstance(value, str | list) else ("value", value)
    if size < limits.get("min", size):
        return f"have {noun} greater than or equal to {limits['min']}"
    if size > limits.get("max", size):
        return f"have {noun} less than or equal to {limits['max']}"
    if "enum" in limits and value not in limits["enum"]:
        return f"satisfy enum value set: [{', '.join(limits['enum'])}]"
    return None
