"""Which answer each kind of result gives."""

import importlib
from typing import Any

from fdlsim.views.answers.answer import Answer
from fdlsim.views.text import ViewError

# By name, so that showing one object does not import the libraries of all the others.
_ANSWERS = {
    "Scenario": "scenarios.scenario_answer",
    "Execution": "executions.execution_answer",
    "CriticalPath": "slowness.critical_path_answer",
    "WhySlow": "slowness.why_slow_answer",
    "Results": "runs.results_answer",
    "SummaryTable": "runs.summary_answer",
    "Assessment": "verdicts.assessment_answer",
    "Headroom": "verdicts.headroom_answer",
    "Comparison": "comparisons.comparison_answer",
    "Sensitivity": "sensitivities.sensitivity_answer",
    "Sweep": "candidates.sweep_answer",
    "Advice": "candidates.advice_answer",
    "Recommendation": "candidates.recommendation_answer",
    "NotedTable": "tables.noted_answer",
    "Findings": "findings.findings_answer",
    "Review": "findings.review_answer",
    "Coverage": "testing.printed_answer",
    "Exploration": "testing.printed_answer",
    "Risk": "testing.printed_answer",
}


def answer(result: object, **options: Any) -> Answer:
    """Return what a result has to say, to render as you choose. Printing a result shows the same.

    Args:
        result: What ``run``, ``simulate``, ``summary``, a study, a search for faults or a review returned.
        **options: For Results only, ``within`` and ``good`` as in ``summary``.

    Returns:
        An Answer, with a ``headline`` and the methods ``text(verbose=False)``, ``markdown()`` and ``html()``.

    Raises:
        FdlsimError: If there is no answer for that kind of object.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.answer(fs.run(orders)).headline
        'Succeeded after 2.08 s, at Shipped.'
    """
    if isinstance(result, Answer) and not options:
        return result
    kind = next((kind.__name__ for kind in type(result).__mro__ if kind.__name__ in _ANSWERS), None)
    if kind is None:
        raise ViewError(f"there is no answer for {result!r:.80}. Give what run, simulate or a study returned.")
    takes = {"within", "good"} if hasattr(result, "summary_at") else set()
    if unknown := options.keys() - takes:
        raise ViewError(f"there is no option {min(unknown)!r} for {kind}")
    module, function = _ANSWERS[kind].split(".")
    built: Answer = getattr(importlib.import_module(f"fdlsim.views.answers.{module}"), function)(result, **options)
    return built
