"""A DataFrame that shows what must be said about it."""

import html
import math
from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd

from fdlsim.estimates import Summary


class NotedTable(pd.DataFrame):
    """A DataFrame with ``notes``: plain sentences that are shown under it. Anything derived from it is plain.

    Attributes:
        other_end: The same table at the other end of what the scenario leaves unstated, or None if nothing is.
    """

    _metadata: ClassVar[list[str]] = ["notes", "other_end"]
    leading: ClassVar[str] = "estimate"  # the column of ``other_end`` that is shown beside this table's
    notes: tuple[str, ...] = ()
    other_end: pd.DataFrame | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, notes: Iterable[str]) -> Any:
        noted = cls(table)
        noted.notes = noted.attrs["notes"] = tuple(dict.fromkeys(notes))
        return noted

    def _shown(self) -> pd.DataFrame:
        table = pd.DataFrame(self)
        if self.other_end is not None:
            table["other_end"] = self.other_end[self.leading]
        return table

    def __repr__(self) -> str:
        return "\n".join([self._shown().to_string(float_format=number_text), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        # MathJax would take text between two dollar signs for a formula.
        table = self._shown().to_html(float_format=number_text)
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{f"<ul>{notes}</ul>" if notes else ""}</div>'


def table_of_estimates(summary: Summary) -> pd.DataFrame:
    rows = {name: (row.estimate, row.low, row.high) for name, row in summary.rows.items()}
    return pd.DataFrame.from_dict(rows, "index", float, ["estimate", "low", "high"])


def number_text(number: float) -> str:
    """Write four significant digits, or as many more as keep a rate just short of 1 from reading as 1."""
    digits = 2 - math.floor(math.log10(1 - number)) if 0.99 < number < 1 else 4
    return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.{digits}g}"
