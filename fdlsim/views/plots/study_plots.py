"""Figures against settings: curves, heat maps and the trade-off front."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import FuncNorm, Normalize

from fdlsim.common.errors import did_you_mean
from fdlsim.results.record import Array
from fdlsim.studies.sweep import Sweep
from fdlsim.studies.tune import Recommendation
from fdlsim.views import figures
from fdlsim.views.colours import BAD, GOOD, GREY, INK, PALE, SERIES
from fdlsim.views.figures import RATES, setting_text
from fdlsim.views.plots import style
from fdlsim.views.text import ViewError, percent, printable

Scale = tuple[Callable[[Array], Array], Callable[[Array], Array]]
Where = Mapping[str, Any] | None

_FAIL_MORE = "fails more, by over 1 point"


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
    table, free, y = _chosen(result, y, where)
    sizes = {name: len(_values(table[name])) for name in result.addresses}
    x = _setting(result, x) or max(sizes, key=sizes.__getitem__)
    others = [name for name in free if name != x]
    curves: dict[str, list[int]] = {}
    for row, values in enumerate(table[others].to_numpy(object)):
        curves.setdefault(", ".join(map(setting_text, values)), []).append(row)
    if len(curves) > len(SERIES):
        advice = f"Fix {others[-1]} with where=, or use heatmap."
        raise ViewError(f"that makes {len(curves)} curves, and only {len(SERIES)} can be told apart. {advice}")

    ax = style.axes(ax)
    note = _note(table, y, result.addresses, free, "Bands are 95% intervals.")
    style.label(ax, f"{y} against {x}", figures.setting_label(x), figures.axis_label(y, result.within), note)
    if not np.isfinite(table[y]).any():
        return style.say(ax, f"{y} is unknown at every setting.")
    places = _place(ax, table[x])
    low, high = _scale_figure(ax, table, y, target)
    entries: list[tuple[Any, str]] = []
    for position, (name, rows) in enumerate(curves.items()):
        own, looks = sorted(rows, key=places.__getitem__), style.line_style(position)
        line = ax.plot(places[own], table[y].iloc[own], marker="osD^v<>"[position], markersize=4, **looks)[0]
        ax.fill_between(places[own], low[own], high[own], color=looks["color"], alpha=0.15, linewidth=0)
        ax.vlines(places[own], low[own], high[own], color=looks["color"], alpha=0.4, linewidth=1)
        entries += [(line, name)] if name else []
    if (shaky := ~table["stable"].to_numpy(bool) & np.isfinite(table[y].to_numpy())).any():
        marks = ax.plot(places[shaky], table[y][shaky], "x", color=INK, markersize=9)[0]
        entries.append((marks, "does not settle"))
    if (failing := _fail_more(table, y) & np.isfinite(table[y].to_numpy())).any():
        rings = ax.plot(places[failing], table[y][failing], "o", color=INK, markersize=10, markerfacecolor="none")[0]
        entries.append((rings, _FAIL_MORE))
    if target is not None:
        entries.append((style.mark_target(ax, target, horizontal=True), f"target {_target(y, target)}"))
    if entries:
        style.legend(ax, entries, ",\n".join(others).replace("states.", ""))
    return ax


def heatmap(
    result: Sweep,
    value: str | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    where: Where = None,
    target: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a figure over two settings; ``where`` fixes any others. A cell whose interval clears ``target`` is boxed.

    That is no verdict, which also takes a stall and a history's own error into account: ask ``assess``.
    """
    table, free, value = _chosen(result, value, where)
    x, y = _setting(result, x), _setting(result, y)
    rest = [name for name in free if name not in (x, y)]
    x, y = (name or (rest.pop(0) if rest else None) for name in (x, y))
    if x is None or y is None or x == y:
        raise ViewError("a heat map needs two settings that vary. For one, use plot.sweep.")
    if rest:
        raise ViewError(f"a heat map shows two settings, so fix {' and '.join(rest)} with where=.")
    across, up = _values(table[x]), _values(table[y])
    columns, rows = ([own.index(each) for each in table[name]] for own, name in ((across, x), (up, y)))
    cells = np.full((len(up), len(across)), np.nan)
    cells[rows, columns] = table[value]

    ax = style.axes(ax, min(7.5, 2.2 + 0.36 * len(up)))
    low, high = (table[f"{value}_{end}"].to_numpy() for end in ("low", "high"))
    reach = np.fmax(high - table[value], table[value] - low)[np.isfinite(high - low)]
    spread = f"95% intervals reach up to {figures.written(value, reach.max())} either way." if len(reach) else ""
    crowded = len(across) > 8 or len(up) > 14
    spread += f" † {_FAIL_MORE}." * bool(crowded and _fail_more(table, value).any())
    spread += " A star marks what does not settle." * (not table["stable"].all())
    spread += f" Boxed: the whole interval clears {_target(value, target)}." if target is not None else ""
    note = _note(table, value, result.addresses, free, spread)
    title = figures.axis_label(value, result.within)
    style.label(ax, title, figures.setting_label(x), figures.setting_label(y).removeprefix("states."), note)
    if not len(known := cells[np.isfinite(cells)]):
        return style.say(ax, f"{value} is unknown at every setting.")
    stretch = _stretch(known) if value in RATES else None
    norm = FuncNorm(stretch, known.min(), known.max()) if stretch else Normalize(known.min(), known.max())
    # Bright is good, whichever way the figure runs.
    colours = colormaps["cividis" if value in RATES else "cividis_r"].with_extremes(bad=PALE)
    image = ax.imshow(cells, cmap=colours, norm=norm, origin="lower", aspect="auto", interpolation="nearest")
    if np.ptp(known):
        _figure_ticks(ax.figure.colorbar(image, ax=ax, fraction=0.05, pad=0.02).ax.yaxis, value, stretch)
    low = np.fmin(low, table.get(f"{value}_other_end_low", low))
    meets = np.zeros(len(table), bool) if target is None else low >= target if value in RATES else high <= target
    failing = np.where(_fail_more(table, value), 1 - table["success_rate"], 0)
    for row, column, stable, met, fail in zip(rows, columns, table["stable"], meets, failing, strict=True):
        cell = cells[row, column]
        ink = "white" if sum(image.to_rgba(np.array([cell]))[0][:3]) < 1.45 else "black"
        readable = len(across) <= 11 and len(up) <= 20
        text = figures.written(value, cell) * readable + "*" * (not stable)
        text += "" if not fail else "†" if crowded else f"\n{percent(fail)} fail"
        box = {"facecolor": "none", "edgecolor": ink, "boxstyle": "square,pad=0.2"} if met else None
        if text or met:
            ax.text(column, row, text or " ", ha="center", va="center", fontsize=8, color=ink, bbox=box)
    for axis, values in ((ax.xaxis, across), (ax.yaxis, up)):
        _name_values(axis, values)
    return ax


