"""The timelines to show beside a failed test."""

import traceback

from fdlsim.history.execution import Execution
from fdlsim.testing.explaining import story
from fdlsim.testing.exploring import Exploration

_MOST = 3


def sections_for(failure: BaseException) -> list[tuple[str, str]]:
    """Return a title and a text for each execution or report that the failing code had in hand."""
    told = "\n".join([str(failure), *getattr(failure, "__notes__", ())])
    sections: dict[str, str] = {}
    for frame, _ in reversed(list(traceback.walk_tb(failure.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(("fdlsim.", "hypothesis.", "_pytest.", "pluggy.")):
            continue
        # Pytest keeps the parts of a failed assertion under names such as @py_assert1, so these are found too.
        for name, value in list(frame.f_locals.items()):
            if len(sections) < _MOST and isinstance(value, Execution | Exploration):
                text = story(value) if isinstance(value, Execution) else repr(value)
                if text not in told:
                    sections.setdefault(text, f"fdlsim: {name if name.isidentifier() else 'in the assertion'}")
    return [(title, text) for text, title in sections.items()]
