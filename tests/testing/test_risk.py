"""``risk``: against closed forms, against plain simulation, and what it says."""

import json
import math
import re
from pathlib import Path

import pytest
from building import catch, each, flow, items, parallel, retry, simulate, state, task
from click.testing import CliRunner
from functions.calling import one_function
from scipy import stats
from testing.rare_cases import CASES, failing, stated

import fdlsim as fs
from fdlsim.cli import main
from fdlsim.testing import at_most_once, ends_within, succeeds, verify
from fdlsim.testing.risk.answer import how_often

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

ORDER = Path(__file__).parents[2] / "flows" / "order.scenario.yaml"
SLOW_CASES = ("light tails", "light tails, far", "a Parallel", "one slow item of 50", "20 items in turn")


def total(answer, row=0):
    return answer.totals.loc[row, ["estimate", "low", "high"]].tolist()


@pytest.mark.parametrize("name", [name for name in CASES if name not in SLOW_CASES])
def test_a_rare_probability_is_its_closed_form(name):
    case = CASES[name]()
    answer = fs.risk(case.scenario, *case.invariants)
    estimate, low, high = total(answer)
    assert estimate == pytest.approx(case.truth, rel=0.2)
    assert 0.7 * case.truth < low < estimate < high < 1.4 * case.truth
    assert answer.modes["share"].sum() == pytest.approx(1)
    assert answer.runs < 20_000


def common_trouble():
    """Scenarios that between them use every kind of draw, and fail often enough to be counted."""
    work = fs.lognormal(median=1, sigma=0.7)
    one = flow(task("A", Timeout=3, Retry=retry(2)), Timeout=8)
    errors = {
        "Bad": {"probability": 0.02, "persistent": True},
        "Slow": {"probability": 0.2, "duration": fs.exponential(2)},
    }
    child = flow(task("A", Timeout=3), name="child")
    start = state(
        "Task",
        "Start",
        Action="FNF:StartExecution",
        TaskMode="WaitForSystemCallback",
        Retry=retry(1),
        Parameters={"resourceArn": "c"},
    )
    function = {"timeout": 2, "cold_start": work, "async_retries": 1}
    return {
        "errors": fs.Scenario(one, activities={"A": stated(duration=work, errors=errors, took_effect=False)}),
        "crashes": fs.Scenario(
            one, activities={"A": stated(duration=work, crash=0.1, lost=0.1, callback_delay=fs.uniform(0, 1))}
        ),
        "persistence": fs.Scenario(
            one, activities={"A": {"duration": fs.mixture((0.9, work), (0.1, 4)), "persistence": 0.5}}
        ),
        "inputs": fs.Scenario(
            flow(each("Each", task("A", Timeout=5))),
            input=[items(2), items(4)],
            input_weights=[9, 1],
            activities={"A": stated(duration=work, scale="$Input.n")},
        ),
        "a child": fs.Scenario(
            flow(start), activities={"Start": {"flow": child}, "A": {"duration": work, "persistence": 0.3}}
        ),
        "a function": one_function(function, stated(duration=work), asynchronous=True, Timeout=7),
        "an outage": fs.Scenario(
            one, activities={"A": stated(duration=work)}, faults=[fs.Slowdown("A", factor=2, duration=5)]
        ),
        "a pool": fs.Scenario(
            flow(parallel("Both", [task("A", Timeout=6)], [task("B", Timeout=6)])),
            activities={"*": stated(duration=work, task_list="one")},
            workers={"one": 1},
        ),
    }


@pytest.mark.parametrize("name", common_trouble())
def test_it_agrees_with_plain_simulation(name):
    scenario, n = common_trouble()[name], 60_000
    plain = (simulate(scenario, n).executions.query("parent.isna()")["status"] != "Succeeded").mean()
    answer = fs.risk(scenario)
    estimate, low, high = total(answer)
    assert "plain sampling" not in repr(answer)
    assert 0.002 < plain < 0.2
    assert abs(estimate - plain) < 2 * math.hypot((high - low) / 2, 2 * math.sqrt(plain / n))


@pytest.fixture(scope="module")
def order():
    scenario = fs.load_scenario(ORDER).vary({"arrivals": fs.poisson(rate=0.4)})
    return fs.risk(scenario, at_most_once("Charge"), ends_within(33), source=f"fdlsim.load_scenario({str(ORDER)!r})")


