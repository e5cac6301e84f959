"""Function Compute's functions at work: instances that start cold, serve requests, and are released when idle."""

from typing import Final

from mypy_extensions import mypyc_attr

from fdlsim.runtime.attempts import Attempt, Capacity
from fdlsim.runtime.clock import NEVER, heappop, heappush, latest
from fdlsim.runtime.journal import FAILED, RUNNING, SUCCEEDED, CallSite, Kind
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.runs import UNKNOWN
from fdlsim.scenario.activities import Activity, never_ran
from fdlsim.scenario.platform import LONGEST_THROTTLING, THROTTLED, THROTTLES, Function, backoff_before

_INVOCATION: Final = int(Kind.INVOCATION)
_REPEATED: Final = int(Kind.REPEATED)

_PROVISIONED_FIRST: Final = 2**40


class Account:
    """The instances that the functions with no limit of their own share.

    Attributes:
        room: How many of those may be busy at once. An idle one does not count, as the platform can release it.
    """

    def __init__(self, room: float) -> None:
        self.room = room
        self.busy = 0


class Instance:
    """Instances are numbered from 1 as they start, the provisioned ones first."""

    def __init__(self, number: int, ready: float, is_provisioned: bool = False) -> None:
        self.number = number
        self.ready = ready
        self.is_provisioned = is_provisioned
        self.requests = 0
        self.idle_since = ready


@mypyc_attr(allow_interpreted_subclasses=True)
class Instances(Capacity):
    """One function's instances. A call takes a provisioned one, or else the newest that has room, or else a new one."""

    def __init__(self, name: str, function: Function, account: Account) -> None:
        self.name = name
        self.function = function
        self.refusal = Error(THROTTLED, f"function {name!r} has no free instance, and may start no more")
        self._account = (
            account if function.concurrency is None else Account(function.concurrency - function.provisioned)
        )
        self._provisioned = function.provisioned
        self._requests_each = function.instance_concurrency
        self._idle_timeout = float(function.idle_timeout)
        self._starting = Activity(duration=function.cold_start)  # so that a cold start is drawn as work is
        self._ready: list[int] = []  # a heap of the ranks of the instances that have room
        self._by_rank: dict[int, Instance] = {}
        self._warming: list[Instance] = []  # those that have room, but were still starting when last seen
        self._provisioned_used = self._started = 0

    def reset(self) -> None:
        """Have only the provisioned instances, all idle."""
        self._ready.clear()
        self._by_rank.clear()
        self._warming.clear()
        self._provisioned_used = self._started = self._account.busy = 0

    def request(self, attempt: Attempt) -> Error | None:
        invocation = self.invoke(attempt)
        if invocation.instance is None:
            invocation.end(self.refusal)
            return self.refusal
        attempt.start(invocation.instance.number)
        return None

    def invoke(self, attempt: Attempt) -> "Invocation":
        """Make the attempt's next request of the platform. One that is throttled has no instance."""
        invocation = attempt.invocation = Invocation(self, attempt)
        instance = invocation.instance = self.take(invocation)
        if instance is not None and instance.ready > invocation.ready:
            invocation.ready = instance.ready
        return invocation

    def take(self, invocation: "Invocation") -> Instance | None:
        now = invocation.asked
        instance = self._best_ready(now)
        if self._provisioned_used < self._provisioned and (instance is None or not instance.is_provisioned):
            self._provisioned_used += 1
            instance = self._listed(Instance(self._provisioned_used, 0.0, is_provisioned=True))
        # Waking an idle instance takes room too, while one that is at work already may yet have some.
        if self._account.busy >= self._account.room and (instance is None or _needs_room(instance)):
            instance = self._at_work_with_room()
        elif instance is None:
            instance = self._warming[0] if self._warming else self._new(invocation)
        if instance is not None:
            self._occupy(instance)
        return instance

    def give_back(self, instance: Instance, now: float) -> None:
        if instance.requests == self._requests_each:
            self._listed(instance, is_ready=instance.ready <= now)
        instance.requests -= 1
        if _needs_room(instance):
            self._account.busy -= 1
            instance.idle_since = max(now, instance.ready)

    def _best_ready(self, now: float) -> Instance | None:
        if self._warming:
            warming, self._warming = self._warming, []
            for instance in warming:
                self._listed(instance, is_ready=instance.ready <= now)
        # An instance is found to have been released only when its turn comes, which saves an alarm for each call.
        while self._ready:
            best = self._by_rank.get(self._ready[0])
            if best is not None and not (_needs_room(best) and best.idle_since + self._idle_timeout <= latest(now)):
                return best
            self._by_rank.pop(heappop(self._ready), None)
        return None

    def _at_work_with_room(self) -> Instance | None:
        if self._requests_each == 1:
            return None
        return next((each for each in [*self._by_rank.values(), *self._warming] if each.requests), None)

    def _new(self, invocation: "Invocation") -> Instance:
        run = invocation.attempt.run
        cold_start = run.block.plan(self._starting, invocation.site.aside(_INVOCATION), run.row).duration
        self._started += 1
        instance = Instance(self._provisioned + self._started, invocation.asked + max(cold_start, 0.0))
        return self._listed(instance, is_ready=False)

    def _listed(self, instance: Instance, is_ready: bool = True) -> Instance:
        """Put an instance among those that have room."""
        if is_ready:
            self._by_rank[_rank(instance)] = instance
            heappush(self._ready, _rank(instance))
        else:
            self._warming.append(instance)
        return instance

    def _occupy(self, instance: Instance) -> None:
        if _needs_room(instance):
            self._account.busy += 1
        instance.requests += 1
        # A full instance's rank is left in the heap, and is dropped when it comes to the top.
        if instance.requests == self._requests_each and self._by_rank.pop(_rank(instance), None) is None:
            self._warming.remove(instance)


