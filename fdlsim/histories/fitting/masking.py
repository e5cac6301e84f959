"""Blanking out what a recorded payload holds beyond what decides a run. Lengths and sizes stay as they were."""

import base64
import re
from collections import Counter
from collections.abc import Collection, Iterable

import orjson

from fdlsim.checks.deciding import Needed, OfObject, deciding_parts
from fdlsim.checks.tracing import Decoded, Step
from fdlsim.common import limits
from fdlsim.common.values import Json, depth, encode
from fdlsim.scenario.activities import as_script
from fdlsim.scenario.scales import formula_of
from fdlsim.scenario.scenario import Scenario

# A stand-in for each length in UTF-8. Punctuation stays, so that `split` gives as many parts as it did.
_STAND_INS = {1: "x", 2: "ø", 3: "某", 4: "🔒"}
_TELLING = re.compile(r"[0-9A-Za-z]|[^\x00-\x7f]")
_SERIAL_DIGITS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


class Masker:
    """Masks the payloads of a scenario's flows. Keys may be data too, so only those that a flow names stay."""

    def __init__(self, scenario: Scenario) -> None:
        children = {
            task: entry.flow for task, mock in scenario.activities.items() for entry in as_script(mock) if entry.flow
        }
        scales = [
            (task, formula_of(entry.scale).tree)
            for task in scenario.requests
            for entry in scenario.script(task)
            if isinstance(entry.scale, str)
        ]
        self._needed = deciding_parts(scenario.flows[0], children, scales)
        self._flows_text = "".join(encode(flow.definition).decode() for flow in scenario.flows)
        self._flows_text += " ".join(mock.scale for mock in scenario.mocks if isinstance(mock.scale, str))
        self._aliases: dict[str, str] = {}
        self._aliases_by_size: Counter[int] = Counter()

    def masked(self, value: Json, task: str | None) -> Json:
        """Mask a task's raw result, or with None an input."""
        return self._value(value, self._needed.get(task, ()))

    def _value(self, value: Json, needed: Collection[Needed]) -> Json:
        if any(_wants_all_of(value, each) for each in needed):
            return value
        if isinstance(value, dict):
            return self._object(value, needed)
        if isinstance(value, list):
            return [self._value(each, _inside(needed, None, k, k - len(value))) for k, each in enumerate(value)]
        if isinstance(value, str):
            return self._text(value, needed)
        if isinstance(value, bool):
            return False
        return orjson.loads(re.sub(rb"[0-9]", b"1", orjson.dumps(value)))

    def _object(self, value: dict[str, Json], needed: Collection[Needed]) -> Json:
        of_every_key = [each for each in needed if each.path[:1] in ((), (None,))]
        keys_decide = any(each.of_object is not OfObject.NAMED_KEYS for each in of_every_key)
        # A search of an object looks at its keys, and not at what they hold.
        deeper = [each for each in needed if each.path != (None,) or each.of_object is OfObject.ALL]
        return {
            key if keys_decide or _inside(deeper, key) else self._key(key): self._value(
                each, _inside(deeper, None, key)
            )
            for key, each in value.items()
        }

    def _key(self, key: str) -> str:
        """One key has one alias everywhere, so that merging objects gives the size that it did."""
        if key not in self._aliases:
            self._aliases[key] = key if key in self._flows_text else self._new_alias(len(key.encode()))
        return self._aliases[key]

    def _new_alias(self, size: int) -> str:
        while True:
            self._aliases_by_size[size] += 1
            serial, alias = self._aliases_by_size[size], ""
            while serial:
                serial, digit = divmod(serial - 1, len(_SERIAL_DIGITS))
                alias = _SERIAL_DIGITS[digit] + alias
            if (alias := alias.rjust(size, "_")) not in self._flows_text:
                return alias

    def _text(self, text: str, needed: Collection[Needed]) -> str:
        """Text that holds JSON or Base64 is masked within, so that a flow can still decode it."""
        try:
            return self._json_text(text, _inside(needed, Decoded.JSON))
        except ValueError:
            pass
        if "fromBase64" in self._flows_text:
            try:
                decoded = base64.b64decode(text, validate=True).decode()
            except ValueError:
                pass
            else:
                return base64.b64encode(self._value(decoded, _inside(needed, Decoded.BASE64)).encode()).decode()
        return _TELLING.sub(lambda match: "1" if match[0] in "0123456789" else _STAND_INS[len(match[0].encode())], text)

    def _json_text(self, text: str, needed: Collection[Needed]) -> str:
        parsed = orjson.loads(text)
        if depth(parsed) > limits.NESTING:
            raise ValueError("too deep for a flow to decode")
        return orjson.dumps(self._value(parsed, needed)).ljust(len(text.encode())).decode()


def _wants_all_of(value: Json, needed: Needed) -> bool:
    return not needed.path and (needed.of_object is OfObject.ALL or not isinstance(value, dict))


def _inside(needed: Iterable[Needed], *steps: Step) -> list[Needed]:
    """Return what is needed within the part that any of these steps leads to."""
    return [each._replace(path=each.path[1:]) for each in needed if each.path and each.path[0] in steps]
