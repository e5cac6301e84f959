"""How the task lists, functions and rate limits fared, and what must be said about them. NumPy only."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fdlsim.estimates import backlog_grows, backlog_stuck_since
from fdlsim.results.attempts import INVOCATIONS, Attempts
from fdlsim.results.levels import level
from fdlsim.results.platform_load import FunctionLoad, RateLimitLoad, instance_limits, retry_times
from fdlsim.results.record import Array, Record
from fdlsim.results.settling import Settling, settlings
from fdlsim.runtime.journal import RUNNING, Kind
from fdlsim.scenario.arrivals import steps_of
from fdlsim.scenario.capacity import Workers
from fdlsim.scenario.platform import THROTTLES
from fdlsim.scenario.run_length import first_change
from fdlsim.scenario.scenario import Scenario

_LEAD_TIMES = 5  # that a run must last, so that most of it is under the full load
_LONGEST_BURST = 10.0  # seconds
_AT_A_TIME = 2**20  # events, to bound the memory of a pass over them all


class Load:
    """One replication of a shared world, or all the executions of one in which each was alone."""

    def __init__(
        self, record: Record, scenario: Scenario | None, shared: bool, until: float | None, own: int | None = None
    ) -> None:
        """The first ``own`` executions are those of the scenario's own flow, and any others are in the background."""
        self._own = own
        self.record, self.scenario, self.shared, self.until = record, scenario, shared, until
        self.pools: dict[str, Workers] = scenario.pools if scenario else {}
        self.executions = record.rows("executions")

    @cached_property
    def attempts(self) -> Attempts:
        return Attempts(self.record, [Kind.STATE, Kind.DECISION])

    @cached_property
    def world_ends(self) -> Array:
        """The end of the time over which each world's lists are judged, by arrival if each had its own."""
        attempts = self.attempts
        if self.shared:
            # Endless arrivals are cut off only by the run, and the stragglers after that would dilute the load.
            endless = self.scenario is not None and self.scenario.arrivals and not self.scenario.arrivals.finite
            if endless and (last_arrival := self.arrivals.max(initial=0)):
                return np.array([last_arrival])
            last = np.nanmax(np.concatenate([[0], attempts.dequeued, self._freed]))
            return np.array([last if self.until is None else self.until])
        ends = np.zeros(self.executions["root"].max(initial=-1) + 1)
        np.fmax.at(ends, self.executions["root"], self.executions["end"])
        np.fmax.at(ends, self._worlds, attempts.work_ended)
        return ends

    @cached_property
    def _worlds(self) -> Array:
        return self._worlds_of(self.attempts)

    def _worlds_of(self, attempts: Attempts) -> Array:
        if self.shared:
            return np.zeros(len(attempts.site), np.intp)
        return self._roots_of(attempts.rows["execution"])

    @cached_property
    def functions(self) -> dict[str, FunctionLoad]:
        """Each function that has limits, by name."""
        if self.scenario is None or not (functions := self.scenario.all_functions):
            return {}
        requests, limits = Attempts(self.record, INVOCATIONS), instance_limits(self.scenario)
        worlds = self._worlds_of(requests)
        return {
            name: FunctionLoad(functions[name], limits[name], requests, requests.on_list(name), worlds)
            for name in sorted(functions)
        }

    @cached_property
    def rate_limits(self) -> dict[str, RateLimitLoad]:
        if self.scenario is None or not (limits := self.scenario.all_rate_limits):
            return {}
        calls = Attempts(self.record, [Kind.RATE_LIMIT])
        worlds = self._worlds_of(calls)
        return {name: RateLimitLoad(limits[name], calls, calls.on_list(name), worlds) for name in sorted(limits)}

    @cached_property
    def busy_until(self) -> Array:
        """When each attempt's worker was free again, or else the end of its world."""
        return np.asarray(np.fmin(self._freed, self.world_ends[self._worlds]))

    @property
    def queued_until(self) -> Array:
        """When each attempt left the queue, or else the end of its world."""
        return np.asarray(np.fmin(self.attempts.dequeued, self.world_ends[self._worlds]))

    @cached_property
    def _freed(self) -> Array:
        # A real history never tells when late work ended, which is no reason to think that it still goes on.
        attempts = self.attempts
        unseen = np.isnan(attempts.work_ended) & attempts.unawaited & (self.scenario is None)
        return np.asarray(np.where(unseen, attempts.ended, attempts.work_ended))

    def lists(self) -> Iterator[tuple[str, Array]]:
        """Yield each task list that has attempts or workers, with which attempts joined it."""
        names, _ = self.attempts.task_lists
        has_joined = ~np.isnan(self.attempts.joined)
        for name in sorted({*names, *self.pools}):
            own = self.attempts.on_list(name) & has_joined
            if name in self.pools or own.any():
                yield name, own

    def worker_seconds(self, name: str) -> float:
        """Return the planned staffing of a list, summed over time. Workers that a fault took away still count."""
        if name not in self.pools:
            return math.nan
        steps = steps_of(self.pools[name].count)
        spans = zip(steps, [*list(steps)[1:], math.inf], steps.values(), strict=True)
        return sum(count * float((self.world_ends.clip(start, end) - start).sum()) for start, end, count in spans)

    def backlog(self, name: str) -> tuple[Array, Array]:
        """Return the times at which the number of tasks waiting on a list changes, and that number from then on."""
        attempts = self._queued
        own = attempts.on_list(name) & ~np.isnan(attempts.joined)
        stays = attempts.running & np.isnan(attempts.started)
        return level(attempts.joined[own], attempts.dequeued[own & ~stays])

    @cached_property
    def _queued(self) -> Attempts:
        """Only the attempts that had to wait, which in a long run may be far fewer than all."""
        record = self.record
        is_running = record.by_note(lambda note: note.outcome == RUNNING, bool)
        parts = []
        for part in record.parts:
            rows = part.attempts
            never_started = np.isnan(rows["started"]) & ((rows["end"] > rows["start"]) | is_running[rows["note"]])
            parts.append(part._replace(attempts=rows[never_started | (rows["started"] > rows["start"])]))
        return Attempts(Record(parts, record.labels, record.notes), [Kind.STATE, Kind.DECISION])

    def busy(self, own: Array) -> tuple[Array, Array]:
        attempts = self.attempts
        started = own & ~np.isnan(attempts.started)
        return level(attempts.started[started], self._freed[started & ~np.isnan(self._freed)])

    @cached_property
    def arrivals(self) -> Array:
        """When each execution of the scenario's own flow arrived."""
        is_arrival = self.executions["root"] == self.executions["execution"]
        return np.extract(is_arrival[: self._own], self.executions["start"][: self._own])

    def lead_time(self, own: Array) -> float:
        """Return the seconds from an arrival until nine in ten of these attempts are done, their own queue aside."""
        attempts = self.attempts
        roots = self._roots_of(attempts.rows["execution"][own])
        arrived = self.executions["start"][np.searchsorted(self.executions["execution"], roots)]
        seconds = attempts.joined[own] - arrived + np.nan_to_num(attempts.work_ended - attempts.started)[own]
        return float(np.quantile(seconds, 0.9)) if len(seconds) else 0.0

    def ended_too_soon(self) -> Iterator[str]:
        """Yield a sentence for each pool, function or rate limit that the arrivals did not last long enough for."""
        if not self._is_endless or self.until is not None:
            return
        span = float(self.arrivals.max())
        needs = {each.awaited: 2 * each.seconds for each in self._settlings}
        for name, own in self.lists() if self.pools else ():
            if name in self.pools:
                needs[f"the load on the pool {name!r} had built up"] = _LEAD_TIMES * self.lead_time(own)
        for awaited, needed in needs.items():
            if span < needed:
                count = len(self.arrivals) * needed / (span or needed)
                yield (
                    f"Arrivals ended at {span:,.0f} s, too soon to see how it goes once {awaited}. "
                    f"That takes about {needed:,.0f} s, or {count:,.0f} executions."
                )

    @property
    def _is_endless(self) -> bool:
        arrivals = self.scenario.arrivals if self.scenario else None
        return arrivals is not None and not arrivals.finite and len(self.arrivals) > 0

    @cached_property
    def _settlings(self) -> list[Settling]:
        if self.scenario is None or not self._is_endless or not self.arrivals.max():
            return []
        return list(settlings(self.record, self.scenario, float(self.arrivals.max())))

    @property
    def least_warmup(self) -> float:
        """The seconds that only the world's beginning explains. It leaves half the run, and every planned change."""
        if self.scenario is None or not self._settlings:
            return 0.0
        seconds = max(each.seconds for each in self._settlings)
        return min(seconds, float(self.arrivals.max()) / 2, first_change(self.scenario))

    def troubles(self) -> Iterator[tuple[str, str]]:
        """Yield what has a backlog that does not recover, and a sentence about it."""
        if not self.shared or not len(self.arrivals):
            return
        # Any backlog drains once arrivals stop.
        end = float(self.arrivals.max())
        for name, (times, sizes), can_stick in self._backlogs():
            if (growth := backlog_grows(times, sizes, end)) is not None:
                yield name, f"The backlog of {name} grows without bound, by {growth:.3g} a second."
            elif can_stick and (since := backlog_stuck_since(times, sizes, end)) is not None:
                yield name, f"The backlog of {name} formed at {since:,.0f} s and never drained."

    def _backlogs(self) -> Iterator[tuple[str, tuple[Array, Array], bool]]:
        """Yield whatever work can wait for, with its backlog, and whether that should be empty now and then."""
        for name in sorted(self.pools):
            yield f"the pool {name!r}", self.backlog(name), True
        for name, line in self.rate_limit_lines().items():
            yield f"rate limit {name!r}", line, True
        # Throttled calls come back after a delay, so some are always waiting even where the function keeps up.
        for name, line in self.function_lines().items():
            yield f"function {name!r}", line, False
        if self._enforces:
            waits = self.record.rows("spans", [Kind.THROTTLE])
            yield "the account's quota of transitions", level(waits["start"], waits["end"]), True

    def rate_limit_lines(self) -> dict[str, tuple[Array, Array]]:
        """Return the backlog of each rate limit that makes calls wait."""
        limits = self.scenario.all_rate_limits if self.scenario else {}
        return {name: self.rate_limits[name].line.level() for name in sorted(limits) if limits[name].wait}

    def function_lines(self) -> dict[str, tuple[Array, Array]]:
        """Return the backlog of each function whose throttled asynchronous calls waited for the platform to retry."""
        if not self._may_hold_calls_back:
            return {}
        requests = Attempts(self.record, INVOCATIONS)
        retried = retry_times(requests, self.attempts)
        waited = requests.was_throttled & (retried > requests.ended)
        lines = {name: waited & requests.on_list(name) for name in self.functions}
        return {
            name: level(requests.ended[own], retried[own & np.isfinite(retried)])
            for name, own in lines.items()
            if own.any()
        }

    @property
    def _may_hold_calls_back(self) -> bool:
        """A quick test, which spares most summaries a pass over all the requests."""
        if self.scenario is None or not any(note.error in THROTTLES for note in self.record.notes):
            return False
        return any(call.is_async for each in self.scenario.own_last for _, call in each.function_calls)

    @property
    def _enforces(self) -> bool:
        return self.scenario is not None and self.scenario.quotas.enforce

    def _transition_times(self, rate: float) -> Array:
        """Return when states were entered. Separate worlds follow one another, with time for the bucket to fill."""
        if self.shared:
            # The order does not matter, so no more than one part's visits need be made at a time.
            times = np.concatenate([self.record.visits_in(part)["start"].copy() for part in self.record.parts])
            times.sort()
            return times
        visits = self.record.visits()
        worlds, starts = self._roots_of(visits["execution"]), visits["start"]
        order = np.lexsort((starts, worlds))
        refill = max(1, 1 / rate)
        gaps = np.where(np.diff(worlds[order]), refill, np.diff(starts[order]).clip(max=refill))
        return np.cumsum(np.append(0, gaps))

    def _roots_of(self, executions: Array) -> Array:
        return np.asarray(self.executions["root"][np.searchsorted(self.executions["execution"], executions)])

    def quotas_passed(self) -> Iterator[tuple[str, str]]:
        """Yield each of the account's quotas that the load passes, and a sentence about it."""
        if self.scenario is None or self.scenario.fdl is None or self._enforces:
            return
        quotas, executions = self.scenario.quotas, self.executions
        start_rate, rate = quotas.start_rate(self.scenario.flow.mode == "Express"), quotas.transitions_per_second
        passed = {}
        if self.shared:
            starts = np.sort(executions["start"])
            running = level(starts, executions["end"])[1].max(initial=0)
            passed[f"{quotas.running_executions:,} running executions"] = running > quotas.running_executions
            passed[f"{start_rate:g} starts a second"] = _empties_bucket(starts, start_rate)
        # An execution that is alone can pass this one by itself, with a wide Map.
        if self.shared or np.bincount(executions["root"], executions["transitions"]).max(initial=0) > rate:
            passed[f"{rate:g} transitions a second"] = _empties_bucket(self._transition_times(rate), rate)
        advice = "These figures ignore that. Set quotas to your own, and quotas.enforce to see the effect."
        for quota in filter(passed.__getitem__, passed):
            yield quota, f"The load passes CloudFlow's account quota of {quota}. {advice}"

    def quotas_outrun(self) -> Iterator[str]:
        """Yield each of the account's rates that the load passes on average. How it bears a burst is only a guess."""
        if self.scenario is None or self.scenario.fdl is None or not self.shared or len(self.arrivals) < 2:
            return
        quotas, seconds = self.scenario.quotas, max(float(np.ptp(self.arrivals)), _LONGEST_BURST)
        start_rate = quotas.start_rate(self.scenario.flow.mode == "Express")
        if len(self.executions) > start_rate * seconds:
            yield f"{start_rate:g} starts a second"
        if self.executions["transitions"].sum() > quotas.transitions_per_second * seconds:
            yield f"{quotas.transitions_per_second:g} transitions a second"


def _empties_bucket(times: Array, rate: float) -> bool:
    """Tell whether events at these sorted times ever outrun a bucket that holds a second's worth."""
    lowest = math.inf
    for first in range(0, len(times), _AT_A_TIME):
        some = times[first : first + _AT_A_TIME]
        debt = np.arange(first, first + len(some)) - rate * some
        lows = np.minimum.accumulate(debt).clip(max=lowest)
        if (debt - lows + 1 > max(rate, 1) + 1e-6).any():
            return True
        lowest = lows[-1]
    return False


def unstaffed(scenario: Scenario) -> Iterator[str]:
    for name, workers in scenario.pools.items():
        steps = steps_of(workers.count)
        if not any(steps.values()):
            yield f"The pool {name!r} has no workers, so its tasks never start."
        elif not steps[max(steps)]:
            yield f"The pool {name!r} has no workers from {max(steps):g} s on."
