"""What a scenario leaves unstated, and the scenario at the other end of each such assumption.

A plain run takes the usual end: retries are independent, and errors do no work. A verdict must hold at both.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from fdlsim.language.addresses import format_address
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.scenario import Scenario


@dataclass(frozen=True)
class Assumption:
    """Something about one task that the scenario does not say."""

    task: str

    @property
    def setting(self) -> str:
        """The address at which to state it."""
        raise NotImplementedError

    @property
    def usual(self) -> str:
        """What a plain run assumes, as a clause."""
        raise NotImplementedError

    @property
    def other(self) -> str:
        """What is so at the other end, as a clause."""
        raise NotImplementedError

    @property
    def remedy(self) -> str:
        """What settles it, as an instruction."""
        return f"state {self.setting}"

    def flip(self, scenario: Scenario) -> Scenario:
        """Return the scenario with this stated at its other end."""
        script = tuple(map(self._flipped, scenario.script(self.task)))
        return scenario.replace(activities=scenario.activities | {self.task: script})

    def _flipped(self, activity: Activity) -> Activity:
        raise NotImplementedError


class Persistence(Assumption):
    """Whether slow input stays slow."""

    @property
    def setting(self) -> str:
        return format_address(("activities", self.task, "persistence"))

    @property
    def usual(self) -> str:
        return f"a retry of {self.task} takes a fresh time"

    @property
    def other(self) -> str:
        return f"a retry of {self.task} is as slow as its first attempt"

    def _flipped(self, activity: Activity) -> Activity:
        return activity.replace(persistence=1) if _persistence_is_open(activity) else activity


class Effect(Assumption):
    """Whether an attempt that fails has done its work."""

    @property
    def setting(self) -> str:
        return format_address(("activities", self.task, "took_effect"))

    @property
    def usual(self) -> str:
        return f"a failed attempt of {self.task} did no work"

    @property
    def other(self) -> str:
        return f"a failed attempt of {self.task} did its work"

    def _flipped(self, activity: Activity) -> Activity:
        unsure = activity.unsure_errors
        if activity.error in unsure:
            return activity.replace(took_effect=True)
        stated = {code: activity.errors[code].replace(took_effect=True) for code in unsure}
        return activity.replace(errors=activity.errors | stated)


def open_assumptions(scenario: Scenario) -> list[Assumption]:
    """Return those that could change how an execution goes. A run may never touch them."""
    scripts = {task: scenario.script(task) for task in scenario.requests}
    job_starters = {entry.job.started_by for script in scripts.values() for entry in script if entry.job}
    found: list[Assumption] = []
    for task, script in scripts.items():
        if any(map(_persistence_is_open, script)):
            found.append(Persistence(task))
        # Most work only counts towards repeated_effects. Some leaves behind what a later attempt can see.
        if any(entry.unsure_errors and (task in job_starters or _leaves_traces(entry)) for entry in script):
            found.append(Effect(task))
    return found


def at_other_end(scenario: Scenario, assumptions: Iterable[Assumption]) -> Scenario:
    for assumption in assumptions:
        scenario = assumption.flip(scenario)
    return scenario


def _persistence_is_open(activity: Activity) -> bool:
    return activity.varies and "persistence" not in activity.model_fields_set


def _leaves_traces(activity: Activity) -> bool:
    return callable(activity.returns) or callable(activity.raw_result) or activity.flow is not None
