"""What each candidate timeout of a task would do."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fdlsim.common.addresses import format_address
from fdlsim.common.display import Shown
from fdlsim.common.errors import did_you_mean
from fdlsim.estimates import Prices, Sample, summarize
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import LONGEST_EXECUTION, TASK_TIMEOUT, Map, Task
from fdlsim.fdl.states import LONGEST_TASK
from fdlsim.results.results import Good, Results, stated_within, success_note
from fdlsim.scenario import draws
from fdlsim.scenario.distributions import Floats, seconds_at
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import announce, as_scenario
from fdlsim.simulation.extent import Extent, extent_of
from fdlsim.studies.grid import Grid
from fdlsim.studies.tables import on_other_ends, with_other_ends
from fdlsim.studies.trials import Question, TrialRunner, guesses_in, merged, open_runner

_OWN_COLUMNS = ["task", "timeout", "current", "cut_off", "cut_off_low", "cut_off_high", "notice", "give_up"]


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Shown):
    """What ``advise_timeout`` found.

    Attributes:
        table: A row for each ``task`` and ``timeout``, which is inf for none. ``current`` marks the one in force.
            ``cut_off``, with ``cut_off_low`` and ``cut_off_high``, is the share of healthy attempts that take longer.
            ``notice`` is the seconds until a hung attempt is noticed, and ``give_up`` those until the task fails if
            every attempt hangs. The whole flow's figures follow, as in a sweep.
        addresses: For each task, the setting that holds its timeout.
        rate: ``"on_time"``, or ``"success_rate"`` if there was no ``within``.
    """

    table: pd.DataFrame
    addresses: dict[str, str]
    scenario: Scenario
    within: float | None
    rate: str
    notes: tuple[str, ...]


def advise_timeout(
    scenario: Scenario | Flow,
    task: str | None = None,
    timeouts: Iterable[float] | None = None,
    n: int | None = None,
    *,
    within: float | None = None,
    good: Good = None,
    prices: Prices | None = None,
    seed: int = 0,
    replications: int = 1,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Advice:
    """Show what each candidate timeout of a task would do: the attempts that it cuts off, and the flow's figures.

    A healthy attempt is one that succeeds when there are no faults and neither the task nor the flow has a timeout.
    Its time counts from when it was scheduled, as a timeout does.

    Args:
        scenario: The flow with its mocks. A Flow that has no tasks may stand for one.
        task: The task's name. Left out, each task is tried in turn, with the others as they are.
        timeouts: The candidates in seconds. Left out, they span the slowest tenth of healthy attempts. Today's
            timeout is always among them.
        n: Executions for each candidate. Left out, 10,000, unless something else ends the arrivals.
        within: The seconds in which an execution must succeed to be on time. Left out, those of the scenario's ``slo``.
        good: The end states that count as success. Left out, the scenario's own ``good``, or else any success.
        prices: CloudFlow's prices, for the cost. Left out, the published ones.
        seed, replications, until, warmup, jobs, progress: As in ``simulate``.

    Returns:
        An Advice, whose ``table`` has a row for each task and timeout.

    Raises:
        ScenarioError: If the flow has no such task, or an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> advice = fs.advise_timeout(orders, "Charge", [1], 1000)  # Charge's median is 1 s
        >>> advice.table[["timeout", "cut_off"]].round(1).to_numpy().tolist()
        [[1.0, 0.5], [20.0, 0.0]]
    """
    scenario = as_scenario(scenario)
    question = Question(stated_within(scenario, within), good, prices)
    extent = extent_of(scenario, n, seed, replications, until, warmup)
    knobs = _knobs(scenario, task)
    rows: list[dict[str, Any]] = []
    runs, notes = [], []
    with open_runner(question, jobs, progress) as runner:
        if timeouts is not None:
            timeouts = Grid(scenario, {knobs[0].address: timeouts}).axes[knobs[0].address]
        for knob in knobs:
            healthy = _healthy_attempts(runner, knob, extent)
            if knob.flow is None:
                _refuse_if_decided(runner, knob, healthy, extent)
            notes += _remarks(knob, healthy)
            candidates = (
                _candidates(healthy, knob.longest)
                if timeouts is None
                else [float(each or math.inf) for each in timeouts]
            )
            for timeout in sorted({*candidates, *([] if knob.current is None else [knob.current])}):
                own = knob.task, timeout, timeout == knob.current, *_cut_off(healthy, timeout), *knob.hang(timeout)
                rows.append(dict(zip(_OWN_COLUMNS, own, strict=True)))
                runs.append((partial(knob.set_to, timeout), extent))
        trials = [trial for _, trial in sorted(runner.trials(runs))]

    labelled = {f"{row['task']} {row['timeout']:g} s": trial for row, trial in zip(rows, trials, strict=True)}
    cautions = merged({label: trial.cautions for label, trial in labelled.items()})
    announce(scenario, cautions)
    notes += on_other_ends(labelled, question.rate)
    notes += [
        *success_note(scenario, good),
        *merged({label: trial.notes for label, trial in labelled.items()}),
        *guesses_in(trials),
        *cautions,
    ]
    table = pd.DataFrame([row | trial.figures() for row, trial in zip(rows, trials, strict=True)])
    table = with_other_ends(table, trials, question.rate)
    addresses = {knob.task: knob.address for knob in knobs}
    return Advice(table, addresses, scenario, question.within, question.rate, tuple(notes))


class _Knob:
    """One task's timeout: in the flow, or in its mock where there is no FDL.

    Attributes:
        current: Seconds, inf for none, or None if the flow computes it.
        longest: The most seconds that the flow can ask for.
    """

    def __init__(self, scenario: Scenario, task: str) -> None:
        self.scenario, self.task = scenario, task
        self.flow = scenario.flow if isinstance(scenario.flow, Flow) else None
        self.clocks = [entry.timeouts for entry in scenario.script(task)[:1] if entry.timeouts]
        self.longest = math.inf if self.flow is None else LONGEST_TASK
        self.current: float | None
        if self.flow is None:
            self.address = format_address(("activities", task, "timeouts", "schedule_to_close"))
            self.current = min((each.schedule_to_close or math.inf for each in self.clocks), default=math.inf)
        else:
            self.key = self.flow.dialect.timeout_key
            self.address = format_address(("states", task, self.key))
            formula = self.flow.requests[task].timeout
            self.current = formula.evaluate(None) if formula.constant else None  # type: ignore[arg-type]

    def set_to(self, timeout: float) -> Scenario:
        value = None if timeout == math.inf else int(timeout) if timeout == int(timeout) else timeout
        return self.scenario.vary({self.address: value})

    def unhurried(self) -> Scenario:
        works_on = [format_address(("activities", self.task, name)) for name in ("cancellable", "stops_when_abandoned")]
        changes = dict.fromkeys(["faults", *works_on]) | ({f"flow.{self.key}": None} if self.flow else {})
        return self.set_to(math.inf).vary(changes)

    def hang(self, timeout: float) -> tuple[float, float]:
        """Return the seconds until a silent attempt is noticed, and until the last retry of such attempts is."""
        names = ("start_to_close", "heartbeat", *(["schedule_to_close"] if self.flow else []))
        others = [limit for each in self.clocks for name in names if (limit := getattr(each, name)) is not None]
        notice = min([timeout, *others])
        if self.flow is None:
            return notice, math.nan
        rule = next((rule for rule in self.flow.states[self.task].retry if rule.matches(TASK_TIMEOUT)), None)
        limit, path = self.flow.timeout, self.flow.states[self.task].path
        for state in self.flow.root.walk():
            if isinstance(state, Map) and state.child_mode and path[: len(state.path)] == state.path:
                limit = min(limit, LONGEST_EXECUTION[state.child_mode])
        give_up, retries = notice, 0
        while rule and retries < rule.max_retries and give_up < limit:
            retries += 1
            give_up += rule.delay_before(retries) + notice
        return min(notice, limit), min(give_up, limit)


def _knobs(scenario: Scenario, task: str | None) -> list[_Knob]:
    if isinstance(scenario.flow, Flow):
        tasks = [name for name, state in scenario.flow.states.items() if isinstance(state, Task)]
    else:
        tasks = list(scenario.requests)
    if not tasks:
        raise ScenarioError("the flow has no task, so there is no timeout to advise on")
    if task is not None and task not in tasks:
        hint = did_you_mean(task, tasks) or f" There are: {', '.join(tasks[:20])}."
        raise ScenarioError(f"task: the flow has no task {task!r}.{hint}")
    return [_Knob(scenario, name) for name in tasks if task in (None, name)]


def _refuse_if_decided(runner: TrialRunner, knob: _Knob, healthy: Sample, extent: Extent) -> None:
    """A timeout in a decision overrides the mock's, and then no candidate would have any effect."""
    probe = max(float(np.median(healthy.duration)) / 2, 0.001) if len(healthy) else 1.0
    attempts = runner.results(knob.set_to(probe), extent).own.attempts
    own = attempts[attempts["state"] == knob.task]
    if (own["ended"] - own["scheduled"] > 1.01 * probe).any():
        raise ScenarioError(
            f"the decider gives {knob.task} its own scheduleToCloseTimeout, so no other can be tried. Have it read "
            'that from its settings, and sweep those, as in sweep(scenario, {"flow.timeout_of_task": [2, 5]}).'
        )


