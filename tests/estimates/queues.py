"""Samples made with NumPy alone, whose true figures are known from formulas."""

import heapq
import math

import numpy as np

from fdlsim.estimates import Sample


def sample_of(duration, *, good=None, started=None, replication=None, horizon=None, **fields):
    """Return a sample in which whatever would end after the horizon is still running."""
    duration = np.asarray(duration, float)
    n = len(duration)
    fields.setdefault("shared", started is not None)
    started = np.zeros(n) if started is None else np.asarray(started, float)
    running = np.isinf(duration) | (started + duration > (math.inf if horizon is None else horizon))
    good = ~running if good is None else np.asarray(good, bool) & ~running
    replication = np.zeros(n, int) if replication is None else replication
    return Sample(replication, started, np.where(running, np.nan, duration), good, running, horizon=horizon, **fields)


def serve(arrived, work, workers):
    """Return when each job starts, first come first served."""
    order = np.argsort(arrived, kind="stable")
    free, starts = [0.0] * workers, []
    for at, takes in zip(arrived[order].tolist(), work[order].tolist(), strict=True):
        start = at if at > free[0] else free[0]
        heapq.heapreplace(free, start + takes)
        starts.append(start)
    began = np.empty(len(order))
    began[order] = starts
    return began


def mmc(seed, n=20_000, *, workers=10, load=0.8, stages=1):
    """Return the arrival times and durations of M/M/c queues in tandem, with work of mean 1."""
    rng = np.random.default_rng(seed)
    started = now = np.cumsum(rng.exponential(1 / (load * workers), n))
    for _ in range(stages):
        work = rng.exponential(1, n)
        now = serve(now, work, workers) + work
    return started, now - started


def backlog_of(arrived, began):
    """Return the times at which a backlog changes, and its size after each."""
    waited = began > arrived
    times = np.concatenate([arrived[waited], began[waited]])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum(np.repeat([1, -1], waited.sum())[order])


def erlang_c(workers, load):
    """Return the chance of having to wait."""
    blocked = 1.0
    for count in range(1, workers + 1):
        blocked = load * workers * blocked / (count + load * workers * blocked)
    return blocked / (1 - load * (1 - blocked))


def mmc_mean(workers, load):
    return 1 + erlang_c(workers, load) / (workers * (1 - load))


def mmc_quantile(level, workers, load):
    """Invert the tail of exponential work plus a wait that is either 0 or exponential."""
    waits, drain = erlang_c(workers, load), workers * (1 - load)
    t = np.linspace(0, 200, 400_001)
    tail = (1 - waits) * np.exp(-t) + waits * (drain * np.exp(-t) - np.exp(-drain * t)) / (drain - 1)
    return float(np.interp(level, 1 - tail, t))
