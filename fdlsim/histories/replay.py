"""``replay``: an incident's own executions, under a changed flow."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from fdlsim.common.errors import FlowWarning, HistoryError
from fdlsim.common.guesses import guess_notes
from fdlsim.common.interrupts import brief_interrupts
from fdlsim.estimates import Prices
from fdlsim.estimates.sample import Sample
from fdlsim.fdl.flow import Flow
from fdlsim.histories.decider_runs import DeciderRecord, require_no_children, with_recorded_timeouts
from fdlsim.histories.fitting.fit import fitted
from fdlsim.histories.overheads import overheads
from fdlsim.histories.reading import as_results
from fdlsim.histories.recorded_platform import SLACK
from fdlsim.histories.replayer import Replayer
from fdlsim.results.arrivals import arrival_counts, each_arrival
from fdlsim.results.attempts import Attempts
from fdlsim.results.execution import Execution
from fdlsim.results.figures import Figures
from fdlsim.results.record import Record
from fdlsim.results.results import Good, Results, stated_good
from fdlsim.results.summary import SummaryTable
from fdlsim.results.tables import attempts_table
from fdlsim.runtime.journal import FAILED, RUNNING, SUCCEEDED
from fdlsim.runtime.world import World
from fdlsim.scenario.activities import Activity, Script, as_script
from fdlsim.scenario.capacity import DECIDERS, Deciders
from fdlsim.scenario.faults import Disturbance, Stop, Windowed
from fdlsim.scenario.idle import idle_settings
from fdlsim.scenario.scenario import ANY_TASK, Scenario
from fdlsim.simulation.api import cautions_on, whole_number
from fdlsim.simulation.rebuilding import Rebuilder
from fdlsim.simulation.simulator import Simulator

SOURCES = ("recorded", "extended", "drawn", "struck")
_KEY = ["execution", "state", "item", "visit", "attempt"]
# Of a mock, and not measured by a history.
_ROUTING = ("task_list", "priority", "heartbeat_every", "timeouts", "rate_limit")


class Replay(Results):
    """The Results of a replay, which show beside the record. Executions are numbered as they are there.

    Attributes:
        history: What was replayed.
        unchanged: Its ``scenario``, before the changes.
    """

    history: Results
    unchanged: Scenario
    _sources: Mapping[tuple[Any, ...], str]  # by _KEY, where the tables cannot tell
    _decider: DeciderRecord | None

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """A row for each attempt. Its ``source`` says how much of it the record gave.

        That is ``recorded``; ``extended`` if the record cut it off sooner, so that the rest is drawn; ``drawn``; or
        ``struck`` if an Outage or a Slowdown of the scenario changed what was recorded.
        """
        both = self._beside_record
        queued = both["started_then"].isna()
        further = np.where(queued, both["elapsed"] - both["elapsed_then"], both["work"] - both["work_then"])
        extended = ~both["outcome_then"].isin([SUCCEEDED, FAILED]) & (further > SLACK)
        names = np.where(extended, "extended", "recorded")
        if self._sources:
            keys = both[_KEY].itertuples(index=False, name=None)
            names = np.array([self._sources.get(key, name) for key, name in zip(keys, names, strict=True)])
        names = np.where(both["outcome_then"].isna(), "drawn", names)
        source = pd.Categorical(names, categories=pd.Index(SOURCES, dtype=str))
        return attempts_table(self.record).assign(source=source)

    @cached_property
    def _beside_record(self) -> pd.DataFrame:
        then = self._on_record.drop_duplicates(_KEY, keep="last")
        return _followed(self.record).merge(then, "left", _KEY, suffixes=("", "_then"))

    @cached_property
    def _on_record(self) -> pd.DataFrame:
        """The recorded attempts, without those of child executions."""
        then = _followed(self.history.record, self._decider)
        return then[then["execution"] < len(self.history)]

    @property
    def _departing(self) -> set[str]:
        """The tasks of which an attempt was drawn, or came at another time than in the record."""
        both = self._beside_record
        moved = (both["started"] - both["started_then"]).abs() > 1
        return set(both["state"][moved | (self.attempts["source"] != "recorded")])

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A row for each arrival: how it ended in the record and in the replay, and whether anything was drawn."""
        columns = ["status", "end_state", "duration"]
        now = self.executions[self.executions["parent"].isna()].set_index("execution")[columns]
        then = self.history.executions.set_index("execution")[columns].add_prefix("recorded_")
        guessed = self.attempts["execution"][self.attempts["source"] != "recorded"]
        return then.join(now, how="right").assign(drawn=now.index.isin(guessed)).reset_index()

    def summary(self, within: float | None = None, *, good: Good = None, prices: Prices | None = None) -> SummaryTable:
        """Return the figures, as of any Results. They have no range if part of the replay was drawn from mocks."""
        table = super().summary(within, good=good, prices=prices)
        if self._is_partly_drawn:  # a range would treat what was drawn as if it had been observed
            table.loc[:, ["low", "high"]] = np.nan
        return table

    @property
    def _is_partly_drawn(self) -> bool:
        return bool(self.attempts["source"].isin(["extended", "drawn"]).any())

    def good_ends(self, good: Good) -> Good:
        """Return what counts as success on both sides. An export remembers what did when it was run."""
        stated = stated_good(self.scenario, good)
        return self.history._premises.good if stated is None else stated

    def endings(self, good: Good) -> tuple[Sample, Sample]:
        """Return how the arrivals that had ended in the record did so there, and how they do in the replay."""
        ended = ~Figures(self.history.record).running

        def sample(results: Results) -> Sample:
            own = Figures(results.record)
            columns = own.replication, own.started, own.duration, results._good(own, good) & ~own.running, own.running
            return Sample(*(column[ended] for column in columns))

        return sample(self.history), sample(self)


