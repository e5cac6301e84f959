"""Every decision, and every cause for which one can fail, through boto3."""

import pytest
from swf.support import FLOW, RUN_DEFAULTS, fault

import fdlsim as fs
from fdlsim.swf import decisions as d
from fdlsim.swf.service.decision_shapes import MEMBERS
from fdlsim.swf.service.rules import attributes_key
from fdlsim.swf.service.shapes import service_model

WOKEN = "DecisionTaskScheduled"


def child(id="c", name="flow", **more):
    return d.start_child(name, id, **more)


def test_an_activity_goes_from_scheduling_to_its_result(shop):
    shop.start()
    shop.decide(d.schedule("Work", {"n": 1}, control="note", startToCloseTimeout=9))
    task = shop.take(identity="host-1")
    assert (task["input"], task["activityId"], task["startedEventId"]) == ('{"n":1}', "Work", 6)
    shop.service.sleep(2.5)
    shop.finish(task, result="done")
    assert shop.types(after=4) == ["ActivityTaskScheduled", "ActivityTaskStarted", "ActivityTaskCompleted", WOKEN]
    scheduled = shop.last("ActivityTaskScheduled")
    assert (scheduled["startToCloseTimeout"], scheduled["heartbeatTimeout"]) == ("9", "NONE")
    assert shop.last("ActivityTaskStarted")["identity"] == "host-1"
    assert shop.last("ActivityTaskCompleted") == {
        "result": "done", "scheduledEventId": 5, "startedEventId": 6, "at": 2.5,
    }  # fmt: skip


def test_a_failed_activity_frees_its_id(shop):
    shop.start()
    shop.decide(d.schedule("Work"))
    shop.client.respond_activity_task_failed(taskToken=shop.take()["taskToken"], reason="Busy", details="later")
    assert shop.last("ActivityTaskFailed").items() >= {"reason": "Busy", "details": "later"}.items()
    shop.decide(d.schedule("Work"))
    assert shop.take()["activityId"] == "Work"


def test_a_queued_activity_is_cancelled_by_the_service(shop):
    shop.start()
    shop.decide(d.schedule("Work"), d.start_timer("t", 0))
    shop.decide(d.cancel_activity("Work"))
    assert shop.types()[-3:] == ["ActivityTaskCancelRequested", "ActivityTaskCanceled", WOKEN]
    assert shop.last("ActivityTaskCanceled")["startedEventId"] == 0
    assert "taskToken" not in shop.take()


def test_a_started_activity_hears_of_cancellation_at_its_next_heartbeat(shop):
    shop.start()
    shop.decide(d.schedule("Work"), d.start_timer("t", 0))
    task = shop.take()
    assert not shop.beat(task)
    shop.decide(d.cancel_activity("Work"))
    assert shop.types()[-1] == "ActivityTaskCancelRequested"
    assert shop.beat(task)
    shop.client.respond_activity_task_canceled(taskToken=task["taskToken"], details="stopped")
    assert (
        shop.last("ActivityTaskCanceled").items() >= {"details": "stopped", "latestCancelRequestedEventId": 12}.items()
    )


def test_timers_fire_unless_cancelled_and_markers_wake_nobody(shop):
    shop.start()
    shop.decide(d.start_timer("a", 5), d.start_timer("b", 9))
    assert shop.describe()["openCounts"]["openTimers"] == 2
    shop.decide(d.cancel_timer("b"), d.marker("m", 1))
    shop.service.sleep(100)
    assert shop.last("TimerFired") == {"timerId": "a", "startedEventId": 5, "at": 5}
    assert shop.types()[-2:] == ["TimerCanceled", "MarkerRecorded"]


CLOSES = [
    (d.complete(7), "Completed", "COMPLETED", {"result": "7"}),
    (d.fail("Bad", "very"), "Failed", "FAILED", {"reason": "Bad", "details": "very"}),
    (d.cancel("why"), "Canceled", "CANCELED", {"details": "why"}),
    (d.continue_as_new(2), "ContinuedAsNew", "CONTINUED_AS_NEW", {"input": "2"}),
]


@pytest.mark.parametrize(("decision", "word", "status", "told"), CLOSES)
def test_a_close_is_refused_while_there_is_news_and_then_succeeds(shop, decision, word, status, told):
    shop.start()
    task = shop.poll()
    for name in "ab":
        shop.signal_workflow_execution(workflowId="w", signalName=name)
    assert "taskToken" not in shop.poll()
    shop.respond(task, d.marker("stands"), decision)
    failed = decision["decisionType"] + "Failed"
    signaled = "WorkflowExecutionSignaled"
    assert shop.types(after=3) == [signaled, WOKEN, signaled, "DecisionTaskCompleted", "MarkerRecorded", failed]
    assert shop.last(failed)["cause"] == "UNHANDLED_DECISION"
    task = shop.poll()
    assert (task["previousStartedEventId"], task["startedEventId"]) == (3, 10)
    shop.respond(task, decision)
    assert shop.status() == status
    assert shop.last(f"WorkflowExecution{word}").items() >= told.items()


