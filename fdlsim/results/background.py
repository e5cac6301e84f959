"""The rows of background flows, numbered after those of the scenario's own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fdlsim.results.execution import Execution
from fdlsim.results.record import Record


class Background(NamedTuple):
    """One background flow's executions, numbered from 0 in each replication."""

    record: Record
    rebuild: Callable[[int, int, int], Execution]  # is given a number, its replication, and what to add to numbers


class AllFlows:
    """One record of a scenario's own flow and its background flows.

    Attributes:
        own_counts: By replication, how many executions are the own flow's, children included. They come first.
    """

    def __init__(self, own: Record, background: Sequence[Background]) -> None:
        self._background = background
        self.own_counts = counts = own.counts()
        self._firsts: list[dict[int, int]] = []
        records = [own]
        for each in background:
            self._firsts.append(counts)
            records.append(each.record.shifted(counts))
            counts = {replication: counts[replication] + more for replication, more in each.record.counts().items()}
        self.record = Record.joined(records) if background else own

    def background_execution(self, number: int, replication: int) -> Execution:
        flow = sum(firsts[replication] <= number for firsts in self._firsts) - 1
        first = self._firsts[flow][replication]
        return self._background[flow].rebuild(number - first, replication, first)
