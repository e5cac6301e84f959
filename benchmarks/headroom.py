"""How `headroom` compares with the limits that queueing theory gives.

    python benchmarks/headroom.py [SEEDS] [CASE...]

For each case it reports how often `.value` is past the true limit, how often the bracket holds that limit, and the
medians of how far short of it `.value` stops and of the bracket's width, both as shares of the limit. The exit status
is 1 if more than 5% of all values are past the limit, or fewer than 90% of all brackets hold it.
"""

import sys
import time
import warnings
from pathlib import Path

import joblib
import pandas as pd
from scipy import optimize
from workloads import flow, task

import fdlsim as fs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from studies.test_headroom import erlang_on_time

# Workers, today's rate, the deadline, the target, and the setting to move.
CASES = {
    "mm1-rate": (1, 0.3, 10, 0.99, "arrivals.rate"),
    "mm1-scale": (1, 0.3, 8, 0.95, "activities.Work.scale"),
    "erlang-rate": (10, 5, 6, 0.99, "arrivals.rate"),
    "erlang-workers": (20, 8.5, 5, 0.98, "workers.Work"),
}


def true_limit(workers, rate, within, target, setting):
    if setting == "workers.Work":
        return next(count for count in range(1, workers) if erlang_on_time(count, rate, within) >= target)
    if setting == "arrivals.rate":
        return optimize.brentq(lambda rate: erlang_on_time(workers, rate, within) - target, rate, workers)
    return optimize.brentq(lambda mean: erlang_on_time(workers, rate * mean, within / mean) - target, 1, workers / rate)


def trial(name, seed):
    warnings.simplefilter("ignore", fs.FlowWarning)
    workers, rate, within, target, setting = CASES[name]
    scenario = fs.Scenario(
        flow(task("Work", End=True)),
        activities={"Work": {"duration": fs.exponential(mean=1)}},
        workers={"Work": workers},
        arrivals=fs.poisson(rate),
    )
    began = time.process_time()
    room = fs.headroom(scenario, setting, within=within, target=target, seed=seed, progress=False)
    limit = true_limit(*CASES[name])
    short = (limit - room.value if room.direction == "up" else room.value - limit) / limit
    return {
        "case": name,
        "limit": limit,
        "past": short < 0,
        "held": room.low <= limit <= room.high,
        "short": short,
        "width": (room.high - room.low) / limit,
        "seconds": time.process_time() - began,
    }


def main(seeds="40", *names):
    calls = (joblib.delayed(trial)(name, seed) for name in names or CASES for seed in range(int(seeds)))
    trials = pd.DataFrame(joblib.Parallel(-1)(calls))
    figures = {"limit": "first", "past": "mean", "held": "mean", "short": "median", "width": "median"}
    print(trials.groupby("case", sort=False).agg(figures | {"seconds": "median"}).round(3).to_string())
    return int(trials["past"].mean() > 0.05 or trials["held"].mean() < 0.9)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
