"""An FDL flow as a workflow type. The interpreter decides, and each task is an activity for the user's pollers."""

from fdlsim.common.values import encode
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import TASK_TIMEOUT, Request, State
from fdlsim.interpreter.decider import FlowDecider
from fdlsim.runtime.attempts import Route
from fdlsim.runtime.calls import Call
from fdlsim.runtime.journal import CANCELED, FAILED, RUNNING, CallSite, span_row
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.runs import Run
from fdlsim.swf.service.errors import Members, Refused
from fdlsim.swf.service.polling import PolledAttempt, PolledHost, PolledMock
from fdlsim.swf.service.quotas import MOST_DATA
from fdlsim.swf.service.registry import ACTIVITY, Domain, Type
from fdlsim.swf.service.tasks import ACTIVITY_TASK, Task, durations_of, limits_of
from fdlsim.swf.service.workflows import Workflow, workflow_of

NOT_SCHEDULED = "Sim.ScheduleActivityTaskFailed"


class FlowRunner(FlowDecider):
    def __init__(self, host: PolledHost, flow: Flow, version: str) -> None:
        self.host, self.version = host, version
        super().__init__(host.world, flow)

    def mocks_for(self, state: State, request: Request) -> list[Mock]:
        mock = _FlowTask(self.world, state.name, request.payload)
        mock.runner, mock.wrap, mock.attempt_class = self, request.wrap, _FlowAttempt  # type: ignore[assignment]
        return [mock]

    def workflow(self, run: Run, domain: Domain, type: Type, workflow_id: str, settings: Members) -> Workflow:
        return _FlowRun(self.host, run, domain, type, workflow_id, settings)

    def abort(self, run: Run, outcome: str) -> CallSite | None:
        workflow_of(run).open = False
        return super().abort(run, outcome)


class _FlowTask(PolledMock):
    runner: FlowRunner


class _FlowAttempt(PolledAttempt):
    mock: _FlowTask
    call: Call

    def open(self) -> None:
        workflow, mock, host = workflow_of(self.run), self.mock, self.mock.runner.host
        # An id has no room for the state's name, which may hold characters that SWF forbids there.
        asked = {
            "activityType": {"name": mock.task, "version": mock.runner.version},
            "activityId": str(len(workflow.events) + 1),
            "decisionTaskCompletedEventId": 0,
        }
        text = encode(self.call.input).decode()
        try:
            settings = workflow.domain.usable(ACTIVITY, asked["activityType"]).settle({})  # type: ignore[arg-type]
        except Refused as refusal:
            workflow.add("ScheduleActivityTaskFailed", self.site, cause=refusal.cause, **asked)
            self.close(FAILED, NOT_SCHEDULED, refusal.cause)
            return
        if len(text) > MOST_DATA:
            self.close(FAILED, NOT_SCHEDULED, f"its input has {len(text):,} characters, and SWF takes {MOST_DATA:,}")
            return
        task_list = host.task_list(workflow.domain, ACTIVITY, settings["taskList"])
        self.route = Route(task_list, task_list.name, int(settings.get("taskPriority", 0)))
        self.route.timeout_error = TASK_TIMEOUT
        limits = limits_of(settings, self.limits)
        self.limits = limits._replace(schedule_to_close=min(limits.schedule_to_close, self.limits.schedule_to_close))
        attributes = asked | settings | durations_of(self.limits) | {"input": text}
        Task(workflow, ACTIVITY_TASK, str(asked["activityId"]), self, attributes)
        super().open()


class _FlowRun(Workflow):
    """Its history has no decision tasks. It ignores signals, and obeys a request to cancel at once."""

    @property
    def timeout(self) -> float:
        # The flow's own need not be whole seconds, so it stands unless the run was started with another.
        default = float(self.type.defaults["defaultExecutionStartToCloseTimeout"])
        return min(default, self.run.decider.timeout) if super().timeout == default else super().timeout

    def proceed(self) -> None:
        run = self.run
        if not self.settings.get("input"):
            run.input = {}
        if isinstance(run.input, dict):
            run.decider.start(run)
        else:
            run.close(FAILED, None, None, "Sim.InvalidInput", f"the input must be a JSON object, not {run.input!r:.60}")

    def request_cancel(self, sender: Workflow | None = None, initiated_id: int = 0, cause: str | None = None) -> None:
        super().request_cancel(sender, initiated_id, cause)
        self.finish(CANCELED, decisionTaskCompletedEventId=0)

    def abort(self, outcome: str, status: str | None = None) -> CallSite | None:
        return self.run.decider.abort(self.run, outcome)

    def standing(self) -> CallSite:
        attempts = self.run.trace.attempts if self.run.trace else []
        return attempts[-1].site if attempts else self.run.decider.outset

    def write_open_visits(self) -> None:
        # Only tasks, whose first attempt would otherwise be taken for a whole, successful visit.
        run, journal = self.run, self.run.world.journal
        assert run.trace is not None
        over = {(visit.state, visit.item, visit.visit) for visit in run.trace.visits}
        for attempt in run.trace.attempts:
            site = attempt.site
            if site.attempt == 1 and site.label.implied and (site.label.state, site.item, site.visit) not in over:
                times = attempt.scheduled, self.host.clock._now
                journal.spans += span_row(
                    run.number, site.id, attempt.opened, run.events, *times, journal.note(RUNNING)
                )
