"""Mocks that are ordinary SimPy processes."""

from types import SimpleNamespace

import pytest
import simpy
from building import flow, parallel, retry, rows, simulate, state, task, wait
from functions.calling import durations, errors, one_function

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def query(call):
    with call.world.db.request() as turn:
        yield turn
        yield call.env.timeout(3)
    return {"at": call.now}


def pooled(arrivals=None, mock=None, connections=1, fields=None, **attributes):
    return fs.Scenario(
        flow(task("Query", **attributes)),
        activities={"Query": {"process": query} | (mock or {})},
        world=lambda env: SimpleNamespace(db=simpy.Resource(env, connections)),
        arrivals=arrivals,
        **fields or {},
    )


def test_a_process_takes_its_own_time_and_its_result_is_wrapped_as_any_other():
    execution = fs.run(pooled())
    assert (execution.duration, execution.output) == (3, {"Body": {"at": 3}})


def test_executions_of_one_world_share_its_resources_and_any_can_be_opened():
    results = simulate(pooled([0, 1, 2]))
    assert results.executions["ended"].tolist() == [3, 6, 9]
    assert results.execution(2).output == {"Body": {"at": 9}}


def test_each_execution_that_is_alone_has_a_fresh_world():
    def count(call):
        call.world.append(1)
        yield call.env.timeout(len(call.world))

    assert (
        durations(fs.Scenario(flow(task("Count")), activities={"Count": {"process": count}}, world=lambda env: []), 3)
        == [1] * 3
    )


def test_a_process_that_has_timed_out_works_on_and_keeps_what_it_holds():
    results = simulate(pooled([0, 1], Timeout=2))
    assert rows(results.attempts, "ended work_ended took_effect") == [(2, 3, True), (3, 6, True)]


def test_a_result_exactly_at_the_timeout_is_in_time():
    assert fs.run(pooled(Timeout=3, mock={"killed_after": 3})).succeeded


def test_a_process_that_is_stopped_is_interrupted_and_lets_go():
    results = simulate(pooled([0, 1.5], {"stops_when_abandoned": True}, Timeout=2), 2)
    assert rows(results.attempts, "work_ended took_effect") == [(2, False), (3.5, False)]
    assert durations(pooled([0, 1.5], {"killed_after": 2}).vary({"arrivals": [0, 2]})) == [2, 2]


def test_an_abort_interrupts_a_process_that_is_cancellable():
    def work(call):
        try:
            yield call.env.timeout(10)
        except simpy.Interrupt:
            call.store["interrupted"] = call.now

    tested = flow(parallel("Both", [task("Work")], [wait("Nap", 2), state("Fail", "Stop", Code="No")]))
    for cancellable, store in [(True, {"interrupted": 2}), (False, {})]:
        assert fs.run(tested, activities={"Work": {"process": work, "cancellable": cancellable}}).store == store


def test_a_retry_resumes_from_its_checkpoint_after_the_function_is_killed():
    def copy(call):
        while call.store.setdefault("chunks", 0) < 5:
            yield call.env.timeout(2)
            call.store["chunks"] += 1

    # Each attempt copies two chunks in its 5 s, and the first also starts cold.
    execution = fs.run(one_function({"timeout": 5, "cold_start": 7}, {"process": copy}, Retry=retry(5)))
    assert rows(execution.attempts, "ended error") == [(12, "FC.Unknown"), (18, "FC.Unknown"), (21, None)]


def test_a_failure_is_the_flows_and_a_bug_is_the_users():
    def raising(error):
        def process(call):
            yield call.env.timeout(1)
            raise error

        return fs.Scenario(flow(task("Work", Retry=retry(1))), activities={"Work": {"process": process}})

    execution = fs.run(raising(fs.Failure("Busy", "later")))
    assert (execution.error, execution.cause, execution.duration) == ("Busy", "later", 3)
    with pytest.raises(KeyError) as caught:
        fs.run(raising(KeyError("typo")))
    assert "state 'Work'" in caught.value.__notes__[0]


def test_the_platform_retries_a_process_that_fails():
    def flaky(call):
        yield call.env.timeout(1)
        if call.now < 2:
            raise fs.Failure("Boom")

    assert fs.run(one_function({}, {"process": flaky}, asynchronous=True)).duration == 2.5


