"""Registration, task lists, listing, paging, retention and limits."""

from datetime import timedelta

import pytest
from swf.support import BARE, EPOCH, FLOW, RUN_DEFAULTS, Domain, fault

from fdlsim.swf import decisions as d
from fdlsim.swf.service.operations import OPERATIONS
from fdlsim.swf.service.shapes import service_model

EVER = {"oldestDate": 0}


def ids(response):
    return [info["execution"]["workflowId"] for info in response["executionInfos"]]


def test_all_39_operations_are_served():
    assert sorted(OPERATIONS) == sorted(service_model().operation_names)
    assert len(OPERATIONS) == 39


def test_domains_are_isolated(shop):
    other = Domain(shop.service, "other")
    shop.start()
    assert "taskToken" not in other.poll()
    assert shop.service.now == 60
    with fault("UnknownResourceFault", "Unknown execution, workflowId = w"):
        other.signal_workflow_execution(workflowId="w", signalName="s")
    assert other.start() != shop.runs["w"]


@pytest.mark.parametrize("kind", ["workflow", "activity"])
def test_a_types_life(shop, kind):
    def do(verb):
        return getattr(shop, f"{verb}_{kind}_type")(**{f"{kind}Type": BARE})

    with fault("TypeNotDeprecatedFault"):
        do("delete")
    shop.service.sleep(5)
    do("deprecate")
    (info,) = getattr(shop, f"list_{kind}_types")(registrationStatus="DEPRECATED")["typeInfos"]
    assert info == do("describe")["typeInfo"]
    assert info["deprecationDate"] - info["creationDate"] == timedelta(seconds=5)
    do("undeprecate")
    with fault("TypeAlreadyExistsFault"):
        do("undeprecate")
    do("deprecate")
    do("delete")
    with fault("UnknownResourceFault", "Unknown type"):
        do("describe")


def test_a_deprecated_domain_blocks_what_is_new_while_open_runs_go_on(shop):
    shop.start()
    shop.client.deprecate_domain(name="shop")
    with fault("UnknownResourceFault"):
        shop.register_activity_type(name="new", version="1")
    shop.decide(d.complete())
    assert shop.status() == "COMPLETED"
    assert shop.client.list_domains(registrationStatus="DEPRECATED")["domainInfos"][0]["name"] == "shop"
    shop.client.undeprecate_domain(name="shop")
    with fault("TypeDeprecatedFault"):
        shop.start()


def test_domain_tags(shop):
    arn = shop.client.describe_domain(name="shop")["domainInfo"]["arn"]
    shop.client.tag_resource(resourceArn=arn, tags=[{"key": str(key)} for key in range(50)])
    with fault("TooManyTagsFault"):
        shop.client.tag_resource(resourceArn=arn, tags=[{"key": "more"}])
    shop.client.untag_resource(resourceArn=arn, tagKeys=[str(key) for key in range(1, 50)])
    assert shop.client.list_tags_for_resource(resourceArn=arn)["tags"] == [{"key": "0"}]


def test_a_start_is_refused(make):
    shop = make(open_runs=1)
    with fault("DefaultUndefinedFault", "executionStartToCloseTimeout"):
        shop.start(type=BARE)
    for bad in ({"id": "a/b"}, {"id": "arn"}, {"id": "x" * 257}, {"childPolicy": "NO"}, {"taskPriority": "high"}):
        with fault("ValidationException"):
            shop.start(**bad)
    shop.start()
    with fault("WorkflowExecutionAlreadyStartedFault"):
        shop.start()
    with fault("LimitExceededFault"):
        shop.start("another")


def test_quotas_on_domains_types_pollers_and_size(make):
    shop = make(domains=1, types=2, pollers=1)
    with fault("LimitExceededFault"):
        Domain(shop.service, "other")
    with fault("LimitExceededFault"):
        shop.register_activity_type(name="third", version="1")
    shop.service.spawn(shop.take)
    shop.service.sleep(1)
    with fault("LimitExceededFault"):
        shop.take()
    shop.start()
    with fault("ValidationException", "bytes"):
        shop.decide(*[d.marker("m", "x" * 32_000)] * 33)


def test_published_rates_bind_when_asked(make):
    shop = make(throttle=True)
    for name in range(200):
        shop.count_pending_activity_tasks(taskList={"name": str(name)})
    with fault("ThrottlingException"):
        shop.count_pending_activity_tasks(taskList={"name": "work"})
    shop.service.sleep(1 / 6)
    assert shop.count_pending_activity_tasks(taskList={"name": "work"})["count"] == 0


def test_the_last_event_that_fits_is_the_termination(make):
    shop = make(events=8)
    shop.start()
    shop.decide(*[d.schedule("Work", id=id) for id in "abcdef"])
    assert shop.types(after=4) == ["ActivityTaskScheduled"] * 3 + ["WorkflowExecutionTerminated"]
    assert shop.last("WorkflowExecutionTerminated")["cause"] == "EVENT_LIMIT_EXCEEDED"


def test_tasks_go_by_priority_and_then_age(shop):
    shop.start()
    shop.decide(*[d.schedule("Work", id=id, taskPriority=rank) for id, rank in zip("abcd", [-1, 0, 5, 0], strict=True)])
    assert shop.count_pending_activity_tasks(taskList={"name": "work"})["count"] == 4
    assert shop.count_pending_decision_tasks(taskList={"name": "work"})["count"] == 0
    assert [shop.take()["activityId"] for _ in range(4)] == list("cbda")


def test_the_poller_that_has_waited_longest_is_served(shop):
    polls = []
    for _ in range(2):
        polls.append(shop.service.spawn(shop.take))
        shop.service.sleep(1)
    shop.start()
    shop.decide(d.schedule("Work"), d.marker("m"))
    assert shop.types(after=4) == ["ActivityTaskScheduled", "MarkerRecorded", "ActivityTaskStarted"]
    assert ["taskToken" in poll.result() for poll in polls] == [True, False]
    assert shop.service.now == 61


