"""Python deciders in scenarios, FDL flows in the service, and the service's tables."""

import itertools
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from swf.support import fault

import fdlsim as fs
from fdlsim import swf
from fdlsim.swf import decisions as d


def pay(task):
    for event in task.events:
        if event.type in ("WorkflowExecutionStarted", "TimerFired"):
            task.memory["tries"] = task.memory.get("tries", 0) + 1
            yield d.schedule("Charge", task.input, scheduleToCloseTimeout=task.settings["timeout"])
        elif event.type == "ActivityTaskCompleted":
            yield d.complete(event.payload)
        elif event.type in ("ActivityTaskFailed", "ActivityTaskTimedOut"):
            yield from [d.start_timer("pause", 2)] if task.memory["tries"] < 3 else [d.marker("GaveUp"), d.fail("No")]


PAY = swf.Decider(pay, activities=["Charge"], settings={"timeout": 5}, markers=["GaveUp"])
FLOW = fs.loads("""
Type: StateMachine
SpecVersion: v1
Name: paying
StartAt: Charge
States:
  - Type: Task
    Name: Charge
    Action: FC:InvokeFunction
    Parameters: {resourceArn: "acs:fc:::functions/charge/LATEST", invocationType: Sync, body.$: $Input}
    Timeout: 5
    Retry: [{Errors: [FnF.ALL], Description: any, MaxAttempts: 2, IntervalSeconds: 2, BackoffRate: 1}]
    End: true
""")
RANDOM = {"Charge": fs.Activity(duration=fs.lognormal(median=2, sigma=1), errors={"Busy": 0.2})}


def charging(*script, **fields):
    return fs.Scenario(PAY, activities={"Charge": list(script)}, **fields)


def on(**reactions):
    return lambda task: [decision for event in task.events for decision in reactions.get(event.type, ())]


def test_a_decider_retries_a_mock():
    script = (
        fs.Activity(duration=1, error="Busy"),
        fs.Activity(duration=9),
        fs.Activity(returns=lambda call: call.input),
    )
    execution = fs.run(charging(*script, input={"sum": 3}))
    assert (execution.output, execution.duration, execution.effects("Charge")) == ({"sum": 3}, 10, 2)
    assert execution.attempts[["attempt", "started"]].to_numpy().tolist() == [[1, 0], [2, 3], [3, 10]]
    assert execution.events["type"].tolist()[-2:] == ["DecisionTaskCompleted", "WorkflowExecutionCompleted"]
    with pytest.raises(ValueError, match="Did you mean 'Charge'"):
        execution.effects("Chrage")


@pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")
@pytest.mark.parametrize("load", [{}, {"arrivals": fs.poisson(rate=0.5), "workers": {"Charge": 3}}])
def test_a_decider_and_a_flow_with_the_same_logic_make_the_same_attempts(load):
    coded, written = (fs.simulate(fs.Scenario(flow, activities=RANDOM, **load), 200) for flow in (PAY, FLOW))
    pd.testing.assert_frame_equal(coded.attempts.drop(columns="error"), written.attempts.drop(columns="error"))
    pd.testing.assert_frame_equal(
        coded.summary(within=6), written.summary(within=6).drop("cost"), check_frame_type=False
    )
    assert coded.execution(77).duration == written.execution(77).duration


def family(task):
    for event in task.events:
        if event.type == "WorkflowExecutionStarted":
            yield d.start_child("pay", f"{task.workflow_id}-pay", {})
        elif event.type.startswith("ChildWorkflowExecution") and not event.type.endswith("Started"):
            yield d.complete() if task.input.get("again") else d.continue_as_new({"again": True})


def test_an_arrival_that_continues_as_new_is_judged_by_its_last_run():
    scenario = fs.Scenario(swf.Decider(family, children=[PAY]), activities={"Charge": fs.Activity(duration=3)})
    results = fs.simulate(scenario, 2)
    assert results.executions["status"].tolist() == ["ContinuedAsNew"] * 2 + ["Succeeded"] * 6
    assert results.summary()["estimate"][["success_rate", "mean", "attempts"]].tolist() == [1, 6, 2]
    # A start and a close, three events for each decision task, and three for the child or the activity.
    parent, paying = 2 + 3 * 3 + 3, 2 + 2 * 3 + 3
    assert results.events.groupby("execution").size().tolist() == [parent] * 2 + [paying, parent, paying] * 2
    assert (results.execution(7).started, results.execution(7).path) == (3, ["Charge"])


def test_jobs_change_nothing():
    # Closures, since another process cannot import this module.
    child = on(WorkflowExecutionStarted=[d.schedule("Charge")], ActivityTaskCompleted=[d.complete()])
    parent = on(WorkflowExecutionStarted=[d.start_child("kid", "c")], ChildWorkflowExecutionCompleted=[d.complete()])
    decider = swf.Decider(parent, timeout=9, children=[swf.Decider(child, name="kid", activities=["Charge"])])
    scenario = fs.Scenario(decider, activities=RANDOM)
    one, two = (fs.simulate(scenario, 24, jobs=jobs) for jobs in (1, 2))
    for table in ("executions", "states", "attempts", "events"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(two, table))


