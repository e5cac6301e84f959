"""Finding pages of events in JSON, and joining the pages of each execution."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from operator import attrgetter
from pathlib import PurePath
from typing import Any

import orjson

from fdlsim.common.errors import HistoryError
from fdlsim.common.values import show
from fdlsim.histories.model import Event, Packed, Remarks
from fdlsim.histories.readers.exports import refuse_newer
from fdlsim.histories.times import seconds_of

# Each service's keys for an event's id, time and type.
_KEYS = {"CloudFlow": ("EventId", "Time", "Type"), "SWF": ("eventId", "eventTimestamp", "eventType")}
_ENVELOPES = ("body", "Executions", "executions", "history")
_CLOSING = re.compile(r"(Workflow)?Execution(Succeeded|Completed|Failed|TimedOut|Stopped|Terminated|Canceled|Cont\w+)")
_PAGE_NUMBER = re.compile(r"(?:page|part)[-_. ]?\d+", re.IGNORECASE)
_MOST_DEPTH = 8  # of the lists and objects around a reply


@dataclass(eq=False)
class Page:
    """Events of one execution in order of id, or none for a reply of DescribeExecution."""

    file: str
    service: str
    name: str | None
    events: list[Event]
    reply: Mapping[str, Any] = field(
        default_factory=dict
    )  # a description, or what stood around the events of their flow
    newest_first: bool = False
    fingerprint: int = 0  # which a copy of the page shares

    def packed(self) -> "Page":
        """Compress what its events were read from, and return the page."""
        if self.events and isinstance(source := self.events[0].source, dict):
            with suppress(ValueError):  # nested too deeply
                packed = Packed(source)
                for event in self.events:
                    event.source = packed
        return self

    @property
    def closed(self) -> bool:
        return bool(_CLOSING.fullmatch(self.events[-1].type))

    @property
    def family(self) -> str:
        """The file's path without its page number."""
        path, found = _PAGE_NUMBER.subn("", self.file)
        return path if found else re.sub(r"\d+$", "", str(unzipped(path).parent / unzipped(path).stem))


def unzipped(file: str) -> PurePath:
    """Return a file's path without a final .gz."""
    return PurePath(re.sub(r"\.gz$", "", file, flags=re.IGNORECASE))


def pages_among(values: Iterator[Any], file: str) -> Iterator[Page]:
    """Yield the pages in a list that is too long to hold: of bare events, or of whatever holds pages."""
    for value in values:
        if _service_of(value):
            yield from _pages_of(chain([value], values), file, None, {})
        else:
            yield from pages_in(value, file, depth=1)


def pages_in(value: Any, file: str, name: str | None = None, depth: int = 0) -> Iterator[Page]:
    """Yield the pages in a JSON value, however a tool wrapped them. ``name`` is the execution's, if it is known."""
    if depth >= _MOST_DEPTH:
        raise _not_a_reply(value, file)
    if isinstance(value, Mapping) and value:
        yield from _pages_in_object(value, file, _name_in(value) or name, depth)
    elif not isinstance(value, list | tuple):
        raise _not_a_reply(value, file)
    elif any(map(_service_of, value)):  # a bare list of events
        yield from _pages_of(value, file, name, {})
    else:
        for each in value:
            yield from pages_in(each, file, name, depth + 1)


def _pages_in_object(value: Mapping[str, Any], file: str, name: str | None, depth: int) -> Iterator[Page]:
    if "FdlsimFormat" in value:
        refuse_newer(value["FdlsimFormat"], "histories", file)
    if "Events" in value or "events" in value:
        events = value.get("Events", value.get("events")) or []
        if not isinstance(events, list | tuple):
            raise HistoryError(f"{file}: the events must be a list, not {show(events)}.")
        yield from _pages_of(events, file, name, value)
    elif "StartedTime" in value and "Status" in value:  # a reply of DescribeExecution
        yield Page(file=file, service="CloudFlow", name=name, events=[], reply=value)
    elif envelope := next((key for key in _ENVELOPES if key in value), None):
        yield from pages_in(value[envelope], file, name, depth + 1)
    elif all(isinstance(each, Mapping | list) for each in value.values()):  # histories by name
        for key, each in value.items():
            yield from pages_in(each, file, str(key), depth + 1)
    else:
        raise _not_a_reply(value, file)


