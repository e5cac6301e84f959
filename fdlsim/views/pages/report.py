"""One HTML page that needs nothing else: no script, no network, and none of a flow's Parameters or payloads."""

import math
import os
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

from fdlsim.checks.findings import check
from fdlsim.common.addresses import parse_address
from fdlsim.common.saving import write_whole
from fdlsim.fdl.flow import Flow
from fdlsim.results.critical_path import critical_path, why_slow
from fdlsim.results.execution import Execution
from fdlsim.results.results import Good, Results
from fdlsim.scenario.scenario import Scenario
from fdlsim.studies.compare import Comparison
from fdlsim.studies.headroom import Headroom
from fdlsim.studies.sensitivity import Sensitivity
from fdlsim.studies.sweep import Sweep
from fdlsim.studies.tune import Recommendation
from fdlsim.views.colours import SERIES
from fdlsim.views.diagrams.diagram import Diagram, can_draw, diagram
from fdlsim.views.pages import cards, margin_cards, study_cards
from fdlsim.views.pages.markup import Html, bullets, code, frame, join, picture, table, tag
from fdlsim.views.pages.reviewing import differences, discreet, is_public
from fdlsim.views.plots import front_plot, heatmap_plot, load_plots, outcome_plots, path_plots, style, sweep_plot
from fdlsim.views.plots.timeline import timeline
from fdlsim.views.text import ViewError

Sections = Iterator[tuple[str, Html]]

_HEAD = Html("""\
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em; }
h1, p, li { overflow-wrap: anywhere; }
h2 { font-size: 1.2em; margin-top: 1.6em; border-bottom: 1px solid #8886; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 0.7em; border-bottom: 1px solid #8884; vertical-align: top; }
img { display: block; margin: 1em 0; background: white; border-radius: 6px; break-inside: avoid; }
footer { margin-top: 3em; font-size: 13px; opacity: 0.75; }
</style>
""")


def write_report(subject: object, path: str | os.PathLike[str], **options: Any) -> None:
    """Write a page about Results, an Execution, a Scenario, a Flow, or what a what-if study returned.

    For Results, ``within`` and ``good`` are as in ``summary``. The others take no options.
    """
    kind = next((kind for kind in _PAGES if isinstance(subject, kind)), None)
    if kind is None:
        kinds = ", ".join(kind.__name__ for kind in _PAGES)
        raise ViewError(f"there is no report of {subject!r:.80}. There is one of each of: {kinds}.")
    if unknown := options.keys() - ({"within", "good"} if kind is Results else set()):
        raise ViewError(f"a report of {kind.__name__} takes no option {min(unknown)!r}")
    (title, lead), *sections = _PAGES[kind](subject, **options)
    body = [tag("h1", title), lead, *(join(tag("h2", name), content) for name, content in sections)]
    footer = tag("footer", f"Written by fdlsim {version('fdlsim')}. All times are in seconds.")
    page = tag("html", tag("head", _HEAD, tag("title", title)), tag("body", *body, footer), lang="en")
    write_whole(path, f"<!doctype html>\n{page}\n".encode())


def _plot(description: str, plot: Callable[..., object], *arguments: Any, **options: Any) -> Html:
    return picture(style.png(plot, *arguments, **options), description)


def _drawn(drawing: Diagram) -> Html:
    if not can_draw():
        return code(drawing.outline)
    return picture(drawing.svg.encode(), f"Diagram of {drawing.flow.name}", "svg+xml", None)


def _flow_page(flow: Flow) -> Sections:
    yield flow.name, _drawn(Diagram(flow))
    yield "Findings", cards.findings_card(check(flow))


def _scenario_page(scenario: Scenario) -> Sections:
    yield scenario.flow.name, cards.scenario_card(scenario)
    yield from _background(scenario.fdl, None, scenario.fdl)


def _execution_page(execution: Execution) -> Sections:
    yield f"Execution {execution.number}", _plot("Timeline", timeline, execution)
    path = critical_path(execution)
    yield "Critical path", join(frame(path), bullets(path.notes))
    yield from _background(execution.flow, execution.scenario, execution)


def _results_page(results: Results, within: float | None = None, good: Good = None) -> Sections:
    scenario = results.scenario
    yield _results_title(results), join(cards.results_card(results, within, good), tag("p", _how_it_ran(results)))
    plots = {"Distribution of durations": outcome_plots.latency, "Tail of durations": outcome_plots.tail}
    yield "Latency", join(*(_plot(name, plot, results, within, good=good) for name, plot in plots.items()))
    yield "Outcomes", _plot("Share of each ending", outcome_plots.outcomes, results)
    slow = why_slow(results)
    yield "Why so slow", join(_plot("Critical paths", path_plots.why_slow, slow), frame(slow, 12))
    if results.shared and len(results):
        goodput = _plot("Goodput over time", load_plots.goodput, results, within, good=good)
        yield "Load", join(goodput, *_capacity_plots(results))
    yield from _background(results.flow, scenario, results)


