"""Task lists, workers, the six timeouts and faults: exact timelines, worked out by hand."""

import math

import numpy as np
import pytest
from building import catch, each, flow, items, near, parallel, retry, rows, simulate, state, task, wait

import fdlsim as fs
from fdlsim import Activity, Timeouts

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

ONE = flow(task("Work"))


def world(arrivals, workers=1, *, of=ONE, faults=(), **activity):
    pools = {} if workers is None else {"Work": workers}
    return fs.Scenario(of, activities={"Work": activity}, workers=pools, arrivals=arrivals, faults=faults)


def test_tasks_take_the_lowest_idle_worker_and_wait_their_turn():
    attempts = simulate(world([0, 1, 2, 3, 20], 2, duration=5)).attempts
    assert rows(attempts, "scheduled started worker") == [(0, 0, 1), (1, 1, 2), (2, 5, 1), (3, 6, 2), (20, 20, 1)]


def test_a_pool_shared_by_two_states_serves_priority_and_then_age():
    mocks = {"Low": Activity(duration=2, task_list="pool"), "High": Activity(duration=1, task_list="pool", priority=5)}
    scenario = fs.Scenario(
        flow(parallel("Both", [task("Low")], [task("High")])), activities=mocks, workers={"pool": 1}, arrivals=[0, 1]
    )
    assert rows(simulate(scenario).attempts, "execution state started") == [
        (0, "Low", 0),
        (0, "High", 2),
        (1, "Low", 4),
        (1, "High", 3),
    ]


def test_workers_join_at_once_and_leave_when_they_have_finished():
    attempts = simulate(world([0] * 6, {0: 1, 2: 3, 5: 1}, duration=10)).attempts
    assert attempts["started"].tolist() == [0, 2, 2, 12, 22, 32]


def test_a_full_queue_overflows_with_its_error():
    attempts = simulate(world([0, 1, 2, 5], fs.Workers(1, queue=1, overflow="Full"), duration=5)).attempts
    assert rows(attempts, "started ended error") == [(0, 5, None), (5, 10, None), (None, 2, "Full"), (10, 15, None)]


def test_a_worker_that_finishes_as_a_task_arrives_is_free_for_it_despite_float_error():
    results = simulate(world(fs.constant(rate=10), fs.Workers(1, queue=0), duration=0.1), 1000)
    assert set(results.executions["status"]) == {"Succeeded"}


@pytest.mark.parametrize(
    ("timeouts", "expected"),
    [
        # The first task holds the worker from 0 to 4. The second is scheduled at 1, and would work from 4 to 8.
        ({"schedule_to_start": 2}, (None, 3, None, "SCHEDULE_TO_START")),
        ({"schedule_to_start": 3}, (4, 8, 8, None)),
        ({"schedule_to_close": 2}, (None, 3, None, "SCHEDULE_TO_CLOSE")),
        ({"schedule_to_close": 6}, (4, 7, 8, "SCHEDULE_TO_CLOSE")),
        ({"schedule_to_close": 7}, (4, 8, 8, None)),
        ({"start_to_close": 3}, (4, 7, 8, "START_TO_CLOSE")),
        ({"start_to_close": 4}, (4, 8, 8, None)),
        ({"heartbeat": 1}, (4, 5, 8, "HEARTBEAT")),
        ({"heartbeat": 4}, (4, 8, 8, None)),
        # Of deadlines at one instant, the clock that started first wins.
        ({"schedule_to_start": 2, "schedule_to_close": 2}, (None, 3, None, "SCHEDULE_TO_START")),
        ({"schedule_to_close": 5, "start_to_close": 2, "heartbeat": 2}, (4, 6, 8, "SCHEDULE_TO_CLOSE")),
        ({"start_to_close": 2, "heartbeat": 2}, (4, 6, 8, "START_TO_CLOSE")),
    ],
)
def test_each_activity_timeout(timeouts, expected):
    attempts = simulate(world([0, 1], duration=4, timeouts=timeouts)).attempts
    assert rows(attempts, "started ended work_ended timeout")[1] == expected


