"""A Service's runs so far, as Results. Looking changes nothing, so the runs can go on."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from fdlsim.results.execution import Execution
from fdlsim.results.record import Record
from fdlsim.results.results import Results
from fdlsim.results.traces import execution_of, family_of, member_of
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.journal import Pages
from fdlsim.runtime.runs import Run
from fdlsim.swf.service.polling import PolledHost

if TYPE_CHECKING:
    import pandas as pd


class ServiceResults(Results):
    """Runs started by a call are numbered as they started. Their children and continuations come after them all."""

    def __init__(self, host: PolledHost) -> None:
        record = Record.of([(0, _pages(host))])
        self._runs, self._roots = host.runs[:], list(range(len(host.runs)))
        self._workflows = host.workflows
        self._builders: list[Callable[[], Execution]] = []
        for root, run in enumerate(host.runs):
            family = list(family_of(run))
            build = partial(execution_of, run, 0, lambda: record, len(self._runs))
            self._runs += sorted(family[1:], key=lambda child: -child.number)
            self._roots += [root] * (len(family) - 1)
            # What can still change is copied now, and the rest only if someone asks.
            changing = any(each.is_open or any(_unrecorded(each)) for each in family)
            self._builders.append(partial(_same, build()) if changing else build)
        super().__init__(
            record,
            self._execution,
            seed=host.seed,
            shared=True,
            until=host.clock.now,
            guesses=host.world.guesses,
            cautions=_on_ties(host),
        )

    def _execution(self, number: int, replication: int) -> Execution:
        return member_of(self._builders[self._roots[number]](), number)

    @cached_property
    def executions(self) -> "pd.DataFrame":
        """The usual table, with each run's ``domain``, ``workflow_id`` and ``run_id``."""
        workflows = [self._workflows[run.number] for run in self._runs]
        table: pd.DataFrame = self._tables().executions_table(self.record)
        table = table.assign(
            domain=[each.domain.name for each in workflows],
            workflow_id=[each.workflow_id for each in workflows],
            run_id=[each.run_id for each in workflows],
        )
        return table.astype({"domain": "category", "workflow_id": str, "run_id": str})

    @property
    def _on_cloudflow(self) -> bool:
        return False


def _on_ties(host: PolledHost) -> list[str]:
    if not host.ties:
        return []
    tie = (
        f"{host.ties:,} of the calls came exactly at a task's deadline, and counted as in time. "
        "On the real service that is a race."
    )
    return [tie]


def _same(execution: Execution) -> Execution:
    return execution


def _unrecorded(run: Run) -> Iterator[Attempt]:
    """Yield the attempts that have no row yet: those that are open, or whose worker has not answered."""
    assert run.trace is not None
    return (each for each in run.trace.attempts if each.outcome is None or each.working)


def _pages(host: PolledHost) -> Pages:
    """Return a copy of the journal, with rows for all that is unfinished."""
    journal = host.world.journal
    position = journal.position()
    for workflow in host.workflows.values():
        if workflow.run.is_open:
            workflow.write_open_visits()
            workflow.run.record(workflow.standing(), host.clock.now)
        for attempt in _unrecorded(workflow.run):
            attempt.record()
    pages = journal.pages()
    journal.go_back(position)
    return pages._replace(labels=pages.labels.copy(), notes=pages.notes.copy())  # the journal's own go on growing
