"""What may stand in a scenario in place of a Flow."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol, runtime_checkable

from fdlsim.fdl.model import Mode, Request


@runtime_checkable
class CodedFlow(Protocol):
    """Coordination logic written as code, such as an ``swf.Decider``. It has tasks, but no states to read or draw."""

    @property
    def name(self) -> str: ...

    @property
    def mode(self) -> Mode: ...

    @property
    def timeout(self) -> float: ...

    @property
    def settings(self) -> Mapping[str, Any]:
        """The values of its own ``flow.`` addresses, by name."""

    @property
    def requests(self) -> Mapping[str, Request]:
        """Everything that needs a mock, by name."""

    @property
    def end_states(self) -> Collection[str]:
        """The names at which an execution is known to be able to end, whether or not any has."""

    def vary(self, settings: Mapping[str, Any]) -> "CodedFlow":
        """Return a copy with the settings at these ``flow.`` addresses changed."""

    def decider_in(self, world: Any) -> Any:
        """Return the runtime's Decider for its executions in a World."""
