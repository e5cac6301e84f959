"""Functions, rate limits and background flows in plots, pages and commands."""

import html
import json
import re

import pytest
import yaml
from building import flow, simulate
from click.testing import CliRunner
from functions.calling import calling, one_function
from matplotlib.text import Text
from views.test_plots import bars, key, stairs

import fdlsim as fs
from fdlsim.cli import main
from fdlsim.views.text import ViewError

API = "<b>$api$"


@pytest.fixture(scope="module")
def busy():
    """The background holds an instance from 0 to 6. Of three calls at 2, one works until 3, and two are throttled.

    A fourth, at 10, works until 11. The second instance is released at 5, and the first at 8.
    """
    batch = fs.Scenario(
        flow(calling("Batch", "fn"), name="nightly"),
        activities={"Batch": fs.Activity(duration=6, returns="hunter2")},
        input={"key": "hunter2"},
        arrivals=[0],
    )
    fields = {"background": [batch], "rate_limits": {API: fs.RateLimit(5, 10)}}
    work = fs.Activity(duration=1, rate_limit=API)
    return one_function(fs.Function(concurrency=2, idle_timeout=2), work, [2, 2, 2, 10], fields)


@pytest.fixture(scope="module")
def waiting():
    """Three calls at once get their tokens at 0, 2 and 4."""
    fields = {"rate_limits": {API: fs.RateLimit(1, 2, wait=True)}, "workers": {"Work": 3}}
    return simulate(one_function(fs.Function(), fs.Activity(duration=2, rate_limit=API), [0, 0, 0], fields))


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_instances_are_drawn_against_the_limit_with_those_of_the_background(busy, ax):
    fs.plot.instances(simulate(busy), step=1, ax=ax)
    assert stairs(ax) == [[1, 1, 2, 1, 1, 1, 0, 0, 0, 0, 1], [1, 1, 2, 2, 2, 1, 1, 1, 0, 0, 1]]
    assert key(ax)[:3] == ["fn: busy", "fn: alive", "fn: limit of 2"]


def test_a_misspelt_function_is_refused(busy, ax):
    with pytest.raises(ViewError, match="Did you mean 'fn'"):
        fs.plot.instances(simulate(busy), "fnn", ax=ax)


def test_throttling_is_a_share_of_each_steps_calls(busy, ax):
    fs.plot.throttling(simulate(busy), step=5, ax=ax)
    assert stairs(ax) == [[0.5, 0], [0, 0]]
    assert key(ax)[:2] == ["fn", f"{API} (rate limit)"]


def test_a_rate_limits_line_is_a_backlog_of_its_own(waiting, ax):
    fs.plot.backlog(waiting, step=2, ax=ax)
    assert dict(zip(key(ax), stairs(ax), strict=False)) == {"Work": [0, 0, 0], f"{API} (rate limit)": [2, 1, 0]}


def test_call_rates_show_what_was_asked_and_let_through(waiting, ax):
    fs.plot.call_rates(waiting, step=2, ax=ax)
    assert stairs(ax) == [[1.5, 0, 0], [0.5, 0.5, 0.5]]
    assert f"{API}: limit of 0.5 a second" in key(ax)


@pytest.mark.parametrize("name", ["instances", "throttling", "call_rates"])
def test_a_plot_says_when_it_has_nothing_to_show(name, ax):
    plain = fs.Scenario(flow(calling("Work", "fn")), activities={"Work": fs.Activity(duration=1)}, arrivals=[0])
    getattr(fs.plot, name)(simulate(plain), ax=ax)
    assert any(re.search("(No|no) (function|rate limit)", text.get_text()) for text in ax.findobj(Text))


