"""What mocks can do, and what happens when they are wrong."""

import pickle
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from building import catch, each, flow, items, near, retry, rows, simulate, state, task, wait
from scipy import stats

import fdlsim as fs
from fdlsim import Activity

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

ONE = flow(task("Work"))
RETRIED = flow(task("Work", Retry=retry(1)))


def durations(activity, n=20_000):
    return simulate(fs.Scenario(ONE, activities={"Work": activity}), n).executions["duration"]


@pytest.mark.parametrize(
    ("duration", "cdf"),
    [
        (fs.exponential(mean=2), stats.expon(scale=2).cdf),
        (fs.uniform(low=1, high=4), stats.uniform(1, 3).cdf),
        (fs.lognormal(median=2, sigma=0.5), stats.lognorm(0.5, scale=2).cdf),
        (fs.lognormal(median=1, p99=np.exp(2.3263479)), stats.lognorm(1).cdf),
        (fs.lognormal(median=1, p95=np.exp(1.6448536)), stats.lognorm(1).cdf),
        (stats.gamma(3, scale=2), stats.gamma(3, scale=2).cdf),
        (fs.mixture((3, fs.uniform(0, 1)), (1, fs.uniform(1, 2))), lambda x: np.interp(x, [0, 1, 2], [0, 0.75, 1])),
    ],
)
def test_durations_follow_their_distribution(duration, cdf):
    assert stats.kstest(durations(Activity(duration=duration)), cdf).pvalue > 1e-3


def test_an_empirical_duration_is_one_of_its_samples():
    shares = durations(Activity(duration=fs.empirical(np.array([5, 1, 1, 2])))).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({1: 0.5, 2: 0.25, 5: 0.25}, abs=0.015)


def test_errors_keep_their_rates_and_their_timing():
    errors = {"Late": 0.2, "Early": fs.ErrorRate(0.1, at_once=True), "Done": {"probability": 0.3, "took_effect": True}}
    attempts = simulate(fs.Scenario(ONE, activities={"Work": Activity(duration=2, errors=errors)}), 20_000).attempts
    assert attempts["error"].value_counts().to_dict() == pytest.approx(
        {"Late": 4000, "Early": 2000, "Done": 6000}, abs=260
    )
    assert set(rows(attempts, "error ended took_effect")) == {
        ("Late", 2, False),
        ("Early", 0, False),
        ("Done", 2, True),
        (None, 2, True),
    }


def test_an_input_that_always_fails_is_not_saved_by_retries():
    errors = {"Poison": fs.ErrorRate(0.1, persistent=True), "Blip": 0.1}
    results = simulate(
        fs.Scenario(flow(task("Work", Retry=retry(5))), activities={"Work": Activity(errors=errors)}), 20_000
    )
    assert near((results.executions["error"] == "Poison").mean(), 0.1, 0.3, 20_000)
    assert near((results.attempts.query("attempt == 1")["error"] == "Blip").mean(), 0.1, 0.3, 20_000)


@pytest.mark.parametrize("duration", [fs.exponential(mean=1), lambda call: call.rng.exponential()])
@pytest.mark.parametrize("persistence", [0, 0.6, 1])
def test_persistence_is_the_correlation_of_a_retry_with_the_first_attempt(persistence, duration):
    mock = Activity(duration=duration, persistence=persistence, error="No")
    attempts = simulate(fs.Scenario(RETRIED, activities={"Work": mock}), 4000).attempts
    first, second = (attempts["ended"] - attempts["started"]).to_numpy().reshape(-1, 2).T
    assert stats.spearmanr(first, second).statistic == pytest.approx(persistence, abs=0.06)
    assert near(second.mean(), 1, 1, 4000)


def test_draws_are_independent_across_states_items_and_executions():
    fanned = flow(each("Each", task("A"), task("B")))
    attempts = simulate(
        fs.Scenario(fanned, input=items(3), activities={"*": {"duration": fs.uniform(0, 1)}}), 5000
    ).attempts
    table = attempts.assign(took=attempts["ended"] - attempts["started"]).pivot(
        index="execution", columns=["state", "item"], values="took"
    )
    correlations = np.corrcoef(np.column_stack([table[1:], table[:-1]]).T)
    assert np.abs(correlations - np.eye(12)).max() < 0.06


def test_a_changed_timeout_a_further_retry_or_a_larger_n_leaves_other_draws_alone():
    mocks = {"*": Activity(duration=fs.exponential(mean=1), errors={"No": 0.2})}
    base = fs.Scenario(
        flow(each("Each", task("A", Timeout=2, Retry=retry(1)), task("B"))), input=items(3), activities=mocks
    )

    def work(scenario, n):
        attempts = simulate(scenario, n).attempts.astype({"state": str, "item": str})
        attempts = attempts.set_index(["execution", "state", "item", "attempt"])
        return attempts["work_ended"] - attempts["started"]

    changed = base.vary({"states.A.Timeout": 1, "states.A.Retry[0].MaxAttempts": 3})
    for n in (3, 300):  # a few executions are drawn for by another route than many
        one, other = work(base, n).align(work(changed, 2500), join="inner")
        assert len(one) > 3 * n
        np.testing.assert_allclose(one, other, atol=1e-12)


