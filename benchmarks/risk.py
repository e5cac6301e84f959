"""Does `risk` find probabilities that are known in closed form? Usage: python risk.py [SEEDS] [WORDS OF A CASE'S NAME]

For each flow: the worst estimate over the seeds, how many of the intervals hold the truth, and how many times fewer
executions it takes than plain sampling would for an interval as narrow. Exits 1 if an estimate is 30% out, if one
takes over 100,000 executions, or if under 90% of a flow's intervals hold the truth over 100 seeds.
"""

import statistics
import sys
import time
import warnings
from pathlib import Path

from joblib import Parallel, delayed

import fdlsim as fs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from testing.rare_cases import CASES


def once(case, seed):
    warnings.simplefilter("ignore", fs.FlowWarning)
    began = time.process_time()
    answer = fs.risk(case.scenario, *case.invariants, seed=seed)
    estimate, low, high = answer.totals.loc[0, ["estimate", "low", "high"]]
    plain = (1.96 * 2 / (high - low)) ** 2 * case.truth  # executions, for an interval as wide
    return (
        estimate / case.truth,
        low <= case.truth <= high,
        answer.runs,
        plain / answer.runs,
        time.process_time() - began,
    )


def main(seeds=10, *words):
    seeds, good = int(seeds), True
    print(f"{'':24}{'truth':>9}{'worst':>8}{'covered':>9}{'runs':>9}{'most':>9}{'gain':>13}{'CPU':>8}")
    for name, make in CASES.items():
        if all(word in name for word in words):
            case = make()
            rows = Parallel(-1)(delayed(once)(case, seed) for seed in range(seeds))
            ratios, covered, runs, gains, seconds = zip(*rows, strict=True)
            worst = max(ratios, key=lambda ratio: abs(ratio - 1)) - 1
            print(
                f"{name:24}{case.truth:9.1e}{worst:+8.0%}{sum(covered) / seeds:9.0%}{statistics.median(runs):9,.0f}"
                f"{max(runs):9,}{statistics.median(gains):13,.0f}{statistics.median(seconds):6.1f} s",
                flush=True,
            )
            good &= abs(worst) <= 0.3 and max(runs) <= 100_000 and (seeds < 100 or sum(covered) >= 0.9 * seeds)
    return good


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
