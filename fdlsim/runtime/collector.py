"""Python's cycle collector, made to run less often during a simulation."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS, _YOUNG_PASSES = 100_000, 100


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """At its usual pace the collector goes over every waiting execution again and again, and finds little."""
    before = gc.get_threshold()
    if not 0 < before[0] < _ALLOCATIONS:  # switched off, or already slowed by an enclosing run or another thread
        yield
        return
    gc.set_threshold(_ALLOCATIONS, _YOUNG_PASSES)
    try:
        yield
    finally:
        gc.set_threshold(*before)
