import math

import pytest
from building import flow, simulate, task
from functions.calling import calling, one_function

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def function_row(scenario, n=None, **options):
    return simulate(scenario, n, **options).functions.loc["fn"].to_dict()


def behind(limit, arrivals, workers=None, duration=1, **attributes):
    return fs.Scenario(
        flow(task("Work", **attributes)),
        activities={"Work": fs.Activity(duration=duration, rate_limit="api")},
        rate_limits={"api": limit},
        workers=workers or {},
        arrivals=arrivals,
    )


def test_an_instance_is_alive_from_its_cold_start_until_its_release():
    # The first is busy for 31 s and 1 s, and is released at 701. The second starts at 4,000, and the run ends at 4,031.
    function = fs.Function(cold_start=30, idle_timeout=600, concurrency=20)
    assert function_row(one_function(function, fs.Activity(duration=1), [0, 100, 4000])) == pytest.approx(
        {"limit": 20, "provisioned": 0, "calls": 3, "throttled_share": 0, "cold_share": 2 / 3, "killed_share": 0}
        | {"mean_busy": 63 / 4031, "max_busy": 1, "mean_alive": 732 / 4031}
    )


def test_provisioned_instances_are_alive_whether_or_not_they_are_used():
    row = function_row(one_function(fs.Function(provisioned=3, cold_start=5), fs.Activity(duration=2), [0, 8]))
    assert (row["mean_alive"], row["mean_busy"], row["cold_share"]) == (3, 0.4, 0)
    assert math.isnan(row["limit"])


def test_an_instance_that_serves_several_calls_counts_once():
    # One works from 0 to 5 on two calls, and another from 2 to 6.
    row = function_row(one_function(fs.Function(instance_concurrency=2), fs.Activity(duration=4), [0, 1, 2]))
    assert (row["mean_busy"], row["max_busy"]) == (9 / 6, 2)


def test_only_work_that_reaches_the_timeout_counts_as_killed():
    durations = fs.Activity(duration=lambda call: [9, 1, 1, 1][call.execution], error="FC.Unknown")
    row = function_row(one_function(fs.Function(timeout=3, concurrency=1), durations, [0.1, 1, 5, 7]))
    assert (row["killed_share"], row["throttled_share"]) == (0.25, 0.25)


def test_the_platforms_own_retries_are_calls():
    row = function_row(one_function(fs.Function(), fs.Activity(duration=1, error="Boom"), [0], asynchronous=True))
    assert (row["calls"], row["mean_busy"]) == (4, 4 / 7.5)


def test_work_that_is_under_way_at_the_horizon_is_counted():
    row = function_row(one_function(fs.Function(), fs.Activity(duration=100), [0, 5]), until=10)
    assert (row["calls"], row["mean_busy"], row["mean_alive"]) == (2, 1.5, 1.5)


def test_executions_that_are_alone_do_not_add_up_to_a_peak():
    row = function_row(one_function(fs.Function(cold_start=1), fs.Activity(duration=1)), 5)
    assert (row["calls"], row["cold_share"], row["max_busy"], row["mean_alive"]) == (5, 1, 1, 1)


def test_the_limit_is_what_the_account_leaves():
    scenario = fs.Scenario(
        flow(calling("A", "fn"), calling("B", "other")),
        functions={"fn": fs.Function(provisioned=2), "other": fs.Function(concurrency=4)},
        activities={"*": fs.Activity(duration=1)},
        quotas={"instances": 10},
    )
    assert simulate(scenario, 1).functions["limit"].to_dict() == {"fn": 6, "other": 4}


def test_busy_instances_follow_littles_law_and_refusals_erlang_b():
    # Two erlangs on three instances lose (8/6) / (1 + 2 + 2 + 8/6) = 4/19 of the calls.
    scenario = one_function(fs.Function(concurrency=3), fs.Activity(duration=fs.exponential(2)), fs.poisson(1))
    row = function_row(scenario, 15_000, replications=2)
    assert row["throttled_share"] == pytest.approx(4 / 19, rel=0.05)
    assert row["mean_busy"] == pytest.approx(2 * 15 / 19, rel=0.03)
    assert row["max_busy"] == 3


