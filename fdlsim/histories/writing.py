"""``write_history``: executions as GetExecutionHistory would give them."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from fdlsim.common.errors import HistoryError
from fdlsim.common.saving import FolderKind, write_whole
from fdlsim.histories.history import History
from fdlsim.histories.times import cloudflow_time
from fdlsim.results.arrivals import arrival_counts, each_arrival
from fdlsim.results.events import derive_events
from fdlsim.results.execution import UNTIMED, Execution
from fdlsim.results.record import Record, pair_keys
from fdlsim.results.results import Results
from fdlsim.runtime.attempts import SCHEDULE_TO_CLOSE
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.runtime.journal import FAILED, RUNNING, STOPPED, SUCCEEDED, TIMED_OUT, Kind, Label

Reply = dict[str, Any]
FORMAT = 1
_FOLDER = FolderKind("histories", FORMAT, pattern=r"execution-[0-9]+\.json")
_START = datetime(2025, 1, 1, tzinfo=UTC)


def write_history(source: Results | Execution, path: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Write executions as CloudFlow's GetExecutionHistory would give them, with times to the millisecond.

    Child executions are other flows' histories, and are not written.

    Args:
        source: Results, or one Execution.
        path: A ``.json`` file, which takes one reply for an Execution or else a list of them; a ``.jsonl`` file, which
            takes one a line; or a folder, which takes a file for each execution.
        overwrite: Replace the file, or write into a folder that is not empty. The executions that were written there
            before are replaced whole or not at all, and other files are left alone.

    Returns:
        The files that were written.

    Raises:
        HistoryError: If the path is taken, or the executions ran on SWF.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> [file.name for file in fs.write_history(fs.simulate(orders, 2), "two-orders")]
        ['execution-0.json', 'execution-1.json']
    """
    target = Path(path)
    suffix = target.suffix.lower()
    if suffix in (".json", ".jsonl"):
        if os.path.lexists(target) and not overwrite:
            raise HistoryError(f"{target} exists already, and was left as it is. Give `overwrite=True` to replace it.")
    elif target.exists() and (not target.is_dir() or (any(target.iterdir()) and not overwrite)):
        raise HistoryError(
            f"{target} is not an empty folder. Name a new one, or a .json file, or give `overwrite=True`."
        )
    replies = (orjson.dumps({"FdlsimFormat": FORMAT} | reply, str) for reply in _replies(source))
    with seldom_collecting():
        if suffix not in (".json", ".jsonl"):
            files = ((f"execution-{number}.json", reply + b"\n") for number, reply in enumerate(replies))
            return _FOLDER.write(target, files, {}, overwrite=overwrite)
        if suffix == ".jsonl" or isinstance(source, Execution):
            content = b"".join(reply + b"\n" for reply in replies)
        else:
            content = b"[" + b",\n".join(replies) + b"]\n"
    target.parent.mkdir(parents=True, exist_ok=True)
    write_whole(target, content)
    return [target]


def _replies(source: Results | Execution) -> Iterator[Reply]:
    if not isinstance(source, Results | Execution):
        raise HistoryError(f"write_history takes Results or an Execution, then a path, not {source!r:.60}.")
    if _on_swf(source):
        raise HistoryError("these executions ran on SWF, which CloudFlow's events cannot tell of. Export their tables.")
    start = source.scenario.start if source.scenario else getattr(source, "start", None) or _START
    events = _Derived(source.record)
    if isinstance(source, Execution):
        yield _reply(source, f"execution-{source.number}", events, start)
        return
    counts = arrival_counts(source)
    if len(counts) > 1 and source.shared:
        raise HistoryError("these results have several replications, which would read back as one crowded world.")
    for replication, count in counts.items():
        for execution in each_arrival(source, replication, count):
            recorded = source.recorded[replication][execution.number] if isinstance(source, History) else None
            number = f"{replication}-{execution.number}" if len(counts) > 1 else execution.number
            name = recorded.name if recorded else f"execution-{number}"
            if recorded and recorded.source == "CloudFlow" and recorded.events:
                yield {"Name": name, "FlowName": recorded.flow, "Events": [each.fields for each in recorded.events]}
            else:
                yield _reply(execution, name, events, start)


def _on_swf(source: Results | Execution) -> bool:
    if isinstance(source, Results):
        return not source._on_cloudflow
    return source.flow is None and (source.scenario is not None or len(source.decisions) > 0)


class _Derived:
    """The events that a record's rows stand for, whatever events of its own it has stored."""

    def __init__(self, record: Record) -> None:
        self.record = record
        bare = Record([part._replace(events=()) for part in record.parts], record.labels, record.notes)
        self._columns, self._types = derive_events(bare)
        self._keys = pair_keys(self._columns["replication"], self._columns["execution"])

    def of(self, execution: Execution) -> Iterator[tuple[float, str, Label | None]]:
        key = execution.replication << 32 | execution.number
        own = slice(*self._keys.searchsorted([key, key + 1]))
        for time, kind, site in zip(
            *(self._columns[name][own].tolist() for name in ("time", "type", "site")), strict=True
        ):
            label = self.record.labels[site] if site >= 0 else None
            if label is None or label.kind != Kind.DECISION:
                yield time, self._types[kind], label


