"""Polled jobs: one task starts a job, and another asks how it is getting on."""

from collections.abc import Callable

import numpy as np

from fdlsim.language.model import Json
from fdlsim.runtime.calls import Call
from fdlsim.runtime.clock import latest
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Job
from fdlsim.scenario.distributions import checked_seconds, seconds_at
from fdlsim.scenario.schema import ScenarioError

Function = Callable[[Call], Json]


def note_start(function: Function) -> Function:
    """Return the function of a task that also starts a job. Of several attempts in one visit, the first counts."""

    def start(call: Call) -> Json:
        result = function(call)
        scratch, key = call._run.scratch, ("started", call.state, call.item)
        if scratch.get(key, (0, 0))[1] < call.visit:
            scratch[key] = call.now, call.visit
        return result

    return start


def poll(job: Job) -> Function:
    """Return the function of a task that polls the job."""

    def answer(call: Call) -> Json:
        run, item = call._run, call.item
        scratch = run.scratch
        began: tuple[float, int] | None = run.started, 1
        if job.started_by is not None:
            # The nearest start counts: this item's own, or else that of an enclosing item.
            starts = (scratch.get(("started", job.started_by, item[:depth])) for depth in range(len(item), -1, -1))
            began = next(filter(None, starts), None)
        if began is None:
            return job.pending
        name = ("job", job.started_by or call.state, item, began[1])
        fate = scratch.get((id(job), name))
        if fate is None:
            bits = np.frombuffer(draws.entropy(run.key + run.salt, name, 16), np.uint64)
            shares = draws.uniforms(bits)
            try:
                seconds = checked_seconds(seconds_at(job.duration, shares[:1])[0])
            except ValueError as error:
                raise ScenarioError([(("activities", call.state, "job", "duration"), str(error))]) from None
            fate = scratch[id(job), name] = began[0] + seconds, job.failed if shares[1] < job.failure_rate else job.done
        return fate[1] if fate[0] <= latest(call.now) else job.pending

    return answer
