import math

import pytest
from building import flow, task
from scipy import optimize
from studies.whatif import TIMEOUT, exponential_work, queue

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

SCALE = "activities.Work.scale"


def headroom(scenario, setting, **options):
    return fs.headroom(scenario, setting, progress=False, **{"target": 0.9, "cap": 40_000} | options)


def steady(seconds=2, timeout=60, **fields):
    return fs.Scenario(flow(task("Work", Timeout=timeout)), activities={"Work": {"duration": seconds, **fields}})


def erlang_on_time(workers, rate, within):
    """The share that waits and works, for 1 s on average, within so long."""
    if rate >= workers:
        return 0
    top = rate**workers / math.factorial(workers) / (1 - rate / workers)
    waits = top / (top + sum(rate**k / math.factorial(k) for k in range(workers)))
    spare = workers - rate
    late_after_waiting = (spare * math.exp(-within) - math.exp(-spare * within)) / (spare - 1)
    return 1 - (1 - waits) * math.exp(-within) - waits * late_after_waiting


def test_traffic_on_one_worker_stops_short_of_the_formulas_limit():
    limit = 1 - math.log(10) / 5  # the time in an M/M/1 queue is exponential, at 1 - rate
    room = headroom(queue(1, 0.2), "arrivals.rate", within=5)
    assert 0.85 * limit < room.value == room.low <= limit <= room.high < 1.2 * limit
    assert room.statement.startswith(f"Headroom: arrivals.rate can rise from 0.2 a second to {room.value:g} a ")
    assert fs.assess(room.scenario, within=5, target=0.9, cap=40_000, progress=False).verdict == "met"


def test_traffic_on_five_workers_stops_short_of_erlangs_limit():
    limit = optimize.brentq(lambda rate: erlang_on_time(5, rate, 3) - 0.9, 1, 3.99)
    room = headroom(queue(5, 2), "arrivals.rate", within=3)
    assert 0.88 * limit < room.value <= limit <= room.high


def test_workers_fall_to_the_fewest_that_erlang_allows():
    fewest = next(count for count in range(4, 20) if erlang_on_time(count, 3.5, 3) >= 0.85)
    room = headroom(queue(12, 3.5), "workers.Work", within=3, target=0.85)
    assert (room.value, room.low, room.high, room.direction) == (fewest, fewest - 1, fewest, "down")
    assert isinstance(room.value, int)


def test_an_unset_scale_starts_at_one():
    room = headroom(steady(2), SCALE, within=7)
    assert (room.today, bool(room)) == (1, True)
    assert 3.5 / 1.05 <= room.value <= 3.5 < room.high <= 3.5 * 1.05


def test_a_timeout_falls_by_whole_seconds():
    room = headroom(steady(6.5), TIMEOUT)
    assert (room.value, room.low) == (7, 6)


def test_a_timeout_that_can_only_be_too_long_rises():
    scenario = exponential_work(timeout=3).vary({"activities.Work": [{"duration": 1000}, {"duration": 0.5}]})
    room = headroom(scenario, TIMEOUT, within=10)  # the timeout, a second's backoff, and half a second's work
    assert (room.value, room.high, room.direction) == (8, 9, "up")
    assert "The other way, at 0, the target is not met" in room.notes[0]


def test_an_error_rate_rises_from_nothing():
    room = headroom(steady(), "activities.Work.errors.FnF.TaskTimeout")
    assert room.today == 0
    assert 0.085 < room.value <= 0.1 <= room.high


def test_a_formula_is_multiplied():
    room = headroom(steady(1, scale="$Input.pages + 1").replace(input={"pages": 3}), SCALE, within=10)
    assert room.is_factor
    assert 2.5 / 1.05 <= room.value <= 2.5 < room.high


def test_a_target_that_is_not_met_today_says_where_it_would_be():
    room = headroom(steady(10), SCALE, within=7)
    assert (bool(room), room.verdict) == (False, "not met")
    assert room.statement.startswith("No headroom: the target of 90% within 7 s is not met today")
    assert 0.7 / 1.05 <= room.value <= 0.7 < room.high


def test_a_target_that_no_value_meets_has_no_value():
    room = headroom(steady(error="Broken"), SCALE)
    assert (room.value, room.scenario, room.low) == (None, None, -math.inf)


def test_a_target_that_is_never_lost_names_the_range():
    room = headroom(steady(), SCALE, to=20)
    assert (room.value, room.high) == (20, math.inf)
    assert room.statement.startswith("No limit found")
    assert "from 1 to 20" in room.statement


def test_values_that_hang_on_something_unstated_are_not_headroom():
    # If slowness persists, 1 - e^(-8 / scale) succeed. If not, 1 - e^(-16 / scale).
    room = headroom(exponential_work(timeout=8, persistence=None), SCALE)
    assert 0.9 * 8 / math.log(10) < room.value <= 8 / math.log(10)
    assert room.high >= 16 / math.log(10)
    assert "activities.Work.persistence" in room.statement


def test_a_fitted_duration_is_moved_only_by_its_scale():
    fitted = steady(observed={"attempts": 500, "finished": 500, "longest": 2})
    with pytest.raises(fs.ScenarioError, match="is fitted"):
        headroom(fitted, "activities.Work.duration", within=7)
    assert headroom(fitted, SCALE, within=7).value > 3


def test_placeholders_earn_no_headroom():
    room = headroom(steady(placeholder=True), "activities.Work.duration", within=7)
    assert (room.value, room.verdict, len(room.table)) == (None, "undecided", 1)
    assert "placeholders" in room.statement


@pytest.mark.parametrize(
    ("setting", "options", "message"),
    [
        ("activities.Wrok.scale", {}, "Did you mean 'Work'"),
        ("activities.Work.scael", {}, "Did you mean 'scale'"),
        ("activities.Work.duration", {}, "ask for activities.Work.scale"),
        ("arrivals.rate", {}, "has no arrivals"),
        ("workers.Work", {}, "is not set"),
        ("slo.within", {}, "the target itself"),
        ("a..b", {}, "cannot be read"),
        (SCALE, {"to": 1}, "other than today's 1"),
        (TIMEOUT, {"to": 1.5}, "whole number"),
        (SCALE, {"target": None}, "target="),
    ],
)
def test_what_cannot_be_moved_is_refused(setting, options, message):
    with pytest.raises(fs.ScenarioError, match=message):
        headroom(exponential_work(), setting, **options)
