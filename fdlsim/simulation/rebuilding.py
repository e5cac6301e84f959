"""One execution of a finished simulation, run again to get its payloads, and checked against the journal."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from fdlsim.history.attempts import Attempts
from fdlsim.history.execution import Execution
from fdlsim.history.record import Record
from fdlsim.history.traces import execution_of, member_of
from fdlsim.language.problems import FdlsimError
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.runtime.journal import Kind, Pages
from fdlsim.runtime.runs import Run, Trace
from fdlsim.simulation.simulator import Simulator


class RebuildError(FdlsimError, RuntimeError):
    """An execution came out differently when it was run again."""


@dataclass(frozen=True)
class Rebuilder:
    simulator: Simulator
    record: Record
    shared: bool
    n: int | None
    until: float | None

    @seldom_collecting()
    def __call__(self, number: int, replication: int) -> Execution:
        own = self.record.only(replication, lambda rows: rows["execution"] == number)
        root = int(own.parts[0].executions["root"][0])
        family = self.record.only(replication, lambda rows: rows["root"] == root)
        for run, pages in self._reruns(root, replication, family):  # noqa: B007
            again = Record.of([(replication, pages)]).only(replication, lambda rows: rows["root"] == root)
            if _facts(again) == _facts(family):
                break
        else:
            raise _differs(f"execution {root}")
        numbers = family.rows("executions")["execution"]
        first_child = int(numbers[1]) if len(numbers) > 1 else 0
        return member_of(execution_of(run, replication, lambda: family, first_child), number)

    def _reruns(self, root: int, replication: int, family: Record) -> Iterator[tuple[Run, Pages]]:
        if not self.shared:
            yield self.simulator.trace_alone(root, replication, until=self.until)
            return
        yield self.simulator.trace_apart(family, self.until)
        # The world can reach it by more than the queues: by a token, the account's quota or the loss of a worker.
        yield self.simulator.trace_together(root, replication, self.n, self.until)

    def arrivals(self, replication: int, count: int) -> Iterator[Execution]:
        """Yield the first ``count`` arrivals. A shared world is run again once for them all, not once for each."""
        if not self.shared:
            yield from (self(number, replication) for number in range(count))
            return
        world, times, runs = self.simulator._shared_world(replication, self.n, self.until, None)
        traced = list(islice(runs, count))

        def starting() -> Iterator[Run]:
            for run in traced:
                run.trace, run.started = Trace(), world.clock.now
                yield run
            yield from runs

        world.run_together(times, starting(), self.until)
        parts = [part for part in self.record.parts if part.replication == replication]
        own = Record(parts, self.record.labels, self.record.notes)
        if _facts(Record.of([(replication, world.journal.take())])) != _facts(own):
            raise _differs(f"replication {replication}")
        first_child = len(times)
        for run in traced:
            yield execution_of(run, replication, lambda: own, first_child)
            first_child += run.descendants


def _differs(what: str) -> RebuildError:
    return RebuildError(
        f"{what} came out differently when it was run again for its payloads. A mock's function "
        "must depend only on its call: draw from call.rng, and keep state in call.store."
    )


def _facts(record: Record) -> list[Any]:
    """Return all that a record says, in a form that does not depend on how it is numbered or abbreviated."""
    executions, visits, attempts = record.rows("executions"), record.visits(), Attempts(record, list(Kind))
    facts: list[Any] = [executions["digest"].tolist()]
    facts += [np.nan_to_num(times, nan=-1).tolist() for times in (attempts.started, attempts.work_ended)]
    for rows in (executions, visits, attempts.rows):
        facts += [rows["start"].tolist(), rows["end"].tolist()]
        facts.append([record.labels[site] for site in rows["site"].tolist()])
        facts.append([record.notes[note][:2] for note in rows["note"].tolist()])
    return facts
