import math

import pytest

from fdlsim.estimates import Prices, express_cost, express_total, standard_cost, standard_total


def test_standard_is_priced_by_transition_and_only_the_total_has_a_free_tier():
    assert standard_cost([4, 10_000]).tolist() == pytest.approx([0.0001, 0.25])
    assert standard_total([5000, 10_000]) == pytest.approx(0.25)
    assert standard_total([10]) == 0


@pytest.mark.parametrize(("memory", "gigabytes"), [(0, 1 / 16), (64, 1 / 16), (65, 1 / 8)])
def test_express_rounds_memory_up(memory, gigabytes):
    assert express_cost([100], Prices(express_memory_mb=memory))[0] == pytest.approx(1.013e-6 + 100 * gigabytes * 2e-5)


def test_the_express_minimum_applies_to_each_hour_with_executions():
    prices = Prices(express_per_million_requests=20_000, express_per_gb_second=0)
    assert express_total([0, 1, 2, 7200], [1, 1, 1, 1], prices) == pytest.approx(3 * 0.02 + 0.036)
    assert express_total([], []) == 0


@pytest.mark.parametrize("value", [-1, math.nan, math.inf, "1", True])
def test_a_bad_price_is_named(value):
    with pytest.raises(ValueError, match="express_per_gb_second is"):
        Prices(express_per_gb_second=value)
