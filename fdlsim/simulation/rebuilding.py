"""One execution of a finished simulation, run again to get its payloads, and checked against the journal."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from fdlsim.common.errors import FdlsimError
from fdlsim.results.attempts import Attempts
from fdlsim.results.execution import Execution
from fdlsim.results.record import Part, Record
from fdlsim.results.traces import execution_of, family_of, member_of
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.runtime.journal import Kind, Pages
from fdlsim.runtime.runs import Run, Trace
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.simulator import Simulator

_RULE = (
    "A function must depend only on its call, and not on other executions, uuid4() or the clock: "
    "draw from call.rng, and keep an execution's state in call.store. To share state between executions, build it in "
    "the scenario's world= and reach it as call.world."
)
_FEWEST_CHECKED, _MOST_CHECKED = 2, 8
_CHECKED_TOGETHER = 100  # arrivals


class RebuildError(FdlsimError, RuntimeError):
    """An execution came out differently when it was run again, so its payloads cannot be shown.

    ``simulate`` keeps no payloads, and runs an execution again when you ask for it. So a mock's functions must depend
    on their ``call`` alone: draw from ``call.rng``, and keep what they remember in ``call.store``.

    Example:
        >>> import random
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> unseeded = orders.vary({"activities.Charge.duration": lambda call: random.random()})
        >>> try:
        ...     fs.simulate(unseeded, 10).execution(3)
        ... except fs.RebuildError as error:
        ...     print("'Charge'" in str(error))
        True
    """


@dataclass(frozen=True)
class Rebuilder:
    simulator: Simulator
    record: Record
    shared: bool
    n: int | None
    until: float | None
    flow: int = 0  # whose record it is: 0 for the scenario's own flow, 1 for the first in the background

    @property
    def scenario(self) -> Scenario:
        own = self.simulator.scenario
        return own.background[self.flow - 1] if self.flow else own

    @seldom_collecting()
    def __call__(self, number: int, replication: int, shift: int = 0) -> Execution:
        """``shift`` is added to every number in what is returned."""
        own = self.record.only(replication, lambda rows: rows["execution"] == number)
        root = int(own.parts[0].executions["root"][0])
        family = self._family(root, replication)
        for run, pages in self._reruns(root, replication, family):  # noqa: B007
            if _agrees(pages, family, replication, root):
                break
        else:
            raise self._differs(root, replication, family, run)
        numbers = family.rows("executions")["execution"]
        first_child = int(numbers[1]) if len(numbers) > 1 else 0
        run.number += shift
        family = family.shifted({replication: shift})
        return member_of(execution_of(run, replication, lambda: family, first_child + shift), number + shift)

    def _family(self, root: int, replication: int) -> Record:
        return self.record.only(replication, lambda rows: rows["root"] == root)

    @seldom_collecting()
    def spot_check(self) -> None:
        """Rebuild a few arrivals, and raise RebuildError if a mock's function depends on more than its call."""
        if not any(mock.has_function for mock in self.scenario.mocks):
            return
        if self.shared and self.simulator.scenario.world is not None:
            # Executions are meant to reach one another there, so only the whole world can be run again. A little is.
            first = self.record.parts[0]
            if len(first.executions):
                self(min(int(first.executions["root"].max()), _CHECKED_TOGETHER), first.replication)
            return
        doubtful = []
        for replication, root in _worth_checking(self.record, self.scenario):
            family = self._family(root, replication)
            _, pages = next(self._reruns(root, replication, family))
            if not _agrees(pages, family, replication, root):
                doubtful.append((root, replication))
        # In a shared world the difference may be innocent, and to tell takes the whole world, so one has to do.
        if doubtful:
            self(*min(doubtful))

    def _differs(self, root: int, replication: int, family: Record, run: Run) -> RebuildError:
        """Return the error for an arrival whose rebuild, ``run``, is not as its record."""
        scenario = self.scenario
        *_, (again, _) = self._reruns(root, replication, family)
        if again.input != run.input:
            return RebuildError(
                f"the input function gave execution {root} another input when it was run again. It must depend only "
                "on the generator that it is given: draw from that, and not from uuid4(), the clock or a counter."
            )
        calls, calls_again = _calls(run), _calls(again)
        called = dict.fromkeys(call[0] for call in calls)
        suspects = [task for task in called if any(entry.has_function for entry in scenario.script(task))]
        changed = [call[0] for call, other in zip(calls, calls_again, strict=False) if call != other]
        changed += _first_to_stray(family, run)
        tasks = [task for task in changed if task in suspects][:1] or suspects
        culprit = f"the mock of {' or '.join(map(repr, tasks))}" if tasks else "the scenario"
        return RebuildError(f"{culprit} answered differently when execution {root} was run again. {_RULE}")

    def _reruns(self, root: int, replication: int, family: Record) -> Iterator[tuple[Run, Pages]]:
        if not self.shared:
            yield self.simulator.trace_alone(root, replication, until=self.until)
            return
        yield self.simulator.trace_apart(family, self.until, self.flow)
        # The world can reach it by more than the queues: by a token, call.world, a quota or the loss of a worker.
        yield self.simulator.trace_together(root, replication, self.n, self.until, self.flow)

    def arrivals(self, replication: int, count: int) -> Iterator[Execution]:
        """Yield the first ``count`` arrivals. A shared world is run again once for them all, not once for each."""
        if not self.shared:
            yield from (self.simulator.run(number, replication, until=self.until) for number in range(count))
            return
        shared = self.simulator.shared_world(replication, self.n, self.until)
        world, runs = shared.worlds[0], shared.runs[0]
        traced = list(islice(runs, count))

        def starting() -> Iterator[Run]:
            for run in traced:
                run.trace, run.started = Trace(), world.clock.now
                yield run
            yield from runs

        shared.runs[0] = starting()
        shared.run(self.until)
        parts = [part for part in self.record.parts if part.replication == replication]
        own = Record(parts, self.record.labels, self.record.notes)
        if _facts(Record.of([(replication, world.journal.take())])) != _facts(own):
            raise RebuildError(f"replication {replication} came out differently when it was run again. {_RULE}")
        first_child = shared.count
        for run in traced:
            yield execution_of(run, replication, lambda: own, first_child)
            first_child += run.descendants


