"""What stands in for a task: how long it takes, what it returns, and how it goes wrong."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from fdlsim.common.values import Json
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.functions import FunctionCall
from fdlsim.scenario.distributions import Distribution, Duration, DurationLike, as_duration
from fdlsim.scenario.platform import FUNCTION_TIMED_OUT
from fdlsim.scenario.scales import as_scale
from fdlsim.scenario.schema import (
    EMPTY,
    Count,
    Fields,
    Integer,
    Name,
    Positive,
    PositiveSeconds,
    Probability,
    ScenarioError,
    Seconds,
    Spec,
    as_json,
    constructor,
    convert_each,
)

JsonValue = Annotated[Any, PlainValidator(as_json)]
JsonOrFunction = Annotated[Any, PlainValidator(lambda value: value if callable(value) else as_json(value))]
CallFunction = Callable[[Any], Any]  # a function of a Call, which is defined in a later layer

ANY_TASK = "*"
JOB_FAILED = "failed"

# Function Compute refused the request, so the function never ran. So does any service that throttles.
_REFUSALS = ("ResourceExhausted", "AccessDenied", "FunctionNotFound", "ServiceNotFound", "InvalidArgument")


def never_ran(code: str) -> bool:
    """Tell whether an error's code says that the work was never begun."""
    return "throttl" in code.lower() or (code.startswith("FC.") and code[3:] in _REFUSALS)


class Failure(Exception):
    """Raise this in a mock's function to fail the attempt with an error that the flow can retry or catch.

    Any other exception is taken for a bug in the mock, and is raised to you.

    Args:
        code: The error's code, which the ``Errors`` of a Retry or a Catch match.
        cause: The error's message.
        took_effect: Whether the work was done all the same, as when a card is charged and the reply is an error.

    Example:
        >>> import fdlsim as fs
        >>> def reserve(call):
        ...     if call.input["qty"] > 1:
        ...         raise fs.Failure("OutOfStock", "only one is left")
        ...     return {"held": True}
        >>> order = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.run(order.vary({"activities.Reserve.returns": reserve, "input.qty": 2})).end_state
        'SoldOut'
    """

    def __init__(self, code: str, cause: str = "", took_effect: bool = False) -> None:
        if not isinstance(code, str):
            raise TypeError(f"a Failure's code must be a string, not {code!r}")
        # The text of an enum's member or a NumPy string, since flows read the code as JSON.
        self.code, self.cause, self.took_effect = str.__str__(code), str(cause), bool(took_effect)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.cause, self.took_effect)


class Timeouts(Spec):
    """Further timeouts for each attempt of a task, which FDL itself cannot express. They are those of Amazon SWF.

    Each is seconds, or text such as ``"2min"``, and one that is left out never expires. Any expiry fails the attempt
    with ``FnF.TaskTimeout``. Work that has started goes on, unless its mock has ``stops_when_abandoned``.

    Args:
        schedule_to_start: How long the attempt may wait in the queue for a worker.
        start_to_close: How long it may take once a worker has it.
        schedule_to_close: How long it may take in all. The Task's own ``Timeout`` counts if that is shorter.
        heartbeat: How long its worker may stay silent. The mock's ``heartbeat_every`` says how often it reports.

    Example:
        >>> import fdlsim as fs
        >>> quote = fs.Activity(duration=3, timeouts=fs.Timeouts(start_to_close=2))
        >>> first = fs.run(fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": quote})).calls()[0]
        >>> first.error, first.ended
        ('FnF.TaskTimeout', 2.0)
    """

    schedule_to_start: Seconds | None = None
    start_to_close: Seconds | None = None
    schedule_to_close: Seconds | None = None
    heartbeat: Seconds | None = None

    @constructor
    def __init__(
        self,
        *,
        schedule_to_start: float | str | None = None,
        start_to_close: float | str | None = None,
        schedule_to_close: float | str | None = None,
        heartbeat: float | str | None = None,
    ) -> None: ...


