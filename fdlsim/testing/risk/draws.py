"""Runs of the real engine in which each of the scenario's draws is chosen, and its true probability is noted.

A duration is drawn as a *score*: the standard normal number with the same rank. 0 is the median, and 4.75 is one in a
million.
"""

import functools
import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fdlsim.results.execution import Execution
from fdlsim.results.record import Record
from fdlsim.results.traces import execution_of, family_of
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.blocks import ChosenBlock
from fdlsim.runtime.journal import CallSite, Kind
from fdlsim.runtime.mocks import mock_of
from fdlsim.scenario.activities import JOB_FAILED, Activity
from fdlsim.scenario.distributions import Distribution, Mixture
from fdlsim.scenario.plans import Plan
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.simulator import Simulator
from fdlsim.testing.deadlines import time_allowed

HIGHEST_SCORE = 8.1  # past this, a share cannot be told from 1
_USUAL_ATTEMPTS = 10
WORK, CALLBACK, COLD_START, JOB, DECISION = "work", "callback", "cold start", "job", "decision"


class Role(NamedTuple):
    """Which draw of a lane: such as the error of the second call of Charge's work."""

    state: str
    subject: str  # one of the five above, or "input"
    what: str
    call: int


class Lane(NamedTuple):
    """One item of a Map, or one turn of a loop, or else all that happens once. Lanes of one ``family`` are alike."""

    family: Hashable
    position: Hashable = ()


class Spot(NamedTuple):
    lane: Lane
    role: Role


@dataclass(slots=True, eq=False)
class Draw:
    """One draw of a run: among ``options``, or else of a score for a ``distribution``.

    Attributes:
        options: The probability of each. The first is the one with which nothing goes wrong.
        limit: The score past which its attempt runs out of time, if that is known.
    """

    spot: Spot
    site: CallSite | None
    options: Mapping[Hashable, float] | None = None
    distribution: Distribution | None = None
    option: Hashable = None
    score: float = 0.0
    limit: float = math.inf


class Chooser(Protocol):
    def pick(self, draw: Draw) -> Hashable:
        """Return one of a draw's options."""

    def score(self, draw: Draw) -> float: ...

    def share(self) -> float:
        """Return a number from 0 to 1, for a draw that is never steered."""


@dataclass(eq=False)
class Course:
    """A run, with its draws in order, and its attempts by the site of their last draws."""

    execution: Execution
    draws: list[Draw]
    attempts: dict[CallSite, Attempt]


def above(score: float) -> float:
    """Return the probability of a higher score."""
    return 0.5 * math.erfc(score / math.sqrt(2))


def seconds_at(distribution: Distribution, score: float) -> float:
    score = min(max(score, -HIGHEST_SCORE), HIGHEST_SCORE)
    return max(float(distribution.quantile(np.array([above(-score)]))[0]), 0.0)


