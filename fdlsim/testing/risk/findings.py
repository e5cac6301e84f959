"""What is known of one invariant under one scenario, whether from steered runs or from plain ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdlsim.estimates import summarize
from fdlsim.results.arrivals import all_arrivals, arrival_counts
from fdlsim.results.execution import Execution
from fdlsim.results.results import Results
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.risk.causes import NOTHING_FAILS, cause_of, clauses_of, sentence
from fdlsim.testing.risk.draws import ChosenRuns
from fdlsim.testing.risk.examples import directed_like
from fdlsim.testing.risk.sampling import likelihood

IsBroken = Callable[[Execution], bool]

_TELLING = 3  # times as common where the invariant breaks as overall, for a failed attempt to count as a cause
_MOST_EXAMPLES = 30  # that are turned into twists


@dataclass(frozen=True)
class Way:
    """One way of breaking an invariant. Its example can be pasted as a test if it is a DirectedExecution."""

    cause: str
    probability: float
    example: Execution


@dataclass(frozen=True)
class Finding:
    """``untried`` is the part of ``high`` that allows for sets of faults that were never tried."""

    estimate: float
    low: float
    high: float
    ways: list[Way]  # the likeliest first
    untried: float = 0.0


def by_steering(runs: ChosenRuns, written: Scenario, is_broken: IsBroken, budget: int, seed: int) -> Finding:
    """``written`` is the scenario that a pasted test would use."""
    found = likelihood(runs, is_broken, budget, seed)
    ways = []
    for rank, (mode, probability) in enumerate(sorted(found.modes.items(), key=lambda each: -each[1])):
        like = directed_like(written, mode.course, mode.point) if rank < _MOST_EXAMPLES else ()
        example = next(filter(is_broken, like), mode.course.execution)
        ways.append(Way(cause_of(mode.course, mode.point), probability, example))
    for course, probability in found.strays:
        ways.append(Way(sentence(clauses_of(course.execution), NOTHING_FAILS), probability, course.execution))
    return Finding(found.estimate, found.low, found.high, _merged(ways), found.untried)


def by_counting(results: Results, questions: Sequence[IsBroken]) -> list[Finding]:
    """Ask each question of every arrival of a plain run, or of a real history."""
    broken: list[list[bool]] = [[] for _ in questions]
    cases: list[dict[tuple[str, ...], list[int]]] = [defaultdict(list) for _ in questions]
    examples: dict[int, Execution] = {}
    overall: Counter[str] = Counter()
    counts = arrival_counts(results)
    for position, execution in enumerate(all_arrivals(results)):
        clauses = tuple(clauses_of(execution))
        overall.update(clauses)
        for is_broken, answers, by_clauses in zip(questions, broken, cases, strict=True):
            answers.append(is_broken(execution))
            if answers[-1] and clauses not in by_clauses:
                examples[position] = _pasteable(execution, results, counts[0])
            if answers[-1]:
                by_clauses[clauses].append(position)

    findings, sample = [], results.sample()
    for answers, by_clauses in zip(broken, cases, strict=True):
        # An execution that is still running has been asked too, so none is left out as unfinished.
        asked = replace(
            sample, good=~np.array(answers, bool), running=np.zeros(len(answers), bool), extras={}, ceilings={}
        )
        holds = summarize(replace(asked, duration=np.nan_to_num(sample.duration)))["success_rate"]
        ways = _counted_ways(by_clauses, examples, overall, len(answers), 1 - holds.estimate)
        findings.append(Finding(1 - holds.estimate, 1 - holds.high, 1 - holds.low, ways))
    return findings


def _counted_ways(
    by_clauses: dict[tuple[str, ...], list[int]],
    examples: dict[int, Execution],
    overall: Counter[str],
    arrivals: int,
    probability: float,
) -> list[Way]:
    total = sum(map(len, by_clauses.values()))
    among_broken: Counter[str] = Counter()
    for clauses, positions in by_clauses.items():
        among_broken.update(dict.fromkeys(clauses, len(positions)))

    def is_telling(clause: str) -> bool:
        if_so = among_broken[clause] / overall[clause]
        return if_so > 0.9 or if_so > _TELLING * total / arrivals

    ways = []
    for clauses, positions in by_clauses.items():
        cause = sentence([*filter(is_telling, clauses)], "No one failure explains it" if clauses else NOTHING_FAILS)
        ways.append(Way(cause, probability * len(positions) / total, examples[positions[0]]))
    return _merged(ways)


def _pasteable(execution: Execution, results: Results, count: int) -> Execution:
    """A pasted test simulates with nothing but ``n``, so it can repeat only such a run."""
    if results.scenario is None or results.seed or results.until is not None or execution.replication:
        return execution
    directed = DirectedExecution.of(execution)
    directed.among = count
    return directed


def _merged(ways: list[Way]) -> list[Way]:
    """Join the ways that are told alike. The likeliest of them gives the example."""
    merged: dict[str, Way] = {}
    for way in sorted(ways, key=lambda way: -way.probability):
        first = merged.get(way.cause)
        merged[way.cause] = way if first is None else replace(first, probability=first.probability + way.probability)
    return sorted(merged.values(), key=lambda way: -way.probability)