class ErrorRate(Spec):
    """How often and how a task fails with one error. Use it in an Activity's ``errors``, in place of a probability.

    Args:
        probability: The chance that an attempt fails so: from 0 to 1, or text such as ``"5%"``.
        cause: The error's message.
        at_once: Whether it fails as the attempt starts, as a refusal does, and not after the work's duration.
        duration: How long an attempt takes to fail so, in seconds or as a distribution. Left out, it takes the
            Activity's own duration.
        took_effect: True if the work is done all the same, and False if it never is. If neither this nor the
            Activity says, a plain run takes False, while verdicts and property tests allow for both.
        persistent: Whether it is drawn once for each execution and Map item, so that a retry fails too, as it does
            with bad input. Left out, a plain run draws afresh for each attempt, and a verdict allows for both.

    Example:
        >>> import fdlsim as fs
        >>> quote = fs.Activity(duration=1, errors={"NoSuchProduct": fs.ErrorRate("10%", persistent=True)})
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": quote})
        >>> failed = fs.simulate(scenario, 10_000).executions["status"] == "Failed"
        >>> print(round(failed.mean(), 1))  # the flow's three retries are of no help
        0.1
    """

    positional = ("probability",)

    probability: Probability
    cause: str = ""
    at_once: bool = False
    duration: Duration | None = None
    took_effect: bool | None = None
    persistent: bool = False

    @constructor
    def __init__(
        self,
        probability: float | str,
        *,
        cause: str = "",
        at_once: bool = False,
        duration: "DurationLike | None" = None,
        took_effect: bool | None = None,
        persistent: bool = False,
    ) -> None: ...

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        if self.at_once and self.duration is not None:
            raise ValueError("at_once takes no time, so give only one of at_once and duration")
        return self


def _as_error_rate(value: object) -> object:
    return value if isinstance(value, ErrorRate | Mapping) else {"probability": value}


class Job(Spec):
    """A long job that the flow asks about until it has ended. Give it as the ``job`` of the task that asks.

    The job ends at a time that is drawn once, however often it is polled.

    Args:
        duration: How long the job takes: seconds, text such as ``"2min"``, or a distribution.
        started_by: The task whose work starts the job, or None if it starts with the execution.
        pending: What a poll returns until the job has ended.
        done: What a poll returns once it has succeeded.
        failed: What a poll returns once it has failed. It is needed only with ``failure_rate``.
        failure_rate: The chance that the job fails: from 0 to 1, or text such as ``"5%"``.

    Example:
        >>> import fdlsim as fs
        >>> job = fs.Job(started_by="Submit", duration=100, pending={"status": "running"}, done={"status": "done"})
        >>> scenario = fs.Scenario(
        ...     fs.load("flows/export.yaml"),
        ...     input={"pollInterval": 15},
        ...     activities={"Submit": fs.Activity(returns={"job": "J-1"}), "Poll": fs.Activity(job=job)},
        ... )
        >>> fs.run(scenario).duration  # the seventh poll is the first after 100 s
        105.0
    """

    duration: Duration
    started_by: Name | None
    pending: JsonValue
    done: JsonValue
    failed: JsonValue = None
    failure_rate: Probability = 0

    @constructor
    def __init__(
        self,
        *,
        duration: "DurationLike",
        started_by: str | None,
        pending: "Json",
        done: "Json",
        failed: "Json" = None,
        failure_rate: float | str = 0,
    ) -> None: ...

    @model_validator(mode="after")
    def _failure_has_an_answer(self) -> Self:
        if self.failure_rate and self.failed is None:
            raise ScenarioError([(("failed",), "is required beside failure_rate")])
        return self

    def course(self) -> "Activity":
        """Return the job as an activity, so that its length and its failure are drawn as an attempt's are."""
        return Activity(duration=self.duration, errors={JOB_FAILED: self.failure_rate})


class Weighted(Spec):
    """An entry of ``Activity.raw_results``. Weights are relative."""

    value: JsonValue
    weight: Positive = 1


