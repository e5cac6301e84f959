"""What ``fdlsim review`` looks at, and what it leaves out."""

import json
import subprocess
import textwrap

import pytest
from building import flow, task
from reviews.projects import answer, found, review, stray, write

from fdlsim.checks.findings import Finding
from fdlsim.reviews import project
from fdlsim.reviews.api import Review


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def template(**flows):
    resource = "  {}:\n    Type: ALIYUN::FNF::Flow\n    Properties:\n      Definition: |\n{}"
    return "Resources:\n" + "".join(resource.format(key, textwrap.indent(text, " " * 8)) for key, text in flows.items())


def test_the_status_is_1_for_a_warning_and_2_for_bad_usage():
    write({"good.yaml": stray(), "weak.yaml": stray("Lost")})
    calls = [["good.yaml"], ["weak.yaml"], [], ["absent.yaml"], ["--format=xml"], ["--ignore=unreachible"]]
    assert [review(*each).exit_code for each in calls] == [0, 1, 1, 2, 2, 2]


def test_it_finds_flows_of_every_kind_of_file():
    write(
        {
            "a/plain.yml": stray("A"),
            "b.json": json.dumps({"Name": "b", "Definition": stray("B")}),
            "c.yaml": template(One=stray("C1"), Two=stray("C2")),
            "d.tf": f'resource "alicloud_fnf_flow" "d" {{\n  definition = <<EOF\n{stray("D")}EOF\n}}\n',
        }
    )
    assert found() == [("a/plain.yml", "A"), ("b.json", "B"), ("c.yaml", "C1"), ("c.yaml", "C2"), ("d.tf", "D")]


@pytest.mark.parametrize(
    "text",
    [
        "steps:\n  - script: make\n",
        '{"StartAt": "A", "States": {"A": {"Type": "Succeed"}}}',
        "kind: Service\n---\nkind: Pod\nspec:\n  type: flow\n",
        "{{- if .Values.on }}\nflow: {{ .Values.flow }}\n",
        '{"nodes": [{"type": "flow"}]}',
        "flow: checkout\nsteps: [login]\n",
        "",
    ],
)
def test_other_tools_files_are_passed_over_even_when_named(text):
    write({"other.yaml": text, "other.scenario.yaml": text})
    for result in (review(), review("other.yaml")):
        assert (result.exit_code, result.output) == (0, "No flows were found.\n")


def test_another_tools_flow_file_does_not_make_a_scenario():
    write({"run.yaml": "flow: flow.dag.yaml\ndata: rows.jsonl\n"})
    assert review().output == "No flows were found.\n"


def test_a_flow_that_needs_its_scenarios_variables_is_not_reviewed_without_them():
    write(
        {"a.yaml": stray("Lost", Timeout="${limit}"), "a.scenario.yaml": "flow: {path: a.yaml, variables: {limit: 5}}"}
    )
    assert (found(), found(code="invalid")) == ([("a.yaml", "Lost")], [])


def test_each_scenario_has_its_own_slo_finding_which_a_comment_there_silences():
    scenario = "flow: a.yaml\nactivities: {Pay: {duration: 2}}\nslo: {within: 1, target: 0.9}"
    write(
        {"a.yaml": json.dumps(flow(task("Pay")).definition), "a.scenario.yaml": scenario, "b.scenario.yaml": scenario}
    )
    write({"c.scenario.yaml": f"{scenario} # fdlsim: ignore slo"})
    slos = [(each["file"], each["line"]) for each in answer()["findings"] if each["code"] == "slo"]
    assert slos == [("a.scenario.yaml", 3), ("b.scenario.yaml", 3)]


def test_hidden_installed_and_ignored_folders_are_skipped_unless_named():
    subprocess.run(["git", "init", "-q"], check=True)
    folders = [".cache", "node_modules", "env", "out", "src"]
    write({f"{each}/flow.yaml": stray("Lost") for each in folders} | {"env/pyvenv.cfg": "", ".gitignore": "out/"})
    assert found() == [("src/flow.yaml", "Lost")]
    assert found("out") == [("out/flow.yaml", "Lost")]


