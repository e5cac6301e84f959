"""No verdict rests on a run that was too short to meet the scenario, and no figure on a biased sample."""

import math

import pytest
from building import distributed, each, flow, items, near, parallel, retry, simulate, task

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

ONE = flow(task("Work", Timeout=2))
WORK = fs.exponential(mean=1)


@pytest.mark.parametrize("period", [None, 8000])
def test_a_target_is_judged_on_the_peak_too(period):
    arrivals = fs.poisson(rate={0: 3, 4000: 6}, period=period)
    peaked = fs.Scenario(ONE, activities={"Work": {"duration": 1}}, workers={"Work": 5}, arrivals=arrivals)
    assert fs.assess(peaked, target=0.9, replications=3, progress=False).verdict == "not met"
    short = fs.assess(peaked, 1000, target=0.9, replications=10, progress=False)
    assert short.verdict == "undecided"
    assert "before the rate's last change at 4,000 s" in " ".join(short.results.summary().notes)


def test_a_target_is_judged_on_all_the_inputs():
    mocks = {"Work": {"duration": lambda call: call.input["seconds"]}}
    scenario = fs.Scenario(ONE, input=[{"seconds": 1}] * 2700 + [{"seconds": 9}] * 300, activities=mocks)
    best = fs.tune(scenario, {"states.Work.Timeout": [0, 2, 10]}, target=0.99, minimize="states.Work.Timeout")
    assert (best.verdict, best.settings) == ("met", {"states.Work.Timeout": 10})
    assert fs.assess(scenario, 2000, target=0.99, progress=False).verdict == "undecided"
    assert simulate(scenario, precision=0.005).summary().loc["success_rate", "estimate"] == 0.9


def test_a_target_is_judged_on_a_rare_outage_too():
    outage = fs.Outage("Work", every=8000, duration=1000, error="Down")  # down a ninth of the time
    scenario = fs.Scenario(ONE, activities={"Work": {}}, arrivals=fs.poisson(rate=1), faults=[outage])
    assert fs.assess(scenario, target=0.99, progress=False).verdict == "not met"
    assert {fs.assess(scenario, 1000, target=0.99, seed=seed, progress=False).verdict for seed in range(5)} <= {
        "undecided",
        "not met",
    }


CHILD = flow(each("Each", task("Work", Timeout=2), items="[{}]"), name="child")
RETRIES = {
    "a container": (flow(parallel("Both", [task("Work", Timeout=2)], Retry=retry(2))), "duration", {}),
    "a parent": (
        flow(task("Start", TaskMode="WaitForSystemCallback", Retry=retry(2))),
        "duration",
        {"Start": {"flow": CHILD}},
    ),
    "a callback": (
        flow(task("Work", TaskMode="WaitForCustomCallback", Timeout=2, Retry=retry(2))),
        "callback_delay",
        {},
    ),
}


@pytest.mark.parametrize(("retried", "field", "others"), RETRIES.values(), ids=RETRIES)
def test_slow_and_bad_inputs_stay_so_whatever_retries_them(retried, field, others):
    def success(**mock):
        results = simulate(fs.Scenario(retried, activities={"Work": mock, **others}), 4000)
        assert results.execution(5).status == results.executions["status"][5]
        return results.summary().loc["success_rate", "estimate"]

    assert near(success(**{field: WORK}, persistence=1), 1 - math.exp(-2), 0.35, 4000)
    assert near(success(**{field: WORK}), 1 - math.exp(-6), 0.05, 4000)
    assert near(success(errors={"Poison": fs.ErrorRate(0.1, persistent=True)}), 0.9, 0.3, 4000)


@pytest.mark.parametrize(
    ("mode", "mocks"),
    [
        ("RequestComplete", {"Work": {"duration": WORK, "cancellable": True}}),
        ("WaitForCustomCallback", {"Work": {"callback_delay": WORK}}),
        ("WaitForSystemCallback", {"Work": {"flow": flow(task("Inner"), name="child")}, "Inner": {"duration": WORK}}),
    ],
)
def test_advice_counts_the_slow_attempts_that_a_sibling_aborted(mode, mocks):
    both = flow(parallel("Both", [task("Work", TaskMode=mode)], [task("Bad")]))
    scenario = fs.Scenario(both, activities=mocks | {"Bad": {"duration": 1, "errors": {"No": 0.7}}})
    table = fs.advise_timeout(scenario, "Work", [2], 4000).table
    assert near(table["cut_off"][0], math.exp(-2), 0.35, 4000)


def test_advice_knows_that_an_express_child_has_five_minutes():
    express = flow(distributed("Each", task("Work", Timeout=200, Retry=retry(3)), mode="Express"))
    table = fs.advise_timeout(fs.Scenario(express, input=items(1), activities={"Work": {}}), "Work", [400], 10).table
    assert table[["timeout", "notice", "give_up"]].to_numpy().tolist() == [[200, 200, 300], [400, 300, 300]]


def test_stragglers_do_not_dilute_utilisation():
    then = flow(task("Work"), task("Ask"))
    mocks = {"Work": {"duration": 1}, "Ask": {"duration": fs.exponential(mean=3600)}}
    scenario = fs.Scenario(then, activities=mocks, workers={"Work": 5}, arrivals=fs.constant(rate=4))
    assert simulate(scenario, 2000).task_lists.loc["Work", "utilisation"] == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize(("mode", "each_child"), [("Standard", 2 * 25e-6), ("Express", 1.013e-6 + 2 * 0.00002 / 16)])
def test_a_distributed_maps_children_are_billed_in_their_own_mode(mode, each_child):
    fanned = flow(distributed("Each", task("A"), task("B"), mode=mode))
    summary = simulate(fs.Scenario(fanned, input=items(10), activities={"*": {"duration": 1}}), 3).summary()
    assert summary.loc["cost", "estimate"] == pytest.approx(25e-6 + 10 * each_child)


def test_a_child_flows_settings_have_an_address():
    scenario = fs.Scenario(RETRIES["a parent"][0], activities={"Start": {"flow": CHILD}, "Work": {"duration": 3}})
    assert fs.run(scenario).status == "Failed"
    assert fs.run(scenario.vary({"activities.Start.flow.states.Work.Timeout": 3})).status == "Succeeded"
