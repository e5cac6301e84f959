"""Which of a scenario's guesses the answer hangs on."""

import math
import numbers
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import pandas as pd

from fdlsim.common.wording import listed, percent, succeed
from fdlsim.estimates.pairing import Difference
from fdlsim.fdl.flow import Flow
from fdlsim.results.ends import Ends
from fdlsim.results.results import Good, stated_within, success_note
from fdlsim.results.summary import NotedTable
from fdlsim.scenario.arrivals import MOST_ARRIVALS, Poisson, Timestamps, steps_of
from fdlsim.scenario.run_length import arrivals_to_cover
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import FEWEST_REPLICATIONS, Extent, Growth, extent_of
from fdlsim.studies.compare import paired_ends
from fdlsim.studies.guesses import Guess, guesses_of
from fdlsim.studies.standing import rate_of, withheld_from
from fdlsim.studies.trials import Question, TrialRunner, open_runner

CLEAR, OVERLOADS, UNSTATED, NOISE = "clear", "overloads", "depends on what is unstated", "within the noise"

_EXECUTIONS = 20_000  # for each guess, unless the scenario needs more
_MOST_NAMED = 3
_COLUMNS = ["setting", "change", "difference", "low", "high"]


class Sensitivity(NotedTable):
    """A row for each guess, the largest effect first.

    The columns are its ``setting``, the ``change`` that was made to it, the ``difference`` that this makes to the share
    that does well, and that difference's 95% interval, ``low`` to ``high``.

    Attributes:
        statement: Which guesses to go and measure, in plain words.
        readings: By setting, ``"clear"``, ``"overloads"``, ``"depends on what is unstated"`` or ``"within the noise"``.
        rate: The share that does well with nothing changed.
        other_end: The same rows at the other end of what is unstated, or None if no run leaned on anything.
        has_verdict: False if the figures rest on placeholders, or on a fit that failed its back-test.
    """

    _metadata: ClassVar[list[str]] = [
        *NotedTable._metadata,
        *("statement", "readings", "rate", "within", "scenario", "has_verdict"),
    ]
    statement: str
    readings: dict[str, str]
    rate: float
    within: float | None
    scenario: Scenario
    has_verdict: bool


class _Effect(NamedTuple):
    """What one change did as usual, and at the ``other`` end of the ``unstated`` settings that either run leaned on."""

    guess: Guess
    change: str
    usual: Difference
    other: Difference
    reading: str
    unstated: list[str]
    other_text: str
    withheld: tuple[str, ...]


