"""Function Compute's functions: exact timelines, worked out by hand, and Erlang B."""

import math

import pytest
from building import each, flow, items, parallel, retry, rows, simulate, task
from functions.calling import calling, durations, errors, one_function
from hypothesis import given, settings
from hypothesis import strategies as st

import fdlsim as fs
from fdlsim.results.attempts import INVOCATIONS, Attempts
from fdlsim.results.levels import level

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

THROTTLED = "FC.ResourceThrottled"
SECOND = {"duration": 1}


def test_a_call_is_cold_when_no_instance_has_been_kept():
    scenario = one_function({"cold_start": 30, "idle_timeout": 600}, SECOND, [0, 100, 4000])
    assert durations(scenario) == [31, 1, 31]
    assert simulate(scenario).attempts["cold_start"].tolist() == [30, 0, 30]


def test_an_idle_instance_is_kept_for_180_seconds_from_the_end_of_its_work():
    assert durations(one_function({"cold_start": 5}, SECOND, [0, 185.9, 366.9])) == [6, 1, 6]


def test_calls_at_once_each_start_an_instance_and_the_newest_is_used_again():
    scenario = one_function({"cold_start": 5, "idle_timeout": 100}, SECOND, [0, 1, 50, 120, 120])
    # The first instance has been idle since 6 s, so at 120 s only the second is left.
    assert rows(simulate(scenario).attempts, "worker cold_start") == [(1, 5), (2, 5), (2, 0), (2, 0), (3, 5)]


def test_provisioned_instances_are_never_cold_and_are_used_first():
    scenario = one_function({"cold_start": 5, "provisioned": 2}, SECOND, [0, 0, 0, 10, 9000])
    assert rows(simulate(scenario).attempts, "worker cold_start") == [(1, 0), (2, 0), (3, 5), (1, 0), (1, 0)]


def test_past_its_limit_a_function_refuses_at_once_and_does_not_queue():
    results = simulate(one_function({"concurrency": 2}, SECOND, [0, 0, 0.5, 1]))
    assert rows(results.attempts, "started ended error") == [
        (0, 1, None),
        (0, 1, None),
        (None, 0.5, THROTTLED),
        (1, 2, None),
    ]


def test_the_limit_counts_provisioned_instances_and_zero_forbids_calls():
    assert errors(one_function({"concurrency": 2, "provisioned": 1}, SECOND, [0, 0, 0])) == ["", "", THROTTLED]
    assert errors(one_function({"concurrency": 0}, SECOND, [0])) == [THROTTLED]


def test_one_instance_serves_several_calls_and_one_that_is_ready_goes_first():
    function = {"cold_start": 10, "instance_concurrency": 2, "concurrency": 2}
    # The second call waits for the rest of the first's cold start. The third starts another instance, ready at 20.5 s.
    assert durations(one_function(function, SECOND, [0, 4, 10.5, 12, 12, 12, 12])) == [11, 7, 11, 1, 1, 9.5, 0]


def test_a_function_is_killed_at_its_own_timeout_which_leaves_out_the_cold_start():
    execution = fs.run(one_function({"timeout": 3, "cold_start": 5}, {"duration": 40}, Timeout=30))
    assert (execution.error, execution.duration, execution.effects("Work")) == ("FC.Unknown", 8, 0)
    assert fs.run(one_function({"timeout": 3, "cold_start": 5}, {"duration": 3})).succeeded


def test_a_cold_start_counts_against_the_tasks_timeout_and_the_work_goes_on():
    execution = fs.run(one_function({"cold_start": 5}, SECOND, Timeout=4))
    assert rows(execution.attempts, "ended work_ended error took_effect") == [(4, 6, "FnF.TaskTimeout", True)]


@pytest.mark.parametrize(("stops", "second"), [(False, THROTTLED), (True, "FnF.TaskTimeout")])
def test_late_work_holds_its_instance_unless_it_stops_when_abandoned(stops, second):
    scenario = one_function({"concurrency": 1}, {"duration": 10, "stops_when_abandoned": stops}, [0, 5], Timeout=4)
    assert errors(scenario)[1] == second
    assert rows(simulate(scenario).attempts, "work_ended took_effect")[0] == ((4, False) if stops else (10, True))


def test_every_task_that_names_a_function_shares_it():
    tested = flow(calling("A", "fn"), calling("B", "fn"), task("C"))
    activities = {"*": SECOND, "C": {"duration": 1, "function": "fn"}}
    assert fs.run(tested, functions={"fn": {"cold_start": 5}}, activities=activities).duration == 8


def test_behind_a_pool_a_call_waits_for_a_worker_and_then_for_its_instance():
    scenario = one_function({"cold_start": 5}, SECOND, [0, 0], {"workers": {"Work": 1}})
    assert durations(scenario) == [6, 7]
    refusing = one_function({"concurrency": 1}, SECOND, [0, 0, 0], {"workers": {"Work": 2}})
    assert errors(refusing) == ["", THROTTLED, THROTTLED]


