"""Plots on matplotlib. Each takes ``ax=``, returns the axes, and leaves matplotlib's settings as they were."""

from fdlsim.views.plots.fit_plot import fit
from fdlsim.views.plots.front_plot import front
from fdlsim.views.plots.heatmap_plot import heatmap
from fdlsim.views.plots.load_plots import backlog, call_rates, goodput, instances, throttling, utilisation
from fdlsim.views.plots.outcome_plots import latency, outcomes, tail
from fdlsim.views.plots.path_plots import critical_path, why_slow
from fdlsim.views.plots.risk_plot import risk
from fdlsim.views.plots.sweep_plot import sweep
from fdlsim.views.plots.timeline import timeline
from fdlsim.views.plots.tornado_plot import tornado

__all__ = [
    "backlog",
    "call_rates",
    "critical_path",
    "fit",
    "front",
    "goodput",
    "heatmap",
    "instances",
    "latency",
    "outcomes",
    "risk",
    "sweep",
    "tail",
    "throttling",
    "timeline",
    "tornado",
    "utilisation",
    "why_slow",
]