def test_the_tables_are_the_same_for_any_number_of_jobs():
    sizes = lambda rng: items(int(rng.integers(4)))  # noqa: E731
    mocks = {"Work": Activity(duration=fs.exponential(mean=1), errors={"No": 0.1}, returns=lambda call: call.input)}
    scenario = fs.Scenario(flow(each("Each", task("Work", Timeout=2, Retry=retry(1)))), input=sizes, activities=mocks)
    alone, split = (simulate(scenario, 700, replications=2, jobs=jobs) for jobs in (1, 2))
    for table in ("executions", "states", "attempts", "events", "spans"):
        pd.testing.assert_frame_equal(getattr(alone, table), getattr(split, table))
    assert split.execution(650, 1).output == alone.execution(650, 1).output


def test_a_mock_sees_its_call():
    seen = []

    def look(call):
        seen.append(
            (
                call.input,
                call.parameters["invocationType"],
                call.execution,
                call.state,
                call.item,
                call.visit,
                call.attempt,
                call.now,
            )
        )
        return {}

    simulate(
        fs.Scenario(
            flow(each("Each", task("Work"))),
            input=[items(0), items(1)],
            activities={"Work": {"duration": 2, "returns": look}},
        ),
        2,
    )
    assert seen == [({"n": 0}, "Sync", 1, "Work", (0,), 1, 1, 2)] * 2  # the second time is a check


def test_changing_a_payload_changes_nothing_for_anyone_else():
    def grab(call):
        call.input["list"].append(1)
        return call.input

    scenario = fs.Scenario(ONE, input={"list": []}, activities={"Work": Activity(returns=grab)})
    results = simulate(scenario, 3)
    results.execution(2).output["Body"]["list"].append(2)
    results.execution(2).calls("Work")[0].input["list"].append(3)
    assert results.execution(2).output == {"Body": {"list": [1]}}
    assert scenario.input == {"list": []}


def test_a_stateful_fake_has_a_store_and_draws_of_its_own_in_each_execution():
    def note(call):
        call.store.setdefault("draws", []).append(int(call.rng_for("job").integers(2**60)))
        return {}

    results = simulate(fs.Scenario(flow(task("A"), task("B")), activities={"*": Activity(returns=note)}), 2)
    (first, again), (other, _) = (results.execution(number).store["draws"] for number in (0, 1))
    assert first == again != other


def test_effects_can_be_counted_by_key():
    scenario = fs.Scenario(
        flow(each("Each", task("Pay", Retry=retry(1)))),
        input=items(2),
        activities={"Pay": [{"error": "No", "took_effect": True}, {}]},
    )
    execution = fs.run(scenario)
    assert (
        execution.effects("Pay", key="n") == execution.effects("Pay", key=lambda call: call.input["n"]) == {0: 2, 1: 2}
    )
    with pytest.raises(ValueError, match="no task 'Pai'. Did you mean 'Pay'"):
        execution.effects("Pai")


def polling(interval):
    ended = [{"Condition": "$Input.Body.done", "Next": "Done"}]
    states = (
        wait("Before", 50),
        task("Submit"),
        wait("Pause", interval),
        task("Poll"),
        state("Choice", "Ended", Branches=ended, Default="Pause"),
    )
    job = fs.Job(duration=fs.uniform(10, 100), started_by="Submit", pending={"done": False}, done={"done": True})
    return fs.Scenario(
        flow(*states, state("Succeed", "Done")), activities={"Submit": {"duration": 2}, "Poll": {"job": job}}
    )


def test_a_polled_job_ends_when_it_ends_however_often_it_is_polled():
    often, seldom = (simulate(polling(interval), 500).executions["duration"] - 52 for interval in (1, 30))
    assert (seldom == np.ceil(often / 30) * 30).all()
    assert near(often.mean(), 55.5, 26, 500)


