"""How often do the 95% intervals of simulated runs hold the true value? Usage: python coverage.py [SEEDS [N]]

One task with exponential work of mean 1 that fails 1% of the time, alone and on ten workers at 80% load (M/M/10).
The defaults are 200 seeds of 20,000 executions. Exits 1 if any share is outside 92% to 98%.
"""

import math
import sys

import joblib
import workloads
from scipy.optimize import brentq

import fdlsim as fs

WORKERS, RATE, FAILURES = 10, 8, 0.01


def truth(waits):
    """Return the true figures, where an execution waits with this chance, and then for an exponential time."""
    drain = WORKERS - RATE

    def slower_than(t):
        return (1 - waits) * math.exp(-t) + waits * (drain * math.exp(-t) - math.exp(-drain * t)) / (drain - 1)

    p99 = brentq(lambda t: slower_than(t) - 0.01, 0, 100)
    return {"success_rate": 1 - FAILURES, "mean": 1 + waits / drain, "p99": p99}


def erlang_c():
    blocked = 1.0
    for count in range(1, WORKERS + 1):
        blocked = RATE * blocked / (count + RATE * blocked)
    return blocked / (1 - RATE / WORKERS * (1 - blocked))


def covered(scenario, n, seed, true):
    summary = fs.simulate(scenario, n, seed=seed, progress=False).summary()
    return [summary["low"][row] <= value <= summary["high"][row] for row, value in true.items()]


def main(seeds=200, n=20_000):
    work = fs.Activity(duration=fs.exponential(mean=1), errors={"Broken": FAILURES})
    alone = fs.Scenario(workloads.series(1), activities={"Step0": work})
    loaded = alone.replace(workers={"Step0": WORKERS}, arrivals=fs.poisson(rate=RATE))
    shares = []
    for name, scenario, true in [("independent", alone, truth(0)), ("80% load", loaded, truth(erlang_c()))]:
        runs = joblib.Parallel(-1)(joblib.delayed(covered)(scenario, n, seed, true) for seed in range(seeds))
        own = [sum(hits) / seeds for hits in zip(*runs, strict=True)]
        print(f"{name}: " + ", ".join(f"{row} {share:.1%}" for row, share in zip(true, own, strict=True)))
        shares += own
    return not all(0.92 <= share <= 0.98 for share in shares)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