def _followed(record: Record, decider: DeciderRecord | None = None) -> pd.DataFrame:
    """Return the attempts with how long each was followed, in a form that can be merged with another's."""
    table, until = attempts_table(record), Attempts(record).ended
    if decider is not None:
        table = decider.renumbered(table)
    columns = {"until": until, "elapsed": until - table["scheduled"], "work": until - table["started"]}
    return table[[*_KEY, "outcome", "started"]].astype({"state": str, "item": str}).assign(**columns)


@brief_interrupts()
def replay(flow: Flow | Scenario, history: Any, changes: Mapping[str, Any] | None = None, *, seed: int = 0) -> Replay:
    """Run a history's own executions again under a changed flow, to see whether the change would have helped.

    Each has its recorded arrival and input, and each attempt its recorded duration, result or error. So the flow that
    ran gives the record back. What the record lacks is drawn, and is marked in ``attempts["source"]``: further
    attempts, and the rest of those that were cut off.

    Args:
        flow: A Flow or an ``swf.Decider``, which is fitted to the history first; or a Scenario to draw from, such as
            one that ``fit`` gave. Its hand-written mocks are fitted too, unless the history is a simulation's own.
        history: Results, or anything that ``read_history`` takes.
        changes: Settings, as ``Scenario.vary`` takes them. Left out, ``flow`` is run as it is.
        seed: The same seed draws the same.

    Returns:
        A ``Replay``, which is Results, and shows beside the record. Its ``notes`` say what it rests on.

    Raises:
        HistoryError: If the history cannot be read, has several replications, or is of another flow.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> slow = orders.vary({"activities.Ship.duration": 12})  # past Ship's timeout of 10 s
        >>> replayed = fs.replay(slow, fs.simulate(slow, 10), {"states.Ship.Timeout": 30})
        >>> set(replayed.changes["recorded_status"]), set(replayed.changes["status"])
        ({'Failed'}, {'Succeeded'})
    """
    if isinstance(flow, Results) or not hasattr(flow, "requests"):
        raise HistoryError(f"replay takes a Flow, a Decider or a Scenario, and then a history, not {flow!r:.60}.")
    fdl = cast(Flow, flow.flow if isinstance(flow, Scenario) else flow)  # or a decider, which has its requests too
    history, seed = as_results(history, fdl), whole_number("seed", seed, 0)
    executions = _arrivals_of(history)
    director = _director_of(history, executions, fdl)
    scenario, on_fit = (flow, []) if isinstance(flow, Scenario) else fitted(flow, history, None)
    recorded_tasks = {place[1] for place in director.visits}
    if recorded_tasks and fdl.requests and recorded_tasks.isdisjoint(fdl.requests):
        raise HistoryError(f"the history has no attempt of any of the flow's tasks, {', '.join(fdl.requests)}.")
    if director.decider is not None:
        require_no_children(fdl, recorded_tasks)
    scenario, on_children = _without_children(scenario, fdl, history, recorded_tasks)
    scenario, on_processes = _without_processes(scenario, fdl, history, recorded_tasks)
    scenario, on_refit = _with_fitted_mocks(scenario, fdl, history, recorded_tasks)
    unchanged = _staged(scenario, history, executions, director)
    scenario = unchanged.vary(changes or {})
    if any(entry.process for task in recorded_tasks & fdl.requests.keys() for entry in scenario.script(task)):
        raise HistoryError("a replay takes each attempt's time from the record, so a change cannot give it a process.")
    is_simulated = history.scenario is not None
    # A real history's times may be too rough to match, and with no changes there is no need to.
    checks_times = is_simulated or (bool(changes) and all(each._timed for each in executions))
    then = _as_it_ran(flow, unchanged, history)
    director.compare(then, scenario, is_simulated=is_simulated, checks_times=checks_times)
    director.own_stops = [each for each in scenario.faults if isinstance(each, Stop) and each in director.suffered]
    if director.own_stops:  # the director sets them, and is asked only where there are deciders
        others = [each for each in scenario.faults if each not in director.own_stops]
        scenario = scenario.replace(faults=others, deciders=scenario.deciders or Deciders())
    replayed, on_scenario = _run(scenario, history, director, n=len(executions), seed=seed)

    drawn = replayed._departing
    on_fits = [*on_fit, *on_refit] if drawn else []
    on_mocks = list(dict.fromkeys([*on_children, *on_processes, *on_fits, *on_scenario]))
    cautions = [*_cautions(replayed, executions, director), *_not_about(fdl.requests.keys() - drawn, on_mocks)]
    if any(address.startswith("activities") for address in changes or ()):
        cautions.append("A changed mock alters only what is drawn: recorded attempts keep their durations and errors.")
    replayed.notes, replayed.unchanged = (_account_of(replayed), *cautions, *history.notes), unchanged
    for note in idle_settings(scenario):  # the rest are doubts, which the answer shows
        warnings.warn(note, FlowWarning, stacklevel=3)
    return replayed


