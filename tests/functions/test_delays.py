"""Cold starts and throttling in the critical path, and in the text of a timeline."""

import pytest
from building import flow, parallel, simulate
from functions.calling import calling, one_function

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def retry_on(error):
    return [{"Errors": [error], "MaxAttempts": 3, "IntervalSeconds": 2, "BackoffRate": 2}]


def parts(execution):
    totals = fs.critical_path(execution).sum().drop("total")
    return totals[totals > 0].round(9).to_dict()


def last(scenario, **options):
    results = simulate(scenario, **options)
    return results.execution(len(results) - 1)


def behind(limit, mock=None, fields=None, **attributes):
    work = fs.Activity(**{"duration": 1, "rate_limit": "api"} | (mock or {}))
    return one_function(fs.Function(), work, [0, 0], {"rate_limits": {"api": limit}} | (fields or {}), **attributes)


def test_a_cold_start_is_not_work():
    execution = fs.run(one_function(fs.Function(cold_start=30), fs.Activity(duration=1)))
    assert parts(execution) == {"cold start": 30, "work": 1}
    assert execution.timeline().endswith("Work: succeeded, cold start of 30.000 s")


def test_a_cold_start_counts_only_until_the_task_times_out():
    assert parts(fs.run(one_function(fs.Function(cold_start=30), fs.Activity(duration=1), Timeout=5))) == {
        "cold start": 5
    }


def test_the_backoff_after_a_throttled_attempt_is_throttling():
    scenario = one_function(
        fs.Function(concurrency=1), fs.Activity(duration=5), [0, 0], Retry=retry_on("FC.ResourceThrottled")
    )
    assert parts(last(scenario)) == {"throttled": 6, "work": 5}


def test_so_is_the_gap_after_a_throttled_attempt_in_a_real_history(tmp_path):
    (tmp_path / "attempts.csv").write_text(
        "execution,state,attempt,scheduled,ended,outcome,error\n"
        "0,Work,1,0,0,Failed,FC.ResourceThrottled\n"
        "0,Work,2,2,3,Failed,Boom\n"
        "0,Work,3,7,12,Succeeded,\n"
    )
    execution = fs.read_history(tmp_path / "attempts.csv").execution(0)
    assert parts(execution) == {"throttled": 2, "lost": 1, "backoff": 4, "work": 5}


def test_so_is_that_of_the_container_around_it():
    tested = flow(parallel("Both", [calling("Work", "fn")], Retry=retry_on("FC.ResourceThrottled")))
    scenario = fs.Scenario(
        tested, functions={"fn": {"concurrency": 1}}, activities={"Work": fs.Activity(duration=5)}, arrivals=[0, 0]
    )
    assert parts(last(scenario)) == {"throttled": 6, "work": 5}


def test_a_backoff_is_throttling_only_if_the_rate_limit_refused_the_attempt():
    let_through = behind(fs.RateLimit(9), {"error": "HTTP.429"}, Retry=retry_on("HTTP.429"))
    assert parts(last(let_through)) == {"lost": 4, "backoff": 14}
    assert parts(last(behind(fs.RateLimit(1, 5), Retry=retry_on("HTTP.429")))) == {"throttled": 6, "work": 1}


def test_a_wait_for_a_rate_limit_is_not_a_queue():
    execution = last(behind(fs.RateLimit(1, 4, wait=True)))
    assert parts(execution) == {"throttled": 4, "work": 1}
    assert execution.timeline().endswith("Work: succeeded, throttled for 4.000 s")


def test_a_wait_for_a_worker_follows_that_for_the_rate_limit():
    execution = last(behind(fs.RateLimit(1, 4, wait=True), {"duration": 7}, {"workers": {"Work": 1}}))
    assert parts(execution) == {"throttled": 4, "queue": 3, "work": 7}
    assert execution.timeline().endswith("Work: succeeded, started after 7.000 s, throttled for 4.000 s")


@pytest.mark.parametrize(("attributes", "options"), [({"Timeout": 3}, {}), ({}, {"until": 3})])
def test_an_attempt_that_never_gets_its_token_was_throttled_throughout(attributes, options):
    execution = last(behind(fs.RateLimit(1, 4, wait=True), **attributes), **options)
    assert parts(execution) == {"throttled": 3}
    assert execution.timeline().endswith("never started, throttled for 3.000 s")


def test_the_platforms_retries_of_failed_runs_are_lost_time_and_backoff():
    script = [fs.Activity(duration=9), fs.Activity(duration=1, error="Boom"), fs.Activity(duration=2)]
    execution = fs.run(one_function(fs.Function(cold_start=2, timeout=3), script, asynchronous=True))
    assert parts(execution) == {"cold start": 2, "lost": 4, "backoff": 1.5, "work": 2}
    assert execution.timeline().endswith("cold start of 2.000 s, run 3 times by the platform")


def test_the_platforms_retries_after_throttling_are_throttling():
    # It asks at 0, 0.5, 1.5 and 3.5, and the instance is free from 3.
    scenario = one_function(fs.Function(concurrency=1), fs.Activity(duration=3), [0, 0], asynchronous=True)
    assert parts(last(scenario)) == {"throttled": 3.5, "work": 3}
    assert parts(last(scenario.vary({"states.Work.Timeout": 2}))) == {"throttled": 2}
    assert parts(last(scenario, until=1)) == {"throttled": 1}


def test_why_slow_blames_the_cold_start():
    scenario = one_function(fs.Function(cold_start=30), fs.Activity(duration=1), list(range(0, 4000, 40)))
    table = fs.why_slow(simulate(scenario, warmup=0))
    assert table["difference"].to_dict() == {("Work", "cold start"): 30, ("Work", "work"): 0}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_parts_add_up_to_the_duration_whatever_happens(asynchronous):
    scenario = one_function(
        fs.Function(concurrency=2, cold_start=fs.exponential(1), idle_timeout=1, timeout=3),
        fs.Activity(duration=fs.exponential(2), errors={"Boom": 0.2}, rate_limit="api"),
        fs.poisson(0.7),
        {"rate_limits": {"api": fs.RateLimit(1, wait=True)}, "workers": {"Work": 4}},
        asynchronous=asynchronous,
        Timeout=8,
        Retry=retry_on("FC.ResourceThrottled"),
    )
    results, seen = simulate(scenario, 40), set()
    for number, duration in enumerate(results.executions["duration"]):
        own = parts(results.execution(number))
        assert sum(own.values()) == pytest.approx(duration)
        seen |= own.keys()
    assert {"cold start", "throttled", "work", "lost"} <= seen
    assert "overhead" not in seen