def test_settings_vary_and_markers_are_end_states():
    scenario = charging(fs.Activity(duration=6))
    assert fs.run(scenario).duration == 5 + 2 + 5 + 2 + 5
    assert fs.simulate(scenario, 3).summary(good="GaveUp").loc["success_rate", "estimate"] == 1
    assert fs.run(scenario.vary({"flow.timeout": 6})).duration == 6
    assert fs.run(scenario.vary({"flow.Timeout": 4})).status == "TimedOut"
    with pytest.raises(fs.ScenarioError, match="Did you mean 'flow"):
        scenario.vary({"flow.timeuot": 1})


def test_latency_faults_and_the_horizon_apply():
    charge = fs.Activity(duration=1)
    slow = fs.run(charging(charge, deciders=fs.Deciders(latency=0.5)))
    assert (slow.duration, len(slow.decisions)) == (2, 2)
    assert fs.run(charging(charge, faults=[fs.Outage("Charge", start=0, duration=1, error="Down")])).succeeded
    stopped = fs.run(charging(charge, faults=[fs.Stop(after=0.5)]))
    assert (stopped.status, stopped.events["type"].iloc[-1]) == ("Stopped", "WorkflowExecutionTerminated")
    cut = fs.simulate(charging(charge), 1, until=0.5)
    assert (cut.execution(0).status, cut.states["outcome"].tolist()) == ("Running", ["Running"])


