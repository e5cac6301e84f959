"""Finding pages of events in JSON, and joining the pages of each execution."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePath
from typing import Any

import orjson

from fdlsim.common.errors import HistoryError
from fdlsim.common.values import show
from fdlsim.histories.model import Event, Remarks
from fdlsim.histories.times import seconds_of

# Each service's keys for an event's id, time and type.
_KEYS = {"CloudFlow": ("EventId", "Time", "Type"), "SWF": ("eventId", "eventTimestamp", "eventType")}
_ENVELOPES = ("body", "Executions", "executions", "history")
_CLOSING = re.compile(r"(Workflow)?Execution(Succeeded|Completed|Failed|TimedOut|Stopped|Terminated|Canceled|Cont\w+)")
_PAGE_NUMBER = re.compile(r"(?:page|part)[-_. ]?\d+", re.IGNORECASE)
_BLANK = re.compile(r"\s*")


@dataclass(eq=False)
class Page:
    """Events of one execution in order of id, or none for a reply of DescribeExecution."""

    file: str
    service: str
    name: str | None
    events: list[Event]
    reply: Mapping[str, Any] = field(default_factory=dict)  # what stood around the events
    newest_first: bool = False

    @property
    def closed(self) -> bool:
        return bool(_CLOSING.fullmatch(self.events[-1].type))

    @property
    def family(self) -> str:
        """The file's path without its page number."""
        path, found = _PAGE_NUMBER.subn("", self.file)
        return path if found else re.sub(r"\d+$", "", str(PurePath(path).parent / PurePath(path).stem))


