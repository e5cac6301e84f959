"""One execution in full, payloads included."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from fdlsim.common import values
from fdlsim.common.addresses import parse_address
from fdlsim.common.display import Shown
from fdlsim.common.errors import did_you_mean
from fdlsim.common.values import Json
from fdlsim.common.visits import CallRecord, Visit
from fdlsim.results.record import Record
from fdlsim.results.story import timeline
from fdlsim.runtime.journal import RUNNING, SUCCEEDED, Kind
from fdlsim.scenario.schema import ScenarioError

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.fdl.flow import Flow
    from fdlsim.scenario.scenario import Scenario

UNTIMED = "attempts that have durations but no times do not tell how long an execution took. Add a started column."


class Tables(Shown):
    """The tables that an Execution and Results both have. Each is built on first use."""

    @property
    def record(self) -> Record:
        raise NotImplementedError

    @property
    def all_rows(self) -> Record:
        """The ``record``, and the rows of any background flows."""
        return self.record

    @cached_property
    def states(self) -> "pd.DataFrame":
        """A row for each visit to a state."""
        return self._tables().states_table(self.all_rows)  # type: ignore[no-any-return]

    @cached_property
    def attempts(self) -> "pd.DataFrame":
        """A row for each attempt of a task."""
        return self._tables().attempts_table(self.all_rows)  # type: ignore[no-any-return]

    @cached_property
    def events(self) -> "pd.DataFrame":
        """A row for each history event."""
        return self._tables().events_table(self.all_rows)  # type: ignore[no-any-return]

    @cached_property
    def decisions(self) -> "pd.DataFrame":
        """A row for each decision task, with the columns of ``attempts``. Empty while deciding is instant."""
        return self._tables().attempts_table(self.all_rows, Kind.DECISION)  # type: ignore[no-any-return]

    @cached_property
    def spans(self) -> "pd.DataFrame":
        """A row for each branch, iteration, backoff and wait for the account's quota."""
        return self._tables().spans_table(self.all_rows)  # type: ignore[no-any-return]

    @staticmethod
    def _tables() -> Any:
        from fdlsim.results import tables  # on first use, since it imports pandas

        return tables


