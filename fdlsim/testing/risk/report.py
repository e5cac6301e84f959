"""A study's findings as tables and sentences."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fdlsim.common.wording import listed
from fdlsim.results.execution import Execution
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.pasting import assertion_of, name_in, pasteable_test
from fdlsim.testing.risk.answer import Risk, chance_text, how_often, odds_text
from fdlsim.testing.risk.findings import Finding, Way
from fdlsim.testing.risk.studies import OtherEnd, Study, question
from fdlsim.testing.risk.unpriced import unpriced_modes
from fdlsim.testing.verdicts import Invariant, breach_of, source_of

_UNPRICED = "possible, but the scenario gives it no probability"


class Report:
    """Puts a study's findings into tables and sentences."""

    def __init__(self, study: Study, names: Mapping[str, Any], source: str | None) -> None:
        self._study, self._names, self._source = study, names, source
        self._rate = _arrival_rate(study.scenario)
        self._totals: list[dict[str, Any]] = []
        self._modes: list[dict[str, Any]] = []
        self._examples: list[Execution] = []
        self._tests: list[str] = []
        self._notes: list[str] = []
        self._cut_short: list[str] = []
        self._breaches: list[str] = []

    def risk(self) -> Risk:
        study = self._study
        for invariant, usual, others in zip(study.invariants, study.usual, study.others, strict=True):
            name = (name_in(self._names, invariant) if not hasattr(invariant, "source") else None) or source_of(
                invariant
            )
            differing = [end for end in others if _differs(end.finding, usual)]
            self._add_total(name, breach_of(invariant, name), usual, differing)
            for way in usual.ways:
                self._add_mode(name, invariant, way, way.probability / (usual.estimate or 1), "")
            for way, note in self._only_possible(invariant, usual, differing):
                self._add_mode(name, invariant, replace(way, probability=math.nan), math.nan, note)
        modes = pd.DataFrame(self._modes, columns=["invariant", "cause", "probability", "share", "how_often", "note"])
        modes = modes.astype({"probability": float, "share": float})
        order = modes.sort_values("probability", ascending=False, kind="stable").index
        tables = [pd.DataFrame(self._totals), modes.loc[order].reset_index(drop=True)]
        totals, modes = (table if self._rate else table.drop(columns="how_often") for table in tables)
        examples, tests = [self._examples[each] for each in order], [self._tests[each] for each in order]
        notes = *self._notes, *study.notes
        return Risk(totals, modes, study.runs, notes, self._rate, examples, tests, self._cut_short, self._breaches)

    def _add_total(self, name: str, breach: str, usual: Finding, others: list[OtherEnd]) -> None:
        self._breaches.append(breach)
        findings = [usual, *(end.finding for end in others)]
        low, high = min(each.low for each in findings), max(each.high for each in findings)
        often = how_often(usual.estimate, self._rate)
        self._totals.append(
            {"invariant": name, "estimate": usual.estimate, "low": low, "high": high, "how_often": often}
        )
        if others:
            # The fewest settings that account for most of the difference.
            widest = max(abs(end.finding.estimate - usual.estimate) for end in others)
            wide = [end for end in others if abs(end.finding.estimate - usual.estimate) >= 0.7 * widest]
            end = min(wide, key=lambda end: len(end.settings))
            self._notes.append(
                f"If {end.clause}, the chance that {breach} is {odds_text(end.finding.estimate)}, and the range "
                f"allows for that. The scenario does not say; state {listed(end.settings)}."
            )
        if usual.untried > max(usual.estimate, 1e-10):
            self._cut_short.append(name)
        if usual.untried > max(0.1 * usual.estimate, 1e-10):
            self._notes.append(
                f"The search for {name} was cut short. The faults that it never tried add {odds_text(usual.untried)} "
                "to the top of the range. Raise `max_runs=`."
            )

    def _only_possible(self, invariant: Invariant, usual: Finding, others: list[OtherEnd]) -> Iterator[tuple[Way, str]]:
        """Yield the ways that a plain run never takes, each with why."""
        known = {way.cause for way in usual.ways}
        for end in others:
            for way in end.finding.ways[:3]:
                if way.cause not in known and way.probability > 0.05 * end.finding.estimate:
                    known.add(way.cause)
                    yield way, f"{chance_text(way.probability)} if {end.clause}"
        if self._study.scenario is not None:
            found, runs = unpriced_modes(self._study.scenario, question(invariant))
            self._study.runs += runs
            yield from ((Way(cause, math.nan, example), _UNPRICED) for cause, example in found.items())

    def _add_mode(self, name: str, invariant: Invariant, way: Way, share: float, note: str) -> None:
        row = {"invariant": name, "cause": way.cause, "probability": way.probability, "share": share}
        self._modes.append(row | {"how_often": how_often(way.probability, self._rate), "note": note})
        test = ""
        # A run that is bad only if a caught error counts as bad would make a test that passes.
        if isinstance(way.example, DirectedExecution) and question(invariant)(way.example):
            about = getattr(invariant, "__name__", "")
            test = pasteable_test(way.example, self._source, assertion_of(invariant, self._names), about, self._names)
        self._examples.append(way.example)
        self._tests.append(test)


def _differs(other: Finding, usual: Finding) -> bool:
    """Tell whether an other end is more than the same answer on other draws."""
    return not (usual.low <= other.estimate <= usual.high or other.low <= usual.estimate <= other.high)


def _arrival_rate(scenario: Scenario | None) -> float | None:
    """Return the mean executions a second, of arrivals that go on for good."""
    if scenario is None or scenario.arrivals is None or scenario.arrivals.finite:
        return None
    if isinstance(rate := getattr(scenario.arrivals, "rate", None), float):
        return rate
    times = scenario.arrivals.times(100_000, None, 0, scenario.start)
    return len(times) / float(times[-1]) if times[-1] else None
