"""What all the states of one flow share in one world."""

from collections import Counter
from collections.abc import Callable

from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Request, State
from fdlsim.interpreter.memos import room_for
from fdlsim.interpreter.sizes import SizeCheck, Sizes
from fdlsim.runtime.attempts import Performer
from fdlsim.runtime.world import World
from fdlsim.scenario import draws

# Returns who does a task's first call, its second, and so on. The last one does all that come after.
Performers = Callable[[State, Request], list[Performer]]


class FlowSetup:
    """Is made before the flow's nodes, which are built from it.

    Attributes:
        accumulates: It is in the step dialect, where each output is merged into what came in.
        decision: What makes a decision before each state, or None where deciding is instant.
        has_overhead: The service itself may take time before a state's work.
    """

    def __init__(self, world: World, flow: Flow, performers: Performers, decision: Performer | None) -> None:
        self.world = world
        self.flow = flow
        self.performers = performers
        self.decision = decision
        self.has_overhead = decision is not None or world.transitions is not None
        self.accumulates = flow.dialect.accumulates

        inputs = world.scenario.input
        listed = [] if callable(inputs) else inputs if isinstance(inputs, list) else [inputs]
        self._sizes = Sizes(listed)
        # What functions return is not held by the scenario, so to keep much of it would cost memory.
        self.memo_room = room_for(0 if world.has_functions else len(listed))
        self._names: Counter[str] = Counter()

    def size_check(self, subject: str, allowance: int = 0) -> SizeCheck:
        dialect = self.flow.dialect
        limit = self.world.quotas.data_bytes or dialect.data_limit
        return SizeCheck(self._sizes, limit, dialect.size_error, subject, allowance)

    def salt_for(self, name: str) -> int:
        """Return what keys a state's draws: its name, and a count where the step dialect repeats one."""
        self._names[name] += 1
        return draws.salt_of(name, self._names[name])
