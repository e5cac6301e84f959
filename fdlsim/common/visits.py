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
    """A visit to a state, with its payloads. Times are in seconds.

    Attributes:
        item: Its index in each Map around it, the outermost first.
        visit: Counts the visits to this state for this item, from 1.
        exited: NaN if it was still running.
        output: None unless it handed one on.
        rule: The Choice option taken or the Catch rule that caught, else -1.
        top_level: Whether it is outside every Parallel, Map and Choice.
        order: Sorts visits that were entered at one instant.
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
    """An attempt of a task, with its payloads. Times are in seconds, and NaN for what did not happen.

    Attributes:
        attempt: Counts the attempts of one visit, from 1.
        result: What the flow was given, and None unless it succeeded.
        timeout: Which limit it ran into, such as ``"SCHEDULE_TO_CLOSE"``.
        took_effect: Whether its work was done, even if the flow never heard. None where a real history does not tell.
        started: When a worker took it.
        ended: When the flow stopped waiting for it.
        work_ended: When its worker was done, which may be after a timeout or before a callback.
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
    cold_start = 0.0  # seconds that it waited for an instance of its function to start
    throttled = 0.0  # seconds that it waited for a rate limit, or for the platform to retry after throttling it
    platform_retries = 0  # how often Function Compute ran an asynchronous call again
    earlier_effects = 0  # how many of the runs before the last took effect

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
