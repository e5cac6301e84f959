"""Domains, their registered types, and the defaults that types give."""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fdlsim.swf.service.errors import Fault, Members, Refused, unknown

if TYPE_CHECKING:
    from fdlsim.swf.service.workflows import Runner, Workflow

WORKFLOW, ACTIVITY = "Workflow", "Activity"

# For each setting, in the order in which they are checked: its default on the type, and its name in a cause.
_SETTINGS = {
    WORKFLOW: {
        "executionStartToCloseTimeout": ("defaultExecutionStartToCloseTimeout", "EXECUTION_START_TO_CLOSE_TIMEOUT"),
        "taskList": ("defaultTaskList", "TASK_LIST"),
        "taskStartToCloseTimeout": ("defaultTaskStartToCloseTimeout", "TASK_START_TO_CLOSE_TIMEOUT"),
        "childPolicy": ("defaultChildPolicy", "CHILD_POLICY"),
        "taskPriority": ("defaultTaskPriority", None),
        "lambdaRole": ("defaultLambdaRole", None),
    },
    ACTIVITY: {
        "taskList": ("defaultTaskList", "TASK_LIST"),
        "scheduleToStartTimeout": ("defaultTaskScheduleToStartTimeout", "SCHEDULE_TO_START_TIMEOUT"),
        "scheduleToCloseTimeout": ("defaultTaskScheduleToCloseTimeout", "SCHEDULE_TO_CLOSE_TIMEOUT"),
        "startToCloseTimeout": ("defaultTaskStartToCloseTimeout", "START_TO_CLOSE_TIMEOUT"),
        "heartbeatTimeout": ("defaultTaskHeartbeatTimeout", "HEARTBEAT_TIMEOUT"),
        "taskPriority": ("defaultTaskPriority", None),
    },
}


@dataclass(eq=False)
class Type:
    """A workflow type or an activity type. Only the first kind has a ``runner``."""

    kind: str
    name: str
    version: str
    defaults: Members
    created: float = 0.0
    description: str | None = None
    deprecated: float | None = None
    runner: "Runner | None" = None

    @property
    def key(self) -> Members:
        return {"name": self.name, "version": self.version}

    def settle(self, asked: Members) -> Members:
        """Return each setting as asked, or else as the type has it. Raise Refused if one that is needed has neither."""
        settings = {}
        for setting, (default, cause) in _SETTINGS[self.kind].items():
            if value := asked.get(setting) or self.defaults.get(default):
                settings[setting] = value
            elif cause:
                raise Refused(f"DEFAULT_{cause}_UNDEFINED", "DefaultUndefinedFault", setting)
        return settings

    def __str__(self) -> str:
        return f"{self.kind}Type=[name={self.name}, version={self.version}]"


def own_list_activity(name: str, version: str, task_list: str | None, created: float) -> Type:
    """Return an activity type that has no timeouts, and a task list of its own name unless one is given."""
    defaults: Members = {default: "NONE" for default, _ in _SETTINGS[ACTIVITY].values() if default.endswith("Timeout")}
    return Type(ACTIVITY, name, version, defaults | {"defaultTaskList": {"name": task_list or name}}, created)


def run_by(runner: "Runner", version: str, timeout: int, child_policy: str, created: float = 0.0) -> Type:
    """Return the workflow type of a flow or a Python decider, which can be started with no further settings."""
    name = runner.decider.name
    defaults = {
        "defaultExecutionStartToCloseTimeout": str(timeout),
        "defaultTaskList": {"name": name},
        "defaultTaskStartToCloseTimeout": "NONE",
        "defaultChildPolicy": child_policy,
        "defaultLambdaRole": "simulated",
    }
    return Type(WORKFLOW, name, version, defaults, created, runner=runner)


@dataclass(eq=False)
class Domain:
    name: str
    retention: str = "0"  # days
    description: str | None = None
    arn: str = ""
    deprecated: bool = False
    tags: dict[str, str | None] = field(default_factory=dict)
    types: dict[str, dict[tuple[str, str], Type]] = field(default_factory=lambda: {WORKFLOW: {}, ACTIVITY: {}})
    open: dict[str, "Workflow"] = field(default_factory=dict)  # by workflow id
    runs: dict[str, "Workflow"] = field(default_factory=dict)  # open or retained, by run id, oldest first
    _closed: deque["Workflow"] = field(default_factory=deque)

    def find(self, kind: str, key: Members) -> Type:
        found = self.types[kind].get((key["name"], key["version"]))
        if found is None:
            missing = Type(kind, key["name"], key["version"], {})
            raise Refused(f"{kind.upper()}_TYPE_DOES_NOT_EXIST", "UnknownResourceFault", f"Unknown type: {missing}")
        return found

    def usable(self, kind: str, key: Members) -> Type:
        found = self.find(kind, key)
        if found.deprecated is not None:
            raise Refused(f"{kind.upper()}_TYPE_DEPRECATED", "TypeDeprecatedFault", str(found))
        return found

    def check_active(self) -> None:
        if self.deprecated:
            raise unknown(f"Unknown domain: {self.name} is deprecated")

    def register(self, new: Type, most: int) -> None:
        self.check_active()
        types = self.types[new.kind]
        if (new.name, new.version) in types:
            raise Fault("TypeAlreadyExistsFault", str(new))
        if len(types) >= most:
            raise Fault("LimitExceededFault", f"Domain {self.name} has its {most} {new.kind.lower()} types")
        types[new.name, new.version] = new

    def open_run(self, workflow_id: str, run_id: str | None) -> "Workflow | None":
        workflow = self.open.get(workflow_id)
        return workflow if workflow and run_id in (None, "", workflow.run_id) else None

    def retire(self, workflow: "Workflow") -> None:
        del self.open[workflow.workflow_id]
        self._closed.append(workflow)
        self.forget(workflow.run.ended)

    def forget(self, now: float) -> None:
        """Drop the runs that are past retention."""
        kept = 0 if self.retention == "NONE" else int(self.retention) * 86_400
        while self._closed and self._closed[0].run.ended + kept <= now:
            del self.runs[self._closed.popleft().run_id]


def unknown_run(workflow_id: str, run_id: str | None) -> Fault:
    if run_id:
        return unknown(f"Unknown execution: WorkflowExecution=[workflowId={workflow_id}, runId={run_id}]")
    return unknown(f"Unknown execution, workflowId = {workflow_id}")
