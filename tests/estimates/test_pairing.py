import math

import numpy as np
import pytest
from estimates.queues import mmc, mmc_mean, sample_of

from fdlsim.estimates import paired

pytestmark = pytest.mark.filterwarnings("error")
DURATION = np.random.default_rng(0).exponential(1, 10_000)


def test_no_differences_is_not_certainty():
    sample = sample_of(DURATION, good=DURATION < 1)
    comparison = paired(sample, sample)
    bound = 1 - 0.025 ** (1 / 10_000)
    assert comparison["success_rate"][2:] == pytest.approx((0, -bound, bound))
    assert all(row.low < 0 < row.high for row in comparison.rows.values())


def test_pairing_finds_a_shift_far_below_the_noise_of_either_side():
    comparison = paired(sample_of(DURATION), sample_of(DURATION + 0.005))
    # Unpaired, both would be uncertain by 1.96 * sqrt(2 / 10,000) = 0.028.
    assert 0 < comparison["mean"].low < 0.005 < comparison["mean"].high
    assert 0 < comparison["p50"].low < 0.005 < comparison["p50"].high


def test_a_shorter_timeout_loses_the_share_between_the_two():
    row = paired(sample_of(DURATION, good=DURATION < 3), sample_of(DURATION, good=DURATION < 2))["success_rate"]
    lost = math.exp(-2) - math.exp(-3)
    assert row.low < -lost < row.high
    assert row.high - row.low == pytest.approx(2 * 1.96 * math.sqrt(lost * (1 - lost) / 10_000), rel=0.1)


def test_shared_worlds_of_unequal_length_are_compared():
    (at_a, a), (at_b, b) = mmc(0), mmc(0, load=0.7)
    row = paired(sample_of(a, started=at_a), sample_of(b[:17_500], started=at_b[:17_500]))["mean"]
    assert row.low < mmc_mean(10, 0.7) - mmc_mean(10, 0.8) < row.high < 0


def test_pairs_are_matched_within_each_replication():
    a = sample_of(DURATION, replication=np.repeat([0, 1], 5000))
    b = sample_of(np.delete(DURATION, 4999), replication=np.repeat([0, 1], [4999, 5000]))
    assert paired(a, b)["mean"].high < 0.002


def test_deterministic_latencies_differ_exactly():
    assert paired(sample_of([2] * 10), sample_of([5] * 10))["p99"] == (2, 5, 3, 3, 3)


def test_a_side_with_no_answer_gives_no_difference_and_is_named():
    comparison = paired(sample_of(DURATION), sample_of([]))
    assert all(math.isnan(row.difference) and math.isnan(row.low) for row in comparison.rows.values())
    assert comparison.notes == ("Proposed: There are no executions to estimate from.",)


def test_running_executions_leave_the_difference_open():
    row = paired(sample_of(DURATION), sample_of(DURATION, horizon=1))["success_rate"]
    assert row.low < math.exp(-1) * -0.95
    assert row.high >= 0
