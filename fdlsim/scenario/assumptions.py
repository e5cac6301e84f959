"""What a scenario leaves unstated, and the scenario at the other end of each such assumption.

A plain run takes the usual end: retries are independent, and errors do no work. A verdict must hold at both.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from fdlsim.common.addresses import format_address
from fdlsim.scenario.activities import Activity, never_ran
from fdlsim.scenario.distributions import Distribution, Hanging
from fdlsim.scenario.platform import USUAL_INSTANCES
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


class Recurrence(Assumption):
    """Whether a fitted error comes again on a retry, where the history has no retry after it."""

    @property
    def setting(self) -> str:
        return format_address(("activities", self.task, "errors", "*", "persistent"))

    @property
    def usual(self) -> str:
        return f"a retry of {self.task} may escape its error"

    @property
    def other(self) -> str:
        return f"an error of {self.task} comes again on every retry"

    def _flipped(self, activity: Activity) -> Activity:
        stated = {code: activity.errors[code].replace(persistent=True) for code in _untested_errors(activity)}
        return activity.replace(errors=activity.errors | stated)


@dataclass(frozen=True)
class UnseenTail(Assumption):
    """Whether the attempts that a history cut off, after ``longest`` seconds, would ever have answered."""

    longest: float

    @property
    def setting(self) -> str:
        return format_address(("activities", self.task, "observed", "unseen"))

    @property
    def usual(self) -> str:
        return f"{self.task} follows its fitted curve past {self.longest:g} s"

    @property
    def other(self) -> str:
        return f"{self.task} never answers once it has taken {self.longest:g} s, past which the history saw nothing"

    @property
    def remedy(self) -> str:
        return f"fit from a history with a longer timeout, or accept the fitted curve by setting {self.setting} to 0"

    def _flipped(self, activity: Activity) -> Activity:
        if not isinstance(activity.duration, Distribution):
            return activity
        hanging = Hanging(duration=activity.duration, beyond=self.longest)
        return activity.replace(duration=hanging, observed=activity.observed)


@dataclass(frozen=True)
class AccountLimit(Assumption):
    """Whether the account may run more functions at once than accounts usually may. It is of no one task."""

    task: str = ""

    @property
    def setting(self) -> str:
        return "quotas.instances"

    @property
    def usual(self) -> str:
        return "the account may run any number of functions at once"

    @property
    def other(self) -> str:
        return f"the account throttles past {USUAL_INSTANCES} instances of functions at once"

    def flip(self, scenario: Scenario) -> Scenario:
        functions = scenario.all_functions
        # Such an account could not set more than its limit aside.
        share = USUAL_INSTANCES / max(sum(each.reserved for each in functions.values()), USUAL_INSTANCES)
        smaller = {
            name: each.replace(
                concurrency=each.concurrency and int(each.concurrency * share),
                provisioned=int(each.provisioned * share),
            )
            for name, each in functions.items()
        }
        return scenario.replace(functions=smaller, quotas=scenario.quotas.replace(instances=USUAL_INSTANCES))


@dataclass(frozen=True)
class InBackground(Assumption):
    """What the background flow at ``position`` leaves unstated. It may change the load that the own flow meets."""

    position: int
    assumption: Assumption

    @property
    def setting(self) -> str:
        return f"background[{self.position}].{self.assumption.setting}"

    @property
    def usual(self) -> str:
        return f"{self.assumption.usual} in the background"

    @property
    def other(self) -> str:
        return f"{self.assumption.other} in the background"

    def flip(self, scenario: Scenario) -> Scenario:
        background = list(scenario.background)
        background[self.position] = self.assumption.flip(background[self.position])
        return scenario.replace(background=background)


def open_assumptions(scenario: Scenario) -> list[Assumption]:
    """Return those that could change how an execution goes. A run may never touch them."""
    found = _of_tasks(scenario)
    for position, neighbour in enumerate(scenario.background):
        found += (InBackground(each.task, position, each) for each in _of_tasks(neighbour))
    if scenario.fdl is not None and scenario.quotas.instances is None and scenario.called_functions:
        found.append(AccountLimit())
    return found


def _of_tasks(scenario: Scenario) -> list[Assumption]:
    scripts = {task: scenario.script(task) for task in scenario.requests}
    job_starters = {entry.job.started_by for script in scripts.values() for entry in script if entry.job}
    found: list[Assumption] = []
    for task, script in scripts.items():
        if any(map(_persistence_is_open, script)):
            found.append(Persistence(task))
        # Most work only counts towards repeated_effects. Some leaves behind what a later attempt can see.
        if any(entry.unsure_errors and (task in job_starters or _leaves_traces(entry)) for entry in script):
            found.append(Effect(task))
        if any(map(_untested_errors, script)):
            found.append(Recurrence(task))
        if script and (seen := script[0].observed) is not None and seen.unseen:
            found.append(UnseenTail(task, seen.longest))
    return found


def at_other_end(scenario: Scenario, assumptions: Iterable[Assumption]) -> Scenario:
    for assumption in assumptions:
        scenario = assumption.flip(scenario)
    return scenario


def _persistence_is_open(activity: Activity) -> bool:
    return activity.varies and "persistence" not in activity.model_fields_set


def _untested_errors(activity: Activity) -> list[str]:
    """An error that a user wrote down has its probability on each attempt. Only a fit can leave that open."""
    rates = activity.errors.items() if activity.observed else ()
    return [code for code, rate in rates if "persistent" not in rate.model_fields_set and not never_ran(code)]


def _leaves_traces(activity: Activity) -> bool:
    return callable(activity.returns) or callable(activity.raw_result) or bool(activity.flow or activity.process)
