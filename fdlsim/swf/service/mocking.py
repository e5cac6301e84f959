"""The host of a Python decider in a Scenario, where mocks do the work."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fdlsim.common.errors import did_you_mean
from fdlsim.common.values import encode
from fdlsim.fdl.integrations import unwrapped
from fdlsim.interpreter.children import MOST_DESCENDANTS, MOST_GENERATIONS
from fdlsim.interpreter.decider import decision_mock
from fdlsim.runtime.attempts import Attempt, Limits
from fdlsim.runtime.calls import Call
from fdlsim.runtime.journal import SUCCEEDED
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.runs import Run
from fdlsim.runtime.world import World
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.schema import ScenarioError
from fdlsim.swf.decisions import VERSION
from fdlsim.swf.service.coordination import Coordinator, DecisionTaskState
from fdlsim.swf.service.errors import Members
from fdlsim.swf.service.host import Host
from fdlsim.swf.service.quotas import Quotas
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, Domain, Type, run_by
from fdlsim.swf.service.tasks import WatchedMockAttempt, payload_of
from fdlsim.swf.service.workflows import Workflow, settle_run

if TYPE_CHECKING:
    from fdlsim.swf.deciders import Decider


def watched_mock(world: World, name: str, activity: Activity) -> Mock:
    mock = Mock(world, name, activity, payload_of, unwrapped)
    mock.attempt_class, mock.routine = WatchedMockAttempt, False
    return mock


class MockedHost(Host):
    """All runs are in one domain, where each name has one type whatever its version."""

    def __init__(self, world: World, family: Sequence["Decider"]) -> None:
        scenario = world.scenario
        super().__init__(world, Quotas(**scenario.quotas.given()))
        self.domain = Domain("scenario")
        first, *rest = family
        self.arrivals = _Arrivals(self, first.name, first.timeout, first.answer)
        runners = [self.arrivals, *(Coordinator(self, each.name, each.timeout, each.answer) for each in rest)]
        self.types = {
            WORKFLOW: {
                each.name: run_by(runner, VERSION, each.timeout, each.child_policy)
                for each, runner in zip(family, runners, strict=True)
            },
            ACTIVITY: {name: Type(ACTIVITY, name, VERSION, {}) for name in scenario.requests},
        }
        self._mocks: dict[tuple[str, int, str | None, str | None], Mock] = {}
        self._decision = decision_mock(world)
        if self._decision is not None:
            self._decision.attempt_class = WatchedMockAttempt
            limit = self._decision.limits.start_to_close
            for type in self.types[WORKFLOW].values() if limit != math.inf else ():
                type.defaults["defaultTaskStartToCloseTimeout"] = str(math.ceil(limit))

    def usable_type(self, domain: Domain, kind: str, key: Members) -> Type:
        # SWF would fail the decision, and most deciders would then wait for good: a typing error is better refused.
        known, name = self.types[kind], key["name"]
        if name not in known:
            listed = "activities" if kind == ACTIVITY else "children"
            message = f"a decision names {name!r}, which is not among the Decider's {listed}."
            raise ScenarioError(message + did_you_mean(name, known))
        return known[name]

    def descend(self, origin: Workflow, new: Workflow) -> None:
        root = new.run.root
        root.descendants += 1
        if new.run.depth > MOST_GENERATIONS or root.descendants > MOST_DESCENDANTS:
            limits = f"{MOST_GENERATIONS} generations of children or {MOST_DESCENDANTS:,} runs"
            raise ScenarioError(
                f"decider {origin.type.name!r} keeps starting runs, past {limits} for one arrival. "
                "If it is meant to go on for good, give simulate an until."
            )

    def activity_mock(self, workflow: Workflow, type: Type, asked: Members) -> tuple[Mock, Members]:
        # A list that the scenario does not staff says nothing about this world, so the mock's own then stands.
        task_list = asked.get("taskList", {}).get("name")
        task_list = task_list if task_list in self.world.task_lists else None
        mock = self._next_mock(workflow.run, type.name, task_list, asked.get("taskPriority") or None)
        timeouts = {name: value for name, value in asked.items() if value and name.endswith("Timeout")}
        return mock, timeouts | {"taskList": {"name": mock.list_name}, "taskPriority": str(mock.priority)}

    def lambda_mock(self, workflow: Workflow, name: str) -> Mock:
        self.usable_type(workflow.domain, ACTIVITY, {"name": name})
        return self._next_mock(workflow.run, name, None, None)

    def _next_mock(self, run: Run, name: str, task_list: str | None, priority: str | None) -> Mock:
        script = self.world.scenario.script(name)
        if not script:
            advice = f'Give activities an entry for {name!r}, or "*" for any task.'
            raise ScenarioError(f"decider {run.flow_name!r} scheduled {name!r}, which has no mock. {advice}")
        calls = run.scratch["calls", name] = run.scratch.get(("calls", name), 0) + 1
        key = name, min(calls, len(script)) - 1, task_list, priority
        if key not in self._mocks:
            activity = script[key[1]]
            if task_list or priority:
                priority_number = int(priority or activity.priority)
                activity = activity.replace(task_list=task_list or activity.task_list, priority=priority_number)
            self._mocks[key] = watched_mock(self.world, name, activity)
        return self._mocks[key]

    def decision_attempt(self, task: DecisionTaskState, limits: Limits) -> Attempt | None:
        mock, run = self._decision, task.workflow.run
        if mock is None:
            return None

        def answered(attempt: Attempt) -> None:
            if attempt.outcome == SUCCEEDED:
                task.decide()

        attempt: Any = mock.attempt(run, run, Call(mock, run, task.next_site(), None, None), math.inf, answered)
        attempt.watcher = task
        # The scenario's timeout need not be whole seconds, so it stands unless the run was started with another.
        default = task.workflow.type.defaults["defaultTaskStartToCloseTimeout"]
        if task.workflow.settings["taskStartToCloseTimeout"] != default:
            attempt.limits = limits
        return attempt  # type: ignore[no-any-return]


class _Arrivals(Coordinator):
    """The runner of the scenario's own decider, whose runs the world starts."""

    host: MockedHost

    def start(self, run: Run) -> None:
        host = self.host
        type = host.types[WORKFLOW][self.name]
        settings = settle_run(type, {"input": encode(run.input).decode()})
        self.workflow(run, host.domain, type, run.name, settings).begin(watched=True)
