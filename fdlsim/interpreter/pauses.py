"""Times for which a runner only waits."""

from typing import TYPE_CHECKING, Final

from fdlsim.runtime.clock import Alarm
from fdlsim.runtime.journal import CallSite, Kind
from fdlsim.runtime.outcomes import LATER

if TYPE_CHECKING:
    from fdlsim.interpreter.runner import ScopeRunner

_BACKOFF: Final = int(Kind.BACKOFF)


class Pause(Alarm):
    """The work of a Wait state."""

    def __init__(self, runner: "ScopeRunner") -> None:
        self.runner = runner

    def begin(self, seconds: float) -> object:
        runner = self.runner
        runner.awaited = self
        runner.clock.at(runner.clock.now + seconds, self)
        return LATER

    def ring(self) -> None:
        self.runner.resume(self.runner.result_of_no_work)

    def abandon(self, outcome: str) -> None:
        self.cancel()


class RecordedPause(Pause):
    """A pause within a visit, which has a row of its own. A subclass says what comes after it."""

    def __init__(self, runner: "ScopeRunner", site: CallSite, note: int) -> None:
        super().__init__(runner)
        self._site = site
        self._note = note
        self._began = runner.clock.now
        self._opened = runner.context.events

    def proceed(self) -> object:
        raise NotImplementedError

    def ring(self) -> None:
        self._record(self._note)
        self.runner.resume(self.proceed())

    def abandon(self, outcome: str) -> None:
        self.cancel()
        journal = self._site.journal
        self._record(journal.note(outcome, None, journal.notes[self._note].rule))

    def _record(self, note: int) -> None:
        run, site = self.runner.run, self._site
        site.journal.add_span(run.number, site.id, self._opened, self._opened, self._began, run.world.clock.now, note)


class Backoff(RecordedPause):
    """The wait before a retry."""

    def __init__(self, runner: "ScopeRunner", rule: int) -> None:
        super().__init__(runner, runner.site.aside(_BACKOFF), runner.node.backoff_notes[rule])

    def proceed(self) -> object:
        return self.runner.try_again()
