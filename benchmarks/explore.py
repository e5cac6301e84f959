"""How many executions of the hand-written saga does one run of ``explore`` cost? Usage: python explore.py [TARGET]

CPU time on one core, for the default two faults, with set-up, invariant and coverage.
The figure is the median of five alternating pairs. Exits 1 if that is more than the target, 6 by default.
"""

import statistics
import sys

import handwritten
import workloads
from ratio import timed

from fdlsim.testing import explore

EXECUTIONS, EXPLORATIONS = 20_000, 5
SAGA = workloads.saga()


def refunded_at_most_once(execution):
    assert execution.effects("Refund") <= 1


def explored():
    reports = [explore(SAGA, refunded_at_most_once, max_faults=2) for _ in range(EXPLORATIONS)]
    assert all(reports)
    return sum(report.runs for report in reports)


if __name__ == "__main__":
    target = float(sys.argv[1]) if sys.argv[1:] else 6
    explored()
    pairs = []
    for _ in range(5):
        theirs, _ = timed(lambda: handwritten.saga(EXECUTIONS))
        ours, runs = timed(explored)
        pairs.append((ours / runs, theirs / EXECUTIONS))
    cost = statistics.median(ours / theirs for ours, theirs in pairs)
    microseconds = statistics.median(ours for ours, _ in pairs) * 1e6
    print(f"{runs // EXPLORATIONS:,} runs of {microseconds:.0f} µs each")
    print(f"a run costs {cost:.2f} hand-written executions (target {target:g})")
    sys.exit(cost > target)
