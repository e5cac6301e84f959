"""A scenario's guesses, ranked by their effect."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from fdlsim.studies.sensitivity import CLEAR, NOISE, OVERLOADS, UNSTATED, Sensitivity
from fdlsim.views import figures
from fdlsim.views.colours import BLUE, GREY, INK, ORANGE, PALE, VERMILION
from fdlsim.views.plots import style
from fdlsim.views.text import ViewError, counted, percent

_COLOURS = {CLEAR: BLUE, OVERLOADS: VERMILION, UNSTATED: ORANGE, NOISE: PALE}


def tornado(result: Sensitivity, *, most: int = 12, ax: Axes | None = None) -> Axes:
    """Plot a bar for each of the ``most`` largest effects that ``sensitivity`` found, with its interval."""
    if not isinstance(result, Sensitivity):
        raise ViewError(f"this plot takes what fs.sensitivity returns, not {type(result).__name__}")
    if not isinstance(most, int) or most < 1:
        raise ViewError(f"`most=` must be a whole number, 1 or more, not {most!r:.60}")
    rows = result.head(most)
    ax = style.axes(ax, height=max(style.HEIGHT, 2.1 + 0.4 * len(rows)))
    _label(ax, result, left_out=len(result) - len(rows))
    if not rows["difference"].notna().any():
        return style.say(ax, "There is nothing to rank.")

    entries = _draw_bars(ax, rows, [result.readings[setting] for setting in rows["setting"]])
    if result.other_end is not None:
        there = 100 * result.other_end["difference"][rows.index]
        (marks,) = ax.plot(there, range(len(rows)), "D", color=INK, markerfacecolor="white", markersize=5)
        entries.append((marks, "at the other end"))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    style.name_ticks(ax.yaxis, list(zip(rows["setting"], rows["change"], strict=True)), most=52)
    style.legend(ax, entries)
    return ax


def _label(ax: Axes, result: Sensitivity, left_out: int) -> None:
    lines = [
        f"The {figures.axis_label('on_time', result.within)}" if result.within is not None else "The share succeeding"
    ]
    lines[0] += f" is {percent(result.rate)} as guessed."
    lines.append(
        "Lines are 95% intervals." + (f" Left out: {counted(left_out, 'smaller effect')}." if left_out else "")
    )
    if result.other_end is not None:
        lines.append("Diamonds are at the other end of what is left unstated.")
    if not result.has_verdict:
        lines.append("This rests on placeholders, or on a fit that failed its back-test.")
    style.label(ax, "Which guesses matter most", x="change in that share (percentage points)", note="\n".join(lines))


def _draw_bars(ax: Axes, rows: pd.DataFrame, readings: list[str]) -> list[style.LegendEntry]:
    places = np.arange(len(rows))
    ax.use_sticky_edges = False
    ax.barh(places, 100 * rows["difference"], height=0.62, color=[_COLOURS[reading] for reading in readings])
    ax.hlines(places, 100 * rows["low"], 100 * rows["high"], color=INK, linewidth=1)
    return [(Patch(color=colour), reading) for reading, colour in _COLOURS.items() if reading in readings]
