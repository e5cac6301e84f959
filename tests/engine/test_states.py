"""Exact timelines of flows with unlimited workers, worked out by hand."""

import dataclasses

import pytest
from building import catch, distributed, each, flow, items, parallel, retry, rows, simulate, state, task, wait

import fdlsim as fs
from fdlsim import Activity
from fdlsim.fdl import model

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def test_backoff_stops_growing_at_the_cap():
    one = flow(task("Work", Retry=retry(3, 2, BackoffRate=2, MaxBackoffSeconds=5)))
    execution = fs.run(one, activities={"Work": Activity(error="Busy")})
    assert execution.attempts["started"].tolist() == [0, 2, 6, 11]
    assert rows(execution.states, "state entered exited outcome error") == [("Work", 0, 11, "Failed", "Busy")]
    assert rows(execution.spans, "kind started ended") == [("backoff", 0, 2), ("backoff", 2, 6), ("backoff", 6, 11)]


def test_each_rule_has_its_own_counter_and_a_new_visit_resets_them():
    rules = retry(1, 10, ["A"]) + retry(2, 1, ["B"])
    again = [{"Condition": "$Input.Body.more", "Next": "Work"}]
    looping = flow(
        task("Work", Retry=rules), state("Choice", "More", Branches=again, Default="Done"), state("Succeed", "Done")
    )
    script = [
        {"error": "A"},
        {"error": "B"},
        {"error": "B"},
        {"returns": {"more": True}},
        {"error": "A"},
        {"returns": {"more": False}},
    ]
    execution = fs.run(looping, activities={"Work": script})
    assert rows(execution.attempts, "visit attempt started") == [
        (1, 1, 0),
        (1, 2, 10),
        (1, 3, 11),
        (1, 4, 12),
        (2, 1, 12),
        (2, 2, 22),
    ]
    assert execution.path == ["Work", "More", "Work", "More", "Done"]


def test_a_timed_out_attempt_works_on_and_takes_effect():
    ends = []
    slow = Activity(duration=7, returns=lambda call: ends.append(call.now) or {})
    execution = fs.run(flow(task("Pay", Timeout=5, Retry=retry(1))), activities={"Pay": slow})
    assert rows(execution.attempts, "started ended work_ended outcome error timeout took_effect") == [
        (0, 5, 7, "TimedOut", "FnF.TaskTimeout", "SCHEDULE_TO_CLOSE", True),
        (6, 11, 13, "TimedOut", "FnF.TaskTimeout", "SCHEDULE_TO_CLOSE", True),
    ]
    assert (execution.duration, execution.effects("Pay"), ends) == (11, 2, [7, 13])


def test_a_result_at_the_flows_deadline_is_in_time_despite_float_error():
    tenths = flow(*(task(f"T{k}") for k in range(30)), Timeout=3)
    assert sum([0.1] * 30) != 3 or 0.1 + 0.2 != 0.3
    results = simulate(fs.Scenario(tenths, activities={"*": {"duration": 0.1}}), 20)
    assert set(results.executions["status"]) == {"Succeeded"}
    assert fs.run(tenths, activities={"*": {"duration": 0.1001}}).status == "TimedOut"


def test_the_flows_timeout_aborts_everything_and_is_not_caught():
    both = parallel("Both", [task("A")], [wait("W", 20)], Catch=catch("Rescue"))
    execution = fs.run(flow(both, state("Pass", "Rescue"), Timeout=10), activities={"A": {"duration": 15}})
    assert (execution.status, execution.error, execution.duration) == ("TimedOut", "FnF.Timeout", 10)
    assert rows(execution.states, "state exited outcome") == [
        ("Both", 10, "Aborted"),
        ("A", 10, "Aborted"),
        ("W", 10, "Aborted"),
    ]
    assert rows(execution.attempts, "ended work_ended took_effect") == [(10, 15, True)]


def test_an_express_flow_has_five_minutes():
    execution = fs.run(flow(task("A"), mode="Express"), activities={"A": {"duration": 301}})
    assert (execution.status, execution.duration) == ("TimedOut", 300)


