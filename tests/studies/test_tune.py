import itertools
import math

import pytest
from building import flow, task
from estimates.queues import mmc_quantile
from studies.whatif import RETRIES, STEPS, TIMEOUT, exponential_work, in_steps, on_time, queue

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


@pytest.fixture(scope="module")
def shortest():
    # With two retries, 1 s gives 1 - e^-3 = 95%, and 2 s gives 99.75%. With one, 2 s gives 98.2%.
    values = {TIMEOUT: [1, 2, 3, 5, 8], RETRIES: [0, 1, 2]}
    return fs.tune(exponential_work(), values, within=20, target=0.99, minimize=TIMEOUT)


def test_the_shortest_timeout_that_meets_the_target_is_confirmed_on_fresh_draws(shortest):
    assert (shortest.verdict, shortest.settings) == ("met", {TIMEOUT: 2, RETRIES: 2})
    assert shortest.summary.loc["on_time", "low"] >= 0.99
    assert shortest.seed != 0
    assert fs.loads(shortest.text) == shortest.scenario.flow
    assert "Target met" in repr(shortest)


def test_hopeless_candidates_are_dropped_early_and_dear_ones_never_run(shortest):
    table = shortest.table
    assert table.loc[table[RETRIES].eq(0) & table[TIMEOUT].le(2), "executions"].tolist() == [250, 250]
    assert 8 not in table[TIMEOUT].tolist()


def test_the_front_buys_a_surer_rate_with_each_step(shortest):
    front = shortest.front
    assert front[TIMEOUT].tolist()[:3] == [1, 2, 3]
    assert front["on_time_low"].is_monotonic_increasing
    assert front["chosen"].sum() == 1


def test_the_verdict_for_persistent_retries_can_be_asked_even_where_they_are_stated(shortest):
    # A slow input then fails every attempt, which leaves 1 - e^-2 = 86%.
    assert shortest.persistent_verdict == "not met"


def test_a_measured_column_is_minimised_among_those_that_meet_the_target():
    # A longer timeout makes fewer attempts, but 5 s leaves no time to retry a crash.
    scenario = exponential_work(retries=2, crash=0.1)
    best = fs.tune(scenario, {TIMEOUT: [1, 2, 3, 5]}, 6000, within=6, target=0.94, minimize="attempts")
    assert (best.verdict, best.settings) == ("met", {TIMEOUT: 3})


def test_a_function_may_weigh_settings_against_figures():
    # The timeout and ten times the attempts, 10 + 10 * e^-t, add up to 14.7, 13.35 and 15.07.
    def price(row):
        return row[TIMEOUT] + 10 * row.attempts

    best = fs.tune(exponential_work(), {TIMEOUT: [1, 2, 5]}, 4000, target=0.8, minimize=price)
    assert (best.settings, best.objective) == ({TIMEOUT: 2}, "objective")


def test_no_timeout_at_all_counts_as_the_longest():
    best = fs.tune(exponential_work(timeout=1), {TIMEOUT: [None, 1, 3]}, 2000, target=0.95, minimize=TIMEOUT)
    assert (best.settings, best.table[TIMEOUT].tolist()) == ({TIMEOUT: 3}, [None, 1, 3])


def test_the_fewest_workers_are_those_of_erlangs_formula():
    assert mmc_quantile(0.93, 3, 2.5 / 3) > 4 > mmc_quantile(0.96, 4, 2.5 / 4)
    best = fs.tune(queue(rate=2.5), {"workers.Work": range(2, 9)}, 20_000, within=4, target=0.945, minimize="workers")
    assert (best.verdict, best.settings, best.outside, best.diff) == ("met", {"workers.Work": 4}, best.settings, "")
    assert any("FDL cannot express workers.Work=4" in note for note in best.notes)


def test_ten_thousand_combinations_are_not_all_run():
    names, means = "ABCD", (0.5, 1, 1.5, 2)
    scenario = fs.Scenario(
        flow(*map(task, names)),
        activities={
            name: {"duration": {"uniform": {"low": 0, "high": 4 * mean}}}
            for name, mean in zip(names, means, strict=True)
        },
    )
    values = {f"states.{name}.Timeout": range(1, 11) for name in names}
    best = fs.tune(scenario, values, 4000, target=0.95, minimize=lambda row: sum(row[address] for address in values))
    # A second less than the longest duration loses an eighth or more.
    assert (best.verdict, list(best.settings.values())) == ("met", [2, 4, 6, 8])
    assert len(best.table) < 500


def test_equal_objectives_go_to_the_higher_rate_and_the_rest_are_shown_as_ties():
    best = fs.tune(exponential_work(), {RETRIES: [0, 1, 2]}, 4000, target=0.95, minimize=lambda row: 1)
    assert (best.settings, best.ties[RETRIES].tolist()) == ({RETRIES: 2}, [1])


def test_an_impossible_target_gives_the_closest_and_says_so():
    values = {TIMEOUT: [1, 2, 4], RETRIES: [0, 1]}
    best = fs.tune(exponential_work(), values, 4000, within=3, target=0.99, minimize=TIMEOUT)
    highest = max(on_time(*pair, 3) for pair in itertools.product(*values.values()))
    assert (best.verdict, on_time(*best.settings.values(), 3)) == ("not met", highest)
    assert repr(best).startswith("Nothing that was tried is shown to meet the target")


def test_no_failures_in_too_few_runs_is_undecided():
    best = fs.tune(exponential_work(), {TIMEOUT: [50, 60]}, 500, target=0.999)
    assert (best.verdict, best.summary.loc["success_rate", "estimate"]) == ("undecided", 1)
    assert f"takes {math.ceil(math.log(0.025) / math.log(0.999)):,} executions" in best.statement


def test_a_rate_just_short_of_the_target_is_hardly_ever_called_met():
    scenario = exponential_work(timeout=2, retries=0)
    target = 1 - math.exp(-2) + 1e-4
    verdicts = [fs.assess(scenario, target=target, cap=2500, seed=seed).verdict for seed in range(20)]
    assert verdicts.count("met") <= 2
    assert verdicts.count("undecided") >= 16


def test_a_world_that_changes_by_plan_is_given_replications():
    scenario = queue(rate=2).replace(faults=[fs.Outage("Work", start=20, duration=1, error="Down")])
    best = fs.tune(scenario, {"workers.Work": [1, 6]}, 200, within=8, target=0.9, minimize="workers")
    assert (best.verdict, best.settings) == ("met", {"workers.Work": 6})
    assert "in 10 replications" in best.summary.notes[0]


def test_the_step_dialect_is_tuned_and_rewritten():
    address = "states.Work.timeoutSeconds"
    best = fs.tune(in_steps(), {address: [1, 2, 3]}, 2000, target=0.95, minimize=address)
    assert best.text == STEPS.replace("timeoutSeconds: 1", "timeoutSeconds: 2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 99.9}, "`target=` must be a share"),
        ({"target": 1}, "`target=` must be a share"),
        ({"minimize": "cots"}, "Did you mean 'cost'"),
        ({"minimize": "workers"}, "no workers to count"),
        ({"minimize": "success_rate"}, "better when higher"),
        ({"minimize": lambda row: "cheap"}, "not a number"),
        ({"within": -1}, "within"),
        ({"n": 10, "cap": 10}, "no meaning beside `n=`"),
    ],
)
def test_a_bad_question_is_refused(options, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.tune(exponential_work(), {TIMEOUT: [1, 2]}, **{"target": 0.9} | options)
