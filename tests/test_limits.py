"""Input past each stated limit is refused with a message, by a process that has little memory and time."""

import json
import os
import subprocess
import sys

import pytest
from building import distributed, flow, state, task

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's limits on a process")

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from fdlsim.cli import main
main()
"""


def capped(folder, text, command, *options):
    (folder / "given.yaml").write_text(text)
    arguments = [sys.executable, "-c", CAPPED, command, folder / "given.yaml", *options]
    # Each of OpenBLAS's threads reserves address space, and there is one for every core.
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})


def computing(expression):
    definition = flow(state("Pass", "P")).definition
    definition["States"][0]["OutputConstructor"] = {"x.$": expression}
    return json.dumps(definition)


def scenario(**fields):
    return json.dumps({"flow": flow(task("Work")).definition, "activities": {"Work": {}}, **fields})


def aliases():
    levels = (f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]" for level in range(1, 30))
    return "\n".join(["a0: &a0 [x]", *levels])


def nested_maps():
    inner = state("Pass", "P")
    for name in "ABC":
        inner = distributed(name, inner, items=json.dumps([{}] * 100), MaxConcurrency=1, OutputConstructor={})
    return json.dumps({"flow": flow(inner).definition, "quotas": {"map_items": 100}})


GRID = ["--vary", "states.Work.Timeout=1..9000", "--vary", "flow.Timeout=1..9000"]
REFUSED = {
    "file size": (lambda: "# " + "x" * (17 << 20), ["check"], "limit"),
    "nesting": (lambda: "States: " + "[" * 1_000_000, ["check"], "250"),
    "aliases": (aliases, ["check"], "1,000,000"),
    "expression depth": (lambda: computing("[" * 30_000 + "]" * 30_000), ["check"], "64"),
    "expression length": (lambda: computing("1 == 1 && " * 100_000 + "true"), ["check"], "65,536"),
    "grid": (scenario, ["sweep", *GRID], "10,000"),
    "executions": (scenario, ["simulate", "-n", str(10**12)], "100,000,000"),
    "arrivals": (lambda: scenario(arrivals={"poisson": {"rate": 1e6}}), ["simulate", "--until", "1e9"], "100,000,000"),
    "workers": (lambda: scenario(workers={"Work": 10**12}), ["run"], "1,000,000"),
    "distributed children": (nested_maps, ["run"], "2,500"),
}


@pytest.mark.parametrize(("text", "command", "message"), REFUSED.values(), ids=REFUSED)
def test_input_past_a_limit_is_refused(tmp_path, text, command, message):
    finished = capped(tmp_path, text(), *command)
    assert finished.returncode == 2, finished.stderr
    assert message in finished.stdout + finished.stderr


def test_a_pattern_that_would_backtrack_for_ever_gives_its_answer(tmp_path):
    given = json.dumps({"text": "a" * 60_000 + "!"})
    finished = capped(
        tmp_path, computing('regexMatchString("^(a+)+$", $Input.text)'), "run", "--json", "--input", given
    )
    assert json.loads(finished.stdout)["output"] == {"x": False}
