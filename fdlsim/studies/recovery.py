"""Whether a pool of workers recovers from a short stall, and what would make it.

Timeouts and retries can keep a queue full long after what filled it has passed. That may take hours to happen by
chance, so no ordinary run rules it out. A stall brings it on at once.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fdlsim.common.addresses import format_address
from fdlsim.results.attempts import Attempts
from fdlsim.results.load import Load
from fdlsim.results.results import Results
from fdlsim.runtime.journal import TIMED_OUT
from fdlsim.scenario.arrivals import steps_of
from fdlsim.scenario.capacity import DECIDERS
from fdlsim.scenario.faults import Outage, Windowed, WorkerLoss
from fdlsim.scenario.run_length import last_change, longest_cycle
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.extent import Extent

Runner = Callable[[Scenario, Extent], Results]

_SECONDS = 30  # of a stall, unless the pool's tasks are long or its arrivals very many
_MOST_HELD_UP = 10_000  # arrivals during one stall
_WATCHED_HANGS = 60  # times its length: enough for a queue that is 95% full to have drained
_FULLEST = 0.98  # a pool that is fuller than this is watched no longer than one that is this full


@dataclass(frozen=True)
class Stall:
    """All the workers of a pool are lost at ``start``, for so many ``seconds``. The run goes on ``until``."""

    pool: str
    start: float
    seconds: float
    until: float

    @property
    def watched(self) -> float:
        return self.until - self.start - self.seconds

    def collapse(self, run: Runner, scenario: Scenario, seed: int) -> "Collapse | None":
        """Return the pool whose backlog is never empty in the second half of the time after the stall, if any."""
        lasting = _lasting_faults(scenario)
        stalled = scenario.replace(faults=[*lasting, WorkerLoss(self.pool, start=self.start, duration=self.seconds)])
        load = run(stalled, Extent(None, 1, self.until, 0.0, seed)).loads()[0]
        since = self.until - self.watched / 2
        for name in sorted(load.pools):
            times, sizes = load.backlog(name)
            first, stop = np.searchsorted(times, [since, self.until])
            if first and sizes[first - 1 : stop].min() > 0:
                return Collapse(self, name, seed, tuple(_remedies(load, name, since, self.until)))
        return None


class Hang(Stall):
    """A task hangs. Its queue is inside a SimPy process or behind a rate limit, so only its timeouts show it."""

    def collapse(self, run: Runner, scenario: Scenario, seed: int) -> "Collapse | None":
        hang = Outage(self.pool, start=self.start, duration=self.seconds, hang=True)
        stalled = scenario.replace(faults=[*_lasting_faults(scenario), hang])
        attempts = Attempts(run(stalled, Extent(None, 1, self.until, 0.0, seed)).record)
        own = attempts.record.by_site(lambda label: label.state == self.pool, bool)[attempts.site]
        timed_out = attempts.has_outcome(TIMED_OUT)
        before = timed_out[own & (attempts.ended < self.start)]
        after = timed_out[own & (attempts.scheduled > self.until - self.watched / 2)]
        has_collapsed = len(after) and after.mean() > 0.5 and not (len(before) and before.mean() > 0.25)
        return Collapse(self, self.pool, seed, ()) if has_collapsed else None


def _lasting_faults(scenario: Scenario) -> list[Windowed]:
    """Faults that pass are judged by the ordinary run. After a stall, their backlog would be blamed on that."""
    return [fault for fault in scenario.faults if isinstance(fault, Windowed) and fault.duration is None]


@dataclass(frozen=True)
class Collapse:
    """A ``pool`` that did not recover from a stall.

    Attributes:
        remedies: Settings that might cure it, the likeliest first.
        cures: Those that were tried, and did.
    """

    stall: Stall
    pool: str
    seed: int
    remedies: tuple[tuple[str, Any], ...]
    cures: tuple[tuple[str, Any], ...] = ()

    def with_cures(self, run: Runner, scenario: Scenario) -> "Collapse":
        """Try the remedies under the same stall, and keep the first value of each setting that recovers."""
        cures: dict[str, Any] = {}
        for address, value in self.remedies:
            if address not in cures and not self.stall.collapse(run, scenario.vary({address: value}), self.seed):
                cures[address] = value
        return replace(self, cures=tuple(cures.items()))

    def __str__(self) -> str:
        stall = self.stall
        if isinstance(stall, Hang):
            return (
                f"after {stall.pool} hung for {stall.seconds:.3g} s, most of its attempts still timed out "
                f"{stall.watched:,.0f} s later"
            )
        backlog = "its backlog" if self.pool == stall.pool else f"the backlog of {self.pool}"
        return (
            f"after a stall of {stall.seconds:.3g} s in the pool {stall.pool}, {backlog} had still not drained "
            f"{stall.watched:,.0f} s later"
        )

    @property
    def advice(self) -> str:
        if not self.cures:
            return "Try more workers, a short queue, or fewer retries."
        cures = " or ".join(f"{address}={value}" for address, value in self.cures)
        return f"It recovers with, for example, {cures}, though it may then miss the target in other ways."


def first_collapse(run: Runner, scenario: Scenario, stalls: Sequence[Stall], seeds: Sequence[int]) -> Collapse | None:
    """Stall each pool in turn, once for each seed, since a small pool may recover by luck."""
    collapses = (stall.collapse(run, scenario, seed) for seed in seeds for stall in stalls)
    return next(filter(None, collapses), None)


def stalls_for(results: Results) -> list[Stall]:
    """Plan a stall of each limited pool that a run used. There are none where no stall could do lasting harm."""
    scenario = results.scenario
    if scenario is None or scenario.arrivals is None or not len(results):
        return []
    return [*(_of_pools(results, scenario) if scenario.pools else ()), *_hangs(results, scenario)]


def _hangs(results: Results, scenario: Scenario) -> Iterator[Hang]:
    assert scenario.arrivals is not None
    waits = {name for name, limit in scenario.all_rate_limits.items() if limit.wait}
    tasks = [
        task
        for task in scenario.requests
        if any(mock.rate_limit in waits or (mock.process and scenario.world) for mock in scenario.script(task))
    ]
    if not tasks or scenario.arrivals.finite or not _can_amplify(scenario) or results.troubles:
        return
    load = next(iter(results.loads().values()))
    for task in tasks:
        own = load.record.by_site(lambda label, task=task: label.state == task, bool)[load.attempts.site]  # type: ignore[misc]
        if own.any() and (span := float(load.arrivals.max())):
            seconds = min(_SECONDS, _MOST_HELD_UP * span / len(load.arrivals))
            start = last_change(scenario) + max(seconds, 2 * load.lead_time(own))
            yield Hang(task, start, seconds, start + _WATCHED_HANGS * seconds)


def _of_pools(results: Results, scenario: Scenario) -> list[Stall]:
    assert scenario.arrivals is not None
    overloaded = bool(results.troubles)
    # Arrivals that end by themselves may well be meant to queue, so a backlog that they have anyway proves nothing.
    if overloaded if scenario.arrivals.finite else not (overloaded or _can_amplify(scenario)):
        return []
    load = next(iter(results.loads().values()))
    stalls = (_stall_of(scenario, load, name, own, overloaded) for name, own in load.lists() if name in load.pools)
    return list(filter(None, stalls))


def _can_amplify(scenario: Scenario) -> bool:
    """Tell whether trouble can make more work. If not, a pool that keeps up will drain any backlog."""
    if scenario.fdl is None or (scenario.deciders is not None and scenario.deciders.timeout is not None):
        return True
    retries = any(state.retry or state.catch for flow in scenario.flows for state in flow.root.walk())
    return retries or any(map(_can_amplify, scenario.background))


def _stall_of(scenario: Scenario, load: Load, pool: str, own: Any, overloaded: bool) -> Stall | None:
    assert scenario.arrivals is not None
    attempts, span = load.attempts, float(load.arrivals.max())
    work = (attempts.work_ended - attempts.started)[own]
    if not span or not np.nansum(work) or not load.worker_seconds(pool):
        return None
    mean_work, rate = float(np.nanmean(work)), len(load.arrivals) / span
    seconds = max(10 * mean_work, min(_SECONDS, _MOST_HELD_UP / rate))
    reached = 2 * load.lead_time(own)  # by when the pool has its full load, however late in the flow it comes
    if scenario.arrivals.finite:
        start = max(span / 10, reached)
        return Stall(pool, start, seconds, span) if span > start + 20 * seconds else None

    # Where retries have filled the pool already, its first attempts tell how full it would otherwise be.
    first = load.record.by_site(lambda label: label.attempt == 1, bool)[attempts.site]
    fullness = int(np.count_nonzero(own & first if overloaded else own)) * mean_work / load.worker_seconds(pool)
    fullness = min(fullness, _FULLEST) if fullness < 1 else 0.0  # one that cannot keep up shows that soon
    start = last_change(scenario) + max(seconds, reached)
    draining = seconds * fullness / (1 - fullness)
    # By queueing theory, a busy pool takes about 1 / (1 - fullness)² arrivals to forget its past.
    forgetting = max(2000, 40 / (1 - fullness) ** 2) / rate
    watched = max(20 * seconds, 6 * draining, forgetting, 2 * longest_cycle(scenario), 2 * last_change(scenario))
    return Stall(pool, start, seconds, start + seconds + watched)


def _remedies(load: Load, pool: str, since: float, until: float) -> Iterator[tuple[str, int]]:
    """Yield settings that might cure a collapsed pool, from how its attempts fared since then."""
    attempts = load.attempts
    own = attempts.on_list(pool)
    count = int(max(steps_of(load.pools[pool].count).values()))
    work = (attempts.work_ended - attempts.started)[own]
    work = work[work > 0]
    if not len(work):
        return
    late = own & (attempts.scheduled >= since)
    deadlines = (attempts.ended - attempts.scheduled)[late & attempts.has_outcome(TIMED_OUT)]
    if len(deadlines) and pool != DECIDERS:
        # Half as many as could wait, and still be done before they time out.
        spare = np.quantile(deadlines, 0.1) - np.quantile(work, 0.95)
        for queue in dict.fromkeys([max(0, int(count * spare / work.mean() / 2)), 0]):
            yield format_address(("workers", pool, "queue")), queue
    # Enough to serve every retry too.
    offered = np.count_nonzero(late) / (until - since) * work.mean()
    for room in (1.2, 2):
        workers = max(count + 1, math.ceil(room * offered))
        yield "deciders.count" if pool == DECIDERS else format_address(("workers", pool)), workers
