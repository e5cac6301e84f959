"""The numbers of each arrival that estimates are made from. Children count towards their arrival. NumPy only."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from fdlsim.estimates import Prices, express_cost, standard_cost
from fdlsim.results.attempts import unawaited
from fdlsim.results.premises import UnsureErrors, unsure_errors
from fdlsim.results.record import Array, Part, Record, pair_keys
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT, Kind, Label
from fdlsim.scenario.scenario import Scenario


class Figures:
    """Columns with one entry for each arrival, in order."""

    def __init__(self, record: Record) -> None:
        self.record = record
        rows = record.rows("executions")
        self.is_arrival = arrivals = rows["root"] == rows["execution"]
        self.replication, self.started = (rows[name][arrivals] for name in ("replication", "start"))
        self.number = rows["execution"][arrivals]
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

    @cached_property
    def _parts(self) -> list[tuple[Part, "_Arrival"]]:
        parts, before = [], 0
        for part in self.record.parts:
            parts.append((part, arrival := _Arrival(part, before)))
            before += arrival.count
        return parts

    def _attempts(self) -> Iterator[tuple[Part, "_Arrival", Array]]:
        """Yield each part's attempts. A run that the platform repeated is one too, since it may have done its work."""
        for part, arrival in self._parts:
            yield part, arrival, self.record.select(part.attempts, [Kind.STATE, Kind.REPEATED])

    def work(self) -> dict[str, Array]:
        """Return each arrival's attempts, and its seconds of work that nobody awaited."""
        columns: dict[str, list[Array]] = {"attempts": [], "wasted_work": []}
        for part, arrival, attempts in self._attempts():
            columns["attempts"].append(arrival.total(attempts["execution"]))
            lost = attempts[unawaited(self.record, attempts["execution"], attempts["note"], [part])]
            columns["wasted_work"].append(arrival.total(lost["execution"], _seconds_of_work(lost)))
        return {name: np.concatenate(parts) for name, parts in columns.items()}

    def caught(self, top_level: bool = False) -> Array:
        """Return which arrivals had an error caught by a Catch: at any depth, or only by one of their own top level."""
        is_catch = self.record.by_note(lambda note: note.outcome == FAILED and note.rule >= 0, bool)
        counts = self.record.by_site(lambda label: not top_level or (label.top_level and not label.origin), bool)
        caught = np.zeros(len(self.started), bool)
        for part, arrival in self._parts if is_catch.any() else ():
            catches = part.spans[is_catch[part.spans["note"]]]
            caught[arrival.positions(catches["execution"][counts[catches["site"]]])] = True
        return caught

    @cached_property
    def skipped(self) -> dict[str, Array]:
        """By task, an arrival's position for each time that it succeeded without that task's result.

        A Catch inside a container, a Map's tolerance and a Python decider can each go on so, and reach the usual end.
        """
        failed = self.record.by_note(lambda note: note.outcome in (FAILED, TIMED_OUT), bool)
        attempts, positions = self._of_arrivals_with(lambda attempts: failed[attempts["note"]])
        if not len(attempts):
            return {}
        order, is_new = _grouped(self._keys(attempts, positions))
        attempts, positions, pieces = attempts[order], positions[order], is_new.cumsum()
        succeeded = self.record.by_note(lambda note: note.outcome == SUCCEEDED, bool)[attempts["note"]]
        undone = failed[attempts["note"]] & ~np.isin(pieces, pieces[succeeded])
        undone &= (self.succeeded & ~self.caught(top_level=True))[positions]
        once = np.flatnonzero(undone)[np.unique(pieces[undone], return_index=True)[1]]
        return self._by_state(attempts["site"][once], positions[once])

    @cached_property
    def tasks(self) -> set[str]:
        """Those of which there is any attempt."""
        sites = (np.flatnonzero(np.bincount(attempts["site"])).tolist() for _, _, attempts in self._attempts())
        return {self.record.labels[site].state for own in sites for site in own}

    @cached_property
    def retried_tasks(self) -> set[str]:
        labels = (self.record.labels[site] for site in np.unique(self._redone[0]["site"]).tolist())
        return {label.state for label in labels if _is_retry(label) or label.origin}

    def first_attempts(self) -> dict[str, int]:
        """Return how many attempts of each task were not retries."""
        counts = np.zeros(len(self.record.labels), np.int64)
        for _, _, attempts in self._attempts():
            counts += np.bincount(attempts["site"], minlength=len(counts))
        totals: dict[str, int] = {}
        for label, count in zip(self.record.labels, counts.tolist(), strict=True):
            if count and not _is_retry(label):
                totals[label.state] = totals.get(label.state, 0) + count
        return totals

    @cached_property
    def _redone(self) -> tuple[Array, Array]:
        """The attempts of each execution that may have done some work twice, and the positions of their arrivals."""
        is_retry = self.record.by_site(_is_retry, bool)
        return self._of_arrivals_with(lambda attempts: (is_retry | self._in_child)[attempts["site"]])

    def _of_arrivals_with(self, chosen: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return all the attempts of each arrival that has a chosen one, and the positions of their arrivals."""
        rows, positions = [], []
        for _, arrival, attempts in self._attempts():
            own = arrival.positions(attempts["execution"])
            kept = np.isin(own, own[chosen(attempts)])
            rows.append(attempts[kept])
            positions.append(own[kept])
        return np.concatenate(rows), np.concatenate(positions)

    @cached_property
    def _in_child(self) -> Array:
        return self.record.by_site(lambda label: bool(label.origin), bool)

    @cached_property
    def _piece_of_work(self) -> Array:
        """By site, a number that all attempts at one piece of work share, whichever Retry repeated it."""
        pieces: dict[object, int] = {}

        def number(label: Label) -> int:
            return pieces.setdefault((label.origin, label.state, label.item, label.loops and label.visit), len(pieces))

        return self.record.by_site(number, np.int32)

    def _beyond_the_first(self, counted: Array) -> dict[str, Array]:
        """Among the counted attempts of ``_redone``, return the arrival of each that is not the first at its work."""
        attempts, positions = (column[counted] for column in self._redone)
        order, is_new = _grouped(self._keys(attempts, positions))
        later = order[~is_new]
        return self._by_state(attempts["site"][later], positions[later])

    def _keys(self, attempts: Array, positions: Array) -> Array:
        """Return a column for each attempt, which is the same for all attempts at one piece of work."""
        sites = attempts["site"]
        # A child that is started again does the same work under another number.
        doers = np.where(self._in_child[sites], -1, attempts["execution"])
        return np.stack([self._piece_of_work[sites], doers, positions])

    def by_end_state(self, chosen: Array) -> dict[str, Array]:
        """Return the positions of the chosen arrivals, by the state in which they ended."""
        return self._by_state(self.site[chosen], np.flatnonzero(chosen))

    def _by_state(self, sites: Array, positions: Array) -> dict[str, Array]:
        if not len(sites):
            return {}
        numbers: dict[str, int] = {}
        states = self.record.by_site(lambda label: numbers.setdefault(label.state, len(numbers)), np.int32)[sites]
        names = list(numbers)
        return {names[state]: positions[states == state] for state in np.unique(states).tolist()}

    def repeated_effects(self, unsure: UnsureErrors | None = None) -> dict[str, Array]:
        """Return, by task, the position of an arrival for each effect beyond the first of one piece of work.

        The ``unsure`` errors count as effects.
        """
        attempts, _ = self._redone
        effective = self.record.by_note(lambda note: note.took_effect, bool)[attempts["note"]]
        if unsure:
            effective |= self._may_have_worked(attempts, unsure)
        return self._beyond_the_first(effective)

    def doubtful_failures(self, scenario: Scenario) -> dict[str, Array]:
        """Return, by task, the positions of the arrivals in which it failed with an unstated effect."""
        sites, positions, unsure = [], [], unsure_errors(scenario)
        for _, arrival, attempts in self._attempts():
            doubtful = attempts[self._may_have_worked(attempts, unsure)]
            sites.append(doubtful["site"])
            positions.append(arrival.positions(doubtful["execution"]))
        return self._by_state(np.concatenate(sites), np.concatenate(positions))

    def _may_have_worked(self, attempts: Array, unsure: UnsureErrors) -> Array:
        """Return which attempts are on record with no effect, though the scenario does not say that they have none."""
        record, found = self.record, np.zeros(len(attempts), bool)
        for task, codes in unsure.items():
            # An attempt that was given up on may have been on its way to one of those errors.
            doubtful = [
                not note.took_effect and (note.error in codes or note.outcome in (TIMED_OUT, ABORTED))
                for note in record.notes
            ]
            own = np.array([label.state == task for label in record.labels], bool)
            found |= own[attempts["site"]] & np.array(doubtful)[attempts["note"]]
        return np.asarray(found & ~np.isnan(attempts["started"]))

    @cached_property
    def retried(self) -> dict[str, Array]:
        """For each task that ever worked twice at one thing, the positions of all arrivals that tried it again."""
        attempts, positions = self._redone
        sites = attempts["site"]
        is_retry = self.record.by_site(_is_retry, bool)[sites]
        # A child's own labels do not tell that its parent started it again.
        again = is_retry | (self._in_child[sites] & np.isin(positions, positions[is_retry]))
        twice = self._beyond_the_first(_seconds_of_work(attempts) > 0)
        found = self._by_state(sites[again], positions[again])
        return {task: arrivals for task, arrivals in found.items() if task in twice or self._waits(task)}

    def answered_after(self, task: str, seconds: float) -> Array:
        """Return the positions of the arrivals in which the task worked longer than this, if any was then answered."""
        is_own = self.record.by_site(lambda label: label.state == task, bool)
        is_answer = self.record.by_note(lambda note: note.outcome in (SUCCEEDED, FAILED), bool)
        found, answered = [], False
        for _, arrival, attempts in self._attempts():
            long = attempts[is_own[attempts["site"]] & (_seconds_of_work(attempts) > seconds)]
            answered |= is_answer[long["note"]].any()
            found.append(arrival.positions(long["execution"]))
        return np.concatenate(found) if answered else np.empty(0, np.intp)

    def _waits(self, task: str) -> bool:
        """Tell whether a task's attempts outlast their work, as those that wait for a callback do."""
        attempts, _ = self._redone
        own = self.record.by_site(lambda label: label.state == task, bool)[attempts["site"]]
        return bool((own & (attempts["end"] > attempts["work_ended"])).any())

    def cost(self, express: set[str], prices: Prices) -> Array:
        """Return each arrival's cost in USD. ``express`` names the flows that run in that mode."""
        is_express = self.record.by_site(lambda label: label.flow in express, bool)
        apart = self.record.by_site(lambda label: bool(label.mode), bool).any()
        costs = []
        for part, arrival in self._parts:
            rows = part.executions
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


def _grouped(keys: Array) -> tuple[Array, Array]:
    """Return an order that puts equal columns together, and in that order which are the first of their kind.

    ``np.unique`` could tell too, but compares columns as bytes, far more slowly.
    """
    order = np.lexsort(keys)
    is_new = np.ones(len(order), bool)
    is_new[1:] = np.diff(keys[:, order]).any(axis=0)
    return order, is_new


def _is_retry(label: Label) -> bool:
    return label.attempt > 1 or (label.visit > 1 and not label.loops) or label.kind == Kind.REPEATED


def _seconds_of_work(attempts: Array) -> Array:
    until = np.where(np.isnan(attempts["work_ended"]), attempts["end"], attempts["work_ended"])
    return np.asarray(np.nan_to_num(until - attempts["started"]))


class _Arrival:
    """Sums numbers of one part's executions by the arrival that each descends from."""

    def __init__(self, part: Part, before: int) -> None:
        """``before`` counts the arrivals of earlier parts."""
        self._before = before
        numbers, roots = part.executions["execution"], part.executions["root"]
        arrivals = np.sort(numbers[numbers == roots])
        self.count, self._first = len(arrivals), int(numbers.min()) if len(numbers) else 0
        self._positions = np.zeros(numbers.max(initial=0) - self._first + 1, np.intp)
        self._positions[numbers - self._first] = np.searchsorted(arrivals, roots)

    def positions(self, executions: Array) -> Array:
        """Return the place of each execution's arrival among those of all parts."""
        return np.asarray(self._positions[executions - self._first] + self._before)

    def total(self, executions: Array, weights: Array | None = None) -> Array:
        return np.bincount(self._positions[executions - self._first], weights, self.count).astype(float)
