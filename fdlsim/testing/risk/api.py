"""``risk``."""

from fdlsim.common.errors import HistoryError
from fdlsim.common.interrupts import brief_interrupts
from fdlsim.fdl.flow import Flow
from fdlsim.results.results import Results
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import as_scenario
from fdlsim.simulation.extent import whole_number
from fdlsim.testing.invariants import succeeds
from fdlsim.testing.pasting import callers_names, python_for
from fdlsim.testing.risk.answer import Risk
from fdlsim.testing.risk.report import Report
from fdlsim.testing.risk.studies import Counting, Study, study_of
from fdlsim.testing.verdicts import Invariant, require_invariants


@brief_interrupts()
def risk(
    scenario: Scenario | Flow | Results,
    *invariants: Invariant,
    seed: int = 0,
    max_runs: int | None = None,
    source: str | None = None,
) -> Risk:
    """Say how likely each invariant is to break, and rank the ways in which it does, down to one in a billion.

    Where executions share a world, or a draw's probability cannot be known, it counts plain runs instead, and says so.
    What the scenario leaves unstated widens the interval.

    Args:
        scenario: A scenario or a flow; or the Results of a simulation or a real history, which are then counted.
        *invariants: Functions of an execution that assert, or return True or False. With none, the question is why
            executions do not succeed.
        seed: The same seed repeats the estimate.
        max_runs: The most executions for one invariant, at one end of what is unstated. Left out, it is 100,000, of
            which few are usually needed, or 20,000 where plain runs are counted.
        source: The Python that gives the scenario, for the tests that it writes. Left out, they read the scenario's
            file if that is beside its flow's, or else use your name for it.

    Returns:
        A ``Risk``, with the tables ``totals`` and ``modes``.

    Raises:
        ScenarioError: If an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import at_most_once
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.risk(orders, at_most_once("Charge")).modes["cause"][0]
        'Charge times out, then succeeds'
    """
    names = callers_names()
    asked = require_invariants(invariants or [succeeds])
    seed = whole_number("seed", seed, 0)
    most = None if max_runs is None else whole_number("max_runs", max_runs, 100)
    if isinstance(scenario, Results):
        if succeeds in asked and not getattr(scenario, "has_endings", True):
            raise HistoryError("this history does not tell which executions succeeded. Its notes say why.")
        study: Study = Counting(scenario, asked)
    else:
        study = study_of(scenario := as_scenario(scenario), asked, seed, most)
        source = source or python_for(scenario, names)
    return Report(study, names, source).risk()
