"""Other people's flows. They are not ours to copy, so these tests run only where they lie beside the checkout."""

from pathlib import Path

import pytest

import fdlsim as fs
from fdlsim.checks.findings import check
from fdlsim.simulation.starter.search import starter

FOLDER = Path(__file__).parents[2] / "shared" / "real-flows"
VALID = [path for path in sorted(FOLDER.glob("*.yaml")) if "invalid" not in path.name]

pytestmark = [
    pytest.mark.skipif(not FOLDER.is_dir(), reason="the real flows are not here"),
    pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning"),
]


@pytest.mark.parametrize("path", VALID, ids=[path.stem for path in VALID])
def test_a_real_flow_loads_cleanly_and_succeeds_on_its_starter(path):
    flow = fs.load(path)
    assert flow.warnings == ()
    assert [finding for finding in check(flow) if finding.severity == "error"] == []
    start = starter(flow)
    execution = fs.run(fs.Scenario(flow, input=start.input, activities=start.activities))
    assert (execution.status, execution.error, start.failure) == ("Succeeded", None, None)


def test_real_flows_get_few_warnings():
    warnings = [finding for path in VALID for finding in check(fs.load(path)) if finding.severity == "warning"]
    assert len(warnings) <= 2.5 * len(VALID)
    assert "near-miss-code" not in {finding.code for finding in warnings}  # they have many codes of their own


def test_the_invalid_flow_has_its_three_mistakes_named():
    with pytest.raises(fs.DefinitionError) as refusal:
        fs.load(FOLDER / "steps-invalid-study-notes.yaml")
    unknown_key, no_such_step, not_a_mapping = (problem.message for problem in refusal.value.problems)
    assert "'next'" in unknown_key
    assert "'retryStep', but its list has no such step" in no_such_step
    assert "must be a mapping" in not_a_mapping
