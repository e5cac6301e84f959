"""A sweep as curves: a figure against one setting."""

import numpy as np
from matplotlib.axes import Axes

from fdlsim.results.record import Array
from fdlsim.studies.sweep import Sweep
from fdlsim.views import figures
from fdlsim.views.colours import INK, SERIES
from fdlsim.views.plots import style
from fdlsim.views.plots.selection import FAILS_MORE, Selection, Where, is_number
from fdlsim.views.plots.study_axes import name_values, scale_figure, target_text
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
    """Plot a figure and its interval against one setting, with a curve for each combination of the others.

    ``y`` is the on-time share or success rate unless given, and ``x`` the setting with the most values. ``where`` fixes
    settings, as in ``{"workers.payments": 12}``.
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
        f"{y} against {x}",
        x=figures.setting_label(x),
        y=figures.axis_label(y, result.within),
        note=shown.note("Bands are 95% intervals."),
    )
    if not np.isfinite(shown.table[y]).any():
        return style.say(ax, f"{y} is unknown at every setting.")
    places = _scale_setting(ax, shown, x)
    intervals = scale_figure(ax, shown.table, y, target)
    entries = _draw_curves(ax, shown, curves, places, intervals)
    entries += _mark_doubtful(ax, shown, places)
    if target is not None:
        entries.append((style.mark_target(ax, target, horizontal=True), f"target {target_text(y, target)}"))
    style.legend(ax, entries, title=", ".join(others).replace("states.", ""))
    return ax


def _rows_by_curve(shown: Selection, settings: list[str]) -> dict[str, list[int]]:
    """Group the rows by their values of ``settings``, which name the curve. A lone curve's name is empty."""
    curves: dict[str, list[int]] = {}
    for row, values in enumerate(shown.table[settings].to_numpy(object)):
        curves.setdefault(", ".join(map(figures.setting_text, values)), []).append(row)
    if len(curves) > len(SERIES):
        advice = f"Fix {settings[-1]} with where=, or use heatmap."
        raise ViewError(f"that makes {len(curves)} curves, and only {len(SERIES)} can be told apart. {advice}")
    return curves


def _scale_setting(ax: Axes, shown: Selection, setting: str) -> Array:
    """Set up the horizontal axis, and return each row's place along it."""
    values = shown.values_of(setting)
    if not all(map(is_number, values)):
        name_values(ax.xaxis, values)
        ax.set_xlim(-0.3, len(values) - 0.7)
        return np.array(shown.positions_of(setting), float)
    if values[0] > 0 and values[-1] >= 50 * values[0]:
        ax.set_xscale("log")
    # Set here, since a setting whose figure is unknown must still show as a gap.
    ax.update_datalim([(values[0], 1), (values[-1], 1)], updatey=False)
    ax.autoscale_view(scaley=False)
    style.number_ticks(ax.xaxis)
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=all(each % 1 == 0 for each in values))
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
        entries.append((crosses, "does not settle"))
    failing = known & shown.fails_more()
    if failing.any():
        (rings,) = ax.plot(places[failing], estimates[failing], "o", color=INK, markersize=10, markerfacecolor="none")
        entries.append((rings, FAILS_MORE))
    return entries
