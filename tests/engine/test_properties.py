"""What must hold for any flow in any world."""

import functools
import itertools
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from building import catch, distributed, each, flow, items, parallel, retry, rows, simulate, state, task, wait
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fdlsim as fs
from fdlsim.results import tables
from fdlsim.results.record import Record
from fdlsim.runtime.attempts import UNLIMITED
from fdlsim.runtime.journal import Kind
from fdlsim.simulation import regrouping
from fdlsim.simulation.simulator import Simulator

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

seeded = settings(
    max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
TABLES = ("executions", "states", "attempts", "events", "spans")
POOLS = ("left", "right")
DECIDERS = [None, None, {"latency": 1}, {"latency": 1, "count": 2}, {"crash": 0.2, "timeout": 1}]
CHILD = flow(task("Errand", Timeout=3), name="child")


def asked(call):
    call.store["asked"] = call.store.get("asked", 0) + 1
    return (call.store["asked"] + call.attempt + len(call.input) + len(call.parameters)) % 5


# Whole seconds make many ties, which is where engines go wrong.
durations = st.sampled_from([0, 1, 2, 3, fs.exponential(mean=2), fs.empirical([0, 1, 2, 5]), asked])


def answer(call):
    if call.rng.random() < 0.15:
        raise fs.Failure("Raised", took_effect=call.attempt == 1)
    return {"at": call.now}


activities = st.fixed_dictionaries(
    {"duration": durations, "task_list": st.sampled_from(POOLS)},
    optional={
        "errors": st.sampled_from([{"Bad": 0.3}, {"Bad": {"probability": 0.2, "at_once": True}}]),
        "returns": st.just(answer),
        "priority": st.integers(-1, 1),
        "cancellable": st.booleans(),
    },
)
troubled = st.builds(
    dict.__or__,
    activities,
    st.sampled_from(
        [
            {"crash": 0.3, "restart_after": 2},
            {"lost": 0.3},
            {"callback_delay": 1},
            {"killed_after": 2},
            {"timeouts": {"schedule_to_start": 1, "heartbeat": 2}, "heartbeat_every": 1},
            {"timeouts": {"schedule_to_close": 3, "start_to_close": 2}},
            {"errors": {"Bad": {"probability": 0.4, "took_effect": True}}},
        ]
    ),
)
RECORDED = [{"value": {"a": 1}, "weight": 1}, {"value": [], "weight": 1}]
fitted = st.builds(lambda duration: {"duration": duration, "raw_results": RECORDED}, durations)
mocks = st.one_of(activities, activities, troubled, fitted, st.lists(activities, min_size=2, max_size=2))
TIMEOUTS = [{}, {}, {"Timeout": 1}, {"Timeout": 3}, {"Timeout.$": "intAdd($Context.Current.RetryCount, 2)"}]
MODES = ["RequestComplete", "RequestComplete", "WaitForCustomCallback"]


@st.composite
def scenarios(draw):
    numbers, found = itertools.count(), {}

    def states(depth):
        names = [f"S{next(numbers)}" for _ in range(draw(st.integers(1, 3)))]
        return [one(name, names, depth) for name in names]

    def one(name, siblings, depth):
        kinds = (
            ["Task"] * 4
            + ["Wait", "Pass", "Choice", "Fail", "Child"]
            + ["Parallel", "Map", "Distributed"] * (2 - depth)
        )
        kind, later = draw(st.sampled_from(kinds)), siblings[siblings.index(name) + 1 :]
        handling = {"Retry": retry(draw(st.integers(1, 2)), draw(st.integers(0, 1)))} if draw(st.booleans()) else {}
        if later and draw(st.booleans()):
            handling["Catch"] = catch(draw(st.sampled_from(later)))
        if kind == "Child":
            found.update({name: {"flow": CHILD}, "Errand": draw(activities)})
            return task(name, TaskMode=draw(st.sampled_from(["RequestComplete", "WaitForSystemCallback"])), **handling)
        if kind == "Task":
            found[name] = draw(mocks)
            return task(name, TaskMode=draw(st.sampled_from(MODES)), **draw(st.sampled_from(TIMEOUTS)), **handling)
        if kind == "Parallel":
            return parallel(name, *(states(depth + 1) for _ in range(draw(st.integers(1, 3)))), **handling)
        if kind in ("Map", "Distributed"):
            handling |= {"InputConstructor": items(draw(st.integers(0, 3))), "MaxConcurrency": draw(st.integers(0, 2))}
            if kind == "Map":
                return each(name, *states(depth + 1), **handling)
            return distributed(name, *states(depth + 1), ToleratedFailureCount=1, **handling)
        if kind == "Choice" and later:
            jump = [{"Condition": "randomInt(0, 9) < 4", "Next": draw(st.sampled_from(siblings))}]
            return state("Choice", name, Branches=jump, Default=later[0])
        if kind == "Fail" and depth:
            return state("Fail", name, Code="Meant", Detail="-")
        return wait(name, 1) if kind == "Wait" else state("Pass", name, GlobalConstructor={"last": name})

    definition = flow(*states(0), Timeout=draw(st.sampled_from([4, 9, 60])))
    return fs.Scenario(definition, activities=found, quotas={"events": draw(st.sampled_from([60, 5000]))})


@st.composite
def worlds(draw):
    scenario = draw(scenarios())
    counts = st.sampled_from([1, 2, fs.Workers(2, queue=1), {0: 2, 3: 0, 6: 3}])
    workers = {name: draw(counts) for name in scenario.task_lists if name in POOLS}
    faults = [
        fs.Stop(after=3, probability=0.3),
        fs.Outage("*", duration=2, every=5, hang=True),
        fs.Slowdown("*", start=2, duration=4, factor=2),
    ]
    faults += [fs.WorkerLoss(name, duration=2, every=6, count=count) for name in workers for count in (1, None)]
    return scenario.replace(
        workers=workers,
        arrivals=draw(st.sampled_from([None, fs.constant(rate=1), fs.poisson(rate=1), fs.bursts(size=3, every=4)])),
        faults=draw(st.lists(st.sampled_from(faults), max_size=2)),
        deciders=draw(st.sampled_from(DECIDERS)),
    )


horizons = st.sampled_from([None, None, 6, 11])


@seeded
@given(worlds(), horizons)
def test_a_seed_repeats_its_history_and_any_execution_can_be_rebuilt(scenario, until):
    first, second = (simulate(scenario, 9, seed=3, until=until) for _ in range(2))
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table))
    for row in first.executions.itertuples():
        execution = first.execution(row.execution)
        assert execution.status == row.status
        assert len(execution.visits()) == row.transitions
        assert len(execution.calls()) == (first.attempts["execution"] == row.execution).sum()


