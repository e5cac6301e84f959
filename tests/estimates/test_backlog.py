import numpy as np
import pytest
from estimates.queues import backlog_of, serve

from fdlsim.estimates import backlog_grows, backlog_stuck_since


def queue(seed, load, outage=(0, 0), retried=0.0):
    """Return the backlog of 10 workers, who stop during the outage. From then on, retries add to the work."""
    rng = np.random.default_rng(seed)
    arrived = np.cumsum(rng.exponential(1 / (10 * load), 20_000))
    released = np.where((arrived >= outage[0]) & (arrived < outage[1]), outage[1], arrived)
    work = rng.exponential(1, 20_000) * (1 + retried * (arrived >= outage[0]))
    return *backlog_of(arrived, serve(released, work, 10)), arrived[-1]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("load", "outage"), [(0.9, (0, 0)), (0.8, (600, 700)), (0.8, (1500, 1800)), (0.8, (0, 800))])
def test_a_busy_or_draining_queue_raises_no_alarm(seed, load, outage):
    backlog = queue(seed, load, outage)
    assert backlog_grows(*backlog) is None
    assert backlog_stuck_since(*backlog) is None


@pytest.mark.parametrize("seed", range(5))
def test_overload_grows_by_arrivals_less_capacity(seed):
    assert backlog_grows(*queue(seed, 1.05)) == pytest.approx(10.5 - 10, abs=0.35)


def test_a_storm_that_outlives_its_outage_grows():
    assert backlog_grows(*queue(0, 0.8, (600, 660), retried=1)) == pytest.approx(8 - 10 / 2, rel=0.1)


def test_a_storm_that_timeouts_hold_level_is_stuck_but_does_not_grow():
    times = np.arange(600, 2500, 0.1)
    backlog = np.minimum(np.arange(len(times)) + 1, 300) + np.arange(len(times)) % 2
    assert backlog_grows(times, backlog, 2500) is None
    assert backlog_stuck_since(times, backlog, 2500) == 600


def test_a_list_with_no_workers_grows_at_the_arrival_rate():
    assert backlog_grows(np.arange(1000) / 2, np.arange(1000) + 1, 499.5) == pytest.approx(2, rel=0.01)


def test_nothing_grows_without_time_or_changes():
    assert backlog_grows([], [], 10) is None
    assert backlog_grows(np.zeros(100), np.arange(100) + 1, 0) is None
