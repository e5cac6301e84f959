import json
import pickle

import pytest
from building import catch, each, flow, items, near, parallel, retry, simulate, state, task, wait
from click.testing import CliRunner
from verdicts.worlds import SLOW, TIMEOUT, beyond, cancelling, charge, quotes

import fdlsim as fs
from fdlsim.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


@pytest.mark.parametrize(
    ("fields", "verdict"), [({}, "undecided"), ({"persistence": 0}, "met"), ({"persistence": 1}, "not met")]
)
def test_stating_either_end_settles_it(fields, verdict):
    answer = fs.assess(charge(3, **fields), within=30, target=0.99)
    assert (answer.verdict, bool(answer)) == (verdict, verdict == "met")


def test_undecided_shows_both_figures_and_names_the_setting():
    answer = fs.assess(charge(3), 20_000, within=30, target=0.99)
    (row,) = answer.assumptions.itertuples()
    assert (row.setting, row.rate) == ("activities.Charge.persistence", pytest.approx(1 - beyond(3) ** 4, abs=3e-4))
    assert near(row.other_rate, 1 - beyond(3), 0.28, 20_000)
    assert f"as few as {row.other_rate:.1%}" in answer.statement
    assert answer.statement.endswith("To decide, state activities.Charge.persistence.")


def test_only_the_setting_that_decides_is_named():
    both = flow(task("Charge", Timeout=3, Retry=retry(3)), task("Label", Timeout=10, Retry=retry(3)))
    answer = fs.assess(fs.Scenario(both, activities={"*": {"duration": SLOW}}), 20_000, target=0.99)
    assert answer.assumptions["setting"].tolist() == ["activities.Charge.persistence", "activities.Label.persistence"]
    assert (answer.verdict, "Label" in answer.statement) == ("undecided", False)


def test_a_verdict_that_holds_at_both_ends_is_given():
    assert fs.assess(charge(10), target=0.99).verdict == "met"  # 99.8% at worst
    assert fs.assess(charge(3), within=1, target=0.9).verdict == "not met"  # 50% at either end


def test_two_assumptions_that_cancel_out_do_not_pass_for_harmless():
    # A's retry after an error may time out only if it is independent: that loses a quarter of the 20% that err.
    # B's retry after a timeout fails for sure only if it is persistent: that loses 7.5% in place of 0.56%.
    first = task("A", Timeout=0.75, Retry=retry(9, errors=["Busy"]))
    mocks = {"A": {"duration": fs.uniform(0, 1), "errors": {"Busy": 0.2}}, "B": {"duration": fs.uniform(0, 1)}}
    scenario = fs.Scenario(flow(first, task("B", Timeout=0.925, Retry=retry(1))), activities=mocks)
    # That is 70.2% with both independent, 69.4% with both persistent, and 65.3% with B alone persistent.
    assert fs.assess(scenario, 20_000, target=0.675).verdict == "undecided"
    assert fs.assess(scenario, 20_000, target=0.63).verdict == "met"


@pytest.mark.parametrize(
    "scenario",
    [
        charge(None),
        charge(3, duration=1, errors={"Busy": 0.1}),
        charge(None, errors={"FC.ResourceThrottled": {"probability": 0.1, "at_once": True}}),
        charge(3, persistence=0),
    ],
    ids=["never retried", "constant", "retried only before any work", "stated"],
)
def test_an_assumption_that_cannot_matter_costs_no_run(scenario):
    answer = fs.assess(scenario, 3000, target=0.9)
    assert (answer.verdict, answer.executions, len(answer.assumptions)) == ("met", 3000, 0)


def test_only_the_executions_that_were_touched_run_again():
    answer = fs.assess(charge(3), 3000, target=0.5)
    assert answer.executions == 3000 + answer.results.attempts.query("attempt > 1")["execution"].nunique()


CHILD = flow(task("Work", Timeout=2), name="child")
THROTTLED = {"duration": SLOW, "errors": {"FC.ResourceThrottled": {"probability": 0.3, "at_once": True}}}
RETRIED = {
    "own": fs.Scenario(flow(task("Work", Timeout=2, Retry=retry(2))), activities={"Work": THROTTLED}),
    "container": fs.Scenario(
        flow(parallel("Both", [task("Work", Timeout=2)], [task("Other")], Retry=retry(2))), activities={"*": THROTTLED}
    ),
    "map": fs.Scenario(
        flow(each("Each", task("Work", Timeout=3, Retry=retry(1)))), input=items(3), activities={"Work": THROTTLED}
    ),
    "child": fs.Scenario(
        flow(task("Start", TaskMode="WaitForSystemCallback", Retry=retry(2))),
        activities={"Start": {"flow": CHILD}, "Work": THROTTLED},
    ),
    "callback": fs.Scenario(
        flow(task("Work", TaskMode="WaitForCustomCallback", Timeout=2, Retry=retry(2))),
        activities={"Work": {"callback_delay": SLOW}},
    ),
    "function": fs.Scenario(
        flow(task("Work", Timeout=2, Retry=retry(2))),
        activities={"Work": {"duration": lambda call: call.rng.exponential()}},
    ),
    "load": quotes(2, timeout=1.2).vary({"activities.Quote.persistence": None}),
}


