"""A limit on the rate of calls, which an attempt passes before it asks for anything else."""

from collections import deque
from typing import Final

from mypy_extensions import mypyc_attr

from fdlsim.runtime.attempts import Attempt, Capacity
from fdlsim.runtime.buckets import TokenBucket
from fdlsim.runtime.journal import FAILED, RUNNING, SUCCEEDED, Kind
from fdlsim.runtime.outcomes import Error
from fdlsim.runtime.runs import UNKNOWN
from fdlsim.scenario.platform import RateLimit

_RATE_LIMIT: Final = int(Kind.RATE_LIMIT)


@mypyc_attr(allow_interpreted_subclasses=True)
class RateLimiter(Capacity):
    """An attempt that gets a token goes on by its route's ``onward``. One that gives up waiting has used none."""

    def __init__(self, name: str, limit: RateLimit) -> None:
        self.name = name
        self.limit = limit
        self._refusal = Error(limit.error, f"rate limit {name!r} allows {limit.calls} calls in {limit.per:g} s")
        self._waits = limit.wait
        self._bucket = TokenBucket(limit.calls / limit.per, limit.calls)
        self._line: deque[Attempt] = deque()  # while it is not empty, an alarm is set for the next token

    def reset(self) -> None:
        self._bucket.reset()
        self._line.clear()

    def request(self, attempt: Attempt) -> Error | None:
        now = attempt.clock.now
        delay = self._bucket.delay(now)
        if not delay and not self._line:
            self._bucket.take(now)
            return self.admit(attempt)
        if not self._waits:
            return self.refuse(attempt)
        if not self._line:
            attempt.clock.call_at(now + delay, self._serve)
        self._line.append(attempt)
        attempt.wait()
        return None

    def withdraw(self, attempt: Attempt) -> None:
        self._record(attempt, attempt.outcome or RUNNING, attempt.error, UNKNOWN)

    def admit(self, attempt: Attempt) -> Error | None:
        """Send an attempt on to its workers or its function, and return their refusal if they refuse it."""
        self._record(attempt, SUCCEEDED, None, attempt.clock.now)
        onward = attempt.route.onward
        assert onward is not None
        attempt.route, attempt.queued = onward, False
        return onward.capacity.request(attempt)

    def refuse(self, attempt: Attempt) -> Error:
        self._record(attempt, FAILED, self._refusal.code, UNKNOWN)
        return self._refusal

    def end_wait(self, attempt: Attempt) -> None:
        """Admit an attempt whose turn has come, unless it has been given up on."""
        if attempt.queued and (refusal := self.admit(attempt)) is not None:
            attempt.answer(refusal)

    def _serve(self) -> None:
        """A token is there for the first in line."""
        line, clock = self._line, self._line[0].clock
        attempt = line.popleft()
        while line and not attempt.queued:
            attempt = line.popleft()
        if attempt.queued:
            self._bucket.take(clock.now)
        if line:
            clock.call_at(clock.now + self._bucket.delay(clock.now), self._serve)
        self.end_wait(attempt)

    def _record(self, attempt: Attempt, outcome: str, error: str | None, admitted: float) -> None:
        attempt.throttled = attempt.clock.now - attempt.scheduled
        journal = attempt.site.journal
        journal.add_attempt(
            execution=attempt.run.number,
            site=attempt.site.aside(_RATE_LIMIT).id,
            opened=attempt.opened,
            closed=attempt.opened,
            start=attempt.scheduled,
            end=attempt.clock.now,
            note=journal.note(outcome, error, task_list=self.name),
            worker=0,
            started=admitted,
            work_ended=admitted,
        )
