"""The answer of a scenario: what it assumes."""

from collections.abc import Mapping
from typing import Any

from fdlsim.common.wording import counted, stated_duration, stated_percent, succeed
from fdlsim.scenario.activities import Activity, as_script
from fdlsim.scenario.capacity import Workers
from fdlsim.scenario.evidence import beyond_observed
from fdlsim.scenario.idle import idle_settings
from fdlsim.scenario.platform import Function
from fdlsim.scenario.scenario import Scenario
from fdlsim.views.answers.answer import Answer
from fdlsim.views.answers.histories import fit_answer
from fdlsim.views.rendering.parts import Bullets, Part, Section, Table
from fdlsim.views.text import printable

# These may hold keys or customers' data, and a view is saved with its notebook or attached to a review.
_PAYLOADS = ("returns", "raw_result", "cause")


def scenario_answer(scenario: Scenario) -> Answer:
    world = f"under arrivals {scenario.arrivals!r}" if scenario.arrivals else "and runs each execution alone"
    background = [
        Section(f"In the background: {each.flow.name}, with arrivals {each.arrivals!r}", [_mocks_table(each)])
        for each in scenario.background
    ]
    headline = f"A scenario of {scenario.flow.name}, which has {counted(len(scenario.requests), 'task')}, {world}."
    figures: list[Part] = [_mocks_table(scenario), _functions_table(scenario.all_functions), Bullets(_world(scenario))]
    if scenario.back_test is not None:  # what matters most about a fitted scenario is whether the fit can be trusted
        fit = fit_answer(scenario)
        headline, figures = fit.headline, [fit.figures[0], *figures]
    return Answer(headline, [*figures, *background], [*idle_settings(scenario), *beyond_observed(scenario)])


def _mocks_table(scenario: Scenario) -> Table:
    rows = []
    for name, mock in scenario.activities.items():
        script = as_script(mock)
        for call, activity in enumerate(script, 1):
            rows.append((f"{name}, call {call}" if len(script) > 1 else name, *_mock_cells(activity)))
    return Table(("Task", "Duration", "Errors", "More"), rows)


def _functions_table(functions: Mapping[str, Function]) -> Table:
    """Show the limits that apply, whether the scenario states them or a template does."""
    fields = list(Function.model_fields)
    rows = [(name, *(_limit_text(each, field) for field in fields)) for name, each in functions.items()]
    return Table(("Function", *(field.replace("_", " ").capitalize() for field in fields)), rows)


def _limit_text(function: Function, field: str) -> str:
    value = getattr(function, field)
    if value is None:
        return "none"
    return _duration_text(value) if field in ("timeout", "cold_start", "idle_timeout") else f"{value:,}"


def _duration_text(duration: object) -> str:
    return stated_duration(duration) if isinstance(duration, int | float) else _setting(duration)


def _world(scenario: Scenario) -> list[str]:
    given, slo = scenario.given(), scenario.slo
    return [
        *([f"Target: {stated_percent(slo.target)} {succeed(slo.within)}"] if slo else []),
        *(f"Workers of {name}: {_workers_text(workers)}" for name, workers in scenario.workers.items()),
        *(f"Rate limit {name}: {limit!r}" for name, limit in scenario.all_rate_limits.items()),
        *(f"{name.capitalize()}: {given[name]!r}" for name in ("deciders", "quotas") if name in given),
        *(f"Fault: {fault!r}" for fault in scenario.faults),
    ]


def _workers_text(workers: Workers) -> str:
    is_one_number = workers.given().keys() == {"count"} and isinstance(workers.count, int | float)
    return f"{workers.count:,g}" if is_one_number else repr(workers)


def _mock_cells(activity: Activity) -> tuple[str, str, str]:
    errors = [f"{name} {stated_percent(float(f'{rate.probability:.4g}'))}" for name, rate in activity.errors.items()]
    rest = {name: value for name, value in activity.given().items() if name not in ("duration", "error", "errors")}
    more = [
        f"{name}={_setting(value)}"
        for name, value in rest.items()
        if name not in (*_PAYLOADS, "job", "flow", "observed")
    ]
    more += [f"polls a job of {_setting(activity.job.duration)}"] if activity.job else []
    more += [f"starts {activity.flow.name}"] if activity.flow else []
    failures = f"always {activity.error}" if activity.error else ", ".join(errors)
    return _duration_text(activity.duration), failures, ", ".join(more)


def _setting(value: Any) -> str:
    return "a function" if callable(value) and not hasattr(value, "ppf") else printable(repr(value), 200)