def test_a_fault_may_name_a_function():
    fields = {"faults": [fs.Slowdown("fn", factor=3)]}
    assert fs.run(one_function({}, SECOND, fields=fields)).duration == 3


@pytest.mark.parametrize(("servers", "offered"), [(1, 0.5), (5, 4), (20, 18)])
def test_the_share_that_is_throttled_is_erlang_b(servers, offered):
    terms = [offered**k / math.factorial(k) for k in range(servers + 1)]
    work = {"duration": fs.lognormal(median=math.exp(-0.125), sigma=0.5)}  # of mean 1; the shape does not matter
    results = simulate(one_function({"concurrency": servers}, work, fs.poisson(rate=offered)), 40_000)
    assert (results.executions["error"] == THROTTLED).mean() == pytest.approx(terms[-1] / sum(terms), abs=0.012)


# Asynchronous calls


def test_the_platform_retries_an_error_three_times_before_the_flow_hears_of_it():
    execution = fs.run(one_function({}, {"duration": 1, "error": "Boom"}, asynchronous=True))
    assert (execution.error, execution.duration) == ("Boom", 4 + 0.5 + 1 + 2)
    assert [call.platform_retries for call in execution.calls()] == [3]


def test_a_synchronous_call_is_never_retried_by_the_platform():
    assert fs.run(one_function({"async_retries": 3}, {"duration": 1, "error": "Boom"})).duration == 1


def test_a_platform_retry_takes_the_next_entry_of_a_script_and_repeats_the_effect():
    script = [
        {"duration": 1, "error": "Boom", "took_effect": True},
        {"duration": 2, "returns": lambda call: call.input},
    ]
    scenario = one_function({}, script, fields={"input": {"n": 1}}, asynchronous=True)
    execution = fs.run(scenario)
    assert (execution.output, execution.duration, execution.effects("Work")) == ({"Body": {"n": 1}}, 3.5, 2)
    assert simulate(scenario, 10).summary().loc["repeated_effects", "estimate"] == 1


def test_each_platform_retry_draws_afresh():
    mock = {"errors": {"Boom": 0.5}}
    results = simulate(one_function({"async_retries": 2}, mock, asynchronous=True), 8000)
    assert (results.executions["status"] == "Failed").mean() == pytest.approx(0.5**3, abs=0.015)


def test_a_throttled_asynchronous_call_waits_twice_as_long_each_time():
    scenario = one_function({"concurrency": 1}, {"duration": 3}, [0, 0], asynchronous=True)
    assert durations(scenario) == [3, 0.5 + 1 + 2 + 3]
    assert simulate(scenario).execution(1).calls()[0].throttled == 3.5


def test_the_platform_gives_up_on_throttling_after_five_hours():
    execution = fs.run(one_function({"concurrency": 0}, SECOND, asynchronous=True))
    assert (execution.error, execution.duration) == (THROTTLED, 0.5 * (2**15 - 1))


def test_the_platform_goes_on_retrying_after_the_flow_has_timed_out():
    script = [{"duration": 1, "error": "Boom"}] * 2 + [SECOND]
    execution = fs.run(one_function({}, script, asynchronous=True, Timeout=2))
    assert rows(execution.attempts, "ended outcome work_ended took_effect") == [(2, "TimedOut", 4.5, True)]


def test_a_call_that_the_flow_does_not_wait_for_says_that_it_takes_no_instance():
    scenario = one_function({"cold_start": 5}, SECOND, [0], asynchronous=True, TaskMode="RequestComplete")
    assert durations(scenario) == [1]
    assert "does not wait for its function fn" in simulate(scenario).notes[0]


# The account


def test_the_accounts_instances_are_shared_less_what_is_reserved():
    tested = flow(each("Each", task("Work")), task("Other"))
    fields = {"input": items(4), "activities": {"*": SECOND}, "quotas": {"instances": 4}}
    assert fs.run(tested, **fields).succeeded
    assert fs.run(tested, **fields, functions={"Other": {"concurrency": 1}}).error == THROTTLED


@pytest.mark.parametrize(("size", "verdict"), [(100, "met"), (101, "undecided")])
def test_past_100_instances_a_verdict_needs_the_accounts_quota(size, verdict):
    scenario = fs.Scenario(flow(task("Work")), activities={"Work": SECOND}, arrivals=fs.bursts(size=size, every=10))
    answer = fs.assess(scenario, target=0.995, progress=False)
    assert answer.verdict == verdict
    assert ("quotas.instances" in answer.statement) == (verdict == "undecided")
    assert fs.assess(scenario.vary({"quotas.instances": 300}), target=0.995, progress=False).verdict == "met"


