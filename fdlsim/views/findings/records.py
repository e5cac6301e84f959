"""A review as JSON values."""

from dataclasses import asdict
from typing import Any

from fdlsim.reviews.entries import Entry
from fdlsim.reviews.project import Report
from fdlsim.views.findings.wording import summary


def as_json(report: Report) -> dict[str, Any]:
    fields = {
        "passed": report.passes,
        "summary": summary(report),
        "flows": report.flows,
        "findings": [*map(_fields, report.entries)],
        "ignored": report.ignored,
        "notes": report.notes,
    }
    if changes := report.changes:
        fields["base"], fields["unchanged"] = changes.base, changes.unchanged
        fields["mended"] = [*map(_fields, changes.mended)]
        fields["slos"] = [asdict(slo) | {"lost": slo.lost} for slo in changes.slos]
    return fields


def _fields(entry: Entry) -> dict[str, Any]:
    finding = entry.finding
    return {
        "code": finding.code,
        "severity": finding.severity,
        **vars(finding.place),
        "flow": entry.flow or None,
        "state": finding.state,
        "message": finding.message,
        "fix": finding.fix,
        "probability": finding.probability,
        "probability_if_effective": finding.probability_if_effective,
        "scenario": entry.scenario,
        "run": entry.run or None,
        "test": finding.test or None,
    }
