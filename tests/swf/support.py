"""A domain with a few types, through a client whose every response is checked against botocore's model."""

import json
from contextlib import contextmanager

import pytest
from botocore.exceptions import ClientError

EPOCH = 1735689600  # 2025-01-01
FLOW, BARE = {"name": "flow", "version": "1"}, {"name": "bare", "version": "1"}
RUN_DEFAULTS = {
    "defaultExecutionStartToCloseTimeout": "3600",
    "defaultTaskList": {"name": "decide"},
    "defaultTaskStartToCloseTimeout": "600",
    "defaultChildPolicy": "ABANDON",
}
TASK_DEFAULTS = {
    "defaultTaskList": {"name": "work"},
    **{f"defaultTask{name}Timeout": "NONE" for name in ("ScheduleToStart", "ScheduleToClose", "StartToClose")},
    "defaultTaskHeartbeatTimeout": "NONE",
}
_TYPES = {"string": str, "boolean": bool, "integer": int, "long": int, "timestamp": float, "list": list}


def conform(shape, value, path):
    assert type(value) is _TYPES.get(shape.type_name, dict), path
    if shape.type_name == "structure":
        assert set(shape.required_members) <= set(value) <= set(shape.members), path
        for name, member in value.items():
            conform(shape.members[name], member, f"{path}.{name}")
        return
    size, limits = len(value) if isinstance(value, str | list) else value, shape.metadata
    assert limits.get("min", size) <= size <= limits.get("max", size), path
    assert value in limits.get("enum", [value]), path
    for entry in value if shape.type_name == "list" else ():
        conform(shape.member, entry, path)


def check_response(operation_model, response_dict, **_):
    # The body as sent, since botocore's parser drops what the model lacks.
    body = json.loads(response_dict["body"])
    if response_dict["status_code"] != 200:
        known = {shape.name for shape in operation_model.error_shapes}
        assert body["__type"].partition("#")[2] in known | {"ValidationException", "ThrottlingException"}
    elif operation_model.output_shape is None:
        assert body == {}
    elif not (operation_model.name.startswith("Poll") and body["startedEventId"] == 0):  # an empty poll has no task
        conform(operation_model.output_shape, body, operation_model.name)


@contextmanager
def fault(code, message=""):
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code
    assert message in caught.value.response["Error"]["Message"]


def attributes(event):
    return next(value for key, value in event.items() if key.endswith("Attributes"))


class Domain:
    def __init__(self, service, name="shop", retention="1"):
        self.service, self.name, self.client, self.runs = service, name, service.client(), {}
        self.client.meta.events.register("before-parse.swf", check_response)
        self.client.register_domain(name=name, workflowExecutionRetentionPeriodInDays=retention)
        self.register_workflow_type(**FLOW, **RUN_DEFAULTS)
        self.register_workflow_type(**BARE)
        self.register_activity_type(name="Work", version="1", **TASK_DEFAULTS)
        self.register_activity_type(**BARE)

    def __getattr__(self, operation):
        return lambda **request: getattr(self.client, operation)(domain=self.name, **request)

    def start(self, id="w", type=FLOW, **request):
        run_id = self.start_workflow_execution(workflowId=id, workflowType=type, **request)["runId"]
        self.runs[id] = {"workflowId": id, "runId": run_id}
        return self.runs[id]

    def poll(self, task_list="decide", **request):
        task = self.poll_for_decision_task(taskList={"name": task_list}, **request)
        if "taskToken" in task:
            self.runs[task["workflowExecution"]["workflowId"]] = task["workflowExecution"]
        return task

    def respond(self, task, *decisions, **request):
        self.client.respond_decision_task_completed(taskToken=task["taskToken"], decisions=decisions, **request)

    def decide(self, *decisions, on="decide"):
        self.respond(self.poll(on), *decisions)

    def take(self, task_list="work", **request):
        return self.poll_for_activity_task(taskList={"name": task_list}, **request)

    def finish(self, task, **request):
        self.client.respond_activity_task_completed(taskToken=task["taskToken"], **request)

    def beat(self, task, **request):
        return self.client.record_activity_task_heartbeat(taskToken=task["taskToken"], **request)["cancelRequested"]

    def events(self, id="w"):
        return self.get_workflow_execution_history(execution=self.runs[id])["events"]

    def types(self, id="w", after=0):
        return [event["eventType"] for event in self.events(id)[after:]]

    def last(self, type, id="w"):
        """Return the attributes of the last event of a type, with its time as ``at``."""
        event = [event for event in self.events(id) if event["eventType"] == type][-1]
        return attributes(event) | {"at": event["eventTimestamp"].timestamp() - EPOCH}

    def describe(self, id="w"):
        return self.describe_workflow_execution(execution=self.runs[id])

    def status(self, id="w"):
        return self.describe(id)["executionInfo"].get("closeStatus", "OPEN")
