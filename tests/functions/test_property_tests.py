"""What explore and search try, and leave out, for tasks that call functions."""

import pytest
from building import flow, parallel, retry
from functions.calling import calling, one_function

import fdlsim as fs
from fdlsim.testing import (
    Coverage,
    Fails,
    InOrder,
    JustInTime,
    TimesOut,
    always_ends,
    at_most_once,
    ends_within,
    explore,
    no_unhandled_error,
    reproduce,
    search,
)

SECOND = {"duration": 1}


def tried(scenario, **options):
    """Return the first attempt of each run with one fault at most."""
    calls = []
    explore(scenario, lambda execution: calls.append(execution.calls()[0]), max_faults=1, **options)
    return calls


def endings(scenario):
    return {(call.error, round(call.ended, 6)) for call in tried(scenario)}


def test_a_function_is_throttled_before_its_cold_start_and_killed_after_it():
    scenario = one_function({"concurrency": 5, "timeout": 3, "cold_start": 2}, SECOND, Timeout=30)
    assert endings(scenario) == {
        (None, 3),
        (None, 5),
        ("Sim.Unexpected", 3),
        ("FC.ResourceThrottled", 0),
        ("FC.Unknown", 5),
    }


def test_hypothesis_finds_throttling_and_the_functions_timeout():
    scenario = one_function({"concurrency": 5, "timeout": 3}, SECOND)
    for code in ("FC.ResourceThrottled", "FC.Unknown"):
        assert search(scenario, lambda execution, code=code: execution.error != code).counterexample.error == code


@pytest.mark.parametrize(("wait", "error"), [(False, "Busy"), (True, "FnF.TaskTimeout")])
def test_a_rate_limit_refuses_a_task_or_holds_it_until_it_times_out(wait, error):
    limits = {"rate_limits": {"api": {"calls": 1, "error": "Busy", "wait": wait}}}
    scenario = one_function({"timeout": 3}, SECOND | {"rate_limit": "api"}, fields=limits, Timeout=30)
    assert {code for code, _ in endings(scenario)} == {None, "Sim.Unexpected", "FC.Unknown", error}


def test_a_cold_start_brings_the_tasks_timeout_within_reach_and_the_functions_out_of_it():
    calls = tried(one_function({"timeout": 3, "cold_start": 2}, SECOND, Timeout=4))
    assert {call.error for call in calls} == {None, "Sim.Unexpected", "FnF.TaskTimeout"}
    assert max(call.work_ended for call in calls) == 5
    assert max(call.ended for call in calls if call.error is None) == 4


def test_a_slow_cold_start_makes_work_late_though_the_median_does_not():
    scenario = one_function({"timeout": 3, "cold_start": fs.uniform(0, 4)}, SECOND, Timeout=6)
    assert reproduce(scenario, number=7).duration == 3
    late = reproduce(scenario, TimesOut("Work", took_effect=True, late=100)).calls()[0]
    assert (late.ended, late.work_ended, late.took_effect) == (6, pytest.approx(7, abs=1e-4), True)


def test_a_functions_timeout_keeps_its_task_within_the_flows():
    tested = flow(calling("Work", "fn"), Timeout=60)
    assert not explore(fs.Scenario(tested, activities={"Work": SECOND}), always_ends)
    assert explore(fs.Scenario(tested, activities={"Work": SECOND}, functions={"fn": {"timeout": 3}}), always_ends)


@pytest.mark.parametrize("stops", [False, True])
def test_work_that_stops_when_abandoned_is_never_late(stops):
    report = explore(one_function({}, SECOND | {"stops_when_abandoned": stops}, Timeout=5), always_ends)
    assert ("takes effect later" in fs.answer(report).text(verbose=True)) is not stops


def test_ordinary_runs_draw_cold_starts_and_scale_durations():
    mock = {"duration": fs.uniform(0.9, 1.1), "scale": "$Input.n"}
    scenario = one_function({"cold_start": fs.uniform(0, 4)}, mock, fields={"input": {"n": 10}})
    assert reproduce(scenario).duration == pytest.approx(12)
    assert explore(scenario, lambda execution: 9 <= execution.duration <= 15.1, faults=False)
    found = explore(scenario, ends_within(14), faults=False).counterexample
    assert found.twists[0].cold_start > 3
    assert reproduce(scenario, *found.twists).duration == found.duration


