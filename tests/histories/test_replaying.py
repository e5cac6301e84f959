import json

import pytest
from click.testing import CliRunner
from histories.support import one_task, retried, rows, said, simulated

import fdlsim as fs
from fdlsim.cli import main

TIMES = ("scheduled", "started", "ended")


def mocked(duration, **more):
    return fs.Scenario(one_task(3, 1), activities={"Work": {"duration": duration, **more}})


def test_the_record_is_reproduced_with_its_queueing_and_overhead():
    replayed = fs.replay(one_task(3, 1), [retried(), retried(10)])
    assert replayed.executions["ended"].tolist() == pytest.approx([6.26, 16.26])
    # The overhead after the last state is spent before it, so its attempts come 0.06 s late.
    assert replayed.attempts[list(TIMES)][:2].to_numpy().ravel() - 0.06 == pytest.approx([0.1, 0.6, 3.1, 5.1, 5.2, 6.2])
    assert (replayed.execution(1).input, replayed.execution(1).output) == ({"id": 10}, {"ok": True})


def test_an_attempt_that_was_cut_off_goes_on_and_gives_the_recorded_result():
    replayed = fs.replay(mocked(1), retried(), {"states.Work.Timeout": 10, "activities.Work.duration": 4})
    assert rows(replayed.attempts, "outcome", "source") == [("Succeeded", "extended")]
    assert rows(replayed.changes, "recorded_duration", "duration", "drawn") == [(6.26, pytest.approx(4.66), True)]
    assert replayed.execution(0).output == {"ok": True}


def test_only_attempts_that_the_record_lacks_are_drawn():
    history = simulated(one_task(), 1, duration=2.5)
    replayed = fs.replay(mocked(0.5), history, {"states.Work.Timeout": 1})
    assert rows(replayed.attempts, *TIMES, "source") == [(0, 0, 1, "recorded"), (3, 3, 3.5, "drawn")]


def test_a_drawn_retry_follows_the_recorded_first_attempt():
    history = simulated(one_task(), 20, duration=2.5)
    replayed = fs.replay(mocked(fs.uniform(0, 1), persistence=1), history, {"states.Work.Timeout": 2})
    assert replayed.attempts["outcome"].tolist() == ["TimedOut"] * 40


def test_cut_off_attempts_are_drawn_from_beyond_the_cut():
    table = simulated(one_task(1), 3000, duration=fs.exponential(1)).attempts.drop(columns="work_ended")
    replayed = fs.replay(one_task(2), table)
    assert (replayed.attempts["outcome"] == "TimedOut").mean() == pytest.approx(0.1353, abs=0.02)  # e to the -2
    assert ((replayed.attempts["source"] == "extended") == (table["outcome"] == "TimedOut")).all()
    assert said(replayed.notes, "beyond what was observed")


def test_workers_take_the_place_of_recorded_queue_times():
    history = simulated(one_task(), 3, world={"workers": {"Work": 1}, "arrivals": [0, 1, 2]}, duration=4)
    assert fs.replay(one_task(), history).attempts["started"].tolist() == [0, 4, 8]
    assert fs.replay(one_task(), history, {"workers.Work": 2}).attempts["started"].tolist() == [0, 1, 4]


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.json").write_text(json.dumps(one_task(1).definition))
    fs.write_history(simulated(one_task(1), 50, duration=fs.uniform(0, 1.5)), "incident")

    def call(*arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    fitted = call("fit", "one.json", "incident")
    assert fitted.stdout.startswith("The fit passes its back-test: it reproduces its history of 50 executions.\n")
    assert ("too few retries" in fitted.stdout, fitted.stderr) == (True, "")
    replayed = call("replay", "one.fitted.scenario.yaml", "incident", "--set", "states.Work.Timeout=600").stdout
    assert replayed.startswith("Changing Work's timeout from 1 s to 600 s is better in this replay: 50 of 50")
    result = call("replay", "one.fitted.scenario.yaml", "incident/*.json", "--set", "states.Work.Timeout=600", "--json")
    rate = json.loads(result.stdout)["summary"]["success_rate"]
    assert rate["recorded"] < rate["replayed"] == 1
    assert call("replay", "one.json", "absent.json").stderr == "absent.json: there is no such file.\n"


def test_added_faults_strike_the_recorded_attempts_in_their_windows():
    history = simulated(one_task(), 3, world={"arrivals": [0, 10, 20]}, duration=2)
    faults = [fs.Slowdown("Work", factor=3, start=5, duration=10), fs.Outage("Work", error="Down", start=15)]
    replayed = fs.replay(one_task(), history, {"faults": faults})
    expected = [(2, None, "recorded"), (16, None, "struck"), (22, "Down", "struck")]
    assert rows(replayed.attempts, "ended", "error", "source") == expected
    assert said(replayed.notes, "2 more were recorded, but struck")


def test_a_slowdown_strikes_each_attempt_once():
    slow = [fs.Slowdown("Work", factor=2)]
    replayed = fs.replay(mocked(0.5).replace(faults=slow), simulated(one_task(), 1, duration=2))
    assert rows(replayed.attempts, "started", "ended", "source") == [(0, 3, "struck"), (5, 6, "drawn")]
    suffered = simulated(one_task(), 1, world={"faults": slow}, duration=2)
    assert rows(fs.replay(suffered.scenario, suffered).attempts, "ended", "source") == [(4, "recorded")]


@pytest.mark.parametrize("stop", [fs.Stop(after=1, probability=0.3), fs.Stop(after=fs.uniform(0, 4))])
def test_a_simulations_own_stop_does_not_strike_twice(stop):
    scenario = mocked(2).replace(faults=[stop])
    history = fs.simulate(scenario, 200, seed=5, progress=False)
    assert 0 < (history.executions["status"] == "Stopped").sum() < 200
    columns = "status", "duration"
    assert rows(fs.replay(scenario, history).executions, *columns) == rows(history.executions, *columns)


def test_a_simulations_own_stop_strikes_what_now_runs_longer():
    scenario = mocked(2).replace(faults=[fs.Stop(after=4)])
    history = fs.simulate(scenario, 3, progress=False)
    replayed = fs.replay(scenario, history, {"states.Work.Timeout": 1.5})  # it would retry from 3.5 s to 5 s
    assert rows(replayed.executions, "status", "duration") == [("Stopped", 4)] * 3