def _as_it_ran(given: Flow | Scenario, unchanged: Scenario, history: Results) -> Scenario:
    """Return the scenario whose limits the record shows at work. A fit stands for its history, whatever that knows."""
    is_fitted = not isinstance(given, Scenario) or any(mock.observed for mock in given.mocks)
    return unchanged if is_fitted or history.scenario is None else history.scenario


def _arrivals_of(history: Results) -> list[Execution]:
    counts = arrival_counts(history)
    if list(counts) != [0]:
        found = sorted(counts) or "none"
        raise HistoryError(f"replay takes one replication, numbered 0, but this history has {found}.")
    return list(each_arrival(history, 0, counts[0]))


def _director_of(history: Results, executions: list[Execution], fdl: Flow) -> Replayer:
    decider = None if isinstance(fdl, Flow) else DeciderRecord.of(history)
    followed = _followed(history.record, decider)
    cut_off = followed.loc[~followed["outcome"].isin([SUCCEEDED, FAILED]), [*_KEY, "until"]]
    last_seen = {(tuple(place), attempt): until for *place, attempt, until in cut_off.itertuples(index=False)}
    latencies = {key[1:]: seconds for key, seconds in overheads(history, fdl).items()}  # less the replication
    suffered = history.scenario.faults if history.scenario else ()
    latencies = latencies if any(latencies.values()) else {}
    return Replayer(executions, last_seen, latencies, suffered, decider, horizon=history.until or 0.0)


