"""Which states, Choice options, Retry and Catch rules and timeouts some executions reached."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fdlsim.checks.durations import duration_bounds, task_timeout
from fdlsim.common.display import Shown
from fdlsim.common.errors import Place
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Choice, State, Task
from fdlsim.results.execution import Execution
from fdlsim.results.record import Record, Rows, pair_keys
from fdlsim.results.results import Results
from fdlsim.runtime.journal import SUCCEEDED, TIMED_OUT, Kind, Label, Note
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.deadlines import is_declared
from fdlsim.testing.platform import Platform

if TYPE_CHECKING:
    import pandas as pd

STATE, CHOICE, RETRY, CATCH, TIMEOUT = "state", "choice", "retry", "catch", "timeout"

Source = Execution | Results | Iterable[Execution | Results]


class Target(NamedTuple):
    """Something that a run can reach. ``position`` is that of the option or rule, and -1 for a state or timeout.

    The flow's own timeout has the empty name for its ``state``.
    """

    flow: str
    state: str
    kind: str
    position: int
    hits: int
    text: str
    place: Place | None

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


_visit_facts, _attempt_facts = attrgetter("state", "outcome", "rule"), attrgetter("state", "outcome")


class _Counts:
    """What happened in one flow, in the form that is quickest to count."""

    def __init__(self) -> None:
        self.visits: Counter[tuple[str, str, int]] = Counter()
        self.attempts: Counter[tuple[str, str]] = Counter()
        self.retries: Counter[tuple[str, int]] = Counter()
        self.timed_out = 0

    def hits(self) -> Counter[tuple[str, str, int]]:
        """Return the count for each state, kind and position."""
        hits = Counter({(state, RETRY, rule): count for (state, rule), count in self.retries.items()})
        for (state, outcome, rule), count in self.visits.items():
            hits[state, STATE, -1] += count
            hits[state, CHOICE if outcome == SUCCEEDED else CATCH, rule] += count
        for (state, outcome), count in self.attempts.items():
            hits[state, TIMEOUT, -1] += count * (outcome == TIMED_OUT)
        return hits


class Coverage(Shown):
    """Which states, Choice branches, Retry and Catch rules and timeouts some executions reached.

    Args:
        source: An Execution, Results, or any number of either. Left out, it starts empty, for ``add``.
        flow: The flow that they ran. Left out, it is that of the first.

    Attributes:
        flow: None for a Python decider, of which only tasks count.
        runs: How many executions were added, not counting their children.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Coverage, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> coverage = Coverage(reproduce(orders))
        >>> [target.state for target in coverage.missed if target.kind == "state"]
        ['Refund', 'Release', 'SoldOut', 'Cancelled']
    """

    def __init__(self, source: Source = (), flow: Flow | None = None) -> None:
        self.flow, self.runs = flow, 0
        self._scenario: Scenario | None = None
        self._counts: defaultdict[str, _Counts] = defaultdict(_Counts)  # by the name of a flow
        self.add(source)

    def add(self, source: Source) -> None:
        """Count more executions of the same flow.

        Args:
            source: An Execution, Results, or any number of either.

        Raises:
            ValueError: If they are of another flow.

        Example:
            >>> import fdlsim as fs
            >>> from fdlsim.testing import Coverage, Fails, reproduce
            >>> orders = fs.load_scenario("flows/order.scenario.yaml")
            >>> coverage = Coverage(reproduce(orders))
            >>> coverage.add(reproduce(orders, Fails("Ship", "NoCourier")))
            >>> [target.state for target in coverage.missed if target.kind == "state"]
            ['SoldOut']
        """
        if isinstance(source, Execution):
            self._adopt(source)
            self._count_execution(source)
            self.runs += 1
        elif isinstance(source, Results):
            self._adopt(source)
            self._count_record(source.record)
            self.runs += len(source)
        elif isinstance(source, Iterable) and not isinstance(source, str):
            for each in source:
                self.add(each)
        else:
            raise TypeError(f"coverage is of Executions or Results, not of {source!r:.60}")

    def _adopt(self, source: Execution | Results) -> None:
        flow = source.flow
        if flow is not self.flow and isinstance(flow, Flow):
            if self.flow is None:
                self.flow = flow
            elif flow.name != self.flow.name or flow.states.keys() != self.flow.states.keys():
                raise ValueError(f"this is the coverage of {self.flow!r}, so it cannot count a run of {flow!r}")
        if self._scenario is None:
            self._scenario = source.scenario

    def _count_execution(self, execution: Execution) -> None:
        flow = execution.flow or self.flow
        counts = self._counts[flow.name if flow else ""]
        counts.visits.update(map(_visit_facts, execution._visits))
        counts.attempts.update(map(_attempt_facts, execution._calls))
        counts.timed_out += execution.status == TIMED_OUT
        if execution.retries:
            counts.retries.update(execution.retries)
        for child in execution.children:
            self._count_execution(child)

    def _count_record(self, record: Record) -> None:
        for label, note, count in _tally(record, record.visits()):
            self._counts[label.flow].visits[label.state, note.outcome, note.rule] += count
        for label, note, count in _tally(record, record.rows("attempts", [Kind.STATE])):
            self._counts[label.flow].attempts[label.state, note.outcome] += count
        for label, note, count in _tally(record, record.rows("spans", [Kind.BACKOFF])):
            self._counts[label.flow].retries[label.state, note.rule] += count
        for label, note, count in _tally(record, record.rows("executions")):
            self._counts[label.flow].timed_out += count * (note.outcome == TIMED_OUT)

    @property
    def targets(self) -> list[Target]:
        """Everything that there is to reach, in the flow and then in the child flows of its scenario."""
        children = self._scenario.flows[1:] if self._scenario else ()
        return [*self._own(), *(each for flow in children if flow != self.flow for each in self._targets_of(flow))]

    @property
    def missed(self) -> list[Target]:
        """What was never reached, in child flows too."""
        return [target for target in self.targets if not target.hits]

    @property
    def share(self) -> float:
        """The share of ``targets`` that was reached, from 0 to 1."""
        return share_reached(self.targets)

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each target of ``flow`` itself: state, kind, index, hits and text."""
        import pandas as pd

        dtypes = {"state": "category", "kind": "category", "index": "int64", "hits": "int64", "text": "str"}
        return pd.DataFrame([target[1:6] for target in self._own()], columns=list(dtypes)).astype(dtypes)

    def _own(self) -> list[Target]:
        if self.flow is not None:
            return self._targets_of(self.flow)
        tasks = Counter(dict.fromkeys(self._scenario.requests if self._scenario else (), 0))
        for counts in self._counts.values():
            for (task, _), count in counts.attempts.items():
                tasks[task] += count
        return [Target("", task, STATE, -1, n, f"task {task!r}", None) for task, n in tasks.items()]

    def _targets_of(self, flow: Flow) -> list[Target]:
        found: dict[tuple[str, str, int], Target] = {}
        counted = self._counts[flow.name].hits()
        for state in flow.root.walk():
            for kind, position, text, place in _parts_of(state):
                key = state.name, kind, position
                hits = counted[key]
                if kind == CHOICE and not hits:
                    hits = _nested_visits(state, position, counted)
                if kind == TIMEOUT and not hits and not self._can_time_out(flow, state):
                    continue
                found.setdefault(key, Target(flow.name, *key, hits, text, place))
        timed_out = self._counts[flow.name].timed_out
        # A timeout that the flow's own limits keep out of reach would put full coverage out of reach too.
        if is_declared(flow.timeout) and (timed_out or duration_bounds(flow).worst >= flow.timeout):
            place = flow.place((flow.dialect.timeout_key,))
            found["", TIMEOUT, -1] = Target(flow.name, "", TIMEOUT, -1, timed_out, "the flow's timeout", place)
        return list(found.values())

    def _can_time_out(self, flow: Flow, task: State) -> bool:
        """A task's timeout never fires if its function is sure to answer sooner."""
        assert isinstance(task, Task)
        scenario = self._scenario if self._scenario and task.name in self._scenario.requests else Scenario(flow)
        return not task.request.timeout.constant or any(
            mock.crash
            or mock.lost
            or mock.timeouts
            or task_timeout(task) < Platform.of(scenario, task.name, mock).longest_attempt
            for mock in scenario.script(task.name) or [Activity()]
        )


