import itertools
import random

import pytest
from building import flow, parallel, retry, task, wait
from views.sketches import each, scenario, step, steps

import fdlsim as fs
from fdlsim.swf import Decider, decisions

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def path(execution):
    """Return the table's entries that are not 0, having checked that they are all of the duration."""
    table = fs.critical_path(execution)
    assert table["total"].sum() == pytest.approx(execution.duration, rel=1e-12)
    return {key: value for key, value in table.drop(columns="total").stack().items() if value}


def run(*arguments, **fields):
    return fs.run(scenario(*arguments, **fields))


def by_item(*seconds):
    return lambda call: seconds[call.item[-1]]


def test_only_the_branch_that_ended_last_counts():
    definition = flow(task("A"), parallel("P", [task("B"), task("C")], [wait("W", 2), task("D")]))
    found = path(run(definition, {"A": 1, "B": 2, "C": 3, "D": 4}))
    assert found == {("A", "work"): 1, ("W", "wait"): 2, ("D", "work"): 4}


def test_a_timeout_is_lost_up_to_its_deadline_and_late_work_does_not_count():
    mocks = [fs.Activity(duration=100), fs.Activity(duration=1, error="Busy"), fs.Activity(duration=2)]
    found = path(run(flow(task("A", Timeout=5, Retry=retry(2, 3))), {"A": mocks}))
    assert found == {("A", "lost"): 6, ("A", "backoff"): 6, ("A", "work"): 2}


def test_time_in_the_queue_is_queue_even_for_an_attempt_that_is_lost():
    busy = scenario(flow(task("A", Timeout=6)), {"A": 4}, workers={"A": 1}, arrivals=[0, 0, 0])
    results = fs.simulate(busy)
    assert path(results.execution(1)) == {("A", "queue"): 4, ("A", "lost"): 2}
    assert path(results.execution(2)) == {("A", "queue"): 6}


def test_an_item_held_back_by_a_limit_waited_for_the_one_that_gave_up_its_place():
    # Item 1 ends at 2 + 1, item 2 at 3 + 1 + 1, and item 3 at 5 + 3 + 1. Item 0 holds the other place until 8.
    definition = flow(each("M", 4, task("A"), task("B"), MaxConcurrency=2))
    assert path(run(definition, {"A": by_item(7, 2, 1, 3), "B": 1})) == {("A", "work"): 6, ("B", "work"): 3}


def test_a_tie_in_another_branch_is_not_taken_for_the_cause():
    definition = flow(parallel("P", [task("A"), task("B")], [task("C"), task("D")]))
    assert path(run(definition, {"A": 2, "B": 1, "C": 2, "D": 5})) == {("C", "work"): 2, ("D", "work"): 5}
    assert path(run(definition, {"A": 2, "B": 5, "C": 2, "D": 1})) == {("A", "work"): 2, ("B", "work"): 5}


def test_a_retried_container_is_blamed_on_the_branch_that_failed():
    definition = flow(parallel("P", [task("Slow")], [wait("W", 1), task("Flaky")], Retry=retry(1, 4)))
    mocks = {"Slow": 10, "Flaky": [fs.Activity(duration=2, error="Busy"), fs.Activity(duration=2)]}
    expected = {("W", "wait"): 1, ("Flaky", "lost"): 2, ("P", "backoff"): 4, ("Slow", "work"): 10}
    assert path(run(definition, mocks)) == expected


def test_a_fail_state_is_blamed_on_what_led_to_it():
    definition = flow(parallel("P", [task("Slow")], [task("A"), {"Type": "Fail", "Name": "F", "Code": "No"}]))
    assert path(run(definition, {"Slow": 10, "A": 3})) == {("A", "work"): 3}


def test_the_flows_timeout_cuts_the_path_short():
    assert path(run(flow(task("A"), task("B"), Timeout=5), {"A": 2, "B": 9})) == {("A", "work"): 2, ("B", "lost"): 3}


def test_deciders_are_overhead_of_the_state_that_waited_for_them():
    found = path(run(flow(task("A"), wait("W", 3)), {"A": 2}, deciders=fs.Deciders(latency=0.5)))
    assert found == {("A", "overhead"): 0.5, ("A", "work"): 2, ("W", "overhead"): 0.5, ("W", "wait"): 3}