def test_a_weakness_is_listed_once_however_it_is_reached(tmp_path):
    devs = "edition: 3.0.0\nresources:\n  a:\n    component: flow\n    props: {name: a, definition: flows/a.yaml}\n"
    scenario = "flow: ../flows/a.yaml\n"
    write({"flows/a.yaml": stray("Lost"), "s.yaml": devs, "t/a.scenario.yaml": scenario, "t/b.yaml": scenario})
    assert found(".", "flows", tmp_path / "flows/a.yaml") == [("flows/a.yaml", "Lost")]


def test_a_flow_is_reviewed_under_the_scenarios_beside_it_and_the_worst_case_is_kept(monkeypatch):
    def priced(ignored, scenario, *_, **__):
        chance = scenario.input["chance"]
        return Review([Finding(scenario.flow.place(), "unreachable", "warning", f"in {chance}", probability=chance)])

    monkeypatch.setattr(project, "review_without", priced)
    chances = {"calm": 0.01, "storm": 0.2, "wind": 0.05}
    write({f"{name}.scenario.yaml": f"flow: a.yaml\ninput: {{chance: {each}}}" for name, each in chances.items()})
    write({"a.yaml": stray(), "b.yaml": stray(), "b.scenario.yaml": "flow: b.yaml\ninput: {chance: 0.9}"})
    assert [(each["probability"], each["scenario"]) for each in answer("a.yaml")["findings"]] == [
        (0.2, "storm.scenario.yaml")
    ]
    assert "How likely: 20% of executions, under storm.scenario.yaml" in review("a.yaml").stdout


def test_broken_files_are_findings_and_the_rest_is_still_reviewed():
    write(
        {
            "a.yaml": stray("Lost"),
            "a.scenario.yaml": "flow: a.yaml\n\nactivites: {}\n",
            "b.yaml": stray().replace("StartAt: Start", "StartAt: Nowhere"),
            "b.scenario.yaml": "flow: b.yaml\n",
            "c.yaml": "Type: StateMachine\nName: a: b\n",
            "d.scenario.yaml": "flow: absent.yaml\n",
        }
    )
    invalid = [(each["file"], each["line"]) for each in answer()["findings"] if each["code"] == "invalid"]
    assert invalid == [("a.scenario.yaml", 3), ("b.yaml", 4), ("c.yaml", 2), ("d.scenario.yaml", 1)]
    assert found() == [("a.yaml", "Lost")]
    assert review().exit_code == 1


def test_processes_give_the_same_report():
    write({f"{name}.yaml": stray(name) for name in "abcd"} | {"a.scenario.yaml": "flow: a.yaml"})
    assert review("--jobs=2").stdout == review().stdout


@pytest.mark.parametrize(
    ("selector", "left"),
    [("unreachable", ""), ("unreachable:x", "C"), ("unreachable:x/a.yaml:A", "BC"), ("*:*/b.yaml", "AB")],
)
@pytest.mark.parametrize("where", ["option", "fdlsim.toml", "pyproject.toml"])
def test_a_setting_leaves_out_what_it_names(selector, left, where):
    write({"x/a.yaml": stray("A", "B"), "y/b.yaml": stray("C")})
    tables = {"fdlsim.toml": "review", "pyproject.toml": "tool.fdlsim.review"}
    if where in tables:
        write({where: f'[{tables[where]}]\nignore = ["{selector}"]'})
    arguments = ["x", "y"] if where in tables else ["--ignore", selector]
    assert "".join(state for _, state in found(*arguments)) == left
    assert review(*arguments).exit_code == (1 if left else 0)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[review]\nignore = ["unreachible"]', "Did you mean 'unreachable'?"),
        ('[review]\nignores = ["slo"]', "Did you mean 'ignore'?"),
        ('ignore = ["slo"]', "There is only 'review'"),
        ('[review]\nignore = "slo"', "must be a list"),
        ("[review", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_refused(text, said):
    write({"fdlsim.toml": text})
    result = review()
    assert (result.exit_code, said in result.stderr) == (2, True), result.output
