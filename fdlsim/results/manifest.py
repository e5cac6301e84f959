"""What an export must say beside its tables, for the same summary to be made from them."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import BaseModel, Field

from fdlsim.results.premises import Premises
from fdlsim.results.record import Record
from fdlsim.runtime.journal import Kind

if TYPE_CHECKING:
    from fdlsim.results.results import Results

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Child(NamedTuple):
    """A child execution, or a run that continues another.

    Attributes:
        origin: Children that repeat one piece of work share it.
        abandoned: Its parent stopped waiting for it.
        continues: Its arrival continued as new, and ends as this run does.
    """

    replication: int
    execution: int
    origin: int
    abandoned: bool
    continues: bool


class Repeat(NamedTuple):
    """A run of a function that failed, and that the platform then made again within the same attempt."""

    replication: int
    execution: int
    state: str
    item: tuple[int, ...]
    visit: int
    attempt: int
    started: Seconds
    ended: Seconds
    error: str | None
    took_effect: bool


class ExportedRun(BaseModel):
    """The ``run`` of a manifest. docs/reference/tables.md describes each member."""

    start: datetime | None
    shared: bool
    until: Seconds | None
    warmup: Seconds | None
    premises: Premises
    load_notes: list[str]
    notes: list[str]
    loops: list[tuple[str, str]]
    map_modes: list[tuple[str, str, Kind, str]]
    children: list[Child]
    repeats: list[Repeat]

    @classmethod
    def of(cls, results: "Results") -> "ExportedRun":
        labels = results.record.labels
        return cls(
            start=results.scenario.start if results.scenario else getattr(results, "start", None),
            shared=bool(results.shared),
            until=results.until,
            warmup=results.warmup,
            premises=results._premises,
            load_notes=results.load_notes,
            notes=list(results._summary_notes),
            loops=sorted({(label.flow, label.state) for label in labels if label.loops}),
            map_modes=sorted({(label.flow, label.state, label.kind, label.mode) for label in labels if label.mode}),
            children=_children(results.record),
            repeats=_repeats(results.record),
        )


def _children(record: Record) -> list[Child]:
    origins, found = {0: 0}, []  # numbered afresh, since a label's own is too long for JSON
    for part in record.parts:
        rows = part.executions[part.executions["root"] != part.executions["execution"]]
        for number, site, note in rows[["execution", "site", "note"]].tolist():
            label = record.labels[site]
            origin = origins.setdefault(label.origin, len(origins))
            found.append(Child(part.replication, number, origin, record.notes[note].abandoned, label.continues))
    return found


def _repeats(record: Record) -> list[Repeat]:
    found = []
    for part in record.parts:
        rows = record.select(part.attempts, [Kind.REPEATED])[["execution", "site", "note", "started", "end"]]
        for number, site, note_number, started, ended in rows.tolist():
            label, note = record.labels[site], record.notes[note_number]
            attempt = part.replication, number, label.state, label.item, label.visit, label.attempt
            found.append(Repeat(*attempt, started, ended, note.error, note.took_effect))
    return found