def test_the_quota_of_transitions_is_overhead():
    quotas = fs.Quotas(enforce=True, transitions_per_second=1)
    assert path(run(flow(task("A"), task("B")), {"A": 0.25, "B": 2}, quotas=quotas)) == {
        ("A", "work"): 0.25,
        ("B", "overhead"): 0.75,
        ("B", "work"): 2,
    }


def test_a_callback_is_a_wait():
    definition = flow(task("Ask", Action="MNS:SendMessage", TaskMode="WaitForCustomCallback"))
    found = path(run(definition, {"Ask": fs.Activity(duration=1, callback_delay=60)}))
    assert found == {("Ask", "work"): 1, ("Ask", "wait"): 60}


def test_steps_nest_in_choices_and_may_share_a_name():
    branches = [{"steps": [step("same"), step("left")]}, {"steps": [step("right"), step("same")]}]
    fork = {"type": "parallel", "name": "fork", "branches": branches}
    definition = steps({"type": "choice", "name": "pick", "choices": [], "default": {"steps": [fork]}})
    assert path(run(definition, {"same": 3, "left": 5, "right": 1})) == {("same", "work"): 3, ("left", "work"): 5}
    assert path(run(definition, {"same": 3, "left": 1, "right": 2})) == {("right", "work"): 2, ("same", "work"): 3}


def test_a_running_execution_is_accounted_for_up_to_the_horizon():
    table = fs.critical_path(fs.simulate(scenario(flow(task("A")), {"A": 9}), 1, until=4).execution(0))
    assert (table.loc["A", "work"], table["total"].sum()) == (4, 4)
    assert "still running" in table.notes[0]


def random_flow(rng, deadlines):
    names = (f"S{number}" for number in itertools.count())

    def state(depth):
        kind = rng.choice(["task", "task", "wait", *["parallel", "map"] * (depth < 2)])
        more = {"Retry": retry(2, rng.choice([1, 2]))} if rng.random() < 0.6 else {}
        if kind == "wait":
            return wait(next(names), 1)
        if kind == "task":
            return task(next(names), **more, **{"Timeout": 2} if deadlines else {})
        if kind == "parallel":
            return parallel(next(names), line(depth + 1), line(depth + 1), **more)
        return each(next(names), 3, *line(depth + 1), MaxConcurrency=rng.choice([1, 2]), **more)

    def line(depth):
        return [state(depth) for _ in range(rng.choice([1, 2]))]

    return flow(task("First"), *line(0), **{"Timeout": rng.choice([7, 100])} if deadlines else {})


