"""Tasks that wait for a callback or for a child flow."""

import pandas as pd
import pytest
from histories.support import one_task, rows, said

import fdlsim as fs


def parent(timeout=100, **world):
    task = {"Type": "Task", "Name": "Start", "Action": "FNF:StartExecution", "Parameters": {"resourceArn": "one"}}
    task |= {"TaskMode": "WaitForSystemCallback", "Timeout": timeout, "End": True}
    flow = fs.loads({"Type": "StateMachine", "SpecVersion": "v1", "Name": "top", "StartAt": "Start", "States": [task]})
    mocks = {"Start": {"duration": 0.5, "flow": one_task()}, "Work": {"duration": 4}}
    return fs.Scenario(flow, activities=mocks, **world)


def run(scenario):
    return fs.simulate(scenario, 5, progress=False)


def parts(results):
    return pd.DataFrame(fs.critical_path(results.execution(0)))[["work", "wait"]].sum().tolist()


@pytest.mark.parametrize("mocks", [None, {"Start": {"duration": 0.5, "callback_delay": 4}}])
def test_waiting_is_not_work_in_a_history_or_its_replay(tmp_path, mocks):
    scenario = parent().replace(activities=mocks) if mocks else parent()
    results = run(scenario)
    history = fs.read_history(fs.write_history(results, tmp_path / "all.json"))
    assert parts(history) == parts(fs.replay(scenario, history)) == [0.5, 4]
    assert parts(fs.read_history(results.attempts.drop(columns="work_ended"), scenario.flow)) == [0, 4.5]


def test_children_are_not_arrivals(tmp_path):
    scenario = parent(arrivals=[0, 10, 20, 30, 40])
    results = run(scenario)
    (file,) = results.export(tmp_path, tables=["attempts"])
    history = fs.read_history(file, scenario.flow)
    assert (len(history), len(history.others), said(history.notes, "set aside")) == (5, 5, True)
    for source in (results.attempts, history, fs.read_history(file)):
        fitted = fs.fit(scenario.flow, source, base=scenario.vary({"activities.Work.duration": 9}))
        assert fitted.arrivals == fs.poisson(0.1)
        assert (fitted.activities["Start"].flow, fitted.activities["Work"].duration) == (one_task(), 4)
        assert len(fs.replay(fitted, source)) == 5


def test_a_child_is_replayed_as_the_task_that_started_it():
    scenario = parent(arrivals=[0, 1, 2, 3, 4], workers={"Work": 1}, faults=[fs.Slowdown("Work", factor=0.5)])
    results = run(scenario)  # each child takes 2 s, and waits 1 s longer than the one before
    replayed = fs.replay(scenario, results)
    assert rows(replayed.changes, "duration", "drawn") == [(each + 2.5, False) for each in range(5)]
    assert said(replayed.notes, "0 of the record's were not reached")
    assert said(replayed.notes, "is on a child flow's task")
    sooner = fs.replay(scenario, results, {"states.Start.Timeout": 4})
    assert sooner.executions["status"].tolist() == ["Succeeded"] * 2 + ["Failed"] * 3
