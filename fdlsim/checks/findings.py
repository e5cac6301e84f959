"""``check``: what is wrong or doubtful in a flow, found without running it."""

from collections.abc import Iterator, Mapping

from fdlsim.checks import codes, control, extent, handling, missing, options, retries, timeouts
from fdlsim.checks.events import USUAL_QUOTA
from fdlsim.checks.model import Finding, Findings, Severity, worst_first
from fdlsim.checks.quota import Quota
from fdlsim.checks.survey import Survey
from fdlsim.common.errors import Place
from fdlsim.fdl.flow import Flow

__all__ = ["Finding", "Findings", "Severity", "check", "findings_of", "worst_first"]


def check(
    flow: Flow, *, function_timeouts: Mapping[str, float | None] | None = None, event_quota: int = USUAL_QUOTA
) -> Findings:
    """Find what is wrong or doubtful in a flow, without running it.

    Args:
        flow: The flow, from ``load`` or ``loads``.
        function_timeouts: The seconds after which each function is stopped, by its name. Left out, they are those of
            the flow's template, if it has one.
        event_quota: The most events in an execution's history, if you have had that quota raised.

    Returns:
        A list of findings in file order. It includes the warnings of loading, and one on how long the flow can take.

    Example:
        >>> import fdlsim as fs
        >>> [(each.line, each.code) for each in fs.check(fs.load("flows/order.yaml")) if each.severity == "warning"]
        [(80, 'no-throttle-retry')]
    """
    if not isinstance(flow, Flow):
        raise TypeError(f"check takes a Flow, such as fdlsim.load(path) or scenario.flow, not {flow!r:.60}")
    return findings_of(Survey(flow, function_timeouts or {}, silenced=frozenset()), event_quota)


def findings_of(survey: Survey, event_quota: int) -> Findings:
    quota = Quota(survey, event_quota)
    misspelt = list(codes.check(survey))
    findings = [
        *_warnings_of_loading(survey, but_at={each.place for each in misspelt}),
        *misspelt,
        *control.check(survey),
        *handling.check(survey),
        *missing.check(survey),
        *options.check(survey),
        *quota.findings(),
        *extent.check(survey, quota),
        *retries.check(survey),
        *timeouts.check(survey),
    ]
    return Findings(sorted(set(findings)))


def _warnings_of_loading(survey: Survey, but_at: set[Place]) -> Iterator[Finding]:
    for problem in survey.flow.warnings:
        if problem.place not in but_at:
            fix = "Correct it, so that CloudFlow and fdlsim are sure to read it alike."
            yield Finding(problem.place, "definition", "warning", problem.message, survey.state_at(problem.place), fix)
