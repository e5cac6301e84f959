"""Intervals, warm-up and cost: arrays in, numbers out. The methods are set out in docs/methods/estimates.md."""

from fdlsim.estimates.backlog import backlog_grows, backlog_stuck_since
from fdlsim.estimates.cost import Prices, express_cost, express_total, standard_cost, standard_total
from fdlsim.estimates.decision import Verdict, looks, verdict
from fdlsim.estimates.intervals import Estimate, with_sampling_error
from fdlsim.estimates.pairing import Comparison, Difference, paired
from fdlsim.estimates.sample import Sample
from fdlsim.estimates.summary import Summary, rate_row, summarize

__all__ = [
    "Comparison",
    "Difference",
    "Estimate",
    "Prices",
    "Sample",
    "Summary",
    "Verdict",
    "backlog_grows",
    "backlog_stuck_since",
    "express_cost",
    "express_total",
    "looks",
    "paired",
    "rate_row",
    "standard_cost",
    "standard_total",
    "summarize",
    "verdict",
    "with_sampling_error",
]
