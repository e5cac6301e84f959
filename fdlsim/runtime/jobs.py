"""Polled jobs: one task starts a job, and another asks how it is getting on."""

import functools
import math
from dataclasses import dataclass

from fdlsim.common.values import Json
from fdlsim.runtime.clock import latest
from fdlsim.runtime.functions import Perform
from fdlsim.runtime.journal import CallSite
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Job
from fdlsim.scenario.distributions import checked_seconds
from fdlsim.scenario.schema import within

# What an execution found when it last polled, which holds until it starts another job.
_LAST_POLL, _NO_POLL = "last poll", (None, None, math.inf, None)


@dataclass(eq=False)
class _Start:
    """The place at which a job's duration is drawn."""

    salt: int
    item: tuple[int, ...] = ()
    visit: int = 1
    root: int = 0  # a job has no retries, so this keys nothing
    loops: bool = True


def note_start(task: str, perform: Perform) -> Perform:
    """Return the function of a task that also starts a job. Of several attempts in one visit, the first counts."""

    def start(run: Run, site: CallSite, parameters: Json, state_input: Json) -> Json:
        result, scratch = perform(run, site, parameters, state_input), run.scratch
        if scratch.get((task, site.item), (0, 0))[1] < site.visit:
            scratch[task, site.item] = run.world.clock._now, site.visit
            scratch[_LAST_POLL] = _NO_POLL
        return result

    return start


def poll(task: str, job: Job, pending: Json, done: Json, failed: Json) -> Perform:
    """Return the function of a task that polls the job, and gives one of the three answers."""
    starter = job.started_by
    course = job.course()

    @functools.cache
    def place(flow_salt: int, item: tuple[int, ...], visit: int) -> _Start:
        salt = draws.salt_of("job", flow_salt, starter or task, item[:-1], len(item)) + (visit - 1) * draws.PER_VISIT
        return _Start(salt + (item[-1] * draws.PER_ITEM if item else 0), item, visit)

    def fate_of(run: Run, site: CallSite) -> tuple[float, Json]:
        """Return when the job ends, and the answer from then on."""
        scratch, item = run.scratch, site.item
        began = (run.started, 1) if starter is None else scratch.get((starter, item))
        while began is None and item:  # a job that an enclosing item started
            item = item[:-1]
            began = scratch.get((starter, item))
        if began is None:
            return math.inf, pending
        key = fate_of, site.item, began[1]
        fate: tuple[float, Json] | None = scratch.get(key)
        if fate is None:
            plan = run.block.plan(course, place(run.salt, key[1], began[1]), run.row)
            if run.world.director is not None:
                plan = run.world.director.job(run, site, plan)
            try:
                fate = scratch[key] = began[0] + checked_seconds(plan.duration), failed if plan.error else done
            except ValueError as error:
                raise within(("activities", task, "job", "duration"), error) from None
        return fate

    def answer(run: Run, site: CallSite, parameters: Json, state_input: Json) -> Json:
        poller, item, ends, ending = run.scratch.get(_LAST_POLL, _NO_POLL)
        if poller is not answer or item is not site.item:
            ends, ending = fate_of(run, site)
            run.scratch[_LAST_POLL] = answer, site.item, ends, ending
        return ending if ends <= latest(run.world.clock._now) else pending

    return answer
