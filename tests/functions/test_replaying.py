"""A replay adds nothing that the record shows already, and a changed limit has its effect."""

import pickle
from pathlib import Path

import pytest
import simpy
from building import each, flow, items, retry, simulate
from functions.calling import calling, one_function

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

WORK = {"duration": fs.lognormal(1, sigma=0.7), "errors": {"Boom": 0.2}}
FUNCTION = {"timeout": 2, "concurrency": 2, "cold_start": fs.uniform(0.5, 2), "idle_timeout": 2}
LOAD = fs.poisson(1)


def pooled(call):
    with call.world.request() as turn:
        yield turn
        yield call.env.timeout(call.rng.exponential(0.7))


def batch(**mock):
    tested = flow(calling("Other", "fn"), name="batch")
    return fs.Scenario(tested, activities={"Other": WORK | mock}, arrivals=fs.poisson(0.5))


def scenarios():
    rules = {"Retry": retry(2), "Timeout": 3}
    limited = WORK | {"rate_limit": "api"}
    inputs = {"input": [{"n": 1}, {"n": 3}]}
    return {
        "function": one_function(FUNCTION, WORK, LOAD, **rules),
        "asynchronous": one_function(FUNCTION, WORK, fs.poisson(0.5), asynchronous=True, Timeout=12),
        "refusing": one_function({}, limited, LOAD, {"rate_limits": {"api": {"calls": 1}}}, **rules),
        "waiting": one_function({}, limited, LOAD, {"rate_limits": {"api": {"calls": 1, "wait": True}}}, **rules),
        "scale": one_function(FUNCTION, WORK | {"scale": "$Input.n"}, LOAD, inputs, **rules),
        "process": one_function({"timeout": 2}, {"process": pooled}, LOAD, {"world": simpy.Resource}, **rules),
        "background": one_function(FUNCTION, WORK, LOAD, {"background": [batch()]}, **rules),
        "shared workers": one_function(
            {}, WORK, LOAD, {"background": [batch(task_list="Work")], "workers": {"Work": 3}}, **rules
        ),
    }


def endings(results):
    table = results.executions
    return table["error"].astype(object).fillna("").tolist(), pytest.approx(table["duration"].tolist(), abs=0.01)


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("name", scenarios())
def test_an_unchanged_replay_gives_the_record(tmp_path, name, bare, from_file):
    scenario = scenarios()[name]
    history = simulate(scenario, 150, seed=5).own
    if from_file:
        fs.write_history(history, tmp_path / "history.json")
        history = fs.read_history(tmp_path / "history.json", scenario.flow)
    replayed = fs.replay(scenario.flow if bare else scenario, history)
    errors, durations = endings(history)
    assert endings(replayed)[0] == errors
    assert replayed.executions["duration"].tolist() == durations
    assert replayed.execution(120).duration == replayed.executions["duration"][120]


def replayed(scenario, changes):
    results = fs.replay(scenario, simulate(scenario), changes)
    table = results.executions
    return list(
        zip(
            table["error"].astype(object).fillna(""),
            table["duration"].round(6),
            results.attempts["source"],
            strict=True,
        )
    )


def test_a_changed_timeout_kills_recorded_work_or_lets_it_go_on():
    scenario = one_function({"timeout": 3, "cold_start": 2}, {"duration": 2, "scale": "$Input.n"}, [0, 100])
    scenario = scenario.replace(input=[{"n": 1}, {"n": 4}])
    assert replayed(scenario, {}) == [("", 4, "recorded"), ("FC.Unknown", 3, "recorded")]
    assert replayed(scenario, {"functions.fn.timeout": 1}) == [
        ("FC.Unknown", 3, "recorded"),
        ("FC.Unknown", 1, "recorded"),
    ]
    assert replayed(scenario, {"functions.fn.timeout": 10}) == [("", 4, "recorded"), ("", 8, "extended")]


def test_a_changed_concurrency_throttles_recorded_calls_or_lets_them_in():
    scenario = one_function({"concurrency": 2, "cold_start": 1}, {"duration": 5}, [0, 1, 2])
    done, throttled = ("", 6, "recorded"), ("FC.ResourceThrottled", 0, "recorded")
    assert replayed(scenario, {}) == [done, done, throttled]
    assert replayed(scenario, {"functions.fn.concurrency": 1}) == [done, throttled, throttled]
    assert replayed(scenario, {"functions.fn.concurrency": 3}) == [done, done, ("", 6, "drawn")]
    assert replayed(scenario, {"functions.fn.provisioned": 1}) == [("", 5, "recorded"), done, throttled]


