"""A folder that results.export wrote reads back as the run that it was."""

import json
import shutil
import tempfile
import warnings
from collections import Counter

import pandas as pd
import pytest
from building import catch, distributed, flow, items, parallel, retry, rows, simulate, state, task
from engine.test_properties import horizons, scenarios, seeded, worlds
from histories.support import FILES, said
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import fdlsim as fs
from fdlsim import swf
from fdlsim.swf import decisions as d

FLAKY = {"duration": fs.exponential(mean=1), "errors": {"Bad": 0.4}}


def assert_reads_back(results, folder, format="csv", flow=None):
    results.export(folder, format)
    with warnings.catch_warnings(action="error", category=fs.FlowWarning):
        history = fs.read_history(folder, flow)
    ours, theirs = history.summary(within=4), results.summary(within=4)
    pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), rtol=1e-9)
    assert list(ours.notes) == [note for note in theirs.notes if not note.startswith("The other end: ")]
    for name in ("executions", "states", "attempts", "events", "spans"):
        assert in_any_order(getattr(history, name)) == in_any_order(getattr(results.own, name))
    return history


def in_any_order(table):
    """What begins in one instant has no order."""
    return Counter(rows(table.round(9), " ".join(table.columns)))


@settings(seeded, max_examples=20, phases=[Phase.generate])  # shrinking would take minutes
@given(worlds() | scenarios(), horizons, st.sampled_from([1, 2]), st.sampled_from(["csv", "parquet"]), st.booleans())
def test_any_run_reads_back(scenario, until, replications, format, with_flow):
    results = simulate(scenario, 6, until=until, replications=replications)
    with tempfile.TemporaryDirectory() as folder:
        assert_reads_back(results, folder, format, scenario.flow if with_flow else None)


def asynchronous():
    parameters = {"resourceArn": "acs:fc:::functions/pay", "invocationType": "Async"}
    return fs.Scenario(
        flow(task("Pay", TaskMode="WaitForCustomCallback", Parameters=parameters, Timeout=4)),
        activities={"Pay": {"duration": 1, "errors": {"Bad": {"probability": 0.5, "took_effect": True}}}},
        functions={"pay": {"cold_start": 0.5, "idle_timeout": 1}},
        arrivals=fs.poisson(1),
    )


def beside_another_flow():
    other = fs.Scenario(flow(task("Refund"), name="other"), activities={"Refund": FLAKY}, arrivals=fs.poisson(3))
    return asynchronous().replace(background=[other])


def in_express_mode():
    definition = flow(distributed("All", task("Work"), InputConstructor=items(2)), mode="Express")
    return fs.Scenario(definition, activities={"Work": FLAKY})


def with_an_end_that_nobody_reaches():
    definition = flow(task("Pay", Catch=catch("Sorry", ["Never"]), End=True), state("Pass", "Sorry"))
    return fs.Scenario(definition, activities={"Pay": FLAKY}, good=["Pay", "Sorry"])


def overloaded():
    mocks = {"Pay": {"duration": 1}}
    return fs.Scenario(flow(task("Pay")), activities=mocks, workers={"Pay": 1}, arrivals=fs.poisson(3))


def decided_in_python():
    def decide(task):
        kinds = [event["eventType"] for event in task.events]
        if "ActivityTaskCompleted" in kinds:
            return [d.complete()]
        return [d.continue_as_new() if kinds.count("ActivityTaskFailed") == 2 else d.schedule("Pay")]

    return fs.Scenario(swf.Decider(decide, activities=["Pay"]), activities={"Pay": FLAKY})


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize(
    "make",
    [
        asynchronous,
        beside_another_flow,
        in_express_mode,
        with_an_end_that_nobody_reaches,
        overloaded,
        decided_in_python,
    ],
)
def test_what_the_tables_do_not_show_reads_back(tmp_path, make, format):
    assert_reads_back(simulate(make(), 60), tmp_path, format)


def test_the_horizon_and_the_warm_up_read_back(tmp_path):
    history = assert_reads_back(simulate(asynchronous(), until=80, warmup=20, replications=3), tmp_path)
    assert (history.until, history.warmup) == (80, 20)


def test_what_still_runs_is_billed_up_to_the_horizon(tmp_path):
    scenario = fs.Scenario(flow(task("Pay"), mode="Express"), activities={"Pay": {"duration": 50}})
    assert_reads_back(simulate(scenario, 2, until=20), tmp_path)


def test_an_error_may_have_a_code_that_in_a_log_means_none(tmp_path):
    scenario = fs.Scenario(flow(task("Pay")), activities={"Pay": {"errors": {"None": 0.5, "0": 0.5}}})
    assert set(assert_reads_back(simulate(scenario, 9), tmp_path).attempts["error"]) == {"None", "0"}