def test_a_tasks_own_timeout_includes_the_queue_and_the_executions_wins_a_tie():
    assert rows(simulate(world([0, 0], of=flow(task("Work", Timeout=6)), duration=4)).attempts, "ended outcome") == [
        (4, "Succeeded"),
        (6, "TimedOut"),
    ]
    tied = simulate(world([0, 0, 3], of=flow(task("Work", Timeout=6), Timeout=6), duration=4))
    assert rows(tied.executions, "ended status") == [(4, "Succeeded"), (6, "TimedOut"), (9, "TimedOut")]


@pytest.mark.parametrize(("every", "expected"), [(2, (9, None)), (3, (9, None)), (4, (3, "HEARTBEAT"))])
def test_heartbeats_keep_an_attempt_alive_only_if_they_come_in_time(every, expected):
    mock = Activity(duration=9, heartbeat_every=every, timeouts=Timeouts(heartbeat=3))
    assert rows(fs.run(ONE, activities={"Work": mock}).attempts, "ended timeout") == [expected]


def test_a_crash_has_no_effect_and_is_noticed_one_timeout_after_the_last_beat():
    scenario = world([0, 0], duration=100, crash=1, restart_after=7, heartbeat_every=2, timeouts={"heartbeat": 5})
    first, second = simulate(scenario).attempts.itertuples()
    assert 0 < first.work_ended < 100
    assert (first.ended, first.timeout, first.took_effect) == (first.work_ended // 2 * 2 + 5, "HEARTBEAT", False)
    assert second.started == first.work_ended + 7


def test_a_crash_that_no_timeout_notices_lasts_a_year():
    execution = fs.run(ONE, activities={"Work": Activity(duration=1, crash=1)})
    assert (execution.status, execution.duration) == ("TimedOut", 365 * 86400)


def test_late_work_keeps_its_worker_and_an_aborted_task_leaves_the_queue():
    fanned = flow(
        parallel("All", [task("Work")], [task("Queued")], [wait("W", 1), state("Fail", "No", Code="No", Detail="-")])
    )
    scenario = fs.Scenario(
        fanned, activities={"*": {"duration": 10, "task_list": "pool"}}, workers={"pool": 1}, arrivals=[0, 9.5]
    )
    assert rows(simulate(scenario).attempts, "started ended work_ended took_effect") == [
        (0, 1, 10, True), (None, 1, None, False), (10, 10.5, 20, True), (None, 10.5, None, False),
    ]  # fmt: skip


def test_deciders_add_latency_to_each_transition_and_can_be_a_bottleneck():
    scenario = fs.Scenario(
        flow(state("Pass", "P"), task("Work")),
        activities={"Work": {"duration": 5}},
        arrivals=[0, 0],
        deciders={"latency": 1},
    )
    assert simulate(scenario).executions["ended"].tolist() == [7, 7]
    results = simulate(scenario.vary({"deciders.count": 1}))
    assert rows(results.decisions, "execution state started") == [
        (0, "P", 0),
        (0, "Work", 2),
        (1, "P", 1),
        (1, "Work", 3),
    ]
    assert rows(results.attempts, "scheduled ended") == [(3, 8), (4, 9)]
    assert rows(results.states, "entered exited") == [(0, 1), (1, 8), (0, 2), (2, 9)]


def test_a_crashed_decision_task_times_out_and_is_scheduled_again():
    scenario = fs.Scenario(flow(state("Pass", "P")), deciders=fs.Deciders(latency=1, crash=0.5, timeout=10))
    results = simulate(scenario, 4000)
    crashes = (results.executions["duration"] - 1) / 10
    assert (crashes == crashes.round()).all()
    assert near(crashes.mean(), 1, math.sqrt(2), 4000)  # geometric
    assert (results.events["type"] == "DecisionTaskTimedOut").sum() == crashes.sum()


def test_executions_unfinished_at_the_horizon_are_running():
    results = simulate(world([0, 1, 2, 8, 9], duration=4), until=8)
    assert rows(results.executions, "status ended") == [("Succeeded", 4), ("Succeeded", 8), ("Running", None)]
    assert rows(results.attempts, "started ended work_ended outcome")[2] == (8, None, None, "Running")
    assert results.execution(2).status == "Running"


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        (fs.constant(rate=0.5), [0, 2, 4, 6, 8]),
        (fs.constant(rate={0: 1, 2: 0, 6: 0.5}), [0, 1, 6, 8]),
        (fs.constant(rate={0: 1, 2: 0}, period=5), [0, 1, 5, 6]),
        (fs.bursts(size=2, start=1, every=6), [1, 1, 7, 7]),
        ([fs.constant(rate=0.2), fs.bursts(size=2, start=3)], [0, 3, 3, 5]),
        ([4, 2, 30], [2, 4]),
        (["2025-01-01T00:00:03Z", "2025-01-01T08:00:05+08:00"], [3, 5]),
    ],
)
def test_arrivals(arrivals, expected):
    assert simulate(world(arrivals), until=10).executions["started"].tolist() == expected


