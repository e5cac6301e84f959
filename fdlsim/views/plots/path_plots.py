"""Critical paths as stacked bars."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fdlsim.common.wording import duration, stated_percent
from fdlsim.results import critical_path as analysis
from fdlsim.results.execution import Execution
from fdlsim.results.results import Results
from fdlsim.views.colours import PARTS
from fdlsim.views.plots import style
from fdlsim.views.plots.part_names import PART_NAMES
from fdlsim.views.plots.time_axes import time_ticks
from fdlsim.views.text import ViewError

_MOST_STATES = 12


def critical_path(execution: Execution | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot how much time each state added to one execution, and what that time went on.

    Args:
        execution: An Execution, or the table that ``fs.critical_path`` gives for one.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> ax = fs.plot.critical_path(fs.run(orders))
        >>> ax.get_title("left")
        'Where the 2.08 s went'
    """
    table = execution if isinstance(execution, pd.DataFrame) else analysis.critical_path(execution)
    if not {"queue", "work"} <= set(table.columns):
        raise ViewError("this plot takes an Execution, or the table that fs.critical_path gives for one")
    table = table.reindex(columns=list(PARTS), fill_value=0.0)
    table = table.groupby(_lumped(table.sum(axis=1)), sort=False).sum()
    ax = style.axes(ax, max(2.4, 1.2 + 0.34 * len(table)))
    style.label(ax, f"Where the {duration(table.to_numpy().sum())} went", "Time added to the execution")
    return _stack(ax, table, np.arange(len(table)), list(table.index))


def why_slow(results: Results | pd.DataFrame, *, slowest: float = 0.01, ax: Axes | None = None) -> Axes:
    """Plot where the time of the slowest executions went, beside that of typical ones.

    Args:
        results: Results, or the table that ``fs.why_slow`` gives for them.
        slowest: The share of executions that count as the slowest. A table has its own.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> ax = fs.plot.why_slow(fs.simulate(orders, 500), slowest=0.05)
        >>> [label.get_text() for label in ax.get_yticklabels()][:2]
        ['Charge, typical', 'Charge, slowest']
    """
    given = isinstance(results, pd.DataFrame)
    table = results if isinstance(results, pd.DataFrame) else analysis.why_slow(results, slowest=slowest)
    if list(table.index.names) != ["state", "part"] or not {"median", "slowest"} <= set(table.columns):
        raise ViewError("this plot takes Results, or the table that fs.why_slow gives for them")
    totals = table[["median", "slowest"]].groupby(level="state").sum()
    lumps = _lumped(totals.max(axis=1).sort_values(ascending=False, kind="stable"))
    rows: dict[tuple[str, str], dict[str, float]] = {
        (lump, group): dict.fromkeys(PARTS, 0.0) for lump in lumps for group in ("median", "slowest")
    }
    for group in ("median", "slowest"):
        for (state, part), value in zip(table.index, table[group], strict=True):
            rows[lumps[state], group][part] += value
    ax = style.axes(ax, max(2.6, 1.2 + 0.25 * len(rows)))
    title = "Why the slowest are slow" if given else f"Why the slowest {stated_percent(slowest)} are slow"
    style.label(ax, title, "Mean time added to an execution", note="\n".join(table.attrs.get("notes", ())))
    places = np.arange(len(rows)) * 0.8 + np.arange(len(rows)) // 2 * 0.4
    names = [f"{style.fitted(state, 20)}, {'typical' if group == 'median' else group}" for state, group in rows]
    return _stack(ax, pd.DataFrame(list(rows.values()), columns=list(PARTS), dtype=float), places, names)


def _lumped(totals: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return each state's row: its own, or one for all the least."""
    kept = set(totals.index if len(totals) <= _MOST_STATES else totals.nlargest(_MOST_STATES - 1).index)
    others = f"({len(totals) - len(kept)} other states)"
    return pd.Series([name if name in kept else others for name in totals.index], totals.index, dtype=object)


def _stack(ax: Axes, table: pd.DataFrame, places: Any, names: list[str]) -> Axes:
    if not table.to_numpy().any():
        return style.say(ax, "No time passed.")
    entries, left = [], np.zeros(len(table))
    for part, colour in PARTS.items():
        if (widths := table[part].to_numpy()).any():
            bars = ax.barh(places, widths, 0.68, left, color=colour, edgecolor="white", linewidth=0.5)
            entries.append((bars, PART_NAMES[part]))
            left = left + widths
    ax.bar_label(bars, [duration(total) for total in left], padding=4, fontsize=9)
    style.name_ticks(ax.yaxis, names, places)
    ax.set(xlim=(0, 1.2 * left.max()), ylim=(places[-1] + 0.6, -0.6))
    time_ticks(ax.xaxis)
    style.legend(ax, entries)
    return ax
