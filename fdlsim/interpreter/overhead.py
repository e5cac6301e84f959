"""The time that the service itself takes before a state: the account's quota of transitions, then a decision."""

from typing import TYPE_CHECKING, Final

from fdlsim.fdl.integrations import unwrapped, whole_request
from fdlsim.interpreter.pauses import RecordedPause
from fdlsim.runtime.attempts import Attempt, Performer, TaskBinding
from fdlsim.runtime.journal import SUCCEEDED, CallSite, Kind
from fdlsim.runtime.mocks import Mock
from fdlsim.runtime.outcomes import LATER, Error, Waiter
from fdlsim.runtime.world import World
from fdlsim.scenario.activities import Activity, Timeouts
from fdlsim.scenario.capacity import DECIDERS

if TYPE_CHECKING:
    from fdlsim.interpreter.runner import ScopeRunner

_DECISION: Final = int(Kind.DECISION)
_THROTTLE: Final = int(Kind.THROTTLE)


def decision_mock(world: World) -> Mock | None:
    """Return the mock of a decision task, or None where deciding is instant."""
    deciders = (world.host or world).scenario.deciders
    if deciders is None:
        return None
    activity = Activity(
        duration=deciders.latency,
        crash=deciders.crash,
        restart_after=deciders.restart_after,
        timeouts=Timeouts(start_to_close=deciders.timeout),
    )
    return Mock(world, TaskBinding(DECIDERS, whole_request, unwrapped), activity)


def await_service(runner: "ScopeRunner") -> object:
    """Have the present state's first try made once the service is ready for it."""
    bucket, now = runner.run.world.transitions, runner.clock.now
    if bucket is None:
        return _decide(runner)
    delay = bucket.delay(now)
    bucket.take(now)
    return Throttle(runner).begin(delay) if delay else _decide(runner)


def _decide(runner: "ScopeRunner") -> object:
    decider = runner.node.setup.decision
    return runner.work() if decider is None else Decision(runner, decider).make()


class Throttle(RecordedPause):
    def __init__(self, runner: "ScopeRunner") -> None:
        super().__init__(runner, runner.site.aside(_THROTTLE), runner.site.journal.note(SUCCEEDED))

    def proceed(self) -> object:
        return _decide(self.runner)


class Decision(Waiter):
    """A decision task, which is tried until it succeeds."""

    def __init__(self, runner: "ScopeRunner", decider: Performer) -> None:
        self._runner = runner
        self._decider = decider
        self._site: CallSite = runner.site.aside(_DECISION)

    def make(self) -> object:
        runner, decider = self._runner, self._decider
        while True:
            attempt = runner.awaited = Attempt(decider, runner.run, runner.context, self._site, decider.limits, self)
            if attempt.open() is LATER:
                return LATER
            if not self._may_try_again():
                return runner.out_of_events(runner.node)

    def resume(self, outcome: object) -> None:
        runner = self._runner
        if not isinstance(outcome, Error):
            runner.resume(runner.work())
        else:
            runner.resume(self.make() if self._may_try_again() else runner.out_of_events(runner.node))

    def _may_try_again(self) -> bool:
        self._site = self._site.retried()
        return self._runner.context.count_events(1)