def documents(text: str, file: str) -> Iterator[Any]:
    """Yield each JSON value of a file: there may be one, one a line, or one after another."""
    decoder, position = json.JSONDecoder(), 0
    while (position := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            hint = " The file ends too soon; fetch it again." * (not text[error.pos :].strip())
            raise HistoryError(f"{file}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}.{hint}") from None
        except (RecursionError, ValueError) as error:
            raise HistoryError(f"{file}: this JSON cannot be read: {error}.") from None
        yield value


def pages_in(value: Any, file: str, name: str | None = None, depth: int = 0) -> Iterator[Page]:
    if isinstance(value, list | tuple) and depth < 8:
        if any(map(_service_of, value)):
            yield from _pages_of(value, file, name, {})
        else:
            for each in value:
                yield from pages_in(each, file, name, depth + 1)
        return
    if isinstance(value, Mapping) and value and depth < 8:
        name = _name_in(value) or name
        if "Events" in value or "events" in value:
            events = value.get("Events", value.get("events")) or []
            if not isinstance(events, list | tuple):
                raise HistoryError(f"{file}: the events must be a list, not {show(events)}.")
            yield from _pages_of(events, file, name, value)
            return
        if "StartedTime" in value and "Status" in value:
            yield Page(file, "CloudFlow", name, [], value)
            return
        if envelope := next((key for key in _ENVELOPES if key in value), None):
            yield from pages_in(value[envelope], file, name, depth + 1)
            return
        if all(isinstance(each, Mapping | list) for each in value.values()):  # histories by name
            for key, each in value.items():
                yield from pages_in(each, file, str(key), depth + 1)
            return
    found = f"the keys {show(list(value))}" if isinstance(value, Mapping) else show(value)
    raise HistoryError(
        f"{file}: expected a reply of GetExecutionHistory, with 'Events', or of SWF's GetWorkflowExecutionHistory, "
        f"with 'events'; found {found}."
    )


def _service_of(value: object) -> str | None:
    if isinstance(value, Mapping):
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
    groups: list[tuple[tuple[str, str | None], dict[int, Event]]] = []
    latest: dict[tuple[str, str | None], dict[int, Event]] = {}
    for position, fields in enumerate(listed, 1):
        service, event = _event(fields, f"{file}, event {position} of its list")
        own = fields.get("ExecutionName")
        key = service, own if isinstance(own, str) else name
        events = latest.get(key)
        if events is None or (event.id in events and events[event.id].fields != event.fields):
            events = latest[key] = {}
            groups.append((key, events))
        events[event.id] = event
    for (service, own), events in groups:
        ids = list(events)
        yield Page(file, service, own, [events[each] for each in sorted(ids)], reply, ids[0] > ids[-1])


def _event(fields: Any, place: str) -> tuple[str, Event]:
    service = _service_of(fields)
    if service is None:
        raise HistoryError(f"{place}: expected an event, with EventId, Time and Type; found {show(fields)}.")
    for key in _KEYS[service]:
        if key not in fields:
            raise HistoryError(f"{place}: it has no {key}.")
    id_key, time_key, type_key = _KEYS[service]
    number, kind = whole(fields[id_key]), fields[type_key]
    if not number:
        raise HistoryError(f"{place}: {id_key} must be a whole number from 1, not {show(fields[id_key])}.")
    if not isinstance(kind, str) or not kind.isprintable():
        raise HistoryError(f"{place}: {type_key} must be a name, not {show(kind)}.")
    return service, Event(number, time_in(fields, time_key, place), kind, fields)


def time_in(fields: Mapping[str, Any], key: str, place: str) -> float:
    try:
        return seconds_of(fields.get(key))
    except ValueError:
        example = "2024-06-24T02:58:42.043Z or seconds since 1970"
        raise HistoryError(f"{place}: {key} must be like {example}, not {show(fields.get(key))}.") from None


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
    named: dict[object, Page] = {}
    seen: set[object] = set()
    executions: list[Page] = []
    owners: dict[int, Page] = {}  # by a page's position
    waiting: defaultdict[object, dict[Page, None]] = defaultdict(dict)  # unfinished ones, by family and for all
    for position, page in sorted(enumerate(pages), key=lambda each: each[1].events[0].id):
        first = page.events[0]
        mark = page.name, tuple((each.id, each.time, each.type) for each in page.events), str(first.fields)
        if mark in seen:
            remarks.add("Pages that repeat another were counted once", page.file)
            continue
        seen.add(mark)
        key = page.name, text_of(page.reply.get("FlowName"))
        owner = named.get(key) if page.name else None
        if owner is not None and first.id == 1 and first.fields != owner.events[0].fields:
            owner = None  # the name was used again
        elif owner is None and first.id > 1:
            step = 1 if page.newest_first else -1
            neighbours = [owners[at] for at in (position + step, position - step) if at in owners]
            owner = _continued(page, neighbours, waiting)
        if owner is not None:
            last = owner.events[-1].id
            owner.events += [event for event in page.events if event.id > last]
        elif first.id == 1:
            owner = named[key] = page
            executions.append(page)
        else:
            what = f"{page.file}, events {first.id} to {page.events[-1].id}"
            remarks.add(
                "Pages were left out, as the start of their execution is missing or could be any of several", what
            )
            continue
        owners[position] = owner
        for group in (None, owner.family):
            waiting[group].pop(owner, None)
            if not owner.closed:
                waiting[group][owner] = None
    return executions


def _continued(page: Page, neighbours: list[Page], waiting: Mapping[object, dict[Page, None]]) -> Page | None:
    first, family = page.events[0], page.family

    def precedes(other: Page) -> bool:
        last = other.events[-1]
        if other.service != page.service or (page.name and other.name and page.name != other.name):
            return False
        if last.id >= first.id:  # pages that overlap
            return any(event.fields == first.fields for event in other.events[first.id - last.id - 1 :])
        return not other.closed and last.time <= first.time

    def adjoins(other: Page) -> bool:
        return other.events[-1].id >= first.id - 1 and precedes(other)

    for other in neighbours:
        if other.family == family and adjoins(other):
            return other
    for group, fits in [(family, adjoins), (None, adjoins), (family, precedes)]:
        candidates = filter(fits, waiting.get(group, ()))
        if (only := next(candidates, None)) is not None:
            return None if next(candidates, None) else only
    return None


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
