"""A sweep as a heat map: a figure over two settings."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, Normalize
from matplotlib.image import AxesImage

from fdlsim.results.record import Array
from fdlsim.studies.sweep import Sweep
from fdlsim.views import figures
from fdlsim.views.colours import PALE
from fdlsim.views.figures import RATES
from fdlsim.views.plots import style
from fdlsim.views.plots.selection import FAILS_MORE, Selection, Where
from fdlsim.views.plots.study_axes import figure_ticks, name_values, stretched_scale, target_text
from fdlsim.views.text import ViewError, percent


class _Grid:
    """A selection laid out over two settings. ``rows`` and ``columns`` give the cell of each row of its table."""

    def __init__(self, shown: Selection, x: str, y: str) -> None:
        self.x_values, self.y_values = shown.values_of(x), shown.values_of(y)
        self.columns, self.rows = shown.positions_of(x), shown.positions_of(y)
        width, height = len(self.x_values), len(self.y_values)
        self.cells = np.full((height, width), np.nan)
        self.cells[self.rows, self.columns] = shown.table[shown.figure]
        self.fits_one_line = width <= 11 and height <= 20
        self.fits_two_lines = width <= 8 and height <= 14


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
    shown = Selection(result, value, where)
    x, y = _two_settings(shown, x, y)
    grid = _Grid(shown, x, y)

    ax = style.axes(ax, height=min(7.5, 2.2 + 0.36 * len(grid.y_values)))
    style.label(
        ax,
        figures.axis_label(shown.figure, result.within),
        x=figures.setting_label(x),
        y=figures.setting_label(y).removeprefix("states."),
        note=shown.note(_how_to_read(shown, grid, target)),
    )
    if not np.isfinite(grid.cells).any():
        return style.say(ax, f"{shown.figure} is unknown at every setting.")
    image = _colour_cells(ax, grid.cells, shown.figure)
    _label_cells(ax, image, shown, grid, target)
    name_values(ax.xaxis, grid.x_values)
    name_values(ax.yaxis, grid.y_values)
    return ax


def _two_settings(shown: Selection, x: str | None, y: str | None) -> tuple[str, str]:
    """Fill in the axes that were not given from the settings that vary, of which none may be left over."""
    shown.check_setting(x)
    shown.check_setting(y)
    rest = [name for name in shown.varying if name not in (x, y)]
    if x is None and rest:
        x = rest.pop(0)
    if y is None and rest:
        y = rest.pop(0)
    if x is None or y is None or x == y:
        raise ViewError("a heat map needs two settings that vary. For one, use plot.sweep.")
    if rest:
        raise ViewError(f"a heat map shows two settings, so fix {' and '.join(rest)} with where=.")
    return x, y


def _interval(shown: Selection) -> tuple[Array, Array]:
    return shown.table[f"{shown.figure}_low"].to_numpy(), shown.table[f"{shown.figure}_high"].to_numpy()


def _how_to_read(shown: Selection, grid: _Grid, target: float | None) -> str:
    """Say how wide the intervals are, since cells cannot show that, and what the marks in the cells mean."""
    estimates = shown.table[shown.figure]
    low, high = _interval(shown)
    margins = np.fmax(high - estimates, estimates - low)[np.isfinite(high - low)]
    text = ""
    if len(margins):
        text += f"95% intervals reach up to {figures.written(shown.figure, margins.max())} either way."
    if not grid.fits_two_lines and shown.fails_more().any():
        text += f" † {FAILS_MORE}."
    if not shown.table["stable"].all():
        text += " A star marks what does not settle."
    if target is not None:
        text += f" Boxed: the whole interval clears {target_text(shown.figure, target)}."
    return text


def _colour_cells(ax: Axes, cells: Array, figure: str) -> AxesImage:
    known = cells[np.isfinite(cells)]
    stretch = stretched_scale(known) if figure in RATES else None
    norm = FuncNorm(stretch, known.min(), known.max()) if stretch else Normalize(known.min(), known.max())
    # Bright is good, whichever way the figure runs.
    colours = colormaps["cividis" if figure in RATES else "cividis_r"].with_extremes(bad=PALE)
    image = ax.imshow(cells, cmap=colours, norm=norm, origin="lower", aspect="auto", interpolation="nearest")
    if known.min() < known.max():
        bar = ax.figure.colorbar(image, ax=ax, fraction=0.05, pad=0.02)
        figure_ticks(bar.ax.yaxis, figure, stretch)
    return image


def _label_cells(ax: Axes, image: AxesImage, shown: Selection, grid: _Grid, target: float | None) -> None:
    texts, boxes = _cell_texts(shown, grid), _clears(shown, target)
    for row, column, text, boxed in zip(grid.rows, grid.columns, texts, boxes, strict=True):
        if not (text or boxed):
            continue
        red, green, blue, _ = image.to_rgba(np.array([grid.cells[row, column]]))[0]
        ink = "white" if red + green + blue < 1.45 else "black"
        box = {"facecolor": "none", "edgecolor": ink, "boxstyle": "square,pad=0.2"} if boxed else None
        # Empty text would get no box.
        ax.text(column, row, text or " ", ha="center", va="center", fontsize=8, color=ink, bbox=box)


def _cell_texts(shown: Selection, grid: _Grid) -> list[str]:
    """Return what to write for each row of the table: as much as its cell has room for."""
    estimates = grid.cells[grid.rows, grid.columns]
    failure_rates = np.where(shown.fails_more(), 1 - shown.table["success_rate"], 0)
    texts = []
    for estimate, stable, failure_rate in zip(estimates, shown.table["stable"], failure_rates, strict=True):
        text = figures.written(shown.figure, estimate) if grid.fits_one_line else ""
        if not stable:
            text += "*"
        if failure_rate:
            text += f"\n{percent(failure_rate)} fail" if grid.fits_two_lines else "†"
        texts.append(text)
    return texts


def _clears(shown: Selection, target: float | None) -> Array:
    """Tell which rows have their whole interval on the good side of the target."""
    if target is None:
        return np.zeros(len(shown.table), bool)
    low, high = _interval(shown)
    if shown.figure not in RATES:
        return high <= target
    # A rate must clear it at the other end of the scenario's assumptions too.
    return np.asarray(np.fmin(low, shown.table.get(f"{shown.figure}_other_end_low", low)) >= target)
