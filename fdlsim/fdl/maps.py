"""How a Map of ``Type: StateMachine`` turns its items into the inputs of its iterations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fdlsim.common.values import Json, show
from fdlsim.expressions import tree
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.functions import to_json
from fdlsim.expressions.location import Location


@dataclass(frozen=True)
class Batcher:
    max_items: int | None
    max_bytes: int | None
    shared: Formula | None  # BatchInput
    site: Location

    def batch(self, frame: Frame, items: list[Json]) -> list[Json]:
        extra = {} if self.shared is None else {"BatchInput": self.shared.evaluate(frame)}
        batches: list[list[Json]] = []
        room = used = 0
        if self.max_bytes:
            room = self.max_bytes - _size({"Items": [], **extra}) + 1  # the first item needs no comma
        for item in items:
            size = _size(item) + 1 if self.max_bytes else 0
            if size > room:
                raise self.site.error(f"one item alone makes a batch of more than {self.max_bytes} bytes")
            if not batches or len(batches[-1]) == self.max_items or used + size > room:
                batches.append([])
                used = 0
            batches[-1].append(item)
            used += size
        return [{"Items": batch, **extra} for batch in batches]


def _size(value: Json) -> int:
    return len(to_json(value, 0).encode())


class _ItemFrame:
    """The Map's frame with draws of its own, or ``uuid()`` would give every item the same id."""

    def __init__(self, frame: Frame, index: int) -> None:
        self._frame, self._index = frame, index

    def __getattr__(self, name: str) -> Any:
        return getattr(self._frame, name)

    def entropy(self, purpose: str) -> int:
        return self._frame.entropy(f"{purpose}[{self._index}]")


def check_array(items: Json, site: Location) -> list[Json]:
    if not isinstance(items, list):
        raise site.error(f"the items must be an array, but are {show(items)}")
    return items


def item_tree(shape_item: Formula | None, batcher: Batcher | None) -> tree.Node:
    item: tree.Node = shape_item.tree if shape_item else tree.ITEM
    if batcher is None:
        return item
    shared = {"BatchInput": batcher.shared.tree} if batcher.shared else {}
    return tree.object_of({"Items": tree.Array((item,)), **shared})


def arranger(
    site: Location, max_items: int | None, shape_item: Formula | None, batcher: Batcher | None
) -> Callable[[Frame, Json], list[Json]]:
    guess = site.guess("an item that is not an object is passed to its iteration as it is")
    draws = shape_item is not None and any(isinstance(node, tree.Call) for node in tree.walk(shape_item.tree))

    def shape(frame: Frame, formula: Formula, index: int, item: Json) -> Json:
        frame.item = item
        own: Any = _ItemFrame(frame, index) if draws else frame
        return formula.evaluate(own)

    def arrange(frame: Frame, given: Json) -> list[Json]:
        items = check_array(given, site)
        if max_items:
            items = items[:max_items]
        if shape_item is not None:
            items = [shape(frame, shape_item, index, item) for index, item in enumerate(items)]
        if batcher is not None:
            return batcher.batch(frame, items)
        for item in items:
            if type(item) is not dict:
                frame.guessed(guess)
                break
        return items

    return arrange