def test_a_changed_rate_limit_replaces_the_recorded_waits():
    limits = {"rate_limits": {"api": {"calls": 1, "per": 10, "wait": True}}}
    scenario = one_function({}, {"duration": 1, "rate_limit": "api"}, [0, 1, 2], limits)
    assert [seconds for _, seconds, _ in replayed(scenario, {})] == [1, 10, 19]
    assert [seconds for _, seconds, _ in replayed(scenario, {"rate_limits.api.per": 2})] == [1, 2, 3]


def test_a_narrower_map_escapes_the_recorded_throttling():
    tested = flow(each("All", calling("Work", "fn", Retry=retry(1, 10))))
    scenario = fs.Scenario(
        tested, input=items(4), activities={"Work": {"duration": 1}}, functions={"fn": {"concurrency": 2}}
    )
    history = simulate(scenario, 1)
    assert history.executions["duration"][0] == 11
    narrower = fs.replay(scenario, history, {"states.All.MaxConcurrency": 2})
    assert pickle.loads(pickle.dumps(narrower)).execution(0).duration == 2


def test_a_real_history_that_breaks_the_scenarios_limits_stands_and_says_so(tmp_path):
    scenario = one_function({}, {"duration": 5}, [0, 1])
    fs.write_history(simulate(scenario), tmp_path / "history.json")
    limits = {"functions.fn.concurrency": 1, "functions.fn.timeout": 3}
    kept = fs.replay(scenario.vary(limits), tmp_path / "history.json")
    assert kept.executions["duration"].tolist() == [5, 5]
    assert sum("give it among the changes" in note for note in kept.notes) == 2
    changed = fs.replay(scenario, tmp_path / "history.json", limits)
    assert changed.executions["error"].tolist() == ["FC.Unknown", "FC.ResourceThrottled"]


def test_a_flow_from_a_template_replays_its_kills_until_the_timeout_changes(tmp_path):
    tested = fs.load(Path(__file__).parent / "files" / "function-limit.s.yaml")
    mock = {"duration": fs.lognormal(2, sigma=0.5)}
    truth = fs.Scenario(tested, activities={"Charge": mock}, functions={"charge": {"cold_start": 2}}, arrivals=LOAD)
    fs.write_history(recorded := simulate(truth, 200), tmp_path / "history.json")
    errors, durations = endings(recorded)
    same = fs.replay(tested, tmp_path / "history.json")
    assert (endings(same)[0], same.executions["duration"].tolist()) == (errors, durations)
    assert "FC.Unknown" in errors
    longer = fs.replay(tested, tmp_path / "history.json", {"functions.charge.timeout": 25})
    assert endings(longer)[0].count("FC.Unknown") == 0


def test_the_functions_of_a_child_flow_go_with_it():
    starting = {"Type": "Task", "Name": "Start", "Action": "FNF:StartExecution", "TaskMode": "WaitForSystemCallback"}
    scenario = fs.Scenario(
        flow(starting | {"Parameters": {"FlowName": "child"}}),
        activities={"Start": {"flow": flow(calling("Work", "fn"), name="child")}, "Work": {"duration": 1}},
        functions={"fn": {"cold_start": 2}},
    )
    assert fs.replay(scenario, simulate(scenario, 1)).executions["duration"].tolist() == [3]


def test_work_that_a_longer_timeout_spares_throttles_the_calls_after_it():
    scenario = one_function({"timeout": 3, "concurrency": 1}, {"duration": 8}, [0, 5, 20])
    assert [error for error, _, _ in replayed(scenario, {})] == ["FC.Unknown"] * 3
    assert [error for error, _, _ in replayed(scenario, {"functions.fn.timeout": 9})] == [
        "",
        "FC.ResourceThrottled",
        "",
    ]


def test_a_new_retry_takes_the_token_of_a_recorded_call():
    limits = {"rate_limits": {"api": {"calls": 1, "per": 10}}}
    scenario = one_function({}, {"duration": 1, "rate_limit": "api"}, [0, 5, 12], limits)
    history = simulate(scenario)
    assert endings(history)[0] == ["", "HTTP.429", ""]
    retried = fs.replay(scenario, history, {"states.Work.Retry": retry(1, 6)})
    assert endings(retried)[0] == ["", "", "HTTP.429"]  # the token of second 10 goes at 11, and the next comes at 21
