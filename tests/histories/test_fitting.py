import numpy as np
import pandas as pd
import pytest
from histories.support import FLOWS, one_task, retried, said, simulated
from matplotlib.figure import Figure
from scipy import stats

import fdlsim as fs
from fdlsim.histories.fitting.survival import KaplanMeier
from fdlsim.scenario.distributions import seconds_at
from fdlsim.views.plots.fit_plot import fit as plot_fit


def timeout_rate(scenario, timeout):
    attempts = fs.simulate(scenario.vary({"states.Work.Timeout": timeout}), 20_000, progress=False).attempts
    return (attempts["outcome"][attempts["attempt"] == 1] == "TimedOut").mean()


def share_beyond(activity, seconds):
    return (seconds_at(activity.duration, (np.arange(20_000) + 0.5) / 20_000) > seconds).mean()


def notes(scenario):
    return fs.simulate(scenario, 1).notes


def test_kaplan_meier_by_hand():
    curve = KaplanMeier(np.array([1.0, 2, 3, 4]), np.array([True, False, True, False]))
    assert curve.at([0.5, 1, 2.5, 3, 9]).tolist() == [1, 3 / 4, 3 / 4, 3 / 8, 3 / 8]


@pytest.mark.parametrize(
    ("family", "persistence"),
    [(stats.lognorm(0.8), 0), (stats.lognorm(1.2), 0.8), (stats.gamma(2), 1), (stats.weibull_min(0.7), 0.5)],
)
def test_a_third_timed_out_and_the_rate_at_twice_the_timeout_is_within_two_points(family, persistence):
    true = family.dist(*family.args, scale=3 / family.ppf(2 / 3))
    flow = one_task(timeout=3, retries=2)
    fitted = fs.fit(flow, simulated(flow, 5000, duration=true, persistence=persistence))
    assert timeout_rate(fitted, 6) == pytest.approx(true.sf(6), abs=0.02)
    assert fitted.activities["Work"].persistence == pytest.approx(persistence, abs=0.07)


def test_retries_are_left_out_of_a_table_that_does_not_name_executions():
    table = pd.DataFrame({"state": "Work", "attempt": [1, 1, 2, 3], "duration": [1, 1, 9, 9]})
    assert fs.fit(one_task(), table).activities["Work"].duration == 1


def test_queue_time_is_not_work():
    flow, world = one_task(timeout=5), {"workers": {"Work": 3}, "arrivals": fs.poisson(2.3)}
    history = simulated(flow, 3000, world=world, duration=fs.lognormal(1, sigma=0.6))
    fitted = fs.fit(flow, history.attempts.drop(columns="work_ended"))
    work = fitted.activities["Work"].duration
    assert (work.median, work.sigma, fitted.arrivals.rate) == pytest.approx((1, 0.6, 2.3), rel=0.06)
    assert said(notes(fitted), "needs workers")
    assert not said(notes(fs.fit(flow, history, base=history.scenario)), "needs workers")


def test_error_rates_are_not_thinned_by_timeouts_or_swollen_by_retries():
    errors = {
        "Late": 0.1,
        "Busy": {"probability": 0.2, "at_once": True},
        "Bad": {"probability": 0.05, "persistent": True},
    }
    flow = one_task(timeout=2, retries=3)
    work = fs.fit(flow, simulated(flow, 6000, duration=fs.lognormal(1.4, sigma=0.8), errors=errors)).activities["Work"]
    found = {code: (rate.probability, rate.at_once, rate.persistent) for code, rate in work.errors.items()}
    assert found == {
        "Late": (pytest.approx(0.1, abs=0.015), False, False),
        "Busy": (pytest.approx(0.2, abs=0.015), True, False),
        "Bad": (pytest.approx(0.05, abs=0.015), False, True),
    }
    assert share_beyond(work, 1.4) == pytest.approx(0.5, abs=0.025)


def test_a_limit_of_the_service_is_found_and_censors():
    flow = one_task()
    work = fs.fit(flow, simulated(flow, 2000, duration=fs.lognormal(1, sigma=1), killed_after=2)).activities["Work"]
    assert (work.killed_after, work.killed_error, work.errors) == (2, "Sim.Killed", {})
    assert share_beyond(work, 2) == pytest.approx(stats.lognorm(1).sf(2), abs=0.025)


