"""The draws of many executions, made together in NumPy and handed out one attempt at a time."""

from collections.abc import Callable
from struct import pack
from typing import Final

import numpy as np
from librt.strings import read_f64_le, read_i32_le

from fdlsim.common.values import Json
from fdlsim.runtime.journal import CallSite
from fdlsim.runtime.outcomes import Error
from fdlsim.scenario import draws
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.distributions import Floats
from fdlsim.scenario.plans import PACE, Pace, Plan, Plans

BLOCK: Final = 2048  # executions drawn for at once
_TILE: Final = 128  # items or visits drawn for at once, within one execution
_MOST_TILES: Final = 4096
# A column takes up to 40 KB. Past the first limit, they are kept for sites with too few neighbours to fill a tile.
_MANY_COLUMNS: Final = 384
_MOST_COLUMNS: Final = 2048


class Fate:
    """All of a Plan but its two times, which is what many attempts share."""

    def __init__(self, plan: Plan) -> None:
        self.error = None if plan.error is None else Error(plan.error, plan.cause, plan.takes_effect)
        self.takes_effect = plan.takes_effect
        self.crashes = plan.crashes
        self.lost = plan.lost
        self.stall = float(plan.stall)
        self.stretch = float(plan.stretch)
        self.returns: tuple[Json, ...] | None = plan.returns
        self.raw_result: tuple[Json, ...] | None = plan.raw_result
        self._rest: tuple[object, ...] = plan[1:6]
        self._last: tuple[object, ...] = plan[7:]

    def plan(self, duration: float, callback_delay: float) -> Plan:
        return Plan._make((duration, *self._rest, callback_delay, *self._last))


class Column:
    """The plans of one activity at one site for a whole block; or, as a tile, at many sites for one execution."""

    def __init__(
        self, activity: Activity, site: CallSite, durations: bytes, delays: bytes, picks: bytes, kinds: list[Plan]
    ) -> None:
        self.activity: object = activity
        self.site = site
        # Packed, which takes a third of the room of lists, and gives the cycle collector nothing to go over.
        self._durations = durations
        self._delays = delays
        self._picks = picks
        self._fates = [Fate(kind) for kind in kinds]

    def duration(self, position: int) -> float:
        return read_f64_le(self._durations, 8 * position)

    def callback_delay(self, position: int) -> float:
        return read_f64_le(self._delays, 8 * position) if len(self._delays) else 0.0

    def fate(self, position: int) -> Fate:
        return self._fates[read_i32_le(self._picks, 4 * position) if len(self._picks) else 0]


def _column_of(activity: Activity, site: CallSite, plans: Plans) -> Column:
    delays = b"" if plans.delays is None else plans.delays.astype("<f8").tobytes()
    picks = b"" if plans.picks is None else plans.picks.astype("<i4").tobytes()
    return Column(activity, site, plans.durations.astype("<f8").tobytes(), delays, picks, plans.kinds)


class Block:
    """The draws of a run of consecutive executions.

    Sites that most executions reach are drawn as a column, across executions. The rest (the 5,000th item, the 300th
    poll) are drawn as a tile, along one execution. The values are the same either way.
    """

    def __init__(self, seed: int, replication: int, start: int, stop: int, correlation: float = 0.0) -> None:
        self.start = start
        self.stop = stop
        self._correlation = correlation
        self._keys = draws.execution_keys(seed, replication, start, stop)
        self.keys: list[int] = self._keys.tolist()
        self._columns: dict[object, Column] = {}
        self._last_used: list[Column | None] = []  # by the site's number, which is quicker to look up
        self._tiles: dict[object, Column] = {}

    def plan(self, activity: Activity, site: CallSite, row: int, scale: float = 1.0) -> Plan:
        """Return the plan of one execution, counted from the block's start, with its duration times ``scale``."""
        column, position = self.find(activity, site, row)
        return column.fate(position).plan(column.duration(position) * scale, column.callback_delay(position))

    def find(self, activity: Activity, site: CallSite, row: int) -> tuple[Column, int]:
        """Return the column or tile that holds one execution's plan, and its position there."""
        column = self._last_used[site.id] if site.id < len(self._last_used) else None
        if column is None or column.site is not site or column.activity is not activity:
            column = self._column(activity, site)
        return self._in_tile(activity, site, row) if column is None else (column, row)

    def shares(self, purpose: str) -> Floats:
        """Return a uniform draw for each execution."""
        return draws.uniforms(self._keys, draws.salt_of(purpose))

    def _column(self, activity: Activity, site: CallSite) -> Column | None:
        if len(self.keys) < 8 or site.visit > 32:
            return None
        column = self._columns.get((site, id(activity)))
        if column is None and self._has_room_for(site):
            keys, origins, roots = self._salted(site.salt), self._salted(site.origin), self._salted(site.root)
            column = _column_of(activity, site, Plans(activity, self._pace(self._keys), keys, origins, roots))
            self._columns[site, id(activity)] = column
        if column is not None:
            self._last_used.extend([None] * (site.id + 1 - len(self._last_used)))
            self._last_used[site.id] = column
        return column

    def _salted(self, salt: int) -> draws.Keys:
        return self._keys + np.uint64(salt & draws.MASK)

    def _has_room_for(self, site: CallSite) -> bool:
        count = len(self._columns)
        is_early = site.visit < 8 and (not site.item or site.item[-1] < 8)
        return count < _MANY_COLUMNS or (count < _MOST_COLUMNS and is_early)

    def _in_tile(self, activity: Activity, site: CallSite, row: int) -> tuple[Column, int]:
        along_items = bool(site.item) and site.visit == 1
        step = draws.PER_ITEM if along_items else draws.PER_VISIT
        offset = (site.item[-1] if along_items else site.visit - 1) % _TILE
        key = self.keys[row]
        name = (key + site.salt - (offset - 1) * step) & draws.MASK, id(activity)
        tile = self._tiles.get(name)
        if tile is None:
            if len(self._tiles) > _MOST_TILES:
                self._tiles.clear()
            # All three move along items. Along visits the root stays, and so does the origin unless the state loops.
            keys = _along(key + site.salt, offset, step)
            origins = _along(key + site.origin, offset, step if along_items or site.loops else 0)
            roots = _along(key + site.root, offset, step if along_items else 0)
            plans = Plans(activity, self._pace(self._keys[row : row + 1]), keys, origins, roots)
            tile = self._tiles[name] = _column_of(activity, site, plans)
        return tile, offset

    def _pace(self, keys: draws.Keys) -> Pace | None:
        return Pace.of(draws.uniforms(keys, PACE), self._correlation) if self._correlation else None


class ChosenBlock(Block):
    """One execution, whose plans a function chooses. Faults, limits and the platform then act on them as ever."""

    def __init__(self, seed: int, choose: Callable[[Activity, CallSite], Plan]) -> None:
        super().__init__(seed, 0, 0, 1)
        self._choose = choose

    def find(self, activity: Activity, site: CallSite, row: int) -> tuple[Column, int]:
        plan = self._choose(activity, site)
        return Column(activity, site, pack("<d", plan.duration), pack("<d", plan.callback_delay), b"", [plan]), 0


def _along(key: int, offset: int, step: int) -> draws.Keys:
    """Return the keys of the tile in which this key lies at ``offset``."""
    return draws.stepped(key - offset * step, step, 0, _TILE)