def test_a_timeline_shows_a_cold_start_and_the_platforms_retry(ax):
    script = [fs.Activity(duration=1, error="Boom"), fs.Activity(duration=2)]
    fs.plot.timeline(fs.run(one_function(fs.Function(cold_start=2), script, asynchronous=True)), ax=ax)
    assert dict(zip(key(ax), bars(ax), strict=False)) == {
        "cold starts": [(0, 2)],
        "failed attempts": [(2, 3)],
        "waiting to retry": [(3, 3.5)],
        "work": [(3.5, 5.5)],
    }
    assert key(ax)[-1] == "the platform retries"
    assert list(ax.lines[-1].get_xdata()) == [3.5]


def test_a_timeline_tells_throttling_from_a_queue(waiting, ax):
    assert key(fs.plot.timeline(waiting.execution(2), ax=ax)) == ["throttling", "work"]


def test_a_timeline_tells_a_refusal_from_a_failure(busy, ax):
    assert key(fs.plot.timeline(simulate(busy).execution(2), ax=ax)) == ["refused with FC.ResourceThrottled"]


def test_a_critical_path_table_without_the_platforms_parts_is_drawn(waiting, ax):
    table = fs.critical_path(waiting.execution(0)).drop(columns=["cold start", "throttled"])
    assert key(fs.plot.critical_path(table, ax=ax)) == ["work"]


def test_a_report_shows_the_limits_and_the_background_but_none_of_its_payloads(busy, tmp_path):
    fs.write_report(simulate(busy), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    text = text_of(page)
    assert "fn 5 40% 0% 0% 2 2 1.09" in text  # alive for 12 s, of 11 s
    assert f"{API} 0.5 4 0% 0%" in text
    assert "fn none 2 0 s 2 s 0 1 3" in text
    assert f"Rate limit {API}: " in text
    assert "In the background: nightly" in text
    assert "Batch 6 s" in text
    assert 'alt="Instances of fn over time"' in page
    assert "hunter2" not in page
    assert API not in page


def test_a_report_of_a_sweep_shows_the_platforms_settings_and_withholds_inputs(busy, tmp_path):
    settings = {
        "functions.fn.cold_start": [fs.exponential(7)],
        f'rate_limits["{API}"].error': ["Slow.Down"],
        "background[0].arrivals": [fs.poisson(0.125)],
        "background[0].input.key": ["hunter3"],
    }
    fs.write_report(fs.sweep(busy, settings, progress=False), tmp_path / "report.html")
    text = text_of((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all(str(values[0]) in text for values in list(settings.values())[:3])
    assert "hunter" not in text


def test_sliders_move_a_functions_limit_and_the_background(busy):
    settings = {"functions.fn.concurrency": [1, 2, 4], "background[0].activities.Batch.duration": [1, 6]}
    panel = fs.sliders(busy, settings, plot=fs.plot.instances)
    assert list(panel.settings.values()) == [2, 6]
    panel.controls["background[0].activities.Batch.duration"].value = 0
    assert panel.results.functions.loc["fn", "throttled_share"] == 0.2
    panel.controls["functions.fn.concurrency"].value = 2
    assert panel.results.functions.loc["fn", "throttled_share"] == 0


def test_the_commands_print_the_tables_and_the_delays(tmp_path):
    (tmp_path / "flow.json").write_text(json.dumps(flow(calling("Work", "fn")).definition))
    scenario = {
        "flow": "flow.json",
        "functions": {"fn": {"cold_start": 3, "concurrency": 1}},
        "rate_limits": {"api": {"calls": 2}},
        "activities": {"Work": {"duration": 1, "rate_limit": "api"}},
        "arrivals": [0, 0, 0, 0],
    }
    (file := tmp_path / "scenario.yaml").write_text(yaml.safe_dump(scenario))

    def printed(command, *options):
        return CliRunner().invoke(main, [command, str(file), *options], catch_exceptions=False).stdout

    fields = json.loads(printed("simulate", "--json"))
    assert fields["functions"]["fn"]["throttled_share"] == fields["rate_limits"]["api"]["refused_share"] == 0.5
    assert "task_lists" not in fields
    assert {"Throttled", "Refused"} <= set(printed("simulate").split())
    assert json.loads(printed("run", "--json"))["attempts"][0]["cold_start"] == 3
