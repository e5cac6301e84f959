"""A sweep as a heat map: a figure over two settings."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, Normalize
from matplotlib.image import AxesImage

from fdlsim.common.wording import percent
from fdlsim.results.record import Array
from fdlsim.studies.sweep import Sweep
from fdlsim.views import figures
from fdlsim.views.colours import PALE
from fdlsim.views.figures import RATES
from fdlsim.views.plots import style
from fdlsim.views.plots.selection import FAILS_MORE, Selection, Where
from fdlsim.views.plots.study_axes import (
    figure_label,
    figure_ticks,
    name_values,
    setting_title,
    stretched_scale,
    target_text,
)
from fdlsim.views.text import ViewError


class _Grid:
    """A selection laid out over two settings. ``rows`` and ``columns`` give the cell of each row of its table."""

    def __init__(self, shown: Selection, x: str, y: str) -> None:
        self.x_values, self.y_values = shown.values_of(x), shown.values_of(y)
        self.columns, self.rows = shown.positions_of(x), shown.positions_of(y)
        width, height = len(self.x_values), len(self.y_values)
        self.cells = np.full((height, width), np.nan)
        self.cells[self.rows, self.columns] = shown.table[shown.figure]
        self.fits_one_line = width <= 8 and height <= 20
        self.fits_two_lines = width <= 6 and height <= 14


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
    """Plot a figure over two settings, as a grid of coloured cells. Bright is good.

    Args:
        result: What ``fs.sweep`` returned.
        value: A row of the summary, such as ``"p99"``. If left out, the share on time, or else the share that succeed.
        x: The address of the setting along the bottom. The first that varies if left out.
        y: The address of the setting up the side. The next that varies if left out.
        where: Values at which to hold settings, as in ``{"workers.payments": 12}``.
        target: Box each cell whose whole 95% confidence interval clears this value. That is no verdict, which also
            allows for a stall of the workers and for the error of a fit: ask ``assess``.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> grid = {"states.Charge.Timeout": [3, 20], "states.Charge.Retry[0].MaxAttempts": [1, 3]}
        >>> ax = fs.plot.heatmap(fs.sweep(orders, grid, n=200, within=10))
        >>> ax.get_xlabel(), ax.get_ylabel()
        ("Charge's timeout", "Charge's retries")
    """
    shown = Selection(result, value, where)
    x, y = _two_settings(shown, x, y)
    grid = _Grid(shown, x, y)

    ax = style.axes(ax, height=min(7.5, 1.8 + 0.42 * len(grid.y_values)))
    style.label(
        ax,
        figure_label(shown.figure, result.within),
        x=setting_title(x),
        y=setting_title(y),
        note=shown.note(_how_to_read(shown, grid, target)),
    )
    if not np.isfinite(grid.cells).any():
        return style.say(ax, "It is unknown at every setting.")
    image = _colour_cells(ax, grid.cells, shown.figure)
    _label_cells(ax, image, shown, grid, target)
    name_values(ax.xaxis, x, grid.x_values)
    name_values(ax.yaxis, y, grid.y_values)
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
        reach = figures.written_change(shown.figure, margins.max()).removeprefix("+")
        text += f"Chance may have moved a cell by up to {reach} (95% confidence)." if margins.max() else ""
    if not grid.fits_two_lines and shown.fails_more().any():
        text += f" † {FAILS_MORE}."
    if not shown.table["stable"].all():
        text += " * The load does not settle."
    if target is not None:
        text += f" Boxed: clears {target_text(shown.figure, target)} even allowing for chance."
    return text.strip()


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
        ax.text(
            column,
            row,
            text or " ",
            ha="center",
            va="center",
            fontsize=10 if len(grid.x_values) <= 5 else 8,
            color=ink,
            bbox=box,
        )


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
