import math

import pytest

from fdlsim.estimates import Estimate, looks, verdict


@pytest.mark.parametrize(
    ("low", "high", "floor", "ceiling"),
    [
        (5, 6, "met", "undecided"),
        (6, math.inf, "met", "not met"),
        (4, 5, "undecided", "met"),
        (3, 4, "not met", "met"),
        (math.nan, math.nan, "undecided", "undecided"),
    ],
)
def test_a_verdict_rests_on_the_whole_interval(low, high, floor, ceiling):
    estimate = Estimate(low, low, high, 100)
    assert (verdict(estimate, 5), verdict(estimate, 5, at_most=True)) == (floor, ceiling)


def test_looks_double_up_to_the_cap_and_share_one_chance_of_error():
    sizes, confidences = zip(*looks(1000, 10_000), strict=True)
    assert sizes == (1000, 2000, 4000, 8000, 10_000)
    assert sum(1 - confidence for confidence in confidences) == pytest.approx(0.05)
    assert looks(1000, 500) == [(500, 0.95)]
