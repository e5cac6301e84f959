"""The standard library's clocks and waits, made virtual for spawned threads and left as they are for all others."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from fdlsim.swf.threads.patches import Patches, Replacement
from fdlsim.swf.threads.scheduler import Spawned, current, current_scheduler, work_for

# These wait for real threads, processes or sockets. In a notebook, for one, every flush of output does.
_REAL_TIME = (
    *("asyncio.", "concurrent.", "multiprocessing.", "subprocess.", "socket.", "selectors."),
    *("ipykernel.", "zmq.", "debugpy.", "pydevd", "_pydev", "tqdm."),
)
_GO_BETWEENS = (__name__, "threading", "queue")


def _virtual_caller() -> Spawned | None:
    """Return the caller if it is a spawned thread, unless the code that asks needs real time."""
    spawned = current()
    if spawned is None:
        return None
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__") in _GO_BETWEENS:
        if frame.f_code is start_thread.__code__:  # it waits for the new thread, which answers in real time
            return None
        frame = frame.f_back
    module = f"{frame.f_globals.get('__name__')}."
    return None if module.startswith(_REAL_TIME) else spawned


class _Virtual:
    """Stands for a function of ``time``. It is no function itself, since as a class attribute it must not bind."""

    def __init__(self, name: str, virtual: Callable[..., Any]) -> None:
        self.__name__, self.real, self._virtual = name, getattr(time, name), virtual

    def __call__(self, *arguments: Any) -> Any:
        spawned = _virtual_caller()
        return self.real(*arguments) if spawned is None else self._virtual(spawned, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _time_function, (self.__name__,)


def _time_function(name: str) -> Any:
    return getattr(time, name)


def _sleep(spawned: Spawned, seconds: float) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    spawned.scheduler.wait(seconds)


def _elapsed(spawned: Spawned) -> float:
    return spawned.scheduler.clock.now


def _calendar(spawned: Spawned) -> float:
    return spawned.scheduler.epoch + _elapsed(spawned)


def _in_nanoseconds(clock: Callable[[Spawned], float], spawned: Spawned) -> int:
    return round(clock(spawned) * 1e6) * 1000  # a float of calendar time has no finer digits


_CLOCKS = {"time": _calendar, "monotonic": _elapsed, "perf_counter": _elapsed}
_FUNCTIONS = {
    id(function.real): function
    for function in (
        _Virtual("sleep", _sleep),
        *(_Virtual(name, clock) for name, clock in _CLOCKS.items()),
        *(_Virtual(f"{name}_ns", partial(_in_nanoseconds, clock)) for name, clock in _CLOCKS.items()),
    )
}
start_thread, _join, _wait = threading.Thread.start, threading.Thread.join, threading.Condition.wait
_submit = ThreadPoolExecutor.submit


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


def _wait_for_notice(condition: Any, timeout: float | None = None) -> bool:
    """Events, queues, semaphores and barriers all wait here."""
    caller = _virtual_caller()
    if caller is None or not condition._is_owned():
        return _wait(condition, timeout)
    notice = threading.Lock()  # which ``notify`` releases
    notice.acquire()
    condition._waiters.append(notice)
    state = condition._release_save()
    try:
        return caller.scheduler.wait(_seconds(timeout), lambda: not notice.locked())
    finally:
        condition._acquire_restore(state)
        if notice in condition._waiters:
            condition._waiters.remove(notice)


def _submit_job(pool: Any, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
    scheduler = current_scheduler()
    if scheduler is None:
        return _submit(pool, function, *arguments, **options)
    job = _submit(pool, work_for, scheduler, partial(function, *arguments, **options))
    scheduler.jobs.append(job)
    return job


def _replacements() -> Iterator[Replacement]:
    _searched.clear()
    yield threading.Thread, "start", _start_in_step
    yield threading.Thread, "join", _join_thread
    yield threading.Condition, "wait", _wait_for_notice
    yield ThreadPoolExecutor, "submit", _submit_job


_PATCHES = Patches(_replacements)
_searched: dict[int, tuple[object, int]] = {}  # by id: a module, held so that its id is not reused, and its size


def use() -> None:
    _PATCHES.use()
    # In every module, for the sake of `from time import sleep as nap`, and each time, for what was imported since.
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if _searched.get(id(module)) != (module, len(names)):
            _searched[id(module)] = module, len(names)
            for name, value in list(names.items()):
                if id(value) in _FUNCTIONS:
                    _PATCHES.replace(module, name, _FUNCTIONS[id(value)])


release = _PATCHES.release
