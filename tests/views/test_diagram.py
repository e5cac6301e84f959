import math
import re
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest
from building import catch, flow, parallel, retry, state, task, wait
from click.testing import CliRunner
from IPython.core.formatters import DisplayFormatter
from views.sketches import AWKWARD, awkward, each, scenario, step, steps

import fdlsim as fs
from fdlsim.cli import main
from fdlsim.testing.coverage import Coverage
from fdlsim.views.colours import GOOD
from fdlsim.views.diagrams import graphviz
from fdlsim.views.diagrams.graph import Graph
from fdlsim.views.diagrams.marks import Mark

GUARDED = flow(task("A", Timeout=5, Retry=retry(1), Catch=catch("Undo", ["Busy"]), End=True), task("Undo"))


def texts(svg):
    return [each.text.strip() for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def edges(drawing):
    graph = Graph(drawing.flow, drawing.marks)
    boxes, names = [graph.root], {}
    for box in boxes:
        boxes += box.boxes
        names |= {node.id: "".join(node.name) or node.shape for node in box.nodes}
    return sorted((names[edge.source], names[edge.target], *edge.lines) for edge in graph.edges)


def test_a_flow_shows_as_a_diagram_with_badges_and_labelled_edges():
    shown = texts(DisplayFormatter().format(GUARDED)[0]["image/svg+xml"])
    assert {"A", "Undo", "timeout 5 s", "1 retry", "catch Busy"} <= set(shown)


def test_every_type_of_state_has_a_shape_of_its_own():
    choice = state("Choice", "C", Branches=[{"Condition": "$Input.x == 1", "Next": "S"}], Default="F")
    inner = [task("T"), wait("W", 1), state("Pass", "P")]
    definition = flow(
        parallel("Both", inner, [each("M", 1, task("U"))]), choice, state("Succeed", "S"), state("Fail", "F", Code="No")
    )
    assert len(set(re.findall(r"\[(shape=.*), fillcolor.*label=<", fs.diagram(definition).dot))) == 8
    assert fs.diagram(definition).dot.count("subgraph cluster_") == 2


def test_branches_meet_again_and_a_catch_leaves_from_there():
    definition = flow(parallel("P", [task("A")], [task("B")], Catch=catch("Undo"), End=True), task("Undo"))
    assert edges(fs.diagram(definition)) == [
        *[("A", "join"), ("B", "join"), ("P", "A"), ("P", "B"), ("Undo", "end")],
        *[("join", "Undo", "catch FnF.ALL"), ("join", "end"), ("start", "P")],
    ]


def test_a_choices_nested_steps_lead_on_to_its_goto():
    options = [{"condition": "$.again", "steps": [step("rest")], "goto": "poll"}]
    definition = steps(step("poll"), {"type": "choice", "name": "done", "choices": options}, step("last"))
    assert edges(fs.diagram(definition)) == [
        *[("done", "last", "default"), ("done", "rest", "$.again"), ("last", "end")],
        *[("poll", "done"), ("rest", "poll"), ("start", "poll")],
    ]


def test_an_execution_colours_only_its_path():
    marks = fs.diagram(fs.run(scenario(GUARDED, {"A": [fs.Activity(error="Busy"), fs.Activity()], "Undo": 1}))).marks
    assert marks.state("A") == Mark("troubled", ("1 of 2 attempts failed",))
    assert [marks.state("Undo").tone, marks.way(("A", "catch", 0)).tone] == ["unused", "unused"]
    assert marks.way(("A", "next", 0)).tone == "good"


def test_traffic_counts_visits_failures_and_ways_out():
    def answer(call):
        if call.execution % 4 == 0:
            raise fs.Failure("Busy")
        return {}

    marks = fs.diagram(fs.simulate(scenario(GUARDED, {"A": fs.Activity(returns=answer), "Undo": 1}), 100)).marks
    assert marks.state("A") == Mark("troubled", ("100 visits", "25 failed (25%)", "50 of 125 attempts failed"))
    assert [marks.way(("A", way, 0)).lines for way in ("next", "catch")] == [("75",), ("25",)]


def test_coverage_marks_what_was_never_reached():
    marks = fs.diagram(Coverage(fs.run(scenario(GUARDED, {"*": 1})))).marks
    assert marks.state("A") == Mark("troubled", ("never retried", "never timed out"))
    assert marks.state("Undo").tone == marks.way(("A", "catch", 0)).tone == "bad"


def test_names_stay_text():
    drawing = fs.diagram(awkward())
    assert set(AWKWARD) <= set(texts(drawing.svg))
    labels = re.findall(r'\("([^"]*)<br>task', drawing.mermaid)
    assert not set("".join(labels)) & set('<>"$\\&`_]')
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels] == AWKWARD


