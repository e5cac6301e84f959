"""Tables to CSV and Parquet files."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from fdlsim.common.errors import did_you_mean
from fdlsim.common.extras import require
from fdlsim.common.saving import FolderKind
from fdlsim.results.execution import Tables
from fdlsim.results.manifest import ExportedRun
from fdlsim.results.results import Results
from fdlsim.scenario.schema import ScenarioError

FORMATS = ("csv", "parquet")
FOLDER = FolderKind("tables", format=1, pattern=r"(executions|states|attempts|events|spans|decisions)\.(csv|parquet)")
# A spreadsheet runs a cell that begins with one of these. The apostrophe is among them so that the guard can be undone.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_tables(
    source: Tables, folder: str | os.PathLike[str], format: str, names: Iterable[str], *, overwrite: bool
) -> list[Path]:
    """Put tables and their manifest in place of those that the folder holds, and return the tables' paths."""
    names = list(dict.fromkeys([names] if isinstance(names, str) else names))
    files = file_names(names, format)
    FOLDER.check(Path(folder), files, overwrite=overwrite)
    contents = (table_content(_table(source, name), format) for name in names)
    details = {"run": ExportedRun.of(source).model_dump(mode="json") if isinstance(source, Results) else None}
    return FOLDER.write(Path(folder), zip(files, contents, strict=True), details, overwrite=overwrite)


def file_names(tables: Iterable[str], format: str) -> list[str]:
    """Return what the tables' files are called, or raise an error if they cannot be written in this format."""
    if format not in FORMATS:
        raise ScenarioError(f"format: must be csv or parquet, not {format!r}.{did_you_mean(format, FORMATS)}")
    if format == "parquet":
        require("pyarrow", "parquet")
    return [f"{name}.{format}" for name in tables]


def _table(source: Tables, name: str) -> pd.DataFrame:
    table = getattr(source, name) if name in dir(source) else None
    if not isinstance(table, pd.DataFrame):
        raise ScenarioError(f"tables: there is no table {name!r}.{did_you_mean(name, dir(source))}")
    return table


def table_content(table: pd.DataFrame, format: str) -> bytes:
    """Return a table as Parquet, or as CSV in which no name becomes a formula."""
    table = pd.DataFrame(table.reset_index() if table.index.name else table)
    if format == "parquet":
        return table.to_parquet(index=False)
    guarded = table.rename(columns=_as_text)
    for name, column in guarded.items():
        if not pd.api.types.is_numeric_dtype(column):
            guarded[name] = column.map(_as_text, na_action="ignore")
    # The byte order mark makes Excel read Chinese names rightly.
    return guarded.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
