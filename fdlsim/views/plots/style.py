"""What all plots share. Nothing here changes matplotlib's global state."""

import io
import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from fdlsim.views.colours import GREY, SERIES
from fdlsim.views.text import printable

LegendEntry = tuple[Any, str]  # what was drawn, and its name

WIDTH, HEIGHT = 8.0, 3.7
_CHINESE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei"),
    *("SimHei", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Heiti TC", "Arial Unicode MS"),
)
_DASHES = ("-", "--", "-.", ":")


@cache
def _chinese_font() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in _CHINESE_FONTS if name in installed][:1]


def plain() -> dict[str, Any]:
    """Return the properties of text that may hold a user's words: never a formula, and legible in Chinese."""
    return {"parse_math": False, "usetex": False, "fontfamily": [*mpl.rcParams["font.family"], *_chinese_font()]}


def axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """Return the axes to draw on: those given, or those of a new pyplot figure. A ``png`` figure takes the height."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(WIDTH, height), layout=_layout())[1]
    elif isinstance(ax.figure, _Picture):
        ax.figure.set_figheight(height)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def _layout() -> ConstrainedLayoutEngine:
    return ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1)


class _Picture(Figure):
    """A figure that pyplot never hears of."""


def png(plot: Callable[..., object], *arguments: Any, dpi: int = 130, **options: Any) -> bytes:
    """Return a plot as a picture, on white, so that it reads on a dark page too."""
    figure = _Picture((WIDTH, HEIGHT), layout=_layout())
    plot(*arguments, ax=figure.add_subplot(), **options)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=dpi, metadata={"Software": None})
    return content.getvalue()


def label(ax: Axes, title: str, x: str = "", y: str = "", note: str = "") -> None:
    """Name the plot and its axes. ``note`` goes under the title, for what the picture rests on or leaves out."""
    note = "\n".join(line for sentence in note.splitlines() for line in textwrap.wrap(sentence, 80))
    lines = note.count("\n") + bool(note)
    ax.set_title(textwrap.fill(printable(title, 120), 58), loc="left", fontsize=11, pad=6 + 11 * lines, **plain())
    if note:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate(note, (0, 1), (0, 4), fontsize=8.5, color=GREY, **place, **plain())
    ax.set_xlabel(printable(x, 80), **plain())
    ax.set_ylabel(printable(y, 48), **plain())


def legend(ax: Axes, entries: Sequence[LegendEntry], title: str | None = None) -> None:
    """Put a key to the right of the axes, where it can hide no data."""
    handles, names = [handle for handle, _ in entries], [printable(name, 40) for _, name in entries]
    key = ax.legend(handles, [" "] * len(names), loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)
    # Set afterwards, since some versions leave out a name that begins with an underscore.
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=name, **plain())
    if title:
        key.set_title("\n".join(printable(line, 32) for line in title.splitlines()))
        key.get_title().set(fontsize=9, **plain())


def name_ticks(axis: Axis, names: Sequence[object], positions: Sequence[float] | None = None, most: int = 36) -> None:
    """Label ticks with names. A tuple is a name in several lines."""
    places = range(len(names)) if positions is None else positions
    lines = (name if isinstance(name, tuple) else (name,) for name in names)
    texts = ["\n".join(printable(line, most) for line in own) for own in lines]
    axis.set_ticks(list(places), texts, fontsize=9, **plain())


def number_ticks(axis: Axis, share: bool = False) -> None:
    """Write ticks in full, as 0.01 or 10,000 or 99.9%, on a logarithmic axis too."""
    write = (lambda value, _: f"{100 * value:.8g}%") if share else (lambda value, _: f"{value:,.10g}")
    axis.set_major_formatter(ticker.FuncFormatter(write))
    low, high = sorted(axis.get_view_interval())
    crowded = axis is axis.axes.xaxis and high >= 20_000  # long numbers, side by side
    if axis.get_scale() == "linear" and crowded:
        axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif axis.get_scale() == "log":
        axis.set_major_locator(ticker.LogLocator(subs=_log_steps(low, high, crowded), numticks=6 if crowded else 12))
        axis.set_minor_formatter(ticker.NullFormatter())


def _log_steps(low: float, high: float, crowded: bool) -> tuple[int, ...]:
    """Return the multiples of each power of ten that get a tick: the wider the range, the fewer."""
    if crowded and high > 30 * low:
        return (1,)
    if high < 10 * low:
        return (1, 2, 3, 5, 7)
    return (1, 2, 5) if high < 1000 * low else (1,)


def line_style(position: int) -> dict[str, Any]:
    """Return a colour and a dash, so that curves differ in print too."""
    return {"color": SERIES[position % len(SERIES)], "linestyle": _DASHES[position % len(_DASHES)], "linewidth": 1.7}


def mark_target(ax: Axes, value: float, horizontal: bool = False) -> Any:
    draw = ax.axhline if horizontal else ax.axvline
    return draw(value, color=mpl.rcParams["text.color"], linestyle=(0, (4, 3)), linewidth=1.1)


def say(ax: Axes, text: str) -> Axes:
    """Stand in for a plot that has nothing to show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY, **plain())
    ax.set(xticks=[], yticks=[])
    return ax
