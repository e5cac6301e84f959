"""How far one setting can move before the target stops being met."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd

from fdlsim.common.display import Shown
from fdlsim.common.settings import with_unit
from fdlsim.common.wording import stated_duration, stated_percent
from fdlsim.estimates import Verdict
from fdlsim.fdl.flow import Flow
from fdlsim.results.results import Good
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.feeds import Progress
from fdlsim.simulation.progress import progress_bar
from fdlsim.studies.assess import Assessment, assess, target_of
from fdlsim.studies.dial import DOWN, UP, Dial
from fdlsim.studies.trials import Question, quietly

_REACH = 100  # times today's value, in the harmful direction
_REACH_BACK = 16  # in the other, where the target is not met today
_FINEST, _COARSEST = 0.02, 0.05  # the share between the last value that is met and the next that was tried
_COLUMNS = ["value", "verdict", "rate", "low", "high", "executions"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Headroom(Shown):
    """What ``headroom`` found. It is true only if the target is met today.

    Attributes:
        value: The last value, going the harmful way, at which ``assess`` says "met". If the target is not met today it
            lies on the other side of ``today``. None if no value that was tried is met.
        low, high: The limit lies between these. One is ``value``, and the other the first that is "not met". Either is
            infinite if no such value was found.
        statement: The answer in plain words.
        verdict: That of the scenario as it is ``today``.
        direction: ``"up"`` or ``"down"``, whichever is the harmful way.
        is_factor: The setting is a schedule, a distribution or a formula, so all values are multiples of it.
        scenario: The scenario at ``value``, or None. ``given`` is today's.
        table: Each ``value`` that was tried, with its ``verdict``, its ``rate`` from ``low`` to ``high`` over both ends
            of what is unstated, and the ``executions`` that it took.
    """

    setting: str
    today: float
    value: float | None
    low: float
    high: float
    statement: str
    verdict: Verdict
    direction: str
    is_factor: bool
    scenario: Scenario | None
    given: Scenario
    table: pd.DataFrame
    target: float
    within: float | None
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.verdict == "met"


def headroom(
    scenario: Scenario | Flow,
    setting: str,
    n: int | None = None,
    *,
    target: float | None = None,
    within: float | None = None,
    good: Good = None,
    to: float | None = None,
    recovery: bool = True,
    cap: int | None = None,
    seed: int = 0,
    replications: int | None = None,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Headroom:
    """Find how far one numeric setting can move before the target stops being met.

    Each value is put to ``assess``. One that is undecided never counts as headroom.

    Args:
        scenario: The flow with its mocks. A Flow that has no tasks may stand for one.
        setting: Its address, such as ``"arrivals.rate"``, ``"workers.payments"`` or ``"activities.Charge.scale"``.
        n, recovery, cap: As in ``assess``.
        target: The least share of executions that must be on time, such as 0.99. Left out, that of the ``slo``.
        within: The seconds in which an execution must succeed to be on time. Left out, those of the scenario's ``slo``.
        good: The end states that count as success. Left out, the scenario's own ``good``, or else any success.
        to: The furthest value to try, which tells the way if the target is met today. Left out, the search goes
            as far as 100 times today's value, or a hundredth of it.
        seed, replications, until, warmup, jobs, progress: As in ``simulate``.

    Returns:
        A Headroom, whose ``value`` is the last at which the target is met.

    Raises:
        ScenarioError: If there is no target, the setting has no number today, or an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> 1 < fs.headroom(orders, "activities.Charge.scale", 1000, within=10, target=0.9).value < 4
        True
    """
    scenario = as_scenario(scenario)
    target, within = target_of(scenario, target, within)
    within = Question(within).within
    ask = partial(assess, n=n, target=target, within=within, good=good, recovery=recovery, cap=cap, seed=seed)
    ask = partial(ask, replications=replications, until=until, warmup=warmup, jobs=jobs, progress=False)
    with quietly(), progress_bar(None, progress) as advance:
        dial = Dial(scenario, setting)
        notes = dial.notes()
        search = _Search(dial, ask, advance)
        limit = search.limit(None if to is None else _checked_end(dial, to))
        notes += search.on_the_other_way(limit) if to is None else []
        at_value = None if limit.met is None else dial.at(limit.met)
    tried = search.tried
    announce(scenario, tried[dial.today].cautions)
    shown = tried[dial.today if limit.met is None else limit.met]
    safe = -limit.direction * math.inf if limit.met is None else limit.met
    lost = limit.direction * math.inf if limit.lost is None else limit.lost
    return Headroom(
        setting=setting,
        today=dial.today,
        value=limit.met,
        low=min(safe, lost),
        high=max(safe, lost),
        statement=_Wording(dial, limit, tried, target, within).statement(),
        verdict=tried[dial.today].verdict,
        direction="up" if limit.direction == UP else "down",
        is_factor=dial.is_factor,
        scenario=at_value,
        given=scenario,
        table=pd.DataFrame([(value, *tried[value][:5]) for value in sorted(tried)], columns=_COLUMNS),
        target=target,
        within=within,
        notes=tuple(dict.fromkeys([*notes, *shown.notes])),
    )


def _checked_end(dial: Dial, to: object) -> float:
    if isinstance(to, bool) or not isinstance(to, numbers.Real) or not 0 <= float(to) < math.inf or to == dial.today:
        raise ScenarioError(f"`to=` must be a number, 0 or more, other than today's {dial.today:g}, not {to!r:.60}")
    end = float(to)
    if dial.whole and not end.is_integer():
        raise ScenarioError(f"`to=` must be a whole number for {dial.address}, not {end:g}")
    end = int(end) if dial.whole else end
    dial.at(end)  # so that a value which the setting cannot take is refused before any run
    return end


class _Tried(NamedTuple):
    """What is kept of one assessment, whose runs would fill the memory."""

    verdict: Verdict
    rate: float
    low: float
    high: float
    executions: int
    statement: str
    withheld: bool
    notes: list[str]
    cautions: tuple[str, ...]


class _Limit(NamedTuple):
    """In the harmful ``direction``: the last value that is ``met``, the ``next`` one tried, and the first ``lost``."""

    direction: int
    met: float | None
    next: float | None
    lost: float | None


class _Search:
    """Steps away from today's value until the verdict turns, then halves the gaps beside what is undecided."""

    def __init__(self, dial: Dial, ask: Callable[[Scenario], Assessment], advance: Progress) -> None:
        self._dial, self._ask, self._advance = dial, ask, advance
        self.tried: dict[float, _Tried] = {}

    def limit(self, end: float | None) -> _Limit:
        dial = self._dial
        is_met = self._verdict(dial.today) == "met"
        directions = (UP if end > dial.today else DOWN,) if is_met and end is not None else dial.directions
        if self.tried[dial.today].withheld:
            return _Limit(directions[0], None, dial.today, None)
        limits = []
        for direction in directions:
            limits.append(limit := self._along(direction, end))
            # Nearly anything fails with a timeout of 0, so that alone does not show which way is harmful.
            if limit.next if is_met else limit.met is not None:
                return limit
        return limits[0]

    def on_the_other_way(self, limit: _Limit) -> list[str]:
        """Warn if a setting that can do harm both ways does, since one limit would pass for the only one."""
        dial = self._dial
        if len(dial.directions) == 1 or self._verdict(dial.today) != "met":
            return []
        end = dial.end(-limit.direction, _REACH)
        if self._verdict(end) == "met":
            return []
        return [f"The other way, at {end:,.10g}, the target is {self._verdict(end)}. `to={end:.10g}` finds that limit."]

    def _along(self, direction: int, end: float | None) -> _Limit:
        dial = self._dial
        values = [dial.today]
        if self._verdict(dial.today) != "met":
            values += self._walk(self._end(-direction, _REACH_BACK, end), until="met")
        if self._verdict(dial.today) != "not met" and self._limit_among(values, direction).met is not None:
            values += self._walk(self._end(direction, _REACH, end), until="not met")
        while (value := self._in_a_gap(values, direction)) is not None:
            values.append(value)
        return self._limit_among(values, direction)

    def _end(self, direction: int, reach: float, given: float | None) -> float:
        is_that_way = given is not None and direction * (given - self._dial.today) > 0
        return given if given is not None and is_that_way else self._dial.end(direction, reach)

    def _walk(self, end: float, until: Verdict) -> list[float]:
        values = []
        for value in self._dial.steps(end) if end != self._dial.today else ():
            values.append(value)
            if self._verdict(value) == until:
                break
        return values

    def _limit_among(self, values: list[float], direction: int) -> _Limit:
        """A value that is met beyond one that is not does not count: all on the way to the limit must be met."""
        today = direction * self._dial.today
        ordered = sorted(set(values), key=lambda value: direction * value)
        met = [value for value in ordered if self._verdict(value) == "met"]
        if not met or direction * met[0] > today:
            lost = [value for value in ordered if self._verdict(value) == "not met"]
            return _Limit(direction, None, ordered[0], next(iter(lost), None))
        onward = ordered[ordered.index(met[0]) :]
        turn = next((k for k, value in enumerate(onward) if value not in met), len(onward))
        lost = [value for value in onward if self._verdict(value) == "not met"]
        return _Limit(direction, onward[turn - 1], next(iter(onward[turn:]), None), next(iter(lost), None))

    def _in_a_gap(self, values: list[float], direction: int) -> float | None:
        """Return the next value to try, or None once both ends of the bracket are tight."""
        _, met, following, lost = self._limit_among(values, direction)
        if met is None or following is None:
            return None
        # Values near the limit cost the most, and the more room there is, the less its last few percent matter.
        tolerance = min(max(_share_between(met, self._dial.today) / 4, _FINEST), _COARSEST)
        if (value := self._dial.between(met, following, tolerance)) is not None or lost is None:
            return value
        before = direction * max(direction * each for each in values if direction * each < direction * lost)
        return self._dial.between(before, lost, max(2 * tolerance, _share_between(before, met) / 2))

    def _verdict(self, value: float) -> Verdict:
        if value not in self.tried:
            answer = self._ask(self._dial.at(value))
            standing, results = answer.standing, answer.results
            self._advance(answer.executions)
            self.tried[value] = _Tried(
                verdict=answer.verdict,
                rate=standing.usual.estimate,
                low=standing.low,
                high=standing.high,
                executions=answer.executions,
                statement=answer.statement,
                withheld=bool(standing.withheld),
                notes=[*results.load_notes, *results.notes],
                cautions=results.cautions,
            )
        return self.tried[value].verdict