@pytest.mark.parametrize(("cancellable", "work_ended", "took_effect"), [(False, 9, True), (True, 2, False)])
def test_a_failed_branch_aborts_its_sibling(cancellable, work_ended, took_effect):
    mocks = {"Bad": Activity(duration=2, error="No"), "Slow": Activity(duration=9, cancellable=cancellable)}
    scenario = fs.Scenario(flow(parallel("Both", [task("Bad")], [task("Slow"), task("Never")])), activities=mocks)
    for table in (fs.run(scenario).attempts, simulate(scenario, 1).attempts):
        assert rows(table, "state ended work_ended outcome took_effect")[1] == (
            "Slow",
            2,
            work_ended,
            "Aborted",
            took_effect,
        )


def test_a_containers_retry_repeats_every_branch_and_counts_visits_on():
    both = parallel("Both", [task("Good")], [task("Flaky")], Retry=retry(1, 5))
    mocks = {"Good": {"duration": 1}, "Flaky": [{"duration": 2, "error": "No"}, {"duration": 3}]}
    results = simulate(fs.Scenario(flow(both), activities=mocks), 1)
    assert rows(results.attempts, "state visit attempt started") == [
        ("Good", 1, 1, 0),
        ("Flaky", 1, 1, 0),
        ("Good", 2, 1, 7),
        ("Flaky", 2, 1, 7),
    ]
    assert results.summary().loc["repeated_effects", "estimate"] == 1


def test_the_last_branch_to_write_a_global_wins():
    branches = [[wait(f"W{seconds}", seconds, GlobalConstructor={"last": seconds})] for seconds in (2, 3, 1)]
    execution = fs.run(
        flow(parallel("All", *branches), state("Pass", "Read", OutputConstructor={"last.$": "$Global.last"}))
    )
    assert execution.output == {"last": 3}


def test_a_map_fills_each_slot_as_it_frees_and_keeps_the_order_of_items():
    work = Activity(duration=lambda call: [5, 1, 1, 4][call.input["n"]], returns=lambda call: call.input["n"])
    execution = fs.run(flow(each("Each", task("Work"), MaxConcurrency=2)), input=items(4), activities={"Work": work})
    assert rows(execution.attempts, "item started ended") == [
        ("[0]", 0, 5),
        ("[1]", 0, 1),
        ("[2]", 1, 2),
        ("[3]", 2, 6),
    ]
    assert execution.output == {"Items": [{"Body": n} for n in range(4)]}


def test_each_item_of_nested_maps_starts_its_script_at_the_top():
    nested = flow(each("Outer", each("Inner", task("Work", Retry=retry(1)))))
    execution = fs.run(nested, input={"items": [items(2), items(1)]}, activities={"Work": [{"error": "No"}, {}]})
    assert sorted((call.item, call.attempt) for call in execution.calls("Work")) == [
        (item, attempt) for item in [(0, 0), (0, 1), (1, 0)] for attempt in (1, 2)
    ]


def test_scopes_nest_sixty_deep():
    inner = wait("Core", 3)
    for depth in range(60):
        inner = parallel(f"P{depth}", [inner])
    assert fs.run(flow(inner)).duration == 3


def failing_items(*numbers):
    def work(call):
        if call.item[-1] in numbers:
            raise fs.Failure("Bad")
        return {}

    return {"Work": Activity(duration=1, returns=work)}


@pytest.mark.parametrize(
    ("tolerance", "error"),
    [
        ({}, "Bad"),
        ({"ToleratedFailureCount": 2}, None),
        ({"ToleratedFailureCount": 1}, "Sim.ToleranceExceeded"),
        ({"ToleratedFailurePercentage": 20}, None),
        ({"ToleratedFailurePercentage": 19}, "Sim.ToleranceExceeded"),
    ],
)
def test_a_distributed_map_fails_once_a_tolerance_is_exceeded(tolerance, error):
    execution = fs.run(
        flow(distributed("Each", task("Work"), **tolerance)), input=items(10), activities=failing_items(3, 7)
    )
    assert execution.error == error
    if error is None:
        assert [n for n, output in enumerate(execution.output["Items"]) if output is None] == [3, 7]


