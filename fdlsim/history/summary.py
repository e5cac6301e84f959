"""A DataFrame that shows what must be said about it."""

import html
import math
from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd


class NotedTable(pd.DataFrame):
    """A DataFrame with ``notes``: plain sentences that are shown under it. Anything derived from it is plain."""

    _metadata: ClassVar[list[str]] = ["notes"]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: pd.DataFrame, notes: Iterable[str]) -> Any:
        noted = cls(table)
        noted.notes = noted.attrs["notes"] = tuple(dict.fromkeys(notes))
        return noted

    def __repr__(self) -> str:
        return "\n".join([self.to_string(float_format=number_text), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        # MathJax would take text between two dollar signs for a formula.
        table = self.to_html(float_format=number_text)
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{f"<ul>{notes}</ul>" if notes else ""}</div>'


def number_text(number: float) -> str:
    """Write four significant digits, or as many more as keep a rate just short of 1 from reading as 1."""
    digits = 2 - math.floor(math.log10(1 - number)) if 0.99 < number < 1 else 4
    return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.{digits}g}"
