"""What may go wrong with an attempt: what the flow and the scenario suggest, as the user narrows or widens it."""

import math
from collections.abc import Iterator, Mapping, Sequence

from fdlsim.fdl.model import TASK_TIMEOUT
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.mocks import mock_of
from fdlsim.scenario.activities import Activity, ErrorRate, never_ran
from fdlsim.scenario.faults import Fault, Outage, WorkerLoss
from fdlsim.scenario.platform import FUNCTION_TIMED_OUT
from fdlsim.scenario.scenario import ANY_TASK, Scenario
from fdlsim.scenario.schema import Count, Name, ScenarioError, Seconds, Spec, constructor, within
from fdlsim.testing.deadlines import Reach, platform_of
from fdlsim.testing.outline import Outline, require_name
from fdlsim.testing.platform import Platform
from fdlsim.testing.twists import Crashes, Fails, JustInTime, LosesAnswer, Outlasts, TimesOut, Twist

UNEXPECTED = "Sim.Unexpected"
_UNSAID = ErrorRate(0)  # for a code of which the scenario says nothing


class Faults(Spec):
    """What a search may do to a task, or with ``orders`` to a Parallel or Map.

    Args:
        errors: Only these codes, in place of those that the scenario and the rules name and the unexpected one.
        also: More codes.
        unexpected: Whether to try a code that nothing names. By default, unless ``errors`` is given.
        timeouts: Whether it may time out, where it has a deadline, or be killed at its function's timeout.
        outlasts: Whether it may go on until the flow's own timeout, where nothing stops it sooner. By default, as
            ``timeouts``.
        slow: Whether it may answer exactly at the first of those deadlines.
        crashes, lost: Whether its worker may die, or its answer be lost. By default, if the scenario says so.
        stuck: Whether a task in a loop may give one answer for ever, as a poll of a job that never ends does.
        no_effect: The codes, ``FnF.TaskTimeout`` among them, with which the work never took effect. True is all.
        late: Seconds after the deadline at which late work lands, unless it is killed first. 0 is no late work.
        most: The most faults of this task in one execution. Left out, there is no limit.
        orders: Whether a container's branches or items may finish in any order.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Faults, at_most_once, explore
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> refusals = {"*": False, "Charge": Faults(errors=["FC.ResourceThrottled"], timeouts=False)}
        >>> bool(explore(orders, at_most_once("Charge"), faults=refusals, ordinary_runs=0))
        True
    """

    errors: list[Name] | None = None
    also: list[Name] | None = None
    unexpected: bool | None = None
    timeouts: bool = True
    outlasts: bool | None = None
    slow: bool = True
    crashes: bool | None = None
    lost: bool | None = None
    stuck: bool = True
    no_effect: bool | list[Name] = False
    late: Seconds = 86400  # the longest that a function can run
    most: Count | None = None
    orders: bool = True

    @constructor
    def __init__(
        self,
        *,
        errors: "Sequence[str] | None" = None,
        also: "Sequence[str] | None" = None,
        unexpected: bool | None = None,
        timeouts: bool = True,
        outlasts: bool | None = None,
        slow: bool = True,
        crashes: bool | None = None,
        lost: bool | None = None,
        stuck: bool = True,
        no_effect: "bool | Sequence[str]" = False,
        late: float | str = 86400,
        most: int | None = None,
        orders: bool = True,
    ) -> None: ...


FaultsArgument = Faults | bool | Mapping[str, Faults | bool | Mapping[str, object]]


class Rules:
    """The Faults of each state. A state's own fields are laid over those of ``"*"``."""

    def __init__(self, scenario: Scenario, outline: Outline, given: FaultsArgument) -> None:
        self._scenario, self._outline = scenario, outline
        by_name = given if isinstance(given, Mapping) else {ANY_TASK: given}
        self._default = _as_faults(ANY_TASK, by_name.get(ANY_TASK, True), Faults())
        # Naming a state turns it on, even if "*" turns the rest off.
        base = Faults() if by_name.get(ANY_TASK) is False else self._default
        self._named = {name: _as_faults(name, each, base) for name, each in by_name.items() if name != ANY_TASK}
        for name in self._named:
            require_name(name, [*outline.tasks, *outline.containers], "task or container", ("faults",))

    def of(self, state: str) -> Faults:
        return self._named.get(state, self._default)

    def menu(self, attempt: Attempt, activity: Activity, reach: Reach) -> list[Twist]:
        """Return each fault that an attempt may have, the plainest first."""
        task, platform = attempt.site.label.state, platform_of(attempt)
        targets = ANY_TASK, task, attempt.route.list_name, platform.name or task
        declared = [fault for fault in self._scenario.faults if getattr(fault, "target", None) in targets]
        menu = _Menu(task, self.of(task), activity, platform)
        menu.add_errors(self._errors(task, dict(self._errors_declared(attempt, activity, declared))))
        menu.add_kill(reach)
        menu.add_timeouts(reach)
        menu.add_last_moment(reach)
        menu.add_crashes(declared)
        menu.add_lost_answer(declared)
        return menu.twists

    def _errors(self, task: str, said: dict[str, ErrorRate]) -> dict[str, ErrorRate]:
        faults = self.of(task)
        codes = [*said, *self._outline.errors_named(task)] if faults.errors is None else [*faults.errors]
        codes += faults.also or ()
        if _chosen(faults.unexpected, default=faults.errors is None):
            codes.append(UNEXPECTED)
        return {code: said.get(code, _UNSAID) for code in codes}

    def _errors_declared(
        self, attempt: Attempt, activity: Activity, declared: list[Fault]
    ) -> Iterator[tuple[str, ErrorRate]]:
        """Yield what the scenario says of each code. The later of two entries counts."""
        for fault in declared:
            if isinstance(fault, Outage) and fault.error:
                yield fault.error, ErrorRate(0, at_once=fault.at_once)
        workers = self._scenario.pools.get(attempt.route.list_name)
        if workers and workers.queue is not None:
            yield workers.overflow, ErrorRate(0, at_once=True, took_effect=False)
        for code in platform_of(attempt).refusals:
            yield code, ErrorRate(0, at_once=True, took_effect=False)
        if activity.killed_after == mock_of(attempt).longest_work:
            yield activity.killed_error, ErrorRate(0, took_effect=False)
        if activity.error:
            yield activity.error, ErrorRate(0, took_effect=activity.took_effect)
        for code, rate in activity.errors.items():
            yield code, rate if never_ran(code) else rate.replace(took_effect=activity.effect_of(code))


