"""Polled jobs: one task starts a job, and another asks how it is getting on."""

from collections.abc import Callable

from fdlsim.common.values import Json, encode
from fdlsim.runtime.clock import NEVER, latest
from fdlsim.runtime.journal import CallSite, Label
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Job
from fdlsim.scenario.distributions import checked_seconds
from fdlsim.scenario.schema import within

Item = tuple[int, ...]


class Ending:
    """When a job ends, and what a poll is told from then on."""

    def __init__(self, time: float, answer: Json) -> None:
        self.time = time
        self.answer = answer


class Jobs:
    """The jobs of one execution.

    Attributes:
        starts: By the starting task and its item, when the latest job was started, and on which visit.
        endings: By the polling task, its item and that visit, how the job ends.
        last: The poller that last asked, its item, and what it found. That holds until another job is started.
    """

    def __init__(self) -> None:
        self.starts: dict[tuple[str, Item], tuple[float, int]] = {}
        self.endings: dict[tuple[PolledJob, Item, int], Ending] = {}
        self.last: tuple[PolledJob, Item, Ending] | None = None

    @staticmethod
    def of(run: Run) -> "Jobs":
        if run.jobs is None:
            run.jobs = Jobs()
        return run.jobs

    def start(self, task: str, site: CallSite, now: float) -> None:
        """Note that a task's work has started a job. Of several attempts in one visit, the first counts."""
        if self.starts.get((task, site.item), (0.0, 0))[1] < site.visit:
            self.starts[task, site.item] = now, site.visit
            self.last = None

    def latest_start(self, task: str, item: Item) -> tuple[float, int] | None:
        """Return the start of the job of this item, or else of an enclosing one."""
        for depth in range(len(item), -1, -1):
            if (start := self.starts.get((task, item[:depth]))) is not None:
                return start
        return None


class PolledJob:
    """A Job, as the task that polls it sees it."""

    def __init__(self, task: str, job: Job, wrap: Callable[[Json], Json]) -> None:
        self._task = task
        self._starter = job.started_by
        self._course = job.course()
        self._pending, self._done, self._failed = wrap(job.pending), wrap(job.done), wrap(job.failed)
        self.size = max(len(encode(answer)) for answer in (self._pending, self._done, self._failed))
        self._sites: dict[tuple[int, Item, int], CallSite] = {}

    def answer(self, run: Run, site: CallSite) -> Json:
        jobs = Jobs.of(run)
        last = jobs.last
        if last is None or last[0] is not self or last[1] is not site.item:
            last = jobs.last = self, site.item, self._ending(jobs, run, site)
        ending = last[2]
        return ending.answer if ending.time <= latest(run.world.clock.now) else self._pending

    def _ending(self, jobs: Jobs, run: Run, site: CallSite) -> Ending:
        start = (run.started, 1) if self._starter is None else jobs.latest_start(self._starter, site.item)
        if start is None:
            return Ending(NEVER, self._pending)
        began, visit = start
        ending = jobs.endings.get((self, site.item, visit))
        if ending is None:
            ending = jobs.endings[self, site.item, visit] = self._drawn(run, site, began, visit)
        return ending

    def _drawn(self, run: Run, site: CallSite, began: float, visit: int) -> Ending:
        plan = run.block.plan(self._course, self._site_of_draws(run, site, visit), run.row)
        if run.world.director is not None:
            plan = run.world.director.job(run, site, plan)
        try:
            return Ending(began + checked_seconds(plan.duration), self._failed if plan.error else self._done)
        except ValueError as error:
            raise within(("activities", self._task, "job", "duration"), error) from None

    def _site_of_draws(self, run: Run, poll: CallSite, visit: int) -> CallSite:
        """Return the site that keys the job, which is the same for every poll of it. No row is written there."""
        item = poll.item
        site = self._sites.get((run.salt, item, visit))
        if site is None:
            salt = draws.salt_of("job", run.salt, self._starter or self._task, item[:-1], len(item))
            salt += (visit - 1) * draws.PER_VISIT + (item[-1] * draws.PER_ITEM if item else 0)
            label = Label(poll.label.flow, self._task, poll.label.type, item, visit, loops=True)
            site = self._sites[run.salt, item, visit] = CallSite(poll.journal, label, salt, 0)
        return site
