"""A Service's runs so far, as Results. Looking changes nothing, so the runs can go on."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from fdlsim.results.execution import Execution
from fdlsim.results.record import Record
from fdlsim.results.results import Results
from fdlsim.results.traces import execution_of, family_of, member_of
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.journal import RUNNING, Pages, execution_row
from fdlsim.runtime.runs import Run
from fdlsim.swf.service.polling import PolledHost
from fdlsim.swf.service.workflows import workflow_of

if TYPE_CHECKING:
    import pandas as pd


class ServiceResults(Results):
    """Runs started by a call are numbered as they started. Their children and continuations come after them all."""

    def __init__(self, host: PolledHost) -> None:
        record = Record.of([(0, _pages(host))])
        self._runs, self._roots = host.runs[:], list(range(len(host.runs)))
        self._builders: list[Callable[[], Execution]] = []
        for root, run in enumerate(host.runs):
            family = list(family_of(run))
            build = partial(execution_of, run, 0, lambda: record, len(self._runs))
            self._runs += sorted(family[1:], key=lambda child: -child.number)
            self._roots += [root] * (len(family) - 1)
            # What can still change is copied now, and the rest only if someone asks.
            changing = any(math.isnan(each.ended) or any(_unrecorded(each)) for each in family)
            self._builders.append(partial(_same, build()) if changing else build)
        tie = (
            f"{host.ties:,} of the calls came exactly at a task's deadline, and counted as in time. "
            "On the real service that is a race."
        )
        notes = [tie] * bool(host.ties) + [*map(str, sorted(host.world.guesses))]
        super().__init__(record, self._execution, seed=host.seed, shared=True, until=host.clock._now, notes=notes)

    def _execution(self, number: int, replication: int) -> Execution:
        return member_of(self._builders[self._roots[number]](), number)

    @cached_property
    def executions(self) -> "pd.DataFrame":
        """The usual table, with each run's ``domain``, ``workflow_id`` and ``run_id``."""
        workflows = [*map(workflow_of, self._runs)]
        table = self._tables().executions_table(self.record)
        table = table.assign(
            domain=[each.domain.name for each in workflows],
            workflow_id=[each.workflow_id for each in workflows],
            run_id=[each.run_id for each in workflows],
        )
        return table.astype({"domain": "category", "workflow_id": str, "run_id": str})  # type: ignore[no-any-return]

    @property
    def _on_cloudflow(self) -> bool:
        return False


def _same(execution: Execution) -> Execution:
    return execution


def _unrecorded(run: Run) -> Iterator[Attempt]:
    """Yield the attempts that have no row yet: those that are open, or whose worker has not answered."""
    assert run.trace is not None
    return (each for each in run.trace.attempts if each.outcome is None or each.working)


def _pages(host: PolledHost) -> Pages:
    """Return a copy of the journal, with rows for all that is unfinished."""
    world, now = host.world, host.clock._now
    journal = world.journal
    tables = journal.executions, journal.spans, journal.attempts
    sizes = [len(rows) for rows in tables]
    # Any attempt is in its run's trace, has been handed out, or is a decision task that waits.
    attempts: dict[Any, None] = dict.fromkeys(each for each in host.attempts.values() if each.working)
    for run in (each for root in host.runs for each in family_of(root)):
        attempts |= dict.fromkeys(_unrecorded(run))
        if math.isnan(run.ended):
            workflow = workflow_of(run)
            workflow.write_open_visits()
            waiting = getattr(getattr(workflow, "scheduled", None), "attempt", None)
            attempts |= dict.fromkeys([waiting] if waiting else [])
            numbers = run.number, (run.parent or run).number, run.root.number, workflow.standing().id
            journal.executions += execution_row(*numbers, journal.note(RUNNING), run.transitions, 0, run.started, now)
    for attempt in attempts:
        if attempt.outcome is None:
            attempt.outcome, attempt.ended, attempt.closed = RUNNING, now, attempt.counter.events
            attempt.record()
            attempt.outcome, attempt.ended = None, math.nan
        else:
            attempt.record()
    pages = Pages(tables[0][:], tables[1][:], tables[2][:], journal.labels[:], journal.notes[:], [], journal.events[:])
    for rows, size in zip(tables, sizes, strict=True):
        del rows[size:]
    return pages