def test_background_flows_are_set_aside(tmp_path):
    history = assert_reads_back(simulate(beside_another_flow(), 5), tmp_path)
    assert (len(history), set(history.others.executions["flow"])) == (5, {"other"})


def test_what_was_read_back_can_be_exported_again(tmp_path):
    assert_reads_back(assert_reads_back(simulate(asynchronous(), 30), tmp_path / "first"), tmp_path / "second")


def test_a_backoff_belongs_to_the_visit_that_it_is_in(tmp_path):
    def answer(call):
        if (call.visit, call.attempt) != (2, 2):
            raise fs.Failure("Again" if call.visit == 1 else "Bad")

    looping = flow(task("Pay", Retry=retry(1, 5, ["Bad"]), Catch=catch("Pay", ["Again"])))
    simulate(fs.Scenario(looping, activities={"Pay": {"duration": 1, "returns": answer}}), 1).export(tmp_path)
    (backoff,) = fs.read_history(tmp_path).recorded[0][0].spans
    assert (backoff.start, backoff.end, backoff.parent.visit) == (2, 7, 2)


@pytest.mark.parametrize("with_flow", [False, True])
def test_branches_lie_within_their_container_without_the_table_of_events(tmp_path, with_flow):
    definition = flow(state("Pass", "First"), parallel("Both", [task("A")], [task("B")]), state("Pass", "Last"))
    results = simulate(fs.Scenario(definition, activities={"A": {"duration": 1}, "B": {"duration": 2}}), 1)
    results.export(tmp_path, tables=["executions", "states", "attempts", "spans"])
    history = fs.read_history(tmp_path, definition if with_flow else None)
    assert rows(history.events, "time type state") == rows(results.events, "time type state")


@pytest.fixture
def folder(tmp_path):
    simulate(overloaded(), 5).export(tmp_path / "run")
    return tmp_path / "run"


def test_only_the_tables_of_the_run_are_read(tmp_path):
    scenario = overloaded().replace(deciders={"latency": 1})
    simulate(scenario, 5).export(tmp_path, tables=["executions", "states", "attempts", "spans", "decisions", "backlog"])
    (tmp_path / "mine.csv").write_text("state,duration\nOther,1\n")
    history = fs.read_history(tmp_path)
    assert history.attempts["state"].tolist() == ["Pay"] * 5
    (note,) = history.notes
    assert note.endswith("mine.csv.")


def test_a_missing_table_is_refused(folder):
    (folder / "states.csv").unlink()
    with pytest.raises(fs.HistoryError, match=r"lacks states\.csv"):
        fs.read_history(folder)


def test_an_edited_table_is_read_as_it_is_now(folder):
    table = pd.read_csv(folder / "executions.csv")
    table.assign(status=["Failed"] + ["Succeeded"] * 4).to_csv(folder / "executions.csv", index=False)
    history = fs.read_history(folder)
    assert history.summary().loc["success_rate", "estimate"] == 0.8
    assert said(history.notes, "changed since they were exported")


def test_two_runs_are_not_mixed(folder):
    shutil.copytree(folder, folder.with_name("copy"))
    with pytest.raises(fs.HistoryError, match="holds a whole run"):
        fs.read_history(folder.parent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2, "run": 7}, "in format 2, and this fdlsim reads up to 1"),
        ({"run": {}}, r"not as fdlsim wrote it \(run\.start"),
        ({"files": {"../other.csv": ""}}, "not as fdlsim wrote it"),
    ],
)
@pytest.mark.parametrize("name", ["", "attempts.csv"])
def test_a_manifest_that_is_newer_or_damaged_is_refused(folder, name, change, message):
    manifest = folder / ".fdlsim.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(fs.HistoryError, match=message):
        fs.read_history(folder / name)


def test_a_history_in_a_newer_format_is_refused(tmp_path):
    (file,) = fs.write_history(simulate(overloaded(), 1), tmp_path / "one.jsonl")
    with pytest.raises(fs.HistoryError, match="in format 2"):
        fs.read_history(json.loads(file.read_text()) | {"FdlsimFormat": 2})


@pytest.mark.parametrize("name", ["csv", "parquet", "histories"])
def test_what_the_first_release_wrote_opens_whole(name):
    history = fs.read_history(FILES / "first-release" / name)
    assert history.notes == ()
    assert rows(history.executions, "status started ended") == [("Succeeded", 0, 4), ("Succeeded", 10, 14)]
    assert rows(history.attempts, "state outcome ended")[:3] == [
        ("A", "Failed", 1),
        ("B", "Succeeded", 2),
        ("A", "Succeeded", 4),
    ]
    assert rows(history.states, "state exited")[:3] == [("Both", 4), ("A", 4), ("B", 2)]
    assert rows(history.spans[history.spans["kind"] == "backoff"], "started ended") == [(1, 3), (11, 13)]