class Observed(Spec):
    """What a fitted duration rests on, so that a run can say when it reaches beyond that.

    Attributes:
        finished: How many of the fitted ``attempts`` were seen to end.
        longest: The most seconds for which any attempt was followed.
        unseen: The estimated share of attempts that would still be at work by then.
        arrival_rate: Executions a second in the history.
        doubts: What the history shows, and the mock does not reproduce.
    """

    attempts: Count = 0
    finished: Count = 0
    longest: Seconds = 0
    unseen: Probability = 0
    arrival_rate: Positive | None = None
    doubts: tuple[str, ...] = ()


def _duration_or_function(value: Any) -> Any:
    return value if callable(value) and not hasattr(value, "ppf") else as_duration(value)


class Activity(Spec):
    """The mock of a task: how long it takes, what it returns, and how it goes wrong.

    Most mocks need only ``duration``, ``returns`` and ``errors``. Times are seconds, or text such as ``"200ms"``.
    Chances are from 0 to 1, or text such as ``"5%"``. A "function of the call" is given a ``Call``. Give at most one
    of ``returns``, ``raw_result``, ``raw_results``, ``job``, ``flow`` and ``process``.

    Args:
        duration: How long the work takes: a time, a distribution (``lognormal`` and its kin, or one of
            ``scipy.stats``), or a function of the call that returns seconds. For an asynchronous call that the flow
            does not wait for, this is the call and not the job.
        scale: Multiplies the duration. It is a number, an FDL expression such as ``"length($Input.lines)"``, or a
            function of the call.
        placeholder: Marks the mock as made up. It runs, but earns no verdict on a target. A new duration clears it.
        persistence: The chance that a retry takes as long as the first attempt did. At 0 a slow call is bad luck,
            and at 1 a slow input is slow every time. Left out, a plain run takes 0, and a verdict allows for both.
        idempotent: Whether doing the work twice is harmless, so that ``tune`` may repeat it more often.
        optional: Whether the flow may go on without the result, so that ``tune`` may give it up more often.
        undoes: The task whose work this one undoes, as a refund undoes a charge. ``review`` checks that it does.
        returns: What the function or service returns: JSON, or a function of the call, which may raise ``Failure``.
            It is wrapped as CloudFlow wraps it, so ``FC:InvokeFunction`` gives the flow ``{"Body": ...}``.
        raw_result: The result exactly as ``$Output`` sees it, with no wrapping: JSON, or a function of the call.
        raw_results: A list of ``{"value": ..., "weight": ...}``, from which each attempt's raw result is drawn.
        job: A ``Job`` that this task polls.
        flow: A child flow that this task starts. It runs on the same scenario's mocks, and ``duration`` and
            ``errors`` are those of starting it.
        process: A SimPy process that does the work: a generator function of the call, which returns the result.
        error: An error code with which every attempt fails, after ``duration``.
        cause: The message of ``error``.
        took_effect: Whether an attempt that fails by ``error`` or ``errors`` did its work all the same. Left out, a
            plain run takes it that it did not, and a verdict allows for both.
        errors: For each error code, the chance that an attempt fails with it, or an ``ErrorRate`` that says more.
        killed_after: The service's own time limit, which stops the work and fails the attempt. Left out, it has none.
        killed_error: The error code of an attempt that reaches ``killed_after``.
        cancellable: Whether the work stops when the flow aborts the task. A timeout still does not stop it.
        stops_when_abandoned: Whether both a timeout and an abort stop the work. Otherwise it goes on, keeps its
            worker busy, and takes effect.
        crash: The chance that the worker dies during the work, with no effect and no answer. Only a timeout notices.
        restart_after: The time until a worker that crashed is back.
        lost: The chance that the work takes effect, but its answer never comes.
        callback_delay: For a task that waits for a callback, the further wait after ``duration``. It is a time or a
            distribution, and keeps no worker busy.
        function: The function of Function Compute that it calls. Left out, the task's ``resourceArn`` tells.
        rate_limit: The name of the scenario's rate limit that each attempt must pass.
        task_list: The pool of workers that it queues for, which several tasks may share. Left out, the pool has the
            task's name. A pool is unlimited unless the scenario's ``workers`` gives its size.
        priority: Attempts with a higher number leave the queue first. Among equals, the oldest does.
        heartbeat_every: The time between its worker's signs of life. Left out, it sends none.
        timeouts: ``Timeouts`` beyond the Task's own.
        observed: What ``fit`` saw of the task, so that a run can say when it reaches beyond that.

    Raises:
        ScenarioError: With each argument that is wrong, and why.

    Example:
        >>> import fdlsim as fs
        >>> busy = fs.Activity(duration="500ms", error="Busy")
        >>> fine = fs.Activity(duration=2, returns={"price": 40})
        >>> execution = fs.run(fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": [busy, fine]}))
        >>> execution.status, execution.duration  # the flow waits 1 s before it retries
        ('Succeeded', 3.5)
    """

    alternatives = ("returns", "raw_result", "raw_results", "job", "flow", "process")

    duration: Annotated[Any, PlainValidator(_duration_or_function)] = 0.0
    scale: Annotated[Any, PlainValidator(as_scale)] = 1.0
    placeholder: bool = False
    persistence: Probability = 0
    idempotent: bool | None = None
    optional: bool = False
    undoes: Name | None = None

    returns: JsonOrFunction = Field(default_factory=dict)
    raw_result: JsonOrFunction = None
    raw_results: Annotated[tuple[Weighted, ...], Field(min_length=1)] | None = None
    job: Job | None = None
    flow: Flow | None = None
    process: Callable[..., Any] | None = None

    error: Name | None = None
    cause: str = ""
    took_effect: bool | None = None
    errors: dict[Name, Annotated[ErrorRate, BeforeValidator(_as_error_rate)]] = Field(default_factory=dict)
    killed_after: PositiveSeconds | None = None
    killed_error: Name = "Sim.Killed"
    cancellable: bool = False
    stops_when_abandoned: bool = False
    crash: Probability = 0
    restart_after: Seconds = 30
    lost: Probability = 0
    callback_delay: Duration = 0.0

    function: Name | None = None
    rate_limit: Name | None = None
    task_list: Name | None = None
    priority: Integer = 0
    heartbeat_every: PositiveSeconds | None = None
    timeouts: Timeouts | None = None

    observed: Observed | None = None

    @constructor
    def __init__(
        self,
        *,
        duration: "DurationLike | CallFunction" = 0,
        scale: "float | str | CallFunction" = 1,
        placeholder: bool = False,
        persistence: float | str = 0,
        idempotent: bool | None = None,
        optional: bool = False,
        undoes: str | None = None,
        returns: "Json | CallFunction" = EMPTY,
        raw_result: "Json | CallFunction" = None,
        raw_results: "Sequence[Weighted | Fields] | None" = None,
        job: "Job | Fields | None" = None,
        flow: "Flow | None" = None,
        process: "CallFunction | None" = None,
        error: str | None = None,
        cause: str = "",
        took_effect: bool | None = None,
        errors: "Mapping[str, float | str | ErrorRate | Fields]" = EMPTY,
        killed_after: float | str | None = None,
        killed_error: str = "Sim.Killed",
        cancellable: bool = False,
        stops_when_abandoned: bool = False,
        crash: float | str = 0,
        restart_after: float | str = 30,
        lost: float | str = 0,
        callback_delay: "DurationLike" = 0,
        function: str | None = None,
        rate_limit: str | None = None,
        task_list: str | None = None,
        priority: int = 0,
        heartbeat_every: float | str | None = None,
        timeouts: "Timeouts | Fields | None" = None,
        observed: "Observed | Fields | None" = None,
    ) -> None: ...

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed.

        Args:
            **changes: New values, by the names that ``Activity`` takes. None restores a field's default. A new
                ``duration`` is your own, so it drops ``observed`` and ``placeholder``.

        Example:
            >>> import fdlsim as fs
            >>> fs.Activity(duration=1, placeholder=True).replace(duration="200ms")
            Activity(duration=0.2)
        """
        dropped = {"observed": None, "placeholder": None} if "duration" in changes else {}
        return super().replace(**dropped | changes)

    @property
    def is_placeholder(self) -> bool:
        """Whether it is marked as made up, or was fitted to no attempts at all."""
        return self.placeholder or (self.observed is not None and not self.observed.attempts)

    @property
    def has_function(self) -> bool:
        return any(map(callable, (self.duration, self.scale, self.returns, self.raw_result, self.process)))

    @property
    def has_chance(self) -> bool:
        """Whether the scenario's own draws decide any part of an attempt."""
        drawn = isinstance(self.duration, Distribution) or isinstance(self.callback_delay, Distribution)
        job = self.job is not None and (isinstance(self.job.duration, Distribution) or self.job.failure_rate > 0)
        return bool(drawn or job or self.errors or self.crash or self.lost or self.raw_results)

    def call_of(self, written: FunctionCall | None) -> FunctionCall | None:
        """Return its task's call of a function, given the one that the flow has."""
        if self.function is None:
            return written
        return FunctionCall(self.function) if written is None else written._replace(function=self.function)

    def first_to_kill(self, function_timeout: float | None) -> tuple[float, str]:
        """Return the seconds after which its work is killed, by its own limit or its function's, and the error."""
        own, timeout = float(self.killed_after or math.inf), float(function_timeout or math.inf)
        return (own, self.killed_error) if own <= timeout else (timeout, FUNCTION_TIMED_OUT)

    def effect_of(self, code: str) -> bool | None:
        """Return whether an attempt that fails with this error did its work, or None if that is unstated."""
        rate = self.errors.get(code)
        if rate is not None and rate.took_effect is not None:
            return rate.took_effect
        if code != self.error and never_ran(code):
            return False
        return False if self.took_effect is None and never_ran(code) else self.took_effect

    @property
    def unsure_errors(self) -> list[str]:
        """The codes that it fails with, and that may or may not come after its work."""
        codes = [self.error] if self.error else [code for code, rate in self.errors.items() if rate.probability]
        return [code for code in codes if self.effect_of(code) is None]

    @property
    def varies(self) -> bool:
        """Whether one attempt can take longer than another."""
        own = [rate.duration for rate in self.errors.values() if rate.duration is not None]
        is_constant = all(isinstance(each, float) for each in (self.duration, self.callback_delay, *own))
        return not is_constant or self.process is not None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [
            name for name in self.alternatives if name in self.model_fields_set and getattr(self, name) is not None
        ]
        if len(given) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")
        if self.error and self.errors:
            raise ValueError("error fails every attempt, so errors would have no effect: give only one of them")
        if self.took_effect is not None and not (self.error or self.errors):
            raise ValueError("took_effect describes error or errors, and neither is given")
        if callable(self.duration) and any(rate.duration is not None for rate in self.errors.values()):
            raise ValueError("a function gives the duration of every attempt, so an error cannot have its own")
        total = math.fsum(rate.probability for rate in self.errors.values())
        if total > 1 + 1e-12:
            raise ScenarioError([(("errors",), f"the probabilities add up to {total:g}, which is more than 1")])
        return self


Script = tuple[Activity, ...]
MockLike = Activity | Fields | Sequence[Activity | Fields | None] | None  # what may be given for a task


def as_mock(value: object) -> Activity | Script:
    """Accept an Activity, its mapping, or a list of them, which is a script."""
    if not isinstance(value, list | tuple):
        return _as_activity(value)
    if not value:
        raise ValueError("a script needs at least one entry")
    return tuple(convert_each(_as_activity, value))


def as_script(mock: Activity | Script) -> Script:
    return mock if isinstance(mock, tuple) else (mock,)


def _as_activity(value: object) -> Activity:
    if isinstance(value, Activity):
        return value
    if value is None or isinstance(value, Mapping):
        return Activity(**{str(key): field for key, field in (value or {}).items()})
    hint = "Activity(returns=function)" if callable(value) else "{duration: 1, returns: {...}}"
    raise ValueError(f"must be an Activity, its fields, or a list of those, not {value!r:.60}. Try {hint}")
