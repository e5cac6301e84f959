"""What people type, and what they are told."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import fdlsim as fs
from fdlsim.cli import main

STEPS = "version: v1\ntype: flow\nsteps: [{type: task, name: 扣款, resourceArn: 'acs:fc:::services/a/functions/b'}]"
TIMEOUT = "states.扣款.timeoutSeconds"
TWO_FLOWS = """\
Resources:
  A: {Type: "ALIYUN::FNF::Flow", Properties: {Name: a, Definition: "version: v1\\ntype: flow\\nsteps: [{type: pas, name: x}]"}}
  B: {Type: "ALIYUN::FNF::Flow", Properties: {Name: b, Definition: "version: v1\\ntype: flow\\nsteps: [{type: wiat, name: y}]"}}
"""  # noqa: E501
TERRAFORM = """\
provider "alicloud" {
  region = "cn-hangzhou"
}

resource "alicloud_fnf_flow" "nap" {
  name       = "nap"
  definition = <<EOT
version: v1
type: flow
steps:
  - {type: wait, name: doze, duration: 3}
EOT
}
"""


def cli(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flow.yaml").write_text(STEPS, "utf-8")
    Path("s.yaml").write_text("flow: flow.yaml\ninput: {size: a}\nactivities: {扣款: {duration: 0.3}}", "utf-8")


@pytest.mark.parametrize(
    "command",
    [
        "check",
        "draw",
        "init",
        "run",
        "explore",
        "simulate -n 5",
        "assess --target 50%",
        "compare nap.tf -n 5",
        "sweep -n 5 --vary states.doze.duration=1,2",
    ],
)
def test_every_command_reads_terraform(command):
    Path("nap.tf").write_text(TERRAFORM)
    assert cli(f"{command} nap.tf").exit_code == 0


def test_check_checks_every_flow_of_a_file_or_the_one_that_is_named():
    Path("two.yml").write_text(TWO_FLOWS)
    assert [each["line"] for each in json.loads(cli("check two.yml --json").stdout)] == [2, 3]
    assert [each["line"] for each in json.loads(cli("check two.yml --name b --json").stdout)] == [3]


@pytest.mark.parametrize(("within", "on_time"), [("200ms", 0), ("400ms", 1), ("0.2", 0), ("0.01min", 1)])
def test_a_time_may_have_a_unit(within, on_time):
    summary = json.loads(cli(f"simulate s.yaml -n 5 --within {within} --json").stdout)["summary"]
    assert summary["on_time"]["estimate"] == on_time


@pytest.mark.parametrize(
    ("address", "text", "values"),
    [
        (TIMEOUT, "5s,2min,7", [5, 120, 7]),
        (TIMEOUT, "1min..3min", [60, 120, 180]),
        (TIMEOUT, "30s..1min:15s", [30, 45, 60]),
        ("activities.扣款.duration", "0.1..0.3:0.1", [0.1, 0.2, 0.3]),
        ("activities.扣款.duration", "200ms,5s", [0.2, 5]),
        ("activities.扣款.errors.Busy", "1%..3%", [0.01, 0.02, 0.03]),
        ("input.size", "5m,10%", ["5m", "10%"]),
        ("input.size", "'甲，乙',丙", ["甲，乙", "丙"]),
    ],
)
def test_lists_and_ranges_take_the_units_of_their_setting(address, text, values):
    table = json.loads(cli(f"sweep s.yaml -n 2 --vary {address}={text} --json").stdout)["table"]
    assert [row[address] for row in table] == values


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate s.yaml --within 5%", "must be a time"),
        ("simulate s.yaml --target 5s", "must be a share"),
        (f"sweep s.yaml --vary {TIMEOUT}=5%,10%", "must be a time"),
        (f"sweep s.yaml --vary {TIMEOUT}=1..5min:1min", "a unit on all three"),
        (f"sweep s.yaml --vary {TIMEOUT}=1..5:0", "must be above 0"),
        (f"sweep s.yaml --vary {TIMEOUT}=1，2", "full-width comma"),
        (f"sweep s.yaml --vary {TIMEOUT}=1..9：2", "full-width colon"),
        (f"run s.yaml --set {TIMEOUT}＝2", "full-width equals sign"),
        ("run s.yaml --input {a：1}", "full-width colon"),
        ("run s.yaml --seed＝2", "full-width equals sign"),
        ("simulate s.yaml -n 1，000", "full-width comma"),
        ("simulate s.yaml -n 2 --good 扣款，发货", "full-width comma"),
    ],
)
def test_what_cannot_be_read_is_named(line, message):
    done = cli(line)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_messages_name_options_in_place_of_keywords():
    Path("two.yml").write_text(TWO_FLOWS)
    assert "Choose one with --name" in cli("run two.yml").stderr
    Path("s.yaml").write_text("flow: two.yml")
    assert "Choose one with `name` under the scenario's `flow`" in cli("run s.yaml").stderr


def test_terraforms_variables_are_inputs():
    Path("nap.tf").write_text(TERRAFORM)
    Path("terraform.tfvars").write_text('region = "cn-hangzhou"\n')
    assert "an input" in cli("draw nap.tf --format dot --out terraform.tfvars --force").stderr


def test_fit_keeps_private_data_only_on_request():
    scenario = fs.load_scenario("s.yaml").replace(input={"card": "6222-0000"})
    fs.write_history(fs.simulate(scenario, 30), "h.jsonl")
    for option, kept in [("", False), ("--keep-payloads", True)]:
        assert cli(f"fit flow.yaml h.jsonl {option}").exit_code == 0
        assert ("6222-0000" in Path("flow.fitted.scenario.yaml").read_text("utf-8")) == kept


def test_a_users_text_that_looks_like_a_keyword_is_left_alone():
    assert "`seed=`" in cli("run `seed=`.yaml").stderr
    Path("s.yaml").write_text("flow: flow.yaml\nactivities: {'`seed=`': {}}")
    assert "`seed=`" in cli("run s.yaml").stderr


def test_chinese_survives_a_western_code_page():
    def printed(*arguments):
        command = [sys.executable, "-c", "from fdlsim.cli import main; main()", *arguments]
        root = str(Path(__file__).parents[2])
        return subprocess.run(
            command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": root}
        )

    assert "扣款" in printed("draw", "flow.yaml").stdout.decode()
    assert "发货" in printed("draw", "发货.yaml").stderr.decode()
    assert json.loads(printed("run", "s.yaml", "--json").stdout.decode("cp1252"))["path"] == ["扣款"]
