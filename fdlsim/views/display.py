"""What a notebook shows for each object."""

import importlib
from typing import Any

from fdlsim.views.diagrams.diagram import Diagram
from fdlsim.views.pages import markup

# By name, so that showing one object does not import the libraries of all the others.
_CARDS = {
    "Scenario": "cards.scenario_card",
    "Execution": "cards.execution_card",
    "Results": "cards.results_card",
    "Findings": "cards.findings_card",
    "Assessment": "study_cards.assessment_card",
    "Sweep": "study_cards.sweep_card",
    "Recommendation": "study_cards.recommendation_card",
    "Advice": "study_cards.advice_card",
    "Sensitivity": "margin_cards.sensitivity_card",
    "Headroom": "margin_cards.headroom_card",
    "Coverage": "testing_cards.coverage_card",
    "Exploration": "testing_cards.exploration_card",
    "Review": "review_card.review_card",
    "Risk": "testing_cards.risk_card",
}


def svg_of(flow: Any) -> str | None:
    return Diagram(flow)._repr_svg_()


def png_of(flow: Any) -> bytes | None:
    return Diagram(flow)._repr_png_()


def outline_of(flow: Any) -> str:
    return Diagram(flow).outline


def html_of(subject: object) -> str | None:
    """Return None for an object that has no view, which then shows as its ``repr``."""
    for kind in type(subject).__mro__:
        if kind.__name__ in _CARDS:
            module, function = _CARDS[kind.__name__].split(".")
            return str(markup.card(getattr(importlib.import_module(f"fdlsim.views.pages.{module}"), function)(subject)))
    return None