def test_cold_starts_do_not_upset_an_order():
    tested = flow(parallel("Both", [calling("A", "slow")], [calling("B", "quick")]))
    scenario = fs.Scenario(tested, activities={"*": SECOND}, functions={"slow": {"cold_start": 9}})
    first, second = reproduce(scenario, InOrder("Both", [0, 1])).calls()
    assert (first.state, first.ended < second.ended) == ("A", True)


def test_the_platform_runs_an_asynchronous_task_twice():
    scenario = one_function({}, SECOND, fields={"input": {"id": 1}}, asynchronous=True)
    report = explore(scenario, at_most_once("Work"))
    assert report.failure == "'Work' took effect 2 times"
    assert len(report.counterexample.calls()) == 1
    assert explore(scenario, at_most_once("Work", idempotency_key="id"))
    assert explore(scenario.vary({"functions.fn.async_retries": 0}), at_most_once("Work"))


def test_an_asynchronous_failure_is_heard_of_after_the_platforms_retries():
    scenario = one_function({"timeout": 3}, SECOND, asynchronous=True, Timeout=60)
    assert reproduce(scenario, Fails("Work", "Boom")).duration == 4 * 1 + 0.5 + 1 + 2
    assert endings(scenario) >= {("FC.Unknown", 4 * 3 + 3.5)}
    assert "FnF.TaskTimeout" not in dict(endings(scenario))


def test_throttling_only_delays_an_asynchronous_call():
    calls = tried(one_function({"timeout": 3, "concurrency": 1}, SECOND, asynchronous=True, Timeout=60))
    assert "FC.ResourceThrottled" not in {call.error for call in calls}
    assert any(call.took_effect and call.work_ended > 60 for call in calls)


def working(call):
    yield call.env.timeout(2)
    return {"lucky": call.rng.random() < 0.5}


def test_a_process_meets_faults_and_its_draws_are_tried():
    scenario = one_function({"timeout": 20}, {"process": working}, Timeout=5, Retry=retry(1))
    calls = tried(scenario)
    assert {(call.work_ended, call.took_effect) for call in calls} == {(0, False), (2, True), (7, True)}
    assert {call.result["Body"]["lucky"] for call in calls if call.result} == {False, True}
    assert not explore(scenario, at_most_once("Work"))


def test_just_in_time_allows_for_the_cold_start():
    execution = reproduce(one_function({"cold_start": 2}, SECOND, Timeout=5), JustInTime("Work"))
    assert (execution.status, execution.duration) == ("Succeeded", 5)


@pytest.mark.parametrize("faults", [True, {"Work": {"unexpected": False}}, None])
def test_a_counterexample_from_a_scenario_with_a_background_pastes(faults):
    batch = fs.Scenario(
        flow(calling("Other", "fn"), name="batch"),
        activities={"Other": {"duration": 50}},
        functions={"fn": {"concurrency": 1}},
        arrivals=[5],
    )
    # No fault has an asynchronous call wait and then succeed, so only the whole simulation shows that.
    scenario = one_function({}, SECOND, [0, 10], {"background": [batch]}, asynchronous=faults is None)
    report = explore(scenario, ends_within(20) if faults is None else no_unhandled_error, faults=faults or True)
    assert report.counterexample.among == (2 if faults is None else None)
    pasted = {}
    exec(report.test, pasted)
    (test,) = [each for name, each in pasted.items() if name.startswith("test_")]
    with pytest.raises(AssertionError) as failure:
        test(scenario)
    assert str(failure.value) == report.failure


@pytest.mark.parametrize(("cold_start", "missed"), [(0, []), (28, ["the timeout of 'Work'"])])
def test_coverage_asks_only_for_a_timeout_that_can_fire(cold_start, missed):
    scenario = one_function({"timeout": 3, "cold_start": cold_start}, SECOND, Timeout=30)
    assert [target.text for target in Coverage(fs.run(scenario)).missed] == missed
