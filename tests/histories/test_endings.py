"""What a table of attempts does not say: how an execution ended, and perhaps how an attempt did."""

from pathlib import Path

import pandas as pd
import pytest
from building import catch, each, flow, parallel, retry, state, task, wait

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

DONE, FAIL = state("Succeed", "Done"), state("Fail", "Cancelled", Code="No")
EITHER = state("Choice", "Which", Branches=[{"Condition": "$Input.n > 5", "Next": "Done"}], Default="Cancelled")


def table(*rows):
    """Return one execution's attempts, a second each. One that is marked with ! failed."""
    outcomes = ["Failed" if row.endswith("!") else "Succeeded" for row in rows]
    times = {"started": range(len(rows)), "ended": range(1, len(rows) + 1)}
    return pd.DataFrame({"execution": 1, "state": [row.strip("!") for row in rows], "outcome": outcomes, **times})


@pytest.mark.parametrize(
    ("states", "rows", "status"),
    [
        ([task("A", Catch=catch("Undo")), DONE, task("Undo"), FAIL], ["A!", "Undo"], "Failed"),
        ([task("A", Catch=catch("Undo")), DONE, task("Undo"), FAIL], ["A"], "Succeeded"),
        ([task("A", Catch=catch("Done")), DONE], ["A!"], "Succeeded"),
        ([parallel("Both", [task("A")], [task("B")])], ["A", "B"], "Succeeded"),
        ([parallel("Both", [task("A")], [task("B")])], ["A", "B!"], "Failed"),
        ([parallel("Both", [task("A")], [task("B")])], ["A!", "B"], None),
        (
            [each("All", task("A"), ToleratedFailureCount=1, ProcessorConfig={"ExecutionMode": "Standard"})],
            ["A!"],
            None,
        ),
        ([task("A"), EITHER, DONE, FAIL], ["A"], None),
        ([task("A"), task("NotLogged")], ["A"], None),
        ([task("A", Retry=retry(1))], ["A!"], None),
        ([task("A"), wait("Nap", 5)], ["A"], None),
        ([wait("Nap", 5), task("A")], ["A"], None),
    ],
)
def test_the_flow_gives_the_ending_only_where_there_can_be_no_other(states, rows, status):
    history = fs.read_history(table(*rows), flow(*states))
    assert (history.execution(0).status if history.has_endings else None) == status


def test_the_attempts_of_a_saga_give_the_endings_that_were_simulated():
    orders = fs.load_scenario(Path(__file__).parents[2] / "flows/order.scenario.yaml")
    results = fs.simulate(orders.vary({"activities.Ship.errors": {"Lost": 0.3}}), 200)
    history = fs.read_history(results.attempts, orders.flow)
    assert history.has_endings
    for column in ("status", "end_state"):
        assert list(history.executions[column]) == list(results.executions[column])


def test_without_outcomes_an_attempt_that_reaches_its_timeout_is_ambiguous():
    charge = flow(task("Charge", Timeout=20))
    quick, slow = (pd.DataFrame({"state": "Charge", "duration_ms": [900, last]}) for last in (19_000, 20_000))
    assert len(fs.read_history(quick, charge)) == 2
    assert fs.read_history(slow.assign(error=[None, "FnF.TaskTimeout"]), charge).execution(1).status == "Failed"
    with pytest.raises(fs.HistoryError, match=r"took 20 s, and its timeout is 20 s.*no outcome column"):
        fs.fit(charge, fs.read_history(slow))


def test_the_calls_of_one_task_have_a_success_rate_without_a_flow(tmp_path):
    (tmp_path / "calls.csv").write_text("state,started,ended,outcome\nA,0,1,ok\nA,2,3,ok\nA,4,5,ok\nA,6,7,failed\n")
    assert fs.read_history(tmp_path / "calls.csv").summary()["estimate"]["success_rate"] == 0.75
