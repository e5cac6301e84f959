"""Paged responses. Later pages come from the answer as it stood at the first call, so none repeats or skips."""

import base64
from typing import Any, NamedTuple

from fdlsim.runtime.clock import Clock
from fdlsim.scenario import draws
from fdlsim.swf.service.errors import Members, invalid

_LARGEST = 1000
_LIFE = 86_400


class Listing(NamedTuple):
    """A whole answer: its items in the default order, the member that holds them, and what every page repeats."""

    member: str
    items: list[Any]
    head: Members | None = None


class _Bookmark(NamedTuple):
    scope: tuple[str, str | None]
    listing: Listing
    offset: int
    issued: float


class Pager:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._issued = clock, 0
        self._bookmarks: dict[str, _Bookmark] = {}  # oldest first

    def first(self, operation: str, request: Members, listing: Listing) -> Members:
        if request.get("reverseOrder"):
            listing = listing._replace(items=listing.items[::-1])
        return self._page(operation, request, listing, 0)

    def next(self, operation: str, request: Members) -> Members:
        self._expire()
        bookmark = self._bookmarks.get(request["nextPageToken"])
        if bookmark is None or bookmark.scope != (operation, request.get("domain")):
            raise invalid("Invalid token: nextPageToken is not from this call, or is more than 24 hours old")
        return self._page(operation, request, bookmark.listing, bookmark.offset)

    def _page(self, operation: str, request: Members, listing: Listing, offset: int) -> Members:
        end = offset + (request.get("maximumPageSize") or _LARGEST)
        page = (listing.head or {}) | {listing.member: listing.items[offset:end]}
        if end < len(listing.items):
            self._expire()
            self._issued += 1
            token = page["nextPageToken"] = base64.b64encode(draws.entropy(self._issued, "page", 24)).decode()
            self._bookmarks[token] = _Bookmark((operation, request.get("domain")), listing, end, self._clock.now)
        return page

    def _expire(self) -> None:
        while self._bookmarks:
            token, bookmark = next(iter(self._bookmarks.items()))
            if bookmark.issued + _LIFE >= self._clock.now:
                return
            del self._bookmarks[token]
