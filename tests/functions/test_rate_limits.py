"""Rate limits, and durations that follow the input."""

import pytest
from building import each, flow, items, retry, rows, simulate, task
from functions.calling import durations, errors

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def limited(limit, arrivals, fields=None, **attributes):
    given = {"activities": {"*": {"rate_limit": "api"}}, "rate_limits": {"api": limit}, "arrivals": arrivals}
    return fs.Scenario(flow(task("Call", **attributes)), **given | (fields or {}))


def test_of_twenty_calls_at_once_against_five_a_second_ten_succeed_with_one_retry():
    scenario = limited(fs.RateLimit(calls=5, per=1), [0] * 20, Retry=retry(1))
    assert errors(scenario) == [""] * 10 + ["HTTP.429"] * 10


def test_the_bucket_refills_evenly_and_holds_no_more_than_its_calls():
    scenario = limited({"calls": 2, "per": "1min", "error": "Slow"}, [0, 0, 29, 30, 999, 999, 999])
    assert errors(scenario) == ["", "", "Slow", "", "", "", "Slow"]


def test_calls_that_wait_are_served_in_order_of_age():
    assert durations(limited({"calls": 2, "per": 10, "wait": True}, [0, 0, 0, 1, 2, 30])) == [0, 0, 5, 9, 13, 0]


def test_a_call_that_times_out_while_it_waits_uses_no_token():
    results = simulate(limited({"calls": 1, "per": 10, "wait": True}, [0, 1, 8], Timeout=4))
    assert rows(results.attempts, "started ended outcome") == [
        (0, 0, "Succeeded"),
        (None, 5, "TimedOut"),
        (10, 10, "Succeeded"),
    ]


def test_after_its_wait_a_call_may_still_queue_or_be_refused():
    limit, mock = {"calls": 1, "per": 1, "wait": True}, {"*": {"rate_limit": "api", "duration": 5}}
    assert durations(limited(limit, [0, 0], {"activities": mock, "workers": {"Call": 1}})) == [5, 10]
    refusing = limited(limit, [0, 0], {"activities": mock, "functions": {"Call": {"concurrency": 1}}})
    assert rows(simulate(refusing).executions, "ended error")[1] == (1, "FC.ResourceThrottled")


def test_tasks_share_a_limit_by_name_and_each_world_starts_full():
    tested = flow(each("Each", task("B")), task("A"))
    fields = {"activities": {"*": {"rate_limit": "api"}}, "rate_limits": {"api": {"calls": 3, "wait": True}}}
    assert durations(fs.Scenario(tested, input=items(8), **fields), 2) == [2, 2]


def test_a_limit_that_is_not_there_is_refused_and_one_that_is_not_used_is_noted():
    with pytest.raises(
        fs.ScenarioError, match=r"activities.\*.rate_limit: rate_limits has no 'api'. Did you mean 'apy'"
    ):
        limited({}, [0], {"rate_limits": {"apy": {"calls": 1}}})
    with pytest.raises(fs.ScenarioError, match="rate_limits has no 'api'"):
        fs.run(limited({}, [0], {"rate_limits": {}}))
    assert "rate_limits.api has no effect" in simulate(limited({"calls": 1}, [0], {"activities": {"*": {}}})).notes[0]


@pytest.mark.parametrize("scale", [3, "length($Input.chunks)", "$Input.n", lambda call: len(call.input["chunks"])])
def test_a_scale_multiplies_the_duration(scale):
    activities = {"Embed": {"duration": 0.5, "scale": scale}}
    assert fs.run(flow(task("Embed")), input={"chunks": [1, 2, 3], "n": 3}, activities=activities).duration == 1.5


def test_a_scale_follows_each_items_input_and_leaves_the_draws_alone():
    mock = {"duration": fs.exponential(mean=1)}
    scenario = fs.Scenario(flow(each("Each", task("Work"))), input=items(3), activities={"Work": mock})
    plain, scaled = (
        fs.run(each).attempts["ended"] for each in (scenario, scenario.vary({"activities.Work.scale": "$Input.n"}))
    )
    assert scaled.tolist() == pytest.approx((plain * [0, 1, 2]).tolist())


@pytest.mark.parametrize(
    "scale", [-1, True, "length(", "$Output.n", "$Input.text", "$Input.absent", "length($Input.n)", "randomInt(1, 2)"]
)
def test_a_bad_scale_names_its_field(scale):
    with pytest.raises(fs.ScenarioError, match=r"activities.Work.scale: "):
        fs.run(flow(task("Work")), input={"text": "a", "n": 1}, activities={"Work": {"duration": 1, "scale": scale}})


def test_calls_at_exactly_the_allowed_rate_are_never_refused():
    assert set(errors(limited({"calls": 1, "per": 0.1}, fs.constant(rate=10)), 50_000)) == {""}


def test_a_limit_that_is_asked_too_much_is_not_met_though_its_tokens_last_a_while():
    # 5 a second against 2.78: the 10,000 tokens last for 4,500 s, and from then on 55.6% get through.
    scenario = limited({"calls": 10_000, "per": "1h"}, fs.poisson(rate=5))
    assert "which gets 5" in simulate(scenario.vary({"arrivals": fs.constant(rate=5)}), 10_000).unmet[0]
    assert fs.assess(scenario, target=0.99, progress=False).verdict == "not met"
    assert simulate(scenario, 60_000).summary().loc["success_rate", "estimate"] == pytest.approx(0.556, abs=0.01)
