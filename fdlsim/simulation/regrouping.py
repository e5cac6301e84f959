"""A long replication of a shared world, cut into parts that each hold whole executions.

Figures are worked out a part at a time, so that they need little memory beside the rows themselves.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdlsim.runtime.journal import ATTEMPT, EXECUTION, SPAN, Pages, StoredEvent

PART = 32_768  # arrivals

Array = NDArray[Any]


def by_arrival(slices: list[Pages]) -> list[Pages]:
    """Turn pages that were taken from time to time into pages of ``PART`` arrivals each, with their descendants.

    ``slices`` is emptied on the way, so that the rows are never in memory twice.
    """
    if len(slices) == 1:
        return slices
    roots, count = _roots_of_children(slices), len(slices)
    labels, notes = slices[0].labels, slices[0].notes
    windows = [window for pages in slices for window in pages.windows]
    pieces: dict[tuple[int, np.dtype[Any]], list[bytes]] = defaultdict(list)
    events: dict[int, list[StoredEvent]] = defaultdict(list)
    parts = []
    # From the last, since a part's rows lie in its own slice and later ones. So it is whole once its own is read.
    for position in reversed(range(count)):
        pages = slices.pop()
        for page, dtype in [(pages.executions, EXECUTION), (pages.spans, SPAN), (pages.attempts, ATTEMPT)]:
            rows = np.frombuffer(page, dtype)
            owners = _parts_of(rows["execution"], roots)
            for owner in np.flatnonzero(np.bincount(owners)).tolist():
                pieces[owner, dtype].append(rows.compress(owners == owner).tobytes())
        owners = _parts_of(np.array([event.execution for event in pages.events], int), roots)
        for owner, event in reversed(list(zip(owners.tolist(), pages.events, strict=True))):
            events[owner].append(event)
        whole = [b"".join(reversed(pieces.pop((position, dtype), []))) for dtype in (EXECUTION, SPAN, ATTEMPT)]
        own_windows = [] if position else windows
        parts.append(Pages(whole[0], whole[1], whole[2], labels, notes, own_windows, events[position][::-1]))
    return parts[::-1]


def _roots_of_children(slices: list[Pages]) -> Array:
    """Return the arrival of child -1 at position 1, of child -2 at position 2, and so on."""
    executions = [np.frombuffer(pages.executions, EXECUTION) for pages in slices]
    roots = np.zeros(1 - min(int(rows["execution"].min(initial=0)) for rows in executions), np.int32)
    for rows in executions:
        children = rows[rows["execution"] < 0]
        roots[-children["execution"]] = children["root"]
    return roots


def _parts_of(executions: Array, roots: Array) -> Array:
    return np.where(executions < 0, roots[np.maximum(-executions, 0)], executions) // PART
