"""How long does `review` take on a flow of 25 states? Usage: python review.py

The flow is a saga with retries, a Parallel, a Map and a polling loop. It is reviewed bare, and then under a scenario
with an SLO, which adds the sagas' search and the probabilities. Exits 1 if either takes ten seconds of CPU time.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import fdlsim as fs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from building import catch, each, flow, items, parallel, retry, state, task, wait


def step(name, **attributes):
    keep = {"OutputConstructor": {"items.$": "$Input.items"}}
    return task(name, **{"Timeout": 10, "Retry": retry(2, BackoffRate=2), **keep, **attributes})


def checkout():
    undo = {"Catch": catch("Undo3")}
    done = state(
        "Choice", "Ready?", Branches=[{"Condition": "$Input.Body.done == true", "Next": "Ship"}], Default="Nap"
    )
    return flow(
        *(step(f"Do{k}", **undo) for k in range(4)),
        each("Lines", step("Pick"), step("Pack"), OutputConstructor={"items": []}, **undo),
        parallel("Prepare", [step("Label"), step("Customs")], [step("Invoice")], **undo),
        task("Poll", Timeout=10, **undo),
        done,
        wait("Nap", 5, Next="Poll"),
        *(task(name, Timeout=10, Retry=retry(1)) for name in ("Ship", "Mail", "Audit", "Bill")),
        state("Succeed", "Shipped"),
        *(task(f"Undo{k}", Timeout=10, Retry=retry(2)) for k in (3, 2, 1, 0)),
        task("Apologise", Timeout=10),
        state("Fail", "Cancelled", Code="Cancelled"),
        Timeout=600,
    )


def scenario(tested):
    work = {
        "duration": fs.lognormal(median=0.5, p99=3),
        "persistence": 0,
        "errors": {"Busy": 0.01},
        "took_effect": False,
    }
    job = fs.Job(started_by="Label", duration=fs.exponential(8), pending={"done": False}, done={"done": True})
    mocks = {f"Undo{k}": work | {"undoes": f"Do{k}"} for k in range(4)} | {"Poll": {"job": job}, "*": work}
    return fs.Scenario(tested, input=items(3), activities=mocks, slo={"within": 90, "target": 0.99})


if __name__ == "__main__":
    tested, slowest = checkout(), 0.0
    for name, subject in [("bare", tested), ("with a scenario", scenario(tested))]:
        began = time.process_time()
        review = fs.review(subject)
        seconds = time.process_time() - began
        slowest = max(slowest, seconds)
        counts = dict(Counter(finding.severity for finding in review))
        print(f"{len(tested.states)} states, {name}: {seconds:.1f} s, {counts}", *review.notes)
    sys.exit(slowest >= 10)
