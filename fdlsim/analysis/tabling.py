"""Rows of settings and figures as a DataFrame, and as text."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from fdlsim.history.summary import number_text


def table_of(rows: Sequence[dict[str, Any]], addresses: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=None if rows else list(addresses))
    for address in addresses:
        values = [row[address] for row in rows]
        if None in values:  # pandas would make it NaN, and the whole numbers beside it floats
            table[address] = pd.Series(values, dtype=object)
    return table


def headline(rate: str) -> list[str]:
    """Return the columns to show where not all fit. Latency always comes with the success rate."""
    return [rate, f"{rate}_low", f"{rate}_high", "success_rate", "p50", "p99", "attempts", "repeated_effects", "cost"]


def table_text(table: pd.DataFrame, columns: Iterable[str], most_rows: int = 60) -> str:
    shown = table[[name for name in dict.fromkeys(columns) if name in table]]
    return shown.to_string(index=False, float_format=number_text, max_rows=most_rows) if len(shown) else "(no rows)"
