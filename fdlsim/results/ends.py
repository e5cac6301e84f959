"""A run at both ends of the unstated assumptions that it touched. NumPy only."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fdlsim.common.wording import listed
from fdlsim.estimates import Prices, Sample
from fdlsim.results.figures import Figures
from fdlsim.results.instances import InstanceDemand
from fdlsim.results.record import Array
from fdlsim.scenario.assumptions import (
    AccountLimit,
    Assumption,
    Effect,
    InBackground,
    Persistence,
    Recurrence,
    UnseenTail,
    at_other_end,
    open_assumptions,
)
from fdlsim.scenario.scenario import Scenario

if TYPE_CHECKING:
    from fdlsim.results.results import Good, Results


@dataclass(frozen=True)
class Outcomes:
    """What became of each arrival of one run.

    Attributes:
        diversions: For each end state that nobody has called good, the positions of the arrivals that succeeded there
            after an error was caught or tolerated.
        skips: For each task, the position of an arrival for each time that it went on without the task's result.
        repeats: For each task, the position of an arrival for each time that it repeated the task's effect.
        possible_repeats: The same, if each error whose effect is unstated came after the work.
    """

    sample: Sample
    diversions: dict[str, Array]
    skips: dict[str, Array]
    repeats: dict[str, Array]
    possible_repeats: dict[str, Array]

    @property
    def strict(self) -> Sample:
        """The sample in which the diverted did not succeed."""
        good = self.sample.good.copy()
        for positions in self.diversions.values():
            good[positions] = False
        return replace(self.sample, good=good)

    @property
    def leans_on_good(self) -> bool:
        """Whether some arrival counts as a success only because nobody said which ends are good."""
        return any(self.sample.good[positions].any() for positions in self.diversions.values())

    def patched(self, positions: Array, new: "Outcomes") -> "Outcomes":
        """Return these outcomes, with ``new`` in place of the arrivals at ``positions``."""
        return Outcomes(
            self.sample.patched(positions, new.sample),
            _patched(self.diversions, positions, new.diversions),
            _patched(self.skips, positions, new.skips),
            _patched(self.repeats, positions, new.repeats),
            _patched(self.possible_repeats, positions, new.possible_repeats),
        )


def _patched(old: dict[str, Array], positions: Array, new: dict[str, Array]) -> dict[str, Array]:
    kept = {task: arrivals[~np.isin(arrivals, positions)] for task, arrivals in old.items()}
    return kept | {task: np.append(kept.get(task, positions[:0]), positions[own]) for task, own in new.items()}


class Ends:
    """Gives a run's outcomes as they would be if some of its assumptions were at their other end.

    Attributes:
        usual: The outcomes as they were run.
    """

    def __init__(
        self,
        results: "Results",
        good: "Good" = None,
        prices: Prices | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self.results, self.good, self._prices, self._progress = results, good, prices, progress
        self.figures = Figures(results.record)
        self.usual = results.outcomes(self.figures, good, prices)
        self._reruns: list[Figures] = []
        self._known: dict[frozenset[Assumption], Outcomes] = {frozenset(): self.usual}

    @cached_property
    def touched(self) -> dict[Assumption, Array]:
        """Each open assumption that could matter to this run, with the positions of the arrivals that it reaches."""
        scenario = self.results.scenario
        if scenario is None or self.results.rerun is None:
            return {}
        found = {assumption: self._reached_by(assumption) for assumption in open_assumptions(scenario)}
        return {assumption: positions for assumption, positions in found.items() if len(positions)}

    def _reached_by(self, assumption: Assumption) -> Array:
        results, scenario = self.results, self.results.scenario
        assert scenario is not None
        match assumption:
            case AccountLimit() if not results.shared:
                return InstanceDemand(results.record, scenario).arrivals_that_pass()
            case AccountLimit():
                matters = InstanceDemand(results.all_rows, scenario).passes_in_one_world()
            case InBackground(_, position, own):
                figures = Figures(results.background[position].record)
                matters = len(_reached(own, figures, scenario.background[position])) > 0
            case _:
                return _reached(assumption, self.figures, scenario)
        return np.arange(len(self.figures.started) if matters else 0)

    @property
    def leans_on_good(self) -> bool:
        return self.results.rerun is not None and (self.usual.leans_on_good or self.other.leans_on_good)

    @property
    def tasks(self) -> set[str]:
        """The tasks that were called, at any end that has been run so far."""
        return self.figures.tasks.union(*(figures.tasks for figures in self._reruns))

    @property
    def leans(self) -> bool:
        return bool(self.touched) or self.leans_on_good

    @property
    def other(self) -> Outcomes:
        """The outcomes with every touched assumption at its other end."""
        return self.at(self.touched)

    def at(self, assumptions: Collection[Assumption]) -> Outcomes:
        """Return the outcomes with these assumptions at their other end, and the rest as usual."""
        key = frozenset(assumptions)
        if key not in self._known:
            self._known[key] = self._run_again(assumptions)
        return self._known[key]

    def _run_again(self, assumptions: Collection[Assumption]) -> Outcomes:
        results = self.results
        assert results.scenario is not None
        assert results.rerun is not None
        # The far end takes in the untouched too, since one assumption may lead an execution to where another matters.
        untouched = [each for each in open_assumptions(results.scenario) if each not in self.touched]
        untouched = [each for each in untouched if isinstance(each, Persistence | Effect)]
        is_far_end = bool(self.touched) and self.touched.keys() <= set(assumptions)
        scenario = at_other_end(results.scenario, [*assumptions, *(untouched if is_far_end else ())])
        if results.shared:
            return self._outcomes_of(results.rerun(scenario, None))
        # Executions that are alone do not affect one another, so those that were not reached stay as they are.
        positions = np.unique(np.concatenate([self.touched[assumption] for assumption in assumptions]))
        replications, numbers = self.figures.replication[positions], self.figures.number[positions]
        chosen = {each: numbers[replications == each].tolist() for each in np.unique(replications).tolist()}
        return self.usual.patched(positions, self._outcomes_of(results.rerun(scenario, chosen)))

    def _outcomes_of(self, again: "Results") -> Outcomes:
        self._reruns.append(figures := Figures(again.record))
        outcomes = again.outcomes(figures, self.good, self._prices)
        if self._progress is not None:
            self._progress(len(outcomes.sample))
        return outcomes

    @property
    def other_text(self) -> str:
        """What is so at the other end, as a clause."""
        return others_text(self.touched, *([CAUGHT_IS_BAD] if self.leans_on_good else []))

    @property
    def settings(self) -> list[str]:
        """What to state, so that the run leans on nothing."""
        return [assumption.setting for assumption in self.touched] + (["good"] if self.leans_on_good else [])


def _reached(assumption: Assumption, figures: Figures, scenario: Scenario) -> Array:
    """Return the positions of the arrivals that an assumption about one task reaches."""
    task, nobody = assumption.task, np.empty(0, np.intp)
    match assumption:
        case Persistence():
            return figures.retried.get(task, nobody)
        case Effect():
            return figures.doubtful_failures(scenario).get(task, nobody)
        case Recurrence():  # at its other end, the error strikes other arrivals than now
            return np.arange(len(figures.started)) if task in figures.retried_tasks else nobody
        case UnseenTail():
            return figures.answered_after(task, assumption.longest)
    raise NotImplementedError(assumption)


_MOST_NAMED = 4
CAUGHT_IS_GOOD = "an end reached through a Catch is a good one"
CAUGHT_IS_BAD = "an end reached through a Catch is a bad one"


def others_text(assumptions: Collection[Assumption], *more: str) -> str:
    """Return what is so at the other end of some assumptions, as a clause."""
    slow = [each.task for each in assumptions if isinstance(each, Persistence)]
    clauses = [Persistence(listed(slow, _MOST_NAMED, "or")).other] if slow else []
    clauses += [each.other for each in assumptions if not isinstance(each, Persistence)]
    if len(clauses) > _MOST_NAMED:
        clauses[_MOST_NAMED:] = [f"likewise for {len(clauses) - _MOST_NAMED} more"]
    return listed([*clauses, *more])
