import io

import pandas as pd
import pytest
from histories.support import FLOWS, one_task, rows, said

import fdlsim as fs

PLAIN = """\
execution,state,scheduled,started,ended,outcome
a,扣款,0,0.5,3,TimedOut
a,扣款,5,5.25,1206.5,Succeeded
"""
EXPECTED = [("扣款", 1, 1, 0, 0.5, 3, "TimedOut"), ("扣款", 1, 2, 5, 5.25, 1206.5, "Succeeded")]
COLUMNS = ("state", "visit", "attempt", "scheduled", "started", "ended", "outcome")


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return fs.read_history(tmp_path / "t.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ";").replace(".", ",").replace("1206", "1.206"),
        "Export of Monday\n\n" + PLAIN.replace(",", "\t") + "\t\t\n",
        PLAIN + "合计,,,,1209.5,\n",
        PLAIN.replace("1206.5", "１２０６．５").replace("a,", "7.0,", 1).replace("a,", "7,"),
        PLAIN.replace("1206.5", "1 206.5"),
        PLAIN.replace("1206.5", '"1,206.5"').replace("TimedOut", " TIMED_OUT "),
        "Step Name,Status,Execution Name,Scheduled At,Start Time,Duration (ms),Host\n"
        "扣款,success,a,2024/6/4 10:00:05,2024/6/4 10:00:05.250,1201250,x\n"
        "扣款,timeout,a,2024/6/4 10:00:00,2024/6/4 10:00:00.500,2500,x\n",
        "execution,state,attempt,scheduled,started,ended,outcome\n"
        "a,扣款,0,1717495200000,1717495200500,1717495203000,TimedOut\n"
        "a,扣款,1,1717495205000,1717495205250,1717496406500,Succeeded\n",
    ],
)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, text):
    assert rows(read(tmp_path, text).attempts, *COLUMNS) == EXPECTED


def test_a_data_frame_and_parquet_with_real_times(tmp_path):
    table = pd.read_csv(io.StringIO(PLAIN))
    for column in ("scheduled", "started", "ended"):
        table[column] = pd.Timestamp("2024-06-04", tz="Asia/Shanghai") + pd.to_timedelta(table[column], "s")
    table.to_parquet(tmp_path / "t.parquet")
    for source in (table, tmp_path / "t.parquet"):
        assert rows(fs.read_history(source).attempts, *COLUMNS) == EXPECTED


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("Work,01/02/2024 10:00:00,01/02/2024 10:00:01,ok", "t.csv:2: started .* Day and month are never guessed"),
        ("Work,58:42.0,58:43.1,ok", "have seconds"),
        ('Work,"1,234","1,235",ok', "decimals or thousands"),
        ("Work,1.7175E+12,1.7175E+12,ok", "rounded its digits away"),
        ("Work,45447.41667,45447.41670,ok", "days or seconds"),
        ("Work,2024-06-04 10:00:00,2024-06-04T10:00:01Z,ok", "a time with a zone"),
        ("Work,1,2,Perhaps", "outcome is 'Perhaps', but it must be one of"),
        ("Work,1,,TimedOut", "has no end"),
        ("Work,2,1,ok", "before it starts"),
        ("Work,1,2,ok,3", "5 cells"),
        ("Work,1,2", "3 cells"),
    ],
)
def test_an_ambiguous_or_broken_row_is_refused_with_its_cause(tmp_path, row, words):
    with pytest.raises(fs.HistoryError, match=words):
        read(tmp_path, f"state,started,ended,outcome\n{row}")


def test_a_state_may_be_called_total(tmp_path):
    assert read(tmp_path, "state,duration,outcome\nSum,1,ok\nTotal,1,ok\n").attempts["state"].tolist() == [
        "Sum",
        "Total",
    ]


def test_options_say_what_the_cells_cannot(tmp_path):
    text = "步骤,started,ended\nWork,01/02/2024 10:00:00,01/02/2024 10:00:04\n"
    history = read(tmp_path, text, columns={"state": "步骤"}, time_format="%d/%m/%Y %H:%M:%S")
    assert (history.start.month, history.attempts["ended"][0]) == (2, 4)
    assert said(history.notes, "no outcome column")
    assert read(tmp_path, "state,started,ended\nWork,100,350\n", unit="ms").execution(0).duration == pytest.approx(0.25)


