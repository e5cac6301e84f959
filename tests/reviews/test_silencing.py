import json
import re
import textwrap
from pathlib import Path

import pytest

import fdlsim as fs
from fdlsim.checks.findings import Finding
from fdlsim.reviews.codes import CODES
from fdlsim.reviews.silencing import without_silenced

# Lost and Stray cannot be reached.
FLOW = """\
Type: StateMachine
SpecVersion: v1
Name: tested
StartAt: First
States:
  - Type: Succeed
    Name: First
  - Type: Pass
    Name: Lost
    End: true
  - Type: Pass
    Name: Stray
    End: true
"""
MARK = "# fdlsim: ignore unreachable"


def left(text, code="unreachable", **options):
    flow = fs.loads(text, **options)
    found = [Finding(flow.states[name].place, "unreachable", "warning", name, state=name) for name in ("Lost", "Stray")]
    found.append(Finding(flow.place(), "duration", "info", "at once"))
    return [each.message for each in without_silenced(found, [flow]) if each.code == code]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Pass\n    Name: Lost", f"Pass {MARK}\n    Name: Lost"),
        ("Name: Lost", f"Name: Lost  {MARK} because it is kept for later"),
        ("Name: Lost", "Name: Lost # fdlsim: ignore hidden-rule, unreachable"),
        ("First\n  - ", f"First\n  {MARK}\n\n  - "),
        ("true\n  - ", f"true\n    {MARK}\n  - "),
    ],
    ids=["on the line", "in the state", "among others", "above the state", "at the end of the state"],
)
def test_a_comment_silences_one_state(old, new):
    assert left(FLOW.replace(old, new)) == ["Stray"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Name: Lost", "Name: Lost # fdlsim: ignore hidden-rule"),
        ("Name: Lost", f"Name: Lost\n    Description: 'write {MARK} here'"),
        ("Name: tested", f"Name: tested {MARK}"),
    ],
    ids=["another code", "quoted text", "outside the state"],
)
def test_other_comments_silence_nothing(old, new):
    assert left(FLOW.replace(old, new)) == ["Lost", "Stray"]


def test_a_comment_at_the_top_silences_a_finding_on_the_whole_flow():
    assert left(FLOW, "duration")
    assert not left(f"# fdlsim: ignore duration\n---\n{FLOW}", "duration")


def in_template(*definitions):
    resource = "  F{}:\n    Type: ALIYUN::FNF::Flow\n    Properties:\n      Definition: {}\n"
    return "Resources:\n" + "".join(resource.format(*each) for each in enumerate(definitions))


def block(text):
    return "|\n" + textwrap.indent(text, " " * 8)


@pytest.mark.parametrize(
    "embed",
    [
        lambda text: in_template(block(text)),
        lambda text: in_template(json.dumps(text)),
        lambda text: f'resource "alicloud_fnf_flow" "a" {{\n  definition = <<EOF\n{text}EOF\n}}\n',
        lambda text: f'resource "alicloud_fnf_flow" "a" {{\n  definition = {json.dumps(text)}\n}}\n',
    ],
    ids=["block", "string", "heredoc", "Terraform string"],
)
def test_a_comment_works_in_an_embedded_definition(embed):
    assert left(embed(FLOW.replace("Name: Lost", f"Name: Lost {MARK}"))) == ["Stray"]


def test_a_comment_leaves_the_other_flows_of_a_template_alone():
    template = in_template(block(FLOW.replace("Name: Lost", f"Name: Lost {MARK}")), block(FLOW))
    assert left(template, name="F1") == ["Lost", "Stray"]


@pytest.mark.parametrize(("code", "said"), [("unreachible", "Did you mean 'unreachable'?"), ("", "names no code")])
def test_an_unknown_code_is_an_error(code, said):
    (message,) = left(FLOW.replace("Name: Lost", f"Name: Lost # fdlsim: ignore {code}"), "invalid")
    assert said in message


def test_every_code_of_the_manual_can_be_silenced():
    manual = (Path(__file__).parents[2] / "docs/reference/findings.md").read_text("utf-8")
    assert set(re.findall(r"^### `?([\w-]+)", manual, re.MULTILINE)) <= set(CODES)
