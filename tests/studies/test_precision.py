import pytest
from studies.whatif import exponential_work, queue

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def test_it_runs_about_as_many_as_the_formula_asks_for():
    results = fs.simulate(exponential_work(timeout=50), 100, precision={"mean": 0.02})
    needed = (1.96 / 0.02) ** 2  # the deviation is 1
    row = results.summary().loc["mean"]
    assert 0.9 * needed < len(results) < 2 * needed
    assert row["high"] - row["estimate"] <= 0.02


def test_a_number_is_for_the_on_time_share_and_a_cap_is_owned_up_to():
    results = fs.simulate(exponential_work(), precision=0.001, within=1, cap=3000)
    assert len(results) == 3000
    # 1.96 * sqrt(0.632 * 0.368 / 3000) is 0.017.
    assert "at the cap of 3,000 executions, on_time is known to within 0.01" in repr(results.summary())


def test_a_run_with_a_horizon_grows_by_replications():
    executions = fs.simulate(queue(), until=20, precision={"p50": 0.5}).executions
    assert (executions["replication"].nunique(), executions["started"].max() < 20) == (10, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 0}, "above 0"),
        ({"precision": {"p98": 1}}, "no row 'p98'"),
        ({"precision": {"on_time": 1}}, "needs within"),
        ({"within": 10}, "summary"),
    ],
)
def test_a_bad_precision_is_refused(options, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.simulate(exponential_work(), 10, **options)
