"""Many executions: their tables, their summary, and any one of them in full."""

import math
import operator
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fdlsim.common.errors import did_you_mean
from fdlsim.common.guesses import Guess, guess_notes
from fdlsim.common.wording import counted
from fdlsim.estimates import Prices, Sample, rate_row, summarize
from fdlsim.estimates.sample import QUANTILES
from fdlsim.results.background import AllFlows, Background
from fdlsim.results.ends import Ends, Outcomes
from fdlsim.results.execution import Execution, Tables
from fdlsim.results.failures import why_they_failed
from fdlsim.results.figures import Figures
from fdlsim.results.load import Load, unstaffed
from fdlsim.results.premises import Premises, premises_of
from fdlsim.results.record import Array, Part, Record
from fdlsim.results.remarks import doubt_about, leaning_note, on_ends_that_are_not_good, on_repeats
from fdlsim.runtime.journal import SUCCEEDED
from fdlsim.scenario.distributions import optional_seconds
from fdlsim.scenario.run_length import unmet
from fdlsim.scenario.schema import ScenarioError

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.fdl.flow import Flow
    from fdlsim.results.summary import SummaryTable
    from fdlsim.scenario.scenario import Scenario

# End states, or a predicate on the `executions` table.
Good = str | Collection[str] | Callable[["pd.DataFrame"], Any] | None
# Runs another scenario on the same draws: all of the run, or the given executions of each replication.
Rerun = Callable[["Scenario", Mapping[int, Sequence[int]] | None], "Results"]

TABLES = ("executions", "states", "attempts", "events", "spans")
ROWS = ("success_rate", "on_time", "mean", *QUANTILES, "attempts", "wasted_work", "repeated_effects", "cost")


