import math
import pickle

import numpy as np
import pytest
from estimates.queues import mmc, mmc_mean, mmc_quantile, sample_of, serve
from scipy import stats

from fdlsim.estimates import Sample, summarize

pytestmark = pytest.mark.filterwarnings("error")
LATENCY = ["mean", "p50", "p95", "p99", "p99.9"]


def covers(row, value):
    return row.low <= value <= row.high


def says(summary, words):
    return any(words in note for note in summary.notes)


def test_rows_come_in_order_and_survive_pickling():
    sample = pickle.loads(pickle.dumps(sample_of([1, 2, 3], extras={"cost": [2, 4, 6]})))
    summary = summarize(sample, within=2)
    assert list(summary.rows) == ["success_rate", "on_time", *LATENCY, "cost"]
    assert summary["cost"].estimate == 4


def test_a_symmetric_mean_has_students_interval():
    half = stats.t.ppf(0.975, 2) / math.sqrt(3)
    assert summarize(sample_of([9, 10, 11]))["mean"] == pytest.approx((10, 10 - half, 10 + half, 3))


def test_no_failures_is_not_certainty():
    assert summarize(sample_of(np.ones(100)))["success_rate"] == pytest.approx((1, 0.025 ** (1 / 100), 1, 100))


def test_no_failures_says_less_where_executions_share_workers():
    started, duration = mmc(0)
    assert 1 - summarize(sample_of(duration, started=started))["success_rate"].low > 2 * (1 - 0.025 ** (1 / 20_000))


def test_the_median_of_100_lies_between_the_40th_and_the_61st():
    assert summarize(sample_of(np.arange(1, 101)))["p50"] == (50, 40, 61, 100)


@pytest.mark.parametrize(("n", "known"), [(3687, False), (3688, True)])
def test_a_p999_needs_enough_runs_to_have_been_exceeded(n, known):
    summary = summarize(sample_of(np.arange(n)))
    assert math.isnan(summary["p99.9"].estimate) != known
    assert says(summary, "Too few executions for p99.9: it needs 3,688") != known


def test_on_time_takes_the_deadline_itself_and_counts_failures_against():
    sample = sample_of([0.1 + 0.2, 0.3 + 1e-9, 0.3001, 0.1], good=[True, True, True, False])
    assert summarize(sample, within=0.3)["on_time"].estimate == 0.5


def test_on_time_leaves_out_arrivals_too_near_the_horizon():
    row = summarize(sample_of([1, 50, 1, 1], started=[0, 1, 8, 8.5], horizon=10), within=2)["on_time"]
    assert (row.estimate, row.n) == (2 / 3, 3)


@pytest.mark.parametrize("shared", [False, True])
def test_a_deterministic_sample_has_exact_latency_and_no_notes(shared):
    started = np.arange(200) * 1e5 / 3
    summary = summarize(sample_of((started + 0.7) - started, started=started, shared=shared))
    assert summary.notes == ()
    assert all(summary[name].low == summary[name].high == pytest.approx(0.7) for name in LATENCY)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("n", "words"), [(0, "no executions"), (1, "No execution succ"), (500, "No execution succ")])
def test_without_successes_there_is_no_latency(shared, n, words):
    summary = summarize(sample_of(np.ones(n), good=np.zeros(n), started=np.arange(n), shared=shared), within=1)
    assert all(math.isnan(summary[name].estimate) for name in LATENCY)
    assert says(summary, words)


def test_executions_in_flight_neither_fail_nor_flatter():
    # Every other one takes 40 s, so the last 40 s of arrivals show only the quick ones.
    summary = summarize(sample_of(np.tile([40, 1], 500), started=np.arange(1000), horizon=999.5))
    assert summary["success_rate"].estimate == 1
    assert (summary["mean"].estimate, summary["mean"].n) == (20.5, 960)


def test_a_short_horizon_does_not_shorten_latency():
    summary = summarize(sample_of(np.random.default_rng(0).exponential(1, 10_000), horizon=1))
    assert covers(summary["p50"], math.log(2))
    assert summary["p50"].estimate == pytest.approx(math.log(2), rel=0.05)
    assert math.isnan(summary["p95"].estimate)
    assert math.isnan(summary["mean"].estimate)
    assert summary["success_rate"].estimate == pytest.approx(1 - math.exp(-1), abs=0.02)
    assert summary["success_rate"].high == 1