def _reply(execution: Execution, name: str, derived: _Derived, start: datetime) -> Reply:
    if execution.status not in (SUCCEEDED, FAILED, TIMED_OUT, STOPPED, RUNNING):
        raise HistoryError(f"{name} ended as {execution.status}, for which CloudFlow has no event.")
    if not execution._timed:
        raise HistoryError(f"{name}: {UNTIMED}")
    details, links = _Details(execution), _Links(nests=execution.flow is not None)
    events = [
        {
            "StepName": label.state if label else "",
            "Type": kind,
            "EventId": number,
            "ScheduleEventId": links.cause(number, kind, label),
            "EventDetail": orjson.dumps(details.of(kind, label)).decode(),
            "Time": cloudflow_time(start, time),
        }
        for number, (time, kind, label) in enumerate(derived.of(execution), 1)
    ]
    return {"Name": name, **({"FlowName": execution.flow.name} if execution.flow else {}), "Events": events}


class _Details:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.visits = {(each.state, each.item, each.visit): each for each in execution.visits()}
        self.calls = {(each.state, each.item, each.visit, each.attempt): each for each in execution.calls()}

    def of(self, kind: str, label: Label | None) -> dict[str, Any]:
        subject: Any = self.execution
        if label is not None and label.kind != Kind.STATE:
            return {"index": label.branch if label.kind == Kind.BRANCH else label.item[-1]}
        if label is not None and kind.startswith("Task"):
            subject = self.calls[label.state, label.item, label.visit, label.attempt]
        elif label is not None:
            subject = self.visits[label.state, label.item, label.visit]
        if kind in ("ExecutionStarted", "StepStarted", "TaskScheduled"):
            detail = {"input": subject.input}
        elif kind.endswith("Succeeded"):
            detail = {"output": subject.result if kind == "TaskSucceeded" else subject.output}
        elif kind.endswith(("Failed", "TimedOut", "Stopped")):
            detail = {"error": subject.error, "cause": subject.cause}
            if kind == "TaskTimedOut" and subject.timeout != SCHEDULE_TO_CLOSE:
                detail["timeout"] = subject.timeout
        else:
            detail = {}
        return {key: value for key, value in detail.items() if value is not None}


class _Links:
    """Finds the event that led to each event: the one before it in its own visit, branch or iteration."""

    def __init__(self, nests: bool) -> None:
        """Without ``nests``, parents are ignored: they may be guesses from times, which links would state as facts."""
        self.nests = nests
        # The id of the latest event of each:
        self.in_lane: dict[object, int] = {}  # the top level is None
        self.in_visit: dict[Label, int] = {}
        self.in_state: dict[object, int] = {}  # by name and item

    def cause(self, number: int, kind: str, label: Label | None) -> int:
        """Return the id of the event that led to this one, or 0. Events must be given in order."""
        if label is None:
            cause, self.in_lane[None] = self.in_lane.get(None, 0), number
        elif label.kind != Kind.STATE:
            lane = _lane_key(label)
            cause = self._in_container(label.parent) if kind.endswith("Entered") else self.in_lane.get(lane, 0)
            self.in_lane[lane] = number
        else:
            cause = self._cause_in_visit(number, kind, label)
        return cause

    def _in_container(self, container: Label | None) -> int:
        """Where a table has no row for the container, the top level stands in."""
        place = None if container is None else (container.state, container.item)
        return self.in_state.get(place, self.in_lane.get(None, 0))

    def _cause_in_visit(self, number: int, kind: str, label: Label) -> int:
        visit, lane = label._replace(attempt=1), label.parent if self.nests else None
        if kind != "StepEntered":
            cause = self.in_visit.get(visit, 0)
        elif lane is not None:
            # The first of a choice's steps has no event of its lane to follow.
            container = lane.parent if lane.kind == Kind.BRANCH else None
            cause = max(self.in_lane.get(_lane_key(lane), 0), self._in_container(container))
        elif label.item:
            raise HistoryError(f"{label.state!r} is inside a Map, which cannot be written without its flow.")
        else:
            cause = self.in_lane[None]
        self.in_visit[visit] = self.in_state[label.state, label.item] = number
        if kind == "StepExited":
            self.in_lane[_lane_key(lane)] = number
        return cause


def _lane_key(lane: Label | None) -> object:
    """Less than the whole label, so that a lane which a table lists and the one inferred from its visits agree."""
    if lane is None:
        return None
    return lane.state, lane.item, lane.branch if lane.kind == Kind.BRANCH else 0