class ChosenRuns:
    """Runs one scenario again and again, each execution alone.

    Attributes:
        count: Of the runs so far.
        effort: The same, with a long run counting for several.
        retried: The tasks that any run has tried more than once.
    """

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.count, self.effort = scenario, 0, 0.0
        self.retried: set[str] = set()
        self._simulator = Simulator(scenario, seed)
        self._block = ChosenBlock(seed, self._plan)
        self._inputs = scenario.input if isinstance(scenario.input, list) else [scenario.input]
        self._input_options = _likeliest_first(scenario.input_weights or [1] * len(self._inputs))
        self._mocks = {id(mock) for mock in scenario.mocks}
        self._lanes: dict[tuple[CallSite, str], Lane] = {}
        self._score_past = functools.cache(self._find_score_past)
        self._distributions: dict[int, Distribution] = {}  # by identity, since a long one is slow to hash

    def run(self, chooser: Chooser, *, with_limits: bool = False) -> Course:
        self.count += 1
        self._chooser = chooser
        self._draws: list[Draw] = []
        self._calls: Counter[tuple[Lane, str, str]] = Counter()
        self._kept: dict[tuple[int, str | None, str], Draw] = {}
        spot = Spot(Lane("input"), Role("", "input", "input", 1))
        position = self._pick(Draw(spot, None, self._input_options))
        run, pages = self._simulator.trace_alone(0, 0, self._inputs[position], block=self._block)  # type: ignore[call-overload]
        attempts = {each.draw_site: each for own in family_of(run) if own.trace for each in own.trace.attempts}
        self.effort += max(len(attempts) / _USUAL_ATTEMPTS, 1)
        if with_limits:
            self._note_limits(attempts)
        execution = execution_of(run, 0, functools.partial(Record.of, [(0, pages)]), 1)
        run.trace = None  # its attempts refer to it, and would be left for the cycle collector
        return Course(execution, self._draws, attempts)

    # One attempt's plan. It must have the probabilities that `scenario.plans.Plans` gives it in a simulation.

    def _plan(self, activity: Activity, site: CallSite) -> Plan:
        subject = self._subject(activity, site)
        lane = self._lane(site, subject)
        self._calls[lane, site.label.state, subject] += 1
        call = self._calls[lane, site.label.state, subject]
        if site.salt != site.origin:
            self.retried.add(site.label.state)
        self._at = site, lane, subject, call
        return self._drawn(activity, site)

    def _draw_of(self, what: str, subject: str | None = None) -> Draw:
        """Return a new draw of the attempt that is being planned."""
        site, lane, own_subject, call = self._at
        return Draw(Spot(lane, Role(site.label.state, subject or own_subject, what, call)), site)

    def _drawn(self, activity: Activity, site: CallSite) -> Plan:
        is_retry = site.salt != site.origin
        persists = is_retry and self._happens("persistence", activity.persistence)
        timing = site.origin if persists else site.salt
        work = 1.0 if callable(activity.duration) else activity.duration
        if self._happens("crash", activity.crash):
            return Plan(self._seconds(work, timing) * self._chooser.share(), takes_effect=False, crashes=True)
        code = self._error(activity, site)
        rate = activity.errors.get(code or "")
        own = None if rate is None else 0.0 if rate.at_once else rate.duration
        plan = Plan(
            duration=self._seconds(work, timing) if own is None else self._seconds(own, timing, name=f" of {code}"),
            callback_delay=self._seconds(activity.callback_delay, timing, CALLBACK),
            lost=self._happens("lost", activity.lost),
        )
        if code is not None:
            cause = activity.cause if rate is None else rate.cause
            effect = activity.took_effect if rate is None else activity.effect_of(code)
            return plan._replace(error=code, cause=cause, takes_effect=bool(effect))
        if activity.raw_results:
            chosen = self._among("result", _likeliest_first([each.weight for each in activity.raw_results]))
            return plan._replace(raw_result=(activity.raw_results[chosen].value,))  # type: ignore[call-overload]
        return plan

    def _error(self, activity: Activity, site: CallSite) -> str | None:
        if not activity.errors:
            return activity.error
        lasting: dict[Hashable, float]
        passing: dict[Hashable, float]
        lasting = {code: rate.probability for code, rate in activity.errors.items() if rate.persistent}
        spared = 1 - sum(lasting.values())
        if lasting and (code := self._among("persistent error", {None: spared, **lasting}, kept_for=site.root)):
            return str(code)
        passing = {code: rate.probability / spared for code, rate in activity.errors.items() if not rate.persistent}
        code = self._among("error", {None: 1 - sum(passing.values()), **passing})
        return None if code is None else str(code)

    def _seconds(
        self, duration: float | Distribution, timing: int, subject: str | None = None, name: str = ""
    ) -> float:
        """A retry that has the ``timing`` of its first attempt is as slow as that.

        Draws from different distributions have different names, since each passes a limit at another score.
        """
        while isinstance(duration, Mixture):
            weights = _likeliest_first([each.weight for each in duration.parts])
            part = self._among(f"part{name}", weights, subject, kept_for=timing)
            duration, name = duration.parts[part].duration, f"{name} {part}"  # type: ignore[call-overload]
        if not isinstance(duration, Distribution):
            return duration
        draw = self._kept.get((timing, subject, "duration"))
        if draw is None:
            draw = self._kept[timing, subject, "duration"] = self._draw_of(f"duration{name}", subject)
            draw.distribution = duration
            draw.score = self._chooser.score(draw)
            self._draws.append(draw)
        return seconds_at(duration, draw.score)

    def _happens(self, what: str, probability: float) -> bool:
        return bool(probability and self._among(what, {False: 1 - probability, True: probability}))

    def _among(
        self, what: str, options: Mapping[Hashable, float], subject: str | None = None, kept_for: int | None = None
    ) -> Hashable:
        """Pick an option. One that is ``kept_for`` a key is the same for every attempt that has that key."""
        if kept_for is not None and (kept := self._kept.get((kept_for, subject, what))) and kept.option in options:
            return kept.option
        draw = self._draw_of(what, subject)
        draw.options = {option: chance for option, chance in options.items() if chance > 1e-15}
        if kept_for is not None:
            self._kept[kept_for, subject, what] = draw
        return self._pick(draw)

    def _pick(self, draw: Draw) -> Hashable:
        assert draw.options
        if len(draw.options) == 1:
            draw.option = next(iter(draw.options))
        else:
            draw.option = self._chooser.pick(draw)
            self._draws.append(draw)
        return draw.option

    def _subject(self, activity: Activity, site: CallSite) -> str:
        if id(activity) not in self._mocks and JOB_FAILED in activity.errors:
            return JOB
        return {Kind.DECISION: DECISION, Kind.INVOCATION: COLD_START}.get(site.label.kind, WORK)

    def _lane(self, site: CallSite, subject: str) -> Lane:
        if (site, subject) not in self._lanes:
            label, container = site.label, site.label.parent
            while container is not None and container.kind != Kind.ITERATION:
                container = container.parent
            family = label.flow, container and container.state, label.loops, subject == JOB
            self._lanes[site, subject] = Lane(family, (label.origin, label.item, label.visit if label.loops else 1))
        return self._lanes[site, subject]

    # How slow an attempt may be

    def _note_limits(self, attempts: Mapping[CallSite, Attempt]) -> None:
        for draw in self._draws:
            if draw.distribution is not None and draw.site is not None and draw.site in attempts:
                self._distributions[id(draw.distribution)] = draw.distribution
                allowed = _seconds_allowed(attempts[draw.site], draw.spot.role.subject)
                draw.limit = self._score_past(id(draw.distribution), float(f"{allowed:.9g}"))

    def _find_score_past(self, identity: int, seconds: float) -> float:
        """Return the lowest score that gives more than so many seconds."""
        distribution, low, high = self._distributions[identity], -HIGHEST_SCORE, HIGHEST_SCORE
        if seconds_at(distribution, high) <= seconds:
            return math.inf
        while high - low > 1e-6:
            middle = (low + high) / 2
            low, high = (low, middle) if seconds_at(distribution, middle) > seconds else (middle, high)
        return high


def _seconds_allowed(attempt: Attempt, subject: str) -> float:
    """Return how long a draw may be before its attempt runs out of time, if the rest of that stays as it is."""
    mock, allowed = mock_of(attempt), time_allowed(attempt, beating=True)
    if subject == CALLBACK:
        return allowed - attempt.duration
    scale = mock.scale_of(attempt)
    return min(allowed - attempt.callback_delay, mock.longest_work) / scale if scale else math.inf


def _likeliest_first(weights: "list[float] | tuple[float, ...]") -> dict[Hashable, float]:
    total = sum(weights)
    return {position: weights[position] / total for position in sorted(range(len(weights)), key=lambda k: -weights[k])}
