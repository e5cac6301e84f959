"""What each report holds: a result's answer, then its pictures, then what it was run on."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from fdlsim.checks.findings import check
from fdlsim.fdl.flow import Flow
from fdlsim.results.critical_path import critical_path, why_slow
from fdlsim.results.execution import Execution
from fdlsim.results.results import Good, Results, stated_within
from fdlsim.reviews.api import Review
from fdlsim.scenario.scenario import Scenario
from fdlsim.studies.advice import Advice
from fdlsim.studies.assess import Assessment
from fdlsim.studies.compare import Comparison
from fdlsim.studies.headroom import Headroom
from fdlsim.studies.sensitivity import Sensitivity
from fdlsim.studies.sweep import Sweep
from fdlsim.studies.tune import Recommendation
from fdlsim.testing.exploring import Exploration
from fdlsim.testing.risk.answer import Risk
from fdlsim.views.answers.answer import Answer, folded
from fdlsim.views.answers.candidates import sweep_answer
from fdlsim.views.answers.pictures import drawn, plotted
from fdlsim.views.answers.privacy import discreet, refuse_if_private
from fdlsim.views.colours import SERIES
from fdlsim.views.display import answer
from fdlsim.views.figures import label
from fdlsim.views.rendering.parts import Bullets, Code, Part, Section
from fdlsim.views.text import ViewError


class Page(NamedTuple):
    title: str
    answer: Answer


def page_of(subject: object, **options: Any) -> Page:
    kind = next((kind for kind in _PAGES if isinstance(subject, kind)), None)
    if kind is None:
        kinds = ", ".join(kind.__name__ for kind in _PAGES)
        raise ViewError(f"there is no report of {subject!r:.80}. There is one of each of: {kinds}.")
    if options and kind is not Results:
        raise ViewError(f"a report of {kind.__name__} takes no option {min(options)!r}")
    return _PAGES[kind](subject, **options)


def _page(title: str, lead: Answer, *sections: Part) -> Page:
    """``lead`` must name nothing private. What is open comes before all that is folded."""
    details = sorted([*lead.details, *sections], key=lambda part: isinstance(part, Section) and part.folded)
    return Page(title, replace(lead, details=details, discreetly=None))


def _within(other: Answer) -> list[Part]:
    """Return one answer as the parts of a section of another."""
    return [other.headline, *other.figures, Bullets(other.assumptions)]


def _flow_page(flow: Flow) -> Page:
    return _page(f"The flow {flow.name}", answer(check(flow)), Section("The flow", [drawn(flow)]))


def _scenario_page(scenario: Scenario) -> Page:
    return _page(f"Scenario of {scenario.flow.name}", answer(scenario), *_background(scenario.fdl, None, scenario.fdl))


def _execution_page(execution: Execution) -> Page:
    path = Section("Where the time went", _within(answer(critical_path(execution))))
    background = _background(execution.flow, execution.scenario, execution)
    return _page(f"Execution {execution.number}", answer(execution), path, *background)


def _results_page(results: Results, within: float | None = None, good: Good = None) -> Page:
    within = stated_within(results.scenario, within)
    lead = answer(results, within=within, good=good)
    return _page(_results_title(results), lead, *_run_sections(results, within, good))


def _assessment_page(assessment: Assessment) -> Page:
    results = assessment.results
    sections = _run_sections(results, assessment.within, assessment.ends.good, target=assessment.target)
    return _page(_results_title(results), answer(assessment), *sections)


def _run_sections(results: Results, within: float | None, good: Good, target: float | None = None) -> Iterator[Part]:
    yield Section(
        "How long executions take",
        [
            plotted("Tail of durations", "outcome_plots.tail", results, within, target=target, good=good),
            plotted("Distribution of durations", "outcome_plots.latency", results, within, good=good),
        ],
    )
    yield Section("How they end", [plotted("Share of each ending", "outcome_plots.outcomes", results)])
    slow = why_slow(results)
    headline, *rest = _within(answer(slow))
    yield Section("Why the slowest are slow", [headline, plotted("Critical paths", "path_plots.why_slow", slow)])
    yield folded("Where the time goes, in figures", *rest)
    if results.shared and len(results):
        successes = plotted("Successes over time", "load_plots.goodput", results, within, good=good)
        yield Section("Load", [successes, *_capacity_plots(results)])
    yield from _background(results.flow, results.scenario, results)
    yield folded("How it was run", _how_it_ran(results))


def _capacity_plots(results: Results) -> Iterator[Part]:
    load = results.loads()[0]
    if load.pools or load.rate_limit_lines() or load.function_lines():
        yield plotted("Backlog over time", "load_plots.backlog", results)
    if load.pools:
        yield plotted("Utilisation over time", "load_plots.utilisation", results)
    for name in load.functions:
        yield plotted(f"Instances of {name} over time", "load_plots.instances", results, name)
    if load.rate_limits:
        yield plotted("Calls of rate limits over time", "load_plots.call_rates", results)
    if load.functions or load.rate_limits:
        yield plotted("Throttling over time", "load_plots.throttling", results)


def _results_title(results: Results) -> str:
    flow = results.scenario.flow if results.scenario else results.flow
    name = flow.name if flow else "executions"
    if hasattr(results, "history"):
        return f"Replay of {name}"
    return f"Simulation of {name}" if results.scenario else f"History of {name}"


def _how_it_ran(results: Results) -> str:
    sentences = []
    if results.seed is not None:
        sentences.append(f"Seed {results.seed}.")
    if results.until is not None:
        sentences.append(f"The run stops at {results.until:,.10g} s.")
    return " ".join(sentences)


def _comparison_page(comparison: Comparison) -> Page:
    sides = dict(zip(("today", "proposed"), comparison.results, strict=True))
    a, b = (each.scenario for each in comparison.results)
    assert a is not None
    assert b is not None
    names = " and ".join(dict.fromkeys([a.flow.name, b.flow.name]))
    flow = folded("The proposed flow", drawn(sides["proposed"])) if b.fdl else None
    plots = _side_plots(sides, comparison.within, comparison.good)
    return _page(f"Comparison of {names}", answer(comparison), *plots, flow, *_assumed_in_each(a, b))


def _side_plots(sides: dict[str, Results], within: float | None, good: Good) -> Iterator[Part]:
    tails = plotted("Tails of durations", "outcome_plots.tail", sides, within, good=good)
    yield Section("How long executions take", [tails])
    if all(each.shared and len(each) for each in sides.values()):
        yield Section("Load", [plotted("Successes over time", "load_plots.goodput", sides, within, good=good)])
    for name, side in sides.items():
        ends = plotted(f"Endings, {name}", "outcome_plots.outcomes", side)
        yield folded(
            f"Endings and slow executions, {name}", ends, plotted("Critical paths", "path_plots.why_slow", side)
        )


def _assumed_in_each(a: Scenario, b: Scenario) -> list[Part]:
    today, proposed = _within(answer(a)), _within(answer(b))
    if today == proposed:
        return [folded("The scenario", *today)]
    return [folded("Today's scenario", *today), folded("The proposed scenario", *proposed)]


def _sweep_page(sweep: Sweep) -> Page:
    sweep = discreet(sweep)
    sizes = sorted(size for name in sweep.addresses if (size := len(set(map(repr, sweep.table[name])))) > 1)
    plots = []
    if len(sweep.table) and math.prod(sizes[:-1]) <= len(SERIES):  # each curve needs a colour of its own
        plots.append("sweep_plot.sweep")
    if len(sizes) == 2:
        plots.append("heatmap_plot.heatmap")
    pictures = [plotted(label(row), plot, sweep, row) for plot in plots for row in (sweep.rate, "p99")]
    lead = sweep_answer(sweep, len(sweep.table))
    return _page(f"Sweep of {sweep.scenario.flow.name}", lead, Section("Plots", pictures), *_of(sweep.scenario))


def _advice_page(advice: Advice) -> Page:
    return _page(f"Timeouts of {advice.scenario.flow.name}", answer(advice), *_of(advice.scenario))


def _recommendation_page(best: Recommendation) -> Page:
    best = discreet(best)
    front = Section("The trade-off", [plotted("The trade-off front", "front_plot.front", best)])
    return _page(f"Settings for {best.scenario.flow.name}", answer(best), front, *_of(best.scenario))


def _sensitivity_page(result: Sensitivity) -> Page:
    return _page(f"Sensitivity of {result.scenario.flow.name}", answer(result), *_of(result.scenario))


def _headroom_page(room: Headroom) -> Page:
    refuse_if_private(room.setting, room.today)
    return _page(f"Headroom of {room.given.flow.name}", answer(room), *_of(room.given))


def _plain_page(title: str) -> Callable[[object], Page]:
    return lambda result: Page(title, answer(result))


def _exploration_page(exploration: Exploration) -> Page:
    found = exploration.counterexample
    run = [] if found is None else [plotted("Timeline", "timeline.timeline", found, instead=Code(found.timeline()))]
    return _page("Search for a counterexample", answer(exploration), Section("The run", run))


def _of(scenario: Scenario) -> Iterator[Part]:
    return _background(scenario.fdl, scenario, scenario)


def _background(flow: Flow | None, scenario: Scenario | None, pictured: object) -> Iterator[Part]:
    if flow is not None:
        yield folded("The flow", drawn(pictured))
    if scenario is not None:
        yield folded("The scenario", *_within(answer(scenario)))
    if flow is not None:
        yield folded("Findings in the flow", *_within(answer(check(flow))))


_PAGES: dict[type, Callable[..., Page]] = {
    Results: _results_page,
    Assessment: _assessment_page,
    Comparison: _comparison_page,
    Sweep: _sweep_page,
    Advice: _advice_page,
    Recommendation: _recommendation_page,
    Sensitivity: _sensitivity_page,
    Headroom: _headroom_page,
    Execution: _execution_page,
    Scenario: _scenario_page,
    Flow: _flow_page,
    Review: _plain_page("Review"),
    Risk: _plain_page("Risk"),
    Exploration: _exploration_page,
}
