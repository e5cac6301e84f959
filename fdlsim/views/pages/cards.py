"""The HTML views of scenarios, executions, results and findings."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from fdlsim.checks.findings import Finding
from fdlsim.common.visits import Visit
from fdlsim.results.execution import Execution
from fdlsim.results.load_tables import limited_tables
from fdlsim.results.results import Good, Results, success_note
from fdlsim.results.story import item_text
from fdlsim.runtime.journal import SUCCEEDED
from fdlsim.scenario.activities import Activity, as_script
from fdlsim.scenario.evidence import beyond_observed
from fdlsim.scenario.idle import idle_settings
from fdlsim.scenario.platform import Function
from fdlsim.scenario.scenario import Scenario
from fdlsim.views import figures
from fdlsim.views.diagrams.traffic import ending
from fdlsim.views.pages.markup import Html, bullets, folded, frame, headline, join, picture, table, tag
from fdlsim.views.plots import style
from fdlsim.views.plots.timeline import timeline
from fdlsim.views.text import counted, printable, seconds

_MOST_VISITS, _MOST_CHARACTERS = 40, 600
# These may hold keys or customers' data, and a view is saved with its notebook or attached to a review.
_PAYLOADS = ("returns", "raw_result", "cause")
_LOAD_TITLES = {
    "task_lists": "Task lists, with waits in seconds",
    "functions": "Functions, with their busy and alive instances",
    "rate_limits": "Rate limits, with waits in seconds",
}


def scenario_card(scenario: Scenario) -> Html:
    return join(
        headline(f"Scenario of {scenario.flow.name}"),
        _mocks_table(scenario),
        _functions_table(scenario.all_functions),
        bullets([*_world_lines(scenario), *idle_settings(scenario), *beyond_observed(scenario)]),
        *map(_background_card, scenario.background),
    )


def _background_card(scenario: Scenario) -> Html:
    return join(
        headline(f"In the background: {scenario.flow.name},", f"with arrivals {scenario.arrivals!r}"),
        _mocks_table(scenario),
    )


def _mocks_table(scenario: Scenario) -> Html | None:
    rows = []
    for name, mock in scenario.activities.items():
        script = as_script(mock)
        for call, activity in enumerate(script, 1):
            rows.append((f"{name}, call {call}" if len(script) > 1 else name, *_mock_cells(activity)))
    return table(("task", "duration", "errors", "more"), rows) if rows else None


def _functions_table(functions: Mapping[str, Function]) -> Html | None:
    """Show the limits that apply, whether the scenario states them or a template does."""
    fields = list(Function.model_fields)
    rows = [(name, *(_limit_text(each, field) for field in fields)) for name, each in functions.items()]
    return table(("function", *fields), rows) if rows else None


def _limit_text(function: Function, field: str) -> str:
    value = getattr(function, field)
    if value is None:
        return "none"
    return _duration_text(value) if field in ("timeout", "cold_start", "idle_timeout") else f"{value:,}"


def _duration_text(duration: object) -> str:
    return seconds(duration) if isinstance(duration, int | float) else _setting(duration)


def _world_lines(scenario: Scenario) -> list[str]:
    given = scenario.given()
    return [
        f"arrivals: {scenario.arrivals!r}" if scenario.arrivals else "Each execution is alone in its world.",
        *(f"workers of {name}: {workers!r}" for name, workers in scenario.workers.items()),
        *(f"rate limit {name}: {limit!r}" for name, limit in scenario.all_rate_limits.items()),
        *(f"{name}: {given[name]!r}" for name in ("deciders", "quotas") if name in given),
        *(f"fault: {fault!r}" for fault in scenario.faults),
    ]


def _mock_cells(activity: Activity) -> tuple[str, str, str]:
    errors = [f"{name} {100 * rate.probability:.6g}%" for name, rate in activity.errors.items()]
    rest = {name: value for name, value in activity.given().items() if name not in ("duration", "error", "errors")}
    more = [f"{name}={_setting(value)}" for name, value in rest.items() if name not in (*_PAYLOADS, "job", "flow")]
    more += [f"polls a job of {_setting(activity.job.duration)}"] if activity.job else []
    more += [f"starts {activity.flow.name}"] if activity.flow else []
    failures = f"always {activity.error}" if activity.error else ", ".join(errors)
    return _duration_text(activity.duration), failures, ", ".join(more)


def _setting(value: Any) -> str:
    return "a function" if callable(value) and not hasattr(value, "ppf") else printable(repr(value), 200)


def execution_card(execution: Execution) -> Html:
    return join(
        picture(
            style.png(timeline, execution, dpi=110), f"Timeline of execution {execution.number}: {ending(execution)}"
        ),
        headline("Cause:", printable(execution.cause, _MOST_CHARACTERS)) if execution.cause else None,
        headline(f"It started {counted(len(execution.children), 'execution')}:", "see execution.children.")
        if execution.children
        else None,
        headline("Output:", tag("code", _json(execution.output))) if execution.succeeded else None,
        folded(
            "Input and output of each state",
            headline("Input:", tag("code", _json(execution.input))),
            _visits(execution),
        ),
    )


def _visits(execution: Execution) -> Html:
    visits = execution.visits()
    if not visits:  # a Python decider has calls, but no states
        return _calls(execution)
    shown = _most_telling(visits)
    lines = [_visit_cells(visit) for visit in shown]
    advice = f"{len(shown)} of {len(visits):,} visits are shown. " if len(shown) < len(visits) else ""
    advice += "execution.visits(state) and execution.calls(task) give them all, in full."
    return join(table(("state", "outcome", "input", "output"), lines), tag("p", advice))


def _calls(execution: Execution) -> Html:
    calls = execution.calls()
    rows = [
        (call.state, call.attempt, call.outcome, _code(call.input), _code(call.result)) for call in calls[:_MOST_VISITS]
    ]
    rest = f"{len(calls) - len(rows):,} more are in execution.calls(task)." if len(calls) > len(rows) else ""
    return join(table(("task", "attempt", "outcome", "input", "result"), rows), rest)


def _most_telling(visits: Sequence[Visit]) -> list[Visit]:
    """Choose the visits to show, and keep them in order."""
    # Each state is shown once before any is shown twice, and what went wrong before what went well.
    seen: Counter[str] = Counter()
    ranks = []
    for visit in visits:
        seen[visit.state] += 1
        ranks.append((seen[visit.state] > 1, visit.outcome == SUCCEEDED, seen[visit.state]))
    chosen = sorted(range(len(visits)), key=lambda position: ranks[position])[:_MOST_VISITS]
    return [visits[position] for position in sorted(chosen)]


def _visit_cells(visit: Visit) -> tuple[object, ...]:
    name = visit.state + item_text(visit.item)
    if visit.visit > 1:
        name += f", visit {visit.visit}"
    has_output = visit.output is not None or visit.outcome == SUCCEEDED
    return name, visit.error or visit.outcome, _code(visit.input), _code(visit.output) if has_output else ""


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}… ({len(text):,} characters)"


def _code(value: object) -> Html:
    return tag("code", _json(value), style="white-space:pre-wrap;overflow-wrap:anywhere")


def results_card(results: Results, within: float | None = None, good: Good = None) -> Html:
    summary = results.summary(within, good=good)
    size, *notes = summary.notes
    return join(
        headline(f"Results of {results.flow.name}." if results.flow else "Results.", size),
        figures.summary_table(summary, within),
        bullets([*success_note(results.scenario, good), *notes]),
        *(folded(_LOAD_TITLES[name], frame(getattr(results, name))) for name in limited_tables(results.scenario)),
    )


def findings_card(findings: Sequence[Finding]) -> Html:
    counts = Counter(finding.severity for finding in findings)
    title = f"{counted(counts['error'], 'error')} and {counted(counts['warning'], 'warning')}"
    signs = {"error": tag("b", "error"), "warning": tag("b", "warning"), "info": "info"}
    rows = [(signs[each.severity], str(each.place), each.message, each.fix, each.code) for each in findings]
    return join(headline(title), table(("", "place", "finding", "fix", "code"), rows) if rows else None)