def test_rare_hangs_are_kept_and_survive_saving_with_what_was_observed(tmp_path):
    flow = one_task(timeout=10)
    true = fs.mixture((0.6, fs.lognormal(0.1, sigma=0.2)), (0.37, fs.lognormal(2, sigma=0.2)), (0.03, 1000))
    fitted = fs.fit(flow, simulated(flow, 3000, duration=true))
    work = fitted.activities["Work"]
    assert [share_beyond(work, seconds) for seconds in (0.5, 10)] == [
        pytest.approx(0.4, abs=0.025),
        pytest.approx(0.03, abs=0.008),
    ]
    fitted.save(tmp_path / "fitted.yaml")
    loaded = fs.load_scenario(tmp_path / "fitted.yaml")
    assert loaded == fitted
    assert notes(loaded) == notes(loaded.vary({"states.Work.Timeout": 5})) == ()
    assert said(notes(loaded.vary({"states.Work.Timeout": 20})), "follows no attempt past 10 s")
    assert notes(loaded.vary({"states.Work.Timeout": 20, "activities.Work.duration": 1})) == ()


def test_inputs_and_results_keep_their_proportions_unless_a_base_gives_them():
    flow, inputs = one_task(), [{"vip": False}] * 3 + [{"vip": True}]
    history = simulated(flow, 400, world={"input": inputs}, returns=lambda call: {"ok": call.execution % 10 > 0})
    fitted = fs.fit(flow, history, keep_payloads=True)
    assert np.mean([each["vip"] for each in fitted.input]) == 0.25
    results = fs.simulate(fitted, 300)
    assert np.mean([results.execution(i).output["ok"] for i in range(300)]) == pytest.approx(0.9, abs=0.05)
    base = fs.Scenario(flow, input={"mine": 1}, activities={"*": {"returns": {"own": 1}, "duration": 9}})
    execution = fs.run(fs.fit(flow, history, base=base))
    assert (execution.input, execution.output, execution.duration) == ({"mine": 1}, {"own": 1}, 0)


def test_thin_evidence_is_named():
    fitted = fs.fit(one_task(3, 1), [retried(), retried(10)])
    assert said(notes(fitted), "too few samples: 0 of")
    assert fitted.deciders.latency == pytest.approx(0.16)  # 0.1 s before the first attempt and 0.06 s after the last
    assert said(notes(fitted.vary({"arrivals.rate": 1})), "beyond the 0.1 that was observed")
    order = fs.load(FLOWS / "order.yaml")
    with pytest.warns(fs.FlowWarning) as given:
        partial = fs.fit(order, pd.DataFrame({"state": ["Charge", "Chrage"], "duration": 1.0}))
    assert said([str(each.message) for each in given], "no task 'Chrage'")
    assert said(notes(partial), "activities.Ship is a placeholder")
    with pytest.raises(fs.HistoryError, match="attempts of 'Work', but the flow's tasks are Reserve"):
        fs.fit(order, retried())


def test_an_outage_is_not_passed_off_as_a_steady_rate():
    flow, outage = one_task(), fs.Outage("Work", start=100, duration=50, error="Down")
    history = simulated(flow, 500, world={"arrivals": fs.poisson(1), "faults": [outage]}, duration=fs.exponential(1))
    assert said(notes(fs.fit(flow, history)), "changed during the history")


def test_the_plot_ends_at_the_share_that_timed_out():
    flow = one_task(timeout=1)
    history = simulated(flow, 300, duration=fs.exponential(1))
    ax = plot_fit(fs.fit(flow, history), history, ax=Figure().add_subplot())
    timed_out = (history.attempts["outcome"] == "TimedOut").mean()
    assert ax.lines[0].get_xydata()[-1].tolist() == pytest.approx([1, timed_out])


def test_a_task_whose_only_error_is_on_a_retry_can_be_fitted():
    row = {"execution": "1", "state": "Work", "started": 1, "ended": 2}
    rows = [row | {"visit": 1, "attempt": 2, "error": "E"}, row | {"visit": 2, "attempt": 1, "started": 3, "ended": 4}]
    assert 0 <= fs.fit(one_task(2, 1), rows).activities["Work"].errors["E"].probability <= 1
