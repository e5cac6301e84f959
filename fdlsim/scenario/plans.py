"""What each attempt will do, drawn from its Activity in NumPy blocks."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from fdlsim.common.values import Json
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity, Failure
from fdlsim.scenario.distributions import Distribution, Floats, seconds_at

BLOCK = 2048  # executions drawn for at once
_TILE = 128  # items or visits drawn for at once, within one execution
# A column takes up to 64 KB. Past the first limit, they are kept for places with too few neighbours to fill a tile.
_MANY_COLUMNS, _MOST_COLUMNS = 384, 2048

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


_new_tuple = tuple.__new__  # a third of the cost of calling Plan
_NO_FAILURES: list[Failure | None] = [None] * BLOCK


class Keyed(Protocol):
    """Where in an execution a draw is made."""

    salt: int
    root: int  # the salt of the first call for the same input
    loops: bool  # a later visit is new work, and not a retry
    item: tuple[int, ...]
    visit: int


def origin_of(place: Keyed) -> int:
    """Return the salt of the attempt that this one repeats, by a Retry of its own or around it; or else its own."""
    return place.root + (place.visit - 1) * draws.PER_VISIT * place.loops


class Pace(NamedTuple):
    """How slow each execution is in all its tasks at once, as a standard normal score, and how much that counts."""

    scores: Floats
    correlation: float

    def applied(self, shares: Floats) -> Floats:
        """Return uniform draws that lean towards their execution's score. This is a Gaussian copula."""
        from scipy.special import ndtr, ndtri

        mixed = math.sqrt(self.correlation) * self.scores + math.sqrt(1 - self.correlation) * ndtri(shares)
        return np.asarray(ndtr(mixed)).clip(1e-16, 1 - 1e-16)


class Plans:
    """What the attempt with each key does. ``origins`` and ``roots`` are the keys of those of its place.

    A duration that is a function of the call cannot be drawn ahead. It stands here as 1 second, so that the drawn
    duration is the share of the function's answer that is spent.

    Attributes:
        seconds: Of each attempt that simply ends, within the activity's own limits. NaN for the rest, which includes
            bad draws, to be refused only if they are used.
        failures: How each attempt fails, or None. They are shared, so they are never raised.
    """

    __slots__ = ("_crashes", "_delays", "_durations", "_lost", "_picks", "_results", "failures", "seconds")

    def __init__(
        self, activity: Activity, pace: Pace | None, keys: draws.Keys, origins: draws.Keys, roots: draws.Keys
    ) -> None:
        timing = keys
        if activity.persistence:
            timing = np.where(draws.uniforms(keys, PERSISTENCE) < activity.persistence, origins, keys)
        if isinstance(activity.duration, Distribution):
            work = _drawn_seconds(activity.duration, timing, pace)
        else:
            work = np.full(len(keys), 1.0 if callable(activity.duration) else activity.duration)

        durations, self.failures = work, _NO_FAILURES
        eventful = np.full(len(keys), bool(activity.callback_delay))
        if activity.error or activity.errors:
            failures = np.empty(len(keys), object)
            for struck, failure, own in _errors(activity, keys, roots):
                failures[struck] = failure
                durations = np.where(struck, work if own is None else _drawn_seconds(own, timing, pace), durations)
                if failure.took_effect:
                    eventful |= struck
            self.failures = failures.tolist()

        self._results = activity.raw_results or ()
        self._picks = self._delays = self._lost = self._crashes = None
        if self._results:
            totals = np.cumsum([each.weight for each in self._results])
            self._picks = totals.searchsorted(draws.uniforms(keys, RESULT) * totals[-1])
        if activity.callback_delay:
            self._delays = seconds_at(activity.callback_delay, draws.uniforms(timing, DELAY))
        if activity.lost:
            self._lost = draws.uniforms(keys, LOST) < activity.lost
            eventful |= self._lost
        if activity.crash:
            self._crashes = draws.uniforms(keys, CRASH) < activity.crash
            durations = np.where(self._crashes, work * draws.uniforms(keys, CRASH_POINT), durations)
            eventful |= self._crashes

        # Views make a float only when it is asked for, and most retries never are.
        self._durations: Any = durations.data
        simple = (durations >= 0) & (durations < _first_limit(activity)) & ~eventful
        self.seconds: Any = np.where(simple, durations, np.nan).data

    def raw_result(self, row: int) -> tuple[Json] | None:
        return None if self._picks is None else (self._results[self._picks.item(row)].value,)

    def plan(self, row: int, scale: float) -> Plan:
        duration, failure = self._durations[row] * scale, self.failures[row]
        if self._crashes is not None and self._crashes[row]:
            return Plan(duration, takes_effect=False, crashes=True)
        ending = (None, "", True) if failure is None else (failure.code, failure.cause, failure.took_effect)
        lost = self._lost is not None and self._lost.item(row)
        delay = 0.0 if self._delays is None else float(self._delays[row])
        return _new_tuple(Plan, (duration, *ending, False, lost, delay, 0.0, None, self.raw_result(row)))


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


