"""A counterexample as text: what was done to the run, and its timeline."""

import json

from fdlsim.common.wording import counted, duration
from fdlsim.results.execution import Execution
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.fault_menu import UNEXPECTED
from fdlsim.testing.twists import Returns, Stuck, Twist

_MOST_LINES = 30


def story(execution: Execution) -> str:
    """Return the input, the twists, the timeline and the ending."""
    lines = [f"Input: {json.dumps(execution.input, ensure_ascii=False):.1000}"]
    if isinstance(execution, DirectedExecution) and execution.among:
        lines.append(
            f"Execution {execution.number:,} of {execution.among:,}, under the scenario's own load and faults."
        )
    elif isinstance(execution, DirectedExecution):
        lines += [f"Random draws: those of execution number {execution.number}"] * bool(execution.number)
        count = len(execution.faults)
        lines.append(f"With {counted(count, 'fault') if count else 'no faults'}{':' if execution.twists else '.'}")
        lines += [f"  - {twist}" for twist in execution.twists[:_MOST_LINES]]
        lines += [f"  ... {len(execution.twists) - _MOST_LINES} more"] * (len(execution.twists) > _MOST_LINES)
    return "\n".join([*lines, f"{'start (s)':>9} {'end (s)':>9}", *_course(execution)])


def _course(execution: Execution) -> list[str]:
    error = f" with {execution.error}" if execution.error else ""
    lines = [
        *execution.timeline(_MOST_LINES).splitlines(),
        f"{execution.status}{error} after {duration(execution.duration, 6)}",
    ]
    for child in execution.children[:3]:
        lines += [f"Child execution{f' of {child.flow.name!r}' if child.flow else ''}:"]
        lines += [f"  {line}" for line in _course(child)]
    return lines + [f"... {len(execution.children) - 3} more children"] * (len(execution.children) > 3)


def in_brief(twist: Twist) -> str:
    """Return a twist as a clause with no payload in it."""
    if isinstance(twist, Returns):
        told = "keeps returning the same result" if isinstance(twist, Stuck) else "returns another result"
        return str(twist).removesuffix(twist.told()) + told
    return str(twist).replace(UNEXPECTED, "an unexpected error").replace(" with no effect", "")
