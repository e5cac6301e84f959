"""What a history does not tell of an attempt's effect must not pass for none."""

import pandas as pd
import pytest
from histories.support import one_task, retried

import fdlsim as fs
from fdlsim.testing import at_most_once, before, compensated


def execution(*attempts, **columns):
    table = pd.DataFrame(attempts, columns=["state", "started", "ended", "outcome"])
    return fs.read_history(table.assign(execution="e", **columns)).execution(0)


def test_an_unknown_effect_is_counted_only_as_asked():
    history = fs.read_history(retried())
    for each in (history.execution(0), fs.read_history(history.attempts).execution(0)):
        with pytest.raises(fs.ScenarioError, match="whether 1 of the 2 attempts of 'Work' took effect"):
            each.effects("Work")
        assert (each.effects("Work", unknown=False), each.effects("Work", unknown=True)) == (1, 2)
        assert each.effects("Work", key=lambda call: call.attempt, unknown=True) == {1: 1, 2: 1}


def test_an_effect_is_known_if_the_table_gives_it_or_the_attempt_never_started():
    assert execution(("A", 0, 3, "timeout"), ("A", 5, 6, "ok"), took_effect=[False, True]).effects("A") == 1
    assert execution(("A", None, 3, "timeout"), ("A", 5, 6, "ok"), scheduled=[0, 5]).effects("A") == 1


def test_invariants_assume_the_worst():
    with pytest.raises(AssertionError, match="'Work' may have taken effect 2 times"):
        at_most_once("Work")(fs.read_history(retried()).execution(0))
    undone = execution(("Charge", 0, 3, "timeout"), ("Refund", 3, 4, "ok"), ("Tell", 4, 5, "error"))
    at_most_once("Charge")(undone)  # one attempt cannot be two effects
    with pytest.raises(AssertionError, match="'Charge' may have taken effect at any time from 0 s"):
        compensated("Charge", "Refund")(undone)
    with pytest.raises(AssertionError, match="before 'Charge' had"):
        before("Charge", "Refund")(undone)
    with pytest.raises(AssertionError, match="'Charge' may have taken effect"):
        before("Refund", "Charge")(undone)


def test_a_bad_name_or_key_is_a_scenario_error():
    ran = fs.run(fs.Scenario(one_task(), activities={"Work": {}}))
    for ask in (ran.effects, ran.visits, ran.calls):
        with pytest.raises(fs.ScenarioError, match="Did you mean 'Work'"):
            ask("Wrok")
    for key in ("absent", "a[["):
        with pytest.raises(fs.ScenarioError, match="has no field"):
            ran.effects("Work", key=key)
