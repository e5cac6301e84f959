"""The timelines to show beside a failed test."""

import re
import traceback

from fdlsim.results.execution import Execution
from fdlsim.testing.explaining import story
from fdlsim.testing.exploring import Exploration

_MOST = 3
_PRINTED_TEST = re.compile(
    r"^(?:import fdlsim\n)?from fdlsim.testing import .*?^    \)[^\n]*\n[^\n]*", re.MULTILINE | re.DOTALL
)


def sections_for(failure: BaseException) -> list[tuple[str, str]]:
    """Return a title and a text for each execution or report that the failing code had in hand."""
    told = _told(failure)
    sections: dict[str, str] = {}
    for frame, _ in reversed(list(traceback.walk_tb(failure.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(("fdlsim.", "hypothesis.", "_pytest.", "pluggy.")):
            continue
        # Pytest keeps the parts of a failed assertion under names such as @py_assert1, so these are found too.
        for name, value in list(frame.f_locals.items()):
            if len(sections) < _MOST and isinstance(value, Execution | Exploration):
                text = story(value) if isinstance(value, Execution) else value._answer().text(verbose=True)
                if text not in told:
                    sections.setdefault(text, f"fdlsim: {name if name.isidentifier() else 'in the assertion'}")
    # Pytest starts each line of an error with an E, so a test that was printed there is given again, bare.
    sections |= dict.fromkeys(_PRINTED_TEST.findall(told), "fdlsim: a test to paste")
    return [(title, text) for text, title in sections.items()]


def _told(failure: BaseException) -> str:
    inner = failure.exceptions if isinstance(failure, BaseExceptionGroup) else ()
    return "\n".join([str(failure), *getattr(failure, "__notes__", ()), *map(_told, inner)])
