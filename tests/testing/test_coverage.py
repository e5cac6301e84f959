import pytest
from fdl.support import choice, machine, retry, step, stepped, task
from testing.bugs import BUGS, FAILED, OK, caught, scenario

import fdlsim as fs
from fdlsim.testing import Coverage

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")

FLOW = machine(
    choice("C", "A", Ok="$Input.free"),
    task("A", Timeout=5, Retry=[retry("X"), retry(times=2)], Catch=caught("Ok", "Y") + caught("Failed"), Next="Ok"),
    OK,
    FAILED,
)
HANGS = scenario(FLOW, {"free": False}, A={"duration": 9})


@pytest.mark.parametrize("source", [lambda: [fs.run(HANGS), fs.run(HANGS)], lambda: fs.simulate(HANGS, 2)])
def test_executions_and_results_count_alike(source):
    coverage = Coverage(source())
    assert coverage.table[["state", "kind", "index", "hits"]].to_numpy().tolist() == [
        ["C", "state", -1, 2],
        ["C", "choice", 0, 0],
        ["C", "choice", 1, 2],
        ["A", "state", -1, 2],
        ["A", "retry", 0, 0],
        ["A", "retry", 1, 4],
        ["A", "catch", 0, 0],
        ["A", "catch", 1, 2],
        ["A", "timeout", -1, 6],
        ["Ok", "state", -1, 0],
        ["Failed", "state", -1, 2],
    ]
    assert (coverage.runs, coverage.share, len(coverage.missed)) == (2, 7 / 11, 4)
    assert repr(coverage).startswith("2 executions reached 7 of the 11 parts of f (63.6%).")
    assert "the Retry of X in 'A'" in repr(coverage)


def test_an_option_whose_steps_fail_was_reached():
    flow = fs.loads(stepped(step("choice", "c", choices=[{"condition": "true", "steps": [step("fail", "f")]}])))
    assert [target.text for target in Coverage(fs.run(flow)).missed] == ["the default of 'c'"]


@pytest.mark.parametrize("run", [fs.run, lambda subject: fs.simulate(subject, 1)])
def test_child_flows_count_too(run):
    missed = Coverage(run(BUGS["parent_retries_a_child_that_charged"].build(True))).missed
    assert [target[:3] for target in missed] == [("payment", "Receipt", "retry")]


def test_runs_of_another_flow_are_refused():
    with pytest.raises(ValueError, match="cannot count a run of"):
        Coverage([fs.run(HANGS), fs.run(fs.loads(machine(OK)))])
