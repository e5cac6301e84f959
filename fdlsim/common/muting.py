"""Holding back warnings in one thread alone.

``warnings.catch_warnings`` swaps the filters of the whole process, so threads that leave it out of turn put back each
other's. Here one filter stays in place, and matches only what the thread that warns has muted.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_categories: ContextVar[tuple[type[Warning], ...]] = ContextVar("muted", default=())


def is_muted(category: type) -> bool:
    return issubclass(category, _categories.get())


class _MatchesMuted(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return is_muted(category)


class _Muted(Warning, metaclass=_MatchesMuted):
    """The filter's category. A filter applies to a warning if ``issubclass`` says so."""


@contextmanager
def muted(category: type[Warning]) -> Iterator[None]:
    """Ignore this thread's warnings of a category until the block ends."""
    # The first filter that matches decides, and others may have been put in front since the last time.
    if not warnings.filters or warnings.filters[0][2] is not _Muted:
        warnings.simplefilter("ignore", _Muted)
    token = _categories.set((*_categories.get(), category))
    try:
        yield
    finally:
        _categories.reset(token)
