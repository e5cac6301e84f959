"""Tables to CSV and Parquet files."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from fdlsim.common.errors import did_you_mean
from fdlsim.common.extras import require
from fdlsim.common.saving import write_whole
from fdlsim.scenario.schema import ScenarioError

FORMATS = ("csv", "parquet")
# A spreadsheet runs a cell that begins with one of these. The apostrophe is among them so that the guard can be undone.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_tables(source: object, folder: str | os.PathLike[str], format: str, names: Iterable[str]) -> list[Path]:
    if format not in FORMATS:
        raise ScenarioError(f"format: must be csv or parquet, not {format!r}.{did_you_mean(format, FORMATS)}")
    tables = {Path(folder, f"{name}.{format}"): getattr(source, name) for name in names}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, table in tables.items():
        write_table(table, path)
    return list(tables)


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write Parquet if the name ends so, and otherwise CSV in which no name becomes a formula."""
    table = pd.DataFrame(table.reset_index() if table.index.name else table)
    if Path(path).suffix.lower() == ".parquet":
        require("pyarrow", "parquet")
        write_whole(path, table.to_parquet(index=False))
        return
    guarded = table.rename(columns=_as_text)
    for name, column in guarded.items():
        if not pd.api.types.is_numeric_dtype(column):
            guarded[name] = column.map(_as_text, na_action="ignore")
    # The byte order mark makes Excel read Chinese names rightly.
    write_whole(path, guarded.to_csv(index=False, lineterminator="\n").encode("utf-8-sig"))


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
