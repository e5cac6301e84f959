"""The HTML view of a review."""

from fdlsim.checks.findings import Finding
from fdlsim.reviews.api import Review
from fdlsim.testing.explaining import story
from fdlsim.testing.risk.answer import chance_text
from fdlsim.views.findings.wording import tally
from fdlsim.views.pages.markup import Html, bullets, code, folded, headline, join, tag


def review_card(review: Review) -> Html:
    return join(headline(tally(review.findings)), bullets(map(_finding, review.findings)), bullets(review.notes))


def _finding(finding: Finding) -> Html:
    chance = None if finding.probability is None else f"How likely: {chance_text(finding.probability)}."
    return join(
        headline(finding.severity, tag("code", f"{finding.code} at {finding.place}")),
        *(tag("div", line) for line in (finding.message, chance, finding.fix and f"Fix: {finding.fix}") if line),
        None if finding.example is None else folded("A run that shows it", code(story(finding.example))),
        folded("A test that reproduces it", code(finding.test)) if finding.test else None,
    )
