"""The size quota. A large part of a value that is handed from state to state is measured only once."""

from collections.abc import Iterable
from typing import Final

from orjson import dumps

from fdlsim.common.errors import QuotaExceeded
from fdlsim.common.values import Json

LARGE: Final = 4096  # bytes from which looking a value up costs less than measuring it
_MOST_RECENT: Final = 16
_MOST_KEYS: Final = 16  # an object with more is measured whole


class Sizes:
    """Knows the large parts of the scenario's inputs, and those that it has met lately."""

    def __init__(self, inputs: Iterable[Json]) -> None:
        # Each value is kept beside its size, so that nothing else can take its identity.
        self._known: dict[int, tuple[int, Json]] = {}
        self._recent: list[int] = []  # those that may be forgotten
        size = 0
        for each in inputs:
            if size < LARGE:  # after a large one, expect another
                size = len(dumps(each))
            if size >= LARGE:
                size = self.by_parts(each)
                self._recent.clear()  # the scenario holds them anyway

    def by_parts(self, value: Json, depth: int = 3) -> int:
        """Return ``len(dumps(value))``. A tuple stands for an array."""
        known = self._known.get(id(value))
        if known is not None:
            return known[0]
        if isinstance(value, tuple):
            return 1 + sum([self.by_parts(each, depth) + 1 for each in value])
        if isinstance(value, dict) and depth and 0 < len(value) <= _MOST_KEYS:
            return self._of_object(value, depth)
        size = len(dumps(value))
        if size >= LARGE:
            self._keep(value, size)
        return size

    def _of_object(self, value: dict[str, Json], depth: int) -> int:
        # Usually what is large has been seen, and the rest can be measured in one go, with a 0 in its place.
        seen, rest = 0, value.copy()
        for key, each in value.items():
            known = self._known.get(id(each))
            if known is not None:
                seen += known[0] - len("0")
                rest[key] = 0
        if seen and (others := len(dumps(rest))) < LARGE:
            return seen + others
        return 1 + sum([len(dumps(key)) + len(":,") + self.by_parts(each, depth - 1) for key, each in value.items()])

    def _keep(self, value: Json, size: int) -> None:
        if len(self._recent) == _MOST_RECENT:
            while self._recent:
                del self._known[self._recent.pop()]
        self._known[id(value)] = size, value
        self._recent.append(id(value))


class SizeCheck:
    """Holds one thing, such as a state's output, to the quota. ``allowance`` is bytes that do not count."""

    def __init__(self, sizes: Sizes, limit: int, code: str, subject: str, allowance: int) -> None:
        self.limit = limit
        self._sizes = sizes
        self._code = code
        self._subject = subject
        self._allowance = allowance
        self._last_size = 0  # a guess at the next
        self._last_passed = object()

    def passed(self, value: Json) -> Json:
        """Return the value, or raise QuotaExceeded."""
        if value is self._last_passed:
            return value
        try:
            self._last_size = len(dumps(value)) if self._last_size < LARGE else self._sizes.by_parts(value)
        except TypeError:
            raise QuotaExceeded(f"{self._subject} is nested too deep", self._code) from None
        size = self._last_size - self._allowance
        if size > self.limit:
            raise QuotaExceeded(f"{self._subject} is {size:,} bytes, over the quota of {self.limit:,}", self._code)
        self._last_passed = value
        return value
