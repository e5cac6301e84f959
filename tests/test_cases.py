"""The conformance cases, which are derived from Alibaba's documentation and not recorded from the service."""

from pathlib import Path

import pandas as pd
import pytest

import fdlsim as fs
from fdlsim.common.values import equal
from fdlsim.fdl.document import parse_document, read_text

CASES = sorted((Path(__file__).parent / "cases").glob("*/*.yaml"))

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")


def read_case(path):
    return parse_document(read_text(path), str(path)).value


def scenario_of(case):
    return fs.Scenario(fs.loads(case["flow"]), input=case["input"], activities=case.get("activities", {}))


def each_case(valid):
    chosen = [path for path in CASES if bool(read_case(path)["expect"].get("invalid")) != valid]
    names = [f"{path.parent.name}/{path.stem}" for path in chosen]
    return pytest.mark.parametrize("case", [read_case(path) for path in chosen], ids=names)


@each_case(valid=False)
def test_refused(case):
    with pytest.raises(fs.DefinitionError):
        fs.loads(case["flow"])


@each_case(valid=True)
def test_run(case):
    execution, expected = fs.run(scenario_of(case)), case["expect"]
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


@each_case(valid=True)
def test_simulate(case):
    """The tables hold no output, but all else. The last execution reuses the draws' block and any shaped data."""
    scenario, expected, last = scenario_of(case), case["expect"], 9
    results = fs.simulate(scenario, last + 1, progress=False)
    row = results.executions.iloc[last]
    states, attempts = (table[table["execution"] == last] for table in (results.states, results.attempts))
    top_level = states[states["state"].isin(scenario.flow.root.states) & (states["item"] == "")]
    found = {
        "status": row["status"],
        "error": None if pd.isna(row["error"]) else row["error"],
        "duration": row["duration"],
        "path": top_level["state"].tolist(),
        "attempts": {state: (attempts["state"] == state).sum() for state in expected.get("attempts", ())},
    }
    assert {key: found[key] for key in expected.keys() - {"output"}} == {
        key: expected[key] for key in expected.keys() - {"output"}
    }
