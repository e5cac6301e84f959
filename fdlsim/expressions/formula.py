"""A compiled expression, and what it can read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json


class Context(Protocol):
    """What expressions can read of their execution. A distributed Map's child has its own."""

    input: Json
    globals: dict[str, Json]

    @property
    def name(self) -> str: ...
    @property
    def flow_name(self) -> str: ...
    @property
    def event_id(self) -> int: ...


class Frame(Protocol):
    """What a formula is evaluated against. The interpreter fills it in."""

    scope_input: Json  # the input of the enclosing flow, branch or iteration
    incoming: Json  # what the state before handed on; in the step dialect, the parent's local
    input: Json  # this state's input, once `shape_input` has run
    output: Json  # the raw result, once the work has returned
    item: Json  # for a Map's `arrange` to set and read
    error: tuple[str, str] | None  # code and cause, while an error is being retried or caught

    @property
    def context(self) -> Context: ...
    @property
    def retry_count(self) -> int: ...
    @property
    def index(self) -> int | None: ...  # of the innermost iteration
    @property
    def token(self) -> str: ...
    @property
    def posix_time(self) -> float: ...

    def entropy(self, purpose: str) -> int:
        """Return 128 random bits, fixed by the seed, execution, state, item, visit, attempt and ``purpose``."""

    def guessed(self, guess: Guess) -> None:
        """Note that the run depends on a choice that Alibaba does not document. Cheap to repeat."""


@dataclass(frozen=True, eq=False)
class Formula:
    """A compiled expression, constructor or list of mappings. ``evaluate`` raises only ``EvaluationError``."""

    evaluate: Callable[[Frame], Json]
    tree: Any  # the syntax tree, for static analysis
    constant: bool = False  # `evaluate` ignores its frame
    inert: bool = False  # cannot fail, guess or read globals, so may be evaluated late or never