class Results(Tables):
    """Many executions, as ``simulate`` returns them. They print as the share that succeed, and how quickly.

    The tables are pandas DataFrames, built on first use. Their times are in seconds.

    Attributes:
        scenario: What was simulated.
        shared: Whether the executions of a replication shared workers and faults, as they do given arrivals.
        guesses: Where the run depended on something that CloudFlow does not document. ``notes`` has them in words.
        cautions: A sentence for each setting that had no effect, and the like.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> results = fs.simulate(orders, 1000)
        >>> len(results.executions), results.execution(7).number
        (1000, 7)
    """

    def __init__(
        self,
        record: Record,
        rebuild: Callable[[int, int], Execution],
        *,
        scenario: "Scenario | None" = None,
        flow: "Flow | None" = None,
        seed: int | None = None,
        shared: bool = False,
        until: float | None = None,
        warmup: float | None = None,
        guesses: Iterable[Guess] = (),
        cautions: Iterable[str] = (),
        rerun: Rerun | None = None,
        background: Sequence[Background] = (),
    ) -> None:
        """``rebuild`` is given an execution that exists, then its replication."""
        self._record, self._rebuild, self.rerun = record, rebuild, rerun
        self.scenario, self.flow = scenario, scenario.fdl if scenario else flow
        self.seed, self.shared, self.until, self.warmup = seed, shared, until, warmup
        self.guesses, self.cautions, self.background = frozenset(guesses), tuple(cautions), background

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The guesses that the run depended on, and the settings that had no effect, a sentence each."""
        return *guess_notes(self.guesses), *self.cautions

    @property
    def record(self) -> Record:
        """The rows of the scenario's own flow, from which every estimate is made."""
        return self._record

    @property
    def all_rows(self) -> Record:
        return self._all_flows.record if self.background else self.record

    @cached_property
    def _all_flows(self) -> AllFlows:
        return AllFlows(self.record, self.background)

    @property
    def own(self) -> "Results":
        """These results, with tables that leave out the background flows."""
        return self._without_background if self.background else self

    @cached_property
    def _without_background(self) -> "Results":
        world: dict[str, Any] = {"shared": self.shared, "until": self.until, "warmup": self.warmup}
        world |= {"guesses": self.guesses, "cautions": self.cautions}
        return Results(self.record, self._rebuild, scenario=self.scenario, seed=self.seed, **world)

    @cached_property
    def executions(self) -> "pd.DataFrame":
        """A row for each arrival, finished or not, and for each child execution.

        The executions of any background flows follow, and a column ``background`` then tells which they are.
        """
        table: pd.DataFrame = self._tables().executions_table(self.all_rows)
        if self.background:
            table["background"] = table["execution"] >= table["replication"].map(self._all_flows.own_counts)
        return table

    @cached_property
    def task_lists(self) -> "pd.DataFrame":
        """A row for each task list: utilisation, waiting, backlog and waste over the whole run."""
        from fdlsim.results.load_tables import task_lists_table

        return task_lists_table(self.loads())

    @cached_property
    def functions(self) -> "pd.DataFrame":
        """A row for each function that has limits: its calls, throttling, cold starts and instances."""
        from fdlsim.results.load_tables import functions_table

        return functions_table(self.loads())

    @cached_property
    def rate_limits(self) -> "pd.DataFrame":
        """A row for each rate limit: its calls, refusals and waits over the whole run."""
        from fdlsim.results.load_tables import rate_limits_table

        return rate_limits_table(self.loads())

    @cached_property
    def backlog(self) -> "pd.DataFrame":
        """The tasks waiting and the workers busy on each task list, after each change. Empty without arrivals."""
        from fdlsim.results.load_tables import backlog_table

        return backlog_table(self.loads())

    @cached_property
    def faults(self) -> "pd.DataFrame":
        """A row for each window in which a fault was on. Empty without arrivals."""
        import pandas as pd

        faults: Any = self.scenario.faults if self.scenario else ()
        last_ends: dict[int, float] = {}
        for part in self.record.parts:
            last_ends[part.replication] = part.executions["end"].max(initial=last_ends.get(part.replication, 0))
        rows = [
            (part.replication, faults[window.fault].tag, faults[window.fault].target, window.start, window.end)
            for part in self.record.parts
            for window in part.windows
            if window.start <= last_ends[part.replication]
        ]
        dtypes: Any = {"replication": np.int32, "fault": "category", "target": "category", "start": float, "end": float}
        return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)

    def execution(self, number: int, replication: int = 0) -> Execution:
        """Return one execution in full. Its payloads are recomputed, by running it again.

        Args:
            number: As in the ``execution`` column of the tables, from 0.
            replication: As in the ``replication`` column, from 0.

        Raises:
            IndexError: If there is no such execution.
            RebuildError: If it comes out differently this time.
        """
        number, replication = operator.index(number), operator.index(replication)
        numbers = [part.executions["execution"] for part in self.all_rows.parts if part.replication == replication]
        if not any((each == number).any() for each in numbers):
            count = sum(map(len, numbers))
            raise IndexError(f"there is no execution {number} in replication {replication}, which has {count:,}")
        if self.background and number >= self._all_flows.own_counts[replication]:
            return self._all_flows.background_execution(number, replication)
        return self._rebuild(number, replication)

    def slowest(self) -> Execution:
        """Return the execution that took longest, in any replication, whether or not it succeeded.

        Children and background flows are left out. One that is still running counts with the time that it has had.

        Example:
            >>> import fdlsim as fs
            >>> results = fs.simulate(fs.load_scenario("flows/order.scenario.yaml"), 100, replications=3)
            >>> bool(results.slowest().duration == results.executions["duration"].max())
            True
        """
        figures = Figures(self.record)
        if not len(figures.duration):
            raise ScenarioError("there are no executions, so none is the slowest")
        so_far = (math.inf if self.until is None else self.until) - figures.started
        position = int(np.argmax(np.where(figures.running, so_far, figures.duration)))
        return self.execution(int(figures.number[position]), int(figures.replication[position]))

    def summary(
        self, within: float | None = None, *, good: Good = None, prices: Prices | None = None
    ) -> "SummaryTable":
        """Return the share that succeed, durations, work and cost, each with its likely range.

        The range is a 95% confidence interval. Where the figures lean on something that the scenario does not state,
        the executions that it touched are run again with the opposite assumed. Those figures are the summary's
        ``other_end``, and show beside it.

        Args:
            within: Seconds. Adds ``on_time``, the share of all arrivals that succeeded within that time. Left out,
                those of the scenario's ``slo``, if it has one.
            good: The end states that count as success, or a function of the ``executions`` table that gives True or
                False for each row. Left out, the scenario's own ``good``, or else any success.
            prices: For ``cost``, which is in USD for each arrival. Left out, the published ones.

        Returns:
            A DataFrame with the columns ``estimate``, ``low`` and ``high``. Shares are fractions, and times seconds.

        Example:
            >>> import fdlsim as fs
            >>> orders = fs.load_scenario("flows/order.scenario.yaml")
            >>> fs.simulate(orders, 1000).summary(within=10)["estimate"]["on_time"].item() > 0.98
            True
        """
        return self.summary_at(Ends(self, good, prices), stated_within(self.scenario, within))

    def summary_at(self, ends: Ends, within: float | None) -> "SummaryTable":
        """Return the summary of these results, whose other end may have been run already."""
        from fdlsim.results.summary import SummaryTable, table_of_estimates

        summary = summarize(ends.usual.sample, within=within)
        other = summarize(ends.other.strict, within=within) if ends.leans else None
        leaning = [] if other is None else [leaning_note(ends, summary, other, rate_row(within))]
        size, failures = self._size(), [*on_ends_that_are_not_good(ends), *why_they_failed(ends.figures)]
        notes = [size, *leaning, *self.load_notes, *summary.notes, *on_repeats(ends), *failures]
        notes += [*success_note(None, self._premises.good if ends.good is None else ends.good), *self._summary_notes]
        table = SummaryTable.of(table_of_estimates(summary), notes)
        table.facts = size, *self.troubles, *failures
        table.executions = summary[rate_row(within)].n
        table.running = int(np.count_nonzero(ends.figures.running))
        table.within, table.target, table.is_stable = within, _target_at(self.scenario, within), summary.stable
        table.doubt = doubt_about(self.scenario)
        if other is not None:
            table.other_end, table.other_text = table_of_estimates(other), ends.other_text
        return table

    def sample(self, good: Good = None, prices: Prices | None = None) -> Sample:
        """Return each arrival's numbers, from which every estimate is made. Builds no table unless ``good`` must."""
        return self.outcomes(Figures(self.record), good, prices).sample

    def outcomes(self, figures: Figures, good: Good, prices: Prices | None) -> Outcomes:
        """Return the sample, with what a verdict needs to know beside it. ``figures`` are those of this record."""
        premises = self._premises
        stated = stated_good(self.scenario, good)  # an export's own was checked when it ran
        if stated is not None and not callable(stated):
            self._refuse_unknown_ends(stated)
        good = premises.good if good is None else good
        is_good = self._good(figures, good) & ~figures.running
        repeats, possible_repeats = figures.repeated_effects(), figures.repeated_effects(premises.unsure_errors)
        extras = figures.work() | {"repeated_effects": _totals(repeats, len(is_good))}
        ceilings = {"repeated_effects": _totals(possible_repeats, len(is_good))} if premises.is_simulated else {}
        if not premises.is_simulated and figures.late_work_unknown:  # a history does not tell, and 0 would be wrong
            extras |= dict.fromkeys(["wasted_work", "repeated_effects"], np.full(len(is_good), np.nan))
        extras |= self._cost(figures, prices)
        sample = Sample(
            figures.replication,
            figures.started,
            figures.duration,
            is_good,
            figures.running,
            shared=self.shared,
            horizon=self.until,
            warmup=self.warmup,
            extras=extras,
            ceilings=ceilings,
            unseen=self._unseen(figures, extras),
            steady=premises.steady,
            unstable=premises.unstable,
            least_warmup=premises.least_warmup,
        )
        diverted = figures.caught() & figures.succeeded
        for positions in figures.skipped.values():
            diverted[positions] = True
        diversions = figures.by_end_state(diverted if good is None else diverted & ~is_good)
        return Outcomes(sample, diversions, figures.skipped, repeats, possible_repeats)

    def _cost(self, figures: Figures, prices: Prices | None) -> dict[str, Array]:
        if not self._on_cloudflow:
            if prices is not None:
                raise ScenarioError("prices: are CloudFlow's, but these executions ran on SWF")
            return {}
        return {"cost": figures.cost(set(self._premises.express), prices or Prices())}

    def _unseen(self, figures: Figures, extras: dict[str, Array]) -> dict[str, float]:
        """Return what one rare event would add to each figure: an attempt, an effect, or as much again as is usual."""
        if not self._premises.has_chance:
            return {}
        seconds = _usual(figures.duration) or 1.0
        unseen = {"mean": seconds, "attempts": 1.0, "wasted_work": seconds, "cost": _usual(extras.get("cost", []))}
        return unseen | {"repeated_effects": 1.0} if self._premises.may_retry else unseen

    @cached_property
    def _premises(self) -> Premises:
        unstable = bool(self._backlog_notes)
        premises = premises_of(self.scenario, self.flow, on_cloudflow=self._on_cloudflow, unstable=unstable)
        has_limits = self.scenario and self.shared and (self.scenario.all_functions or self.scenario.all_rate_limits)
        loads = self.loads().values() if has_limits else ()
        # A whole number of seconds, so that two runs which differ a little are cut alike.
        return replace(premises, least_warmup=float(math.ceil(max((load.least_warmup for load in loads), default=0))))

    @property
    def _summary_notes(self) -> tuple[str, ...]:
        return self.notes

    @property
    def _on_cloudflow(self) -> bool:
        return self.scenario is None or self.flow is not None

    @property
    def troubles(self) -> list[str]:
        """A sentence for each task list that has no workers, and for each backlog that does not recover."""
        return [*(unstaffed(self.scenario) if self.scenario else ()), *self._backlog_notes]

    @property
    def load_notes(self) -> list[str]:
        """The ``troubles``, what is ``unmet``, and a sentence for each of the account's quotas that the load passes."""
        quotas = {quota: note for load in self.loads().values() for quota, note in load.quotas_passed()}
        return [*self.troubles, *self.unmet, *quotas.values()]

    @property
    def unmet(self) -> list[str]:
        """A sentence for each input, planned change or recurring fault that the run was too short to meet."""
        if self.scenario is None:
            return []
        starts = [load.arrivals for load in self.loads().values()]
        missed = unmet(self.scenario, [*map(len, starts)], [each.max(initial=0) for each in starts], self.until)
        return [*missed, *self.unfilled]

    @cached_property
    def unfilled(self) -> list[str]:
        """A sentence for each pool that the arrivals did not last long enough to fill."""
        first = next(iter(self.loads().values()))
        return [] if self._backlog_notes else list(first.ended_too_soon())

    def export(
        self,
        folder: str | os.PathLike[str],
        format: str = "csv",
        tables: Iterable[str] = TABLES,
        *,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write tables into a folder, and return their paths.

        An earlier export there is replaced whole or not at all, and other files are left alone.

        Args:
            folder: Where to write. It is made if need be.
            format: ``"csv"`` or ``"parquet"``.
            tables: The names of those to write.
            overwrite: Also replace a file of the same name that fdlsim did not write, or that has been edited.

        Example:
            >>> import fdlsim as fs
            >>> orders = fs.load_scenario("flows/order.scenario.yaml")
            >>> [path.name for path in fs.simulate(orders, 10).export("tables", tables=["attempts"])]
            ['attempts.csv']
        """
        from fdlsim.results.export import write_tables

        return write_tables(self, folder, format, tables, overwrite=overwrite)

    @cached_property
    def _backlog_notes(self) -> list[str]:
        loads = self.loads()
        found = [trouble for load in loads.values() for trouble in load.troubles()]
        counts = Counter(name for name, _ in found)
        return [
            note if len(loads) == 1 else f"In {counts[name]} of {len(loads)} replications: {note}"
            for name, note in dict(found).items()
        ]

    def loads(self) -> dict[int, Load]:
        """Return how the task lists, functions and rate limits fared in each replication."""
        rows, own = self.all_rows, self.record.counts()
        parts: dict[int, list[Part]] = {}
        for part in rows.parts:
            parts.setdefault(part.replication, []).append(part)
        return {
            each: Load(Record(parts[each], rows.labels, rows.notes), self.scenario, self.shared, self.until, own[each])
            for each in parts
        }

    def _good(self, figures: Figures, good: Good) -> Any:
        if good is None:
            return figures.succeeded
        if callable(good):
            chosen = np.asarray(good(self.own.executions))
            if chosen.shape != figures.is_arrival.shape or chosen.dtype != bool:
                raise ScenarioError("good: must return True or False for each row of the executions table")
            return chosen[figures.is_arrival]
        names = {good} if isinstance(good, str) else set(good)
        # An execution that merely broke down in one of these states did not come to a good end. A Fail state is meant.
        failing = self.record.by_site(lambda label: label.type.lower() == "fail", bool)[figures.site]
        chosen = self.record.by_site(lambda label: label.state in names, bool)[figures.site]
        return chosen & (figures.succeeded | (failing & figures.failed))

    def _refuse_unknown_ends(self, good: str | Collection[str]) -> None:
        known = self.flow.root.states if self.flow else {label.state for label in self.record.labels}
        if self.scenario and not self.flow:
            known = {*known, *self.scenario.flow.end_states}  # type: ignore[union-attr]
        for name in sorted(({good} if isinstance(good, str) else set(good)) - set(known), key=str):
            raise ScenarioError(f"the flow has no top-level state {name!r} for `good=`.{did_you_mean(name, known)}")

    def _statuses(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for part in self.record.parts:
            arrivals = part.executions["note"][part.executions["root"] == part.executions["execution"]]
            for note, count in enumerate(np.bincount(arrivals).tolist()):
                counts[self.record.notes[note].outcome] += count
        return +counts

    def _size(self) -> str:
        statuses, replications = self._statuses(), len({part.replication for part in self.record.parts})
        ranked = sorted(statuses.items(), key=lambda each: (-each[1], each[0] != SUCCEEDED, each[0]))
        text = counted(statuses.total(), "execution")
        if replications > 1:
            text += f" in {replications} replications"
        return f"{text}: {', '.join(f'{count:,} {status}' for status, count in ranked) or 'none'}."

    def __len__(self) -> int:
        """The number of arrivals."""
        return self._statuses().total()

    def __repr__(self) -> str:
        return f"<Results{f' of {self.flow.name!r}' if self.flow else ''}, {self._size().removesuffix('.')}>"


def stated_good(scenario: "Scenario | None", good: Good) -> Good:
    """Return what counts as success: the argument, or else what the scenario says."""
    return scenario.good if good is None and scenario is not None else good


def stated_within(scenario: "Scenario | None", within: float | None) -> float | None:
    """Return the seconds that count as on time: the argument, or else those of the scenario's ``slo``."""
    if within is None and scenario is not None and scenario.slo is not None:
        return scenario.slo.within
    return optional_seconds("within", within)


def _target_at(scenario: "Scenario | None", within: float | None) -> float | None:
    slo = None if scenario is None else scenario.slo
    return slo.target if slo is not None and slo.within == within else None


def _totals(repeats: dict[str, Array], count: int) -> Array:
    return np.bincount(np.concatenate([np.empty(0, np.intp), *repeats.values()]), minlength=count).astype(float)


def _usual(values: Any) -> float:
    known = np.asarray(values, float)[np.isfinite(values)]
    return float(known.mean()) if len(known) else 0.0


def success_note(scenario: "Scenario | None", good: Good) -> list[str]:
    good = stated_good(scenario, good)
    if good is None:
        return []
    if callable(good):
        return ["Success is as a given function defines it."]
    return [f"Success means ending at {good if isinstance(good, str) else ' or '.join(sorted(good))}."]
