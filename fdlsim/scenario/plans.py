"""What each attempt will do, drawn from its Activity in NumPy blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdlsim.common.values import Json
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity, Failure, Weighted
from fdlsim.scenario.distributions import Distribution, Floats, seconds_at

DURATION, PERSISTENCE, ERROR, POISON, CRASH, CRASH_POINT, LOST, DELAY, RESULT, PACE = map(draws.salt_of, "abcdefghij")


class Plan(NamedTuple):
    """The answer to the engine's one question, "what does this attempt do?"."""

    duration: float  # of the work, whether or not anyone waits for it
    error: str | None = None
    cause: str = ""
    takes_effect: bool = True
    crashes: bool = False  # the worker dies after `duration` and never answers
    lost: bool = False  # the work is done, but its answer never arrives
    callback_delay: float = 0.0  # between the end of the work and its answer
    stall: float = 0.0  # spent hanging, with no heartbeat, before the work
    returns: tuple[Json] | None = None  # one value, in place of the mock's own result and shaped as that is
    raw_result: tuple[Json] | None = None  # one value, exactly as $Output will see it
    stretch: float = 1.0  # of the delays of a mock that is a process, which has no duration to multiply


class Pace(NamedTuple):
    """How slow each execution is in all its tasks at once, as a standard normal score, and how much that counts."""

    scores: Floats
    correlation: float

    @classmethod
    def of(cls, shares: Floats, correlation: float) -> "Pace":
        from scipy.special import ndtri

        return cls(ndtri(shares), correlation)

    def applied(self, shares: Floats) -> Floats:
        """Return uniform draws that lean towards their execution's score. This is a Gaussian copula."""
        from scipy.special import ndtr, ndtri

        mixed = math.sqrt(self.correlation) * self.scores + math.sqrt(1 - self.correlation) * ndtri(shares)
        return np.asarray(ndtr(mixed)).clip(1e-16, 1 - 1e-16)


class Plans:
    """What the attempt with each key does. ``origins`` and ``roots`` are the keys of those of its site.

    A duration that is a function of the call cannot be drawn ahead. It stands here as 1 second, so that the drawn
    duration is the share of the function's answer that is spent. A bad draw is refused only if it is used.

    Attributes:
        durations, delays: Each attempt's seconds of work, and of waiting for its callback. No delays is None.
        kinds: Each way in which an attempt can end, as a Plan that takes no time.
        picks: Each attempt's position among those, or None if there is only the first.
    """

    def __init__(
        self, activity: Activity, pace: Pace | None, keys: draws.Keys, origins: draws.Keys, roots: draws.Keys
    ) -> None:
        timing = keys
        if activity.persistence:
            timing = np.where(draws.uniforms(keys, PERSISTENCE) < activity.persistence, origins, keys)
        work = _drawn_seconds(1.0 if callable(activity.duration) else activity.duration, timing, pace)
        self.durations = work
        self.delays: Floats | None = None
        self.kinds = [Plan(0.0)]
        self.picks: NDArray[np.intp] | None = None

        for struck, failure, own in _errors(activity, keys, roots):
            self._change(struck, error=failure.code, cause=failure.cause, takes_effect=failure.took_effect)
            seconds = work if own is None else _drawn_seconds(own, timing, pace)
            self.durations = np.where(struck, seconds, self.durations)
        if activity.callback_delay:
            self.delays = seconds_at(activity.callback_delay, draws.uniforms(timing, DELAY))
        if activity.lost:
            self._change(draws.uniforms(keys, LOST) < activity.lost, lost=True)
        if activity.raw_results:
            self._pick_results(activity.raw_results, draws.uniforms(keys, RESULT))
        if activity.crash:
            crashes = draws.uniforms(keys, CRASH) < activity.crash
            self._change(crashes, **Plan(0.0, takes_effect=False, crashes=True)._asdict())
            self.durations = np.where(crashes, work * draws.uniforms(keys, CRASH_POINT), self.durations)
            self.delays = None if self.delays is None else np.where(crashes, 0.0, self.delays)

    def _change(self, chosen: NDArray[np.bool_], **fields: Any) -> None:
        """Give the chosen attempts these fields."""
        self._split(chosen.astype(np.intp), lambda kind, is_chosen: kind._replace(**fields) if is_chosen else kind)

    def _pick_results(self, results: Sequence[Weighted], shares: Floats) -> None:
        totals = np.cumsum([each.weight for each in results])
        chosen = totals.searchsorted(shares * totals[-1])
        self._split(chosen, lambda kind, position: kind._replace(raw_result=(results[position].value,)))

    def _split(self, options: NDArray[np.intp], changed: Callable[[Plan, int], Plan]) -> None:
        """Make a kind of each pair of a present kind and an option that some attempt has."""
        width = int(options.max()) + 1
        pairs = options if self.picks is None else self.picks * width + options
        occurs = np.bincount(pairs) > 0
        self.kinds = [changed(self.kinds[pair // width], pair % width) for pair in np.flatnonzero(occurs).tolist()]
        self.picks = (occurs.cumsum() - 1)[pairs]


def _drawn_seconds(duration: float | Distribution, keys: draws.Keys, pace: Pace | None) -> Floats:
    if not isinstance(duration, Distribution):
        return np.full(len(keys), duration)
    shares = draws.uniforms(keys, DURATION)
    seconds = duration.quantile(shares) if pace is None else duration.ranked().quantile(pace.applied(shares))
    return np.asarray(seconds, np.float64)


def _errors(
    activity: Activity, keys: draws.Keys, roots: draws.Keys
) -> Iterator[tuple[Any, Failure, float | Distribution | None]]:
    """Yield whom each error strikes, the error, and its own duration if it has one. A later one replaces an earlier."""
    if activity.error:
        yield np.full(len(keys), True), Failure(activity.error, activity.cause, bool(activity.took_effect)), None
    for persistent in (False, True):
        rates = [(code, rate) for code, rate in activity.errors.items() if rate.persistent == persistent]
        if not rates:
            continue
        if persistent:
            shares = draws.uniforms(roots, POISON)
        else:
            # Scaled, so that each error keeps its stated probability among all attempts.
            spared = 1 - sum(rate.probability for rate in activity.errors.values() if rate.persistent)
            shares = draws.uniforms(keys, ERROR) * spared
        low = 0.0
        for code, rate in rates:
            struck = (low <= shares) & (shares < low + rate.probability)
            yield (
                struck,
                Failure(code, rate.cause, bool(activity.effect_of(code))),
                0.0 if rate.at_once else rate.duration,
            )
            low += rate.probability
