"""Which branch or iteration a visit ran in, as the journal's labels tell it."""

import pytest
from building import flow, parallel, retry, task
from views.sketches import each, scenario, step, steps

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

NESTED = flow(parallel("P", [each("M", 2, task("A"))], [parallel("Q", [task("B")], [task("C")])]), task("D"))
PARENTS = {
    ("P", ()): None,
    ("M", ()): ("P", "BRANCH", (), 0),
    ("A", (0,)): ("M", "ITERATION", (0,), 0),
    ("A", (1,)): ("M", "ITERATION", (1,), 0),
    ("Q", ()): ("P", "BRANCH", (), 1),
    ("B", ()): ("Q", "BRANCH", (), 0),
    ("C", ()): ("Q", "BRANCH", (), 1),
    ("D", ()): None,
}


def simulated(definition, mocks):
    return fs.simulate(scenario(definition, mocks), 1)


def parents(results):
    record, found = results.record, {}
    for site in record.visits()["site"]:
        label = record.labels[site]
        lane = label.parent
        found[label.state, label.item] = lane and (lane.parent.state, lane.kind.name, lane.item, lane.branch)
    return found


def tables(results):
    return [results.executions, results.states, results.attempts]


def test_events_tell_the_parents_without_a_flow(tmp_path):
    results = simulated(NESTED, {"*": 1})
    fs.write_history(results, tmp_path / "one.json")
    assert parents(fs.read_history(tmp_path / "one.json")) == parents(results) == PARENTS


def test_a_flow_tells_the_parents_of_a_tables_visits():
    assert parents(fs.read_history(tables(simulated(NESTED, {"*": 1})), NESTED)) == PARENTS


def test_times_alone_put_visits_that_overlap_in_different_branches():
    results = simulated(flow(parallel("P", [task("A"), task("B")], [task("C")])), {"A": 1, "B": 1, "C": 3})
    found = parents(fs.read_history(tables(results)))
    assert found["A", ()] == found["B", ()] == ("P", "BRANCH", (), 0)
    assert found["C", ()] == ("P", "BRANCH", (), 1)


def test_a_retried_container_runs_its_branches_afresh_in_a_table_too():
    definition = flow(parallel("P", [task("Slow")], [task("Flaky")], Retry=retry(1, 4)))
    results = simulated(definition, {"Slow": 10, "Flaky": [fs.Activity(duration=2, error="Busy"), fs.Activity()]})
    read = fs.read_history([*tables(results), results.spans], definition)
    expected = {"Flaky": 2, "P": 4, "Slow": 10}
    assert fs.critical_path(read.execution(0))["total"].to_dict() == expected


def test_steps_that_share_a_name_are_written_in_their_own_branches(tmp_path):
    branches = [{"steps": [step("same"), step("left")]}, {"steps": [step("right"), step("same")]}]
    definition = steps({"type": "parallel", "name": "fork", "branches": branches})
    fs.write_history(simulated(definition, {"same": 3, "left": 5, "right": 1}), tmp_path / "one.json")
    read = fs.read_history(tmp_path / "one.json")
    assert read.spans[["branch", "ended"]].to_numpy().tolist() == [[0, 8], [1, 4]]
    assert fs.critical_path(read.execution(0))["total"].to_dict() == {"same": 3, "left": 5}
