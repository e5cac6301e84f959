"""The plugin, in pytest processes of its own."""

import json
import subprocess
import sys

import pytest
from fdl.support import choice, machine, retry, task
from testing.bugs import OK

FLOW = machine(choice("C", "Charge", Ok="$Input.free"), task("Charge", Retry=[retry("Busy")]), OK)
SCENARIO = "flow: pay.json\ninput: {free: false}\nactivities: {Charge: {duration: 2}}\n"


@pytest.fixture
def run_pytest(tmp_path):
    def run(files, *arguments):
        for name, text in {"pay.json": json.dumps(FLOW), "pytest.ini": "", **files}.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_a_run_that_does_not_use_it_imports_next_to_nothing(run_pytest):
    test = """
import sys
def test():
    assert {name for name in sys.modules if name.startswith("fdlsim")} == {
        "fdlsim", "fdlsim.testing", "fdlsim.testing.expect_keys", "fdlsim.testing.plugin",
        "fdlsim.swf", "fdlsim.swf.plugin"
    }
    assert not {"numpy", "pydantic", "simpy", "yaml"} & sys.modules.keys()
"""
    status, output = run_pytest({"test_it.py": test, "pay.scenario.yaml": SCENARIO})
    assert (status, "1 passed" in output) == (0, True), output


def test_expect_blocks_are_tests(run_pytest):
    cases = """expect:
- {name: pays, status: Succeeded, duration: 2, path: [C, Charge, Ok], effects: {Charge: 1}, error: null}
- {name: free, input: {free: true}, attempts: {Charge: 0}, output: {free: true}}
- {name: wrong, set: {activities.Charge.duration: 3}, duration: 2}
- {name: typed, input: {free: true}, output: {free: 1}}
- {name: twice, explore: {once: [Charge], skip: [no_unhandled_error]}}
"""
    status, output = run_pytest({"pay.scenario.yaml": SCENARIO + cases})
    assert (status, "3 failed, 2 passed" in output) == (1, True), output
    assert "pay.scenario.yaml:7: duration: expected 2.0, but found 3.0" in output
    assert "0.000     3.000  Charge: succeeded" in output
    assert "Charge fails with Busy after taking effect" in output
    assert "fdlsim.load_scenario('pay.scenario.yaml')" in output


def test_an_expectation_that_would_check_nothing_is_an_error(run_pytest):
    blocks = {"a": "{staus: Failed}", "b": "{name: idle}", "c": "[]", "d": ""}
    status, output = run_pytest({f"{name}.scenario.yaml": f"{SCENARIO}expect: {text}" for name, text in blocks.items()})
    assert (status, "4 errors" in output) == (2, True), output
    assert "expect.staus: no such field. Did you mean 'status'?" in output
    assert "b.scenario.yaml:4:9: expect: expects nothing" in output


def test_a_misspelt_or_misplaced_block_is_an_error(run_pytest):
    keys = ["expects", "Expect", "EXPECT", "expected", "expectations", "exepct", "except"]
    files = {f"{k}.scenario.yaml": f"{SCENARIO}{key}: {{status: Failed}}" for k, key in enumerate(keys)}
    files["indented.scenario.yaml"] = "flow: pay.json\nactivities:\n  Charge: {}\n  expect: {status: Failed}"
    files["data.scenario.yaml"] = "flow: pay.json\ninput: {free: true, expected: 1}"
    status, output = run_pytest(files)
    assert (status, "8 errors" in output, "data.scenario" in output) == (2, True, False), output
    assert all(f"{key}: no such field. Did you mean 'expect'?" in output for key in keys)


def test_other_projects_scenarios_are_left_alone(run_pytest):
    foreign = [
        "name: login\nsteps:\n  - get: /\nexpect:\n  status: 200\n",
        "flow: checkout\nexpect: {status: 200}\n",
        "flow:\n  - get: {url: /}\n    expect: [{statusCode: 200}]\n",
        "steps:\n  - flow: login.yaml\nexpect: {status: Succeeded}\n",
        "{{ template }}\nexpect: [\n",
        b"\x89PNG\xff\x00\nexpect: \xfe",
        "",
    ]
    files = {f"{number}.scenario.yaml": text for number, text in enumerate(foreign)}
    status, output = run_pytest(files | {"test_it.py": "def test(): pass"})
    assert (status, "1 passed" in output) == (0, True), output


