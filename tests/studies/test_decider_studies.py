import math

import pytest
from studies.whatif import holds

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def once(task):
    for event in task.events:
        if event.type == "WorkflowExecutionStarted":
            attributes = {"activityType": {"name": "Work", "version": "1"}, "activityId": "1"}
            yield {"decisionType": "ScheduleActivityTask", "scheduleActivityTaskDecisionAttributes": attributes}
        elif event.type == "ActivityTaskCompleted":
            yield {"decisionType": "CompleteWorkflowExecution"}
        elif event.type == "ActivityTaskTimedOut":
            yield {"decisionType": "FailWorkflowExecution"}


def test_a_python_decider_is_advised_on_compared_and_tuned():
    work = fs.Activity(duration=fs.exponential(mean=1))
    scenario = fs.Scenario(fs.swf.Decider(once, activities=["Work"]), activities={"Work": work})
    advice = fs.advise_timeout(scenario, "Work", [1], 500)
    address, row = advice.addresses["Work"], advice.table.iloc[0]
    assert holds(row, "cut_off", math.exp(-1))
    assert row["success_rate"] == pytest.approx(1 - row["cut_off"])
    assert len(fs.compare(scenario, {address: 1}, 500).changed) == round(500 * row["cut_off"])
    best = fs.tune(scenario, {address: [1, 3, 5]}, 500, target=0.85, minimize=address)
    assert (best.verdict, best.settings, best.diff) == ("met", {address: 3}, "")


def test_no_advice_is_given_on_a_timeout_that_the_decider_sets_itself():
    def hurried(task):
        for event in task.events:
            if event.type == "WorkflowExecutionStarted":
                yield fs.swf.decisions.schedule("Work", scheduleToCloseTimeout=5)
            elif event.type in ("ActivityTaskCompleted", "ActivityTaskTimedOut"):
                yield fs.swf.decisions.complete()

    scenario = fs.Scenario(fs.swf.Decider(hurried, activities=["Work"]), activities={"Work": {"duration": 3}})
    with pytest.raises(fs.ScenarioError, match="the decider gives Work its own scheduleToCloseTimeout"):
        fs.advise_timeout(scenario, "Work", [1], 20)
