"""Diagrams, plots, widgets and the HTML report."""
