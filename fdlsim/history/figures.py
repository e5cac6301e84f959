"""The numbers of each arrival that estimates are made from. Children count towards their arrival. NumPy only."""

import numpy as np

from fdlsim.estimates import Prices, express_cost, standard_cost
from fdlsim.history.attempts import unawaited
from fdlsim.history.record import Array, Part, Record, pair_keys
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT, Kind


class Figures:
    """Columns with one entry for each arrival, in order."""

    def __init__(self, record: Record) -> None:
        self.record = record
        rows = record.rows("executions")
        self.is_arrival = arrivals = rows["root"] == rows["execution"]
        self.replication, self.started = (rows[name][arrivals] for name in ("replication", "start"))
        self.site, notes, ended = (rows[name][arrivals] for name in ("site", "note", "end"))
        continues = record.by_site(lambda label: label.continues, bool)
        if continues.any():  # an arrival that continued as new ends as its last run does
            last = continues[rows["site"]]
            keys = pair_keys(rows["replication"], rows["root"])
            own = np.searchsorted(keys[arrivals], keys[last])
            self.site[own], notes[own], ended[own] = (rows[name][last] for name in ("site", "note", "end"))
        self.note = notes
        self.succeeded = record.by_note(lambda note: note.outcome == SUCCEEDED, bool)[notes]
        self.failed = record.by_note(lambda note: note.outcome == FAILED, bool)[notes]
        self.running = record.by_note(lambda note: note.outcome == RUNNING, bool)[notes]
        self.duration = np.where(self.running, np.nan, ended - self.started)

    @property
    def late_work_unknown(self) -> bool:
        """Whether some attempt that started was given up on, with no record of when its work ended."""
        given_up = self.record.by_note(lambda note: note.outcome in (TIMED_OUT, ABORTED), bool)
        return any(
            (given_up[rows["note"]] & ~np.isnan(rows["started"]) & np.isnan(rows["work_ended"])).any()
            for rows in (self.record.select(part.attempts, [Kind.STATE]) for part in self.record.parts)
        )

    def work(self) -> dict[str, Array]:
        """Return each arrival's attempts, its seconds of work that nobody awaited, and its effects beyond the first."""
        record = self.record
        effective = record.by_note(lambda note: note.took_effect, bool)
        again = record.by_site(lambda label: label.attempt > 1 or (label.visit > 1 and not label.loops), bool)
        in_child = record.by_site(lambda label: bool(label.origin), bool)
        pieces: dict[object, int] = {}
        piece_of_work = record.by_site(
            lambda label: pieces.setdefault(
                (label.origin, label.state, label.item, label.loops and label.visit), len(pieces)
            ),
            np.int32,
        )
        columns: dict[str, list[Array]] = {"attempts": [], "wasted_work": [], "repeated_effects": []}
        for part in record.parts:
            attempts, arrival = record.select(part.attempts, [Kind.STATE]), _Arrival(part)
            numbers, sites = attempts["execution"], attempts["site"]
            columns["attempts"].append(arrival.total(numbers))
            lost = attempts[unawaited(record, numbers, attempts["note"], [part])]
            until = np.where(np.isnan(lost["work_ended"]), lost["end"], lost["work_ended"])
            seconds = np.where(lost["note"] == 0, lost["end"] - lost["start"], np.nan_to_num(until - lost["started"]))
            columns["wasted_work"].append(arrival.total(lost["execution"], seconds))
            done = attempts[(np.isin(numbers, numbers[again[sites]]) | in_child[sites]) & effective[attempts["note"]]]
            # A child that is started again does the same work under another number.
            doers = np.where(in_child[done["site"]], arrival.roots(done["execution"]), done["execution"])
            keys = np.sort(pair_keys(doers, piece_of_work[done["site"]]))
            columns["repeated_effects"].append(arrival.total(keys[1:][keys[1:] == keys[:-1]] >> 32))
        return {name: np.concatenate(parts) for name, parts in columns.items()}

    def cost(self, express: set[str], prices: Prices) -> Array:
        """Return each arrival's cost in USD. ``express`` names the flows that run in that mode."""
        is_express = self.record.by_site(lambda label: label.flow in express, bool)
        apart = self.record.by_site(lambda label: bool(label.mode), bool).any()
        costs = []
        for part in self.record.parts:
            rows, arrival = part.executions, _Arrival(part)
            each = np.where(
                is_express[rows["site"]],
                express_cost(rows["end"] - rows["start"], prices),
                standard_cost(rows["transitions"], prices),
            )
            costs.append(arrival.total(rows["execution"], each))
            if apart:
                costs[-1] += self._cost_of_map_children(part, arrival, express, prices)
        return np.concatenate(costs)

    def _cost_of_map_children(self, part: Part, arrival: "_Arrival", express: set[str], prices: Prices) -> Array:
        """Return the difference that it makes to bill each distributed Map's children in their own mode."""
        record = Record([part], self.record.labels, self.record.notes)
        visits, lanes = record.visits(), record.rows("spans", [Kind.ITERATION])
        gained = record.by_site(
            lambda label: (label.mode == "Standard") - (label.flow not in express) if label.mode else 0, np.int8
        )
        is_express = record.by_site(lambda label: label.mode == "Express", bool)[lanes["site"]]
        by_time = express_cost(lanes["end"] - lanes["start"], prices) * is_express
        by_transition = standard_cost(gained[visits["site"]], prices)
        return arrival.total(lanes["execution"], by_time) + arrival.total(visits["execution"], by_transition)


class _Arrival:
    """Sums numbers of one part's executions by the arrival that each descends from."""

    def __init__(self, part: Part) -> None:
        numbers, roots = part.executions["execution"], part.executions["root"]
        self._arrivals = arrivals = np.sort(numbers[numbers == roots])
        self._count, self._first = len(arrivals), int(numbers.min()) if len(numbers) else 0
        self._positions = np.zeros(numbers.max(initial=0) - self._first + 1, np.intp)
        self._positions[numbers - self._first] = np.searchsorted(arrivals, roots)

    def roots(self, executions: Array) -> Array:
        return np.asarray(self._arrivals[self._positions[executions - self._first]])

    def total(self, executions: Array, weights: Array | None = None) -> Array:
        return np.bincount(self._positions[executions - self._first], weights, self._count).astype(float)