@pytest.mark.parametrize("scenario", RETRIED.values(), ids=RETRIED)
def test_the_other_end_of_a_summary_is_the_whole_run_at_that_end(scenario):
    summary = simulate(scenario, 1200, replications=2).summary(within=6)
    stated = simulate(scenario.vary({"activities.*.persistence": 1}), 1200, replications=2).summary(within=6)
    assert stated.other_end is None
    assert summary.other_end["estimate"].tolist() == pytest.approx(stated["estimate"].tolist(), nan_ok=True)
    assert list(summary.columns) == ["estimate", "low", "high"]
    assert "Other end" in repr(summary)


def test_the_other_end_is_the_same_on_two_jobs_and_after_pickling():
    one, two = (simulate(charge(3), 3000, jobs=jobs) for jobs in (1, 2))
    assert pickle.loads(pickle.dumps(two)).summary().other_end.equals(one.summary().other_end)


def test_an_end_through_a_catch_may_be_bad_until_good_says():
    question = {"within": 30, "target": 0.99}
    assert fs.assess(cancelling(3), **question).assumptions["setting"].tolist() == ["good"]
    assert fs.assess(cancelling(3), **question).verdict == "undecided"
    assert fs.assess(cancelling(3), good=["Done"], **question).verdict == "not met"
    assert fs.assess(cancelling(3).replace(good=["Done", "Cancelled"]), **question).verdict == "met"
    assert fs.assess(cancelling(20), **question).verdict == "met"  # too few are caught to matter


def test_a_catch_that_only_the_other_end_reaches_counts():
    caught = flow(
        task("Charge", Timeout=3, Retry=retry(9), Catch=catch("GaveUp"), End=True), state("Succeed", "GaveUp")
    )
    answer = fs.assess(charge(3).replace(flow=caught), target=0.99)
    assert (answer.verdict, set(answer.assumptions["setting"])) == (
        "undecided",
        {"good", "activities.Charge.persistence"},
    )


def test_an_error_whose_effect_a_later_attempt_can_see_is_tried_both_ways():
    def create(call):
        if call.store.setdefault("made by", call.attempt) != call.attempt:
            raise fs.Failure("Conflict")
        return {}

    mock = fs.Activity(returns=create, errors={"Lost": 0.05})
    scenario = fs.Scenario(flow(task("Create", Retry=retry(3, errors=["Lost"]))), activities={"Create": mock})
    assert "state activities.Create.took_effect" in fs.assess(scenario, target=0.99).statement
    verdicts = [
        fs.assess(scenario.vary({"activities.Create.took_effect": each}), target=0.99) for each in (False, True)
    ]
    assert [each.verdict for each in verdicts] == ["met", "not met"]


def test_save_and_vary_keep_what_is_unstated(tmp_path):
    for fields in ({}, {"persistence": 0, "idempotent": False}):
        charge(3, **fields).vary({TIMEOUT: 4}).replace(slo={"within": 30, "target": 0.99}).save(tmp_path / "s.yaml")
        assert fs.assess(fs.load_scenario(tmp_path / "s.yaml")).verdict == ("met" if fields else "undecided")


def test_a_target_must_come_from_somewhere():
    with pytest.raises(fs.ScenarioError, match="give the scenario an slo"):
        fs.assess(charge(3))
    with pytest.raises(fs.ScenarioError, match=r"slo\.target"):
        charge(3).replace(slo={"target": 99})
    with pytest.raises(fs.ScenarioError, match="Did you mean 'Done'"):
        cancelling(3).replace(good="Dome")


# Placeholders


def test_a_placeholder_earns_no_verdict_either_way_until_it_is_given_a_duration():
    scenario = charge(20, duration=1, placeholder=True)
    assert [fs.assess(scenario, within=within, target=0.9).verdict for within in (0.5, 5)] == ["undecided"] * 2
    assert fs.tune(scenario, {TIMEOUT: [5]}, target=0.9).verdict == "undecided"
    assert fs.compare(scenario, {TIMEOUT: 0.5}, 100).better is None
    assert fs.assess(scenario.vary({"activities.Charge.duration": 1}), within=5, target=0.9).verdict == "met"


def test_every_figure_from_a_placeholder_says_so():
    scenario = charge(20, duration=1, placeholder=True)
    shown = [
        simulate(scenario, 10).summary(),
        fs.compare(scenario, {TIMEOUT: 5}, 10),
        fs.sweep(scenario, {TIMEOUT: [5]}, 10),
    ]
    assert all("placeholders" in repr(each) for each in [*shown, fs.advise_timeout(scenario, n=10)])


