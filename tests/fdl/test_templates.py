import json
import textwrap

import pytest
from fdl.support import refusal

from fdlsim.common.errors import FlowWarning, Place
from fdlsim.fdl.loading import load, loads

FLOW = "version: v1\ntype: flow\nsteps:\n  - type: task\n    name: t\n    resourceArn: acs:fc:${Region}:<fn>\n"
BLOCK = "|\n" + textwrap.indent(FLOW, " " * 12)


def ros(definition, key="Definition"):
    return f"""\
Parameters:
  Text: {{Default: {json.dumps(FLOW)}}}
  Function: {{Default: resize}}
Resources:
  Logical:
    Type: ALIYUN::FNF::Flow
    Properties:
      Name: shop
      {key}: {definition}
"""


@pytest.mark.parametrize(
    ("definition", "action"),
    [
        (BLOCK, "acs:fc:${Region}:<fn>"),
        (f"!Sub {BLOCK}", "acs:fc:${Region}:<fn>"),
        (f"\n        Fn::Sub: {BLOCK}", "acs:fc:${Region}:<fn>"),
        (f"\n        Fn::Sub:\n          - {BLOCK}          - Region: here", "acs:fc:here:<fn>"),
        (f"\n        Fn::Replace:\n          - <fn>: !Ref Function\n          - {BLOCK}", "acs:fc:${Region}:resize"),
        (f"!Replace\n          - <fn>: {{Fn::GetAtt: [F, Name]}}\n          - {BLOCK}", "acs:fc:${Region}:${F.Name}"),
        (json.dumps({"Fn::Join": ["\n", FLOW.splitlines()]}), "acs:fc:${Region}:<fn>"),
        ("{Ref: Text}", "acs:fc:${Region}:<fn>"),
        ("!Ref Text", "acs:fc:${Region}:<fn>"),
    ],
)
def test_ros_templates(definition, action):
    flow = loads(ros(definition))
    assert (flow.name, flow.states["t"].request.action) == ("shop", action)


def test_places_point_into_the_template():
    assert loads(ros(BLOCK)).states["t"].place == Place("<text>", 13, 17)
    assert refusal(ros(BLOCK.replace("task", "tusk"))).startswith("<text>:13:23: step 't' has type: 'tusk'")
    assert refusal(ros(BLOCK.replace("name: t", "name: t: u"))).startswith("<text>:14:24: this is not valid YAML")
    assert loads(ros("!Ref Text")).states["t"].place == Place("<text>", 2, 19)


def test_a_definition_in_another_file_is_found_beside_the_template(tmp_path):
    (tmp_path / "a.flow.yml").write_text(FLOW)
    (tmp_path / "template.yml").write_text(ros("./a.flow.yml", key="DefinitionUri"))
    assert load(tmp_path / "template.yml").states["t"].place == Place(str(tmp_path / "a.flow.yml"), 4, 5)
    assert load(tmp_path / "a.flow.yml").name == "a"
    assert "there is no file" in refusal(ros("gone.yml", key="DefinitionUri"))


@pytest.mark.parametrize(
    "definition",
    ["./f.yaml", "${yaml(file('./f.yaml'))}", "${file(f.yaml)}", "\n" + textwrap.indent(FLOW, " " * 8)],
)
def test_serverless_devs(tmp_path, definition):
    (tmp_path / "f.yaml").write_text(FLOW.replace("Region", "vars.region"))
    props = f"      name: ${{vars.app}}-flow\n      definition: {definition.replace('Region', 'vars.region')}"
    (tmp_path / "s.yaml").write_text(f"vars: {{app: shop, region: here}}\nresources:\n  r:\n    props:\n{props}")
    flow = load(tmp_path / "s.yaml")
    assert (flow.name, flow.states["t"].request.action) == ("shop-flow", "acs:fc:here:<fn>")
    assert load(tmp_path / "s.yaml", variables={"vars.region": "x"}).states["t"].request.action == "acs:fc:x:<fn>"


def test_a_reply_of_describe_flow_brings_its_name_and_mode():
    reply = {"Name": "shop", "Type": "FDL", "ExecutionMode": "Express", "Definition": FLOW}
    assert (loads(reply).name, loads({"body": reply}).mode) == ("shop", "Express")
    assert loads(reply, mode="Standard").mode == "Standard"


def test_a_name_picks_one_of_several_and_a_broken_neighbour_does_not_matter():
    several = {"Flows": [{"Name": "good", "Definition": FLOW}, {"Name": "bad", "Definition": "a: ["}]}
    assert loads(several, name="good").name == "good"
    assert "`name=`: 'good', 'bad'" in refusal(several)
    assert "Did you mean 'good'?" in refusal(several, name="god")


@pytest.mark.parametrize(
    ("definition", "line"), [("<<EOF\n" + textwrap.indent(FLOW, "  ") + "  EOF", 7), (json.dumps(FLOW), 3)]
)
def test_terraform(definition, line):
    flow = loads(f'resource "alicloud_fnf_flow" "x" {{\n  name = "shop"\n  definition = {definition}\n}}\n')
    assert (flow.name, flow.states["t"].place.line) == ("shop", line)