def _nested_visits(state: State, position: int, hits: Counter[tuple[str, str, int]]) -> int:
    """Count the visits to an option's first nested step: a Choice whose steps fail does not say which it took."""
    nested = state.options[position].scope if isinstance(state, Choice) else None
    return hits[nested.start or "", STATE, -1] if nested else 0


def share_reached(targets: list[Target]) -> float:
    return sum(target.hits > 0 for target in targets) / max(len(targets), 1)


def percent(share: float) -> str:
    """Round down, so that nothing short of a threshold reads as meeting it."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"


def _parts_of(state: State) -> Iterator[tuple[str, int, str, Place]]:
    name = repr(state.name)
    yield STATE, -1, f"{state.type} {name}", state.place
    for position, option in enumerate(state.options if isinstance(state, Choice) else ()):
        way = f"branch {option.text!r}" if option.condition else "default"
        yield CHOICE, position, f"the {way} of {name}", option.place
    for kind, rules in ((RETRY, state.retry), (CATCH, state.catch)):
        for position, rule in enumerate(rules):
            if getattr(rule, "max_retries", 1):  # a rule that only forbids retries leaves no trace
                yield kind, position, f"the {kind.title()} of {', '.join(rule.errors)} in {name}", rule.place
    if isinstance(state, Task) and (task_timeout(state) < math.inf or not state.request.timeout.constant):
        yield TIMEOUT, -1, f"the timeout of {name}", state.place


def _tally(record: Record, rows: Rows) -> Iterator[tuple[Label, Note, int]]:
    keys, counts = np.unique(pair_keys(rows["site"], rows["note"]), return_counts=True)
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        yield record.labels[key >> 32], record.notes[key & 0xFFFFFFFF], count