class _Menu:
    """Collects the faults of one attempt, a kind at a time."""

    def __init__(self, task: str, faults: Faults, activity: Activity, platform: Platform) -> None:
        self._task, self._faults, self._activity, self._platform = task, faults, activity, platform
        self._may_outlast = _chosen(faults.outlasts, default=faults.timeouts)
        self.twists: list[Twist] = []

    def add_errors(self, errors: dict[str, ErrorRate]) -> None:
        for code, rate in errors.items():
            at_once = rate.at_once or (rate.took_effect is None and never_ran(code))
            for effect in self._effects(code, stated=rate.took_effect):
                self.twists.append(Fails(self._task, code, took_effect=effect, at_once=at_once))

    def add_kill(self, reach: Reach) -> None:
        """The function runs into its own timeout."""
        faults, function = self._faults, self._platform.function
        if function is None or function.timeout is None or not reach.killed:
            return
        is_allowed = faults.errors is None or FUNCTION_TIMED_OUT in (*faults.errors, *(faults.also or ()))
        if faults.timeouts and is_allowed and function.timeout < (self._activity.killed_after or math.inf):
            self.twists.append(Fails(self._task, FUNCTION_TIMED_OUT, seconds=function.timeout))

    def add_timeouts(self, reach: Reach) -> None:
        outlasts = self._may_outlast and reach.flow
        # Timeouts can add up to the flow's. The last of them is then an Outlasts, where that is tried.
        if self._faults.timeouts and (reach.own or (reach.shorter and not outlasts)):
            self._add_expiries(TimesOut, works_on=reach.past_own)
        if outlasts:
            self._add_expiries(Outlasts, works_on=reach.past_flow)

    def _add_expiries(self, kind: type[TimesOut | Outlasts], *, works_on: bool) -> None:
        """``works_on`` says that nothing kills the work by the deadline, so that it may still land later."""
        stated = self._activity.errors.get(TASK_TIMEOUT, _UNSAID).took_effect
        effects = self._effects(TASK_TIMEOUT, stated=stated)
        self.twists += [kind(self._task, took_effect=effect) for effect in effects]
        if works_on and self._faults.late and True in effects:
            self.twists.append(kind(self._task, took_effect=True, late=self._faults.late))

    def add_last_moment(self, reach: Reach) -> None:
        has_last_moment = self._may_outlast if reach.flow else (reach.own or reach.killed)
        # A child flow or a process takes its own time on top, so its task cannot be made to answer at a chosen instant.
        if self._faults.slow and not (self._activity.flow or self._activity.process) and has_last_moment:
            self.twists.append(JustInTime(self._task))

    def add_crashes(self, declared: list[Fault]) -> None:
        dies = self._activity.crash > 0 or any(isinstance(fault, WorkerLoss) for fault in declared)
        if _chosen(self._faults.crashes, default=dies):
            self.twists += [Crashes(self._task, took_effect=effect) for effect in self._effects(code="")]

    def add_lost_answer(self, declared: list[Fault]) -> None:
        hangs = any(isinstance(fault, Outage) and fault.hang for fault in declared)
        is_lost = self._activity.lost > 0 or (hangs and not self._platform.answers_itself)  # or it would be killed
        # To the flow, a lost answer is the same as a timeout whose work took effect.
        already_tried = TimesOut(self._task, took_effect=True) in self.twists
        if _chosen(self._faults.lost, default=is_lost) and not already_tried:
            self.twists.append(LosesAnswer(self._task))

    def _effects(self, code: str, stated: bool | None = None) -> tuple[bool, ...]:
        """Return the values of ``took_effect`` to try with a code. ``stated`` is what the scenario says of it."""
        no_effect = self._faults.no_effect
        ruled_out = no_effect if isinstance(no_effect, bool) else code in no_effect
        if ruled_out or not _chosen(stated, default=not never_ran(code)):
            return (False,)
        return (False, True)


def _chosen(setting: bool | None, *, default: bool) -> bool:
    return default if setting is None else setting


def _as_faults(name: str, given: object, base: Faults) -> Faults:
    if isinstance(given, bool):
        return base if given else Faults(most=0, orders=False)
    if not isinstance(given, Faults | Mapping):
        raise ScenarioError([(("faults", name), f"must be a Faults, its fields, True or False, not {given!r:.60}")])
    try:
        return Faults(**{**base.given(), **(given.given() if isinstance(given, Faults) else given)})
    except ScenarioError as error:
        raise within(("faults", name), error) from None
