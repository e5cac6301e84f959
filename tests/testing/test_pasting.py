"""A test that fdlsim prints runs in a file of its own."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings

import fdlsim as fs
from fdlsim.testing import at_most_once, executions, explore

FLOWS = Path(__file__).parents[2] / "flows"
OWN_MODULE = """
import math as m

import fdlsim as fs
from fdlsim.testing import explore

impatient = fs.load_scenario("flows/order.scenario.yaml").vary({"states.Charge.Timeout": 3})
MOST = 1


def charged_once(execution):
    assert execution.effects("Charge") <= MOST, "charged twice"


def tests():
    by_lambda = explore(impatient, lambda each: m.floor(each.effects("Charge")) <= MOST)
    return [explore(impatient, charged_once).test, by_lambda.test]
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copytree(FLOWS, tmp_path / "flows")
    monkeypatch.chdir(tmp_path)


def from_hypothesis(scenario):
    test = settings(derandomize=True, database=None, deadline=None)(given(executions(scenario))(at_most_once("Charge")))
    with pytest.raises(AssertionError) as failure:
        test()
    notes = "\n".join(failure.value.__notes__)
    return notes[notes.index("import fdlsim") :].partition("'Charge'))\n")[0] + "'Charge'))\n"


def test_each_kind_of_counterexample_fails_in_a_fresh_folder_for_its_own_reason(tmp_path, monkeypatch):
    orders = fs.load_scenario("flows/order.scenario.yaml")
    Path("mine.py").write_text(OWN_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    texts = [
        explore(orders, at_most_once("Charge")).test,
        from_hypothesis(orders),
        fs.risk(orders, at_most_once("Charge"), max_runs=300).tests[0],
        next(finding.test for finding in fs.review(fs.load("flows/storm.yaml")) if finding.test),
        *__import__("mine").tests(),
    ]
    del sys.modules["mine"]

    fresh = tmp_path / "clone"
    shutil.copytree("flows", fresh / "flows")
    shutil.move("mine.py", fresh)
    shutil.rmtree("flows")
    for number, text in enumerate(texts):
        (fresh / f"test_{number}.py").write_text(text)
    command = [sys.executable, "-m", "pytest", "--tb=no", "-vv", "--ignore=flows"]
    printed = subprocess.run(command, cwd=fresh, capture_output=True, text=True).stdout
    reasons = [line.partition(" - ")[2] for line in printed.splitlines() if line.startswith("FAILED")]
    expected = ["took effect"] * 4 + ["charged twice", "returned False"]
    assert len(reasons) == len(expected), printed
    assert all(word in reason for word, reason in zip(expected, reasons, strict=True)), printed


def test_a_scenario_that_differs_from_its_file_is_not_read_from_it():
    changed = fs.load_scenario("flows/order.scenario.yaml").vary({"activities.Charge.duration": 2})
    text = explore(changed, at_most_once("Charge")).test
    assert ("load_scenario" in text, "The scenario exists only in your Python" in text) == (False, True)


def test_a_script_is_not_imported_and_the_test_says_what_it_lacks():
    Path("script.py").write_text(f"{OWN_MODULE}\ntext = tests()[0]")
    text = runpy.run_path("script.py", run_name="__main__")["text"]
    assert "# Import or copy charged_once and impatient from your own Python to here." in text
    assert "__main__" not in text
