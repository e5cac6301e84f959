"""Load on the task lists, functions and rate limits, as DataFrames."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fdlsim.results.levels import Stretches
from fdlsim.results.load import Load
from fdlsim.results.record import Array
from fdlsim.scenario.scenario import Scenario

_FIGURES = [
    *("workers", "utilisation", "attempts", "attempts_per_visit"),
    *("mean_wait", "p95_wait", "p99_wait", "max_wait", "mean_backlog", "max_backlog", "wasted_share"),
]
_FUNCTION_FIGURES = [
    *("limit", "provisioned", "calls", "throttled_share", "cold_share", "killed_share"),
    *("mean_busy", "max_busy", "mean_alive"),
]
_RATE_LIMIT_FIGURES = [
    *("per_second", "calls", "refused_share", "gave_up_share"),
    *("mean_wait", "p95_wait", "p99_wait", "max_wait", "mean_backlog", "max_backlog"),
]


def limited_tables(scenario: Scenario | None) -> list[str]:
    """Return the names of the tables of load that are worth showing, as the scenario has limits of their kind."""
    if scenario is None:
        return []
    limits = {
        "task_lists": scenario.pools,
        "functions": scenario.all_functions,
        "rate_limits": scenario.all_rate_limits,
    }
    return [name for name, own in limits.items() if own]


def task_lists_table(loads: dict[int, Load]) -> pd.DataFrame:
    totals: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    waits: defaultdict[str, list[Array]] = defaultdict(list)
    for load in loads.values():
        attempts = load.attempts
        work = np.nan_to_num(load.busy_until - attempts.started).clip(min=0)
        firsts = load.record.by_site(lambda label: label.attempt == 1, bool)[attempts.site]
        waited, wasted = attempts.dequeued - attempts.joined, attempts.unawaited
        for name, own in load.lists():
            total = totals[name]
            total["seconds"] += load.world_ends.sum()
            total["staffed"] += load.worker_seconds(name)
            total["work"] += work[own].sum()
            total["wasted"] += work[own & wasted].sum()
            total["queued"] += (load.queued_until - attempts.joined)[own].clip(min=0).sum()
            total["visits"] += firsts[attempts.on_list(name)].sum()
            peak = load.backlog(name)[1].max(initial=0) if load.shared else np.nan
            total["peak"] = np.maximum(total["peak"], peak)
            waits[name].append(waited[own])
    rows = {name: _figures(totals[name], np.concatenate(waits[name])) for name in sorted(totals)}
    return _table("task_list", rows, _FIGURES).astype({"attempts": int})


def _figures(total: dict[str, float], waits: Array) -> list[float]:
    return [
        _ratio(total["staffed"], total["seconds"]),
        _ratio(total["work"], total["staffed"]),
        len(waits),
        _ratio(len(waits), total["visits"]),
        *_wait_figures(waits),
        _ratio(total["queued"], total["seconds"]),
        total["peak"],
        _ratio(total["wasted"], total["work"]),
    ]


def functions_table(loads: dict[int, Load]) -> pd.DataFrame:
    runs = list(loads.values())
    rows = {name: _function_figures(name, runs) for name in runs[0].functions}
    return _table("function", rows, _FUNCTION_FIGURES).astype(dict.fromkeys(["provisioned", "calls", "max_busy"], int))


def _function_figures(name: str, loads: Sequence[Load]) -> list[float]:
    runs = [load.functions[name] for load in loads]
    provisioned, calls = runs[0].function.provisioned, sum(len(run.asked) for run in runs)
    return [
        runs[0].limit,
        provisioned,
        calls,
        _ratio(sum(run.throttled.sum() for run in runs), calls),
        _ratio(sum(run.cold.sum() for run in runs), calls),
        _ratio(sum(run.killed.sum() for run in runs), calls),
        _mean_count([run.busy for run in runs], loads),
        max(run.busy.most_at_once() for run in runs),
        provisioned + _mean_count([run.on_demand for run in runs], loads),
    ]


def rate_limits_table(loads: dict[int, Load]) -> pd.DataFrame:
    runs = list(loads.values())
    rows = {name: _rate_limit_figures(name, runs) for name in runs[0].rate_limits}
    return _table("rate_limit", rows, _RATE_LIMIT_FIGURES).astype({"calls": int, "max_backlog": int})


def _rate_limit_figures(name: str, loads: Sequence[Load]) -> list[float]:
    runs = [load.rate_limits[name] for load in loads]
    limit, waits = runs[0].limit, np.concatenate([run.waits for run in runs])
    return [
        limit.calls / limit.per,
        len(waits),
        _ratio(sum(run.refused.sum() for run in runs), len(waits)),
        _ratio(sum(run.gave_up.sum() for run in runs), len(waits)),
        *_wait_figures(waits),
        _mean_count([run.line for run in runs], loads),
        max(run.line.most_at_once() for run in runs),
    ]


def _mean_count(stretches: Sequence[Stretches], loads: Sequence[Load]) -> float:
    """Return how many overlap on average, given the stretches of each load."""
    seconds = sum(own.seconds(load.world_ends) for own, load in zip(stretches, loads, strict=True))
    return _ratio(seconds, sum(load.world_ends.sum() for load in loads))


def _wait_figures(waits: Array) -> list[float]:
    return [waits.mean(), *np.quantile(waits, [0.95, 0.99, 1])] if len(waits) else [np.nan] * 4


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan


def _table(subject: str, rows: dict[str, list[float]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=str, name=subject), columns, dtype=float)


def backlog_table(loads: dict[int, Load]) -> pd.DataFrame:
    dtypes: dict[str, Any] = {"replication": np.int32, "task_list": str, "time": float, "backlog": int, "busy": int}
    pieces = [pd.DataFrame(columns=list(dtypes)).astype(dtypes)]
    for replication, load in loads.items():
        for name, own in load.lists() if load.shared else ():
            levels = {"backlog": load.backlog(name), "busy": load.busy(own)}
            times = np.unique(np.concatenate([[0.0], *(at for at, _ in levels.values())]))
            counts = {key: np.append(0, size)[at.searchsorted(times, "right")] for key, (at, size) in levels.items()}
            pieces.append(pd.DataFrame({"replication": replication, "task_list": name, "time": times, **counts}))
    return pd.concat(pieces, ignore_index=True).astype(dtypes).astype({"task_list": "category"})