def test_listing_and_counting_by_each_filter(shop):
    shop.register_workflow_type(name="flow", version="2", **RUN_DEFAULTS)
    dates = []
    for id, version in zip("abc", "121", strict=True):
        shop.start(id, FLOW | {"version": version}, tagList=[id, "all"])
        dates.append(shop.service.date)
        shop.service.sleep(10)
    for filters, expected in [
        ({}, "cba"),
        ({"startTimeFilter": {"oldestDate": dates[0], "latestDate": dates[1]}}, "ba"),
        ({"executionFilter": {"workflowId": "b"}}, "b"),
        ({"typeFilter": {"name": "flow"}}, "cba"),
        ({"typeFilter": FLOW}, "ca"),
        ({"tagFilter": {"tag": "c"}}, "c"),
    ]:
        request = {"startTimeFilter": EVER} | filters
        assert ids(shop.list_open_workflow_executions(**request)) == list(expected)
        assert shop.count_open_workflow_executions(**request)["count"] == len(expected)
    shop.terminate_workflow_execution(workflowId="c")
    shop.service.sleep(1)
    shop.request_cancel_workflow_execution(workflowId="a")
    shop.decide(d.cancel())
    assert ids(shop.list_closed_workflow_executions(startTimeFilter=EVER)) == ["c", "a"]
    assert ids(shop.list_closed_workflow_executions(closeTimeFilter=EVER)) == ["a", "c"]
    canceled = {"closeTimeFilter": EVER, "closeStatusFilter": {"status": "CANCELED"}}
    assert shop.count_closed_workflow_executions(**canceled)["count"] == 1
    for bad in ({}, canceled | {"startTimeFilter": EVER}, canceled | {"tagFilter": {"tag": "a"}}):
        with fault("ValidationException"):
            shop.list_closed_workflow_executions(**bad)


def test_pages_neither_repeat_nor_skip_and_their_tokens_last_a_day(shop):
    for id in "abc":
        shop.start(id)
    request = {"startTimeFilter": EVER, "maximumPageSize": 2}
    assert ids(shop.list_open_workflow_executions(**request, reverseOrder=True)) == ["a", "b"]
    first = shop.list_open_workflow_executions(**request)
    shop.start("d")
    second = shop.list_open_workflow_executions(**request, nextPageToken=first["nextPageToken"])
    assert (ids(first), ids(second), "nextPageToken" in second) == (["c", "b"], ["a"], False)
    shop.service.sleep(86_401)
    with fault("ValidationException", "Invalid token"):
        shop.list_open_workflow_executions(**request, nextPageToken=first["nextPageToken"])


def test_a_decision_tasks_pages_stop_at_its_start(shop):
    shop.start()
    shop.service.sleep(1)
    shop.decide(d.start_timer("t", 0))
    first = shop.poll(maximumPageSize=4, startAtPreviousStartedEvent=True)
    shop.signal_workflow_execution(workflowId="w", signalName="late")
    second = shop.poll(nextPageToken=first["nextPageToken"])
    assert [event["eventId"] for event in first["events"] + second["events"]] == [3, 4, 5, 6, 7, 8]
    assert second["taskToken"] == first["taskToken"]


def test_starting_at_the_previous_decision_takes_in_all_of_its_instant(shop):
    shop.start()
    shop.service.sleep(1)
    shop.signal_workflow_execution(workflowId="w", signalName="just before")
    shop.decide(d.start_timer("t", 0))
    events = shop.poll(startAtPreviousStartedEvent=True)["events"]
    assert [event["eventType"] for event in events[:2]] == ["WorkflowExecutionSignaled", "DecisionTaskStarted"]


def test_the_latest_activity_time_follows_each_event_of_an_activity(shop):
    def latest():
        return shop.describe()["latestActivityTaskTimestamp"].timestamp() - EPOCH

    shop.start()
    shop.decide(d.schedule("Work"))
    shop.service.sleep(2)
    assert latest() == 0
    task = shop.take()
    shop.service.sleep(3)
    assert latest() == 2
    shop.finish(task)
    shop.service.sleep(1)
    shop.decide()
    assert latest() == 5


def test_a_decision_task_that_a_decider_holds_is_not_counted_as_open(shop):
    shop.start()
    assert shop.describe()["openCounts"]["openDecisionTasks"] == 1
    shop.poll()
    assert shop.describe()["openCounts"]["openDecisionTasks"] == 0


def test_a_closed_run_has_no_request_to_cancel(shop):
    shop.start()
    shop.request_cancel_workflow_execution(workflowId="w")
    assert shop.describe()["executionInfo"]["cancelRequested"] is True
    shop.decide(d.cancel())
    assert shop.describe()["executionInfo"]["cancelRequested"] is False


def test_a_decision_task_with_no_limit_on_its_wait_says_so(shop):
    shop.start()
    assert shop.last("DecisionTaskScheduled")["scheduleToStartTimeout"] == "NONE"


@pytest.mark.parametrize(("retention", "seconds"), [("1", 86_400), ("0", 0), ("NONE", 0)])
def test_a_closed_run_vanishes_after_retention(shop, retention, seconds):
    shop = Domain(shop.service, "other", retention)
    shop.start()
    shop.decide(d.complete())
    if seconds:
        shop.service.sleep(seconds - 1)
        assert shop.status() == "COMPLETED"
        shop.service.sleep(1)
    with fault("UnknownResourceFault"):
        shop.describe()
    assert shop.service.results.executions["status"].tolist() == ["Succeeded"]