def _capacity_plots(results: Results) -> Iterator[Html]:
    load = results.loads()[0]
    if load.pools or load.rate_limit_lines() or load.function_lines():
        yield _plot("Backlog over time", load_plots.backlog, results)
    if load.pools:
        yield _plot("Utilisation over time", load_plots.utilisation, results)
    for name in load.functions:
        yield _plot(f"Instances of {name} over time", load_plots.instances, results, name)
    if load.rate_limits:
        yield _plot("Calls of rate limits over time", load_plots.call_rates, results)
    if load.functions or load.rate_limits:
        yield _plot("Throttling over time", load_plots.throttling, results)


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
        sentences.append(f"The horizon is {results.until:,.10g} s.")
    return " ".join(sentences)


def _comparison_page(comparison: Comparison) -> Sections:
    sides, within, good = dict(zip("ab", comparison.results, strict=True)), comparison.within, comparison.good
    a, b = (each.scenario for each in comparison.results)
    assert a is not None
    assert b is not None
    names = " and ".join(dict.fromkeys([a.flow.name, b.flow.name]))
    yield f"Comparison of {names}", study_cards.comparison_card(comparison)
    yield from _flow_differences(a, b)
    yield "Latency", _plot("Tails of durations", outcome_plots.tail, sides, within, good=good)
    if all(each.shared and len(each) for each in sides.values()):
        yield "Load", _plot("Goodput over time", load_plots.goodput, sides, within, good=good)
    for name, side in sides.items():
        ends = _plot(f"Endings in {name}", outcome_plots.outcomes, side)
        yield f"Outcomes and slow executions in {name}", join(ends, _plot("Critical paths", path_plots.why_slow, side))
    if b.fdl:
        yield "The flow in b", _drawn(diagram(sides["b"]))
    yield from _assumed_in_each(a, b)


def _flow_differences(a: Scenario, b: Scenario) -> Sections:
    if a.fdl and b.fdl and (changes := differences(a.fdl, b.fdl)):
        yield "What differs in the flow", table(("setting", "a", "b"), changes)


def _assumed_in_each(a: Scenario, b: Scenario) -> Sections:
    first, second = cards.scenario_card(a), cards.scenario_card(b)
    if first == second:
        yield "What was assumed", first
    else:
        yield "Assumed in a", first
        yield "Assumed in b", second


def _sweep_page(sweep: Sweep) -> Sections:
    sweep = discreet(sweep)
    yield f"Sweep of {sweep.scenario.flow.name}", study_cards.sweep_card(sweep, len(sweep.table))
    sizes = sorted(size for name in sweep.addresses if (size := len(set(map(repr, sweep.table[name])))) > 1)
    plots: list[Callable[..., object]] = []
    if math.prod(sizes[:-1]) <= len(SERIES):  # each curve needs a colour of its own
        plots.append(sweep_plot.sweep)
    if len(sizes) == 2:
        plots.append(heatmap_plot.heatmap)
    if len(sweep.table) and plots:
        yield "Plots", join(*(_plot(row, plot, sweep, row) for plot in plots for row in (sweep.rate, "p99")))
    yield from _background(sweep.scenario.fdl, sweep.scenario, sweep.scenario)


def _recommendation_page(best: Recommendation) -> Sections:
    best = discreet(best)
    # The lines around a change may be Parameters.
    yield f"Settings for {best.scenario.flow.name}", study_cards.recommendation_card(best, with_diff=False)
    yield "The trade-off", _plot("The trade-off front", front_plot.front, best)
    yield from _background(best.scenario.fdl, best.scenario, best.scenario)


def _sensitivity_page(result: Sensitivity) -> Sections:
    yield f"Sensitivity of {result.scenario.flow.name}", margin_cards.sensitivity_card(result)
    yield from _background(result.scenario.fdl, result.scenario, result.scenario)


def _headroom_page(room: Headroom) -> Sections:
    if not is_public(parse_address(room.setting), room.today):
        raise ViewError(f"a report would show the value of {room.setting}, and large numbers in payloads are withheld")
    yield f"Headroom of {room.given.flow.name}", margin_cards.headroom_card(room)
    yield from _background(room.given.fdl, room.given, room.given)


def _background(flow: Flow | None, scenario: Scenario | None, drawn: object) -> Sections:
    if flow is not None:
        yield "The flow", _drawn(diagram(drawn))
    if scenario is not None:
        yield "What was assumed", cards.scenario_card(scenario)
    if flow is not None:
        yield "Findings", cards.findings_card(check(flow))


_PAGES: dict[type, Callable[..., Sections]] = {
    Results: _results_page,
    Comparison: _comparison_page,
    Sweep: _sweep_page,
    Recommendation: _recommendation_page,
    Sensitivity: _sensitivity_page,
    Headroom: _headroom_page,
    Execution: _execution_page,
    Scenario: _scenario_page,
    Flow: _flow_page,
}
