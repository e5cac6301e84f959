"""A study holds back warnings in its own thread alone."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from building import flow, task

import fdlsim as fs
from fdlsim.studies.trials import quietly


def test_sweeps_that_overlap_mute_nobody_else():
    def sweep(running, may_end):
        def duration(call):
            running.set()
            assert may_end.wait(60)
            return 1

        scenario = fs.Scenario(flow(task("Work")), activities={"Work": {"duration": duration}})
        return lambda: fs.sweep(scenario, {"states.Work.Timeout": [2]}, 1, jobs=1, progress=False)

    signals = [(threading.Event(), threading.Event()) for _ in range(2)]
    sweeps = [sweep(*each) for each in signals]
    with warnings.catch_warnings(record=True, action="always") as caught, ThreadPoolExecutor(2) as pool:
        jobs = []
        for run, (running, _) in zip(sweeps, signals, strict=True):
            jobs.append(pool.submit(run))
            assert running.wait(60)
        warnings.warn("meanwhile", fs.FlowWarning, stacklevel=1)
        for job, (_, may_end) in zip(jobs, signals, strict=True):  # the first in is the first out
            may_end.set()
            job.result()
        warnings.warn("afterwards", fs.FlowWarning, stacklevel=1)
    assert {"meanwhile", "afterwards"} <= {str(each.message) for each in caught}


def test_a_note_that_was_held_back_is_given_by_a_later_run():
    scenario = fs.Scenario(flow(task("Work")), activities={"Work": {}}, faults=[fs.Stop(after=100)])
    with warnings.catch_warnings(action="error"), quietly():
        fs.simulate(scenario, 1, progress=False)
    with pytest.warns(fs.FlowWarning):
        fs.simulate(scenario, 1, progress=False)
