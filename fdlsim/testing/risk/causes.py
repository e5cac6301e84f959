"""What went wrong in a run, in plain words."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from itertools import groupby

from fdlsim.common import values
from fdlsim.common.visits import CallRecord
from fdlsim.common.wording import listed
from fdlsim.results.execution import Execution, family_of
from fdlsim.runtime.journal import FAILED, SUCCEEDED, TIMED_OUT
from fdlsim.runtime.mocks import mock_of
from fdlsim.scenario.distributions import Mixture
from fdlsim.scenario.platform import THROTTLES
from fdlsim.testing.risk.draws import CALLBACK, WORK, Course, Draw, seconds_at
from fdlsim.testing.risk.points import Point

NOTHING_FAILS = "No attempt fails"
_SLOW, _QUICK = "is slow", "is quick"
_MOST_CLAUSES = 5

_AttemptKey = tuple[str, tuple[int, ...], int, int]  # its state, item, visit and number


def cause_of(course: Course, point: Point) -> str:
    """Tell the run of a point, such as "Charge times out, then succeeds"."""
    paces, others = {}, Counter[str]()
    for draw in (draw for draw in course.draws if draw.spot in point.slow or draw.spot in point.faults):
        role, site = draw.spot.role, draw.site
        if site is not None and role.subject in (WORK, CALLBACK) and role.what.startswith(("duration", "part")):
            paces[role.state, site.item, site.visit, site.attempt] = _pace(course, draw)
        elif clause := _unseen(course, draw):
            others[clause] += 1
    told = [_times(clause, count) for clause, count in others.items()]
    return sentence([*told, *clauses_of(course.execution, paces)], "Nothing has to go wrong")


def _pace(course: Course, draw: Draw) -> str:
    """Compare with the mock's median, since the rarer part of a mixture may be its quick one."""
    assert draw.site is not None
    if draw.site not in course.attempts:
        return _SLOW
    attempt = course.attempts[draw.site]
    usual = mock_of(attempt).activity.duration
    if draw.spot.role.subject == WORK and isinstance(usual, Mixture):
        return _QUICK if attempt.plan.duration < seconds_at(usual, 0) else _SLOW
    return _QUICK if draw.score < 0 else _SLOW


def sentence(clauses: list[str], otherwise: str) -> str:
    slow = [
        clause.removesuffix(f" {_SLOW}") for clause in clauses if clause.endswith(f" {_SLOW}") and "," not in clause
    ]
    if len(slow) > 1:
        clauses = [clause for clause in clauses if clause.removesuffix(f" {_SLOW}") not in slow]
        clauses.append(f"{listed(slow)} are slow together")
    if len(clauses) > _MOST_CLAUSES:
        clauses = [*clauses[:_MOST_CLAUSES], f"and {len(clauses) - _MOST_CLAUSES} more"]
    return "; ".join(clauses) or otherwise


def clauses_of(execution: Execution, paces: Mapping[_AttemptKey, str] | None = None) -> list[str]:
    """Return a clause for each task with an attempt that failed, timed out or has one of the unusual ``paces``."""
    pieces: defaultdict[Hashable, list[CallRecord]] = defaultdict(list)
    for each in family_of(execution):
        for call in each._calls:
            pieces[each.number, call.state, call.item, call.visit].append(call)
    stories = Counter((calls[0].state, _story(calls, paces or {}), bool(calls[0].item)) for calls in pieces.values())
    return [f"{state} {story}{_how_many(count, in_map)}" for (state, story, in_map), count in stories.items() if story]


def _story(calls: list[CallRecord], paces: Mapping[_AttemptKey, str]) -> str:
    """Tell the attempts of one visit, or return "" if there is nothing to tell."""
    steps = [_step(call, paces.get((call.state, call.item, call.visit, call.attempt), "")) for call in calls]
    if set(steps) <= {"", "succeeds"}:
        return ""
    runs = [(step, len(list(same))) for step, same in groupby(filter(None, steps))]
    return ", then ".join(_times(step, count) for step, count in runs)


def _times(clause: str, count: int) -> str:
    return clause + {1: "", 2: " twice"}.get(count, f" {count} times")


def _step(call: CallRecord, pace: str) -> str:
    if call.outcome == TIMED_OUT:
        return "times out"
    if call.outcome == FAILED:
        failure = "is throttled" if call.error in THROTTLES else f"fails with {call.error}"
        manner = {_SLOW: "slowly ", _QUICK: "quickly "}.get(pace, "")
        return manner + failure + (" after taking effect" if call.took_effect else "")
    if call.platform_retries:
        return "fails, and is run again by the platform"
    return pace or ("succeeds" if call.outcome == SUCCEEDED else "")


def _how_many(count: int, in_map: bool) -> str:
    if in_map:
        return f", for {'one item' if count == 1 else f'{count} items'}"
    return "" if count == 1 else f", on {count} visits"


def _unseen(course: Course, draw: Draw) -> str:
    """Tell an unusual draw that no attempt's outcome shows."""
    state, subject, what, _ = draw.spot.role
    if what == "input":
        return f"The input is {values.show(course.execution.input)}"
    if what == "result" and draw.site in course.attempts:
        results = mock_of(course.attempts[draw.site]).activity.raw_results or ()
        return f"{state} returns {values.show(results[draw.option].value)}"  # type: ignore[call-overload]
    if what == "persistence":
        return f"A retry of {state} is as slow as its first attempt"
    if what == "lost":
        return f"The answer of {state} is lost"
    if what == "crash":
        return f"The worker of {state} dies" if subject == WORK else f"The decider dies at {state}"
    if subject != WORK:
        return f"The {subject} of {state} {'fails' if 'error' in what else 'takes long'}"
    return ""
