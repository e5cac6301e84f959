"""The axes of a study's plots: a setting's values along one, and a figure such as the success rate along another."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from fdlsim.results.record import Array
from fdlsim.views import figures
from fdlsim.views.figures import RATES, setting_text
from fdlsim.views.plots import style

# From a value to its place on an axis, and back.
Scale = tuple[Callable[[Array], Array], Callable[[Array], Array]]

_MOST_NAMES = 16
# From the top down: 100%, 99.99999%, 99.99998%, 99.99995%, and so on to 90%, 80%, 50% and 0.
_ROUND_RATES = (1.0, *(1 - step * 10.0**-power for power in range(7, 0, -1) for step in (1, 2, 5)), 0.0)


def name_values(axis: Axis, values: Sequence[Any]) -> None:
    """Label the places 0, 1, 2 and so on with a setting's values, skipping some if there are many."""
    every = math.ceil(len(values) / _MOST_NAMES)
    names = [setting_text(each) for each in values[::every]]
    style.name_ticks(axis, names, range(0, len(values), every))
    would_overlap = len(names) * max(map(len, names)) > 70
    if axis is axis.axes.xaxis and would_overlap:
        for label in axis.get_ticklabels():
            label.set(rotation=20, horizontalalignment="right")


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


def figure_ticks(axis: Axis, figure: str, stretch: Scale | None) -> None:
    if stretch:
        axis.set_ticks(_spaced_rates(stretch, *axis.get_view_interval()))
    style.number_ticks(axis, share=figure in RATES)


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
    return f"{100 * target:.8g}%" if figure in RATES else figures.written(figure, target)
