"""What stands in for a task: how long it takes, what it returns, and how it goes wrong."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from fdlsim.fdl.flow import Flow
from fdlsim.fdl.functions import FunctionCall
from fdlsim.scenario.distributions import Distribution, Duration, as_duration
from fdlsim.scenario.scales import as_scale
from fdlsim.scenario.schema import (
    Count,
    Integer,
    Name,
    Positive,
    PositiveSeconds,
    Probability,
    ScenarioError,
    Seconds,
    Spec,
    as_json,
    convert_each,
)

JsonValue = Annotated[Any, PlainValidator(as_json)]
JsonOrFunction = Annotated[Any, PlainValidator(lambda value: value if callable(value) else as_json(value))]


ANY_TASK = "*"
JOB_FAILED = "failed"

# Function Compute refused the request, so the function never ran. So does any service that throttles.
_REFUSALS = ("ResourceExhausted", "AccessDenied", "FunctionNotFound", "ServiceNotFound", "InvalidArgument")


def never_ran(code: str) -> bool:
    """Tell whether an error's code says that the work was never begun."""
    return "throttl" in code.lower() or (code.startswith("FC.") and code[3:] in _REFUSALS)


class Failure(Exception):
    """Raise this in a mock's function to fail the attempt with an error that the flow can retry or catch."""

    def __init__(self, code: str, cause: str = "", took_effect: bool = False) -> None:
        if not isinstance(code, str):
            raise TypeError(f"a Failure's code must be a string, not {code!r}")
        # The text of an enum's member or a NumPy string, since flows read the code as JSON.
        self.code, self.cause, self.took_effect = str.__str__(code), str(cause), bool(took_effect)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.cause, self.took_effect)


class Timeouts(Spec):
    """An attempt's four clocks, in seconds, as Amazon SWF defines them. Any expiry raises ``FnF.TaskTimeout``."""

    schedule_to_start: Seconds | None = None
    start_to_close: Seconds | None = None
    schedule_to_close: Seconds | None = None
    heartbeat: Seconds | None = None


class ErrorRate(Spec):
    """An entry of ``Activity.errors`` that says more than its probability.

    Attributes:
        at_once: It strikes as the attempt starts, not after ``duration``.
        duration: How long an attempt takes to fail so, if that is not the activity's own duration.
        took_effect: True if the work was done all the same. False promises that it never is. Left out, a plain run
            takes it as False, while verdicts and property tests allow for both.
        persistent: It is drawn once for each execution and item, so that such an input fails on every attempt.
    """

    positional = ("probability",)

    probability: Probability
    cause: str = ""
    at_once: bool = False
    duration: Duration | None = None
    took_effect: bool | None = None
    persistent: bool = False

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        if self.at_once and self.duration is not None:
            raise ValueError("at_once takes no time, so give only one of at_once and duration")
        return self


def _as_error_rate(value: object) -> object:
    return value if isinstance(value, ErrorRate | Mapping) else {"probability": value}


class Job(Spec):
    """A job that a task polls. It finishes at a time that is drawn once, however often it is polled.

    Attributes:
        started_by: The task whose work starts the job, or None if it starts with the execution.
        pending, done, failed: What a poll returns.
        failure_rate: The probability that the job ends as ``failed``.
    """

    duration: Duration
    started_by: Name | None
    pending: JsonValue
    done: JsonValue
    failed: JsonValue = None
    failure_rate: Probability = 0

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
    """The mock of a task. docs/scenarios.md describes each field."""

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

    def replace(self, **changes: Any) -> Self:
        """A new duration is the user's own, so it drops ``observed`` and ``placeholder``."""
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
