"""A finding, and a list of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from fdlsim.common.display import Shown
from fdlsim.common.errors import Place

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, order=True)
class Finding:
    """One result of ``check`` or ``review``. An error is certain to matter if a run gets there; a warning may be meant.

    Attributes:
        message: What goes wrong, in one sentence.
        state: The state that it is about, if it is about one.
        fix: What to do, in one sentence.
        probability: Of its happening in one execution, where that is known.
        probability_if_effective: The same if attempts that fail have done their work, where the scenario does not
            say whether they have, and that makes it likelier.
        example: An Execution that shows it, where a run does.
        test: A pytest test that reproduces that run.
    """

    place: Place
    code: str
    severity: Severity
    message: str
    state: str | None = field(default=None, compare=False)
    fix: str = field(default="", compare=False)
    probability: float | None = field(default=None, compare=False)
    example: Any = field(default=None, compare=False, repr=False)
    test: str = field(default="", compare=False, repr=False)
    probability_if_effective: float | None = field(default=None, compare=False, repr=False)

    @property
    def file(self) -> str:
        return self.place.file

    @property
    def line(self) -> int:
        return self.place.line

    def __str__(self) -> str:
        advice = f" {self.fix}" if self.fix else ""
        return f"{self.place}: {self.severity}: {self.message}{advice} [{self.code}]"


class Findings(Shown, list[Finding]):
    """A list of findings, which shows as how many errors and warnings it has, and then a line for each."""


def worst_first(findings: Iterable[Finding]) -> Findings:
    """Return each once: errors, warnings and then the rest, and among those the likeliest, and then in file order."""
    ranks = get_args(Severity)
    return Findings(
        sorted(set(findings), key=lambda each: (ranks.index(each.severity), -(each.probability or 0), each))
    )