def test_repeated_rows_and_look_alike_names_are_reported(tmp_path):
    history = read(tmp_path, "execution,state,started,ended\n1,Work,0,1\n1,Work,0,1\n2,work,0,1\n")
    assert len(history.attempts) == 2
    assert said(history.notes, "t.csv:3")
    assert said(history.notes, "'Work' and 'work'")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_exported_tables_read_back(tmp_path, format):
    scenario = fs.load_scenario(FLOWS / "order.scenario.yaml")
    scenario = scenario.vary({"states.Charge.Timeout": 1, "arrivals": fs.poisson(3), "workers.payments": 4})
    results = fs.simulate(scenario, until=15, replications=2, progress=False)
    results.export(tmp_path, format)
    history = fs.read_history(tmp_path)
    for name in ("executions", "states", "attempts", "events"):
        pd.testing.assert_frame_equal(getattr(history, name), getattr(results, name))


@pytest.mark.parametrize("error", ["=1+1", "@SUM(A1)", "-2", "+x", "'quoted"])
def test_a_name_is_no_formula_in_the_file_and_reads_back_as_itself(tmp_path, error):
    fs.simulate(fs.Scenario(one_task(), activities={"Work": {"error": error}}), 1).export(tmp_path)
    assert f",'{error}," in (tmp_path / "attempts.csv").read_text("utf-8-sig")
    assert fs.read_history(tmp_path / "attempts.csv").attempts["error"].tolist() == [error]


def untimed(**columns):
    return pd.DataFrame({"execution": "e", "state": ["A", "A", "B"], "duration": [3, 2, 1]} | columns)


def test_without_times_the_order_of_rows_gives_the_retries_and_the_ending():
    history = fs.read_history(untimed(status=["timeout", "ok", "ok"]))
    assert rows(history.attempts, "state", "visit", "attempt") == [("A", 1, 1), ("A", 1, 2), ("B", 1, 1)]
    assert rows(history.executions, "status", "end_state") == [("Succeeded", "B")]
    assert (history.attempts["ended"] - history.attempts["started"]).tolist() == [3, 2, 1]
    assert fs.read_history(untimed(status=["ok", "ok", "error"])).execution(0).status == "Failed"
    numbered = fs.read_history(untimed(status=["ok", "timeout", "ok"], attempt=[2, 1, 1]))
    assert rows(numbered.attempts, "attempt", "outcome")[:2] == [(1, "TimedOut"), (2, "Succeeded")]


def test_without_times_no_latency_is_made_up(tmp_path):
    history = fs.read_history(untimed(status=["timeout", "ok", "ok"]))
    summary = history.summary(within=10)
    assert summary["estimate"]["attempts"] == 3
    assert summary.loc[["on_time", "mean", "p50"]].isna().all(axis=None)
    assert said(summary.notes, "no latency")
    assert rows(history.executions, "duration") == [(None,)]
    for use in (fs.why_slow, lambda h: fs.critical_path(h.execution(0)), lambda h: fs.write_history(h, tmp_path)):
        with pytest.raises(fs.HistoryError, match="no times"):
            use(history)
    alone = fs.read_history(untimed(execution=["a", "b", "c"]))  # one attempt is the whole of its execution
    assert alone.summary().loc["mean", "estimate"] == 2


def test_without_times_a_replay_supplies_the_backoff():
    replayed = fs.replay(one_task(3, 1), untimed(state="Work", status=["timeout", "ok", "ok"])[:2])
    assert rows(replayed.changes, "recorded_duration", "duration") == [(None, 3 + 2 + 2)]


@pytest.mark.parametrize("kind", [int, float, str])
def test_a_date_in_bare_digits_needs_its_format(kind):
    table = pd.DataFrame({"state": "Work", "started": [kind(20240101120059)], "ended": [kind(20240101120101)]})
    history = fs.read_history(table, time_format="%Y%m%d%H%M%S")
    assert (history.start.year, history.execution(0).duration) == (2024, 2)
    with pytest.raises(fs.HistoryError, match="a date or a count since 1970"):
        fs.read_history(table)


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"started": [1704110400, 1704110460], "duration": 1500}, "ms"),
        ({"started": [1704110400000, 1704110460000], "duration": 1500}, "ms"),
        ({"started": [0, 60000], "duration": 1500}, "ms"),
        ({"started_ms": [1704110400, 1704170400], "duration": 1500}, "ms"),
        ({"started": [0, 60], "duration_ms": pd.Timedelta(seconds=1.5)}, None),
        ({"started": pd.to_timedelta([0, 60], "s"), "duration": 1500}, "ms"),
    ],
)
def test_a_unit_scales_only_what_has_none_of_its_own(columns, unit):
    attempts = fs.read_history(pd.DataFrame({"state": "Work", **columns}), unit=unit).attempts
    assert (attempts["ended"] - attempts["started"][0]).tolist() == pytest.approx([1.5, 61.5])
