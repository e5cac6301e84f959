"""What to lay over a flow's diagram: one execution's path, traffic and failures, or coverage."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Tone = Literal["plain", "unused", "good", "troubled", "bad"]
# A way out of a state: its name, then "next", "option" or "catch", and the position of the option or rule.
Way = tuple[str, str, int]


class Mark(NamedTuple):
    tone: Tone = "plain"
    lines: tuple[str, ...] = ()
    weight: float = 0  # from 0 to 1, for the width of an edge


@dataclass(frozen=True)
class Marks:
    """``rest`` is the mark of whatever is not listed, and ``key`` says what each tone means."""

    states: dict[str, Mark] = field(default_factory=dict)
    ways: dict[Way, Mark] = field(default_factory=dict)
    rest: Mark = field(default_factory=Mark)
    caption: tuple[str, ...] = ()
    key: dict[Tone, str] = field(default_factory=dict)

    def state(self, name: str) -> Mark:
        return self.states.get(name, self.rest)

    def way(self, way: Way) -> Mark:
        return self.ways.get(way, self.rest)