def test_a_poisson_rate_may_vary_over_time():
    started = simulate(world(fs.poisson(rate={0: 2, 1000: 10}), None), until=2000).executions["started"]
    assert [(started < 1000).sum(), (started >= 1000).sum()] == [
        pytest.approx(2000, abs=180),
        pytest.approx(10_000, abs=400),
    ]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (fs.Outage("Work", start=5, duration=10, error="Down"), [(6, None), (7, "Down"), (16, "Down"), (17, None)]),
        (
            fs.Outage("Work", start=5, duration=10, error="Down", at_once=True),
            [(6, None), (5, "Down"), (14, "Down"), (17, None)],
        ),
        (fs.Outage("Work", start=5, duration=10, hang=True), [(6, None), (17, None), (17, None), (17, None)]),
        (fs.Slowdown("Work", start=5, duration=10, factor=3), [(6, None), (11, None), (20, None), (17, None)]),
    ],
)
def test_a_window_strikes_the_attempts_that_start_in_it(fault, expected):
    results = simulate(world([4, 5, 14, 15], None, faults=[fault], duration=2))
    assert rows(results.attempts, "ended error") == expected
    assert rows(results.faults, "target start end") == [("Work", 5, 15)]


def test_a_hang_for_good_never_frees_its_worker():
    scenario = world([0, 1], of=flow(task("Work", Timeout=5)), faults=[fs.Outage("Work", hang=True)], duration=1)
    assert rows(simulate(scenario).attempts, "started ended work_ended took_effect") == [
        (0, 5, None, False),
        (None, 6, None, False),
    ]


@pytest.mark.parametrize("arrivals", [None, fs.constant(rate=0.01)])
def test_a_recurring_outage_is_on_for_its_share_of_time_even_at_second_zero(arrivals):
    outage = fs.Outage("Work", duration=10, every=30, error="Down")
    statuses = simulate(world(arrivals, None, faults=[outage]), 4000).executions["status"]
    assert near((statuses == "Failed").mean(), 10 / 40, 0.44, 4000)


def test_lost_workers_take_their_tasks_with_them_and_come_back():
    loss = fs.WorkerLoss("Work", start=3, duration=20)
    attempts = simulate(world([0, 4], 2, of=flow(task("Work", Timeout=50)), faults=[loss], duration=5)).attempts
    assert rows(attempts, "started ended work_ended took_effect") == [(0, 50, 3, False), (23, 28, 28, True)]


def test_a_partial_loss_strikes_busy_workers_in_proportion():
    scenario = world(
        None, 4, of=flow(task("Work", Timeout=9)), faults=[fs.WorkerLoss("Work", start=1, count=1)], duration=5
    )
    assert near((simulate(scenario, 2000).executions["status"] == "Failed").mean(), 1 / 4, 0.44, 2000)


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        (fs.Stop(after=3), [(3, "Stopped"), (7, "Stopped"), (11, "Stopped")]),
        (fs.Stop(at=5), [(5, "Succeeded"), (5, "Stopped"), (13, "Succeeded")]),
    ],
)
def test_stopping_an_execution(stop, expected):
    assert rows(simulate(world([0, 4, 8], None, faults=[stop], duration=5)).executions, "ended status") == expected