@pytest.mark.parametrize("seed", range(30))
def test_a_states_share_is_what_slowing_it_would_cost(seed):
    """The definition of a critical path, checked by running again: stretching a task by 1e-7 adds that of its share."""
    definition = random_flow(random.Random(seed), deadlines=False)

    def with_slower(name):
        def seconds(call):
            return call.rng.uniform(0.1, 3) * (1 + 1e-7 * (call.state == name))

        mock = fs.Activity(duration=seconds, errors={"Busy": 0.15})
        return fs.run(scenario(definition, {"*": mock}), seed=seed)

    execution = with_slower(None)
    found = path(execution)
    for name in definition.requests:
        cost = (with_slower(name).duration - execution.duration) / 1e-7
        assert found.get((name, "work"), 0) + found.get((name, "lost"), 0) == pytest.approx(cost, abs=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_nothing_is_unexplained_amid_ties_queues_and_timeouts(seed):
    mock = fs.Activity(duration=fs.empirical([0, 1, 1, 2, 3]), errors={"Busy": 0.15}, task_list="all")
    busy = scenario(random_flow(random.Random(seed), deadlines=True), {"*": mock}, workers={"all": 2})
    for again in range(3):
        assert [key for key in path(fs.run(busy, seed=again)) if key[1] == "overhead"] == []


def test_the_slowest_are_set_beside_the_median():
    mocks = {"A": 1, "B": lambda call: 51 if call.execution % 100 == 7 else 2}
    results = fs.simulate(scenario(flow(task("A"), task("B")), mocks), 300)
    table = fs.why_slow(results)
    assert list(table.index) == [("B", "work"), ("A", "work")]
    assert table.to_numpy().ravel().tolist() == pytest.approx([2, 51, 49, 1, 1, 0])
    assert table.notes[1] == "The slowest are 3 of the 300 that finished. They took 52 s."


def test_failures_are_ranked_too_in_every_replication_and_the_unfinished_are_named():
    slow = scenario(flow(task("A", Timeout=9)), {"A": lambda call: 50 if call.now == 1 else 2}, arrivals=[0, 1, 19])
    table = fs.why_slow(fs.simulate(slow, replications=2, until=20), slowest=0.5)
    assert table["slowest"].to_dict() == {("A", "lost"): 9, ("A", "work"): 0}
    assert "2 did not succeed" in table.notes[1]
    assert "2 were still running" in table.notes[2]


def test_without_a_flow_or_spans_the_times_alone_tell_the_path():
    definition = flow(parallel("P", [task("A"), task("B", Retry=retry(1, 4))], [task("C")]))
    mocks = {"A": 1, "B": [fs.Activity(duration=2, error="Busy"), fs.Activity(duration=3)], "C": 8}
    results = fs.simulate(scenario(definition, mocks), 1)
    table = fs.why_slow(fs.read_history([results.executions, results.states, results.attempts]))
    assert table["slowest"].to_dict() == {("A", "work"): 1, ("B", "lost"): 2, ("B", "backoff"): 4, ("B", "work"): 3}


def test_no_executions_give_an_empty_table():
    table = fs.why_slow(fs.simulate(flow(wait("W", 1)), 0))
    assert (len(table), list(table.columns)) == (0, ["median", "slowest", "difference"])


def test_the_wrong_argument_is_refused_with_the_right_call():
    results = fs.simulate(flow(wait("W", 1)), 1)
    with pytest.raises(fs.ScenarioError, match="use why_slow"):
        fs.critical_path(results)
    with pytest.raises(fs.ScenarioError, match="use critical_path"):
        fs.why_slow(results.execution(0))
    with pytest.raises(fs.ScenarioError, match="slowest: must be a share"):
        fs.why_slow(results, slowest=99)


@pytest.mark.parametrize("seed", range(10))
def test_a_history_that_is_read_back_has_the_same_path(seed, tmp_path):
    definition = random_flow(random.Random(seed), deadlines=True)
    mock = fs.Activity(duration=lambda call: call.rng.integers(100, 3000) / 1000, errors={"Busy": 0.15})
    execution = fs.run(scenario(definition, {"*": mock}), seed=seed)
    fs.write_history(execution, tmp_path / "one.json")
    read = fs.read_history(tmp_path / "one.json", flow=definition).execution(0)
    assert path(read) == pytest.approx(path(execution), abs=1e-6)


def test_a_python_deciders_timer_is_a_wait_and_its_watchdog_is_not_blamed():
    def decide(task):
        for event in task.events:
            if event.type == "WorkflowExecutionStarted":
                yield from (decisions.start_timer("watchdog", 60), decisions.start_timer("pause", 5))
            elif event.type == "TimerFired":
                yield decisions.schedule("A")
            elif event.type == "ActivityTaskCompleted":
                yield decisions.complete()

    assert path(run(Decider(decide, activities=["A"]), {"A": 2})) == {("pause", "wait"): 5, ("A", "work"): 2}


def test_an_arrival_that_continues_as_new_is_followed_to_its_end():
    def decide(task):
        for event in task.events:
            if event.type == "WorkflowExecutionStarted":
                yield decisions.schedule("A")
            elif event.type == "ActivityTaskCompleted":
                yield (
                    decisions.complete()
                    if task.input["runs"] == 3
                    else decisions.continue_as_new({"runs": task.input["runs"] + 1})
                )

    results = fs.simulate(scenario(Decider(decide, activities=["A"]), {"A": 2}, input={"runs": 1}), 4)
    assert fs.why_slow(results)["slowest"].to_dict() == {("A", "work"): 6}
