"""The sentences that the formats of a review share."""

from fdlsim.common.wording import counted, percent, stated_percent, succeed
from fdlsim.reviews.entries import Entry
from fdlsim.reviews.project import Report
from fdlsim.reviews.slos import SloChange
from fdlsim.views.answers.findings import tally


def summary(report: Report) -> str:
    """Return the answer in a line."""
    findings, changes = [entry.finding for entry in report.entries], report.changes
    if not (report.flows or findings or (changes and changes.mended)):
        return "No flows were found."
    ignored = f" The settings ignore {counted(report.ignored, 'finding')}." if report.ignored else ""
    flows = counted(report.flows, "flow")
    if changes is None:
        return f"{tally(findings)} in {flows}.{ignored}"
    lost = sum(slo.lost for slo in changes.slos)
    slos = f" {counted(lost, 'SLO is', 'SLOs are')} no longer met." if lost else ""
    rest = f"{len(changes.mended):,} mended, {changes.unchanged:,} as before"
    return f"{tally(findings, 'new ')} in {flows} since {changes.base} ({rest}).{slos}{ignored}"


def likelihood(entry: Entry) -> str:
    """Return how likely a finding is, or nothing if that is not known."""
    usual, other = entry.finding.probability, entry.finding.probability_if_effective
    if usual is None and other is None:
        return ""
    from fdlsim.testing.risk.answer import chance_text

    ends = [] if usual is None else [chance_text(usual)]
    if other is not None:
        ends.append(f"{chance_text(other)} if attempts that fail have done their work")
    chance = ", or ".join(ends)
    return f"{chance}, under {entry.scenario}" if entry.scenario else chance


def slo_sentence(slo: SloChange) -> str:
    if slo.lost:
        verdict = "no longer met" if slo.verdict == "not met" else "no longer shown to be met"
    elif slo.verdict_before in (None, slo.verdict):
        verdict = slo.verdict if slo.verdict_before is None else f"still {slo.verdict}"
    else:
        verdict = f"now {slo.verdict}, and was {slo.verdict_before}"
    after, before = percent(slo.after, slo.before, slo.target), percent(slo.before, slo.after, slo.target)
    change, low, high = (f"{100 * share:+.2f}" for share in (slo.after - slo.before, slo.low, slo.high))
    return (
        f"{slo.file}: the SLO is {verdict}. {after} {succeed(slo.within)}, {before} did before, "
        f"and {stated_percent(slo.target)} is needed. The change is {change} points (between {low} and {high})."
    )
