"""Counts that rise and fall over time, such as the tasks in a queue. NumPy only."""

import numpy as np

from fdlsim.results.record import Array


def level(rises: Array, falls: Array) -> tuple[Array, Array]:
    """Return the times at which a count changes, and its value from then on."""
    times = np.concatenate([rises, falls])
    order = np.argsort(times, kind="stable")
    times, counts = times[order], np.cumsum(np.where(order < len(rises), 1, -1))
    settled = np.append(times[1:] != times[:-1], True)[: len(times)]
    return times[settled], counts[settled]


class Stretches:
    """Stretches of time, each in one of several worlds. One that never ends has an infinite end."""

    def __init__(self, worlds: Array, starts: Array, ends: Array) -> None:
        self.worlds, self.starts, self.ends = worlds, starts, ends

    def seconds(self, world_ends: Array) -> float:
        """Return their total length, as far as the end of each one's world."""
        return float((np.minimum(self.ends, world_ends[self.worlds]) - self.starts).clip(min=0).sum())

    def most_at_once(self) -> int:
        """Return the most that overlap in any one world."""
        steps = np.repeat([-1, 1], len(self.starts))
        order = np.lexsort((steps, np.concatenate([self.ends, self.starts]), np.tile(self.worlds, 2)))
        return int(steps[order].cumsum().max(initial=0))

    def level(self) -> tuple[Array, Array]:
        """Return how many overlap, from each time at which that changes. Only for those of one world."""
        return level(self.starts, self.ends[np.isfinite(self.ends)])

    def merged(self, owners: Array) -> "Stretches":
        """Return the stretches in which each owner had at least one of these. An owner is in one world."""
        steps, times = np.repeat([1, -1], len(owners)), np.concatenate([self.starts, self.ends])
        order = np.lexsort((-steps, times, np.tile(owners, 2)))
        counts = steps[order].cumsum()
        firsts, lasts = order[(counts == 1) & (steps[order] == 1)], order[counts == 0]
        return Stretches(self.worlds[firsts], times[firsts], times[lasts])
