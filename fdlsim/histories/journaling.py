"""Recorded executions as the rows that a simulation would have written in its journal."""

from collections.abc import Iterable, Mapping, Sequence

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.histories.model import Invocation, Recorded, Row
from fdlsim.results.manifest import Child, ExportedRun, Repeat
from fdlsim.results.record import Record
from fdlsim.runtime.journal import FAILED, Journal, Kind, Label, StoredEvent

_ARRIVAL = Child(replication=0, execution=0, origin=0, abandoned=False, continues=False)


class Untabled:
    """What the journal of a simulation held and its tables do not, as its export's manifest tells it."""

    def __init__(self, run: ExportedRun | None) -> None:
        self._loops = set(run.loops) if run else None
        self._modes = {(flow, state, kind): mode for flow, state, kind, mode in run.map_modes} if run else {}
        # Both by replication and name.
        self.children = {(each.replication, str(each.execution)): each for each in run.children} if run else {}
        self.repeats: dict[tuple[int, str], list[Repeat]] = {}
        for each in run.repeats if run else ():
            self.repeats.setdefault((each.replication, str(each.execution)), []).append(each)

    def completed(self, label: Label) -> Label:
        if self._loops is None:
            return label
        mode = self._modes.get((label.flow, label.state, label.kind), "")
        return label._replace(loops=(label.flow, label.state) in self._loops, mode=mode)


def record_of(
    replications: Iterable[Sequence[Recorded]], numbers: Mapping[Recorded, int], untabled: Untabled, *, events: bool
) -> Record:
    """Return the Record of these executions. ``numbers`` gives each one's number within its replication.

    Their ``events`` take more memory than all the other rows, and only the table of events needs them.
    """
    writer, written = _Writer(numbers, untabled), []
    for executions in replications:
        for recorded in executions:
            writer.write(recorded, events)
        written.append((executions[0].replication, writer.journal.take()))
    return Record.of(written)


class _Labels:
    """The labels of one execution's rows."""

    def __init__(self, recorded: Recorded, origin: int) -> None:
        self._flow, self._origin = recorded.flow, origin
        self._known = {  # by the row's id()
            id(call): self.bare(call.state)._replace(visit=call.visit, kind=Kind.DECISION)
            for call in recorded.decisions
        }

    def bare(self, state: str, item: tuple[int, ...] = ()) -> Label:
        # With no flow to ask, a later visit is taken for new work.
        return Label(self._flow, state, "", item, loops=True, origin=self._origin)

    def of(self, row: Row) -> Label:
        label = self._known.get(id(row))
        if label is None:
            label = self._known[id(row)] = self._made(row)
        return label

    def _made(self, row: Row) -> Label:
        if isinstance(row, Visit):
            parent = self._as_parent(row.parent)
            return Label(
                self._flow,
                row.state,
                row.type,
                row.item,
                row.visit,
                top_level=row.top_level,
                loops=True,
                origin=self._origin,
                parent=parent,
            )
        visit = self.bare(row.state, row.item) if row.parent is None else self.of(row.parent)
        if isinstance(row, CallRecord):
            return visit._replace(attempt=row.attempt) if row.attempt != 1 else visit
        number, parent = (1, self._as_parent(row.parent)) if row.is_lane else (visit.visit, visit.parent)
        return visit._replace(
            kind=row.kind, item=row.item, visit=number, attempt=row.attempt, branch=row.branch, parent=parent
        )

    def _as_parent(self, row: Row | None) -> Label | None:
        label = None if row is None else self.of(row)
        return label if label is None or label.visit == 1 else label._replace(visit=1)


class _Writer:
    def __init__(self, numbers: Mapping[Recorded, int], untabled: Untabled) -> None:
        self.journal, self._numbers, self._untabled = Journal(), numbers, untabled
        self._sites: dict[Label, int] = {}

    def _site(self, label: Label) -> int:
        site = self._sites.get(label)
        if site is None:
            site = self._sites[label] = self.journal.add_label(self._untabled.completed(label))
        return site

    def write(self, recorded: Recorded, events: bool) -> None:
        child = self._untabled.children.get((recorded.replication, recorded.name), _ARRIVAL)
        journal, number, labels = self.journal, self._numbers[recorded], _Labels(recorded, child.origin)
        for row in recorded.rows():
            head = number, self._site(labels.of(row)), row.order, row.end_order, row.start, row.end
            if isinstance(row, CallRecord):
                note = journal.note(row.outcome, row.error, -1, row.timeout, bool(row.took_effect), row.task_list)
                journal.add_attempt(*head, note, row.worker or 0, row.started, row.work_ended)
            else:
                journal.add_span(*head, journal.note(row.outcome, row.error))
        for invocation in recorded.invocations:
            self._write_invocation(number, labels.of(invocation.call), invocation)
        if repeats := self._untabled.repeats.get((recorded.replication, recorded.name)):
            self._write_repeats(recorded, labels, repeats)
        for event in recorded.events if events else ():
            site = -1 if event.about is None else self._site(labels.of(event.about))
            journal.events.append(StoredEvent(number, event.id, event.time, event.type, site))

        last = _last_visit(recorded)
        end = labels.bare(recorded.end_state or "") if last is None else labels.of(last)
        journal.add_execution(
            execution=number,
            parent=self._numbers[recorded.parent or recorded],
            root=self._numbers[_root_of(recorded)],
            site=self._site(end._replace(continues=True) if child.continues else end),
            note=journal.note(recorded.status, recorded.error, abandoned=child.abandoned),
            transitions=len(recorded.visits),
            digest=0,  # no mock answered
            start=recorded.start,
            end=recorded.end,
        )

    def _write_invocation(self, execution: int, attempt: Label, invocation: Invocation) -> None:
        call = invocation.call
        self.journal.add_attempt(
            execution=execution,
            site=self._site(attempt._replace(kind=Kind.INVOCATION)),
            opened=call.order,
            closed=call.order,
            start=call.started,
            end=call.end,
            note=self.journal.note(call.outcome, call.error, -1, None, bool(call.took_effect), invocation.function),
            worker=0,
            started=call.started + call.cold_start,
            work_ended=call.work_ended,
        )

    def _write_repeats(self, recorded: Recorded, labels: _Labels, repeats: list[Repeat]) -> None:
        calls = {(call.state, call.item, call.visit, call.attempt): call for call in recorded.calls}
        for repeat in repeats:
            call = calls.get((repeat.state, repeat.item, repeat.visit, repeat.attempt))
            if call is None:  # its row has been taken out of the table
                continue
            self.journal.add_attempt(
                execution=self._numbers[recorded],
                site=self._site(labels.of(call)._replace(kind=Kind.REPEATED)),
                opened=call.order,
                closed=call.order,
                start=repeat.started,  # any cold start is in the attempt's own
                end=repeat.ended,
                note=self.journal.note(FAILED, repeat.error, took_effect=repeat.took_effect),
                worker=0,
                started=repeat.started,
                work_ended=repeat.ended,
            )


def _last_visit(recorded: Recorded) -> Visit | None:
    """Return the visit in which an execution ended."""
    for visit in reversed(recorded.visits):
        if visit.state == recorded.end_state or (visit.top_level and recorded.end_state is None):
            return visit
    return None


def _root_of(recorded: Recorded) -> Recorded:
    """Return the arrival that an execution descends from."""
    line = [recorded]
    while (parent := line[-1].parent) is not None:
        if parent in line:
            raise HistoryError(f"execution {recorded.name} is among its own parents.")
        line.append(parent)
    return line[-1]
