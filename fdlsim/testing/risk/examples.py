"""A chosen run as twists, so that it can be pasted as a test."""

from collections import Counter
from collections.abc import Iterator

from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.journal import Kind
from fdlsim.runtime.mocks import mock_of
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.testing.directing import DirectedExecution, reproduce
from fdlsim.testing.risk.draws import JOB, Course, seconds_at
from fdlsim.testing.risk.points import Point
from fdlsim.testing.twists import Crashes, Fails, JobEnds, LosesAnswer, Returns, Takes, Twist


def directed_like(scenario: Scenario, course: Course, point: Point) -> Iterator[DirectedExecution]:
    """Yield runs that may go as a point's did: with twists for its unusual attempts, and then for all of them."""
    unusual = {draw.site for draw in course.draws if draw.spot in point.faults or draw.spot in point.slow}
    for sites in (unusual, course.attempts.keys()):
        calls: Counter[object] = Counter()
        twists = list(_of_jobs(course))
        for attempt in course.attempts.values():
            state, item = attempt.site.label.state, attempt.site.item
            if attempt.site.label.kind == Kind.STATE and attempt.started >= 0:
                calls[state, item] += 1
                if attempt.draw_site in sites or attempt.timeout:
                    twists.append(_twist_of(attempt).at((state, item, calls[state, item])))
        try:
            yield reproduce(scenario, *twists, input=course.execution.input)
        except ScenarioError:  # it went another way, and never came to one of the twists
            continue


def _twist_of(attempt: Attempt) -> Twist:
    state, plan = attempt.site.label.state, attempt.plan
    seconds, delay = _rounded(plan.duration), _rounded(plan.callback_delay) or None
    if plan.crashes:
        return Crashes(state, seconds=seconds)
    if plan.lost and plan.takes_effect:
        return LosesAnswer(state, seconds=seconds)
    if plan.error is not None and plan.error != mock_of(attempt).activity.error:
        return Fails(state, plan.error, took_effect=plan.takes_effect, at_once=not seconds, seconds=seconds or None)
    if plan.raw_result is not None:
        return Returns(state, plan.raw_result[0], raw=True, seconds=seconds, callback_delay=delay)
    return Takes(state, seconds, callback_delay=delay)


def _of_jobs(course: Course) -> Iterator[Twist]:
    draws = [draw for draw in course.draws if draw.spot.role.subject == JOB and draw.site and draw.site.visit == 1]
    for site in dict.fromkeys(draw.site for draw in draws):
        assert site is not None
        own = [draw for draw in draws if draw.site is site]
        after = next((_rounded(seconds_at(each.distribution, each.score)) for each in own if each.distribution), None)
        yield JobEnds(site.label.state, item=site.item, after=after, failed=any(each.option for each in own))


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.6g}")
