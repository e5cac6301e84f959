"""Small worlds whose figures follow from formulas."""

import math

from building import flow, retry, task

import fdlsim as fs

TIMEOUT, RETRIES = "states.Work.Timeout", "states.Work.Retry[0].MaxAttempts"

STEPS = """\
version: v1
type: flow
steps:
  - type: task
    name: Work
    resourceArn: acs:fc:::services/s/functions/work
    timeoutSeconds: 1  # for each attempt
    retry:
      - errors: [FnF.ALL]
        intervalSeconds: 1
        multiplier: 1
        maxAttempts: 1
"""


def exponential_work(timeout=2, retries=1, **fields):
    """One task of mean 1 s, retried a second after each timeout. Retries are independent, and do no harm."""
    work = fs.Activity(duration=fs.exponential(mean=1), persistence=0, idempotent=True).replace(**fields)
    return fs.Scenario(flow(task("Work", Timeout=timeout, Retry=retry(retries))), activities={"Work": work})


def in_steps():
    return exponential_work().replace(flow=fs.loads(STEPS))


def success(timeout, retries):
    return 1 - math.exp(-timeout * (retries + 1))


def on_time(timeout, retries, within):
    """Attempt k starts at k * (timeout + 1), if the k before it timed out."""
    allowed = [max(0, min(timeout, within - k * (timeout + 1))) for k in range(retries + 1)]
    return sum(math.exp(-timeout * k) * (1 - math.exp(-seconds)) for k, seconds in enumerate(allowed))


def queue(workers=10, rate=8):
    work = fs.Activity(duration=fs.exponential(mean=1))
    return fs.Scenario(
        flow(task("Work")), activities={"Work": work}, workers={"Work": workers}, arrivals=fs.poisson(rate)
    )


def holds(row, name, value):
    """Whether a value is within twice the reach of a row's interval, which is about four standard errors."""
    return 2 * row[f"{name}_low"] - row[name] <= value <= 2 * row[f"{name}_high"] - row[name]
