"""The axes of a study's plots: a setting's values along one, and a figure such as the success rate along another."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from fdlsim.common.settings import is_time
from fdlsim.common.wording import number, stated_percent
from fdlsim.results.record import Array
from fdlsim.views import figures
from fdlsim.views.figures import LATENCIES, RATES, setting_text
from fdlsim.views.plots import style
from fdlsim.views.plots.time_axes import time_ticks
from fdlsim.views.text import wrapped

# From a value to its place on an axis, and back.
Scale = tuple[Callable[[Array], Array], Callable[[Array], Array]]

_MOST_NAMES = 12
_LETTERS_ACROSS = 48
_TIMES = (*LATENCIES, "wasted_work")
# From the top down: 100%, 99.99999%, 99.99998%, 99.99995%, and so on to 90%, 80%, 50% and 0.
_ROUND_RATES = (1.0, *(1 - step * 10.0**-power for power in range(7, 0, -1) for step in (1, 2, 5)), 0.0)


def name_values(axis: Axis, setting: str, values: Sequence[Any]) -> None:
    """Label the places 0, 1, 2 and so on with a setting's values, skipping some if there are many."""
    every = math.ceil(len(values) / _MOST_NAMES)
    names = [setting_text(each, setting) for each in values[::every]]
    width = _LETTERS_ACROSS // len(names) if axis is axis.axes.xaxis else 20
    slanted = width < min(15, max(map(len, names)))  # too little room for each to be wrapped
    lines = [name if slanted else tuple(wrapped(_with_room_to_break(name), width, 4)) for name in names]
    style.name_ticks(axis, lines, range(0, len(values), every), most=max(width, 36))
    if slanted:
        for label in axis.get_ticklabels():
            label.set(rotation=20, horizontalalignment="right")


def _with_room_to_break(name: str) -> str:
    return name.replace("(", " (")  # as in a distribution, whose values follow its name


def scale_figure(ax: Axes, table: pd.DataFrame, figure: str, target: float | None) -> tuple[Array, Array]:
    """Set up the upright axis. Return the intervals, of which an end that has no bound runs off the plot."""
    estimates, low, high = (table[figure + end].to_numpy(float) for end in ("", "_low", "_high"))
    settled = table["stable"].to_numpy(bool)
    seen = np.concatenate([estimates, low[settled], high, [np.nan if target is None else target]])
    seen = seen[np.isfinite(seen)]
    stretch = stretched_scale(seen) if figure in RATES else None
    forward, back = stretch or (np.asarray, np.asarray)
    if stretch:
        ax.set_yscale("function", functions=stretch)
        ax.set_ylabel(f"{ax.get_ylabel()}\n(stretched near 100%)")
    least, most = forward(np.array([seen.min(), seen.max()]))
    margin = 0.06 * (most - least) or 0.01 * abs(most) or 0.01
    bottom, top = back(np.array([least - margin, most + margin]))
    ax.set_ylim(bottom, top)
    figure_ticks(ax.yaxis, figure, stretch)
    ax.grid(True, alpha=0.3)
    return low.clip(bottom, top), high.clip(bottom, top)


def stretched_scale(rates: Array) -> Scale | None:
    """Return a scale that gives each further nine the same room, if a plain one would make 99% look like 99.9%."""
    misses = 1 - rates[rates < 1]
    if not len(misses) or misses.max() < 15 * misses.min():
        return None
    shift = 1 + float(misses.min()) / 2
    return lambda rate: -np.log10(np.maximum(shift - rate, 1e-300)), lambda place: shift - 10.0**-place


def figure_ticks(axis: Axis, figure: str, stretch: Scale | None = None) -> None:
    if stretch:
        axis.set_ticks(_spaced_rates(stretch, *axis.get_view_interval()))
    if figure in _TIMES:
        time_ticks(axis)
    elif figure == "cost":
        axis.set_major_formatter(ticker.FuncFormatter(lambda dollars, _: f"{number(1e6 * dollars, 8)} USD"))
    else:
        style.number_ticks(axis, share=figure in (*RATES, "misses"))


def figure_label(figure: str, within: float | None) -> str:
    """Name a figure on an axis whose ticks carry the unit."""
    return "Repeated effects per execution" if figure == "repeated_effects" else figures.label(figure, within)


def setting_title(setting: str) -> str:
    """Name a setting on an axis whose ticks carry the unit."""
    return figures.capitalised(figures.setting_name(setting))


def setting_ticks(axis: Axis, setting: str, values: Sequence[float]) -> None:
    if is_time(setting):
        time_ticks(axis)
        return
    style.number_ticks(axis)
    if axis.get_scale() == "linear":
        whole = all(each % 1 == 0 for each in values)
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: setting_text(round(value, 12), setting)))


def _spaced_rates(stretch: Scale, low: float, high: float) -> list[float]:
    """Return round rates from ``high`` down to ``low``, far enough apart on the scale for their labels."""
    forward, _ = stretch

    def distance(lower: float, upper: float) -> float:
        return float(np.diff(forward(np.array([lower, upper])))[0])

    least_gap = 0.08 * distance(low, high)
    ticks: list[float] = []
    for rate in _ROUND_RATES:
        if low <= rate <= high and (not ticks or distance(rate, ticks[-1]) > least_gap):
            ticks.append(rate)
    return ticks


def target_text(figure: str, target: float) -> str:
    return stated_percent(target) if figure in RATES else figures.written(figure, target)
