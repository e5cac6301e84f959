"""Setting addresses, such as ``states.Charge.Retry[0].MaxAttempts`` and ``states["a.b"].Timeout``."""

import re
from collections.abc import Iterable
from functools import lru_cache

_STEP = re.compile(
    r"""\.(?P<name>[^.\[\]]+)|\[(?:(?P<index>[0-9]{1,9})|(?P<every>\*)|"(?P<double>[^"]*)"|'(?P<single>[^']*)')\]"""
)


@lru_cache(maxsize=4096)
def parse_address(text: str) -> tuple[str | int, ...]:
    """Split an address into keys and list indexes. ``*`` and ``[*]`` both give ``"*"``."""
    if not isinstance(text, str):
        raise ValueError(f"a setting's address is text, such as 'states.Charge.Timeout', but this is {text!r}.")
    dotted, position = "." + text, 0
    steps: list[str | int] = []
    while position < len(dotted):
        match = _STEP.match(dotted, position)
        if match is None or match.lastgroup is None:
            raise ValueError(
                f"the address {text!r} cannot be read from character {max(position, 1)}. Write it like "
                """states.Charge.Retry[0].MaxAttempts, and a name with a dot or a bracket like states["a.b"].Timeout."""
            )
        steps.append(int(match["index"]) if match["index"] else match[match.lastgroup])
        position = match.end()
    return tuple(steps)


def format_address(steps: Iterable[str | int]) -> str:
    """Return the text that ``parse_address`` reads as ``steps``."""
    return "".join(map(_format_step, steps)).removeprefix(".")


def _format_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if re.fullmatch(r"[^.\[\]]+", step):
        return f".{step}"
    return f"['{step}']" if '"' in step else f'["{step}"]'
