"""The answers of ``check`` and ``review``."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fdlsim.checks.findings import Finding
from fdlsim.common.wording import counted
from fdlsim.views.answers.answer import Answer
from fdlsim.views.rendering.parts import Bullets

if TYPE_CHECKING:
    from fdlsim.reviews.api import Review


def findings_answer(findings: Sequence[Finding]) -> Answer:
    counts = Counter(finding.severity for finding in findings)
    headline = f"{counted(counts['error'], 'error')} and {counted(counts['warning'], 'warning')}."
    return Answer(headline, [Bullets([*map(str, findings)])])


def review_answer(review: "Review") -> Answer:
    found = findings_answer(review.findings)
    return Answer(found.headline, found.figures, review.notes)