def test_a_continuation_takes_the_types_defaults_and_keeps_the_parent(shop):
    shop.start()
    shop.decide(child(taskList="kids", tagList=["x"], executionStartToCloseTimeout=50))
    shop.decide()
    shop.decide(d.continue_as_new(), on="kids")
    old, new_id = shop.runs["c"], shop.last("WorkflowExecutionContinuedAsNew", "c")["newExecutionRunId"]
    assert shop.types()[-1] == "DecisionTaskCompleted"
    shop.decide(d.complete("end"))
    started = shop.last("WorkflowExecutionStarted", "c")
    assert shop.runs["c"]["runId"] == new_id != old["runId"] == started["continuedExecutionRunId"]
    assert (started["executionStartToCloseTimeout"], started.get("tagList")) == ("3600", None)
    assert shop.last("ChildWorkflowExecutionCompleted")["workflowExecution"] == shop.runs["c"]


@pytest.mark.parametrize("word", ["Completed", "Failed", "Canceled", "TimedOut", "Terminated"])
def test_a_parent_hears_how_its_child_closed(shop, word):
    shop.start()
    shop.decide(child(taskList="kids", executionStartToCloseTimeout=50))
    assert shop.types(after=4) == ["StartChildWorkflowExecutionInitiated", "ChildWorkflowExecutionStarted", WOKEN]
    shop.decide(*[decision for decision, each, _, _ in CLOSES if each == word], on="kids")
    if word == "Terminated":
        shop.terminate_workflow_execution(workflowId="c", reason="because")
    shop.service.sleep(60)
    told = next((told for _, each, _, told in CLOSES if each == word), {}) | {
        "initiatedEventId": 5,
        "startedEventId": 6,
    }
    assert shop.last(f"ChildWorkflowExecution{word}").items() >= told.items()
    assert shop.describe("c")["executionInfo"]["parent"] == shop.runs["w"]
    assert shop.describe()["openCounts"]["openChildWorkflowExecutions"] == 0


@pytest.mark.parametrize("by_timeout", [False, True])
@pytest.mark.parametrize(
    ("policy", "last", "grandchild"),
    [
        ("TERMINATE", "WorkflowExecutionTerminated", "TERMINATED"),
        ("REQUEST_CANCEL", "WorkflowExecutionCancelRequested", "OPEN"),
        ("ABANDON", None, "OPEN"),
    ],
)
def test_a_runs_own_policy_governs_its_children(shop, policy, last, grandchild, by_timeout):
    shop.start(childPolicy=policy, executionStartToCloseTimeout="10")
    shop.decide(child(taskList="kids", childPolicy="TERMINATE"))
    shop.decide(child("g", taskList="grandkids"), on="kids")
    shop.decide(on="grandkids")
    shop.service.sleep(11) if by_timeout else shop.terminate_workflow_execution(workflowId="w")
    if last:
        assert shop.last(last, "c")["cause"] == "CHILD_POLICY_APPLIED"
    else:
        assert shop.types("c")[-1] == WOKEN
    assert shop.status("g") == grandchild


def test_children_outlive_a_parent_that_completes(shop):
    shop.start(childPolicy="TERMINATE")
    shop.decide(child(), d.complete())
    shop.decide(d.complete())
    assert (shop.status("c"), shop.types()[-1]) == ("COMPLETED", "WorkflowExecutionCompleted")


def test_one_run_signals_and_cancels_another(shop):
    shop.start()
    shop.start("other", taskList={"name": "elsewhere"})
    shop.decide(d.signal("other", "go", 1), d.cancel_external("other"))
    assert shop.types(after=4) == [
        *("SignalExternalWorkflowExecutionInitiated", "RequestCancelExternalWorkflowExecutionInitiated"),
        *("ExternalWorkflowExecutionSignaled", WOKEN, "ExternalWorkflowExecutionCancelRequested"),
    ]
    sender = {"externalWorkflowExecution": shop.runs["w"], "at": 0}
    signaled = sender | {"signalName": "go", "input": "1", "externalInitiatedEventId": 5}
    assert shop.last("WorkflowExecutionSignaled", "other") == signaled
    assert shop.last("WorkflowExecutionCancelRequested", "other") == sender | {"externalInitiatedEventId": 6}
    assert (shop.status("other"), shop.describe("other")["executionInfo"]["cancelRequested"]) == ("OPEN", True)


