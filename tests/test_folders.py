"""A folder of tables or histories holds one run, whole, beside whatever else its owner keeps there."""

import itertools
import json
from pathlib import Path

import pytest
from building import flow, task

import fdlsim as fs

TABLES = ["attempts", "events", "executions", "spans", "states"]


def simulated(n):
    return fs.simulate(fs.Scenario(flow(task("Pay")), activities={"Pay": {"duration": n}}), n)


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


def manifest(folder):
    return json.loads((folder / ".fdlsim.json").read_bytes())


def export(results, folder):
    results.export(folder)


def write_history(results, folder):
    fs.write_history(results, folder, overwrite=True)


@pytest.mark.parametrize(
    ("options", "names"),
    [({"format": "parquet"}, [f"{name}.parquet" for name in TABLES]), ({"tables": ["attempts"]}, ["attempts.csv"])],
)
def test_no_table_of_an_earlier_export_is_left(tmp_path, options, names):
    (tmp_path / "mine.csv").write_text("mine")
    simulated(3).export(tmp_path)
    simulated(2).export(tmp_path, **options)
    assert contents(tmp_path).keys() == {*names, "mine.csv", ".fdlsim.json"}
    assert (manifest(tmp_path)["format"], sorted(manifest(tmp_path)["files"])) == (1, names)


def test_no_execution_of_an_earlier_history_is_left(tmp_path):
    fs.write_history(simulated(3), tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    write_history(simulated(1), tmp_path)
    assert contents(tmp_path).keys() == {"execution-0.json", "notes.txt", ".fdlsim.json"}
    assert json.loads((tmp_path / "execution-0.json").read_bytes())["FdlsimFormat"] == 1


def test_a_users_table_is_replaced_only_on_request_and_is_never_removed(tmp_path):
    (tmp_path / "attempts.csv").write_text("mine")
    with pytest.raises(fs.FdlsimError, match="overwrite=True"):
        simulated(1).export(tmp_path)
    with pytest.raises(fs.FdlsimError, match="would be mixed"):
        simulated(1).export(tmp_path, "parquet", overwrite=True)
    assert contents(tmp_path) == {"attempts.csv": b"mine"}
    simulated(1).export(tmp_path, overwrite=True)
    assert len(fs.read_history(tmp_path)) == 1


def test_histories_do_not_take_the_place_of_tables(tmp_path):
    simulated(1).export(tmp_path)
    with pytest.raises(fs.FdlsimError, match="holds the tables"):
        write_history(simulated(1), tmp_path)


@pytest.mark.parametrize("write", [export, write_history])
@pytest.mark.parametrize("method", ["write_bytes", "rename"])
def test_ctrl_c_at_any_step_leaves_the_earlier_run(tmp_path, monkeypatch, write, method):
    write(simulated(3), tmp_path)
    before, results, original = contents(tmp_path), simulated(2), getattr(Path, method)

    def interrupted_after(steps):
        calls = itertools.count()

        def step(*arguments):
            original(*arguments)
            if next(calls) == steps:
                raise KeyboardInterrupt

        monkeypatch.setattr(Path, method, step)
        try:
            write(results, tmp_path)
        except KeyboardInterrupt:
            return True
        return False

    steps = 0
    while interrupted_after(steps):
        assert contents(tmp_path) == before
        steps += 1
    assert steps >= 3
    assert len(fs.read_history(tmp_path)) == 2


def test_a_failed_export_makes_no_folder(tmp_path):
    with pytest.raises(fs.ScenarioError, match="Did you mean 'events'"):
        simulated(1).export(tmp_path / "new", tables=["attempts", "evnts"])
    assert not contents(tmp_path)