class Bystander:
    """A director that changes nothing."""

    capacity = UNLIMITED

    def plan(self, attempt, drawn):
        return drawn

    def order(self, run, state, count):
        return None


@seeded
@given(worlds() | scenarios(), horizons)
def test_a_director_that_changes_nothing_changes_no_table(scenario, until):
    def record(director):
        simulator = Simulator(scenario, 5, director)
        batch = simulator.together(0, 12, until) if scenario.arrivals else simulator.alone(0, range(12), until)
        return Record.of((0, pages) for pages in batch.pages)

    plain, directed = record(None), record(Bystander())
    decisions = functools.partial(tables.attempts_table, kind=Kind.DECISION)
    for table in [decisions, *(getattr(tables, f"{name}_table") for name in TABLES)]:
        pd.testing.assert_frame_equal(table(plain), table(directed))


@seeded
@given(worlds(), horizons)
def test_cutting_a_shared_world_into_parts_changes_nothing(scenario, until):
    scenario = scenario.replace(arrivals=fs.constant(rate=2))
    whole = simulate(scenario, 11, until=until)
    with mock.patch.object(regrouping, "PART", 3):
        cut = simulate(scenario, 11, until=until)
    assert (len(whole.record.parts), len(cut.record.parts)) == (1, 4)
    for table in (*TABLES, "task_lists", "backlog", "faults"):
        pd.testing.assert_frame_equal(getattr(whole, table), getattr(cut, table))
    pd.testing.assert_frame_equal(whole.summary(within=3), cut.summary(within=3))
    assert cut.execution(7).calls() == whole.execution(7).calls()


