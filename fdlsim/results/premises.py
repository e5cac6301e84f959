"""What a summary takes from the scenario, and not from the rows."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fdlsim.fdl.flow import Flow
    from fdlsim.scenario.scenario import Scenario

UnsureErrors = dict[str, list[str]]  # by task


@dataclass(frozen=True)
class Premises:
    """Plain data, so that an export can keep it. The defaults are those of a real history.

    Attributes:
        express: The flows that run in that mode.
        is_simulated: Or else what became of late work may be unknown.
        unstable: Some backlog does not recover.
        least_warmup: The seconds in which its functions were still cold, or its rate limits still full.
        unsure_errors: The errors of which the scenario does not say whether they come after the work.
    """

    on_cloudflow: bool
    express: list[str]
    is_simulated: bool = False
    good: tuple[str, ...] | None = None
    steady: bool = False
    unstable: bool = False
    has_chance: bool = True
    may_retry: bool = True
    unsure_errors: UnsureErrors = field(default_factory=dict)
    least_warmup: float = 0.0


def premises_of(scenario: "Scenario | None", flow: "Flow | None", *, on_cloudflow: bool, unstable: bool) -> Premises:
    flows = scenario.flows if scenario else [flow] if flow else []
    express = [each.name for each in flows if each.mode == "Express"]
    if scenario is None:
        return Premises(on_cloudflow, express)
    return Premises(
        on_cloudflow,
        express,
        is_simulated=True,
        good=scenario.good,
        steady=bool(scenario.steady),
        unstable=unstable,
        has_chance=bool(scenario.has_chance),
        may_retry=scenario.fdl is None or any(state.retry for each in flows for state in each.root.walk()),
        unsure_errors=unsure_errors(scenario),
    )


def unsure_errors(scenario: "Scenario") -> UnsureErrors:
    codes = {
        task: {code for mock in scenario.script(task) for code in mock.unsure_errors} for task in scenario.requests
    }
    return {task: sorted(own) for task, own in codes.items() if own}
