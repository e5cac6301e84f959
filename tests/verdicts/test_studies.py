import itertools
import math
import uuid

import pytest
from building import catch, distributed, each, flow, items, retry, simulate, state, task, wait
from verdicts.worlds import SLOW, TIMEOUT, beyond, cancelling, charge

import fdlsim as fs
from fdlsim.scenario.settings import setting_at

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

RETRIES = "states.Charge.Retry[0].MaxAttempts"
SHORTEST = {"within": 30, "target": 0.99, "minimize": TIMEOUT}


def hanging(**fields):
    """One attempt in ten takes 15 s. A timeout of 2 s and a retry rescue it, but only if the retry is independent."""
    return charge(20, duration=fs.mixture((0.88, 1), (0.02, 4), (0.1, 15)), **fields)


def test_compare_calls_nothing_better_that_an_assumption_reverses():
    stated = [fs.compare(hanging(persistence=each), {TIMEOUT: 2}, 4000, within=10) for each in (0, 1)]
    assert [each.better for each in stated] == ["b", "a"]
    comparison = fs.compare(hanging(), {TIMEOUT: 2}, 4000, within=10)
    low, high = comparison.loc["on_time", ["low", "high"]]
    assert (comparison.better, low < -0.02, high > 0.08) == (None, True, True)
    assert "may be better or worse, depending on" in fs.answer(comparison).headline


def test_compare_does_not_take_cancelling_for_speed():
    change = {"states.Reserve.Timeout": 1}
    assert fs.compare(cancelling(20), change, 4000, within=3).better is None
    assert fs.compare(cancelling(20), change, 4000, within=3, good=["Done", "Cancelled"]).better == "b"


def test_a_difference_that_holds_at_both_ends_is_called():
    assert fs.compare(charge(1), {TIMEOUT: 20}, 4000).better == "b"


@pytest.mark.parametrize(
    "study",
    [
        lambda s: fs.sweep(s, {TIMEOUT: [2, 20]}, 4000, within=10),
        lambda s: fs.advise_timeout(s, "Charge", [2], 4000, within=10),
    ],
)
def test_a_table_of_candidates_gives_both_ends_and_says_that_none_is_best(study):
    found = study(hanging())
    assert found.table["on_time_other_end"].tolist() == pytest.approx([0.88, 0.9], abs=0.02)
    assert any(note.startswith("No row is best") for note in found.notes)
    assert "on_time_other_end" not in study(hanging(persistence=0)).table


# tune


def test_tune_names_what_it_passed_over_and_takes_it_once_admitted():
    best = fs.tune(charge(20, persistence=0), {TIMEOUT: [3, 5]}, **SHORTEST)
    assert (best.keep, best.settings, best.diff) == (True, {TIMEOUT: 20}, "")
    assert repr(best).startswith("Keep what you have")
    assert best.passed_over.startswith(f"Passed over {TIMEOUT}=3: it repeats the effect of Charge")
    assert best.passed_over.endswith("if activities.Charge.idempotent is true.")

    best = fs.tune(charge(20, persistence=0, idempotent=True), {TIMEOUT: [3, 5]}, 10_000, **SHORTEST)
    assert (best.keep, best.settings, best.passed_over) == (False, {TIMEOUT: 3}, "")
    repeats = best.figures.loc["repeated_effects of Charge", ["today", "recommended"]].tolist()
    assert repeats == [pytest.approx(0, abs=0.001), pytest.approx(beyond(3) / (1 - beyond(3)), abs=0.012)]
    assert best.figures.loc["Succeeded at Charge", "today"] == 1


def test_a_rare_double_charge_is_seen_too():
    assert fs.tune(charge(20, persistence=0), {TIMEOUT: [10]}, **SHORTEST).keep  # 0.2% of cards


def test_more_retries_of_an_error_that_may_have_worked_are_passed_over():
    scenario = charge(20, duration=1, errors={"FC.InternalServerError": 0.2}).vary({RETRIES: 0})
    best = fs.tune(scenario, {RETRIES: [3]}, target=0.99)
    assert (best.verdict, best.keep, "may repeat" in best.passed_over) == ("not met", True, True)
    best = fs.tune(scenario.vary({"activities.Charge.took_effect": False}), {RETRIES: [3]}, target=0.99)
    assert (best.verdict, best.settings) == ("met", {RETRIES: 3})