def front(result: Recommendation, *, ax: Axes | None = None) -> Axes:
    """Plot what each candidate of ``tune`` costs and how often it succeeds, joining those that no other beats."""
    if not isinstance(result, Recommendation):
        raise ViewError(f"this plot takes what fs.tune returns, not {type(result).__name__}")
    ax, cost, rate = style.axes(ax), result.objective, result.rate
    prices = pd.to_numeric(result.table[cost], errors="coerce")
    table = result.table.assign(**{cost: prices})[np.isfinite(prices)]
    note = "Bars are 95% intervals, on the search's draws. Plainly worse candidates had short runs."
    note += f" {len(prices) - len(table):,} have no finite {cost}, and are not shown." * (len(table) < len(prices))
    across = figures.setting_label(cost) if cost in result.addresses else figures.axis_label(cost)
    style.label(ax, f"The trade-off between {cost} and {rate}", across, figures.axis_label(rate, result.within), note)
    if not np.isfinite(table[rate]).any():
        return style.say(ax, "No candidate has both figures.")
    low, high = _scale_figure(ax, table, rate, result.target)
    entries: list[tuple[Any, str]] = []
    for verdict, colour, marker in [("met", GOOD, "o"), ("undecided", GREY, "s"), ("not met", BAD, "x")]:
        if (own := (table["verdict"] == verdict).to_numpy()).any():
            ax.vlines(table[cost][own], low[own], high[own], color=colour, alpha=0.35, linewidth=1)
            entries.append(
                (ax.plot(table[cost][own], table[rate][own], marker, color=colour, markersize=4)[0], verdict)
            )
    best, chosen = table.loc[result.front.index.intersection(table.index, sort=False)], table[table["chosen"]]
    entries.append((ax.plot(best[cost], best[rate], color=INK, linewidth=1, drawstyle="steps-post")[0], "front"))
    ring = ax.plot(chosen[cost], chosen[rate], "o", markersize=13, color=INK, markerfacecolor="none")[0]
    entries.append((ring, "recommended" if result.verdict == "met" else "closest"))
    entries.append((style.mark_target(ax, result.target, horizontal=True), f"target {_target(rate, result.target)}"))
    ax.locator_params(axis="x", nbins=6, integer=bool((table[cost] % 1 == 0).all()))
    style.number_ticks(ax.xaxis)
    style.legend(ax, entries)
    return ax