TIMED = json.dumps(FLOW.replace("${Region}:<fn>", "${T}") + "    timeoutSeconds: ${W}\n")


@pytest.mark.parametrize(
    "definition", [f"{{Fn::Replace: [{{'${{W}}': {{Ref: T}}}}, {TIMED}]}}", f"!Sub [{TIMED}, {{W: !Ref T}}]"]
)
@pytest.mark.parametrize(("variables", "seconds"), [({}, 3), ({"T": 8}, 8)])
def test_a_parameter_has_one_value_however_it_is_reached(definition, variables, seconds):
    flow = loads(ros(definition).replace("Function: {Default: resize}", "T: {Default: 3}"), variables=variables)
    request = flow.states["t"].request
    assert (request.action, request.timeout.evaluate(None)) == (f"acs:fc:{seconds}", seconds)
    assert not any("variable" in each.message for each in flow.warnings)


def test_a_variable_can_be_the_definition_or_the_mode():
    template = ros("!Ref Text\n      ExecutionMode: !Ref Mode")
    flow = loads(template, variables={"Text": FLOW.replace("name: t", "name: u"), "Mode": "Express"})
    assert (list(flow.states), flow.mode) == (["u"], "Express")


def test_a_variable_that_matches_nothing_is_a_warning():
    with pytest.warns(FlowWarning) as given:
        loads(FLOW.replace("<fn>", "${vars.a}"), variables={"Regoin": "x", "vars": {"a": 1, "other": 2}})
    first, second = (str(each.message) for each in given)
    assert "'Regoin' matches nothing in this flow. Did you mean 'Region'?" in first
    assert "'vars.other' matches nothing" in second


NAP = "version: v1\ntype: flow\nsteps:\n  - {type: wait, name: doze, duration: 3}"


def seconds(flow):
    return flow.states["doze"].seconds.evaluate(None)


def terraform(definition, name='"nap"'):
    return f'resource "alicloud_fnf_flow" "x" {{\n  name       = {name}\n  definition = {definition}\n}}\n'


@pytest.mark.parametrize(
    ("declared", "used"),
    [
        (f'variable "body" {{\n  default = {json.dumps(NAP)}\n}}', "var.body"),
        (f'variable "body" {{ default = {json.dumps(NAP)} }}', '"${var.body}"'),
        (
            f'variable "body" {{\n  type = string\n  default = <<-EOT\n{textwrap.indent(NAP, "  ")}\n  EOT\n}}',
            "var.body",
        ),
        (f"locals {{\n  body = {json.dumps(NAP)} # the flow\n}}", "local.body"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_terraform_variable_gives_its_default(declared, used, newline):
    flow = loads(f"{declared}\n{terraform(used)}".replace("\n", newline))
    assert (flow.name, seconds(flow)) == ("nap", 3)


def test_terraform_values_come_from_the_whole_module_and_tfvars_override_defaults(tmp_path):
    (tmp_path / "main.tf").write_text(terraform('file("${path.module}/nap.yaml")', name="var.name"))
    (tmp_path / "nap.yaml").write_text(NAP.replace("3}", '"${var.seconds}"}'))
    (tmp_path / "variables.tf").write_text('variable "seconds" { default = 4 }\nvariable "name" { default = "siesta" }')
    assert (load(tmp_path / "main.tf").name, seconds(load(tmp_path / "main.tf"))) == ("siesta", 4)
    (tmp_path / "terraform.tfvars").write_text("seconds = 5\n")
    assert seconds(load(tmp_path / "main.tf")) == 5
    assert seconds(load(tmp_path / "main.tf", variables={"var.seconds": 6})) == 6


def test_a_terraform_heredoc_may_hold_json_whose_last_brace_begins_a_line():
    steps = {"version": "v1", "type": "flow", "steps": [{"type": "wait", "name": "doze", "duration": 3}]}
    assert seconds(loads(terraform(f"<<EOT \n{json.dumps(steps, indent=2)}\nEOT "))) == 3


def test_terraform_that_gives_no_flow_says_where_and_why():
    assert "3:16: this flow's definition is var.body, which has no value here" in refusal(terraform("var.body"))
    assert seconds(loads(terraform("var.body"), variables={"var.body": NAP})) == 3
    assert "3:16: fdlsim reads a definition that is a heredoc" in refusal(terraform("yamlencode(local.x)"))
    assert "3:16: this is not valid Terraform" in refusal(terraform("= 1"))


@pytest.mark.parametrize(
    "props", ["\n      memorySize: {{ memory }}", "\n      name: {{ app }}-resize", " {a: {{ b }}}"]
)
def test_bare_double_braces_in_an_s_yaml_are_text(props):
    definition = textwrap.indent(NAP, " " * 8)
    flow = loads(
        f"edition: 3.0.0\nresources:\n  resize:\n    props:{props}\n"
        f"  nap:\n    props:\n      name: {{{{ flow }}}}\n      definition:\n{definition}"
    )
    assert (flow.name, seconds(flow)) == ("{{ flow }}", 3)
