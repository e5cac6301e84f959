"""The compiled build runs only while it is that of the source, and gives the source's results."""

import enum
import gc
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np
import pytest
from building import catch, flow, parallel, state, task

import fdlsim as fs
from fdlsim.common import build
from fdlsim.testing import Fails, InOrder, TimesOut, reproduce

FLOWS = Path(__file__).parents[1] / "flows"
WHICH = (
    "import fdlsim.interpreter.runner as m, fdlsim.common.build as b; print(m.__file__.endswith('.py'), b.describe())"
)
pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")
needs_compiled = pytest.mark.skipif(build.why_not_compiled() is not None, reason="this is not the compiled build")


def python(code, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "FDLSIM_BUILD"} | variables
    command = [sys.executable, "-W", "ignore", "-c", code]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def copy(tmp_path):
    """A folder with a copy of the package, which a Python that starts there imports."""
    shutil.copytree(build.PACKAGE, tmp_path / "fdlsim", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_with_nothing_compiled_the_source_runs(copy):
    for extension in copy.rglob(f"*{EXTENSION_SUFFIXES[0]}"):
        extension.unlink()
    assert python(WHICH, copy).startswith("True not compiled: installing it with a C compiler")


@needs_compiled
@pytest.mark.parametrize("edited", ["runtime/clock.py", "scenario/plans.py"])
def test_an_edit_is_never_shadowed(copy, edited):
    assert python(WHICH, copy) == "False compiled\n"
    with (copy / "fdlsim" / edited).open("a") as file:
        file.write("\nprint('edited')\n")
    assert python(WHICH, copy).startswith("edited\nTrue not compiled: the source has changed")


@needs_compiled
def test_both_builds_give_the_same_tables_to_the_last_digit(tmp_path):
    code = f"""
import pathlib, pandas as pd, fdlsim as fs
for path in sorted(pathlib.Path({str(FLOWS)!r}).glob("*.scenario.yaml")):
    results = fs.simulate(fs.load_scenario(path), 20, progress=False)
    print([pd.util.hash_pandas_object(getattr(results, name)).sum() for name in ("executions", "attempts", "events")])
"""
    compiled = python(code, tmp_path)
    assert compiled.count("\n") == len(list(FLOWS.glob("*.scenario.yaml")))
    assert compiled == python(code, tmp_path, FDLSIM_BUILD="source")


def test_the_version_says_which_build_it_is(tmp_path):
    version = python("from fdlsim.cli import main; main(['--version'])", tmp_path, FDLSIM_BUILD="source")
    assert version.endswith(" (not compiled: FDLSIM_BUILD asks for the source)\n")


def test_a_run_leaves_no_object_of_the_core_behind():
    def count():
        gc.collect()
        modules = [str(type(each).__module__) for each in gc.get_objects()]
        return sum(module.startswith(("fdlsim.runtime", "fdlsim.interpreter")) for module in modules)

    scenarios = [fs.load_scenario(path) for path in sorted(FLOWS.glob("*.scenario.yaml"))]
    counts = []
    for _ in range(2):
        for scenario in scenarios:
            fs.run(scenario)
        counts.append(count())
    assert counts[1] <= counts[0]


class Code(enum.StrEnum):
    BUSY = "Busy"


def test_twists_take_enums_and_numpy_values():
    route = state("Choice", "Why", Branches=[{"Condition": '$Input.code == "Busy"', "Next": "Busy"}], Default="Other")
    rule = [catch("Why")[0] | {"OutputConstructor": {"code.$": "$Context.Current.Error.Code"}}]
    both = parallel("Both", [task("A")], [task("B", Timeout=3)], Catch=rule)
    scenario = fs.Scenario(
        flow(both, route, state("Succeed", "Busy"), state("Succeed", "Other")), activities={"*": {"duration": 1}}
    )

    failed = reproduce(scenario, Fails("A", Code.BUSY, took_effect=np.True_))
    assert (failed.path[-1], failed.effects("A")) == ("Busy", 1)
    late = reproduce(scenario, TimesOut("B", took_effect=1, late=np.float32(2)))
    assert late.calls("B")[0].work_ended == 5
    ordered = reproduce(scenario, InOrder("Both", np.array([1, 0])))
    assert [call.state for call in ordered.calls()] == ["B", "A"]


def test_a_failure_whose_cause_is_set_later_gives_text():
    def fail(call):
        failure = fs.Failure("Bad")
        failure.cause = KeyError("sku")
        raise failure

    assert fs.run(flow(task("A")), activities={"A": {"returns": fail}}).cause == "'sku'"
