"""SWF's faults. Their wording is kept, since client libraries match on it."""

from typing import Any

# A request, a response or an event's attributes, with SWF's own member names.
Members = dict[str, Any]


class Fault(Exception):
    """A refusal, which boto3 turns into a ClientError with this code."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message


class Refused(Fault):
    """A fault to a caller, and a ``cause`` in a ...Failed event to a decider."""

    def __init__(self, cause: str, code: str = "", message: str = "") -> None:
        super().__init__(code, message)
        self.cause = cause


def invalid(message: str) -> Fault:
    return Fault("ValidationException", message)


def invalid_token() -> Fault:
    return invalid("Invalid token")


def unknown(message: str) -> Fault:
    return Fault("UnknownResourceFault", message)


def present(**members: Any) -> Members:
    """Return the members that have a value."""
    return {name: value for name, value in members.items() if value is not None}
