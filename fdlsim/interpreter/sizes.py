"""The size of JSON values, for the quota. A large part that is handed from state to state is measured only once."""

from collections.abc import Iterable

from orjson import dumps

from fdlsim.common.values import Json

LARGE = 4096  # bytes from which looking a value up costs less than measuring it
_MOST_KEPT = 16
_MOST_KEYS = 16  # an object with more is measured whole


class Sizes:
    """Values are kept beside their sizes, so that nothing else can take their identities."""

    def __init__(self, inputs: Iterable[Json]) -> None:
        self._known: dict[int, tuple[int, Json]] = {}
        self._recent: list[int] = []  # those that may be forgotten
        self.largest_input = size = 0
        for each in inputs:  # the scenario holds these anyway
            if size >= LARGE or (size := len(dumps(each))) >= LARGE:  # after a large one, expect another
                size = self.by_parts(each)
                self._recent.clear()
            self.largest_input = max(self.largest_input, size)

    def by_parts(self, value: Json, depth: int = 3) -> int:
        """Return ``len(dumps(value))``. A tuple stands for an array."""
        known = self._known.get(id(value))
        if known is not None:
            return known[0]
        if type(value) is tuple:
            return 1 + sum([self.by_parts(each, depth) + 1 for each in value])
        if type(value) is dict and depth and 0 < len(value) <= _MOST_KEYS:
            # Usually what is large has been seen, and the rest can be measured in one go.
            size, rest = 0, value.copy()
            for key, each in value.items():
                if (known := self._known.get(id(each))) is not None:
                    size, rest[key] = size + known[0] - 1, 0
            if size and (others := len(dumps(rest))) < LARGE:
                return size + others
            return 1 + sum([len(dumps(key)) + 2 + self.by_parts(each, depth - 1) for key, each in value.items()])
        size = len(dumps(value))
        if size >= LARGE:
            if len(self._recent) == _MOST_KEPT:
                while self._recent:
                    del self._known[self._recent.pop()]
            self._known[id(value)] = size, value
            self._recent.append(id(value))
        return size
