"""What a strand's formulas can read."""

from typing import TYPE_CHECKING, Any

from fdlsim.common.errors import Problem
from fdlsim.common.values import Json
from fdlsim.runtime.calls import token_of
from fdlsim.runtime.journal import CallSite
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider


class Frame:
    """The language's Frame. Its fields are brought up to date only for states that read them."""

    __slots__ = ("context", "decider", "error", "incoming", "input", "item", "output", "run", "scope_input", "site")

    def __init__(self, decider: "FlowDecider") -> None:
        self.decider = decider
        self.run: Run = None  # type: ignore[assignment]
        self.site: CallSite = None  # type: ignore[assignment]
        self.context: Any = None
        self.scope_input: Json = None
        self.incoming: Json = None
        self.input: Json = None
        self.output: Json = None
        self.item: Json = None
        self.error: tuple[str, str] | None = None

    @property
    def retry_count(self) -> int:
        return self.site.attempt - 1

    @property
    def index(self) -> int | None:
        return self.site.item[-1] if self.site.item else None

    @property
    def token(self) -> str:
        return token_of(self.run, self.site)

    @property
    def posix_time(self) -> float:
        world = self.decider.world
        return world.scenario.start.timestamp() + world.clock._now

    def entropy(self, purpose: str) -> int:
        return int.from_bytes(draws.entropy(self.run.key + self.site.salt, purpose, 16))

    def guessed(self, guess: Problem) -> None:
        self.decider.world.guesses.add(guess)
