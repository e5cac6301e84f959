"""Running until the intervals are narrow enough."""

import math
import numbers
from collections.abc import Callable, Mapping

from fdlsim.common.errors import did_you_mean
from fdlsim.estimates import Estimate, rate_row, summarize
from fdlsim.results.results import ROWS, Good, Results
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.extent import Extent, Growth

Precision = float | Mapping[str, float]


def until_precise(
    run: Callable[[Extent], Results], growth: Growth, precision: Precision, within: float | None, good: Good
) -> Results:
    """Return the first run in which no wanted interval reaches too far from its estimate, or else the largest."""
    wanted = _wanted(precision, within)
    size = min(max(growth.least, growth.given), growth.cap)
    while True:
        results = run(growth.at(size))
        summary = summarize(results.sample(good), within=within)
        excess = {name: _reach(summary[name]) / most for name, most in wanted.items()}
        worst = max(excess, key=excess.__getitem__)
        if excess[worst] <= 1:
            return results
        if size >= growth.cap:
            reach = _reach(summary[worst])
            found = f"is known to within {reach:.2g}" if reach < math.inf else "has no bounded interval"
            results.cautions += (
                f"The precision of {wanted[worst]:g} was not reached: at the cap of {growth.cap:,} executions, "
                f"{worst} {found}.",
            )
            return results
        # Widths shrink with the root of the size, but a small sample predicts poorly.
        size = min(math.ceil(size * min(max(1.2 * excess[worst] ** 2, 1.5), 10)), growth.cap)


def _reach(row: Estimate) -> float:
    return math.inf if any(map(math.isnan, row)) else max(row.estimate - row.low, row.high - row.estimate)


def _wanted(precision: Precision, within: float | None) -> dict[str, float]:
    rate = rate_row(within)
    wanted = dict(precision) if isinstance(precision, Mapping) else {rate: precision}
    if not wanted:
        raise ScenarioError("precision: names no row. Give a number, or a mapping such as {'p99': 0.1}")
    for name, most in wanted.items():
        if name not in ROWS:
            hint = did_you_mean(name, ROWS) or f" Use {', '.join(ROWS)}."
            raise ScenarioError(f"precision: the summary has no row {name!r}.{hint}")
        if name == "on_time" and within is None:
            raise ScenarioError("precision: on_time needs within, in seconds")
        if isinstance(most, bool) or not isinstance(most, numbers.Real) or not 0 < float(most) < math.inf:
            raise ScenarioError(f"`precision=` must be a number above 0, such as 0.001, not {most!r:.60}")
    return wanted
