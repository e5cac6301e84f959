"""The standard library's clocks and waits, made virtual for spawned threads and left as they are for all others."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from fdlsim.swf.patches import Patches, Replacement
from fdlsim.swf.threads import Spawned, current

# These wait for real threads of their own. In a notebook, for one, every flush of output does.
_REAL_TIME = ("concurrent.", "multiprocessing.", "ipykernel.", "debugpy.", "pydevd", "_pydev", "tqdm.")


class _Virtual:
    """Stands for a function of ``time``. It is no function itself, since as a class attribute it must not bind."""

    def __init__(self, name: str, virtual: Callable[..., Any]) -> None:
        self.__name__, self.real, self._virtual = name, getattr(time, name), virtual

    def __call__(self, *arguments: Any) -> Any:
        spawned = current()
        return self.real(*arguments) if spawned is None else self._virtual(spawned, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _time_function, (self.__name__,)


def _time_function(name: str) -> Any:
    return getattr(time, name)


def _sleep(spawned: Spawned, seconds: float) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    spawned.scheduler.wait(seconds)


_FUNCTIONS = [
    _Virtual("sleep", _sleep),
    _Virtual("time", lambda spawned: spawned.scheduler.epoch + spawned.scheduler.clock._now),
    _Virtual("monotonic", lambda spawned: spawned.scheduler.clock._now),
]
start_thread, _join, _wait = threading.Thread.start, threading.Thread.join, threading.Event.wait


def _seconds(timeout: float | None) -> float:
    return math.inf if timeout is None else max(timeout, 0)


def _start_in_step(thread: Any) -> None:
    """A thread that spawned code starts joins the lock step. A pool's cannot, as it waits where nothing can see."""
    parent = current()
    pooled = str(getattr(getattr(thread, "_target", None), "__module__", "")).startswith(_REAL_TIME)
    if parent is not None and not pooled and thread.ident is None:
        spawned = thread._spawned = parent.scheduler.admit(thread.run, thread.name)
        thread.run, thread.daemon = spawned.live, True
    start_thread(thread)


def _join_thread(thread: Any, timeout: float | None = None) -> None:
    caller, joined = current(), getattr(thread, "_spawned", None)
    if caller is None or joined is None:
        _join(thread, timeout)
    elif joined.done or caller.scheduler.wait(_seconds(timeout), lambda: joined.done):
        _join(thread)


def _wait_for_event(event: threading.Event, timeout: float | None = None) -> bool:
    caller = current()
    if caller is None:
        return _wait(event, timeout)
    # Thread.start, too, waits for an event that a real thread sets in real time.
    frame = sys._getframe(1)
    if frame.f_code is start_thread.__code__ or frame.f_globals.get("__name__", "").startswith(_REAL_TIME):
        return _wait(event, timeout)
    return event.is_set() or caller.scheduler.wait(_seconds(timeout), event.is_set)


def _replacements() -> Iterator[Replacement]:
    yield threading.Thread, "start", _start_in_step
    yield threading.Thread, "join", _join_thread
    yield threading.Event, "wait", _wait_for_event


_PATCHES = Patches(_replacements)


def use() -> None:
    _PATCHES.use()
    # In every module, for the sake of `from time import sleep`, and each time, for those imported since.
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        for function in _FUNCTIONS:
            if names.get(function.__name__) is function.real:
                _PATCHES.replace(module, function.__name__, function)


release = _PATCHES.release
