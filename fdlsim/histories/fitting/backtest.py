"""Running a fitted scenario, to see whether it gives the history that it was fitted to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from fdlsim.histories.fitting.requests import simulated_requests
from fdlsim.histories.fitting.survival import rounded
from fdlsim.histories.history import History
from fdlsim.results.results import Results
from fdlsim.runtime.journal import ABORTED, RUNNING, STOPPED, SUCCEEDED
from fdlsim.scenario.distributions import Floats
from fdlsim.scenario.run_length import input_cycle
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.targets import BackTest, Tested
from fdlsim.simulation.api import gather
from fdlsim.simulation.extent import extent_of, usual_n

# A figure disagrees only if it is out by more than its tolerance, and by more than chance would explain.
_QUANTILES = {"p50": (0.5, 0.1), "p99": (0.99, 0.15), "p99.9": (0.999, 0.25)}  # the level, and the tolerance
_FAILURES_TOLERANCE = 0.1
_CHANCE = 0.005
_CLOCK = 0.005  # seconds that the rounding of a history's times may account for
_DEADLINES = 30
_IN_A_QUEUE = 10  # executions that count as one, since a queue slows its neighbours together
_PILOT, _FEWEST, _MOST, _MOST_ATTEMPTS = 20, 200, 20_000, 200_000


class _Seen(NamedTuple):
    """Some executions or attempts: the seconds of those that succeeded, and how many there were in all."""

    seconds: Floats
    total: int


def back_test(scenario: Scenario, history: Results, simulated: Results, log: pd.DataFrame | None) -> BackTest:
    """Compare the latency and success rate of the scenario with the history's, as far as the history tells them.

    ``log`` has the history's requests, if it is a request log. That tells of functions, and not of executions.
    """
    is_limited = any(function.concurrency is not None for function in scenario.all_functions.values())
    bunching = _IN_A_QUEUE if (scenario.pools or scenario.all_rate_limits or is_limited) and scenario.arrivals else 1
    comparable = _comparable(history, simulated) if log is None else _by_function(log, simulated_requests(simulated))
    subjects = {name: (then, now) for name, then, now in comparable if then.total and now.total}
    figures = {
        f"{name}{subject}": tested for subject, pair in subjects.items() for name, tested in _figures(*pair, bunching)
    }
    if "success_rate" in figures and isinstance(history, History) and not history.has_endings:
        figures = {"success_rate of last attempts": figures.pop("success_rate"), **figures}  # not of executions
    misses = _misses(*subjects[""]) if "" in subjects else []
    return BackTest(executions=len(history) if log is None else len(log), figures=figures, misses=misses)


def _misses(then: _Seen, now: _Seen) -> list[tuple[float, float, float]]:
    """Return the share of misses in each, at deadlines from the history's median to past its slowest."""
    deadlines = [2 * max(seen.seconds.max(initial=1) for seen in (then, now))]
    if len(then.seconds):
        slowest = then.seconds.max() + _CLOCK
        deadlines += [*np.geomspace(np.median(then.seconds) + _CLOCK, slowest, _DEADLINES), slowest - 2 * _CLOCK]

    def missing(seen: _Seen, deadline: float) -> float:
        return rounded(1 - np.count_nonzero(seen.seconds <= deadline) / seen.total, 3)

    return [
        (each, missing(then, each), missing(now, each))
        for each in sorted({rounded(max(each, 0)) for each in deadlines})
    ]


def pilot_run(scenario: Scenario, n: int = _PILOT) -> Results:
    alone = scenario.alone()
    return gather(alone, extent_of(alone, n, 0, 1, None, None))


def trial_run(scenario: Scenario) -> Results:
    """Return enough executions of a fitted scenario to judge it by."""
    shared = scenario.pools, scenario.all_functions, scenario.all_rate_limits, scenario.world
    if not (any(shared) or scenario.faults or scenario.quotas.enforce):
        scenario = scenario.alone()  # which changes nothing, and is quicker
    pilot = pilot_run(scenario)
    n = int(np.clip(_MOST_ATTEMPTS / max(pilot.sample().extras["attempts"].mean(), 1), _FEWEST, _MOST))
    size = max(n, input_cycle(scenario)) if usual_n(scenario, None) else None
    return gather(scenario, extent_of(scenario, size, 0, 1, None, None)).own


