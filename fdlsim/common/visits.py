"""A visit to a state, and an attempt of a task, whether they were simulated or read from a real history.

Their fields are public. A reader fills them in as events arrive, and also sets a few attributes that are not fields.
Those have class defaults, so they cost a simulation nothing, and they are left out of the copies that users get.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, ClassVar, Self

from fdlsim.common import values
from fdlsim.common.values import Json


class _Row(Sequence[Any]):
    """A dataclass that can be compared, unpacked, indexed and given to pandas as a named tuple is."""

    # Not fields. For a real history, `parent` is an attempt's visit, or the branch or iteration that a visit ran in.
    # A simulation has that in its journal's labels.
    parent: Any = None
    end_order: int = 0  # as `order`, for its end

    _fields: ClassVar[tuple[str, ...]]
    _read: ClassVar["attrgetter[tuple[Any, ...]]"]

    def __init_subclass__(cls) -> None:
        cls._fields = tuple(cls.__annotations__)
        cls._read = attrgetter(*cls._fields)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read(self))

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, position: int | slice) -> Any:
        return self._read(self)[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Row | tuple) and len(self) == len(other) and all(map(_same, self, other))

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self._read(self), strict=True))

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**(self._asdict() | changes))


def _same(first: object, second: object) -> bool:
    """Count NaN as equal to NaN, so that two runs of an unfinished execution are equal."""
    both_nan = isinstance(first, float) and isinstance(second, float) and math.isnan(first) and math.isnan(second)
    return both_nan or first == second


@dataclass(eq=False)
class Visit(_Row):
    """One visit to a state, as ``Execution.visits`` gives it. Times are in seconds.

    Attributes:
        state: The state's name.
        type: Its type, such as ``"Task"``.
        item: Its index in each Map around it, the outermost first.
        visit: Counts the visits to this state for this item, from 1.
        entered: When the state began.
        exited: When it ended, or NaN if it was still running.
        outcome: ``Succeeded``, ``Failed``, ``TimedOut``, ``Aborted`` or ``Running``. A caught error is ``Failed``.
        error: The error's code, or None.
        cause: The error's message.
        input: What the state was given.
        output: What it handed on, or None.
        rule: The Choice option taken or the Catch rule that caught, else -1.
        top_level: Whether it is outside every Parallel, Map and Choice.
        order: Sorts visits that were entered at one instant.

    Example:
        >>> import fdlsim as fs
        >>> visit = fs.run(fs.load_scenario("flows/order.scenario.yaml")).visits("Label")[0]
        >>> visit.outcome, visit.output
        ('Succeeded', {'label': 'L-1'})
    """

    state: str
    type: str = ""
    item: tuple[int, ...] = ()
    visit: int = 1
    entered: float = math.nan
    exited: float = math.nan
    outcome: str = "Running"
    error: str | None = None
    cause: str = ""
    input: Json = None
    output: Json = None
    rule: int = -1
    top_level: bool = True
    order: int = 0

    # Not fields: only CloudFlow's events tell these.
    overhead = 0.0  # seconds that the service itself took to get to this state's work
    idle = 0.0  # seconds with no task or branch open: a Wait's timer, or else more overhead

    @property
    def start(self) -> float:
        """``entered``, by the name that it has on every kind of row."""
        return self.entered

    @start.setter
    def start(self, time: float) -> None:
        self.entered = time

    @property
    def end(self) -> float:
        """``exited``, by the name that it has on every kind of row."""
        return self.exited

    @end.setter
    def end(self, time: float) -> None:
        self.exited = time

    def copy(self) -> "Visit":
        """Return a visit whose payloads can be changed without harm to this one."""
        copied = Visit(*self._read(self))
        copied.input, copied.output = values.copy(self.input), values.copy(self.output)
        return copied


@dataclass(eq=False)
class CallRecord(_Row):
    """One attempt of a task, as ``Execution.calls`` gives it. Times are in seconds, and NaN for what did not happen.

    Attributes:
        state: The task's name.
        item: Its index in each Map around it, the outermost first.
        visit: Counts the visits to this task for this item, from 1.
        attempt: Counts the attempts of one visit, from 1.
        input: The payload that the function or service received.
        parameters: The whole request.
        result: What the flow was given, and None unless it succeeded.
        outcome: ``Succeeded``, ``Failed``, ``TimedOut``, ``Aborted`` or ``Running``.
        error: The error's code, or None.
        cause: The error's message.
        timeout: Which limit it ran into, if any. ``"SCHEDULE_TO_CLOSE"`` is the Task's own ``Timeout``.
        took_effect: Whether its work was done, even if the flow never heard. None where a real history does not tell.
        scheduled: When the flow asked for it.
        started: When a worker took it.
        ended: When the flow stopped waiting for it.
        work_ended: When its worker was done, which may be after a timeout or before a callback.
        task_list: The pool of workers that it queued for.
        worker: The number of the worker that took it, or None where workers are unlimited.
        cold_start: Seconds that it waited for an instance of its function to start.
        throttled: Seconds that it waited for a rate limit, or for the platform to retry after throttling it.
        platform_retries: How often Function Compute ran an asynchronous call again.
        earlier_effects: How many of those runs before the last took effect.

    Example:
        >>> import fdlsim as fs
        >>> slow = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": fs.Activity(duration=6)})
        >>> first = fs.run(slow).calls("Quote")[0]
        >>> first.outcome, first.ended, first.work_ended, first.took_effect
        ('TimedOut', 4.0, 6.0, True)
    """

    state: str
    item: tuple[int, ...] = ()
    visit: int = 1
    attempt: int = 1
    input: Json = None
    parameters: Json = None
    result: Json = None
    outcome: str = "Running"
    error: str | None = None
    cause: str = ""
    timeout: str | None = None
    took_effect: bool | None = None
    scheduled: float = math.nan
    started: float = math.nan
    ended: float = math.nan
    work_ended: float = math.nan
    task_list: str = ""
    worker: int | None = None

    # Public, but not fields, since users unpack those.
    cold_start = 0.0
    throttled = 0.0
    platform_retries = 0
    earlier_effects = 0

    # Not fields: only a reader sets these.
    order = 0  # sorts attempts that were scheduled at one instant
    submitted = math.nan  # when it began to wait for a callback
    worker_name = ""

    @property
    def start(self) -> float:
        """``scheduled``, by the name that it has on every kind of row."""
        return self.scheduled

    @start.setter
    def start(self, time: float) -> None:
        self.scheduled = time

    @property
    def end(self) -> float:
        """``ended``, by the name that it has on every kind of row."""
        return self.ended

    @end.setter
    def end(self, time: float) -> None:
        self.ended = time

    def copy(self) -> "CallRecord":
        """Return an attempt whose payloads can be changed without harm to this one."""
        copied = CallRecord(*self._read(self))
        copied.input, copied.parameters, copied.result = values.copy([self.input, self.parameters, self.result])
        copied.cold_start, copied.throttled = self.cold_start, self.throttled
        copied.platform_retries, copied.earlier_effects = self.platform_retries, self.earlier_effects
        return copied