def test_a_placeholder_that_is_never_reached_blocks_nothing():
    scenario = fs.Scenario(
        flow(task("A", Catch=catch("Undo"), End=True), task("Undo")),
        activities={"A": {"duration": 1}, "Undo": {"duration": 1, "placeholder": True}},
    )
    assert fs.assess(scenario, target=0.9).verdict == "met"


# Recovery


def test_a_pool_that_collapses_is_not_met_and_each_cure_works():
    answer = fs.assess(quotes(6), within=10, target=0.99)
    assert (answer.verdict, answer.summary.loc["on_time", "estimate"] > 0.999) == ("not met", True)
    assert set(answer.cures) == {"workers.Quote.queue", "workers.Quote"}
    assert answer.cures["workers.Quote"] > 4 * 6
    for address, value in answer.cures.items():
        assert f"{address}={value}" in answer.statement
        assert fs.assess(quotes(6).vary({address: value}), within=10, target=0.99).verdict == "met"


def test_only_an_explicit_argument_waives_recovery(tmp_path):
    quotes(6).replace(slo={"within": 10, "target": 0.99}).save(file := tmp_path / "s.yaml")
    stalled, waived = (
        CliRunner().invoke(main, ["assess", str(file), "--json", *flag]) for flag in ([], ["--no-recovery"])
    )
    assert [(each.exit_code, json.loads(each.stdout)["verdict"]) for each in (stalled, waived)] == [
        (1, "not met"),
        (0, "met"),
    ]


@pytest.mark.parametrize(
    "scenario", [quotes(2), quotes(9, timeout=600)], ids=["room for every retry", "a patient timeout"]
)
def test_a_pool_that_recovers_is_met(scenario):
    assert fs.assess(scenario, within=20, target=0.99).verdict == "met"


def test_slow_tasks_get_a_longer_stall():
    slow = quotes(0.06, timeout=300, duration=fs.lognormal(median=100, sigma=0.2))
    assert fs.assess(slow, target=0.99).verdict == "not met"


def test_the_stall_comes_after_the_last_planned_change():
    assert fs.assess(quotes({0: 1, 900: 6}), target=0.9).verdict == "not met"
    assert fs.assess(quotes({0: 6, 900: 1}), target=0.9).verdict == "met"


def test_given_start_times_are_stalled_too():
    scenario = quotes(6).replace(arrivals=[second / 6 for second in range(6000)])
    assert fs.assess(scenario, target=0.9).verdict == "not met"


def test_tune_takes_the_fewest_workers_that_recover():
    best = fs.tune(quotes(2), {"workers.Quote": [3, 4, 12]}, within=10, target=0.99, minimize="workers")
    assert (best.verdict, best.keep, best.settings) == ("met", True, {"workers.Quote": 10})
    assert best.table.set_index("workers.Quote")["verdict"][[3, 4]].tolist() == ["not met"] * 2


def test_a_pool_late_in_the_flow_is_stalled_once_it_has_its_load():
    late = flow(wait("Pause", 300), *quotes(7).flow.definition["States"])
    assert fs.assess(quotes(7).replace(flow=late), target=0.99).verdict == "not met"


def test_a_run_that_ends_before_the_pool_fills_is_not_met():
    """Half of the load reaches the pool only after 700 s. In the end it is 125% full."""
    scenario = fs.Scenario(
        flow(task("Approve"), task("Pay", Timeout=30)),
        activities={"Approve": {"duration": fs.exponential(1000)}, "Pay": {"duration": 1}},
        workers={"Pay": 16},
        arrivals=fs.poisson(20),
        quotas={"instances": 100_000},
    )
    assert "had built up" in fs.assess(scenario, 20_000, target=0.99).statement
    assert fs.assess(scenario, target=0.99).verdict == "not met"


def test_a_horizon_that_hides_the_answer_is_named():
    busy = quotes(1).replace(workers=None)
    assert fs.assess(busy, until=100, within=200, target=0.9).statement.endswith("Give a later `until=`.")


@pytest.mark.parametrize(("rate", "verdict"), [(20, "met"), (40, "undecided")])
def test_a_load_that_outruns_the_accounts_quota_is_not_met_until_the_quota_is_stated(rate, verdict):
    # Three transitions each make 60 or 120 a second, and the quota is 100.
    three = flow(task("A"), task("B"), task("C"))
    busy = fs.Scenario(three, activities={"*": fs.Activity(duration=0.1)}, arrivals=fs.constant(rate))
    answer = fs.assess(busy, within=2, target=0.99)
    assert answer.verdict == verdict
    assert ("quota of 100 transitions a second" in answer.statement) == (verdict == "undecided")
    for stated in (
        {"enforce": False},
        {"enforce": True, "transitions_per_second": 200},
        {"transitions_per_second": 200},
    ):
        assert fs.assess(busy.replace(quotas=stated), within=2, target=0.99)
