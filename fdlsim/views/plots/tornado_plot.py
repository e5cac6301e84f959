"""A scenario's guesses, ranked by their effect."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from fdlsim.common.addresses import parse_address
from fdlsim.common.wording import counted, percent, succeed
from fdlsim.studies.sensitivity import CLEAR, NOISE, OVERLOADS, UNSTATED, Sensitivity
from fdlsim.views import figures
from fdlsim.views.colours import BLUE, GREY, INK, ORANGE, PALE, VERMILION
from fdlsim.views.plots import style
from fdlsim.views.text import ViewError

_COLOURS = {CLEAR: BLUE, OVERLOADS: VERMILION, UNSTATED: ORANGE, NOISE: PALE}


def tornado(result: Sensitivity, *, most: int = 12, ax: Axes | None = None) -> Axes:
    """Plot which of a scenario's guesses matter most, with the largest effect on top.

    Args:
        result: What ``fs.sensitivity`` returned.
        most: How many guesses to show.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> ax = fs.plot.tornado(fs.sensitivity(orders, 500, within=4), most=1)
        >>> print(ax.get_yticklabels()[0].get_text())
        Charge's duration
        25% longer
    """
    if not isinstance(result, Sensitivity):
        raise ViewError(f"this plot takes what fs.sensitivity returns, not {type(result).__name__}")
    if not isinstance(most, int) or most < 1:
        raise ViewError(f"`most=` must be a whole number, 1 or more, not {most!r:.60}")
    rows = result.head(most)
    ax = style.axes(ax, height=max(2.4, 1.2 + 0.42 * len(rows)))
    _label(ax, result, left_out=len(result) - len(rows))
    if not rows["difference"].notna().any():
        return style.say(ax, "There is nothing to rank.")

    entries = _draw_bars(ax, rows, [result.readings[setting] for setting in rows["setting"]])
    if result.other_end is not None:
        there = 100 * result.other_end["difference"][rows.index]
        (marks,) = ax.plot(there, range(len(rows)), "D", color=INK, markerfacecolor="white", markersize=5)
        entries.append((marks, "if what is unstated goes the other way"))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=4)
    names = map(_guess_name, rows["setting"])
    style.name_ticks(ax.yaxis, list(zip(names, rows["change"], strict=True)), most=42)
    style.legend(ax, entries)
    return ax


def _guess_name(setting: str) -> str:
    match parse_address(setting):
        case ("activities", task, "scale"):
            return f"{task}'s duration"
        case ("activities", task, "errors", error):
            return f"{task} fails with {error}"
    return figures.capitalised(figures.setting_name(setting))


def _label(ax: Axes, result: Sensitivity, left_out: int) -> None:
    lines = [
        f"As guessed, {percent(result.rate)} {succeed(result.within)}.",
        "Lines are likely ranges (95% confidence).",
    ]
    if left_out:
        lines.append(f"Left out: {counted(left_out, 'smaller effect')}.")
    if not result.has_verdict:
        lines.append("This rests on placeholders, or on a fit that failed its back-test.")
    style.label(ax, "Which guesses matter most", x="Change (percentage points)", note="\n".join(lines))


def _draw_bars(ax: Axes, rows: pd.DataFrame, readings: list[str]) -> list[style.LegendEntry]:
    places = np.arange(len(rows))
    ax.use_sticky_edges = False
    ax.barh(places, 100 * rows["difference"], height=0.62, color=[_COLOURS[reading] for reading in readings])
    ax.hlines(places, 100 * rows["low"], 100 * rows["high"], color=INK, linewidth=1)
    return [(Patch(color=colour), reading) for reading, colour in _COLOURS.items() if reading in readings]
