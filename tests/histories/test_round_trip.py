"""What is written in CloudFlow's format reads back, and replays, as what ran."""

import json
from pathlib import Path

import pandas as pd
import pytest
from histories.support import FLOWS, one_task, retried, simulated

import fdlsim as fs

NESTED = """
Type: StateMachine
SpecVersion: v1
Name: nested
Timeout: 14
StartAt: Outer
States:
  - Type: Map
    Name: Outer
    ItemsPath: $Input.groups
    MaxConcurrency: 2
    Retry: [{Errors: [FnF.ALL], Description: again, MaxAttempts: 2, IntervalSeconds: 1}]
    End: true
    Processor:
      StartAt: Both
      States:
        - Type: Parallel
          Name: Both
          End: true
          Branches:
            - StartAt: Pause
              States: [{Type: Wait, Name: Pause, Seconds: 1, End: true}]
            - StartAt: Inner
              States:
                - Type: Map
                  Name: Inner
                  ItemsPath: $Input.items
                  End: true
                  Processor:
                    StartAt: Work
                    States:
                      - Type: Task
                        Name: Work
                        Action: Any:Thing
                        Timeout: 2
                        Retry: [{Errors: [FnF.TaskTimeout], Description: again, MaxAttempts: 1, IntervalSeconds: 1}]
                        End: true
"""
STEPS = """
version: v1
type: flow
steps:
  - type: choice
    name: pick
    choices:
      - condition: $.go == true
        steps:
          - {type: pass, name: first}
          - {type: task, name: Work, resourceArn: f, timeoutSeconds: 2}
    default: {goto: last}
  - {type: pass, name: last}
"""
WORK = {"Work": {"duration": fs.lognormal(1, sigma=0.7), "errors": {"Broken": 0.1}, "returns": {"done": 1}}}


def scenarios():
    order = fs.load_scenario(FLOWS / "order.scenario.yaml")
    yield order.vary({"states.Charge.Timeout": 2, "workers.payments": 3, "arrivals": fs.poisson(2)})
    yield order.replace(faults=[fs.Stop(after=fs.uniform(0, 3), probability=0.5, error="Operator")])
    yield from (fs.load_scenario(FLOWS / f"{name}.scenario.yaml") for name in ("export", "approval"))
    yield fs.Scenario(fs.loads(NESTED), input={"groups": [{"items": [{}, {}]}] * 3}, activities=WORK)
    yield fs.Scenario(fs.loads(STEPS), input=[{"go": True}, {"go": False}], activities=WORK)


def assert_alike(one, other, tables, tolerance):
    unseen = ["task_list", "worker", "work_ended", "took_effect", "source"]  # CloudFlow's events do not tell of these
    for name in tables:
        left, right = (getattr(each, name).drop(columns=unseen, errors="ignore") for each in (one, other))
        if name in ("spans", "states", "attempts"):  # what begins in one instant has no order
            keys = [key for key in ("execution", "kind", "state", "item", "visit", "attempt", "branch") if key in left]
            left, right = (each.sort_values(keys, kind="stable", ignore_index=True) for each in (left, right))
        pd.testing.assert_frame_equal(left, right, atol=tolerance, rtol=0)


@pytest.mark.parametrize("case", range(6))
def test_a_run_reads_back_and_replays_as_it_was(tmp_path, case):
    scenario = list(scenarios())[case]
    results = fs.simulate(scenario, 30, progress=False)
    fs.write_history(results, tmp_path / "incident")
    history = fs.read_history(tmp_path / "incident", scenario.flow, start=scenario.start)
    assert history.notes == ()
    assert_alike(results, history, ["executions", "states", "attempts", "events", "spans"], 0.0011)
    assert [history.execution(i).output for i in range(5)] == [results.execution(i).output for i in range(5)]

    replayed = fs.replay(scenario.flow, history)
    assert_alike(history, replayed, ["executions", "attempts"], 0.005)
    assert set(replayed.attempts["source"]) == {"recorded"}
    assert replayed.execution(3).output == history.execution(3).output


def test_the_critical_path_of_a_history_is_that_of_its_run(tmp_path):
    scenario = next(scenarios())
    results = fs.simulate(scenario, 20, progress=False)
    history = fs.read_history(fs.write_history(results, tmp_path / "all.jsonl"), start=scenario.start)
    paths = (pd.DataFrame(fs.critical_path(each.execution(15))) for each in (results, history))
    pd.testing.assert_frame_equal(*paths, atol=0.003, check_categorical=False)


def test_events_that_were_read_are_written_as_they_came(tmp_path):
    (file,) = fs.write_history(fs.read_history(retried()), tmp_path / "again")
    assert json.loads(Path(file).read_text())["Events"] == retried()


def test_nothing_is_written_over(tmp_path):
    results, file = simulated(one_task(), 1), tmp_path / "mine.json"
    file.write_text("mine")
    for path in (file, tmp_path):
        with pytest.raises(fs.HistoryError, match="overwrite=True"):
            fs.write_history(results, path)
    assert file.read_text() == "mine"