def test_a_distributed_map_reads_limits_and_batches_its_items():
    reading = distributed(
        "Each", task("Work"), MaxItems=5, ItemBatcher={"MaxItemsPerBatch": 2}, ItemReader={"SourceType": "OSS_CSV"}
    )
    del reading["ItemsPath"]
    mocks = {"Each": {"duration": 2, "returns": items(9)["items"]}, "Work": {"duration": 1}}
    execution = fs.run(flow(reading), activities=mocks)
    assert [len(call.input["Items"]) for call in execution.calls("Work")] == [2, 2, 1]
    assert execution.duration == 3


def test_distributed_children_have_their_own_globals_and_event_quota():
    peek = state("Pass", "Peek", OutputConstructor={"seen.$": '"secret" in $Global'})
    hidden = flow(state("Pass", "Write", GlobalConstructor={"secret": 1}), distributed("Each", peek))
    assert fs.run(hidden, input=items(1500)).output == {"Items": [{"seen": False}] * 1500}
    assert fs.run(flow(each("Each", state("Pass", "P"))), input=items(1500)).error.startswith("Sim.Event")


def test_an_express_child_times_out_alone_and_frees_its_slot():
    slow_first = Activity(duration=lambda call: 400 if call.item == (0,) else 10)
    express = distributed("Each", task("Work"), mode="Express", MaxConcurrency=1, ToleratedFailureCount=1)
    execution = fs.run(flow(express), input=items(2), activities={"Work": slow_first})
    assert rows(execution.attempts, "started ended outcome") == [(0, 300, "Aborted"), (300, 310, "Succeeded")]
    assert execution.output == {"Items": [None, {"Body": {}}]}


def test_a_distributed_map_is_held_to_its_quotas_until_they_are_raised():
    scenario = fs.Scenario(flow(distributed("Each", wait("W", 1))), input=items(250), quotas={"map_items": 200})
    assert fs.run(scenario).error == "Sim.MapQuotaExceeded"
    assert fs.run(scenario.vary({"quotas.map_items": 250})).duration == 3
    assert fs.run(scenario.vary({"quotas.map_items": 250, "quotas.map_concurrency": 125})).duration == 2


@pytest.mark.parametrize(("quota", "visits"), [(5000, 1249), (10_002, 2500)])
def test_an_endless_loop_ends_at_the_event_quota(quota, visits):
    execution = fs.run(flow(state("Pass", "Spin", Next="Spin")), quotas={"events": quota})
    assert (execution.status, len(execution.path), len(execution.events)) == ("Failed", visits, 2 + 4 * visits)


def test_endless_instant_retries_end_at_the_event_quota_too():
    doomed = parallel("Both", [state("Fail", "No", Code="No", Detail="-")], Retry=retry(10**9, 0))
    assert fs.run(flow(doomed)).error.startswith("Sim.Event")


@pytest.mark.parametrize("as_function", [False, True])
@pytest.mark.parametrize(("length", "status"), [(65536 - 11, "Succeeded"), (65536 - 10, "Failed")])
def test_the_size_quota_is_exact_and_cannot_be_caught(length, status, as_function):
    text = "x" * length  # {"Body":"..."} adds 11 bytes
    guarded = flow(task("Big", Catch=catch("Rescue"), Retry=retry(1)), state("Pass", "Rescue"))
    scenario = fs.Scenario(guarded, activities={"Big": Activity(returns=(lambda call: text) if as_function else text)})
    assert fs.run(scenario).status == status
    assert rows(simulate(scenario, 10).executions, "status") == [(status,)] * 10
    assert fs.run(scenario.vary({"quotas.data_bytes": 70_000})).status == "Succeeded"


def test_branches_that_fit_apart_may_not_fit_together():
    scenario = fs.Scenario(
        flow(parallel("Both", [task("A")], [task("B")])), activities={"*": {"returns": "x" * 40_000}}
    )
    assert "'Both' is 80,045 bytes" in fs.run(scenario).cause


def test_an_oversized_input_fails_before_the_first_state():
    results = simulate(fs.Scenario(flow(state("Pass", "P")), input=[{}, {"text": "x" * 70_000}]), 2)
    assert rows(results.executions, "flow status end_state") == [
        ("tested", "Succeeded", "P"),
        ("tested", "Failed", None),
    ]


