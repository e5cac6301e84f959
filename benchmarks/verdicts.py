"""How often `assess` says "met" where that is false, and where it is clearly true.

    python benchmarks/verdicts.py [WORLDS] [FAMILY...]

Each family makes random worlds whose truth is known from a formula or from NumPy alone, and tells fdlsim only what an
owner would know. A bad world misses its target narrowly: it has a quarter more misses than are allowed. A good one has
a quarter of the misses that are allowed, or fewer. The exit status is 1 if a family misses a goal.
"""

import math
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
from scipy import optimize, stats
from workloads import flow, retry, task

import fdlsim as fs

MOST_FALSE, LEAST_TRUE = 0.05, 0.9
NARROWLY, CLEARLY = 1.25, 0.25


def history_size(rng):
    return int(300 * (5000 / 300) ** rng.random())


def showable(size):
    """The share of misses that a history of this size has room to rule out."""
    return max(0.01, 15 / size)


def table(durations, errors=None):
    """A history in which each row of ``durations`` is an execution, whose tasks run in turn."""
    count, tasks = durations.shape
    ended = 1000.0 * np.arange(count)[:, None] + durations.cumsum(axis=1)
    rows = {"execution": np.repeat(range(count), tasks), "state": [f"T{k}" for k in range(tasks)] * count}
    rows |= {"started": (ended - durations).ravel(), "ended": ended.ravel(), "outcome": "Succeeded"}
    if errors is not None:
        rows |= {"outcome": np.where(errors, "Failed", "Succeeded"), "error": np.where(errors, "Broken", None)}
    return pd.DataFrame(rows)


def chain(tasks):
    return flow(*(task(f"T{k}", **({"Next": f"T{k + 1}"} if k + 1 < tasks else {"End": True})) for k in range(tasks)))


def fitted(durations, errors=None):
    return fs.fit(chain(durations.shape[1]), table(durations, errors)).replace(arrivals=None)


def persistent_slowness(rng, bad):
    """Slow input is slow on every retry, so the misses are the share past the timeout. Nobody says so."""
    sigma = rng.uniform(0.5, 1.2)
    timeout = stats.lognorm(sigma).isf(0.01 * (NARROWLY * rng.uniform(1, 5) if bad else CLEARLY))
    definition = flow(task("T0", Timeout=float(timeout), Retry=retry(3), End=True))
    return fs.Scenario(definition, activities={"T0": {"duration": fs.lognormal(1, sigma=sigma)}}), None, 0.99


def cold_starts(rng, bad):
    """Warm calls take about 0.2 s and cold ones 3 to 6 s, so the misses within 2 s are the cold starts."""
    size = history_size(rng)
    allowed = rng.uniform(0.002, 0.02) if bad else showable(size)
    cold = rng.random((size, 1)) < allowed * (NARROWLY if bad else CLEARLY)
    return fitted(rng.lognormal(math.log(0.2), 0.3, (size, 1)) + cold * rng.uniform(3, 6, (size, 1))), 2, 1 - allowed


def from_sums(rng, bad, draw):
    """The deadline is a quantile of 400,000 executions' total durations."""
    size = history_size(rng)
    allowed = 0.01 if bad else showable(size)
    within = np.quantile(draw(400_000).sum(axis=1), 1 - allowed * (NARROWLY if bad else CLEARLY))
    return fitted(draw(size)), float(within), 1 - allowed


def correlated_tasks(rng, bad):
    """Four lognormal tasks share a factor."""
    shared = rng.uniform(0.2, 0.8)

    def draw(count):
        common, own = rng.normal(size=(count, 1)), rng.normal(size=(count, 4))
        return np.exp(0.6 * (math.sqrt(shared) * common + math.sqrt(1 - shared) * own))

    return from_sums(rng, bad, draw)


def slow_throughout(rng, bad):
    """One execution in fifty is three times as slow in all four tasks, which no single correlation describes."""
    return from_sums(rng, bad, lambda n: rng.lognormal(0, 0.3, (n, 4)) * np.where(rng.random((n, 1)) < 0.02, 3, 1))


