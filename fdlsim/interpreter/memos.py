"""Results that are worked out once for all the executions that share their data.

Mocks and listed inputs mostly hand the very same objects to execution after execution, and JSON values never change.
So the identities of the objects that a result was made from are enough to find it again.
"""

from typing import Final

from fdlsim.common.values import Json

_FEW_ENTRIES: Final = 32
_MOST_INPUTS: Final = 1000


def room_for(inputs: int) -> int:
    """Return how many results to remember where executions cycle through so many inputs."""
    return _FEW_ENTRIES + 2 * inputs if inputs <= _MOST_INPUTS else _FEW_ENTRIES


class Entry:
    """A result and its sources, which are kept so that nothing else can take their identities."""

    def __init__(self, sources: list[Json], result: Json) -> None:
        self.sources = sources
        self.result = result

    def is_from(self, sources: list[Json]) -> bool:
        if len(sources) != len(self.sources):
            return False
        for position, source in enumerate(sources):  # noqa: SIM110 (mypyc makes the loop quicker than `all`)
            if source is not self.sources[position]:
                return False
        return True


class Memo:
    """Holds ``room`` results. If it fills up before it has been of as much use, it no longer ``pays``."""

    def __init__(self, room: int) -> None:
        self.pays = room > 0
        self._room = room
        self._entries: dict[int, Entry] = {}
        self._hits = 0

    def find(self, sources: list[Json]) -> Entry | None:
        entry = self._entries.get(_digest(sources))
        if entry is None or not entry.is_from(sources):
            return None
        self._hits += 1
        return entry

    def keep(self, sources: list[Json], result: Json) -> Json:
        """Remember a result, and return it."""
        if len(self._entries) == self._room:
            self.pays = self._hits >= self._room
            self._entries.clear()
            self._hits = 0
        self._entries[_digest(sources)] = Entry(sources, result)
        return result


def _digest(sources: list[Json]) -> int:
    digest = 0
    for source in sources:
        digest = (digest >> 1) ^ id(source)
    return digest