@pytest.mark.parametrize(
    ("mock", "event", "told"),
    [
        (fs.Activity(duration=3, returns=lambda call: call.input + 1), "Completed", {"result": "2", "at": 3}),
        (fs.Activity(duration=3, error="Boom"), "Failed", {"reason": "Boom", "at": 3}),
        (fs.Activity(duration=1000), "TimedOut", {"timeoutType": "START_TO_CLOSE", "at": 900}),
        (None, "Failed", {"reason": "ResourceNotFoundException", "at": 0}),
    ],
)
def test_a_lambda_function_does_what_its_mock_says(shop, mock, event, told):
    if mock:
        shop.service.add_lambda("f", mock)
    shop.start(lambdaRole="role")
    shop.decide(d.schedule_lambda("f", 1))
    shop.service.sleep(2000)
    assert shop.types(after=4) == ["LambdaFunctionScheduled", "LambdaFunctionStarted", f"LambdaFunction{event}", WOKEN]
    assert shop.last(f"LambdaFunction{event}").items() >= told.items()


def test_a_lambda_function_needs_a_role(shop):
    shop.start()
    shop.decide(d.schedule_lambda("f"))
    assert shop.last("StartLambdaFunctionFailed")["cause"] == "ASSUME_ROLE_FAILED"


def undefined(make_decision, settings):
    """For each setting, a decision that gives all the others."""
    for name, (cause, _) in settings.items():
        others = {other: value for other, (_, value) in settings.items() if other != name}
        yield f"DEFAULT_{cause}_UNDEFINED", {}, [make_decision(**others)]


RUN_SETTINGS = {
    "executionStartToCloseTimeout": ("EXECUTION_START_TO_CLOSE_TIMEOUT", 1),
    "taskList": ("TASK_LIST", "x"),
    "taskStartToCloseTimeout": ("TASK_START_TO_CLOSE_TIMEOUT", "NONE"),
    "childPolicy": ("CHILD_POLICY", "ABANDON"),
}
TASK_SETTINGS = {
    "taskList": ("TASK_LIST", "x"),
    "scheduleToStartTimeout": ("SCHEDULE_TO_START_TIMEOUT", 1),
    "scheduleToCloseTimeout": ("SCHEDULE_TO_CLOSE_TIMEOUT", 1),
    "startToCloseTimeout": ("START_TO_CLOSE_TIMEOUT", 1),
    "heartbeatTimeout": ("HEARTBEAT_TIMEOUT", "NONE"),
}
WORKS, TIMERS = [d.schedule("Work", id=id) for id in "ab"], [d.start_timer(id, 9) for id in "ab"]
LAMBDAS, CHILDREN = [d.schedule_lambda("f", id=id) for id in "ab"], [child(id, taskList="kids") for id in "ab"]


def rate(cause, decisions):
    return f"{cause}_RATE_EXCEEDED", {"rates": {decisions[0]["decisionType"]: (1, 0.1)}}, decisions


FAILURES = [
    ("ACTIVITY_TYPE_DOES_NOT_EXIST", {}, [d.schedule("Work", version="9")]),
    ("ACTIVITY_TYPE_DEPRECATED", {}, [d.schedule("Work", version="old")]),
    ("ACTIVITY_ID_ALREADY_IN_USE", {}, WORKS[:1] * 2),
    ("OPEN_ACTIVITIES_LIMIT_EXCEEDED", {"open_activities": 1}, WORKS),
    rate("ACTIVITY_CREATION", WORKS),
    *undefined(lambda **given: d.schedule("bare", **given), TASK_SETTINGS),
    ("ACTIVITY_ID_UNKNOWN", {}, [d.cancel_activity("a")]),
    ("TIMER_ID_ALREADY_IN_USE", {}, TIMERS[:1] * 2),
    ("OPEN_TIMERS_LIMIT_EXCEEDED", {"open_timers": 1}, TIMERS),
    rate("TIMER_CREATION", TIMERS),
    ("TIMER_ID_UNKNOWN", {}, [d.cancel_timer("a")]),
    ("WORKFLOW_TYPE_DOES_NOT_EXIST", {}, [d.continue_as_new(workflowTypeVersion="9")]),
    ("WORKFLOW_TYPE_DEPRECATED", {}, [d.continue_as_new(workflowTypeVersion="old")]),
    *undefined(lambda **given: d.continue_as_new(workflowTypeVersion="bare", **given), RUN_SETTINGS),
    ("WORKFLOW_TYPE_DOES_NOT_EXIST", {}, [child(version="9")]),
    ("WORKFLOW_TYPE_DEPRECATED", {}, [child(version="old")]),
    ("WORKFLOW_ALREADY_RUNNING", {}, [child("w")]),
    ("OPEN_CHILDREN_LIMIT_EXCEEDED", {"open_children": 1}, CHILDREN),
    ("OPEN_WORKFLOWS_LIMIT_EXCEEDED", {"open_runs": 2}, CHILDREN),
    rate("CHILD_CREATION", CHILDREN),
    *undefined(lambda **given: child(name="bare", **given), RUN_SETTINGS),
    ("UNKNOWN_EXTERNAL_WORKFLOW_EXECUTION", {}, [d.signal("nobody", "go")]),
    rate("SIGNAL_EXTERNAL_WORKFLOW_EXECUTION", [d.signal("w", "go")] * 2),
    ("UNKNOWN_EXTERNAL_WORKFLOW_EXECUTION", {}, [d.cancel_external("w", runId="another")]),
    rate("REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION", [d.cancel_external("w")] * 2),
    ("ID_ALREADY_IN_USE", {}, LAMBDAS[:1] * 2),
    ("OPEN_LAMBDA_FUNCTIONS_LIMIT_EXCEEDED", {"open_lambdas": 1}, LAMBDAS),
    rate("LAMBDA_FUNCTION_CREATION", LAMBDAS),
]


