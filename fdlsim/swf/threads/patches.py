"""Replacing attributes of other libraries for as long as anyone needs that."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

# An object, the name of one of its attributes, and what is to stand there.
Replacement = tuple[Any, str, Any]


class Patches:
    """Applied by the first user, and undone when the last has finished."""

    def __init__(self, replacements: Callable[[], Iterable[Replacement]]) -> None:
        self._replacements, self._users = replacements, 0
        self._applied: list[tuple[Any, str, Any, Any]] = []
        self._lock = threading.RLock()

    def use(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                for replacement in self._replacements():
                    self.replace(*replacement)

    def replace(self, owner: Any, name: str, new: Any) -> None:
        self._applied.append((owner, name, getattr(owner, name), new))
        setattr(owner, name, new)

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            while self._applied and not self._users:
                owner, name, old, new = self._applied.pop()
                if getattr(owner, name, None) is new:  # else someone has patched it since, and will put ours back
                    setattr(owner, name, old)
