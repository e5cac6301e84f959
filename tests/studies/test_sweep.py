import math
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from estimates.queues import mmc_mean, mmc_quantile
from studies.whatif import RETRIES, TIMEOUT, exponential_work, holds, on_time, queue, success

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")


def test_every_figure_agrees_with_its_formula():
    sweep = fs.sweep(exponential_work(), {TIMEOUT: np.arange(1, 3), RETRIES: [0, 2]}, 5000, within=4)
    assert sweep.table[list(sweep.addresses)].to_numpy().tolist() == [[1, 0], [1, 2], [2, 0], [2, 2]]
    for row in sweep.table.to_dict("records"):
        timeout, retries = row[TIMEOUT], row[RETRIES]
        late = math.exp(-timeout)
        attempts = sum(late**k for k in range(retries + 1))
        assert holds(row, "success_rate", success(timeout, retries))
        assert holds(row, "on_time", on_time(timeout, retries, 4))
        assert holds(row, "attempts", attempts)
        # A timed-out attempt works for its timeout and, being memoryless, a second more. It also takes effect.
        assert holds(row, "wasted_work", attempts * late * (timeout + 1))
        assert holds(row, "repeated_effects", attempts - 1)


def test_queues_agree_with_erlang_and_an_overloaded_one_gives_no_latency():
    sweep = fs.sweep(queue(), {"workers.Work": [7, 10, 12]}, 20_000)
    overloaded, *rows = sweep.table.to_dict("records")
    for row in rows:
        workers = row["workers.Work"]
        assert holds(row, "mean", mmc_mean(workers, 8 / workers))
        assert holds(row, "p95", mmc_quantile(0.95, workers, 8 / workers))
    assert (overloaded["stable"], math.isnan(overloaded["p99"])) == (False, True)
    assert any(note.startswith("At workers.Work=7: The backlog") for note in sweep.notes)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"states.Wrok.Timeout": [1]}, "Did you mean 'Work'"),
        ({"states.Work.Timeuot": [1]}, "Timeuot"),
        ({TIMEOUT: [1, 2, -3]}, "-3"),
        ({"input.pollIntervall": [1]}, "Did you mean 'pollInterval'"),
        ({TIMEOUT: 5}, "needs a list"),
        ({TIMEOUT: "25"}, "needs a list"),
        ({TIMEOUT: []}, "from 1 to"),
        ({TIMEOUT: [2, 2]}, "twice"),
        ({}, "give the values"),
        ({TIMEOUT: range(1, 102), "input.pollInterval": range(100)}, "10,100 combinations"),
        ({"activities.Work.errors.A": [0.1, 0.6], "activities.Work.errors.B": [0.1, 0.6]}, "add up to 1.2"),
    ],
)
def test_a_bad_grid_is_refused_before_any_run(values, message):
    calls = []
    scenario = exponential_work(returns=calls.append).replace(input={"pollInterval": 1})
    with pytest.raises(fs.ScenarioError, match=message):
        fs.sweep(scenario, values, 10)
    assert not calls


def test_notes_are_said_once_and_name_a_setting_without_effect():
    scenario = exponential_work(priority=1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        sweep = fs.sweep(scenario, {TIMEOUT: [1, 2, None], "input.unread": [1, 2]}, 300)
    for said in sweep.notes, [str(warning.message) for warning in caught]:
        assert sum("priority has no effect" in note for note in said) == 1
        assert sum("made no difference" in note for note in said) == 1
    assert "input.unread made no difference to any figure." in sweep.notes
    assert sum("Too few executions for p99:" in note for note in sweep.notes) == 1
    assert sweep.table[TIMEOUT].tolist() == [1, 1, 2, 2, None, None]


def test_sizing_a_pool_without_arrivals_is_called_out():
    assert "There are no arrivals" in fs.sweep(exponential_work(), {"workers.Work": [1, 2]}, 10).notes[0]


@pytest.mark.parametrize(("last", "rows"), [(1, []), (3, [1, 2])])
def test_an_interrupted_sweep_hands_back_its_finished_rows(last, rows):
    def work(call):
        if call.input["k"] == last:
            raise KeyboardInterrupt

    sweep = fs.sweep(exponential_work(returns=work), {"input.k": [1, 2, 3, 4]}, 50)
    assert (sweep.table["input.k"].tolist(), sweep.complete) == (rows, False)
    assert f"Interrupted: {len(rows)} of 4" in repr(sweep)


def test_mocks_from_an_interactive_session_give_the_same_on_two_jobs():
    code = """if True:
        import fdlsim as fs
        from studies.whatif import TIMEOUT, exponential_work
        def slow(call): return call.rng.exponential(1)
        scenario, grid = exponential_work().vary({"activities.Work.duration": slow}), {TIMEOUT: [1, 2, 3]}
        for study, options in (fs.sweep, {}), (fs.tune, {"target": 0.9}):
            one, two = (study(scenario, grid, 400, good=lambda t: t.duration < 4, jobs=k, **options) for k in (1, 2))
            assert one.table.equals(two.table) and one.notes == two.notes and len(one.table) == 3
    """
    done = subprocess.run([sys.executable, "-c", code], cwd="tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_dask_cluster_gives_the_same_table():
    distributed = pytest.importorskip("distributed")
    scenario, grid = exponential_work(returns=lambda call: {"attempt": call.attempt}), {TIMEOUT: [1, 2, 3]}
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            table = fs.sweep(scenario, grid, 500).table
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    pd.testing.assert_frame_equal(table, fs.sweep(scenario, grid, 500).table, check_exact=True)


@pytest.mark.parametrize(
    "study",
    [
        lambda **options: fs.compare(exponential_work(), {TIMEOUT: 2}, 50, **options),
        lambda **options: fs.sweep(exponential_work(), {TIMEOUT: [2]}, 50, **options),
        lambda **options: fs.tune(exponential_work(), {TIMEOUT: [2]}, 50, target=0.5, **options),
        lambda **options: fs.advise_timeout(exponential_work(), n=50, **options),
    ],
)
def test_a_study_says_when_success_is_redefined(study):
    note = "Success is as a given function defines it."
    assert note in study(good=lambda table: table.duration < 4).notes
    assert note not in study().notes