def test_a_candidate_that_leans_on_independent_retries_is_passed_over():
    best = fs.tune(charge(20, idempotent=True), {TIMEOUT: [3, 10]}, **SHORTEST)
    assert (best.verdict, best.settings) == ("met", {TIMEOUT: 10})
    assert "activities.Charge.persistence" in best.passed_over


@pytest.mark.parametrize(("good", "timeout"), [(None, 20), (["Done"], 20), (["Done", "Cancelled"], 5)])
def test_more_through_a_catch_needs_good_to_accept_that_end(good, timeout):
    address = "states.Reserve.Timeout"
    best = fs.tune(cancelling(20), {address: [5]}, target=0.9, minimize=address, good=good)  # 5 s cancels 2.2%
    assert best.settings == {address: timeout}
    assert ("`good=` lists Cancelled" in best.passed_over) == (timeout == 20)


def test_the_default_is_the_fewest_misses():
    assert fs.tune(charge(2, persistence=1), {TIMEOUT: [3, 5, 8]}, target=0.8).settings == {TIMEOUT: 8}


def test_a_change_that_gains_nothing_measurable_is_not_recommended():
    assert fs.tune(charge(20, persistence=1), {TIMEOUT: [25, 60]}, target=0.99).keep


def test_failing_early_does_not_save_cost():
    steps = flow(task("A"), task("B"), task("C"), Timeout=120)
    scenario = fs.Scenario(steps, activities={"*": fs.Activity(duration=SLOW)})
    best = fs.tune(scenario, {"flow.Timeout": [7]}, target=0.8, minimize="cost")
    costs = best.table.set_index("flow.Timeout")["cost"]
    assert (best.keep, costs[120], costs[7] > costs[120]) == (True, pytest.approx(3 * 0.25 / 10_000), True)


def test_todays_world_need_not_have_the_arrivals_that_are_tried():
    best = fs.tune(charge(20, persistence=0), {"arrivals": [fs.poisson(1)]}, until=2000, target=0.9)
    assert best.verdict == "met"


@pytest.mark.parametrize(
    ("address", "value"),
    [
        (TIMEOUT, 20),
        ("flow.Timeout", None),
        ("states.*.Retry[0].MaxAttempts", 3),
        ("activities.Charge.duration.median", 1),
        ("activities.*.persistence", None),
        ("activities.Charge.errors.FC.Unknown", 0.25),
        ("workers.Charge", 4),
        ("workers.Charge.queue", None),
        ("arrivals.rate", 2),
        ("faults[0].factor", 3),
        ("input.n", [1, 2]),
    ],
)
def test_todays_value_of_a_setting(address, value):
    world = {"workers": {"Charge": 4}, "arrivals": fs.poisson(2), "faults": [fs.Slowdown("Charge", factor=3)]}
    scenario = charge(20, errors={"FC.Unknown": 0.25}).replace(input=[{"n": 1}, {"n": 2}], **world)
    assert setting_at(scenario, address) == value


# Intervals


def test_no_interval_is_empty_because_a_rare_error_was_not_seen():
    scenario = charge(20, duration=1, errors={"Lost": fs.ErrorRate(1e-7, took_effect=True)})
    summary = simulate(scenario, 500).summary()
    assert (summary["high"] > summary["low"])[["mean", "attempts", "wasted_work", "repeated_effects", "cost"]].all()
    assert summary.loc["repeated_effects", "high"] == pytest.approx(1 - 0.025 ** (1 / 500))
    assert math.isnan(summary.loc["p99.9", "estimate"])
    assert fs.compare(scenario, {RETRIES: 0}, 500).loc["repeated_effects", "low"] < 0


def test_what_cannot_vary_is_known_exactly():
    summary = simulate(charge(20, duration=1), 10).summary()
    assert (summary["high"] == summary["low"])[["mean", "p99.9", "attempts", "repeated_effects", "cost"]].all()


