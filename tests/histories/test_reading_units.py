"""How long an attempt took: units, and times against durations."""

import pandas as pd
import pytest
from histories.support import FILES, lengths, one_task, rows, simulated

import fdlsim as fs


def table(**columns):
    return pd.DataFrame({"state": "Work", "outcome": "ok", **columns})


def test_a_unit_in_full_width_brackets_counts():
    columns = {"execution": "执行", "state": "步骤", "duration": "耗时（ms）", "outcome": "状态"}
    assert lengths(fs.read_history(FILES / "chinese-headings.csv", columns=columns))[:3] == pytest.approx(
        [0.187, 0.211, 0.240]
    )


@pytest.mark.parametrize(
    ("heading", "seconds"),
    [
        ("DURATION_MS", 0.2),
        ("durationMs", 0.2),
        ("Duration in milliseconds", 0.2),
        ("duration_us", 0.0002),
        ("Latency [µs]", 0.0002),
        ("elapsed{NS}", 2e-7),
        ("duration (min)", 12000),
        ("duration（毫秒）", 0.2),
        ("duration (unit: secs)", 200),
    ],
)
@pytest.mark.parametrize("named", [False, True])
def test_the_unit_of_a_known_heading_wins_however_it_is_written(heading, seconds, named):
    history = fs.read_history(table(**{heading: [200]}), columns={"duration": heading} if named else {}, unit="days")
    assert lengths(history) == pytest.approx([seconds])


@pytest.mark.parametrize(
    ("heading", "seconds"),
    [
        *(
            (heading, 0.2)
            for heading in ("耗时(毫秒)", "Cost [ms]", "costMs", "COST_MS", "耗时/ms", "耗时毫秒数", "耗时ms")
        ),
        ("耗时【微秒】", 0.0002),
        ("耗时（单位：纳秒）", 2e-7),
        ("用时(分)", 12000),
        ("用时分钟", 12000),
        ("耗时(秒)", 200),
        ("分析耗时", 200),
        ("cost", 200),
    ],
)
def test_the_unit_of_any_other_heading_counts(heading, seconds):
    assert lengths(fs.read_history(table(**{heading: [200]}), columns={"duration": heading})) == pytest.approx(
        [seconds]
    )


@pytest.mark.parametrize(
    "heading",
    [
        "duration (ticks)",
        "duration_m",
        "duration_ps",
        "cost [10ms]",
        "COSTMS",
        "耗时(百毫秒)",
        "耗时（帧）",
        "min_cost",
    ],
)
def test_what_may_be_an_unknown_unit_is_refused_until_one_is_given(heading):
    source, columns = table(**{heading: [200]}), {} if heading.startswith("duration") else {"duration": heading}
    with pytest.raises(fs.HistoryError, match="may give a unit that is not known. Give `unit=`"):
        fs.read_history(source, columns=columns)
    assert lengths(fs.read_history(source, columns=columns, unit="ms")) == pytest.approx([0.2])


def test_a_plural_or_a_part_of_a_date_is_no_unit():
    source = table(start_hour=12, ts=[1704110400], durations=[200])
    history = fs.read_history(source, columns={"scheduled": "ts"}, unit="ms")
    assert rows(history.attempts, "scheduled", "started", "ended") == [(0, 0, 0.2)]


def test_a_cell_may_give_its_own_unit():
    assert lengths(fs.read_history(table(duration=["200ms", "1.5 s", "2分钟", "0:01:30.5"]))) == [0.2, 1.5, 120, 90.5]


@pytest.mark.parametrize("times", [{"duration": [187, 211, 5]}, {"started": 0, "ended": [187, 211, 5]}])
def test_the_unit_is_asked_for_where_most_successes_would_have_timed_out(times):
    source, flow = table(**times), one_task(20)
    for use in (lambda: fs.read_history(source, flow), lambda: fs.fit(flow, fs.read_history(source))):
        with pytest.raises(
            fs.HistoryError, match="2 of the 3 successes of 'Work' outlast its timeout of 20 s.*`unit=`"
        ):
            use()
    assert lengths(fs.read_history(source, flow, unit="ms")) == pytest.approx([0.187, 0.211, 0.005])
    assert lengths(fs.read_history(source, flow, unit="s")) == [187, 211, 5]


def test_the_unit_is_not_asked_for_where_it_is_known_or_likely(tmp_path):
    simulated(one_task(), 1, duration=30).export(tmp_path / "run")
    for source in (
        tmp_path / "run",
        table(duration_s=[30]),
        table(started=[1704110400], ended=[1704110430]),
        table(duration=[30, 5]),
        table(duration=[30, 30, 5], outcome=["timeout", "timeout", "ok"]),
    ):
        assert lengths(fs.read_history(source, one_task(20)))[0] == 30


def test_milliseconds_give_the_length_beside_times_in_whole_seconds():
    file = FILES / "whole-seconds-and-ms.csv"
    expected = pd.read_csv(file)["duration_ms"] / 1000
    assert sorted(lengths(fs.read_history(file))) == pytest.approx(sorted(expected))


def test_finer_times_give_the_length_beside_whole_seconds():
    source = table(started=[10.25, 20.5], ended=[11.5, 20.75], duration=[1, 0])
    assert lengths(fs.read_history(source)) == [1.25, 0.25]


def test_a_retry_is_still_one_where_rounded_times_make_it_overlap():
    source = table(execution="a", started=[3, 4], ended=[4, 5], duration_ms=[1200, 700], outcome=["failed", "ok"])
    assert rows(fs.read_history(source).attempts, "visit", "attempt") == [(1, 1), (1, 2)]


def test_a_duration_tells_work_from_queueing_where_there_is_no_start():
    source = table(scheduled=[0.125], ended=[5.5], duration=[1.5])
    assert rows(fs.read_history(source).attempts, "scheduled", "started", "ended") == [(0.125, 4, 5.5)]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"duration_ms": [900, 3500]}, ":2: duration_ms gives 3.5 s, but this row's times give 1 s"),
        ({"duration": [900, 1100]}, ":1: duration gives 900 s, .* Give `unit=`"),
    ],
)
def test_a_duration_that_contradicts_the_times_is_refused(columns, words):
    with pytest.raises(fs.HistoryError, match=words):
        fs.read_history(table(started="2024-03-04 10:00:03", ended="2024-03-04 10:00:04", **columns))


def test_a_spreadsheets_days_beside_a_duration_are_not_taken_for_seconds():
    source = table(started=[45355.25, 45355.5], duration_ms=200)
    with pytest.raises(fs.HistoryError, match="days or seconds"):
        fs.read_history(source)
    assert fs.read_history(source, unit="days").attempts["started"].tolist() == [0, 6 * 3600]


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("2024年3月4日 10:00:01", "10:00:01"),
        ("2024年03月04日10时00分01秒", "10:00:01"),
        ("2024年3月4日 星期一 下午3：00：01", "15:00:01"),
        ("2024/3/4 上午 12:00:01", "00:00:01"),
        ("2024-03-04 12:00:01 PM", "12:00:01"),
        ("2024-03-04 18:00:01 GMT+08:00", "10:00:01"),
    ],
)
def test_dates_as_chinese_and_twelve_hour_clocks_write_them(written, time):
    assert fs.read_history(table(started=[written], duration=1)).start.isoformat() == f"2024-03-04T{time}+00:00"
