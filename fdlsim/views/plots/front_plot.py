"""The candidates of a tuning, with the trade-off between what they cost and how often they succeed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fdlsim.studies.tune import Recommendation
from fdlsim.views.colours import BAD, GOOD, GREY, INK
from fdlsim.views.plots import style
from fdlsim.views.plots.study_axes import (
    figure_label,
    figure_ticks,
    scale_figure,
    setting_ticks,
    setting_title,
    target_text,
)
from fdlsim.views.text import ViewError

_VERDICT_LOOKS = (("met", GOOD, "o"), ("undecided", GREY, "s"), ("not met", BAD, "x"))
_PRICES = {"workers": "Workers", "objective": "Your objective", "cost": "Cost per million good executions"}


def front(result: Recommendation, *, ax: Axes | None = None) -> Axes:
    """Plot what each candidate of a tuning costs against how often it succeeds.

    A line joins the candidates that no other beats on both counts, and a ring marks the one that was chosen.

    Args:
        result: What ``fs.tune`` returned.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> timeout = "states.Charge.Timeout"
        >>> ax = fs.plot.front(fs.tune(orders, {timeout: [1, 20]}, n=500, target=0.9, minimize=timeout))
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['target met', 'undecided', 'best at its price', 'recommended', 'target 90%']
    """
    if not isinstance(result, Recommendation):
        raise ViewError(f"this plot takes what fs.tune returns, not {type(result).__name__}")
    cost, rate = result.objective, result.rate
    prices = pd.to_numeric(result.table[cost], errors="coerce")
    table = result.table.assign(**{cost: prices})[np.isfinite(prices)]

    ax = style.axes(ax)
    _label(ax, result, left_out=len(prices) - len(table))
    if not np.isfinite(table[rate]).any():
        return style.say(ax, "No candidate has both figures.")
    entries = _draw_candidates(ax, result, table)
    entries += _draw_best(ax, result, table)
    target_line = style.mark_target(ax, result.target, horizontal=True)
    entries.append((target_line, f"target {target_text(rate, result.target)}"))
    if cost in result.addresses or cost == "workers":
        setting_ticks(ax.xaxis, cost, table[cost].tolist())
    else:
        ax.locator_params(axis="x", nbins=5)
        figure_ticks(ax.xaxis, cost)
    style.legend(ax, entries)
    return ax


def _label(ax: Axes, result: Recommendation, left_out: int) -> None:
    cost, rate = result.objective, result.rate
    note = "Bars are likely ranges (95% confidence). Plainly worse candidates had short runs."
    if left_out:
        note += f" {left_out:,} have no finite price, and are not shown."
    style.label(
        ax,
        "What each candidate costs, and how well it does",
        x=setting_title(cost) if cost in result.addresses else _PRICES.get(cost) or figure_label(cost, result.within),
        y=figure_label(rate, result.within),
        note=note,
    )


def _draw_candidates(ax: Axes, result: Recommendation, table: pd.DataFrame) -> list[style.LegendEntry]:
    costs, rates = table[result.objective], table[result.rate]
    low, high = scale_figure(ax, table, result.rate, result.target)
    entries: list[style.LegendEntry] = []
    for verdict, colour, marker in _VERDICT_LOOKS:
        rows = (table["verdict"] == verdict).to_numpy()
        if rows.any():
            ax.vlines(costs[rows], low[rows], high[rows], color=colour, alpha=0.35, linewidth=1)
            (points,) = ax.plot(costs[rows], rates[rows], marker, color=colour, markersize=4)
            entries.append((points, verdict if verdict == "undecided" else f"target {verdict}"))
    return entries


def _draw_best(ax: Axes, result: Recommendation, table: pd.DataFrame) -> list[style.LegendEntry]:
    """Join the candidates that no other beats, and ring the chosen one."""
    cost, rate = result.objective, result.rate
    unbeaten = table.loc[result.front.index.intersection(table.index, sort=False)]
    (steps,) = ax.plot(unbeaten[cost], unbeaten[rate], color=INK, linewidth=1, drawstyle="steps-post")
    chosen = table[table["chosen"]]
    (ring,) = ax.plot(chosen[cost], chosen[rate], "o", markersize=13, color=INK, markerfacecolor="none")
    return [(steps, "best at its price"), (ring, "recommended" if result.verdict == "met" else "closest")]