def test_a_broken_scenario_is_reported(run_pytest):
    tests = "expect: {status: Succeeded}\n"
    broken = [
        f"{SCENARIO}input: [\n{tests}",
        f"oops: [\n{SCENARIO}{tests}",
        f"flwo: pay.json\n{tests}",
        f"flow: pay\n{tests}",
        f"flow：pay.json\n{tests}",
        f"activities: {{Charge: {{}}}}\n{tests}",
        "flow:\n  path: gone.json\nexpect: {duration: 1}\n",
        '{"flow": "gone.json", "expect": {"duration": 1}}',
        f"# 支付\n{SCENARIO}{tests}".encode("gbk"),
    ]
    status, output = run_pytest({f"{number}.scenario.yaml": text for number, text in enumerate(broken)})
    assert (status, "9 errors" in output, "Traceback" in output) == (2, True, False), output


def test_a_failed_assertion_shows_its_timeline_once(run_pytest):
    tests = """
import fdlsim as fs
from fdlsim.testing import *
from hypothesis import given, settings
scenario = fs.load_scenario("pay.scenario.yaml")
def test_plain():
    execution = fs.run(scenario.vary({"activities.Charge.duration": 7}))
    assert execution.duration < 1
def test_unnamed():
    assert fs.run(scenario.vary({"activities.Charge.duration": 8})).duration < 1
@settings(derandomize=True)
@given(executions(scenario))
def test_property(execution):
    assert execution.effects("Charge") <= 1
"""
    status, output = run_pytest({"pay.scenario.yaml": SCENARIO, "test_it.py": tests}, "-rN")
    lines = ["7.000  Charge: succeeded", "8.000  Charge: succeeded", "Charge, attempt 2: succeeded"]
    assert (status, [output.count(line) for line in lines]) == (1, [1, 1, 1]), output
    assert "\n    test_property.hypothesis.inner_test(execution)\n" in output.partition("a test to paste")[2]


TESTS = """
import fdlsim as fs
def test_paid():
    assert fs.run(fs.load_scenario("pay.scenario.yaml")).succeeded
def test_free():
    assert len(fs.simulate(fs.load_scenario("./pay.scenario.yaml").vary({"input.free": True}), 3)) == 3
"""


# Three states, two options and one rule, of which only the rule is missed.
@pytest.mark.parametrize(("arguments", "expected"), [(["83"], 0), (["84"], 1), (["84", "-n", "2"], 1)])
def test_coverage_is_summed_over_tests_and_held_to_a_threshold(run_pytest, arguments, expected):
    files = {"pay.scenario.yaml": SCENARIO, "test_it.py": TESTS}
    status, output = run_pytest(files, "--fdl-cov-fail-under", *arguments)
    assert (status, "'f' in pay.json: 5 of 6 reached (83.3%)" in output) == (expected, True), output
    assert "the Retry of Busy in 'Charge'" in output


def test_running_no_flow_does_not_meet_a_threshold(run_pytest):
    status, output = run_pytest({"test_it.py": "def test(): pass"}, "--fdl-cov-fail-under=1")
    assert (status, "FAILED: No flow was run" in output) == (1, True), output


def test_an_slo_is_a_test(run_pytest):
    files = {f"{name}.scenario.yaml": f"{SCENARIO}slo: {{within: {name}, target: 0.9}}" for name in (1, 3)}
    status, output = run_pytest(files)
    assert (status, "1 failed, 1 passed" in output) == (1, True), output
    assert "1.scenario.yaml:4: Target not met" in output


def test_coverage_lists_the_flows_that_no_test_ran(run_pytest):
    files = {"pay.scenario.yaml": SCENARIO, "test_it.py": TESTS, "idle.json": json.dumps(FLOW), "other.yaml": "a: ["}
    status, output = run_pytest(files, "--fdl-cov")
    assert (status, [line for line in output.splitlines() if "no test ran" in line]) == (
        0,
        ["'f' in idle.json: no test ran it"],
    )
