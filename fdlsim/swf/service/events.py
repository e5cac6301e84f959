"""History events, and the payloads in them."""

from typing import Any, cast

import orjson

from fdlsim.common.values import Json
from fdlsim.swf.service.errors import Members
from fdlsim.swf.service.rules import attributes_key


def decode(text: str | None) -> Json:
    """SWF's payloads are text. Return the JSON that one holds, or else the text itself."""
    try:
        return None if text is None else orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


class Event(dict[str, Any]):
    """An event of a run's history: the dict that SWF sends, with shortcuts. ``eventTimestamp`` is seconds since 1970.

    Attributes:
        name: What it is about: an activity type, function, child's workflow type, timer, marker or signal. Else None.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim import swf
        >>> from fdlsim.swf import decisions
        >>> def describe(task):
        ...     first = task.events[0]
        ...     yield decisions.complete([first.id, first.type, first.payload])
        >>> fs.run(fs.Scenario(swf.Decider(describe), input={"sku": "A7"})).output
        [1, 'WorkflowExecutionStarted', {'sku': 'A7'}]
    """

    __slots__ = ("name",)

    name: str | None

    @property
    def type(self) -> str:
        """Its ``eventType``, such as ``"ActivityTaskCompleted"``."""
        return cast(str, self["eventType"])

    @property
    def id(self) -> int:
        """Its ``eventId``, which counts from 1."""
        return cast(int, self["eventId"])

    @property
    def attributes(self) -> Members:
        """The attributes of its own type, such as ``activityTaskCompletedEventAttributes``."""
        return cast(Members, self[attributes_key(self.type, "Event")])

    @property
    def payload(self) -> Json:
        """Its ``result``, ``input`` or ``details``, read as JSON if it is that. None if it has none."""
        attributes = self.attributes
        return decode(next((attributes[key] for key in ("result", "input", "details") if key in attributes), None))
