import math

import pytest
from building import flow, task
from studies.whatif import exponential_work, queue

import fdlsim as fs
from fdlsim.studies.guesses import guesses_of

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def sensitivity(scenario, n=None, **options):
    return fs.sensitivity(scenario, n, progress=False, **options)


def one_task(mock, **fields):
    return fs.Scenario(flow(task("Work")), activities={"Work": mock}, **fields)


def test_effects_match_their_formulas_and_come_largest_first():
    mocks = {"A": {"errors": {"Broken": 0.1}}, "B": {"duration": fs.exponential(1)}, "C": {"duration": 1e-6}}
    scenario = fs.Scenario(flow(*map(task, "ABC")), activities=mocks, slo={"within": 2, "target": 0.5})
    result = sensitivity(scenario)
    assert list(result.columns) == ["setting", "change", "difference", "low", "high"]
    assert result["setting"].tolist() == ["activities.B.scale", "activities.A.errors.Broken", "activities.C.scale"]
    assert result["change"].tolist() == ["25% longer", "10% to 12.5%", "25% longer"]
    exact = [0.9 * (math.exp(-2) - math.exp(-1.6)), -0.025 * (1 - math.exp(-2)), 0]
    assert result["difference"].tolist() == pytest.approx(exact, abs=0.005)
    assert list(result.readings.values()) == ["clear", "clear", "within the noise"]
    assert repr(result).startswith("Go and measure how long B takes, then how often A fails with Broken.")


def waits(call):
    yield call.env.timeout(4)


@pytest.mark.parametrize(
    "mock",
    [
        {"duration": lambda call: 4},
        {"process": waits},
        {"duration": 2, "scale": 2},
        {"duration": 2, "scale": "1 + 1"},
        {"duration": 2, "scale": lambda call: 2},
        [{"duration": 2, "scale": 2}, {"duration": 1}],
    ],
)
def test_any_kind_of_duration_is_stretched(mock):
    assert [sensitivity(one_task(mock), 50, within=within)["difference"][0] for within in (4.9, 5.1)] == [-1, 0]


def test_a_cold_start_is_stretched():
    scenario = one_task({}, functions={"Work": {"cold_start": fs.uniform(0, 4)}})
    (row,) = sensitivity(scenario, 4000, within=4).itertuples()
    assert (row.setting, row.difference) == ("functions.Work.cold_start", pytest.approx(-0.2, abs=0.03))


def test_every_guess_is_found_and_changed_by_the_same_factor():
    job = fs.Job(duration=9, started_by=None, pending=0, done=1, failed=2, failure_rate=0.2)
    nightly = fs.Scenario(
        flow(task("Other")),
        activities={"Other": {"duration": 1}},
        arrivals=fs.bursts(size=8),
        workers={"Other": 1},
        rate_limits={"api": {"calls": 7}},
    )
    scenario = one_task(
        {"job": job, "callback_delay": 1, "lost": 0.04, "errors": {"A": 0.6, "B": 0.3, "C": 0}, "rate_limit": "api"},
        arrivals=[fs.poisson({0: 2, 60: 4}), fs.constant(1)],
        workers={"Work": fs.Workers({0: 5, 60: 10}, queue=3)},
        functions={"Work": {"concurrency": 20, "provisioned": 20}},
        rate_limits={"api": {"calls": 2}},
        background=[nightly],
    )
    changed = {guess.setting: guess.worse(1.25) for guess in guesses_of(scenario)}
    assert {setting: words for setting, (_, words) in changed.items()} == {
        "activities.Work.callback_delay": "25% longer",
        "activities.Work.job.duration": "25% longer",
        "activities.Work.errors.A": "60% to 70%",  # all that B leaves
        "activities.Work.errors.B": "30% to 37.5%",
        "activities.Work.job.failure_rate": "20% to 25%",
        "activities.Work.lost": "4% to 5%",
        "workers.Work": "10 to 8 workers at the peak",
        "rate_limits.api.calls": "2 to 1.6 calls in 1 s",
        "arrivals.processes[0].rate": "4 to 5 a second at the peak",
        "arrivals.processes[1].rate": "1 to 1.25 a second",
        "functions.Work.concurrency": "20 to 16 instances",
        "background[0].activities.Other.scale": "25% longer",
        "background[0].workers.Other": "1 to 2 workers",
        "background[0].arrivals.size": "8 to 10 at once",
    }
    assert changed["workers.Work"][0].workers["Work"] == fs.Workers({0: 4, 60: 8}, queue=3)
    assert changed["activities.Work.job.duration"][0].script("Work")[0].job.duration == 11.25
    assert changed["background[0].arrivals.size"][0].background[0].arrivals.size == 10


def test_more_traffic_in_a_queue_matches_the_formula():
    row = sensitivity(queue(1, 0.4), within=4).set_index("setting").loc["arrivals.rate"]
    assert row["low"] < math.exp(-0.6 * 4) - math.exp(-0.5 * 4) < row["high"] < 0


def test_a_change_that_overloads_says_so():
    assert set(sensitivity(queue(10, 9), 5000, within=8).readings.values()) == {"overloads"}


def test_a_scenario_that_is_overloaded_already_recommends_no_guess():
    assert sensitivity(queue(2, 4), 3000, within=8).statement.startswith("No ranking can be trusted")


def test_quicker_arrivals_meet_the_same_share_of_an_outage():
    outage = fs.Outage("Work", start=100, duration=50, error="Down")
    result = sensitivity(one_task({}, arrivals=fs.constant(1), faults=[outage]), 300, replications=2)
    assert result["difference"][0] == pytest.approx(0, abs=0.004)  # over 240 s in place of 300, it would be -0.04


def test_an_effect_that_shows_only_if_slowness_persists_is_not_hidden():
    result = sensitivity(exponential_work(timeout=3, retries=5, persistence=None), 5000)
    assert result.readings == {"activities.Work.scale": "depends on what is unstated"}
    assert result.other_end["difference"][0] == pytest.approx(math.exp(-3) - math.exp(-2.4), abs=0.012)
    assert "Also state activities.Work.persistence" in result.statement


def test_placeholders_are_named_in_the_answer():
    result = sensitivity(one_task({"duration": 1, "placeholder": True}), 50, within=5)
    assert not result.has_verdict
    assert "the mock is made up for Work" in result.statement


def test_a_scenario_without_guesses_has_no_rows():
    result = sensitivity(one_task({}), 10)
    assert (len(result), repr(result)[:15]) == (0, "Nothing to rank")


@pytest.mark.parametrize("factor", [1, 0, -2, math.nan, "2"])
def test_a_factor_that_changes_nothing_or_is_no_number_is_refused(factor):
    with pytest.raises(fs.ScenarioError, match="factor="):
        sensitivity(one_task({}), factor=factor)
