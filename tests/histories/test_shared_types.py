"""Simulated and recorded executions hand out the same visits and attempts."""

import pandas as pd
import pytest
from building import flow, task
from views.sketches import scenario

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


@pytest.fixture(params=["simulated", "recorded"])
def execution(request, tmp_path):
    mocks = {"A": fs.Activity(duration=2, returns={"paid": True})}
    simulated = fs.run(scenario(flow(task("A")), mocks, input={"id": 1}))
    if request.param == "simulated":
        return simulated
    fs.write_history(simulated, tmp_path / "one.json")
    return fs.read_history(tmp_path / "one.json").execution(0)


def test_payloads_are_handed_out_as_copies(execution):
    execution.visits()[0].input["id"] = 2
    execution.calls()[0].result.clear()
    assert execution.visits()[0].input == {"id": 1}
    assert execution.calls()[0].result


def test_an_attempt_compares_unpacks_and_tabulates_by_its_fields(execution):
    (call,) = execution.calls()
    assert isinstance(call, fs.CallRecord)
    assert call == execution.calls()[0] != call._replace(attempt=2)
    state, item, *_ = call
    assert (state, item, call[2:4], call.scheduled, call.ended) == ("A", (), (1, 1), 0, 2)
    assert list(pd.DataFrame([call])) == list(call._asdict()) == list(fs.CallRecord._fields)


def test_unfinished_visits_are_equal_though_they_have_no_end():
    running = fs.simulate(scenario(flow(task("A")), {"A": 9}), 1, until=4).execution(0)
    assert running.visits() == running.visits()
