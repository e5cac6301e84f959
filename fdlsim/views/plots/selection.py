"""The part of a sweep that a plot shows: one figure, in the rows that ``where`` leaves."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fdlsim.common.errors import did_you_mean
from fdlsim.common.wording import listed, percent
from fdlsim.results.record import Array
from fdlsim.studies.sweep import Sweep
from fdlsim.views.figures import LATENCIES, RATES, setting_name, setting_text
from fdlsim.views.text import ViewError, printable

Where = Mapping[str, Any] | None

FAILS_MORE = "fails more often than the best, by over 1 point"


class Selection:
    """Some rows of a sweep, and the figure to plot from them.

    Attributes:
        table: The rows that ``where`` leaves.
        figure: The name of a column, by default the sweep's own rate.
        varying: The settings that still have several values.
    """

    def __init__(self, result: Sweep, figure: str | None, where: Where) -> None:
        if not isinstance(result, Sweep):
            raise ViewError(f"this plot takes what fs.sweep returns, not {type(result).__name__}")
        if result.table.empty:
            raise ViewError("the sweep was interrupted before it finished any row")
        self._addresses = result.addresses
        self.figure = figure or result.rate
        _require_figure(result.table, self.figure)
        self.table = self._rows_where(result.table, where or {})
        self.varying = [name for name in result.addresses if len(self.values_of(name)) > 1]

    def _rows_where(self, table: pd.DataFrame, where: Mapping[str, Any]) -> pd.DataFrame:
        for name, wanted in where.items():
            self.check_setting(name)
            values = _distinct(table[name])
            if wanted not in values:
                tried = ", ".join(map(setting_text, values[:20]))
                raise ViewError(f"where: {name} was never {wanted!r}, only {tried}")
            table = table[[each == wanted for each in table[name]]]
        return table

    def check_setting(self, name: str | None) -> None:
        """Refuse a name that the sweep lacks. None passes, as it leaves the choice to the plot."""
        if name is not None and name not in self._addresses:
            raise ViewError(f"the sweep has no setting {name!r}. It has {', '.join(self._addresses)}.")

    def values_of(self, setting: str) -> list[Any]:
        """Return a setting's distinct values: numbers in order, then others as they were given."""
        return _distinct(self.table[setting])

    def positions_of(self, setting: str) -> list[int]:
        """Return, for each row, where its value of a setting comes in ``values_of``."""
        values = self.values_of(setting)
        return [values.index(each) for each in self.table[setting]]

    def fails_more(self) -> Array:
        """Tell which rows may look quick or cheap only because they fail."""
        if self.figure in RATES:
            return np.zeros(len(self.table), bool)
        rates = self.table["success_rate"]
        return np.asarray(rates < rates.max() - 0.01)

    def note(self, on_intervals: str) -> str:
        """Return the text under a plot's title: what is held fixed, ``on_intervals``, and what to be wary of."""
        table, sentences = self.table, []
        fixed = [
            f"{setting_name(name)} at {setting_text(self.values_of(name)[0], name)}"
            for name in self._addresses
            if name not in self.varying
        ]
        if fixed:
            sentences.append(f"With {printable(listed(fixed), 160)}.")
        if table[f"{self.figure}_high"].isna().all():
            sentences.append("There are no likely ranges.")
        elif on_intervals:
            sentences.append(on_intervals)
        if self.figure not in RATES and (lowest := table["success_rate"].min()) < 1:
            only = "Only successes are timed. " if self.figure in LATENCIES else ""
            sentences.append(f"{only}At worst, {percent(lowest)} succeed.")
        if unstable := int((~table["stable"]).sum()):
            sentences.append(f"{unstable} of {len(table)} do not settle, and may be far worse in a longer run.")
        if unknown := int((~np.isfinite(table[self.figure])).sum()):
            sentences.append(f"{unknown} of {len(table)} are unknown.")
        return " ".join(sentences)


def _require_figure(table: pd.DataFrame, figure: str) -> None:
    known = [name.removesuffix("_low") for name in table.columns if name.endswith("_low")]
    if figure not in known:
        raise ViewError(f"the sweep has no figure {figure!r}.{did_you_mean(figure, known)} It has {', '.join(known)}.")


def _distinct(column: "pd.Series[Any]") -> list[Any]:
    # Told apart by repr, since a setting's values need not be hashable.
    values = {repr(each): each for each in column}.values()
    return sorted(values, key=lambda each: (0, each) if is_number(each) else (1, 0))


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
