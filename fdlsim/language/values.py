"""JSON values: checking, copying and measuring them."""

import math

import orjson

from fdlsim.language.model import Json

# Without these, orjson would quietly turn dates and dataclasses into text and objects.
_STRICT = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_SERIALIZE_NUMPY


def encode(value: object) -> bytes:
    """Return compact UTF-8 JSON, which is what the size quotas measure. Raise ValueError if ``value`` is not JSON."""
    try:
        text = orjson.dumps(value, None, _STRICT)
    except TypeError as error:
        raise ValueError(f"not JSON ({error})") from None
    if text.find(b"null") >= 0 and not _finite(value):  # orjson writes NaN as null
        raise ValueError("not JSON (it holds NaN or infinity)")
    return text


def copy(value: Json) -> Json:
    """Return a deep copy of a value that is known to be JSON."""
    return orjson.loads(orjson.dumps(value))


def _finite(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_finite, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_finite, value))
    if hasattr(value, "tolist"):
        return _finite(value.tolist())
    return not isinstance(value, float) or math.isfinite(value)
