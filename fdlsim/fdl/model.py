"""The compiled form of a flow's states, the same for both dialects.

JSON values are never changed in place, so states, constants and executions share them freely.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fdlsim.common.errors import Place
from fdlsim.common.values import Json
from fdlsim.expressions.formula import Formula, Frame

Mode = Literal["Standard", "Express"]
TaskMode = Literal["RequestComplete", "WaitForSystemCallback", "WaitForCustomCallback"]

ANY_ERROR = "FnF.ALL"
TASK_TIMEOUT = "FnF.TaskTimeout"
FLOW_TIMEOUT = "FnF.Timeout"
LONGEST_EXECUTION: Mapping[Mode, float] = {"Standard": 365 * 86400.0, "Express": 300.0}


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule:
    errors: tuple[str, ...]
    place: Place

    def matches(self, code: str) -> bool:
        return code in self.errors or ANY_ERROR in self.errors


@dataclass(frozen=True, eq=False, kw_only=True)
class RetryRule(Rule):
    max_retries: int
    interval: float
    rate: float
    max_delay: float

    def delay_before(self, retry: int) -> float:
        """Return the seconds to wait before a retry, counting retries from 1."""
        try:
            delay = self.interval * self.rate ** (retry - 1)
        except OverflowError:
            return self.max_delay if self.interval else 0.0
        return delay if delay < self.max_delay else self.max_delay


@dataclass(frozen=True, eq=False, kw_only=True)
class CatchRule(Rule):
    next: str
    shape_output: Formula  # the state's output when this rule catches; the dialect's default if none is written


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """What all states have. ``next`` is None where the state ends its scope."""

    name: str
    type: str  # as the user spelt it: "Map", "foreach"
    place: Place
    path: tuple[str | int, ...]  # of its mapping within the definition
    next: str | None = None
    shape_input: Formula | None = None  # None: what came in
    shape_output: Formula | None = None  # None: the raw result
    write_globals: Formula | None = None
    retry: tuple[RetryRule, ...] = ()
    catch: tuple[CatchRule, ...] = ()

    @property
    def scopes(self) -> tuple["Scope", ...]:
        """The scopes directly inside this state."""
        return ()

    @property
    def successors(self) -> tuple[str, ...]:
        """The siblings that can follow this state."""
        return tuple(name for name in (self.next, *(rule.next for rule in self.catch)) if name is not None)


@dataclass(frozen=True, eq=False)
class Scope:
    """The flow's top level, a branch or a Map's processor. ``start`` is None only if it has no states."""

    start: str | None
    states: Mapping[str, State]

    def walk(self) -> Iterator[State]:
        """Yield every state, nested ones included, in file order."""
        for state in self.states.values():
            yield state
            for scope in state.scopes:
                yield from scope.walk()


@dataclass(frozen=True, eq=False, kw_only=True)
class Pass(State):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class Succeed(State):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class Fail(State):
    code: str
    cause: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Wait(State):
    seconds: Formula  # a float, already checked against the limits


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """A call to a service: what a Task makes, and what a Map's ItemReader is mocked as."""

    action: str  # the Action or resourceArn as written
    service: str  # in capitals: "FC", "HTTP", "FNF", "MNS", "OSS", ...
    mode: TaskMode
    parameters: Formula  # evaluated for each attempt
    payload: Callable[[Json, Json], Json]  # (parameters, state input) to what the function or child flow receives
    wrap: Callable[[Json], Json]  # what the service returns, to the state's raw result
    timeout: Formula  # seconds as a float, already checked against the limits; math.inf for none


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(State):
    request: Request


@dataclass(frozen=True, eq=False, kw_only=True)
class Option:
    """One way out of a Choice. The default comes last and has no condition."""

    condition: Formula | None  # a bool
    text: str  # the condition as written
    place: Place
    next: str | None
    scope: Scope | None = None  # the step dialect's nested steps, whose local is the raw result


@dataclass(frozen=True, eq=False, kw_only=True)
class Choice(State):
    options: tuple[Option, ...]  # always ends with a default, written or not

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return tuple(option.scope for option in self.options if option.scope)

    @property
    def successors(self) -> tuple[str, ...]:
        return tuple(option.next for option in self.options if option.next is not None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Parallel(State):
    branches: tuple[Scope, ...]
    join: Callable[[list[Json]], Json]  # the branches' outputs to the raw result

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return self.branches


@dataclass(frozen=True, eq=False, kw_only=True)
class Map(State):
    items: Formula | None  # None where `reader` supplies them
    reader: Request | None
    # Checks that the items are an array, then applies MaxItems, ItemConstructor and batching: one input an iteration.
    arrange: Callable[[Frame, Json], list[Json]]
    processor: Scope
    join: Callable[[list[Json]], Json]
    # Inline, what applies, within the dialect's limit. Distributed, as written or None: the quota is the scenario's.
    concurrency: int | None
    child_mode: Mode | None = None  # set for a distributed Map
    batched: bool = False  # each iteration's input holds its items under "Items"
    tolerated_count: int | None = None
    tolerated_percent: float | None = None
    item_tree: Any = None  # for static analysis: the syntax tree of one iteration's input

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return (self.processor,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dialect:
    """The ways in which the interpreter must tell the two dialects apart."""

    name: Literal["states", "steps"]
    # The step dialect: a scope starts with an empty local, each output is merged into it, a step that does no work has
    # `{}` for its raw result, and the size limit is on a step's input, raw result and output together.
    accumulates: bool
    data_limit: int  # bytes
    size_error: str
    events_error: str
    timeout_key: str  # of a flow and of a task