def _first_limit(activity: Activity) -> float:
    """Return the seconds within which none of its own limits can strike an attempt that starts at once."""
    limits = [activity.killed_after]
    if (timeouts := activity.timeouts) is not None:
        limits += [timeouts.schedule_to_close, timeouts.start_to_close]
        if (activity.heartbeat_every or np.inf) > (timeouts.heartbeat or 0):
            limits.append(timeouts.heartbeat)
    return min((limit for limit in limits if limit is not None), default=np.inf)


class Column(Plans):
    """The plans of a whole block at one place."""

    __slots__ = ()


class Block:
    """The draws of a run of consecutive executions.

    Places that most executions reach are drawn as a column, across executions. The rest (the 5,000th item, the 300th
    poll) are drawn as a tile, along one execution. The values are the same either way.
    """

    def __init__(self, seed: int, replication: int, start: int, stop: int, correlation: float = 0) -> None:
        self.start, self.stop, self._correlation = start, stop, correlation
        self._keys = draws.execution_keys(seed, replication, start, stop)
        self.keys: list[int] = self._keys.tolist()
        self._columns: dict[tuple[Keyed, int], Plans] = {}
        self._tiles: dict[tuple[int, int], Plans] = {}
        self.token = object()  # stands for the block without keeping its draws alive

    def plan(self, activity: Activity, place: Keyed, row: int, scale: float = 1.0) -> Plan:
        """Return the plan of one execution, counted from the block's start, with its duration times ``scale``."""
        plans, position = self.find(activity, place, row)
        return plans.plan(position, scale)

    def find(self, activity: Activity, place: Keyed, row: int) -> tuple[Plans, int]:
        """Return the column or tile that holds one execution's plan, and its position there."""
        column = self._columns.get((place, id(activity)))
        if column is None:
            if not (place.visit <= 32 and len(self.keys) >= 8 and self._has_room_for(place)):
                return self._in_tile(activity, place, row)
            keys = (self._keys + np.uint64(salt & draws.MASK) for salt in (place.salt, origin_of(place), place.root))
            column = self._columns[place, id(activity)] = Column(activity, self._pace(self._keys), *keys)
        return column, row

    def shares(self, purpose: str) -> Floats:
        """Return a uniform draw for each execution."""
        return draws.uniforms(self._keys, draws.salt_of(purpose))

    def _pace(self, keys: draws.Keys) -> Pace | None:
        if not self._correlation:
            return None
        from scipy.special import ndtri

        return Pace(ndtri(draws.uniforms(keys, PACE)), self._correlation)

    def _has_room_for(self, place: Keyed) -> bool:
        count = len(self._columns)
        return count < _MANY_COLUMNS or (count < _MOST_COLUMNS and max((place.visit, *place.item[-1:])) < 8)

    def _in_tile(self, activity: Activity, place: Keyed, row: int) -> tuple[Plans, int]:
        along_items = place.item and place.visit == 1
        step, offset = (draws.PER_ITEM, place.item[-1]) if along_items else (draws.PER_VISIT, place.visit - 1)
        offset %= _TILE
        key = self.keys[row]
        tile_key = ((key + place.salt - (offset - 1) * step) & draws.MASK, id(activity))
        tile = self._tiles.get(tile_key)
        if tile is None:
            if len(self._tiles) > 4096:
                self._tiles.clear()
            # All three move along items. Along visits the root stays, and so does the origin unless the state loops.
            moves = (place.salt, True), (origin_of(place), along_items or place.loops), (place.root, along_items)
            steps = ((salt, step if moving else 0) for salt, moving in moves)
            keys = (draws.stepped(key + salt - offset * each, each, 0, _TILE) for salt, each in steps)
            tile = self._tiles[tile_key] = Plans(activity, self._pace(self._keys[row : row + 1]), *keys)
        return tile, offset
