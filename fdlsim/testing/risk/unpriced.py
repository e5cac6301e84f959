"""Ways of breaking an invariant that can happen, though the scenario gives them no probability."""

from collections.abc import Callable
from itertools import islice

from fdlsim.results.execution import Execution
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.platform import FUNCTION_TIMED_OUT
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.explaining import in_brief
from fdlsim.testing.exploring import combinations
from fdlsim.testing.space import Space
from fdlsim.testing.twists import Crashes, Fails, LosesAnswer, Stuck, Twist

_MOST_RUNS, _MOST_MODES = 400, 10


def unpriced_modes(
    scenario: Scenario, is_broken: Callable[[Execution], bool]
) -> tuple[dict[str, DirectedExecution], int]:
    """Return a run for each cause that ``explore`` finds with up to two faults, and how many runs that took."""
    space = Space(scenario, inputs=False, results=False)
    found: dict[str, DirectedExecution] = {}
    sufficient: list[set[object]] = []
    count = 0
    for run in islice(combinations(space, max_faults=2), _MOST_RUNS):
        count += 1
        execution = space.director.run(*run)
        kinds = {_kind(twist) for twist in execution.faults}
        if is_broken(execution) and not any(known <= kinds for known in sufficient):
            sufficient.append(kinds)
            if not all(_has_probability(scenario, twist) for twist in execution.faults):
                found["; ".join(map(in_brief, execution.faults))] = execution
        if len(found) == _MOST_MODES:
            break
    return found, count


def _kind(twist: Twist) -> object:
    """Faults of one kind differ only in their item, their call or how they take effect."""
    return twist.state, twist.error if isinstance(twist, Fails) else type(twist)


def _has_probability(scenario: Scenario, twist: Twist) -> bool:
    return any(_gives(mock, twist) for mock in scenario.script(twist.state))


def _gives(mock: Activity, twist: Twist) -> bool:
    varies = mock.varies or mock.flow is not None or mock.process is not None
    match twist:
        case Fails(error=code) if code in (mock.killed_error, FUNCTION_TIMED_OUT) and varies and not twist.took_effect:
            return True
        case Fails(error=code):
            is_listed = code == mock.error or (code in mock.errors and mock.errors[code].probability > 0)
            return is_listed and mock.effect_of(code) in (None, twist.took_effect)
        case Crashes():
            return mock.crash > 0
        case LosesAnswer():
            return mock.lost > 0
        case Stuck():
            return mock.job is not None or mock.raw_results is not None
    return varies or mock.lost > 0 or mock.crash > 0  # it is about a deadline
