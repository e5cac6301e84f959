"""Where an execution's time went: the chain of things that it was waiting for, from its end back to its start."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from fdlsim.common.errors import HistoryError
from fdlsim.common.wording import duration
from fdlsim.estimates.warmup import choose_warmup
from fdlsim.results.execution import UNTIMED, Execution
from fdlsim.results.nesting import TreeNode, trees
from fdlsim.results.record import Array, Part, Record
from fdlsim.results.results import Results
from fdlsim.results.summary import NotedTable
from fdlsim.runtime.journal import CONTINUED_AS_NEW, FAILED, RUNNING, SUCCEEDED, TIMED_OUT, Kind
from fdlsim.scenario.schema import ScenarioError

PARTS = ("queue", "work", "backoff", "wait", "lost", "overhead", "cold start", "throttled")

_MOST_IN_A_GROUP = 2000
_GROUPS = {"median": "typical executions", "slowest": "slowest"}
_WAITS = ("wait", "timer", "child")
_INFERRED = "There is no FDL flow, so what waited for what is inferred from times alone."
# Of things that end together: a failure is what ended the others, and what was aborted held nobody up.
_BLAME = {FAILED: 2, TIMED_OUT: 2, SUCCEEDED: 1}


class CriticalPath(NotedTable):
    """What ``critical_path`` returns."""


class WhySlow(NotedTable):
    """What ``why_slow`` returns. ``troubles`` has a sentence for each backlog that does not recover."""

    _metadata: ClassVar[list[str]] = [*NotedTable._metadata, "troubles"]
    troubles: tuple[str, ...] = ()


class Piece(NamedTuple):
    """A stretch of time that went on one of ``PARTS``."""

    state: str
    part: str
    start: float
    end: float
    source: TreeNode


def critical_path(execution: Execution) -> CriticalPath:
    """Return the seconds that each state added to one execution. They add up to its duration.

    Of branches or items that ran side by side, only the one that the flow was waiting for counts.

    Args:
        execution: One execution, such as ``results.slowest()``.

    Returns:
        A DataFrame with a row for each state, and these columns in seconds: ``queue``, waiting for a worker; ``work``,
        of attempts that succeeded; ``backoff``, between attempts; ``wait``, in a Wait state or for a callback that
        came; ``lost``, in an attempt that failed, timed out or was aborted; ``overhead``, for the service, the
        account's quota and gaps that nothing explains; ``cold start``, waiting for an instance of a function to
        start; ``throttled``, waiting for a rate limit, or to try again after one or a function had no room; and
        their ``total``.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> path = fs.critical_path(fs.run(orders.vary({"activities.Charge.duration": 7})))
        >>> round(path["work"]["Charge"].item(), 3)
        7.0
    """
    if not isinstance(execution, Execution):
        raise ScenarioError(f"critical_path takes one Execution, not {execution!r:.60}. For Results, use why_slow.")
    root = tree_of(execution)
    seconds: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for piece in chain(root):
        seconds[piece.state][piece.part].append(piece.end - piece.start)
    rows = [[math.fsum(own[part]) for part in PARTS] for own in seconds.values()]
    table = pd.DataFrame(rows, pd.Index(list(seconds), dtype=str, name="state"), list(PARTS), dtype=float)
    table["total"] = table.sum(axis=1)
    notes = [_INFERRED] if execution.flow is None else []
    if execution.status == RUNNING:
        notes.insert(0, f"It was still running. These are its first {duration(root.end - root.start)}.")
    return CriticalPath.of(table, notes)


def why_slow(results: Results, *, slowest: float = 0.01) -> WhySlow:
    """Say where the slowest executions spend more time than typical ones.

    Every finished arrival after the warm-up is ranked, since failures may be the slowest.

    Args:
        results: What ``simulate`` or ``read_history`` returned.
        slowest: The share of executions that count as slow, up to 0.5. As many around the median count as typical.

    Returns:
        A DataFrame with a row for each state and each column of ``critical_path``, the largest ``difference`` first.
        ``median`` and ``slowest`` are mean seconds, and each adds up to its group's mean duration.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.why_slow(fs.simulate(orders, 1000)).index[0]
        ('Charge', 'work')
    """
    if not isinstance(results, Results):
        raise ScenarioError(f"why_slow takes Results, not {results!r:.60}. For one Execution, use critical_path.")
    if not (isinstance(slowest, int | float) and 0 < slowest <= 0.5):
        raise ScenarioError(f"slowest: must be a share above 0 and at most 0.5, such as 0.01, not {slowest!r:.60}")
    sample = results.sample()
    warm = sample.started >= (warmup := choose_warmup(sample))
    finished = np.flatnonzero(warm & ~sample.running)
    ranked = finished[np.argsort(sample.duration[finished], kind="stable")]
    size = min(len(ranked), max(1, round(slowest * len(ranked))))
    groups = {"median": ranked[(len(ranked) - size) // 2 :][:size], "slowest": ranked[len(ranked) - size :]}

    means, notes = {}, []
    for name, group in groups.items():
        # Evenly spaced by rank, which keeps the mean close to the whole group's.
        taken = min(size, _MOST_IN_A_GROUP)
        chosen = group[((np.arange(taken) + 0.5) * size / max(taken, 1)).astype(int)]
        means[name] = _mean_seconds(_arrivals(results.record, chosen))
        if taken:
            notes.append(_group_note(name, sample.duration[chosen], sample.good[chosen], size, len(ranked)))
    if running := np.count_nonzero(warm & sample.running):
        notes.append(f"{running:,} were still running and are left out, though they may be the slowest of all.")
    if size and results.flow is None:
        notes.append(_INFERRED)
    if warmup:
        notes.append(f"Arrivals in the first {duration(warmup)} are a warm-up, and are left out.")

    keys = list(dict.fromkeys([*means["slowest"], *means["median"]]))
    index = pd.MultiIndex.from_tuples(keys, names=["state", "part"])
    table = pd.DataFrame({name: [own[key] for key in keys] for name, own in means.items()}, index, dtype=float)
    table["difference"] = table["slowest"] - table["median"]
    table = table.round(12) + 0.0  # no float error, and no -0
    table = table.sort_values("difference", ascending=False, kind="stable")
    found = WhySlow.of(table, notes or ["No execution finished."])
    found.troubles = tuple(results.troubles)
    return found


def _group_note(name: str, durations: Array, good: Array, size: int, finished: int) -> str:
    """Describe a group of ``size`` executions by those of them that were looked at."""
    least, most, mean = map(duration, (durations.min(), durations.max(), durations.mean()))
    count = f"{len(durations):,} spread over {size:,}" if len(durations) < size else f"{size:,}"
    note = f"The {_GROUPS[name]} are {count} of the {finished:,} that finished. "
    note += f"They took {mean}." if least == most else f"They took {least} to {most}, and {mean} on average."
    if failed := np.count_nonzero(~good):
        note += f" {failed:,} did not succeed."
    return note


def tree_of(execution: Execution) -> TreeNode:
    if not execution._timed:
        raise HistoryError(UNTIMED)
    return next(trees(execution.record))[1]


def _arrivals(record: Record, positions: Array) -> Record:
    """Return the rows of the arrivals at these positions among all arrivals, and of the runs that continue them."""
    rows = record.rows("executions")
    chosen = np.flatnonzero(rows["root"] == rows["execution"])[positions]
    replications, numbers = rows["replication"][chosen], rows["execution"][chosen]
    continues = record.by_site(lambda label: label.continues, bool)
    continued = record.by_note(lambda note: note.outcome == CONTINUED_AS_NEW, bool)

    def parts_of(replication: int) -> list[Part]:
        def wanted(runs: Array) -> Array:
            own = (runs["root"] == runs["execution"]) | continues[runs["site"]] | continued[runs["note"]]
            return own & np.isin(runs["root"], numbers[replications == replication])  # type: ignore[no-any-return]

        return record.only(replication, wanted).parts

    parts = [part for replication in np.unique(replications).tolist() or [0] for part in parts_of(replication)]
    return Record(parts, record.labels, record.notes)


def _mean_seconds(record: Record) -> defaultdict[tuple[str, str], float]:
    arrivals: dict[tuple[int, int], list[TreeNode]] = {}
    for arrival, run in trees(record):
        arrivals.setdefault(arrival, []).append(run)
    means: defaultdict[tuple[str, str], float] = defaultdict(float)
    for runs in arrivals.values():
        last = next((run for run in runs if run.label.continues), None)
        for piece in chain(replace(runs[0], end=last.end, inside=runs) if last else runs[0]):
            means[piece.state, piece.part] += (piece.end - piece.start) / len(arrivals)
    return means


def chain(node: TreeNode) -> list[Piece]:
    """Return the pieces of the critical path in order. They cover the node, with no gap and no overlap."""
    if not node.inside:
        return own_pieces(node)
    steps: list[list[Piece]] = []
    cursor, later = node.end, None
    lasting = [each for each in node.inside if each.end > each.start]
    # What ended last before something began is what let it begin: the state before, a backoff, or the item that gave up
    # its place under a Map's limit. On a tie the longer one was waited for all along.
    for each in sorted(lasting, key=lambda each: (-each.end, -_BLAME.get(each.note.outcome, 0), each.start)):
        if node.start <= each.start and each.end <= cursor:
            steps += [_gap(node, each.end, cursor, later), chain(each)]
            cursor, later = each.start, each
    steps.append(_gap(node, node.start, cursor, later))
    return [piece for step in reversed(steps) for piece in step]


def own_pieces(node: TreeNode) -> list[Piece]:
    """Split a node that has nothing inside it."""
    if node.kind != "attempt":
        return _gap(node, node.start, node.end, None)
    pieces, cursor = [], node.start
    for part, until in _stages(node):
        if until > cursor and cursor < node.end:
            pieces.append(Piece(node.label.state, part, cursor, min(until, node.end), node))
            cursor = until
    return pieces


def _stages(attempt: TreeNode) -> Iterator[tuple[str, float]]:
    """Yield what an attempt did in turn, and until when. A stage that it skipped ends in the past, or at NaN."""
    outcome = attempt.note.outcome
    if attempt.passage is not None:
        yield "throttled", attempt.passage.end
    if not math.isnan(attempt.started):
        yield "queue", attempt.started
    elif outcome not in (SUCCEEDED, FAILED):  # it never had a worker. For those two, a history may just not say when
        yield "queue", attempt.end
    yield from _platform_stages(attempt)
    if outcome not in (SUCCEEDED, RUNNING):
        yield "lost", attempt.end
        return
    yield "work", attempt.work_ended if attempt.work_ended < attempt.end else attempt.end
    yield "wait", attempt.end


def _platform_stages(attempt: TreeNode) -> Iterator[tuple[str, float]]:
    """Yield the stages before an attempt's last run on its function: cold starts, and the platform's own retries."""
    for request, following in zip_longest(attempt.requests, attempt.requests[1:]):
        yield "cold start", request.started
        if request.label.kind == Kind.REPEATED or math.isnan(request.started):
            yield "lost", request.end
            yield "throttled" if request.was_throttled else "backoff", following.start if following else attempt.end


def _gap(node: TreeNode, start: float, end: float, later: TreeNode | None) -> list[Piece]:
    """Name time that nothing inside a node accounts for. ``later`` is what followed it."""
    if not end > start:
        return []
    if node.kind == "backoff":
        part = "throttled" if node.follows_throttling else "backoff"
    elif later is not None and later.kind == "attempt" and later.label.attempt > 1:  # a history has no backoff rows
        part = "throttled" if later.follows_throttling else "backoff"
    else:
        part = "wait" if node.kind == "visit" and node.label.type.lower() in _WAITS else "overhead"
    state = "" if node.kind == "execution" else node.label.state
    unknown = node.kind == "execution" and not node.inside  # its history has no events
    return [Piece(state or ("(not recorded)" if unknown else "(between states)"), part, start, end, node)]
