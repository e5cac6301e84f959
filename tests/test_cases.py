"""The conformance cases, which are derived from Alibaba's documentation and not recorded from the service."""

from pathlib import Path

import pytest

import fdlsim as fs
from fdlsim.common.values import equal
from fdlsim.fdl.document import parse_document, read_text

CASES = sorted((Path(__file__).parent / "cases").glob("*/*.yaml"))

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")


@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_case(path):
    case = parse_document(read_text(path), str(path)).value
    expected = case["expect"]
    if expected.get("invalid"):
        with pytest.raises(fs.DefinitionError):
            fs.loads(case["flow"])
        return
    execution = fs.run(fs.Scenario(fs.loads(case["flow"]), input=case["input"], activities=case.get("activities", {})))
    found = {
        "status": execution.status,
        "output": execution.output,
        "error": execution.error,
        "duration": execution.duration,
        "path": list(execution.path),
        "attempts": {state: len(execution.calls(state)) for state in expected.get("attempts", ())},
    }
    assert {key: found[key] for key in expected} == expected
    assert equal(execution.output, expected.get("output", execution.output))  # Python alone takes true for 1
