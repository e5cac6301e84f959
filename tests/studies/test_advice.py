import math

import pytest
from building import flow, retry, task
from studies.whatif import exponential_work, holds, in_steps, success

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def test_each_timeout_shows_what_it_cuts_off_and_what_it_does_to_the_flow():
    table = fs.advise_timeout(exponential_work(timeout=2), "Work", [1, 4], 5000).table
    assert table[["timeout", "current"]].to_numpy().tolist() == [[1, False], [2, True], [4, False]]
    assert (table["notice"].tolist(), table["give_up"].tolist()) == ([1, 2, 4], [3, 5, 9])
    for row in table.to_dict("records"):
        assert holds(row, "cut_off", math.exp(-row["timeout"]))
        assert holds(row, "success_rate", success(row["timeout"], 1))


def test_attempts_that_hang_are_not_healthy():
    row = fs.advise_timeout(exponential_work(crash=0.2, lost=0.2), "Work", [2], 3000).table.iloc[0]
    assert holds(row, "cut_off", math.exp(-2))


def test_the_time_to_give_up_is_that_of_a_run_in_which_every_attempt_hangs():
    definition = flow(task("Work", Timeout=9, Retry=retry(3, 2, BackoffRate=2)))
    scenario = fs.Scenario(definition, activities={"Work": {"duration": 1, "timeouts": {"start_to_close": 5}}})
    row = fs.advise_timeout(scenario, "Work", [9], 10).table.iloc[0]
    hung = fs.run(scenario.vary({"activities.Work.lost": 1}))
    assert (row["notice"], row["give_up"], hung.duration) == (5, 4 * 5 + 2 + 4 + 8, 34)


def test_every_task_gets_candidates_from_its_own_durations():
    activities = {"Quick": {"duration": 2.5}, "Slow": {"duration": 70}}
    advice = fs.advise_timeout(fs.Scenario(flow(task("Quick"), task("Slow")), activities=activities), n=100)
    timeouts = advice.table.groupby("task")["timeout"].agg(list).to_dict()
    assert timeouts == {"Quick": [3, 4, 8, math.inf], "Slow": [80, 150, 300, math.inf]}
    assert (advice.table["cut_off"] == 0).all()


def test_the_step_dialect_is_advised_on_in_its_own_words():
    advice = fs.advise_timeout(in_steps(), "Work", [3], 2000)
    assert advice.addresses == {"Work": "states.Work.timeoutSeconds"}
    assert holds(advice.table.iloc[1], "cut_off", math.exp(-3))


def test_a_misspelt_task_or_a_bad_timeout_is_refused():
    with pytest.raises(fs.ScenarioError, match="Did you mean 'Work'"):
        fs.advise_timeout(exponential_work(), "Wrok")
    with pytest.raises(fs.ScenarioError, match="-1"):
        fs.advise_timeout(exponential_work(), "Work", [-1])
