"""Figures have units, and the digits that a reader can use."""

import math

import pytest

from fdlsim.common.wording import duration, listed, number, percent, stated_duration
from fdlsim.views.figures import interval, written, written_change


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1, "100%"), (0.9463, "94.6%"), (0.99532, "99.53%"), (0.9999991, "99.99991%"), (3e-6, "0.0003%")],
)
def test_only_all_reads_as_100_percent_and_only_none_as_0(share, text):
    assert percent(share) == text


def test_a_share_just_short_of_a_target_does_not_read_as_the_target():
    assert percent(0.98996) == "99%"
    assert percent(0.98996, 0.99) == "98.996%"
    assert percent(0.99, 0.99) == "99%"


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (-3e-21, "0 s"), (0.0099, "9.9 ms"), (2.4567, "2.46 s"), (3330, "55.5 min"), (172_800, "2 days")],
)
def test_a_time_has_the_unit_that_suits_it(seconds, text):
    assert duration(seconds) == text


def test_a_time_that_the_user_gave_is_never_rounded():
    assert [*map(stated_duration, (0.25, 1234, 1800, 86_400))] == ["0.25 s", "1,234 s", "30 min", "24 hours"]


def test_numbers_have_no_exponent():
    assert [*map(number, (1234567.8, 0.0000123456, -3.388e-21))] == ["1,234,568", "0.0000123", "0"]


def test_cost_is_for_a_million_executions():
    assert written("cost", 0.0001479) == "148 USD"
    assert written_change("cost", 5e-6) == "+5 USD"


def test_a_range_has_its_unit_once_and_is_left_out_where_it_says_nothing():
    assert interval("p99", 7.715, 8.55) == "7.71 to 8.55 s"
    assert interval("p99", 0.05, 8.55) == "50 ms to 8.55 s"
    assert interval("repeated_effects", 0, 0.015) == "0 to 15 in 1,000"
    assert interval("p99", 7, math.inf) == "7 s or more"
    assert interval("p99", 2, 2) == interval("p99", 0, math.nan) == ""


def test_a_long_list_is_cut_short_but_never_by_one():
    assert listed("ABC", most=2) == "A, B and C"
    assert listed("ABCD", most=2) == "A, B and 2 more"
