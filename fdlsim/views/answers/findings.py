"""The answer of ``check``. Importing this does not import NumPy or pandas."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fdlsim.checks.findings import Finding
from fdlsim.common.wording import counted
from fdlsim.views.answers.answer import Answer


def findings_answer(findings: Sequence[Finding]) -> Answer:
    """Each finding is a paragraph and no bullet, since an editor looks for its place at the start of a line."""
    return Answer(headline_of(findings), [*map(str, findings)])


def headline_of(findings: Sequence[Finding]) -> str:
    is_clean = all(finding.severity == "info" for finding in findings)
    return f"Found {'no errors or warnings' if is_clean else tally(findings)}."


def tally(findings: Iterable[Finding], adjective: str = "") -> str:
    counts = Counter(finding.severity for finding in findings)
    return " and ".join(counted(counts[severity], f"{adjective}{severity}") for severity in ("error", "warning"))
