"""A 100-point sweep of the saga, and tune on the same grid. Usage: python sweep.py [speed] [tune] [N]

speed: wall time on two jobs, on one, and of the hand-written model looped over the grid.
tune: whether tune reaches the full sweep's answer, and with how many executions.
N is the executions a point, 20,000 by default. Exits 1 if a target is missed.
"""

import itertools
import sys
import time
import warnings
from math import log

import handwritten
import workloads

import fdlsim as fs

GRID = {
    "states.Charge.Timeout": [1, 2, 3, 4, 5, 6, 8, 10, 15, 20],
    "states.Charge.Retry[0].MaxAttempts": [0, 1, 2, 3, 4],
    "states.Pack.Timeout": [6, 10],
}
QUESTION = {"within": 15, "progress": False}
TARGET = 0.99


def saga():
    """Return the saga with nothing for tune to pass over, so that it and the sweep answer the same question."""
    stated = {"activities.Charge.persistence": 0, "activities.Charge.idempotent": True}
    # A refund is not what the customer asked for, so here it ends the execution in failure.
    refund = workloads.lognormal(0.5, 0.5, error="Refunded")
    return workloads.saga().vary(stated | {"activities.Refund": refund})


def by_hand(n, charge_timeout, retries, pack_timeout):
    """Return the on-time share and p99 of handwritten.saga, with its settings as arguments."""
    task = handwritten.task

    def process(env, execution, rows):
        ok = yield from task(env, execution, rows, "Reserve", log(0.2), 0.5, 2)
        if ok:
            charge = env.process(task(env, execution, rows, "Charge", 0.0, 0.8, charge_timeout, 0.05, retries))
            pack = env.process(task(env, execution, rows, "Pack", log(2), 0.5, pack_timeout))
            yield charge & pack
            ok = charge.value and pack.value
        if not ok:
            yield from task(env, execution, rows, "Refund", log(0.5), 0.5)
            return
        if execution % 10:
            yield from task(env, execution, rows, "Ship", log(0.5), 0.5)
        durations.append(env.now)

    durations = []
    handwritten.independent(process, n)
    durations.sort()
    return sum(each <= QUESTION["within"] for each in durations) / n, durations[len(durations) * 99 // 100]


def timed(function):
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def speed(n):
    two, table = timed(lambda: fs.sweep(saga(), GRID, n, jobs=2, **QUESTION).table)
    one, _ = timed(lambda: fs.sweep(saga(), GRID, n, jobs=1, **QUESTION))
    hand, rows = timed(lambda: [by_hand(n, *settings) for settings in itertools.product(*GRID.values())])
    if (table["on_time"] - [on_time for on_time, _ in rows]).abs().max() > 4 / n**0.5:
        sys.exit("the two models disagree")
    print(f"sweep: {two:.1f} s on two jobs, {one:.1f} s on one ({one / two:.2f}x); by hand {hand:.1f} s")
    print(f"two jobs take {two / hand:.2f} of the hand-written loop's time (target: under 1/3)")
    return two < hand / 3


def tune(n):
    table = fs.sweep(saga(), GRID, n, jobs=2, **QUESTION).table
    met, passed = table[table["on_time_low"] >= TARGET], True
    for minimize in ("states.Charge.Timeout", "attempts", "p99"):
        answer = met.sort_values([minimize, "on_time", "success_rate"], ascending=[True, False, False]).iloc[0]
        best = fs.tune(saga(), GRID, n, target=TARGET, minimize=minimize, **QUESTION)
        found = table[(table[list(GRID)] == list(best.settings.values())).all(axis=1)].iloc[0]
        # What the sweep itself cannot tell from its best is the same answer.
        same = found.name in met.index and found[minimize] <= answer.get(f"{minimize}_high", answer[minimize])
        share = best.executions / table["executions"].sum()
        # A p99 cannot be seen at all in much under a twentieth of a point's executions, so its share is only shown.
        passed &= best.verdict == "met" and same and (share < 0.1 or minimize == "p99")
        print(
            f"least {minimize}: sweep {[int(answer[name]) for name in GRID]} gives {answer[minimize]:.5g}, "
            f"tune {list(best.settings.values())} gives {found[minimize]:.5g} ({best.verdict}), "
            f"with {best.executions:,} executions, {share:.1%} of the sweep's"
        )
    return passed


if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.FlowWarning)
    n = next((int(word) for word in sys.argv[1:] if word.isdigit()), 20_000)
    parts = [part for part in (speed, tune) if part.__name__ in sys.argv] or [speed, tune]
    sys.exit(False in [part(n) for part in parts])