def test_faults_strike_a_process():
    assert durations(pooled([0, 0], fields={"faults": [fs.Slowdown("Query", factor=2)]})) == [6, 12]
    assert durations(pooled([0], fields={"faults": [fs.Outage("Query", duration=5, hang=True)]})) == [8]
    assert errors(pooled([0, 9], fields={"faults": [fs.Outage("Query", duration=5, error="Down")]})) == ["Down", ""]
    lost = {"workers": {"Query": 1}, "faults": [fs.WorkerLoss("Query", start=1, duration=1)]}
    assert durations(pooled([0, 2], fields=lost, Timeout=9)) == [9, 3]


@pytest.mark.parametrize("until", [None, 3])
def test_a_process_that_never_ends_does_not_hold_up_the_run(until):
    def stuck(call):
        yield call.env.event()

    results = simulate(
        fs.Scenario(flow(task("Work", Timeout=5)), activities={"Work": {"process": stuck}}), 2, until=until
    )
    assert rows(results.attempts, "outcome work_ended") == [("Running" if until else "TimedOut", None)] * 2


def test_a_pool_of_connections_is_an_m_m_c_queue_whatever_the_number_of_jobs():
    def drawn(call):
        with call.world.db.request() as turn:
            yield turn
            yield call.env.timeout(call.rng.exponential(1))

    scenario = pooled(fs.poisson(rate=1), {"process": drawn}, connections=2)
    one, two = (simulate(scenario, 5000, replications=2, jobs=jobs).executions for jobs in (1, 2))
    assert one.equals(two)
    assert one["duration"].mean() == pytest.approx(4 / 3, rel=0.08)  # by Erlang C


def test_a_comparison_is_paired():
    def drawn(call):
        yield call.env.timeout(call.rng.exponential(1))

    scenario = fs.Scenario(flow(task("Work")), activities={"Work": {"process": drawn}})
    doubled = scenario.vary({"activities.Work.scale": 2})
    assert durations(doubled, 20) == pytest.approx([2 * each for each in durations(scenario, 20)])


@pytest.mark.parametrize("world", [None, lambda env: []])
def test_state_that_is_kept_elsewhere_is_refused_with_the_remedy(world):
    calls = []

    def remembering(call):
        calls.append(1)
        yield call.env.timeout(len(calls))

    scenario = fs.Scenario(
        flow(task("Work")), activities={"Work": {"process": remembering}}, arrivals=[0, 1], world=world
    )
    with pytest.raises(fs.RebuildError, match=r"'Work'.*call\.world"):
        simulate(scenario)


def test_slips_are_named():
    with pytest.raises(fs.ScenarioError, match="activities.Work.process: must be a generator function"):
        fs.run(flow(task("Work")), activities={"Work": {"process": lambda call: {}}})
    with pytest.raises(fs.ScenarioError, match="world: is needed for call.world"):
        fs.run(pooled().replace(world=None))
    with pytest.raises(fs.ScenarioError, match="give only one of returns and process"):
        fs.Activity(process=query, returns={})


def test_a_retry_of_a_process_may_be_as_slow_as_its_first_attempt():
    def drawn(call):
        yield call.env.timeout(call.rng.uniform(0, 2.5))

    scenario = fs.Scenario(flow(task("Work", Timeout=2, Retry=retry(3))), activities={"Work": {"process": drawn}})
    summary = simulate(scenario, 2000).summary()
    assert summary.loc["success_rate", "estimate"] == pytest.approx(1 - 0.2**4, abs=0.004)
    assert summary.other_end.loc["success_rate", "estimate"] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(("stops", "verdict"), [(False, "not met"), (True, "met")])
def test_a_queue_in_the_world_must_recover_from_a_hang(stops, verdict):
    # Ten connections are 60% busy. Retries would ask 240% of them, unless late work leaves the queue.
    mock = {"persistence": 0, "stops_when_abandoned": stops, "scale": 1}
    scenario = pooled(fs.constant(rate=2), mock, connections=10, Timeout=30, Retry=retry(3))
    scenario = scenario.vary({"states.Query.Timeout": 5} if not stops else {"states.Query.Retry": retry(1)})
    assert fs.assess(scenario, 2000, target=0.9, progress=False).verdict == verdict


def test_the_failure_of_a_process_that_nobody_awaits_any_more_is_no_bug():
    def inner(env):
        yield env.timeout(5)
        raise fs.Failure("Late")

    def outer(call):
        yield call.env.process(inner(call.env))

    assert errors(one_function({"timeout": 3}, {"process": outer}, [0, 10])) == ["FC.Unknown"] * 2
