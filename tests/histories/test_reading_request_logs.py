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
    assert lengths(history) == pytest.approx([float(record["durationMs"]) / 1000 for record in RECORDS])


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
