"""Ctrl-C, and Jupyter's stop button: still a KeyboardInterrupt, but shown in a line or two."""

import signal
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType

_SENTENCE = "Interrupted: fdlsim stopped before it had an answer."
_LIBRARIES = [str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]

_Hook = Callable[[type[BaseException], BaseException, TracebackType | None], object]


@contextmanager
def brief_interrupts() -> Iterator[None]:
    """Have an interrupt of this block shown briefly, if nobody catches it. Also serves as a decorator.

    The exception keeps its traceback, for a debugger. Any other exception is shown as it always was.
    """
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt._render_traceback_ = _lines_for_ipython  # type: ignore[attr-defined]
        if not isinstance(sys.excepthook, _BriefHook):
            sys.excepthook = _BriefHook(sys.excepthook)
        raise


def _lines_for_ipython() -> list[str]:
    return [_SENTENCE]


class _BriefHook:
    """Shows the interrupts that ``brief_interrupts`` saw, and hands all else to the hook that was there before."""

    def __init__(self, previous: _Hook) -> None:
        self._previous = previous

    def __call__(self, kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        if getattr(error, "_render_traceback_", None) is not _lines_for_ipython:
            self._previous(kind, error, frames)
            return
        print(f"\n{_SENTENCE}{_last_line_of_the_user(frames)}", file=sys.stderr)


def _last_line_of_the_user(frames: TracebackType | None) -> str:
    """Name it, since a mock that never returns is one reason to interrupt."""
    for frame in reversed(traceback.extract_tb(frames)):
        file = Path(frame.filename)
        # Compiled modules and frozen ones give no whole path.
        if file.is_absolute() and not any(file.is_relative_to(library) for library in _LIBRARIES):
            return f" Your code was at {file}:{frame.lineno}."
    return ""


@contextmanager
def sheltering_workers() -> Iterator[None]:
    """Keep interrupts from the processes that this block starts, which their parent must then stop, as joblib does.

    Ctrl-C goes to a whole group of processes, and each worker that is starting or idle would print a traceback.
    """
    if sys.platform == "win32":  # which has no masks for a process to inherit
        yield
        return

    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # the first worker would start it, and that lifts the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
