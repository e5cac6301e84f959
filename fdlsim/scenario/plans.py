"""What each attempt will do, drawn from its Activity in NumPy blocks."""

import functools
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from fdlsim.language.model import Json
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity, Failure
from fdlsim.scenario.distributions import Distribution, Floats, seconds_at

BLOCK = 2048  # executions drawn for at once
_TILE = 128  # items or visits drawn for at once, within one execution
# A column takes 64 KB. Past the first limit, they are kept for places that have too few neighbours to fill a tile.
_MANY_COLUMNS, _MOST_COLUMNS = 384, 2048

DURATION, PERSISTENCE, ERROR, POISON, CRASH, CRASH_POINT, LOST, DELAY, RESULT = map(draws.salt_of, "abcdefghi")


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
_SUCCESS = Plan(0.0)[1:]


class Failing(float):
    """The seconds after which an attempt fails, with no effect and nothing else amiss. Each error has a subclass."""

    __slots__ = ()
    failure: Failure  # shared, so never raised


@functools.lru_cache(maxsize=1024)
def _failing(code: str, cause: str) -> type[Failing]:
    return type("Failing", (Failing,), {"__slots__": (), "failure": Failure(code, cause)})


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


def draw_plans(activity: Activity, keys: draws.Keys, origins: draws.Keys, roots: draws.Keys) -> list[float | Plan]:
    """Return what the attempt with each key does. ``origins`` and ``roots`` are the keys of those of its place.

    A float is a plain success, or a Failing, of that many seconds, within the activity's own limits.

    A duration that is a function of the call cannot be drawn ahead. It stands here as 1 second, so that the drawn
    duration is the share of the function's answer that is spent.
    """
    timing = keys
    if activity.persistence:
        timing = np.where(draws.uniforms(keys, PERSISTENCE) < activity.persistence, origins, keys)
    if isinstance(activity.duration, Distribution):
        durations = activity.duration.quantile(draws.uniforms(timing, DURATION))
    else:
        durations = np.full(len(keys), 1.0 if callable(activity.duration) else activity.duration)

    seconds: list[float] = durations.tolist()
    plans: list[float | Plan] = seconds.copy()  # type: ignore[assignment]
    # A float is trusted. So a bad draw is boxed too, to be refused only if it is used.
    limit = _first_limit(activity)
    for row in _rows(~((durations >= 0) & (durations < limit))):
        plans[row] = Plan(seconds[row])

    def fail(rows: Iterable[int], code: str, cause: str, took_effect: bool | None, at_once: bool = False) -> None:
        failing = _failing(code, cause)
        for row in rows:
            after = 0.0 if at_once else seconds[row]
            plain = 0 <= after < limit and not took_effect
            plans[row] = failing(after) if plain else Plan(after, code, cause, bool(took_effect))

    if activity.error:
        fail(range(len(plans)), activity.error, activity.cause, activity.took_effect)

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
            struck = _rows((low <= shares) & (shares < low + rate.probability))
            fail(struck, code, rate.cause, rate.took_effect, rate.at_once)
            low += rate.probability

    if results := activity.raw_results:
        totals = np.cumsum([each.weight for each in results])
        picks = totals.searchsorted(draws.uniforms(keys, RESULT) * totals[-1]).tolist()
        plans = [as_plan(plan)._replace(raw_result=(results[at].value,)) for plan, at in zip(plans, picks, strict=True)]
    if activity.callback_delay:
        delays = seconds_at(activity.callback_delay, draws.uniforms(timing, DELAY)).tolist()
        plans = [as_plan(plan)._replace(callback_delay=delay) for plan, delay in zip(plans, delays, strict=True)]
    if activity.lost:
        for row in _rows(draws.uniforms(keys, LOST) < activity.lost):
            plans[row] = as_plan(plans[row])._replace(lost=True)
    if activity.crash:
        lives: Floats = durations * draws.uniforms(keys, CRASH_POINT)
        for row in _rows(draws.uniforms(keys, CRASH) < activity.crash):
            plans[row] = Plan(float(lives[row]), takes_effect=False, crashes=True)
    return plans


def _first_limit(activity: Activity) -> float:
    """Return the seconds within which none of its own limits can strike an attempt that starts at once."""
    limits = [activity.killed_after]
    if (timeouts := activity.timeouts) is not None:
        limits += [timeouts.schedule_to_close, timeouts.start_to_close]
        if (activity.heartbeat_every or np.inf) > (timeouts.heartbeat or 0):
            limits.append(timeouts.heartbeat)
    return min((limit for limit in limits if limit is not None), default=np.inf)


def as_plan(drawn: float | Plan) -> Plan:
    if isinstance(drawn, Failing):
        return Plan(float(drawn), drawn.failure.code, drawn.failure.cause, False)
    return _new_tuple(Plan, (drawn, *_SUCCESS)) if isinstance(drawn, float) else drawn


def _rows(chosen: np.typing.NDArray[np.bool_]) -> list[int]:
    return chosen.nonzero()[0].tolist()


class Block:
    """The draws of a run of consecutive executions.

    Places that most executions reach are drawn as a column, across executions. The rest (the 5,000th item, the 300th
    poll) are drawn as a tile, along one execution. The values are the same either way.
    """

    def __init__(self, seed: int, replication: int, start: int, stop: int) -> None:
        self.start, self.stop = start, stop
        self._keys = draws.execution_keys(seed, replication, start, stop)
        self.keys: list[int] = self._keys.tolist()
        self._columns: dict[tuple[Keyed, int], list[float | Plan]] = {}
        self._tiles: dict[tuple[int, int], list[float | Plan]] = {}
        # The engine's own index of the columns that it reads without asking.
        self.routine: dict[Keyed, list[float | Plan]] = {}

    def column(self, activity: Activity, place: Keyed) -> list[float | Plan] | None:
        """Return the plan of each execution at this place, unless that is not worth drawing."""
        column = self._columns.get((place, id(activity)))
        if column is None and place.visit <= 32 and len(self.keys) >= 8 and self._has_room_for(place):
            keys = (self._keys + np.uint64(salt & draws.MASK) for salt in (place.salt, origin_of(place), place.root))
            column = self._columns[place, id(activity)] = draw_plans(activity, *keys)
        return column

    def routine_plan(self, activity: Activity, place: Keyed, row: int) -> float | Plan:
        """Like ``plan``, where the place has no other activity, so that its column can be found in ``routine``."""
        column = self.column(activity, place)
        if column is None:
            return self.plan(activity, place, row)
        self.routine[place] = column
        return column[row]

    def _has_room_for(self, place: Keyed) -> bool:
        count = len(self._columns)
        return count < _MANY_COLUMNS or (count < _MOST_COLUMNS and max((place.visit, *place.item[-1:])) < 8)

    def plan(self, activity: Activity, place: Keyed, row: int) -> float | Plan:
        """Return the plan of one execution, counted from the block's start."""
        column = self.column(activity, place)
        if column is not None:
            return column[row]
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
            tile = self._tiles[tile_key] = draw_plans(activity, *keys)
        return tile[offset]
