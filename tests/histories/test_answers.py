"""What a history, a fit and a replay say first."""

import math
import warnings

import pandas as pd
import pytest
from building import flow, retry, task

import fdlsim as fs
from fdlsim.views.answers.histories import fit_answer


def world(timeout, seconds, **more):
    """Execution n takes ``seconds[n]``, and arrives at second 100 n."""
    mock = fs.Activity(duration=lambda call: seconds[call.execution])
    arrivals = [100 * number for number in range(len(seconds))]
    return fs.Scenario(flow(task("Work", Timeout=timeout, **more)), activities={"Work": mock}, arrivals=arrivals)


def replay_of(timeout, changed, seconds, until=None, **options):
    history = fs.simulate(world(timeout, seconds), until=until)
    drawing = world(timeout, seconds).vary({"activities.Work.duration": 8})
    return fs.answer(fs.replay(drawing, history, {"states.Work.Timeout": changed}), **options)


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        (10, "is better in this replay: 3 of 3 executions succeed, against 2 in the record."),
        (2, "is worse in this replay: 1 of 3 executions succeed, against 2 in the record."),
        (6, "is no better or worse in this replay: 2 of 3 executions succeed, as in the record."),
    ],
)
def test_a_replay_says_what_changed_and_whether_that_is_better(changed, verdict):
    assert replay_of(5, changed, [1, 3, 8]).headline == f"Changing Work's timeout from 5 s to {changed} s {verdict}"


def test_a_replay_that_loses_only_late_successes_says_so():
    headline = replay_of(5, 2, [1, 3, 8], within=2).headline
    assert headline.endswith("succeed within 2 s, as in the record. But 1 fewer succeed at all.")


def test_what_was_still_running_in_the_record_is_no_gain():
    assert "2 of 2 executions succeed, as in the record" in replay_of(5, 10, [1, 3, 8], until=201).headline


def test_a_replay_that_repeats_work_says_so():
    scenario = world(10, [8], Retry=retry(1)).vary({"activities.Work": [{"duration": 8}, {"duration": 1}]})
    replayed = fs.replay(scenario, fs.simulate(scenario), {"states.Work.Timeout": 2})
    assert fs.answer(replayed).headline.endswith("But tasks repeat their effects more often.")


def test_a_history_leads_with_how_its_executions_ended(tmp_path):
    fs.write_history(fs.simulate(world(5, [1, 3, 8])), tmp_path / "h.json")
    history = fs.read_history(tmp_path / "h.json")
    assert fs.answer(history).headline == "The history has 3 executions: 2 Succeeded, 1 Failed."
    assert fs.answer(history, within=2).headline == "33.3% of 3 executions succeed within 2 s."


def test_effects_that_a_real_history_does_not_tell_are_not_blamed_on_the_change(tmp_path):
    script = [{"duration": 1, "error": "Bad", "took_effect": True}, {"duration": 1}]
    scenario = world(5, [1], Retry=retry(1)).vary({"activities.Work": script})
    fs.write_history(fs.simulate(scenario), tmp_path / "h.json")
    replayed = fs.replay(scenario, tmp_path / "h.json", {"states.Work.Timeout": 6})
    assert fs.answer(replayed).headline.endswith("as in the record.")


TABLE = pd.DataFrame(
    {"execution": [1, 2], "state": "Work", "started": [0, 9], "ended": [1, 14], "outcome": ["ok", "timeout"]}
)


def test_attempts_alone_do_not_say_how_executions_ended():
    history = fs.read_history(TABLE.assign(state=["Work", "Other"]))
    assert str(history).startswith("The history has 2 attempts of 2 tasks, of which 1 succeeded.")
    assert "cannot be judged" in fs.answer(fs.replay(world(10, [1]).flow, history)).headline
    assert history.summary(within=9).loc[["success_rate", "on_time"]].isna().all(axis=None)
    assert "Succeeded" not in str(history.summary())
    with pytest.raises(fs.HistoryError, match="does not tell which executions succeeded"):
        fs.risk(history)


def test_a_back_test_does_not_call_last_attempts_executions():
    both = flow(task("Work", Timeout=5), task("Next"))
    table = pd.concat([TABLE, TABLE[:1].assign(state="Next", started=1, ended=2)])
    figures = [fs.fit(both, fs.read_history(table, given)).back_test.figures for given in (None, both)]
    assert [next(iter(each)) for each in figures] == ["success_rate of last attempts", "success_rate"]


def test_a_replay_has_no_ranges_for_what_it_drew():
    history = fs.simulate(world(5, [1, 3, 8]).alone(), 3)
    same, longer = (fs.replay(history.flow, history, {"states.Work.Timeout": each}).summary() for each in (5, 10))
    assert same["low"]["success_rate"] < 2 / 3
    assert longer[["low", "high"]].isna().all(axis=None)


def test_a_replay_of_an_incident_does_not_draw_from_the_mocks_of_an_ordinary_day(tmp_path):
    usual = fs.Scenario(flow(task("Work", Timeout=10)), activities={"Work": {"duration": fs.exponential(mean=0.5)}})
    slow = usual.vary({"activities.Work.duration": fs.exponential(mean=10)})
    fs.write_history(fs.simulate(slow, 300), tmp_path / "h.json")
    longer = {"states.Work.Timeout": 15}
    rate = fs.replay(usual, tmp_path / "h.json", longer).summary()["estimate"]["success_rate"]
    assert rate == pytest.approx(1 - math.exp(-1.5), abs=0.08)
    stated = fs.replay(usual, tmp_path / "h.json", longer | {"activities.Work.duration": 11})
    assert stated.summary()["estimate"]["success_rate"] == 1


def test_a_guess_is_only_in_the_answer_but_what_may_be_misread_is_a_warning():
    with warnings.catch_warnings(action="error", category=fs.FlowWarning):
        history = fs.read_history(TABLE)
        replayed = fs.replay(world(10, [1]).flow, history)
    assert all("taken to run from its first attempt" in str(each) for each in (history, replayed))
    with pytest.warns(fs.FlowWarning, match="no outcome column"):
        fs.read_history(TABLE.rename(columns={"outcome": "how it went"}))


def test_a_fit_that_misses_its_history_says_so_first():
    fitted = fs.fit(world(5, [1]).flow, fs.simulate(world(5, [1, 1])))
    missed = {"executions": 2, "figures": {"p50": {"history": 1, "fitted": 3, "agrees": False}}}
    assert fit_answer(fitted).headline.startswith("The fit passes")
    assert fit_answer(fitted.replace(back_test=missed)).headline.startswith("The fit fails its back-test")
