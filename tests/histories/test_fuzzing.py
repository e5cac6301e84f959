"""Any input gives a result that can be used, or one of our errors."""

import json
import os

from histories.support import events, one_task, said
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fdlsim as fs
from fdlsim.results.events import EVENT_TYPES

seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["Events", "index", "name", "error", "input", "output"]), inner)
    ),
    max_leaves=4,
)


def use(source):
    try:
        history = fs.read_history(source, unit="s")
    except fs.HistoryError:
        return
    assert len(history.executions) >= 1
    for table, start, end in [(history.attempts, "scheduled", "ended"), (history.states, "entered", "exited")]:
        assert not (table[end] < table[start]).any()
    assert isinstance(history.execution(0).timeline(), str)
    assert history.events["execution"].isin(history.executions["execution"]).all()
    assert len(history.summary(1)) > 0
    if "Work" in set(history.attempts["state"]):  # or else it is another flow's history
        timeout = None if said(history.notes, "no outcome column") else 2  # one that is reached is ambiguous
        assert len(fs.replay(one_task(timeout, 1), history)) == len(history.of(one_task()))


@seeded
@given(
    st.lists(
        st.tuples(
            st.integers(0, 5),
            st.sampled_from([*EVENT_TYPES[:17], "StepEntered", "TaskStarted", "ExecutionFailed"]),
            st.sampled_from(["Work", "Work", "Each", ""]),
            st.integers(0, 20),
            st.dictionaries(st.sampled_from(["index", "error", "input", "output"]), values, max_size=1),
        ),
        min_size=4,
        max_size=25,
    ),
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from(list(events((0, "", ""))[0])), values), max_size=1),
)
def test_cloudflow_events(rows, damage):
    listed = events((0, "ExecutionStarted", ""), (0, "StepEntered", "Work"), *sorted(rows, key=lambda row: row[0]))
    for position, key, value in damage:
        listed[position][key] = value
    use({"Events": listed})


SWF_TYPES = [
    *(
        f"{kind}Task{step}"
        for kind in ("Activity", "Decision")
        for step in ("Scheduled", "Started", "Failed", "Completed", "TimedOut")
    ),
    *("TimerStarted", "TimerFired", "WorkflowExecutionStarted", "WorkflowExecutionCanceled"),
]


@seeded
@given(st.lists(st.tuples(st.sampled_from(SWF_TYPES), st.integers(0, 5), values), max_size=12))
def test_swf_events(rows):
    listed = [
        {
            "eventId": number,
            "eventTimestamp": 1.7e9 + number,
            "eventType": kind,
            f"{kind[0].lower()}{kind[1:]}EventAttributes": {"scheduledEventId": link, "startedEventId": link}
            | {"activityType": {"name": "Work"}, "input": value, "reason": value, "taskList": value},
        }
        for number, (kind, link, value) in enumerate(rows, 1)
    ]
    use({"events": listed})


CELLS = {
    "execution": ["1", "2"],
    "state": ["Work", "Other"],
    "attempt": ["1", "2", "0", ""],
    "visit": ["1", "2", ""],
    "item": ["", "[0]", "3"],
    "scheduled": ["0", "1", ""],
    "started": ["1", "2", ""],
    "ended": ["2", "9", "2.5", ""],
    "duration": ["0", "1", "1e8"],
    "outcome": ["ok", "Failed", "TimedOut", "Running", "Aborted"],
    "error": ["", "E"],
    "worker": ["", "1", "w"],
}
TIMES = ["duration", "ended", "started", "scheduled"]


@seeded
@given(st.data())
def test_tables(tmp_path, data):
    # With every column, most rows would contradict themselves, and few tables would be read.
    left_out = data.draw(st.sets(st.sampled_from(list(CELLS)), max_size=5)) | {data.draw(st.sampled_from(TIMES))}
    header = [name for name in CELLS if name not in left_out]
    rows = data.draw(st.lists(st.tuples(*(st.sampled_from(CELLS[name]) for name in header)), max_size=4))
    text = "\n".join(map(",".join, [header, *rows]))
    at = data.draw(st.integers(0, len(text)))
    (tmp_path / "t.csv").write_text(
        text[:at] + data.draw(st.sampled_from(["", "", '"', "\r", "\0", "9" * 30])) + text[at:]
    )
    use(tmp_path / "t.csv")


@seeded
@given(st.data())
def test_attempts_as_json_lines(tmp_path, data):
    names = data.draw(st.sets(st.sampled_from(list(CELLS)), min_size=7)) | {"state"}
    record = st.fixed_dictionaries({name: st.sampled_from(CELLS[name]) for name in sorted(names)})
    records = data.draw(st.lists(record, min_size=1, max_size=3))
    records[-1][data.draw(st.sampled_from(list(CELLS)))] = data.draw(values)
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    use(tmp_path / "t.jsonl")


@seeded
@given(
    st.binary(max_size=30) | values.map(lambda value: json.dumps(value).encode()),
    st.sampled_from(["json", "csv", "parquet", "xlsx", "csv.gz"]),
)
def test_anything_at_all(tmp_path, content, suffix):
    (tmp_path / f"t.{suffix}").write_bytes(content)
    use(tmp_path / f"t.{suffix}")