class _ReplaySimulator(Simulator):
    def __reduce__(self) -> tuple[object, ...]:
        return _ReplaySimulator, (self.scenario, self.seed, self.director)

    def _new_world(self, shared: bool) -> World:
        world = super()._new_world(shared)
        cast(Replayer, self.director).stand_in(world.facilities)
        return world


def _run(scenario: Scenario, history: Results, director: Replayer, *, n: int, seed: int) -> tuple[Replay, list[str]]:
    """Return the replay, and the notes that any simulation of its scenario would have."""
    simulator = _ReplaySimulator(scenario, seed, director)
    shared = scenario.arrivals is not None
    harvest = simulator.together(0, n, None) if shared else simulator.alone(0, range(n))
    record = Record.of((0, pages) for pages in harvest.pages)
    rebuild = Rebuilder(copy.copy(simulator), record, shared, n, None)
    replayed = Replay(record, rebuild, scenario=scenario, seed=seed, shared=shared, warmup=0.0 if shared else None)
    replayed.history = history
    replayed._sources = {(*place, number): source for (place, number), source in director.sources.items()}
    replayed._decider = director.decider
    return replayed, [*guess_notes(harvest.guesses), *cautions_on(scenario, harvest.touched)]


def _not_about(tasks: set[str], notes: list[str]) -> list[str]:
    """Leave out the notes on these tasks' mocks. What is doubtful about a mock that was never asked does not matter."""
    openings = tuple(f"activities.{task}{mark}" for task in tasks for mark in (" is a", " was", " reaches", ":"))
    return [note for note in notes if not note.startswith(openings)]


def _without_children(scenario: Scenario, fdl: Flow, history: Results, seen: set[str]) -> tuple[Scenario, list[str]]:
    """Mock each recorded task that starts a child flow as a plain one, since its recorded time includes the child's."""
    starters = [task for task in fdl.requests if task in seen and any(each.flow for each in scenario.script(task))]
    if not starters:
        return scenario, []
    plain = fitted(fdl, history, None)[0]
    mocks: dict[str, Activity | Script] = dict(scenario.activities)
    for task in starters:
        routing = {key: getattr(scenario.script(task)[0], key) for key in _ROUTING}
        mocks[task] = plain.script(task)[0].replace(**routing)

    # What only those children used must go too. A child that the record never started is still simulated.
    tasks = _tasks_reached(fdl, mocks)
    mocks = {name: mock for name, mock in mocks.items() if name in (ANY_TASK, *tasks)}
    bare = scenario.replace(activities=mocks, workers=None, functions=None, faults=None)
    lists = [name for each in bare.own_last for name in each.task_lists]
    workers = {name: own for name, own in scenario.workers.items() if name in lists}
    functions = {name: own for name, own in scenario.functions.items() if name in bare.called_functions}
    targets = {ANY_TASK, DECIDERS, *(task for each in bare.own_last for task in each.requests), *lists}
    targets.update(bare.called_functions)
    lost = [fault for fault in scenario.faults if isinstance(fault, Windowed) and fault.target not in targets]
    notes = [
        f"The child flows of {', '.join(starters)} are not run: each is replayed as the task that started it, so their "
        "own mocks and workers have no effect.",
        *(f"{fault!r} is on a child flow's task, and so has no effect." for fault in lost),
    ]
    faults = [fault for fault in scenario.faults if fault not in lost]
    return bare.replace(workers=workers, functions=functions, faults=faults), notes


def _without_processes(scenario: Scenario, fdl: Flow, history: Results, seen: set[str]) -> tuple[Scenario, list[str]]:
    """Mock each recorded task that is a process as a plain one, since its recorded time includes the process."""
    tasks = [task for task in fdl.requests if task in seen and any(each.process for each in scenario.script(task))]
    if not tasks:
        return scenario, []
    plain = fitted(fdl, history, scenario)[0].activities
    note = f"The processes of {', '.join(tasks)} are not run: their recorded times stand, whatever the load now is."
    return scenario.replace(activities={**scenario.activities, **{task: plain[task] for task in tasks}}), [note]


