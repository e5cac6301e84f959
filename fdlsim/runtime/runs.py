"""One execution while it runs, and the protocol of whatever decides its course."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, Protocol

from fdlsim.common.values import Json
from fdlsim.common.visits import Visit
from fdlsim.common.wording import stated_duration
from fdlsim.expressions.formula import Frame
from fdlsim.fdl.model import Choice
from fdlsim.runtime.blocks import Block
from fdlsim.runtime.journal import ABORTED, RUNNING, SUCCEEDED, TIMED_OUT, CallSite
from fdlsim.scenario import draws

if TYPE_CHECKING:
    from fdlsim.runtime.attempts import Attempt
    from fdlsim.runtime.jobs import Jobs
    from fdlsim.runtime.world import World

NOTHING: Final[dict[str, Json]] = {}  # one empty object for all, as JSON values are never changed in place
UNKNOWN: Final = math.nan  # a time that has not come


class Decider(Protocol):
    """Drives executions: it opens their attempts, and closes each one with ``Run.close``."""

    name: str
    timeout: float  # seconds for a whole execution
    timeout_error: str | None
    outset: CallSite  # where an execution stands before its first state; its label names only the flow

    def start(self, run: "Run") -> None:
        """Begin an execution."""

    def abort(self, run: "Run", outcome: str) -> CallSite | None:
        """Close whatever is open with this outcome, deciding nothing more. Return where the execution stood."""


class Trace:
    """The payloads of one execution, which are kept only when someone wants to look at it.

    Attributes:
        on_choice: If set, is called at each Choice with the option taken (-1 if a condition failed) and its frame.
    """

    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self.attempts: list[Attempt] = []
        self.retries: list[tuple[str, int]] = []  # the state and the rule of each retry
        self.children: list[Run] = []
        self.on_choice: Callable[[Choice, int, Frame], None] | None = None


class Context:
    """What an execution has of its own, and so does each child of a distributed Map.

    Attributes:
        events: How many its history has so far, its first and last included.
        open_maps: How many of its distributed Maps are under way.
    """

    def __init__(self, input: Json, events: int, event_limit: int) -> None:
        self.input = input
        self.events = events
        self.event_limit = event_limit
        self.globals = NOTHING
        self.open_maps = 0

    def count_events(self, events: int) -> bool:
        """Add events to its history, or return False if they would take that past the quota."""
        if self.events + events > self.event_limit:
            return False
        self.events += events
        return True

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def flow_name(self) -> str:
        raise NotImplementedError

    @property
    def event_id(self) -> int:
        return self.events


class Run(Context):
    """An open execution.

    Attributes:
        row: Its position in its ``block`` of draws, which its children share.
        salt, origin: Of a child: what its draws are keyed by, and what they would be had its task's first try made it.
        digest: Of what its mocks' functions returned, to notice if they answer differently on a rebuild.
        abandoned: It is a child that its parent has stopped waiting for.
        course: Its decider's own record of where it stands.
    """

    def __init__(self, world: "World", decider: Decider, number: int, input: Json, block: Block, row: int) -> None:
        super().__init__(input, 2, world.event_limit)
        self.world = world
        self.decider = decider
        self.number = number
        self.block = block
        self.row = row
        self.started = world.clock.now
        self.ended = UNKNOWN
        self.status = RUNNING
        self.output: Json = None
        self.error: str | None = None
        self.cause = ""
        self.transitions = 0
        self.digest = 0
        self.trace: Trace | None = None
        self.course: object = None
        self.on_close: Callable[[Run], object] | None = None

        self.parent: Run | None = None
        self.ancestor: Run | None = None
        self.depth = 0
        self.salt = 0
        self.origin = 0
        self.abandoned = False
        self.descendants = 0
        self.map_children = 0

        # Most executions need none of these, so each is made on first use.
        self.jobs: Jobs | None = None
        self.child_names: set[tuple[str, str]] | None = None
        self._store: dict[Any, Any] | None = None
        self._calls: dict[object, int] | None = None
        self._visits: dict[int, CallSite] | None = None

    @property
    def is_open(self) -> bool:
        return math.isnan(self.ended)

    @property
    def root(self) -> "Run":
        """The arrival that this execution descends from."""
        return self if self.ancestor is None else self.ancestor

    @property
    def key(self) -> int:
        """What all its draws are keyed by."""
        return self.block.keys[self.row]

    @property
    def name(self) -> str:
        suffix = "" if self.parent is None else f"-{draws.entropy(self.key + self.salt, 'name', 4).hex()}"
        return f"execution-{self.block.start + self.row}{suffix}"

    @property
    def flow_name(self) -> str:
        return self.decider.name

    @property
    def store(self) -> dict[Any, Any]:
        """What its mocks' functions keep."""
        if self._store is None:
            self._store = {}
        return self._store

    def child_at(self, site: CallSite, decider: Decider, number: int, input: Json) -> "Run":
        """Return a child execution, which is traced if this one is."""
        child = Run(self.world, decider, number, input, self.block, self.row)
        child.parent, child.ancestor, child.depth = self, self.root, self.depth + 1
        child.salt, child.origin = site.salts_of_child()
        if self.trace is not None:
            child.trace = Trace()
            self.trace.children.append(child)
        return child

    def count_call(self, task: object) -> int:
        """Return how often a task has been called before, which is its position in its script."""
        if self._calls is None:
            self._calls = {}
        count = self._calls.get(task, 0)
        self._calls[task] = count + 1
        return count

    def next_visit(self, first: CallSite) -> CallSite:
        """Return the site of the next visit to a state, given that of its first."""
        if self._visits is None:
            self._visits = {}
        last = self._visits.get(first.id)
        site = self._visits[first.id] = first if last is None else last.revisited()
        return site

    def close(
        self, status: str, site: CallSite | None, output: Json, error: str | None = None, cause: str = ""
    ) -> None:
        """End the execution, which stood at ``site``. Whatever it had open must have been closed."""
        self.status = status
        self.output = output
        self.ended = self.world.clock.now
        if status != SUCCEEDED:
            self.error, self.cause = error, cause
        self.record(self.decider.outset if site is None else site, self.ended)
        self.world.forget(self)
        on_close, self.on_close = self.on_close, None  # or the two would be left for the cycle collector
        if on_close is not None:
            on_close(self)

    def record(self, site: CallSite, end: float) -> None:
        journal, parent = self.world.journal, self if self.parent is None else self.parent
        abandoned = self.abandoned or parent.abandoned
        is_plain = self.status == SUCCEEDED and not abandoned
        note = 0 if is_plain else journal.note(self.status, self.error, abandoned=abandoned)
        journal.add_execution(
            self.number,
            parent.number,
            self.root.number,
            site.id,
            note,
            self.transitions,
            self.digest,
            self.started,
            end,
        )

    def abort(self, status: str, outcome: str, error: str | None = None, cause: str = "") -> None:
        """End the execution from outside, unless it has ended. What it has open is closed with ``outcome``."""
        if self.is_open:
            self.close(status, self.decider.abort(self, outcome), None, error, cause)

    def time_out(self, timeout: float) -> None:
        if self.is_open:
            self.abort(TIMED_OUT, ABORTED, self.decider.timeout_error, _outlasted(timeout))


@functools.lru_cache(maxsize=64)  # under overload, most executions time out
def _outlasted(timeout: float) -> str:
    return f"the execution outlasted its {stated_duration(timeout)}"
