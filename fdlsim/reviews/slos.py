"""How a change moves a scenario's SLO."""

from dataclasses import dataclass

from fdlsim.common.errors import FdlsimError, FlowWarning
from fdlsim.common.muting import muted
from fdlsim.estimates import rate_row
from fdlsim.scenario.scenario import Scenario
from fdlsim.studies.assess import assess
from fdlsim.studies.compare import compare


@dataclass(frozen=True)
class SloChange:
    """The share of arrivals that meet today's SLO, at the revision and now, on the same draws.

    Attributes:
        file: The scenario file.
        low, high: The 95% interval of ``after - before``.
        verdict_before: On the SLO that the revision had. None if it had none.
    """

    file: str
    within: float | None
    target: float
    before: float
    after: float
    low: float
    high: float
    verdict_before: str | None
    verdict: str

    @property
    def lost(self) -> bool:
        return self.verdict_before == "met" and self.verdict != "met"


def slo_change(file: str, old: Scenario, new: Scenario, seed: int) -> SloChange | str:
    """Return the change, or a note on why there is none to give."""
    if new.slo is None:
        return f"{file}: its slo was removed."
    within = new.slo.within
    try:
        with muted(FlowWarning):
            before, after = _verdict(old, seed) if old.slo else None, _verdict(new, seed)
            table = compare(old, new, within=within, seed=seed, progress=False)
    except FdlsimError as error:
        return f"{file}: its slo could not be compared: {error}"
    rate = table.loc[rate_row(within)].to_dict()
    a, b, low, high = (float(rate[column]) for column in ("a", "b", "low", "high"))
    return SloChange(file, within, new.slo.target, a, b, low, high, before, after)


def _verdict(scenario: Scenario, seed: int) -> str:
    # As the finding `slo` has it. A pool that does not recover has a finding of its own.
    return assess(scenario, recovery=False, seed=seed, progress=False).verdict