def _share_between(a: float, b: float) -> float:
    return abs(a - b) / max(a, b) if a != b else 0.0


@dataclass(frozen=True)
class _Wording:
    """A limit in plain words: the answer, the bracket, and the reason for the first verdict that is not "met"."""

    dial: Dial
    limit: _Limit
    tried: dict[float, _Tried]
    target: float
    within: float | None

    def statement(self) -> str:
        today = self.tried[self.dial.today]
        if today.verdict != "met":
            return self._not_met_today(today)
        _, met, following, _ = self.limit
        assert met is not None
        if following is None:
            return (
                f"No limit found: {self._goal} is met at every value of {self.dial.address} that was tried "
                f"{self._range}. Today's is {self._text(self.dial.today)}. `to=` sets how far to look."
            )
        reason = f"At {self._text(following)}: {self.tried[following].statement}"
        if met == self.dial.today:
            return (
                f"No headroom: {self._goal} is met with {self.dial.address} at today's {self._text(met)}, but is not "
                f"shown to be any {'higher' if self.limit.direction == UP else 'lower'}. {self._bracket} {reason}"
            )
        return (
            f"Headroom: {self.dial.address} can {'rise' if self.limit.direction == UP else 'fall'} from "
            f"{self._text(self.dial.today)} to {self._text(met)}{self._change(met)}, and {self._goal} is still met. "
            f"{self._bracket} {reason}"
        )

    def _not_met_today(self, today: _Tried) -> str:
        lead = "No headroom" if today.verdict == "not met" else "No headroom can be shown"
        lead += f": {self._goal} is {today.verdict} today, with {self.dial.address} at {self._text(self.dial.today)}."
        met = self.limit.met
        if today.withheld:
            cure = ""
        elif met is None:
            cure = f" Nor is it met at any other value that was tried, {self._range}."
        else:
            cure = f" It is met at {self._text(met)}{self._change(met)}. {self._bracket}"
        return f"{lead}{cure} As it is today: {today.statement}"

    @property
    def _goal(self) -> str:
        return f"the target of {stated_percent(self.target)}" + (
            "" if self.within is None else f" within {stated_duration(self.within)}"
        )

    @property
    def _range(self) -> str:
        is_met = self.limit.met is not None
        values = [value for value, each in self.tried.items() if (each.verdict == "met") == is_met]
        return f"from {self._text(min(values))} to {self._text(max(values))}"

    @property
    def _bracket(self) -> str:
        direction, met, following, lost = self.limit
        assert met is not None
        if lost is None:
            furthest = max(self.tried) if direction == UP else min(self.tried)
            return f"Beyond that it is neither shown to hold nor to be lost, as far as {self._text(furthest)}."
        between = "" if lost == following else ", and undecided in between"
        return f"It is lost at {self._text(lost)}{between}."

    def _text(self, value: float) -> str:
        return f"{value:,.10g}x" if self.dial.is_factor else with_unit(self.dial.address, value)

    def _change(self, value: float) -> str:
        if not self.dial.today:
            return ""
        ratio = value / self.dial.today
        if ratio >= 3:
            return f" ({math.floor(10 * ratio) / 10:,g} times as much)"
        return f" ({100 * abs(ratio - 1):.3g}% {'more' if ratio > 1 else 'less'})"
