"""How long a world takes to forget that its functions began cold and its rate limits full."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fdlsim.results.attempts import INVOCATIONS, Attempts
from fdlsim.results.record import Record
from fdlsim.runtime.journal import Kind
from fdlsim.scenario.scenario import Scenario

_LEAST_EXCESS = 1.001  # of demand over a limit's rate, below which no figure could show it


class Settling(NamedTuple):
    """Until so many ``seconds``, something is not as it is in a world that has run for long."""

    seconds: float
    awaited: str  # a clause


def settlings(record: Record, scenario: Scenario, span: float) -> Iterator[Settling]:
    """Yield those of one replication, whose arrivals are endless and have lasted for ``span`` seconds."""
    yield from _of_functions(record, scenario)
    if scenario.steady:
        yield from _of_rate_limits(record, scenario, span)


def _of_functions(record: Record, scenario: Scenario) -> Iterator[Settling]:
    """The first calls all start cold, and then leave more instances than the load needs."""
    functions = {name: each for name, each in scenario.all_functions.items() if each.cold_start}
    requests = Attempts(Record(record.parts[:1], record.labels, record.notes), INVOCATIONS) if functions else None
    for name, function in functions.items():
        assert requests is not None
        own = requests.on_list(name)
        asked, ready = requests.scheduled[own], requests.started[own]
        if np.any(ready > asked):
            first_ready = float(ready[ready > asked].min())
            # Only where calls piled up behind the very first. One cold start among many is an ordinary event.
            if np.count_nonzero(asked < first_ready) == np.count_nonzero((asked < first_ready) & (ready > asked)) > 1:
                yield Settling(first_ready + function.idle_timeout, f"function {name!r} had got over starting cold")


def _of_rate_limits(record: Record, scenario: Scenario, span: float) -> Iterator[Settling]:
    """A limit that is asked too much still lets everything through, until its tokens run out."""
    limits = scenario.all_rate_limits
    passages = Attempts(record, [Kind.RATE_LIMIT]) if limits else None
    for name, limit in limits.items():
        assert passages is not None
        own = passages.on_list(name)
        asked, rate = passages.scheduled[own], limit.calls / limit.per
        demand = np.count_nonzero(asked <= span) / span
        if demand > _LEAST_EXCESS * rate:
            held_up = asked[passages.started[own] != asked]
            seconds = float(held_up.min()) if len(held_up) else limit.calls / (demand - rate)
            clause = f"rate limit {name!r}, which gets {demand:.3g} calls a second and allows {rate:.3g}, had run out"
            yield Settling(seconds, clause)
