import json
import random
import textwrap
from pathlib import Path

import pytest
from studies.whatif import STEPS

import fdlsim as fs
from fdlsim.fdl.patching import patch_for

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

TEXT = """\
# 订单
Type: StateMachine
SpecVersion: v1
Name: order
StartAt: A
States:
- &first
  Type: Task
  Name: A  # the first
  Action: FC:InvokeFunction
  Parameters: {resourceArn: "acs:fc:::functions/a", invocationType: Sync}
  Timeout: &short 5  # seconds
  Retry: &again
    # Busy is common.
    - Errors: [Busy]
      Description: |
        two
        lines
      IntervalSeconds: 1
      MaxAttempts: 2  # no more
    - {Errors: [FnF.ALL], Description: rest, IntervalSeconds: 1, MaxAttempts: 1}
  Next: B

- Type: Task
  Name: B
  Action: FC:InvokeFunction
  Parameters:
    resourceArn: acs:fc:::functions/b
    invocationType: Sync
  Timeout: *short
  Retry: *again  # as above
  Next: C
- <<: *first
  Name: C
  Next: D
- {Type: Succeed, Name: D}"""

RULE = {"Errors": ["FnF.ALL"], "Description": "no: 010", "IntervalSeconds": 1, "MaxAttempts": 4}
SETTINGS = [
    *((f"states.{name}.Timeout", value) for name in "ABC*" for value in (7, None)),
    *((f"states.{name}.Retry", value) for name in "ABC" for value in ([RULE], None)),
    *(
        (f"states.{name}.Retry[{k}].{key}", 3)
        for name in "ABC"
        for k in (0, 1)
        for key in ("MaxAttempts", "BackoffRate")
    ),
    *((f"states.{name}.Retry[{k}]", value) for name in "AB" for k, value in [(0, None), (1, None), (2, RULE)]),
    ("states.A.Retry[0].MaxAttempts", None),
    ("states.A.Retry[1].MaxAttempts", None),
    ("states.A.Retry[0].Description", "yes"),
    ("states.D.Description", "1e3"),
    ("flow.Timeout", 60),
]


def rewritten(text, settings, **options):
    flow = fs.loads(text, **options)
    return patch_for(flow.vary(settings), flow)


@pytest.mark.parametrize("text", [TEXT, json.dumps(fs.loads(TEXT).definition, indent="\t")], ids=["yaml", "json"])
def test_any_settings_reload_as_exactly_the_varied_flow(text):
    flow, rng, checked = fs.loads(text), random.Random(0), 0
    for settings in [*([each] for each in SETTINGS), *(rng.sample(SETTINGS, 3) for _ in range(15))]:
        try:
            varied = flow.vary(dict(settings))
        except fs.DefinitionError:
            continue
        new = patch_for(varied, flow).text
        assert new is not None, settings
        assert (fs.loads(new).definition if text is TEXT else json.loads(new)) == varied.definition, settings
        assert text is not TEXT or all(
            comment in new for comment in ("# 订单", "# the first", "# seconds", "# as above")
        )
        checked += 1
    assert checked > len(SETTINGS)


def test_only_the_lines_concerned_change():
    text = Path("flows/order.yaml").read_text()
    diff = rewritten(text, {"states.Charge.Timeout": 4, "states.Label.Retry[0].BackoffRate": 2}).diff
    assert [line for line in diff.splitlines()[2:] if line[0] in "+-"] == [
        "-            Timeout: 20 # seconds for each attempt",
        "+            Timeout: 4 # seconds for each attempt",
        "+                BackoffRate: 2",
    ]


def test_a_file_keeps_its_line_ends_and_byte_order_mark(tmp_path):
    def on_disk(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    (path := tmp_path / "flow.yaml").write_bytes(on_disk(STEPS).encode())
    flow = fs.load(path)
    patch = patch_for(
        flow.vary({"states.Work.retry[0].maxIntervalSeconds": 9, "states.Work.retry[0].multiplier": None}), flow
    )
    assert patch.text == on_disk(STEPS.replace("        multiplier: 1\n", "") + "        maxIntervalSeconds: 9\n")
    assert "+        maxIntervalSeconds: 9\r\n" in patch.diff


def test_placeholders_stay_and_earlier_variations_are_included():
    text = STEPS.replace("functions/work", "functions/${name}")
    before = fs.loads(text, variables={"name": "work"}).vary({"states.Work.retry[0].maxAttempts": 5})
    patch = patch_for(before.vary({"states.Work.timeoutSeconds": 3}), before)
    assert patch.text == text.replace("maxAttempts: 1", "maxAttempts: 5").replace(
        "timeoutSeconds: 1", "timeoutSeconds: 3"
    )


TEMPLATE = """\
ROSTemplateFormatVersion: '2015-09-01'
Resources:
  Flow:
    Type: ALIYUN::FNF::Flow
    Properties:
      Name: work
      Definition: {}
      Description: last
"""


def test_a_flow_is_changed_inside_its_template():
    text = TEMPLATE.format("|\n" + textwrap.indent(STEPS, " " * 8).rstrip())
    assert rewritten(text, {"states.Work.timeoutSeconds": 3}).text == text.replace(
        "timeoutSeconds: 1", "timeoutSeconds: 3"
    )


def test_a_flow_in_a_quoted_string_gets_a_note_and_no_diff():
    patch = rewritten(TEMPLATE.format(json.dumps(STEPS)), {"states.Work.timeoutSeconds": 3})
    assert (patch.text, patch.diff) == (None, "")
    assert "There is no diff" in patch.notes[0]