@pytest.mark.parametrize(
    ("errors", "doubtful"),
    [
        ({"Oops": 0.1}, True),
        ({"Oops": fs.ErrorRate(0.1, took_effect=False)}, False),
        ({"FC.ResourceThrottled": 0.1}, False),
    ],
)
def test_repeated_effects_allow_only_for_errors_that_may_have_worked(errors, doubtful):
    estimate, _, high = simulate(charge(20, duration=1, errors=errors), 5000).summary().loc["repeated_effects"]
    assert (estimate, high) == (0, pytest.approx(0.12, abs=0.015) if doubtful else pytest.approx(0, abs=0.001))


# Functions that depend on more than their call


def first_time_only():
    seen = set()
    return lambda call: {"new": call.execution not in seen and not seen.add(call.execution)}


def counting_duration():
    counter = itertools.count()
    return lambda call: next(counter)


@pytest.mark.parametrize("world", [{}, {"arrivals": fs.poisson(1), "workers": {"Guilty": 2}}], ids=["alone", "shared"])
@pytest.mark.parametrize(
    "make",
    [lambda: {"returns": lambda call: {"id": str(uuid.uuid4())}}, lambda: {"duration": counting_duration()}],
    ids=["uuid", "counter"],
)
def test_the_error_names_the_guilty_task_alone(make, world):
    echo = {"returns": lambda call: call.input}
    scenario = fs.Scenario(
        flow(task("Before"), task("Guilty"), task("After")), activities={"*": echo, "Guilty": make()}, **world
    )
    with pytest.raises(fs.RebuildError, match="^the mock of 'Guilty' answered"):
        simulate(scenario, 50)


def test_a_function_that_few_executions_reach_is_checked_too():
    rare = flow(
        task("A", Catch=[{"Errors": ["Rare"], "Description": "-", "Next": "Undo"}], End=True),
        task("Undo", Retry=retry(1)),
    )
    mocks = {"A": {"errors": {"Rare": 0.002}}, "Undo": {"returns": first_time_only()}}
    with pytest.raises(fs.RebuildError, match="'Undo'"):
        simulate(fs.Scenario(rare, activities=mocks), 5000)


def test_an_input_that_is_not_drawn_from_its_generator_is_blamed():
    scenario = fs.Scenario(
        flow(task("A")),
        input=lambda rng: {"id": str(uuid.uuid4())},
        activities={"A": {"returns": lambda call: call.input}},
    )
    with pytest.raises(fs.RebuildError, match="^the input function"):
        simulate(scenario, 5)


EACH_ITEM = {
    "caught": each("Each", task("Charge", Timeout=20, Catch=catch("Skip"), End=True), state("Pass", "Skip")),
    "tolerated": distributed("Each", task("Charge", Timeout=20), ToleratedFailurePercentage=100),
}


@pytest.mark.parametrize("container", EACH_ITEM.values(), ids=EACH_ITEM)
def test_tune_does_not_drop_items_on_the_way_to_a_good_end(container):
    scenario = charge(20).replace(flow=flow(container, state("Succeed", "Done")), input=items(3))
    assert fs.assess(scenario.vary({TIMEOUT: 1}), target=0.9).verdict == "undecided"
    best = fs.tune(scenario, {TIMEOUT: [1]}, good="Done", **SHORTEST)
    assert (best.keep, best.passed_over.endswith("activities.Charge.optional is true.")) == (True, True)
    assert not fs.tune(
        scenario.vary({"activities.Charge.optional": True}), {TIMEOUT: [1]}, good="Done", **SHORTEST
    ).keep


def test_a_retry_that_is_written_as_a_catch_is_a_retry():
    looped = flow(
        task("Charge", Timeout=20, Catch=catch("Pause"), End=True), wait("Pause", 1, Next="Charge"), Timeout=60
    )
    scenario = charge(20).replace(flow=looped, good="Charge")
    assert "repeats the effect of Charge" in fs.tune(scenario, {TIMEOUT: [3]}, **SHORTEST).passed_over
    assert fs.assess(scenario.vary({TIMEOUT: 3}), target=0.99).verdict == "undecided"