def test_control_characters_are_spelt_out():
    assert "a\\x1bb" in texts(fs.diagram(steps(step("a\x1bb"))).svg)


def test_without_the_extra_a_flow_shows_as_an_outline(without_extra):
    lines = [
        "tested",
        "  A (Task: FC; timeout 5 s; 1 retry) -> (end)",
        "    catch Busy -> Undo",
        "  Undo (Task: FC) -> (end)",
    ]
    assert DisplayFormatter().format(GUARDED)[0] == {"text/plain": "\n".join(lines)}
    with pytest.raises(fs.FdlsimError, match="the extra 'notebook'"):
        _ = fs.diagram(GUARDED).svg


def test_what_has_no_flow_is_refused():
    with pytest.raises(fs.FdlsimError, match="Give a Flow"):
        fs.diagram("order.yaml")


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.dot", b"digraph"), ("a.mmd", b"flowchart"), ("a.txt", b"order")],
)
def test_draw_writes_the_format_that_the_name_asks_for(flows, tmp_path, name, start):
    assert CliRunner().invoke(main, ["draw", str(flows / "order.yaml"), "-o", str(tmp_path / name)]).exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_draw_applies_settings_and_counts_traffic(flows):
    arguments = ["draw", str(flows / "order.scenario.yaml"), "-n", "50", "--set", "states.Reserve.Timeout=7"]
    assert (
        "Reserve (Task: FC; timeout 7 s; 2 retries) -> Prepare  [50 visits"
        in CliRunner().invoke(main, arguments).output
    )


def test_draw_refuses_an_unknown_ending_and_writes_nothing(flows, tmp_path):
    result = CliRunner().invoke(main, ["draw", str(flows / "order.yaml"), "-o", str(tmp_path / "a.yaml")])
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "must end in one of .svg" in result.output


def all_caught(count):
    tasks = [task(f"T{number}", Catch=catch("Undo")) for number in range(count)]
    return flow(*tasks, state("Succeed", "Done"), task("Undo"))


def test_a_tangled_flow_is_listed_whole_with_one_arrow_for_each_target():
    svg = fs.diagram(all_caught(1000)).svg
    shown = texts(svg)
    assert [text.split()[0] for text in shown[1:2001:2]] == [f"T{number}" for number in range(1000)]
    assert shown.count("catch FnF.ALL -> Undo") == 1000
    heads = [each for each in ElementTree.fromstring(svg).iterfind("{*}polygon") if each.get("points").count(",") == 3]
    assert len(heads) == 999 + 2  # at every task but the first, at Done and at Undo


def test_a_flow_that_graphviz_does_not_finish_is_listed(monkeypatch):
    monkeypatch.setattr(graphviz, "PATIENCE", 0)
    drawing = fs.diagram(GUARDED)
    assert "catch Busy -> Undo" in texts(drawing.svg)
    assert drawing.png.startswith(b"\x89PNG")


def test_a_listing_keeps_names_as_text_and_shows_traffic(monkeypatch):
    monkeypatch.setattr(graphviz, "MOST_STATES", 0)
    name = '<b>&"\\N 支付\\'
    drawing = fs.diagram(fs.run(fs.Scenario(flow(task(name)), activities={name: {"duration": 2}})))
    assert f"{name} (Task: FC) -> (end)" in texts(drawing.svg)
    assert f'stroke="{GOOD}"' in drawing.svg
    assert drawing.png.startswith(b"\x89PNG")


@pytest.mark.skipif(sys.platform == "win32", reason="a signal cannot be sent to one thread")
def test_ctrl_c_ends_a_layout(monkeypatch):
    monkeypatch.setattr(graphviz, "MOST_EDGE_ROWS", math.inf)
    monkeypatch.setattr(graphviz, "PATIENCE", 60)
    drawing, began = fs.diagram(all_caught(150)), []
    communicate = subprocess.Popen.communicate

    def interrupted(process, *arguments, **options):
        began.append(process)
        threading.Timer(0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
        return communicate(process, *arguments, **options)

    monkeypatch.setattr(subprocess.Popen, "communicate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        drawing.content("svg")
    assert began[0].wait() == -signal.SIGKILL
