"""The bar that long work shows: the browser's own in a notebook, one of text on a terminal, and none in a log."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from fdlsim.common.interrupts import brief_interrupts
from fdlsim.simulation.feeds import Progress

DELAY = 2.0  # seconds of work before a bar appears
INTERVAL = 0.2  # seconds between two updates of it

_Draw = Callable[[int], object]  # shows how much is done
_Bar = Callable[[int | None, str], AbstractContextManager[_Draw]]


@contextmanager
def progress_bar(total: int | None, wanted: bool, unit: str = " executions") -> Iterator[Progress]:
    """Give a function that advances a bar. The bar shows only on long work, and leaves nothing behind.

    With a bar or without, an interrupt of the work is shown briefly.
    """
    bar = _bar_for_this_place() if wanted else None
    with brief_interrupts(), ExitStack() as shown:
        if bar is None:
            yield lambda count: None
        else:
            yield _Counter(lambda: shown.enter_context(bar(total, unit))).advance


class _Counter:
    """Counts all the work, and draws it only now and then."""

    def __init__(self, open_bar: Callable[[], _Draw]) -> None:
        self._open_bar = open_bar
        self._draw: _Draw | None = None
        self._done = 0
        self._due = time.monotonic() + DELAY

    def advance(self, count: int) -> None:
        self._done += count
        if time.monotonic() < self._due:
            return
        if self._draw is None:
            self._draw = self._open_bar()
        self._draw(self._done)
        self._due = time.monotonic() + INTERVAL


def _bar_for_this_place() -> _Bar | None:
    ipython = sys.modules.get("IPython")  # a notebook has imported it already
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        return _notebook_bar
    if sys.stderr is not None and sys.stderr.isatty():
        return _terminal_bar
    return None


def _caption(done: int, total: int | None, unit: str) -> str:
    return f"{done:,} of {total:,}{unit}" if total and done <= total else f"{done:,}{unit}"


@contextmanager
def _notebook_bar(total: int | None, unit: str) -> Iterator[_Draw]:
    """Plain HTML, since a widget would leave a dead reference in the saved notebook."""
    handle = sys.modules["IPython.display"].DisplayHandle()

    def draw(done: int) -> None:
        extent = f' value="{done}" max="{total}"' if total else ""
        bar = f'<progress{extent} style="width:20em;max-width:50%"></progress>'
        handle.update({"text/html": f"{bar} {html.escape(_caption(done, total, unit))}"}, raw=True)

    handle.display({"text/html": ""}, raw=True)
    try:
        yield draw
    finally:
        handle.update({"text/html": ""}, raw=True)  # an output can be emptied, but not taken back


@contextmanager
def _terminal_bar(total: int | None, unit: str) -> Iterator[_Draw]:
    from rich import console, progress

    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
        console=console.Console(file=sys.stderr),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,  # or what a mock prints would go to stderr
    )
    task = bar.add_task("", total=total)
    with bar:
        yield lambda done: bar.update(task, completed=done, description=_caption(done, total, unit), refresh=True)
