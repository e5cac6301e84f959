"""An SWF history, replayed under the Python decider that made it."""

import time

import pytest
from histories.support import rows

import fdlsim as fs
from fdlsim import swf
from fdlsim.swf import decisions as d

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")
SHOP = {"domain": "shop"}


def paying(new_ids=False):
    def pay(task):
        for event in task.events:
            if event.type in ("WorkflowExecutionStarted", "TimerFired"):
                # A new id with the same input is a retry to a reader of histories, and a new visit to a run.
                yield d.schedule("Charge", task.input, id=str(event.id) if new_ids else None)
            elif event.type in ("ActivityTaskFailed", "ActivityTaskTimedOut"):
                yield d.start_timer("backoff", task.settings["backoff"])
            elif event.type == "ActivityTaskCompleted":
                yield d.complete(event.payload)

    return swf.Decider(pay, activities=["Charge"], settings={"backoff": 2})


def served(decider, heartbeat="NONE", signal=False):
    """Return the events of a run whose first attempt is never answered, whose second fails and whose third pays."""
    with swf.Service() as service:
        client = service.client()
        client.register_domain(name="shop", workflowExecutionRetentionPeriodInDays="7")
        client.register_activity_type(
            **SHOP, name="Charge", version="1", defaultTaskList={"name": "pay"}, defaultTaskStartToCloseTimeout="5",
            defaultTaskHeartbeatTimeout=heartbeat,
            defaultTaskScheduleToStartTimeout="NONE", defaultTaskScheduleToCloseTimeout="NONE",
        )  # fmt: skip
        type = service.register("shop", decider)
        run = client.start_workflow_execution(**SHOP, workflowId="w", workflowType=type, input='{"sum": 5}')

        def take_and_beat():
            token = client.poll_for_activity_task(**SHOP, taskList={"name": "pay"})["taskToken"]
            time.sleep(1.5)
            client.record_activity_task_heartbeat(taskToken=token)
            time.sleep(1.5)
            return token

        def work():
            time.sleep(1)
            take_and_beat()
            client.respond_activity_task_failed(taskToken=take_and_beat(), reason="Busy")
            client.respond_activity_task_completed(taskToken=take_and_beat(), result='{"paid": true}')

        service.spawn(work)
        if signal:
            client.signal_workflow_execution(**SHOP, workflowId="w", signalName="hurry")
        service.wait()
        return client.get_workflow_execution_history(**SHOP, execution={"workflowId": "w", "runId": run["runId"]})


@pytest.mark.parametrize("new_ids", [False, True])
@pytest.mark.parametrize(("heartbeat", "cut"), [("NONE", 6), ("2", 4.5)])
def test_the_record_is_reproduced_with_the_timeouts_of_its_types(new_ids, heartbeat, cut):
    replayed = fs.replay(paying(new_ids), served(paying(new_ids), heartbeat))
    assert rows(replayed.attempts, "started", "ended", "outcome", "source") == [
        (1, cut, "TimedOut", "recorded"),
        (cut + 2, cut + 5, "Failed", "recorded"),
        (cut + 7, cut + 10, "Succeeded", "recorded"),
    ]
    assert replayed.execution(0).output == {"paid": True}


def test_a_setting_is_changed_under_the_scenario_that_fit_gave():
    history = fs.read_history(served(paying()))
    replayed = fs.replay(fs.fit(paying(), history), history, {"flow.backoff": 10})
    assert rows(replayed.changes, "recorded_duration", "duration") == [(16, 16 + 2 * 8)]


@pytest.mark.parametrize("deciders", [None, fs.Deciders(latency=fs.uniform(0, 1))])
def test_a_simulation_is_reproduced_with_its_decision_tasks_and_stops(deciders):
    scenario = fs.Scenario(
        paying(),
        activities={"Charge": {"duration": fs.exponential(1), "errors": {"Busy": 0.3}}},
        deciders=deciders,
        faults=[fs.Stop(after=3, probability=0.5)],
    )
    history = fs.simulate(scenario, 50, seed=3, progress=False)
    changes = fs.replay(scenario, history).changes
    assert changes["status"].tolist() == changes["recorded_status"].tolist()
    assert changes["duration"].tolist() == pytest.approx(changes["recorded_duration"].tolist())


def test_a_run_that_was_signalled_is_refused():
    with pytest.raises(fs.HistoryError, match="cannot deliver signals, and execution 0 has some"):
        fs.replay(paying(), served(paying(), signal=True))


def test_a_childs_run_is_not_taken_for_an_arrival():
    parent = swf.Decider(lambda task: [d.complete()], name="parent", children=[paying()])
    with pytest.raises(fs.HistoryError, match="only children of 'parent' run Charge"):
        fs.replay(parent, served(paying()))