@seeded
@given(worlds(), horizons)
def test_every_execution_is_accounted_for_and_the_tables_agree(scenario, until):
    results = simulate(scenario, 9, until=until)
    executions, states, attempts, events, _ = (getattr(results, table) for table in TABLES)
    assert executions["execution"].tolist() == list(range(len(executions)))
    if until is None:
        assert (len(results), (executions["status"] == "Running").sum()) == (9, 0)
    assert (
        states.groupby("execution").size().reindex(executions["execution"], fill_value=0).tolist()
        == executions["transitions"].tolist()
    )

    visit = ["execution", "state", "item", "visit"]
    assert not states.duplicated(visit).any()
    assert not attempts.duplicated([*visit, "attempt"]).any()  # each attempt closes once
    joined = attempts.merge(states, on=visit, validate="m:1").merge(
        executions, on="execution", suffixes=("", "_of_all")
    )
    assert len(joined) == len(attempts)
    for earlier, later in itertools.pairwise(
        ["started_of_all", "entered", "scheduled", "started", "ended", "exited", "ended_of_all"]
    ):
        assert not (joined[earlier] > joined[later]).any()

    counts = events["type"].value_counts()
    assert (counts["ExecutionStarted"], counts["StepEntered"], counts["TaskScheduled"]) == (
        len(executions),
        len(states),
        len(attempts),
    )
    assert counts["TaskTimedOut"] == (attempts["outcome"] == "TimedOut").sum()
    for _, history in events.groupby("execution"):
        assert history["time"].is_monotonic_increasing
        assert history["type"].iloc[0] == "ExecutionStarted"
        assert not history["type"].iloc[1:-1].str.startswith("Execution").any()
    if not any(getattr(each, "child_mode", None) for each in scenario.flow.states.values()):
        assert events["event_id"].max() <= scenario.quotas.events


@seeded
@given(worlds())
def test_no_pool_exceeds_its_size_and_no_worker_does_two_things_at_once(scenario):
    results = simulate(scenario.replace(arrivals=fs.constant(rate=2)), 12)
    for name, workers in scenario.workers.items():
        own = results.attempts[results.attempts["task_list"] == name].dropna(subset="started")
        assert own["worker"].notna().all()
        for _, tasks in own.sort_values(["started", "work_ended"]).groupby("worker"):
            assert (tasks["started"].to_numpy()[1:] >= tasks["work_ended"].to_numpy()[:-1]).all()
        steps = workers.count if isinstance(workers.count, dict) else {0: workers.count}
        for time in own["started"]:
            busy = ((own["started"] <= time) & (own["work_ended"] > time)).sum()
            assert busy <= steps[max(change for change in steps if change <= time)]


@seeded
@given(scenarios())
def test_a_flow_alone_with_enough_workers_behaves_as_with_unlimited_ones(scenario):
    staffed = scenario.replace(workers=dict.fromkeys(scenario.task_lists, 500))
    unlimited, enough = simulate(scenario, 9), simulate(staffed, 9)
    pd.testing.assert_frame_equal(unlimited.executions, enough.executions)
    pd.testing.assert_frame_equal(unlimited.attempts.drop(columns="worker"), enough.attempts.drop(columns="worker"))


@seeded
@given(scenarios())
def test_with_unlimited_workers_company_changes_nothing(scenario):
    alone, together = simulate(scenario, 9), simulate(scenario.replace(arrivals=[0] * 9))
    assert rows(alone.executions[:9], "status error") == rows(together.executions[:9], "status error")
    np.testing.assert_allclose(alone.executions["duration"][:9], together.executions["duration"][:9])


def test_tables_have_the_same_columns_and_dtypes_when_empty():
    scenario = fs.Scenario(flow(parallel("Both", [task("A")])), activities={"A": {}})
    empty, full = simulate(scenario, 0), simulate(scenario, 2)
    for table in TABLES:
        assert len(getattr(empty, table)) == 0 < len(getattr(full, table))
        assert getattr(empty, table).dtypes.map(str).to_dict() == getattr(full, table).dtypes.map(str).to_dict()
    assert empty.summary()["estimate"].isna().all()
