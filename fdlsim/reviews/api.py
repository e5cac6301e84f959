"""``review``."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fdlsim.checks.findings import Finding, Findings, findings_of, worst_first
from fdlsim.checks.survey import Silenced, Survey
from fdlsim.common.addresses import format_address
from fdlsim.common.display import Shown
from fdlsim.common.errors import FlowWarning
from fdlsim.common.interrupts import brief_interrupts
from fdlsim.common.muting import muted
from fdlsim.fdl.flow import Flow
from fdlsim.reviews.map_sizes import size_findings
from fdlsim.reviews.searching import FaultSearch
from fdlsim.reviews.silencing import silenced_states, without_silenced
from fdlsim.reviews.targets import child_findings, slo_findings, stall_findings
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import as_scenario
from fdlsim.simulation.extent import whole_number
from fdlsim.simulation.starter.search import starter
from fdlsim.testing.pasting import Names, callers_names, python_for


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


@brief_interrupts()
def review(subject: Flow | Scenario, *, seed: int = 0, source: str | None = None) -> Review:
    """List every distinct weakness of a flow, the worst first.

    It joins ``check``, the fault search of ``explore``, ``risk`` and ``assess``. A task with no mock gets a made-up
    one, and the findings then have no probabilities. A comment in the flow can silence a finding.
    docs/reference/findings.md describes each kind.

    Args:
        subject: A flow, or a scenario, which lets it find more: ``undoes`` marks a saga, and ``slo`` a target.
        seed: The same seed repeats the review.
        source: The Python that gives the scenario, for the tests that it writes. Left out, they read the scenario's
            file if that is beside its flow's, or else use your name for it.

    Returns:
        A ``Review``, which iterates over its findings.

    Raises:
        ScenarioError: If the subject is neither, or its mocks cannot be run.

    Example:
        >>> import fdlsim as fs
        >>> [finding.code for finding in fs.review(fs.load("flows/storm.yaml")) if finding.test]
        ['repeated-effect']
    """
    return review_without(frozenset(), subject, whole_number("seed", seed, 0), source, callers_names())


def review_without(ignored: Silenced, subject: Flow | Scenario, seed: int, source: str | None, names: Names) -> Review:
    """Review with some states left out of the findings that list several, as a comment in each would have it."""
    if source and isinstance(subject, Flow) and not source.startswith("fdlsim.Scenario("):
        source = f"fdlsim.Scenario({source})"
    given = as_scenario(subject)
    source = source or python_for(given, names)
    made_up, notes = _made_up(given)
    scenario = given.replace(**made_up)
    if source and made_up:
        new_mocks = {task: mock for task, mock in made_up["activities"].items() if task not in given.activities}
        changes = {format_address(("activities", task)): mock for task, mock in new_mocks.items()}
        source += f".vary({changes | {key: made_up[key] for key in made_up.keys() & {'input'}}!r})"

    silenced = {*ignored, *(each for flow in scenario.flows for each in silenced_states(flow))}
    search = FaultSearch(scenario, source, names, seed, silenced)
    with muted(FlowWarning):  # a flow's own doubts are among the findings
        findings = [*_static(scenario, ignored), *child_findings(scenario), *search.findings()]
        findings += [*size_findings(scenario), *stall_findings(scenario, seed), *slo_findings(scenario, seed)]
    return Review(worst_first(without_silenced(findings, scenario.flows)), (*notes, *search.notes))


def _static(scenario: Scenario, ignored: Silenced) -> Iterator[Finding]:
    timeouts = {name: each.timeout for name, each in scenario.all_functions.items() if each.timeout}
    for flow in scenario.flows:
        yield from findings_of(Survey(flow, timeouts, ignored | silenced_states(flow)), scenario.quotas.events)


def _made_up(scenario: Scenario) -> tuple[dict[str, Any], list[str]]:
    """Return the fields that give each task a mock, if some have none, and a note if even those do not succeed."""
    mocks: dict[str, Any] = {}
    fields: dict[str, Any] = {}
    notes = []
    for flow in scenario.flows:
        missing = [task for task in flow.requests if not scenario.script(task)]
        lacks_input = flow is scenario.fdl and not scenario.activities and "input" not in scenario.model_fields_set
        if missing or lacks_input:
            first = starter(flow)
            mocks |= {task: first.activities[task] | {"placeholder": True} for task in missing}
            fields |= {"input": first.input} if lacks_input else {}
            if first.failure:
                notes.append(
                    f"No made-up values take {flow.name!r} to success, so its runs may miss some states: "
                    f"{first.failure}. A scenario file can give better ones."
                )
    return fields | {"activities": scenario.activities | mocks} if mocks or fields else {}, notes
