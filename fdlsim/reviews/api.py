"""``review``."""

from collections.abc import Iterator
from dataclasses import dataclass

from fdlsim.checks.findings import Finding, Findings, check, worst_first
from fdlsim.common.display import Shown
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.scenario import Scenario


@dataclass(frozen=True, eq=False, repr=False)
class Review(Shown):
    """What ``review`` found. It iterates over its findings.

    Attributes:
        findings: Each weakness once, the worst first.
        notes: What the review could not cover, such as a search that was cut short.
    """

    findings: Findings
    notes: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), *self.notes])


def review(subject: Flow | Scenario, *, seed: int = 0, source: str | None = None) -> Review:
    """List a flow's weaknesses. ``source`` is the Python that gives the subject, for the tests that it writes."""
    flows = subject.flows if isinstance(subject, Scenario) else [subject]
    return Review(worst_first(finding for flow in flows for finding in check(flow)))
