"""A sweep as curves: a figure against one setting."""

import numpy as np
from matplotlib.axes import Axes

from fdlsim.results.record import Array
from fdlsim.studies.sweep import Sweep
from fdlsim.views import figures
from fdlsim.views.colours import INK, SERIES
from fdlsim.views.plots import style
from fdlsim.views.plots.selection import FAILS_MORE, Selection, Where, is_number
from fdlsim.views.plots.study_axes import (
    figure_label,
    name_values,
    scale_figure,
    setting_ticks,
    setting_title,
    target_text,
)
from fdlsim.views.text import ViewError

_MARKERS = "osD^v<>"


def sweep(
    result: Sweep,
    y: str | None = None,
    *,
    x: str | None = None,
    where: Where = None,
    target: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a figure against one setting, with a curve for each combination of the other settings.

    The band around a curve is its likely range, a 95% confidence interval. There can be up to 7 curves.

    Args:
        result: What ``fs.sweep`` returned.
        y: A row of the summary, such as ``"p99"``. If left out, the share on time, or else the share that succeed.
        x: The address of the setting along the bottom. The one with the most values if left out.
        where: Values at which to hold settings, as in ``{"workers.payments": 12}``.
        target: A value of the figure to draw as a line, such as 0.99.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> ax = fs.plot.sweep(fs.sweep(orders, {"states.Charge.Timeout": [3, 20]}, n=500, within=10))
        >>> ax.get_title("left")
        "On time (within 10 s), by Charge's timeout"
    """
    shown = Selection(result, y, where)
    shown.check_setting(x)
    x = x or max(result.addresses, key=lambda name: len(shown.values_of(name)))
    y = shown.figure
    others = [name for name in shown.varying if name != x]
    curves = _rows_by_curve(shown, others)

    ax = style.axes(ax)
    style.label(
        ax,
        f"{figures.label(y, result.within)}, by {figures.setting_name(x)}",
        x=setting_title(x),
        y=figure_label(y, result.within),
        note=shown.note("Bands are likely ranges (95% confidence)."),
    )
    if not np.isfinite(shown.table[y]).any():
        return style.say(ax, "It is unknown at every setting.")
    places = _scale_setting(ax, shown, x)
    intervals = scale_figure(ax, shown.table, y, target)
    entries = _draw_curves(ax, shown, curves, places, intervals)
    entries += _mark_doubtful(ax, shown, places)
    if target is not None:
        entries.append((style.mark_target(ax, target, horizontal=True), f"target {target_text(y, target)}"))
    style.legend(ax, entries, title=figures.capitalised(", ".join(map(figures.setting_name, others))))
    return ax


def _rows_by_curve(shown: Selection, settings: list[str]) -> dict[str, list[int]]:
    """Group the rows by their values of ``settings``, which name the curve. A lone curve's name is empty."""
    curves: dict[str, list[int]] = {}
    for row, values in enumerate(shown.table[settings].to_numpy(object)):
        curves.setdefault(", ".join(map(figures.setting_text, values, settings)), []).append(row)
    if len(curves) > len(SERIES):
        advice = f"Fix {settings[-1]} with where=, or use heatmap."
        raise ViewError(f"that makes {len(curves)} curves, and only {len(SERIES)} can be told apart. {advice}")
    return curves


def _scale_setting(ax: Axes, shown: Selection, setting: str) -> Array:
    """Set up the horizontal axis, and return each row's place along it."""
    values = shown.values_of(setting)
    if not all(map(is_number, values)):
        name_values(ax.xaxis, setting, values)
        ax.set_xlim(-0.5, len(values) - 0.5)
        return np.array(shown.positions_of(setting), float)
    if values[0] > 0 and values[-1] >= 50 * values[0]:
        ax.set_xscale("log")
    # Set here, since a setting whose figure is unknown must still show as a gap.
    ax.update_datalim([(values[0], 1), (values[-1], 1)], updatey=False)
    ax.autoscale_view(scaley=False)
    setting_ticks(ax.xaxis, setting, values)
    return shown.table[setting].to_numpy(float)


def _draw_curves(
    ax: Axes, shown: Selection, curves: dict[str, list[int]], places: Array, intervals: tuple[Array, Array]
) -> list[style.LegendEntry]:
    low, high = intervals
    entries: list[style.LegendEntry] = []
    for position, (name, unordered) in enumerate(curves.items()):
        rows = sorted(unordered, key=lambda row: places[row])
        looks = style.line_style(position)
        estimates = shown.table[shown.figure].iloc[rows]
        (line,) = ax.plot(places[rows], estimates, marker=_MARKERS[position], markersize=4, **looks)
        ax.fill_between(places[rows], low[rows], high[rows], color=looks["color"], alpha=0.15, linewidth=0)
        ax.vlines(places[rows], low[rows], high[rows], color=looks["color"], alpha=0.4, linewidth=1)
        if name:
            entries.append((line, name))
    return entries


def _mark_doubtful(ax: Axes, shown: Selection, places: Array) -> list[style.LegendEntry]:
    """Cross out the points that do not settle, and ring those that may owe their figure to failures."""
    estimates = shown.table[shown.figure]
    known = np.isfinite(estimates.to_numpy())
    entries: list[style.LegendEntry] = []
    unsettled = known & ~shown.table["stable"].to_numpy(bool)
    if unsettled.any():
        (crosses,) = ax.plot(places[unsettled], estimates[unsettled], "x", color=INK, markersize=9)
        entries.append((crosses, "the load does not settle"))
    failing = known & shown.fails_more()
    if failing.any():
        (rings,) = ax.plot(places[failing], estimates[failing], "o", color=INK, markersize=10, markerfacecolor="none")
        entries.append((rings, FAILS_MORE))
    return entries