def _chosen(result: Sweep, figure: str | None, where: Where) -> tuple[pd.DataFrame, list[str], str]:
    """Return the rows that ``where`` leaves, the settings that still vary, and the figure's name."""
    if not isinstance(result, Sweep):
        raise ViewError(f"this plot takes what fs.sweep returns, not {type(result).__name__}")
    table, figure = result.table, figure or result.rate
    if table.empty:
        raise ViewError("the sweep was interrupted before it finished any row")
    known = [name.removesuffix("_low") for name in table.columns if name.endswith("_low")]
    if figure not in known:
        raise ViewError(f"the sweep has no figure {figure!r}.{did_you_mean(figure, known)} It has {', '.join(known)}.")
    for name, wanted in (where or {}).items():
        values = _values(table[_setting(result, name)])
        if wanted not in values:
            raise ViewError(f"where: {name} was never {wanted!r}, only {', '.join(map(setting_text, values[:20]))}")
        table = table[[each == wanted for each in table[name]]]
    return table, [name for name in result.addresses if len(_values(table[name])) > 1], figure


def _fail_more(table: pd.DataFrame, figure: str) -> Array:
    """Tell which rows may look quick or cheap only because they fail."""
    rates = table["success_rate"]
    return np.asarray((rates < rates.max() - 0.01) & (figure not in RATES))


def _setting(result: Sweep, name: str | None) -> str | None:
    if name is not None and name not in result.addresses:
        raise ViewError(f"the sweep has no setting {name!r}. It has {', '.join(result.addresses)}.")
    return name


def _values(column: "pd.Series[Any]") -> list[Any]:
    """Return the distinct values, which need not be hashable: numbers in order, and others as they were given."""
    values = list({repr(each): each for each in column}.values())
    return sorted(values, key=lambda each: (0, each) if _is_number(each) else (1, 0))


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _place(ax: Axes, column: "pd.Series[Any]") -> Array:
    values = _values(column)
    if not all(map(_is_number, values)):
        _name_values(ax.xaxis, values)
        ax.set_xlim(-0.3, len(values) - 0.7)
        return np.array([values.index(each) for each in column], float)
    if values[0] > 0 and values[-1] >= 50 * values[0]:
        ax.set_xscale("log")
    # Set here, since a setting whose figure is unknown must still show as a gap.
    ax.update_datalim([(values[0], 1), (values[-1], 1)], updatey=False)
    ax.autoscale_view(scaley=False)
    style.number_ticks(ax.xaxis)
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=all(each % 1 == 0 for each in values))
    return column.to_numpy(float)