def _healthy_attempts(runner: TrialRunner, knob: _Knob, extent: Extent) -> Sample:
    """Return a sample in which each healthy attempt stands as an execution."""
    scenario = knob.unhurried()
    if extent.until is not None:  # a horizon would hide the slowest
        ends = scenario.arrivals is not None and scenario.arrivals.finite
        extent = extent._replace(n=None if ends else extent.per_replication(scenario), until=None)
    results = runner.results(scenario, extent)
    attempts = results.own.attempts
    # A sibling's failure aborts the slow ones more often than the quick, so those count too, by their late work.
    aborted = (attempts["outcome"] == "Aborted") & attempts["took_effect"]
    own = attempts[(attempts["state"] == knob.task) & ((attempts["outcome"] == "Succeeded") | aborted)]
    scheduled = own["scheduled"].to_numpy()
    answered = _answers(knob, own, results, extent.seed)
    return Sample(
        own["replication"].to_numpy(),
        scheduled if results.shared else np.zeros(len(own)),
        answered - scheduled,
        np.ones(len(own), bool),
        np.zeros(len(own), bool),
        # The attempts of one execution may be alike, so they are batched as those of one world are.
        shared=results.shared or bool(own.duplicated(["replication", "execution"]).any()),
        warmup=extent.warmup,
        steady=scenario.steady or not results.shared,
        unstable=bool(results.troubles),
    )


