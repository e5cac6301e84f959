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
    """An event as SWF sends it, with shortcuts. ``eventTimestamp`` is in seconds since 1970.

    Attributes:
        name: What it is about: an activity type, function, child's workflow type, timer, marker or signal. Else None.
    """

    __slots__ = ("name",)

    name: str | None

    @property
    def type(self) -> str:
        return cast(str, self["eventType"])

    @property
    def id(self) -> int:
        return cast(int, self["eventId"])

    @property
    def attributes(self) -> Members:
        return cast(Members, self[attributes_key(self.type, "Event")])

    @property
    def payload(self) -> Json:
        """Its ``result``, ``input`` or ``details``, read as JSON if it is that. None if it has none."""
        attributes = self.attributes
        return decode(next((attributes[key] for key in ("result", "input", "details") if key in attributes), None))
