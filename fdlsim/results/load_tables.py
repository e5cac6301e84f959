"""Load on the task lists, as DataFrames."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from fdlsim.results.load import Load
from fdlsim.results.record import Array

_FIGURES = [
    *("workers", "utilisation", "attempts", "attempts_per_visit"),
    *("mean_wait", "p95_wait", "p99_wait", "max_wait", "mean_backlog", "max_backlog", "wasted_share"),
]


def task_lists_table(loads: dict[int, Load]) -> pd.DataFrame:
    totals: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    waits: defaultdict[str, list[Array]] = defaultdict(list)
    for load in loads.values():
        attempts = load.attempts
        work = np.nan_to_num(load.busy_until - attempts.started).clip(min=0)
        firsts = load.record.by_site(lambda label: label.attempt == 1, bool)[attempts.site]
        waited, wasted = attempts.dequeued - attempts.scheduled, attempts.unawaited
        for name, own in load.lists():
            total = totals[name]
            total["seconds"] += load.world_ends.sum()
            total["staffed"] += load.worker_seconds(name)
            total["work"] += work[own].sum()
            total["wasted"] += work[own & wasted].sum()
            total["queued"] += (load.queued_until - attempts.scheduled)[own].clip(min=0).sum()
            total["visits"] += firsts[own].sum()
            peak = load.backlog(name)[1].max(initial=0) if load.shared else np.nan
            total["peak"] = np.maximum(total["peak"], peak)
            waits[name].append(waited[own])
    rows = {name: _figures(totals[name], np.concatenate(waits[name])) for name in sorted(totals)}
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=str, name="task_list"), _FIGURES, dtype=float)
    return table.astype({"attempts": int})


def _figures(total: dict[str, float], waits: Array) -> list[float]:
    def ratio(part: float, whole: float) -> float:
        return part / whole if whole else np.nan

    return [
        ratio(total["staffed"], total["seconds"]),
        ratio(total["work"], total["staffed"]),
        len(waits),
        ratio(len(waits), total["visits"]),
        ratio(waits.sum(), len(waits)),
        *(np.quantile(waits, [0.95, 0.99, 1]) if len(waits) else [np.nan] * 3),
        ratio(total["queued"], total["seconds"]),
        total["peak"],
        ratio(total["wasted"], total["work"]),
    ]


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
