"""The journals of a simulation, put together: one numbering of executions, sites and notes. NumPy only."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fdlsim.runtime.journal import ATTEMPT, EXECUTION, SPAN, Kind, Label, Note, Pages, StoredEvent, Window

Array = NDArray[Any]
Table = Literal["executions", "spans", "attempts"]


class Part(NamedTuple):
    """The rows of some whole executions of one replication, as structured arrays."""

    replication: int
    executions: Array
    spans: Array
    attempts: Array
    windows: Sequence[Window] = ()
    events: Sequence[StoredEvent] = ()


class Record:
    """Parts stay as they came, in order of replication and execution, since joining them would double the memory."""

    def __init__(self, parts: list[Part], labels: list[Label], notes: list[Note]) -> None:
        self.parts, self.labels, self.notes = parts, labels, notes

    @classmethod
    def of(cls, written: Iterable[tuple[int, Pages]]) -> "Record":
        """Gather pages, each with its replication. Children are numbered after their replication's arrivals."""
        labels, notes = _Numbering(), _Numbering()
        parts = []
        for replication, pages in written:
            arrays = [
                np.frombuffer(rows, dtype)
                for rows, dtype in [(pages.executions, EXECUTION), (pages.spans, SPAN), (pages.attempts, ATTEMPT)]
            ]
            sites = labels.renumber(pages.labels, arrays, "site")
            notes.renumber(pages.notes, arrays, "note")
            events = [each if sites is None else each._replace(site=int(sites[each.site])) for each in pages.events]
            parts.append(Part(replication, arrays[0], arrays[1], arrays[2], pages.windows, events))
        _number_children(parts)
        return cls(parts or [_EMPTY], labels.entries, notes.entries or [Note(took_effect=True)])

    @classmethod
    def joined(cls, records: Sequence["Record"]) -> "Record":
        """Put together records whose executions have different numbers."""
        parts: list[Part] = []
        labels: list[Label] = []
        notes: list[Note] = []
        for record in records:
            parts += (_added_to(part, site=len(labels), note=len(notes)) for part in record.parts)
            labels += record.labels
            notes += record.notes
        return cls(sorted(parts, key=lambda part: part.replication), labels, notes)

    def shifted(self, amounts: Mapping[int, int]) -> "Record":
        """Return the same rows, with each replication's amount added to the numbers of its executions."""
        parts = [
            _added_to(part, **dict.fromkeys(("execution", "parent", "root"), amounts[part.replication]))
            for part in self.parts
        ]
        return Record(parts, self.labels, self.notes)

    def counts(self) -> dict[int, int]:
        """Return how many executions each replication has, children included."""
        counts: dict[int, int] = {}
        for part in self.parts:
            counts[part.replication] = counts.get(part.replication, 0) + len(part.executions)
        return counts

    def by_site(self, read: Callable[[Label], Any], dtype: DTypeLike, missing: Any = 0) -> Array:
        """Return a lookup table from site to ``read(label)``. Site -1, which is none, gives ``missing``."""
        return np.array([*map(read, self.labels), missing], dtype)

    def by_note(self, read: Callable[[Note], Any], dtype: DTypeLike) -> Array:
        return np.array([*map(read, self.notes)], dtype)

    @cached_property
    def kinds(self) -> Array:
        return self.by_site(lambda label: label.kind, np.int8)

    def only(self, replication: int, wanted: Callable[[Array], Array]) -> "Record":
        """Return the rows of the executions whose row in ``executions`` is wanted."""
        parts = []
        for part in self.parts:
            if part.replication == replication and (chosen := wanted(part.executions)).any():
                numbers = part.executions["execution"][chosen]
                spans, attempts = (rows[np.isin(rows["execution"], numbers)] for rows in (part.spans, part.attempts))
                kept = set(numbers.tolist()) if part.events else set()
                events = [event for event in part.events if event.execution in kept]
                parts.append(Part(replication, part.executions[chosen], spans, attempts, (), events))
        return Record(parts or [_EMPTY], self.labels, self.notes)

    def rows(self, table: Table, kinds: Sequence[Kind] = ()) -> "Rows":
        """Return a table's rows, of the given kinds if any, in order of execution and then of beginning."""
        parts = [(part.replication, self.select(getattr(part, table), kinds)) for part in self.parts]
        return Rows(parts, (lambda: self._ranks) if table == "attempts" else None)

    @cached_property
    def _ranks(self) -> Array:
        """Each site's place in order of item and state."""
        sites = list(range(len(self.labels)))
        for column in ([label.state for label in self.labels], [label.item for label in self.labels]):
            sites.sort(key=column.__getitem__)
        return np.argsort(sites)

    def select(self, rows: Array, kinds: Sequence[Kind]) -> Array:
        wanted = np.isin(self.kinds, kinds)
        if not kinds or wanted[:-1].all():
            return rows
        chosen = wanted[rows["site"]]
        return rows if chosen.all() else rows.compress(chosen)

    def visits(self) -> "Rows":
        """Return a span for every visit, with those that a task's first attempt stands for."""
        return Rows([(part.replication, self.visits_in(part)) for part in self.parts])

    def visits_in(self, part: Part) -> Array:
        """Return one part's visits, in no order."""
        written, attempts, implied = self.select(part.spans, [Kind.STATE]), part.attempts, self._implies_visit
        alone = implied[attempts["site"]] & ~np.isin(
            pair_keys(attempts["execution"], attempts["site"]),
            pair_keys(written["execution"], written["site"])[implied[written["site"]]],
        )
        derived = np.zeros(np.count_nonzero(alone), SPAN)
        for name in ("execution", "site", "opened", "closed", "start", "end"):
            derived[name] = attempts[name][alone]
        return np.concatenate([written, derived])

    @cached_property
    def _implies_visit(self) -> Array:
        return self.by_site(lambda label: label.implied and label.attempt == 1 and not label.kind, bool)