def _by_function(then: pd.DataFrame, now: pd.DataFrame) -> Iterator[tuple[str, _Seen, _Seen]]:
    def work(requests: pd.DataFrame) -> _Seen:
        succeeded = requests[requests["outcome"] == SUCCEEDED]
        return _Seen((succeeded["ended"] - succeeded["started"] - succeeded["cold_start"]).to_numpy(), len(requests))

    for name, requests in then.groupby("function"):
        yield f" of {name}", work(requests), work(now[now["function"] == name])


def _comparable(history: Results, simulated: Results) -> Iterator[tuple[str, _Seen, _Seen]]:
    """Yield what to call a subject, and how it went in each. A table of attempts tells less than events do."""
    if not isinstance(history, History) or (history.has_endings and history.timed):
        yield "", _executions(history), _executions(simulated)
        return
    then, now = history.attempts, simulated.attempts
    tasks = [str(task) for task in then["state"].unique()]
    if history.timed and len(then) > len(history):
        yield "", _first_to_last(then), _first_to_last(now[now["state"].isin(tasks)])
        return
    for task in tasks:
        yield f" of {task}", _attempts(then[then["state"] == task]), _attempts(now[now["state"] == task])


def _executions(results: Results) -> _Seen:
    table = results.executions
    table = table[table["parent"].isna() & (table["status"] != STOPPED)]
    if results.until is not None and results.shared:
        # Of the last arrivals only the quick ones have ended, so they all go, as long as most of the history is left.
        early = table["started"] <= results.until - table["duration"].max()
        table = table[early] if early.mean() > 0.5 else table[table["status"] != RUNNING]
    return _Seen(table["duration"][table["status"] == SUCCEEDED].to_numpy(), len(table))


def _first_to_last(attempts: pd.DataFrame) -> _Seen:
    """Take an execution to run from its first attempt to its last, and to end as that did."""
    ordered = attempts.assign(counts=attempts["outcome"] != ABORTED).sort_values(["ended", "counts"], kind="stable")
    executions = ordered.groupby(["replication", "execution"])
    seconds, outcomes = executions["ended"].max() - executions["started"].min(), executions["outcome"].last()
    return _Seen(seconds[outcomes == SUCCEEDED].to_numpy(), int((outcomes != RUNNING).sum()))


def _attempts(attempts: pd.DataFrame) -> _Seen:
    firsts = attempts[
        (attempts["attempt"] == attempts["attempt"].min()) & ~attempts["outcome"].isin([RUNNING, ABORTED])
    ]
    succeeded = firsts[firsts["outcome"] == SUCCEEDED]
    return _Seen((succeeded["ended"] - succeeded["started"]).to_numpy(), len(firsts))


def is_more(count: int, total: int, other: int, others: int, bunching: int) -> bool:
    """Whether count of total is measurably more than other of others, by Fisher's exact test."""
    count, total, other, others = (round(each / bunching) for each in (count, total, other, others))
    return bool(stats.hypergeom.sf(count - 1, total + others, count + other, total) < _CHANCE)


def _figures(then: _Seen, now: _Seen, bunching: int) -> Iterator[tuple[str, Tested]]:
    failed_then, failed_now = ((seen.total - len(seen.seconds), seen.total) for seen in (then, now))
    shares = [count / total for count, total in (failed_then, failed_now)]
    is_close = abs(shares[0] - shares[1]) <= _FAILURES_TOLERANCE * max(shares)
    agrees = is_close or not (
        is_more(*failed_then, *failed_now, bunching) or is_more(*failed_now, *failed_then, bunching)
    )
    yield "success_rate", Tested(history=rounded(1 - shares[0]), fitted=rounded(1 - shares[1]), agrees=agrees)
    if not (len(then.seconds) and len(now.seconds)):
        return

    def beyond(seen: _Seen, seconds: float) -> tuple[int, int]:
        return int((seen.seconds > seconds).sum()), len(seen.seconds)

    for name, (level, tolerance) in _QUANTILES.items():
        was, fitted = (float(np.quantile(seen.seconds, level)) for seen in (then, now))
        too_quick = is_more(*beyond(then, fitted * (1 + tolerance) + _CLOCK), *beyond(now, fitted), bunching)
        too_slow = is_more(
            *beyond(now, fitted - _CLOCK / 2), *beyond(then, fitted * (1 - tolerance) - _CLOCK), bunching
        )
        is_close = abs(was - fitted) <= tolerance * fitted + _CLOCK
        agrees = is_close or not (too_quick or too_slow)
        # The far tail is there to catch rare slow executions that the fit lost. Mostly it is too unsure to show.
        if name != "p99.9" or (too_quick and not agrees):
            yield name, Tested(history=rounded(was, 4), fitted=rounded(fitted, 4), agrees=agrees)
