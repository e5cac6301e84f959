"""One execution while it runs, and the protocol of whatever decides its course."""

from collections.abc import Callable, Sequence
from math import nan
from typing import TYPE_CHECKING, Any, Protocol

from fdlsim.common.values import Json
from fdlsim.common.visits import Visit
from fdlsim.runtime.journal import RUNNING, SUCCEEDED, CallSite, execution_row
from fdlsim.scenario import draws
from fdlsim.scenario.plans import Block

if TYPE_CHECKING:
    from fdlsim.runtime.mocks import MockedAttempt
    from fdlsim.runtime.world import World

NOTHING: Json = {}  # one empty object for all, as JSON values are never changed in place


class Decider(Protocol):
    """Drives executions: it opens their attempts, and closes each one with ``Run.close``."""

    name: str
    timeout: float  # seconds for a whole execution
    timeout_error: str | None
    outset: CallSite  # where an execution stands before its first state; its label names only the flow

    def start(self, run: "Run") -> None:
        """Begin an execution. Time may have moved on when this returns."""

    def abort(self, run: "Run", outcome: str) -> CallSite | None:
        """Close whatever is open with this outcome, deciding nothing more. Return where the execution stood."""


class Trace:
    """The payloads of one execution, which are kept only when someone wants to look at it."""

    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self.attempts: list[MockedAttempt] = []
        self.retries: list[tuple[str, int]] = []  # the state and the rule of each retry
        self.children: list[Run] = []


class Run:
    """An open execution.

    Attributes:
        events: How many its history has, its first and last included.
        digest: Of what its mocks' functions returned, to notice if they answer differently on a rebuild.
        scratch: Its visits so far, and the state of its mocks: scripts' positions, polled jobs and the user's store.
    """

    # What every execution needs has a slot. The rest have class defaults, which cost nothing until they are set.
    __slots__ = (
        *("__dict__", "block", "decider", "decider_state", "digest", "ended", "event_limit", "events", "input"),
        *("number", "on_close", "output", "parent", "row", "salt", "started", "status", "trace", "transitions"),
        *("world", "scratch"),
    )

    depth = descendants = map_children = 0
    abandoned = False  # a child that its parent has stopped waiting for
    ancestor: "Run | None" = None
    origin = 0  # a child's salt, had the first try of its task started it
    map_runs: Sequence[Any] = ()  # the decider's, for the quota on them
    error: str | None = None
    cause = ""
    globals: dict[str, Json] = NOTHING

    def __init__(self, world: "World", decider: Decider, number: int, input: Json, block: Block, row: int) -> None:
        self.world = world
        self.decider = decider
        self.number = number
        self.input = input
        self.block = block
        self.row = row
        self.started = world.clock._now
        self.ended = nan
        self.status = RUNNING
        self.event_limit = world.event_limit
        self.events = 2
        self.transitions = self.digest = self.salt = 0
        self.trace: Trace | None = None
        self.parent: Run | None = None
        self.on_close: Callable[[Run], object] | None = None
        self.decider_state: Any = None
        self.scratch: dict[object, Any] = {}

    @property
    def root(self) -> "Run":
        """The arrival that this execution descends from."""
        return self.ancestor or self

    @property
    def key(self) -> int:
        """What all its draws are keyed by."""
        return self.block.keys[self.row]

    @property
    def store(self) -> dict[Any, Any]:
        return self.scratch.setdefault("store", {})  # type: ignore[no-any-return]

    @property
    def name(self) -> str:
        suffix = f"-{draws.entropy(self.key + self.salt, 'name', 4).hex()}" if self.parent else ""
        return f"execution-{self.block.start + self.row}{suffix}"

    @property
    def flow_name(self) -> str:
        return self.decider.name

    @property
    def event_id(self) -> int:
        return self.events

    def close(
        self, status: str, site: CallSite | None, output: Json, error: str | None = None, cause: str = ""
    ) -> None:
        """End the execution, which stood at ``site``. Whatever it had open must have been closed."""
        world = self.world
        self.status = status
        self.output: Json = output
        self.ended = ended = world.clock._now
        note = 0
        if status != SUCCEEDED:
            self.error, self.cause = error, cause
            note = world.journal.note(status, error)
        number = parent = root = self.number
        if self.parent is not None:
            parent, root = self.parent.number, self.root.number
            del world.children[number]
            if self.abandoned or self.parent.abandoned:
                note = world.journal.note(status, error, -1, None, False, None, True)
        else:
            del world.open[number]
        world.journal.executions += execution_row(
            number,
            parent,
            root,
            (site or self.decider.outset).id,
            note,
            self.transitions,
            self.digest,
            self.started,
            ended,
        )
        world.pending -= 1
        if self.on_close is not None:
            self.on_close(self)

    def abort(self, status: str, outcome: str, error: str | None = None, cause: str = "") -> None:
        """End the execution from outside, unless it has ended. What it has open is closed with ``outcome``."""
        if self.ended != self.ended:
            self.close(status, self.decider.abort(self, outcome), None, error, cause)
