"""DataFrames as the tables of an answer."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pandas as pd

from fdlsim.common.wording import counted
from fdlsim.views.rendering.parts import Part, Table

Column = tuple[str, Callable[[Any], str]]  # its title, and how to write a value


def table_of(
    data: pd.DataFrame, columns: Mapping[str, Column], most: int | None = None, strong: Collection[int] = ()
) -> list[Part]:
    """Return the first rows of some columns, and how many rows were left out. What is unknown is left blank."""
    shown = data if most is None else data.head(most)
    rows = [
        ["" if is_nan(row[name]) else write(row[name]) for name, (_, write) in columns.items()]
        for row in records(shown)
    ]
    return [Table([title for title, _ in columns.values()], rows, strong), left_out(len(data) - len(shown))]


def left_out(rows: int) -> str | None:
    return f"Not shown: {counted(rows, 'more row')}." if rows > 0 else None


def records(data: pd.DataFrame) -> list[dict[Any, Any]]:
    return [dict(zip(data.columns, row, strict=True)) for row in data.itertuples(index=False, name=None)]


def is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)
