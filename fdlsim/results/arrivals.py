"""Every arrival of some Results in full, in time that is linear in their number."""

from collections import Counter
from collections.abc import Iterator

from fdlsim.results.execution import Execution
from fdlsim.results.results import Results


def arrival_counts(results: Results) -> Counter[int]:
    """Return how many arrivals each replication has."""
    counts: Counter[int] = Counter()
    for part in results.record.parts:
        counts[part.replication] += int((part.executions["root"] == part.executions["execution"]).sum())
    return +counts


def each_arrival(results: Results, replication: int, count: int) -> Iterator[Execution]:
    """Yield the first ``count`` arrivals of a replication."""
    rebuild = results._rebuild
    if hasattr(rebuild, "arrivals"):
        yield from rebuild.arrivals(replication, count)
    else:
        yield from (rebuild(number, replication) for number in range(count))


def all_arrivals(results: Results) -> Iterator[Execution]:
    for replication, count in arrival_counts(results).items():
        yield from each_arrival(results, replication, count)