_EMPTY = Part(0, np.empty(0, EXECUTION), np.empty(0, SPAN), np.empty(0, ATTEMPT))


def pair_keys(first: Array, second: Array) -> Array:
    """Return one sortable number for each pair of non-negative int32."""
    keys: Array = (first.astype(np.int64) << 32) | second
    return keys


class Rows:
    """Rows in their public order, read a column at a time."""

    def __init__(self, parts: list[tuple[int, Array]], ranks: Callable[[], Array] | None = None) -> None:
        """Rows that begin together go by the ``ranks`` of their sites, or else as they were written."""
        self._parts = [(replication, rows, _order(rows, ranks)) for replication, rows in parts]
        self._sizes = [len(rows) for _, rows in parts]
        # Children lie in their parents' parts, but come after all arrivals.
        self._regroup = None
        ends = [
            (replication, int(edge))
            for replication, rows in parts
            if len(rows) and len(parts) > 1
            for edge in (rows["execution"].min(), rows["execution"].max())
        ]
        if ends != sorted(ends):
            self._regroup = np.argsort(pair_keys(self["replication"], self["execution"]), kind="stable")

    def __len__(self) -> int:
        return sum(self._sizes)

    def __getitem__(self, name: str) -> Array:
        if name == "replication":
            return np.repeat(np.array([part[0] for part in self._parts], np.int32), self._sizes)
        column = np.concatenate([rows[name] if order is None else rows[name][order] for _, rows, order in self._parts])
        return column if self._regroup is None else column[self._regroup]


