"""A run's activities, timers, children and markers, as the visits that the tables and timelines show."""

from dataclasses import dataclass

from fdlsim.common.values import Json
from fdlsim.common.visits import Visit
from fdlsim.runtime.journal import FAILED, RUNNING, SUCCEEDED, TIMED_OUT, CallSite, Journal, Kind, Label
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws

TASK, TIMER, CHILD, MARKER = "Task", "Timer", "Child", "Marker"


class Sites:
    """The sites of one world, which its runs share."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._firsts: dict[tuple[str, int, str, str], CallSite] = {}
        self._ends: dict[Label, CallSite] = {}

    def first(self, run: Run, type: str, name: str, kind: Kind = Kind.STATE) -> CallSite:
        key = run.flow_name, run.salt, type, name
        site = self._firsts.get(key)
        if site is None:
            label = Label(run.flow_name, name, type, kind=kind, loops=True)
            # A task is keyed as an FDL task of that name is, so that a decider and a flow can be compared in pairs.
            salt = draws.salt_of(name, 1 if type == TASK else type)
            site = self._firsts[key] = CallSite(self._journal, label, run.salt + salt)
        return site

    def end(self, label: Label) -> CallSite:
        if label not in self._ends:
            self._ends[label] = CallSite(self._journal, label, 0)
        return self._ends[label]


@dataclass(eq=False, slots=True)
class VisitHandle:
    """A visit, with the sites that label its rows in the journal."""

    visit: Visit  # with no outcome while it is open
    first_site: CallSite
    site: CallSite  # of its latest attempt


class Steps:
    """A task is retried if it is scheduled with the id of one of its type that failed. Anything else is a new visit."""

    def __init__(self, run: Run, sites: Sites) -> None:
        self._run, self._sites = run, sites
        self.all: list[VisitHandle] = []
        self.last: VisitHandle | None = None  # entered or retried
        self._latest: dict[CallSite, CallSite] = {}  # by first visit
        self._tasks: dict[tuple[str, str], VisitHandle] = {}

    def next_site(self, type: str, name: str, kind: Kind = Kind.STATE) -> CallSite:
        first = self._sites.first(self._run, type, name, kind)
        self._latest[first] = self._latest[first].revisited() if first in self._latest else first
        return self._latest[first]

    def enter(self, type: str, name: str, input: Json = None) -> VisitHandle:
        site, run = self.next_site(type, name), self._run
        visit = Visit(
            state=name,
            type=type,
            visit=site.label.visit,
            entered=run.world.clock.now,
            outcome="",
            input=input,
            order=run.events,
        )
        step = self.last = VisitHandle(visit, first_site=site, site=site)
        self.all.append(step)
        run.transitions += 1
        return step

    def enter_task(self, name: str, task_id: str, input: Json) -> VisitHandle:
        step = self._tasks.get((name, task_id))
        if step is not None and step.visit.outcome in (FAILED, TIMED_OUT):
            step.site = step.site.retried()
            step.visit.outcome, step.visit.error, step.visit.cause = "", None, ""
            self.last = step
        else:
            step = self._tasks[name, task_id] = self.enter(TASK, name, input)
        return step

    def leave(
        self,
        step: VisitHandle,
        outcome: str = SUCCEEDED,
        output: Json = None,
        error: str | None = None,
        cause: str = "",
    ) -> None:
        visit = step.visit
        visit.outcome, visit.output, visit.error, visit.cause = outcome, output, error, cause
        visit.end_order, visit.exited = self._run.events, self._run.world.clock.now

    def write(self, unfinished: str = RUNNING) -> None:
        """Journal every visit. That waits for the run's end, since until then a failed task may be retried."""
        run = self._run
        journal, now = run.world.journal, run.world.clock.now
        traced = []
        for step in self.all:
            visit = step.visit
            closed, exited = (visit.end_order, visit.exited) if visit.outcome else (run.events, now)
            outcome = visit.outcome or unfinished
            note = 0 if outcome == SUCCEEDED else journal.note(outcome, visit.error)
            journal.add_span(run.number, step.first_site.id, visit.order, closed, visit.entered, exited, note)
            if run.trace is not None:
                # A copy, since a run that is still open goes on changing its own.
                traced.append(visit._replace(exited=exited, outcome=outcome))
        if run.trace is not None:
            run.trace.visits = traced
