"""Whether a run had more of Function Compute's instances at work than an account may have. NumPy only."""

import numpy as np

from fdlsim.results.record import Array, Part, Record
from fdlsim.runtime.journal import Kind
from fdlsim.scenario.platform import USUAL_INSTANCES, Function
from fdlsim.scenario.scenario import Scenario


class InstanceDemand:
    """Counts the instances of the functions that have no limit of their own, and so share the account's."""

    def __init__(self, record: Record, scenario: Scenario, share_of_quota: float = 1.0) -> None:
        self._record = record
        functions, plain = scenario.all_functions, Function()
        quota = scenario.quotas.instances or USUAL_INSTANCES
        reserved = sum(each.concurrency or 0 for each in functions.values())
        counts_all = reserved > quota  # the limits cannot all be had, so they settle nothing
        self._room = int(share_of_quota * (quota if counts_all else quota - reserved))
        shares: dict[str, float] = {}  # of an instance, that one attempt takes
        for each in (scenario, *scenario.background):
            for task, call in each.function_calls:
                function = functions.get(call.function, plain)
                if call.awaited and (counts_all or function.concurrency is None):
                    shares[task] = 1 / function.instance_concurrency
        self._share = record.by_site(lambda label: shares.get(label.state, 0) if label.kind == Kind.STATE else 0, float)

    def passes_in_one_world(self) -> bool:
        """Tell whether any replication of a shared world passes the quota."""
        carried: dict[int, Array] = {}
        parts = sorted(self._record.parts, key=_first_start)
        for position, part in enumerate(parts):
            work = np.concatenate([carried.get(part.replication, np.empty((3, 0))), self._work(part)[0]], axis=1)
            if self._passes(*work):
                return True
            later = (each for each in parts[position + 1 :] if each.replication == part.replication)
            carried[part.replication] = work[:, work[1] > next(map(_first_start, later), np.inf)]
        return False

    def arrivals_that_pass(self) -> Array:
        """Return the positions of the arrivals that pass it alone, as one with a wide Map may."""
        found, before = [], 0
        for part in self._record.parts:
            numbers, roots = part.executions["execution"], part.executions["root"]
            arrivals = np.sort(numbers[numbers == roots])
            if len(arrivals) < len(numbers) or np.bincount(part.attempts["execution"]).max(initial=0) > self._room:
                work, executions = self._work(part)
                order = np.argsort(numbers)
                owners = roots[order[np.searchsorted(numbers, executions, sorter=order)]]
                for root in np.flatnonzero(np.bincount(owners) > max(self._room, 0)).tolist():
                    found += [before + arrivals.searchsorted(root)] if self._passes(*work[:, owners == root]) else []
            before += len(arrivals)
        return np.array(found, np.intp)

    def _work(self, part: Part) -> tuple[Array, Array]:
        """Return the starts, ends and shares of the attempts that worked on such an instance, and their executions."""
        rows = part.attempts
        shares, starts, ends = self._share[rows["site"]], rows["started"], rows["work_ended"]
        chosen = (shares > 0) & ~np.isnan(starts) & (starts != ends)
        work = np.stack([starts[chosen], np.nan_to_num(ends[chosen], nan=np.inf), shares[chosen]])
        return work, rows["execution"][chosen]

    def _passes(self, starts: Array, ends: Array, shares: Array) -> bool:
        room = max(self._room, 0)
        # With both sorted, more than `room` overlap if one starts before the one `room` places earlier has ended.
        if len(starts) <= room or not (np.sort(starts)[room:] < np.sort(ends)[: len(ends) - room]).any():
            return False
        order = np.argsort(np.concatenate([ends, starts]), kind="stable")
        return bool(np.concatenate([-shares, shares])[order].cumsum().max() > room + 1e-6)


def _first_start(part: Part) -> float:
    return float(part.executions["start"].min(initial=np.inf))