def test_the_sagas_double_charge_is_a_timeout_and_comes_about_three_times_a_day(order):
    # A first attempt that is not throttled times out, and a retry gets through.
    late = stats.norm.sf(math.log(20) / 0.8)
    first = order.modes.iloc[0]
    assert (first["invariant"], first["cause"]) == ("at_most_once('Charge')", "Charge times out, then succeeds")
    assert first["probability"] == pytest.approx(0.98 * 0.94 * late, rel=0.1)
    assert order.totals["how_often"][0] in ("about 3 a day", "about 3.1 a day", "about 2.9 a day")
    assert order.modes["probability"].dropna().is_monotonic_decreasing
    assert order.execution(0).effects("Charge") == 2


def test_what_is_unstated_widens_the_interval_and_is_named(order):
    assert total(order)[2] == pytest.approx(0.01, rel=0.2)  # if each InternalServerError came after the charge
    assert "state activities.Charge.took_effect" in order.notes[0]
    possible = order.modes[order.modes["cause"].str.contains("after taking effect")].iloc[0]
    assert math.isnan(possible["probability"])
    assert "if a failed attempt of Charge did its work" in possible["note"]


def test_unstated_persistence_widens_it_too():
    scenario = fs.Scenario(
        flow(task("A", Timeout=8, Retry=retry(1))), activities={"A": {"duration": fs.exponential(1)}}
    )
    estimate, _, high = total(fs.risk(scenario))
    assert (estimate, high) == (pytest.approx(math.exp(-16), rel=0.1), pytest.approx(math.exp(-8), rel=0.15))


def test_each_example_can_be_pasted_as_a_test_that_fails(order):
    for source in order.tests[:6]:
        names = {}
        exec(source, names)
        (test,) = (each for name, each in names.items() if name.startswith("test_"))
        with pytest.raises(AssertionError, match="took"):
            test()


def test_a_mode_without_a_probability_is_listed_and_is_not_zero():
    scenario = fs.Scenario(flow(task("A", Timeout=5, Retry=retry(1))), activities={"A": {"duration": 1}})
    answer = fs.risk(scenario, at_most_once("A"))
    assert answer.modes["probability"].isna().all()
    assert "A times out" in answer.modes["cause"].str.cat()
    assert "But it is possible" in answer.statements[0]


def test_what_the_search_never_tried_is_in_the_upper_bound():
    tested = flow(*(task(f"T{k}", Retry=retry(4)) for k in range(12)))
    answer = fs.risk(fs.Scenario(tested, activities={"*": failing(0.02)}), max_runs=400)
    assert total(answer)[2] > 12 * 0.02**5
    assert "cut short" in repr(answer)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"arrivals": fs.poisson(0.1), "workers": {"A": 9}}, "share a world"),
        ({"correlation": 0.5}, "correlation"),
        ({"activities": {"A": stated(duration=lambda call: call.rng.exponential(1))}}, "draws of its own"),
    ],
)
def test_where_weights_cannot_be_known_it_samples_plainly_and_says_so(fields, reason):
    given = {"activities": {"A": stated(duration=fs.exponential(1))}} | fields
    answer = fs.risk(fs.Scenario(flow(task("A", Timeout=3)), **given), max_runs=5000)
    _, low, high = total(answer)
    assert low < math.exp(-3) < high
    assert "plain sampling" in answer.notes[0]
    assert reason in answer.notes[0]
    assert (answer.modes["cause"][0], answer.execution(0).status) == ("A times out", "Failed")


def test_ready_invariants_can_be_asked_of_results():
    inputs = [{"n": 1}] * 3 + [{"n": 9}]
    results = simulate(
        fs.Scenario(flow(task("A")), input=inputs, activities={"A": {"duration": 1, "scale": "$Input.n"}}), 20
    )
    verify(results, succeeds, at_most_once("A"))
    with pytest.raises(
        AssertionError, match=r"5 of 20 executions break ends_within\(5\). In execution\(3\), the execution took 9 s"
    ):
        ends_within(5)(results)
    assert total(fs.risk(results, ends_within(5)))[0] == 0.25


