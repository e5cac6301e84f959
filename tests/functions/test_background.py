"""Other flows that share a scenario's capacity."""

import pytest
from building import flow, retry, rows, simulate, state, task
from functions.calling import calling

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

THROTTLED = "FC.ResourceThrottled"


def batch(arrivals, mock=None, **attributes):
    # Its task has the same name as the own flow's, and a mock of its own.
    tested = flow(calling("Work", "fn", **attributes), name="batch")
    return fs.Scenario(
        tested, activities={"Work": {"duration": 10, "returns": {"batch": 1}} | (mock or {})}, arrivals=arrivals
    )


def beside(*background, arrivals=(0, 5, 20), **fields):
    given = {"activities": {"Work": {"duration": 1}}, "functions": {"fn": {"concurrency": 1}}} | fields
    return fs.Scenario(flow(calling("Work", "fn")), arrivals=arrivals, background=background, **given)


def test_background_executions_have_rows_and_are_not_arrivals():
    results = simulate(beside(batch([2])))
    assert rows(results.executions, "execution flow started ended error background") == [
        (0, "tested", 0, 1, None, False),
        (1, "tested", 5, 5, THROTTLED, False),
        (2, "tested", 20, 21, None, False),
        (3, "batch", 2, 12, None, True),
    ]
    assert (len(results), len(results.attempts), len(results.own.attempts)) == (3, 4, 3)
    assert results.summary().loc["success_rate", "estimate"] == pytest.approx(2 / 3)


def test_any_execution_can_be_opened_children_included():
    child = flow(task("Leaf"), name="child")
    start = state(
        "Task", "Start", Action="FNF:StartExecution", TaskMode="WaitForSystemCallback", Parameters={"resourceArn": "c"}
    )
    parent = fs.Scenario(flow(start, name="parent"), activities={"Start": {"flow": child}, "Leaf": {}}, arrivals=[1, 3])
    results = simulate(beside(batch([2]), parent), replications=2)
    assert rows(results.executions.query("replication == 1"), "execution flow parent")[3:] == [
        (3, "batch", None),
        (4, "parent", None),
        (5, "parent", None),
        (6, "child", 4),
        (7, "child", 5),
    ]
    assert results.execution(3, 1).output == {"Body": {"batch": 1}}
    assert [each.number for each in results.execution(5, 1).children] == [7]
    assert rows(results.execution(7, 1).attempts, "execution state") == [(7, "Leaf")]
    assert results.execution(1).error == THROTTLED


def test_they_share_workers_and_rate_limits_and_meet_the_faults():
    pooled = beside(batch([2]), functions={}, workers={"Work": 1}, faults=[fs.Slowdown("Work", factor=2, duration=3)])
    assert simulate(pooled).executions["ended"].tolist() == [2, 23, 24, 22]
    limited = beside(
        batch([2], {"rate_limit": "api"}),
        functions={},
        activities={"Work": {"rate_limit": "api"}},
        rate_limits={"api": {"calls": 2, "per": 20}},
    )
    assert rows(simulate(limited).executions, "error") == [(None,), ("HTTP.429",), (None,), (None,)]


def test_endless_background_arrivals_stop_with_the_own_flow_or_the_horizon():
    scenario = beside(batch(fs.constant(rate=1)), functions={}, arrivals=[0, 2500.5])
    assert simulate(scenario).executions.query("background")["started"].tolist() == list(range(2502))
    assert rows(simulate(scenario, until=2).executions.query("background"), "status") == [("Running",)] * 2


def test_the_own_flows_draws_are_the_same_with_or_without_neighbours():
    own = {
        "activities": {"Work": {"duration": fs.exponential(mean=1)}},
        "functions": {},
        "arrivals": fs.poisson(rate=1),
    }
    alone, together = (
        simulate(beside(*others, **own), 50).own.executions for others in ([], [batch(fs.poisson(rate=1))])
    )
    assert alone.equals(together)


def test_a_verdict_is_about_the_own_flow_through_the_batch():
    nightly = batch(fs.bursts(size=3, start=601.5), {"duration": 300})
    scenario = beside(nightly, arrivals=fs.constant(rate=0.5), functions={"fn": {"concurrency": 3}})
    # The batch has all three instances for 300 s, so 150 arrivals are throttled.
    assert (simulate(scenario, until=1000).own.executions["error"] == THROTTLED).sum() == pytest.approx(150, abs=1)
    options = {"target": 0.99, "until": 1000, "progress": False}
    assert fs.assess(scenario, **options).verdict == "not met"
    assert fs.assess(scenario.vary({"functions.fn.concurrency": 4}), **options).verdict == "met"
    assert fs.assess(scenario.vary({"background[0].arrivals.size": 2}), **options).verdict == "met"
    assert "before the burst" in simulate(scenario, 100).unmet[0]


def test_what_a_neighbour_leaves_unstated_or_makes_up_counts_too():
    slow = batch(fs.poisson(rate=0.2), {"duration": fs.exponential(mean=2)}, Timeout=2, Retry=retry(2))
    scenario = beside(slow, arrivals=fs.poisson(rate=0.2), functions={"fn": {"concurrency": 2}})
    assert any("background[0].activities.Work.persistence" in note for note in simulate(scenario, 300).summary().notes)
    made_up = beside(batch([2], {"placeholder": True}))
    assert "placeholder" in fs.assess(made_up, target=0.5, progress=False).statement


def test_a_scenario_file_names_its_neighbours_and_can_be_saved(tmp_path):
    (tmp_path / "night").mkdir()
    batch([2]).save(tmp_path / "night" / "batch.yaml")
    beside().save(tmp_path / "own.yaml")
    text = (tmp_path / "own.yaml").read_text().replace("background: []", "background: [night/batch.yaml]")
    (tmp_path / "own.yaml").write_text(text)
    loaded = fs.load_scenario(tmp_path / "own.yaml")
    loaded.save(tmp_path / "again.yaml")
    assert loaded == beside(batch([2])) == fs.load_scenario(tmp_path / "again.yaml")
    (tmp_path / "own.yaml").write_text(text.replace("night/batch", "own"))
    with pytest.raises(fs.ScenarioError, match=r"own.yaml:\d+:\d+: background\[0\]: a background flow cannot have"):
        fs.load_scenario(tmp_path / "own.yaml")


def test_property_tests_leave_the_neighbours_out():
    scenario = beside(batch([2], {"task_list": "night"}), workers={"night": 1}, faults=[fs.WorkerLoss("night")])
    assert fs.run(scenario.alone()).succeeded
    assert fs.testing.explore(scenario, fs.testing.no_expression_error).runs


def test_bad_neighbours_are_named():
    with pytest.raises(fs.ScenarioError, match=r"background\[0\].arrivals: is required"):
        beside(batch(None))
    with pytest.raises(fs.ScenarioError, match="arrivals: is required beside background"):
        beside(batch([2]), arrivals=None)
    with pytest.raises(fs.ScenarioError, match=r"background\[0\].activities.Wrok.duration: the flow has no task"):
        beside(batch([2])).vary({"background[0].activities.Wrok.duration": 1})
