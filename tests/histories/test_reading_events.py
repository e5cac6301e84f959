import json
from pathlib import Path

import pytest
from histories.support import START, events, one_task, retried, rows, said

import fdlsim as fs

TIMES = ("scheduled", "started", "ended", "outcome")
ATTEMPTS = [(0.1, 0.6, 3.1, "TimedOut"), (5.1, 5.2, 6.2, "Succeeded")]


def test_a_history_gives_the_tables_and_payloads_of_a_run():
    history = fs.read_history({"Events": retried()})
    assert rows(history.attempts, *TIMES) == ATTEMPTS
    assert rows(history.attempts, "attempt", "error") == [(1, "FnF.TaskTimeout"), (2, None)]
    assert rows(history.states, "state", "type", "entered", "exited") == [("Work", "Task", 0.03, 6.24)]
    assert rows(history.spans, "kind", "started", "ended") == [("backoff", 3.1, 5.1)]
    assert rows(history.executions, "status", "end_state", "duration") == [("Succeeded", "Work", 6.26)]
    execution = history.execution(0)
    assert (execution.input, execution.output, execution.calls()[1].result) == ({"id": 0}, {"ok": True}, {"ok": True})
    assert (history.start, history.notes, len(execution.events)) == (START, (), 12)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("name", ["{run}-page{page}.json", "page{page}/run{run}.json", "run{run}/{page}.json"])
def test_pages_in_files_of_their_own_are_joined(tmp_path, name, newest_first):
    for run in range(3):  # they overlap in time, so only the names tell whose a page is
        listed = retried(run / 10)[:: -1 if newest_first else 1]
        for page in range(3):
            file = tmp_path / name.format(run=run, page=page)
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps({"Events": listed[4 * page : 4 * page + 4]}))
    history = fs.read_history(tmp_path)
    assert history.executions["duration"].tolist() == pytest.approx([6.26] * 3)
    assert history.notes == ()


@pytest.mark.parametrize(
    "text",
    [
        lambda a, b: json.dumps([{"Events": a}, {"Events": b}]),
        lambda a, b: json.dumps(b + a),
        lambda a, b: json.dumps({"x": {"body": {"Events": a}}, "y": b}),
        lambda a, b: "\n".join(map(json.dumps, a + b)),
        lambda a, b: "".join(json.dumps({"Events": page}, indent=2) for page in (a[:5], a[5:], b[:5], b[3:])),
    ],
)
def test_one_file_may_hold_many_executions(tmp_path, text):
    (tmp_path / "all.json").write_text(text(retried(), retried(1)), "utf-8-sig")
    history = fs.read_history(tmp_path / "*.json")
    assert rows(history.executions, "started", "ended") == [(0, 6.26), (1, 7.26)]


def test_a_history_that_is_cut_short_is_running():
    history = fs.read_history({"Events": retried()[:8], "NextToken": "9"})
    assert rows(history.attempts, *TIMES) == [ATTEMPTS[0], (5.1, 5.2, None, "Running")]
    assert history.execution(0).status == "Running"
    assert said(history.notes, "cut short")


def test_what_cannot_be_matched_is_reported():
    listed = retried()
    listed[2]["Type"] = "StepPondered"
    history = fs.read_history([{"Events": listed}, {"Events": listed}, {"Name": "other", "Events": retried(-50)[6:]}])
    assert rows(history.attempts, *TIMES) == ATTEMPTS
    assert history.events["type"][2] == "StepPondered"
    for words in ("unknown type 'StepPondered'", "counted once", "events 7 to 12"):
        assert said(history.notes, words)


def test_no_attempt_is_paired_across_missing_events():
    history = fs.read_history({"Events": retried()[:5] + retried()[8:]})
    assert history.attempts["outcome"].tolist() == ["Running"]
    assert said(history.notes, "6 to 8")


def map_events(linked):
    def link(number):
        return [number] if linked else []

    return events(
        (0, "ExecutionStarted", ""),
        (0, "StepEntered", "Each"),
        (0, "IterationEntered", "Each"),
        (0, "IterationEntered", "Each", *link(2)),
        (0, "StepEntered", "Work", *link(3)),
        (0, "StepEntered", "Work", *link(4)),
        (0, "TaskStarted", "Work", *link(5)),
        (1, "TaskStarted", "Work", *link(6)),
        (2, "TaskFailed", "Work", {"error": "Broken"}, *link(8)),
        (2, "StepExited", "Work"),
        (2, "IterationExited", "Each"),
        (2.5, "StepFailed", "Each", {"error": "Broken"}),
        (2.5, "ExecutionFailed", "", {"error": "Broken", "cause": "why"}),
    )