def _answers(knob: _Knob, own: pd.DataFrame, results: Results, seed: int) -> Floats:
    """Return when each attempt's answer came, or would have come if the flow had waited for it."""
    if (own["outcome"] == "Succeeded").all():
        return own["ended"].to_numpy()
    (mock, *_), ends = knob.scenario.script(knob.task), own["work_ended"]
    if mock.flow is not None and knob.scenario.requests[knob.task].mode != "RequestComplete":
        # The child that an attempt started is the one of its parent that began as its work ended.
        children = results.own.executions.query("flow == @mock.flow.name").dropna(subset="parent")
        last = children.astype({"parent": int}).groupby(["replication", "parent", "started"])["ended"].max()
        child_ends = last.reindex(own.set_index(["replication", "execution", "work_ended"]).index).to_numpy()
        return np.where(own["outcome"] == "Succeeded", own["ended"], np.fmax(child_ends, ends))
    # The wait for a callback is independent of all else, so it is drawn again for all alike.
    shares = draws.uniforms(draws.stepped(draws.salt_of(seed), draws.PER_ITEM, 0, len(own)))
    return ends.to_numpy() + seconds_at(mock.callback_delay, shares)


def _cut_off(healthy: Sample, timeout: float) -> tuple[float, float, float]:
    if timeout == math.inf:
        return 0, 0, 0
    spared = summarize(healthy, within=timeout)["on_time"]
    return 1 - spared.estimate, 1 - spared.high, 1 - spared.low


def _candidates(healthy: Sample, longest: float) -> list[float]:
    if not len(healthy):
        return []
    tail = np.quantile(healthy.duration, [0.9, 0.99, 0.999]).tolist()
    return [min(_rounded_up(seconds), longest) for seconds in (*tail, 1.5 * tail[-1], 3 * tail[-1])]


def _rounded_up(seconds: float) -> float:
    """Return the next whole number of seconds that someone would write."""
    scale = 10 ** math.floor(math.log10(max(seconds, 1)))
    return float(
        next(
            step * scale for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * scale >= seconds and not step * scale % 1
        )
    )


def _remarks(knob: _Knob, healthy: Sample) -> list[str]:
    notes = []
    if len(healthy) < 100:
        notes.append(
            f"{knob.task} had only {len(healthy)} healthy attempts, so the share cut off says little. Raise `n=`."
        )
    if healthy.unstable:
        notes.append(f"Without a timeout on {knob.task} a backlog does not recover, so any share may be cut off.")
    if knob.current is None:
        notes.append(f"The flow computes the timeout of {knob.task}. Each candidate replaces that with a constant.")
    call = next((call for task, call in knob.scenario.function_calls if task == knob.task and call.awaited), None)
    function = call and knob.scenario.all_functions.get(call.function)
    if call and function and function.timeout:
        notes.append(
            f"{knob.task} is killed by its function's own timeout after {function.timeout:g} s of work, whatever its "
            f"task's timeout is. To change that, set {format_address(('functions', call.function, 'timeout'))}."
        )
    return notes