def test_a_summary_says_why_its_failures_failed():
    def charge(call):
        if call.input["n"]:
            raise fs.Failure("Declined" if call.input["n"] < 3 else "Down")
        return {}

    tested = flow(task("Charge", Catch=catch("Undo"), End=True), task("Undo"), state("Fail", "Sorry", Code="Cancelled"))
    scenario = fs.Scenario(tested, input=items(4)["items"], activities={"Charge": {"returns": charge}, "Undo": {}})
    sentence = "Of those that failed or timed out: 4 had Declined at Charge and 2 had Down at Charge."
    assert sentence in simulate(scenario, 8).summary().notes


@pytest.mark.parametrize(
    ("probability", "rate", "text"),
    [(1e-4, 0.35, "about 3 a day"), (0.5, 10, "about 5 a second"), (1e-9, 1, "about once in 32 years"), (0, 1, "")],
)
def test_a_probability_is_told_at_the_arrival_rate(probability, rate, text):
    assert how_often(probability, rate) == text


def test_a_seed_repeats_its_answer_and_the_answer_can_be_shown(order):
    case = CASES["double effect"]()
    assert repr(fs.risk(case.scenario, *case.invariants, seed=3)) == repr(
        fs.risk(case.scenario, *case.invariants, seed=3)
    )
    assert "Charge times out, then succeeds" in order._repr_html_()
    assert "Charge times out, then succeeds" in [label.get_text() for label in fs.plot.risk(order).get_yticklabels()]


def test_the_command_gives_text_and_json():
    text = CliRunner().invoke(main, ["risk", str(ORDER), "--once", "Charge", "--show", "0"])
    assert text.exit_code == 0
    assert re.match("The chance that Charge takes effect more than once is 1 in 1[12],000", text.output)  # it is 11,300
    assert "def test_at_most_once" in text.output
    answer = json.loads(CliRunner().invoke(main, ["risk", str(ORDER), "--json"]).output)
    assert answer["modes"][0]["cause"] == "Ship fails with NoCourier"
    assert answer["totals"][0]["estimate"] == pytest.approx(0.0003, rel=0.15)


def test_the_likeliest_breach_leads_whatever_the_order_of_the_questions():
    scenario = fs.Scenario(flow(task("A")), activities={"A": {"duration": 1, "errors": {"Bad": 0.25}}})
    told = fs.answer(fs.risk(scenario, ends_within(5), fs.testing.succeeds))
    assert re.match(r"The chance that an execution does not succeed is 2[45]", told.headline)
    assert "The chance that an execution takes longer than 5 s is at most" in told.text()


@pytest.mark.parametrize(
    ("wait", "is_counted"), [({"timestamp": "2025-01-01T00:00:09Z"}, True), ({"duration": 1}, False)]
)
def test_only_a_wait_for_a_date_makes_the_time_of_arrival_matter(wait, is_counted):
    # The name of a step is no sign of one.
    steps = [{"type": "wait", "name": "w", **wait}, {"type": "pass", "name": "timestamp"}]
    scenario = fs.Scenario(fs.loads({"version": "v1", "type": "flow", "steps": steps}), arrivals=fs.poisson(1))
    assert ("waits for a date" in str(fs.risk(scenario, max_runs=100))) == is_counted


def test_slips_are_refused():
    scenario = CASES["exhausted retries"]().scenario
    with pytest.raises(fs.ScenarioError, match="no task 'B'"):
        fs.risk(scenario, at_most_once("B"))
    with pytest.raises(fs.ScenarioError, match="an invariant must be a function"):
        fs.risk(scenario, 30)


def slow_a_tenth_of_the_time(clock):
    return 10 if clock.now % 100 > 90 else 1


def slow_process(call):
    yield call.env.timeout(slow_a_tenth_of_the_time(call.env))


@pytest.mark.parametrize("mock", [stated(duration=slow_a_tenth_of_the_time), {"process": slow_process}])
def test_a_mock_that_reads_the_clock_meets_every_arrival_time(mock):
    activities = {"A": mock}
    answer = fs.risk(fs.Scenario(flow(task("A", Timeout=5)), arrivals=fs.poisson(1), activities=activities))
    assert total(answer)[0] == pytest.approx(0.1, rel=0.1)
    assert "the clock" in repr(answer)