def test_without_a_horizon_a_running_execution_never_succeeds():
    summary = summarize(sample_of([2, 2, 2, math.inf]))
    assert summary["success_rate"].estimate == 0.75
    assert summary["mean"] == (2, 2, 2, 3)


def test_overload_gives_no_latency_and_no_promise():
    started, duration = mmc(0, load=1.1)
    summary = summarize(sample_of(duration, started=started))
    assert not summary.stable
    assert all(math.isnan(summary[name].estimate) for name in LATENCY)
    assert summary["success_rate"].low == 0
    assert says(summary, "does not settle")


def test_the_caller_can_declare_a_sample_unstable():
    assert math.isnan(summarize(sample_of([1, 2], started=[0, 1], unstable=True))["mean"].estimate)


def ramp():
    """Latency that rises from 0 to 10 over the first 1,000 of 10,000 seconds."""
    started = np.arange(10_000.0)
    return started, np.minimum(started / 100, 10) + np.random.default_rng(0).random(10_000)


def test_the_rise_from_empty_is_left_out():
    started, duration = ramp()
    summary = summarize(sample_of(duration, started=started))
    assert 800 <= summary.warmup <= 1100
    assert summary["mean"].estimate == pytest.approx(10.5, abs=0.03)


def test_an_early_burst_or_outage_is_not_a_warm_up():
    started, duration = ramp()
    assert summarize(sample_of(30 - duration, started=started)).warmup == 0
    assert summarize(sample_of(duration, started=started, good=abs(started - 300) > 50)).warmup == 0
    assert summarize(sample_of(duration, started=started, steady=False)).warmup == 0


def test_a_given_warm_up_applies_to_each_replication():
    sample = sample_of([9, 1, 1] * 2, started=[0, 5, 6] * 2, replication=[0, 0, 0, 1, 1, 1], warmup=5)
    assert summarize(sample)["mean"] == (1, 1, 1, 4)


def outage(seed, replications):
    """Return 400 arrivals a replication at M/M/2, whose workers stop from second 100 to 130."""
    rng = np.random.default_rng(seed)
    started, work = np.cumsum(rng.exponential(1, (replications, 400)), axis=1), rng.exponential(1, (replications, 400))
    released = np.where((started >= 100) & (started < 130), 130, started)
    duration = np.array([serve(at, takes, 2) for at, takes in zip(released, work, strict=True)]) + work - started
    replication = np.repeat(np.arange(replications), 400)
    return sample_of(duration.ravel(), started=started.ravel(), replication=replication, steady=False)


def test_one_replication_of_an_outage_has_figures_but_no_interval():
    sample = outage(0, 1)
    summary = summarize(sample)
    assert summary["mean"].estimate == pytest.approx(sample.duration.mean())
    assert all(math.isnan(row.low) and math.isnan(row.high) for row in summary.rows.values())
    assert says(summary, "have no likely range")


def test_replications_of_an_outage_are_the_observations():
    sample = outage(0, 10)
    means = sample.duration.reshape(10, -1).mean(axis=1)
    row = summarize(sample)["mean"]
    half = stats.t.ppf(0.975, 9) * stats.sem(means)
    assert min(row.high - row.estimate, row.estimate - row.low) == pytest.approx(half)


def test_intervals_cover_erlangs_figures_at_80_percent_load():
    p99 = mmc_quantile(0.99, 10, 0.8)
    runs = [mmc(seed) for seed in range(60)]
    summaries = [summarize(sample_of(duration, started=started), within=p99) for started, duration in runs]
    for name, truth in {"mean": mmc_mean(10, 0.8), "p99": p99, "on_time": 0.99}.items():
        # At 95%, fewer than 52 of 60 has a chance of 0.3%.
        assert sum(covers(summary[name], truth) for summary in summaries) >= 52


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"good": [True]}, "good has shape"),
        ({"replication": [1, 0]}, "out of order"),
        ({"duration": [1, math.nan]}, "no duration"),
        ({"running": [True, False]}, "both good and running"),
        ({"extras": {"mean": [1, 2]}}, "built-in row"),
        ({"warmup": math.nan}, "warmup is nan"),
    ],
)
def test_an_inconsistent_sample_is_refused(change, words):
    fields = {"replication": [0, 0], "started": [0, 0], "duration": [1, 1], "good": [1, 1], "running": [0, 0]}
    with pytest.raises(ValueError, match=words):
        Sample(**fields | change)


@pytest.mark.parametrize("option", [{"confidence": 95}, {"within": -1}])
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        summarize(sample_of([1]), **option)