@dataclass(eq=False, repr=False, kw_only=True)
class Execution(Tables):
    """What one execution did, as ``run`` and ``Results.execution`` return it. It prints as a timeline.

    Work that went on after a timeout has finished. Payloads are handed out as copies, and times are in seconds.

    Attributes:
        status: ``"Succeeded"``, ``"Failed"``, ``"TimedOut"``, ``"Stopped"`` or ``"Running"``.
        error: The code, unless it succeeded.
        ended: NaN if it was still running, or if its history has no times.
        store: What its mocks left in ``call.store``.
        retries: The state and the position of the Retry rule, for each retry.
        children: The executions that it started.
        notes: From ``run``, the guesses that it depended on, and the settings that had no effect.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> execution = fs.run(orders.vary({"states.Charge.Timeout": 1}))  # the first attempt takes 1.14 s
        >>> [call.outcome for call in execution.calls("Charge")], execution.effects("Charge")
        (['TimedOut', 'Succeeded'], 2)
    """

    number: int
    replication: int
    status: str
    error: str | None
    cause: str | None
    started: float
    ended: float
    flow: "Flow | None" = None
    scenario: "Scenario | None" = None
    store: dict[Any, Any] = field(default_factory=dict)
    retries: Sequence[tuple[str, int]] = ()
    children: Sequence["Execution"] = ()
    notes: Sequence[str] = ()

    _input: Json
    _output: Json
    _visits: Sequence[Visit]  # in order of entry
    _calls: Sequence[CallRecord]  # in order of scheduling
    _family: Callable[[], Record]  # holds at least this execution's rows

    @cached_property
    def record(self) -> Record:
        return self._family().only(self.replication, lambda rows: rows["execution"] == self.number)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"record": self.record, "_family": None}  # a closure would not pickle

    @cached_property
    def input(self) -> Json:
        """What it was started with."""
        return values.copy(self._input)

    @cached_property
    def output(self) -> Json:
        """None unless it succeeded."""
        return values.copy(self._output)

    @property
    def duration(self) -> float:
        """Seconds from its start to its end. NaN if it was still running."""
        return self.ended - self.started

    @property
    def _timed(self) -> bool:
        return self.status == RUNNING or not math.isnan(self.ended)

    @property
    def succeeded(self) -> bool:
        """Whether its status is Succeeded, whichever state it ended in."""
        return self.status == SUCCEEDED

    @property
    def path(self) -> list[str]:
        """The top-level states that it entered, in order."""
        return [visit.state for visit in self._visits if visit.top_level]

    @property
    def end_state(self) -> str | None:
        """The last top-level state that it entered."""
        return next((visit.state for visit in reversed(self._visits) if visit.top_level), None)

    @property
    def choices(self) -> frozenset[tuple[str, str | None]]:
        """Each Choice that it passed, with each state that it entered next."""
        following = zip(self._visits, [*(visit.state for visit in self._visits[1:]), None], strict=False)
        return frozenset((visit.state, after) for visit, after in following if visit.type.lower() == "choice")

    def visits(self, state: str | None = None) -> list[Visit]:
        """Return each visit to a state, or to any, with its input and output."""
        return [visit.copy() for visit in self._of_state(self._visits, state, tasks_only=False)]

    def calls(self, state: str | None = None) -> list[CallRecord]:
        """Return each attempt of a task, or of any, with its input, result and times."""
        return [call.copy() for call in self._of_state(self._calls, state, tasks_only=True)]

    @overload
    def effects(self, state: str, *, unknown: bool | None = None) -> int: ...
    @overload
    def effects(
        self, state: str, *, key: str | Callable[[CallRecord], Any], unknown: bool | None = None
    ) -> Counter[Any]: ...
    def effects(
        self, state: str, *, key: str | Callable[[CallRecord], Any] | None = None, unknown: bool | None = None
    ) -> int | Counter[Any]:
        """Return how many attempts of a task took effect, whether or not the flow heard of it.

        With ``key``, return a count for each key. That is a field of the task's input, such as ``"order.id"``, or a
        function of the call.

        A real history does not tell whether an attempt that was cut off took effect. If there is one, ``unknown`` must
        say whether to count it.
        """
        calls = self._of_state(self._calls, state, tasks_only=True) if key is None else self.calls(state)
        if unknown is None and (doubtful := sum(call.took_effect is None for call in calls)):
            raise ScenarioError(
                f"the history does not tell whether {doubtful} of the {len(calls)} attempts of {state!r} took effect. "
                "Give unknown=True to count them, or unknown=False to leave them out."
            )
        done = [call for call in calls if call.took_effect or (unknown and call.took_effect is None)]
        done += [call for call in calls for _ in range(call.earlier_effects)]
        if key is None:
            return len(done)
        return Counter(key_of(call, key) for call in done)

    def timeline(self, most_lines: int = 60) -> str:
        """Return what happened as text: each line has a start, an end, and a state or attempt."""
        return timeline(self._visits, self._calls, most_lines, on_swf=self.flow is None and not self._visits)

    def _of_state(self, rows: Sequence[Any], state: str | None, tasks_only: bool) -> Sequence[Any]:
        if state is None:
            return rows
        found = [row for row in rows if row.state == state]
        # A misspelt name must not pass for a task that was never called.
        if not found and self.flow is not None:
            known: Collection[str] = self.flow.requests if tasks_only else self.flow.states
            if state not in known:
                noun = "task" if tasks_only else "state"
                raise ScenarioError(f"flow {self.flow.name!r} has no {noun} {state!r}.{did_you_mean(state, known)}")
        elif not found and tasks_only and self.scenario is not None and state not in self.scenario.requests:
            raise ScenarioError(f"there is no task {state!r}.{did_you_mean(state, self.scenario.requests)}")
        return found

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # or IPython and Hypothesis would print every field

    def __repr__(self) -> str:
        when = f"since {self.started:g} s" if math.isnan(self.ended) else f"after {self.duration:.6g} s"
        when = when if self._timed else "after an unknown time"
        error = f" with {self.error}" if self.error else ""
        path = self.path
        shown = path if len(path) <= 12 else [*path[:6], f"({len(path) - 11} more)", *path[-5:]]
        return f"<Execution {self.number}: {self.status}{error} {when}; {' > '.join(shown)}>"


def family_of(execution: Execution) -> Iterator[Execution]:
    """Yield an execution and all its descendants."""
    yield execution
    for child in execution.children:
        yield from family_of(child)


def key_of(call: CallRecord, key: str | Callable[[CallRecord], Any]) -> Any:
    """Return a field of the call's input, or what a function makes of the call, in a form that can be counted."""
    value = key(call._replace(input=values.copy(call.input))) if callable(key) else _field(call, key)
    return values.encode(value).decode() if isinstance(value, dict | list) else value


def _field(call: CallRecord, address: str) -> Json:
    value = call.input
    try:
        for step in (address,) if isinstance(value, dict) and address in value else parse_address(address):
            value = value[step]
    except (LookupError, TypeError, ValueError):
        raise ScenarioError(
            f"the input of {call.state!r} has no field {address!r}: it is {call.input!r:.200}"
        ) from None
    return value