def test_settings_that_had_no_effect_are_reported():
    scenario = world([0], None, faults=[fs.Outage("Work", start=99, duration=1, error="Down")], priority=2)
    with pytest.warns(fs.FlowWarning) as told:
        notes = simulate(scenario.replace(flow=flow(task("Work")))).notes
    assert [str(warning.message) for warning in told] == list(notes)
    assert [note.split(",")[0].split()[0] for note in notes] == ["activities.Work.priority", "faults[0]"]


def callback(mode="WaitForCustomCallback", **attributes):
    asking = task("Work", TaskMode=mode, **attributes)
    asking["Parameters"] = {
        "resourceArn": "-",
        "invocationType": "Async",
        "body": {"token.$": "$Context.Current.TaskToken"},
    }
    return asking


@pytest.mark.parametrize(
    ("mode", "output"), [("WaitForCustomCallback", {"ok": 1}), ("WaitForSystemCallback", {"Body": {"ok": 1}})]
)
def test_a_callback_frees_the_worker_while_the_flow_waits(mode, output):
    results = simulate(world([0, 0], of=flow(callback(mode)), duration=1, callback_delay=10, returns={"ok": 1}))
    assert rows(results.attempts, "started work_ended ended") == [(0, 1, 11), (1, 2, 12)]
    assert results.execution(1).output == output


def test_late_and_lost_callbacks_time_out_and_each_attempt_has_its_own_token():
    script = [
        {"callback_delay": 12, "returns": {"from": 1}},
        {"lost": 1},
        {"callback_delay": 10, "returns": {"from": 3}},
    ]
    execution = fs.run(flow(callback(Timeout=10, Retry=retry(2))), activities={"Work": script})
    assert rows(execution.attempts, "ended outcome took_effect") == [
        (10, "TimedOut", True),
        (21, "TimedOut", True),
        (32, "Succeeded", True),
    ]
    assert execution.output == {"from": 3}
    assert len({call.input["token"] for call in execution.calls("Work")}) == 3


@pytest.mark.parametrize(("seconds", "accepted", "status"), [(4, True, "Succeeded"), (6, False, "Failed")])
def test_a_child_can_report_with_its_parents_token(seconds, accepted, status):
    child = flow(wait("Think", seconds), task("Report"), name="child")
    mocks = {
        "Work": Activity(flow=child),
        "Report": Activity(returns=lambda call: call.report_succeeded(call.input["token"], {"ok": 1})),
    }
    execution = fs.run(flow(callback(Timeout=5)), activities=mocks)
    assert (execution.status, execution.children[0].output) == (status, {"Body": accepted})


def starting(mode, **attributes):
    parameters = {"resourceArn": "acs:fnf:::flow/child", "input.$": "$Input"}
    return task("Start", Action="FNF:StartExecution", TaskMode=mode, Parameters=parameters, **attributes)


CHILD = flow(task("Work", OutputConstructor={"got.$": "$Input.n"}), name="child")


def test_children_run_in_the_same_world_and_have_rows_but_are_not_arrivals():
    parent = flow(each("Each", starting("WaitForSystemCallback")))
    scenario = fs.Scenario(
        parent,
        input=items(2),
        activities={"Start": {"flow": CHILD}, "Work": {"duration": 3}},
        workers={"Work": 1},
        arrivals=[0, 1],
    )
    results = simulate(scenario)
    assert rows(results.executions, "execution flow parent ended") == [
        (0, "tested", None, 6), (1, "tested", None, 12), (2, "child", 0, 3), (3, "child", 0, 6), (4, "child", 1, 9),
        (5, "child", 1, 12),
    ]  # fmt: skip
    assert results.execution(1).output == {"Items": [{"got": 0}, {"got": 1}]}
    assert (results.execution(5).input, results.execution(5).attempts["started"].tolist()) == ({"n": 1}, [9])
    assert (len(results), results.summary().loc["attempts", "estimate"]) == (2, 4)


