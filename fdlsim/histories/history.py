"""Recorded executions as the Results that a simulation would give."""

import copy
import math
import re
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.common.wording import counted
from fdlsim.estimates import Prices
from fdlsim.estimates.sample import QUANTILES
from fdlsim.fdl.flow import Flow
from fdlsim.histories.completing import complete, count_from
from fdlsim.histories.journaling import Untabled, record_of
from fdlsim.histories.model import Recorded, Remarks, known_end
from fdlsim.histories.parents import infer_parents
from fdlsim.results.ends import Outcomes
from fdlsim.results.execution import UNTIMED, Execution
from fdlsim.results.figures import Figures
from fdlsim.results.manifest import ExportedRun
from fdlsim.results.premises import Premises
from fdlsim.results.results import Good, Results
from fdlsim.runtime.journal import RUNNING, SUCCEEDED

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.results.summary import SummaryTable

VisitOrCall = TypeVar("VisitOrCall", Visit, CallRecord)


class History(Results):
    """The Results of executions that were read.

    Attributes:
        start: The calendar time of second 0, if the history has calendar times.
        notes: What could not be matched up.
        others: The executions that are not the flow's arrivals: those with none of its states, and background flows'.
        timed: Whether the duration of every execution is known.
        has_endings: Whether it tells how every execution began and ended, which attempts do only with their flow.
            If not, the summary has no rates.
    """

    def __init__(
        self,
        read: list[Recorded],
        flow: Flow | None,
        start: datetime | None,
        remarks: Remarks,
        run: ExportedRun | None = None,
    ) -> None:
        """``run`` is what the manifest says, if these are the tables of an export."""
        self._run, self._untabled = run, Untabled(run)
        background = [each for each in read if each.is_background]
        if len(background) == len(read):
            background = []
        elif background:
            read = [each for each in read if not each.is_background]
        foreign = _foreign(read, flow)
        for each in foreign:
            remarks.add("Executions with none of the flow's states, such as its children, were set aside", each.name)
        self.others = History([*foreign, *background], None, None, Remarks()) if foreign or background else None
        read = [each for each in read if each not in foreign]
        self.timed = all(each.timed for each in read)
        self.has_endings = all(each.has_ending for each in read)
        complete(read, flow, remarks, exported=run is not None)
        self.start = count_from(read, start or (run.start if run else None))
        infer_parents(read, flow)
        self.recorded: dict[int, list[Recorded]] = {}  # by replication, in order of number
        for each in sorted(read, key=lambda one: (one.replication, one.parent is not None, _rank(one))):
            self.recorded.setdefault(each.replication, []).append(each)
        self._numbers = {each: number for own in self.recorded.values() for number, each in enumerate(own)}
        super().__init__(
            record_of(self.recorded.values(), self._numbers, self._untabled, events=False),
            self._execution,
            flow=flow,
            shared=len({each.start for each in read if each.parent is None}) > 1,
            until=max(each.end for each in read) if any(each.status == RUNNING for each in read) else None,
            cautions=remarks,
        )
        self.warmup = 0.0 if self.shared else None  # every recorded execution counts
        if run is not None:
            self.shared, self.until, self.warmup = run.shared, run.until, run.warmup

    @cached_property
    def _premises(self) -> Premises:
        return self._run.premises if self._run else super()._premises

    @property
    def load_notes(self) -> list[str]:
        return list(self._run.load_notes) if self._run else super().load_notes

    @property
    def _summary_notes(self) -> tuple[str, ...]:
        return (*self._run.notes, *self.notes) if self._run else self.notes

    @property
    def _on_cloudflow(self) -> bool:
        if self._run:
            return self._run.premises.on_cloudflow
        return not any(each.source == "SWF" for each in self._numbers)

    def of(self, flow: Flow) -> "History":
        """Return the history without the executions that are not this flow's."""
        if not _foreign(list(self._numbers), flow):
            return self
        own = History(copy.deepcopy(list(self._numbers)), flow, self.start, Remarks(), self._run)
        own.notes = tuple(dict.fromkeys((*self.notes, *own.notes)))
        return own

    @cached_property
    def executions(self) -> "pd.DataFrame":
        """A row for each execution. Its ``ended`` and ``duration`` are NaN if the history does not tell them."""
        table: pd.DataFrame = self._tables().executions_table(self.record)
        if self.timed:
            return table
        known = np.array([each.timed for each in self._numbers], bool)
        return table.assign(ended=table["ended"].where(known), duration=table["duration"].where(known))

    @cached_property
    def events(self) -> "pd.DataFrame":
        """A row for each history event."""
        record = record_of(self.recorded.values(), self._numbers, self._untabled, events=True)
        return self._tables().events_table(record)  # type: ignore[no-any-return]

    def outcomes(self, figures: Figures, good: Good, prices: Prices | None) -> Outcomes:
        if not self.timed:
            raise HistoryError(UNTIMED)
        return super().outcomes(figures, good, prices)

    def summary(
        self, within: float | None = None, *, good: Good = None, prices: Prices | None = None
    ) -> "SummaryTable":
        laid_out = self
        if not self.timed:
            laid_out = copy.copy(self)
            laid_out.timed = True
        table = Results.summary(laid_out, within, good=good, prices=prices)
        by_time = ["cost"] if self.flow and self.flow.mode == "Express" else []
        unknown = [] if self.timed else ["on_time", "mean", *QUANTILES, *by_time]
        unknown += [] if self.has_endings else ["on_time", "success_rate"]
        table.loc[table.index.isin(unknown)] = math.nan
        return table

    def _size(self) -> str:
        return super()._size() if self.has_endings else f"{counted(len(self), 'execution')}, with unknown endings."

    @cached_property
    def names(self) -> "pd.Series[str]":
        """What the history calls each execution, row for row with ``executions``."""
        import pandas as pd

        return pd.Series([each.name for each in self._numbers], name="name", dtype=str)

    def _execution(self, number: int, replication: int) -> Execution:
        one = self.recorded[replication][number]
        return Execution(
            number=number,
            replication=replication,
            status=one.status,
            error=one.error,
            cause=None if one.status in (SUCCEEDED, RUNNING) else one.cause,
            started=one.start,
            ended=one.end if one.timed and one.status != RUNNING else math.nan,
            flow=self.flow if self.flow and self.flow.name == one.flow else None,
            _input=one.input,
            _output=one.output,
            _visits=[_as_given_out(visit) for visit in one.visits],
            _calls=[_as_given_out(call) for call in sorted(one.calls, key=attrgetter("scheduled", "order"))],
            _family=lambda: record_of([[one]], self._numbers, self._untabled, events=True),
        )


def _as_given_out(row: VisitOrCall) -> VisitOrCall:
    """Return a row with only its fields, and with no end if it is still running."""
    bare = row._replace()
    bare.end = known_end(row)
    if isinstance(bare, CallRecord):
        bare.cold_start = row.cold_start
    return bare


def natural(name: str) -> list[Any]:
    """Return a key under which page2 sorts before page10."""
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"(\d{1,18})", name))]


def _rank(one: Recorded) -> tuple[float, list[Any]]:
    return 0.0 if one.parent else one.start, natural(one.name)


def _foreign(read: list[Recorded], flow: Flow | None) -> dict[Recorded, None]:
    """Return the executions that stand alone and are not the flow's, unless none is the flow's."""
    if flow is None:
        return {}
    related = {one for each in read if each.parent for one in (each, each.parent)}
    found = dict.fromkeys(
        each
        for each in read
        if each.visits
        and each.flow != flow.name
        and each not in related
        and not any(visit.state in flow.states for visit in each.visits)
    )
    return found if len(found) < len(read) else {}
