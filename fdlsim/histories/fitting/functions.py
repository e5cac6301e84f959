"""What a history tells of a function, and which of a function's stated behaviour its durations already include."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fdlsim.histories.fitting.backtest import is_more
from fdlsim.histories.fitting.survival import fit_duration, rounded
from fdlsim.runtime.journal import SUCCEEDED
from fdlsim.scenario.distributions import Floats
from fdlsim.scenario.platform import Function

_CLOCK = 0.002  # seconds
_FEWEST_GAPS = 3  # of each kind, to tell when an instance is released
_MISPLACED = 0.05  # the share of gaps that may be on the wrong side of that
_SHARE_TOLERANCE = 0.25
_IN_A_BURST = 3  # requests that count as one, since cold starts come together


def instance_fields(requests: pd.DataFrame, stated: Function, *, is_shared: bool) -> dict[str, Any]:
    """Return ``cold_start`` and ``idle_timeout``, as far as a function's requests tell them."""
    seconds = _cold_starts(requests, stated)
    fields = {"cold_start": fit_duration(seconds, np.ones(len(seconds), bool)).duration} if len(seconds) else {}
    if is_shared and not stated.provisioned and (idle := _idle_timeout(requests, stated.idle_timeout)) is not None:
        return fields | {"idle_timeout": idle}
    return fields


def _cold_starts(requests: pd.DataFrame, stated: Function) -> Floats:
    """A call that joins an instance as it starts waits for only the rest of that, so the first call's wait counts."""
    cold = requests[requests["cold_start"] > 0]
    if stated.instance_concurrency == 1:
        return cold["cold_start"].to_numpy()
    cold = cold.assign(ready=cold["started"] + cold["cold_start"]).sort_values(["replication", "ready"])
    instance = (~(cold["ready"].diff().abs() <= _CLOCK)).cumsum()
    return cold["cold_start"].groupby(instance).max().to_numpy()


def _idle_timeout(requests: pd.DataFrame, stated: float) -> float | None:
    """After a time with no request at all, the next is cold just if that time was longer than the idle timeout.

    Return the time that parts the two kinds, if it is clear to within a factor of two and the stated one does not do.
    """
    ordered = requests[requests["replication"] == requests["replication"].min()].sort_values("started")
    gaps = ordered["started"] - ordered["ended"].cummax().shift()
    quiet = pd.DataFrame({"gap": gaps, "cold": ordered["is_cold"]})[gaps > 0].sort_values("gap")
    gap, cold = quiet["gap"].to_numpy(), quiet["cold"].to_numpy(bool)
    fewest = min(cold.sum(), (~cold).sum())
    if fewest < _FEWEST_GAPS:
        return None
    misplaced = cold.cumsum() + (~cold).sum() - (~cold).cumsum()  # if the timeout lay just after each gap
    best = int(misplaced[:-1].argmin())
    is_clear = misplaced[best] <= _MISPLACED * fewest and gap[best + 1] <= 2 * gap[best]
    if not is_clear or np.count_nonzero((gap >= stated) != cold) <= misplaced[best]:
        return None
    return rounded((gap[best] + gap[best + 1]) / 2, 3)


def included_fields(
    name: str, attempts: pd.DataFrame, stated: Function, *, with_cold_starts: bool, with_retries: bool
) -> Iterator[tuple[str, float, str]]:
    """Yield each field that must change, since the attempts' durations include more than the work, and a note on it."""
    advice = "Fit the function's request log to tell them apart."
    if with_cold_starts and stated.cold_start:
        yield "cold_start", 0, f"The durations include cold starts, so functions.{name}.cold_start is now 0. {advice}"
    if with_retries and stated.async_retries:
        included = "The durations and errors include the platform's retries, and its delays after throttling"
        yield "async_retries", 0, f"{included}, so functions.{name}.async_retries is now 0. {advice}"
    longest = (attempts["ended"] - attempts["started"] - attempts["cold_start"])[attempts["outcome"] == SUCCEEDED].max()
    if (with_cold_starts or with_retries) and longest > (stated.timeout or math.inf) + _CLOCK:
        timeout = math.ceil(2 * longest)
        yield (
            "timeout",
            timeout,
            f"functions.{name}.timeout is now {timeout:,} s, since {stated.timeout:g} s would kill attempts that "
            f"succeeded after up to {longest:.4g} s, cold starts and retries included. {advice}",
        )


def on_cold_share(name: str, recorded: pd.DataFrame, simulated: pd.DataFrame, stated: Function) -> Iterator[str]:
    """Yield a doubt if the fitted scenario's calls are cold more or less often than the history's."""
    if recorded["is_cold"].any() and not stated.cold_start:
        yield f"the history does not give the length of cold starts, so state functions.{name}.cold_start."
        return
    then, now = ((int(each["is_cold"].sum()), len(each)) for each in (recorded, simulated))
    if not then[1] or not now[1]:
        return
    was, fitted = then[0] / then[1], now[0] / now[1]
    is_close = abs(was - fitted) <= _SHARE_TOLERANCE * max(was, fitted)
    if not is_close and (is_more(*then, *now, _IN_A_BURST) or is_more(*now, *then, _IN_A_BURST)):
        yield (
            f"{100 * was:.3g}% of the calls of {name!r} were cold in the history, but {100 * fitted:.3g}% are in the "
            "fitted scenario. That share follows from the arrivals, idle_timeout, provisioned and instance_concurrency."
        )