def test_a_child_that_is_not_awaited_outlives_its_parent():
    scenario = fs.Scenario(
        flow(starting("RequestComplete")),
        input={"n": 1},
        activities={"Start": {"flow": CHILD, "duration": 1}, "Work": {"duration": 3}},
    )
    results = simulate(scenario, 3000)
    assert rows(results.executions.iloc[[2999, 5999]], "parent started ended") == [(None, 0, 1), (2999, 1, 4)]
    assert results.execution(7).output["FlowName"] == "child"


def test_a_childs_error_reaches_its_parents_catch():
    parent = flow(starting("WaitForSystemCallback", Catch=catch("Rescue"), End=True), state("Pass", "Rescue"))
    assert fs.run(parent, activities={"Start": {"flow": CHILD}, "Work": {"error": "No"}}).output == {"code": "No"}


def test_a_flow_that_starts_itself_for_ever_is_refused():
    endless = flow(starting("RequestComplete"))
    with pytest.raises(fs.ScenarioError, match="activities.Start.flow: children keep starting children"):
        fs.run(endless, activities={"Start": {"flow": endless}})


def test_enforced_account_quotas_delay_transitions_and_refuse_starts():
    scenario = fs.Scenario(
        flow(state("Pass", "P")), arrivals=[0] * 5, quotas={"transitions_per_second": 2, "starts_per_second": 4}
    )
    notes = " ".join(simulate(scenario).summary().notes)
    assert "quota of 2 transitions a second" in notes
    assert "quota of 4 starts a second" in notes
    enforced = simulate(scenario.vary({"quotas.enforce": True})).executions
    assert rows(enforced, "ended error") == [
        (0, None),
        (0, None),
        (0.5, None),
        (1, None),
        (0, "Sim.AccountQuotaExceeded"),
    ]


def test_the_figures_of_a_task_list():
    # One worker is busy from 0 to 8. The second task waits 4 s and times out at 6; the third never starts.
    results = simulate(world([0, 0, 0], of=flow(task("Work", Timeout=6)), duration=4), until=10)
    figures = results.task_lists.loc["Work"]
    assert figures[["utilisation", "mean_wait", "max_backlog", "mean_backlog", "wasted_share"]].tolist() == [
        0.8,
        10 / 3,
        2,
        1,
        0.5,
    ]
    assert rows(results.backlog, "time backlog busy") == [(0, 2, 1), (4, 1, 1), (6, 0, 1), (8, 0, 0)]


def test_the_summary_says_when_a_backlog_grows_or_a_list_has_no_workers():
    def notes(workers):
        return " ".join(
            simulate(world(fs.poisson(rate=8), workers, duration=fs.exponential(mean=1)), 10_000).summary().notes
        )

    assert "backlog" not in notes(10)
    assert "The backlog of the pool 'Work' grows without bound" in notes(7)
    assert "'Work' has no workers" in notes(0)


def test_cost_follows_the_published_examples():
    three = fs.Scenario(flow(parallel("All", *([task(name)] for name in "ABC"))), activities={"*": {"duration": 2}})
    assert simulate(three, 5).summary().loc["cost", "estimate"] == pytest.approx(4 * 0.25 / 10_000)
    cheaper = fs.Prices(standard_per_10k_transitions=0.1)
    assert simulate(three, 5).summary(prices=cheaper).loc["cost", "estimate"] == pytest.approx(4 * 0.1 / 10_000)
    express = three.replace(flow=three.flow.with_mode("Express"))
    assert simulate(express, 5).summary().loc["cost", "estimate"] == pytest.approx(1.013e-6 + 2 * 0.00002 / 16)