def _needs_room(instance: Instance) -> bool:
    return not instance.requests and not instance.is_provisioned


def _rank(instance: Instance) -> int:
    return instance.number - _PROVISIONED_FIRST if instance.is_provisioned else -instance.number


class Invocation:
    """One request of a function, as its log would have it. An asynchronous attempt may make several in turn.

    Attributes:
        site: What its draws are keyed by.
        ready: When its work begins, which is after any cold start.
        errors, throttles: How many of the attempt's earlier requests ended so.
        is_final: The platform will not repeat it, whatever comes of it.
    """

    def __init__(self, function: Instances, attempt: Attempt) -> None:
        self.function = function
        self.attempt = attempt
        self.previous = previous = attempt.invocation
        self.asked = self.ready = attempt.clock.now
        self.instance: Instance | None = None
        self.error: str | None = None
        self.took_effect = self.is_final = self.is_over = False
        self.errors: int = 0 if previous is None else previous.errors + int(not previous.was_throttled)
        self.throttles: int = 0 if previous is None else previous.throttles + int(previous.was_throttled)
        # A throttled request that never reached the mock has used no draw.
        self.number: int = 0 if previous is None else previous.number + int(previous.instance is not None)
        self.site: CallSite = attempt.site.repeated(self.number) if self.number else attempt.site

    @property
    def was_throttled(self) -> bool:
        return self.error in THROTTLES

    def backoff(self, outcome: object) -> float:
        """Return the seconds until the platform repeats an asynchronous request that ends so, or NEVER."""
        if self.is_final or not isinstance(outcome, Error):
            return NEVER
        if outcome.code in THROTTLES:
            delay = backoff_before(self.throttles)
            return delay if self.attempt.clock.now + delay <= self.attempt.started + LONGEST_THROTTLING else NEVER
        if self.errors >= self.function.function.async_retries or (
            outcome.code[:3] == "FC." and never_ran(outcome.code)
        ):
            return NEVER
        return backoff_before(self.errors)

    def end(self, outcome: object, is_repeated: bool = False) -> None:
        """Free its instance, and write its row."""
        if self.is_over:  # the attempt was cut short between two requests
            return
        attempt = self.attempt
        self.took_effect = attempt.took_effect
        self.error = outcome.code if isinstance(outcome, Error) else None
        if self.instance is not None:
            self.function.give_back(self.instance, attempt.clock.now)
        kind = _REPEATED if is_repeated and self.instance is not None else _INVOCATION
        self._record(kind, SUCCEEDED if self.error is None else FAILED, attempt.clock.now)

    def hang(self) -> None:
        """Write the row of a request whose end is never seen. It keeps its instance."""
        if not self.is_over:
            self._record(_INVOCATION, RUNNING, UNKNOWN)

    def _record(self, kind: int, outcome: str, ended: float) -> None:
        self.is_over = True
        attempt, instance = self.attempt, self.instance
        journal = attempt.site.journal
        journal.add_attempt(
            execution=attempt.run.number,
            site=attempt.site.aside(kind).id,
            opened=attempt.opened,
            closed=attempt.opened,
            start=self.asked,
            end=attempt.clock.now,
            note=journal.note(outcome, self.error, took_effect=self.took_effect, task_list=self.function.name),
            worker=0 if instance is None else instance.number,
            started=UNKNOWN if instance is None else self.ready,
            work_ended=UNKNOWN if instance is None else ended,
        )
