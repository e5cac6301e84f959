"""Plots on matplotlib. Each takes ``ax=``, returns the axes, and leaves matplotlib's settings as they were."""

from fdlsim.views.load_plots import backlog, goodput, utilisation
from fdlsim.views.outcome_plots import latency, outcomes, tail
from fdlsim.views.path_plots import critical_path, why_slow
from fdlsim.views.timeline import timeline

__all__ = ["backlog", "critical_path", "goodput", "latency", "outcomes", "tail", "timeline", "utilisation", "why_slow"]