@pytest.mark.parametrize("workers", [3, fs.Workers(3, queue=1), {0: 4, 20: 2}])
def test_opening_an_execution_of_a_shared_world_runs_no_other(workers):
    asked = set()
    mock = {"duration": fs.exponential(mean=1), "crash": 0.05, "restart_after": 1}
    mock["returns"] = lambda call: asked.add(call.execution) or {"at": call.now}
    retried = flow(task("Work", Timeout=3, Retry=retry(2)))
    results = simulate(world(fs.poisson(rate=2), workers, of=retried, **mock), 80)
    for row in results.executions.itertuples():
        asked.clear()
        execution = results.execution(row.execution)
        assert asked <= {row.execution}
        assert execution.output == ({"Body": {"at": row.ended}} if row.status == "Succeeded" else None)


def test_a_recurring_loss_of_workers_keeps_its_windows_while_nothing_is_there_to_strike():
    loss = fs.WorkerLoss("Work", duration=10, every=30)
    results = simulate(world(fs.constant(rate=0.002), of=flow(task("Work", Timeout=99)), faults=[loss]), 1000)
    attempts, windows = results.attempts, results.faults
    last = windows.iloc[windows["start"].searchsorted(attempts["scheduled"][1:], "right") - 1]
    assert (attempts["started"][1:] == np.maximum(attempts["scheduled"][1:], last["end"].to_numpy())).all()
    assert near((attempts["started"] > attempts["scheduled"]).mean(), 10 / 40, 0.44, 1000)


@pytest.mark.parametrize(("timeout", "served"), [(0, 5000), (700, 700)])
def test_thousands_can_wait_at_once_and_again_later(timeout, served):
    scenario = world(fs.bursts(size=5000, every=10_000), of=flow(task("Work", Timeout=timeout)), duration=1)
    executions = simulate(scenario, 10_000).executions
    assert executions.query("status == 'Succeeded'")["duration"].tolist() == list(range(1, served + 1)) * 2


@pytest.mark.parametrize(("count", "passed"), [(99, False), (100, True)])
def test_an_execution_that_is_alone_can_pass_the_quota_of_transitions(count, passed):
    fanned = flow(wait("Before", 5), each("Each", state("Pass", "P")))  # the Map and its items start at one instant
    notes = simulate(fs.Scenario(fanned, input=items(count)), 3).summary().notes
    assert any("100 transitions a second" in note for note in notes) == passed


@pytest.mark.parametrize(
    ("timeout", "wasted", "repeated"), [(5, 30, 2 + 2), (10, 0, 0)]
)  # two more of Start and of Work
def test_a_child_that_is_given_up_on_is_waste_and_its_retry_repeats_its_effects(timeout, wasted, repeated):
    start = starting("WaitForSystemCallback", Timeout=timeout, Retry=retry(2))
    start["Parameters"] = start["Parameters"] | {"executionName": "same"}
    mocks = {"Start": {"flow": CHILD}, "Work": {"duration": 10}}
    results = simulate(fs.Scenario(flow(start), input={"n": 1}, activities=mocks), 2)
    assert results.summary().loc[["wasted_work", "repeated_effects"], "estimate"].tolist() == [wasted, repeated]
    assert results.task_lists.loc["Work", "wasted_share"] == bool(wasted)
    assert any("second child can be started" in note for note in results.notes) == bool(repeated)


def test_a_mock_can_fail_the_task_whose_token_it_was_handed():
    refuse = Activity(duration=2, returns=lambda call: call.report_failed(call.input["token"], "Declined", "too dear"))
    execution = fs.run(flow(callback()), activities={"Work": refuse})
    assert (execution.error, execution.cause, execution.duration) == ("Declined", "too dear", 2)


@pytest.mark.parametrize("arrivals", [fs.bursts(size=2000), [0] * 2000])
def test_a_large_burst_before_the_horizon_is_not_taken_for_an_endless_rate(arrivals):
    scenario = fs.Scenario(flow(task("A")), activities={"A": {}}, arrivals=arrivals)
    assert len(simulate(scenario, None, until=60)) == 2000
