"""Histories written out by hand, and small flows."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import fdlsim as fs

FLOWS = Path(__file__).parents[2] / "flows"
FILES = Path(__file__).parent / "files"
START = datetime(2024, 6, 24, 2, 58, 42, tzinfo=UTC)


def events(*rows, offset=0):
    """Each row is a time, a type and a state, then a detail or the id of the event that led to it, or both."""
    listed = []
    for number, (time, kind, state, *rest) in enumerate(rows, 1):
        moment = START + timedelta(seconds=time + offset)
        listed.append(
            {
                "StepName": state,
                "Type": kind,
                "EventId": number,
                "ScheduleEventId": next((each for each in rest if isinstance(each, int)), number - 1),
                "EventDetail": json.dumps(next((each for each in rest if isinstance(each, dict)), {})),
                "Time": moment.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            }
        )
    return listed


def retried(offset=0):
    """One task that queues, times out after 3 s, waits 2 s and succeeds, with the service's overhead all round."""
    return events(
        (0, "ExecutionStarted", "", {"input": {"id": offset}}),
        (0.03, "StepEntered", "Work"),
        (0.05, "StepStarted", "Work", {"input": {"id": offset}}),
        (0.1, "TaskScheduled", "Work"),
        (0.6, "TaskStarted", "Work"),
        (3.1, "TaskTimedOut", "Work"),
        (5.1, "TaskScheduled", "Work"),
        (5.2, "TaskStarted", "Work"),
        (6.2, "TaskSucceeded", "Work", {"output": {"ok": True}}),
        (6.22, "StepSucceeded", "Work", {"output": {"ok": True}}),
        (6.24, "StepExited", "Work"),
        (6.26, "ExecutionSucceeded", "", {"output": {"ok": True}}),
        offset=offset,
    )


def one_task(timeout=None, retries=0, name="Work"):
    task = {"Type": "Task", "Name": name, "Action": "Any:Thing", "End": True} | (
        {"Timeout": timeout} if timeout else {}
    )
    if retries:
        task["Retry"] = [{"Errors": ["FnF.ALL"], "Description": "again", "MaxAttempts": retries, "IntervalSeconds": 2}]
    return fs.loads({"Type": "StateMachine", "SpecVersion": "v1", "Name": "one", "StartAt": name, "States": [task]})


def simulated(flow, n, seed=0, world=None, **activity):
    scenario = fs.Scenario(flow, activities={"Work": activity}, **(world or {}))
    return fs.simulate(scenario, n, seed=seed, progress=False)


def rows(table, *columns):
    return [tuple(None if cell != cell else cell for cell in row) for row in table[list(columns)].to_numpy().tolist()]


def lengths(history):
    return (history.attempts["ended"] - history.attempts["started"]).tolist()


def said(notes, words):
    return any(words in note for note in notes)