def _name_values(axis: Axis, values: Sequence[Any]) -> None:
    every = -(-len(values) // 16)
    names = [setting_text(each) for each in values[::every]]
    style.name_ticks(axis, names, range(0, len(values), every))
    if axis is axis.axes.xaxis and len(names) * max(map(len, names)) > 70:
        for label in axis.get_ticklabels():
            label.set(rotation=20, horizontalalignment="right")


def _scale_figure(ax: Axes, table: pd.DataFrame, figure: str, target: float | None) -> tuple[Array, Array]:
    """Set up the upright axis. Return the intervals, of which an end that has no bound runs off the plot."""
    estimates, low, high = (table[figure + end].to_numpy(float) for end in ("", "_low", "_high"))
    seen = np.concatenate(
        [estimates, low[table["stable"].to_numpy(bool)], high, [np.nan if target is None else target]]
    )
    seen = seen[np.isfinite(seen)]
    stretch = _stretch(seen) if figure in RATES else None
    forward, back = stretch or (np.asarray, np.asarray)
    if stretch:
        ax.set_yscale("function", functions=stretch)
        ax.set_ylabel(f"{ax.get_ylabel()}\n(stretched near 100%)")
    least, most = forward(np.array([seen.min(), seen.max()]))
    margin = 0.06 * (most - least) or 0.01 * abs(most) or 0.01
    bottom, top = back(np.array([least - margin, most + margin]))
    ax.set_ylim(bottom, top)
    _figure_ticks(ax.yaxis, figure, stretch)
    ax.grid(True, alpha=0.3)
    return low.clip(bottom, top), high.clip(bottom, top)


def _stretch(rates: Array) -> Scale | None:
    """Return a scale that gives each further nine the same room, if a plain one would make 99% look like 99.9%."""
    misses = 1 - rates[rates < 1]
    if not len(misses) or misses.max() < 15 * misses.min():
        return None
    shift = 1 + float(misses.min()) / 2
    return lambda rate: -np.log10(np.maximum(shift - rate, 1e-300)), lambda place: shift - 10.0**-place


def _figure_ticks(axis: Axis, figure: str, stretch: Scale | None) -> None:
    if stretch:
        low, high = axis.get_view_interval()
        least = 0.04 * float(np.diff(stretch[0](np.array([low, high])))[0])
        ticks: list[float] = []
        for rate in [1.0, *(1 - step * 10.0**-power for power in range(7, 0, -1) for step in (1, 2, 5)), 0.0]:
            if low <= rate <= high and (not ticks or -np.diff(stretch[0](np.array([ticks[-1], rate])))[0] > 2 * least):
                ticks.append(rate)
        axis.set_ticks(ticks)
    style.number_ticks(axis, share=figure in RATES)


def _target(figure: str, target: float) -> str:
    return f"{100 * target:.8g}%" if figure in RATES else figures.written(figure, target)


def _note(table: pd.DataFrame, figure: str, addresses: Sequence[str], free: Sequence[str], intervals: str) -> str:
    fixed = [f"{name}={setting_text(table[name].iloc[0])}" for name in addresses if name not in free]
    sentences = [f"At {printable(', '.join(fixed), 160)}." * bool(fixed), intervals]
    if table[f"{figure}_high"].isna().all():
        sentences[1] = "There are no intervals."
    if figure not in RATES:
        sentences.append(f"The success rate is as low as {percent(table['success_rate'].min())}.")
    if unstable := int((~table["stable"]).sum()):
        sentences.append(f"{unstable} of {len(table)} do not settle, and may be far worse in a longer run.")
    if unknown := int((~np.isfinite(table[figure])).sum()):
        sentences.append(f"{unknown} of {len(table)} are unknown.")
    return " ".join(filter(None, sentences))
