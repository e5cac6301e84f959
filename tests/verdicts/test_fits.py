import numpy as np
import pandas as pd
import pytest
from building import each, flow, simulate, state, task
from scipy import stats
from verdicts.worlds import charge, history_of

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

ONE, FOUR = flow(task("A")), flow(*map(task, "ABCD"))


def warm(count, tasks=1, seed=0):
    return np.random.default_rng(seed).lognormal(np.log(0.2), 0.3, (count, tasks))


@pytest.mark.parametrize(("count", "cold"), [(300, 1), (1000, 3), (5000, 10), (5000, 250)])
def test_cold_starts_keep_their_share(count, cold):
    durations = warm(count)
    durations[:: count // cold][:cold] += 4
    late = simulate(fs.fit(ONE, history_of(durations, "A")), 100_000).executions["duration"] > 3
    assert cold * 0.85 < late.mean() * count < cold * 1.1 + 1.5  # and room for one that is slower than any seen


def test_a_verdict_needs_as_much_history_as_the_target_does():
    short, long = (fs.fit(ONE, history_of(warm(count), "A")) for count in (300, 5000))
    assert [fs.assess(short, within=3, target=target).verdict for target in (0.98, 0.999)] == ["met", "undecided"]
    assert "takes 3,688" in fs.assess(short, within=3, target=0.999).statement
    assert fs.tune(short, {"states.A.Timeout": [5]}, within=3, target=0.999).verdict == "undecided"
    assert fs.assess(long, within=3, target=0.999).verdict == "met"
    assert fs.assess(short.vary({"activities.A.duration": 1}), within=3, target=0.999).verdict == "met"


def test_a_map_needs_a_history_of_more_attempts():
    mock = fs.fit(ONE, history_of(warm(1000), "A")).activities["A"]
    wide = fs.Scenario(flow(each("Each", task("A"))), input={"items": [{}] * 20}, activities={"A": mock})
    assert "about 50 executions' worth" in fs.assess(wide, within=3, target=0.99).statement


def test_a_nearly_full_pool_needs_a_surer_mean():
    durations = np.random.default_rng(0).exponential(size=(300, 1))
    fitted = fs.fit(ONE, history_of(durations / durations.mean(), "A")).replace(workers={"A": 10})
    assert fs.assess(fitted.replace(arrivals=fs.poisson(5)), within=8, target=0.9).verdict == "met"
    answer = fs.assess(fitted.replace(arrivals=fs.poisson(9.2)), within=8, target=0.9, cap=50_000)
    assert (answer.verdict, "fit A from a longer history" in answer.statement) == ("undecided", True)


@pytest.mark.parametrize("correlation", [0.3, 1])
def test_correlation_ties_the_tasks_and_leaves_each_as_it_was(correlation):
    scenario = fs.Scenario(FOUR, activities={"*": {"duration": fs.lognormal(1, sigma=1)}}, correlation=correlation)
    results = simulate(scenario, 10_000)
    logs = np.log(results.attempts.eval("ended - started").to_numpy().reshape(-1, 4))
    assert np.corrcoef(logs.T)[np.triu_indices(4, 1)] == pytest.approx([correlation] * 6, abs=0.035)
    assert stats.kstest(logs[:, 2], "norm").pvalue > 0.001
    assert results.execution(7).duration == results.executions["duration"][7]
    assert fs.fit(FOUR, results.attempts).correlation == pytest.approx(correlation, abs=0.03)


def test_a_slow_execution_is_slow_in_a_mixture_whatever_its_order():
    mocks = {"A": {"duration": fs.mixture((0.5, 9), (0.5, 1))}, "B": {"duration": fs.mixture((0.5, 1), (0.5, 9))}}
    scenario = fs.Scenario(flow(task("A"), task("B")), activities=mocks, correlation=1)
    assert set(simulate(scenario, 200).executions["duration"]) == {2, 18}


def test_independent_tasks_are_fitted_as_such():
    fitted = fs.fit(FOUR, history_of(warm(2000, 4), "ABCD"))
    assert (fitted.correlation, fitted.back_test.failures) == (0, [])
    assert list(fitted.back_test.figures) == ["success_rate", "p50", "p99"]


def test_an_error_keeps_its_own_time(tmp_path):
    truth = charge(None, duration=1, errors={"Gateway": fs.ErrorRate(0.05, duration=fs.uniform(20, 30))})
    attempts = simulate(truth, 3000).attempts
    assert attempts.eval("ended - started").groupby(attempts["outcome"], observed=True).min().round().to_dict() == {
        "Succeeded": 1,
        "Failed": 20,
    }
    fs.fit(truth.flow, attempts).save(tmp_path / "fitted.yaml")
    mock = fs.load_scenario(tmp_path / "fitted.yaml").activities["Charge"]
    error = mock.errors["Gateway"]
    assert (mock.duration, error.probability) == (1, pytest.approx(0.05, abs=0.012))
    assert error.duration.quantile(np.array([0.5]))[0] == pytest.approx(25, abs=1)


def test_a_rare_input_that_takes_another_branch_is_kept(tmp_path):
    options = [{"Condition": "$Input.id % 1000 == 7", "Next": "Review"}]
    routed = flow(state("Choice", "Risky", Branches=options, Default="Pay"), task("Review"), task("Pay"))
    truth = fs.Scenario(routed, input=[{"id": id} for id in range(2000)], activities={"*": {"duration": 1}})
    fs.fit(routed, simulate(truth, 2000)).save(tmp_path / "fitted.yaml")
    fitted = fs.load_scenario(tmp_path / "fitted.yaml")
    assert len(fitted.input) < 250
    assert (simulate(fitted, 100_000).executions["duration"] == 2).mean() == pytest.approx(0.001, abs=0.0004)


def test_weights_follow_their_inputs():
    weighted = fs.Scenario(ONE, input=[{"n": 1}, {"n": 2}], input_weights=[1, 9], activities={"A": {}})
    assert weighted.vary({"input.extra": 1}).input_weights == (1, 9)
    assert weighted.vary({"input": {"n": 3}}).input_weights is None
    with pytest.raises(fs.ScenarioError, match="input_weights: has 1 weights for a list of 2 inputs"):
        weighted.replace(input_weights=[1])


def test_persistence_is_stated_only_where_the_history_tells_it():
    def stated(timeout, count):
        fitted = fs.fit(charge(timeout).flow, simulate(charge(timeout), count))
        return fitted.activities["Charge"].given().get("persistence")

    assert stated(20, 500) is None
    assert stated(1.5, 3000) == pytest.approx(0, abs=0.07)


def test_correlation_is_not_taken_for_persistence():
    both = flow(task("A"), *charge(1.5).flow.definition["States"])
    truth = charge(1.5).replace(flow=both, activities={"*": charge(1.5).activities["Charge"]}, correlation=0.6)
    assert fs.fit(both, simulate(truth, 4000).attempts).activities["Charge"].persistence < 0.15


def slow_throughout(count, share):
    durations = warm(count, 4)
    durations[:: round(1 / share)] *= 5
    return history_of(durations, "ABCD")


def test_a_fit_that_misses_its_history_says_so_and_earns_no_verdict(tmp_path):
    fresh = fs.fit(FOUR, slow_throughout(3000, 0.02))
    assert fs.answer(fresh).headline.startswith("The fit fails its back-test, and earns no verdict")
    fresh.save(tmp_path / "fitted.yaml")
    fitted = fs.load_scenario(tmp_path / "fitted.yaml")
    assert fs.assess(fitted, within=60, target=0.9).verdict == "undecided"
    assert "fails its back-test" in repr(simulate(fitted, 10).summary())
    assert fs.assess(fitted.vary({"back_test": None}), within=60, target=0.9).verdict == "met"


def test_misses_that_the_fit_lost_count_against_it_even_if_it_passes():
    fitted = fs.fit(FOUR, slow_throughout(400, 0.005))  # two executions take about 4 s
    assert (fitted.back_test.failures, fs.assess(fitted, within=3.3, target=0.989).verdict) == ([], "undecided")
    assert fs.assess(fitted, within=9, target=0.989).verdict == "met"


def test_an_outage_that_retries_did_not_survive_fails_the_back_test():
    truth = charge(20, duration=1).replace(
        arrivals=fs.poisson(1),
        faults=[
            fs.Outage("Charge", start=100, duration=60, error="Down"),
            fs.Outage("Charge", error="Down", probability=0.1),
        ],
    )
    assert fs.fit(truth.flow, simulate(truth, 1000)).back_test.failures[0].startswith("success_rate")


def test_a_log_of_separate_calls_is_tested_task_by_task():
    table = pd.DataFrame({"state": list("ABCD") * 200, "duration": warm(800).ravel()})
    tested = fs.fit(FOUR, table).back_test
    assert ("p99 of C" in tested.figures, tested.failures) == (True, [])


def test_met_does_not_rest_on_what_lies_past_the_old_timeout():
    truth = charge(5, duration=fs.mixture((0.97, fs.lognormal(1, sigma=0.3)), (0.03, 600)))
    once = truth.vary({"states.Charge.Retry": None})
    patient = fs.fit(once.flow, simulate(once, 3000)).vary({"states.Charge.Timeout": 3000})
    answer = fs.assess(patient, target=0.99)
    assert (answer.verdict, answer.standing.worst.estimate) == ("undecided", pytest.approx(0.97, abs=0.012))
    assert fs.assess(patient, target=0.9).verdict == "met"


def test_whether_an_error_comes_again_is_stated_only_if_the_history_retried_it():
    truth = charge(20, duration=1, errors={"Bad": 0.05})
    retried, once = (
        fs.fit(each.flow, simulate(each, 2000)) for each in (truth, truth.vary({"states.Charge.Retry": None}))
    )
    assert fs.assess(retried, target=0.99).verdict == "met"
    answer = fs.assess(once.replace(flow=truth.flow), target=0.99)
    assert (answer.verdict, answer.standing.worst.estimate) == ("undecided", pytest.approx(0.95, abs=0.02))
    stated = once.replace(flow=truth.flow).vary({answer.assumptions["setting"][0]: False})
    assert fs.assess(stated, target=0.99).verdict == "met"