def _not_a_reply(value: Any, file: str) -> HistoryError:
    found = f"the keys {show(list(value))}" if isinstance(value, Mapping) else show(value)
    return HistoryError(
        f"{file}: expected a reply of GetExecutionHistory, with 'Events', or of SWF's GetWorkflowExecutionHistory, "
        f"with 'events', or attempts, with a state and its times (`columns=` names other keys); found {found}."
    )


def holds_events(value: Mapping[str, Any]) -> bool:
    """Tell whether an object is an event, or a reply that lists some."""
    is_event = any(id_key in value or (time in value and kind in value) for id_key, time, kind in _KEYS.values())
    return is_event or isinstance(value.get("Events", value.get("events")), list)


def _service_of(value: object) -> str | None:
    if isinstance(value, dict | Mapping):  # the first is far quicker to test
        for service, keys in _KEYS.items():
            if keys[0] in value or keys[2] in value:
                return service
    return None


def _name_in(reply: Mapping[str, Any]) -> str | None:
    run = reply.get("workflowExecution") or reply.get("execution")
    if isinstance(run, Mapping) and "workflowId" in run:
        return f"{run['workflowId']}/{run.get('runId', '')}".removesuffix("/")
    name = reply.get("ExecutionName") or reply.get("Name")
    return name if isinstance(name, str) else None


def _pages_of(listed: Any, file: str, name: str | None, reply: Mapping[str, Any]) -> Iterator[Page]:
    """A list may hold several executions: each event names its own, or else the ids begin again."""
    around = {key: sys.intern(text_of(reply[key])) for key in ("FlowName", "FlowDefinition") if key in reply}
    latest: dict[tuple[str, str | None], tuple[Page, dict[int, Any]]] = {}  # each with its events as they were read
    found = []
    for position, fields in enumerate(listed, 1):
        try:
            service, event = _event(fields)
        except ValueError as error:
            raise HistoryError(f"{file}, event {position} of its list: {error}") from None
        own = fields.get("ExecutionName")
        key = service, own if isinstance(own, str) else name
        page, source = latest.get(key) or (None, {})
        if page is None or source.get(event.id, fields) != fields:
            page, source = latest[key] = Page(file=file, service=service, name=key[1], events=[], reply=around), {}
            found.append(page)
        if event.id not in source:
            source[event.id], event.source = fields, source
            page.events.append(event)
    for page in found:
        page.newest_first = page.events[0].id > page.events[-1].id
        page.events.sort(key=attrgetter("id"))
        page.fingerprint = hash(
            (str(page.events[0].fields), *((each.id, each.time, each.type) for each in page.events))
        )
        yield page


def _event(fields: Any) -> tuple[str, Event]:
    """Raises ValueError with what is wrong."""
    service = _service_of(fields)
    if service is None:
        raise ValueError(f"expected an event, with EventId, Time and Type; found {show(fields)}.")
    for key in _KEYS[service]:
        if key not in fields:
            raise ValueError(f"it has no {key}.")
    id_key, time_key, type_key = _KEYS[service]
    number, kind = whole(fields[id_key]), fields[type_key]
    if not number:
        raise ValueError(f"{id_key} must be a whole number from 1, not {show(fields[id_key])}.")
    if not isinstance(kind, str) or not kind.isprintable():
        raise ValueError(f"{type_key} must be a name, not {show(kind)}.")
    return service, Event(number, _time(fields, time_key), sys.intern(str(kind)))


def _time(fields: Mapping[str, Any], key: str) -> float:
    try:
        return seconds_of(fields.get(key))
    except ValueError:
        example = "2024-06-24T02:58:42.043Z or seconds since 1970"
        raise ValueError(f"{key} must be like {example}, not {show(fields.get(key))}.") from None


def time_in(fields: Mapping[str, Any], key: str, place: str) -> float:
    try:
        return _time(fields, key)
    except ValueError as error:
        raise HistoryError(f"{place}: {error}") from None