def _order(rows: Array, ranks: Callable[[], Array] | None) -> Array | None:
    """Return how to sort one part, or None if it is sorted."""
    executions = rows["execution"]
    keys = pair_keys(executions, rows["opened"]) if "opened" in (rows.dtype.names or ()) else executions
    order = None if (keys[1:] >= keys[:-1]).all() else np.argsort(keys, kind="stable")
    if ranks is not None and not np.diff(keys if order is None else keys[order]).all():
        return np.lexsort((ranks()[rows["site"]], keys, rows["start"], executions))
    starts, executions = (rows["start"], executions) if order is None else (rows["start"][order], executions[order])
    # The children of a distributed Map count their events apart, so only the time orders them.
    if ((starts[1:] < starts[:-1]) & (executions[1:] == executions[:-1])).any():
        return np.lexsort((keys, rows["start"], rows["execution"]))
    return order


class _Numbering:
    """Gives the labels, or the notes, of several journals one set of numbers."""

    def __init__(self) -> None:
        self.entries: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self._first: list[Any] | None = None
        self._last: tuple[list[Any], list[int]] = [], []

    def renumber(self, own: list[Any], arrays: list[Array], field: str) -> Array | None:
        """Rewrite a field of the arrays in the list, and return the lookup table if one was needed."""
        if self._first is None:
            self._first = self.entries = own
        if own is self.entries:  # the usual case: one journal wrote everything
            return None
        if self.entries is self._first:
            self.entries = self._first.copy()
            for number, entry in enumerate(self.entries):
                self._numbers.setdefault(entry, number)
        if own is not self._last[0]:
            self._last = own, []
        numbers = self._last[1]
        for position in range(len(numbers), len(own)):
            number = self._numbers.setdefault(own[position], len(self.entries))
            if number == len(self.entries):
                self.entries.append(own[position])
            numbers.append(number)
        lookup = np.array([*numbers, -1], np.int32)
        arrays[:] = map(_writable, arrays)
        for rows in arrays:
            rows[field] = lookup[rows[field]]
        return lookup


def _writable(rows: Array) -> Array:
    """Rows are a view of their page's bytes, and are copied only if they must change."""
    # As bytes, since NumPy copies a structured array a field at a time.
    return rows if rows.flags.writeable else np.frombuffer(bytearray(rows.data), rows.dtype)


def _added_to(part: Part, **amounts: int) -> Part:
    """Return a part with an amount added to each of some columns, in every table that has that column."""
    if not any(amounts.values()):
        return part
    executions, spans, attempts = (rows.copy() for rows in (part.executions, part.spans, part.attempts))
    for rows in (executions, spans, attempts):
        for name in amounts.keys() & set(rows.dtype.names or ()):
            rows[name] += amounts[name]
    events = [
        event._replace(
            execution=event.execution + amounts.get("execution", 0),
            site=event.site + amounts.get("site", 0) if event.site >= 0 else -1,
        )
        for event in part.events
    ]
    return Part(part.replication, executions, spans, attempts, part.windows, events)


def _number_children(parts: list[Part]) -> None:
    next_number: dict[int, int] = {}
    for part in parts:
        last = int(part.executions["execution"].max(initial=-1))
        next_number[part.replication] = max(next_number.get(part.replication, 0), last + 1)
    for position, part in enumerate(parts):
        children = part.executions[part.executions["execution"] < 0]
        if not len(children):
            continue
        in_order = -children["execution"][np.lexsort((-children["execution"], children["root"]))]
        lowest = in_order.min()
        numbers = np.zeros(in_order.max() - lowest + 1, np.int32)
        numbers[in_order - lowest] = next_number[part.replication] + np.arange(len(children))
        next_number[part.replication] += len(children)
        executions, spans, attempts = map(_writable, (part.executions, part.spans, part.attempts))
        for column in (executions["parent"], executions["execution"], spans["execution"], attempts["execution"]):
            temporary = column < 0
            column[temporary] = numbers[-column[temporary] - lowest]
        events = [
            each if each.execution >= 0 else each._replace(execution=int(numbers[-each.execution - lowest]))
            for each in part.events
        ]
        parts[position] = Part(part.replication, executions, spans, attempts, part.windows, events)
