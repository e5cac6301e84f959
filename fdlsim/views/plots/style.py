"""What all plots share. Nothing here changes matplotlib's global state."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker, transforms
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.textpath import text_to_path
from rich.cells import cell_len

from fdlsim.views.colours import SERIES
from fdlsim.views.plots import fonts
from fdlsim.views.text import printable

LegendEntry = tuple[Any, str]  # what was drawn, and its name

# In inches. A picture is narrow, with its key beneath it, so that its words can be read on a phone.
WIDTH, HEIGHT = 6.2, 3.8
_TITLE_SIZE, _TEXT_SIZE, _NOTE_SIZE = 12, 10, 9.5  # in points
_LINE = 74  # letters of text across a picture
_SIGN_WIDTH = 3.4 * _TEXT_SIZE  # of what stands beside a name in a key, with the gaps
_FAINT = "#595959"
_DASHES = ("-", "--", "-.", ":")


def plain(*texts: str) -> dict[str, Any]:
    """Return the properties for texts that may hold a user's words: never a formula, and in fonts that have them."""
    return {"parse_math": False, "usetex": False, "fontfamily": fonts.families("".join(texts))}


def fitted(text: object, most: int) -> str:
    """Return one line that can be drawn, and is about as wide as ``most`` letters at most."""
    line = fonts.drawable(printable(text))
    return printable(line, _characters_in(most, line))


def _filled(text: str, width: int) -> list[str]:
    line = fonts.drawable(printable(text))
    return textwrap.wrap(line, _characters_in(width, line), break_on_hyphens=False)


def _characters_in(width: int, line: str) -> int:
    """Return how many of a line's characters fit in a width, since a Chinese one is as wide as two letters."""
    return width * len(line) // cell_len(line) if cell_len(line) > len(line) else width


class _Picture(Figure):
    """A figure that holds one plot, which may therefore set its height and use its whole width."""


def axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """Return the axes to draw on: those given, or those of a new pyplot figure. A ``png`` figure takes the height."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(WIDTH, height), layout=_layout(), FigureClass=_Picture).add_subplot()
    elif isinstance(ax.figure, _Picture):
        ax.figure.set_figheight(height)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def _layout() -> ConstrainedLayoutEngine:
    return ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1)


def png(plot: Callable[..., object], *arguments: Any, dpi: int = 160, **options: Any) -> bytes:
    """Return a plot as a picture, on white, so that it reads on a dark page too. pyplot never hears of it."""
    figure = _Picture((WIDTH, HEIGHT), layout=_layout())
    plot(*arguments, ax=figure.add_subplot(), **options)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=dpi, metadata={"Software": None})
    return content.getvalue()


def _from_margin(ax: Axes, points_up: float) -> transforms.Transform:
    """Return coordinates whose x of 0 is where headings and keys begin, and whose y is the axes', shifted up."""
    across, indent = (ax.figure.transFigure, 0.15) if isinstance(ax.figure, _Picture) else (ax.transAxes, 0)
    shift = transforms.ScaledTranslation(indent, points_up / 72, ax.figure.dpi_scale_trans)
    return transforms.blended_transform_factory(across, ax.transAxes) + shift


def _make_room(ax: Axes, points: float) -> None:
    if isinstance(ax.figure, _Picture):
        ax.figure.set_figheight(ax.figure.get_figheight() + points / 72)


def label(ax: Axes, title: str, x: str = "", y: str = "", note: str = "") -> None:
    """Name the plot and its axes. ``note`` goes under the title, for what the picture rests on or leaves out."""
    title_lines = _filled(printable(title, 160), 60)
    note_lines = [line for sentence in note.splitlines() for line in _filled(sentence, _LINE + 6)]
    title, note = "\n".join(title_lines), "\n".join(note_lines)
    note_height = 1.25 * _NOTE_SIZE * len(note_lines)
    heading = ax.set_title(title, loc="left", fontsize=_TITLE_SIZE, **plain(title))
    heading.set_transform(_from_margin(ax, 10 + note_height))
    if note:
        text = ax.text(
            0, 1, note, transform=_from_margin(ax, 6), va="bottom", size=_NOTE_SIZE, color=_FAINT, **plain(note)
        )
        text.set_in_layout(not isinstance(ax.figure, _Picture))  # where it fits, and would push a colour bar aside
    _make_room(ax, note_height + 1.25 * _TITLE_SIZE * (len(title_lines) - 1))
    x, y = fitted(x, 64), "\n".join(_filled(printable(y, 80), 36))
    ax.set_xlabel(x, **plain(x))
    ax.set_ylabel(y, **plain(y))
    ax.title.set(fontfamily=fonts.families(""))  # for a title of the user's own


def legend(ax: Axes, entries: Sequence[LegendEntry], title: str = "") -> None:
    """Put a key beneath the axes, where it can hide no data."""
    if not entries:
        return
    handles, names = (
        [handle for handle, _ in entries],
        ["\n".join(_filled(fitted(name, 120), _LINE - 12)) for _, name in entries],
    )
    columns = _columns_for(ax, names)
    tick_lines = max((tick.get_text().count("\n") + 1 for tick in ax.get_xticklabels()), default=1)
    slanted = any(tick.get_rotation() for tick in ax.get_xticklabels())
    key = ax.legend(
        handles,
        [" "] * len(names),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=_from_margin(ax, -(26 + 12 * tick_lines + 60 * slanted)),
        borderaxespad=0,
        ncols=columns,
        handlelength=1.8,
        handletextpad=0.5,
        columnspacing=1.1,
        frameon=False,
        alignment="left",
        fontsize=_TEXT_SIZE,
    )
    # Set afterwards, since some versions leave out a name that begins with an underscore.
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=name, **plain(name))
    title_lines = _filled(title, _LINE)
    if title:
        key.set_title("\n".join(title_lines))
        key.get_title().set(fontsize=_TEXT_SIZE, **plain(title))
    further_lines = sum(name.count("\n") for name in names) + len(title_lines)
    _make_room(ax, 1.5 * _TEXT_SIZE * (math.ceil(len(names) / columns) + further_lines))


def _columns_for(ax: Axes, names: Sequence[str]) -> int:
    """Return the number of columns, up to 4, that makes a key lowest while it still fits across."""
    font = FontProperties(family=fonts.families("".join(names)), size=_TEXT_SIZE)

    def width_of(line: str) -> float:
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]

    widths = [_SIGN_WIDTH + max(map(width_of, name.split("\n"))) for name in names]
    whole = ax.figure.bbox if isinstance(ax.figure, _Picture) else ax.bbox
    room = 72 * whole.width / ax.figure.dpi - 15  # in points, as the widths are

    def fits(columns: int) -> bool:
        return columns == 1 or sum(max(part) for part in np.array_split(widths, columns)) <= room

    choices = filter(fits, range(1, min(len(names), 4) + 1))
    return min(choices, key=lambda columns: math.ceil(len(names) / columns))


def name_ticks(axis: Axis, names: Sequence[object], positions: Sequence[float] | None = None, most: int = 30) -> None:
    """Label ticks with names. A tuple is a name in several lines."""
    places = range(len(names)) if positions is None else positions
    lines = (name if isinstance(name, tuple) else (name,) for name in names)
    texts = ["\n".join(fitted(line, most) for line in own) for own in lines]
    axis.set_ticks(list(places), texts, fontsize=_TEXT_SIZE, **plain(*texts))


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
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=_FAINT, **plain(text))
    ax.set(xticks=[], yticks=[])
    return ax
