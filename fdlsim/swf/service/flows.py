"""An FDL flow as a workflow type. The interpreter decides, and each task is an activity for the user's pollers."""

from fdlsim.common.values import encode
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import TASK_TIMEOUT, Request, State
from fdlsim.interpreter.decider import FlowDecider
from fdlsim.runtime.attempts import Attempt, Performer, TaskBinding
from fdlsim.runtime.journal import CANCELED, FAILED, RUNNING, CallSite
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.runs import Run
from fdlsim.swf.service.errors import Members, Refused
from fdlsim.swf.service.polling import PolledHost, Pollers
from fdlsim.swf.service.quotas import MOST_DATA
from fdlsim.swf.service.registry import ACTIVITY
from fdlsim.swf.service.tasks import ACTIVITY_TASK, TASK_CANCELED, Task, durations_of, limits_of
from fdlsim.swf.service.workflows import Start, Workflow

NOT_SCHEDULED = "Sim.ScheduleActivityTaskFailed"


class FlowRunner:
    def __init__(self, host: PolledHost, flow: Flow, version: str) -> None:
        self._host, self._version = host, version
        self.decider = FlowDecider(host.world, flow, self._performers)

    def workflow(self, run: Run, start: Start) -> Workflow:
        return _FlowRun(self._host, run, start)

    def _performers(self, state: State, request: Request) -> list[Performer]:
        task = TaskBinding(state.name, request.payload, request.wrap, TASK_TIMEOUT)
        return [_FlowPollers(self._host, task, self._version)]


class _FlowPollers(Pollers):
    """Each attempt is scheduled as an activity, whose type in the run's domain gives its task list and timeouts."""

    def __init__(self, host: PolledHost, task: TaskBinding, version: str) -> None:
        super().__init__(task)
        self._host = host
        self._type_key = {"name": task.name, "version": version}

    def prepare(self, attempt: Attempt) -> Error | None:
        workflow = self._host.workflows[attempt.run.number]
        # An id has no room for the state's name, which may hold characters that SWF forbids there.
        activity_id = str(len(workflow.events) + 1)
        asked: Members = {"activityType": self._type_key, "activityId": activity_id, "decisionTaskCompletedEventId": 0}
        try:
            settings = workflow.domain.usable(ACTIVITY, self._type_key).settle({})
        except Refused as refusal:
            workflow.add("ScheduleActivityTaskFailed", attempt.site, cause=refusal.cause, **asked)
            return Error(NOT_SCHEDULED, refusal.cause)
        text = encode(attempt.payload).decode()
        if len(text) > MOST_DATA:
            return Error(NOT_SCHEDULED, f"its input has {len(text):,} characters, and SWF takes {MOST_DATA:,}")
        attempt.route = self._host.task_list(workflow.domain, ACTIVITY, settings["taskList"]).route(settings)
        attempt.limits = limits_of(settings, attempt.limits).within(attempt.limits.schedule_to_close)
        attributes = asked | settings | durations_of(attempt.limits) | {"input": text}
        Task(workflow, ACTIVITY_TASK, activity_id, attempt, attributes)
        return None

    def complete(self, attempt: Attempt, result: str | None) -> None:
        super().complete(attempt, result or "{}")

    def cancel(self, attempt: Attempt, details: str) -> None:
        attempt.answer(Error(TASK_CANCELED, details))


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
        self.open = False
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
                now, note = self.host.clock.now, journal.note(RUNNING)
                journal.add_span(run.number, site.id, attempt.opened, run.events, attempt.scheduled, now, note)
