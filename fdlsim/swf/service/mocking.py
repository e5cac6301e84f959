"""The host of a Python decider in a Scenario, where mocks do the work."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fdlsim.common.errors import did_you_mean
from fdlsim.common.values import encode
from fdlsim.interpreter.children import MOST_DESCENDANTS, MOST_GENERATIONS
from fdlsim.interpreter.overhead import decision_mock
from fdlsim.runtime.attempts import Attempt, Limits, Performer
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.processes import mock_class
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
from fdlsim.swf.service.tasks import binding_of
from fdlsim.swf.service.workflows import Start, Workflow, settle_run

if TYPE_CHECKING:
    from fdlsim.swf.deciders import Decider


def new_mock(world: World, name: str, activity: Activity) -> Mock:
    return mock_class(activity)(world, binding_of(name), activity)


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
        if self._decision is not None and self._decision.limits.start_to_close != math.inf:
            for type in self.types[WORKFLOW].values():
                type.defaults["defaultTaskStartToCloseTimeout"] = str(math.ceil(self._decision.limits.start_to_close))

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

    def activity_performer(self, workflow: Workflow, type: Type, asked: Members) -> tuple[Performer, Members]:
        # A list that the scenario does not staff says nothing about this world, so the mock's own then stands.
        task_list = asked.get("taskList", {}).get("name")
        task_list = task_list if task_list in self.world.task_lists else None
        mock = self._next_mock(workflow.run, type.name, task_list, asked.get("taskPriority") or None)
        timeouts = {name: value for name, value in asked.items() if value and name.endswith("Timeout")}
        return mock, timeouts | {"taskList": {"name": mock.route.list_name}, "taskPriority": str(mock.route.priority)}

    def lambda_performer(self, workflow: Workflow, name: str) -> Performer:
        self.usable_type(workflow.domain, ACTIVITY, {"name": name})
        return self._next_mock(workflow.run, name, None, None)

    def _next_mock(self, run: Run, name: str, task_list: str | None, priority: str | None) -> Mock:
        script = self.world.scenario.script(name)
        if not script:
            advice = f'Give activities an entry for {name!r}, or "*" for any task.'
            raise ScenarioError(f"decider {run.flow_name!r} scheduled {name!r}, which has no mock. {advice}")
        key = name, min(run.count_call(name), len(script) - 1), task_list, priority
        if key not in self._mocks:
            activity = script[key[1]]
            if task_list or priority:
                priority_number = int(priority or activity.priority)
                activity = activity.replace(task_list=task_list or activity.task_list, priority=priority_number)
            self._mocks[key] = new_mock(self.world, name, activity)
        return self._mocks[key]

    def decision_attempt(self, task: DecisionTaskState, limits: Limits) -> Attempt | None:
        if self._decision is None:
            return None
        # The scenario's timeout need not be whole seconds, so it stands unless the run was started with another.
        default = task.workflow.type.defaults["defaultTaskStartToCloseTimeout"]
        if task.workflow.settings["taskStartToCloseTimeout"] == default:
            limits = self._decision.limits
        return task.new_attempt(self._decision, limits)


class _Arrivals(Coordinator):
    """The runner of the scenario's own decider, whose runs the world starts."""

    host: MockedHost

    def start(self, run: Run) -> None:
        host = self.host
        type = host.types[WORKFLOW][self.name]
        settings = settle_run(type, {"input": encode(run.input).decode()})
        host.new_workflow(run, Start(host.domain, type, run.name, settings)).begin(watched=True)