def test_a_job_that_is_started_again_is_pending_again_and_each_item_has_its_own():
    job = fs.Job(duration=10, started_by="Submit", pending={"done": False}, done={"done": True})
    ended = [{"Condition": "!$Input.Body.done", "Next": "Pause"}, {"Condition": "$Global.again", "Next": "Again"}]
    states = (
        state("Pass", "First", GlobalConstructor={"again": True}, Next="Submit"),
        state("Pass", "Again", GlobalConstructor={"again": False}),
        *(task("Submit"), wait("Pause", 4), task("Poll")),
        *(state("Choice", "Ended", Branches=ended, Default="Done"), state("Succeed", "Done")),
    )
    mocks = {"Submit": {}, "Poll": {"job": job}}
    assert fs.run(flow(*states), activities=mocks).duration == 12 + 12

    mocks["Submit"] = {"duration": lambda call: 8 * call.item[0]}
    both = flow(each("Each", *states[1:]))
    assert fs.run(both, input=items(2), activities=mocks).duration == 8 + 12


def test_a_service_that_kills_the_work_fails_the_attempt_without_effect():
    execution = fs.run(ONE, activities={"Work": Activity(duration=9, killed_after=4)})
    assert rows(execution.attempts, "ended work_ended error took_effect") == [(4, 4, "Sim.Killed", False)]


@pytest.mark.parametrize("field", ["returns", "duration"])
def test_a_bug_in_a_mock_is_raised_with_its_place_and_is_not_caught(field):
    guarded = flow(task("Work", Retry=retry(2), Catch=catch("Rescue")), state("Pass", "Rescue"))
    scenario = fs.Scenario(guarded, activities={"Work": {field: lambda call: 1 / (5 - call.execution)}})
    with pytest.raises(ZeroDivisionError, match="state 'Work' of execution 5") as raised:
        simulate(scenario, 10)
    assert raised.traceback[-1].name == "<lambda>"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"returns": lambda call: {1, 2}}, "activities.Work.returns: returned {1, 2}, which is not JSON"),
        ({"returns": lambda call: {"x": float("nan")}}, "activities.Work.returns: .*NaN"),
        ({"duration": lambda call: -1}, "activities.Work.duration: must be .* not -1"),
        ({"duration": lambda call: float("nan")}, "activities.Work.duration: must be .* not nan"),
        ({"duration": stats.norm(1, 1)}, "activities.Work.duration: gave -"),
    ],
)
def test_a_bad_value_at_run_time_names_its_field(fields, message):
    with pytest.raises(fs.ScenarioError, match=message):
        simulate(fs.Scenario(ONE, activities={"Work": fields}), 100)


def test_a_task_without_a_mock_is_an_error_only_when_reached():
    scenario = fs.Scenario(flow(task("A", Catch=catch("B"), End=True), task("B")), activities={"A": {}})
    assert fs.run(scenario).status == "Succeeded"
    with pytest.raises(fs.ScenarioError, match="task 'B' was reached, but has no mock"):
        fs.run(scenario.vary({"activities.A.error": "No"}))


def test_a_mock_that_answers_differently_is_noticed_on_a_rebuild():
    unseeded = random.Random(0)
    drifts = False
    mock = Activity(returns=lambda call: unseeded.random() if drifts else 0)
    results = simulate(fs.Scenario(ONE, activities={"Work": mock}), 3)
    drifts = True
    with pytest.raises(fs.RebuildError, match="the mock of 'Work'.*call.rng"):
        results.execution(1)


def test_a_guess_is_in_the_notes_only_if_a_run_depends_on_it_and_is_no_warning():
    scenario = fs.Scenario(flow(state("Pass", "Read", OutputConstructor={"x.$": "$Input.x"})), input={"x": 1})
    note = "Assumes that $Input.x is missing, and is taken as null (state 'Read', OutputConstructor.x)."
    with warnings.catch_warnings(action="error"):
        assert simulate(scenario, 50).notes == ()
        assert simulate(scenario.replace(input={}), 50).notes == fs.run(scenario, input={}).notes == (note,)


def test_a_raw_result_of_none_is_null_only_where_nothing_else_is_given():
    assert fs.run(ONE, activities={"Work": Activity(raw_result=None)}).output is None
    assert fs.run(ONE, activities={"Work": Activity(returns=1, raw_result=None)}).output == {"Body": 1}


def test_results_and_executions_survive_pickling():
    results = simulate(fs.Scenario(ONE, activities={"Work": {"duration": fs.exponential(mean=1)}}), 5)
    copies = pickle.loads(pickle.dumps(results)).execution(3), pickle.loads(pickle.dumps(results.execution(3)))
    assert [each.attempts["ended"].tolist() for each in copies] == [[results.executions["duration"][3]]] * 2


def test_an_error_code_that_numpy_chose_is_plain_text():
    def fail(call):
        raise fs.Failure(call.rng.choice(["Busy"]))

    caught = [catch("End")[0] | {"OutputConstructor": {"early.$": '$Context.Current.Error.Code < "C"'}}]
    definition = flow(task("Work", Catch=caught), state("Succeed", "End"))
    assert fs.run(definition, activities={"Work": {"returns": fail}}).output == {"early": True}
