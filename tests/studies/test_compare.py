import math

import pytest
from building import near
from estimates.queues import mmc_mean
from studies.whatif import TIMEOUT, exponential_work, in_steps, queue, success

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def test_differences_agree_with_the_formula_and_pairing_narrows_them():
    a = exponential_work(timeout=1, retries=0)
    comparison = fs.compare(a, {TIMEOUT: 2}, 10_000, within=10)
    row = comparison.loc["success_rate"]
    gain = success(2, 0) - success(1, 0)
    assert list(comparison.columns) == ["a", "b", "difference", "low", "high"]
    assert near(row["difference"], gain, math.sqrt(gain * (1 - gain)), 10_000)
    # Only executions of 1 to 2 s differ, so the error is that of their share.
    assert row["high"] - row["low"] == pytest.approx(2 * 1.96 * math.sqrt(gain * (1 - gain) / 10_000), rel=0.05)
    assert len(comparison.changed) == round(row["difference"] * 10_000)


def test_a_changed_execution_opens_both_ways():
    comparison = fs.compare(exponential_work(timeout=1, retries=0), {TIMEOUT: 2}, 200)
    assert comparison.changed["duration_b"].between(1, 2).all()
    first = comparison.changed.iloc[0]
    a, b = comparison.execution(first["execution"])
    assert (a.error, a.duration, b.status, b.duration) == ("FnF.TaskTimeout", 1, "Succeeded", first["duration_b"])


def test_becoming_late_is_a_change_and_becoming_slower_is_not():
    scenario = exponential_work().vary({"activities.Work.duration": 1})
    slower = {"activities.Work.duration": 1.5}
    assert len(fs.compare(scenario, slower, 10, within=1.5).changed) == 0
    late = fs.compare(scenario, slower, 10, within=1.2)
    assert late.notes[0] == "10 of 10 executions went differently. On time only as proposed: 0. Only today: 10."


def test_another_version_of_the_flow_runs_in_the_same_world_whatever_its_dialect():
    comparison = fs.compare(exponential_work(timeout=1), in_steps().flow, 500)
    assert comparison.loc[["success_rate", "mean", "attempts"], "difference"].tolist() == [0, 0, 0]
    assert 0.8 < comparison.loc["success_rate", "b"] < 0.93


def test_two_more_workers_shorten_a_queue_as_erlang_says():
    row = fs.compare(queue(10), {"workers.Work": 12}, 20_000).loc["mean"]
    assert row["low"] < mmc_mean(12, 8 / 12) - mmc_mean(10, 0.8) < row["high"] < 0
