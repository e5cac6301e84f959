"""A finding as a report lists it, and telling when two are the same weakness."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, get_args

from fdlsim.checks.findings import Finding, Severity

Item = TypeVar("Item")
_MORE = re.compile(r" (?:and|or) (\d[\d,]*) more\b")
_FIGURE = re.compile(
    r"'[^'\s]*'|(?P<figure>(?<![\w.])\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?(?:%| (?:ms|s|min|hours|days)\b)?)"
)


class Group(NamedTuple):
    """The states that a finding stands for, as in "'A', 'B' and 3 more"."""

    named: frozenset[str] = frozenset()
    unnamed: int = 0

    @classmethod
    def of(cls, message: str, states: Iterable[str]) -> "Group":
        claim = message.partition(", as when ")[0]  # what follows is only an example
        named = (name for name in states if name in claim and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", claim))
        more = _MORE.search(claim)
        return cls(frozenset(named), int(more[1].replace(",", "")) if more else 0)

    @property
    def size(self) -> int:
        return len(self.named) + self.unnamed


@dataclass(frozen=True, eq=False)
class Entry:
    """A finding, with all that a report shows of it. Its ``example`` has become ``run``.

    Attributes:
        flow: The name of the flow that it is in, if it is in one.
        source: The text of its line.
        scenario: The scenario file under which it was found, if any.
        run: The story of the execution that shows it, if one does.
    """

    finding: Finding
    flow: str = ""
    source: str = ""
    scenario: str | None = None
    run: str = ""
    group: Group = field(default_factory=Group)

    @property
    def rank(self) -> int:
        """Its severity as a number, from 0 for an error."""
        return get_args(Severity).index(self.finding.severity)

    @property
    def fails(self) -> bool:
        return self.finding.severity != "info"


def without_figures(text: str) -> str:
    """Return what stays of a sentence when its numbers change. Those in names count as words."""
    return _FIGURE.sub(lambda match: "#" if match["figure"] else match[0], text.strip())


def paired(
    old: Sequence[Item], new: Sequence[Item], *keys: Callable[[Item], Hashable]
) -> tuple[list[tuple[Item, Item]], list[Item], list[Item]]:
    """Pair items one to one, by each key in turn. Return the pairs, and the old and the new that are left."""
    pairs = []
    old, new = list(old), list(new)
    for key in keys:
        waiting: defaultdict[Hashable, deque[Item]] = defaultdict(deque)
        for item in old:
            waiting[key(item)].append(item)
        left = []
        for item in new:
            if alike := waiting[key(item)]:
                pairs.append((alike.popleft(), item))
            else:
                left.append(item)
        old, new = [item for alike in waiting.values() for item in alike], left
    return pairs, old, new


def distinct(reviews: Iterable[Sequence[Entry]]) -> list[Entry]:
    """Join several reviews, the worst first. Of a weakness that more than one found, the worst case is kept."""
    kept: defaultdict[Hashable, list[Entry]] = defaultdict(list)
    for review in reviews:
        by_spot: defaultdict[Hashable, list[Entry]] = defaultdict(list)
        for entry in review:
            by_spot[entry.finding.place, entry.finding.code, entry.finding.state].append(entry)
        for spot, entries in by_spot.items():
            pairs, earlier, later = paired(kept[spot], entries, _gist, lambda each: without_figures(each.finding.fix))
            kept[spot] = [*(min(pair, key=_badness) for pair in pairs), *earlier, *later]
    return in_order(entry for entries in kept.values() for entry in entries)


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (_badness(entry), entry.finding))


def _gist(entry: Entry) -> str:
    return without_figures(entry.finding.message)


def _badness(entry: Entry) -> tuple[int, float]:
    return entry.rank, -(entry.finding.probability or 0)
