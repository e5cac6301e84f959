import json
from collections import Counter

import pandas as pd
import pytest
from histories.support import FILES, lengths, rows

import fdlsim as fs

LOG = FILES / "request-log.jsonl"
RECORDS = [json.loads(line) for line in LOG.read_text().splitlines()]


@pytest.mark.parametrize("as_csv", [False, True])
def test_each_request_is_an_execution_of_one_attempt(tmp_path, as_csv):
    pd.DataFrame(RECORDS).to_csv(tmp_path / "log.csv", index=False)
    history = fs.read_history(tmp_path / "log.csv" if as_csv else LOG)
    assert len(history) == 40
    assert Counter(rows(history.attempts, "state", "outcome")) == {("charge", "Succeeded"): 36, ("charge", "Failed"): 4}
    assert history.attempts["error"].dropna().tolist() == ["FC.Unknown"] * 4
    assert history.start.isoformat() == "2024-01-17T07:20:27.407000+00:00"
    colds = [1.5 if number in (0, 20) else 0 for number in range(40)]
    assert history.attempts["cold_start"].tolist() == pytest.approx(colds)
    assert history.execution(20).calls()[0].cold_start == 1.5
    work = [float(record["durationMs"]) / 1000 for record in RECORDS]
    assert lengths(history) == pytest.approx([cold + each for cold, each in zip(colds, work, strict=True)])


def test_each_request_keeps_its_function_and_how_it_was_called():
    records = [RECORDS[0], RECORDS[0], RECORDS[1] | {"invocationType": "Async"}]
    history = fs.read_history(records, fs.load(FILES / "charge.yaml"))
    found = [(one.function, one.is_async, one.is_cold) for each in history.recorded[0] for one in each.invocations]
    assert found == [("charge", False, True), ("charge", True, False)]


def test_a_cold_start_with_no_length_is_reported():
    history = fs.read_history([RECORDS[1], RECORDS[2] | {"isColdStart": "true"}])
    assert "Cold starts whose length is not given have a cold_start of 0 s: <data>:2." in history.notes


@pytest.mark.parametrize(
    ("heading", "cells", "seconds"),
    [
        ("cold_start", [1.5, None], [1.5, 0]),
        ("Cold start (ms)", [1, 0], [0.001, 0]),
        ("cold_start", ["TRUE", "false"], [0, 0]),
        ("cold_start", [1, 0], [0, 0]),
    ],
)
def test_a_table_gives_cold_starts_as_lengths_or_as_flags(heading, cells, seconds):
    history = fs.read_history(pd.DataFrame({"state": "Work", "started": [0, 10], "ended": [2, 11], heading: cells}))
    assert history.attempts["cold_start"].tolist() == seconds
    assert lengths(history) == [2, 1]
    assert any("length is not given" in note for note in history.notes) == (not any(seconds))


def test_a_cold_start_that_outlasts_its_attempt_is_refused():
    with pytest.raises(fs.HistoryError, match=r":1: a cold start of 1500 s is longer than this attempt of 2 s"):
        fs.read_history(pd.DataFrame({"state": ["Work"], "duration_ms": [2000], "cold_start": [1500]}))


def test_a_request_that_comes_again_is_a_retry():
    history = fs.read_history([RECORDS[4] | {"requestId": "r3"}, RECORDS[3], RECORDS[3]])
    assert rows(history.attempts, "execution", "visit", "attempt", "outcome") == [
        (0, 1, 1, "Failed"),
        (0, 1, 2, "Succeeded"),
    ]


def test_the_state_is_the_task_that_calls_the_function():
    assert set(fs.read_history(LOG, fs.load(FILES / "charge.yaml")).attempts["state"]) == {"Charge"}


@pytest.mark.parametrize(
    ("addresses", "state"),
    [
        (["acs:fc:::services/charge/functions/other", "acs:fc:::services/pay.LATEST/functions/charge"], "task1"),
        (["!Ref pay/recharge", "!Ref pay/charge"], "task1"),
        (["acs:fc:::services/pay/functions/charge"] * 2, "charge"),
    ],
)
def test_only_a_task_that_alone_calls_the_function_lends_its_name(addresses, state):
    steps = [f"  - type: task\n    name: task{at}\n    resourceArn: {each}\n" for at, each in enumerate(addresses)]
    flow = fs.loads("version: v1\ntype: flow\nsteps:\n" + "".join(steps))
    assert set(fs.read_history(LOG, flow).attempts["state"]) == {state}


def test_a_missing_field_is_named():
    with pytest.raises(fs.HistoryError, match="has no requestId"):
        fs.read_history(pd.DataFrame(RECORDS).drop(columns="requestId"))
    with pytest.raises(fs.HistoryError, match=":2: this row has no hasFunctionError"):
        fs.read_history([RECORDS[0], RECORDS[1] | {"hasFunctionError": ""}])
