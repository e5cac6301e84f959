"""What a summary must say about its own figures, a sentence each."""

from typing import TYPE_CHECKING

import numpy as np

from fdlsim.common.wording import listed, number, percent
from fdlsim.estimates import Summary
from fdlsim.results.ends import Ends
from fdlsim.scenario.evidence import is_placeholder

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario

RATE_NAMES = {"success_rate": "the share that succeed", "on_time": "the share on time"}


def doubt_about(scenario: "Scenario | None") -> str:
    """Return a short sentence if a scenario's figures earn no verdict, which their headline must then say."""
    if scenario is not None and any(is_placeholder(each, task) for each in scenario.own_last for task in each.requests):
        return "That rests on placeholder mocks."
    failed = scenario is not None and scenario.back_test is not None and scenario.back_test.failures
    return "That rests on a fit that failed its back-test." if failed else ""


def leaning_note(ends: Ends, usual: Summary, other: Summary, rate: str) -> str:
    there, here = percent(other[rate].estimate), percent(usual[rate].estimate)
    change = f"is still {here}" if there == here else f"is {there} in place of {here}"
    return (
        f"The other end: if {ends.other_text}, {RATE_NAMES[rate]} {change}. "
        f"The scenario does not say which is so; state {listed(ends.settings)}."
    )


def on_ends_that_are_not_good(ends: Ends) -> list[str]:
    """Return a sentence if the status Succeeded and the share that succeed do not count the same executions."""
    count = np.count_nonzero(ends.figures.succeeded & ~ends.usual.sample.good)
    return [f"{count:,} of those with the status Succeeded did not end well, and count as misses."] if count else []


def on_repeats(ends: Ends) -> list[str]:
    """Return a sentence if some errors may have come after the work, and would then have repeated it."""
    usual = ends.usual
    tasks = sorted(task for task, own in usual.possible_repeats.items() if len(own) > len(usual.repeats.get(task, ())))
    if not tasks:
        return []
    most = usual.sample.ceilings["repeated_effects"].mean()
    return [
        f"If the failed attempts of {listed(tasks)} did their work, repeated effects are {number(1000 * most, 2)} in "
        "1,000, and their range allows for that. The scenario does not say whether they did; state took_effect."
    ]