@pytest.mark.parametrize(("cause", "quotas", "decisions"), FAILURES, ids=[cause for cause, _, _ in FAILURES])
def test_a_decision_fails_with_its_cause_and_wakes_the_decider(make, cause, quotas, decisions):
    shop = make(**quotas)
    shop.register_workflow_type(name="flow", version="bare")
    shop.register_workflow_type(name="flow", version="old", **RUN_DEFAULTS)
    shop.deprecate_workflow_type(workflowType=FLOW | {"version": "old"})
    shop.register_activity_type(name="Work", version="old")
    shop.deprecate_activity_type(activityType={"name": "Work", "version": "old"})
    shop.start(lambdaRole="role")
    shop.decide(*decisions)
    failed = decisions[-1]["decisionType"] + "Failed"
    assert [type for type in shop.types() if type.endswith("Failed")] == [failed]
    assert shop.last(failed).items() >= {"cause": cause, "decisionTaskCompletedEventId": 4}.items()
    initiated = cause in ("WORKFLOW_ALREADY_RUNNING", "UNKNOWN_EXTERNAL_WORKFLOW_EXECUTION")
    assert shop.last(failed).get("initiatedEventId", 0) == 5 * initiated
    assert shop.types(after=4).count(WOKEN) == 1


def test_continuing_too_fast_is_refused(make):
    shop = make(rates={"ContinueAsNewWorkflowExecution": (1, 0.1)})
    shop.start()
    for _ in range(2):
        shop.decide(d.continue_as_new())
    cause = shop.last("ContinueAsNewWorkflowExecutionFailed")["cause"]
    assert cause == "CONTINUE_AS_NEW_WORKFLOW_EXECUTION_RATE_EXCEEDED"


def test_the_causes_above_are_all_in_the_model_that_can_arise():
    tested = {(decisions[-1]["decisionType"], cause) for cause, _, decisions in FAILURES}
    modelled = {(kind, cause) for kind in MEMBERS for cause in service_model().shape_for(f"{kind}FailedCause").enum}
    assert {cause for _, cause in modelled - tested} == {
        *("UNHANDLED_DECISION", "CONTINUE_AS_NEW_WORKFLOW_EXECUTION_RATE_EXCEEDED"),  # tested on their own
        *("OPERATION_NOT_PERMITTED", "LAMBDA_SERVICE_NOT_AVAILABLE_IN_REGION"),  # there is no IAM, and one region
    }


def test_python_deciders_are_held_to_the_models_members():
    decision = service_model().shape_for("Decision")
    assert set(MEMBERS) == set(decision.members["decisionType"].enum)
    for kind, (needs, takes) in MEMBERS.items():
        shape = decision.members[attributes_key(kind, "Decision")]
        assert (set(needs), set(takes)) == (set(shape.required_members), set(shape.members))


@pytest.mark.parametrize(
    "bad",
    [
        [d.complete(), d.marker("m")],
        [d.start_timer("t", "NONE")],
        [d.start_timer("t", 0.5)],
        [d.schedule("Work", id="a:b")],
        [d.schedule("Work", "x" * 32_767)],
        [d.schedule("Work", taskPriority=2**31)],
        [d.schedule_lambda("f", startToCloseTimeout=901)],
        [child(executionStartToCloseTimeout="NONE")],
        [child(tagList=list("abcdef"))],
    ],
)
def test_a_malformed_list_is_refused_whole_and_the_task_stays_started(shop, bad):
    shop.start()
    task = shop.poll()
    with fault("ValidationException"):
        shop.respond(task, d.marker("first"), *bad)
    shop.respond(task)
    assert shop.types(after=3) == ["DecisionTaskCompleted"]
