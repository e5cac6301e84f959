"""DataFrames that show as an answer."""

from collections.abc import Iterable
from typing import ClassVar, Self

import pandas as pd

from fdlsim.common.display import Shown
from fdlsim.estimates import Summary


class NotedTable(Shown, pd.DataFrame):
    """A DataFrame that shows as an answer. One that is derived from it, or given other rows or columns, is plain.

    Attributes:
        notes: What must be said about it, a sentence each.
        other_end: The same table at the other end of what the scenario leaves unstated, or None if nothing is.
    """

    _metadata: ClassVar[list[str]] = ["notes", "other_end", "_labels"]
    notes: tuple[str, ...] = ()
    other_end: pd.DataFrame | None = None
    _labels: list[list[object]] | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, notes: Iterable[str]) -> Self:
        noted = cls(table)
        noted.notes = noted.attrs["notes"] = tuple(dict.fromkeys(notes))
        noted._labels = [list(axis) for axis in table.axes]
        return noted

    @property
    def _is_as_made(self) -> bool:
        return self._labels == [list(axis) for axis in self.axes]

    def __str__(self) -> str:
        return super().__str__() if self._is_as_made else "\n".join([str(pd.DataFrame(self)), *self.notes])

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self._is_as_made else None


class SummaryTable(NotedTable):
    """What ``summary`` returns: a row for each figure, with its ``estimate`` and 95% interval, ``low`` to ``high``.

    Attributes:
        within: The seconds that count as on time, or None.
        target: The share that the scenario's ``slo`` asks for in that time, or None.
        executions: How many arrivals the leading rate is of. A warm-up and the last few before ``until`` are left out.
        running: How many arrivals had not finished when the run ended.
        is_stable: False if the load does not settle, so that the figures describe this run only.
        facts: Those of the ``notes`` that tell what happened, rather than what was assumed.
        other_text: What is so at the other end, as a clause.
        doubt: A sentence if the mocks are made up, and otherwise empty.
    """

    _metadata: ClassVar[list[str]] = [
        *NotedTable._metadata,
        *("within", "target", "executions", "running", "is_stable", "facts", "other_text", "doubt"),
    ]
    within: float | None
    target: float | None
    executions: int
    running: int
    is_stable: bool
    facts: tuple[str, ...]
    other_text: str = ""
    doubt: str = ""


def table_of_estimates(summary: Summary) -> pd.DataFrame:
    rows = {name: (row.estimate, row.low, row.high) for name, row in summary.rows.items()}
    return pd.DataFrame.from_dict(rows, "index", float, ["estimate", "low", "high"])