def sensitivity(
    scenario: Scenario | Flow,
    n: int | None = None,
    *,
    within: float | None = None,
    good: Good = None,
    factor: float = 1.25,
    seed: int = 0,
    replications: int | None = None,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Sensitivity:
    """Rank the figures that you guessed by how much the answer hangs on each, to learn which must be measured.

    Each duration, error rate, limit and arrival rate in turn is made worse by the same factor, and compared with the
    scenario as it is on the same draws.

    Args:
        scenario: The flow with its mocks. A Flow that has no tasks may stand for one.
        n: Executions in each replication. Left out, there are 20,000 in all for each guess, or as many more as
            conditions that change by plan need.
        within: The seconds in which an execution must succeed to be on time. Left out, those of the scenario's ``slo``.
        good: The end states that count as success. Left out, the scenario's own ``good``, or else any success.
        factor: Times, error rates and arrivals are multiplied by it, and limits divided. Below 1, all get better.
        seed, replications, until, warmup, jobs, progress: As in ``simulate``.

    Returns:
        A Sensitivity: a DataFrame with a row for each guess, the largest effect first.

    Raises:
        ScenarioError: If an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.sensitivity(orders, 2000, within=5)["setting"][0]
        'activities.Charge.scale'
    """
    scenario = as_scenario(scenario)
    if not (isinstance(factor, numbers.Real) and 0.01 <= factor <= 100 and factor != 1):
        raise ScenarioError(f"`factor=` must be from 0.01 to 100 and not 1, such as 1.25, not {factor!r:.60}")
    question = Question(stated_within(scenario, within), good)
    extent = _extent(scenario, n, seed, replications, until, warmup)
    guesses = guesses_of(scenario)
    with open_runner(question, jobs, progress) as runner:
        base = runner.ends(scenario, extent)
        effects = [_effect(runner, base, extent, guess, float(factor)) for guess in guesses]
        effects.sort(key=lambda each: (-_size(each.usual), -_size(each.other)))
        table = _table(scenario, base, effects, question, float(factor))
    announce(scenario, base.results.cautions)
    return table


def _extent(
    scenario: Scenario, n: int | None, seed: int, replications: int | None, until: float | None, warmup: float | None
) -> Extent:
    """Fill in a size that gives honest intervals. A world that changes by plan needs replications for that."""
    extent = extent_of(scenario, n, seed, replications, until, warmup)
    if extent.n == 0:
        raise ScenarioError("`n=` must be 1 or more")
    replicates = Growth(scenario, extent, MOST_ARRIVALS).replicates
    if n is None and extent.n is not None:
        runs = replications or (FEWEST_REPLICATIONS if replicates else 1)
        extent = extent._replace(n=arrivals_to_cover(scenario, math.ceil(_EXECUTIONS / runs)))
    if replications is not None or (n is not None and not replicates):
        return extent
    growth = Growth(scenario, extent, MOST_ARRIVALS)
    return growth.at(max(growth.least, growth.given))


def _effect(runner: TrialRunner, base: Ends, extent: Extent, guess: Guess, factor: float) -> _Effect:
    changed, words = guess.worse(factor)
    ends = runner.ends(changed, _as_long(base, changed, extent))
    pairing, rate = paired_ends(base, ends, runner.question.within), runner.question.rate
    usual = Difference(*pairing.table.loc[rate])
    other = usual if pairing.other_end is None else Difference(*pairing.other_end.loc[rate])
    if ends.results.troubles and not base.results.troubles:
        reading = OVERLOADS
    elif _is_clear(usual):
        reading = CLEAR
    else:
        reading = UNSTATED if rate in pairing.reversals or _is_clear(other) else NOISE
    return _Effect(guess, words, usual, other, reading, ends.settings, ends.other_text, withheld_from(ends))


def _as_long(base: Ends, changed: Scenario, extent: Extent) -> Extent:
    """Return an extent of the same span, or else quicker arrivals would meet other parts of a changing world."""
    scenario = base.results.scenario
    assert scenario is not None
    old, new = scenario.arrivals, changed.arrivals
    if old is None or new is None or old == new or extent.n is None or scenario.steady:
        return extent
    if isinstance(old, Poisson) and isinstance(new, Poisson):  # counting them would add the noise of one sample
        fastest_before, fastest_after = (max(steps_of(each.rate).values()) for each in (old, new))
        return extent._replace(n=max(1, round(extent.n * fastest_after / fastest_before)))
    span = float(base.results.loads()[0].arrivals.max(initial=0))
    before, after = (len(each.times(MOST_ARRIVALS, span, 0, scenario.start)) for each in (old, new))
    return extent._replace(n=max(1, round(extent.n * after / before))) if before else extent


def _is_clear(difference: Difference) -> bool:
    return difference.low > 0 or difference.high < 0


def _size(difference: Difference) -> float:
    return 0.0 if math.isnan(difference.difference) else abs(difference.difference)


def _table(scenario: Scenario, base: Ends, effects: list[_Effect], question: Question, factor: float) -> Sensitivity:
    def rows(differences: list[Difference]) -> pd.DataFrame:
        cells = [(each.guess.setting, each.change, *own[2:]) for each, own in zip(effects, differences, strict=True)]
        return pd.DataFrame(cells, columns=_COLUMNS)

    rate = rate_of(base.usual.sample, question.within).estimate
    withheld = withheld_from(base) or next((each.withheld for each in effects if each.withheld), ())
    unstated = _on_unstated(base, effects, question.within)
    notes = [_on_changes(factor, len(base.usual.sample)), *_on_readings(effects)] if effects else []
    if any(isinstance(each.arrivals, Timestamps) for each in scenario.own_last):
        notes.append("Arrivals at given times have no rate, and were left as they are.")
    if not scenario.steady:
        notes.append("Conditions change during the run, so the shares depend on its length. Set that with `n=`.")
    notes += [*success_note(scenario, question.good), *base.results.load_notes, *base.results.notes]

    table = Sensitivity.of(rows([each.usual for each in effects]), (x for x in notes if x not in withheld))
    is_saturated = factor > 1 and base.results.troubles
    lead = _on_overload(base.results.troubles) if is_saturated else _headline(effects, rate, question.within)
    table.statement = " ".join([lead, *withheld, *unstated])
    table.other_end = rows([each.other for each in effects]) if unstated else None
    table.readings = {each.guess.setting: each.reading for each in effects}
    table.rate, table.within, table.scenario, table.has_verdict = rate, question.within, scenario, not withheld
    return table


def _headline(effects: Sequence[_Effect], rate: float, within: float | None) -> str:
    verb = succeed(within)
    if math.isnan(rate):
        return "Nothing can be ranked: no execution arrived early enough to be judged. Give a later `until=`."
    if not effects:
        return f"Nothing to rank: there is no duration, error rate, limit or arrival rate. {percent(rate)} {verb}."
    leaders = [each for each in effects if each.reading != NOISE]
    if not leaders:
        return (
            f"No guess stands out: {percent(rate)} {verb}, and every effect on that is within the noise. "
            "A larger `factor=` or `n=` may tell them apart."
        )
    leaders.sort(key=lambda each: -max(_size(each.usual), _size(each.other)))
    first, *rest = named = leaders[:_MOST_NAMED]
    then = f", then {listed([each.guess.name for each in rest])}" if rest else ""
    least = max(_size(named[-1].usual), _size(named[-1].other))
    ahead = [each.guess.name for each in effects if each.reading == NOISE and _size(each.usual) > least]
    doubt = f" More executions may put {listed(ahead[:_MOST_NAMED])} among them." if ahead else ""
    there = f", or {percent(first.other.b)} if {first.other_text}" if first.reading == UNSTATED else ""
    before, after = percent(rate, first.usual.b), percent(first.usual.b, rate)
    return (
        f"Go and measure {first.guess.name}{then}. As guessed, {before} {verb}; "
        f"changing {'the first' if rest else 'it'} ({first.change}) makes that {after}{there}.{doubt}"
    )


def _on_overload(troubles: list[str]) -> str:
    """What has collapsed already can hardly get worse, so the guesses that caused it would seem not to matter."""
    return (
        f"No ranking can be trusted, since the scenario is overloaded as guessed. {' '.join(troubles)} "
        "Mend that first, or give `factor=0.5` to see which guesses would relieve it."
    )


def _on_unstated(base: Ends, effects: Sequence[_Effect], within: float | None) -> list[str]:
    """Return a sentence if any run leaned on something unstated, which may matter more than any guess."""
    settings = list(dict.fromkeys([*base.settings, *(setting for each in effects for setting in each.unstated)]))
    if not settings:
        return []
    if base.leans:
        there = percent(rate_of(base.other.strict, within).estimate)
        return [f"Also state {listed(settings)}: if {base.other_text}, the share is {there} with no guess changed."]
    fullest = max(effects, key=lambda each: len(each.unstated))
    return [f"Also state {listed(settings)}: some effects may differ if {fullest.other_text}."]


def _on_changes(factor: float, executions: int) -> str:
    return (
        f"Each guess in turn is made {'worse' if factor > 1 else 'better'}: times, error rates and arrivals are "
        f"multiplied by {factor:g}, and limits divided by it, to a whole number. Effects are in percentage points, "
        f"from {executions:,} executions on the same draws."
    )


def _on_readings(effects: Sequence[_Effect]) -> list[str]:
    meanings = {
        OVERLOADS: "Where a change overloads, a backlog keeps growing, so a longer run would show a larger effect.",
        NOISE: "An effect within the noise cannot be told from none in a run of this size. It may yet be real.",
    }
    return [meaning for reading, meaning in meanings.items() if any(each.reading == reading for each in effects)]
