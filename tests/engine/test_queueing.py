"""Load against queueing formulas, and the example of a retry storm."""

from pathlib import Path

import pytest
from building import flow, simulate, task

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

FLOWS = Path(__file__).parents[2] / "flows"


def erlang_b(servers, load):
    blocked = 1.0
    for count in range(1, servers + 1):
        blocked = load * blocked / (count + load * blocked)
    return blocked


def erlang_c(servers, load):
    blocked = erlang_b(servers, load)
    return blocked / (1 - load / servers * (1 - blocked))


def queue(rate, workers, duration, **attributes):
    mocks = {"Work": {"duration": duration}}
    scenario = fs.Scenario(
        flow(task("Work", **attributes)), activities=mocks, workers={"Work": workers}, arrivals=fs.poisson(rate=rate)
    )
    return simulate(scenario, 60_000)


@pytest.mark.parametrize("duration", [fs.exponential(mean=1), 1, fs.uniform(0, 2)])
def test_throttling_agrees_with_erlang_b_for_any_distribution(duration):
    throttled = queue(4, fs.Workers(5, queue=0), duration).executions["error"] == "FC.ResourceThrottled"
    assert throttled.mean() == pytest.approx(erlang_b(5, 4), rel=0.05)


@pytest.mark.parametrize("attributes", [{}, {"Timeout": 1000}])
def test_waiting_agrees_with_erlang_c(attributes):
    results = queue(3.5, 5, fs.exponential(mean=1), **attributes)
    attempts, figures = results.attempts, results.task_lists.loc["Work"]
    assert (attempts["started"] > attempts["scheduled"]).mean() == pytest.approx(erlang_c(5, 3.5), rel=0.05)
    assert figures["mean_wait"] == pytest.approx(erlang_c(5, 3.5) / (5 - 3.5), rel=0.12)
    assert figures["utilisation"] == pytest.approx(0.7, rel=0.02)


def test_one_worker_with_fixed_work_agrees_with_pollaczek_khinchine():
    assert queue(0.5, 1, 1).task_lists.loc["Work", "mean_wait"] == pytest.approx(0.5 / (2 * 0.5), rel=0.06)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "recovers"), [("storm", False), ("storm-cured", True)])
def test_a_retry_storm_outlives_its_outage_unless_the_queue_is_short(name, recovers, seed):
    results = simulate(fs.load_scenario(FLOWS / f"{name}.scenario.yaml"), until=1500, seed=seed)
    executions = results.executions.assign(good=lambda table: table["status"] == "Succeeded")
    before, long_after = (executions.query(span)["good"].mean() for span in ("started < 290", "900 < started < 1400"))
    assert before > 0.99
    assert long_after > 0.99 if recovers else long_after < 0.05
    assert bool(results.troubles) != recovers
