"""A verdict in plain words: the answer, the figures behind it, and what would decide it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fdlsim.common.wording import listed, percent, stated_percent, succeed
from fdlsim.estimates import Verdict
from fdlsim.studies.recovery import Collapse
from fdlsim.studies.standing import Standing

_MOST_NAMED = 4


class Leaning(NamedTuple):
    """An unstated assumption, in clauses, with the rate when it alone is at its other end."""

    setting: str
    assumed: str
    other: str
    remedy: str
    other_rate: float


def statement(
    verdict: Verdict,
    standing: Standing,
    target: float,
    within: float | None,
    leanings: Sequence[Leaning],
    more: str,
    collapse: Collapse | None,
    collapses: Sequence[Collapse | None],
    troubles: Sequence[str],
) -> str:
    """``leanings`` come most harmful first, and ``more`` is what would give a larger sample.

    ``troubles`` are the backlogs that did not recover in the ordinary run.
    """
    needed = f"{stated_percent(target)} is needed"
    usual = f"{percent(standing.usual.estimate, target)} {succeed(within)}"
    if not standing.usual.n and standing.cut_off:
        return "Undecided: no execution arrived early enough in the run to be judged. Give a later `until=`."
    if standing.withheld:
        return f"Undecided: {usual}, and {needed}. {' '.join(standing.withheld)}"
    if collapse is not None and all(collapses) and troubles:
        lead = f"Target not met: the load does not settle, and {usual} where {needed}."
        return f"{lead} {troubles[0]} In a separate test, {collapse}. {collapse.advice}"
    if collapse is not None and all(collapses):
        return f"Target not met: {collapse}. {collapse.advice} In an ordinary run {usual}, and {needed}."
    figures = f"{usual}{_interval(standing, target)}, and {needed}."
    if verdict != "undecided":
        return f"Target {verdict}: {figures}{_at_the_other_end(verdict, standing, leanings)}"
    if collapse is not None:
        condition = "takes a fresh time" if collapses[0] else "is as slow as its first attempt"
        return (
            f"Undecided: if a retry {condition}, then {collapse}. {collapse.advice} "
            f"To decide, state activities.*.persistence. In an ordinary run {usual}, and {needed}."
        )
    if deciding := _deciding(standing, target, leanings):
        lower = standing.worst.estimate < target
        worst, best = (percent(end.estimate, target) for end in (standing.worst, standing.best))
        there = f"as few as {worst}" if lower else f"up to {best}"
        return (
            f"Undecided: {needed}, and {usual}, but {there} if {listed([each.other for each in deciding])}. "
            f"To decide, {listed([each.remedy for each in deciding])}."
        )
    return f"Undecided: {figures} {_why_unsure(standing, target, more)}"


def on_quotas(standing: Standing, held_back: Leaning, target: float, within: float | None) -> str:
    """Return the statement for a target that is met only while the account's quotas are ignored."""
    usual, there = (percent(rate, target) for rate in (standing.usual.estimate, held_back.other_rate))
    return (
        f"Undecided: {stated_percent(target)} is needed, and {usual} {succeed(within)}, but that is not shown if "
        f"{held_back.other}, when {there} do. To decide, {held_back.remedy}."
    )


def _interval(standing: Standing, target: float) -> str:
    if math.isnan(standing.low):
        return ""
    return f" (between {percent(standing.low, target)} and {percent(standing.high, target)})"


def _at_the_other_end(verdict: Verdict, standing: Standing, leanings: Sequence[Leaning]) -> str:
    if not leanings:
        return ""
    which, rate = ("worst", standing.worst) if verdict == "met" else ("best", standing.best)
    if percent(rate.estimate) == percent(standing.usual.estimate):
        return " That holds whatever the scenario leaves unstated."
    return f" That holds whatever the scenario leaves unstated: at {which} it is {percent(rate.estimate)}."


def _deciding(standing: Standing, target: float, leanings: Sequence[Leaning]) -> list[Leaning]:
    """Return the fewest assumptions that must be stated, if the ends lie on either side of the target."""
    usual, worst, best = standing.usual.estimate, standing.worst.estimate, standing.best.estimate
    if not worst < target <= best:
        return []
    # The usual end is on one side. Those that pull furthest towards the other are settled until the rest cannot reach.
    direction = -1 if usual >= target else 1
    pulls = sorted(leanings, key=lambda each: direction * (usual - each.other_rate))
    left = usual - worst if direction < 0 else best - usual
    deciding = []
    for each in pulls[:_MOST_NAMED]:
        deciding.append(each)
        left -= direction * (each.other_rate - usual)
        if left < abs(usual - target):
            break
    return deciding


def _why_unsure(standing: Standing, target: float, more: str) -> str:
    if standing.unmet:
        advice = f" Give {more}." if standing.unfilled else ""
        return f"The run was too short to meet all of the scenario. {' '.join(standing.unmet)}{advice}"
    if standing.cut_off and standing.usual.estimate < target:
        return "Some executions were still running when the run stopped, and may yet succeed. Give a later `until=`."
    fewest = math.ceil(math.log(0.025) / math.log(target))
    if standing.worst.estimate - standing.shortfall < target <= standing.worst.estimate:
        return "The history itself had more misses than the fitted scenario gives, and with those it falls short."
    if standing.history < standing.usual.n:
        least = f": even with no miss at all, this target takes {fewest:,}" if standing.history < fewest else ""
        return (
            f"The mocks were fitted from about {standing.history:,.0f} executions' worth of attempts, too few to tell. "
            f"Fit from a longer history{least}."
        )
    if standing.usual.n < fewest:
        return f"Even with no miss at all, this target takes {fewest:,} executions to show. Give {more}."
    if standing.worst.low == 0 and standing.worst.estimate > 0.5:
        return "The load does not settle, so a longer run may be far worse."
    return f"{standing.usual.n:,} executions were too few to tell. It may be decided by {more}."