def test_one_execution_can_pass_the_accounts_quota_alone():
    wide = parallel(
        "Both", [each("A", task("One"), MaxConcurrency=40)], *([each(f"B{k}", task(f"T{k}"))] for k in range(2))
    )
    scenario = fs.Scenario(flow(wide), input=[items(40), items(30)], activities={"*": SECOND})
    assert simulate(scenario, 10).summary().other_end.loc["success_rate", "estimate"] == 0.5
    shared = scenario.vary({"functions.*.instance_concurrency": 2})
    assert simulate(shared, 10).summary().other_end is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"functions": {"fn": {"concurrency": -1}}}, "functions.fn.concurrency: must"),
        ({"functions": {"fn": {"concurrency": 1, "provisioned": 2}}}, "functions.fn.provisioned: is 2"),
        ({"functions": {"fn": {"instance_concurrency": 0}}}, "functions.fn.instance_concurrency: must"),
        ({"functions": {"fn": {"async_retries": 9}}}, "functions.fn.async_retries: must"),
        ({"functions": {"fn": {"cold_stat": 1}}}, "Did you mean 'cold_start'"),
        ({"functions": {"fnn": {}}}, "functions.fnn: no task calls a function 'fnn'. Did you mean 'fn'"),
    ],
)
def test_a_bad_value_names_its_field(fields, message):
    with pytest.raises(fs.ScenarioError, match=message):
        one_function({}, SECOND, fields=fields)


functions = st.fixed_dictionaries(
    {
        "concurrency": st.integers(1, 3),
        "provisioned": st.integers(0, 1),
        "instance_concurrency": st.integers(1, 3),
        "cold_start": st.sampled_from([0, 2, fs.exponential(mean=3)]),
        "idle_timeout": st.sampled_from([0, 1, 30]),
        "timeout": st.sampled_from([None, 2]),
    }
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(functions, st.booleans(), st.booleans(), st.booleans(), st.sampled_from([None, 25]))
def test_no_function_passes_its_limits_and_any_execution_can_be_rebuilt(function, asynchronous, stops, limited, until):
    mock = {"duration": fs.exponential(mean=1), "errors": {"Boom": 0.3}, "stops_when_abandoned": stops}
    fields = {"rate_limits": {"api": {"calls": 2, "wait": True}}, "faults": [fs.Stop(after=6, probability=0.3)]}
    mock |= {"rate_limit": "api"} if limited else {}
    attributes = {"asynchronous": asynchronous, "Timeout": 4, "Retry": retry(1)}
    results = simulate(one_function(function, mock, fs.poisson(rate=2), fields, **attributes), 60, until=until)

    requests = Attempts(results.record, INVOCATIONS)
    instance, ended = requests.rows["worker"], requests.ended
    for number in set(instance[instance > 0].tolist()):
        own = instance == number
        assert level(requests.scheduled[own], ended[own])[1].max() <= function["instance_concurrency"]
    served = instance > 0
    assert (
        level(requests.scheduled[served], ended[served])[1].max()
        <= function["concurrency"] * function["instance_concurrency"]
    )
    for number in (0, 17, 30):
        # Alone, and not by way of the whole world.
        family = results._rebuild._family(number, 0)
        run, _ = results._rebuild.simulator.trace_apart(family, until)
        assert run.ended == family.rows("executions")["end"][0]
        calls, table = results.execution(number).calls(), results.attempts.query(f"execution == {number}")
        assert [call.cold_start for call in calls] == pytest.approx(table["cold_start"].tolist())


def test_a_call_that_is_turned_away_meets_no_cold_start():
    mock = {"duration": 1, "errors": {THROTTLED: {"probability": 1, "at_once": True}}}
    assert fs.run(one_function({"cold_start": 5}, mock)).duration == 0
    assert fs.run(one_function({"cold_start": 5}, {"error": "Boom"})).duration == 5


def test_an_instance_that_dies_is_noticed_at_the_functions_timeout():
    execution = fs.run(one_function({"timeout": 3}, {"duration": 1, "crash": 1}, Timeout=60))
    assert (execution.error, execution.duration) == ("FC.Unknown", 3)


def test_the_worlds_cold_beginning_is_left_out():
    fields = {"quotas": {"instances": 1000}}
    scenario = one_function({"cold_start": 10, "idle_timeout": 20}, {"duration": 0.3}, fs.constant(rate=20), fields)
    summary = simulate(scenario, 2000).summary(within=5)
    assert summary.loc["on_time", "estimate"] == 1
    assert "Arrivals in the first 30 s are a warm-up, and are left out." in summary.notes
    assert "had got over starting cold" in simulate(scenario, 1000).unmet[0]


def test_limits_that_add_up_to_more_than_the_account_has_settle_nothing():
    scenario = one_function({"concurrency": 300}, SECOND, fs.bursts(size=150, every=10))
    assert "quotas.instances" in fs.assess(scenario, target=0.99, progress=False).statement
    assert fs.assess(scenario.vary({"arrivals.size": 100}), target=0.99, progress=False).verdict == "met"
    with pytest.raises(fs.ScenarioError, match="quotas.instances: is 200, but the functions' own limits set 300 aside"):
        scenario.vary({"quotas.instances": 200})
