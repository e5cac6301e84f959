"""A review as SARIF 2.1.0, for code scanning."""

import hashlib
import json
import os
import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fdlsim.reviews.entries import Entry
from fdlsim.reviews.project import Report
from fdlsim.views.findings.wording import likelihood, slo_sentence
from fdlsim.views.rendering.markdown import prose
from fdlsim.views.text import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}


def as_sarif(report: Report, root: Path) -> dict[str, Any]:
    """Files are named from ``root``, which should be the top of the repository."""
    fingerprints = _fingerprints(report.entries, root)
    results = [_result(entry, root, fingerprints[entry]) for entry in report.entries]
    if report.changes:
        results = [result | {"baselineState": "new"} for result in results]
    codes = sorted({entry.finding.code for entry in report.entries})
    rules = [{"id": code, "shortDescription": {"text": code.replace("-", " ").capitalize()}} for code in codes]
    notes = [*map(slo_sentence, report.changes.slos if report.changes else ()), *report.notes]
    notifications = [{"level": "note", "message": _message(note)} for note in notes]
    run = {
        "tool": {"driver": {"name": "fdlsim", "version": version("fdlsim"), "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(entry: Entry, root: Path, fingerprint: str) -> dict[str, Any]:
    finding, chance = entry.finding, likelihood(entry)
    sentences = [finding.message, chance and f"How likely: {chance}.", finding.fix and f"Fix: {finding.fix}"]
    region = {"startLine": finding.line, "startColumn": finding.place.column}
    return {
        "ruleId": finding.code,
        "level": _LEVELS[finding.severity],
        "message": _message(" ".join(filter(None, sentences))),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": _uri(entry, root)}, "region": region}}],
        "partialFingerprints": {"fdlsim/v1": fingerprint},
    }


def _message(text: str) -> dict[str, str]:
    """Even in SARIF's plain text, brackets make a link and braces a placeholder."""
    plain = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    forms = {"text": plain, "markdown": prose(text)}
    return {form: written.replace("{", "{{").replace("}", "}}") for form, written in forms.items()}


def _uri(entry: Entry, root: Path) -> str:
    file = Path(entry.finding.file)
    return quote(os.fsencode(Path(os.path.relpath(file.parent.resolve() / file.name, root)).as_posix()))


def _fingerprints(entries: list[Entry], root: Path) -> dict[Entry, str]:
    """A fingerprint holds no line and no message, so it outlasts edits. Findings that share the rest are numbered."""
    seen: Counter[str] = Counter()
    fingerprints = {}
    for entry in sorted(entries, key=lambda each: each.finding):
        identity = json.dumps([_uri(entry, root), entry.flow, entry.finding.code, entry.finding.state])
        seen[identity] += 1
        fingerprints[entry] = f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}:{seen[identity]}"
    return fingerprints