def whole(value: Any) -> int | None:
    """Return an id or an index, however JSON spelt it."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < 1e9 and value % 1 == 0 else None


def payload(value: Any) -> Any:
    """Return what JSON text holds. Anything else stands for itself."""
    if isinstance(value, str):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            return text_of(value) or None
    try:
        return orjson.loads(orjson.dumps(value))
    except TypeError:
        return None


def text_of(value: Any) -> str:
    """Return a field as text that can be written again, which half of a surrogate pair cannot."""
    return "" if value is None else str(value).encode(errors="replace").decode()


def joined(pages: list[Page], remarks: Remarks) -> list[Page]:
    """Return one page for each execution. A page does not say whose it is, so ids, times and file names must."""
    joiner = _Joiner(remarks)
    # In order of their first ids, so that a page comes after the one that it continues.
    for position, page in sorted(enumerate(pages), key=lambda each: each[1].events[0].id):
        joiner.add(page, position)
    return joiner.executions


class _Joiner:
    """An execution is its first page, to which the events of the others are added."""

    def __init__(self, remarks: Remarks) -> None:
        self.executions: list[Page] = []
        self._remarks = remarks
        self._seen: set[object] = set()
        self._named: dict[object, Page] = {}  # by _name_key
        self._owners: dict[int, Page] = {}  # by the position at which a page was read
        self._unfinished: defaultdict[str | None, dict[Page, None]] = defaultdict(dict)  # by family, and all under None

    def add(self, page: Page, position: int) -> None:
        if self._is_repeat(page):
            self._remarks.add("Pages that repeat another were counted once", page.file)
            return
        owner = self._owner_of(page, position)
        if owner is not None:
            last = owner.events[-1].id
            owner.events += [event for event in page.events if event.id > last]
        elif page.events[0].id == 1:
            owner = self._named[_name_key(page)] = page
            self.executions.append(page)
        else:
            self._remarks.add(
                "Pages were left out, as the start of their execution is missing or could be any of several",
                f"{page.file}, events {page.events[0].id} to {page.events[-1].id}",
            )
            return
        self._owners[position] = owner
        for group in (None, owner.family):
            self._unfinished[group].pop(owner, None)
            if not owner.closed:
                self._unfinished[group][owner] = None

    def _is_repeat(self, page: Page) -> bool:
        mark = page.name, page.fingerprint
        repeats = mark in self._seen
        self._seen.add(mark)
        return repeats

    def _owner_of(self, page: Page, position: int) -> Page | None:
        first = page.events[0]
        named = self._named.get(_name_key(page)) if page.name else None
        if first.id > 1:
            return named or self._neighbour_continued(page, position) or self._only_one_continued(page)
        # A first page that differs from the one of its name shows that the name was used again.
        return named if named is not None and first.fields == named.events[0].fields else None

    def _neighbour_continued(self, page: Page, position: int) -> Page | None:
        """Pages are usually saved one after another."""
        step = 1 if page.newest_first else -1
        for beside in (position + step, position - step):
            other = self._owners.get(beside)
            if other is not None and other.family == page.family and _adjoins(other, page):
                return other
        return None

    def _only_one_continued(self, page: Page) -> Page | None:
        """Look among ever less likely executions, and give up at the first doubt."""
        for group, fits in [(page.family, _adjoins), (None, _adjoins), (page.family, _precedes)]:
            candidates = (other for other in self._unfinished.get(group, ()) if fits(other, page))
            if found := list(islice(candidates, 2)):
                return found[0] if len(found) == 1 else None
        return None


def _name_key(page: Page) -> tuple[str | None, str]:
    return page.name, text_of(page.reply.get("FlowName"))


def _precedes(earlier: Page, page: Page) -> bool:
    """Tell whether ``page`` may carry on from ``earlier``, perhaps after a gap."""
    last, first = earlier.events[-1], page.events[0]
    if earlier.service != page.service or (page.name and earlier.name and page.name != earlier.name):
        return False
    if last.id >= first.id:  # pages that overlap
        return any(event.fields == first.fields for event in earlier.events[first.id - last.id - 1 :])
    return not earlier.closed and last.time <= first.time


def _adjoins(earlier: Page, page: Page) -> bool:
    return earlier.events[-1].id >= page.events[0].id - 1 and _precedes(earlier, page)


def in_order(page: Page, place: str, remarks: Remarks) -> set[int]:
    """Make time run forwards through a page, and return the ids that follow a gap."""
    gaps = set()
    for before, event in pairwise(page.events):
        if event.id > before.id + 1:
            gaps.add(event.id)
            remarks.add("Events are missing", f"{place}, {before.id + 1} to {event.id - 1}")
        if event.time < before.time:
            event.time = before.time
            remarks.add("Events that are dated before the one they follow were given its time", f"{place}, {event.id}")
    return gaps
