"""Print how often the 95% intervals hold the true value: python -m estimates.measure_coverage SEEDS [FIRST_SEED]."""

import sys
from statistics import NormalDist

import numpy as np
from estimates.queues import mmc, mmc_mean, mmc_quantile, sample_of

from fdlsim.estimates import summarize

LEVELS = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "p99.9": 0.999}


def worlds():
    """Yield the name of each world, a function from a seed to a run, its true mean and its true quantiles."""
    quantiles = [np.exp(NormalDist().inv_cdf(level)) for level in LEVELS.values()]
    yield "lognormal", lambda seed: (None, np.random.default_rng(seed).lognormal(0, 1, 20_000)), np.exp(0.5), quantiles
    for c in (10, 4, 1):
        quantiles = [mmc_quantile(level, c, 0.8) for level in LEVELS.values()]
        yield f"M/M/{c}", lambda seed, c=c: mmc(seed, workers=c), mmc_mean(c, 0.8), quantiles
    # Jobs overtake each other between stages, so there is no formula: use long runs on other seeds.
    long_runs = np.concatenate([mmc([seed, 2], 1_000_000, stages=3)[1] for seed in range(10)])
    yield "tandem", lambda seed: mmc(seed, stages=3), 3 * mmc_mean(10, 0.8), np.quantile(long_runs, [*LEVELS.values()])


def main(count, first=0):
    for world, run, mean, quantiles in worlds():
        truth = {"success_rate": 0.99, "on_time": 0.99, "mean": mean, **dict(zip(LEVELS, quantiles, strict=True))}
        runs = []
        for seed in range(first, first + count):
            started, duration = run(seed)
            rows = summarize(sample_of(duration, started=started), within=truth["p99"]).rows
            good = np.random.default_rng([seed, 1]).random(len(duration)) < 0.99
            runs.append(
                rows | {"success_rate": summarize(sample_of(duration, started=started, good=good))["success_rate"]}
            )
        cells = []
        for name, value in truth.items():
            covered = np.mean([rows[name].low <= value <= rows[name].high for rows in runs])
            unbounded = np.mean([rows[name].high == np.inf for rows in runs])
            cells.append(f"{name} {covered:.1%}" + (f" ({unbounded:.0%} unbounded)" if unbounded else ""))
        print(f"{world}: {', '.join(cells)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