def _worth_checking(record: Record, scenario: Scenario) -> list[tuple[int, int]]:
    """Return the replication and number of a few arrivals, which between them call each function.

    A function with a memory is likeliest to differ in its first call, its last, and those that ended unusually.
    """
    has_function = {task for task in scenario.requests if any(each.has_function for each in scenario.script(task))}
    tasks = sorted(has_function)
    task_at = record.by_site(lambda label: tasks.index(label.state) if label.state in has_function else -1, int, -1)
    firsts: dict[tuple[int, int], tuple[int, int]] = {}  # by task and note
    lasts: dict[int, tuple[int, int]] = {}
    for part in record.parts[:: max(1, len(record.parts) // 16)]:
        attempts = record.select(part.attempts, [Kind.STATE])
        attempts = attempts[task_at[attempts["site"]] >= 0]
        kinds = task_at[attempts["site"]] * len(record.notes) + attempts["note"]
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            task, note = divmod(kind, len(record.notes))
            first, last = (_root_of(part, number) for number in attempts["execution"][kinds == kind][[0, -1]])
            firsts.setdefault((task, note), (part.replication, first))
            lasts[task] = part.replication, last
    # Each task is checked at least once. Beyond that, checks stay a small share of the run.
    arrivals = sum(len(part.executions) for part in record.parts)
    room = len(set(lasts.values())) + min(max(arrivals // 100, _FEWEST_CHECKED), _MOST_CHECKED)
    return list(dict.fromkeys([*lasts.values(), *firsts.values()]))[:room]


def _root_of(part: Part, number: int) -> int:
    return int(part.executions["root"][part.executions["execution"] == number][0])


def _agrees(pages: Pages, family: Record, replication: int, root: int) -> bool:
    again = Record.of([(replication, pages)]).only(replication, lambda rows: rows["root"] == root)
    return _facts(again) == _facts(family)


def _calls(run: Run) -> list[tuple[str, Any, str | None, float]]:
    """Return the task, result, error and seconds of each attempt of a traced arrival, in the order of their ends."""
    attempts = [attempt for each in family_of(run) if each.trace for attempt in each.trace.attempts]
    worked = sorted((each for each in attempts if each.work_ended >= 0), key=lambda each: each.work_ended)
    return [(each.site.label.state, each.returned, each.error, each.work_ended - each.started) for each in worked]


def _first_to_stray(family: Record, run: Run) -> list[str]:
    """Return the tasks of the attempts of a rebuild that are not on record, earliest first."""
    recorded = Attempts(family)
    rows = zip(recorded.site.tolist(), recorded.note.tolist(), recorded.work_ended - recorded.started, strict=True)
    known = {(family.labels[site].state, family.notes[note].error, seconds) for site, note, seconds in rows}
    return [task for task, _, error, seconds in _calls(run) if (task, error, seconds) not in known]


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
