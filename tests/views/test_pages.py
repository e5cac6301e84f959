"""The HTML views, and the report."""

import base64
import html
import re

import pytest
from building import flow, task
from click.testing import CliRunner
from IPython.core.formatters import DisplayFormatter
from views.sketches import AWKWARD, awkward, each, scenario

import fdlsim as fs
from fdlsim.cli import main
from fdlsim.testing import explore
from fdlsim.testing.coverage import Coverage

SECRET = "sk-live-51"
QUICK = {"n": 5, "progress": False}


def never(execution):
    raise AssertionError(AWKWARD[0])


def text_of(page):
    drawings = (base64.b64decode(each).decode() for each in re.findall(r"svg\+xml;base64,([^\"]*)", page))
    return html.unescape(re.sub(r"<[^>]*>", " ", " ".join([page, *drawings])))


@pytest.mark.parametrize(
    "make",
    [
        lambda given: given,
        fs.run,
        lambda given: Coverage(fs.run(given.vary({"activities.*.error": "No", "activities.*.returns": None}))),
        lambda given: fs.check(flow(task("A", End=True), task(AWKWARD[0]))),
        lambda given: fs.sweep(given, {"input.x": AWKWARD}, progress=False),
        lambda given: fs.advise_timeout(given, AWKWARD[0], [2], progress=False),
        lambda given: explore(given, never),
    ],
    ids=["scenario", "execution", "coverage", "findings", "sweep", "advice", "counterexample"],
)
def test_a_view_keeps_names_and_payloads_as_text(make):
    subject = make(awkward())
    assert "text/html" in DisplayFormatter().format(subject)[0]
    page = subject._repr_html_()
    assert "<script" not in page
    assert any(name in text_of(page) for name in AWKWARD)
    assert "mathjax_ignore" in page


def test_results_show_units():
    page = fs.simulate(scenario(flow(task("A")), {"A": 2}), 1000)._repr_html_()
    assert re.search(r"p99 duration +2 s", text_of(page))


def test_a_large_execution_shows_each_state_and_what_failed_in_a_small_page():
    def answer(call):
        if call.item == (400,):
            raise fs.Failure("Torn")
        return {"text": "x" * 5000}

    definition = flow(each("M", 500, task("A", OutputConstructor={})))
    page = fs.run(scenario(definition, {"A": fs.Activity(duration=1, returns=answer)}))._repr_html_()
    assert re.search(r"A\[400\] +Torn", text_of(page))
    assert len(page) < 150_000


@pytest.mark.parametrize(
    "make",
    [
        lambda given: given.flow,
        lambda given: given,
        fs.run,
        lambda given: fs.simulate(given, **QUICK),
        lambda given: fs.compare(given, {"states.A.Parameters.key": f"{SECRET}-b"}, **QUICK),
        lambda given: fs.sweep(given, {"states.A.Parameters.key": [SECRET, f"{SECRET}-b"]}, **QUICK),
        lambda given: fs.tune(given, {"input.key": [SECRET], "states.A.Timeout": [2]}, target=0.5, progress=False),
    ],
    ids=["flow", "scenario", "execution", "results", "comparison", "sweep", "recommendation"],
)
def test_a_report_holds_no_parameters_and_no_payloads(make, tmp_path):
    definition = flow(task("A", Timeout=5, Parameters={"resourceArn": SECRET, "invocationType": "Sync", "key": SECRET}))
    given = scenario(definition, {"A": fs.Activity(duration=1, returns={"key": SECRET})}, input={"key": SECRET})
    fs.write_report(make(given), tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "tested" in text_of(page)
    assert SECRET not in page + text_of(page)
    assert not re.search(r'(src|href)="(?!data:)', page)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["simulate", "--good", "Shipped"], "Success means ending at Shipped."),
        (["compare", "--change", "states.Charge.Timeout=3", "--good", "Shipped"], "Charge's timeout from 20 s to 3 s"),
        (["sweep", "--vary", "states.Charge.Timeout=3,8"], "2 combinations"),
    ],
    ids=["simulate", "compare", "sweep"],
)
def test_the_commands_write_reports(flows, tmp_path, arguments, expected):
    rest = [str(flows / "order.scenario.yaml"), "-n", "200", "--within", "10", "--report", str(tmp_path / "a.html")]
    result = CliRunner().invoke(main, [*arguments, *rest], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert re.search(expected, text_of((tmp_path / "a.html").read_text("utf-8")))


def test_without_the_extra_a_report_has_the_outline(order, tmp_path, without_extra):
    fs.write_report(order, tmp_path / "a.html")
    assert "catch OutOfStock -> SoldOut" in text_of((tmp_path / "a.html").read_text("utf-8"))


def test_a_report_that_fails_leaves_the_old_file(order, tmp_path):
    (tmp_path / "a.html").write_text("old")
    with pytest.raises(fs.ScenarioError, match="no top-level state 'Shiped'"):
        fs.write_report(fs.simulate(order, 5), tmp_path / "a.html", good="Shiped")
    with pytest.raises(fs.FdlsimError, match="takes no option 'within'"):
        fs.write_report(order, tmp_path / "a.html", within=3)
    assert (tmp_path / "a.html").read_text() == "old"
