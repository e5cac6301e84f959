"""Small worlds, and the shares that follow from their formulas."""

import numpy as np
import pandas as pd
from building import catch, flow, retry, state, task
from scipy import stats

import fdlsim as fs

TIMEOUT = "states.Charge.Timeout"
SLOW = fs.lognormal(median=1, sigma=0.8)


def beyond(seconds):
    """The share of SLOW that takes longer: 8.5% at 3 s, 0.47% at 8 s, and 0.009% at 20 s."""
    return stats.lognorm(0.8).sf(seconds)


def charge(timeout, **fields):
    rules = retry(3, 2, BackoffRate=2)
    mock = fs.Activity(**{"duration": SLOW} | fields)
    return fs.Scenario(flow(task("Charge", Timeout=timeout, Retry=rules)), activities={"Charge": mock})


def cancelling(timeout):
    """A timeout of Reserve is caught, and the execution then succeeds at Cancelled."""
    states = [task("Reserve", Timeout=timeout, Catch=catch("Cancelled")), task("Ship")]
    ends = [state("Succeed", "Done"), state("Succeed", "Cancelled")]
    return fs.Scenario(flow(*states, *ends), activities={"*": fs.Activity(duration=SLOW)})


def quotes(rate, workers=10, timeout=3, **fields):
    """In a full queue each call is made four times, so ten workers collapse from a rate of 2.5 on."""
    mock = fs.Activity(**{"duration": fs.lognormal(median=1, sigma=0.2), "persistence": 0} | fields)
    return fs.Scenario(
        flow(task("Quote", Timeout=timeout, Retry=retry(3))),
        activities={"Quote": mock},
        workers={"Quote": workers},
        arrivals=fs.poisson(rate),
    )


def history_of(durations, states, **columns):
    """One row of ``durations`` is an execution, whose tasks run in turn."""
    ended = 100.0 * np.arange(len(durations))[:, None] + durations.cumsum(axis=1)
    rows = {"execution": np.repeat(range(len(durations)), len(states)), "state": list(states) * len(durations)}
    times = {"started": (ended - durations).ravel(), "ended": ended.ravel()}
    return pd.DataFrame(rows | times | {"outcome": "Succeeded"} | columns)
