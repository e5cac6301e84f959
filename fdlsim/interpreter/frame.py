"""What a strand's formulas can read, and the shaping and measuring of a state's data."""

from typing import TYPE_CHECKING, Any

from orjson import dumps

from fdlsim.interpreter.errors import QuotaExceeded
from fdlsim.interpreter.program import MAP, TASK, Node
from fdlsim.language.model import Json
from fdlsim.language.problems import Problem
from fdlsim.runtime.calls import token_of
from fdlsim.runtime.journal import Site
from fdlsim.runtime.runs import Run
from fdlsim.scenario import draws

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider

_LONGEST_GLOBAL_KEY = 128


class Frame:
    """The language's Frame. Its fields are brought up to date only for states that read them."""

    def __init__(self, decider: "FlowDecider") -> None:
        self.decider = decider
        self.run: Run = None  # type: ignore[assignment]
        self.site: Site = None  # type: ignore[assignment]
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

    def measure(self, value: Json, what: str, node: Node | None, allowance: int = 0) -> None:
        """Fail the execution if the value is over the size quota."""
        decider = self.decider
        try:
            size = len(dumps(value)) - allowance
        except TypeError:
            size = -1
        if not 0 <= size <= decider.data_limit:
            subject = f"the {what} of {node.state.name!r}" if node else f"the execution's {what}"
            fault = f"is {size:,} bytes, over the quota of {decider.data_limit:,}" if size > 0 else "is nested too deep"
            raise QuotaExceeded(decider.flow.dialect.size_error, f"{subject} {fault}")

    def hand_on(self, node: Node, result: Json) -> Json:
        """Shape a state's raw result, write its globals, and return what the next state receives."""
        self.output = output = result
        if node.shape_output is not None:
            output = node.shape_output(self)
        written = None if node.write_globals is None else node.write_globals(self)
        if self.decider.accumulates:
            self.measure((self.input, result, output), "input, local and output together", node, len("[,,]"))
            self.output = output
            return self.incoming | output
        if output is not result or node.scopes:
            if node.kind == MAP and output is not result and node.state.child_mode is None:
                self.measure(result, "joined items", node)
            self.measure(output, "output", node)
        elif node.kind == TASK and not isinstance(output, dict):
            self.guessed(node.guess("its result is not a JSON object, which CloudFlow may refuse. It was handed on."))
        if written is not None:
            self._write_globals(node, written)
        return output

    def _write_globals(self, node: Node, written: dict[str, Json]) -> None:
        limit = self.decider.world.scenario.quotas.global_bytes
        for key, value in written.items():
            try:
                fits = len(dumps(value)) <= limit and len(key.encode()) <= _LONGEST_GLOBAL_KEY
            except TypeError:
                fits = False
            if not fits:
                cause = f"{node.state.name!r} writes the global {key!r:.140}, which is over the quota"
                limits = f"{_LONGEST_GLOBAL_KEY} bytes for a key and {limit:,} for a value"
                raise QuotaExceeded(self.decider.flow.dialect.size_error, f"{cause} of {limits}")
        # A new dict, since a formula may have kept the old one as a value.
        self.context.globals = self.context.globals | written