def test_a_mock_hears_of_cancellation_at_its_next_heartbeat():
    decide = on(
        WorkflowExecutionStarted=[d.schedule("Work"), d.start_timer("t", 5)],
        TimerFired=[d.cancel_activity("Work")],
        ActivityTaskCanceled=[d.cancel()],
    )
    work = fs.Activity(duration=60, cancellable=True, heartbeat_every=4)
    execution = fs.run(swf.Decider(decide, activities=["Work"]), activities={"Work": work})
    assert (execution.status, execution.duration, execution.effects("Work")) == ("Canceled", 8, 0)


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ([d.schedule("Wrok")], "Did you mean 'Work'"),
        ([d.schedule("Work")], "has no mock"),
        ([d.schedule("Work", heartbeat=1)], "Did you mean 'heartbeatTimeout'"),
        ([d.start_timer("t", 0.5)], "whole number"),
        (d.complete(), "must return a list"),
        ([d.complete(), d.complete()], "Close must be last"),
    ],
)
def test_a_deciders_mistakes_are_named(decisions, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.run(swf.Decider(lambda task: decisions, activities=["Work"]))


def test_runs_that_start_runs_without_end_are_stopped(shop):
    with pytest.raises(fs.ScenarioError, match="keeps starting runs"):
        fs.run(swf.Decider(lambda task: [d.start_child("lambda", task.run_id), d.complete()]))
    shop.start(type=shop.service.register("shop", swf.Decider(lambda task: [d.continue_as_new()])))
    with pytest.raises(swf.ServiceError, match="would never move"):
        shop.service.wait()


def test_sweeps_and_comparisons():
    scenario = charging(fs.Activity(duration=6))
    assert fs.sweep(scenario, {"flow.timeout": [5, 6]}, n=20, within=10).table["on_time"].tolist() == [0, 1]
    compared = fs.compare(scenario, scenario.vary({"flow.timeout": 6}), n=20, within=10)
    assert compared.loc["on_time", "difference"] == 1


def test_property_tests_find_a_double_charge():
    from fdlsim.testing import executions, explore

    def once(execution):
        assert execution.effects("Charge") <= 1

    scenario = charging(fs.Activity(duration=1))
    assert explore(scenario, once, max_faults=1).counterexample.effects("Charge") == 2
    with pytest.raises(AssertionError):
        settings(derandomize=True, database=None, deadline=None)(given(executions(scenario))(once))()


def test_timelines_show_a_deciders_run():
    execution = fs.run(charging(fs.Activity(error="Busy"), fs.Activity(duration=1)))
    assert "Charge, attempt 2: succeeded" in execution.timeline()
    assert "Charge" in execution._repr_html_()
    assert "Charge" in execution.scenario._repr_html_()


@pytest.mark.parametrize("flow", [FLOW, PAY])
def test_pollers_serve_a_registered_flow(shop, flow):
    type = shop.service.register("shop", flow, task_list="payments")
    shop.start(type=type, input='{"sum":3}')
    first = shop.take("payments")
    assert (first["activityType"]["name"], first["input"]) == ("Charge", '{"sum":3}')
    shop.client.respond_activity_task_failed(taskToken=first["taskToken"], reason="Busy")
    second = shop.take("payments")
    midway = shop.service.results
    third = shop.take("payments")
    with fault("UnknownResourceFault"):
        shop.finish(second)
    shop.finish(third, result='{"paid":true}')
    shop.service.wait()
    result = '{"Body":{"paid":true}}' if flow is FLOW else '{"paid":true}'
    assert shop.last("WorkflowExecutionCompleted").items() >= {"result": result, "at": 2 + 5 + 2}.items()
    assert midway.attempts["outcome"].tolist() == ["Failed", "Running"]
    assert (midway.states["outcome"][0], midway.execution(0).status) == ("Running", "Running")
    results = shop.service.results
    assert results.attempts["outcome"].tolist() == ["Failed", "TimedOut", "Succeeded"]
    assert results.execution(0).effects("Charge") == 2
    assert results.events["type"].tolist() == shop.types()


def test_a_flow_can_be_a_child_and_be_cancelled(shop):
    shop.service.register("shop", FLOW)
    shop.start()
    shop.decide(d.start_child("paying", "c"))
    shop.decide(d.cancel_external("c"))
    assert shop.last("ChildWorkflowExecutionCanceled")["workflowType"]["name"] == "paying"
    shop.start("bad", {"name": "paying", "version": "1"}, input="[]")
    assert shop.last("WorkflowExecutionFailed", "bad")["reason"] == "Sim.InvalidInput"
    table = shop.service.results.executions
    assert table[["workflow_id", "status"]].to_numpy().tolist() == [
        ["w", "Running"],
        ["bad", "Failed"],
        ["c", "Canceled"],
    ]
    assert "cost" not in shop.service.results.summary().index


def test_an_unused_service_has_empty_tables():
    results = swf.Service().results
    assert [len(table) for table in (results.executions, results.states, results.attempts, results.events)] == [0] * 4


def test_a_failed_branch_cancels_its_siblings_task(shop):
    def branch(name):
        task = FLOW.definition["States"][0] | {"Name": name}
        del task["Retry"]
        return {"StartAt": name, "States": [task]}

    both = {"Type": "Parallel", "Name": "Both", "Branches": [branch("A"), branch("B")], "End": True}
    flow = fs.loads(json.dumps(FLOW.definition | {"StartAt": "Both", "States": [both]}))
    shop.start(type=shop.service.register("shop", flow, task_list={"A": "first"}))
    first, second = shop.take("first"), shop.take("B")
    shop.client.respond_activity_task_canceled(taskToken=first["taskToken"])
    shop.service.wait()
    cancelled = ["ActivityTaskCanceled", "ActivityTaskCancelRequested", "ActivityTaskCanceled"]
    assert shop.types(after=5) == [*cancelled, "WorkflowExecutionFailed"]
    assert shop.last("WorkflowExecutionFailed")["reason"] == "Sim.TaskCanceled"
    with fault("UnknownResourceFault"):
        shop.beat(second)


def test_a_decider_that_depends_on_something_else_cannot_be_rebuilt():
    numbers = itertools.count()
    results = fs.simulate(swf.Decider(lambda task: [d.complete(next(numbers))]), 2)
    with pytest.raises(fs.RebuildError):
        results.execution(0)


def test_a_decider_that_never_lets_time_pass_fills_its_history():
    execution = fs.run(swf.Decider(lambda task: [d.start_timer("t", 0)]), quotas=fs.Quotas(events=100))
    assert (execution.status, execution.error, len(execution.events)) == ("Stopped", "EVENT_LIMIT_EXCEEDED", 100)


def test_a_decider_that_changes_its_settings_changes_no_other_run():
    def count(task):
        task.settings["seen"].append(task.workflow_id)
        return [d.complete(len(task.settings["seen"]))]

    scenario = fs.Scenario(swf.Decider(count, settings={"seen": []}))
    assert [fs.run(scenario).output for _ in range(2)] == [1, 1]


def test_any_attribute_of_a_decision_can_be_given_by_its_swf_name():
    assert d.schedule("Charge", activityId="a") == d.schedule("Charge", id="a")


def test_the_execution_timeout_of_a_call_wins_over_a_flows_own(shop):
    type = shop.service.register("shop", FLOW.vary({"flow.Timeout": 3}))
    shop.start("default", type)
    shop.start("longer", type, executionStartToCloseTimeout="8")
    shop.service.wait()
    assert [shop.last("WorkflowExecutionTimedOut", id)["at"] for id in ("default", "longer")] == [3, 8]


@pytest.mark.parametrize("option", [{"version": 2}, {"version": "a/b"}, {"task_list": "a:b"}, {"task_list": ["a"]}])
def test_register_refuses_what_no_call_could_name(shop, option):
    with pytest.raises(fs.ScenarioError, match=next(iter(option))):
        shop.service.register("shop", FLOW, **option)
    assert shop.list_workflow_types(name="paying", registrationStatus="REGISTERED")["typeInfos"] == []


def test_a_rate_that_would_limit_nothing_is_refused():
    with pytest.raises(fs.ScenarioError, match="Did you mean 'StartTimer'"):
        swf.Service(quotas=swf.Quotas(rates={"StartTimers": (1, 1)}))


def test_a_faults_text_ends_with_swfs_own_message(shop):
    with pytest.raises(shop.client.exceptions.UnknownResourceFault, match=r"operation: Unknown domain: none$"):
        shop.client.describe_domain(name="none")
