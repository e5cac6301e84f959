"""Does fdlsim give SimFaaS's published figures, and how much faster? Usage: python functions.py

SimFaaS simulates one serverless function, and is no dependency of fdlsim: `pip install simfaas==0.2.2` first.
Both sides run the example of its README, which is a million seconds and some 900,000 calls. Each is timed in CPU
seconds on one core, from nothing to the share of cold starts and the mean number of instances.
Exits 1 if fdlsim is less than twice as fast, or if a figure is further from the published one than chance explains.
"""

import gc
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import fdlsim as fs

try:
    from simfaas.ServerlessSimulator import ServerlessSimulator
except ModuleNotFoundError as error:
    sys.exit(f"{error}. This benchmark needs SimFaaS: pip install simfaas==0.2.2")

SECONDS = 1_000_000
CALLS_A_SECOND = 0.9
WARM_MEAN, COLD_MEAN = 1.991, 2.244
IDLE_TIMEOUT = 600
TARGET_SPEEDUP = 2
FLOW = "{version: v1, type: flow, steps: [{type: task, name: Call, resourceArn: 'acs:fc:::functions/work'}]}"


class Figures(NamedTuple):
    cold_share: float
    instances: float


# The README rounds its 1,213 cold starts to 0.14%.
PUBLISHED = Figures(cold_share=1213 / 898_469, instances=7.6612)


def run_simfaas() -> Figures:
    np.random.seed(0)  # SimFaaS draws from NumPy's global generator.
    simulator = ServerlessSimulator(
        arrival_rate=CALLS_A_SECOND,
        warm_service_rate=1 / WARM_MEAN,
        cold_service_rate=1 / COLD_MEAN,
        expiration_threshold=IDLE_TIMEOUT,
        max_time=SECONDS,
    )
    simulator.generate_trace()
    return Figures(simulator.get_cold_start_prob(), simulator.get_average_server_count())


def run_fdlsim(seconds: float = SECONDS, seed: int = 0) -> Figures:
    # SimFaaS draws a cold call's whole time from one exponential. A start and then the work have the same mean.
    scenario = fs.Scenario(
        fs.loads(FLOW),
        functions={"work": fs.Function(cold_start=COLD_MEAN - WARM_MEAN, idle_timeout=IDLE_TIMEOUT)},
        activities={"Call": fs.Activity(duration=fs.exponential(mean=WARM_MEAN))},
        arrivals=fs.poisson(rate=CALLS_A_SECOND),
    )
    row = fs.simulate(scenario, until=seconds, seed=seed, jobs=1, progress=False).functions.loc["work"]
    return Figures(row["cold_share"], row["mean_alive"])


def timed(run: Callable[[], Figures]) -> tuple[Figures, float]:
    gc.collect()
    start = time.process_time()
    figures = run()
    return figures, time.process_time() - start


def sampling_error(parts: int = 20) -> Figures:
    """Return how far apart two full runs may be by chance: three standard errors of their difference.

    Cold starts come in clusters, so the error is taken from the spread of shorter runs, and not from a count.
    """
    runs = [run_fdlsim(SECONDS / parts, seed) for seed in range(1, parts + 1)]
    errors = [statistics.stdev(values) / math.sqrt(parts) for values in zip(*runs, strict=True)]
    return Figures(*(3 * math.sqrt(2) * error for error in errors))


def agrees(figures: Figures, allowed: Figures) -> bool:
    return all(abs(found - known) <= error for found, known, error in zip(figures, PUBLISHED, allowed, strict=True))


def show(name: str, figures: Figures, remark: str = "") -> None:
    print(f"{name:<16}{figures.cold_share:>12.4%}{figures.instances:>11.3f}{remark:>10}".rstrip())


def main() -> int:
    theirs, their_time = timed(run_simfaas)
    ours, our_time = timed(run_fdlsim)
    allowed = sampling_error()
    speedup = their_time / our_time

    print(f"{'':<16}{'cold starts':>12}{'instances':>11}{'CPU':>10}")
    show("published", PUBLISHED)
    show("SimFaaS", theirs, f"{their_time:.1f} s")
    show("fdlsim", ours, f"{our_time:.1f} s")
    show("sampling error", allowed)
    print(f"fdlsim is {speedup:.2f} times as fast (target {TARGET_SPEEDUP}).")

    off = [name for name, figures in (("SimFaaS", theirs), ("fdlsim", ours)) if not agrees(figures, allowed)]
    for name in off:
        print(f"{name} differs from the published figures by more than the sampling error.")
    return 1 if off or speedup < TARGET_SPEEDUP else 0


if __name__ == "__main__":
    sys.exit(main())
