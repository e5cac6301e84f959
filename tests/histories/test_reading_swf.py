"""Histories as boto3 and the AWS CLI give them, fetched from ``swf.Service``."""

import json
from datetime import datetime, timedelta, timezone

import pandas as pd
import pytest
from histories.support import rows

import fdlsim as fs
from fdlsim import swf
from fdlsim.swf import decisions as d

COLUMNS = ("execution", "state", "visit", "attempt", "scheduled", "started", "ended", "outcome", "error", "timeout")


@pytest.fixture(scope="module")
def served():
    """One run times out, backs off, fails and then succeeds. Another gives up after an error."""
    with swf.Service() as service:
        client, shop = service.client(), {"domain": "shop"}
        client.register_domain(name="shop", workflowExecutionRetentionPeriodInDays="7")
        client.register_workflow_type(
            **shop, name="order", version="1", defaultTaskList={"name": "decide"}, defaultChildPolicy="TERMINATE",
            defaultExecutionStartToCloseTimeout="3600", defaultTaskStartToCloseTimeout="30",
        )  # fmt: skip
        client.register_activity_type(
            **shop, name="Charge", version="1", defaultTaskList={"name": "pay"}, defaultTaskStartToCloseTimeout="5",
            **{f"defaultTask{clock}Timeout": "NONE" for clock in ("ScheduleToStart", "ScheduleToClose", "Heartbeat")},
        )  # fmt: skip

        def start(name):
            run = client.start_workflow_execution(
                **shop, workflowId=name, workflowType={"name": "order", "version": "1"}
            )
            return {"workflowId": name, "runId": run["runId"]}

        def decide(decision):
            task = client.poll_for_decision_task(**shop, taskList={"name": "decide"})
            client.respond_decision_task_completed(taskToken=task["taskToken"], decisions=[decision])

        def charge(queued, worked):
            decide(d.schedule("Charge", {"sum": 5}))
            service.sleep(queued)
            task = client.poll_for_activity_task(**shop, taskList={"name": "pay"})
            service.sleep(worked)
            return task["taskToken"]

        runs = [start("a")]
        charge(1.25, 6)
        decide(d.start_timer("backoff", 2))
        client.respond_activity_task_failed(taskToken=charge(0, 0.5), reason="Busy")
        client.respond_activity_task_completed(taskToken=charge(0, 3), result="{}")
        decide(d.complete({"paid": True}))
        runs.append(start("b"))
        client.respond_activity_task_failed(taskToken=charge(0, 1), reason="Declined")
        decide(d.fail("Unpaid"))
        pager = client.get_paginator("get_workflow_execution_history")
        pages = [list(pager.paginate(**shop, execution=run, PaginationConfig={"PageSize": 7})) for run in runs]
        yield service.results, pages


def as_boto3(pages):
    return [json.dumps(page, default=str) for page in pages]


def as_cli(write_time):
    """The CLI joins the pages and drops their metadata."""
    return lambda pages: [json.dumps({"events": [e for p in pages for e in p["events"]]}, indent=4, default=write_time)]


def local_time(moment):
    return moment.astimezone(timezone(timedelta(hours=8))).isoformat()


@pytest.mark.parametrize("texts", [as_boto3, as_cli(local_time), as_cli(datetime.timestamp)], ids=["boto3", "2", "1"])
def test_a_fetched_history_agrees_with_the_service(tmp_path, served, texts):
    results, runs = served
    assert len(runs[0]) > 2
    for name, pages in zip("ab", runs, strict=True):
        for number, text in enumerate(texts(pages)):
            (tmp_path / f"{name}-page{number}.json").write_text(text)
    history = fs.read_history(tmp_path)
    assert history.notes == ()
    assert rows(history.attempts, "attempt", "scheduled", "started", "ended", "outcome") == [
        (1, 0, 1.25, 6.25, "TimedOut"),
        (2, 9.25, 9.25, 9.75, "Failed"),
        (3, 9.75, 9.75, 12.75, "Succeeded"),
        (1, 12.75, 12.75, 13.75, "Failed"),
    ]
    for table, columns in {
        "executions": ("flow", "status", "error", "started", "ended"),
        "attempts": (*COLUMNS, "task_list"),
        "decisions": ("execution", "scheduled", "started", "ended", "outcome"),
        "events": ("execution", "event_id", "time", "type"),
    }.items():
        assert rows(getattr(history, table), *columns) == rows(getattr(results, table), *columns), table
    for each in (history, results):
        assert rows(each.states.query("state == 'backoff'"), "entered", "exited") == [(7.25, 9.25)]
        assert each.execution(0).output == {"paid": True}
        assert pd.DataFrame(fs.critical_path(each.execution(0)))["total"].sum() == 12.75


def test_runs_on_swf_are_not_written_as_cloudflows(tmp_path, served):
    decider = swf.Decider(lambda task: [d.complete()], activities=[])
    for results in (served[0], fs.read_history(served[1][0]), fs.simulate(fs.Scenario(decider), 2, progress=False)):
        for source in (results, results.execution(0)):
            with pytest.raises(fs.HistoryError, match="ran on SWF"):
                fs.write_history(source, tmp_path / "out.json")
    assert not list(tmp_path.iterdir())