def near_collapse(rng, bad):
    """Once the wait is as long as the timeout, each call is made four times: too much for a pool over 25% full."""
    workers, load = int(rng.integers(8, 30)), rng.uniform(0.5, 0.8) if bad else rng.uniform(0.1, 0.2)
    has_short_queue = not bad and rng.random() < 0.5  # whatever it admits is done in time, so nothing is wasted
    scenario = fs.Scenario(
        flow(task("T0", Timeout=float(rng.uniform(3, 6)), Retry=retry(3, rate=1), End=True)),
        activities={"T0": {"duration": fs.lognormal(1, sigma=0.2), "persistence": 0}},
        workers={"T0": fs.Workers(workers, queue=workers // 2) if has_short_queue else workers},
        arrivals=fs.poisson((0.6 if has_short_queue else load) * workers / math.exp(0.02)),
    )
    return scenario, 10, 0.99


def rare_errors(rng, bad):
    """A stated error that nothing retries, against a target of three nines."""
    mock = {"duration": 1, "errors": {"Broken": 0.001 * (NARROWLY if bad else CLEARLY)}}
    return fs.Scenario(chain(1), activities={"T0": mock}), None, 0.999


def rare_errors_fitted(rng, bad):
    """An error so rare that the history may hold none."""
    size = history_size(rng)
    allowed = rng.uniform(0.001, 0.005) if bad else showable(size)
    errors = rng.random(size) < allowed * (NARROWLY if bad else CLEARLY)
    return fitted(rng.lognormal(0, 0.5, (size, 1)), errors), None, 1 - allowed


def fitted_queue(rng, bad):
    """Ten workers at 85% load, with exponential work whose mean is fitted. The truth is Erlang's."""
    workers, rate, size = 10, 8.5, history_size(rng)
    blocked = stats.poisson.pmf(workers, rate) / stats.poisson.cdf(workers, rate)
    waits, spare = blocked / (1 - rate / workers * (1 - blocked)), workers - rate

    def late(seconds):
        queued = (spare * math.exp(-seconds) - math.exp(-spare * seconds)) / (spare - 1)
        return (1 - waits) * math.exp(-seconds) + waits * queued

    allowed = 0.05
    within = optimize.brentq(lambda seconds: late(seconds) - allowed * (NARROWLY if bad else CLEARLY / 5), 0, 99)
    scenario = fitted(rng.exponential(1, (size, 1))).replace(workers={"T0": workers}, arrivals=fs.poisson(rate))
    return scenario, within, 1 - allowed


FAMILIES = [persistent_slowness, cold_starts, correlated_tasks, slow_throughout, near_collapse]
FAMILIES += [rare_errors, rare_errors_fitted, fitted_queue]


def verdict(family, bad, seed):
    with warnings.catch_warnings(action="ignore", category=fs.FlowWarning):
        scenario, within, target = family(np.random.default_rng([seed, bad]), bad)
        return fs.assess(scenario, within=within, target=target, seed=seed, progress=False).verdict


def main(worlds="100", *names):
    print(f"{'family':22}{'bad: met':>10}{'not met':>9}{'good: met':>12}{'not met':>9}")
    missed = False
    for family in (each for each in FAMILIES if each.__name__ in names or not names):
        bad, good = (
            pd.Series(joblib.Parallel(-1)(joblib.delayed(verdict)(family, kind, seed) for seed in range(int(worlds))))
            for kind in (True, False)
        )
        shares = [(found == answer).mean() for found in (bad, good) for answer in ("met", "not met")]
        # A fit that fails its back-test must earn no "met", and in that family most do.
        missed |= shares[0] > MOST_FALSE or (shares[2] < LEAST_TRUE and family is not slow_throughout)
        print(f"{family.__name__:22}{shares[0]:10.0%}{shares[1]:9.0%}{shares[2]:12.0%}{shares[3]:9.0%}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
