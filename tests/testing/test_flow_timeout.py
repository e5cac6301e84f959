"""The flow's own timeout, as something that a task can run into."""

import pytest
from fdl.support import machine, retry, step, stepped, task
from testing.bugs import TIMEOUT, scenario
from testing.test_space import EXPIRIES, single_faults

import fdlsim as fs
from fdlsim.testing import Coverage, Faults, JustInTime, Outlasts, always_ends, ends_within, explore, reproduce, search

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")

OUTLASTING = [Outlasts("A"), Outlasts("A", took_effect=True), Outlasts("A", took_effect=True, late=86400)]
IN_TIME = JustInTime("A")
CALLBACK = {"TaskMode": "WaitForCustomCallback"}


@pytest.mark.parametrize("finder", [explore, search])
@pytest.mark.parametrize("invariant", [always_ends, ends_within(7)])
def test_tasks_with_no_timeout_can_outlast_the_flow(finder, invariant):
    slow = {"duration": fs.lognormal(median=3, sigma=1)}
    subject = scenario(stepped(step("task", "A"), step("task", "B"), timeoutSeconds=10), A=slow, B=slow)
    report = finder(subject, invariant)
    assert (len(report.counterexample.faults), report.counterexample.duration) == (1, pytest.approx(10))
    names = {}
    exec(report.test, names)
    with pytest.raises(AssertionError):
        names[f"test_{invariant.__name__}_counterexample"](subject)


@pytest.mark.parametrize(
    ("limit", "attributes", "mock", "faults", "expected"),
    [
        (10, {}, {}, {}, [*OUTLASTING, IN_TIME]),
        (10, {"Timeout": 20}, {}, {}, [*OUTLASTING, IN_TIME]),
        (10, {"Timeout": 10}, {}, {}, [*OUTLASTING, IN_TIME]),
        (10, {"Timeout": 5}, {}, {}, [*EXPIRIES, IN_TIME]),
        (10, {}, {"killed_after": 5}, {}, [IN_TIME]),
        (10, {"Timeout": 20}, {"killed_after": 5}, {}, [IN_TIME]),
        (10, CALLBACK, {"killed_after": 5}, {}, [*OUTLASTING[:2], IN_TIME]),
        (10, {}, {"timeouts": {"heartbeat": 3}}, {}, [*EXPIRIES, IN_TIME]),
        (10, {}, {"timeouts": {"heartbeat": 3}, "heartbeat_every": 1}, {}, [*EXPIRIES, *OUTLASTING, IN_TIME]),
        (10, {}, {}, {"outlasts": False}, []),
        (10, {}, {}, {"timeouts": False}, []),
        (10, {}, {}, {"timeouts": False, "outlasts": True, "late": 0, "slow": False}, OUTLASTING[:2]),
        (10, {}, {}, {"no_effect": True}, [OUTLASTING[0], IN_TIME]),
        (None, {}, {}, {}, []),
    ],
)
def test_what_is_tried(limit, attributes, mock, faults, expected):
    subject = scenario(machine(task("A", **attributes), **{"Timeout": limit} if limit else {}), A=mock)
    assert single_faults(subject, faults=Faults(errors=[], **faults)) == expected


@pytest.mark.parametrize(
    ("twist", "mock", "status", "landed"),
    [
        (OUTLASTING[0], {}, "TimedOut", None),
        (OUTLASTING[1], {}, "TimedOut", 3),
        (OUTLASTING[1], {"timeouts": {"heartbeat": 3}, "heartbeat_every": 1}, "TimedOut", 10),
        (OUTLASTING[2], {}, "TimedOut", 86410),
        (OUTLASTING[2], {"killed_after": 30}, "TimedOut", 31),
        (IN_TIME, {}, "Succeeded", 10),
        (IN_TIME, {"callback_delay": 1}, "Succeeded", 3),
    ],
)
def test_what_it_does_to_a_task_that_starts_after_a_second(twist, mock, status, landed):
    execution = reproduce(scenario(machine(task("Z"), task("A"), Timeout=10), A={"duration": 2, **mock}), twist)
    (call,) = execution.calls("A")
    assert (execution.status, execution.duration, call.work_ended if call.took_effect else None) == (status, 10, landed)


@pytest.mark.parametrize("faults", [True, Faults(outlasts=False)])
def test_shorter_timeouts_reach_the_flows_only_by_adding_up(faults):
    # The attempts start at 0, 6 and 12 s, so only the third can be open at 14 s.
    subject = scenario(machine(task("A", Timeout=5, Retry=[retry(TIMEOUT)]), Timeout=14))
    explore(subject, always_ends, max_faults=2, faults=faults).assert_holds()
    assert len(explore(subject, always_ends, max_faults=3, faults=faults).counterexample.faults) == 3


def test_an_express_flow_has_a_limit_without_declaring_one():
    flow = fs.loads(machine(task("A")))
    assert explore(fs.Scenario(flow, activities={"A": {}}), always_ends)
    found = explore(fs.Scenario(flow.with_mode("Express"), activities={"A": {}}), always_ends).counterexample
    assert (found.twists, found.duration) == ((Outlasts("A"),), 300)


def test_there_must_be_a_timeout_to_outlast():
    with pytest.raises(fs.ScenarioError, match="declares no timeout"):
        reproduce(scenario(machine(task("A"))), Outlasts("A"))


@pytest.mark.parametrize("run", [fs.run, lambda subject: fs.simulate(subject, 1)])
@pytest.mark.parametrize(("own", "seconds", "hits"), [(None, 1, [0]), (None, 11, [1]), (5, 11, [])])
def test_it_is_a_row_of_coverage_where_it_can_be_reached(run, own, seconds, hits):
    coverage = Coverage(run(scenario(machine(task("A", Timeout=own), Timeout=10), A={"duration": seconds})))
    assert [target.hits for target in coverage.targets if target.text == "the flow's timeout"] == hits