def test_cold_starts_and_instances_match_the_figures_of_simfaas():
    function, work = fs.Function(cold_start=0.253, idle_timeout=600), fs.Activity(duration=fs.exponential(1.991))
    row = function_row(one_function(function, work, fs.poisson(0.9)), 100_000)
    assert row["cold_share"] == pytest.approx(0.0014, rel=0.25)
    assert row["mean_alive"] == pytest.approx(7.7, rel=0.04)


def test_the_background_counts_as_load():
    batch = fs.Scenario(
        flow(calling("Batch", "fn")), activities={"Batch": fs.Activity(duration=5, rate_limit="api")}, arrivals=[0, 0]
    )
    fields = {"background": [batch], "rate_limits": {"api": fs.RateLimit(9)}}
    results = simulate(one_function(fs.Function(), fs.Activity(duration=9), [1], fields))
    assert results.functions.loc["fn", ["calls", "mean_busy", "max_busy"]].tolist() == [3, 1.9, 3]
    assert results.rate_limits["calls"].tolist() == [2]
    assert list(results.task_lists.index) == ["Batch", "Work"]
    assert set(results.backlog["task_list"]) == {"Batch", "Work"}


def test_the_tables_have_their_columns_when_there_is_nothing_to_list():
    results = simulate(fs.Scenario(flow(task("Work")), activities={"Work": fs.Activity(duration=1)}), 2)
    assert results.functions["cold_share"].empty
    assert results.rate_limits["mean_wait"].empty


def test_a_rate_limit_counts_its_refusals_and_they_never_reach_the_task_list():
    results = simulate(behind(fs.RateLimit(5, 2), [0] * 20))
    figures = ["per_second", "calls", "refused_share", "gave_up_share", "max_wait", "max_backlog"]
    assert results.rate_limits.loc["api", figures].tolist() == [2.5, 20, 0.75, 0, 0, 0]
    assert results.task_lists["attempts"].tolist() == [5]


def test_a_wait_for_a_rate_limit_is_not_a_task_lists_backlog():
    # Tokens come at 0, 2 and 4, and the fourth call gives up at 5. The worker takes the others at 0, 2.5 and 5.
    scenario = behind(fs.RateLimit(1, 2, wait=True), [0] * 4, {"Work": 1}, duration=2.5)
    results = simulate(scenario.vary({"activities.Work.timeouts.schedule_to_start": 5.5}))
    limit, pool = results.rate_limits.loc["api"], results.task_lists.loc["Work"]
    assert limit[["mean_wait", "gave_up_share", "refused_share", "max_backlog"]].tolist() == [11.5 / 4, 0.25, 0, 3]
    assert limit["mean_backlog"] == 11.5 / 7.5
    assert pool[["attempts", "mean_wait", "max_backlog", "mean_backlog"]].tolist() == [3, 0.5, 1, 1.5 / 7.5]
    assert results.backlog.query("backlog > 0")["time"].tolist() == [2, 4]


def test_calls_that_still_wait_at_the_horizon_are_in_the_line():
    results = simulate(behind(fs.RateLimit(1, 100, wait=True), [0, 0, 5], {"Work": 1}), until=10)
    assert results.rate_limits.loc["api", ["calls", "mean_backlog", "gave_up_share"]].tolist() == [3, 1.5, 0]
    assert results.backlog["backlog"].max() == 0


def test_a_line_that_grows_without_bound_is_blamed_on_the_rate_limit():
    overloaded = behind(fs.RateLimit(1, wait=True), [n / 2 for n in range(2000)], {"Work": 5})
    assert simulate(overloaded, 2000).troubles == [
        "The backlog of rate limit 'api' grows without bound, by 1 a second."
    ]
    assert simulate(overloaded.replace(arrivals=fs.poisson(0.7)), 2000).troubles == []


@pytest.mark.parametrize("until", [None, 1000])
def test_asynchronous_calls_that_pile_up_are_a_trouble(until):
    scenario = one_function(fs.Function(concurrency=10), fs.Activity(duration=10), fs.poisson(2), asynchronous=True)
    n = None if until else 2000
    (trouble,) = simulate(scenario, n, until=until).troubles
    assert trouble.startswith("The backlog of function 'fn' grows without bound")
    assert simulate(scenario.replace(arrivals=fs.poisson(0.7)), n, until=until).troubles == []


def test_synchronous_calls_that_are_refused_leave_no_backlog():
    scenario = one_function(fs.Function(concurrency=1), fs.Activity(duration=10), fs.poisson(2))
    assert simulate(scenario, 2000).troubles == []
