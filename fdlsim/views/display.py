"""Which answer each kind of result gives."""

import importlib
from typing import TYPE_CHECKING

from fdlsim.views.answers.answer import Answer
from fdlsim.views.text import ViewError

if TYPE_CHECKING:
    from fdlsim.results.results import Good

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
    "Findings": "findings.findings_answer",
    "Review": "reviews.review_answer",
    "Coverage": "testing.coverage_answer",
    "Exploration": "testing.exploration_answer",
    "Risk": "testing.risk_answer",
    "History": "histories.history_answer",
    "Replay": "histories.replay_answer",
}


def answer(result: object, *, within: float | None = None, good: "Good" = None) -> Answer:
    """Return what a result has to say, to render as you choose. Printing a result shows the same.

    Args:
        result: What ``run``, ``simulate``, ``summary``, a study, a search for faults or a review returned.
        within: For Results only: the seconds in which an execution counts as on time.
        good: For Results only: the end states that count as success.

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
    options = {name: value for name, value in {"within": within, "good": good}.items() if value is not None}
    if isinstance(result, Answer) and not options:
        return result
    kind = next((kind.__name__ for kind in type(result).__mro__ if kind.__name__ in _ANSWERS), None)
    if kind is None:
        raise ViewError(f"there is no answer for {result!r:.80}. Give what run, simulate or a study returned.")
    if options and not hasattr(result, "summary_at"):
        raise ViewError(f"`{min(options)}=` is for Results only, not for a {kind}")
    module, function = _ANSWERS[kind].split(".")
    built: Answer = getattr(importlib.import_module(f"fdlsim.views.answers.{module}"), function)(result, **options)
    return built