def test_an_input_constructor_runs_once_a_visit_and_parameters_once_an_attempt():
    pay = task("Pay", InputConstructor={"key.$": "uuid()"}, Retry=retry(1))
    pay["Parameters"] = pay["Parameters"] | {"fresh.$": "uuid()", "tries.$": "$Context.Current.RetryCount"}
    scenario = fs.Scenario(flow(pay), activities={"Pay": {"error": "No"}})
    first, second = fs.run(scenario).calls("Pay")
    assert (
        first.input
        == second.input
        == fs.run(scenario).calls("Pay")[0].input
        != fs.run(scenario, seed=1).calls("Pay")[0].input
    )
    assert first.parameters["fresh"] != second.parameters["fresh"]
    assert (first.parameters["tries"], second.parameters["tries"]) == (0, 1)


def test_the_events_of_a_retried_task_in_a_branch():
    execution = fs.run(
        flow(parallel("Both", [task("A", Timeout=1, Retry=retry(1))])), activities={"A": [{"duration": 2}, {}]}
    )
    assert rows(execution.events, "time type state") == [
        (0, "ExecutionStarted", None), (0, "StepEntered", "Both"), (0, "StepStarted", "Both"), (0, "BranchEntered",
        "Both"),
        (0, "StepEntered", "A"), (0, "StepStarted", "A"), (0, "TaskScheduled", "A"), (0, "TaskStarted", "A"),
        (1, "TaskTimedOut", "A"), (2, "TaskScheduled", "A"), (2, "TaskStarted", "A"), (2, "TaskSucceeded", "A"),
        (2, "StepSucceeded", "A"), (2, "StepExited", "A"), (2, "BranchExited", "Both"), (2, "StepSucceeded", "Both"),
        (2, "StepExited", "Both"), (2, "ExecutionSucceeded", None),
    ]  # fmt: skip


def test_distributed_childrens_events_never_count_against_their_parent():
    one_at_a_time = distributed("Each", task("Work"), MaxConcurrency=1, OutputConstructor={})
    beside = parallel("Both", [one_at_a_time], [wait("First", 300), wait("Second", 300), wait("Third", 300)])
    scenario = fs.Scenario(
        flow(beside, state("Succeed", "Done")), input=items(800), activities={"Work": {"duration": 1}}
    )
    # The parent has 2 events, 4 for each of its six states, and 2 for each branch.
    assert fs.run(scenario, quotas={"events": 30}).path == ["Both", "Done"]
    assert fs.run(scenario, quotas={"events": 29}).error.startswith("Sim.Event")


def test_an_endless_loop_of_distributed_maps_is_refused():
    again = distributed("Each", state("Pass", "P"), items="$Context.Execution.Input.items", Next="Each")
    with pytest.raises(fs.ScenarioError, match="past fdlsim's limit of 250 distributed children"):
        fs.run(flow(again), input=items(10), quotas={"map_items": 10})


def test_the_size_quota_stays_exact_for_a_large_value_that_is_handed_on():
    grow = state("Pass", "Grow", OutputConstructor={"big.$": "$Input.big", "tail.$": 'format("{}%", $Input.tail)'})
    # {"big":"...","tail":"..."} adds 20 bytes, so the tail may reach 16 characters.
    execution = fs.run(flow(grow | {"Next": "Grow"}), input={"big": "x" * 65_500, "tail": ""})
    assert (len(execution.path), execution.visits()[-1].input["tail"]) == (17, "%" * 16)


def test_recorded_results_that_fit_apart_may_not_fit_together():
    mock = {"raw_results": [{"weight": 1, "value": {"Body": "x" * 40_000}}]}
    scenario = fs.Scenario(flow(parallel("Both", [task("A")], [task("B")])), activities={"*": mock})
    assert "'Both' is 80,045 bytes" in fs.run(scenario).cause


def test_a_kind_of_state_that_has_no_node_is_refused_and_not_run_as_a_pass():
    class Novel(model.State):
        pass

    known = flow(state("Pass", "P"))
    novel = Novel(name="P", type="Novel", place=known.states["P"].place, path=())
    with pytest.raises(NotImplementedError, match="no node for a Novel state"):
        fs.run(dataclasses.replace(known, root=model.Scope("P", {"P": novel})))
