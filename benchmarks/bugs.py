"""On how many of 20 seeds do 100 examples find each planted bug? Usage: python bugs.py [--seeds N] [BUG ...]

Exits 1 if a bug is found and shrunk to its minimum on fewer than 95% of the seeds, or if a mended twin raises an alarm.
"""

import argparse
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from testing.bugs import BUGS

from fdlsim.testing import search


def counterexamples(bug, mended, seeds):
    scenario = bug.build(mended)
    reports = (search(scenario, bug.invariant, seed=seed, **bug.options) for seed in range(seeds))
    return [report.counterexample for report in reports if not report]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", metavar="BUG", help=", ".join(BUGS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--twin-seeds", type=int, help="as many as --seeds by default")
    asked = parser.parse_args()
    missed = False
    print(f"{f'of {asked.seeds} seeds':38} found minimal alarms")
    for name in asked.bugs or BUGS:
        bug = BUGS[name]
        found = counterexamples(bug, False, asked.seeds)
        minimal = sum(map(bug.is_minimal, found))
        alarms = len(counterexamples(bug, True, asked.seeds if asked.twin_seeds is None else asked.twin_seeds))
        missed |= minimal < 0.95 * asked.seeds or alarms > 0
        print(f"{name:38} {len(found):5} {minimal:7} {alarms:6}", flush=True)
    print(f"{time.process_time():.0f} s of CPU time")
    sys.exit(missed)
