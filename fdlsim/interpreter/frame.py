"""What a state's formulas can read."""

from fdlsim.common.guesses import Guess
from fdlsim.common.values import Json
from fdlsim.runtime.calls import token_of
from fdlsim.runtime.journal import CallSite
from fdlsim.runtime.runs import Context, Run
from fdlsim.scenario import draws


class Frame:
    """The fields of ``expressions.formula.Frame``, which says what each is."""

    def __init__(self, run: Run, context: Context, site: CallSite, data: Json) -> None:
        self.run = run
        self.context = context
        self.site = site
        self.scope_input = self.incoming = self.input = data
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
        world = self.run.world
        return world.scenario.start.timestamp() + world.clock.now

    def entropy(self, purpose: str) -> int:
        return int.from_bytes(draws.entropy(self.run.key + self.site.salt, purpose, 16))

    def guessed(self, guess: Guess) -> None:
        self.run.world.guesses.add(guess)