def _with_fitted_mocks(scenario: Scenario, fdl: Flow, history: Results, seen: set[str]) -> tuple[Scenario, list[str]]:
    """Fit each recorded task whose mock was written by hand: that tells of an ordinary day, and not of this one."""
    tasks = [task for task in fdl.requests if task in seen and not any(each.observed for each in scenario.script(task))]
    if not tasks or history.scenario is not None:  # whoever has a simulation's results has its true mocks
        return scenario, []
    fit, notes = fitted(fdl, history, scenario)
    note = f"The mocks of {', '.join(tasks)} were fitted to this history. To draw from others, give them as changes."
    mocks = {**scenario.activities, **{task: fit.activities[task] for task in tasks}}
    return scenario.replace(activities=mocks), [note, *(each for each in notes if any(repr(t) in each for t in tasks))]


def _tasks_reached(fdl: Flow, mocks: Mapping[str, Activity | Script]) -> list[str]:
    """Return the flow's tasks, and those of the child flows that their mocks start, at any depth."""
    tasks = list(fdl.requests)
    for task in tasks:  # which grows as children are found
        flows = (each.flow for each in as_script(mocks.get(task, ())) if each.flow)
        tasks += [name for flow in flows for name in flow.requests if name not in tasks]
    return tasks


def _staged(scenario: Scenario, history: Results, executions: list[Execution], director: Replayer) -> Scenario:
    """Return the scenario with the record's arrivals and inputs."""
    fields: dict[str, Any] = {"arrivals": [each.started for each in executions] if history.shared else None}
    fields["start"] = history.scenario.start if history.scenario else getattr(history, "start", None) or scenario.start
    if any(isinstance(each.input, dict) for each in executions):
        spare = next(each.input for each in executions if isinstance(each.input, dict))
        fields["input"] = [each.input if isinstance(each.input, dict) else spare for each in executions]
    if not history.shared:
        scenario = scenario.alone()
    if director.decider is not None:
        scenario = with_recorded_timeouts(scenario, history)
        if scenario.deciders is None and (times := [*director.decider.decisions.values()]):
            scenario = scenario.replace(deciders=Deciders(latency=float(np.mean([sum(each) for each in times]))))
    if scenario.deciders is None and (director.overheads or director.stops):
        fields["deciders"] = Deciders()  # so that the director is asked at each state
    return scenario.replace(**fields)


def _account_of(replayed: Replay) -> str:
    """Say how much of the replay the record gave."""
    counts = replayed.attempts["source"].value_counts()
    unused = len(replayed._on_record) - counts["recorded"] - counts["extended"] - counts["struck"]
    on_chance = " What is drawn depends on the seed." if replayed._is_partly_drawn else ""
    return (
        f"Of {counts.sum():,} attempts, {counts['recorded']:,} are as recorded, {counts['extended']:,} go on past "
        f"where the record cut them off, and {counts['drawn']:,} are drawn. "
        f"{unused:,} of the record's were not reached.{on_chance}"
    )


def _cautions(replayed: Replay, executions: list[Execution], director: Replayer) -> Iterator[str]:
    """Yield each way in which the replay may not be what the user takes it for."""
    scenario = replayed.scenario
    assert scenario is not None
    if struck := (replayed.attempts["source"] == "struck").sum():
        added = [each for each in scenario.faults if isinstance(each, Disturbance) and each not in director.suffered]
        yield (
            f"{struck:,} more were recorded, but struck by {' or '.join(map(repr, added))}. That comes on "
            "top of what went wrong in the record: remove any fault that stands for the incident itself."
        )
    if running := sum(each.status == RUNNING for each in executions):
        yield f"{running:,} executions were still running in the record, and were run to their end."
    if not all(isinstance(each.input, dict) for each in executions):
        yield "Where the record has no inputs or results, those of the scenario stand in, so paths may differ."
    held = [
        task
        for task in director.queued
        if any((entry.task_list or task) not in scenario.pools for entry in scenario.script(task))
    ]
    if replayed.history.scenario is None and not scenario.background:
        yield from director.platform.cautions()
    if shared := sorted(director.platform.shared_lists):
        yield f"Queue times on {', '.join(shared)} are as recorded, unless the workers or the background change."
    if held:
        yield f"Queue times of {', '.join(held)} are the recorded ones, whatever the load now is. Give workers instead."
