"""Recorded executions as the rows that a simulation would have written in its journal."""

from collections.abc import Iterable, Mapping, Sequence

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.histories.model import Invocation, Recorded, Row
from fdlsim.results.record import Record
from fdlsim.runtime.journal import Journal, Kind, Label, StoredEvent


def record_of(replications: Iterable[Sequence[Recorded]], numbers: Mapping[Recorded, int]) -> Record:
    """Return the Record of these executions. ``numbers`` gives each one's number within its replication."""
    writer, written = _Writer(numbers), []
    for executions in replications:
        for recorded in executions:
            writer.write(recorded)
        written.append((executions[0].replication, writer.journal.take()))
    return Record.of(written)


class _Labels:
    """The labels of one execution's rows."""

    def __init__(self, recorded: Recorded) -> None:
        self._flow = recorded.flow
        self._known = {  # by the row's id()
            id(call): self.bare(call.state)._replace(visit=call.visit, kind=Kind.DECISION)
            for call in recorded.decisions
        }

    def bare(self, state: str, item: tuple[int, ...] = ()) -> Label:
        # With no flow to ask, a later visit is taken for new work.
        return Label(self._flow, state, "", item, loops=True)

    def of(self, row: Row) -> Label:
        if id(row) not in self._known:
            self._known[id(row)] = self._made(row)
        return self._known[id(row)]

    def _made(self, row: Row) -> Label:
        if isinstance(row, Visit):
            parent = self._as_parent(row.parent)
            return Label(
                self._flow, row.state, row.type, row.item, row.visit, top_level=row.top_level, loops=True, parent=parent
            )
        visit = self.bare(row.state, row.item) if row.parent is None else self.of(row.parent)
        if isinstance(row, CallRecord):
            return visit._replace(attempt=row.attempt) if row.attempt != 1 else visit
        label = visit._replace(kind=row.kind, item=row.item, attempt=row.attempt, branch=row.branch)
        return label._replace(visit=1, parent=self._as_parent(row.parent)) if row.is_lane else label

    def _as_parent(self, row: Row | None) -> Label | None:
        return None if row is None else self.of(row)._replace(visit=1)


class _Writer:
    def __init__(self, numbers: Mapping[Recorded, int]) -> None:
        self.journal, self._numbers = Journal(), numbers
        self._sites: dict[Label, int] = {}

    def _site(self, label: Label) -> int:
        site = self._sites.get(label)
        if site is None:
            site = self._sites[label] = self.journal.add_label(label)
        return site

    def write(self, recorded: Recorded) -> None:
        journal, number, labels = self.journal, self._numbers[recorded], _Labels(recorded)
        for row in recorded.rows():
            head = number, self._site(labels.of(row)), row.order, row.end_order, row.start, row.end
            if isinstance(row, CallRecord):
                note = journal.note(row.outcome, row.error, -1, row.timeout, bool(row.took_effect), row.task_list)
                journal.add_attempt(*head, note, row.worker or 0, row.started, row.work_ended)
            else:
                journal.add_span(*head, journal.note(row.outcome, row.error))
        for invocation in recorded.invocations:
            self._write_invocation(number, labels.of(invocation.call), invocation)
        for event in recorded.events:
            site = -1 if event.about is None else self._site(labels.of(event.about))
            journal.events.append(StoredEvent(number, event.id, event.time, event.type, site))

        last = _last_visit(recorded)
        journal.add_execution(
            execution=number,
            parent=self._numbers[recorded.parent or recorded],
            root=self._numbers[_root_of(recorded)],
            site=self._site(labels.bare(recorded.end_state or "") if last is None else labels.of(last)),
            note=journal.note(recorded.status, recorded.error),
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