def test_concurrent_items_are_told_apart_and_a_failure_aborts_the_rest():
    history = fs.read_history(map_events(linked=True))
    assert rows(history.attempts, "item", "started", "ended", "outcome") == [
        ("[0]", 0, 2, "Aborted"),
        ("[1]", 1, 2, "Failed"),
    ]
    assert (history.execution(0).path, history.execution(0).cause, history.notes) == (["Each"], "why", ())


def test_links_that_tell_nothing_are_reported():
    assert said(fs.read_history(map_events(linked=False)).notes, "ScheduleEventId")


def test_a_description_names_its_events_and_supplies_the_flow():
    reply = {"Name": "run-7", "FlowName": "one", "FlowDefinition": json.dumps(one_task().definition)}
    reply |= {
        "Status": "Succeeded",
        "StartedTime": "2024-06-24T02:58:42.000Z",
        "StoppedTime": "2024-06-24T02:58:48.260Z",
    }
    history = fs.read_history([reply, {"Events": retried()}])
    assert (history.names.tolist(), history.flow, len(history.attempts)) == (["run-7"], one_task(), 2)
    assert fs.read_history(reply).execution(0).duration == 6.26


def test_swf_activities_retries_timers_and_decisions():
    charge = {"activityType": {"name": "Charge"}, "input": '{"n": 1}', "taskList": {"name": "pay"}}
    listed = [
        {
            "eventId": number,
            "eventTimestamp": 1.7e9 + time,
            "eventType": kind,
            f"{kind[0].lower()}{kind[1:]}EventAttributes": more,
        }
        for number, (time, kind, more) in enumerate(
            [
                (0, "WorkflowExecutionStarted", {"workflowType": {"name": "order"}, "input": "plain text"}),
                (0, "DecisionTaskScheduled", {}),
                (1, "DecisionTaskStarted", {"scheduledEventId": 2}),
                (2, "DecisionTaskCompleted", {"scheduledEventId": 2}),
                (2, "ActivityTaskScheduled", charge),
                (3, "ActivityTaskStarted", {"scheduledEventId": 5, "identity": "host-a"}),
                (8, "ActivityTaskTimedOut", {"scheduledEventId": 5, "timeoutType": "START_TO_CLOSE"}),
                (8, "ActivityTaskScheduled", charge),
                (9, "ActivityTaskStarted", {"scheduledEventId": 8, "identity": "host-b"}),
                (10, "ActivityTaskCompleted", {"scheduledEventId": 8, "result": '{"paid": true}'}),
                (10, "TimerStarted", {"timerId": "cool"}),
                (11, "MarkerRecorded", {}),
                (15, "TimerFired", {"startedEventId": 11}),
                (15, "WorkflowExecutionTerminated", {"reason": "operator"}),
            ],
            1,
        )
    ]
    history = fs.read_history([{"events": listed[:6:-1], "nextPageToken": "x"}, {"events": listed[6::-1]}])
    assert rows(history.attempts, "visit", "attempt", "task_list", "worker", "started", "ended", "timeout") == [
        (1, 1, "pay", 1, 3, 8, "START_TO_CLOSE"),
        (1, 2, "pay", 2, 9, 10, None),
    ]
    assert rows(history.states, "state", "entered", "exited") == [("Charge", 2, 10), ("cool", 10, 15)]
    assert rows(history.decisions, "scheduled", "started", "ended") == [(0, 1, 2)]
    assert rows(history.executions, "flow", "status", "error") == [("order", "Stopped", "operator")]
    assert (history.execution(0).input, history.notes) == ("plain text", ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"Events": [', "bad.json:1:13: this is not JSON"),
        ('{"Flows": 1}', "expected a reply of GetExecutionHistory"),
        ('{"Events": [{"EventId": 1, "Type": "X", "Time": "24/06/2024"}]}', "event 1 of its list: Time must be like"),
        ('{"Events": []}', "there is no execution"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, words):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(fs.HistoryError, match=words):
        fs.read_history(tmp_path / "bad.json")


REAL = Path(__file__).parents[3] / "shared" / "real-histories"


@pytest.mark.skipif(not REAL.is_dir(), reason="the real histories are not here")
def test_the_real_samples():
    history = fs.read_history(REAL / "*.json")
    assert history.executions["status"].tolist() == ["Succeeded", "Stopped", "Succeeded", "Running"]
    assert history.executions["duration"][:3].tolist() == pytest.approx([14.438, 21.518, 34.287])
    assert (history.states["exited"] - history.states["entered"]).tolist() == pytest.approx([0.05])


def test_a_summary_does_not_guess_what_became_of_work_that_timed_out():
    summary = fs.read_history({"Events": retried()}).summary()
    assert summary.loc[["wasted_work", "repeated_effects"], "estimate"].isna().all()
    assert summary.loc["attempts", "estimate"] == 2
