"""The ways in which one run can differ from the plain one. Each prints as the call that makes it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np

from fdlsim.common import values
from fdlsim.common.values import Json
from fdlsim.common.wording import duration
from fdlsim.histories.starts import hold_up, set_cold_start
from fdlsim.results.story import item_text
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.mocks import mock_of
from fdlsim.scenario.activities import JOB_FAILED, Failure, never_ran
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.schema import ScenarioError, as_json
from fdlsim.testing.deadlines import longest_delay, longest_work, platform_of, time_allowed, time_left
from fdlsim.testing.platform import earlier_runs

CAUSE = "injected by the test"

# A state, the index in each enclosing Map, and which call of it, from 1. A container and a job have call 0.
CallKey = tuple[str, tuple[int, ...], int]


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


_PLAIN_TYPES: Mapping[str, Callable[[Any], object]] = {
    "error": lambda code: Failure(code).code,
    "took_effect": bool,
    **dict.fromkeys(("seconds", "callback_delay", "cold_start", "late", "after"), _plain),
}


@dataclass(frozen=True, repr=False)
class Twist:
    """Something that happens to one attempt of ``state``.

    ``call`` counts that task's attempts for one ``item``, from 1, on through retries, visits and child executions.
    ``seconds``, ``callback_delay`` and ``cold_start`` replace the medians of its work, of the wait for its answer, and
    of the wait for an instance of its function.
    """

    is_fault: ClassVar[bool] = True

    state: str
    call: int = field(default=1, kw_only=True)
    item: Sequence[int] = field(default=(), kw_only=True)
    seconds: float | None = field(default=None, kw_only=True)
    callback_delay: float | None = field(default=None, kw_only=True)
    cold_start: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        # The compiled core takes only Python's own types, and NumPy's or an enum's members are easily given.
        for name, convert in _PLAIN_TYPES.items():
            if name in vars(self):
                object.__setattr__(self, name, convert(getattr(self, name)))

    @property
    def spot(self) -> CallKey:
        return self.state, tuple(self.item), self.call

    def at(self, spot: CallKey) -> Self:
        """Return the same, for another call or item."""
        if spot[2] == self.call and spot[1] == self.item:
            return self
        moved = object.__new__(type(self))  # `dataclasses.replace` would take a tenth of a whole run
        vars(moved).update(vars(self), item=spot[1], call=spot[2])
        return moved

    def applied(self, attempt: Attempt, plain: Plan) -> Plan:
        """Return what the attempt does in place of ``plain``."""
        if self.cold_start is not None:
            set_cold_start(attempt, self.cold_start)
        if self.seconds is not None:
            plain = plain._replace(duration=self.seconds)
        if self.callback_delay is not None:
            plain = plain._replace(callback_delay=self.callback_delay)
        return self.plan(attempt, plain)

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        """Return the same, given a plan that already has this twist's times."""
        raise NotImplementedError

    def told(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        call = f", call {self.call}," if self.call > 1 else ""
        clauses = [] if self.cold_start is None else [f"has a cold start of {duration(self.cold_start, 6)}"]
        clauses += [f"takes {duration(self.seconds, 6)}"] if self.seconds else []
        clauses += (
            [] if self.callback_delay is None else [f"is answered {duration(self.callback_delay, 6)} after its work"]
        )
        told = " and ".join(filter(None, [*clauses, self.told()])) or "takes no time"
        return f"{self.state}{item_text(tuple(self.item))}{call} {told}"

    def __repr__(self) -> str:
        given = [(each, getattr(self, each.name)) for each in fields(self) if each.repr]
        arguments = [repr(value) for each, value in given if each.default is MISSING]
        arguments += [f"{each.name}={value!r}" for each, value in given if each.default not in (MISSING, value)]
        return f"{type(self).__name__}({', '.join(arguments)})"


def _effect(took_effect: bool) -> str:
    return "after taking effect" if took_effect else "with no effect"


def _late_end(attempt: Attempt, deadline: float, late: float) -> float:
    """Return the seconds of work that ends ``late`` after a deadline, or as near to that as it can.

    Where its function's timeout would come first, the work is made to begin later, as far as the platform allows.
    """
    longest = longest_work(attempt)
    # A process takes its own time on top, so one that can be killed begins at the deadline.
    is_process = mock_of(attempt).activity.process is not None and longest < math.inf
    wanted = deadline if is_process else deadline + late
    work = min(wanted, longest)
    if is_process and deadline >= longest:
        work = 0.0
    hold_up(attempt, min(wanted - work, longest_delay(attempt)))
    return work


@dataclass(frozen=True, repr=False)
class Takes(Twist):
    """An attempt's work takes a given time. This is no fault.

    Args:
        state: The task's name.
        seconds: How long it takes, or None for the mock's median.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Takes, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> round(reproduce(orders, Takes("Charge", 8)).duration, 1)
        8.7
    """

    is_fault: ClassVar[bool] = False

    seconds: float | None = field()

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        return plain

    def told(self) -> str:
        return ""


@dataclass(frozen=True, repr=False)
class Overruns(Takes):
    """An attempt's work takes longer than its timeout. This is ``Takes``, counted as a fault.

    Args:
        state: The task's name.
        seconds: How long it takes.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Overruns, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> [call.outcome for call in reproduce(orders, Overruns("Charge", 25)).calls("Charge")]
        ['TimedOut', 'Succeeded']
    """

    is_fault: ClassVar[bool] = True

    def told(self) -> str:
        return "so runs out of time"


@dataclass(frozen=True, repr=False)
class Fails(Twist):
    """An attempt fails with an error.

    Args:
        state: The task's name.
        error: The error's code.
        took_effect: Whether the work was done all the same.
        at_once: Whether it fails with no delay. Left out, it takes its usual time.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Fails, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> reproduce(orders, Fails("Reserve", "OutOfStock")).end_state
        'SoldOut'
    """

    error: str
    took_effect: bool = field(default=False, kw_only=True)
    at_once: bool = field(default=False, kw_only=True)

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        platform = platform_of(attempt)
        if self.at_once and self.error in platform.refusals:
            set_cold_start(attempt, 0.0)
        elif platform.function and platform.is_async and self._ends_every_run(plain):
            hold_up(attempt, earlier_runs(platform.function, 0.0 if self.at_once else plain.duration))
        if self.at_once:
            return Plan(0.0, self.error, CAUSE, self.took_effect)
        return Plan(plain.duration, self.error, CAUSE, self.took_effect, callback_delay=plain.callback_delay)

    def _ends_every_run(self, plain: Plan) -> bool:
        """With no effect, it stands for the platform's retries too. After an effect, the platform really makes them."""
        return not (self.took_effect or self.error == plain.error or never_ran(self.error))

    def told(self) -> str:
        return f"fails with {self.error} {_effect(self.took_effect)}"


@dataclass(frozen=True, repr=False)
class TimesOut(Twist):
    """No answer comes by the task's timeout.

    Args:
        state: The task's name.
        took_effect: Whether the work was done all the same.
        late: How many seconds after the timeout the work takes effect, as far as its function's own timeout and
            its mock's ``killed_after`` allow. Left out, it does so in time.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import TimesOut, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> reproduce(orders, TimesOut("Charge", took_effect=True)).effects("Charge")
        2
    """

    took_effect: bool = field(default=False, kw_only=True)
    late: float = field(default=0, kw_only=True)

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        allowed = time_allowed(attempt)
        work = min(plain.duration, allowed, longest_work(attempt))
        stall = max(_late_end(attempt, allowed, self.late) - work, 0.0) if self.late else 0.0
        return Plan(work, takes_effect=self.took_effect, lost=True, stall=stall)

    def told(self) -> str:
        lands_late = self.took_effect and self.late
        return "times out, and takes effect later" if lands_late else f"times out {_effect(self.took_effect)}"


@dataclass(frozen=True, repr=False)
class Outlasts(Twist):
    """No answer comes by the whole flow's timeout.

    Args:
        state: The task's name.
        took_effect: Whether the work was done all the same.
        late: How many seconds after the timeout the work takes effect, as far as its function's own timeout and
            its mock's ``killed_after`` allow. Left out, it does so in time.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Outlasts, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> execution = reproduce(orders.vary({"flow.Timeout": 15}), Outlasts("Charge"))
        >>> execution.status, execution.duration
        ('TimedOut', 15.0)
    """

    took_effect: bool = field(default=False, kw_only=True)
    late: float = field(default=0, kw_only=True)

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        left = time_left(attempt)
        if left == math.inf:
            raise ScenarioError(f"{self!r}: the flow declares no timeout to outlast")
        if self.late:
            work = _late_end(attempt, left, self.late)
        else:  # heartbeats stop with the work, so a task that must send them works to the end
            work = left if time_allowed(attempt) < left else min(plain.duration, left)
        return plain._replace(
            duration=min(work, longest_work(attempt)), error=None, takes_effect=self.took_effect, lost=True
        )

    def told(self) -> str:
        how = ", and takes effect later" if self.took_effect and self.late else f" {_effect(self.took_effect)}"
        return f"outlasts the flow's timeout{how}"


@dataclass(frozen=True, repr=False)
class JustInTime(Twist):
    """The answer comes at the last moment that the task's, the flow's and the function's timeouts allow.

    Args:
        state: The task's name.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import JustInTime, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> execution = reproduce(orders, JustInTime("Charge"))
        >>> execution.end_state, round(execution.duration, 1)
        ('Shipped', 20.7)
    """

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        left = time_left(attempt)
        if plain.callback_delay and (allowed := min(time_allowed(attempt), left)) < math.inf:
            work = min(plain.duration, allowed)
            return plain._replace(duration=work, callback_delay=allowed - work)
        limit = min(time_allowed(attempt, beating=True), longest_work(attempt), left)
        return plain if limit == math.inf else plain._replace(duration=limit)

    def told(self) -> str:
        return "answers just in time"


@dataclass(frozen=True, repr=False)
class Crashes(Twist):
    """The worker dies, and never answers.

    Args:
        state: The task's name.
        took_effect: Whether the work was done all the same.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Crashes, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> [call.outcome for call in reproduce(orders, Crashes("Charge")).calls("Charge")]
        ['TimedOut', 'Succeeded']
    """

    took_effect: bool = field(default=False, kw_only=True)

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        return Plan(plain.duration, takes_effect=self.took_effect, crashes=True)

    def told(self) -> str:
        return f"loses its worker {_effect(self.took_effect)}"


@dataclass(frozen=True, repr=False)
class LosesAnswer(Twist):
    """The work is done, but its answer or callback never arrives.

    Args:
        state: The task's name.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import LosesAnswer, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> reproduce(orders, LosesAnswer("Charge")).effects("Charge")
        2
    """

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        return plain._replace(lost=True)

    def told(self) -> str:
        return "does its work, but the answer is lost"


@dataclass(frozen=True, repr=False)
class Returns(Twist):
    """An attempt gives a particular result. This is no fault.

    Args:
        state: The task's name.
        value: The JSON value, as a mock's ``returns`` would give it.
        raw: Whether it is given as a mock's ``raw_result`` is, with nothing wrapped round it.
        edits: Set by a search, for its own use.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Returns, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> reproduce(orders, Returns("Ship", {"parcel": "P-9"})).output
        {'shipped': True, 'parcel': 'P-9'}
    """

    is_fault: ClassVar[bool] = False

    value: Json
    raw: bool = field(default=False, kw_only=True)
    # Which of the task's edits made the value, so that a search can add another.
    edits: tuple[int, ...] = field(default=(), kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            object.__setattr__(self, "value", as_json(self.value))
        except ValueError as error:
            raise ScenarioError(f"a result of {self.state!r} is {error}: {self.value!r:.80}") from None

    def plan(self, attempt: Attempt, plain: Plan) -> Plan:
        if self.raw:
            return plain._replace(raw_result=(self.value,))
        return plain._replace(returns=(self.value,), raw_result=None)

    def told(self) -> str:
        return f"returns {values.show(self.value)}"


@dataclass(frozen=True, repr=False)
class Stuck(Returns):
    """An attempt gives a result, and so does every later one, like a poll whose answer never changes.

    Args:
        state: The task's name.
        value: The JSON value, as a mock's ``returns`` would give it.
        raw: Whether it is given as a mock's ``raw_result`` is, with nothing wrapped round it.
        edits: Set by a search, for its own use.
        call: Which of the task's attempts, from 1, counting on through retries and visits.
        item: The index in each enclosing Map, as in ``[3]``.
        seconds: How long the work takes. Left out, it is the mock's median.
        callback_delay, cold_start: The seconds of those waits. Left out, each is its median.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Stuck, reproduce
        >>> export = fs.load_scenario("flows/export.scenario.yaml")
        >>> reproduce(export, Stuck("Poll", {"status": "running"})).status
        'TimedOut'
    """

    is_fault: ClassVar[bool] = True

    def told(self) -> str:
        return f"keeps returning {values.show(self.value)}"


@dataclass(frozen=True, repr=False)
class JobEnds(Twist):
    """The job that a task polls ends at a given time, well or badly. This is no fault.

    Args:
        state: The name of the task that polls, whose mock has a ``job``.
        after: The seconds that the job takes. Left out, it is its median.
        failed: Whether the job fails.
        item: The index in each enclosing Map, as in ``[3]``.
        call, seconds, callback_delay, cold_start: Not used by this twist.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import JobEnds, reproduce
        >>> export = fs.load_scenario("flows/export.scenario.yaml")
        >>> reproduce(export, JobEnds("Poll", failed=True)).status
        'Failed'
    """

    is_fault: ClassVar[bool] = False

    call: int = field(default=0, kw_only=True)
    after: float | None = field(default=None, kw_only=True)
    failed: bool = field(default=False, kw_only=True)

    def course(self, plain: Plan) -> Plan:
        return Plan(plain.duration if self.after is None else self.after, JOB_FAILED if self.failed else None)

    def told(self) -> str:
        when = "" if self.after is None else f" after {duration(self.after, 6)}"
        return f"polls a job that {'fails' if self.failed else 'ends'}{when}"


@dataclass(frozen=True, repr=False)
class InOrder(Twist):
    """The branches of a Parallel, or the first items of a Map, start and finish in a given order. This is no fault.

    The tasks of all but the last are hurried, at every visit. Waits and retries take their usual time.

    Args:
        state: The name of the Parallel or Map.
        order: Each of the positions 0, 1, ... once.
        call, item, seconds, callback_delay, cold_start: Not used by this twist.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import InOrder, before, reproduce, verify
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> verify(reproduce(orders, InOrder("Prepare", [0, 1])), before("Charge", "Label"))
        >>> verify(reproduce(orders, InOrder("Prepare", [1, 0])), before("Label", "Charge"))
    """

    is_fault: ClassVar[bool] = False

    order: Sequence[int]
    call: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if sorted(self.order) != list(range(len(self.order))):
            raise ScenarioError(f"the order of {self.state!r} must hold each of 0, 1, ... once, not {self.order!r:.80}")

    def told(self) -> str:
        return f"runs its branches or items in the order {', '.join(map(str, self.order))}"


@dataclass(frozen=True, repr=False)
class Interleaved(Twist):
    """The tasks of a Parallel's branches, or of a Map's items, finish in given turns. This is no fault.

    Those tasks are hurried. Waits and retries take their usual time.

    Args:
        state: The name of the Parallel or Map.
        turns: ``[0, 1, 0]`` is a task of branch 0, then one of branch 1, then the next of branch 0.
        call, item, seconds, callback_delay, cold_start: Not used by this twist.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Interleaved, before, reproduce, verify
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> verify(reproduce(orders, Interleaved("Prepare", [0, 1])), before("Charge", "Label"))
    """

    is_fault: ClassVar[bool] = False

    turns: Sequence[int]
    call: int = field(default=0, kw_only=True)

    def told(self) -> str:
        return f"has its branches or items take turns, a task each, in the order {', '.join(map(str, self.turns))}"
